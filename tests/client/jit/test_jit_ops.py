"""Every op under `jit`: it gives what it gives outside, unless its shape depends on the data."""

import numpy as np
import pytest

import tensorwire as tw
from support.op_samples import SAMPLES, Make, find
from support.oracles import assert_agrees, mapped, strided


def compare(session, name, dtype):
    entry = SAMPLES[name]
    function = entry.function or find(name)
    for arguments, settings in entry.generate(Make(dtype, name)):
        outside, inside = (mapped(strided, (arguments, settings)) for _ in range(2))
        waits = session.stats().round_trips
        try:
            expected = function(*outside[0], **outside[1])
        except tw.errors.DTypeError:
            continue
        waited = session.stats().round_trips > waits
        try:
            found = tw.jit(lambda inside=inside: function(*inside[0], **inside[1]))()
        except tw.TraceError:
            if not waited:
                raise
            continue
        if not isinstance(found, tuple | list):
            found, expected = [found], [expected]
        for ours, theirs in zip(found, expected, strict=True):
            assert_agrees(ours, np.asarray(theirs), entry.tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_an_op_that_does_not_wait_traces_and_gives_the_same(session, name):
    over = SAMPLES[name].dtypes
    for dtype in [each for each in over if each.name in ("int64", "float64")] or over[:1]:
        compare(session, name, dtype)
