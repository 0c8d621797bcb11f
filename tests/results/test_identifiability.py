from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import null_space

import polybayes as pb

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


def jacobian(probabilities, point):
    return np.array([probabilities(point + 1e-30j * e).imag * 1e30 for e in np.eye(len(point))]).T


def mixture(shares, tables):
    """The probability of every pattern, given one (class, category) table per item."""
    joint = np.r_[shares, 1 - shares.sum()][:, None]
    for table in tables:
        joint = (joint[:, :, None] * table[:, None]).reshape(len(joint), -1)
    return joint.sum(axis=0)


def quick_fit(model, n=300):
    return model.fit(model.simulate(n, seed=1), seed=1, starts=1, max_iterations=30)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([(4, 2), (5, 2), (3, 3), (4, 3)]), st.integers(2, 12))
def test_a_polims_rank_is_that_of_the_enumerated_jacobian(seed, shape, n_states):
    n_items, n = shape
    model = pb.PoLIM(pb.random_structure(n_states, *shape, seed=seed), categories=range(n))
    rows, rng = model.spec.rows, np.random.default_rng(seed)
    table = 0.6 * np.eye(n)[model.row_levels] + 0.4 * rng.dirichlet([3] * n, rows.max() + 1)

    def probabilities(x):
        free = x[n_states - 1 :].reshape(-1, n - 1)
        return mixture(x[: n_states - 1], np.c_[1 - free.sum(axis=1), free][rows])

    point = np.r_[rng.dirichlet([9] * n_states)[1:], table[:, 1:].ravel()]
    flat = null_space(jacobian(probabilities, point), rcond=1e-11)
    found = quick_fit(model).identifiability()
    assert found.n_parameters == len(point)
    assert (found.cause == "structure") == bool(flat.size)
    if flat.size:
        assert found.rank == len(point) - flat.shape[1]
        moving = np.abs(flat[n_states - 1 :]).max(axis=1) > 1e-7
        upper = [label for label in model.spec.cell_labels if not label.endswith("| 0")]
        assert [label in found.involved for label in upper] == moving.tolist()


@pytest.mark.parametrize("form", ["saturated", "dina", "acdm", "llm", "rrum"])
@pytest.mark.parametrize("copies", [(1, 1, 1), (2, 1, 2), (0, 0, 6), (1, 0, 5), (3, 3, 1)])
def test_a_gpdms_rank_is_that_of_the_enumerated_jacobian(form, copies):
    q = np.repeat([[1, 0], [0, 1], [1, 1]], copies, axis=0)
    profiles = np.array(list(product([0, 1], repeat=2)))
    designs = []
    for row in q:
        own = profiles[:, row == 1]
        both = own.prod(axis=1, keepdims=True)
        terms = both if form == "dina" else own
        terms = np.c_[own, both] if form == "saturated" and row.all() else terms
        designs.append(np.c_[np.ones(4), terms])
    link = {"llm": lambda x: 1 / (1 + np.exp(2 - 5 * x)), "rrum": lambda x: np.exp(2 * x - 2)}
    ends = np.cumsum([3] + [design.shape[1] for design in designs])

    def probabilities(x):
        shares, *effects = np.split(x, ends[:-1])
        right = [link.get(form, np.asarray)(d @ e) for d, e in zip(designs, effects, strict=True)]
        return mixture(shares, [np.c_[1 - p, p] for p in right])

    matrix = jacobian(probabilities, np.random.default_rng(1).uniform(0.1, 0.25, ends[-1]))
    rank = np.linalg.matrix_rank(matrix, rtol=1e-12)
    found = quick_fit(pb.GPDM(q, form)).identifiability()
    assert found.n_parameters == ends[-1]
    assert (found.rank if found.cause == "structure" else found.n_parameters) == rank


@pytest.fixture(scope="module")
def graded():
    """A chain is forward graded in its first item and backward graded in its last."""
    states = pd.DataFrame(np.tri(6, 5, -1, dtype=int), columns=list("abcde"))
    return pb.PoLIM(states), pb.simulate_polim(2000, states=states, accuracy=0.8, seed=1)[1]


@pytest.mark.parametrize("kind", ["em", "md", "posterior"])
def test_a_graded_structure_says_that_it_is_not_identified(graded, kind, tmp_path):
    model, responses = graded
    if kind == "posterior":
        result = model.sample(responses, seed=1, draws=50, tune=50, sweeps=1)
    else:
        result = model.fit(responses, method=kind, seed=1)
    for fit in result, pb.load(result.save(tmp_path / "fit.nc", include_data=False)):
        found = fit.identifiability()
        assert (found.identified, found.cause) == (False, "structure")
        assert (found.rank, found.n_parameters) == (13, 15)
        cells = {name.rsplit(" | ", 1)[0] for name in found.involved}
        assert cells == {"a | level 0", "e | level 1", "state 1", "state 2", "state 5", "state 6"}
        assert "Not identified" in repr(fit)
        assert "items 'a' and 'e'" in found.verdict


