"""One EM iteration, on the compiled kernel. `polybayes.reference` has the version to read."""

from functools import reduce
from operator import add
from typing import Any, NamedTuple

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.tiles import Parameters
from polybayes.latent.specification import Specification

# Added to every expected count. A probability of exactly zero could never grow again.
_TRACE = 1e-12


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
        classes, x = self.spec.population.maximise(counts.classes + _TRACE, current.x)
        items = self.spec.measurement.maximise(counts.items + self.trace, current.items)
        return Point(classes, items, x)
