"""Running an op's samples on a server, and comparing the results with its oracle's."""

import importlib
import pkgutil
import warnings

import numpy as np
import pytest

import tensorwire as tw
from support import op_samples
from support.op_samples import SAMPLES, Make, find
from tensorwire_api import dtypes

for module in pkgutil.iter_modules(op_samples.__path__):
    importlib.import_module(f"support.op_samples.{module.name}")

EPSILON = {dtypes.float16: 2e-3, dtypes.bfloat16: 2e-2, dtypes.float32: 2e-6, dtypes.float64: 1e-13}


def mapped(function, value):
    if isinstance(value, np.ndarray):
        return function(value)
    if isinstance(value, dict):
        return {name: mapped(function, item) for name, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(mapped(function, item) for item in value)
    return value


def strided(host):
    """The same values on the server, with the axes swapped, reversed and spaced out in memory."""
    padded = np.ones([2 * length + 1 for length in host.shape[::-1]] or [3], host.dtype)
    index = (slice(-2, None, -2),) * host.ndim or (1, ...)
    padded[index] = host.T
    return tw.asarray(padded)[index].T


def expected_of(oracle, arguments, settings, dtype):
    """The oracle's results, and the dtype that each should have."""

    def widen(host):
        return (
            host.astype("float32") if host.dtype == dtype and dtype in dtypes.HALF else host.copy()
        )

    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        found = oracle(*mapped(widen, arguments), **mapped(widen, settings))
    for each in found if isinstance(found, tuple | list) else [found]:
        each = np.asarray(each)
        narrowed = dtype in dtypes.HALF and each.dtype == "float32"
        yield each.astype(dtype) if narrowed else each


def assert_agrees(actual, expected, tolerance):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    values = np.asarray(actual)
    if expected.dtype not in dtypes.INEXACT:
        np.testing.assert_array_equal(values, expected)
        return
    wide = dtypes.widened(expected.dtype)
    allowed = tolerance * EPSILON[dtypes.real_part(expected.dtype)]
    np.testing.assert_allclose(values.astype(wide), expected.astype(wide), allowed, allowed)


def compare(name, over, agrees=assert_agrees):
    """Run an op's samples in these dtypes."""
    entry, compared = SAMPLES[name], 0
    function = entry.function or find(name)
    for dtype in over:
        for arguments, settings in entry.generate(Make(dtype, name)):
            try:
                try:
                    expected = list(expected_of(entry.oracle, arguments, settings, dtype))
                except TypeError:
                    with pytest.raises(tw.errors.DTypeError):
                        function(*mapped(tw.asarray, arguments), **mapped(tw.asarray, settings))
                    continue
                for place in tw.asarray, strided:
                    found = function(*mapped(place, arguments), **mapped(place, settings))
                    results = found if isinstance(found, tuple | list) else [found]
                    for actual, wanted in zip(results, expected, strict=True):
                        agrees(actual, wanted, entry.tolerance)
                        compared += 1
            except BaseException as error:
                error.add_note(f"{name} in {dtype}, called with {arguments} and {settings}")
                raise
    assert compared
