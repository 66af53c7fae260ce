"""Damaged calls of SciPy's ops give a result or a typed error. `make fuzz` makes 10,000.

Each starts as a good sample, since drawing arguments at random would seldom get past a declaration.
"""

import collections
import os
import random

import numpy as np
import pytest

import tensorwire as tw
from support.fuzz.calls import FLOATS, INTS, draw
from support.fuzz.operands import Family
from support.op_samples import Make
from support.oracles import SAMPLES, mapped, strided
from tensorwire import errors
from tensorwire_api.ops import OPS

COUNT = int(os.environ.get("FUZZ_COUNT", 15_000)) // 10
SEED = int(os.environ.get("FUZZ_SEED", 0))
HARM = (
    errors.UnknownError,
    errors.SessionLostError,
    errors.UnavailableError,
    errors.WaitTimeoutError,
)
NAMES = [name for name, op in OPS.items() if ".scipy." in op._declaration.__module__]


def damaged_array(x, rng):
    match rng.randrange(6):
        case 0:
            return np.resize(x, [rng.choice([0, 1, 2, 3, n, n, n + 1, 40]) for n in x.shape])
        case 1:
            return x.astype(rng.choice(["bool", "uint8", "int32", "int64", "float16", "float64"]))
        case 2:
            return rng.choice([x * 0, x[..., None], x[::-1], x.ravel()])
    edges = FLOATS if x.dtype.kind in "fc" else [0, 1, 2, -1, -2, 7, 2**31 - 1, -(2**31), 2**62]
    x = x.copy()
    for _ in range(rng.choice([1, 1, 3, x.size]) if x.size else 0):
        x.flat[rng.randrange(x.size)] = np.array(rng.choice(edges)).astype(x.dtype)
    return x


def damaged(value, label, rng):
    if isinstance(value, np.ndarray):
        return damaged_array(value, rng)
    if isinstance(value, tuple) and value and (rng.random() < 0.7 or "Tensor" in label):
        place, inner = rng.randrange(len(value)), label.removeprefix("tuple of ")
        return (*value[:place], damaged(value[place], inner, rng), *value[place + 1 :])
    if type(value) is int and rng.random() < 0.8:
        return rng.choice([0, 1, -1, 2, -2, 3, 5, value + 1, rng.choice(INTS)])
    return value if "Tensor" in label or "device" in label else draw(Family(rng), label)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_call_never_harms_the_server(start_server):
    server, rng, counts = (
        start_server("--memory-limit", "256MiB"),
        random.Random(SEED),
        collections.Counter(),
    )
    with tw.connect(server.address, timeout=100):
        for number in range(COUNT):
            entry, signature = SAMPLES[name := NAMES[number % len(NAMES)]], OPS[name].signature
            values, named = rng.choice([*entry.generate(Make(rng.choice(entry.dtypes), number))])
            given = dict(zip(signature.parameters, values, strict=False)) | named
            tensors = [key for key in given if "Tensor" in signature.parameters[key].type.label]
            for key in rng.choices([*signature.parameters, *tensors], k=rng.choice([1, 2, 3])):
                parameter = signature.parameters[key]
                given[key] = damaged(given.get(key, parameter.default), parameter.type.label, rng)
            try:
                found = entry.function(**mapped(rng.choice([tw.asarray, strided]), given))
                tw.synchronize(*found if isinstance(found, tuple) else [found])
                counts["OK"] += 1
            except errors.Error as error:
                assert type(error) not in HARM, f"{name} {given} {server.log[-1500:]}"  # noqa: PT017
                counts[error.reason] += 1
    print(counts)
    assert min(counts["OK"], counts.total() - counts["OK"]) > COUNT // 5
    assert (server.memory_used(), "Traceback" in server.log) == (0, False)
