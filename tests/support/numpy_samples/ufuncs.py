"""Ufuncs, their keywords and methods, and the reductions that they define."""

from support.numpy_samples import samples

UNARY = """
    abs absolute acos acosh arccos arccosh arcsin arcsinh arctan arctanh asin asinh atan atanh
    bitwise_count bitwise_invert bitwise_not cbrt ceil conj conjugate cos cosh deg2rad degrees exp
    exp2 expm1 fabs floor frexp invert isfinite isinf isnan log log10 log1p log2 logical_not modf
    negative positive rad2deg radians reciprocal rint sign signbit sin sinh spacing sqrt square tan
    tanh trunc
"""
BINARY = """
    add arctan2 atan2 bitwise_and bitwise_or bitwise_xor copysign divide divmod equal float_power
    floor_divide fmax fmin fmod gcd greater greater_equal heaviside hypot lcm less less_equal
    logaddexp logaddexp2 logical_and logical_or logical_xor maximum minimum mod multiply nextafter
    not_equal remainder subtract true_divide
"""
FUNCTIONS = ("drop-in", "numpy")

samples(UNARY.replace("reciprocal", ""), "ANY", forms=FUNCTIONS)
samples("reciprocal", "x", "z", "infs", "half", "none", "one", "n[n != 0]")
samples("conj conjugate", "z", "x", "none")
samples(BINARY, "ANY, 2", "x, y", "n, small", "u, u[::-1]", "gaps, infs", "infs, infs[::-1]")
samples(BINARY, "mask, mask[0]", "half, half[0]", "small, small[::-1]", "x, [1, 2, 3, 4]", "3, n")
samples(BINARY, "y, host.float64(0.7)", "x, v[:3]", "u, -1")
samples("pow power", "ANY, 2", "y, x", "n, i", "n, -1", "2, i", "z, 0.5", "small, 3")
samples(
    "left_shift right_shift bitwise_left_shift bitwise_right_shift",
    "ANY, 2",
    "n, i",
    "1, i",
    "u, 9",
)
samples("ldexp", "REAL, 2", "x, n", "y, small[:, :1] // 2", "1.5, i", "x, x")
samples(
    "add maximum fmod",
    "x, y, x",
    "x, 1, out=y",
    "x, 1, out=(y,)",
    "x, 1, out=n",
    "x, 1, out=n, casting='unsafe'",
    "x, 2, out=y, where=mask",
    "v, 2, out=y, where=[True, False, True, True]",
    "v, 2, out=x",
    "x, 2, out=v",
    "n, 2, dtype='float32'",
    "x, y, dtype=int",
    "n, y, casting='no'",
    "n, 3, signature='dd->d'",
    "n, 3, signature=(None, None, float)",
    "x",
    "x, y, axis=0",
    "{f}(x, 2, order='F').flags.f_contiguous",
    "{f}(x, 2, where=mask, out=None)[mask]",
    "h = host.zeros((3, 4)); {f}(x, 2, out=h); h.tolist()",
    downloads=True,
)
samples("cos", "t = np.zeros(1, like=x); {f}([0.0], t); t", "[0, 1], out=v[:2]")
samples("divmod", "x, 2, out=(y, None)", "n, 2, x, y", "x, 2, out=y")
samples("modf frexp", "x, y", "{f}(x, out=(y, None), where=mask)[0]")
samples("matmul", "MATRIX, v", "x, square", "cube, x.T", "v, v", "none, x", "x, x", "one, one")
samples("matmul", "x, square, out=y", "cube, x, axes=[(1, 2), (1, 0), (0, 2)]", "n, i, dtype=float")
samples("vecdot", "MATRIX, v", "z, z", "x, y, axis=0", "x, y, axis=0, keepdims=True", "x, none")
samples("matvec", "MATRIX, v", "cube, x[:2]", "v, v", "x, y, axes=[(0, 1), 1, 0]")
samples("vecmat", "z[:, 0], MATRIX", "x[:2, :3], cube", "v, v")

FOLDING = (
    "add multiply maximum fmin logical_or logical_xor bitwise_and gcd logaddexp subtract divide"
)
samples(
    FOLDING,
    "{f}.reduce(ANY)",
    "{f}.reduce(n, None)",
    "{f}.reduce(n, (0, 1), keepdims=True)",
    "{f}.reduce(n, 1, initial=3)",
    "{f}.reduce(n, 1, initial=3, where=mask)",
    "{f}.reduce(n, where=mask)",
    "{f}.reduce(none.astype(int), 1)",
    "{f}.reduce(i, dtype=float)",
    "{f}.reduce(n, out=v)",
    "{f}.accumulate(MATRIX)",
    "{f}.accumulate(n, -1)",
    "{f}.accumulate(one)",
    "{f}.accumulate(none)",
    "{f}.accumulate(n, dtype=float, out=x)",
    "{f}.reduceat(MATRIX, [0, 1], 1)",
    "{f}.reduceat(n, [2, 0, 2, 2, 1])",
    "{f}.reduceat(n, [3])",
    "{f}.outer(i, n)",
    "{f}.outer([1, 2], 3)",
    forms=FUNCTIONS,
    tolerance=4,
)
samples(
    "add subtract multiply maximum bitwise_xor floor_divide",
    "{f}.at(n, [0, 0, 2], 3)",
    "{f}.at(n, ([0, 0, 2], [1, 1, -1]), i[:3] + 1)",
    "{f}.at(n.T, (slice(None), [1, 1]), 2)",
    "{f}.at(x, [0], u[2])",
    "{f}.at(u, [1, 1], u[2])",
    "{f}.at(n, mask, 2)",
    "{f}.at(i, [], 2)",
    "{f}.at(i, [7], 2); i",
    "{f}.at(i, [0])",
)
samples("negative", "{f}.at(v, [0, 1, 1, 3, 1])", "{f}.reduce(v)", "{f}.outer(v, v)")
samples("add hypot modf", "{f}.nin, {f}.nout, {f}.nargs, {f}.identity, {f}.__name__, repr({f})")
samples("ufunc", "isinstance(np.add, {f}), isinstance(np.sum, {f})")

samples(
    "sum prod max min amax amin all any", "ANY", "ANY, 0", "cube, (0, 2), keepdims=True", "x, 2"
)
samples("sum prod max min all any", "x, 1, where=mask", "x, ()", "x, 0, out=v", "x, (0, 0)")
samples(
    "sum prod max min", "MATRIX, 1, initial=1, where=mask", "none, 0, initial=2", "u, initial=-1"
)
samples("sum prod", "small, dtype='int8'", "x, 0, 'float32'", "x * 9, 0, out=i", "n, initial=1.5")
samples("sum", "np.full(100, 1000.0, 'float16', like=x), out=one")
samples(
    "cumsum cumprod", "ANY", "ANY, 0", "cube, -2", "n, 1, 'float32'", "n, 0, out=x", tolerance=4
)
samples("cumulative_sum cumulative_prod", "VECTOR", "x", "n, axis=1, include_initial=True", "one")
# NumPy's own functions tell us neither of `out=...` nor of arrays that are inside lists.
samples("add fmod", "one, 3, out=...", forms=("drop-in",))
samples("sum", "[x, y], 0", "[x[0, 0], 1]", forms=("drop-in",))
samples("power", "2, n, out=u.astype(int), where=n >= 0")
samples("add equal", "import collections; {f}(i, collections.deque([2, 0, 1, 1]))")
