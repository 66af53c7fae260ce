"""Averages, order statistics, correlations and histograms."""

from support.numpy_samples import samples

samples(
    "mean var std nanmean nanvar nanstd",
    "ANY",
    "gaps, 0",
    "cube, (0, 2), keepdims=True",
    "x, 1, 'float32'",
    "gaps, 0, out=v",
    "gaps, 1, where=mask",
    "x, where=[True, False, True, True]",
    "x, 2",
    tolerance=2,
)
samples("mean", "n, where=mask", "half, 0, where=mask", "z, where=mask", "n, 0, out=i")
samples(
    "var std nanvar nanstd",
    "gaps, 1, ddof=1",
    "x, 0, ddof=3",
    "x, 0, ddof=5",
    "z, ddof=1, where=mask",
    "x, 1, mean=x.mean(1, keepdims=True)",
)
samples(
    "var std nanvar nanstd",
    "x, correction=1",
    "x, ddof=1, correction=1",
    forms=("drop-in", "numpy"),
)
samples(
    "average",
    "ANY",
    "MATRIX, 1, [1, 2, 3, 4]",
    "x, weights=y, returned=True",
    "n, 0, i[:3], True",
    "x, 0, returned=True",
    "cube, (2, 1), y.T, keepdims=True",
    "x, weights=v",
    "x, 0, v",
    "small, weights=small",
)
samples("ptp", "x", "n, 0", "small", "gaps, 1, keepdims=True", "none", "one", "x, 0, v", "mask")
samples(
    "median nanmedian",
    "x",
    "n",
    "y, 0",
    "gaps, 1",
    "infs",
    "small",
    "u",
    "cube, (0, 2), keepdims=True",
    "none",
    "one",
    "[1, 2]",
    "x, 0, v",
)
for name, whole in ("quantile", 1), ("percentile", 100):
    samples(
        f"{name} nan{name}",
        *(
            each.replace("Q", str(whole))
            for each in (
                "x, 0.3 * Q",
                "y, 0.3 * Q, 0",
                "gaps, [0.1 * Q, Q], 1, keepdims=True",
                "n, 0.5 * Q, method='lower'",
                "cube, up / 5 * Q, (0, 2), method='hazen'",
                "one, 0.5 * Q",
                "x, 2 * Q",
                "x, 0.5, 0, v",
                "x, [0, 0.3 * Q, Q], method='inverted_cdf', weights=abs(n)",
                "gaps, [0, 0.6 * Q], 1, method='inverted_cdf', weights=y",
                "n, 0.5 * Q, 0, method='inverted_cdf', weights=y",
                "x, 0.5, weights=y",
                "x, 0.5, method='inverted_cdf', weights=x",
            )
        ),
    )
samples(
    "cov corrcoef",
    "MATRIX",
    "v",
    "v, i",
    "x, y, False",
    "x, rowvar=False",
    "x, dtype='float32'",
    "cube",
    "none",
)
samples(
    "cov",
    "x, bias=True",
    "x, ddof=2",
    "x, fweights=i",
    "z, aweights=y[0]",
    "x, fweights=i, aweights=up",
    "x, fweights=up",
    "x, aweights=-up",
    "x[:1], rowvar=False, ddof=0",
)
samples("bincount", "i", "u[0]", "mask[0]", "i, v, 5", "i[:0]", "n[0] - 9", "v", "n")
for each in (
    "REAL",
    "x, 4, (-1, 1)",
    "x, up + 0",
    "x, [0, 1, 3], density=True",
    "x, 3, weights=y",
    "x, i[0]",
    "x, 0",
    "x, 3, (1, 0)",
    "x, i",
    "x, 3, (x.min(), one)",
):
    samples("histogram", f"tuple({{f}}({each}))", tolerance=4)
samples(
    "histogram_bin_edges",
    "x",
    "y, 3",
    "n, up + 0",
    "none",
    "x, 3, (0, 1)",
    "x, 'other'",
    "x, 'fd', weights=y",
)
for rule in "auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges":
    samples(
        "histogram_bin_edges",
        f"cube, '{rule}'",
        f"n, '{rule}'",
        f"x, '{rule}', (0, 2)",
        f"one, '{rule}'",
    )
samples(
    "histogram2d",
    "x.ravel(), y.ravel()",
    "v, i, (2, 3)",
    "v, up, up",
    "v, i, [up, 2], density=True",
    "v, i, 2, [[-1, 1], [0, 2]], weights=up",
    "v, i[:3]",
    "v * 0, i, 2",
)
samples(
    "histogramdd",
    "x.T",
    "cube.reshape(-1, 2), (2, 3), density=True",
    "[v, i], 2",
    "v, 3",
    "x.T, [2, 2]",
    "none, 2",
    "gaps.T",
    "x.T, 2, [None, (0, 1), None], weights=up",
)
samples("median nanmedian", "z", "z, 0, keepdims=True", "z + gaps, 1")
samples("histogram", "tuple({f}(x, 3, weights=z))", "tuple({f}(x, 3, density=True, weights=z))")
samples("nanmax nanmin nanargmax nanargmin ptp", "z", "z, 0")
