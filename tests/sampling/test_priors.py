"""What the default priors do to estimates, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polybayes as pb
from tests.sampling.chains import gibbs_draws


def balanced_q_matrix(n_attributes, extra=()):
    """Each attribute has two items to itself and shares one with the next."""
    single = np.eye(n_attributes, dtype=int)
    return pd.DataFrame(np.vstack([single, single, single + np.roll(single, 1, axis=1), *extra]))


def labelled(q_matrix):
    return q_matrix.rename(index="item{}".format, columns="A{}".format)


def binary(success):
    return np.column_stack([1 - success, success])


def prevalence_error(seed):
    """8 attributes that correlate 0.5, each mastered by 82%; 24 items; 500 respondents."""
    rng, model = np.random.default_rng(seed), pb.GPDM(labelled(balanced_q_matrix(8)))
    abilities = np.sqrt(0.5) * (rng.normal(size=(200_000, 8)) + rng.normal(size=(200_000, 1)))
    profiles = (abilities > stats.norm.ppf(0.18)) @ 2 ** np.arange(8)
    tables = {item.name: binary(0.2 + 0.6 * item.heights) for item in model.spec.items}
    class_probs = np.bincount(profiles, minlength=256) / len(profiles)
    responses = model.simulate(500, class_probs=class_probs, item_probs=tables, seed=rng)
    drawn = gibbs_draws(model.spec, responses, rng, 200, 10)[0]
    return drawn.mean(axis=0) @ model.profiles.to_numpy() - 0.82


def test_prevalence_is_not_pulled_towards_a_half():
    assert abs(np.mean([prevalence_error(seed) for seed in range(2)])) < 0.04


@pytest.mark.study
def test_prevalence_over_twenty_data_sets():
    errors = np.array([prevalence_error(seed) for seed in range(20)])
    print(
        f"\nprevalence: mean error {errors.mean():.4f}, mean absolute {np.abs(errors).mean():.4f}"
    )
    assert np.abs(errors).mean() < 0.04


def test_errors_are_not_inflated_among_a_thousand_even_states():
    rng = np.random.default_rng(0)
    states = np.unique(rng.integers(4, size=(1100, 10)), axis=0)[rng.permutation(1090)[:1000]]
    model = pb.PoLIM(pd.DataFrame(states).rename(columns="item{}".format))
    tables = np.broadcast_to(0.05 + 0.8 * np.eye(4), (10, 4, 4))
    responses = model.simulate(2000, class_probs=np.full(1000, 1e-3), item_probs=tables, seed=0)
    drawn = gibbs_draws(model.spec, responses, rng, 200, 2)[1].mean(axis=0)
    fitted = model.fit(responses, starts=1).item_probs
    bayes, em = (np.einsum("jii->ji", p.reshape(10, 4, 4)).mean() for p in (drawn, fitted))
    print(f"\nmean diagonal: posterior {bayes:.4f}, EM {em:.4f}")
    assert bayes == pytest.approx(em, abs=0.015)


def focal_item_study(n_attributes, truth, monotone, replications, prior=None):
    """A saturated fit of 500 respondents, with one item that needs the first few of 5 attributes.

    Returns the coverage of 95% intervals for that item and for the others, and the mean
    estimate of its groups that lack exactly one attribute.
    """
    needs = (np.arange(5) < n_attributes).astype(int)
    q_matrix = labelled(balanced_q_matrix(5, [np.eye(5, dtype=int), needs]))
    model, rng = pb.GPDM(q_matrix, monotone=monotone, prior=prior), np.random.default_rng(1)
    spec, heights = model.spec, model.spec.items[-1].heights
    tables = {item.name: binary(0.2 + 0.6 * item.heights) for item in spec.items}
    success = {"dina": 0.2 + 0.6 * (heights == 1), "useless": 0.2 + 0 * heights}
    success["dino"] = 0.2 + 0.6 * (heights > 0)
    tables[spec.names[-1]] = binary(success.get(truth, 0.2 + 0.6 * heights))
    covered, estimates, focal = [], [], spec.item_cells(len(spec.items) - 1)
    for _ in range(replications):
        data = model.simulate(500, class_probs=np.full(32, 1 / 32), item_probs=tables, seed=rng)
        cells = gibbs_draws(spec, data, rng, 300, 3)[1]
        lower, upper = np.quantile(cells, [0.025, 0.975], axis=0)
        covered.append((lower <= data.item_probs) & (data.item_probs <= upper))
        lacks_one = np.isclose(heights, 1 - 1 / n_attributes)
        estimates.append(cells[:, focal].mean(axis=0)[1::2][lacks_one].mean())
    coverage = np.mean(covered, axis=0)
    return coverage[focal].mean(), coverage[: focal.start].mean(), np.mean(estimates)


def test_intervals_cover_a_dina_item_with_four_attributes():
    focal, others, _ = focal_item_study(4, "dina", False, 12)
    assert min(focal, others) > 0.9


@pytest.mark.parametrize("truth", ["dina", "useless"])
def test_monotone_groups_stay_close_to_tied(truth):
    # A Dirichlet truncated to monotone tables gives 0.33 for the DINA item.
    assert focal_item_study(4, truth, True, 15)[2] < 0.26


@pytest.mark.study
@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("n", [3, 4, 5])
@pytest.mark.parametrize("truth", ["dina", "dino", "useless", "additive"])
def test_coverage_and_ties(truth, n, monotone):
    focal, others, estimate = focal_item_study(n, truth, monotone, 60)
    print(f"\n{truth} {n} {monotone=}: coverage {focal:.3f}, others {others:.3f}, {estimate=:.3f}")
    assert others > 0.92
    assert monotone or focal > 0.92
