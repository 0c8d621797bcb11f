import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.gpdm.simulation import balanced_q_matrix
from tests.gpdm.designs import Q, simulated


def test_correlations_match_pandas_and_a_large_simulation():
    model, _, answers = simulated("saturated", 800, 1, missing=0.3)
    fit = model.fit(answers, seed=1, starts=1)
    residuals = fit.residuals()
    pairs, present = residuals.pairs, answers.notna().astype(int)
    np.testing.assert_allclose(pairs["observed"], answers.corr().stack()[pairs.index])
    np.testing.assert_array_equal(pairs["n"], (present.T @ present).stack()[pairs.index])
    many = fit.simulate(400_000, seed=1).ranks
    upper = np.triu_indices(len(Q), 1)
    np.testing.assert_allclose(pairs["expected"], np.corrcoef(many.T)[upper], atol=0.006)
    samples = [np.corrcoef(part.T)[upper] for part in np.split(many, 1000)]
    ratios = pairs["se"] * np.sqrt(pairs["n"] / 400) / np.std(samples, axis=0)
    assert ratios.mean() == pytest.approx(1, abs=0.01)
    assert ratios.between(0.92, 1.08).all()

    fisher = np.arctanh(pairs["observed"]) - np.arctanh(pairs["expected"])
    np.testing.assert_allclose(pairs["paper_z"], fisher * np.sqrt(pairs["n"] - 3))
    plain = (pairs["observed"] - pairs["expected"]) / pairs["se"]
    np.testing.assert_allclose(pairs["z"], plain, rtol=0.03)
    own = pairs.query("item == 'i7' or other == 'i7'")["z"]
    assert residuals.items.loc["i7", "sr"] == pytest.approx(np.sqrt((own**2).sum() / 14))
    assert residuals.sr == pytest.approx(np.sqrt((residuals.items["sr"] ** 2).mean()))


def rare(low, high, n):
    def design(seed):
        model = pb.GPDM(Q, "dina", categories=[0, 1])
        tables = [[[1 - low, low], [1 - high, high]]] * len(Q)
        return model, model.simulate(n, class_probs=np.full(8, 1 / 8), item_probs=tables, seed=seed)

    return design


def paper(seed):
    q_matrix, responses = pb.simulate_gpdm(500, seed=seed)
    return pb.GPDM(q_matrix), responses


DESIGNS = {
    "paper": paper,
    "half missing": lambda seed: simulated("dina", 500, seed, missing=0.5)[::2],
    "rates near 0.07": rare(0.03, 0.14, 500),
    "rates near 0.02": rare(0.01, 0.04, 500),
}


@pytest.mark.parametrize(
    "runs", [pytest.param(60, marks=pytest.mark.slow), pytest.param(1000, marks=pytest.mark.study)]
)
@pytest.mark.parametrize("design", DESIGNS)
def test_a_true_model_is_rejected_in_at_most_5_percent_of_runs(design, runs):
    outcomes = []
    for seed in range(runs):
        model, responses = DESIGNS[design](seed)
        found = model.fit(responses, seed=seed, starts=1, tolerance=1e-3).residuals()
        outcomes.append([found.rejected, found.max_paper_z > found.critical_z])
    ours, papers = np.mean(outcomes, axis=0)
    print(f"{design}: {ours:.3f}, by the paper's z {papers:.3f}")
    assert ours <= 0.05


def test_dependent_items_are_rejected():
    model, _, answers = simulated("saturated", 1000, 2)
    answers.loc[:300, "i5"] = answers.loc[:300, "i0"]
    residuals = model.fit(answers, seed=1, starts=1).residuals()
    assert residuals.rejected
    assert residuals.pairs["z"].idxmax() == ("i0", "i5")
    assert residuals.hit_item in ("i0", "i5")
    assert f"item '{residuals.hit_item}'" in repr(residuals)
    assert residuals.pairs["misfit"].equals(residuals.pairs["p_value"] < 0.05)


def test_pairs_without_a_correlation_are_skipped_and_listed():
    model, _, answers = simulated("saturated", 600, 3)
    answers.loc[:299, "i0"] = answers.loc[300:, "i1"] = answers.loc[302:, "i2"] = np.nan
    answers.loc[:299, "i3"] = 1
    residuals = model.fit(answers, seed=1, starts=1).residuals()
    assert residuals.skipped["reason"].to_dict() == {
        ("i0", "i1"): "nobody answered both",
        ("i0", "i2"): "fewer than 4 answered both",
        ("i1", "i3"): "one is constant among those who answered both",
    }
    assert len(residuals.pairs) == 105 - 3
    assert residuals.pairs.notna().all(axis=None)
    assert residuals.items.loc["i0", "pairs"] == 12


