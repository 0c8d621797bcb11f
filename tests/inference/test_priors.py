"""What the default priors do to estimates, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polybayes as pb
from tests.inference.chains import gibbs_draws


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
    tables = {item.name: binary(0.2 + 0.6 * item.relative_levels) for item in model.spec.items}
    class_probs = np.bincount(profiles, minlength=256) / len(profiles)
    responses = model.simulate(500, class_probs=class_probs, item_probs=tables, seed=rng)
    drawn = gibbs_draws(model.spec, responses, rng, 200, 2)[0]
    return drawn.mean(axis=0) @ model.profiles.to_numpy() - 0.82


@pytest.mark.slow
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
    drawn = gibbs_draws(model.spec, responses, rng, 200, 1)[1].mean(axis=0)
    fitted = model.fit(responses, starts=1).item_probs
    bayes, em = (np.einsum("jii->ji", p.reshape(10, 4, 4)).mean() for p in (drawn, fitted))
    print(f"\nmean diagonal: posterior {bayes:.4f}, EM {em:.4f}")
    assert bayes == pytest.approx(em, abs=0.015)


def focal_item_study(n_attributes, truth, monotone, replications, prior=None):
    """A saturated fit of 500 respondents, with one item that needs the first few of 5 attributes.

    Returns the coverage of 95% intervals for that item and for the others, the mean
    estimate of its groups that lack exactly one attribute, and its probabilities' RMSE.
    """
    needs = (np.arange(5) < n_attributes).astype(int)
    q_matrix = labelled(balanced_q_matrix(5, [np.eye(5, dtype=int), needs]))
    model, rng = pb.GPDM(q_matrix, monotone=monotone, prior=prior), np.random.default_rng(1)
    spec, relative_levels = model.spec, model.spec.items[-1].relative_levels
    tables = {item.name: binary(0.2 + 0.6 * item.relative_levels) for item in spec.items}
    success = {"dina": 0.2 + 0.6 * (relative_levels == 1), "useless": 0.2 + 0 * relative_levels}
    success["dino"] = 0.2 + 0.6 * (relative_levels > 0)
    success["backward"] = 0.8 - 0.6 * relative_levels
    tables[spec.names[-1]] = binary(success.get(truth, 0.2 + 0.6 * relative_levels))
    covered, estimates, errors, focal = [], [], [], spec.item_cells(len(spec.items) - 1)
    for _ in range(replications):
        data = model.simulate(500, class_probs=np.full(32, 1 / 32), item_probs=tables, seed=rng)
        # Restricted rows move slowly, and a short chain would give too narrow intervals.
        cells = gibbs_draws(spec, data, rng, 300, 6 if monotone else 1)[1]
        lower, upper = np.quantile(cells, [0.025, 0.975], axis=0)
        covered.append((lower <= data.item_probs) & (data.item_probs <= upper))
        errors.append((cells.mean(axis=0) - data.item_probs.to_numpy())[focal])
        lacks_one = np.isclose(relative_levels, 1 - 1 / n_attributes)
        estimates.append(cells[:, focal].mean(axis=0)[1::2][lacks_one].mean())
    coverage = np.mean(covered, axis=0)
    rmse = np.sqrt(np.mean(np.square(errors)))
    return coverage[focal].mean(), coverage[: focal.start].mean(), np.mean(estimates), rmse


@pytest.mark.slow
def test_intervals_cover_a_dina_item_with_four_attributes():
    focal, others, *_ = focal_item_study(4, "dina", False, 12)
    assert min(focal, others) > 0.9


@pytest.mark.parametrize("truth", ["dina", "useless"])
@pytest.mark.slow
def test_monotone_groups_stay_close_to_tied(truth):
    # A Dirichlet truncated to monotone tables gives 0.33 for the DINA item.
    assert focal_item_study(4, truth, True, 15)[2] < 0.26


@pytest.mark.study
@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("n", [3, 4, 5])
@pytest.mark.parametrize("truth", ["dina", "dino", "useless", "additive"])
def test_coverage_and_ties(truth, n, monotone):
    focal, others, estimate, _ = focal_item_study(n, truth, monotone, 60)
    print(f"\n{truth} {n} {monotone=}: coverage {focal:.3f}, others {others:.3f}, {estimate=:.3f}")
    assert others > 0.92
    assert focal > (0.85 if monotone else 0.92)


def many_attributes_study(population, replications):
    """10 attributes with thresholds from -1 to 1; 30 additive items; 500 respondents.

    Returns the prevalences' mean absolute error, and the coverage of their 95% intervals.
    """
    rng, model = np.random.default_rng(1), pb.GPDM(labelled(balanced_q_matrix(10)))
    factors = rng.normal(size=(400_000, 2))[:, [0] * 5 + [int(population == "two clusters")] * 5]
    correlation = 0.0 if population == "independent" else 0.7
    abilities = correlation**0.5 * factors + (1 - correlation) ** 0.5 * rng.normal(
        size=factors.shape
    )
    mastery = abilities > np.linspace(-1, 1, 10)
    if population == "hierarchy":  # two chains of five, of which the model is not told
        mastery = np.logical_and.accumulate(mastery.reshape(-1, 2, 5), axis=2).reshape(-1, 10)
    class_probs = np.bincount(mastery @ 2 ** np.arange(10), minlength=1024) / len(mastery)
    tables = {item.name: binary(0.2 + 0.6 * item.relative_levels) for item in model.spec.items}
    errors, covered = [], []
    for _ in range(replications):
        data = model.simulate(500, class_probs=class_probs, item_probs=tables, seed=rng)
        drawn = gibbs_draws(model.spec, data, rng, 120, 1, "ridge")[0] @ model.profiles.to_numpy()
        lower, upper = np.quantile(drawn, [0.025, 0.975], axis=0)
        errors.append(drawn.mean(axis=0) - mastery.mean(axis=0))
        covered.append((lower <= mastery.mean(axis=0)) & (mastery.mean(axis=0) <= upper))
    return np.abs(errors).mean(), np.mean(covered)


@pytest.mark.study
@pytest.mark.parametrize("population", ["correlated", "independent", "two clusters", "hierarchy"])
def test_prevalences_of_ten_attributes(population):
    error, coverage = many_attributes_study(population, 12)
    print(f"\n{population}: mean absolute error {error:.3f}, coverage {coverage:.3f}")
    assert coverage >= 0.9
    assert error <= 0.04 or population != "correlated"


@pytest.mark.study
@pytest.mark.parametrize(
    ("truth", "n"), [("dina", 4), ("dino", 4), ("additive", 4), ("backward", 1)]
)
def test_the_item_curves(truth, n):
    coverage, _, _, rmse = focal_item_study(n, truth, False, 60 if truth == "backward" else 25)
    print(f"\n{truth} {n}: RMSE {rmse:.3f}, coverage {coverage:.3f}")
    assert rmse <= 0.07
    assert coverage >= 0.9
