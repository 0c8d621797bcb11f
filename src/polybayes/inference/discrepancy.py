"""Minimum discrepancy estimates of a PoLIM (Stefanutti et al., 2020, Eq. 16 to 18)."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted

DISTANCES = ("manhattan", "hamming")


def minimum_discrepancy(
    spec: Specification, patterns: Fitted, distance: str
) -> tuple[Floats, Floats]:
    """Class probabilities, and item probabilities by cell.

    A level that no pattern reaches has no estimate. It gets a flat row, so that the likelihood
    can be computed, and the result's tables show it as not estimable.
    """
    classes, counts = shared_counts(spec, patterns, distance)
    counts[counts.sum(axis=1) == 0] = 1
    counts *= spec.is_cell
    return classes / classes.sum(), (counts / counts.sum(axis=1, keepdims=True))[spec.is_cell]


def shared_counts(spec: Specification, patterns: Fitted, distance: str) -> tuple[Floats, Floats]:
    """Respondents by state, and by row and category.

    Each pattern is shared equally among the states nearest to it, and missing answers add no
    distance. A row without any answer is left out: it would pull the states towards equal shares.
    """
    levels = np.rint(spec.relative_levels * (spec.n_categories - 1)[spec.row_item]).astype(np.int8)
    steps = manhattan_steps(levels[spec.rows], spec.is_cell.shape[1])
    steps = np.minimum(steps, 1) if distance == "hamming" else steps
    frequencies = patterns.counts * (patterns.ranks.max(axis=1) >= 0)
    return _share_out(patterns.ranks, frequencies, steps, spec.rows, len(levels))


def manhattan_steps(levels: Ints, n_categories: int) -> Ints:
    """Answer x item x state: the distance of Eq. 6, given levels as item x state."""
    answers = np.arange(n_categories, dtype=np.int8)[:, None, None]
    return np.abs(answers - np.ascontiguousarray(levels))


@inlined
def least_distance(pattern: Ints, steps: Ints, distances: Ints) -> int:
    """Fill in a pattern's distance from each state, and return the least (Eq. 16)."""
    for state in range(len(distances)):
        distances[state] = 0
    for item in range(len(pattern)):
        if pattern[item] >= 0:
            row = steps[pattern[item], item]
            for state in range(len(distances)):
                distances[state] += row[state]
    least = distances[0]
    for state in range(len(distances)):
        least = min(least, distances[state])
    return least


@kernel
def _share_out(
    ranks: Ints, frequencies: Floats, steps: Ints, rows: Ints, n_rows: int
) -> tuple[Floats, Floats]:
    n_states = rows.shape[1]
    classes, counts = np.zeros(n_states), np.zeros((n_rows, len(steps)))
    distances = np.empty(n_states, np.int32)
    for n in range(len(ranks)):
        least, ties = least_distance(ranks[n], steps, distances), 0
        for state in range(n_states):
            ties += distances[state] == least
        for state in range(n_states):
            if distances[state] == least:
                classes[state] += frequencies[n] / ties
                for item, rank in enumerate(ranks[n]):
                    if rank >= 0:
                        counts[rows[item, state], rank] += frequencies[n] / ties
    return classes, counts