def test_the_report_says_so(graded, tmp_path):
    page = graded[0].fit(graded[1], seed=1).report(tmp_path / "report.html").read_text("utf-8")
    assert "Not identified, however many respond" in page


def test_many_starts_find_the_same_parameters(graded):
    estimate = graded[0].fit(graded[1], seed=1)
    starts = estimate.many_starts(20)
    assert starts.identified is False
    assert starts.involved == estimate.identifiability().involved


@pytest.mark.parametrize(
    ("name", "rank", "n"), [("doignon_falmagne", 14, 18), ("probability1", 39, 39)]
)
def test_the_structures_of_pks(data, name, rank, n):
    """The first is graded in four items. The second is not, and only poorly determined."""
    model = pb.PoLIM(data / name / "states.csv")
    estimate = model.fit(data / name / "responses.csv", seed=1)
    found = estimate.identifiability()
    assert (found.rank, found.n_parameters) == (rank, n)
    assert found.identified == estimate.many_starts(20).identified == (rank == n)
    graded = model.properties().forward_graded + model.properties().backward_graded
    assert {cell.split(" | ")[0] for cell in found.involved if "|" in cell} == set(graded)


def test_equivalent_profiles_are_not_identified(data):
    model = pb.GPDM(data / "fraction/q_matrix.csv", "dina")
    found = model.fit(data / "fraction/responses.csv", seed=1, starts=1).identifiability()
    assert (found.identified, found.rank, found.n_parameters) == (False, 97, 295)
    assert not any("|" in name for name in found.involved)


def test_too_few_data_are_told_from_the_structure(tmp_path):
    """Nobody answers the first two items together, and nothing else links their classes."""
    states = pd.DataFrame([[0] * 4, [1] * 4], columns=list("abcd"))
    answers = pb.simulate_polim(3000, states=states, accuracy=0.7, seed=2)[1].to_frame()
    model = pb.PoLIM(states)
    assert model.fit(answers, seed=1).identifiability().identified
    booklets = answers.astype(float)
    booklets.iloc[::2, :2], booklets.iloc[1::2, 2:] = np.nan, np.nan
    estimate = model.fit(booklets, seed=1)
    posterior = model.sample(booklets, seed=1, draws=50, tune=50, sweeps=1)
    fits = {"estimate.nc": estimate, "posterior.nc": posterior}
    saved = [fit.save(tmp_path / name, include_data=False) for name, fit in fits.items()]
    for fit in estimate, posterior, *map(pb.load, saved):
        found = fit.identifiability()
        assert (found.identified, found.cause, found.rank) == (False, "data", 6)
        assert "by these data" in repr(fit)


def test_a_level_without_respondents_is_not_identified():
    states = pd.DataFrame(np.repeat([[0], [1], [2]], 8, axis=1), columns=list("abcdefgh"))
    answers = pd.DataFrame(np.repeat([[0] * 8, [1] * 8], 50, axis=0), columns=states.columns)
    found = pb.PoLIM(states, categories=range(3)).fit(answers, seed=1).identifiability()
    assert (found.identified, found.cause) == (False, "data")
    assert "a | level 2 | 2" in found.involved


def test_a_check_that_was_too_large_can_be_asked_for():
    states, responses = pb.simulate_polim(500, 550, seed=1)
    estimate = pb.PoLIM(states).fit(responses, method="md")
    brief = estimate.identifiability(max_parameters=600)
    assert brief.verdict == "Not checked, for its 669 parameters; call identifiability()."
    assert estimate.identifiability().rank == 669
    assert "full rank (669)" in repr(estimate)


def test_more_parameters_than_patterns_need_no_jacobian():
    states, responses = pb.simulate_polim(500, 1000, 5, 4, seed=1)
    found = pb.PoLIM(states).fit(responses, method="md").identifiability(max_parameters=600)
    assert "1,059 parameters, 1,024 patterns" in found.verdict


def test_the_papers_design_passes_its_test():
    states, responses = pb.simulate_polim(2000, 100, accuracy=0.95, seed=1)
    for monotone in False, True:
        starts = pb.PoLIM(states, monotone=monotone).fit(responses, seed=1).many_starts(10)
        assert starts.identified
        assert starts.sd.max() < 1e-5
