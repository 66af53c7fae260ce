"""Every op against its oracle, on the CUDA back end."""

import functools

import numpy as np
import pytest

from support.op_samples import SAMPLES
from support.oracles import assert_agrees, compare
from tensorwire_api import dtypes

pytestmark = pytest.mark.cuda

WITH_FREE_SIGNS = [f"linalg.{name}" for name in ("svd", "qr", "eigh", "eig", "eigvals")]
WITH_FREE_SIGNS.append("sparse.eigsh")


def assert_alike(actual, expected, tolerance):
    """For results in which libraries may differ. `test_cuda.py` checks their properties."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(np.isfinite(np.asarray(actual)), np.isfinite(expected))


# Where CuPy gives NaN for what NumPy and SciPy take to the limit. docs/gpu.md lists these.
AT_A_POLE = {
    "divide": lambda expected: np.isinf(expected) & (expected.dtype.kind == "c"),
    "special.beta": lambda expected: expected == 0,
    "special.betaln": lambda expected: expected == -np.inf,
}


def assert_agrees_off_poles(at_a_pole, actual, expected, tolerance):
    either = at_a_pole(expected) & np.isnan(np.asarray(actual))
    assert_agrees(actual, np.where(either, np.asarray(actual), expected), tolerance)


def check(name, over):
    if name in AT_A_POLE:
        compare(name, over, functools.partial(assert_agrees_off_poles, AT_A_POLE[name]))
    else:
        free = name.startswith("random.") or name in WITH_FREE_SIGNS
        compare(name, over, assert_alike if free else assert_agrees)


def usual(name):
    """The one dtype in which an op is checked in every run."""
    return dtypes.float32 if dtypes.float32 in SAMPLES[name].dtypes else SAMPLES[name].dtypes[0]


@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_an_op_agrees_with_its_oracle_in_its_usual_dtype(session, name):
    check(name, [dtypes.int32 if name.startswith("bitwise") else usual(name)])


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_an_op_agrees_with_its_oracle_in_every_dtype(session, name):
    check(name, SAMPLES[name].dtypes)
