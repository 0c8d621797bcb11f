"""Scoring new respondents, and a posterior in ArviZ."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import polybayes as pb
from tests.variants import model_of, simulate

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


def test_log_likelihood_is_the_log_of_the_mean_probability(result, raw):
    new, spec = raw.iloc[[7, 5, 3]], result.spec
    class_probs, item_probs = result.parameter_draws()
    cells, expected = pd.DataFrame(item_probs, columns=spec.cells), []
    for _, answers in new.iterrows():
        joint = class_probs.copy()
        for item in spec.items:
            if (code := answers[item.name]) != 9:
                code = 4 - code if item.name == "i0" else code
                joint *= cells[[(item.name, item.labels[g], code) for g in item.group]].to_numpy()
        expected.append(np.log(joint.sum(axis=1).mean()))
    found = result.log_likelihood(new)
    assert found.index.equals(new.index)
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_an_estimates_own_respondents_sum_to_its_maximum(estimate):
    assert estimate.log_likelihood().sum() == pytest.approx(estimate.loglik)


def test_item_probabilities_are_by_item_group_and_category(posterior):
    tree = posterior.to_arviz()
    means = tree["posterior"]["item_probs"].mean(["chain", "draw"]).to_series().dropna()
    expected = posterior.item_probabilities()["estimate"]
    assert means.to_dict() == pytest.approx(expected.to_dict())
    assert "observed_data" not in tree
    assert "cell" in posterior.idata["posterior"].dims


def test_predictive_groups_hold_the_data_and_replicate_them(posterior, raw):
    tree = posterior.to_arviz(predictive=True, draws=100)
    observed = tree["observed_data"]["responses"]
    np.testing.assert_array_equal(observed.sel(item="i1"), raw["i1"].replace(9, np.nan) - 1)
    assert observed["respondent"].values.tolist() == raw.index.tolist()
    for name in ("posterior_predictive", "prior_predictive"):
        assert tree[name]["responses"].shape == (2, 100, *raw.shape)
        assert (tree[name]["responses"].isnull() == observed.isnull()).all()
    means = tree["posterior_predictive"]["responses"].mean(["chain", "draw", "respondent"])
    np.testing.assert_allclose(means, observed.mean("respondent"), atol=0.06)
    spreads = [tree[name]["prevalence"].std(["chain", "draw"]) for name in ("prior", "posterior")]
    assert (spreads[0] > 1.5 * spreads[1]).all()
    assert tree.equals(posterior.to_arviz(predictive=True, draws=100))


def test_arviz_draws_its_predictive_plots(posterior):
    tree = posterior.to_arviz(predictive=True, draws=30)
    az.plot_ppc_rootogram(tree, var_names="total_score", backend="matplotlib")
    az.plot_ppc_dist(
        tree, var_names="responses", coords={"item": "i1"}, backend="matplotlib", num_samples=5
    )
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    assert [figure.axes[0].has_data() for figure in figures] == [True, True]
    pyplot.close("all")


def test_respondents_with_two_levels_of_ids(tmp_path):
    model = model_of("saturated")
    ids = pd.MultiIndex.from_product([["north", "south"], range(30)], names=["school", "pupil"])
    frame = simulate(model, 60).to_frame()
    plain = model.sample(frame, draws=40, chains=2, sweeps=1, seed=1, n_jobs=1)
    posterior = model.posterior(plain.idata, frame.set_axis(ids))
    assert posterior.loo().elpd_i.sel(respondent="south | 2") == plain.loo().elpd_i[32]
    posterior.add_log_likelihood()
    loaded = pb.load(posterior.save(tmp_path / "fit.nc"))
    pd.testing.assert_index_equal(loaded.log_likelihood().index, ids)
    assert loaded.idata["log_likelihood"]["respondent"][32] == "south | 2"
    assert (
        "south" not in loaded.report(tmp_path / "report.html").read_text("utf-8").split("base64")[0]
    )
    assert b"south" not in loaded.save(tmp_path / "bare.nc", include_data=False).read_bytes()
