import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr

import polybayes as pb
from polybayes.backend.step import ConjugateGibbs
from polybayes.inference import gibbs
from polybayes.inference.run import Run, dispersed_starts
from tests.variants import Q_MATRIX, model_of, simulate

MODEL = model_of("saturated")
RESPONSES = simulate(MODEL, 400)


@pytest.fixture(scope="module")
def posterior():
    return MODEL.sample(RESPONSES, seed=3)


def test_the_default_run_converges_and_says_so(posterior):
    import arviz as az

    assert posterior.converged
    assert posterior.convergence.startswith("Converged (4 chains of 1,000 draws)")
    names = ["item_probs", "prevalence", "class_probs"]
    r_hat = az.rhat(posterior.idata, var_names=names).dataset
    assert posterior.diagnostics["r_hat"].max() == pytest.approx(
        max(float(v.max()) for v in r_hat.values()), abs=1e-4
    )
    error = posterior.item_probabilities()["estimate"] - RESPONSES.item_probs
    assert error.abs().max() < 0.15


@pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
def test_a_seed_gives_the_same_draws_on_any_number_of_cores():
    settings = {"draws": 100, "sweeps": 150, "chains": 3}  # long enough to use worker processes
    one = MODEL.sample(RESPONSES, n_jobs=1, **settings)
    two = MODEL.sample(RESPONSES, n_jobs=2, seed=one.seed, **settings)
    xr.testing.assert_equal(one.idata, two.idata)
    draws = one.idata["posterior"]["class_probs"].values
    assert not np.allclose(draws[0], draws[1])


def test_a_run_grows_until_it_has_converged():
    weak = simulate(MODEL, 400, strength=1.1)
    with pytest.warns(pb.FitWarning, match=r"Not converged.*at fault.*'i\d'[^;]*; run longer"):
        assert not MODEL.sample(weak, sweeps=1, draws=500, seed=0).converged
    grown = MODEL.sample(weak, sweeps=1, seed=0)
    assert grown.converged
    assert grown.idata["posterior"].attrs["sweeps"] * grown.idata["posterior"].sizes["draw"] > 1000
    with pytest.warns(pb.FitWarning, match="Not converged"):
        MODEL.sample(weak, effort=1e-4, seed=0)


@pytest.mark.parametrize(("steps", "kept"), [(300, (1, 300)), (4200, (4, 1000))])
def test_interrupting_keeps_the_draws(monkeypatch, steps, kept):
    step, calls = ConjugateGibbs.step, iter(range(1, 10**6))

    def interrupted(self, point):
        if next(calls) > steps:
            raise KeyboardInterrupt
        return step(self, point)

    monkeypatch.setattr(ConjugateGibbs, "step", interrupted)
    with pytest.warns(pb.FitWarning, match="interrupted"):
        posterior = MODEL.sample(simulate(MODEL, 400, strength=1.1), sweeps=1, n_jobs=1, seed=0)
    assert posterior.idata["posterior"]["class_probs"].shape[:2] == kept
    assert posterior.prevalence()["estimate"].between(0.2, 0.8).all()


@pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
def test_chains_that_start_mirrored_end_the_right_way_round(monkeypatch):
    warm_up = gibbs.warm_up

    def mirrored(sweeper, states, *args):
        from polybayes.latent.orientation import symmetries

        for state, (classes, rows) in zip(states, symmetries(sweeper.spec), strict=False):
            state.class_probs, state.table = state.class_probs[classes], state.table[rows]
        return warm_up(sweeper, states, *args)

    monkeypatch.setattr(gibbs, "warm_up", mirrored)
    posterior = MODEL.sample(RESPONSES, draws=500, sweeps=2, seed=0)
    draws = posterior.idata["posterior"]
    assert draws.attrs["mirrored_draws"] == 1000
    assert (draws["item_probs"].sel(cell="i2 | add | 1") > 0.7).all()
    np.testing.assert_array_equal(
        draws["rows_2"].sel(row_2="i2 | add", rank_2=1),
        draws["item_probs"].sel(cell="i2 | add | 1"),
    )


