"""k-median clustering of response patterns, and the two discrepancies that judge its states."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel
from polybayes.inference.discrepancy import least_distance, manhattan_steps


def k_median(ranks: Ints, counts: Floats, centroids: Ints) -> Ints:
    """Move centroids (state x item) until each is a median of the patterns nearest to it.

    Empty and duplicate states are dropped. A centroid moves only where that lowers the total
    distance, which is a whole number, so the loop ends.
    """
    n_categories = int(max(ranks.max(), centroids.max())) + 1
    levels = np.ascontiguousarray(centroids.T)
    while True:
        sizes, moved = _step(ranks, counts, manhattan_steps(levels, n_categories), levels)
        levels = np.ascontiguousarray(levels[:, sizes > 0])  # a tie leaves a duplicate empty
        if not moved:
            return levels.T


@kernel
def _step(ranks: Ints, counts: Floats, steps: Ints, levels: Ints) -> tuple[Floats, bool]:
    """Classify the patterns, then adjust ``levels`` (item x state) in place."""
    n_categories, n_items, n_states = steps.shape
    tallies, sizes = np.zeros((n_states, n_items, n_categories)), np.zeros(n_states)
    distances = np.empty(n_states, np.int32)
    for n in range(len(ranks)):
        least, state = least_distance(ranks[n], steps, distances), 0
        while distances[state] != least:
            state += 1
        sizes[state] += counts[n]
        for item in range(n_items):
            if ranks[n, item] >= 0:
                tallies[state, item, ranks[n, item]] += counts[n]
    moved = False
    for state in range(n_states):
        for item in range(n_items):
            total, below, level = 0.0, 0.0, levels[item, state]
            for rank in range(n_categories):
                total += tallies[state, item, rank]
            # An even cluster has an interval of medians. The level is clipped to it, since
            # always taking the lower end would drag the states down.
            for rank in range(n_categories):
                below += tallies[state, item, rank]
                if 2 * below < total and level <= rank:
                    level = rank + 1
                elif 2 * below > total and level > rank:
                    level = rank
            moved |= level != levels[item, state]
            levels[item, state] = level
    return sizes, moved


def discrepancies(ranks: Ints, counts: Floats, states: Ints) -> tuple[float, float]:
    """The mean distance from a respondent to the nearest state, and the reverse.

    The distance of an incomplete pattern is scaled up to the full number of items.
    """
    steps = manhattan_steps(states.T, int(max(ranks.max(), states.max())) + 1)
    scale = (ranks.shape[1] / (ranks >= 0).sum(axis=1)).astype(np.float32)
    by_pattern, by_state = _nearest(ranks, scale, steps)
    return float(np.average(by_pattern, weights=counts)), float(by_state.mean(dtype=float))


@kernel
def _nearest(ranks: Ints, scale: Floats, steps: Ints) -> tuple[Floats, Floats]:
    distances = np.empty(steps.shape[2], np.int32)
    by_pattern, by_state = np.empty(len(ranks)), np.full(len(distances), np.inf, np.float32)
    for n in range(len(ranks)):
        by_pattern[n] = scale[n] * least_distance(ranks[n], steps, distances)
        for state in range(len(distances)):
            by_state[state] = min(by_state[state], scale[n] * np.float32(distances[state]))
    return by_pattern, by_state
