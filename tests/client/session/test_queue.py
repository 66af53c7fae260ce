"""However a session's queue is cut into batches, the server gets the same program."""

import random
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import tensorwire as tw
from support.programs import RandomProgram, all_at_once, assert_same_bits
from tensorwire._session import queue as _queue
from tensorwire._session import templates
from tensorwire_api import errors, limits


def cramp(patch, rng):
    """Batches of a few ops, and a table that a few templates fill."""
    small = SimpleNamespace(
        TEMPLATES=limits.TEMPLATES._replace(value=rng.choice([1, 3, 40, 4096])),
        TEMPLATE_BYTES=limits.TEMPLATE_BYTES._replace(value=rng.choice([300, 4000, 2**20])),
    )
    patch.setattr(_queue, "limits", small)
    patch.setattr(templates, "limits", small)
    for name in "_PLAIN_WORDS", "_BATCH_OPS", "_BATCH_WORDS", "_BATCH_BYTES":
        patch.setattr(_queue, name, rng.choice([1, 4, 9, 30, 200]))


@pytest.mark.slow
def test_random_programs_give_the_same_results_in_any_batches_and_any_table(server):
    def run(seed):
        with tw.connect(server.address) as session:
            found = RandomProgram(seed, random.Random(seed)).run()
            return found, session._queue._table._has_displaced

    displacing = 0
    for seed in range(25):
        with pytest.MonkeyPatch.context() as patch:
            cramp(patch, random.Random(seed))
            cramped, filled = run(seed)
        displacing += filled
        for one, other in zip(cramped, run(seed)[0], strict=True):
            assert_same_bits(one, other, through_complex=False)
    assert 5 < displacing < 25


@pytest.mark.parametrize("table", [2, 4096])
@pytest.mark.slow
def test_threads_that_meet_new_templates_at_once_keep_their_own_values(session, monkeypatch, table):
    monkeypatch.setattr(limits, "TEMPLATES", limits.TEMPLATES._replace(value=table))

    def count(step):
        total = tw.zeros(())
        for n in range(400):
            total += tw.sum(tw.roll(tw.arange(n, n + step), n))  # a shift is part of a template
        return float(total)

    with ThreadPoolExecutor(4) as pool:
        found = [*pool.map(count, range(1, 5))]
    assert found == [sum(sum(range(n, n + step)) for n in range(400)) for step in range(1, 5)]


def test_more_of_the_shortest_ops_than_a_batch_may_have(session):
    tw.synchronize(tw.ones(1))
    with all_at_once(session):
        made = [tw.ones(1) for _ in range(3 * limits.BATCH_OPS.value + 1)]
    assert float(tw.concat(made).sum()) == len(made)


def test_more_frees_than_a_batch_may_have(session):
    x = tw.ones((2**16, 1))
    rows = [tw.unstack(x) for _ in range(1 + limits.BATCH_WORDS.value // len(x))]
    tw.synchronize()
    with all_at_once(session):
        del rows, x
    assert session.devices()[0].memory_used == 0


def test_a_queue_that_cannot_be_cut_fails_the_session_at_once(server):
    with tw.connect(server.address, timeout=5) as session:
        x = tw.ones(())
        session._queue.records.append(2**64)
        with pytest.raises(errors.UnknownError, match="out of range"):
            float(x)
