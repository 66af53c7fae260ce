"""Sorting, searching, sets, logic and bits."""

from support.numpy_samples import samples

FUNCTIONS = ("drop-in", "numpy")

samples(
    "sort",
    "ANY",
    "x, 0",
    "cube, None",
    "n, kind='stable'",
    "x, kind='x'",
    "x, order='a'",
    "x, 2",
    forms=FUNCTIONS,
)
samples("argsort", "ANY, kind='stable'", "x, 0", "cube, None", "n, stable=True")
samples("ndarray.sort", "x", "n.T, 0", "gaps, kind='stable'", "x, None", forms=("drop-in",))
samples("sort_complex", "ANY")
samples(
    "lexsort", "(v, i)", "n", "(n % 2, mask), 0", "(gaps[0], [1, 1, 0, 0])", "(v, x)", "()", "v"
)
samples(
    "partition",
    "{f}(MATRIX, 2)[:, 2]",
    "x, (0, 1, 2), 0",
    "{f}(cube, -3, None)[-3]",
    "x, 4",
    "x, 1.5",
    "none, 0",
    "one, 0",
    "np.sort({f}(x, 1)[:, 2:])",
    "v, i[:2] + [0, 1]",
    forms=FUNCTIONS,
)
samples(
    "argpartition", "{f}(x, 2)[:, 2]", "x, (0, 1, 2), 0", "{f}(cube, 5, None)[5]", "x, 4", "one, 0"
)
samples("ndarray.partition", "x, (0, 1), 0", "v, (1, 2)", forms=("drop-in",))
samples(
    "argmax argmin nanargmax nanargmin",
    "REAL",
    "x, 0",
    "gaps, 1, keepdims=True",
    "one, 0",
    "x, 0, i",
    "x, 2",
)
samples("argmax argmin", "z")
samples("count_nonzero", "ANY", "n, 0", "cube > 0, (0, 2), keepdims=True")
samples(
    "searchsorted",
    "up, REAL",
    "up, up, 'right'",
    "v, x, sorter=v.argsort()",
    "x, 1",
    "up, 1, 'x'",
    "np.array([0.1, 0.2, 0.7], 'float32', like=x), 0.7",
)
samples(
    "digitize",
    "REAL, up",
    "up, up, True",
    "x, up[::-1]",
    "up, up[::-1], True",
    "x, i",
    "z, up",
    "x, []",
)

samples(
    "unique",
    "ANY",
    "n, True, True, True",
    "gaps, True, True, True",
    "gaps, return_counts=True",
    "gaps, equal_nan=False",
    "one, True, True",
)
samples(
    "unique",
    "n % 2, axis=0",
    "mask, True, True, True, -1",
    "cube > 0, return_inverse=True, axis=1",
    "i, True, axis=0",
    "np.tile(x, (2, 3)), True, axis=0",
    "none, axis=0",
    "none, axis=1",
    "x, axis=2",
)
samples("unique_all unique_counts unique_inverse", "n", "x", "none", "mask", "[1, 1, 0]")
samples("unique_values", "np.sort({f}(ANY))")
samples("isin", "ANY, [0, 1, 2]", "n, i, invert=True", "n, []", "i, n, kind='table'", "gaps, gaps")
samples(
    "intersect1d union1d setdiff1d setxor1d",
    "REAL, [0, 1, 2, 2]",
    "n, i",
    "gaps, gaps",
    "[], []",
    "u, small",
)
samples("intersect1d setdiff1d setxor1d", "v, v[::2], True")
samples("intersect1d", "n, i, return_indices=True", "v, v[::-2], True, True")

samples(
    "isclose allclose",
    "ANY, 2",
    "x, x + 1e-9",
    "gaps, gaps",
    "gaps, gaps, equal_nan=True",
    "infs, infs",
    "x, y, 0.5, 1",
    "x, none",
)
samples(
    "array_equal array_equiv",
    "ANY, x",
    "x, x + 0",
    "gaps, gaps",
    "v, [v, v]",
    "x, [1, [2]]",
    "x, None",
    "none, none",
)
samples("array_equal", "gaps, gaps, True", "n, n, equal_nan=True")
samples("iscomplex isreal", "z", "x", "z.real + 0j", "none", "n", "one + 1j")
samples("isposinf isneginf", "ANY", "infs, mask")
samples("iscomplexobj isrealobj", "ANY")
samples("common_type", "x, n", "y", "z")
samples("result_type", "y, 1.0", "n, 'float32'", "small, u")
samples("can_cast", "y, float", "x, 'float32'", "x, 'float32', 'same_kind'")
samples(
    "packbits",
    "ANY",
    "mask, 1",
    "np.tile(n, 5), -1, 'little'",
    "np.tile(mask, (4, 1)), 0",
    "mask, bitorder='x'",
)
samples(
    "unpackbits",
    "u",
    "u, 0",
    "u, 1, 5",
    "u, -1, -3, 'little'",
    "u[0], count=40",
    "u, 0, -99",
    "n",
    "u[0, 0]",
    "u[:0]",
)
