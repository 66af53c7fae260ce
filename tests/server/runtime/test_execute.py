"""A graph's run fails as its ops would one by one, and other sessions see all of it or none."""

import contextlib
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorwire as tw
from support.fusion import HASTY, OBSERVED, compare_random_loops, counted, with_and_without
from support.harness import MIB, cpus, eventually, typed
from support.programs import COLUMNS, ROWS, RandomLoop, RandomProgram, all_at_once, assert_same_bits
from support.raw import TENSOR, RawSession, integer, template
from tensorwire_api import dtypes
from tensorwire_api.v1 import service_pb2
from tensorwire_api.v1 import session_pb2 as pb

# Work on more than 200 elements runs outside the lock, and is fused if a file says so. `cosh` runs
# out of memory on negative numbers, `sinh` waits for a file, and new buffers hold rubbish.
RIGGED = """
from tensorwire_api.schema import forms
forms.SMALL_WORK = 200
import logging, numpy, pathlib, time, tensorwire_api.ops
def cosh(x, out, cosh=numpy.cosh):
    if numpy.size(x) < 200 and numpy.all(numpy.real(x) < 0):
        raise MemoryError("injected")
    return cosh(x, out=out)
def sinh(x, out, sinh=numpy.sinh):
    if pathlib.Path(GATE, str(out.size)).exists():
        logging.warning("at the gate")
    while pathlib.Path(GATE, str(out.size)).exists():
        time.sleep(0.005)
    return sinh(x, out=out)
numpy.cosh, numpy.sinh = cosh, sinh
from tensorwire_server.backends.cpu import CpuDevice
from tensorwire_server.compiler import fuse
from tensorwire_server.sessions import interpreter
def empty(self, spec, empty=CpuDevice.empty):
    (buffer := empty(self, spec)).fill(77)
    return buffer
def apply(self, batch, apply=interpreter.Interpreter.apply):
    fuse.LEAST_SIZE = 200 if pathlib.Path(GATE, "fused").exists() else 2**18
    apply(self, batch)
CpuDevice.empty, interpreter.Interpreter.apply = empty, apply
"""


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return tmp_path_factory.mktemp("gate")


@pytest.fixture(scope="module")
def servers(gate):
    with with_and_without(*cpus(2), prelude=f"GATE = {str(gate)!r}{RIGGED}") as servers:
        yield servers


@pytest.fixture
def pair(servers, gate):
    yield servers
    for file in gate.iterdir():
        file.unlink()
    eventually(lambda: not any(server.memory_used() for server in servers))


@pytest.fixture(params=["traced", "fused"])
def either_way(request, gate, pair):
    """Runs a test twice: the second time, large elementwise ops make fusion groups."""
    (gate / request.param).touch()


class RandomModel(RandomProgram):
    """Adds products, reductions, small ops and small writes, and kernels that fail."""

    def __init__(self, seed, breaks):
        super().__init__(seed, breaks)
        self.kinds = [kind for kind in self.kinds if kind not in dtypes.COMPLEX]
        self.bases = [self.upload(each.shape) for each in self.bases]
        self.live = [self.upload(each.shape) for each in self.live]
        self.weights = tw.asarray(np.random.default_rng(seed).normal(size=(COLUMNS, COLUMNS)))
        self.rows = [tw.sum(self.weights, axis=0) for _ in range(3)]
        self.negative = tw.full(COLUMNS, -1.0)

    def step(self):
        pick, rows, number = self.rng.choice, self.rows, self.rng.randrange(3)
        match self.rng.choices(
            ["other", "product", "reduce", "small", "out", "set", "spread", "fail", "clear"],
            [8, 3, 2, 6, 3, 2, 1, 0.6, 0.3],
        )[0]:
            case "other":
                super().step()
            case "product":
                self.live.append(self.tensor() @ self.weights)
            case "reduce":
                reduce = pick([tw.sum, tw.mean, tw.max, tw.argmax])
                rows[number] = reduce(self.tensor() * 0.5, axis=0) / 2
            case "small":
                rows[number] = pick([tw.tanh, tw.tanh, tw.sort])(pick(rows) * 2) - pick(rows)
            case "out":
                part = pick([..., np.s_[1:], np.s_[::-1]])
                tw.add(pick(rows)[part], 1, out=rows[number][part])
            case "set":
                self.tensor()[self.rng.randrange(ROWS)] = pick(rows)
            case "spread":
                self.live.append(self.tensor() + pick(rows))
            case "fail":
                rows[number] = tw.cosh(self.negative, **pick([{}, {"out": rows[number]}]))
            case "clear":
                rows[number].clear_error()
        if self.rng.random() < 0.2:
            self.seen.append(pick(rows))


