"""Item fit: each item's answers beside what the respondents' other answers predict."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns
from polybayes.kernels.restrictions import FLOOR
from polybayes.latent.specification import Specification
from polybayes.results.checks.indices import require_testable
from polybayes.results.checks.replication import predictive_p
from polybayes.results.fit import Fit
from polybayes.results.posteriors import posteriors_at

_LEVELS = 40  # of the rest score, as a share of the most that the answered items allow
_LEAST_VARIANCE = 5.0  # of a group's summed ranks, for that sum to be about normal
_MOST_GROUPS = 10


def item_fit(fit: Fit[Any], alpha: float) -> pd.DataFrame:
    """See `Result.item_fit`."""
    from scipy.special import chdtrc

    require_testable(fit, "Item fit")
    x2, groups, rmsd = _statistics(fit.spec, fit.responses.patterns, *fit.means)
    df = np.where(groups > 1, groups - 1, np.nan)  # the fit has matched the item's mean
    p = chdtrc(df, x2)
    adjusted = np.minimum(p * np.isfinite(p).sum(), 1.0)
    columns = {"n": fit.n_answers.round().astype(int), "X2": x2, "df": df, "p": p}
    columns |= {"p_adjusted": adjusted, "RMSD": rmsd, "misfit": adjusted < alpha}
    return pd.DataFrame(columns, pd.Index(fit.spec.names, name="item"))


def item_p(fit: Fit[Any]) -> Floats:
    """By item, the posterior predictive p-value of X2."""
    is_tested = np.isfinite(_x2(fit.spec, fit.responses.patterns, *fit.means))
    return np.where(is_tested, predictive_p(fit, partial(_x2, fit.spec)), np.nan)


def _x2(spec: Specification, patterns: Patterns, *draw: Floats) -> Floats:
    return _statistics(spec, patterns, *draw)[0]


def _statistics(
    spec: Specification, patterns: Patterns, class_probs: Floats, item_probs: Floats
) -> Floats:
    """X2, the number of groups and the RMSD, each by item."""
    n_items, steps = len(spec.items), spec.n_categories - 1
    table, firsts = spec.to_table(np.maximum(item_probs, FLOOR)), spec.first_row[:-1]
    means, squares = (table @ np.arange(table.shape[1]) ** power for power in (1, 2))
    # Dividing by the probability of the answer takes the item out of the posterior.
    inverse = np.pad(1 / np.maximum(table, FLOOR), ((0, 0), (0, 1)), constant_values=1)
    sums = np.zeros((3, n_items * (_LEVELS + 1)))
    for where, posteriors in posteriors_at(spec, patterns.ranks, class_probs, item_probs):
        ranks = patterns.ranks[where]
        weights = (
            spec.group_sizes(posteriors) * inverse[np.arange(len(table)), ranks[:, spec.row_item]]
        )
        total, mean, square = (np.add.reduceat(weights * v, firsts, 1) for v in (1, means, squares))
        mean, square = mean / total, square / total
        answered, scores = ranks >= 0, np.maximum(ranks, 0)
        rest, most = scores.sum(axis=1, keepdims=True) - scores, (answered @ steps)[:, None] - steps
        level = np.minimum(_LEVELS * rest // np.maximum(most, 1), _LEVELS)
        cell, people = (
            level + np.arange(n_items) * (_LEVELS + 1),
            answered * patterns.counts[where, None],
        )
        for own, values in zip(sums, [np.ones(1), scores - mean, square - mean**2], strict=True):
            own += np.bincount(cell.ravel(), (people * values).ravel(), len(own))
    by_item = sums.reshape(3, n_items, -1).swapaxes(0, 1)
    x2, groups, rmsd = np.array([_pooled(*own) for own in by_item]).T
    return np.array([x2, groups, rmsd / steps])


def _pooled(people: Floats, gaps: Floats, variances: Floats) -> tuple[float, int, float]:
    """Join neighbouring levels into groups of about equal variance."""
    least = max(_LEAST_VARIANCE, variances.sum() / (_MOST_GROUPS + 1))
    starts, held = [0], 0.0
    for level, variance in enumerate(variances.tolist()):
        held += variance
        if held >= least:
            starts.append(level + 1)
            held = 0.0
    if len(starts) == 1:
        return np.nan, 0, np.nan
    people, gaps, variances = np.add.reduceat([people, gaps, variances], starts[:-1], axis=1)
    return (gaps**2 / variances).sum(), len(gaps), ((gaps**2 / people).sum() / people.sum()) ** 0.5
