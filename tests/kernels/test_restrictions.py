import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logit

import polybayes as pb
from polybayes.kernels.restrictions import pull_back
from polybayes.measurement.portions import allowed_portions

LINKS = {"acdm": lambda p: p, "llm": logit, "rrum": np.log}


def one_item(form, n_attributes, n_categories, monotone, hierarchy=None):
    q_matrix = pd.DataFrame(1, ["x"], list("ABCDEF"[:n_attributes]))
    return pb.GPDM(
        q_matrix, form, monotone=monotone, categories=range(n_categories), hierarchy=hierarchy
    )


def by_profile(model, table):
    return table[model.spec.rows[0]]


def least_gain(model, table):
    tails = by_profile(model, table)[:, ::-1].cumsum(axis=1)
    pairs = itertools.permutations(enumerate(model.profiles.to_numpy()), 2)
    return min((tails[i] - tails[j]).min() for (i, a), (j, b) in pairs if (a >= b).all())


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    st.sampled_from(["saturated", "dina", "dino", *LINKS]),
    st.integers(2, 4),
    st.integers(2, 4),
    st.booleans(),
    st.sampled_from([None, [("B", "A")]]),
    st.integers(0, 1000),
)
def test_prior_draws_keep_their_restrictions(form, n_attributes, n, monotone, hierarchy, seed):
    model = one_item(form, n_attributes, n, monotone, hierarchy)
    state = model.spec.measurement.draw(np.random.default_rng(seed))
    assert state.table.min() > 0
    np.testing.assert_allclose(state.table.sum(axis=1), 1)
    if monotone:
        assert least_gain(model, state.table) > -1e-11
    if form in LINKS:
        design = np.column_stack([np.ones(len(model.profiles)), model.profiles])
        linked = LINKS[form](by_profile(model, state.table)[:, 1:])
        np.testing.assert_allclose(design @ np.linalg.lstsq(design, linked)[0], linked, atol=1e-7)


@pytest.mark.parametrize("monotone", [False, True])
@pytest.mark.parametrize("form", LINKS)
def test_every_valid_additive_table_has_portions(form, monotone):
    model, rng, found = one_item(form, 2, 3, monotone), np.random.default_rng(0), 0
    inverse = {"acdm": lambda x: x, "llm": stats.logistic.cdf, "rrum": np.exp}[form]
    while found < 100:
        none, a, b = LINKS[form](rng.dirichlet(np.ones(3), 3)[:, 1:])
        upper = inverse(np.array([none, a, b, a + b - none]))
        table = np.column_stack([1 - upper.sum(axis=1), upper])
        if table.min() > 0 and (not monotone or least_gain(model, table) > -1e-15):
            found, rebuilt = found + 1, np.zeros_like(table)
            assert model.spec.apply_portions(model.spec.portions_of(table), rebuilt)
            np.testing.assert_allclose(rebuilt, table, atol=1e-7)


def test_every_monotone_saturated_table_has_portions():
    model, rng, found = one_item("saturated", 2, 3, True), np.random.default_rng(0), 0
    while found < 100:
        table = rng.dirichlet(np.ones(3), 4)
        if least_gain(model, table) > -1e-15:
            found, rebuilt = found + 1, np.zeros_like(table)
            model.spec.apply_portions(model.spec.portions_of(table), rebuilt)
            np.testing.assert_allclose(rebuilt, table, atol=1e-7)


def test_half_monotone_portions_are_the_papers_ratios():
    spec = pb.PoLIM(pd.DataFrame({"x": [2, 0]}), monotone=True, categories=range(5)).spec
    table = np.zeros((2, 5))
    spec.apply_portions(np.array([0.5] * 4 + [0.2, 0.1, 0.3, 0.5]), table)
    np.testing.assert_allclose(table[1], np.array([2, 10, 100, 30, 15]) / 157)


@pytest.mark.parametrize(("form", "monotone"), [("saturated", True), ("acdm", False)])
def test_the_lowest_group_keeps_its_dirichlet_prior(form, monotone):
    spec, rng = one_item(form, 2, 3, monotone).spec, np.random.default_rng(0)
    rows = np.array([spec.measurement.draw(rng).table[0] for _ in range(1000)])
    for draws, a in zip(rows.T, spec.row_prior[0], strict=True):
        assert stats.kstest(draws, stats.beta(a, spec.row_prior[0].sum() - a).cdf).pvalue > 0.001


@pytest.mark.parametrize("form", ["llm", "rrum"])
def test_large_monotone_items_still_have_valid_prior_draws(form):
    model = one_item(form, 5, 7, True)
    assert least_gain(model, model.spec.measurement.draw(np.random.default_rng(0)).table) > -1e-11


@pytest.mark.parametrize(
    ("form", "monotone"), [("saturated", True), *itertools.product(LINKS, [False, True])]
)
def test_the_gradient_equals_finite_differences(form, monotone):
    spec, rng = one_item(form, 3, 3, monotone).spec, np.random.default_rng(1)
    portions = allowed_portions(spec) * rng.uniform(0.97, 1.03, len(spec.portion_prior))
    weights = rng.normal(size=spec.is_cell.shape)

    def value(at):
        table = np.zeros_like(weights)
        assert spec.apply_portions(at, table)
        return (weights * table).sum()

    numeric = [
        (value(portions + h) - value(portions - h)) / 2e-7 for h in 1e-7 * np.eye(len(portions))
    ]
    np.testing.assert_allclose(pull_back(spec.restrictions, portions, weights), numeric, atol=1e-6)
