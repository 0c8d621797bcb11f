import math

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import polybayes as pb
from polybayes.bayes_factors.evidence import FitSampler, evaluate
from polybayes.bayes_factors.exact import exact_fit
from polybayes.bayes_factors.gibbs import GibbsSampler
from polybayes.bayes_factors.hypotheses import FORMS, Hypothesis
from polybayes.bayes_factors.settings import Settings
from polybayes.bayes_factors.truncated_beta import draw
from polybayes.bayes_factors.violations import ViolationSampler

MIXED = np.array([[9, 4, 3, 1], [4, 6, 3, 4], [2, 4, 6, 3], [1, 2, 4, 7]])
CLEAR = np.array([[60, 20, 5], [25, 40, 25], [5, 20, 60]])


def defaults(**changes):
    chosen = {"method": "gibbs", "min_group": 0, "threshold": 3, "precision": 0.1, "chains": 4}
    return Settings(**chosen | {"draws": 500, "max_iterations": 32_000, "seed": 1} | changes)


def log_odds(form, shapes, seed=1, sweeps=4):
    rng = np.random.default_rng(seed)
    trace = FitSampler(Hypothesis.of(form, shapes), rng).log_odds(4, 500, sweeps, rng)
    return trace.mean(), float(array_stats.mcse(trace))


def brute_force(form, shapes, size=200_000):
    """The log odds of the order, and their error, from the definitions in Eq. 10 to 15."""
    rng = np.random.default_rng(0)
    pi = np.stack([rng.dirichlet(column, size) for column in shapes.T], axis=-1)
    xi = pi[:, ::-1].cumsum(axis=1)[:, ::-1]
    ratio = {
        "cumulative": xi[:, 1:],
        "continuation": xi[:, 1:] / xi[:, :-1],
        "adjacent": pi[:, 1:] / (pi[:, 1:] + pi[:, :-1]),
    }[form]
    fit = (np.diff(ratio, axis=-1) >= 0).all(axis=(1, 2)).mean()
    return special.logit(fit), 1 / math.sqrt(size * fit * (1 - fit))


def assert_agree(first, second):
    assert abs(first[0] - second[0]) < 3.5 * math.hypot(first[1], second[1])


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize(
    ("a", "b", "lower", "upper"),
    [
        (1, 1, 0, 1),
        (0.05, 3, 0, 1),
        (40, 1, 0.2, 1),
        (5, 9, 0.3, 0.31),
        (3000, 7000, 0.29, 1),
        (300, 700, 0.6, 0.9),
        (700, 300, 0, 0.4),
    ],
)
def test_truncated_beta_follows_its_distribution(a, b, lower, upper, sign):
    rng = np.random.default_rng(1)
    density = float(a), float(-a - b if sign > 0 else b - 1), sign
    link, inverse = (special.logit, special.expit) if sign > 0 else (np.log, np.exp)
    with np.errstate(divide="ignore"):
        bounds = float(link(lower)), float(link(upper))
    values = inverse([draw(density, *bounds, rng) for _ in range(1500)])
    tail = stats.beta(a, b).sf if lower > a / (a + b) else stats.beta(a, b).cdf
    uniform = (tail(values) - tail(lower)) / (tail(upper) - tail(lower))
    assert stats.kstest(uniform, "uniform").pvalue > 0.001


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "shapes",
    [MIXED + 1, CLEAR, np.ones((3, 3), int), np.array([[1, 5, 1], [8, 1, 2], [1, 2, 9]])],
    ids=["mixed", "clear", "prior", "sparse"],
)
def test_item_level_matches_brute_force(form, shapes):
    assert_agree(log_odds(form, shapes), brute_force(form, shapes))


@pytest.mark.parametrize("form", ["cumulative", "adjacent"])
def test_the_two_samplers_add_up_to_one(form):
    hypothesis, rng = Hypothesis.of(form, CLEAR // 4 + 1), np.random.default_rng(1)
    fit, misfit = (
        np.exp(sampler(hypothesis).sample(4, 500, 8, rng)).mean(axis=(0, 1)).prod()
        for sampler in (GibbsSampler, ViolationSampler)
    )
    assert min(fit, misfit) > 0.02
    assert fit + misfit == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("shape", [(3, 4), (5, 10), (8, 6)])
def test_sampled_cumulative_complexity_is_the_hook_formula(shape):
    prior = np.ones(shape, int)
    exact = special.logit(math.exp(Hypothesis.of("cumulative", prior).ln_complexity()))
    assert_agree(log_odds("cumulative", prior), (exact, 0))


def test_adjacent_complexity():
    assert_agree(log_odds("adjacent", np.ones((3, 3), int)), (special.logit(0.01215), 0.002))


@pytest.mark.parametrize(
    "shapes",
    [MIXED[:3] + 1, 300 * MIXED[:3], 300 * MIXED[:3, ::-1], np.ones((3, 9), int)],
    ids=["small", "large", "reversed", "prior"],
)
def test_adjacent_form_survives_transposition(shapes):
    assert_agree(log_odds("adjacent", shapes), log_odds("adjacent", shapes.T, seed=2))


@pytest.mark.parametrize("factor", [1, 30, 1000])
@pytest.mark.parametrize("direction", [1, -1])
def test_item_level_tails_match_exact_values(factor, direction):
    shapes = factor * CLEAR[:, ::direction]
    for form, table in [("adjacent", shapes[:, :2]), ("continuation", shapes)]:
        ln_fit, ln_misfit = exact_fit(Hypothesis.of(form, table))
        assert_agree(log_odds(form, table), (ln_fit - ln_misfit, 0))


def test_cumulative_tails_match_the_one_step_that_matters():
    # The first step rises by a wide margin, so the item's fit is that of the second.
    for top in ([900, 500, 200], [200, 500, 900]):
        shapes = np.array([[8000, 5000, 1000], [2000, 5000, 9000] - np.array(top), top])
        ln_fit, ln_misfit = exact_fit(Hypothesis.of("cumulative", shapes).steps()[1])
        assert abs(ln_fit - ln_misfit) > 50
        assert_agree(log_odds("cumulative", shapes), (ln_fit - ln_misfit, 0))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([3, 40, 3000]), st.booleans())
