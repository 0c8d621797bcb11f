"""Invariant item ordering: whether the items have one order of popularity for everybody."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.bayes_factors.findings import INCONCLUSIVE, SUPPORTED, VIOLATED, judge
from polybayes.bayes_factors.ordering import ordering_ln_bf
from polybayes.bayes_factors.scalability import by_scale, pair_index
from polybayes.bayes_factors.scales import scale_parts
from polybayes.bayes_factors.score_groups import merge_scores
from polybayes.bayes_factors.settings import positive_number
from polybayes.display import Described
from polybayes.errors import BadArgument, listing, require_count
from polybayes.findings import number
from polybayes.inputs.codes import Categories, Code
from polybayes.inputs.membership import ALL, Scales, item_means, warn_of_direction
from polybayes.inputs.names import Names
from polybayes.inputs.responses import Responses
from polybayes.scales.rest_groups import pair_tables, require_rest

TOLERANCE = 0.03
LEAST_HT = 0.3  # below it an order is too inaccurate to be of use (Ligtvoet et al., 2010)


@dataclass(frozen=True, eq=False, repr=False)
class ItemOrdering(Described):
    """The evidence on invariant item ordering. Made by `item_ordering`.

    Attributes
    ----------
    pairs
        A row for each pair, with the more popular item first: the mean ``difference``; the
        ``crossing``, which is the most that a rest score group shows of the opposite order;
        ``ln_bf`` and its ``verdict``; and the ``groups`` and people, ``n``, behind them.
    items
        A row for each item, from the most popular down: its ``mean``, the number of pairs in
        which it is ``violated``, and ``remove``, which marks those without which none is.
    scales
        A row for each scale: ``HT``, from the ``n`` people who answered every item, and how many
        pairs are ``supported``, ``inconclusive`` and ``violated``.

    See Also
    --------
    item_ordering : The function that makes one.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1)
    >>> pb.item_ordering(responses).scales.columns.tolist()
    ['HT', 'supported', 'inconclusive', 'violated', 'n']
    """

    pairs: pd.DataFrame
    items: pd.DataFrame
    scales: pd.DataFrame

    @classmethod
    def joined(cls, parts: Mapping[str, ItemOrdering]) -> ItemOrdering:
        """Several scales' results under their names.

        Parameters
        ----------
        parts : dict
            The result of each scale, by its name.

        Returns
        -------
        ItemOrdering
            With the scale as the first level of each table's index.
        """
        return cls(
            by_scale({name: part.pairs for name, part in parts.items()}),
            by_scale({name: part.items for name, part in parts.items()}),
            pd.concat([part.scales for part in parts.values()]),
        )

    @property
    def flagged(self) -> pd.DataFrame:
        """The rows of `pairs` with strong evidence that the two items cross."""
        return self.pairs[self.pairs["verdict"] == VIOLATED]

    def description(self) -> dict[str, str]:
        lines = {}
        for row in self.scales.itertuples():
            total = row.supported + row.inconclusive + row.violated
            ht = "unknown" if np.isnan(row.HT) else f"{row.HT:.2f}"
            weak = ", too low for the order to be of use" if row.HT < LEAST_HT else ""
            lines[f"Scale {row.Index}"] = (
                f"of {number(total, 'pair')}, {row.supported} in one order, {row.inconclusive} "
                f"open and {row.violated} crossing; HT is {ht}{weak}"
            )
        if len(remove := self.items.index.get_level_values("item")[self.items["remove"]]):
            lines["No crossing"] = f"without {listing(remove, 16)}"
        return lines


def item_ordering(
    responses: Any,
    scales: Scales = None,
    *,
    items: Names | None = None,
    categories: Categories = None,
    tolerance: float = TOLERANCE,
    min_group: int | None = None,
    threshold: float = 3.0,
) -> ItemOrdering:
    r"""Weigh the evidence that each pair of items has one order at every level of the trait.

    If it has, the mean of a person's difference between the two scores has one sign in every
    group of the other items' sum (Ligtvoet, Van der Ark, Te Marvelde & Sijtsma, 2010). That
    hypothesis is set against its complement by the encompassing prior, as in `monotonicity`:

    $$
    \mathrm{BF} = \frac{\text{fit}}{1 - \text{fit}} \cdot
    \frac{1 - \text{complexity}}{\text{complexity}}
    $$

    The prior is a flat Dirichlet on the differences in each group. Nothing is sampled.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        The answers, with all items scored in one direction and on one response scale.
    scales : dict or Series, optional
        ``{name: items}``, or the result of `select_scales`. By default all items form one.
    items : sequence of str, optional
        The items to analyse, as in `read_responses`.
    categories : sequence or dict, optional
        Their codes from lowest to highest, as in `read_responses`.
    tolerance : float, default 0.03
        A mean difference within this share of the score range counts as a tie. With 0, items
        that are equally popular throughout are often flagged.
    min_group : int, optional
        The fewest people in a rest score group. By default a sixth of the pair's people, and 30
        or more.
    threshold : float, default 3.0
        The size of ln BF from which evidence counts as strong.

    Returns
    -------
    ItemOrdering
        Tables by pair, by item and by scale.

    See Also
    --------
    monotonicity : Whether each item's own categories are in order.

    References
    ----------
    Ligtvoet, R., Van der Ark, L. A., Te Marvelde, J. M., & Sijtsma, K. (2010). Investigating an
    invariant item ordering for polytomously scored items. *Educational and Psychological
    Measurement, 70*, 578-595.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1)
    >>> ordering = pb.item_ordering(responses)
    >>> len(ordering.pairs), len(ordering.flagged)
    (10, 0)
    """
    if not (isinstance(tolerance, Real) and 0 <= tolerance < 1):
        raise BadArgument("tolerance", f"must be from 0 to below 1, not {tolerance!r}.")
    require_count(min_group=min_group)
    threshold, parts = positive_number("threshold", threshold), {}
    for name, part in scale_parts(responses, items, categories, scales).items():
        parts[name] = ordering_of(part, name, threshold, tolerance, min_group)
        warn_of_direction(part.ranks, part.counts, part.items)
    return ItemOrdering.joined(parts)


def ordering_of(
    part: Responses,
    scale: str,
    threshold: float,
    tolerance: float = TOLERANCE,
    min_group: int | None = None,
) -> ItemOrdering:
    """The result of `item_ordering` for one scale."""
    require_rest(part, scale, "item ordering")
    scores = _on_one_scale(part)
    tables = pair_tables(scores, part.counts)
    found = np.hstack([_weigh(own, tolerance, min_group) for own in tables])
    difference, crossing, ln_bf, groups, n = found
    first, second = np.triu_indices(len(part.items), 1)
    first, second = np.where(difference < 0, [second, first], [first, second])
    verdicts = np.array([judge(value, "exact", threshold) for value in ln_bf])
    columns = {"difference": np.abs(difference), "crossing": crossing, "ln_bf": ln_bf}
    columns |= {"verdict": verdicts, "groups": groups.astype(np.int64), "n": n.astype(np.int64)}
    pairs = pd.DataFrame(columns, pair_index(part.items, first, second))

    against = np.zeros((len(part.items),) * 2)
    against[first, second] = against[second, first] = np.where(verdicts == VIOLATED, -ln_bf, 0)
    by_item = {
        "mean": item_means(scores, part.counts),
        "violated": (against > 0).sum(axis=1),
        "remove": _backward_selection(against),
    }
    items = pd.DataFrame(by_item, pd.Index(part.items, name="item"))
    complete = (scores >= 0).all(axis=1)
    row = {"HT": coefficient_ht(scores[complete], part.counts[complete])}
    row |= {kind: (verdicts == kind).sum() for kind in (SUPPORTED, INCONCLUSIVE, VIOLATED)}
    whole = pd.DataFrame(
        row | {"n": part.counts[complete].sum()}, pd.Index([scale or ALL], name="scale")
    )
    return ItemOrdering(pairs, items.sort_values("mean", ascending=False, kind="stable"), whole)


def coefficient_ht(scores: Ints, weights: Ints) -> float:
    """H of the transposed table of complete scores: how far people agree on the items' order.

    The covariances of all pairs of people sum to the variance of the items' totals less the
    people's own variances. They are largest if everyone's scores are in the same order.
    """
    frequencies = weights.astype(float)
    own = frequencies @ scores.var(axis=1)
    most = (frequencies @ np.sort(scores, axis=1)).var() - own
    return float(((frequencies @ scores).var() - own) / most) if most > 1e-9 else np.nan


def _on_one_scale(part: Responses) -> Ints:
    """Ranks, except that an item in which some codes never occur keeps the others' places."""
    seen = {c for own in part.categories.values() for c in own if not isinstance(c, str)}
    codes: list[Code] = [*sorted(seen)]
    scales = part.coding.scales.values()
    plain = all(
        not s.is_merged and [c for c in codes if c in s.codes] == [*s.codes] for s in scales
    )
    if not plain or len(codes) > part.n_categories.max() + 1:
        return part.ranks
    places = (np.array([*map(codes.index, scale.codes), -1], np.int8) for scale in scales)
    return np.column_stack([own[ranks] for own, ranks in zip(places, part.ranks.T, strict=True)])


