"""Getting at an array's values: iterating, printing, pickling and copying."""

import array
import copy
import pickle

import numpy as np
import pytest

import tensorwire as tw
from support.harness import run_python
from support.parity import assert_same, spent
from tensorwire import errors


@pytest.mark.parametrize(
    ("read", "round_trips"),
    [
        (np.asarray, 1),
        (tw.Array.tolist, 1),
        (lambda t: [float(v) for v in t], 10),
        (lambda t: [v.item() for v in list(t)], 10),
    ],
)
def test_reading_ten_thousand_elements_takes_no_round_trip_for_each(session, read, round_trips):
    with spent(session) as rise:
        assert list(read(tw.arange(10_000.0))) == list(range(10_000))
    assert rise.round_trips == round_trips


def test_listing_the_elements_does_not_wait(session):
    assert len(list(tw.arange(10_000))) == 10_000
    assert session.stats().round_trips == 0


@pytest.mark.parametrize("through", ["itself", "a view", "another device", "a name"])
def test_iteration_sees_what_is_written_meanwhile(session, through):
    t = tw.ones(5)
    if through == "a name":
        tw.publish("t", t)
    targets = {"a view": lambda: t[:], "another device": lambda: t.sync("cpu:1")}
    target = tw.lookup("t") if through == "a name" else targets.get(through, lambda: t)()
    seen = []
    for i, v in enumerate(t):
        target[i : i + 2] = float(v) * 2
        seen.append(v)
    assert [float(v) for v in seen] == [1, 2, 4, 8, 16]


def test_an_element_that_is_written_reads_as_written(session):
    t = tw.asarray([1 + 2j, 3, 4, 5])
    a, b, c, d = t
    assert (complex(a), float(a.imag)) == (1 + 2j, 2)
    b += 10
    c[None][0] = 7
    d.release("cpu:0", discard=True)
    assert (complex(b), complex(c), t.tolist()) == (13, 7, [1 + 2j, 3, 4, 5])
    with pytest.raises(errors.UninitializedMemoryError):
        complex(d)
    session.close()
    with pytest.raises(errors.PreconditionError):
        complex(a)


def test_writes_to_another_array_do_not_slow_iteration(session):
    out = tw.zeros(100)
    for i, v in enumerate(tw.arange(100.0)):
        out[i] = float(v)
    assert session.stats().round_trips == 1
    assert out.tolist() == list(range(100))


def test_repr_shows_values_dtype_and_device(session):
    x = tw.asarray([[1.5, 2], [3, 4]], "float32", device="cpu:1")
    assert repr(x) == "Array([[1.5, 2. ],\n       [3. , 4. ]], dtype=float32, device='cpu:1')"
    assert repr(x[0, 0] > 0) == "Array(True, dtype=bool, device='cpu:1')"
    assert repr(x[:0]) == "Array([], shape=(0, 2), dtype=float32, device='cpu:1')"
    assert repr(x[0].astype(tw.bfloat16)) == "Array([1.5, 2. ], dtype=bfloat16, device='cpu:1')"


@pytest.mark.parametrize("shape", [(10_000,), (100, 100), (2, 5000), (7, 6, 250)])
def test_printing_a_large_array_fetches_its_edges_only(session, shape):
    host = np.arange(float(np.prod(shape))).reshape(shape) ** 2
    x = tw.asarray(host)
    with spent(session) as rise:
        assert str(x) == str(host)
    assert (rise.round_trips, rise.bytes_downloaded <= 8 * 7 ** len(shape)) == (1, True)
    assert repr(x).endswith(f"shape={shape}, dtype=float64, device='cpu:0')")
    with np.printoptions(edgeitems=1, precision=2):
        assert str(x) == str(host)


def test_a_huge_view_prints_at_once(session):
    assert str(tw.broadcast_to(tw.asarray(1), 10**12)) == "[1 1 1 ... 1 1 1]"
    assert str(tw.broadcast_to(tw.asarray(1), (2,) * 30)) == "[...]"


