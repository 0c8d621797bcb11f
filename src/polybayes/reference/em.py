"""One EM iteration, as in the appendices of the PoLIM and GPDM papers."""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns
from polybayes.latent.kernel import expected_counts
from polybayes.latent.lanes import lanes_for
from polybayes.latent.specification import Specification
from polybayes.latent.tiles import Parameters
from polybayes.reference.constrained import constrained_m_step

# Added to every expected count. A probability of exactly zero could never grow again.
_TRACE = 1e-12


class Point(NamedTuple):
    """Parameter values, or the expected counts that they are proportions of."""

    classes: Floats  # by set of equivalent classes
    items: Floats  # row x category


class EM:
    """The two steps for one model and one data set."""

    def __init__(self, spec: Specification, patterns: Patterns) -> None:
        self.spec = spec
        self.frequencies = patterns.counts.astype(float)
        self.blocks = spec.blocks(patterns.ranks)
        # Classes that no item tells apart have one probability between them.
        self.rows = np.ascontiguousarray(spec.rows[:, spec.equivalent[0]])
        self.lanes = lanes_for(self.rows.shape[1])
        self.trace = _TRACE * spec.is_cell
        self.constrain = constrained_m_step(spec)

    def e_step(self, point: Point) -> tuple[float, Point]:
        r"""The log-likelihood and the expected counts.

        For class K the count is :math:`\sum_R F(R) P(K | R)`. For a row and category of an item
        it is the same sum over the classes of that row and the patterns with that answer.
        """
        model = Parameters(self.rows, point.classes, point.items, self.lanes)
        logliks, classes, items = expected_counts(self.blocks, model, self.frequencies)
        return float((self.frequencies * logliks).sum()), Point(classes, items)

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
