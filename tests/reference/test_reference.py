"""The reference against enumeration, closed forms, a general optimiser and other software."""

import ast
import doctest
import inspect
import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import polybayes as pb
from polybayes.reference import gpdm, polim
from tests.reference.designs import random_gpdm, random_polim

BOTH = pytest.mark.parametrize(
    ("method", "problem"),
    [(polim, random_polim(1, n_items=3)), (gpdm, random_gpdm(1, n_items=3, n_attributes=2))],
    ids=["polim", "gpdm"],
)
PUBLIC = [
    function
    for module in (polim, gpdm)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda f: f"{f.__module__}.{f.__name__}")
def test_each_function_is_documented_and_its_example_runs(function):
    for section in ("Parameters", "Returns", "References", "Examples"):
        assert f"{section}\n" in function.__doc__
    (example,) = doctest.DocTestFinder().find(function)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


def test_it_is_short_and_imports_nothing_of_the_package():
    sources = [path.read_text() for path in Path(pb.reference.__file__).parent.glob("*.py")]
    assert sum(len(source.splitlines()) for source in sources) < 400
    imported = set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add("." * node.level or node.module.split(".")[0])
    assert imported == {"numpy", "."}


def test_the_blim_example_of_the_paper():
    """The pattern {a, b, c} from the state {a, c, d}."""
    beta, eta = np.random.default_rng(0).uniform(0, 0.4, (2, 5))
    epsilon = [[[1 - e, e], [b, 1 - b]] for b, e in zip(beta, eta, strict=True)]
    found = polim.log_likelihood([[1, 1, 1, 0, 0]], [[1, 0, 1, 1, 0]], ([1], epsilon))
    a, b, c, d, e = range(5)
    printed = beta[d] * (1 - beta[a]) * (1 - beta[c]) * eta[b] * (1 - eta[e])
    assert math.exp(found) == pytest.approx(printed, rel=1e-12)


def test_the_reduced_profiles_of_the_paper():
    """An item that needs the first and third of four attributes has four groups."""
    success = np.array([0.1, 0.2, 0.3, 0.4])
    theta = np.full(16, 1 / 16), [np.column_stack([1 - success, success])]
    expected = [success[a1 + 2 * a3] / 4 for _, a3, _, a1 in itertools.product([0, 1], repeat=4)]
    assert_allclose(gpdm.e_step([[1]], [[1, 0, 1, 0]], theta)[0], expected)


@BOTH
def test_all_patterns_sum_to_one_and_their_posteriors_to_the_prior(method, problem):
    _, design, n_categories, theta = problem
    patterns = list(itertools.product(*map(range, n_categories)))
    chances = np.exp([method.log_likelihood([pattern], design, theta) for pattern in patterns])
    assert chances.sum() == pytest.approx(1, abs=1e-12)
    assert_allclose(chances @ method.e_step(patterns, design, theta), theta[0])


@BOTH
@pytest.mark.parametrize("missing", [-1, np.nan])
def test_a_missing_answer_is_summed_out(method, problem, missing):
    _, design, n_categories, theta = problem
    filled = [method.log_likelihood([[c, 1, 0]], design, theta) for c in range(n_categories[0])]
    found = method.log_likelihood([[missing, 1, 0]], design, theta)
    assert found == pytest.approx(np.logaddexp.reduce(filled), abs=1e-12)


@BOTH
def test_a_step_follows_the_gradient_of_the_likelihood(method, problem):
    """Fisher's identity: an expected count is the slope in the logarithm of its probability."""
    answers, design, n_categories, (classes, tables) = problem
    after = method.m_step(
        answers, design, n_categories, method.e_step(answers, design, (classes, tables))
    )
    for table, stepped in zip([classes, *tables], [after[0], *after[1]], strict=True):
        slopes = np.zeros(table.shape)
        for cell in np.ndindex(table.shape):
            value = table[cell]
            for sign in (1, -1):
                table[cell] = value * math.exp(sign * 1e-5)
                slopes[cell] += sign * method.log_likelihood(answers, design, (classes, tables))
            table[cell] = value
        reached = slopes.any(axis=-1)
        expected = slopes[reached] / slopes[reached].sum(axis=-1, keepdims=True)
        assert_allclose(stepped[reached], expected, atol=1e-6)


@BOTH
@pytest.mark.parametrize("monotone", [False, True])
def test_em_climbs_until_a_step_gains_little(method, problem, monotone):
    answers, design, n_categories, theta = problem
    path = []
    for _ in range(10):
        posterior = method.e_step(answers, design, theta)
        theta = method.m_step(answers, design, n_categories, posterior, monotone)
        path.append(method.log_likelihood(answers, design, theta))
    assert np.diff(path).min() > 0
    end = method.em(answers, design, theta, monotone, tolerance=1e-3)
    further = method.m_step(
        answers, design, n_categories, method.e_step(answers, design, end), monotone
    )
    at_end = method.log_likelihood(answers, design, end)
    assert at_end > path[-1]
    assert 0 < method.log_likelihood(answers, design, further) - at_end < 2e-3


def test_the_start_of_the_paper_is_a_fixed_point():
    R, K, L, _ = random_polim(2)
    start = np.full(len(K), 1 / len(K)), [np.full((n, n), 1 / n) for n in L]
    pi, epsilon = polim.em(R, K, start)
    assert_allclose(pi, start[0])
    for R_q, K_q, table in zip(R.T, K.T, epsilon, strict=True):
        margin = np.bincount(R_q[R_q >= 0]) / (R_q >= 0).sum()
        assert_allclose(table[K_q], np.tile(margin, (len(K), 1)))


