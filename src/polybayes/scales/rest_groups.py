"""Each pair of a scale's items, crossed within the groups of its rest score."""

from collections.abc import Iterator

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.errors import InputError
from polybayes.inputs.membership import item_means
from polybayes.inputs.responses import Responses
from polybayes.kernels.rest_groups import crossed_by_rest
from polybayes.limits import require_within

MOST_ITEMS = 200
_MOST_CELLS = 2**26


def require_rest(part: Responses, scale: str, what: str) -> None:
    """Refuse a scale whose pairs have no rest score, or are too many."""
    n_items, owner = len(part.items), f"The scale '{scale}'" if scale else "The set of items"
    if n_items < 3:
        raise InputError(f"{owner} has fewer than three items, which {what} needs.")
    size = int(part.n_categories.max())
    most = min(MOST_ITEMS, int((_MOST_CELLS / size**3) ** 0.5))
    require_within(n_items, most, "items", owner, f"check {what} in parts of it")


def pair_tables(scores: Ints, counts: Ints) -> Iterator[Floats]:
    """For each item but the last: later item x rest score x its score x the later item's.

    ``scores`` is people x items, with -1 for no answer. A pair counts everyone who answered both
    of its items and one more. The checks that use these tables hold within the groups of any
    function of the other items, so a prorated sum serves as well as a complete one.
    """
    answered, weights = scores >= 0, counts.astype(float)
    means = item_means(scores, counts)
    totals = np.maximum(scores, 0).sum(axis=1) - answered @ means
    by_item, answers = np.ascontiguousarray(scores.T, np.int8), answered.sum(axis=1)
    top = max(int(scores.max()), 1)
    for item in range(scores.shape[1] - 1):
        yield crossed_by_rest(by_item, weights, means, totals, answers, item, top)
