"""Mokken's scalability coefficients, with the errors of Kuijpers, Van der Ark and Croon (2013)."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from polybayes.arrays import Floats, Ints
from polybayes.bayes_factors.covariances import Pairs, coefficients, pair_coefficients
from polybayes.bayes_factors.scales import scale_parts
from polybayes.errors import BadArgument, FitWarning, InputError, listing, require_probability
from polybayes.inputs.codes import Categories
from polybayes.inputs.membership import Scales
from polybayes.inputs.names import Names
from polybayes.inputs.responses import Responses
from polybayes.limits import require_within

BENCHMARK = 0.3  # Mokken's least H of a scale and of its items
MOST_ITEMS = 2000


def scalability(
    responses: Any,
    *,
    items: Names | None = None,
    categories: Categories = None,
    scales: Scales = None,
    pairs: bool = False,
    pairwise: bool | None = None,
    prob: float = 0.95,
    benchmark: float = BENCHMARK,
) -> pd.DataFrame:
    """Mokken's H for each item and the scale, or for each pair of items.

    H is a sum of covariances over the sum of the largest covariances that the items' marginal
    distributions allow: over one pair, over an item's pairs, or over all pairs. It uses the
    categories' ranks. Standard errors come from the delta method under multinomial sampling.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        The answers, with all items scored in one direction.
    items : sequence of str, optional
        The scale's items; all by default.
    categories : sequence or dict, optional
        Their codes from lowest to highest, as in `read_responses`.
    scales : dict or Series, optional
        ``{name: items}``, or the result of `select_scales`, to treat each scale apart.
    pairs : bool, default False
        Give a row for each pair of items instead.
    pairwise : bool, optional
        True takes each pair's terms from the people who answered both of its items, and skips
        pairs that nobody did. False uses only those who answered every item. By default it is
        true for ``pairs``, and where fewer than half of the people answered every item.
    prob : float, default 0.95
        The level of the Wald interval.
    benchmark : float, default 0.3
        The value that the interval is compared with, as in section 5.1 of Tijmstra and Bolsinova
        (2019). Monotonicity itself implies only that H is not negative.

    Returns
    -------
    DataFrame
        Rows are the items and then ``"scale"``, or the pairs; with ``scales``, under each scale's
        name. Columns are ``H``, ``se``, ``lower``, ``upper``, and ``verdict``: whether the
        interval lies "above" or "below" the benchmark, or is "inconclusive". ``attrs["n"]`` is
        the number of people used, by scale if there are scales. Each pair has its own in the
        column ``n``, and is "undefined" if one of its items does not vary among them.

    See Also
    --------
    select_scales : Sort items into scales by H.

    References
    ----------
    Kuijpers, R. E., Van der Ark, L. A., & Croon, M. A. (2013). Standard errors and confidence
    intervals for scalability coefficients in Mokken scale analysis using marginal models.
    *Sociological Methodology, 43*, 42-69.

    Sijtsma, K., & Molenaar, I. W. (2002). *Introduction to nonparametric item response theory*.
    Sage.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1)
    >>> table = pb.scalability(responses)
    >>> table.index.tolist()
    ['focal', 'item1', 'item2', 'item3', 'item4', 'scale']
    >>> table.loc["scale", "verdict"]
    'above'
    """
    require_probability(prob=prob)
    tables = {}
    for name, part in scale_parts(responses, items, categories, scales).items():
        require_pairs(part, name, "Scalability", MOST_ITEMS)
        if pairs:
            used = people_used(part, True if pairwise is None else pairwise)
            tables[name] = _pair_table(part.items, *used, prob, benchmark)
            continue
        ranks, weights = people_used(part, pairwise)
        require_defined(part.items, both := Pairs.of(ranks, weights))
        found = coefficients(ranks, weights, both)
        tables[name] = item_table(part.items, found, int(weights.sum()), prob, benchmark)
    return by_scale(tables)


def require_pairs(part: Responses, scale: str, what: str, most: int) -> None:
    """Refuse a scale with too few items to form a pair, or with too many."""
    if len(part.items) < 2:
        where = f" in the scale '{scale}'" if scale else ""
        raise InputError(f"{what} needs at least two items{where}.")
    owner = f"The scale '{scale}'" if scale else "The set of items"
    require_within(len(part.items), most, "items", owner, "analyse its parts separately")


def require_defined(items: tuple[str, ...], pairs: Pairs) -> None:
    """Refuse items that vary together with no other."""
    for spread in (pairs.variance, pairs.most):
        if constant := [items[j] for j in np.flatnonzero(spread.sum(axis=1) < 1e-13)]:
            raise InputError(
                f"Everyone who answered the other items too gave the same answer to "
                f"{listing(constant)}, so H is undefined; leave such items out."
            )


def people_used(responses: Responses, pairwise: bool | None) -> tuple[Ints, Ints]:
    """The ranks and counts of those who answered every item or, if pairwise, at least two."""
    if pairwise not in (None, True, False):
        raise BadArgument("pairwise", f"must be True, False or None, not {pairwise!r}.")
    answers, counts = (responses.ranks >= 0).sum(axis=1), responses.counts
    complete = answers == len(responses.items)
    n, everyone = int(counts[complete].sum()), int(counts[answers > 0].sum())
    few = 2 * n < everyone
    pairwise = few if pairwise is None else pairwise
    used = (answers > 1 if pairwise else complete) & (counts > 0)
    if counts[used].sum() < 2:
        raise InputError(
            f"Fewer than two people answered {'two of the items' if pairwise else 'every item'}; "
            "choose `items` that were given together."
        )
    if few and not pairwise:
        message = f"This uses only the {n} of {everyone} people who answered every item."
        warnings.warn(message, FitWarning, stacklevel=3)
    return responses.ranks[used], counts[used]


def item_table(
    items: tuple[str, ...], found: Floats, n: int, prob: float = 0.95, benchmark: float = BENCHMARK
) -> pd.DataFrame:
    """The table of `scalability` from `coefficients`."""
    table = _with_intervals(found, pd.Index([*items, "scale"], name="item"), prob, benchmark)
    table.attrs["n"] = n
    return table


def by_scale(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One table under the scales' names, unless the only scale has none."""
    if list(tables) == [""]:
        return tables[""]
    table = pd.concat(tables, names=["scale"])
    keys = next(iter(tables.values())).attrs
    table.attrs = {key: {name: own.attrs[key] for name, own in tables.items()} for key in keys}
    return table


