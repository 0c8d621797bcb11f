"""The uncertainty of a maximum likelihood estimate, from the information matrix.

The information is the outer product of the respondents' scores, over all parameters at once.
Probabilities on the boundary are held where they are.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Bools, Floats
from polybayes.inputs.responses import Patterns
from polybayes.kernels.restrictions import ADDITIVE, LOG, LOGIT, PEAKED, STEPS
from polybayes.latent.specification import Specification
from polybayes.measurement.layout import Layout
from polybayes.measurement.steps import cells_by_chance, step_counts, step_table
from polybayes.priors.vectors import contrasts

MOST_PARAMETERS = 5000
BOUNDARY, EMPTY, UNIDENTIFIED = "boundary", "empty group", "not identified"
TOO_LARGE = "needs bootstrap"


class Information(NamedTuple):
    """Directions in the space of the class probabilities followed by the cells."""

    spread: Floats  # direction x parameter, so that the covariance is spread.T @ spread
    flat: Floats  # direction x parameter: those in which the likelihood does not change
    notes: Any  # by parameter: why it has no standard error, or ""


def information(
    spec: Specification,
    class_probs: Floats,
    item_probs: Floats,
    patterns: Patterns,
    posteriors: Iterable[tuple[slice, Floats]],
    tolerance: float = 1e-9,
) -> Information:
    """Invert the information where it can be, given P(class | pattern) slice by slice."""
    from scipy import sparse

    people, table = patterns.counts.sum(), spec.to_table(item_probs)
    sizes = spec.group_sizes(class_probs)
    of_classes, on_boundary = spec.population.directions(class_probs, float(people))
    at_zero, cell_notes = _marks(spec, table, people * sizes)
    notes = np.concatenate([np.where(on_boundary, BOUNDARY, ""), cell_notes[spec.is_cell]])
    bases = [of_classes, *item_bases(spec, table, sizes, at_zero)]
    basis = sparse.block_diag(bases, format="csr")
    if basis.shape[1] > MOST_PARAMETERS:
        nothing = np.empty((0, len(notes)))
        return Information(nothing, nothing, np.where(notes == "", TOO_LARGE, notes))

    # A score is the posterior probability of a class, or of a cell, over its probability.
    by_count = sparse.diags_array(1 / np.maximum(np.r_[class_probs, item_probs], 1e-300)) @ basis
    cell_row, cell_rank = np.nonzero(spec.is_cell)
    matrix = np.zeros((basis.shape[1],) * 2)
    for where, posterior in posteriors:
        for part in np.array_split(
            np.arange(len(posterior)), len(posterior) * len(notes) // 4_000_000 + 1
        ):
            chosen = patterns.ranks[where][part][:, spec.row_item[cell_row]] == cell_rank
            in_cell = spec.group_sizes(posterior[part])[:, cell_row] * chosen
            scores = np.hstack([posterior[part], in_cell]) @ by_count
            scores *= np.sqrt(patterns.counts[where][part])[:, None]
            matrix += scores.T @ scores
    # The basis is scaled so that an eigenvalue is about the part of the information not missing.
    values, vectors = np.linalg.eigh(matrix / people)
    directions, informed = (basis @ vectors).T, values > tolerance
    spread = directions[informed] / np.sqrt(people * values[informed])[:, None]
    return Information(spread, directions[~informed], notes)


def _marks(spec: Specification, table: Floats, people: Floats) -> tuple[Bools, Any]:
    """Row x category: which probabilities are zero, and why any has no standard error."""
    at_zero, tied = people[:, None] * table < 0.02, np.zeros(table.shape, bool)
    empty = np.broadcast_to(people[:, None] < 0.5, table.shape).copy()
    tails = table[:, ::-1].cumsum(axis=1)[:, ::-1]
    for part in spec.parts:
        rows = slice(part.first_row, part.first_row + part.n_rows)
        if part.kind in (ADDITIVE, STEPS):  # the other groups inform even an empty one
            at_zero[rows], empty[rows] = table[rows] < 1e-5, False
        if part.kind == PEAKED:
            equal = np.abs(np.diff(table[rows])) < 1e-9
            tied[rows, 1:] |= equal
            tied[rows, :-1] |= equal
        elif part.monotone:
            for row, k in np.argwhere(spec.restrictions.lower[rows] >= 0) + (part.first_row, 0):
                below = spec.restrictions.lower[row, k]
                for c in np.flatnonzero(
                    tails[row, 1 : part.n_categories] - tails[below, 1 : part.n_categories] < 1e-6
                ):
                    tied[[row, below], c : c + 2] = True
    alone = (~at_zero & spec.is_cell).sum(axis=1, keepdims=True) == 1
    return at_zero | empty, np.where(empty, EMPTY, np.where(at_zero | alone | tied, BOUNDARY, ""))


def item_bases(spec: Layout, table: Floats, sizes: Floats, at_zero: Bools) -> Iterable[Any]:
    """For each item, cell x direction: how its table can change with the zeros held."""
    from scipy.linalg import null_space
    from scipy.sparse import block_diag

    for item, first in zip(spec.items, spec.first_row, strict=False):
        n, rows = len(item.categories), range(first, first + len(item.labels))
        if item.steps:
            own = Layout([item])
            steps, tried = step_table(own, table[rows, :n]), sizes[rows, None] * table[rows, :n]
            is_held = step_counts(own, 1.0 * ~at_zero[rows, :n]) == 0
            bases = item_bases(own.steps, steps, step_counts(own, tried).sum(axis=1), is_held)
            yield cells_by_chance(own, steps) @ block_diag(list(bases), format="csr")[1::2]
            continue
        if item.design is None:
            by_row = [contrasts(table[r, :n], ~at_zero[r, :n], max(sizes[r], 1e-12)) for r in rows]
            yield block_diag(by_row, format="csr")
            continue
        p, link = table[rows, 1:n], item.restrictions[0].link
        rate = p * (1 - p) if link == LOGIT else p if link == LOG else np.ones_like(p)
        upper = np.einsum("gc,cd,gv->gcdv", rate, np.eye(n - 1), item.design)
        jacobian = np.concatenate([-upper.sum(axis=1, keepdims=True), upper], axis=1)
        jacobian = jacobian.reshape(len(rows) * n, -1)
        held = at_zero[rows, :n].ravel()
        if held.any():
            jacobian = jacobian @ null_space(jacobian[held], rcond=1e-3) * ~held[:, None]
        yield jacobian
