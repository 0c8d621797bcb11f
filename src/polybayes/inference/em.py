"""One EM iteration, as in the appendices of the PoLIM and GPDM papers."""

from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.tiles import Parameters
from polybayes.latent.specification import Specification
from polybayes.measurement.constrained import constrained_m_step

# Added to every expected count. A probability of exactly zero could never grow again.
_TRACE = 1e-12


class Point(NamedTuple):
    """Parameter values, or the expected counts that they are proportions of."""

    classes: Floats  # by set of equivalent classes
    items: Floats  # row x category


class EM:
    """The two steps for one model and one data set.

    The E-step takes the patterns in ``pieces``, through ``each``, which may be a pool's ``map``.
    """

    def __init__(
        self, spec: Specification, patterns: Patterns, pieces: int = 1, each: Any = map
    ) -> None:
        self.spec, self.each = spec, each
        self.pieces = [
            (spec.blocks(patterns.ranks[i::pieces]), patterns.counts[i::pieces].astype(float))
            for i in range(pieces)
        ]
        # Classes that no item tells apart have one probability between them.
        self.rows = spec.set_rows
        self.lanes = lanes_for(self.rows.shape[1])
        self.trace = _TRACE * spec.is_cell
        self.constrain = constrained_m_step(spec)

    def e_step(self, point: Point) -> tuple[float, Point]:
        r"""The log-likelihood and the expected counts.

        For class K the count is :math:`\sum_R F(R) P(K | R)`. For a row and category of an item
        it is the same sum over the classes of that row and the patterns with that answer.
        """
        model = Parameters(self.rows, point.classes, point.items, self.lanes)

        def count(piece: tuple[Blocks, Floats]) -> tuple[Any, ...]:
            blocks, frequencies = piece
            logliks, classes, items = expected_counts(blocks, model, frequencies)
            return (frequencies * logliks).sum(), classes, items

        by_piece = zip(*self.each(count, self.pieces), strict=True)
        loglik, classes, items = (reduce(add, parts) for parts in by_piece)
        return float(loglik), Point(classes, items)

    def m_step(self, counts: Point, current: Point) -> Point:
        """Every probability becomes its share of the expected counts (PoLIM, Eq. 13 to 15).

        Rows under a restriction then move to their constrained maximum.
        """
        classes, items = counts.classes + _TRACE, counts.items + self.trace
        proportions = Point(classes / classes.sum(), normalised(items))
        if self.constrain:
            self.constrain(items, current.items, proportions.items)
        return proportions


def normalised(table: Floats) -> Floats:
    """Each row divided by its sum."""
    return table / (table @ np.ones((table.shape[-1], 1)))
