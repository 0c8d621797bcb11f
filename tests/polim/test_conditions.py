import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import polybayes as pb
from polybayes.polim.conditions import CONDITIONS, ROW_CONDITIONS, margins
from polybayes.polim.evidence import bayes_factor, prior_mass


def manhattan(n):
    return np.abs(np.subtract.outer(range(n), range(n))).astype(float)


def by_definition(errors, delta):
    """Eq. 4 and 8, triple by triple."""
    found, n = [], len(errors)
    for f in errors, errors.T:
        triples = [
            (i, j, k) for i, j, k in product(range(n), repeat=3) if delta[i, j] < delta[i, k]
        ]
        found += [
            all(f[i, i] > f[i, j] for i, j in product(range(n), repeat=2) if i != j),
            all(f[i, j] > f[i, k] for i, j, k in triples if i <= min(j, k) or i >= max(j, k)),
            all(f[i, j] > f[i, k] for i, j, k in triples),
            all(f[i, i] > np.delete(f[i], i).sum() for i in range(n)),
        ]
    return found


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(2, 5), st.integers(0, 10**6), st.sampled_from([0.1, 0.5, 1.5]))
def test_conditions_follow_their_definitions(n, seed, noise):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0.5, 1.5, n).cumsum()
    delta = np.abs(places[:, None] - places)
    errors = np.exp(noise * rng.standard_normal((n, n)) - delta)
    errors /= errors.sum(axis=1, keepdims=True)
    assert (margins(errors[None], delta)[0] > 0).all(axis=0).tolist() == by_definition(
        errors, delta
    )


def test_the_papers_examples():
    delta = np.array([[0, 1, 3, 5], [1, 0, 2, 3], [3, 2, 0, 1], [5, 3, 1, 0]])
    f = np.array([[20, 18, 10, 5], [10, 40, 5, 8], [7, 8, 15, 4], [1, 2, 3, 4]])
    holds = pd.DataFrame(margins(f[None] / 100, delta)[0] > 0, list("abcd"), CONDITIONS)
    assert holds["half_monotonicity"].tolist() == [True, False, True, True]  # row b: 5 < 8
    assert holds["monotonicity"].tolist() == [True, False, False, True]
    worked = np.tile([2, 10, 100, 30, 15], (1, 5, 1)) / 157
    assert (margins(worked, manhattan(5))[0, 2, :4] > 0).tolist() == [True, True, False, True]


def test_results_apply_the_definitions(small, small_posterior):
    draws = small_posterior.parameter_draws()[1].reshape(-1, 6, 3, 3)
    holds = np.array([by_definition(table, manhattan(3)) for table in draws[:, 0]])
    assert np.allclose(small_posterior.conditions().loc["item1"], holds.mean(axis=0))
    jointly = (draws.diagonal(axis1=2, axis2=3) > 0.5).all(axis=(1, 2)).mean()
    assert small_posterior.conditions(by="model")["overall_error"].item() == jointly

    estimate = pb.PoLIM(small[0]).fit(small[1], seed=1)
    tables = estimate.item_probs.reshape(6, 3, 3).round(6)
    expected = [by_definition(table, manhattan(3)) for table in tables]
    assert estimate.conditions(strict=True).to_numpy().tolist() == expected
    by_level = estimate.conditions(by="level").groupby("item").all()
    assert by_level.equals(estimate.conditions())


def test_a_monotone_fits_ties_fail_only_when_strict(small):
    estimate = pb.PoLIM(small[0], monotone=True).fit(small[1], seed=1)
    assert estimate.conditions()["half_monotonicity"].all()
    assert not estimate.conditions(strict=True)["half_monotonicity"].all()


def test_any_metric(small_posterior):
    conditions = small_posterior.conditions
    hamming, usual = conditions("hamming"), conditions()
    assert np.array_equal(hamming["monotonicity"], hamming["modality"])
    assert conditions(lambda i, j: (i - j) ** 2).equals(usual)
    uneven = [[0, 1, 4], [1, 0, 3], [4, 3, 0]]
    assert conditions(uneven)["half_monotonicity"].equals(usual["half_monotonicity"])  # Prop. 1
    assert not conditions(uneven)["monotonicity"].equals(usual["monotonicity"])
    mixed = conditions({"item2": "hamming", "item3": uneven, "item4": lambda i, j: abs(i - j)})
    assert mixed.loc["item2"].equals(hamming.loc["item2"])
    assert mixed.loc["item3"].equals(conditions(uneven).loc["item3"])
    assert mixed.drop(["item2", "item3"]).equals(usual.drop(["item2", "item3"]))
    for bad in "euclid", np.ones((3, 3)), manhattan(4), np.triu(manhattan(3)), [[0], [1, 2]]:
        with pytest.raises(pb.InputError, match="metric"):
            conditions(bad)


