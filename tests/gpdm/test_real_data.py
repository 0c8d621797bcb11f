"""Reference values are from R's GDINA 2.11, except pisa2000's, which is the best known."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb

LINEAR = ("lexical", "cohesive", "morphosyntactic")


@pytest.mark.parametrize(
    ("name", "form", "options", "n_parameters", "loglik"),
    [
        ("ecpe", "saturated", {}, 81, -42738.560),
        ("ecpe", "saturated", {"monotone": True}, 81, -42739.772),
        ("ecpe", "saturated", {"hierarchy": LINEAR}, 68, -42751.315),
        ("ecpe", "dina", {}, 63, -42841.491),
        ("ecpe", "dino", {}, 63, -42920.373),
        ("ecpe", "acdm", {}, 72, -42745.547),
        ("ecpe", "llm", {}, 72, -42744.819),
        ("ecpe", "rrum", {}, 72, -42745.704),
        ("fraction", "dina", {}, 97, -4402.288),
        ("graded20", "saturated", {}, 273, -24825.773),
        ("pisa2000", "saturated", {}, 197, -16263.3),
    ],
)
def test_reference_likelihoods(real, name, form, options, n_parameters, loglik):
    fit = real(name, form, **options)
    assert fit.converged
    assert fit.n_parameters == n_parameters
    assert loglik - 0.01 <= fit.loglik < loglik + 5
    assert not fit.cautions(grave=True)


def test_ecpe_items_and_errors(real, data):
    fit, ours = real("ecpe"), []
    reference = pd.read_csv(data / "ecpe" / "gdina_items.csv", dtype={"group": str})
    table = fit.item_probabilities().xs(1, level="category")
    for item, digits in zip(reference["item"], reference["group"], strict=True):
        needed = fit.model.q_matrix.columns[fit.model.q_matrix.loc[item] == 1]
        label = " + ".join(name for name, has in zip(needed, digits, strict=True) if has == "1")
        ours.append(table.loc[item, label or "none"])
    ours, firm = pd.DataFrame(ours).reset_index(drop=True), reference["se_opg"] < 0.03
    assert firm.sum() > 55
    np.testing.assert_allclose(ours["estimate"][firm], reference["p_correct"][firm], atol=0.001)
    np.testing.assert_allclose(ours["sd"][firm], reference["se_opg"][firm], rtol=0.1)


def test_ecpe_classification_and_residuals(real):
    fit = real("ecpe")
    np.testing.assert_allclose(fit.prevalence()["estimate"], [0.3798, 0.5598, 0.6703], atol=1e-4)
    accuracy = fit.accuracy()
    np.testing.assert_allclose(accuracy["plug_in"], [0.8985, 0.8567, 0.9166, 0.7554], atol=1e-4)
    assert not accuracy["barely_measured"].any()
    residuals = fit.residuals()
    assert residuals.srmsr == pytest.approx(0.0316, abs=1e-4)
    # GDINA simulates its expected correlations, so its z has a Monte Carlo error.
    assert residuals.max_paper_z == pytest.approx(6.20, abs=0.1)
    assert residuals.rejected
    assert len(fit.monotonicity_violations()) > 0
    assert real("ecpe", monotone=True).monotonicity_violations().empty


def test_fraction_has_58_sets_of_profiles(real):
    fit = real("fraction", "dina")
    sets, classes = fit.indistinguishable_profiles(), fit.class_probabilities()
    assert 256 - (sets["n_profiles"] - 1).sum() == 58
    totals = classes.groupby("same_as")["estimate"].sum()
    np.testing.assert_allclose(totals[sets.index], sets["estimate"])
    assert classes.loc[classes["same_as"] != "", "sd"].isna().all()
    assert sets.loc["none", "sd"] > 0
    assert "58 sets of the 256 profiles" in repr(fit)


def test_the_papers_analysis_on_pisa2000(real):
    fits = {form: real("pisa2000", form) for form in ("saturated", "dina", "dino")}
    gpdm = fits["saturated"]
    ranking = pb.compare(fits)
    assert ranking["aic"].idxmin() == ranking["bic"].idxmin() == "saturated"
    for form in ("dina", "dino"):
        assert fits[form].residuals(0.01).rejected
        assert fits[form].residuals().sr > 1.5 * gpdm.residuals().sr
    gdina = pb.GPDM(gpdm.model.q_matrix).fit(gpdm.responses.dichotomize(), seed=1)
    agreement = pb.agreement(gpdm, gdina)
    assert 0.5 < agreement.identical_profiles < 0.9
    assert agreement.attributes["kappa"].between(0.5, 0.95).all()


def math_exam(data, form, **options):
    responses = pb.read_responses(data / "math_exam" / "responses.csv", verbose=False)
    return pb.GPDM(data / "math_exam" / "q_matrix.csv", form).fit(responses, seed=1, **options)


@pytest.mark.slow
def test_math_exam_under_pdina(data):
    fit = math_exam(data, "dina", starts=1)
    assert fit.converged
    assert not fit.cautions(grave=True)
    assert fit.guessing_and_slip().xs("item1").index.unique("category").tolist() == [4]
    assert fit.accuracy().loc[["Inequality", "Calculation"], "barely_measured"].tolist() == [1, 0]


@pytest.mark.filterwarnings("ignore:The model has far more")
def test_math_exam_saturated_says_that_it_has_too_many_parameters(data):
    fit = math_exam(data, "saturated", starts=1, tolerance=5.0)
    assert "far more parameters than the data support, 2,987 for 4,209" in fit.cautions()[0]
    assert len(fit.cautions(grave=True)) == 1


@pytest.mark.parametrize(
    "tolerance",
    [pytest.param(0.5, marks=pytest.mark.slow), pytest.param(1e-5, marks=pytest.mark.study)],
)
def test_math_exam_under_pacdm(data, tolerance):
    fit = math_exam(data, "acdm", starts=1, tolerance=tolerance)
    assert fit.converged
    assert not fit.cautions(grave=True)
    assert fit.loglik > math_exam(data, "dina", starts=1).loglik + 500
    assert fit.item_probs.min() >= 0
    assert len(fit.item_effects()) == 256
    assert "2,048 profiles" in " ".join(fit.cautions())
