import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy import stats

import polybayes as pb
from polybayes.inference import gibbs
from polybayes.inference.modes import stacking_weights
from polybayes.inference.run import Run, dispersed_starts
from polybayes.inference.trace import Trace
from tests.variants import Q_MATRIX, model_of, simulate

MODEL = model_of("saturated")
RESPONSES = simulate(MODEL, 400)


@pytest.fixture(scope="module")
def posterior():
    return MODEL.sample(RESPONSES, seed=3)


def test_the_default_run_converges_and_says_so(posterior):
    import arviz as az

    assert posterior.converged
    assert posterior.convergence.startswith("Converged (4 chains of ")
    names = ["item_probs", "prevalence", "class_probs"]
    r_hat = az.rhat(posterior.idata, var_names=names).dataset
    assert posterior.diagnostics["r_hat"].max() == pytest.approx(
        max(float(v.max()) for v in r_hat.values()), abs=1e-4
    )
    error = posterior.item_probabilities()["estimate"] - RESPONSES.item_probs
    assert error.abs().max() < 0.15


@pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
def test_a_seed_gives_the_same_draws_on_any_number_of_cores():
    settings = {"draws": 100, "sweeps": 150, "chains": 3}
    one = MODEL.sample(RESPONSES, n_jobs=1, **settings)
    two = MODEL.sample(RESPONSES, n_jobs=2, seed=one.seed, **settings)
    xr.testing.assert_equal(one.idata, two.idata)
    draws = one.idata["posterior"]["class_probs"].values
    assert not np.allclose(draws[0], draws[1])


@pytest.mark.slow
def test_a_run_grows_until_it_has_converged():
    weak = simulate(MODEL, 400, strength=1.1)
    with pytest.warns(pb.FitWarning, match=r"Not converged.*at fault.*'i\d'[^;]*; run longer"):
        assert not MODEL.sample(weak, sweeps=1, draws=400, seed=0).converged
    grown = MODEL.sample(weak, sweeps=1, seed=0)
    assert grown.converged
    assert grown.idata["posterior"].attrs["sweeps"] * grown.idata["posterior"].sizes["draw"] > 500
    with pytest.warns(pb.FitWarning, match="Not converged"):
        MODEL.sample(weak, effort=1e-4, seed=0)


@pytest.mark.parametrize(("stored", "kept"), [(300, (1, 300)), (1700, (3, 500))])
def test_interrupting_keeps_the_draws(monkeypatch, stored, kept):
    append, calls = Trace.append, iter(range(1, 10**6))

    def interrupted(self, chain, draw):
        if next(calls) > stored:
            raise KeyboardInterrupt
        append(self, chain, draw)

    monkeypatch.setattr(Trace, "append", interrupted)
    with pytest.warns(pb.FitWarning, match="interrupted"):
        posterior = MODEL.sample(simulate(MODEL, 400, strength=1.1), sweeps=1, n_jobs=1, seed=0)
    assert posterior.idata["posterior"]["class_probs"].shape[:2] == kept
    assert posterior.prevalence()["estimate"].between(0.2, 0.8).all()


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["saturated", "saturated-uncentred", "saturated-higherorder"])
def test_chains_that_start_mirrored_end_the_right_way_round(monkeypatch, variant):
    model = model_of(variant)

    def mirrored(spec, *args):
        starts = dispersed_starts(spec, *args)
        for start, ((classes, _), rows) in zip(starts, spec.symmetries, strict=False):
            start.class_probs, start.tables.table = (
                start.class_probs[classes],
                start.tables.table[rows],
            )
        return starts

    monkeypatch.setattr(gibbs, "dispersed_starts", mirrored)
    posterior = model.sample(RESPONSES, seed=0)
    assert posterior.converged
    assert (posterior.idata["posterior"]["item_probs"].sel(cell="i2 | add | 1") > 0.7).all()


def two_clusters():
    """Two unrelated clusters of items, and one attribute that can follow either."""
    rng = np.random.default_rng(0)
    half = rng.random((300, 8)) < 0.1 + 0.8 * rng.integers(2, size=(300, 2)).repeat(4, 1)
    answers = pd.DataFrame(np.vstack([half, np.roll(half, 4, axis=1)]), columns=Q_MATRIX.index)
    return pb.GPDM(pd.DataFrame({"skill": 1}, Q_MATRIX.index)).bind(answers.astype(int))


