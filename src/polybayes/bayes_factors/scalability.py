"""Mokken's scalability coefficients, with the errors of Kuijpers, Van der Ark and Croon (2013)."""

import itertools
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from polybayes.arrays import Floats, Ints
from polybayes.errors import FitWarning, InputError, listing, require_probability
from polybayes.inputs.codes import Categories
from polybayes.inputs.names import Names
from polybayes.inputs.reader import as_responses
from polybayes.inputs.responses import Patterns, Responses

_CELLS_AT_ONCE = 2**18


class Coefficients(NamedTuple):
    """H and its standard error on the first axis; ``items`` ends with the whole scale."""

    items: Floats
    pairs: Floats


def scalability(
    responses: Any,
    *,
    items: Names | None = None,
    categories: Categories = None,
    pairs: bool = False,
    prob: float = 0.95,
    benchmark: float = 0.3,
) -> pd.DataFrame:
    """Mokken's H for each item and the scale, or for each pair of items.

    H is a sum of covariances over the sum of the largest covariances that the items' marginal
    distributions allow: over one pair, over an item's pairs, or over all pairs. It uses the
    categories' ranks, and the people who answered every item or, for a pair, both of its items.
    Standard errors come from the delta method under multinomial sampling.

    Parameters
    ----------
    responses
        `Responses`, a DataFrame, a file or an array, with all items scored in one direction.
    items, categories
        The scale's items, and their codes from lowest to highest, as in `read_responses`.
    pairs
        Give a row for each pair of items instead.
    prob
        The level of the Wald interval.
    benchmark
        The value that the interval is compared with, as in section 5.1 of Tijmstra and Bolsinova
        (2019). Monotonicity itself implies only that H is not negative.

    Returns
    -------
    pandas.DataFrame
        Rows are the items and then ``"scale"``, or the pairs. Columns are ``H``, ``se``, ``lower``,
        ``upper``, and ``verdict``: whether the interval lies "above" or "below" the benchmark, or
        is "inconclusive". ``attrs["n"]`` is the number of people used. Each pair has its own
        in the column ``n``, and is "undefined" if one of its items does not vary among them.
    """
    require_probability(prob=prob)
    z = ndtri((1 + prob) / 2)
    responses = as_responses(responses, items=items, categories=categories)
    names = list(responses.items)
    if len(names) < 2:
        raise InputError("Scalability needs at least two items.")
    if pairs:
        first, second = np.triu_indices(len(names), 1)
        labels = np.array(names, dtype=object)
        index = pd.MultiIndex.from_arrays([labels[first], labels[second]], names=["item", "other"])
        h, se, sizes = _pairs(responses.patterns)[:, first, second]
        n = int(responses.counts[(responses.ranks >= 0).sum(axis=1) > 1].sum())
    else:
        ranks, weights = _complete(responses)
        index, n = pd.Index([*names, "scale"], name="item"), int(weights.sum())
        h, se = coefficients(ranks, weights).items
    lower, upper = h - z * se, np.minimum(h + z * se, 1.0)
    cases = [np.isnan(h), lower > benchmark, upper < benchmark]
    verdict = np.select(cases, ["undefined", "above", "below"], "inconclusive")
    table = pd.DataFrame(
        {"H": h, "se": se, "lower": lower, "upper": upper, "verdict": verdict}, index
    )
    if pairs:
        table["n"] = sizes.astype(np.int64)
    table.attrs["n"] = n
    return table


def _complete(responses: Responses) -> tuple[Ints, Ints]:
    """The ranks and counts of those who answered every item."""
    names = responses.items
    complete = (responses.ranks >= 0).all(axis=1) & (responses.counts > 0)
    ranks, weights = responses.ranks[complete], responses.counts[complete]
    n = int(weights.sum())
    if n < 2:
        raise InputError(
            "Fewer than two people answered every item; choose `items` that were given together."
        )
    if constant := [names[j] for j in np.flatnonzero(np.ptp(ranks, axis=0) == 0)]:
        raise InputError(
            f"Everyone who answered all items gave the same answer to {listing(constant)}, so H "
            "is undefined; leave such items out."
        )
    if 2 * n < responses.n_answering:
        message = f"H uses only the {n} of {responses.n_answering} people who answered every item."
        warnings.warn(message, FitWarning, stacklevel=3)
    return ranks, weights