def peaked_row(counts, level):
    R = np.repeat(np.arange(len(counts)), counts)[:, None]
    return polim.m_step(R, [[level]], len(counts), np.ones((len(R), 1)), True)[1][0][level]


def test_the_half_monotone_row_of_the_paper_is_left_alone():
    counts = np.array([2, 10, 100, 30, 15])
    assert_allclose(peaked_row(counts, 2), counts / 157)


@pytest.mark.parametrize("seed", range(20))
def test_a_half_monotone_row_is_the_maximum_over_the_rates_of_decay(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 60, rng.integers(2, 7))
    level = rng.integers(len(counts))

    def row(log_rates):  # Eq. 12
        upsilon, omega = log_rates[:level], log_rates[level:]
        weights = np.exp(np.r_[upsilon[::-1].cumsum()[::-1], 0, omega.cumsum()])
        return weights / weights.sum()

    start = np.zeros(len(counts) - 1)
    bounds = len(start) * [(None, 0)]
    best = minimize(lambda x: -counts @ np.log(row(x)), start, bounds=bounds, tol=1e-12)
    assert_allclose(peaked_row(counts, level), row(best.x), atol=1e-5)


@pytest.mark.parametrize(
    ("q_vector", "counts", "expected"),
    [
        # Only 10 and 11 are out of order. 10 and 01 cannot be compared.
        ([1, 1], [[9, 1], [2, 8], [6, 4], [4, 6]], [[9, 1], [3, 7], [6, 4], [3, 7]]),
        # P(X >= 2) falls and is pooled; each group keeps its own odds of 0 to 1.
        ([1], [[4, 2, 4], [2, 6, 2]], [[14 / 3, 7 / 3, 3], [7 / 4, 21 / 4, 3]]),
        # Empty cells put the maximum on the boundary.
        ([1], [[0, 0, 10], [10, 0, 0]], [[5, 0, 5], [5, 0, 5]]),
        # P(X = 1) falls, but no cumulative probability does.
        ([1], [[4, 5, 1], [1, 2, 7]], [[4, 5, 1], [1, 2, 7]]),
    ],
)
def test_monotone_gpdm_tables_with_a_closed_form(q_vector, counts, expected):
    groups, X = np.repeat(list(np.ndindex(np.shape(counts))), np.ravel(counts), axis=0).T
    known = np.eye(len(counts))[groups]
    _, (table,) = gpdm.m_step(X[:, None], [q_vector], len(counts[0]), known, monotone=True)
    assert_allclose(10 * table, expected, atol=1e-5)


def test_the_two_distances_choose_different_states():
    R, K = [[0, 0, 0], [-1, -1, -1], [0, -1, 1]], [[3, 0, 0], [0, 1, 1]]
    assert polim.minimum_discrepancy(R, K, 4, "hamming")[0].tolist() == [0.5, 0.5]
    assert polim.minimum_discrepancy(R, K, 4, "manhattan")[0].tolist() == [0, 1]


@BOTH
def test_wrong_codes_and_impossible_patterns_are_refused(method, problem):
    _, design, n_categories, theta = problem
    for code in (n_categories[1], -9, 0.5):
        with pytest.raises(ValueError, match="Column 1 must be coded"):
            method.e_step([[0, code, 0]], design, theta)
    always_zero = [np.eye(table.shape[1])[[0] * len(table)] for table in theta[1]]
    with pytest.raises(ValueError, match="impossible"):
        method.e_step([[0, 1, 0]], design, (theta[0], always_zero))


def blim_data(folder):
    return pd.read_csv(folder / "responses.csv"), pd.read_csv(folder / "states.csv")


def beta_and_eta(theta):
    return np.array(theta[1])[:, [1, 0], [0, 1]]


@pytest.mark.parametrize("name", ["doignon_falmagne", "probability1"])
def test_minimum_discrepancy_matches_pks(data, name):
    theta = polim.minimum_discrepancy(*blim_data(data / name), 2)
    pks = pd.read_csv(data / name / "pks_md.csv", index_col="item").replace(1e-6, 0.0)
    assert_allclose(beta_and_eta(theta), pks, rtol=0, atol=1e-12)  # pks floors zeros at 1e-6


@pytest.mark.parametrize(
    ("name", "loglik", "identified"),
    [("doignon_falmagne", -2908.557, False), ("probability1", -1511.307, True)],
)
def test_em_reaches_the_maximum_of_pks(data, name, loglik, identified):
    R, K = blim_data(data / name)
    start = np.full(len(K), 1 / len(K)), K.shape[1] * [[[0.9, 0.1], [0.1, 0.9]]]
    theta = polim.em(R, K, start)
    assert polim.log_likelihood(R, K, theta) == pytest.approx(loglik, abs=0.005)
    if identified:
        pks = pd.read_csv(data / name / "pks_ml.csv", index_col="item")
        gaps = (pks - beta_and_eta(theta)).abs().stack()
        assert gaps.drop(("b102", "eta")).max() < 1e-3  # the likelihood is all but flat in that one


def test_em_reaches_the_maximum_of_gdina(data):
    X = pd.read_csv(data / "graded20" / "responses.csv")
    Q = pd.read_csv(data / "graded20" / "q_matrix.csv", index_col=0)
    tables = []
    for item, q_vector in Q.iterrows():
        mastered = np.bitwise_count(np.arange(2 ** q_vector.sum())) / q_vector.sum()
        weights = np.exp(np.outer(mastered - 0.5, 2 * np.arange(X[item].max() + 1)))
        tables.append(weights / weights.sum(axis=1, keepdims=True))
    theta = gpdm.em(X, Q, (np.full(32, 1 / 32), tables), tolerance=1e-4)
    assert gpdm.log_likelihood(X, Q, theta) == pytest.approx(-24825.773, abs=0.01)
