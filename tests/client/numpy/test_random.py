"""The generator's distributions, against `scipy.stats`. Seeds are fixed, so nothing here flakes."""

import copy
import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import tensorwire as tw

COUNT = 20_000
UNLIKELY = 1e-3


@pytest.fixture
def rng(session):
    return tw.random.default_rng(2024)


@pytest.mark.parametrize(
    ("method", "parameters", "reference"),
    [
        ("random", (), stats.uniform()),
        ("uniform", (-2, 5), stats.uniform(-2, 7)),
        ("standard_normal", (), stats.norm()),
        ("normal", (3, 0.5), stats.norm(3, 0.5)),
        ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
        ("laplace", (1, 2), stats.laplace(1, 2)),
        ("exponential", (4,), stats.expon(scale=4)),
        ("standard_exponential", (), stats.expon()),
        ("gamma", (0.4, 3), stats.gamma(0.4, scale=3)),
        ("standard_gamma", (7,), stats.gamma(7)),
        ("beta", (0.5, 2), stats.beta(0.5, 2)),
        ("chisquare", (3,), stats.chi2(3)),
        ("standard_t", (2.5,), stats.t(2.5)),
    ],
)
def test_continuous_values_follow_their_distribution(rng, method, parameters, reference):
    values = np.asarray(getattr(rng, method)(*parameters, COUNT))
    assert stats.kstest(values, reference.cdf).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("method", "parameters", "reference"),
    [
        ("integers", (-3, 9), stats.randint(-3, 9)),
        ("choice", (10,), stats.randint(0, 10)),
        ("poisson", (6.5,), stats.poisson(6.5)),
        ("binomial", (200, 0.3), stats.binom(200, 0.3)),
        ("geometric", (0.2,), stats.geom(0.2)),
    ],
)
def test_counts_follow_their_distribution(rng, method, parameters, reference):
    values = np.asarray(getattr(rng, method)(*parameters, COUNT))
    edges = np.unique(reference.ppf(np.linspace(0.1, 0.85, 8)))
    expected = np.diff([0, *reference.cdf(edges), 1]) * COUNT
    assert stats.chisquare(np.bincount(np.searchsorted(edges, values)), expected).pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("n", "count", "p"), [(3, 3, None), (8, 2, None), (4, 2, [0.5, 0.25, 0.125, 0.125])]
)
def test_a_choice_without_replacement_is_like_successive_draws(rng, n, count, p):
    weights = None if p is None else tw.asarray(p)
    draws = tw.stack([rng.choice(n, count, False, weights) for _ in range(1000)])
    seen = Counter(map(tuple, np.asarray(draws).tolist()))
    outcomes = list(itertools.permutations(range(n), count))
    assert set(seen) <= set(outcomes)
    chances = np.array(p or [1 / n] * n)[outcomes]
    expected = (chances / (1 - chances.cumsum(axis=1) + chances)).prod(axis=1) * 1000
    assert stats.chisquare([seen[each] for each in outcomes], expected).pvalue > UNLIKELY


def test_a_few_distinct_values_from_a_vast_population_take_little_memory(rng):
    assert len(set(np.asarray(rng.choice(10**15, 1000, replace=False)))) == 1000


def test_shuffle_and_permutation_move_whole_slices(rng):
    host = np.arange(60).reshape(3, 20)
    x = tw.asarray(host)
    permuted = np.asarray(rng.permutation(x, axis=-1))
    np.testing.assert_array_equal(np.asarray(x), host)
    rng.shuffle(x, axis=1)
    for found in permuted, np.asarray(x):
        np.testing.assert_array_equal(found, host[:, found[0]])
        assert sorted(found[0]) == list(range(20)) != list(found[0])
    assert sorted(np.asarray(rng.permutation(9))) == list(range(9))


def test_multivariate_normal_has_the_mean_and_covariance_asked_for(rng):
    mean, cov = [1, -2, 0], [[2, 1, 0], [1, 1, 0], [0, 0, 0]]
    values = np.asarray(rng.multivariate_normal(mean, cov, COUNT))
    np.testing.assert_allclose(values.mean(axis=0), mean, atol=0.05)
    np.testing.assert_allclose(np.cov(values.T), cov, atol=0.08)
    assert rng.multivariate_normal(mean, cov).shape == (3,)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_16_bit_uniform_value_never_rounds_up_to_one(rng, dtype):
    assert 0.99 < float(tw.max(rng.random(100_000, dtype))) < 1


@pytest.mark.parametrize("seed", [0, 2**100, [1, 2], np.random.SeedSequence(5)])
def test_a_seed_gives_the_same_values_on_every_device_of_a_kind(session, seed):
    first, second = (tw.random.default_rng(seed, device=f"cpu:{n}").random(4) for n in (0, 1))
    assert second.device.name == "cpu:1"
    np.testing.assert_array_equal(np.asarray(first), np.asarray(second))


def test_calls_children_and_unseeded_generators_all_differ(rng):
    others = [*rng.spawn(2), *rng.spawn(2), tw.random.default_rng(), tw.random.default_rng()]
    assert len({float(each.random()) for each in [rng, rng, *others]}) == 8


def test_a_copied_or_pickled_generator_goes_on_from_the_same_place(rng):
    rng.random()
    twins = [copy.deepcopy(rng), pickle.loads(pickle.dumps(rng)), tw.random.default_rng(rng)]
    assert len({float(each.normal()) for each in twins}) == 1


def test_a_loop_of_draws_neither_waits_nor_uploads_nor_plans_each_call(session, rng):
    x, before = tw.ones((8, 2)), session.stats()
    for step in range(1000, 1200):
        rng.normal(step / 2, 1.0, 3), rng.integers(step, size=3), rng.permutation(x)
    after = session.stats()
    assert (after.round_trips, after.bytes_uploaded) == (before.round_trips, before.bytes_uploaded)
    assert len(session._plans) < 40


@pytest.mark.parametrize(("seed", "kind"), [(-1, ValueError), (1.5, TypeError)])
def test_a_bad_seed_is_refused(seed, kind):
    with pytest.raises(kind, match="default_rng: the seed must be made of integers from 0 up"):
        tw.random.default_rng(seed)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("standard_cauchy", ()),
        ("f", (5, 9)),
        ("gumbel", (1, 2)),
        ("logistic", (1, 2)),
        ("pareto", (3,)),
        ("power", (3,)),
        ("rayleigh", (2,)),
        ("weibull", (1.5,)),
        ("triangular", (-1, 0, 3)),
        ("negative_binomial", (4, 0.3)),
        ("noncentral_chisquare", (3, 2)),
        ("dirichlet", ([1, 2, 5],)),
        ("multinomial", (20, [0.1, 0.2, 0, 0.3, 0.4])),
    ],
)
def test_a_derived_distribution_is_numpys(session, name, parameters):
    ours = getattr(tw.random.default_rng(1), name)(*parameters, size=4000).numpy()
    theirs = getattr(np.random.default_rng(1), name)(*parameters, size=4000)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert np.all(stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-3)


def test_permuted_gives_each_row_an_order_of_its_own(session):
    x = tw.tile(tw.arange(9), (5, 1))
    rows = tw.random.default_rng(0).permuted(x, axis=1)
    assert tw.array_equal(tw.sort(rows), x)
    assert len(tw.unique(rows, axis=0)) == 5


def test_a_bit_generator_seeds_repeatably(session):
    draws = [tw.random.Generator(tw.random.PCG64(seed)).random().item() for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]
