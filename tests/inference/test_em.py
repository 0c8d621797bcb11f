import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logit

import polybayes as pb
from polybayes.inference.ascent import Ascent, starting_point
from polybayes.inference.em import EM, Point
from polybayes.kernels.isotonic import pool_violators
from tests.reference.engine import em_step
from tests.variants import VARIANTS, clear_tables, logliks, model_of, simulate

# The best known values: from GDINA 2.11 and pks 0.6, and from many starts for the last two.
KNOWN = [
    ("ecpe", 81, -42738.560),
    ("graded20", 273, -24825.773),
    ("doignon_falmagne", 18, -2908.557),
    ("probability1", 39, -1511.307),
    ("pisa2000", 197, -16263.3),
    ("anxiety10", 269, -8985.60),
]


def real_model(folder):
    if (folder / "q_matrix.csv").exists():
        return pb.GPDM(folder / "q_matrix.csv")
    return pb.PoLIM(folder / "states.csv")


@pytest.mark.parametrize(("name", "n_parameters", "loglik"), KNOWN)
def test_default_fits_reach_the_known_maxima(data, name, n_parameters, loglik):
    model, responses = real_model(data / name).bind(data / name / "responses.csv")
    for seed in range(4):
        estimate = model.fit(responses, seed=seed)
        assert estimate.converged
        assert estimate.n_parameters == n_parameters
        assert estimate.loglik >= loglik - 0.01


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_bare_em_step_never_lowers_the_likelihood(variant):
    """The driver rejects every fall, so this takes the steps without it."""
    model, rng = model_of(variant), np.random.default_rng(0)
    weak = simulate(model, 150, strength=0.5)  # so that the restrictions bind
    ranks = np.where(rng.random(weak.ranks.shape) < 0.15, -1, weak.ranks)
    responses = pb.Responses.from_ranks(ranks, weak.categories)
    for strength in (3.0, 0.3, -1.0):
        class_probs = rng.dirichlet(np.ones(len(model.spec.classes)))
        tables = list(clear_tables(model.spec, strength).values())
        path = []
        for _ in range(60):
            loglik, class_probs, tables = em_step(model, responses, class_probs, tables)
            path.append(loglik)
        gains = np.diff(path[1:])  # the start need not meet the restrictions
        assert gains.min() > -1e-6  # what the barrier of a restricted M-step may cost
        assert gains.sum() > 0


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_driver_climbs_and_reports_the_likelihood_of_its_estimate(variant):
    model = model_of(variant)
    responses = simulate(model, 150, strength=0.8)
    em = EM(model.spec, responses.patterns)
    ascent = Ascent(em, starting_point(em, 1.0, np.random.default_rng(0)), 1e-7)
    at_start = ascent.loglik
    while not ascent.converged:
        ascent.advance(1)
    assert ascent.loglik > at_start + 1
    end = ascent.solution()
    by_hand = logliks(model.spec, responses.ranks, end.class_probs, end.item_probs).sum()
    assert end.loglik == pytest.approx(by_hand, abs=1e-6)


def test_acceleration_needs_far_fewer_steps_than_plain_em():
    model = model_of("saturated")
    em = EM(model.spec, simulate(model, 2000, strength=0.9).patterns)
    point = starting_point(em, 0.0, np.random.default_rng(0))
    ascent = Ascent(em, point, 1e-6)
    ascent.advance(5000)
    for _ in range(3 * ascent.iterations):
        loglik, counts = em.e_step(point)
        point = em.m_step(counts, point)
    assert loglik < ascent.loglik


def test_the_worked_isotonic_example():
    counts = np.array([50.0, 5, 20, 10])
    pool_violators(counts, 0)
    assert counts.tolist() == [50, 12.5, 12.5, 10]


def best_by_slsqp(counts, table_of, start, slack):
    def loss(x):
        return -(counts * np.log(np.maximum(table_of(x), 1e-12))).sum() / counts.sum()

    constraints = {"type": "ineq", "fun": lambda x: slack(table_of(x))}
    found = minimize(loss, start, method="SLSQP", constraints=constraints, tol=1e-13)
    assert slack(table_of(found.x)).min() > -1e-6
    return -found.fun * counts.sum()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(1, 60), min_size=2, max_size=6), st.integers(0, 5))
def test_pooling_is_the_constrained_maximum(counts, peak):
    counts, peak = np.array(counts, float), peak % len(counts)
    pooled = counts.copy()
    pool_violators(pooled, peak)
    signs = np.where(np.arange(len(counts) - 1) < peak, 1, -1)
    assert (np.diff(pooled) * signs >= -1e-12).all()
    best = best_by_slsqp(
        counts, lambda x: np.exp(x) / np.exp(x).sum(), 0 * counts, lambda p: np.diff(p) * signs
    )
    assert counts @ np.log(pooled / counts.sum()) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize(
    ("form", "monotone"),
    [("saturated", True), *((form, m) for form in ("acdm", "llm", "rrum") for m in (False, True))],
)
def test_the_gpdm_m_step_equals_a_general_optimiser(form, monotone, n):
    model = pb.GPDM(
        pd.DataFrame(1, ["x"], ["A", "B"]), form, monotone=monotone, categories=range(n)
    )
    em = EM(model.spec, model.simulate(5, seed=0).patterns)
    design = (
        np.eye(4) if form == "saturated" else np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]])
    )
    link, inverse = {"llm": (logit, expit), "rrum": (np.log, np.exp)}.get(
        form, (np.array, np.array)
    )

    def table_of(x):
        upper = inverse(design @ x.reshape(-1, n - 1))
        return np.column_stack([1 - upper.sum(axis=1), upper])

    def slack(table):
        tails = table[:, :0:-1].cumsum(axis=1)
        gains = (tails[[1, 2, 3, 3]] - tails[[0, 0, 1, 2]]).ravel()
        return np.r_[table.ravel(), gains if monotone else []]

    start = np.linalg.lstsq(design, link(np.full((4, n - 1), 1 / n)))[0].ravel()
    rng = np.random.default_rng(0)
    for _ in range(15):
        counts = rng.integers(1, 40, (4, n)) * (rng.random((4, n)) > 0.1) + 0.0
        current = starting_point(em, 0.5, rng)
        table = em.m_step(Point(np.ones(4), counts), current).items
        assert slack(table).min() >= 0
        assert (counts * np.log(table)).sum() >= best_by_slsqp(
            counts, table_of, start, slack
        ) - 1e-3


def test_the_result_counts_its_starts_and_repeats_with_a_seed():
    model = model_of("saturated")
    responses = simulate(model, 500)
    estimate = model.fit(responses, starts=5)
    assert (estimate.starts_at_best, len(estimate.start_logliks)) == (5, 5)
    assert "5 of 5 starts" in estimate.convergence
    again = model.fit(responses, starts=5, seed=estimate.seed, n_jobs=1)
    assert np.array_equal(again.item_probs, estimate.item_probs)


def test_a_fit_that_runs_out_of_iterations_says_so():
    model = model_of("saturated")
    with pytest.warns(pb.FitWarning, match="had not converged"):
        estimate = model.fit(simulate(model, 500, strength=0.5), max_iterations=2, seed=0)
    assert not estimate.converged
