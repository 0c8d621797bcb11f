"""One EM iteration, on the compiled kernel. `polybayes.reference` has the version to read."""

from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Floats
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.tiles import Parameters
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted
from polybayes.measurement.tables import normalised

# Added to every expected count. A probability of exactly zero could never grow again.
TRACE = 1e-12


class Point(NamedTuple):
    """Parameter values, or the expected counts that they are proportions of."""

    classes: Floats  # by set of equivalent classes
    items: Floats  # row x category
    x: Floats | None = None  # the population's variables, where its M-step goes by them


class EM:
    """The two steps for one model and one data set.

    The E-step takes the patterns in ``pieces``, through ``each``, which may be a pool's ``map``.
    """

    def __init__(
        self, spec: Specification, patterns: Fitted, pieces: int = 1, each: Any = map
    ) -> None:
        self.spec, self.each = spec, each
        self.pieces = [
            (spec.blocks(patterns.ranks[i::pieces]), patterns.counts[i::pieces].astype(float))
            for i in range(pieces)
        ]
        # Classes that no item tells apart have one probability between them.
        self.rows = spec.set_rows
        self.lanes = lanes_for(self.rows.shape[1])
        self.trace = TRACE * spec.is_cell

    def e_step(self, point: Point) -> tuple[float, Point]:
        """The log-likelihood and the expected counts."""
        model = Parameters(self.rows, point.classes[None], point.items, self.lanes)

        def count(piece: tuple[Blocks, Floats]) -> tuple[Any, ...]:
            blocks, frequencies = piece
            logliks, (classes, items) = expected_counts(blocks, model, frequencies)
            return (frequencies * logliks).sum(), classes[0], items

        by_piece = zip(*self.each(count, self.pieces), strict=True)
        loglik, classes, items = (reduce(add, parts) for parts in by_piece)
        return float(loglik), Point(classes, items)

    def m_step(self, counts: Point, current: Point) -> Point:
        """The population and the measurement each make their own counts more likely."""
        classes, x = self.spec.population.maximise(counts.classes + TRACE, current.x)
        items = self.spec.measurement.maximise(counts.items + self.trace, current.items)
        return Point(classes, items, x)

    def coordinates(self, point: Point) -> Floats:
        """Extrapolating square roots keeps probabilities positive, and lets them come near zero."""
        return np.sqrt(np.concatenate([point.classes, point.items.ravel()]))

    def at(self, coordinates: Floats) -> Point:
        """The inverse of `coordinates`, from any point."""
        squares, n_sets = coordinates**2, self.rows.shape[1]
        classes, items = squares[:n_sets], squares[n_sets:].reshape(self.trace.shape)
        return Point(classes / classes.sum(), normalised(items + self.trace))
