"""Two attributes that share most of their items can trade places, and so strand a chain.

Swapping them back is a Metropolis proposal. By detailed balance, the two modes' masses are in the
inverse ratio of the chances of leaving them by it. So a mode that is left at once, for one that is
never left, has no mass to speak of. The warm-up moves a chain out of such a mode.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from polybayes.arrays import Floats, Ints
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.specification import Specification
from polybayes.latent.state import Draw

_SHARED = 0.4  # of the items that need either attribute, the part that must need both
_EASY, _NEVER = -5.0, -15.0  # the log of the chance that a swap is accepted


class Swap(NamedTuple):
    """Permutations of the classes, and of the rows of the items that need both attributes."""

    classes: Ints
    rows: Ints


def swaps_of(spec: Specification) -> Iterator[Swap]:
    """One for each pair of attributes that the test hardly tells apart."""
    names = list(spec.attributes.columns)
    for one, other in combinations(names, 2):
        exchanged = spec.attributes.rename(columns={one: other, other: one})[names]
        profiles = pd.MultiIndex.from_frame(spec.attributes)
        classes = profiles.get_indexer(pd.MultiIndex.from_frame(exchanged))
        if (classes < 0).any():  # a hierarchy tells them apart
            continue
        rows, images = np.arange(len(spec.is_cell)), spec.rows[:, classes]
        rows[spec.rows] = images
        needs_either = (images != spec.rows).any(axis=1)
        is_symmetric = (rows[spec.rows] == images).all(axis=1)
        if (needs_either & is_symmetric).sum() >= max(2, _SHARED * needs_either.sum()):
            yield Swap(classes, np.where(is_symmetric[spec.row_item], rows, np.arange(len(rows))))


def stranded_by(
    swap: Swap, spec: Specification, ranks: Ints, counts: Floats, draws: Sequence[Sequence[Draw]]
) -> Iterator[tuple[int, Floats, Floats]]:
    """Given some draws of each chain: each stranded one, with its best draw once swapped."""
    blocks = spec.blocks(ranks)

    def loglik(class_probs: Floats, table: Floats) -> float:
        model = spec.parameters(class_probs, table[spec.is_cell])
        return float(log_likelihoods(blocks, model) @ counts)

    def swapped(draw: Draw) -> tuple[Floats, Floats]:
        return draw.class_probs[swap.classes], draw.tables.table[swap.rows]

    gains = np.array(
        [
            [loglik(*swapped(d)) - loglik(d.class_probs, d.tables.table) for d in own]
            for own in draws
        ]
    )
    leaving = logsumexp(np.minimum(gains, 0), axis=1) - np.log(gains.shape[1])
    tables = np.array([np.mean([d.tables.table for d in own], axis=0) for own in draws])
    settled = tables[leaving < _NEVER]
    for chain in np.flatnonzero(leaving > _EASY).tolist():
        here, there = tables[chain], tables[chain][swap.rows]
        if any(np.sum((there - own) ** 2) < np.sum((here - own) ** 2) / 2 for own in settled):
            yield chain, *swapped(draws[chain][gains[chain].argmax()])