@pytest.mark.parametrize("n", [1, 3, 9])
def test_flat_prior_mass_has_its_closed_form(n):
    for level in range(n + 1):
        exact = {
            "half_monotonicity": math.comb(n, level) / math.factorial(n + 1),
            "modality": 1 / (n + 1),
            "overall_error": 0.5**n,
        }
        for condition, expected in exact.items():
            found = prior_mass(condition, np.ones(n + 1), manhattan(n + 1), level)
            assert found == pytest.approx(expected, rel=1e-3, abs=0)


def test_prior_mass_under_other_priors_matches_counting():
    rng, shapes = np.random.default_rng(1), np.array([4.0, 1, 0.5, 2])
    rows = np.repeat(rng.dirichlet(shapes, 200_000)[:, None], 4, axis=1)
    counted = (margins(rows, manhattan(4)) > 0).mean(axis=0)
    for level, (k, condition) in product(range(4), enumerate(ROW_CONDITIONS)):
        found = prior_mass(condition, shapes, manhattan(4), level)
        assert found == pytest.approx(counted[level, k], abs=4 * math.sqrt(found / len(rows)))
    tilted = prior_mass("half_monotonicity", np.array([4.0, 1, 1, 1]), manhattan(4), 0)
    assert tilted == pytest.approx(0.141, abs=5e-4)


def test_bayes_factors_match_a_conjugate_posterior():
    """Twelve error-free items reveal the state, so the last one has independent Beta rows."""
    state = np.repeat([0, 1], 20)
    answers = pd.DataFrame({f"q{j}": state for j in range(12)})
    answers["last"] = np.repeat([0, 1, 0, 1], [12, 8, 7, 13])
    states = pd.DataFrame([[0] * 13, [1] * 13], columns=answers.columns)
    prior = pb.Prior(items={"last": [[3, 1], [2, 2]]})
    table = pb.PoLIM(states, prior=prior).sample(answers, seed=1).condition_bayes_factors()
    before = stats.beta.sf(0.5, 3, 1) * 0.5
    after = stats.beta.sf(0.5, 15, 9) * stats.beta.sf(0.5, 15, 9)
    row = table.loc["last", "modality"]
    assert row["prior"] == pytest.approx(before)
    assert 0.02 < row["mcse"] < 0.06
    exact = math.log(after / (1 - after) * (1 - before) / before)
    assert row["ln_bf"] == pytest.approx(exact, abs=3 * row["mcse"])
    assert table.loc[("q0", "modality"), ["method", "verdict"]].tolist() == [
        "lower bound",
        "supported",
    ]


def test_no_draws_on_one_side_give_a_bound():
    _, _, ln_bf, mcse, method, verdict = bayes_factor(np.zeros((4, 500), bool), 1000, 0.5)
    assert ln_bf == pytest.approx(math.log(3 / 1000), abs=0.01)  # the rule of three
    assert (method, verdict) == ("upper bound", "violated")
    assert math.isnan(mcse)
    assert bayes_factor(np.zeros((4, 500), bool), 1000, 1e-6)[-1] == "inconclusive"


def test_levels_show_where_an_item_fails(small, small_posterior):
    table = small_posterior.condition_bayes_factors(by="level")
    assert np.isfinite(table["ln_bf"]).all()
    whole = small_posterior.condition_bayes_factors()
    product_of_rows = table["prior"].groupby(["item", "condition"], sort=False).prod()
    assert np.allclose(product_of_rows, whole["prior"])
    assert np.allclose(whole["posterior"], small_posterior.conditions().iloc[:, :4].stack())
    truth = margins(small[1].item_probs.to_numpy().reshape(6, 3, 3), manhattan(3))[..., :4].ravel()
    assert (table["verdict"] == "violated").any()
    assert (truth[table["verdict"] == "violated"] < 0).all()


@pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
def test_a_monotone_posterior_has_no_bayes_factors(small):
    posterior = pb.PoLIM(small[0], monotone=True).sample(small[1], seed=1, draws=50, tune=50)
    assert (posterior.conditions()["half_monotonicity"] == 1).all()
    with pytest.raises(pb.InputError, match="monotone=False"):
        posterior.condition_bayes_factors()
