"""Fusion changes no bit, no error and no view, and never takes more memory."""

import numpy as np
import pytest

import heat
import tensorwire as tw
from support.fusion import IN_MINIATURE, OBSERVED, agreeing, observed
from support.harness import MIB, Server, cpus
from support.programs import RandomProgram


@pytest.fixture(scope="module")
def pair():
    servers = [
        Server(*cpus(2), *flags, prelude=IN_MINIATURE + OBSERVED) for flags in ([], ["--no-fusion"])
    ]
    yield servers
    for server in servers:
        server.stop()


@pytest.fixture(scope="module")
def full_size():
    server = Server(prelude=OBSERVED)
    yield server
    server.stop()


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 50, 100, 150])
def test_random_programs_give_the_same_bits_and_errors_in_no_more_memory(pair, first):
    longest = 0
    for seed in range(first, first + 50):
        with agreeing(pair, RandomProgram, seed):
            (peak, steps), (peak_alone, none) = map(observed, pair)
            assert peak <= peak_alone + 32  # single numbers may be made ahead of a group
            assert not none
        longest = max(longest, *steps, 0)
    assert longest >= 6


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def test_a_full_size_expression_takes_no_memory_for_its_intermediates(full_size):
    host = np.random.default_rng(0).normal(size=MIB + 3).astype("float32")
    with tw.connect(full_size.address):
        tw.synchronize(x := tw.asarray(host))
        gelu(tw, x[:0])  # so that the client has its plans, and sends the next ops together
        results = [gelu(tw, x).numpy() for _ in range(5)]
    assert results[-1].tobytes() == gelu(np, host).tobytes()
    assert 9 in observed(full_size)[1]


def test_heat_steps_are_two_passes_each(full_size):
    with tw.connect(full_size.address):
        result = heat.cool(heat.hot_plate(tw, 600), 20).numpy()
    assert result.tobytes() == heat.cool(heat.hot_plate(np, 600), 20).tobytes()
    peak, steps = observed(full_size)
    assert steps.count(6) >= 15
    assert peak <= 4 * result.nbytes


def test_a_fusion_group_that_does_not_fit_fails_op_by_op(start_server):
    with tw.connect(start_server("--memory-limit", "10MiB").address):
        x = tw.ones(MIB // 2)
        fits = x + 1
        too_many = x + 2
        fits += too_many
        x *= 3
        for failed in too_many, fits:
            with pytest.raises(tw.errors.AllocationError, match=r"^add: .*test_fusion"):
                tw.synchronize(failed)
        fits.clear_error()
        assert (float(fits[-1]), float(x[-1])) == (2, 3)


def test_an_eager_session_hears_of_a_deferred_failure_at_the_call(start_server):
    with tw.connect(start_server("--memory-limit", "6MiB").address, eager=True):
        x = tw.ones(MIB // 2)
        with pytest.raises(tw.errors.AllocationError):
            x + 1
