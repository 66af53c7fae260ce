"""Polynomials."""

from support.numpy_samples import samples

samples("poly", "v", "i", "z[0]", "spd", "square", "[1j, -1j]", "[]", "x", tolerance=100)
samples(
    "roots",
    *(
        f"np.sort({{f}}({each}))"
        for each in ("[1, -3, 2]", "[0, 1, 0, 1, 0]", "i", "z[0]", "[0, 0]", "[3]", "x")
    ),
)
samples("polyval", "v, ANY", "i, n", "[], x", "[1, 2], y", "x, v", "np.poly1d([1, 2]), x")
samples(
    "polyadd polysub polymul polydiv", "VECTOR, [2, 1]", "[1, 2], v", "one, 2", "[1, 0, -1], [1, 1]"
)
samples("polymul", "[0, 0, 1], i", "[0], v")
samples("polyder polyint", "VECTOR", "v, 2", "i, 0", "v, 5", "v, -1")
samples("polyint", "v, 2, [1, 2]", "i, 3, 1", "v, 3, [1, 2]")
samples(
    "polyfit",
    "up, v, 1",
    "up, x.T, 2",
    "{f}(up, i, 1, full=True)[:4]",
    "up, v, 1, w=y[0], cov=True",
    "up, x.T, 1, cov='unscaled'",
    "up, v, -1",
    "up, x, 1",
    "up, v, 3, cov=True",
    tolerance=100,
)
samples(
    "poly1d",
    "{f}(v)(x), {f}([1, 2, 3]).deriv()(n), ({f}(i, True) * {f}([1, 1]))(one + x)",
    "str({f}(i)), {f}(np.polyfit(up, v, 2)).order",
    "str(np.polyadd({f}(i), [1, 1])), str(np.polyder({f}(i))), "
    "[*map(str, np.polydiv({f}(i), {f}([1, 1])))]",
    "np.roots({f}([1, -1])), np.polyval(i, {f}([1, 1])).coeffs.tolist()",
)
samples(
    "polynomial.Polynomial polynomial.Chebyshev",
    "{f}([1, 2, 3])(x)",
    "{f}.fit(up, v, 2)(x)",
)