class RandomLayers(RandomLoop, RandomModel):
    """A model's steps in a loop, in which a kernel may start to fail when it is being replayed."""

    def __init__(self, seed, breaks):
        super().__init__(seed, breaks)
        self.negative = tw.full(COLUMNS, seed % 16 + 0.5)

    def round(self):
        super().round()
        self.negative -= 1


@pytest.mark.slow
@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("first", [0, 12])
@pytest.mark.parametrize("kind", [RandomModel, RandomLayers])
def test_random_models_give_the_same_bits_and_errors_in_no_more_memory(pair, kind, first):
    seeds = range(first, 12 + 8 * first)
    replayed, _ = compare_random_loops(pair, seeds, kind, slack=32)
    assert replayed > 100 * len(seeds) or kind is RandomModel


def take_turns(server, seed):
    """Three sessions, each with its own loop on the same named grids, a few rounds at a time."""
    with contextlib.ExitStack() as stack:
        programs = []
        for number in range(3):
            stack.enter_context(tw.connect(server.address))
            programs.append(program := RandomLayers(3 * seed + number, random.Random(seed)))
            for name, grid in zip("ab", program.bases if number == 0 else (), strict=False):
                tw.publish(name, grid)
            program.bases = [tw.lookup(name) for name in "ab"]
        for program in programs * 4:
            session = program.weights.device.session.__enter__()
            for _ in range(3):
                program.round()
            session.devices()  # which waits, and raises no stored error
        found = []
        for program in programs:
            program.weights.device.session.__enter__()
            found += program.everything()
    for name in "ab":
        server.call("DeleteTensor", name=name)
    return found


@pytest.mark.slow
@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("first", [0, 3])
def test_sessions_that_take_turns_on_named_tensors_get_the_same_bits_and_errors(pair, first):
    pair[0].news()
    for seed in range(first, 3 + 8 * first):
        for one, other in zip(*(take_turns(server, seed) for server in pair), strict=True):
            assert_same_bits(one, other, through_complex=False)
    replayed = re.findall(r"replayed (\d+)", pair[0].news())
    assert sum(map(int, replayed)) > 500


@pytest.mark.usefixtures("either_way")
def test_sessions_that_add_to_named_tensors_at_once_lose_no_write(pair):
    def add(session):
        large, small, one = session
        for _ in range(300):
            large += one * 2 - 1
            small[1:] += one[:3] * 2 - 1
        tw.synchronize(large)

    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        stack.enter_context(tw.connect(pair[0].address))
        tw.publish("large", tw.zeros(300))
        tw.publish("small", tw.zeros(4))
        sessions = []
        for _ in range(3):
            stack.enter_context(tw.connect(pair[0].address))
            sessions.append((tw.lookup("large"), tw.lookup("small"), tw.ones(300)))
        [*pool.map(add, sessions)]
    found = [set(pair[0].values(name)) for name in ("large", "small")]
    for name in "large", "small":
        pair[0].call("DeleteTensor", name=name)
    assert found == [{900}, {0, 900}]


def test_a_reader_sees_another_sessions_writes_in_their_order(start_server):
    """The writer adds to `version` and then to `data`, so a later read of `version` is no less."""
    address, size = start_server().address, MIB // 2
    with tw.connect(address), ThreadPoolExecutor() as pool:
        tw.publish("version", version := tw.zeros(()))
        tw.publish("data", data := tw.zeros(size))

        def write():
            for _ in range(400):
                tw.add(version, 1, out=version)
                tw.add(data, 1, out=data)
                tw.synchronize(data)

        with tw.connect(address):
            large, theirs = tw.ones(2 * size), (tw.lookup("data"), tw.lookup("version"))
            writer, seen = pool.submit(write), set()
            while not writer.done():
                casts = large.astype("float32"), large.astype("int32")
                copy, later = theirs[0].copy(), theirs[1].copy()
                assert float(copy.min()) == float(copy.max()) <= float(later)
                seen.add(float(later))
                del casts
            writer.result()
    assert len(seen) > 5