def test_nesting_and_union_bounds(seed, size, ordered):
    rng = np.random.default_rng(seed)
    shapes = 1 + (CLEAR * size // 40 if ordered else 0) + rng.integers(0, size // 3 + 2, (3, 3))
    fits = {form: log_odds(form, shapes, seed) for form in FORMS}
    for narrow, wide in [("adjacent", "continuation"), ("continuation", "cumulative")]:
        assert fits[narrow][0] < fits[wide][0] + 4 * math.hypot(fits[narrow][1], fits[wide][1])
    for form, (estimate, error) in fits.items():
        misfits = [exact_fit(step)[1] for step in Hypothesis.of(form, shapes).steps()]
        low, high = -np.logaddexp(0, [estimate + 4 * error, estimate - 4 * error])
        assert max(misfits) <= high + 1e-9
        assert low <= special.logsumexp(misfits)


@pytest.mark.slow
@pytest.mark.parametrize(
    "shapes",
    [
        [[30, 28, 25, 22, 12], [10, 16, 14, 22, 30]],
        [[200, 400, 600, 800], [800, 600, 400, 200]],
        [[800, 600, 400, 200], [200, 400, 600, 800]],
        [[50, 80, 1, 300], [1, 1, 1, 2]],
    ],
    ids=["typical", "reversed", "fit near one", "sparse"],
)
def test_stated_errors_are_calibrated(shapes):
    hypothesis = Hypothesis.of("adjacent", np.array(shapes))
    exact = evaluate(hypothesis, defaults(method="exact"), None).ln_bf
    runs = [evaluate(hypothesis, defaults(), np.random.default_rng(seed)) for seed in range(100)]
    z = np.array([(run.ln_bf - exact) / run.mcse for run in runs])
    assert np.mean(np.abs(z) < 2) >= 0.89
    assert 0.8 < z.std() < 1.25
    assert abs(z.mean()) < 0.35


def test_sampling_goes_on_until_the_target_is_met():
    hypothesis, rng = Hypothesis.of("adjacent", MIXED[:2]), np.random.default_rng(1)
    rough, fine = (evaluate(hypothesis, defaults(precision=p), rng) for p in (0.1, 0.004))
    assert rough.mcse > 0.004 >= fine.mcse > 0
    assert fine.iterations > rough.iterations
    assert fine.trace.shape == rough.trace.shape


@pytest.mark.parametrize("direction", [1, -1])
def test_effort_does_not_grow_with_the_respondents(direction):
    rng, shapes = np.random.default_rng(1), MIXED[:, ::direction]
    for form in FORMS:
        small, huge = (
            evaluate(Hypothesis.of(form, factor * shapes), defaults(), rng)
            for factor in (10, 10**6)
        )
        assert huge.method in ("gibbs", "importance")
        assert huge.iterations <= 4 * small.iterations


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("direction", [1, -1])
def test_a_missed_target_gives_the_exact_value_or_a_true_bound(form, direction):
    hypothesis, rng = Hypothesis.of(form, 3 * MIXED[:, ::direction]), np.random.default_rng(1)
    truth = evaluate(hypothesis, defaults(method="auto", precision=0.03), rng)
    short = evaluate(hypothesis, defaults(precision=1e-6, max_iterations=500), rng)
    if form == "continuation":
        assert (short.method, short.ln_bf, short.mcse) == ("exact", truth.ln_bf, 0)
    else:
        assert short.method == ("lower bound" if direction > 0 else "upper bound")
        assert 0 < direction * (truth.ln_bf - short.ln_bf) < abs(truth.ln_bf) - 3


@pytest.mark.parametrize("form", FORMS)
def test_a_reversed_item_gets_an_estimate_whatever_the_sample_size(form):
    responses = pb.simulate_monotonicity(n_respondents=2000, seed=1)
    shapes = 50 * pb.monotonicity(responses, method="exact").counts("focal").to_numpy()[::-1] + 1
    first, second = (
        evaluate(Hypothesis.of(form, shapes), defaults(seed=seed), np.random.default_rng(seed))
        for seed in (1, 2)
    )
    assert first.method == second.method == "gibbs"
    assert first.ln_bf < -10_000
    assert_agree((first.ln_bf, first.mcse), (second.ln_bf, second.mcse))