def test_chains_start_in_each_mode():
    # Two unrelated clusters of items and one attribute, which can follow either.
    rng = np.random.default_rng(0)
    half = (rng.random((300, 8)) < 0.1 + 0.8 * rng.integers(2, size=(300, 2)).repeat(4, 1)).astype(
        int
    )
    answers = pd.DataFrame(np.vstack([half, np.roll(half, 4, axis=1)]), columns=Q_MATRIX.index)
    model, responses = pb.GPDM(pd.DataFrame({"skill": 1}, Q_MATRIX.index)).bind(answers)
    starts = dispersed_starts(model.spec, responses, Run(4, None, None, None, 1, 1, False), rng)
    follows_first = [np.ptp(s.table[:8, 1]) > np.ptp(s.table[8:, 1]) for s in starts]
    assert sorted(follows_first) == [False, False, True, True]
    with pytest.warns(pb.FitWarning, match="different modes"):
        model.sample(responses, seed=0, effort=0.005)


def test_the_step_runs_under_pm_sample_and_follows_set_data():
    skewed = MODEL.simulate(
        400, class_probs=[0.85, 0.05, 0.05, 0.05], item_probs=RESPONSES.item_probs, seed=0
    )
    with MODEL.to_pymc(RESPONSES), pytensor.config.change_flags(mode="FAST_COMPILE"):
        pm.set_data({"answers": skewed.ranks})
        idata = pm.sample(
            200, tune=100, step=pb.ConjugateGibbs(sweeps=5), cores=1, quiet=True, random_seed=0
        )
    assert idata["posterior"]["class_probs"].mean(["chain", "draw"])[0] == pytest.approx(
        0.85, abs=0.06
    )


def test_the_step_refuses_altered_models():
    extended, retransformed = MODEL.to_pymc(RESPONSES), MODEL.to_pymc(RESPONSES)
    with extended:
        pm.Normal("covariate", extended["prevalence"][0], observed=0.3)
    retransformed.rvs_to_transforms[retransformed["concentration"]] = None
    own = MODEL.to_pymc(RESPONSES, class_probs=lambda: pm.Dirichlet("mine", np.ones(4)))
    fixed = pm.do(MODEL.to_pymc(RESPONSES), {"concentration": 2.0})
    for altered in (extended, retransformed, own, fixed):
        with pytest.raises(pb.InputError, match="sample it by NUTS"):
            pb.ConjugateGibbs(model=altered)


@pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
def test_a_tiny_concentration_keeps_the_log_prior_finite():
    model = model_of("saturated", prior=pb.Prior(classes=1e-4))
    sparse = model.simulate(
        100, class_probs=[0.5, 0, 0, 0.5], item_probs=RESPONSES.item_probs, seed=0
    )
    posterior = model.sample(sparse, draws=50, sweeps=2, seed=0)
    assert posterior.idata["posterior"]["class_probs"].min() < 1e-90
    with model.to_pymc(sparse), pytensor.config.change_flags(mode="FAST_COMPILE"):
        log_prior = pm.stats.compute_log_prior(posterior.idata, progressbar=False)["log_prior"]
    assert np.isfinite(log_prior["class_probs"]).all()


def test_too_many_draws_are_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("polybayes.inference.run.search", None)
    with pytest.raises(pb.InputError, match="MB of draws, and the limit is 2,048"):
        MODEL.sample(RESPONSES, draws=10**7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sampler": "hmc"}, "sampler must be"),
        ({"chains": 0}, "chains"),
        ({"draws": 2.5}, "draws"),
        ({"seed": -1}, "seed"),
        ({"effort": 0}, "effort"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(pb.InputError, match=message):
        MODEL.sample(RESPONSES, **arguments)


def test_levels_keep_their_meaning_on_very_skewed_answers(data):
    extraction = pb.extract_structure(data / "phq9" / "responses.csv", seed=1)
    posterior = extraction.sample(seed=1, effort=0.2)
    assert posterior.converged
    nothing = posterior.idata["posterior"]["class_probs"].isel(state=0)  # level 0 on every item
    assert nothing.min() > 0.25
