"""The Bayes factor for the hypothesis that two items keep their order over the score groups.

The same people answer both items, so what is counted is each person's difference between the two
scores. In each group its distribution has a flat Dirichlet prior, and the groups are independent.
"""

import numpy as np

from polybayes.arrays import Floats
from polybayes.kernels.gamma_tails import ln_tails


def ordering_ln_bf(differences: Floats, used: np.ndarray, tolerance: float) -> Floats:
    """ln BF of "the mean differences do not cross" against "they do" (Eq. 17), for each pair.

    They cross if one group's is above ``tolerance`` and another's below minus that. Which item is
    the higher is no part of the hypothesis, so the data are not used twice to choose it.
    ``differences`` is pair x group x counts of the differences -m..m, and ``used`` is pair x
    group. A pair with fewer than two groups gets 0.
    """
    size = differences.shape[-1]
    sides, prior = np.zeros((2, *used.shape, 3))
    sides[used] = _sides(differences[used] + 1.0, tolerance)
    prior[used] = _sides(np.ones((1, size)), tolerance)
    sides[~used] = prior[~used] = [-np.inf, 0, -np.inf]
    testable = used.sum(axis=1) > 1
    ln_bf = np.zeros(len(used))
    ln_bf[testable] = _ln_odds(sides[testable]) - _ln_odds(prior[testable])
    return ln_bf


def _sides(shapes: Floats, tolerance: float) -> Floats:
    """For each row, ln P of a mean difference below, within and above the tolerance."""
    values = np.arange(shapes.shape[1]) - shapes.shape[1] // 2.0
    below, not_below = ln_tails(shapes, values + tolerance).T
    not_above, above = ln_tails(shapes, values - tolerance).T
    # Of the two ways to subtract, take the one with the smaller terms.
    wider, part = np.where(below < above, [not_above, below], [not_below, above])
    with np.errstate(divide="ignore"):
        within = wider + np.log(-np.expm1(np.minimum(part - wider, 0)))
    return np.stack([below, within, above], axis=-1)


def _ln_odds(sides: Floats) -> Floats:
    """Group by group, keep the chance of having left the band on no, one or both sides."""
    add = np.logaddexp
    neither = np.zeros(len(sides))
    low, high, both = np.full((3, len(sides)), -np.inf)
    for below, within, above in sides.transpose(1, 2, 0):
        both = add(both, add(low + above, high + below))
        low = add(low + add(below, within), neither + below)
        high = add(high + add(above, within), neither + above)
        neither = neither + within
    return add(neither, add(low, high)) - both