ONES, NEGATE, SINH, COSH, ADD, ADD_INTO, SMALL, CLEAR = range(1, 9)
TEMPLATES = [
    template(ONES, "ones", shape=integer(300)),
    template(SMALL, "ones", shape=integer(4)),
    template(NEGATE, "negative", x=TENSOR),
    template(SINH, "sinh", x=TENSOR),
    template(COSH, "cosh", x=TENSOR),
    template(ADD, "add", x1=TENSOR, x2=TENSOR),
    template(ADD_INTO, "add", 0, x1=TENSOR, x2=TENSOR, out=TENSOR),
    template(CLEAR, "clear_error", 0, x=TENSOR),
]


@contextlib.contextmanager
def with_ones(server):
    """A session in which tensor 1 is large, and 2 and 3 are small."""
    with RawSession(server) as stream:
        stream.batch(templates=TEMPLATES, code=[ONES, 0, 1, SMALL, 0, 2, SMALL, 0, 3])
        yield stream


def read(stream, id_):
    """The one value that all of a tensor's elements have, or its error."""
    try:
        (value,) = set(np.frombuffer(stream.batch(read=pb.Read(id=id_)).tensors[0].data))
    except tw.errors.Error as error:
        return str(error)
    return value


@contextlib.contextmanager
def held_at_the_gate(server, gate, stream, code, size=300):
    """Send a batch, whose `sinh` of that size waits out the block. Gives a pool, and the reply."""
    (gate / str(size)).touch()
    before = server.log.count("at the gate")
    with ThreadPoolExecutor() as pool:
        try:
            reply = pool.submit(stream.batch, code=code)
            eventually(lambda: server.log.count("at the gate") > before)
            yield pool, reply
        finally:
            (gate / str(size)).unlink(missing_ok=True)


def start_download(server, pool, stream, id_):
    def download():
        request = service_pb2.DownloadRequest(session_tensor={"session": stream.id, "id": id_})
        with typed():
            return b"".join(each.data for each in server.stub.Download(request, timeout=30))

    future = pool.submit(download)
    with pytest.raises(TimeoutError):
        future.result(0.2)
    return future


def test_a_download_waits_for_a_fused_kernel_that_writes_to_its_tensor(pair, gate):
    (gate / "fused").touch()
    with with_ones(pair[0]) as stream:
        code = [ADD_INTO, 0, 1, 1, 1, SINH, 0, 1, 4, ADD_INTO, 0, 1, 1, 1]
        with held_at_the_gate(pair[0], gate, stream, code) as (pool, _):
            written = start_download(pair[0], pool, stream, 1)
        assert written.result() == np.full(300, 4.0).tobytes()
    assert counted(pair[0]) == (3, 2)


def test_a_session_that_is_closed_during_a_run_keeps_its_memory_until_the_run_ends(pair, gate):
    (gate / "fused").touch()
    with with_ones(pair[0]) as stream:
        code = [SINH, 0, 1, 4, NEGATE, 0, 4, 5, -1, -4]
        with held_at_the_gate(pair[0], gate, stream, code):
            pair[0].call("CloseSession", session=stream.id)
            assert pair[0].memory_used() >= 2400
    eventually(lambda: pair[0].memory_used() == 0)


def test_sessions_of_one_identity_at_once_keep_their_own_values(pair):
    def one_round(x):
        return NEGATE, 0, 1, 4, ADD, 0, x, 2, x + 1, -x, -4, *((SMALL, 0, 5, -5) * (x % 3 == 0))

    def count(rounds):
        """Tensor 10 + n is n + 1, and each of them gives its buffer to the next."""
        with with_ones(pair[0]) as stream:
            stream.batch(code=[SMALL, 0, 10])
            for start in range(10, 10 + rounds, 50):
                stream.batch(code=[word for x in range(start, start + 50) for word in one_round(x)])
            return read(stream, 10 + rounds)

    with ThreadPoolExecutor() as pool:
        assert [*pool.map(count, (500, 600, 700))] == [501, 601, 701]


