"""Posteriors with groups, covariates and designs."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.samples.surveys import q_matrix, read

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
SHORT = {"chains": 2, "draws": 150, "sweeps": 6, "seed": 1, "n_jobs": 1}


def assert_agree(posterior, estimate, within=0.3):
    assert ((posterior["estimate"] - estimate["estimate"]).abs() < estimate["sd"]).all()
    np.testing.assert_allclose(posterior["sd"], estimate["sd"], rtol=within)


def test_the_draws_themselves_have_the_designs_spread(posterior, clustered):
    estimate = posterior.model.fit(clustered, starts=1, seed=1)
    assert_agree(posterior.prevalence(), estimate.prevalence())
    assert_agree(posterior.contrasts(), estimate.contrasts())
    final, sampled = (posterior.idata[g]["prevalence"] for g in ("posterior", "pseudo_posterior"))
    over = ["chain", "draw"]
    assert (final.std(over) > 1.3 * sampled.std(over)).all()
    np.testing.assert_allclose(final.mean(over), sampled.mean(over), atol=1e-3)
    np.testing.assert_allclose(posterior.idata["posterior"]["subgroup_probs"].sum("profile"), 1)
    assert len(posterior.prior_sensitivity())


def test_groups_of_known_class_have_their_dirichlet_posteriors():
    """Twenty identical answers leave no doubt about the class, so the posterior is Beta."""
    counts = pd.DataFrame({"group": list("aabb"), "x": [0, 1, 0, 1], "n": [30, 10, 2, 6]})
    data = counts.assign(**{f"i{j}": counts["x"] for j in range(20)}).drop(columns="x")
    responses = pb.read_responses(data, background="group", count="n", verbose=False)
    q = pd.DataFrame({"skill": 1}, responses.items)
    model = pb.GPDM(q, population=pb.Groups("group", pooled=False), prior=pb.Prior(classes=1))
    table = model.sample(responses, **SHORT | {"draws": 500, "sweeps": 1}).prevalence(by="group")
    a, b = np.array([11, 7]), np.array([31, 3])
    np.testing.assert_allclose(table["estimate"], a / (a + b), atol=0.015)
    np.testing.assert_allclose(table["sd"], np.sqrt(a * b / (a + b + 1)) / (a + b), rtol=0.08)


@pytest.mark.slow
def test_a_regressions_posterior_agrees_with_em_and_predicts_better(frame, tmp_path):
    responses, model = read(frame), pb.GPDM(q_matrix(), population=pb.Regression("female + ses"))
    posterior = model.sample(responses, **SHORT)
    assert_agree(posterior.coefficients(), model.fit(responses, starts=1, seed=1).coefficients())
    table = pb.compare({"plain": pb.GPDM(q_matrix()).sample(responses, **SHORT), "ses": posterior})
    assert table.index[0] == "ses"
    assert table["elpd"].iloc[0] == pytest.approx(posterior.loo().elpd)
    loaded = pb.load(posterior.save(tmp_path / "fit.nc", include_data=False))
    pd.testing.assert_series_equal(
        loaded.log_likelihood(frame[:9]), posterior.log_likelihood()[:9], check_index_type=False
    )


@pytest.mark.study
@pytest.mark.parametrize(
    "options",
    [{"monotone": True}, {"form": "acdm"}, {"population": pb.LogLinear(order=1)}],
    ids=str,
)
def test_stretched_draws_keep_the_models_restrictions(clustered, options):
    model = pb.GPDM(q_matrix(), **options)
    posterior = model.sample(clustered, **SHORT | {"draws": 400})
    assert_agree(posterior.prevalence(), model.fit(clustered, seed=1).prevalence())
    classes, cells = posterior.parameter_draws()
    right = posterior.spec.to_table(cells)[:, posterior.spec.rows[9], 1]  # needs b and c
    mastery = model.profiles.to_numpy()
    none, b, c, both = (
        right[:, (mastery == m).all(1).argmax()]
        for m in ([0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1])
    )
    if "monotone" in options:
        assert ((none <= b) & (b <= both) & (none <= c) & (c <= both)).all()
    elif "form" in options:
        np.testing.assert_allclose(both - b, c - none, atol=1e-9)
    else:
        np.testing.assert_allclose(classes @ mastery.prod(axis=1), (classes @ mastery).prod(axis=1))


def test_the_chains_of_the_groups_prevalences_can_be_plotted(posterior):
    assert "background" in set(posterior.diagnostics["variable"])
    worst = list(posterior.diagnostics["variable"]).index("background") + 1
    assert len(posterior.plot_convergence(worst=worst).axes) == 2 * worst
