"""The Gibbs step in users' own PyMC models, and their draws taken back as posteriors."""

import numpy as np
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy.special import expit

import polybayes as pb
from tests.variants import model_of, simulate

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
MODEL = model_of("saturated")
RESPONSES = simulate(MODEL, 400)
QUIET = {
    "cores": 1,
    "chains": 2,
    "quiet": True,
    "random_seed": 0,
    "compute_convergence_checks": False,
}


@pytest.fixture(autouse=True)
def interpreted():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def with_classes(class_probs, n=400, seed=0):
    return MODEL.simulate(n, class_probs=class_probs, item_probs=RESPONSES.item_probs, seed=seed)


def mean(idata, name):
    return idata["posterior"][name].mean(["chain", "draw"]).values


@pytest.mark.parametrize("step_comes_first", [False, True])
def test_the_step_follows_set_data(step_comes_first):
    with MODEL.to_pymc(RESPONSES):
        step = pb.ConjugateGibbs(sweeps=5) if step_comes_first else None
        pm.set_data({"answers": with_classes([0.85, 0.05, 0.05, 0.05]).ranks})
        idata = pm.sample(150, tune=100, step=step or pb.ConjugateGibbs(sweeps=5), **QUIET)
    assert mean(idata, "class_probs")[0] == pytest.approx(0.85, abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize(
    "variant",
    ["saturated", "dina-tied-loglinear", "polim-monotone"],
)
def test_the_step_agrees_with_sample(variant):
    model = model_of(variant)
    responses = simulate(model, 300)
    with model.to_pymc(responses):
        idata = pm.sample(300, tune=100, step=pb.ConjugateGibbs(sweeps=5), **QUIET)
    ours, theirs = model.sample(responses, seed=0), model.posterior(idata, responses)
    for table in ("item_probabilities", "class_probabilities"):
        one, other = getattr(ours, table)(), getattr(theirs, table)()
        assert ((one["estimate"] - other["estimate"]).abs() < 0.4 * one["sd"]).all()


def test_the_step_refuses_what_it_would_ignore():
    extended, aliased = (
        MODEL.to_pymc(RESPONSES),
        MODEL.to_pymc(RESPONSES, item_probs=RESPONSES.item_probs.values),
    )
    with extended:
        pm.Normal("check", extended["item_probs"][0], observed=0.3)
    fixed = pm.do(MODEL.to_pymc(RESPONSES), {"concentration": 2.0})
    for altered in (extended, aliased, fixed):
        with pytest.raises(pb.InputError, match="sample it by NUTS"):
            pb.ConjugateGibbs(model=altered)


@pytest.mark.slow
def test_a_latent_regression_by_nuts_beside_the_step(tmp_path):
    rng, mastery = np.random.default_rng(0), MODEL.profiles.to_numpy()
    covariate = np.repeat([-1.0, 1.0], 300)
    halves = [
        with_classes(np.where(mastery, p, 1 - p).prod(axis=1), 300, rng).ranks
        for p in expit(np.outer([-1, 1], [1.0, -0.5]))
    ]
    responses = pb.Responses.from_ranks(np.vstack(halves), RESPONSES.categories)
    with pm.Model():
        logits = covariate[:, None] * pm.Normal("slope", 0, 2, shape=2)
        MODEL.to_pymc(responses, class_probs=pm.math.softmax(logits @ mastery.T, axis=1))
        idata = pm.sample(100, tune=100, step=pb.ConjugateGibbs(sweeps=3), **QUIET)
    np.testing.assert_allclose(mean(idata, "slope"), [1.0, -0.5], atol=0.3)
    posterior = MODEL.posterior(idata, responses)
    np.testing.assert_allclose(posterior.prevalence()["estimate"], 0.5, atol=1e-9)
    np.testing.assert_allclose(
        posterior.item_probabilities()["estimate"], RESPONSES.item_probs, atol=0.1
    )
    with pytest.raises(pb.InputError, match="each respondent's own class probabilities"):
        posterior.loo()
    assert pb.load(posterior.save(tmp_path / "fit.nc")).report(tmp_path / "fit.html").exists()


@pytest.mark.slow
def test_the_joint_move_alone_gives_the_posterior_of_a_users_population():
    # No NUTS runs here, so only the joint move changes the user's variable, through its transform.
    prior, responses = pb.Prior(classes=[6, 2, 3, 9]), RESPONSES.take(slice(60))
    model = MODEL.replace(prior=prior)
    with pm.Model() as outer:
        model.to_pymc(responses, class_probs=pm.Dirichlet("own", np.array(prior.classes)))
        step, point = pb.ConjugateGibbs(), outer.initial_point()
    step.setup_chain(0, 250, 1000)
    drawn = [(point := step.step(point)[0])["own_simplex__"] for _ in range(1250)][250:]
    probs = pm.distributions.transforms.simplex.backward(np.array(drawn)).eval()
    expected = model.sample(responses, seed=0).class_probabilities()
    assert (np.abs(probs.mean(axis=0) - expected["estimate"]) < 0.2 * expected["sd"]).all()
    np.testing.assert_allclose(probs.std(axis=0), expected["sd"], rtol=0.15)


@pytest.mark.slow
def test_groups_that_share_their_items():
    # The second group has no masters, so only the first can inform their rows.
    data = {"many": with_classes([0.1, 0.2, 0.2, 0.5]), "none": with_classes([1, 0, 0, 0], 100)}
    with pm.Model() as outer:
        MODEL.to_pymc(data["none"], name="none", class_probs=np.array([0.97, 0.01, 0.01, 0.01]))
        own = pm.Dirichlet("own", np.ones(4))
        MODEL.to_pymc(
            data["many"], name="many", class_probs=own, item_probs=outer["none::item_probs"]
        )
        idata = pm.sample(100, tune=100, step=pb.ConjugateGibbs(sweeps=3), **QUIET)
    posterior = MODEL.posterior(idata, data["many"], name="many")
    np.testing.assert_allclose(posterior.prevalence()["estimate"], 0.7, atol=0.07)
    table = posterior.item_probabilities()
    assert table["sd"].max() < 0.1
    # On the arcsine scale, where the posterior of a rare category is not skewed.
    estimate, truth = table["estimate"], RESPONSES.item_probs
    error = np.arcsin(np.sqrt(estimate)) - np.arcsin(np.sqrt(truth))
    assert (error.abs() < 3.5 * table["sd"] / (2 * np.sqrt(estimate * (1 - estimate)))).all()
    with pytest.raises(pb.InputError, match="give `name`, one of"):
        MODEL.posterior(idata, data["many"])


def mirrored_first_chain(posterior):
    """As a user's run would be, had its first chain started with "add" the wrong way round."""
    spec, draws = posterior.spec, posterior.idata["posterior"].to_dataset().copy(deep=True)
    (classes, _), rows = spec.symmetries[0]
    table = spec.to_table(draws["item_probs"].values[0])[:, rows]
    draws["item_probs"][0] = table[:, spec.is_cell]
    draws["class_probs"][0] = draws["class_probs"].values[0][:, classes]
    for name in ("attribute_easiness", "attribute_loading"):
        draws[name][0, :, 0] *= -1
    return draws


def test_mirrored_draws_stay_consistent_or_are_refused():
    posterior = MODEL.sample(RESPONSES, seed=0)
    draws = mirrored_first_chain(posterior)
    back = MODEL.posterior(xr.DataTree.from_dict({"posterior": draws}), RESPONSES)
    xr.testing.assert_allclose(
        back.idata["posterior"].dataset, posterior.idata["posterior"].dataset
    )
    draws["mine"] = draws["class_probs"].isel(profile=1, drop=True)
    with pytest.raises(pb.InputError, match="Chain 0 has masters and non-masters"):
        MODEL.posterior(xr.DataTree.from_dict({"posterior": draws}), RESPONSES)


@pytest.mark.parametrize("prior", [None, pb.Prior(), pb.Prior(classes=0.5, items=0.7)])
def test_the_same_draws_have_the_same_sensitivity_either_way(prior):
    model = MODEL.replace(prior=prior)
    posterior = model.sample(RESPONSES, draws=100, seed=0)
    idata = posterior.idata.copy()
    with model.to_pymc(RESPONSES):
        pm.stats.compute_log_prior(idata, progressbar=False)
    own = model.posterior(idata, RESPONSES).prior_sensitivity()
    np.testing.assert_allclose(own["prior"], posterior.prior_sensitivity()["prior"], atol=1e-6)
