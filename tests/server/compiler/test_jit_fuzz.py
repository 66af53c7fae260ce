"""Fuzzed functions end in success or a typed error, and touch no memory outside their tensors.

`make fuzz` tries 20,000. FUZZ_COUNT and FUZZ_SEED are as in `service/test_fuzz.py`.
"""

import contextlib
import itertools
import os
import random
import signal

import pytest

from support.compiling import SHRUNK
from support.fuzz.functions import functions
from support.fuzz.target import QUOTA, FaultError, Target

pytestmark = pytest.mark.slow

SEED = os.environ.get("FUZZ_SEED", "0")
COUNT = int(os.environ.get("FUZZ_COUNT", "7500")) // 5

# Each of these plants a bug after the compiler's own check of its accesses.
_BUG = """
from tensorwire_server.compiler.codegen.llvm import table
def split(nest, checks, split=table.split):
    if nest.shape:
        {}
    return split(nest, checks)
table.split = split
"""
_MOVED = (
    "nest.accesses[{0}] = (x := nest.accesses[{0}])._replace(offset=x.offset {1} x.dtype.itemsize)"
)
#: With what the log then says; or None, if the server must die at a fence.
BUGS = {
    "reading past the end": (_MOVED.format(-1, "+"), None),
    "reading before the start": (_MOVED.format(-1, "-"), None),
    "writing past the end": (_MOVED.format(0, "+"), None),
    "leaving elements unwritten": (
        "nest.shape = (*nest.shape[:-1], nest.shape[-1] - 1)",
        "uninitialized byte",
    ),
}


def fuzz(target, count):
    with contextlib.closing(functions(target, random.Random(SEED))) as attempts:
        for description, attempt in itertools.islice(attempts, count):
            target.judge(description, attempt)


def test_every_function_ends_in_success_or_a_typed_error():
    target = Target(SHRUNK, allowance=QUOTA)  # for a rehearsal's copy of a call's memory
    try:
        fuzz(target, COUNT)
        target.require_empty()  # so every loop has stopped
    finally:
        target.stop()
    print(f"\nfunctions: {COUNT} inputs, the slowest in {target.slowest[0]:.2f} s")
    print(*(f"{n:>8} {outcome}" for outcome, n in target.outcomes.most_common()), sep="\n")
    print(f"and {target.reached['native runs']} ran as native code")
    assert target.outcomes["OK"] < 0.8 * COUNT, "too few of the inputs are wrong"
    assert target.reached["native runs"] > 0.2 * COUNT, "too few of the inputs reach native code"


@pytest.mark.parametrize("bug", BUGS)
def test_the_fuzzer_notices_a_planted_bug(bug):
    change, sign = BUGS[bug]
    target = Target(SHRUNK + _BUG.format(change))
    try:
        with pytest.raises(FaultError):
            fuzz(target, 300)
        if sign is None:
            assert target.server.process.wait(10) in (-signal.SIGSEGV, -signal.SIGBUS)
        else:
            assert sign in target.server.log
    finally:
        target.stop()
