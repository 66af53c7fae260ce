"""Kernels that a CPU puts off give what they give at once, and nobody sees a result before then."""

import contextlib
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorwire as tw
from support.harness import MIB, cpus, eventually, typed
from support.programs import (
    COLUMNS,
    HASTY,
    OBSERVED,
    ROWS,
    RandomLoop,
    RandomProgram,
    all_at_once,
    assert_same_bits,
    compare_random_loops,
    counted,
    observed,
    with_and_without,
)
from support.raw import TENSOR, RawSession, integer, template
from tensorwire_api import dtypes
from tensorwire_api.v1 import service_pb2
from tensorwire_api.v1 import session_pb2 as pb

# Ops on more than 200 elements are large, and the length of each backlog goes to the log. `cosh`
# runs out of memory on negative numbers, `sinh` waits for a file, and new buffers hold rubbish.
# There are spares unless a file forbids them, since they blur the peak of memory. Another file
# leaves no room to put off a large stretch.
RIGGED = """
import logging, numpy, pathlib, time, tensorwire_api.ops
from tensorwire_server.backends.cpu import CpuDevice
from tensorwire_server.executor import backlog, kernel_plan
from tensorwire_server.sessions import interpreter
kernel_plan._SMALL_WORK = 200
def flush(self, flush=backlog.Backlog.flush):
    if self.launches:
        logging.warning("backlog of %s", len(self.launches))
    flush(self)
def add(self, *arguments, add=backlog.Backlog.add):
    logging.warning("a stretch waits")
    add(self, *arguments)
def run_now(self, *arguments, run_now=backlog.Backlog.run_now):
    logging.warning("a large stretch runs")
    return run_now(self, *arguments)
backlog.Backlog.add, backlog.Backlog.run_now = add, run_now
def empty(self, spec, empty=CpuDevice.empty):
    (buffer := empty(self, spec)).fill(77)
    return buffer
def apply(self, batch, apply=interpreter.Interpreter.apply):
    interpreter.SPARES = backlog.SPARES = 0 if pathlib.Path(GATE, "no spares").exists() else 16
    backlog._MOST_FREED = 2000 if pathlib.Path(GATE, "no room").exists() else 2**20
    apply(self, batch)
interpreter.Interpreter.apply = apply
def cosh(x, out, cosh=numpy.cosh):
    if numpy.all(numpy.real(x) < 0):
        raise MemoryError("injected")
    return cosh(x, out=out)
def sinh(x, out, sinh=numpy.sinh):
    if pathlib.Path(GATE, str(out.size)).exists():
        logging.warning("at the gate")
    while pathlib.Path(GATE, str(out.size)).exists():
        time.sleep(0.005)
    return sinh(x, out=out)
backlog.Backlog.flush, CpuDevice.empty, numpy.cosh, numpy.sinh = flush, empty, cosh, sinh
"""


def backlogs(server):
    """The lengths of those since this was last called."""
    return [int(each) for each in re.findall(r"backlog of (\d+)", server.news())]


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return tmp_path_factory.mktemp("gate")


@pytest.fixture(scope="module")
def servers(gate):
    with with_and_without(*cpus(2), prelude=f"GATE = {str(gate)!r}{RIGGED}") as servers:
        yield servers


@pytest.fixture
def pair(servers, gate):
    backlogs(servers[0])
    yield servers
    for file in gate.iterdir():
        file.unlink()
    assert not backlogs(servers[1])
    eventually(lambda: not any(server.memory_used() for server in servers))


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


def run_model(server, seed, number):
    with tw.connect(server.address):
        return RandomModel(seed, random.Random(f"{seed} {number}")).run()


