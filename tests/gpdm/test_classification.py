"""Accuracy, cautions, and every feature under a hierarchy or without the data."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.gpdm.designs import FORMS, Q, simulated


def test_estimated_accuracy_is_the_share_classified_rightly():
    model, truth, answers = simulated("saturated", 20_000, 1, missing=0.4)
    fit = model.fit(answers, seed=1, starts=1)
    found, accuracy = fit.classify(), fit.accuracy()
    true = model.profiles.loc[truth.classes].to_numpy()
    right = model.profiles.loc[found["profile"]].to_numpy() == true
    shares = [*right.mean(axis=0), right.all(axis=1).mean()]
    np.testing.assert_allclose(accuracy["accuracy"], shares, atol=0.012)
    marginal = ((found[list("abc")] > 0.5) == true).mean()
    np.testing.assert_allclose(accuracy["marginal"][:3], marginal, atol=0.012)
    assert accuracy["n_items"].tolist() == [7, 8, 7, 15]


@pytest.mark.parametrize(("n_items", "gap", "weak"), [(1, 0.7, 1), (3, 0.08, 1), (3, 0.6, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_a_barely_measured_attribute_is_marked_and_never_judged(n_items, gap, weak, seed):
    rng = np.random.default_rng(seed)
    answers, q_matrix = simulated("saturated", 2000, seed)[2], Q.assign(d=0)
    chance = 0.5 + gap * (rng.integers(2, size=2000) - 0.5)
    for j in range(n_items):
        answers[f"d{j}"], q_matrix.loc[f"d{j}"] = rng.binomial(1, chance), [0, 0, 0, 1]
    fit = pb.GPDM(q_matrix).fit(answers, seed=1, starts=2)
    assert fit.accuracy()["barely_measured"].tolist() == [0, 0, 0, weak, 0]
    assert ("barely measures 'd'" in repr(fit)) == weak
    assert (fit.feedback()["d"] == "undecided").all() == weak
    assert (fit.feedback()["note"] == "barely measured: d").all() == weak


def test_profiles_that_are_not_told_apart():
    model, _, answers = simulated("dina", 2000, 1)
    items = Q.index[(Q["b"] == 0) | (Q["a"] == 1)]  # b only ever comes with a
    fit = pb.GPDM(Q.loc[items], "dina").fit(answers[items], seed=1, starts=2)
    sets = fit.indistinguishable_profiles()
    assert sets["profiles"].to_dict() == {"none": "none; b", "c": "c; b + c"}
    assert (sets["differ_in"] == "b").all()
    assert (np.abs(sets["estimate"] - [0.3, 0.2]) < 3 * sets["sd"]).all()
    assert fit.prevalence()["note"].tolist() == ["", "not identified", ""]
    lacking = fit.feedback().query("a == 'not mastered'")
    assert (lacking["b"] == "undecided").all()
    assert (lacking["note"] == "not told apart: b").all()


def test_a_sound_fit_has_no_cautions(fitted, posterior):
    for result in (fitted(), posterior):
        assert result.cautions() == []
        assert result.indistinguishable_profiles().empty
        assert "Caution" not in repr(result)


def test_fitting_warns_of_grave_cautions():
    model, _, answers = simulated("saturated", 30, 1)
    with pytest.warns(pb.FitWarning, match="far more parameters"):
        model.fit(answers, seed=1, starts=1)


@pytest.mark.filterwarnings("ignore:The model has far more")
def test_one_class_of_pupils_is_too_few(tmp_path):
    model, _, answers = simulated("saturated", 30, 1)
    fit = model.fit(answers, seed=1, starts=1)
    assert fit.cautions(grave=True) == fit.cautions()[:1]
    assert "far more parameters" in fit.feedback_pages(tmp_path / "p.html").read_text("utf-8")


TABLES = ["item_effects", "guessing_and_slip", "reduced_effects", "monotonicity_violations"]
TABLES += ["indistinguishable_profiles", "class_probabilities", "prevalence"]


@pytest.mark.parametrize("kind", ["estimate", "posterior"])
def test_a_fit_saved_without_data(fitted, posterior, kind, tmp_path):
    result = fitted() if kind == "estimate" else posterior
    loaded = pb.load(result.save(tmp_path / "fit.nc", include_data=False))
    assert loaded.cautions() == result.cautions()
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, name)(), getattr(result, name)())
    pd.testing.assert_frame_equal(loaded.accuracy(), result.accuracy(), atol=0.015)
    few = result.responses.take(slice(20))
    pd.testing.assert_frame_equal(loaded.feedback(few), result.feedback(few))
    with pytest.raises(pb.InputError, match="saved without"):
        loaded.residuals()


@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_feature_under_a_hierarchy(form, monotone, tmp_path):
    model, truth, answers = simulated(form, 3000, 2, {"a": "c", "b": "c"}, missing=0.1)
    fit = model.replace(monotone=monotone).fit(answers, seed=1, starts=1)
    assert np.abs(fit.item_probs - truth.item_probs).mean() < 0.015
    assert len(fit.item_effects()) + 5 - 1 == fit.n_parameters
    assert all(getattr(fit, name)().iloc[:, 0].notna().all() for name in TABLES)
    assert not monotone or fit.monotonicity_violations().empty
    assert not fit.residuals().rejected
    right = (fit.classify()["profile"] == truth.classes.astype(str)).mean()
    assert fit.accuracy().loc["whole profile", "accuracy"] == pytest.approx(right, abs=0.03)
    assert fit.feedback().query("a == 'mastered' and c != 'mastered' and note == ''").empty
    if form == "acdm" or not monotone:
        assert fit.adjust_q_matrix(suspects=1).suggestions.empty


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Not converged")
def test_a_posterior_under_a_hierarchy(fitted):
    fit = fitted("llm", ("c", "a"))
    posterior = fit.model.sample(fit.responses, seed=1, chains=2, draws=150)
    for name in ["item_effects", "guessing_and_slip", "reduced_effects", "prevalence"]:
        ours, theirs = getattr(posterior, name)(), getattr(fit, name)()
        assert ((ours["estimate"] - theirs["estimate"]).abs() / ours["sd"]).mean() < 0.4
    assert not posterior.residuals().rejected
    assert pb.agreement(fit, posterior).identical_profiles > 0.97
    pd.testing.assert_frame_equal(posterior.accuracy(), fit.accuracy(), atol=0.01)
