import pytest

import polybayes as pb
from tests.bayes_factors.questionnaires import two_traits


@pytest.fixture(scope="session")
def answers():
    return two_traits()


@pytest.fixture(scope="session")
def analysis(answers):
    return pb.analyse_scales(answers, seed=1, n_jobs=1)


@pytest.fixture(scope="session")
def acl(data):
    return pb.read_responses(data / "acl_communality/responses.csv", verbose=False)


@pytest.fixture(scope="session")
def humor(data):
    return pb.read_responses(data / "humor/responses.csv", missing=-1, verbose=False)
