import pytest

import polybayes as pb
from tests.samples.surveys import q_matrix, read, survey


@pytest.fixture(scope="package")
def frame():
    """Never change it: all tests share it."""
    return survey(1, schools=40, pupils=20)


@pytest.fixture(scope="package")
def clustered(frame):
    return read(frame, weights="w", clusters="school")


@pytest.fixture(scope="package")
def by_sex(frame):
    return pb.GPDM(q_matrix(), population=pb.Groups("female")).fit(read(frame), starts=1, seed=1)


@pytest.fixture(scope="package")
def regression(clustered):
    model = pb.GPDM(q_matrix(), population=pb.Regression("female + scale(ses)"))
    return model.fit(clustered, starts=1, seed=1)


@pytest.fixture(scope="package")
def posterior(clustered):
    model = pb.GPDM(q_matrix(), population=pb.Groups("female"))
    with pytest.warns(pb.FitWarning):
        return model.sample(clustered, chains=2, draws=150, sweeps=6, seed=1, n_jobs=1)