@pytest.mark.parametrize("length", [2, 2000])
def test_printing_an_array_that_cannot_be_read_says_why(session, length):
    failed = tw.ones(3)[tw.full(length, 3)]
    assert repr(failed).startswith("Array(<IndexOutOfRangeError: getitem: index 3 is out of range")
    assert "<UninitializedMemoryError" in str(tw.uninitialized(length))
    x = tw.ones(length)
    session.close()
    assert repr(x).startswith("Array(<PreconditionError: ")
    assert repr(x).endswith(
        "the session is closed, and its tensors are gone>, "
        f"shape=({length},), dtype=float64, device='cpu:0')"
    )


@pytest.mark.parametrize("buffer", [b"ab", bytearray(b"ab"), array.array("h", [1, -2])])
def test_asarray_takes_buffers(session, buffer):
    assert_same(tw.asarray(buffer), np.asarray(memoryview(buffer)))


def test_a_list_that_holds_itself_is_refused(session):
    cycle = [tw.ones(())]
    cycle.append(cycle)
    with pytest.raises(errors.LimitError):
        tw.asarray(cycle)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_are_made_on_the_server(session, duplicate):
    x = tw.zeros(2)
    twin = duplicate(x)
    twin += 1
    assert session.stats().round_trips == 0
    assert (x.tolist(), twin.tolist()) == ([0, 0], [1, 1])


@pytest.mark.parametrize("dtype", [tw.bool, tw.bfloat16, tw.complex64])
def test_a_pickle_holds_values_dtype_and_device(session, dtype):
    x = tw.eye(2, 3, dtype=dtype, device="cpu:1").T
    twin = pickle.loads(pickle.dumps(x))
    assert (twin.device, twin.dtype, twin.tolist()) == (x.device, dtype, x.tolist())


@pytest.mark.parametrize(
    "use",
    [
        lambda u, x: u + x,
        lambda u, x: x + u,
        lambda u, x: x.__iadd__(u),
        lambda u, x: u.__iadd__(x),
        lambda u, x: np.add(u, x),
        lambda u, x: tw.stack([u, x]).sum(0),
        lambda u, x: tw.asarray([u, x]).sum(0),
        lambda u, x: x[u] * 2 - u + 1,
        lambda u, x: tw.asarray(list(u)) + x,
    ],
)
def test_an_unpickled_array_uploads_once_at_its_first_use(session, use):
    unpickled, x = (
        pickle.loads(pickle.dumps(tw.arange(2))),
        tw.arange(1, 3) - tw.zeros(2, dtype=int),
    )
    assert session.stats().bytes_uploaded == 0
    assert use(unpickled, x).tolist() in ([1, 3], [3, 4])
    assert (type(unpickled), (unpickled * 0).tolist()) == (tw.Array, [0, 0])
    assert session.stats().bytes_uploaded == 16


def test_an_unpickled_array_joins_the_session_of_the_other_operands(server, session):
    x = tw.ones(2)
    with tw.connect(server.address):
        assert (pickle.loads(pickle.dumps(x)) + x).device == x.device


def test_an_unpickled_array_needs_no_session_until_an_op(session, tmp_path):
    (tmp_path / "x").write_bytes(pickle.dumps(tw.arange(2000.0)))
    code = """
import copy, pickle, sys, numpy as np, tensorwire as tw
x = pickle.loads(pickle.dumps(copy.deepcopy(pickle.load(open(sys.argv[1], "rb")))))
assert isinstance(x, tw.Array) and (len(x), x.nbytes, np.asarray(x)[5]) == (2000, 16000, 5)
assert "1.999e+03], shape=(2000,)" in repr(x)
try:
    x + 1
except tw.errors.PreconditionError:
    with tw.connect(sys.argv[2]):
        print(x.sum())
"""
    done = run_python(code, tmp_path / "x", session.address)
    assert (done.stdout, done.stderr) == ("1999000.0\n", "")


def test_the_token_for_dask_changes_with_the_values_and_costs_no_wait(session):
    x = tw.zeros(4)
    token = x.__dask_tokenize__()
    assert token == x.__dask_tokenize__()
    assert token not in (x[1:].__dask_tokenize__(), tw.ones(4).__dask_tokenize__())
    x[1:][0] = 1
    assert token != x.__dask_tokenize__()
    assert session.stats().round_trips == 0
