"""Local dependence: pairs of items that share more, or less, than the trait."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from polybayes.arrays import Floats
from polybayes.bayes_factors.covariances import Pairs, ratio
from polybayes.bayes_factors.scalability import by_scale, pair_index
from polybayes.bayes_factors.scales import scale_parts
from polybayes.errors import require_probability
from polybayes.inputs.codes import Categories
from polybayes.inputs.membership import Scales, warn_of_direction
from polybayes.inputs.names import Names
from polybayes.inputs.responses import Responses
from polybayes.scales.rest_groups import pair_tables, require_rest

POSITIVE, NEGATIVE = "positive", "negative"
LEAST_SIZE = 0.2


def local_dependence(
    responses: Any,
    scales: Scales = None,
    *,
    items: Names | None = None,
    categories: Categories = None,
    size: float = LEAST_SIZE,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Find pairs of items whose answers are related by more than the scale's trait.

    A pair's correlation is taken among people with the same sum of the other items. Under
    Mokken's model it cannot be negative (Rosenbaum, 1984). It is usually a little positive, since
    that sum is not the trait; how much is estimated from the two items' covariances with the
    others, as a single common factor would have it.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        The answers, with all items scored in one direction.
    scales : dict or Series, optional
        ``{name: items}``, or the result of `select_scales`. By default all items form one.
    items : sequence of str, optional
        The items to analyse, as in `read_responses`.
    categories : sequence or dict, optional
        Their codes from lowest to highest, as in `read_responses`.
    size : float, default 0.2
        The least excess of correlation, either way, that is flagged.
    alpha : float, default 0.05
        The level of the tests, which Bonferroni's rule divides over a scale's pairs.

    Returns
    -------
    DataFrame
        A row for each pair, under its scale if there are scales. ``correlation`` is within the
        rest score groups, ``excess`` its distance from the ``expected`` one, and ``se`` its error
        among ``n`` people. ``dependence`` is "positive" for a significant excess, "negative" for
        a significantly negative correlation, "untestable" or empty. ``flagged`` is either kind.

    See Also
    --------
    Result.local_dependence : The check of a fitted GPDM or PoLIM.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=7, n_categories=3, seed=1).to_frame()
    >>> responses.loc[:499, "item2"] = responses["item1"]  # half of them repeat an answer
    >>> pb.local_dependence(responses).query("dependence == 'positive'").index.tolist()
    [('item1', 'item2')]
    """
    require_probability(size=size, alpha=alpha)
    tables = {}
    for name, part in scale_parts(responses, items, categories, scales).items():
        tables[name] = dependence_of(part, name, size, alpha)
        warn_of_direction(part.ranks, part.counts, part.items)
    return by_scale(tables)


def dependence_of(
    part: Responses, scale: str, size: float = LEAST_SIZE, alpha: float = 0.05
) -> pd.DataFrame:
    """The table of `local_dependence` for one scale."""
    require_rest(part, scale, "local dependence")
    first, second = np.triu_indices(len(part.items), 1)
    found = np.hstack([_moments(tables) for tables in pair_tables(part.ranks, part.counts)])
    n, within, spread, error, through_rest = found
    common = _common_covariance(Pairs.of(part.ranks, part.counts))[first, second]
    correlation, se = ratio(within, spread), ratio(error, spread)
    expected = np.maximum(ratio(common - through_rest, spread), 0)
    excess, z = correlation - expected, -ndtri(alpha / (2 * len(first)))
    positive = (excess >= size) & (excess > z * se)
    negative = (correlation - np.nan_to_num(expected) <= -size) & (correlation < -z * se)
    kinds = np.select(
        [positive, negative, np.isnan(excess)], [POSITIVE, NEGATIVE, "untestable"], ""
    )
    columns = {"correlation": correlation, "expected": expected, "excess": excess, "se": se}
    return pd.DataFrame(
        columns | {"n": n.astype(np.int64), "dependence": kinds, "flagged": positive | negative},
        pair_index(part.items, first, second),
    )


def _moments(tables: Floats) -> Floats:
    """For each pair: its people; within the groups its covariance, the product of its standard
    deviations and the covariance's error; and the covariance that goes through the rest score.
    """
    scores, rest = np.arange(tables.shape[-1], dtype=float), np.arange(tables.shape[1])
    margins = tables.sum(axis=3), tables.sum(axis=2)
    sizes = margins[0].sum(axis=2)
    n, freedom = sizes.sum(axis=1), np.maximum(sizes - 1, 0).sum(axis=1)
    x, y = (scores - (margin @ scores / np.maximum(sizes, 1))[..., None] for margin in margins)
    within = np.einsum("pgab,pga,pgb->p", tables, x, y)
    squares = [(m * centred**2).sum(axis=2) for m, centred in zip(margins, (x, y), strict=True)]
    spread = np.sqrt(squares[0].sum(axis=1) * squares[1].sum(axis=1))
    # The variance of the summed products if answers were shuffled within each group.
    error = np.sqrt((squares[0] * squares[1] / np.maximum(sizes - 1, 1)).sum(axis=1))
    centred_rest = rest - (sizes @ rest / np.maximum(n, 1))[:, None]
    with_x, with_y = ((margin @ scores * centred_rest).sum(axis=1) for margin in margins)
    through_rest = ratio(with_x * with_y, n * (sizes * centred_rest**2).sum(axis=1))
    return np.vstack([n, ratio(np.stack([within, spread, error]), freedom), through_rest])


def _common_covariance(pairs: Pairs) -> Floats:
    """The covariance of i and j under one factor, by the tetrads of the other items k != l.

    It is the sum of C[i, k] C[j, l] over that of C[k, l], and so needs four items.
    """
    c, seen = pairs.covariance, (pairs.people > 1).astype(float)
    n_items = len(c)
    common = np.full((n_items, n_items), np.nan)
    for i in range(n_items - 1):
        # Row j sums over the tetrads with j. The diagonals are 0, which leaves out k = i, l = j.
        own, own_seen = (np.tile(m[i], (n_items, 1)) * (1 - np.eye(n_items)) for m in (c, seen))
        other, other_seen = (m * (np.arange(n_items) != i) for m in (c, seen))
        products = (own @ seen * other).sum(axis=1)
        common[i] = ratio(products, (own_seen @ c * other_seen).sum(axis=1))
    return common
