"""Tries whether a batched function's rows depend on each other, before callers come to share runs.

One row is run beside two different sets of others, and alone. This finds what is plain, such as a
mean, a sort or a running sum over the rows. It cannot prove that there is nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorwire._core.conversion import asarray
from tensorwire._core.reads import read
from tensorwire._jit.trace import Trace
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors

_ROUNDS = 4


def require_independent(
    single: Trace,
    several: Trace,
    rows: int,
    examples: Sequence[NDArray[Any]],
    names: Sequence[str],
    device: Device,
    *,
    made_up: bool,
) -> None:
    """Refuse a function if a row's results change with its neighbours, or with its place.

    Without `made_up` only the examples' own rows are tried, since a loop might never end on others.
    """

    def run(trace: Trace, arguments: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        results = trace.call_with_fixed_draws([asarray(each, device=device) for each in arguments])
        return read(*results)

    rng = np.random.default_rng(0)
    for turn in range(_ROUNDS):
        place = -(turn % 2)
        # Made-up rows show most. But the function may need real ones, such as invertible matrices.
        for vary in [True] * made_up + [False]:
            first, second = ([_rows_like(x, rows, rng, vary * n) for x in examples] for n in (1, 3))
            for ours, theirs in zip(first, second, strict=True):
                theirs[place] = ours[place]
            try:
                base, beside_others = run(several, first), run(several, second)
                alone = base if several.draws else run(single, [x[[place]] for x in first])
            except (errors.LinAlgError, errors.IndexOutOfRangeError, errors.InvalidValueError):
                continue
            except errors.AllocationError:  # single rows may still fit
                return
            for name, x, *others in zip(names, base, beside_others, alone, strict=True):
                if not all(_agree(x[place], other[place]) for other in others):
                    raise errors.InvalidValueError(
                        "a row of the result '{parameter}' depends on the other rows, or on how "
                        "many there are, so calls cannot be merged; work along the other axes, or "
                        "publish it with batched=False",
                        parameter=name,
                    )
            break


def _rows_like(example: NDArray[Any], rows: int, rng: np.random.Generator, spread: int) -> Any:
    """Rows of the example, and with some `spread` new values of about their size."""
    shape, dtype = (rows, *example.shape[1:]), example.dtype
    if not example.size:
        example = np.ones((1, *shape[1:]), dtype)
    chosen = example[rng.integers(len(example), size=rows)]
    if not (spread and chosen.size):
        return chosen
    if dtype in dtypes.INEXACT:
        wide = np.nan_to_num(
            chosen.astype(dtypes.promote(dtype, dtypes.float64)), posinf=1, neginf=-1
        )
        # Each value keeps its sign, since a root or a logarithm may follow.
        sizes = np.where(wide == 0, abs(wide).mean() or 1, wide)
        with np.errstate(over="ignore"):
            return (sizes * rng.uniform(0.1, 1 + spread, shape)).astype(dtype)
    low, high = int(example.min()), int(example.max())  # they may be indices
    low, high = (min(low, 0), max(high, 1)) if low == high else (low, high)
    return rng.integers(low, high, shape, dtype, endpoint=True)


def _agree(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """But for rounding, since BLAS sums in another order for another number of rows."""
    if first.dtype not in dtypes.INEXACT:
        return bool(np.array_equal(first, second))
    tolerance = 0.05 if first.dtype in dtypes.HALF else 1e-3
    first, second = (np.asarray(each, dtypes.complex128) for each in (first, second))
    scale = abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, tolerance, tolerance * scale + 1e-6, equal_nan=True))
