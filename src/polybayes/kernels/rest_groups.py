"""Pairs of items within groups of people who score alike on the other items."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel


@kernel
def crossed_by_rest(
    scores: Ints, weights: Floats, means: Floats, totals: Floats, answers: Ints, item: int, top: int
) -> Floats:
    """Counts for one item and each later one: other item x rest score x score x other's score.

    ``scores`` is items x people, from 0 to ``top`` or -1. ``totals`` are the people's summed
    deviations from ``means``, over their ``answers`` items. The rest score is the sum of the
    other items, prorated by the mean deviation of those that were answered.
    """
    n_items, n = scores.shape
    highest = (n_items - 2) * top
    counts = np.zeros((n_items - item - 1, highest + 1, top + 1, top + 1))
    prorated = (n_items - 2) / np.maximum(answers - 2, 1)
    for other in range(item + 1, n_items):
        both = means[item] + means[other]
        centre, table = means.sum() - both + 0.5, counts[other - item - 1]
        for person in range(n):
            x, y = scores[item, person], scores[other, person]
            if x >= 0 and y >= 0 and answers[person] > 2:
                rest = int(centre + (totals[person] + both - x - y) * prorated[person])
                table[min(max(rest, 0), highest), x, y] += weights[person]
    return counts