def _pairs(patterns: Patterns) -> Floats:
    """H, its standard error and the number of people, each as item x later item."""
    used = (patterns.counts > 0) & (patterns.ranks >= 0).any(axis=1)
    ranks, counts = patterns.ranks[used], patterns.counts[used].astype(np.int64)
    found = np.full((3, ranks.shape[1], ranks.shape[1]), np.nan)
    if ranks.min() >= 0 and np.ptp(ranks, axis=0).all():  # one pass serves all the pairs
        found[:2], found[2] = coefficients(ranks, counts).pairs, counts.sum()
        return found
    size = int(ranks.max()) + 2
    shifted = np.ascontiguousarray(ranks.T, np.intp) + 1  # 0 for a missing answer
    for i, j in itertools.combinations(range(len(shifted)), 2):
        cells = np.bincount(shifted[i] * size + shifted[j], counts, size**2)
        crossed = cells.reshape(size, size)[1:, 1:].astype(np.int64)
        seen = np.argwhere(crossed)
        found[2, i, j] = crossed.sum()
        if len(seen) and np.ptp(seen, axis=0).all():
            found[:2, i, j] = coefficients(seen, crossed[crossed > 0]).pairs[:, 0, 1]
    return found


def coefficients(ranks: Ints, weights: Ints) -> Coefficients:
    """All coefficients of complete ranks, people x items, with frequency weights.

    A coefficient's variance is the mean square of each person's influence on it, over N. For a
    ratio C / M, that influence is (influence on C - H x influence on M) / M.
    """
    n, n_items, size = weights.sum(), ranks.shape[1], int(ranks.max()) + 1
    margins = np.array([np.bincount(column, weights, size) for column in ranks.T])
    means = margins @ np.arange(size) / n
    most, on_most = _largest_covariances(margins)
    covariance = np.atleast_2d(np.cov(ranks, rowvar=False, fweights=weights, ddof=0))
    np.fill_diagonal(covariance, 0)
    item_most = np.append(most.sum(axis=1), most.sum())
    item_h = np.append(covariance.sum(axis=1), covariance.sum()) / item_most
    np.fill_diagonal(most, 1)
    pair_h = covariance / most

    item_squares, pair_squares = np.zeros(n_items + 1), np.zeros((n_items, n_items))
    rows = max(_CELLS_AT_ONCE // n_items**2, 1)
    others = 1 - np.eye(n_items)
    for start in range(0, len(ranks), rows):
        block, weight = ranks[start : start + rows], weights[start : start + rows].astype(float)
        centred = block - means
        on_c = centred[:, :, None] * centred[:, None] * others - covariance
        half = on_most[np.arange(n_items), block]
        on_m = half + half.transpose(0, 2, 1)
        pair_squares += np.tensordot(weight, (on_c - pair_h * on_m) ** 2, 1)
        on_c, on_m = on_c.sum(axis=2), on_m.sum(axis=2)
        item_squares[:-1] += weight @ (on_c - item_h[:-1] * on_m) ** 2
        item_squares[-1] += weight @ (on_c.sum(axis=1) - item_h[-1] * on_m.sum(axis=1)) ** 2
    return Coefficients(
        np.stack([item_h, np.sqrt(item_squares) / (n * item_most)]),
        np.stack([pair_h, np.sqrt(pair_squares) / (n * most)]),
    )


def _largest_covariances(margins: Floats) -> tuple[Floats, Floats]:
    """Each pair's largest covariance, and the influence on it (item, its rank, other item).

    With P the share who pass a step, it is the sum of min(P, P') - P P' over the pairs of steps.
    Where two steps are equally popular, each takes half of the minimum's derivative.
    """
    n_items, size = margins.shape
    at_least = margins[:, ::-1].cumsum(axis=1)[:, ::-1]
    popularity = at_least[:, 1:] / at_least[:, :1]
    passes = np.tri(size, size - 1, -1)
    most, influence = np.zeros((n_items, n_items)), np.zeros((n_items, size, n_items))
    for i, own in enumerate(popularity):
        mine = own[:, None, None]
        most[i] = (np.minimum(mine, popularity) - mine * popularity).sum(axis=(0, 2))
        slopes = (np.heaviside(popularity - mine, 0.5) - popularity).sum(axis=2)
        influence[i] = (passes - own) @ slopes
        most[i, i] = influence[i, :, i] = 0
    return most, influence
