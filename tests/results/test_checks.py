import arviz as az
import numpy as np
import pytest

import polybayes as pb
from tests.variants import Q_MATRIX, logliks, model_of, simulate

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


def test_loo_equals_arviz_on_the_full_table(posterior):
    idata = pb.Posterior(
        posterior.model, posterior.responses, 0, posterior.idata.copy()
    ).add_log_likelihood()
    first = [draws[0] for draws in posterior.parameter_draws()]
    table = idata["log_likelihood"]["responses"]
    np.testing.assert_allclose(
        table[0, 0], logliks(posterior.spec, posterior.responses.ranks, *first), atol=1e-9
    )
    idata["log_likelihood"] = table.drop_isel(respondent=5).to_dataset()  # no answers, no tail
    r_eff = min(posterior.diagnostics["ess_bulk"].mean() / table[..., 0].size, 1)
    ours, theirs = posterior.loo(), az.loo(idata, pointwise=True, reff=r_eff)
    assert (ours.elpd, ours.p) == pytest.approx((theirs.elpd, theirs.p))
    assert ours.se == pytest.approx(theirs.se, rel=0.05)
    np.testing.assert_allclose(np.delete(ours.pareto_k.values, 5), theirs.pareto_k)
    assert list(ours.elpd_i["respondent"]) == list(posterior.responses.index)


def test_compare_prefers_the_true_model_and_refuses_other_data(fitted, estimate, posterior):
    model, responses = fitted
    wrong = model.replace(q_matrix=Q_MATRIX.iloc[[0, 1, 3, 2, 5, 4, 6, 7]].set_axis(Q_MATRIX.index))
    table = pb.compare(
        {"wrong": wrong.sample(responses, draws=200, sweeps=5, seed=0), "true": posterior}
    )
    assert list(table.index) == ["true", "wrong"]
    assert table.loc["wrong", "elpd_diff"] < -3 * table.loc["wrong", "dse"]
    table = pb.compare({"wrong": wrong.fit(responses, seed=0), "true": estimate})
    assert list(table.index) == ["true", "wrong"]
    assert table.loc["true", "bic"] == pytest.approx(-2 * estimate.loglik + 31 * np.log(299))
    for other in (responses.take(slice(1, None)), responses.merge("i1", [1, 2])):
        with pytest.raises(pb.InputError, match="different data"):
            pb.compare({"a": estimate, "b": model.fit(other, seed=0)})
    with pytest.raises(pb.InputError, match="all posteriors or all estimates"):
        pb.compare({"a": estimate, "b": posterior})


def test_predictive_checks_pass_a_true_model(result):
    checks, frame = result.predictive_checks(replications=200), result.responses.to_frame()
    assert not any(
        t["misfit"].any() for t in (checks.categories, checks.total_scores, checks.pairs)
    )
    assert checks.pairs.loc[("i0", "i2"), "observed"] == pytest.approx(
        frame["i0__reversed"].corr(frame["i2"])
    )
    shares = frame["i1"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(checks.categories.loc["i1", "observed"], shares)
    totals = (frame - 1).sum(axis=1)
    assert checks.total_scores.loc[4, "observed"] == (totals == 4).sum()
    assert checks.total_scores["expected"].sum() == pytest.approx(299)  # one answered nothing


def test_predictive_checks_find_dependent_items():
    model = model_of("saturated")
    frame = simulate(model, 1000, strength=1.5).to_frame()
    frame["i3"] = frame["i3"].where(np.arange(1000) % 2 == 0, frame["i2"])
    pairs = model.fit(frame, seed=0).predictive_checks().pairs
    assert (pairs["observed"] - pairs["expected"]).idxmax() in {
        ("i2", "i3"),
        ("i1", "i3"),
        ("i3", "i5"),
    }
    assert pairs["misfit"].any()


def test_prior_predictive_shares_have_their_closed_form():
    model = model_of("polim")
    checks = model.prior_predictive_checks(simulate(model, 100), replications=1000, seed=0)
    # Item a has levels 0, 1, 2, 1, 2, and a row's prior mean is 5/7 on its level and 1/7 off.
    np.testing.assert_allclose(
        checks.categories.loc["a", "expected"], np.array([9, 13, 13]) / 35, atol=0.02
    )


def test_sensitivity_finds_a_prior_that_dominates_one_item():
    model = model_of("saturated", prior=pb.Prior(items={"i2": [[150, 150], [150, 150]]}))
    table = model.sample(simulate(model, 600), seed=0, draws=500).prior_sensitivity()
    assert list(table["subject"][:2]) == ["i2", "i2"]
    assert list(table["diagnosis"][:2]) == ["prior and data conflict"] * 2


def test_sensitivity_equals_arviz(fitted):
    import pymc as pm
    import pytensor

    model = fitted[0].replace(prior=pb.Prior())
    posterior = model.sample(fitted[1], seed=0, chains=2)
    idata = pb.Posterior(posterior.model, fitted[1], 0, posterior.idata.copy()).add_log_likelihood()
    with model.to_pymc(fitted[1]), pytensor.config.change_flags(mode="FAST_COMPILE"):
        pm.stats.compute_log_prior(
            idata, var_names=["concentration", "rows_2", "rows_3"], progressbar=False
        )
    table = posterior.prior_sensitivity().query("variable == 'prevalence'").set_index("label")
    for group in ("prior", "likelihood"):
        theirs = az.psense(idata, var_names=["prevalence"], group=group)["prevalence"]
        theirs = theirs.to_series().astype(float)
        np.testing.assert_allclose(table[group][theirs.index], theirs, rtol=0.02)


def test_the_default_prior_of_gains_is_not_taken_for_a_conflict():
    model = model_of("saturated-monotone")
    truth = simulate(model_of("dina"), 1000)
    table = model.sample(truth, seed=0, draws=500).prior_sensitivity()
    assert (table["diagnosis"] != "").mean() < 0.25
