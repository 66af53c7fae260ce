"""What runs on the server for a function of NumPy's whose namesake here differs, or is missing.

These have NumPy's parameters, and are reached only through `__array_function__`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tensorwire import linalg
from tensorwire._core.checks import axis_of, require_cast
from tensorwire._core.conversion import together
from tensorwire._core.handle import Handle
from tensorwire._interop.host_fallback import LackingError
from tensorwire._numpy import namespace as xp
from tensorwire_api import errors

F = TypeVar("F", bound=Callable[..., Any])

#: The functions that are a method of their first argument.
METHODS = {
    **{name: name for name in ("all", "any", "max", "min", "prod", "sum", "clip", "reshape")},
    **{name: name for name in ("dot", "repeat", "take", "round")},
    "amax": "max",
    "amin": "min",
    "around": "round",
}
FORMS: dict[str, Callable[..., Any]] = {}


def _form(*paths: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        FORMS.update(dict.fromkeys(paths, function))
        return function

    return register


def _like(name: str) -> None:
    def form(x: Any, *fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
        x = xp.asarray(x)
        if name == "empty" and isinstance(dtype, list):
            # Dask asks this way whether arrays can have fields, and otherwise keeps them apart.
            raise errors.DTypeError("{op}: a dtype cannot have fields", op="empty_like")
        shape, dtype = x.shape if shape is None else shape, x.dtype if dtype is None else dtype
        if any(map(np.ndim, fill_value)):
            return xp.broadcast_to(xp.asarray(fill_value[0], dtype, device=x.device), shape).copy()
        return getattr(xp, name)(shape, *fill_value, dtype=dtype, device=x.device)

    FORMS[f"{name}_like"] = form


for _name in "empty", "zeros", "ones", "full":
    _like(_name)


@_form("where")
def _where(condition: Any, *choices: Any, x: Any = None, y: Any = None) -> Any:
    return xp.where(condition, *choices, *(each for each in (x, y) if each is not None))


@_form("arange")
def _arange(*bounds: Any, stop: Any = None, step: Any = 1, dtype: Any = None, device: Any) -> Any:
    rest = (stop, step) if len(bounds) == 1 else ()
    return xp.arange(*bounds, *rest, dtype=dtype, device=device)


@_form("eye")
def _eye(n: int, M: Any = None, k: int = 0, dtype: Any = None, *, device: Any) -> Any:  # noqa: N803
    return xp.eye(n, M, k=k, dtype=dtype, device=device)


@_form("asarray", "asanyarray")
def _asarray(a: Any, dtype: Any = None, copy: Any = None, device: Any = None) -> Any:
    return xp.asarray(a, dtype, copy=copy, device=device)


@_form("stack")
def _stack(arrays: Any, axis: int = 0, dtype: Any = None) -> Any:
    return xp.concatenate([xp.expand_dims(x, axis) for x in together(*arrays)], axis, dtype=dtype)


@_form("dstack")
def _dstack(arrays: Any) -> Any:
    return xp.concat(
        [x if x.ndim > 2 else xp.atleast_2d(x)[..., None] for x in together(*arrays)], axis=2
    )


@_form("copyto")
def _copyto(target: Any, source: Any, casting: str = "same_kind", where: Any = True) -> None:
    if not isinstance(target, Handle):
        raise LackingError
    x: Any = target
    if type(source) in (int, float, complex):
        require_cast("copyto", xp.result_type(x, source), x.dtype, casting)
    else:
        _, source = together(x, source)
        require_cast("copyto", source.dtype, x.dtype, casting)
    x[...] = (
        source
        if where is True
        else xp.where(where, xp.asarray(source, x.dtype, device=x.device), x)
    )


@_form("fill_diagonal")
def _fill_diagonal(x: Any, value: Any) -> None:
    length = min(x.shape, default=0)
    if not isinstance(x, Handle) or x._spec.ndim != 2 or np.shape(value) not in ((), (length,)):
        raise LackingError
    places = xp.arange(length, device=x._spec.device)
    x[places, places] = value  # type: ignore[index]


@_form("may_share_memory")
def _may_share_memory(a: Any, b: Any) -> bool:
    if not (isinstance(a, Handle) and isinstance(b, Handle) and a._spec.size and b._spec.size):
        return False
    first, second = a._name_cell(), b._name_cell()  # the views of a storage share one
    return first is second or (first[0] and second[0])


@_form("shares_memory")
def _shares_memory(a: Any, b: Any) -> bool:
    if _may_share_memory(a, b) and a is not b:
        raise errors.PreconditionError(
            "{op}: the client does not know where in a storage a view lies; use may_share_memory",
            op="shares_memory",
        )
    return _may_share_memory(a, b)


def _by_sorting(name: str, sort: str) -> None:
    def form(a: Any, kth: Any, axis: int | None = -1) -> Any:
        if not isinstance(kth, int | np.integer):
            raise LackingError
        x, axis = (a.reshape(-1), 0) if axis is None else (a, axis_of(a, axis, name))
        if x.size and not -x.shape[axis] <= kth < x.shape[axis]:
            raise errors.InvalidValueError("{op}: kth {kth} is out of range", op=name, kth=kth)
        return getattr(xp, sort)(x, axis=axis)

    FORMS[name] = form


_by_sorting("partition", "sort")
_by_sorting("argpartition", "argsort")


@_form("compress")
def _compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    condition, a = together(condition, a)
    if condition.ndim != 1:
        raise LackingError
    return a.take(condition.nonzero()[0], axis)


@_form("flipud")
def _flipud(x: Any) -> Any:
    return xp.flip(x, axis=0)


@_form("fliplr")
def _fliplr(x: Any) -> Any:
    return xp.flip(x, axis=1)


@_form("einsum")
def _einsum(subscripts: Any, *operands: Any, dtype: Any = None, casting: str = "safe") -> Any:
    if not isinstance(subscripts, str):
        raise LackingError
    if dtype is not None:
        operands = tuple(x.astype(dtype, "K", casting, copy=False) for x in together(*operands))
    return xp.einsum(subscripts, *operands)


@_form("inner")
def _inner(a: Any, b: Any) -> Any:
    a, b = together(a, b)
    return xp.tensordot(a, b, axes=(-1, -1)) if a.ndim and b.ndim else a * b


@_form("vdot")
def _vdot(a: Any, b: Any) -> Any:
    return xp.vecdot(*(x.reshape(-1) for x in together(a, b)))


@_form("angle")
def _angle(z: Any) -> Any:
    return xp.atan2(z.imag, z.real)


@_form("isposinf")
def _isposinf(x: Any) -> Any:
    return xp.isinf(x) & (x > 0)


@_form("isneginf")
def _isneginf(x: Any) -> Any:
    return xp.isinf(x) & (x < 0)


@_form("trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y, *places = together(y) if x is None else together(y, x)
    y = xp.moveaxis(y, axis_of(y, axis, "trapezoid"), -1)
    if places:
        dx = xp.diff(places[0] if places[0].ndim == 1 else xp.moveaxis(places[0], axis, -1))
    elif np.ndim(dx):
        raise LackingError
    return (dx * (y[..., 1:] + y[..., :-1]) / 2.0).sum(-1)


@_form("cross")
def _cross(a: Any, b: Any, axis: Any = None) -> Any:
    if any(np.shape(x)[-1 if axis is None else axis] != 3 for x in (a, b)):
        raise LackingError
    return xp.cross(a, b, axis=axis)


@_form("linalg.svd")
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return linalg.svd(a, bool(full_matrices)) if compute_uv else linalg.svdvals(a)


@_form("linalg.qr")
def _qr(a: Any, mode: Any = "reduced") -> Any:
    return linalg.qr(a).R if mode == "r" else linalg.qr(a, mode)


@_form("linalg.pinv")
def _pinv(a: Any, rtol: Any = 1e-15) -> Any:
    return linalg.pinv(a, rtol=rtol)


@_form("linalg.matrix_rank")
def _matrix_rank(a: Any, tol: Any = None, rtol: Any = None) -> Any:
    if np.ndim(a) < 2 or (tol is not None and rtol is not None):
        raise LackingError
    if tol is None:
        return linalg.matrix_rank(a, rtol=rtol)
    return (linalg.svdvals(a) > together(a, tol)[1][..., None]).sum(-1)


def _from_triangle(name: str) -> None:
    def form(a: Any, UPLO: str = "L") -> Any:  # noqa: N803
        if UPLO.upper() not in ("L", "U"):
            raise LackingError
        return getattr(linalg, name)(a if UPLO.upper() == "L" else xp.asarray(a).mT.conj())

    FORMS[f"linalg.{name}"] = form


for _name in "eigh", "eigvalsh":
    _from_triangle(_name)
