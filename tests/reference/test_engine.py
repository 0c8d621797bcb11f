"""The engine, with the reference as its oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from polybayes.reference import gpdm, polim
from tests.reference.designs import flat, random_gpdm, random_polim
from tests.reference.engine import em_step

seeded = settings(derandomize=True, deadline=None, max_examples=40)
SEEDS = st.integers(0, 10**6)
# Beyond 64 classes and a few items, the kernel works in several tiles and blocks.
POLIMS = st.builds(random_polim, SEEDS, st.integers(2, 12), st.sampled_from([1, 6, 20, 150]))
GPDMS = st.builds(random_gpdm, SEEDS, st.integers(2, 12), st.integers(1, 3)) | st.builds(
    random_gpdm, SEEDS, st.integers(6, 12), st.just(7), st.just(200)
)


def used_levels(states, theta):
    """The engine has no row for a level that belongs to no state."""
    return theta[0], [table[np.unique(K_q)] for table, K_q in zip(theta[1], states.T, strict=True)]


@pytest.mark.parametrize("monotone", [False, True])
@seeded
@given(POLIMS)
def test_a_polim_step_and_likelihood(monotone, problem):
    R, K, L, theta = problem
    model = problem.polim(monotone=monotone)
    loglik, *after = em_step(model, problem.responses, *used_levels(K, theta))
    expected = polim.m_step(R, K, L, polim.e_step(R, K, theta), monotone)
    assert_allclose(loglik, polim.log_likelihood(R, K, theta), rtol=0, atol=1e-9)
    assert_allclose(flat(after), flat(used_levels(K, expected)), rtol=0, atol=1e-9)


@seeded
@given(GPDMS)
def test_a_gpdm_step_and_likelihood(problem):
    X, Q, C, theta = problem
    loglik, *after = em_step(problem.gpdm(), problem.responses, *theta)
    expected = gpdm.m_step(X, Q, C, gpdm.e_step(X, Q, theta))
    assert_allclose(loglik, gpdm.log_likelihood(X, Q, theta), rtol=0, atol=1e-9)
    assert_allclose(flat(after), flat(expected), rtol=0, atol=1e-9)


@settings(seeded, max_examples=15)
@given(st.builds(random_gpdm, SEEDS, st.integers(2, 5), st.integers(1, 3)))
def test_a_monotone_gpdm_step(problem):
    """Both sides solve this step numerically, and the engine's barrier keeps it off the edge."""
    X, Q, C, theta = problem
    _, *after = em_step(problem.gpdm(monotone=True), problem.responses, *theta)
    expected = gpdm.m_step(X, Q, C, gpdm.e_step(X, Q, theta), monotone=True)
    assert_allclose(flat(after), flat(expected), rtol=0, atol=1e-4)


@pytest.mark.parametrize("distance", ["hamming", "manhattan"])
@settings(seeded, max_examples=20)
@given(POLIMS)
def test_minimum_discrepancy(distance, problem):
    R, K, L, _ = problem
    estimate = problem.polim().fit(problem.responses, method="md", distance=distance)
    expected = used_levels(K, polim.minimum_discrepancy(R, K, L, distance))
    found = np.r_[estimate.class_probs, estimate.item_probs]
    assert_allclose(found, flat(expected), rtol=0, atol=1e-12)
