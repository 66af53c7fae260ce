"""ndarray's methods and NumPy's names give NumPy's results, with the data on the server."""

import numpy as np
import pytest

import tensorwire as tw
from support.parity import check, lines
from tensorwire import errors

METHODS = """
x.sum(); x.sum(0); x.sum(1, "float32"); x.sum((0, 1), keepdims=True); n.sum(-1); mask.sum()
x.sum(0, None, v); x.sum(1, where=mask); x.sum(initial=2); mask.sum(0, where=host.mask[0])
n.prod(0); y.prod(where=mask); x.mean(1); n.mean(); x.std(ddof=1); x.var(0, None, None, 1); z.std()
x.max(1); x.min(); x.max(0, initial=0.5); x.min(1, where=mask, initial=9); none.max(0, initial=-1)
none.sum(0, initial=2); none.all(0); mask.all(1); x.any(where=mask); x.argmax(); x.argmin(0)
x.cumsum(); x.cumsum(1); n.cumprod(0); one.cumsum(); mask.cumsum(0); x.reshape(2, 6)
x.reshape((2, -1)); x.reshape(12); x.reshape(2, 6, order="F"); one.reshape(())
x.reshape(-1, order="F"); x.ravel(); x.T.ravel(); x.ravel("F"); x.T.ravel("K"); x.T.flatten("A")
x.ravel().fill(1); x.flatten().fill(1); x[:, ::2].ravel().fill(1); x.copy().fill(0); x.T.fill(3)
cube.transpose(); cube.transpose(1, 0, 2); cube.transpose((2, 0, 1)); v.transpose(0)
cube.swapaxes(0, -1); x[None].squeeze(); x[:1, :1].squeeze(1); cube.mT; cube.T; x.sort(); x.sort(0)
x.T[1:].sort(kind="stable"); x.argsort(); x.argsort(None); up.searchsorted(v)
up.searchsorted(1.0, "right"); mask.nonzero(); x.repeat(2); v.repeat(i); x.repeat(np.int64(2), 1)
x.take(i); x.take([1, 0], 1); x.take(1, 0); v.take([]); x.take(5); v.take([5, -6], mode="wrap")
v.take([5, -6], mode="clip"); x.clip(0); x.clip(max=v); x.clip(); n.clip(-0.5, 2); x.clip(0, 1, x)
x.round(); x.round(2); x.dot(v); x.dot(2); cube.dot(square); x.diagonal(1); cube.diagonal(0, 1, 2)
square.trace(); z.conj(); mask.conjugate(); z.real; z.imag; x.imag; setattr(z, "real", x)
setattr(z, "imag", 0); x.flat[5]; square.flat.__setitem__(slice(0, 16, 5), 1); x.astype("float32")
x.astype(int); y.astype(float, casting="safe"); x.astype(float, copy=False) is x
x.T.flags.f_contiguous; x.T.flags["C"]; x.diagonal().flags["WRITEABLE"]; x.nbytes; y.itemsize
x.T.strides; len(x); list(x); list(v); list(reversed(v)); list(none); x.item(5); x.item(1, 2)
x.item((1, 2)); one.item(); v.item(-1); x.tolist(); one.tolist(); n.tobytes(); 2 in i; 7 in i
"a" in i; divmod(n, 3); divmod(7.5, y); round(v[0]); round(v[0], 2); f"{v[0]:.3f}"; str(x)
str(v[0]); str(n); f"{v}"; "%d" % i[0]; [1, 2, 3][i[0]]; sum(v); max(v); sorted(i); x[mask]
x[[0, 2]]; x[i, i]; x[[i[0], i[1]]]; x[host.mask]; x[:, host.i]; x[[]]; x + host.x; host.x * x
np.float32(2) * y; np.float64(2) * y; host.x @ square; host.x < x; x + [v, v, [1, 2, v[0], 4]]
square.__imatmul__(spd); i.astype("uint8").clip(-5, 300); n.clip(1, 2**40)
cube.transpose(1, 0, 2).ravel("K"); cube[::-1].swapaxes(1, 2).flatten("K")
"""

