"""P(class | pattern) at any one set of probabilities."""

from collections.abc import Iterator

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.kernels.likelihood import add_class_posteriors
from polybayes.latent.specification import Specification

_CHUNK = 4_000_000  # entries in the largest table of patterns by classes, or by rows


def posteriors_at(
    spec: Specification, ranks: Ints, class_probs: Floats, item_probs: Floats
) -> Iterator[tuple[slice, Floats]]:
    """Pattern x class, for one slice of the patterns at a time."""
    model = spec.parameters(class_probs, item_probs)
    size = _CHUNK // max(len(class_probs), len(spec.is_cell)) + 1
    for start in range(0, len(ranks), size):
        where = slice(start, start + size)
        table = np.zeros((len(ranks[where]), len(class_probs)))
        add_class_posteriors(spec.blocks(ranks[where]), model, table)
        yield where, table
