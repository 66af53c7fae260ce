"""Linear algebra in the main namespace. `einsum` is here since an op takes no `*operands`."""

from __future__ import annotations

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.dispatch import call, to_host
from tensorwire_api.ops import einsum as declared

__all__ = ["einsum"]


def einsum(subscripts: str, /, *operands: ArrayLike, optimize: object = True) -> Array:
    """A sum of products in Einstein's notation, such as `einsum("ij,jk->ik", a, b)`.

    The rules are NumPy's, with `...`, repeated letters and an implicit output. The order of
    contraction is always optimised, so `optimize` has no effect.
    """
    arrays = tuple(to_host(x) if isinstance(x, int | float | complex) else x for x in operands)
    result: Array = call(Array, declared.einsum, (subscripts, arrays))
    return result