NAMES = """
np.array([[1, 2], [3, 4]]); np.array([v, v]); np.array(v, "float32", ndmin=3); np.array(x).fill(0)
np.asarray([v[0], 1, v[2]]); np.asarray([[y[0, 0], y[0, 1]], y[1, :2]]); np.asarray((i, v), "int8")
np.ascontiguousarray(x.T).strides; np.ascontiguousarray(one); np.identity(3)
np.eye(2, dtype=np.bool_); isinstance(x, np.ndarray); np.zeros(2, dtype=np.intp); np.shape(x)
np.ndim(3); np.size(x, 1); np.absolute(x); np.power(y, 2); np.mod(n, 3); np.true_divide(n, 2)
np.conjugate(z); np.around(x, 1); np.arccos(y / 3); np.arcsin(y / 3); np.arctan(x); np.arctan2(x, y)
np.arccosh(y + 1); np.arcsinh(x); np.arctanh(y / 3); np.invert(n); np.left_shift(n, 1)
np.right_shift(n, 1); np.amax(x); np.amin(x, axis=0); np.std(x, ddof=1)
np.var(x, axis=0, correction=1); np.where(mask); np.where(mask, x, 0); np.any(mask, out=None)
np.sum(x, axis=0, out=v); np.matmul(x, square, out=x); np.sum(x, 0); np.mean(x, 1); np.argmax(x, 1)
np.std(x, 0, None, None, 1); np.any(mask, 0); np.zeros(3, int); np.full((2, 2), 3, np.int32)
np.ones_like([1, 2], float); np.stack([v, v], 1); np.flip(x, 0); np.repeat(x, 2, 0); np.eye(3, 4, 1)
np.take(x, [1, 2], 0); np.clip(x, a_min=0, a_max=1); np.argsort(v, kind="stable")
np.reshape(x, -1, order="F"); np.sum(x, where=mask); np.linalg.svd(x, compute_uv=False)
np.divide(x, y, out=np.zeros_like(x), where=mask); np.add(n, 1, dtype="float32")
"""

#: These have NumPy's parameters, so they are tried both under our name and under NumPy's.
FUNCTIONS = """
np.transpose(cube); np.transpose(cube, (1, 0, 2)); np.swapaxes(cube, 0, 1); np.ravel(x, "F")
np.cumsum(x); np.cumsum(n, 1, "float32"); np.cumprod(x, 0); np.atleast_1d(one)
np.atleast_2d(one, v, x); np.concatenate([x, y]); np.concatenate((x, host.y), 1)
np.concatenate(cube); np.concatenate([x, v], None); np.concatenate([n, n], dtype="float32")
np.append(v, 1); np.append(x, [v], 0); np.hstack([v, 1, i]); np.hstack((x, y)); np.vstack([x, v])
np.column_stack([v, square, i]); np.split(x, 2, 1); np.split(v, [1, 3]); np.split(v, i[:1])
np.array_split(x, 3, -1); np.array_split(v, 6); np.flatnonzero(mask); np.argwhere(mask)
np.argwhere(one); np.unique(n); np.unique(n, True, True, True); np.unique(gaps)
np.unique(gaps, True, True, True); np.unique(gaps, equal_nan=False)
np.unique(i, return_counts=True); np.ptp(x); np.ptp(n, 1, keepdims=True); np.average(x, 0)
np.average(x, weights=y); np.average(x, 1, up); np.average(n, 1, i, keepdims=True)
np.average(cube, (2, 1), y.T); np.cov(x); np.cov(x, y, False, ddof=0); np.cov(v); np.cov(v, i)
np.cov(z); np.corrcoef(x); np.corrcoef(v, up); np.corrcoef(x, rowvar=False)
np.cross(x[:, :3], v[:3]); np.cross(x, y, axis=0); np.interp(x * 3, up, v)
np.interp([0, 4, 5, -1], up, v, 7, 8); np.interp(1.5, up, i); np.interp(gaps, up, v); np.gradient(v)
np.gradient(x); np.gradient(y, 0.5, axis=1); np.gradient(n, 2, up)
np.gradient(x, up, axis=1, edge_order=2); np.gradient(gaps, axis=1); np.gradient(v[:2])
"""


@pytest.mark.parametrize("expression", lines(METHODS))
def test_an_array_does_as_numpys_does(session, expression):
    check(expression, device="cpu:1")


@pytest.mark.parametrize("expression", lines(NAMES + FUNCTIONS))
def test_code_runs_with_tensorwire_imported_as_np(session, expression):
    check(expression, as_np=tw)