@pytest.mark.parametrize("first", [0, pytest.param(25, marks=pytest.mark.slow)])
def test_random_models_give_the_same_bits_and_errors_in_no_more_memory(pair, gate, first):
    seeds, injected = range(first, 25 + 4 * first), 0
    for seed in seeds:
        if bare := seed >= seeds[len(seeds) // 2]:
            (gate / "no spares").touch()
        before = pair[0].log.count("a stretch waits")
        put_off, alone = (run_model(server, seed, number) for number, server in enumerate(pair))
        spreads = pair[0].log.count("a stretch waits") > before  # it fails as a whole
        try:
            for one, other in zip(put_off, alone, strict=True):
                if not (spreads and type(one) is str and "injected" in one):
                    assert_same_bits(one, other, through_complex=False)
            assert [server.memory_used() for server in pair] == [0, 0]
            if any("injected" in each for each in alone if type(each) is str):
                injected += 1  # and results that were never made had their buffers for a while
            elif bare:
                assert observed(pair[0])[0] <= observed(pair[1])[0]
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    lengths = backlogs(pair[0])
    assert sum(lengths) > 20 * len(seeds)
    assert max(lengths) >= 10
    assert 0 < injected < len(seeds)


class RandomLayers(RandomLoop, RandomModel):
    """A model's steps in a loop. No kernel fails, since a stretch that waits fails as a whole."""

    def __init__(self, seed, breaks):
        super().__init__(seed, breaks)
        self.negative = -self.negative


@pytest.mark.parametrize("first", [0, pytest.param(10, marks=pytest.mark.slow)])
@pytest.mark.parametrize("way", ["a stretch waits", "a large stretch runs"])
def test_random_layers_give_the_same_bits_and_errors_without_the_lock(pair, gate, way, first):
    seeds = range(first, 10 + 4 * first)
    (gate / "no spares").touch()
    if "large" in way:
        (gate / "no room").touch()
    compare_random_loops(pair, seeds, RandomLayers)
    assert pair[0].news().count(way) > 5 * len(seeds)


ONES, NEGATE, SINH, COSH, ADD, ADD_INTO, SMALL, HUGE, CLEAR, SUM, SORT = range(1, 12)
TEMPLATES = [
    template(ONES, "ones", shape=integer(300)),
    template(SMALL, "ones", shape=integer(4)),
    template(HUGE, "ones", shape=integer(MIB // 4)),
    template(NEGATE, "negative", x=TENSOR),
    template(SINH, "sinh", x=TENSOR),
    template(COSH, "cosh", x=TENSOR),
    template(ADD, "add", x1=TENSOR, x2=TENSOR),
    template(ADD_INTO, "add", 0, x1=TENSOR, x2=TENSOR, out=TENSOR),
    template(CLEAR, "clear_error", 0, x=TENSOR),
    template(SUM, "sum", x=TENSOR),
    template(SORT, "sort", x=TENSOR),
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


def test_a_download_by_id_waits_for_the_kernels_that_were_put_off(pair, gate):
    with with_ones(pair[0]) as stream:
        code = [SINH, 0, 1, 4, NEGATE, 0, 4, 5, ADD_INTO, 0, 2, 2, 3]
        with held_at_the_gate(pair[0], gate, stream, code) as (pool, _):
            made, written = (start_download(pair[0], pool, stream, id_) for id_ in (5, 3))
        assert made.result() == (-np.sinh(np.ones(300))).tobytes()
        assert written.result() == np.full(4, 2.0).tobytes()
    assert backlogs(pair[0]) == [3]


def test_a_session_that_is_closed_during_a_backlog_is_lost_to_a_waiting_download(pair, gate):
    with with_ones(pair[0]) as stream:
        code = [SINH, 0, 1, 4, NEGATE, 0, 4, 5]
        with held_at_the_gate(pair[0], gate, stream, code) as (pool, _):
            download = start_download(pair[0], pool, stream, 5)
            pair[0].call("CloseSession", session=stream.id)
        with pytest.raises(tw.errors.SessionLostError):
            download.result()
    assert backlogs(pair[0]) == [2]


def test_another_session_of_the_identity_gets_no_buffer_that_a_backlog_still_needs(pair, gate):
    with with_ones(pair[0]) as first, with_ones(pair[0]) as second:
        # The second is in the middle of a batch, since each batch starts with no spares.
        theirs = [SINH, 0, 1, 4, SMALL, 0, 7, NEGATE, 0, 2, 5, ADD, 0, 5, 5, 6]
        ours = [NEGATE, 0, 1, 4, ADD, 0, 2, 2, 5, SINH, 0, 2, 6, ADD, 0, 5, 3, 7, -5, -3]
        with (
            held_at_the_gate(pair[0], gate, second, theirs) as (_, reply),
            held_at_the_gate(pair[0], gate, first, ours, size=4),
        ):
            (gate / "300").unlink()
            reply.result(10)
        assert (read(first, 7), read(second, 6)) == (3, -2)


def test_sessions_of_one_identity_at_once_keep_their_own_values(pair):
    def count(rounds):
        """Tensor 10 + n is n + 1, and each of them is freed into the spares."""
        with with_ones(pair[0]) as stream:
            stream.batch(code=[SMALL, 0, 10])
            for start in range(10, 10 + rounds, 50):
                steps = (
                    (
                        NEGATE,
                        0,
                        1,
                        4,
                        ADD,
                        0,
                        x,
                        2,
                        x + 1,
                        -x,
                        -4,
                        *((SMALL, 0, 5, -5) * (x % 3 == 0)),
                    )
                    for x in range(start, start + 50)
                )
                stream.batch(code=[word for step in steps for word in step])
            return read(stream, 10 + rounds)

    with ThreadPoolExecutor() as pool:
        assert [*pool.map(count, (500, 600, 700))] == [501, 601, 701]
    assert sum(backlogs(pair[0])) > 1800


def test_a_failure_in_a_backlog_reaches_only_what_depends_on_it_and_leaves_no_bytes(pair):
    code = [
        *(NEGATE, 0, 1, 4, NEGATE, 0, 2, 5, COSH, 0, 5, 6, ADD, 0, 6, 2, 7, ADD, 0, 5, 5, 8),
        *(ADD_INTO, 0, 2, 6, 3, COSH, 0, 5, 9, ADD_INTO, 0, 5, 5, 9),
        *(COSH, 0, 5, 10, -10, NEGATE, 0, 2, 11),  # in the storage of a result that failed
    ]
    outcomes = []
    for server in pair:
        with with_ones(server) as stream:
            stream.batch(code=code, outcome=pb.Outcome())  # the last op has not failed
            found = [server.memory_used(), *(read(stream, id_) for id_ in (*range(3, 10), 11))]
            stream.batch(code=[CLEAR, 0, 3, CLEAR, 0, 6, CLEAR, 0, 7])
            outcomes.append(found + [read(stream, id_) for id_ in (3, 6, 7)])
    failed, unmade = outcomes[1][1], outcomes[1][-1]
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1:] == [failed, -1, -1, failed, failed, -2, -2, -1, 1, unmade, unmade]
    assert re.match("cosh: .*injected", failed)
    assert "uninitialized" in unmade
    assert backlogs(pair[0]) == [10]


def test_a_large_operand_stays_charged_until_the_kernel_that_reads_it_has_run(pair, gate):
    with with_ones(pair[0]) as stream:
        stream.batch(code=[HUGE, 0, 4])
        code = [SUM, 0, 4, 5, SINH, 0, 2, 6, -4, NEGATE, 0, 5, 7]
        with held_at_the_gate(pair[0], gate, stream, code, size=4):
            assert pair[0].memory_used() > 2 * MIB
        assert read(stream, 7) == -MIB // 4
        assert pair[0].memory_used() < MIB
    assert backlogs(pair[0]) == [2]


def test_a_failure_after_a_write_in_a_stretch_marks_it_and_does_not_write_twice(pair):
    def one_round(x):  # tensor 3 counts the rounds, and the `cosh` is of 2
        return [ADD_INTO, 7, 3, 4, 3, NEGATE, 8, 3, x, COSH, 9, 2, x + 1, ADD, 10, x, x + 1, x + 2]

    with with_ones(pair[0]) as stream:
        stream.batch(code=[SMALL, 0, 4])
        for x in range(10, 90, 10):
            stream.batch(code=one_round(x))
        stream.batch(code=[NEGATE, 0, 4, 5, ADD_INTO, 0, 5, 5, 2])
        used = pair[0].memory_used()
        stream.batch(code=one_round(90))
        assert pair[0].memory_used() == used
        assert all("injected" in read(stream, id_) for id_ in (3, 90, 91, 92))
        stream.batch(code=[CLEAR, 0, 3, CLEAR, 0, 92])
        assert [read(stream, id_) for id_ in (2, 3, 4)] == [-2, 10, 1]
        assert "uninitialized" in read(stream, 92)
    assert counted(pair[0])[0] >= 8


def layer(x, source, op=COSH):
    """Four small ops: tensor 3 counts the rounds, and `x + 1` is `op` of `source`."""
    count, rest = [ADD_INTO, 7, 3, 2, 3], [NEGATE, 8, 2, x, ADD, 9, x, 2, x + 2]
    applied = [op, 10, source, x + 1]
    return count + rest + applied if op == COSH else applied + rest + count  # a sort may fail


@contextlib.contextmanager
def with_a_layer_learnt(server, op=COSH):
    """Tensor 3 is then 9."""
    with with_ones(server) as stream:
        stream.batch(code=[SMALL, 0, 4])
        for x in range(10, 90, 10):
            stream.batch(code=layer(x, 4, op))
        server.news()
        yield stream


@pytest.mark.parametrize(
    ("source", "count"),
    [([NEGATE, 0, 2, 6], 10), ([NEGATE, 0, 2, 7, COSH, 0, 7, 6], 9)],
    ids=["its own", "inherited"],
)
def test_a_failure_of_a_stretch_that_waits_marks_all_of_it_and_no_more(pair, source, count):
    with with_a_layer_learnt(pair[0]) as stream:
        after = [ADD, 0, 90, 2, 93, ADD, 0, 2, 2, 94]
        stream.batch(code=[NEGATE, 0, 1, 5, *source, *layer(90, 6), *after])
        assert pair[0].news().count("a stretch waits") == 1
        assert all("injected" in read(stream, id_) for id_ in (3, 90, 91, 92, 93))
        stream.batch(code=[CLEAR, 0, 3, CLEAR, 0, 92])
        assert [read(stream, id_) for id_ in (3, 5, 94)] == [count, -1, 2]
        assert "uninitialized" in read(stream, 92)


@pytest.mark.parametrize("named", [False, True])
def test_a_stretch_waits_unless_another_session_could_see_its_tensors(pair, named):
    with with_a_layer_learnt(pair[0]) as stream:
        if named:
            stream.batch(publish=pb.Publish(id=3, name="count"))
            pair[0].call("DeleteTensor", name="count")
        stream.batch(code=[NEGATE, 0, 1, 5, *layer(90, 4)])
        assert ("a stretch waits" in pair[0].news()) != named
        assert [read(stream, id_) for id_ in (3, 90, 91, 92)] == [10, -1, np.cosh(1), 0]


def test_a_stretch_that_cannot_wait_runs_after_the_backlog(pair):
    with with_a_layer_learnt(pair[0], SORT) as stream:
        stream.batch(code=[NEGATE, 0, 1, 5, ADD, 0, 2, 2, 6, *layer(90, 6, SORT)])
        assert [read(stream, id_) for id_ in (3, 91)] == [10, 2]
    assert backlogs(pair[0]) == [2]
    assert counted(pair[0])[0] >= 16


def test_a_large_stretch_holds_up_no_other_session_and_is_seen_only_whole(pair, gate):
    def one_round(x):  # tensor 4 counts the rounds, twice in each
        first, last = ([ADD_INTO, site, 4, 1, 4] for site in (7, 10))
        return [*first, NEGATE, 8, 1, x, SINH, 9, x, x + 1, *last, -x, -x - 1]

    (gate / "no room").touch()
    with with_ones(pair[0]) as stream, with_ones(pair[0]) as other:
        stream.batch(code=[ONES, 0, 4])
        for x in range(10, 90, 10):
            stream.batch(code=one_round(x))
        pair[0].news()
        with held_at_the_gate(pair[0], gate, stream, one_round(90)) as (pool, _):
            assert "a large stretch runs" in pair[0].news()
            assert read(other, 2) == 1
            download = start_download(pair[0], pool, stream, 4)
        assert download.result() == np.full(300, 19.0).tobytes()


def test_a_download_by_id_waits_for_a_large_write_that_was_put_off(pair, gate):
    with with_ones(pair[0]) as stream:
        code = [ADD_INTO, 0, 1, 1, 1, SINH, 0, 1, 4, ADD_INTO, 0, 1, 1, 1]
        with held_at_the_gate(pair[0], gate, stream, code) as (pool, _):
            written = start_download(pair[0], pool, stream, 1)
        assert written.result() == np.full(300, 4.0).tobytes()
    assert backlogs(pair[0]) == [3]


def test_a_long_loop_on_a_named_tensor_is_replayed_in_parts_under_the_lock(start_server):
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
    """Frees tensors that a backlog has yet to read, and then asks for their room."""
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


@pytest.mark.parametrize("work", [reading_and_freeing, updating_in_place])
def test_real_memory_is_little_above_what_it_is_without_fusion(start_server, work):
    peaks = []
    for flags in [], ["--no-fusion"]:
        one_thread = "from tensorwire_server.fusion import tiles; tiles._HELPERS = 0"
        server = start_server("--memory-limit", "24MiB", *flags, prelude=one_thread + TRACED)
        with tw.connect(server.address):
            work()
        peaks.append(int(re.findall(r"traced (\d+)", server.log)[0]))
    assert peaks[0] < peaks[1] + 2 * MIB
