"""Minimum discrepancy estimates of a PoLIM (Stefanutti et al., 2020, Eq. 16 to 18)."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel
from polybayes.inputs.responses import Patterns
from polybayes.latent.specification import Specification

DISTANCES = ("manhattan", "hamming")


def minimum_discrepancy(
    spec: Specification, patterns: Patterns, distance: str
) -> tuple[Floats, Floats]:
    """Class probabilities, and item probabilities by cell.

    Each pattern is shared equally among the states nearest to it; missing answers add no
    distance. A level that no pattern reaches has no estimate, and gets a flat row.
    """
    levels = np.rint(spec.heights * (spec.n_categories - 1)[spec.row_item]).astype(np.int8)
    steps = np.abs(
        np.arange(spec.is_cell.shape[1], dtype=np.int8)[:, None, None] - levels[spec.rows]
    )
    steps = np.minimum(steps, 1) if distance == "hamming" else steps
    classes, counts = _share_out(patterns.ranks, patterns.counts, steps, spec.rows, len(levels))
    counts[counts.sum(axis=1) == 0] = 1
    counts *= spec.is_cell
    return classes / classes.sum(), (counts / counts.sum(axis=1, keepdims=True))[spec.is_cell]


@kernel
def _share_out(
    ranks: Ints, frequencies: Floats, steps: Ints, rows: Ints, n_rows: int
) -> tuple[Floats, Floats]:
    """``steps`` is the distance by answer, item and state."""
    n_states = rows.shape[1]
    classes, counts = np.zeros(n_states), np.zeros((n_rows, len(steps)))
    distances = np.empty(n_states, np.int32)
    for n in range(len(ranks)):
        distances[:] = 0
        for item, rank in enumerate(ranks[n]):
            if rank >= 0:
                for state in range(n_states):
                    distances[state] += steps[rank, item, state]
        least, ties = distances[0], 0
        for state in range(n_states):
            least = min(least, distances[state])
        for state in range(n_states):
            ties += distances[state] == least
        for state in range(n_states):
            if distances[state] == least:
                classes[state] += frequencies[n] / ties
                for item, rank in enumerate(ranks[n]):
                    if rank >= 0:
                        counts[rows[item, state], rank] += frequencies[n] / ties
    return classes, counts
