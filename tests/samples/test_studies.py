"""Coverage and error rates over many simulated surveys. `pytest -m study -s` prints them."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.samples.surveys import SLOPES, q_matrix, read, survey, true_prevalence

pytestmark = [pytest.mark.study, pytest.mark.filterwarnings("ignore::polybayes.FitWarning")]
CLUSTERS = {"weights": "w", "clusters": "school"}
JACKKNIFE = {"weights": "w", "jackknife": ("zone", "half")}


def covered(result):
    truth = true_prevalence()
    tables = {
        "prevalence": (result.prevalence(), truth.mean(axis=0)),
        "by group": (result.prevalence(by="female"), truth.ravel()),
        "contrasts": (result.contrasts("female"), truth[1] - truth[0]),
    }
    if isinstance(result.model.population, pb.Regression):
        tables["coefficients"] = result.coefficients(), SLOPES.ravel()
    return {k: ((t["lower"] < v) & (v < t["upper"])).mean() for k, (t, v) in tables.items()}


@pytest.mark.parametrize(
    ("method", "population", "design", "replications"),
    [
        ("em", pb.Groups("female"), CLUSTERS, 300),
        ("em", pb.Regression("female + ses"), CLUSTERS, 300),
        ("em", pb.Groups("female"), JACKKNIFE, 150),
        ("posterior", pb.Groups("female"), CLUSTERS, 150),
        ("posterior", pb.Regression("female + ses"), CLUSTERS, 150),
    ],
    ids=["em-groups", "em-regression", "em-jackknife", "bayes-groups", "bayes-regression"],
)
def test_intervals_cover_in_clustered_samples_with_informative_weights(
    method, population, design, replications
):
    model, found = pb.GPDM(q_matrix(), population=population), []
    for seed in range(replications):
        responses, run = read(survey(seed), **design), {"seed": seed, "n_jobs": 1}
        if method == "em":
            found.append(covered(model.fit(responses, starts=1, **run)))
        else:
            found.append(covered(model.sample(responses, chains=1, draws=300, sweeps=8, **run)))
    coverage = pd.DataFrame(found).mean()
    print(coverage.round(3).to_dict())
    assert coverage.between(0.92, 0.98).all()


@pytest.mark.parametrize("shift", [0.0, 0.15])
@pytest.mark.parametrize("design", [{}, CLUSTERS], ids=["simple", "clustered"])
def test_dif_finds_shifts_and_spares_sound_items(design, shift):
    """The groups differ in mastery, and both shifts favour the girls."""
    model, flags, effects = pb.GPDM(q_matrix(20)), [], []
    for seed in range(100):
        shifted = np.random.default_rng(seed).permutation(20) < 2
        size = {"schools": 100, "pupils": 20} if design else {"schools": 2000, "pupils": 1}
        frame = survey(seed, **size, n_items=20, informative=bool(design), shifts=shift * shifted)
        table = model.fit(read(frame, **design), starts=1, seed=seed).dif("female")
        flags.append([table["flagged"][shifted].mean(), table["flagged"][~shifted].mean()])
        flags[-1].append((table["p_value"][~shifted] < 0.05).mean())
        effects.append(table["effect"][shifted].mean())
    found, false, unadjusted = np.mean(flags, axis=0)
    print(f"{found=:.3f} {false=:.4f} {unadjusted=:.3f} effect={np.mean(effects):.3f}")
    assert false <= 0.01
    assert 0.03 <= unadjusted <= 0.07
    if shift:
        assert found >= 0.8
        assert np.mean(effects) == pytest.approx(shift, abs=0.015)
