import pytest

import polybayes as pb

WORRIED = ["anxious", "jittery", "nervous", "tense", "upset"]
CALM = ["at.ease", "calm", "confident", "content", "relaxed"]


@pytest.fixture(scope="session")
def anxiety(data):
    """The ten-item form of the state anxiety scale, from the raw questionnaire."""
    path = data / "state_anxiety/responses.csv"
    return pb.read_responses(path, items=WORRIED + CALM, reverse=CALM, verbose=False)


@pytest.fixture(scope="session")
def small():
    """A structure of 12 states, 6 items and 3 levels, and 600 simulated respondents."""
    return pb.simulate_polim(600, 12, 6, 3, accuracy=0.6, monotone=False, seed=3)


@pytest.fixture(scope="session")
def small_posterior(small):
    return pb.PoLIM(small[0]).sample(small[1], seed=1)
