"""Bad input ends in success or a typed error: never OTHER, a bare status, a hang or a crash.

FUZZ_COUNT is the number of inputs over all these tests, and FUZZ_SEED picks which ones.
"""

import contextlib
import itertools
import math
import os
import random

import pytest

import tensorwire as tw
from support.fuzz import batches, transfers, unary
from support.fuzz.target import Target

COUNT = int(os.environ.get("FUZZ_COUNT", "3500"))
SEED = os.environ.get("FUZZ_SEED", "0")
PERCENT = {unary.run_op: 55, unary.other_calls: 10, batches.batches: 20, transfers.transfers: 15}


@pytest.mark.parametrize("generate", PERCENT)
def test_every_input_ends_in_success_or_a_typed_error(generate):
    target, count = Target(), COUNT * PERCENT[generate] // 100
    try:
        with contextlib.closing(generate(target, random.Random(SEED))) as attempts:
            for description, attempt in itertools.islice(attempts, count):
                target.judge(description, attempt)
        target.require_empty()
    finally:
        target.server.stop()
    print(f"\n{generate.__name__}: {count} inputs, the slowest in {target.slowest[0]:.2f} s")
    print(*(f"{n:>8} {outcome}" for outcome, n in target.outcomes.most_common()), sep="\n")
    assert 0.1 * count < target.outcomes["OK"] < 0.9 * count, "the inputs no longer test much"


@pytest.mark.parametrize("huge", [2**64, -(10**30)])
def test_a_lone_int_beyond_every_dtype_is_taken_as_a_float(session, huge):
    assert float(tw.asinh(huge)) == pytest.approx(math.asinh(huge))


def test_a_scalar_is_not_stored_through_masks_that_do_not_broadcast(session):
    x = tw.zeros((3, 3))
    x[tw.asarray([True, True, True]), tw.asarray([True, True, False])] = 1
    with pytest.raises(tw.errors.IndexOutOfRangeError, match="do not broadcast"):
        tw.synchronize(x)


def test_the_most_negative_power_of_a_matrix(session):
    assert tw.linalg.matrix_power(-tw.eye(2), -(2**63)).tolist() == [[1, 0], [0, 1]]
