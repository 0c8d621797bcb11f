"""Mokken's automated item selection (Mokken, 1971; Sijtsma & Molenaar, 2002, chapter 5)."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from polybayes.arrays import Bools, Floats, Ints
from polybayes.bayes_factors.covariances import Pairs, ratio
from polybayes.bayes_factors.diagnosis import LEAST_H
from polybayes.bayes_factors.scalability import BENCHMARK, MOST_ITEMS, people_used, require_pairs
from polybayes.errors import BadArgument, FitWarning, listing, require_probability
from polybayes.inputs.codes import Categories
from polybayes.inputs.names import Names, as_list
from polybayes.inputs.reader import as_responses
from polybayes.inputs.responses import Responses

_CLEARLY_OPPOSED = 5  # the z value of a pair that is worth a warning


class Selection(NamedTuple):
    """For each item its scale from 1, or 0 for none, and its direction there: 1 or -1."""

    scales: Ints
    signs: Ints


class Nearest(NamedTuple):
    """For each item the scale where its H is highest, or 0; its direction there; and that H."""

    scales: Ints
    signs: Ints
    h: Floats


def select_scales(
    responses: Any,
    lower: float | Iterable[float] = BENCHMARK,
    *,
    reverse: bool | None = None,
    items: Names | None = None,
    categories: Categories = None,
    pairwise: bool | None = None,
    alpha: float = 0.05,
) -> Any:
    """Sort items into Mokken scales, by the automated item selection procedure.

    A scale starts from the pair with the highest H. It then takes the item that gives it the
    highest H, among those that covary negatively with none of its items and whose own H is at
    least ``lower`` and significantly positive. When none is left, the next scale starts.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        The answers to the questionnaire.
    lower : float or sequence of float, default 0.3
        The least H of an item, or several such bounds.
    reverse : bool, optional
        True lets an item enter a scale reversed. False takes the items as they are. So does the
        default, but it warns if reversing some would give other scales.
    items : sequence of str, optional
        The items to analyse, as in `read_responses`.
    categories : sequence or dict, optional
        Their codes from lowest to highest, as in `read_responses`.
    pairwise : bool, optional
        Who counts where answers are missing, as in `scalability`.
    alpha : float, default 0.05
        The level of the tests, which Bonferroni's rule divides over those made for a scale.

    Returns
    -------
    Series or DataFrame
        By item, the number of its scale, or 0 for none; for several bounds, a column each.
        ``attrs["reverse"]`` lists the items that entered reversed; for several bounds, by bound.

    See Also
    --------
    analyse_scales : Select the scales, and check each.

    References
    ----------
    Sijtsma, K., & Molenaar, I. W. (2002). *Introduction to nonparametric item response theory*.
    Sage.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1)
    >>> scales = pb.select_scales(responses, reverse=True)
    >>> scales.tolist()
    [1, 1, 1, 1, 1]
    >>> responses.reverse(scales.attrs["reverse"]).scale_scores(scales).shape
    (1000, 1)
    """
    bounds = lower_bounds(lower)
    require_probability(alpha=alpha)
    if reverse not in (None, True, False):
        raise BadArgument("reverse", f"must be True or False here, not {reverse!r}.")
    responses = as_responses(responses, items=items, categories=categories)
    responses.require_unweighted("The selection of scales")
    search = Search.of(responses, pairwise, alpha)
    found = {bound: search.select(bound, bool(reverse)) for bound in bounds}
    index = pd.Index(responses.items, name="item")
    if reverse is None and search.has_opposed_pair:
        _warn_of_reversals(index, search.select(bounds[0], True))
    turned = {bound: index[own.signs < 0].tolist() for bound, own in found.items()}
    if isinstance(lower, Real):
        scales = pd.Series(found[bounds[0]].scales, index, name="scale")
        scales.attrs["reverse"] = turned[bounds[0]]
        return scales
    table = pd.DataFrame({bound: own.scales for bound, own in found.items()}, index)
    table.columns.name, table.attrs["reverse"] = "lower", turned
    return table


def lower_bounds(lower: Any) -> list[float]:
    """Check one lower bound, or several."""
    bounds = as_list(lower)
    if not bounds or not all(isinstance(b, Real) and 0 <= float(b) < 1 for b in bounds):
        raise BadArgument("lower", f"must be from 0 to below 1, not {lower!r}.")
    return [round(float(bound), 12) for bound in bounds]


def _warn_of_reversals(items: pd.Index, free: Selection) -> None:
    if (free.signs < 0).any():
        warnings.warn(
            f"Reversing {listing(items[free.signs < 0])} would give other scales; use "
            "`reverse=True` to allow that, or `reverse=False` to keep the items as they are.",
            FitWarning,
            stacklevel=3,
        )


@dataclass(frozen=True)
class Search:
    """All that the selection needs to know of the answers, as item x item, from their ``pairs``.

    ``noise`` is the variance of a covariance between independent items.
    """

    covariance: Floats
    most: Floats
    most_if_opposed: Floats
    noise: Floats
    alpha: float
    pairs: Pairs

    @classmethod
    def of(cls, responses: Responses, pairwise: bool | None, alpha: float = 0.05) -> Self:
        require_pairs(responses, "", "Selecting scales", MOST_ITEMS)
        pairs = Pairs.of(*people_used(responses, pairwise))
        noise = pairs.variance * pairs.variance.T / np.maximum(pairs.people - 1, 1)
        return cls(pairs.covariance, pairs.most, pairs.most_if_opposed, noise, alpha, pairs)

    @property
    def has_opposed_pair(self) -> bool:
        return bool((self.covariance < -_CLEARLY_OPPOSED * np.sqrt(self.noise) - 1e-12).any())

    def select(self, lower: float, may_reverse: bool) -> Selection:
        """Build one scale after another from the items that are left."""
        scales, signs = np.zeros(len(self.most), np.int64), np.ones(len(self.most), np.int64)
        while (members := self._scale(scales == 0, lower, may_reverse)).any():
            scales[members != 0], signs[members != 0] = scales.max() + 1, members[members != 0]
        return Selection(scales, self._oriented(scales, signs))

    def directions(self, scales: Ints) -> Ints:
        """The signs of the items in given scales, by each scale's first principal component."""
        signs = np.ones(len(scales), np.int64)
        for scale in range(1, scales.max() + 1):
            own = np.flatnonzero(scales == scale)
            loadings = np.linalg.eigh(self.covariance[np.ix_(own, own)])[1][:, -1]
            signs[own] = np.where(loadings < 0, -1, 1)
            members = signs * (scales == scale)
            z = ratio(np.abs(self.covariance @ members), np.sqrt(self.noise @ np.abs(members)))
            related = (z > 2.58) & (self._h_with(members)[0] >= LEAST_H)
            scales = np.where((scales == scale) & ~related, 0, scales)  # those have no direction
        return self._oriented(scales, signs)

    def nearest(self, chosen: Selection, may_reverse: bool) -> Nearest:
        """Where each item comes closest to fitting."""
        size = len(self.most)
        scales, signs, best = (
            np.zeros(size, np.int64),
            np.ones(size, np.int64),
            np.full(size, np.nan),
        )
        for scale in range(1, chosen.scales.max() + 1):
            h, own = self._h_with(chosen.signs * (chosen.scales == scale), may_reverse)
            nearer = h > np.nan_to_num(best, nan=-np.inf)
            scales[nearer], signs[nearer], best[nearer] = scale, own[nearer], h[nearer]
        return Nearest(scales, signs, best)

    def admits(self, members: Bools, lower: float) -> Bools:
        """The other items that could join a scale as they are."""
        covariance, most, noise = np.stack([self.covariance, self.most, self.noise]) @ members
        tests = len(members) * (len(members) - 1) // 2
        agreeing = (self.covariance[:, members] > -1e-12).all(axis=1)
        return ~members & agreeing & self._passes(covariance, most, noise, lower, tests)

    def _h_with(self, members: Ints, may_reverse: bool = True) -> tuple[Floats, Ints]:
        """Each item's H with a scale, and the direction that suits it. ``members`` holds signs."""
        covariance = self.covariance @ members
        signs = np.where(may_reverse & (covariance < 0), -1, 1)
        opposed = signs[:, None] * members < 0
        most = np.where(opposed, self.most_if_opposed, self.most) @ np.abs(members)
        return ratio(signs * covariance, most), signs

    def _scale(self, free: Bools, lower: float, may_reverse: bool) -> Ints:
        """The sign of each item in the next scale, and 0 for the others."""
        members, n_free = np.zeros(len(free), np.int64), int(free.sum())
        tests = n_free * (n_free - 1) // 2
        if not tests or not (start := self._first_pair(free, lower, may_reverse, tests)):
            return members
        # For each item, taken as it is (row 0) and reversed (row 1): its sums over the scale.
        directions = np.array([[1], [-1]])
        covariance, most = np.zeros((2, 2, len(free)))
        noise, allowed = np.zeros(len(free)), np.stack([free, free & may_reverse])
        total = np.zeros(2)
        while start:
            item, sign = start.pop(0)
            total += covariance[int(sign < 0), item], most[int(sign < 0), item]
            members[item], allowed[:, item] = sign, False
            own = sign * directions * self.covariance[item]
            covariance += own
            most += np.where(sign * directions > 0, self.most[item], self.most_if_opposed[item])
            noise += self.noise[item]
            allowed &= own > -1e-12
            if start:
                continue
            tests += int(allowed.any(axis=0).sum())
            fit = allowed & self._passes(covariance, most, noise, lower, tests)
            if fit.any():
                h = np.where(fit, (total[0] + covariance) / (total[1] + most), -np.inf)
                row, item = divmod(int(h.round(12).argmax()), len(free))
                start.append((item, 1 - 2 * row))
        return members

    def _first_pair(
        self, free: Bools, lower: float, may_reverse: bool, tests: int
    ) -> list[tuple[int, int]]:
        opposed = may_reverse & (self.covariance < 0)
        covariance = np.where(opposed, -self.covariance, self.covariance)
        most = np.where(opposed, self.most_if_opposed, self.most)
        fit = np.outer(free, free) & self._passes(covariance, most, self.noise, lower, tests)
        if not fit.any():
            return []
        h = np.where(fit, ratio(covariance, most), -np.inf)
        first, second = divmod(int(h.round(12).argmax()), len(free))
        return [(first, 1), (second, -1 if opposed[first, second] else 1)]

    def _passes(
        self, covariance: Floats, most: Floats, noise: Floats, lower: float, tests: int
    ) -> Bools:
        significant = covariance >= -ndtri(self.alpha / tests) * np.sqrt(noise)
        return significant & (ratio(covariance, most) >= lower - 1e-12)

    def _oriented(self, scales: Ints, signs: Ints) -> Ints:
        """Choose each scale's direction, which its answers cannot tell.

        It is that of most of its items. Where they split about evenly, it is the one that goes
        with the other scales, if that is clear; on a tie the first item keeps its direction.
        """
        settled = np.zeros(len(scales), np.int64)
        members = [signs * (scales == scale) for scale in np.unique(scales[scales > 0])]
        for own in sorted(members, key=lambda own: -abs(own.sum()) / np.abs(own).sum()):
            direction = np.sign(own.sum()) or own[own != 0][0]
            if 3 * abs(own.sum()) < np.abs(own).sum():
                together = own @ self.covariance @ settled
                # Items of one scale share their errors, so their deviations add up.
                if abs(together) > 2 * np.abs(own) @ np.sqrt(self.noise) @ np.abs(settled):
                    direction = np.sign(together)
            settled += int(direction) * own
        return np.where(settled < 0, -1, 1)