@pytest.mark.parametrize("expression", lines(FUNCTIONS))
def test_numpys_function_of_the_same_name_stays_on_the_arrays_device(session, expression):
    check(expression, device="cpu:1")


@pytest.mark.parametrize(
    ("expression", "kind", "message"),
    [
        ("x.swapaxes(0, 2)", errors.AxisError, "swapaxes: axis 2 is out of range for shape (2, 3)"),
        ("x.swapaxes(0, 'a')", errors.SignatureError, "swapaxes: axis2 is a str, not an int"),
        ("x.ravel('Z')", errors.InvalidValueError, "ravel: 'Z' is not one of"),
        ("x.max(where=x > 0)", errors.InvalidValueError, "max: where needs initial too"),
        ("x.sum(0, out=x)", errors.ShapeError, "sum: cannot write shape (3,) into (2, 3)"),
        ("x.sum(out=[])", errors.SignatureError, "sum: out is a list, not an array"),
        ("x.astype(int, casting='safe')", errors.DTypeError, "astype: the rule 'safe' does not"),
        ("tw.nonzero(x, out=x)", errors.SignatureError, "nonzero: takes no out"),
        ("tw.sum(x, 'a')", errors.SignatureError, "sum: axis is a str, not an int"),
        ("tw.mean(x, were=x > 0)", errors.SignatureError, "mean: got an unexpected keyword"),
        ("tw.asarray(np.ma.masked_less([1, 2], 2))", errors.DTypeError, "asarray: an upload would"),
        ("x + np.ma.masked_less([1, 2, 3], 2)", errors.DTypeError, "add: an upload would lose"),
        ("x.item()", errors.ShapeError, "only an array of one element converts"),
        ("x.item(6)", errors.IndexOutOfRangeError, "getitem: index 6 is out of range"),
        ("iter(x[0, 0])", errors.SignatureError, "a 0-d array has no length"),
        ("f'{x:.2f}'", errors.SignatureError, "only a 0-d array takes a format"),
        ("tw.abs(1, out=x.T.flat)", errors.InvalidValueError, "abs: cannot write into a read-only"),
        ("setattr(x, 'imag', 1)", errors.DTypeError, "imag: float64 has no imaginary part"),
        ("tw.asarray([x, x[0]])", errors.ShapeError, "stack: shapes must be the same"),
        ("tw.split(x, 2, 1)", errors.ShapeError, "split: axis 1 of shape (2, 3) does not divide"),
        ("tw.array_split(x, 10**9)", errors.InvalidValueError, "array_split: cannot cut into"),
        ("tw.vstack(3)", errors.SignatureError, "vstack: takes arrays, not a int"),
        ("tw.average(x, 0, [1, 2, 3])", errors.ShapeError, "average: weights of shape (3,)"),
        ("tw.interp(x, [1, 2], [1])", errors.ShapeError, "interp: xp and fp must be vectors"),
        ("tw.gradient(x[:1])", errors.ShapeError, "gradient: an axis of length 1 is too short"),
        ("tw.gradient(x, 1, 2, 3)", errors.InvalidValueError, "gradient: needs a spacing for each"),
        ("tw.cov(x[None])", errors.ShapeError, "cov: takes vectors and matrices"),
    ],
)
def test_a_bad_call_gets_a_typed_error(session, expression, kind, message):
    with pytest.raises(kind) as caught:
        eval(expression, {"x": tw.ones((2, 3)), "tw": tw, "np": np})
    assert str(caught.value).startswith(message)


def test_a_0d_array_that_cannot_hold_a_result_gives_way_to_one_that_can(session):
    total = count = tw.arange(4).sum()
    total /= 4
    total *= tw.ones(2)
    assert (total.tolist(), count.item()) == ([1.5, 1.5], 6)
    with pytest.raises(errors.DTypeError):
        count[None] /= 4


def test_a_weighted_average_of_float16_sums_in_float32(session):
    ones = tw.ones(70_000, dtype=tw.float16)
    found = tw.average(ones / 2, weights=ones)
    assert (found.item(), found.dtype) == (0.5, tw.float16)


def test_numpys_function_keeps_a_mask_by_running_on_a_download(session):
    assert np.add(tw.ones(2), np.ma.masked_less([1, 2], 2)).tolist() == [None, 3]
