"""The two samplers against each other, and against numerical integration."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import polybayes as pb
from tests.variants import VARIANTS, model_of, simulate

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


def means_and_errors(posterior):
    names = ["class_probs", "item_probs"]
    draws, errors = posterior.idata["posterior"], az.mcse(posterior.idata, var_names=names)
    means = np.concatenate([draws[name].mean(["chain", "draw"]) for name in names])
    return means, np.concatenate([errors[name] for name in names])


@pytest.mark.parametrize(
    "variant",
    [
        pytest.param(v, marks=pytest.mark.slow if v == "saturated-monotone" else pytest.mark.study)
        for v in VARIANTS
    ],
)
def test_gibbs_and_nuts_agree(variant):
    model = model_of(variant)
    responses = simulate(model, 200)
    fits = [
        model.sample(responses, sampler=sampler, draws=1000, seed=1)
        for sampler in ("gibbs", "nuts")
    ]
    (a, a_error), (b, b_error) = map(means_and_errors, fits)
    z = (a - b) / np.hypot(a_error, b_error)
    sds = [fit.item_probabilities()["sd"] for fit in fits]
    print(f"\n{variant}: largest |z| {np.abs(z).max():.2f}; NUTS {fits[1].convergence}")
    assert np.abs(z).max() < 4
    np.testing.assert_allclose(*sds, rtol=0.25)


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.slow)])
def test_a_tiny_model_matches_numerical_integration(sampler):
    # Two states and two binary items: five probabilities and the concentration.
    prior = pb.Prior(tilt=14)  # strong enough that the mirror image has no mass to speak of
    model = pb.PoLIM(pd.DataFrame({"a": [0, 1], "b": [0, 1]}), prior=prior)
    patterns, counts = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, -1]]), [9, 3, 1, 4, 2]
    responses = pb.Responses.from_ranks(patterns, {"a": [0, 1], "b": [0, 1]}, counts=counts)

    nodes, weights = np.polynomial.legendre.leggauss(18)  # exact for these polynomials
    nodes, weights = (nodes + 1) / 2, weights / 2
    grid = pi, a0, a1, b0, b1 = np.meshgrid(*[nodes] * 5, indexing="ij", sparse=True)
    log_alpha = np.linspace(-6, 6, 400)[:, None]
    pi_prior = stats.norm.pdf(log_alpha) * stats.beta.pdf(nodes, *[np.exp(log_alpha)] * 2)
    density = (
        pi_prior.sum(axis=0)[:, None, None, None, None] * ((1 - a0) * a1 * (1 - b0) * b1) ** 14
    )
    for w in np.meshgrid(*[weights] * 5, indexing="ij", sparse=True):
        density = density * w
    for (a, b), count in zip(patterns, counts, strict=True):
        low = stats.bernoulli.pmf(a, a0) * (stats.bernoulli.pmf(b, b0) if b >= 0 else 1)
        high = stats.bernoulli.pmf(a, a1) * (stats.bernoulli.pmf(b, b1) if b >= 0 else 1)
        density = density * ((1 - pi) * low + pi * high) ** count
    exact = [(density * x).sum() / density.sum() for x in grid]

    means, errors = means_and_errors(model.sample(responses, sampler=sampler, draws=3000, seed=0))
    print(f"\n{sampler}: z {np.round((means[1::2] - exact) / errors[1::2], 2)}")
    assert (np.abs(means[1::2] - exact) < 4 * errors[1::2]).all()
    assert errors.max() < 0.003


@pytest.mark.slow
def test_a_users_own_run_of_an_altered_model_comes_back_the_right_way_round():
    model = model_of("saturated")
    responses = simulate(model, 300)
    with model.to_pymc(responses) as altered:
        pm.Potential("few_masters", pm.logp(pm.Normal.dist(0.3, 0.01), altered["prevalence"][0]))
        assert "class_probs_simplex__" not in pb.ConjugateGibbs().var_names
        idata = pm.sample(400, chains=4, random_seed=0, progressbar=False)
        pm.stats.compute_log_prior(idata, progressbar=False)
    posterior = model.posterior(idata, responses)
    assert posterior.idata["posterior"].attrs["mirrored_draws"] == 0
    assert posterior.prevalence().loc["add", "estimate"] == pytest.approx(0.31, abs=0.03)
    assert len(posterior.prior_sensitivity()) == len(posterior.diagnostics)
    with pytest.raises(pb.InputError, match="other responses"):
        model.posterior(idata, simulate(model, 300, seed=1))
    with pytest.raises(pb.InputError, match="another model|of this model"):
        model_of("dina").posterior(idata, responses)
