"""The correlations of item pairs: in the data, and as the draws expect them."""

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inputs.responses import Responses
from polybayes.learning.draws import Draws
from polybayes.results.checks.correlations import correlation_matrix

_FEWEST_TOGETHER = 20  # respondents, below which a pair's correlation is far from normal


def expected_correlations(draws: Draws) -> Floats:
    """Item x item, off the diagonal: the posterior mean of the ranks' correlation."""
    found = []
    for rows, shares, probs, _ in draws.all:
        ranks = np.arange(probs.shape[1])
        by_class = (probs @ ranks)[rows]
        means = by_class @ shares
        sds = np.sqrt((probs @ ranks**2)[rows] @ shares - means**2)
        found.append(
            ((by_class * shares) @ by_class.T - np.outer(means, means)) / np.outer(sds, sds)
        )
    return np.mean(found, axis=0)


def pair_fit(responses: Responses, draws: Draws) -> pd.DataFrame:
    """By pair: both correlations, and the ``z`` of their gap on Fisher's scale."""
    observed, together = correlation_matrix(responses.patterns)
    is_judged = (together >= _FEWEST_TOGETHER) & ~np.isnan(observed)
    first, second = pairs = np.nonzero(np.triu(is_judged, 1))
    names = np.array(responses.items, object)
    index = pd.MultiIndex.from_arrays([names[first], names[second]], names=["item", "other"])
    both = np.array([observed[pairs], expected_correlations(draws.thinned(40))[pairs]])
    n = together[pairs]
    # One answer in n moves a correlation of 1 by about 4 / n, so nearer to 1 is all the same.
    seen, due = np.arctanh(np.clip(both, 4 / n - 1, 1 - 4 / n))
    columns = {"observed": both[0], "expected": both[1], "z": (seen - due) * np.sqrt(n - 3)}
    return pd.DataFrame(columns, index)
