"""NumPy's own functions on our arrays: on the server where they can be, and counted where not."""

import threading

import numpy as np
import pytest
import scipy.special

import tensorwire as tw
from support.harness import run_python
from support.parity import assert_same, check, inputs, lines, spent
from tensorwire import errors

UFUNCS = """
np.exp(x); np.add(x, 1); np.add(1, y); np.multiply(host.x, y); np.power(y, n); np.absolute(z)
np.add(x, y, x); np.sqrt(y, out=x); np.add(v, 1, out=x); np.add(host.x, 1, out=x)
np.negative(1, out=v); np.add(n, 1, dtype="float32"); np.less(x, y, dtype=bool)
np.add(x, 1, out=n, casting="unsafe"); np.divide(x, y, out=x, where=mask)
np.add(x, 1, out=y, where=host.mask[0]); np.add(x, y, casting="safe"); np.matmul(x, square)
np.matmul(x, square, out=x); np.vecdot(x, y, axis=0); np.divmod(n, 2)
np.divmod(x, 2, out=(x, None)); np.fmax(gaps, x); np.fmin(0, gaps); np.fabs(n); np.rint(x)
np.rint(n); np.exp2(y); np.deg2rad(x); np.degrees(n); np.isnan(gaps)
np.logical_and(mask, host.mask); np.add.reduce(x); np.add.reduce(n, None)
np.multiply.reduce(x, 1, keepdims=True); np.add.reduce(x, out=v); np.maximum.reduce(x, (0, 1))
np.minimum.reduce(x, initial=0); np.logical_or.reduce(mask, dtype=bool)
np.add.reduce(x, where=mask); np.add.accumulate(x); np.multiply.accumulate(n, 1)
np.subtract.outer(v, x); np.add.at(v, i, 1); np.add.at(x, (i, i), v)
np.subtract.at(v, [0, 0], host.v[:2]); np.add.at(x, mask, 2); ufuncs.erf(x); ufuncs.expit(y)
ufuncs.gammaln(y); ufuncs.xlogy(x, y); ufuncs.ndtr(x, out=x)
"""

FUNCTIONS = """
np.sum(x); np.sum(x, 0); np.sum(a=x, axis=1, keepdims=True); np.sum(x, 0, out=v)
np.sum(x, where=mask); np.mean(x, 1, "float32"); np.mean(x, 0, None, v); np.std(x, 0, ddof=1)
np.var(x, correction=1); np.max(x, 0); np.amin(x, initial=-9); np.all(mask, 0); np.argmax(x, 1)
np.prod(n); np.count_nonzero(mask, 0); np.median(x, 1); np.quantile(x, [0.1, 0.9], 0)
np.percentile(x, 30); np.nanmean(gaps, 1); np.nanmax(gaps); np.nanstd(gaps, ddof=1)
np.nansum(gaps, 0); np.nan_to_num(gaps); np.nan_to_num(gaps, False, 3); np.reshape(x, (4, 3))
np.reshape(x, 12, "F"); np.squeeze(x[None]); np.expand_dims(x, 1); np.moveaxis(cube, 0, -1)
np.stack([x, y]); np.stack((x, host.y), -1); np.dstack([x, y]); np.unstack(x); np.tile(v, (2, 2))
np.repeat(x, 2, 0); np.roll(x, 1, 1); np.flip(x, 0); np.flipud(x); np.fliplr(x)
np.broadcast_to(v, (2, 4)); np.broadcast_arrays(x, v); np.meshgrid(v, up, indexing="ij")
np.pad(x, 1); np.pad(x, ((0, 1), (2, 0)), "edge"); np.pad(v, 2, constant_values=7); np.take(x, i)
np.take(x, [0], 1); np.take(host.v, 0, out=one); np.take_along_axis(x, np.argsort(x, 1), 1)
np.sort(x, 0, kind="stable"); np.sort(x, None); np.searchsorted(up, x, "right")
np.where(mask, x, 0); np.where(host.mask, 1, y); np.where(mask); np.nonzero(n); np.clip(x, 0, 1)
np.clip(n, None, 0.5); np.clip(x, min=v); np.clip(host.x, 0, y); np.round(x, 1); np.real(z)
np.angle(z); np.diff(x); np.diff(x, 2, 0); np.diff(v, prepend=0); np.triu(x, 1); np.diag(v)
np.trace(square); np.diagonal(x); np.dot(x, v); np.outer(v, i); np.inner(x, y); np.vdot(z, z)
np.tensordot(x, y, (0, 0)); np.einsum("ij,kj->ik", x, y); np.einsum("ii", square, optimize=True)
np.isclose(x, y, atol=1); np.isin(n, i); bool(np.allclose(x, x)); bool(np.array_equal(x, host.x))
np.bincount(i); np.bincount(i, v, 5); np.histogram(x, 3); np.zeros_like(x)
np.ones_like(x, "int8", shape=(2,)); np.full_like(n, 3); np.full_like(x, v); np.copy(x)
np.empty_like(x, shape=(0, 2)); np.zeros(3, like=x); np.ones((2, 2), int, like=x)
np.arange(1, 7, 2, 'f4', like=x); np.compress([0, 1], x, 0); np.compress(v > 0, x)
np.partition(x, 1, 0)[1]; np.partition(x, -1, None)[-1]; np.argpartition(x, 0)[:, 0]
np.arange(1, 7, 2, like=x); np.arange(3, like=x); np.eye(2, like=x); np.asarray([1, 2], like=x)
np.array([1.5], like=x); np.full(2, 7, like=x); np.copyto(x, v); np.copyto(y, 0, where=mask)
np.fill_diagonal(square, 0); np.fill_diagonal(square, v); np.isposinf(1 / n); np.isneginf(-1 / n)
np.trapezoid(x); np.trapezoid(x, up); np.trapezoid(x, dx=2, axis=0); np.may_share_memory(x, x.T)
np.may_share_memory(x, host.x); np.shares_memory(x, x + 0); np.mean(x, where=True); np.shape(x)
np.ndim(x); np.size(x); np.result_type(y, n); np.iscomplexobj(z)
np.lib.stride_tricks.sliding_window_view(x, 2, 1); np.cumulative_sum(v, include_initial=True)
np.linalg.norm(x); np.linalg.norm(x, 1, 0); np.linalg.inv(square); np.linalg.solve(square, v)
np.linalg.det(spd); np.linalg.cholesky(spd); np.linalg.eigvalsh(square)
np.linalg.eigvalsh(square, "U"); np.linalg.eigh(spd)[0]; np.linalg.svd(x, compute_uv=False)
np.linalg.svd(x, False).S; np.linalg.qr(x); np.linalg.qr(x, "r"); np.linalg.pinv(x)
np.linalg.pinv(x, 0.5); np.linalg.lstsq(x.T, v)[0]; np.linalg.slogdet(spd); np.linalg.matrix_rank(x)
np.linalg.matrix_rank(x, 1.5); np.linalg.matrix_power(square, 3); np.fft.fft(x)
np.fft.rfft(x, 8, 0, "ortho"); np.fft.ifft2(z); np.fft.fftn(cube, axes=(0, 2)); np.fft.fftshift(x)
"""

