"""Every op against its oracle. The server itself checks each kernel against the inference."""

import importlib
import pkgutil
import warnings

import numpy as np
import pytest

import op_samples
import tensorwire as tw
from op_samples import BAD, SAMPLES, Make, find
from tensorwire_api import dtypes
from tensorwire_api.ops import OPS, memory

for module in pkgutil.iter_modules(op_samples.__path__):
    importlib.import_module(f"op_samples.{module.name}")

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


@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_an_op_agrees_with_its_oracle(session, name):
    compare(name, SAMPLES[name].dtypes)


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


@pytest.mark.parametrize(("kind", "message", "function"), BAD, ids=[each[1][:60] for each in BAD])
def test_a_bad_call_says_what_is_wrong(session, kind, message, function):
    with pytest.raises(kind) as caught:  # noqa: PT012
        function()
        tw.synchronize()
    assert str(caught.value).partition(" (at ")[0] == message


def test_every_op_has_samples():
    tested_apart = {op.name for op in vars(memory).values() if op in list(OPS.values())}
    assert set(OPS) - tested_apart - set(SAMPLES) == set()


@pytest.mark.parametrize(("dtype", "step"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_nextafter_takes_one_step_of_a_16_bit_float(session, dtype, step):
    assert float(tw.nextafter(tw.ones((), dtype=dtype), 2)) == 1 + step


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "signbit"])
def test_a_test_of_floats_can_write_into_a_strided_view(session, name):
    x, out = np.tile([np.nan, -1, np.inf], 99), tw.zeros(2 * 297, dtype=bool)
    find(name)(x, out=out[::2])
    np.testing.assert_array_equal(out.numpy().reshape(-1, 2).T, [getattr(np, name)(x), x < -9])