def test_chains_start_in_each_mode():
    model, responses = two_clusters()
    starts = dispersed_starts(model.spec, responses.patterns, Run(), np.random.default_rng(0))
    follows_first = [np.ptp(s.tables.table[:8, 1]) > np.ptp(s.tables.table[8:, 1]) for s in starts]
    assert sorted(follows_first) == [False, False, True, True]


@pytest.mark.parametrize("seed", [0, 1])
def test_modes_are_weighed_whatever_the_chains_found(seed, tmp_path):
    # The data are the same with the clusters exchanged, so the two modes weigh exactly alike.
    model, responses = two_clusters()
    with pytest.warns(
        pb.FitWarning, match=r"Not converged \(16 chains.*items 'i\d'.*2 different modes"
    ):
        posterior = model.sample(responses, seed=seed, effort=0.01)
    assert not posterior.converged
    np.testing.assert_allclose(posterior.modes()["weight"], 0.5, atol=0.02)
    table = posterior.item_probabilities().xs(("skill", 1), level=["group", "category"])
    np.testing.assert_allclose(table["estimate"][:4], table["estimate"][4:], atol=0.02)
    assert ((table["lower"] < 0.56) & (table["upper"] > 0.85)).all()
    loaded = pb.load(posterior.save(tmp_path / "fit.nc"))
    assert loaded.convergence == posterior.convergence
    pd.testing.assert_frame_equal(loaded.item_probabilities(), posterior.item_probabilities())
    assert "The modes" in loaded.report(tmp_path / "fit.html").read_text("utf-8")
    assert loaded.add_log_likelihood()["log_likelihood"].sizes["chain"] == 16


def test_stacking_finds_the_mixture_that_made_the_data():
    x = np.arange(-40, 41) / 5
    densities = stats.norm.logpdf(x, [[-2], [2], [7]])
    counts = 1e4 * np.exp(densities).T @ [0.3, 0.7, 0]
    np.testing.assert_allclose(stacking_weights(densities, counts), [0.3, 0.7, 0], atol=1e-3)


@pytest.mark.slow
def test_a_long_run_says_so_in_plain_lines(monkeypatch, capsys):
    MODEL.sample(RESPONSES, seed=3)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("polybayes.progress._LONG", 0.0)
    monkeypatch.setattr("polybayes.progress._PATIENCE", 0.01)
    MODEL.sample(RESPONSES, seed=3)
    printed = capsys.readouterr().err
    assert printed.index("likely to take about") < printed.index(" draws\n")
    assert "\x1b" not in printed
    MODEL.sample(RESPONSES, seed=3, progress=False)
    assert capsys.readouterr().err == ""


def test_what_is_known_already_is_said_before_the_run(monkeypatch):
    monkeypatch.setattr(gibbs, "sample_gibbs", lambda *_: 1 / 0)
    with pytest.warns(pb.FitWarning, match="far more parameters"), pytest.raises(ZeroDivisionError):
        MODEL.sample(RESPONSES.take(slice(20)))


@pytest.mark.slow
def test_counts_cost_by_patterns():
    crowd = replace(RESPONSES, counts=RESPONSES.counts * 100_000)
    MODEL.sample(RESPONSES, seed=0)  # compiling takes memory too
    tracemalloc.start()
    posterior = MODEL.sample(crowd, seed=0, effort=0.02)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < crowd.n_respondents
    np.testing.assert_allclose(
        posterior.prevalence()["estimate"], MODEL.fit(crowd).prevalence()["estimate"], atol=0.002
    )


@pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
@pytest.mark.slow
def test_respondents_may_have_a_multi_index(sampler):
    index = pd.MultiIndex.from_product([["a", "b"], range(200)], names=["school", "pupil"])
    posterior = MODEL.sample(
        RESPONSES.to_frame().set_axis(index), sampler=sampler, draws=30, tune=30, seed=0
    )
    assert posterior.classify().index.equals(index)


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


@pytest.mark.slow
def test_levels_keep_their_meaning_on_very_skewed_answers(data):
    extraction = pb.extract_structure(data / "phq9" / "responses.csv", seed=1)
    posterior = extraction.sample(seed=1, effort=0.2)
    assert posterior.converged
    nothing = posterior.idata["posterior"]["class_probs"].isel(state=0)  # level 0 on every item
    assert nothing.min() > 0.25
