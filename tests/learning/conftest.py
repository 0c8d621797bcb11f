"""Small simulated data sets, each learned once."""

import warnings

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.learning.designs import THREE, dina, guttman


@pytest.fixture(scope="session")
def skills():
    """Experts who are wrong in two entries, and answers with gaps and one reversed item."""
    rng = np.random.default_rng(1)
    answers, mastery = dina(THREE, 600, rng, error=0.1)
    answers = answers.mask(rng.random(answers.shape) < 0.1).assign(item2=lambda a: 1 - a["item2"])
    answers.iloc[0] = np.nan
    truth = THREE.set_axis(["<b>add</b>", "$x_1$", "probability"], axis=1)
    experts = truth.copy()
    experts.iloc[0, 1], experts.iloc[6, 0] = 1, 0
    answers.index = pd.Index([f"secret{n}" for n in range(600)], name="who")
    responses = pb.read_responses(answers, reverse="item2", verbose=False)
    learned = pb.learn_q_matrix(responses, q_matrix=experts, fixed=["item3"], seed=1, n_jobs=1)
    return learned, truth, answers, mastery


@pytest.fixture(scope="session")
def scale():
    """A Guttman scale with few errors and gaps, its answers and their true levels."""
    rng = np.random.default_rng(1)
    answers, levels = guttman(2500, rng, error=0.01)
    answers = answers.mask(rng.random(answers.shape) < 0.02)
    answers.iloc[0] = np.nan
    answers.index = pd.Index([f"secret{n}" for n in range(len(answers))], name="who")
    return pb.learn_structure(answers, seed=1, n_jobs=1), answers, levels


@pytest.fixture
def hurried(monkeypatch):
    """Short runs, for tests of what is done with a result and not of how good it is."""
    for name, value in {"_WARM_UP": 80, "_SPACING": 1, "_HELD_OUT": 1, "_FOLD_DRAWS": 5}.items():
        monkeypatch.setattr(f"polybayes.learning.structure.{name}", value)
    monkeypatch.setattr("polybayes.learning.latent_classes.SIZES", (1, 2))
    monkeypatch.setattr("polybayes.learning.q_search._STEPS", (10, 20))
    monkeypatch.setattr("polybayes.learning.q_matrix._FIRST_ROUND", 0)
    monkeypatch.setattr("polybayes.learning.chains.N_DRAWS", 40)
    for module in ("structure", "q_matrix"):
        monkeypatch.setattr(f"polybayes.learning.{module}._BUDGET", 0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.FitWarning)
        yield


@pytest.fixture(params=["skills", "scale"])
def learned(request):
    return request.getfixturevalue(request.param)[0]