SPENCE = scipy.special._ufuncs.spence  # a ufunc that the server lacks
LACKING = """
np.array_str(x); np.concatenate([i, np.array(["a"])]); np.where(i, None, 1); scipy.special.spence(y)
np.add(i, 1, dtype=object); np.sum(x, dtype=np.longdouble); np.frompyfunc(abs, 1, 1)(i)
np.min_scalar_type(one)
"""


@pytest.mark.parametrize("expression", lines(UFUNCS + FUNCTIONS))
def test_numpy_runs_on_the_server(session, expression):
    check(expression, device="cpu:1", ufuncs=scipy.special._ufuncs)


@pytest.mark.parametrize("expression", lines(LACKING))
def test_what_the_server_lacks_runs_on_one_counted_download(session, expression):
    host = inputs()
    names = {"np": np, "scipy": scipy, "host": type("Host", (), host)}
    ours = {name: tw.asarray(value) for name, value in host.items()}
    found = eval(expression, ours | names)
    assert session.stats().implicit_downloads == 1
    np.testing.assert_equal(found, eval(expression, host | names))


@pytest.mark.parametrize(
    "expression",
    lines("""
    spence(x, out=x); spence.at(x, [0]); np.sum(x[None], 0, np.longdouble, x)
    np.copyto(x, np.ones(2, object), "unsafe"); np.add(x, np.ones(2, object), out=x)
    """),
)
def test_what_the_server_lacks_is_refused_if_its_write_would_be_lost(session, expression):
    x = tw.ones(2)
    with pytest.raises(errors.SignatureError, match="its write would be lost"):
        eval(expression, {"np": np, "spence": SPENCE, "x": x})
    assert session.stats().bytes_downloaded == 0


@pytest.mark.parametrize(
    "statement",
    lines("""
    out += x; np.add(x, 0, out=out); tw.add(x, 0, out=out); np.copyto(out, x); out[:] = x
    np.sum(x[None], 0, out=out); x[None].max(0, out); np.add.at(out, [0, 1], x); tw.clip(x, out=out)
    np.matmul(np.eye(2), x, out=out); np.positive(x, out=out, where=[True, True])
    """),
)
def test_a_numpy_array_that_is_written_is_filled_by_a_download(session, statement):
    out = np.zeros(2, "float32")
    names = {"np": np, "tw": tw, "x": tw.asarray([1.0, 2.0]), "out": out}
    exec(statement, names)
    assert names["out"] is out
    assert out.tolist() == [1, 2]
    assert session.stats().implicit_downloads == 1


def test_a_numpy_out_that_cannot_take_the_result_is_refused_before_any_download(session):
    x = tw.ones(2)
    with pytest.raises(errors.DTypeError, match="add: cannot write a float64 result into int64"):
        np.add(x, 1, out=np.zeros(2, int))
    with pytest.raises(errors.ShapeError, match=r"add: shape \(2,\) does not broadcast to \(3,\)"):
        tw.add(x, 1, out=np.zeros(3))
    with pytest.raises(errors.InvalidValueError, match="add: out is read-only"):
        tw.add(x, 1, out=np.broadcast_to(0.0, 2))
    assert session.stats().bytes_downloaded == 0


