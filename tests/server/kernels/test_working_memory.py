"""Kernels of the main namespace allocate no more than their calls are charged."""

import numpy as np
import pytest

from support.charges import NUMPYS_BUFFERS, peak_and_charge
from tensorwire_api import dtypes

X, ROW, INDICES, FIRSTS = object(), object(), object(), object()
SHAPE = (200, 1000)
CALLS = [
    *[(name, {"x": X}) for name in ("unique_values", "unique_counts", "unique_inverse")],
    *[(name, {"x": X}) for name in ("unique_all", "tril", "var", "round", "diff", "sort")],
    *[(name, {"x": X, "axis": 0}) for name in ("std", "count_nonzero", "cumulative_sum")],
    *[(name, {"x": X, "axis": 0, "descending": True}) for name in ("sort", "argsort")],
    *[(name, {"x": X, "axis": None}) for name in ("sort", "argsort")],
    ("cumulative_prod", {"x": X, "axis": 1, "include_initial": True, "dtype": "complex128"}),
    ("diff", {"x": X, "n": 3}),
    ("diff", {"x": X, "n": 3, "prepend": 0}),
    ("round", {"x": X, "decimals": -1}),
    ("clip", {"x": X, "min": 1, "max": X}),
    ("roll", {"x": X, "shift": 1}),
    ("roll", {"x": X, "shift": 1, "axis": (0, 1)}),
    ("tile", {"x": X, "repetitions": (2, 2)}),
    ("isin", {"x1": X, "x2": X}),
    ("isin", {"x1": X, "x2": INDICES}),
    ("searchsorted", {"x1": ROW, "x2": X}),
    ("take_along_axis", {"x": X, "indices": INDICES, "axis": 0}),
    *[(name, {"x": X, "axis": ()}) for name in ("sum", "mean", "max", "any", "var")],
    ("take", {"x": X, "indices": FIRSTS, "axis": 1}),
    ("where", {"condition": X, "x1": X, "x2": 0.5}),
    ("where", {"condition": X, "x1": X, "x2": INDICES}),
]


def operands_of(dtype):
    """Strided operands: all distinct in a wide dtype, and all zero, which have other costs."""
    for values in np.arange(np.prod(SHAPE)), np.zeros(np.prod(SHAPE)):
        x = values.astype(dtype).reshape(SHAPE[::-1]).T
        yield {X: x, ROW: x[0], INDICES: np.zeros(SHAPE, "int32"), FIRSTS: np.zeros(1000, "int32")}


@pytest.mark.parametrize(("name", "arguments"), CALLS, ids=[name for name, _ in CALLS])
def test_a_kernel_stays_within_its_charge(name, arguments):
    with np.errstate(all="ignore"):
        for dtype in dtypes.int8, dtypes.uint64, *dtypes.HALF, dtypes.float64, dtypes.complex64:
            for arrays in operands_of(dtype):
                peak, charge = peak_and_charge(name, arguments, arrays)
                assert peak <= charge + NUMPYS_BUFFERS, dtype
