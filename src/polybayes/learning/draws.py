"""Posterior draws that each have a table of their own, and predictions averaged over them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.kernels.blocks import Blocks, build_blocks
from polybayes.kernels.lanes import Lanes
from polybayes.kernels.likelihood import add_class_posteriors, log_likelihoods
from polybayes.kernels.tiles import Parameters

_CHUNK = 500_000  # entries in a table of patterns by classes, or by items


class Draw(NamedTuple):
    """One latent class model."""

    rows: Ints  # item x class: the row of `item_probs` that the class answers by
    class_probs: Floats
    item_probs: Floats  # row x category, padded with zeros
    labels: Ints  # a structure's people by class, or a Q-matrix's q-vectors by item

    def parameters(self, lanes: Lanes) -> Parameters:
        """The kernels' input."""
        rows = np.ascontiguousarray(self.rows, np.uint32)
        return Parameters(rows, self.class_probs[None].copy(), self.item_probs, lanes)


class Draws:
    """Equally likely draws. ``lanes`` is that of their sampler, which spares a compilation."""

    def __init__(self, draws: Sequence[Draw], lanes: Lanes) -> None:
        self.all, self.lanes = list(draws), lanes

    def thinned(self, most: int) -> Draws:
        """At most so many, evenly spaced."""
        size = min(most, len(self.all))
        return Draws([self.all[i * len(self.all) // size] for i in range(size)], self.lanes)

    def log_predictive(self, ranks: Ints) -> Floats:
        """By pattern, the log of its mean probability."""
        blocks = self._blocks(ranks)
        logliks = (log_likelihoods(blocks, draw.parameters(self.lanes)) for draw in self.all)
        return reduce(np.logaddexp, logliks) - np.log(len(self.all))

    def means(
        self, ranks: Ints, values: Callable[[int, Floats], Floats]
    ) -> Iterator[tuple[slice, Floats]]:
        """For one slice of the patterns at a time, the mean of ``values`` over the draws.

        That takes a draw's position, and P(class | pattern) under that draw.
        """
        size = _CHUNK // max(max(draw.rows.shape) for draw in self.all)
        for start in range(0, max(len(ranks), 1), size):
            blocks, total = self._blocks(ranks[start : start + size]), np.zeros(())
            for position, draw in enumerate(self.all):
                table = np.zeros((len(blocks.nodes), len(draw.class_probs)))
                add_class_posteriors(blocks, draw.parameters(self.lanes), table)
                total = total + values(position, table)
            yield slice(start, start + size), total / len(self.all)

    def _blocks(self, ranks: Ints) -> Blocks:
        return build_blocks(np.ascontiguousarray(ranks), self.all[0].item_probs.shape[1])

    def to_record(self) -> dict[str, Any]:
        """Each field as one flat array, with the draws' shapes."""
        record: dict[str, Any] = {"lanes": len(self.lanes)}
        for name, arrays in zip(Draw._fields, zip(*self.all, strict=True), strict=True):
            record[name] = np.concatenate([array.ravel() for array in arrays])
            record[f"{name}_shapes"] = np.array([array.shape for array in arrays])
        return record

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Draws:
        """The inverse of `to_record`."""
        fields = []
        for name in Draw._fields:
            shapes = record[f"{name}_shapes"]
            pieces = np.split(record[name], shapes.prod(axis=1).cumsum()[:-1])
            fields.append([p.reshape(s).copy() for p, s in zip(pieces, shapes, strict=True)])
        return cls([Draw(*own) for own in zip(*fields, strict=True)], (0,) * record["lanes"])
