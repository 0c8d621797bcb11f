"""How much the statistics that check a fit vary under the sampling design."""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Responses
from polybayes.inputs.sampling import SamplingDesign


class DesignSds(NamedTuple):
    """The sds of weighted statistics."""

    shares: Floats  # item x category
    scores: Floats  # by total score, of its count
    correlations: Floats  # by pair, in the order of ``np.triu_indices``


def design_sds(responses: Responses, design: SamplingDesign, paired: Ints) -> DesignSds:
    """Given the positions of the items whose correlations are wanted."""
    ranks, width = responses.ranks, int(responses.n_categories.max())
    scored, n_scores = np.maximum(ranks, 0), int((responses.n_categories - 1).sum()) + 1
    totals, has_score = scored.sum(axis=1), (ranks >= 0).any(axis=1)
    pairs = np.triu_indices(len(paired), 1)

    def sums(rows: Ints, weights: Floats) -> list[Floats]:
        own, x = ranks[rows], scored[rows][:, paired].astype(float)
        present = (own[:, paired] >= 0).astype(float)
        weighted = present * weights[:, None]
        return [
            np.column_stack([weights @ (own == rank) for rank in range(width)]),
            np.bincount(totals[rows], weights * has_score[rows], n_scores),
            *(power.T @ weighted for power in (present, x, x * x)),
            x.T @ (x * weights[:, None]),
        ]

    def statistics(chosen: Floats, scores: Floats, *moments: Floats) -> list[Floats]:
        n, first, second, products = moments
        spread = n * second - first**2
        spread[spread < 1e-9] = np.nan
        correlations = (n * products - first * first.T) / np.sqrt(spread * spread.T)
        return [chosen / chosen.sum(axis=1, keepdims=True), scores, correlations[pairs]]

    with np.errstate(all="ignore"):
        return DesignSds(*map(np.sqrt, design.variances(sums, statistics)))
