"""Bad input ends in success or a typed error: never OTHER, a bare status, a hang or a crash.

FUZZ_COUNT is the number of inputs over all these tests, and FUZZ_SEED picks which ones.
"""

import contextlib
import itertools
import math
import os
import random
import sys
import zipfile

import numpy as np
import pytest

import tensorwire as tw
from support.fusion import HASTY, IN_MINIATURE
from support.fuzz import batches, files, loops, shared, transfers, unary
from support.fuzz.target import Target
from support.harness import MIB
from support.raw import TENSOR, RawSession, integer, template
from tensorwire_api.v1 import session_pb2 as pb

COUNT = int(os.environ.get("FUZZ_COUNT", "4400"))
SEED = os.environ.get("FUZZ_SEED", "0")
PERCENT = {unary.run_op: 44, unary.other_calls: 8, batches.batches: 16, transfers.transfers: 12}
PERCENT |= {shared.shared_transfers: 6, files.files: 8, loops.loops: 6}
# An input can succeed without doing what its generator is for, so these are counted too.
GOALS = {
    shared.shared_transfers: ["uploads", "downloads"],
    files.files: ["loads", "saves"],
    loops.loops: ["replays"],
}


@pytest.mark.slow
@pytest.mark.parametrize("generate", PERCENT)
def test_every_input_ends_in_success_or_a_typed_error(generate):
    if generate is shared.shared_transfers and sys.platform != "linux":
        pytest.skip("the ring is a Linux memfd")
    target = Target(HASTY + IN_MINIATURE if generate is loops.loops else "")
    count = COUNT * PERCENT[generate] // 100
    try:
        with contextlib.closing(generate(target, random.Random(SEED))) as attempts:
            for description, attempt in itertools.islice(attempts, count):
                target.judge(description, attempt)
        target.require_empty()
    finally:
        target.stop()
    print(f"\n{generate.__name__}: {count} inputs, the slowest in {target.slowest[0]:.2f} s")
    print(*(f"{n:>8} {outcome}" for outcome, n in target.outcomes.most_common()), sep="\n")
    assert 0.1 * count < target.outcomes["OK"] < 0.9 * count, "the inputs no longer test much"
    for goal in GOALS.get(generate, []):
        print(f"and {target.reached[goal]} {goal}")
        assert target.reached[goal] > 0.08 * count, f"the inputs lead to too few {goal}"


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


def test_a_large_assignment_with_too_many_bounds_for_a_rule_writes_only_its_region(session):
    x = tw.zeros((2, *[1] * 10, 2**18))
    x[(slice(0, 1, 1),) * 11] = tw.ones(2**18)
    assert x.reshape(2, -1).sum(axis=1).tolist() == [2**18, 0]


def test_a_slice_in_a_template_may_have_a_step_beyond_64_bits(server):
    index = pb.Term(slice={"items": [pb.Term(), pb.Term(), integer(-(10**30))]})
    templates = [
        template(1, "arange", start=integer(3)),
        template(2, "getitem", x=TENSOR, index=pb.Term(sequence={"items": [index]})),
    ]
    with RawSession(server) as raw:
        reply = raw.batch(templates=templates, code=[1, 0, 1, 2, 0, 1, 2], read={"id": 2})
    assert np.frombuffer(reply.tensors[0].data, np.int64).tolist() == [2]


@pytest.fixture(scope="module")
def files_target():
    target = Target()
    (target.data / "shared").mkdir()
    yield target
    target.stop()


def npy_header(text, length=None):
    return np.lib.format.magic(2, 0) + (length or len(text)).to_bytes(4, "little") + text


@pytest.mark.parametrize(
    ("method", "start", "zeros", "message"),
    [
        (zipfile.ZIP_DEFLATED, npy_header(b"", 32 * MIB), 32 * MIB, "a header takes 33554432"),
        (
            zipfile.ZIP_STORED,
            npy_header(b"{'descr': (), 'fortran_order': False, 'shape': ()}"),
            8,
            "is not a whole .npz file",
        ),
    ],
    ids=["long header", "empty dtype"],
)
def test_an_odd_npz_file_is_refused_before_it_is_unpacked(
    files_target, method, start, zeros, message
):
    server = files_target.server
    with zipfile.ZipFile(files_target.data / "shared/odd.npz", "w", method) as archive:
        archive.writestr("a.npy", start + bytes(zeros))
    with tw.connect(server.address) as session:
        server.reset_peak()
        before = server.peak_rss
        with pytest.raises(tw.errors.InvalidValueError, match=message):
            session.load("shared/odd.npz")
    assert server.peak_rss < before + 16 * MIB


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_npz_file_that_another_tool_compressed_loads_unless_it_is_damaged(files_target, method):
    path = files_target.data / "shared/other.npz"
    with zipfile.ZipFile(path, "w", method) as archive, archive.open("a.npy", "w") as member:
        np.save(member, np.arange(500))
    with tw.connect(files_target.server.address) as session:
        assert session.load("shared/other.npz")["a"].tolist() == [*range(500)]
        path.write_bytes(path.read_bytes()[:39] + b"\xff" * 9 + path.read_bytes()[48:])
        with pytest.raises(tw.errors.InvalidValueError, match=r"not a whole \.npz"):
            session.load("shared/other.npz")