def pair_index(items: tuple[str, ...], first: Ints, second: Ints) -> pd.MultiIndex:
    """Labels for pairs of items, given by their positions."""
    labels = np.array(items, dtype=object)
    return pd.MultiIndex.from_arrays([labels[first], labels[second]], names=["item", "other"])


def _pair_table(
    items: tuple[str, ...], ranks: Ints, weights: Ints, prob: float, benchmark: float
) -> pd.DataFrame:
    first, second = np.triu_indices(len(items), 1)
    pairs = Pairs.of(ranks, weights)
    found = pair_coefficients(ranks, weights, pairs)[:, first, second]
    table = _with_intervals(found, pair_index(items, first, second), prob, benchmark)
    table["n"] = pairs.people[first, second].astype(np.int64)
    table.attrs["n"] = int(weights.sum())
    return table


def _with_intervals(found: Floats, index: pd.Index, prob: float, benchmark: float) -> pd.DataFrame:
    (h, se), z = found, ndtri((1 + prob) / 2)
    lower, upper = h - z * se, np.minimum(h + z * se, 1.0)
    cases = [np.isnan(h), lower > benchmark, upper < benchmark]
    verdict = np.select(cases, ["undefined", "above", "below"], "inconclusive")
    columns = {"H": h, "se": se, "lower": lower, "upper": upper, "verdict": verdict}
    return pd.DataFrame(columns, index)
