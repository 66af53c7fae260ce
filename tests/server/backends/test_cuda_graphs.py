"""Replay as CUDA graphs, on the double of CuPy."""

import pytest

from support.harness import on_the_double, run_python

pytest.importorskip("cupy")
slow = pytest.mark.slow

# Slot 1 holds a counter. `replays` gets the length of each graph that is launched.
SETUP = """
import gc, logging, sys, threading
import cupy, numpy as np
from tensorwire_api import dtypes
from tensorwire_server import backends
from tensorwire_server.backends import cuda_graphs
from tensorwire_server.compiler.codegen.cuda import Launches, launches
from tensorwire_server.compiler.codegen.frames import Frame
from tensorwire_server.compiler.nests.ir import Access, Buffer, Nest, Repeat

logging.basicConfig(stream=sys.stdout, format="%(message)s")
Graph, Stream, replays = cupy.cuda.Graph, cupy.cuda.Stream, []
launch, begin = Graph.launch, Stream.begin_capture
Graph.launch = lambda self: (replays.append(len(self._recorded)), launch(self))
{fault}
(device,) = backends.open_devices(["cuda:0"], None)
replays.clear()
counter = Access(Buffer(8, slot=1), 0, (), dtypes.int64)

def step(name, number, target=counter):
    code = ("load", dtypes.int64, 1), ("number", dtypes.int64, 0), (name, target.dtype, 0, 1)
    return Nest((), [target, counter], [number], code, (2,))

def frame(start):
    return Frame(device, [cupy.empty(8, "u1"), cupy.full((), start, "i8")], [0, 0], [])

def call(executable, start):
    list(executable.run(given := frame(start)))
    return int(given.arrays[1])

body = [step("add", 1), step("multiply", 3)]
"""


def printed(code, fault=""):
    done = run_python(on_the_double() + SETUP.format(fault=fault) + code)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_one_graph_serves_calls_with_different_buffers():
    code = """
f, frames = Launches(device, body), [frame(1), frame(2)]
for each in *frames, *frames:
    list(f.run(each))
print([int(each.arrays[1]) for each in frames], replays)
"""
    assert printed(code) == ["[21, 30] [2, 2, 2, 2]"]


@slow
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (
            "Graph.launch = lambda self: [work() for work in self._recorded[::-1]]",
            "a graph gave other results than plain launches",
        ),
        (
            "Graph.launch = lambda self: [work() for work in vars(self).pop('_recorded', ())]",
            "a graph gave other results than plain launches",
        ),
        (
            "Stream.begin_capture = lambda *a: (begin(*a), cupy.cuda.Device().synchronize())",
            "a trial failed with CUDARuntimeError: cudaErrorStreamCaptureUnsupported",
        ),
    ],
    ids=["in the wrong order", "only once", "cannot capture"],
)
def test_a_faulty_replay_is_turned_off_at_the_start_with_its_reason(fault, reason):
    warning, result = printed("print(call(Launches(device, body), 1), replays)", fault)
    assert warning.startswith(f"replay as CUDA graphs is off on cuda:0: {reason}")
    assert result == "6 []"


@slow
def test_other_threads_go_on_during_a_capture_and_a_spoiled_one_costs_only_its_graph():
    code = """
def meanwhile(work):
    def begin_and_let_another_thread_run(*arguments):
        begin(*arguments)
        (thread := threading.Thread(target=work)).start()
        thread.join()
    Stream.begin_capture = begin_and_let_another_thread_run
    print(call(Launches(device, body), 1), replays)

earlier = Launches(device, body * 2)
meanwhile(lambda: print(call(earlier, 0), device.fetch(cupy.ones(1) + 1), device.synchronize()))
meanwhile(cupy.cuda.Device(0).synchronize)
"""
    other, first, warning, second = printed(code)
    assert (other, first, second) == ("12 [2.] None", "6 [4, 2]", "6 [4, 2]")
    assert warning.startswith("a capture failed on cuda:0, so its kernels run singly")


@slow
def test_graphs_are_bounded_in_size_and_number_and_equal_runs_share_one():
    code = """
def adding(numbers):
    f = Launches(device, [step("add", n) for n in numbers])
    print(call(f, 0), replays)
    replays.clear()
    return f

kept = adding([1] * 1000)
adding(range(200))
del kept
adding(range(200))
"""
    lines = printed(code, "cuda_graphs.MOST_CAPTURED = 500")
    assert lines == ["1000 [256, 256, 256, 232]", "19900 []", "19900 [200]"]


@slow
def test_loops_that_take_turns_go_on_in_the_buffers_that_a_pause_gave_them():
    code = """
launches._TURN = -1
goes_on = Access(Buffer(1), 0, (), dtypes.bool_)
f = Launches(device, [Repeat(goes_on, [step("less", 100, goes_on)], body)])
frames, seen, old = [frame(0), frame(1)], [], []
for _ in zip(*(filter(None, f.run(each)) for each in frames)):
    seen.append([int(each.arrays[1]) for each in frames])
    old.append(frames[0].arrays[1])
    frames[0].arrays[1] = old[-1].copy()
print(seen)
"""
    assert printed(code) == ["[[3, 6], [12, 21], [39, 66], [120, 201]]"]


@slow
def test_a_call_cannot_change_the_addresses_that_another_is_about_to_use():
    code = """
f, found = Launches(device, body), []
other = threading.Thread(target=lambda: found.append(call(f, 10)))

def let_the_other_try_first(self):
    if other.ident is None:
        other.start()
        other.join(0.2)
    launch(self)

Graph.launch = let_the_other_try_first
first = call(f, 1)
other.join()
print(first, found)
"""
    assert printed(code) == ["6 [33]"]


@slow
def test_a_function_with_hundreds_of_arguments_finds_each():
    code = """
slots = [counter._replace(buffer=Buffer(8, slot=n)) for n in range(2, 300)]
given = frame(1)
given.arrays += [cupy.zeros((), "i8") for _ in slots]
given.origins += [0] * len(slots)
list(Launches(device, [step("add", n, x) for n, x in enumerate(slots)]).run(given))
print([*map(int, given.arrays[2:])] == [*range(1, 299)])
"""
    assert printed(code) == ["True"]