@pytest.mark.parametrize("n_items", [1, 2])
def test_no_pair_at_all(n_items):
    answers = pd.DataFrame({"x": [0, 1, None, None] * 20, "y": [None, None, 0, 1] * 20})
    answers = answers.iloc[:, :n_items]
    fit = pb.GPDM(pd.DataFrame({"skill": 1}, answers.columns)).fit(answers, seed=1)
    residuals = fit.residuals()
    assert (residuals.rejected, residuals.hit_item) == (False, None)
    assert "No pair" in repr(residuals)
    assert fit.adjust_q_matrix().suggestions.empty


def test_a_posterior_has_the_residuals_of_the_estimate(fitted, posterior):
    ours, theirs = posterior.residuals(), fitted().residuals()
    np.testing.assert_allclose(ours.pairs["z"], theirs.pairs["z"], atol=0.5)
    assert not ours.rejected


@pytest.mark.parametrize(
    ("item", "wrong", "right"),
    [("i9", [1, 0, 0], "a + b"), ("i4", [0, 0, 1], "b"), ("i10", [0, 1, 0], "a + c")],
)
@pytest.mark.parametrize("form", ["saturated", "dina"])
def test_one_wrong_q_vector_is_found_and_corrected(form, item, wrong, right):
    model, _, answers = simulated(form, 1500, 4, missing=0.1)
    q_matrix = Q.copy()
    q_matrix.loc[item] = wrong
    fit = model.replace(q_matrix=q_matrix).fit(answers, seed=1, starts=2)
    adjustment = fit.adjust_q_matrix()
    assert adjustment.suggestions[["item", "suggested"]].to_numpy().tolist() == [[item, right]]
    np.testing.assert_array_equal(adjustment.q_matrix, Q)
    np.testing.assert_array_equal(fit.model.q_matrix, q_matrix)
    step, refit = adjustment.suggestions.loc[1], model.fit(answers, seed=1, starts=2)
    assert step["sr_after"] == pytest.approx(refit.residuals().sr, abs=0.01)
    assert step["bic_gain"] == pytest.approx(fit.bic - refit.bic, abs=0.1)
    assert not adjustment.residuals.rejected
    assert f"item '{item}'" in repr(adjustment)


def test_two_wrong_q_vectors_and_the_limits_of_the_search():
    model, _, answers = simulated("saturated", 1500, 5)
    q_matrix = Q.copy()
    q_matrix.loc[["i1", "i14"]] = [[1, 0, 0], [1, 1, 0]]
    fit = model.replace(q_matrix=q_matrix).fit(answers, seed=1, starts=2)
    np.testing.assert_array_equal(fit.adjust_q_matrix().q_matrix, Q)
    assert len(fit.adjust_q_matrix(max_changes=1).suggestions) == 1
    assert set(fit.adjust_q_matrix("i14").candidates["item"]) == {"i14"}
    with pytest.raises(pb.InputError, match="i99"):
        fit.adjust_q_matrix(["i99"])


def test_a_right_q_matrix_gets_no_suggestion(fitted):
    adjustment = fitted().adjust_q_matrix()
    assert adjustment.suggestions.empty
    assert "none" in repr(adjustment)


@pytest.mark.study
def test_adjustment_in_the_papers_design():
    rng, right, outcomes = np.random.default_rng(1), balanced_q_matrix(20), []
    for _ in range(40):
        responses, wrong = pb.simulate_gpdm(1000, seed=rng).responses, right.copy()
        row = rng.integers(20)
        has, lacks = (rng.choice(np.flatnonzero(right.iloc[row] == v)) for v in (1, 0))
        wrong.iloc[row, [has, lacks]] = [0, 1]
        fits = (pb.GPDM(q_matrix).fit(responses, seed=rng) for q_matrix in (wrong, right))
        outcomes.append(
            [(f.adjust_q_matrix(n_jobs=1).q_matrix == right).all(axis=None) for f in fits]
        )
    corrected, left_alone = np.mean(outcomes, axis=0)
    print(f"corrected {corrected:.3f}, left alone {left_alone:.3f}")
    assert corrected >= 0.85
    assert left_alone >= 0.95
