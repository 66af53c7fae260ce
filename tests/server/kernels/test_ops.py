"""Every op against its oracle. The server itself checks each kernel against the inference."""

import numpy as np
import pytest

import tensorwire as tw
from support.op_samples import BAD, SAMPLES, find
from support.oracles import compare
from tensorwire_api.ops import OPS, memory

USUAL = "int64", "float32", "complex128"


def split_by_dtype():
    """Each op in a few dtypes, and as a slow test in its other dtypes."""
    for name, entry in sorted(SAMPLES.items()):
        first = [each for each in entry.dtypes if each.name in USUAL] or entry.dtypes
        yield pytest.param(name, first, id=name)
        if rest := [each for each in entry.dtypes if each not in first]:
            yield pytest.param(name, rest, id=f"{name}-rest", marks=pytest.mark.slow)


@pytest.mark.parametrize(("name", "over"), [*split_by_dtype()])
def test_an_op_agrees_with_its_oracle(session, name, over):
    compare(name, over)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(("kind", "message", "function"), BAD, ids=[each[1][:60] for each in BAD])
def test_a_bad_call_says_what_is_wrong(session, kind, message, function):
    with pytest.raises(kind) as caught:  # noqa: PT012
        function()
        tw.synchronize()
    assert str(caught.value).partition(" (at ")[0] == message


def test_every_op_has_samples():
    tested_apart = {op.name for op in vars(memory).values() if op in list(OPS.values())}
    assert set(OPS) - tested_apart - set(SAMPLES) == set()


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(("dtype", "step"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_nextafter_takes_one_step_of_a_16_bit_float(session, dtype, step):
    assert float(tw.nextafter(tw.ones((), dtype=dtype), 2)) == 1 + step


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "signbit"])
def test_a_test_of_floats_can_write_into_a_strided_view(session, name):
    x, out = np.tile([np.nan, -1, np.inf], 99), tw.zeros(2 * 297, dtype=bool)
    find(name)(x, out=out[::2])
    np.testing.assert_array_equal(out.numpy().reshape(-1, 2).T, [getattr(np, name)(x), x < -9])
