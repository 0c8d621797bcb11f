"""Respondents set aside, and models compared by how well they predict them."""

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns

N_FOLDS = 5


def folds(patterns: Patterns, rng: np.random.Generator) -> Floats:
    """Fold x pattern: the respondents, dealt out as evenly as they can be."""
    each, left = np.divmod(patterns.counts.astype(np.int64), N_FOLDS)
    dealt = np.tile(each.astype(float), (N_FOLDS, 1))
    owners = rng.permutation(np.repeat(np.arange(len(left)), left))
    np.add.at(dealt, (np.arange(len(owners)) % N_FOLDS, owners), 1)
    return dealt


def having(patterns: Patterns, counts: Floats) -> Patterns:
    """The patterns with other counts, less those that nobody is left with."""
    kept = np.flatnonzero(counts)
    return Patterns(patterns.ranks[kept], counts[kept], np.arange(len(kept)))


def thinned(patterns: Patterns, share: float, rng: np.random.Generator) -> Patterns:
    """Each respondent stays with that probability."""
    return having(patterns, rng.binomial(patterns.counts.astype(np.int64), share).astype(float))


def comparison(scores: Floats, counts: Floats, index: pd.Index, reference: int) -> pd.DataFrame:
    """From ln P(held-out pattern) by (model, pattern): means per respondent, and paired errors."""
    people, gaps = counts.sum(), scores - scores[reference]
    difference = gaps @ counts / people
    variance = (gaps - difference[:, None]) ** 2 @ counts / max(people - 1, 1)
    columns = {"log_likelihood": scores @ counts / people, "difference": difference}
    return pd.DataFrame(columns | {"se": np.sqrt(variance / people)}, index)
