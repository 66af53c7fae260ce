"""Cases that random programs meet too seldom: every pair of edge values, and fusion's hazards."""

import numpy as np
import pytest

import tensorwire as tw
from support.compiling import assert_compiled
from support.exact_numpy import differing
from support.jit_programs import Program, assert_same, in_numpy, under_jit
from tensorwire_api import dtypes

UNARY = ["negative", "abs", "square", "floor", "ceil", "trunc", "round", "sign", "isfinite"]
BINARY = ["add", "subtract", "multiply", "divide", "floor_divide", "remainder", "less", "equal"]
BINARY += ["greater_equal", "not_equal", "maximum", "minimum", "logical_xor"]
SHIFTS = ["bitwise_left_shift", "bitwise_right_shift"]


def edges(dtype):
    if dtype.kind == "f":
        facts = np.finfo(dtype)
        sizes = [0, 0.5, 1, 2.5, 3.5, 255.9, 2**31, 2**32, 2**63, 2**64, np.inf, np.nan]
        sizes = np.array([*sizes, facts.max, facts.smallest_subnormal], dtype)
        return np.concatenate([sizes, -sizes])
    low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
    values = [low, low + 1, -bits, -7, -1, 0, 1, 2, 7, bits - 1, bits, bits + 1, high - 1, high]
    return np.array([n for n in values if n >= low], dtype)


def on_every_pair(xp, x):
    found = {name: getattr(xp, name)(x) for name in UNARY}
    for name in BINARY + SHIFTS * (x.dtype.kind != "f"):
        found[name] = getattr(xp, name)(x[:, None], x)
    return found | {dtype: x.astype(dtype) for dtype in dtypes.REAL if dtype not in dtypes.HALF}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [*dtypes.INTEGER, dtypes.float32, dtypes.float64], ids=str)
def test_every_pair_of_edge_values_gives_numpys_bits(server, session, dtype):
    server.news()
    values, jitted = edges(dtype), tw.jit(lambda x: on_every_pair(tw, x))
    for x in np.tile(values, 4)[:-1], values[:3], values[-3:]:  # vectors, and tails alone
        with np.errstate(all="ignore"):
            expected = on_every_pair(np, x)
        for name, found in jitted(x).items():
            wrong = differing(found.numpy(), expected[name])
            if name in ("maximum", "minimum"):  # either of two zeros is right
                wrong &= (x[:, None] != 0) | (x != 0)
            elif dtype.kind == "f" and name in dtypes.INTEGER:  # C leaves the others undefined
                wrong &= (x >= np.iinfo(name).min) & (x < np.iinfo(name).max)
            assert not wrong.any(), f"{name} of {x[np.argwhere(wrong)[:3]]}"
        assert_compiled(server, jitted.explain(x))


#: The body of a function of `x`, which is 6 by 6, and of `i`, which has 6 indices. It defines `y`.
HAZARDS = {
    "a gather whose source is then written": "t = x[i]; x[5] = 1; y = t + 1",
    "a gather into its own source": "x[0] = new(x[0][i])",
    "a gather from a row that is then written": "t = x[:, 0][i]; x[3] = 1; y = t + 1",
    "a reshape whose rows straddle the old ones": "y = new(x.T + x).reshape(4, 9)[:, 1:] * 2",
    "a flat slice of a transposed sum": "y = new(x.T + x).reshape(-1)[3:20] * 2",
    "a sum along a rolled axis": "y = xp.sum(xp.roll(x, 2, axis=0) * x, axis=0)",
    "a sum along a padded axis": "y = xp.sum(xp.pad(x, 1, 'edge'), axis=1)",
    "a diagonal of a roll": "y = xp.diagonal(xp.roll(x, (1, 4), axis=(0, 1))) * 2",
    "the same sort after a write": "t = xp.sort(x, axis=0); x[0] = 9; y = t - xp.sort(x, axis=0)",
    "the same sum after a branch that writes": """t = xp.sum(x, axis=0)
    def fill():
        x[0] = 9
        return ()
    xp.cond(i[0] < 6, fill, tuple)
    y = t - xp.sum(x, axis=0)""",
    "indices that a slice keeps apart": "y = x.reshape(2, 3, 2, 3)[:, i % 3, :, i % 2]",
    "a copy whose source is then written": "t = xp.copy(x); x += 1; y = t * x",
}


def test_fusion_keeps_the_order_of_reads_and_writes(server, session):
    server.news()
    numbers = np.random.default_rng(0).permutation(36).reshape(6, 6)
    data = [{"b0": numbers, "b1": np.array([5, 3, -1, 0, 2, 1])}]
    for name, body in HAZARDS.items():
        text = f"arguments = lambda call: [b0, b1]\ndef f(x, i):\n    y = x\n    {body}"
        program = Program(f"{text}\n    return [y], [], []", data)
        found, explanation = under_jit(program)
        try:
            assert_same(found, in_numpy(program))
        except AssertionError as error:
            error.add_note(name)
            raise
        assert_compiled(server, explanation)


@pytest.mark.parametrize("shape", [(), (3,)])
def test_a_roll_along_no_axis_compiles_and_moves_nothing(session, shape):
    roll, x = (
        tw.jit(lambda x: tw.roll(x, 1, axis=())),
        tw.arange(3)[: shape[0]] if shape else tw.ones(()),
    )
    assert roll(x).tolist() == x.tolist()
    assert "not compiled" not in roll.explain(x)
