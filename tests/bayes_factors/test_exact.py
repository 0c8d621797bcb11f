import math
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import hypergeom

from polybayes.bayes_factors.exact import exact_fit, has_exact_fit, ordered_betas
from polybayes.bayes_factors.hypotheses import FORMS, Hypothesis, step_counts

quick = settings(derandomize=True, deadline=None, max_examples=40)
shapes = st.tuples(st.integers(1, 12), st.integers(1, 12))


def rational_fit(pairs):
    """Integrate the ordered densities as ordinary polynomials, in exact fractions."""
    polynomial = {0: Fraction(1)}
    for a, b in pairs:
        constant = (a + b - 1) * math.comb(a + b - 2, a - 1)
        integral = {}
        for power, coefficient in polynomial.items():
            for k in range(b):
                term = coefficient * constant * math.comb(b - 1, k) * (-1) ** k
                integral[power + a + k] = integral.get(power + a + k, 0) + term / (power + a + k)
        polynomial = integral
    return sum(polynomial.values())


def ln(fraction):
    return math.log(fraction.numerator) - math.log(fraction.denominator)


def test_known_value():
    ln_fit, _ = ordered_betas(np.array([2, 5, 9, 3]), np.array([8, 5, 2, 7]))
    assert math.exp(ln_fit) == pytest.approx(0.00253479381859923, rel=1e-12)


@quick
@given(st.lists(shapes, min_size=2, max_size=5))
def test_matches_rational_arithmetic(pairs):
    fit = rational_fit(pairs)
    assert ordered_betas(*np.array(pairs).T) == pytest.approx((ln(fit), ln(1 - fit)), abs=1e-10)


@pytest.mark.parametrize("direction", [1, -1])
def test_both_tails_beyond_double_precision(direction):
    pairs = [(1, 200), (100, 100), (200, 1)][::direction]
    fit = rational_fit(pairs)
    assert min(ln(fit), ln(1 - fit)) < -80
    assert ordered_betas(*np.array(pairs).T) == pytest.approx((ln(fit), ln(1 - fit)), abs=1e-9)


@quick
@given(st.lists(st.tuples(st.integers(1, 400), st.integers(1, 400)), min_size=2, max_size=4))
def test_all_orders_sum_to_one(pairs):
    fits = [ordered_betas(*np.array(order).T)[0] for order in permutations(pairs)]
    assert np.exp(fits).sum() == pytest.approx(1, abs=1e-9)


def test_step_counts_are_the_shapes_of_equation_31():
    table = np.array([[7], [11], [13], [17]]) + 1
    by_form = {form: step_counts(table, form)[1, :, 0].tolist() for form in FORMS}
    assert by_form == {"cumulative": [20, 32], "continuation": [12, 32], "adjacent": [12, 14]}


@pytest.mark.parametrize(
    ("steps", "groups", "expected"),
    [(2, 3, -math.log(18)), (3, 3, -math.log(40)), (2, 4, -math.log(180)), (4, 10, -40.880654)],
)
def test_cumulative_complexity(steps, groups, expected):
    prior = Hypothesis.of("cumulative", np.ones((steps + 1, groups), int))
    assert prior.ln_complexity() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("form", "shape"), [("continuation", (4, 5)), ("adjacent", (5, 2)), ("cumulative", (2, 7))]
)
def test_complexity_is_the_fit_of_an_empty_table(form, shape):
    prior = Hypothesis.of(form, np.ones(shape, int))
    assert exact_fit(prior)[0] == pytest.approx(prior.ln_complexity())


def test_says_where_it_does_not_apply():
    hypothesis = Hypothesis.of("cumulative", np.ones((3, 3), int))
    assert not has_exact_fit(hypothesis)
    with pytest.raises(ValueError, match="no exact fit"):
        exact_fit(hypothesis)


@pytest.mark.parametrize("successes", [(30_000, 30_500), (40_000, 20_000)])
def test_two_large_groups_give_a_hypergeometric_tail(successes):
    a = np.array(successes)
    b = 60_000 - a
    # The posterior probability is a tail of Fisher's exact test.
    fisher = hypergeom(a.sum() + b.sum() - 2, a.sum() - 1, a[0] + b[0] - 1)
    ln_p = fisher.logpmf(np.arange(60_000))
    expected = logsumexp(ln_p[a[0] :]), logsumexp(ln_p[: a[0]])
    assert ordered_betas(a, b) == pytest.approx(expected, abs=1e-6)
