"""Reliability coefficients from the joint counts of items' steps."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel


@kernel
def reliabilities(counts: Floats, item: Ints, n_items: int) -> Floats:
    """Alpha, lambda-2 and the Molenaar-Sijtsma statistic, for each of several tables of counts.

    A table counts the people with both of two marks. The marks are passing each step, whose
    items are ``item``, and then answering each item.
    """
    n_steps = len(item)
    found = np.empty((len(counts), 3))
    for k in range(len(counts)):
        table = counts[k]
        popularity, covariance = np.empty(n_steps), np.empty((n_steps, n_steps))
        by_item = np.zeros((n_items, n_items))
        for s in range(n_steps):
            i = n_steps + item[s]
            popularity[s] = table[s, s] / table[i, i]
            for t in range(n_steps):
                j = n_steps + item[t]
                each = 1 / table[i, j]
                covariance[s, t] = (table[s, t] - table[s, j] * table[i, t] * each) * each
                by_item[item[s], item[t]] += covariance[s, t]
        variance, own = by_item.sum(), np.diag(by_item)
        between = variance - own.sum()
        squares = max((by_item**2).sum() - (own**2).sum(), 0.0)
        found[k, 0] = n_items / (n_items - 1) * between / variance
        found[k, 1] = (between + np.sqrt(n_items / (n_items - 1) * squares)) / variance
        found[k, 2] = (between + _repeated(popularity, covariance, item)) / variance
    return found


@kernel
def _repeated(popularity: Floats, covariance: Floats, item: Ints) -> float:
    """The summed covariance of each item with an independent repetition of itself.

    With the steps in order of popularity, the chance of passing two steps of one item is
    extrapolated from the nearest cells of two different items, on all four sides and from both
    passing and failing (Molenaar & Sijtsma, 1988). Equally popular steps pool their
    cells, and are each other's neighbours.
    """
    order = np.argsort(popularity)
    level, levels, n_levels = np.empty(len(item), np.int64), np.empty(len(item)), 0
    for s in order:
        if n_levels == 0 or popularity[s] > levels[n_levels - 1] + 1e-12:
            levels[n_levels] = popularity[s]
            n_levels += 1
        level[s] = n_levels - 1
    sums, cells = np.zeros((n_levels, n_levels)), np.zeros((n_levels, n_levels))
    tied = np.bincount(level) > 1
    for s in range(len(item)):
        for t in range(len(item)):
            if item[s] != item[t]:
                sums[level[s], level[t]] += covariance[s, t]
                cells[level[s], level[t]] += 1
    total = 0.0
    for s in range(len(item)):
        for t in range(len(item)):
            if item[s] == item[t]:
                a, b = level[s], level[t]
                down, n_down = _from_neighbours(sums, cells, levels, a, b, tied[a])
                across, n_across = _from_neighbours(sums, cells, levels, b, a, tied[b])
                estimate = (down + across) / max(n_down + n_across, 1)
                most = min(levels[a], levels[b]) - levels[a] * levels[b]
                total += min(max(estimate, 0.0), most)
    return total


@inlined
def _from_neighbours(
    sums: Floats, cells: Floats, levels: Floats, row: int, column: int, tied: bool
) -> tuple[float, int]:
    """The sum and number of a cell's estimates from the nearest cells above and below it."""
    if tied and cells[row, column]:
        return 4 * sums[row, column] / cells[row, column], 4
    total, number = 0.0, 0
    for direction in (-1, 1):
        near = row + direction
        while 0 <= near < len(sums) and not cells[near, column]:
            near += direction
        if 0 <= near < len(sums):
            scaling = levels[row] / levels[near] + (1 - levels[row]) / (1 - levels[near])
            total += sums[near, column] / cells[near, column] * scaling
            number += 2
    return total, number
