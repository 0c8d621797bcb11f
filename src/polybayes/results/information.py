"""The uncertainty of a maximum likelihood estimate, from the information matrix.

The information is the outer product of the respondents' scores, over all parameters at once.
Probabilities on the boundary are held where they are.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Bools, Floats, Ints
from polybayes.inputs.responses import Patterns
from polybayes.kernels.restrictions import ADDITIVE, LOG, LOGIT, PEAKED, STEPS
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted, conditional_of, posteriors_of
from polybayes.measurement.layout import Layout
from polybayes.measurement.steps import cells_by_chance, step_counts, step_table
from polybayes.population.conditional import Sample
from polybayes.priors.vectors import contrasts

MOST_PARAMETERS = 5000
BOUNDARY, EMPTY, UNIDENTIFIED = "boundary", "empty group", "not identified"
TOO_LARGE = "needs bootstrap"
_CHUNK = 4_000_000  # entries in the largest table of patterns by parameters


class Information(NamedTuple):
    """Directions in the space of the class probabilities, the cells and any ``conditional``."""

    spread: Floats  # direction x parameter, so that the covariance is spread.T @ spread
    flat: Floats  # direction x parameter: those in which the likelihood does not change
    notes: Any  # by parameter: why it has no standard error, or ""


class Tangent:
    """The directions in which a fit's parameters can move, and the respondents' scores in them.

    The parameters are the population's own, which by default are the class probabilities, and
    then the cells. The basis is scaled so that an eigenvalue of one person's information is
    about the part of it that is not missing.
    """

    def __init__(
        self,
        spec: Specification,
        patterns: Fitted,
        class_probs: Floats,
        item_probs: Floats,
        conditional: Floats | None = None,
    ) -> None:
        from scipy import sparse

        self.spec, self.patterns, self.people = spec, patterns, float(patterns.counts.sum())
        self.own, self.item_probs, self.probs = class_probs, item_probs, class_probs[None]
        if isinstance(patterns, Sample) and conditional is not None:
            population = conditional_of(spec)
            self.own = population.own(conditional)
            self.probs = population.probabilities(self.own, patterns.covariates)
            of_own = population.own_directions(self.own, patterns)[0]
            on_boundary = self.people * class_probs < 0.02
        else:
            of_own, on_boundary = spec.population.directions(class_probs, self.people)
        table, sizes = spec.to_table(item_probs), spec.group_sizes(class_probs)
        at_zero, cell_notes = _marks(spec, table, self.people * sizes)
        self.notes = np.concatenate([np.where(on_boundary, BOUNDARY, ""), cell_notes[spec.is_cell]])
        bases = [of_own, *item_bases(spec, table, sizes, at_zero)]
        self.basis = sparse.block_diag(bases, format="csr")
        self.size = self.basis.shape[1]
        by_cell = sparse.diags_array(1 / np.maximum(item_probs, 1e-300))
        self.of_own = self.basis[: len(self.own), : of_own.shape[1]]
        self._of_cells = by_cell @ self.basis[len(self.own) :, of_own.shape[1] :]

    def scores(self, patterns: Fitted, where: Ints, posteriors: Floats | None = None) -> Floats:
        """Pattern x direction, for some of any patterns in the fitted strata.

        A score is the posterior probability of a class, or of a cell, over its probability.
        """
        from scipy import sparse

        spec, (cell_row, cell_rank) = self.spec, np.nonzero(self.spec.is_cell)
        if posteriors is None:
            posteriors = self.posteriors(patterns, where)
        if isinstance(patterns, Sample):
            by_own = conditional_of(spec).scores(posteriors, self.own, patterns, where)
        else:
            by_own = posteriors / np.maximum(self.own, 1e-300)
        first = by_own @ self.of_own
        chosen = patterns.ranks[where][:, spec.row_item[cell_row]] == cell_rank
        in_cell = spec.group_sizes(posteriors)[:, cell_row] * chosen
        return np.hstack(
            [first.toarray() if sparse.issparse(first) else first, in_cell @ self._of_cells]
        )

    def posteriors(self, patterns: Fitted, where: Ints) -> Floats:
        """P(class | pattern) for some of the patterns."""
        return posteriors_of(self.spec, patterns, where, self.probs, self.item_probs)

    def pieces(self, where: Ints) -> list[Ints]:
        """Positions, in pieces whose scores fit in memory."""
        return np.array_split(where, len(where) * max(len(self.notes), self.size) // _CHUNK + 1)

    def products(self, posteriors: Iterable[tuple[slice, Floats]]) -> Floats:
        """The information: the summed outer products of the fitted patterns' scores."""
        matrix, numbers = np.zeros((self.size,) * 2), np.arange(len(self.patterns.counts))
        for where, posterior in posteriors:
            for part in self.pieces(np.arange(len(posterior))):
                scores = self.scores(self.patterns, numbers[where][part], posterior[part])
                scores *= np.sqrt(self.patterns.counts[where][part])[:, None]
                matrix += scores.T @ scores
        return matrix

    def whitened(self, matrix: Floats, tolerance: float = 1e-9) -> tuple[Floats, Floats]:
        """Columns along which this information is the identity, and those where it is nothing."""
        values, vectors = np.linalg.eigh(matrix / self.people)
        informed = values > tolerance
        return vectors[:, informed] / np.sqrt(self.people * values[informed]), vectors[:, ~informed]


def information(
    spec: Specification,
    class_probs: Floats,
    item_probs: Floats,
    patterns: Patterns,
    posteriors: Iterable[tuple[slice, Floats]],
    tolerance: float = 1e-9,
) -> Information:
    """Invert the information where it can be, given P(class | pattern) slice by slice."""
    tangent = Tangent(spec, patterns, class_probs, item_probs)
    if tangent.size > MOST_PARAMETERS:
        return too_large(tangent.notes)
    spread, flat = tangent.whitened(tangent.products(posteriors), tolerance)
    return Information((tangent.basis @ spread).T, (tangent.basis @ flat).T, tangent.notes)


def too_large(notes: Any) -> Information:
    """What stands for an information matrix that has too many rows to invert."""
    nothing = np.empty((0, len(notes)))
    return Information(nothing, nothing, np.where(notes == "", TOO_LARGE, notes))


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
    from scipy.sparse import block_diag, csr_array

    for item, first in zip(spec.items, spec.first_row, strict=False):
        n, rows = len(item.categories), range(first, first + len(item.labels))
        if item.steps:
            own = Layout([item])
            steps, tried = step_table(own, table[rows, :n]), sizes[rows, None] * table[rows, :n]
            is_held = step_counts(own, 1.0 * ~at_zero[rows, :n]) == 0
            bases = item_bases(own.steps, steps, step_counts(own, tried).sum(axis=1), is_held)
            yield cells_by_chance(own, steps) @ block_diag([*map(csr_array, bases)], "csr")[1::2]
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
