"""Native code that nobody asked for gives the bits of the ops run singly."""

import itertools

import numpy as np
import pytest

import heat
import tensorwire as tw
from support.fusion import (
    EAGERLY,
    IN_MINIATURE,
    NATIVE,
    agreeing,
    native_launches,
    with_and_without,
)
from support.harness import cpus
from support.programs import RandomBounds, RandomLoop, RandomProgram, assert_same_bits
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import OPS
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Pool
from tensorwire_server.backends.cpu import CpuDevice
from tensorwire_server.compiler.codegen import native
from tensorwire_server.compiler.codegen.llvm.operations import DTYPES
from tensorwire_server.compiler.codegen.program import Instruction, Program
from tensorwire_server.compiler.recipes import recipe_for

DEVICE = CpuDevice(0, Pool(2**30))
EDGES = [0, -0.0, 1, -1, 2, 3, 7, 8, 31, 32, 63, 64, 65, -7, 0.5, -2.5, 100, 1e-40, 1e-310, 1e30]


def edge_values(dtype):
    with np.errstate(all="ignore"):
        if dtype.kind == "f":
            return np.array([*EDGES, np.inf, -np.inf, np.nan], dtype)
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max] if dtype.kind != "b" else []
        return np.append(np.array(EDGES[:-1]).astype("int64").astype(dtype), np.array(ends, dtype))


def calls_for(dtype):
    x = Tensor((4,), dtype)
    for op in (op for op in OPS.values() if isinstance(op, Elementwise)):
        names = [each.name for each in op.signature.positional][: op.like.nin]
        try:
            yield op.infer({name: x.in_slot(slot) for slot, name in enumerate(names)})
        except errors.Error:
            continue
    for target in DTYPES:
        yield OPS["astype"].infer({"x": x.in_slot(0), "dtype": target})


@pytest.mark.parametrize(
    "dtype",
    [
        x if x == dtypes.float32 else pytest.param(x, marks=pytest.mark.slow)
        for x in sorted(DTYPES, key=str)
    ],
    ids=str,
)
def test_each_op_gives_its_own_kernels_bits_on_every_pair_of_edge_values(dtype):
    pairs = np.array([*itertools.product(edge_values(dtype), repeat=2)], dtype).T.copy()
    checked = 0
    for call in calls_for(dtype):
        recipe = recipe_for(call, DEVICE)
        if not recipe or not native.supports(operation := recipe.operations[0], [dtype]):
            continue
        count, checked = len(recipe.inputs), checked + 1
        step = Instruction(operation, tuple(range(count)))
        program = Program((dtype,) * count, (), (step,), (count,))
        expected, found = (np.empty(pairs.shape[1], operation.gives) for _ in range(2))
        with np.errstate(all="ignore"):
            operation.function(*pairs[:count], out=expected)
        layout = found.shape, tuple(x.strides for x in (*pairs[:count], found))
        native.prepared(program, DEVICE, layout)(*pairs[:count], found)
        assert_same_bits(found, expected, False)
    assert checked > 30


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x**2 * x)))


def test_hot_loops_and_repeated_large_expressions_become_native_code(start_server):
    server, rng = start_server(prelude=NATIVE), np.random.default_rng(0)
    plate, host = rng.random((128, 128)), rng.standard_normal(2**21, "float32")
    with tw.connect(server.address):
        cooled = heat.cool(tw.asarray(plate), 600).numpy()
    assert cooled.tobytes() == heat.cool(plate, 600).tobytes()
    assert native_launches(server) > 100
    with tw.connect(server.address):
        x = tw.asarray(host)
        results = [gelu(tw, x).numpy() for _ in range(12)]
    assert results[-1].tobytes() == gelu(np, host).tobytes()
    assert native_launches(server) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "prelude", "seeds"),
    [(RandomProgram, IN_MINIATURE, 150), (RandomLoop, "", 60), (RandomBounds, "", 60)],
    ids=["large groups", "loops", "changing bounds"],
)
def test_random_programs_give_the_same_bits_and_errors(kind, prelude, seeds):
    launches = 0
    with with_and_without(*cpus(2), prelude=prelude + NATIVE + EAGERLY) as pair:
        for seed in range(seeds):
            with agreeing(pair, kind, seed):
                assert native_launches(pair[1]) == 0
            launches += native_launches(pair[0])
    assert launches > seeds
