"""A plan that was made for one call gives, at other sizes, what a plan of their own gives."""

import random

import numpy as np
import pytest

import tensorwire as tw
from support.harness import Server, on_the_double
from support.op_samples import SAMPLES, Make, find
from support.oracles import mapped, strided
from tensorwire_api import dtypes
from tensorwire_api.schema.forms import Rules

NO_RULES = "\nfrom tensorwire_api.schema.forms import Rules\nRules.rule = lambda *_: None"
RESIZES = [lambda n: n, lambda n: n + 2, lambda n: 1, lambda n: 0, lambda n: n + (n > 1)]


def resized(value, resize, with_ints):
    """An argument with other lengths, and perhaps other bounds. Most such calls stay valid."""
    if isinstance(value, np.ndarray):
        return np.resize(value, [*map(resize, value.shape)])
    if type(value) in (tuple, list):
        return type(value)(resized(item, resize, with_ints) for item in value)
    if type(value) is slice:
        return slice(*resized((value.start, value.stop, value.step), resize, with_ints))
    return resize(value) if with_ints and type(value) is int and 0 < value < 20 else value


def calls(name, dtype, count):
    rng, samples = random.Random(name), [*SAMPLES[name].generate(Make(dtype, name))]
    for arguments, settings in rng.sample(samples, min(count, len(samples))):
        for resize in rng.sample(RESIZES, len(RESIZES)):
            place, with_ints = rng.choice([tw.asarray, strided]), rng.random() < 0.3
            named = {key: resized(value, resize, False) for key, value in settings.items()}
            yield mapped(place, resized(arguments, resize, with_ints)), mapped(place, named)


def outcomes(name, dtype, count):
    function = SAMPLES[name].function or find(name)
    for arguments, settings in calls(name, dtype, count):
        try:
            found = function(*arguments, **settings)
            arrays = tw.read(*found) if isinstance(found, tuple | list) else [found.numpy()]
            yield [(x.shape, x.dtype, x.tobytes()) for x in arrays]
        except tw.errors.Error as error:
            assert type(error) is not tw.errors.UnknownError  # noqa: PT017
            yield str(error)


def sweep(server, over, count):
    with tw.connect(server.address):
        return {
            (name, dtype): [*outcomes(name, dtype, count)]
            for name, entry in SAMPLES.items()
            for dtype in [each for each in over if each in entry.dtypes] or entry.dtypes[:1]
        }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "over", "count"),
    [
        ("cpu:0", [dtypes.float32], 1),
        pytest.param(
            "cpu:0", [dtypes.int16, dtypes.float32, *dtypes.HALF], 5, marks=pytest.mark.slow
        ),
        pytest.param("cuda:0", [dtypes.float32, *dtypes.HALF], 3, marks=pytest.mark.slow),
    ],
)
def test_every_op_gives_the_same_with_rules_and_without(monkeypatch, device, over, count):
    if device == "cuda:0":
        pytest.importorskip("cupy")
    found = []
    for without in "", NO_RULES:
        prelude = (on_the_double() if device == "cuda:0" else "") + without
        if without:
            monkeypatch.setattr(Rules, "rule", lambda *_: None)
        server = Server("--device", device, prelude=prelude)
        try:
            found.append(sweep(server, over, count))
        finally:
            server.stop()
    assert [key for key in found[1] if found[0][key] != found[1][key]] == []
    results = [each for outcome in found[0].values() for each in outcome]
    assert sum(type(each) is list for each in results) > len(results) / 2
