"""Every latent space with every measurement and population, from the fit to the report.

Each sampler is compiled for its own parts, so `pytest -m slow` takes a few rows that between them
have every part, and `pytest -m study` takes the rest.
"""

import itertools

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.reports.page import Picture
from tests import variants
from tests.variants import CATEGORIES, LEVEL_Q_MATRIX, Q_MATRIX, STATES

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")

SPACES = {
    "profiles": {"q_matrix": Q_MATRIX},
    "hierarchy": {"q_matrix": Q_MATRIX, "hierarchy": [("multiply", "add")]},
    "levels": {"q_matrix": LEVEL_Q_MATRIX},
    "states": {"states": STATES},
}
MEASUREMENTS = {
    "saturated": {},
    "monotone": {"monotone": True},
    "gate": {"form": "dina"},
    "additive": {"form": "llm"},
    "steps": {"sequential": True},
}
POPULATIONS = {
    "free": None,
    "higher-order": pb.HigherOrder(),
    "log-linear": pb.LogLinear(order=1),
    "groups": pb.Groups("female"),
    "regression": pb.Regression("female + age"),
}
COVERING = [
    ("levels", "steps", "free"),
    ("hierarchy", "gate", "log-linear"),
    ("levels", "additive", "higher-order"),
    ("profiles", "saturated", "groups"),
    ("states", "monotone", "regression"),
]


def refusal(space, population):
    if space == "states" and population in ("higher-order", "log-linear"):
        return f"The {population} population needs attributes, and so a GPDM."
    return None


def rows():
    for row in itertools.product(SPACES, MEASUREMENTS, POPULATIONS):
        if row[0] == "states" and row[1] not in ("saturated", "monotone"):
            continue  # a PoLIM has no argument for a form or for steps
        mark = pytest.mark.slow if row in COVERING else pytest.mark.study
        yield pytest.param(*row, marks=() if refusal(row[0], row[2]) else mark)


def build(space, measurement, population):
    arguments = SPACES[space] | MEASUREMENTS[measurement] | {"population": POPULATIONS[population]}
    if space == "states":
        return pb.PoLIM(**arguments)
    return pb.GPDM(categories=CATEGORIES, **arguments)


@pytest.mark.parametrize(("space", "measurement", "population"), list(rows()))
def test_it_works_or_is_refused(space, measurement, population, tmp_path, monkeypatch):
    if refused := refusal(space, population):
        with pytest.raises(pb.InputError, match=refused):
            build(space, measurement, population)
        return
    monkeypatch.setattr(Picture, "of", lambda *_, **__: "")  # drawing would take most of the time
    model, rng = build(space, measurement, population), np.random.default_rng(1)
    common = build(space, measurement, "free") if model.population.columns else model
    # Clear tables need not have the model's form, and those fitted to their answers do.
    truth = common.fit(variants.simulate(common, 2000, strength=2.5), starts=1, seed=1)
    simulated = truth.simulate(600, seed=1)
    frame = simulated.to_frame().mask(rng.random(simulated.ranks.shape) < 0.05)
    frame = frame.assign(female=rng.integers(2, size=600), age=rng.normal(size=600))
    responses = pb.read_responses(frame, background=["female", "age"], verbose=False)

    estimate = model.fit(responses, starts=2, seed=1, n_jobs=1)
    posterior = model.sample(responses, chains=2, draws=60, sweeps=4, tune=40, seed=1, n_jobs=1)
    by_hand = variants.logliks(estimate.spec, responses.ranks, *estimate._fit.means).sum()
    assert estimate.loglik - by_hand == pytest.approx(
        0, abs=15 if model.population.columns else 1e-6
    )
    gaps = estimate.item_probabilities()["estimate"] - posterior.item_probabilities()["estimate"]
    assert gaps.abs().median() < 0.03
    for name, result in {"estimate": estimate, "posterior": posterior}.items():
        classified = result.classify()
        right = (classified.iloc[:, 0].to_numpy() == simulated.classes.to_numpy()).mean()
        assert right == pytest.approx(result.reliability()["accuracy"].iloc[-1], abs=0.15)
        assert right > 0.6
        assert result.local_dependence()["dependent"].sum() <= 1
        loaded = pb.load(result.save(tmp_path / f"{name}.nc"))
        pd.testing.assert_frame_equal(loaded.classify(), classified)
        page = loaded.report(tmp_path / f"{name}.html").read_text("utf-8")
        assert result.verdict().headline in page
