"""`session.memory()` and `tw.benchmark`. Notebooks have tests of their own."""

import inspect
import pickle
import re

import numpy as np
import pytest

import tensorwire as tw
from support.harness import MIB, run_python
from support.services import failed
from tensorwire import errors
from tensorwire._profile import timing
from tensorwire._session import pending


def sources(session):
    return [each.source for each in session.memory()]


def test_live_arrays_come_largest_first_each_with_the_line_that_made_it(session):
    small = tw.asarray([1, 2], dtype="int8")
    view = tw.zeros((100, 10))[3:5]
    both = tw.ones(300).sync("cpu:1")
    uploaded = tw.asarray(np.ones(MIB // 4))
    tw.ones(10_000)
    unlisted = tw.uninitialized(10**6)
    listed, line = session.memory(), inspect.currentframe().f_lineno
    assert [(x.nbytes, x.shape, x.dtype, x.devices) for x in listed] == [
        (2 * MIB, uploaded.shape, np.float64, ("cpu:0",)),
        (8000, (100, 10), view.dtype, ("cpu:0",)),
        (4800, both.shape, unlisted.dtype, ("cpu:0", "cpu:1")),
        (2, small.shape, np.int8, ("cpu:0",)),
    ]
    assert [x.place for x in listed] == [f"{__file__}:{line - n}" for n in (3, 5, 4, 6)]
    assert listed.nbytes == sum(each.memory_used for each in session.devices())
    heading, first, *_, total = str(listed).splitlines()
    assert heading.split() == ["size", "dtype", "shape", "device", "made", "at", "code"]
    assert re.fullmatch(r"2.0 MiB  float64  \(262144,\) +cpu:0 +\S+:\d+  uploaded = tw.*", first)
    assert total == "This session holds 2.0 MiB in 4 arrays."


def test_results_of_graphs_loops_functions_and_files_have_their_lines(gated):
    with tw.connect(gated.address) as session:
        fused = tw.ones(2**19) * 2
        more = (fused[1:] + 1) * 3
        assert sources(session) == ["fused = tw.ones(2**19) * 2", "more = (fused[1:] + 1) * 3"]
        fused = tw.ones(9)
        for _ in range(200):
            fused = fused * 0.5 + 1 - 1 + 1
            more = fused[1:] * 2 + 1 - 1 + 1
        called = tw.jit(lambda x: x[1:] + 1)(more)
        session.save("a.npy", called[1:])
        loaded = session.load("a.npy")
        session.delete_file("a.npy")
        first, _ = tw.linalg.qr(loaded[:5, None], mode="reduced")
        starts = [each.partition(" ")[0] for each in sources(session)]
        assert starts == ["fused", "more", "called", "loaded", "first,", "first,"]
        assert first.size == 5


def test_names_are_shown_and_so_is_memory_that_has_lost_its_name(server, session):
    server.call("CreateTensor", name="m", values=[1, 2, 3])
    old = tw.lookup("m")
    tw.publish("m", new := old[:2] + 1, replacing=old)
    tw.publish("alias", new)
    tw.unpublish("alias")
    listed = session.memory()
    assert [(x.name, x.replaced) for x in listed] == [("m", True), ("m", False)]
    assert listed[0].source == 'old = tw.lookup("m")'
    assert "m (replaced)" in str(listed)
    usage = server.call("GetUsage")
    assert usage["sessions"][0]["memory_replaced"] == usage["identities"][0]["memory_replaced"]
    assert usage["sessions"][0]["memory_replaced"] == "24"


def test_a_long_list_is_cut_and_its_text_is_escaped(session):
    assert (len(session.memory()), session.memory()._repr_html_()[:3]) == (0, "<p>")
    kept = [tw.ones(1) for _ in range(2100)] + [tw.ones(2, dtype="<f8")]  # <b>
    listed = session.memory()
    assert (len(listed), listed.nbytes) == (2000, sum(each.nbytes for each in kept))
    assert str(listed).endswith("in 2,101 arrays, of which these are the 20 largest.")
    assert "&lt;b&gt;" in listed._repr_html_()
    assert listed._repr_html_().count("<tr>") == 21


@pytest.mark.slow
def test_running_out_of_memory_lists_the_largest_arrays_and_their_variables(server):
    code = """
import tensorwire as tw
class Model:
    def __init__(self):
        self.layers = {"w": [tw.ones(1000)[1:]]}
model, x = Model(), tw.ones(100)
try:
    tw.ones(2**50).sum().item()
except MemoryError as error:
    print(error, error.metadata["asked"], sep="\\n")
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address)
    message, _, first, second, total, asked = done.stdout.splitlines()
    assert re.fullmatch(rf"\w+: {asked} bytes do not fit .* \(at <string>:8\)", message)
    assert first.split() == ["7.8", "KiB", "float64", "(1000,)", "cpu:0", "model", "<string>:5"]
    assert second.split() == ["800", "B", "float64", "(100,)", "cpu:0", "x", "<string>:6"]
    assert total == "This session holds 8.6 KiB in 2 arrays."


def test_a_second_try_inside_except_is_told_that_the_first_still_holds_its_arrays(session):
    def train():
        activations = tw.ones(1000)
        return tw.ones(2**50).sum().item() + activations

    try:
        train()
    except MemoryError:
        with pytest.raises(errors.AllocationError) as caught:
            train()
    assert re.search(r"traceback holds 7.8 KiB.* after the `except` block", str(caught.value))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_benchmark_keeps_each_result_until_its_work_has_been_waited_for(gated, capsys):
    def f(x):
        calls.append(session.stats().round_trips)
        return {"y": [tw.sin(x)]}

    calls = []
    with tw.connect(gated.address) as session:
        with gated.gate.shut():  # which forgets that the kernel has been reached
            pass
        found = tw.benchmark(f, tw.ones(2**19), runs=3)
        gated.gate.await_kernel()
        assert np.diff([*calls, session.stats().round_trips]).tolist() == [1] * 4
    assert (len(found.times), found.seconds) == (3, sorted(found.times)[1])
    printed = capsys.readouterr().out
    assert printed == f"{found}\n"
    assert re.search(r"median of 3 .*\nclient \S+ .?s \(\d+%\), server \S+ .?s \(\d+%\)", printed)


def test_benchmark_splits_the_time_and_chooses_the_number_of_runs(session, monkeypatch, capsys):
    """By a made-up clock, on which the function takes 3 ms, and spends 2 of them waiting."""

    def f():
        clock[0] += 0.003
        pending.THREAD.waited += 0.002

    def synchronize(ids):
        clock[0] += 0.097
        busy[0] += 0.05
        return type("Reply", (), {"busy_seconds": busy[0]})

    clock, busy = [0.0], [7.0]
    with monkeypatch.context() as patch:
        patch.setattr(timing, "perf_counter", lambda: clock[0])
        patch.setattr(timing, "_SECONDS", 0.95)
        patch.setattr(session, "_synchronize", synchronize)
        tw.benchmark(f)
    assert capsys.readouterr().out.splitlines() == [
        "100 ms a call, the median of 10 (100 ms to 100 ms); the first took 100 ms",
        "client 1.00 ms (1%), server 50.0 ms (50%), between them 49.0 ms (49%)",
        "The function returns nothing, so whatever it computes and drops may be skipped.",
    ]


def test_benchmark_waits_for_the_session_of_a_closed_over_array(server, session):
    x = tw.ones(3)
    with tw.connect(server.address):
        tw.benchmark(lambda: x + 1, runs=2)
    assert session.stats().round_trips == 3


def test_benchmark_raises_the_functions_errors_and_refuses_bad_arguments(session):
    with pytest.raises(errors.IndexOutOfRangeError):
        tw.benchmark(failed)
    with pytest.raises(errors.SignatureError, match="takes a function, not Array"):
        tw.benchmark(tw.ones(1))
    for runs in 0, 1.5, "3":
        with pytest.raises(errors.InvalidValueError, match="runs is"):
            tw.benchmark(tw.ones, 1, runs=runs)


def test_benchmark_refuses_a_function_whose_work_would_not_run(session):
    with pytest.raises(errors.SignatureError, match="gives a generator"):
        tw.benchmark(lambda x: (x + n for n in range(3)), tw.ones(1))


def test_the_list_of_arrays_needs_no_working_directory(session, tmp_path, monkeypatch):
    kept = tw.ones(1000)
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert f"{kept.shape}" in repr(session.memory())
