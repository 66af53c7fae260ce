"""Functions beyond the standard that are not one op each."""

from __future__ import annotations

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import call, to_host
from tensorwire._ops import main
from tensorwire_api import errors
from tensorwire_api.ops import missing

__all__ = ["allclose", "array_equal", "nan_to_num"]


def allclose(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` holds for every element. This waits, and downloads only the answer."""
    return bool(main.all(main.isclose(x1, x2, rtol, atol, equal_nan)))


def array_equal(x1: ArrayLike, x2: ArrayLike, /, equal_nan: bool = False) -> bool:
    """Whether the shapes and the elements are equal. This waits, and downloads only the answer."""
    try:
        first, second = (x if isinstance(x, Array) else to_host(x) for x in (x1, x2))
    except errors.ShapeError:  # a ragged list, which NumPy too finds equal to nothing
        return False
    if first.shape != second.shape:
        return False
    same = main.equal(first, second)
    if equal_nan:
        first, second = (asarray(x, device=same.device) for x in (first, second))
        same = main.logical_or(same, main.logical_and(main.isnan(first), main.isnan(second)))
    return bool(main.all(same))


def nan_to_num(
    x: ArrayLike,
    /,
    copy: bool | None = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Array:
    """`x` with numbers for NaN and the infinities: by default 0 and the ends of the dtype.

    Unless `copy` is true, an array on the server is changed in place and returned.
    """
    x = asarray(x)
    settings = {"nan": nan, "posinf": posinf, "neginf": neginf}
    cleaned: Array = call(Array, missing.nan_to_num, (x,), settings)
    if copy:
        return cleaned
    x[...] = cleaned
    return x
