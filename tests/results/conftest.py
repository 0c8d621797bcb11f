import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.variants import model_of, simulate


@pytest.fixture(scope="session")
def raw():
    """Answers as a user has them: coded from 1, with ids, a reversed item and 9 for missing."""
    frame = simulate(model_of("saturated"), 300).to_frame() + 1
    frame["i0"] = 4 - frame["i0"]
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1, 9)
    frame.iloc[5] = 9
    return frame.set_axis(pd.Index([f"pupil {n}" for n in range(300, 0, -1)], name="pupil"))


@pytest.fixture(scope="session")
def fitted(raw):
    responses = pb.read_responses(raw, missing=[9], reverse=["i0"], verbose=False)
    return model_of("saturated").replace(categories=None), responses


@pytest.fixture(scope="session")
def estimate(fitted):
    return fitted[0].fit(fitted[1], seed=0)


@pytest.fixture(scope="session")
def posterior(fitted):
    return fitted[0].sample(fitted[1], seed=0, chains=2)


@pytest.fixture(params=["estimate", "posterior"])
def result(request):
    return request.getfixturevalue(request.param)
