"""dask.array on one session, with the threaded scheduler, and graphs built with no session."""

import pickle

import numpy as np
import pytest

import tensorwire as tw
from support.harness import run_python
from tensorwire import errors

da = pytest.importorskip("dask.array")

import xarray as xr  # noqa: E402

from support.dask_cluster import on_servers  # noqa: E402
from tensorwire.dask import Plugin  # noqa: E402

HOST = np.random.default_rng(0).normal(size=(12, 4))


def assigned(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def build(expression, backend):
    def lazy(values, chunks):
        return da.from_array(values, chunks).to_backend(backend)

    x = lazy(HOST, (6, 2))
    names = {"np": np, "da": da, "host": HOST, "assigned": assigned, "x": x}
    names |= {"tall": lazy(HOST, (6, 4)), "v": lazy(HOST[:, 0], 6)}
    names["labelled"] = xr.DataArray(x, {"k": ("a", np.arange(12) % 3)}, ("a", "b"))
    return eval(expression, names)


def cases(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


@pytest.mark.parametrize(
    "expression",
    cases("""
    np.exp(x) * x + 1; host * x; da.from_array(host, 5) + x; da.where(x > 0, x, 0); x.astype("f4")
    x[3:11, ::2]; x[[1, 9, 4]]; x[x > 0]; assigned(x, np.s_[2:9], 1); x.rechunk((12, 1)); x.ravel()
    da.stack([x, x], 1); da.concatenate([x, x]); da.tril(x); da.nonzero(v > 0)[0]
    x.map_blocks(np.sin); x.map_overlap(lambda b: np.roll(b, 1, 0), 1, boundary="reflect")
    x.mean(); x.std(0); x.max(0); x.argmax(0); da.nanargmin(x, 1); x.cumsum(0); x.topk(2, 0)
    x.argtopk(2, 0); da.percentile(v, [50]); da.histogram(x, 5, (-2, 2))[0]; da.fft.rfft(tall)
    da.tensordot(x, x, 2); x @ host.T; da.matmul(*da.linalg.qr(tall)); da.linalg.svd(tall)[0]
    da.linalg.svd(x.rechunk(-1))[1]; da.linalg.svd_compressed(x, 4, seed=1)[1]
    da.full_like(x, 3); da.ones((5, 3), chunks=2); da.zeros(3, chunks=1, dtype=int); da.ones(())
    da.full((4, 4), 2.5, chunks=3); da.arange(10, chunks=3); da.arange(1, 2, 0.1, chunks=4)
    (labelled - labelled.mean("a")).data; labelled.groupby("k").mean().data
    labelled.rolling(a=3).mean().data; labelled.argmax("a").data
    """),
)
def test_a_graph_needs_no_session_and_then_runs_on_the_server(server, expression):
    expected = build(expression, "numpy").compute()
    with on_servers():
        lazy = build(expression, "tensorwire")
    with tw.connect(server.address), tw.implicit_downloads("raise"):
        result = lazy.compute()
        assert isinstance(result, tw.Array) or "percentile" in expression
        values = tw.asarray(result).numpy()
    assert lazy.dtype == expected.dtype
    np.testing.assert_allclose(values, np.asarray(expected), atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("draw", "mean", "uploaded"),
    [
        ("default_rng(1).random(size, chunks=50)", 0.5, False),
        ("default_rng(1).normal(3, 0.5, size, chunks=50)", 3, False),
        ("default_rng(1).standard_normal(size, chunks=50, dtype='f4') + 1", 1, False),
        ("default_rng(1).integers(0, 1000, size, chunks=50)", 499.5, False),
        ("RandomState(1).random_sample(size, chunks=50)", 0.5, False),
        ("RandomState(1).randint(1000, size=size, chunks=50)", 499.5, False),
        ("default_rng(1).triangular(0, 1, 2, size, chunks=50)", 1, True),  # which servers lack
    ],
)
def test_random_chunks_are_drawn_on_the_server_and_repeat(server, draw, mean, uploaded):
    with on_servers():
        first, second = (eval(draw, {"size": (100, 100)}, vars(da.random)) for _ in range(2))
    with tw.connect(server.address) as session:
        values = first.compute().numpy()
        assert (session.stats().bytes_uploaded >= values.nbytes) == uploaded
        np.testing.assert_array_equal(values, pickle.loads(pickle.dumps(second)).compute())
    assert (values.dtype, values.mean()) == (first.dtype, pytest.approx(mean, rel=0.05))
    assert (values[:50, :50] != values[50:, 50:]).mean() > 0.99


def test_with_no_session_chunks_are_not_quietly_made_here():
    with on_servers():
        made = da.ones(9), da.arange(9), da.random.random(9), da.asarray(HOST).to_backend()
    for lazy in made:
        with pytest.raises(errors.PreconditionError, match="there is no session"):
            lazy.compute()


def test_an_array_on_the_server_is_an_operand_that_keeps_a_graph_lazy(session):
    lazy = build("x", "tensorwire") + tw.asarray(HOST)
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(lazy.compute(), 2 * HOST)


def test_results_leave_as_numpys_by_conversion_or_storing(session, tmp_path):
    x, target = build("x + 1", "tensorwire"), np.zeros_like(HOST)
    assert type(x.to_backend("numpy").compute()) is np.ndarray
    x.store(target)
    da.to_npy_stack(tmp_path, x)
    np.testing.assert_array_equal([target, da.from_npy_stack(tmp_path).compute()], [HOST + 1] * 2)


def test_a_dtype_that_servers_lack_is_refused_at_the_conversion():
    with pytest.raises(errors.DTypeError):
        da.from_array(np.array(["a", "b"])).to_backend("tensorwire")


@pytest.mark.parametrize("missing", ["dask", "distributed"])
@pytest.mark.slow
def test_a_missing_extra_prints_the_install_command(missing):
    done = run_python(f"import sys; sys.modules[{missing!r}] = None; import tensorwire.dask")
    assert done.stderr.splitlines()[-1] == (
        f"ModuleNotFoundError: tensorwire.dask needs {missing}, which comes with the dask extra. "
        "In a tensorwire checkout, run: pip install '.[dask]'"
    )


@pytest.mark.parametrize("addresses", [[], {}, 50051, ["two words"], [None]])
def test_bad_addresses_are_refused_before_any_worker_sees_them(addresses):
    with pytest.raises((errors.InvalidValueError, errors.SignatureError)):
        Plugin(addresses)


@pytest.mark.slow
def test_with_query_planning_on_the_import_says_what_to_set():
    done = run_python("import tensorwire.dask", DASK_ARRAY__QUERY_PLANNING="True")
    assert "PreconditionError" in done.stderr
    assert "set array.query-planning to False" in done.stderr
