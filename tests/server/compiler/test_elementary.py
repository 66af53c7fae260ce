"""The functions that generated code has of its own, against the C library's long doubles."""

import numpy as np
import pytest

import tensorwire as tw
from support.compiling import assert_compiled

NAMES = ["exp", "log", "tanh", "sin", "cos"]


def arguments(dtype, count):
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 256, count * dtype.itemsize, "uint8").view(dtype)
    spread = [rng.normal(size=count) * scale for scale in (0.01, 1, 10, 300, 1e5)]
    near_zeros = [1 + rng.normal(size=count) / 1000, np.arange(count) * np.pi / 2]
    edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan]
    return np.concatenate([edges, any_bits, *spread, *near_zeros, edges]).astype(dtype)


@pytest.mark.parametrize("dtype", [np.dtype("float32"), np.dtype("float64")], ids=str)
@pytest.mark.parametrize("count", [2001, pytest.param(500_001, marks=pytest.mark.slow)])
@np.errstate(all="ignore")
def test_each_is_within_three_units_in_the_last_place(server, session, dtype, count):
    server.news()
    x, every = arguments(dtype, count), tw.jit(lambda x: [getattr(tw, f)(x) for f in NAMES])
    for name, found in zip(NAMES, tw.read(*every(x)), strict=True):
        exact = getattr(np, name)(x.astype(np.longdouble))
        rounded = exact.astype(dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(found[~finite], rounded[~finite], name)
        np.testing.assert_array_equal(np.signbit(found[finite]), np.signbit(rounded[finite]), name)
        assert np.max((abs(found - exact) / np.spacing(abs(rounded)))[finite]) <= 3, name
    assert_compiled(server, every.explain(x))
