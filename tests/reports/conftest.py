import pytest

import polybayes as pb

ITEMS = [
    "<script>alert(1)</script>",
    "a/b",
    "$x_1$",
    "=1+1",
    "$\\bad$",
    "{{7*7}}",
    "`b` & 'c'",
    "é",
]
ITEMS += ["x" * 90, "A question that is written out in full, as some survey tools name columns"]
ATTRIBUTES = ["<i>", "$a$", "A | B", "an attribute with a long name", "@e"]
WORDS = ["never", "<b>often</b>", "$all$"]


@pytest.fixture(scope="session")
def awkward():
    """A Q-matrix and simulated responses in which every name is awkward."""
    q_matrix, simulated = pb.simulate_gpdm(500, 10, seed=1)
    frame = simulated.to_frame().replace(dict(enumerate(WORDS))).set_axis(ITEMS, axis=1)
    frame.index = [f"secret{n}" for n in range(len(frame))]
    responses = pb.read_responses(frame, categories=WORDS, verbose=False)
    return q_matrix.set_axis(ITEMS).set_axis(ATTRIBUTES, axis=1), responses


@pytest.fixture(scope="session")
def unconverged(awkward):
    q_matrix, responses = awkward
    with pytest.warns(pb.FitWarning, match="Not converged"):
        return pb.GPDM(q_matrix).sample(responses, draws=40, seed=1, n_jobs=1)


@pytest.fixture(scope="session")
def posterior():
    """A converged posterior of the PoLIM that made its data."""
    states, responses = pb.simulate_polim(600, 12, 6, 3, seed=2)
    return pb.PoLIM(states).sample(responses, draws=500, sweeps=2, seed=2, n_jobs=1)


@pytest.fixture(scope="session")
def estimate():
    q_matrix, responses = pb.simulate_gpdm(1000, 15, seed=3)
    return pb.GPDM(q_matrix).fit(responses, seed=3)


@pytest.fixture(scope="session")
def pages(tmp_path_factory, awkward, unconverged):
    """The reports of a fit and of a test, with the awkward names."""
    folder = tmp_path_factory.mktemp("pages")
    test = pb.monotonicity(awkward[1], method="exact")
    return {"fit": unconverged.report(folder / "a.html"), "test": test.report(folder / "b.html")}
