"""Tests of fit, and reliability, against enumeration, simulation and R."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import polybayes as pb
from polybayes.gpdm.association import tetrachoric
from polybayes.results.checks.margins import Margins
from tests.benchmarks.designs import diagnosis
from tests.gpdm.designs import simulated
from tests.variants import model_of, simulate

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


def with_gaps(responses, share, seed):
    gaps = np.random.default_rng(seed).random(responses.ranks.shape) < share
    return pb.Responses.from_ranks(np.where(gaps, -1, responses.ranks), responses.categories)


def every_pattern(spec, class_probs, item_probs):
    """All patterns, and their joint probabilities with each class."""
    ranks = np.array(list(itertools.product(*map(range, spec.n_categories))))
    table = spec.to_table(item_probs)[spec.rows]
    given = np.prod([table[j][:, ranks[:, j]].T for j in range(len(table))], axis=0)
    return ranks, given * class_probs


@pytest.fixture(scope="module")
def estimate():
    model, responses, _ = simulated("saturated", 1500, 1)
    return model.fit(responses, seed=1)


@pytest.mark.parametrize("tables", [False, True])
@pytest.mark.parametrize("variant", ["saturated", "polim"])
def test_the_margins_moments_equal_enumeration(variant, tables):
    model = model_of(variant)
    data = simulate(model, 100)
    spec, truth = model.spec, (data.class_probs.to_numpy(), data.item_probs.to_numpy())
    margins, (ranks, joint) = Margins(spec, data.patterns, tables), every_pattern(spec, *truth)
    terms = margins.values[
        np.arange(len(margins.item)), np.pad(ranks, ((0, 0), (0, 1)))[:, margins.item]
    ]
    values, p = terms[:, margins.first] * terms[:, margins.second], joint.sum(axis=1)
    np.testing.assert_allclose(margins.expected(*truth), p @ values, atol=1e-12)
    covariance = np.cov(values.T, aweights=p, bias=True) / 100
    np.testing.assert_allclose(margins.covariance(*truth), covariance, atol=1e-12)


def test_ecpe_has_the_indices_of_gdina_and_the_consistency_of_cdm(data):
    fit = pb.GPDM(data / "ecpe/q_matrix.csv").fit(data / "ecpe/responses.csv", seed=1)
    indices = fit.fit_indices()
    assert (round(indices["M2"], 2), indices["df"]) == (508.95, 325)
    rmsea = indices[["RMSEA2", "RMSEA2_lower", "RMSEA2_upper"]].round(4).tolist()
    assert rmsea == [0.0139, 0.0115, 0.0162]
    by_cdm = [0.8321, 0.8107, 0.8544, 0.6669]  # its Pc of the likeliest profile
    np.testing.assert_allclose(fit.reliability()["consistency"], by_cdm, atol=5e-4)


def test_m2_accepts_a_true_model_with_missing_answers_and_rejects_a_false_one(estimate):
    model, responses = estimate.model, with_gaps(estimate.responses, 0.3, 1)
    assert model.fit(responses, starts=1).fit_indices()["p"] > 0.01
    merged = pb.GPDM(pd.DataFrame({"all": 1}, model.items))
    assert merged.fit(responses, starts=1).fit_indices()["p"] < 1e-4


def test_g_squared_of_a_short_test_equals_enumeration():
    model, responses = diagnosis(2000, 7, 2)(None, 1)
    fit = model.fit(responses, seed=1)
    ranks, joint = every_pattern(fit.spec, fit.class_probs, fit.item_probs)
    seen = [(responses.ranks == row).all(axis=1).sum() for row in ranks]
    test = stats.power_divergence(seen, 2000 * joint.sum(axis=1), fit.n_parameters, lambda_=0)
    np.testing.assert_allclose(fit.fit_indices()[["G2", "G2_p"]], test, rtol=1e-6)
    assert np.isnan(fit.model.fit(with_gaps(responses, 0.1, 1), seed=1).fit_indices()["G2"])


def test_minimum_discrepancy_refuses_the_tests():
    states, responses = pb.simulate_polim(300, 8, 6, 3, seed=1)
    fit = pb.PoLIM(states).fit(responses, method="md")
    for test in (fit.fit_indices, fit.item_fit):
        with pytest.raises(pb.InputError, match="minimum discrepancy is biased"):
            test()


def test_item_fit_finds_the_item_with_a_wrong_attribute():
    model, responses, _ = simulated("saturated", 3000, 2)
    q_matrix = model.q_matrix.copy()
    assert not pb.GPDM(q_matrix).fit(responses, starts=1).item_fit()["misfit"].any()
    q_matrix.iloc[0] = np.roll(q_matrix.iloc[0], 1)
    table = pb.GPDM(q_matrix).fit(responses, starts=1).item_fit()
    assert table.index[table["misfit"]].tolist() == ["i0"] == [table["RMSD"].idxmax()]


def test_person_fit_flags_those_who_answer_at_random(estimate):
    assert estimate.person_fit()["misfit"].mean() < 0.05
    rng = np.random.default_rng(1)
    careless = pd.DataFrame(
        rng.integers(estimate.spec.n_categories, size=(300, 15)), columns=estimate.model.items
    )
    careless.iloc[0] = np.nan
    table = estimate.person_fit(careless)
    assert table["misfit"].mean() > 0.5
    assert table.loc[0, ["lz", "p"]].isna().all()


def test_dependent_items_are_found_and_combining_them_mends_the_fit(estimate, tmp_path):
    frame = estimate.responses.to_frame()
    copied = np.random.default_rng(1).random(len(frame)) < 0.5
    frame.loc[copied, "i5"] = frame.loc[copied, "i0"]
    responses, testlets = pb.read_responses(frame, verbose=False), {"both": ["i0", "i5"]}
    fit = estimate.model.fit(responses, starts=1)
    assert fit.local_dependence().query("dependent").index[0] == ("i0", "i5")
    mended = fit.model.combine(testlets).fit(responses.combine(testlets), starts=1)
    assert not mended.local_dependence()["dependent"].any()
    assert (mended.responses.ranks[:, 0] == frame["i0"] + frame["i5"]).all()
    loaded = pb.load(mended.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.classify(responses.combine(testlets)), mended.classify())
    pd.testing.assert_frame_equal(loaded.classify(frame), mended.classify())


def test_a_testlet_of_a_structure_has_the_sum_of_the_levels():
    states = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1], "c": [0, 0, 0, 1]})
    model = pb.PoLIM(states).combine({"ab": ["a", "b"]})
    assert model.states.to_dict("list") == {"ab": [0, 1, 2], "c": [0, 0, 1]}
    answers = pb.Responses.from_ranks(
        np.array([[1, -1, 0], [1, 1, 1]]), dict.fromkeys("abc", (0, 1))
    )
    assert answers.combine({"ab": ["a", "b"]}).ranks.tolist() == [[-1, 0], [2, 1]]
    for testlets, cause in [
        ({"x": ["a"]}, "two items or more"),
        ({"c": ["a", "b"]}, "new name"),
        ({"x": ["a", "b"], "y": ["b", "c"]}, "one testlet only"),
        ([["a", "b"]], "by a new name"),
    ]:
        with pytest.raises(pb.InputError, match=cause):
            answers.combine(testlets)


def test_consistency_is_the_agreement_of_two_sittings(estimate):
    model, tables = estimate.model, estimate.item_probs
    agreed = 0
    for place, share in enumerate(estimate.class_probs):
        one_class = {"class_probs": np.eye(8)[place], "item_probs": tables}
        sittings = [estimate.classify(model.simulate(2000, seed=s, **one_class)) for s in (1, 2)]
        first, second = (model.profiles.loc[own["profile"]].to_numpy() for own in sittings)
        agreed += (
            share * np.r_[(first == second).mean(axis=0), (first == second).all(axis=1).mean()]
        )
    np.testing.assert_allclose(estimate.reliability()["consistency"], agreed, atol=0.015)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5), st.floats(-0.7, 0.95))
def test_the_tetrachoric_correlation_inverts_the_bivariate_normal(h, k, rho):
    both = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf([h, k])
    shares = np.array([[stats.norm.cdf(h)], [stats.norm.cdf(k)], [both]])
    if min(both, *(shares[:2, 0] - both)) > 1e-4:
        assert tetrachoric(*shares)[0] == pytest.approx(rho, abs=2e-3)


def test_a_posterior_has_the_predictive_counterparts(estimate):
    posterior = estimate.model.sample(estimate.responses, chains=2, draws=50, seed=1)
    assert 0.05 < posterior.fit_indices()["predictive_p"] < 0.95
    assert 0.3 < posterior.item_fit()["predictive_p"].mean() < 0.7
    pd.testing.assert_frame_equal(posterior.reliability(), estimate.reliability(), atol=0.03)
    columns = ["estimate", "lower", "upper"]
    tables = [fit.attribute_correlations()[columns] for fit in (posterior, estimate)]
    pd.testing.assert_frame_equal(*tables, atol=0.06)
    phi = np.corrcoef(estimate.model.profiles.loc[estimate.responses.classes].T)[0, 1]
    assert estimate.attribute_correlations("phi")["estimate"].iloc[0] == pytest.approx(
        phi, abs=0.06
    )


@pytest.mark.study
@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("binary", [True, False])
def test_the_tests_hold_their_level(binary, missing):
    m2, items = [], []
    for seed in range(300):
        model, responses = (
            diagnosis(1000, 15, 3)(None, seed) if binary else simulated("saturated", 1000, seed)[:2]
        )
        fit = model.fit(with_gaps(responses, missing, seed), starts=1)
        m2.append(fit.fit_indices()["p"] < 0.05)
        items.append(fit.item_fit()["p"] < 0.05)
    print(f"\nM2 rejects {np.mean(m2):.3f} of true models, and X2 {np.mean(items):.3f} of items")
    assert 0.03 <= np.mean(m2) <= 0.08
    assert np.mean(items) <= 0.06


def stated_and_true_accuracy(model, responses, seed):
    fit = model.fit(responses, seed=seed)
    found, true = (
        model.profiles.loc[names].to_numpy()
        for names in (fit.classify()["profile"], responses.classes)
    )
    right = np.r_[(found == true).mean(axis=0), (found == true).all(axis=1).mean()]
    return *fit.accuracy()[["accuracy", "plug_in"]].to_numpy().T, right


def test_a_small_sample_does_not_overrate_its_accuracy():
    runs = []
    for seed in range(4):
        runs.append(stated_and_true_accuracy(*diagnosis(600, 20, 5)(None, seed), seed))
    stated, plug_in, true = np.mean(runs, axis=0)[:, -1]
    assert abs(stated - true) < 0.05 < 0.1 < plug_in - true


@pytest.mark.study
@pytest.mark.parametrize("size", [(300, 12, 3), (300, 20, 5), (1000, 20, 5), (3000, 12, 4)])
def test_stated_accuracy_is_near_the_truth(size):
    runs = [stated_and_true_accuracy(*diagnosis(*size)(None, seed), seed) for seed in range(10)]
    stated, plug_in, true = np.mean(runs, axis=0)
    print(f"\n{size}: stated {stated.round(2)}, true {true.round(2)}, plug-in {plug_in.round(2)}")
    assert np.abs(stated - true).max() < 0.05
