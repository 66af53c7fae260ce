"""Random programs give the same under `jit`, on the reference evaluator, and in NumPy."""

import pytest

import tensorwire as tw
from support.compiling import FENCED, SHRUNK, assert_compiled
from support.jit_programs import assert_same, in_numpy, under_jit
from support.random_functions import LONG, random_program

#: What the launches of a few dozen programs must include, or else they no longer test much.
LAUNCHES = ["in tiles of", "over threads", "loop:", "else:", "library call", "gather", "[add "]


def compare(start_server, prelude, programs):
    """Gives all the launches, as text."""
    compiling, evaluating, launches = start_server(prelude=prelude), start_server("--no-fusion"), ""
    for seed, program in programs:
        try:
            expected = in_numpy(program)
            with tw.connect(evaluating.address):
                evaluated, explanation = under_jit(program)
            assert "launches:" not in explanation
            assert_same(evaluated, expected)
            with tw.connect(compiling.address):
                compiled, explanation = under_jit(program)
            assert_compiled(compiling, explanation)
            assert_same(compiled, evaluated)
            assert_same(compiled, expected)
        except BaseException as error:
            error.add_note(f"seed {seed}:\n{program.text}")
            raise
        launches += explanation.partition("launches:")[2]
    assert compiling.memory_used() == 0
    return launches


def test_a_few_small_programs_agree(start_server):
    launches = compare(start_server, SHRUNK, ((n, random_program(n)) for n in range(3)))
    assert "in tiles of" in launches


@pytest.mark.slow
@pytest.mark.parametrize("first", [100, 200])
def test_small_programs_agree_when_the_thresholds_are_small_too(start_server, first):
    programs = ((seed, random_program(seed)) for seed in range(first, first + 100))
    launches = compare(start_server, SHRUNK, programs)
    assert [each for each in LAUNCHES if each not in launches] == []


@pytest.mark.slow
def test_small_programs_agree_at_the_real_thresholds(start_server):
    compare(start_server, FENCED, ((n, random_program(n, lines=16)) for n in range(300, 330)))


@pytest.mark.slow
def test_large_programs_agree_at_the_real_thresholds(start_server):
    launches = compare(start_server, FENCED, ((n, random_program(n, LONG, 6)) for n in range(20)))
    assert "over threads" in launches
