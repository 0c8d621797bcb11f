"""The correlations of item pairs: in the data, and as the draws expect them."""

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns, Responses
from polybayes.learning.draws import Draws

_FEWEST_TOGETHER = 20  # respondents, below which a pair's correlation is far from normal


def observed_correlations(patterns: Patterns) -> tuple[Floats, Floats]:
    """Of ranks, among those who answered both items, and their number. 0 where undefined."""
    ranks, counts, _ = patterns
    answered, x = (ranks >= 0).astype(float), np.maximum(ranks, 0).astype(float)
    present = answered * counts[:, None]
    together = present.T @ answered
    means, squares = ((power.T @ present) / np.maximum(together, 1) for power in (x, x * x))
    covariances = (x * counts[:, None]).T @ x / np.maximum(together, 1) - means * means.T
    variances = (squares - means**2) * (squares - means**2).T
    varies = variances > 1e-12
    return covariances * varies / np.sqrt(np.where(varies, variances, 1)), together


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
    observed, together = observed_correlations(responses.patterns)
    first, second = pairs = np.nonzero(np.triu((together >= _FEWEST_TOGETHER) & (observed != 0), 1))
    names = np.array(responses.items, object)
    index = pd.MultiIndex.from_arrays([names[first], names[second]], names=["item", "other"])
    both = np.array([observed[pairs], expected_correlations(draws.thinned(40))[pairs]])
    n = together[pairs]
    # One answer in n moves a correlation of 1 by about 4 / n, so nearer to 1 is all the same.
    seen, due = np.arctanh(np.clip(both, 4 / n - 1, 1 - 4 / n))
    columns = {"observed": both[0], "expected": both[1], "z": (seen - due) * np.sqrt(n - 3)}
    return pd.DataFrame(columns, index)
