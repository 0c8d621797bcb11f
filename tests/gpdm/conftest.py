from functools import cache

import pytest

import polybayes as pb
from tests.gpdm.designs import simulated


@pytest.fixture(scope="session")
def fitted():
    """A form's estimate from 3,000 simulated respondents."""

    @cache
    def fit(form="saturated", hierarchy=None):
        model, _, answers = simulated(form, 3000, 1, hierarchy)
        return model.fit(answers, seed=1, starts=2)

    return fit


@pytest.fixture(scope="session")
def posterior(fitted):
    """The posterior that goes with ``fitted()``."""
    return fitted().model.sample(fitted().responses, seed=1, chains=2, progress=False)


@pytest.fixture(scope="session")
def real(data):
    """The default fit of a real data set."""

    @cache
    def fit(name, form="saturated", **options):
        model = pb.GPDM(data / name / "q_matrix.csv", form, **options)
        return model.fit(pb.read_responses(data / name / "responses.csv", verbose=False), seed=1)

    return fit