def _weigh(tables: Floats, tolerance: float, min_group: int | None) -> Floats:
    """For each pair: the mean difference, the crossing, ln BF, the groups and the people."""
    top = tables.shape[-1] - 1
    values = np.arange(-top, top + 1)
    by_rest = np.stack([np.trace(tables, -value, 2, 3) for value in values], axis=-1)
    merged = []
    for own in by_rest:
        sizes = own.sum(axis=1)
        starts = merge_scores(sizes[None], min_group or max(int(sizes.sum()) // 6, 30))
        merged.append(np.add.reduceat(own, starts))
    counts = np.zeros((len(merged), max(map(len, merged)), len(values)))
    for padded, own in zip(counts, merged, strict=True):
        padded[: len(own)] = own
    sizes, sums = counts.sum(axis=2), counts @ values
    difference = sums.sum(axis=1) / np.maximum(sizes.sum(axis=1), 1)
    opposite = np.where(difference < 0, 1, -1)[:, None] * sums / np.maximum(sizes, 1)
    ln_bf = ordering_ln_bf(counts, sizes > 0, tolerance * top)
    crossing = opposite.max(axis=1, initial=0) + 0.0
    return np.stack([difference, crossing, ln_bf, (sizes > 0).sum(axis=1), sizes.sum(axis=1)])


def _backward_selection(against: Floats) -> np.ndarray:
    """Remove the item in most violations, or else in the strongest, until none is left."""
    against, removed = against.copy(), np.zeros(len(against), bool)
    while against.any():
        worst = np.lexsort([against.sum(axis=1), (against > 0).sum(axis=1)])[-1]
        removed[worst], against[worst], against[:, worst] = True, 0, 0
    return removed