def test_a_call_that_is_wrong_for_numpy_too_raises_with_no_download(session):
    x = tw.ones((2, 3))
    with pytest.raises(errors.AxisError):
        np.sum(x, 2)
    with pytest.raises(errors.ShapeError):
        np.concatenate([x, x.T])
    with pytest.raises(errors.DTypeError):
        np.invert(x)
    assert session.stats().bytes_downloaded == 0


def test_another_librarys_array_gets_its_turn(session):
    class Other:
        def __array_ufunc__(self, *arguments, **named):
            return "ufunc"

        def __array_function__(self, *arguments):
            return "function"

    assert np.add(tw.ones(2), Other()) == "ufunc"
    assert np.concatenate([tw.ones(2), Other()]) == "function"


def test_np_save_writes_on_this_machine(session, tmp_path):
    np.save(tmp_path / "x.npy", tw.arange(3))
    np.savez(tmp_path / "xs.npz", first=tw.arange(2))
    assert np.load(tmp_path / "x.npy").tolist() == [0, 1, 2]
    assert np.load(tmp_path / "xs.npz")["first"].tolist() == [0, 1]


IMPLICIT = [
    np.asarray,
    np.array,
    np.from_dlpack,
    np.array_str,
    SPENCE,
    np.ones(1).__iadd__,
]


@pytest.mark.parametrize("cause", IMPLICIT)
def test_an_implicit_download_is_counted_or_warns_or_raises(session, cause):
    x = tw.ones(1)
    with tw.implicit_downloads("raise"), pytest.raises(errors.PreconditionError) as caught:
        cause(x)
    assert "downloads a float64 array of shape (1,) from cpu:0" in str(caught.value)
    assert session.stats().bytes_downloaded == 0
    with tw.implicit_downloads("warn"), pytest.warns(tw.ImplicitDownloadWarning) as warned:
        cause(x)
    assert warned[0].filename == __file__
    cause(x)
    assert session.stats().implicit_downloads == 2


def test_explicit_reads_are_neither_counted_nor_refused(session):
    x = tw.ones(1)
    with tw.implicit_downloads("raise"):
        assert x.numpy()[0] == x.item() == x.tolist()[0] == float(x) == int(x) == bool(x) == 1
        assert str(x) in repr(x)
    assert session.stats().implicit_downloads == 0


def test_the_switch_holds_in_every_thread_and_nests(session):
    x, caught = tw.ones(1), []

    def download():
        with pytest.raises(errors.PreconditionError) as error:
            np.asarray(x)
        caught.append(error)

    with tw.implicit_downloads("raise"):
        with tw.implicit_downloads("allow"):
            np.asarray(x)
        thread = threading.Thread(target=download)
        thread.start()
        thread.join()
    assert caught
    with pytest.raises(errors.InvalidValueError, match="implicit_downloads: 'never' is not one of"):
        tw.implicit_downloads("never")


def test_the_switch_is_read_from_the_environment_until_it_is_called(server):
    code = """
import sys, numpy as np, tensorwire as tw
with tw.connect(sys.argv[1]):
    try:
        np.asarray(tw.ones(1))
    except tw.errors.PreconditionError:
        tw.implicit_downloads("allow")
        print(np.asarray(tw.ones(1)))
"""
    done = run_python(code, server.address, TENSORWIRE_IMPLICIT_DOWNLOADS="Raise")
    assert (done.stdout, done.stderr) == ("[1.]\n", "")


def test_dlpack_copies_both_ways(session):
    host = np.arange(6.0).reshape(2, 3).T
    x = tw.from_dlpack(host, device="cpu:1")
    twin, back = tw.from_dlpack(x), np.from_dlpack(x)
    x += 1
    assert_same([x, twin], [host + 1, host])
    assert (twin.device.name, x.__dlpack_device__()) == ("cpu:1", (1, 0))
    assert back.tolist() == host.tolist()


def test_exchange_refuses_what_it_cannot_do(session):
    x = tw.ones(2)
    with spent(session) as rise:
        for refused in (
            lambda: np.from_dlpack(x, copy=False),
            lambda: tw.from_dlpack(np.ones(2), copy=False),
            lambda: x.__dlpack__(dl_device=(2, 0)),
            lambda: x.astype(tw.bfloat16).__dlpack__(),
        ):
            with pytest.raises(BufferError) as caught:
                refused()
            assert isinstance(caught.value, errors.InvalidValueError)
        with pytest.raises(errors.InvalidValueError, match="copy=False cannot be met"):
            np.asarray(x, copy=False)
        with pytest.raises(AttributeError, match="from_dlpack: a list has no __dlpack__"):
            tw.from_dlpack([1])
    assert rise.bytes_downloaded == 0


def test_the_namespace_is_given_for_the_versions_that_it_has(session):
    x = tw.ones(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is tw
    with pytest.raises(errors.InvalidValueError, match=r"'2099\.12' is not one of"):
        x.__array_namespace__(api_version="2099.12")
