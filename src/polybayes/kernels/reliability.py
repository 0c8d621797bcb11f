"""Reliability coefficients from the joint counts of items' steps."""

import numpy as np

from polybayes.arrays import Bools, Floats, Ints
from polybayes.compiled import inlined, kernel


def reliabilities(counts: Floats, item: Ints, n_items: int) -> Floats:
    """Alpha, lambda-2 and the Molenaar-Sijtsma statistic, for each of several tables of counts.

    A table counts the people with both of two marks. The marks are passing each step, whose
    items are ``item`` in rising order, and then answering each item.
    """
    n_steps, singles = len(item), counts.diagonal(axis1=1, axis2=2)
    popularity = np.ascontiguousarray(singles[:, :n_steps] / singles[:, n_steps + item])
    by_item, repeated = np.zeros((len(counts), n_items, n_items)), np.zeros(len(counts))
    room = np.empty((2, n_steps, n_steps))
    _covariances(counts, item, *_levels(popularity), room, by_item, repeated)
    variance, own = by_item.sum(axis=(1, 2)), by_item.diagonal(axis1=1, axis2=2)
    between, factor = variance - own.sum(axis=1), n_items / (n_items - 1)
    squares = np.maximum((by_item**2).sum(axis=(1, 2)) - (own**2).sum(axis=1), 0)
    true = [factor * between, between + np.sqrt(factor * squares), between + repeated]
    with np.errstate(divide="ignore", invalid="ignore"):
        return (np.array(true) / variance).T


def _levels(popularity: Floats) -> tuple[Ints, Floats, Bools]:
    """By table: each step's place among the distinct popularities, those, and the tied steps."""
    rows, order = np.arange(len(popularity))[:, None], popularity.argsort(axis=1)
    rising = popularity[rows, order]
    apart = np.diff(rising, prepend=-1, append=2) > 1e-12
    places = apart[:, :-1].cumsum(axis=1) - 1
    level, levels, tied = np.empty_like(order), np.zeros_like(rising), np.empty(order.shape, bool)
    tied[rows, order] = ~(apart[:, :-1] & apart[:, 1:])
    level[rows, order], levels[rows, places] = places, rising
    return level, levels, tied


@kernel
def _covariances(
    counts: Floats,
    item: Ints,
    level: Ints,
    levels: Floats,
    tied: Bools,
    room: Floats,
    by_item: Floats,
    repeated: Floats,
) -> None:
    """Fill in the items' covariances, and their summed covariance with their own repetitions."""
    n_steps, sums, cells = len(item), room[0], room[1]
    for k in range(len(counts)):
        table, place = counts[k], level[k]
        for s in range(n_steps):
            for t in range(n_steps):
                sums[s, t] = cells[s, t] = 0.0
        for s in range(n_steps):
            for t in range(n_steps):
                i, j = n_steps + item[s], n_steps + item[t]
                each = 1 / table[i, j]
                covariance = (table[s, t] - table[s, j] * table[i, t] * each) * each
                by_item[k, item[s], item[t]] += covariance
                if i != j:
                    sums[place[s], place[t]] += covariance
                    cells[place[s], place[t]] += 1
        repeated[k] = _repeated(sums, cells, item, place, levels[k], tied[k])


@inlined
def _repeated(
    sums: Floats, cells: Floats, item: Ints, level: Ints, levels: Floats, tied: Bools
) -> float:
    """The summed covariance of each item with an independent repetition of itself.

    With the steps in order of popularity, the chance of passing two steps of one item is
    extrapolated from the nearest cells of two different items, on all four sides and from both
    passing and failing (Molenaar & Sijtsma, 1988). Equally popular steps pool their
    cells, and are each other's neighbours.
    """
    total = 0.0
    for s in range(len(item)):
        for t in range(s, len(item)):
            if item[s] != item[t]:
                break
            a, b = level[s], level[t]
            down, n_down = _from_neighbours(sums, cells, levels, a, b, tied[s])
            across, n_across = _from_neighbours(sums, cells, levels, b, a, tied[t])
            estimate = (down + across) / max(n_down + n_across, 1)
            most = min(levels[a], levels[b]) - levels[a] * levels[b]
            total += (1 if s == t else 2) * min(max(estimate, 0.0), most)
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