def test_a_failure_in_a_trace_reaches_only_what_depends_on_it_and_leaves_no_bytes(pair):
    def one_round(x):  # tensor 3 counts the rounds, and the `cosh` is of 2
        before = [ADD_INTO, 7, 3, 4, 3, NEGATE, 8, 3, x, COSH, 9, 2, x + 1]
        return [*before, ADD, 10, x, x + 1, x + 2, ADD, 11, x, x, x + 3, ADD_INTO, 12, 6, x + 2, 6]

    outcomes = []
    for server in pair:
        with with_ones(server) as stream:
            stream.batch(code=[SMALL, 0, 4, SMALL, 0, 6])
            for x in range(10, 90, 10):
                stream.batch(code=one_round(x))
            stream.batch(code=[NEGATE, 0, 4, 5, ADD_INTO, 0, 5, 5, 2])
            before = read(stream, 6)
            stream.batch(code=one_round(90))
            found = [server.memory_used(), *(read(stream, id_) for id_ in (3, 90, 91, 92, 93, 6))]
            stream.batch(code=[CLEAR, 0, 6, CLEAR, 0, 92])
            outcomes.append([*found, read(stream, 6) == before, read(stream, 92)])
    failed, unmade = outcomes[1][3], outcomes[1][-1]
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1:] == [10, -10, failed, failed, -20, failed, True, unmade]
    assert re.match("cosh: .*injected", failed)
    assert "uninitialized" in unmade
    assert counted(pair[0])[0] >= 6 * 5


@pytest.mark.parametrize("named", [False, True])
def test_a_large_trace_holds_up_no_other_session_and_is_seen_only_whole(pair, gate, named):
    def one_round(x):  # tensor 4 counts the rounds, twice in each
        first, last = ([ADD_INTO, site, 4, 1, 4] for site in (7, 10))
        return [*first, NEGATE, 8, 1, x, SINH, 9, x, x + 1, *last, -x, -x - 1]

    with with_ones(pair[0]) as stream, with_ones(pair[0]) as other:
        stream.batch(code=[ONES, 0, 4], publish=pb.Publish(id=4, name="count") if named else None)
        for x in range(10, 90, 10):
            stream.batch(code=one_round(x))
        with held_at_the_gate(pair[0], gate, stream, one_round(90)) as (pool, _):
            assert read(other, 2) == 1
            download = start_download(pair[0], pool, stream, 4)
            by_name = named and pool.submit(pair[0].values, "count")
        assert download.result() == np.full(300, 19.0).tobytes()
        if named:
            assert set(by_name.result()) == {19}
            pair[0].call("DeleteTensor", name="count")


def test_a_long_loop_on_a_named_tensor_is_replayed(start_server):
    server = start_server(prelude=HASTY + OBSERVED)
    with tw.connect(server.address):
        tw.publish("x", x := tw.zeros(30_000))
        for _ in range(200):
            x += tw.sqrt(x * 0 + 4) - 1
        assert set(x.tolist()) == {200}
    assert counted(server)[0] > 500


# Closing a session logs the most memory that the server has really held.
TRACED = """
import logging, tracemalloc, tensorwire_server.cli
from tensorwire_server.sessions import session
def close(self, close=session.Session.close):
    logging.warning("traced %s", tracemalloc.get_traced_memory()[1])
    close(self)
session.Session.close = close
tracemalloc.start()
"""


def reading_and_freeing():
    """Frees tensors that a kernel has yet to read, and then asks for their room."""
    large, total = tw.ones(200_000), tw.ones(2**16)
    parts = [tw.ones(2**16) for _ in range(32)]
    tw.synchronize()
    with all_at_once(large.device.session):
        made, total = [large + 1.0], total + 1.0
        while parts:
            total += parts.pop()
        made += [large + 1.0 for _ in range(10)]
    assert float(total[0] + made[-1][0]) == 36


def updating_in_place():
    x, y, z, w = arrays = [tw.ones(600_000) for _ in range(4)]
    with all_at_once(x.device.session):
        for each in arrays:
            each *= 0.5
        for each, other in zip(arrays, (y, z, w, x), strict=True):
            each += other
    assert float(w[0]) == 1.5


@pytest.mark.slow
@pytest.mark.parametrize("work", [reading_and_freeing, updating_in_place])
def test_real_memory_is_little_above_what_it_is_without_fusion(start_server, work):
    peaks = []
    for flags in [], ["--no-fusion"]:
        one_thread = "from tensorwire_server.compiler.codegen import tiles; tiles._HELPERS = 0"
        server = start_server("--memory-limit", "24MiB", *flags, prelude=one_thread + TRACED)
        with tw.connect(server.address):
            work()
        peaks.append(int(re.findall(r"traced (\d+)", server.log)[0]))
    assert peaks[0] < peaks[1] + 2 * MIB
