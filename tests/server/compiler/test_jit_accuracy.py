"""Generated sums are taken in another order than NumPy's, and are as accurate as its pairwise ones.

NumPy is pairwise only along a packed axis, so that is what every layout is held against.
"""

import math

import numpy as np
import pytest

import tensorwire as tw
from support.compiling import assert_compiled

SUMS = {
    "sum": lambda x, axis: x.sum(axis),
    "mean": lambda x, axis: x.mean(axis),
    "dot": lambda x, axis: tw.vecdot(
        x, tw.broadcast_to(tw.ones(1, dtype=x.dtype), x.shape), axis=axis
    ),
}
SMALL = [((30_011,), 0), ((255, 16), 0)]
LARGE = [((10**7,), 0), ((10**6, 10), 0), ((10, 10**6), 1), ((3_000_001, 3), 0), ((3000, 3000), 0)]
LARGE += [((40, 5000, 40), 1), ((1000, 5, 1000), (0, 2)), ((300_000, 4, 5), (0, 2))]
LARGE += [((n, 64), 0) for n in (100, 256, 1000, 16_384)] + [((64, n), 1) for n in (255, 4097)]


def worst_error(found, exact, dtype):
    """In units of the dtype's epsilon."""
    return np.max(abs(np.ravel(found)[: len(exact)] - exact) / exact) / np.finfo(dtype).eps


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [*SMALL, *(pytest.param(*each, marks=pytest.mark.slow) for each in LARGE)],
    ids=str,
)
def test_a_sum_is_as_accurate_as_a_pairwise_one(server, session, shape, axis, dtype):
    server.news()
    axes = np.atleast_1d(axis)
    count = math.prod(shape[n] for n in axes)
    every = tw.jit(
        lambda x: {name: f(x, axis) for name, f in SUMS.items() if name != "dot" or len(axes) == 1}
    )
    # Equal terms round the same way again and again, so they are the hardest.
    for x in np.full(shape, 0.1, dtype), np.random.default_rng(0).random(shape, dtype):
        rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, count)[:64].copy()
        exact = np.array([math.fsum(row.astype(float).data) for row in rows])
        # Two roundings more, since NumPy's own error is now and then nothing, by luck.
        allowed = worst_error(rows.sum(1), exact, dtype) + 2
        for name, found in every(on_server := tw.asarray(x)).items():
            wanted = exact / count if name == "mean" else exact
            assert worst_error(found.numpy(), wanted, dtype) <= allowed, name
    assert_compiled(server, every.explain(on_server))
