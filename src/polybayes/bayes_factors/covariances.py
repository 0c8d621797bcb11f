"""The covariances behind Mokken's H, each from the people who answered both items of its pair.

A step is the event that an item's rank is at least 1, 2, ... An item is the sum of its steps, so
merging two categories takes one step out of every sum here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from polybayes.arrays import Bools, Floats, Ints

_CELLS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Pairs:
    """What each pair of items shows among those who answered both.

    ``people`` is item x other item, and 0 on the diagonal. ``popularity``, the share who pass a
    step, and ``step_covariance`` are item x its step x other item.
    """

    people: Floats
    popularity: Floats
    step_covariance: Floats

    @classmethod
    def of(cls, ranks: Ints, weights: Ints) -> Self:
        """From ranks, people x items with -1 for no answer, and frequency weights."""
        n_items, n_steps = ranks.shape[1], max(int(ranks.max()), 1)
        people = np.zeros((n_items, n_items))
        passing, products = np.zeros((2, n_items * n_steps, n_items))
        for weight, answered, scores, passed in _blocks(ranks, weights, n_steps):
            weighted = weight[:, None] * answered
            people += answered.T @ weighted
            passing += passed.T @ weighted
            products += passed.T @ (weighted * scores)
        np.fill_diagonal(people, 0)
        shape, each = (n_items, n_steps, n_items), _reciprocal(people)[:, None]
        popularity = passing.reshape(shape) * each
        means = popularity.sum(axis=1)
        return cls(
            people, popularity, products.reshape(shape) * each - popularity * means.T[:, None]
        )

    @cached_property
    def means(self) -> Floats:
        """The mean of the row's item among those who answered the column's too."""
        return self.popularity.sum(axis=1)

    @cached_property
    def covariance(self) -> Floats:
        return self.step_covariance.sum(axis=1)

    @cached_property
    def variance(self) -> Floats:
        """Of the row's item, like `means`. The square of rank k is 1 + 3 + ... + (2k - 1)."""
        odd = 2 * np.arange(self.popularity.shape[1]) + 1.0
        return np.maximum(np.einsum("isj,s->ij", self.popularity, odd) - self.means**2, 0)

    @cached_property
    def step_most(self) -> Floats:
        """The largest covariance that the margins allow: min(P, P') - P P' over pairs of steps."""
        own = self.popularity
        return reduce(
            np.add, (np.minimum(own, other) - own * other for other in self._other_steps())
        )

    @cached_property
    def most(self) -> Floats:
        return self.step_most.sum(axis=1)

    @cached_property
    def most_if_opposed(self) -> Floats:
        """`most`, once one item of the pair is reversed."""
        own = self.popularity
        steps = (np.minimum(own, 1 - other) - own * (1 - other) for other in self._other_steps())
        return reduce(np.add, (step.sum(axis=1) for step in steps))

    @cached_property
    def slopes(self) -> Floats:
        """The derivative of `most` by a step's popularity. Equally popular steps share it."""
        own = self.popularity
        gaps = ((other, np.round(other - own, 14)) for other in self._other_steps())
        return reduce(np.add, (np.heaviside(gap, 0.5) - other for other, gap in gaps))

    def _other_steps(self) -> Floats:
        """For each step of the other item its popularity, shaped to meet `popularity`."""
        return self.popularity.transpose(1, 2, 0)[:, :, None]


def coefficients(
    ranks: Ints, weights: Ints, pairs: Pairs | None = None, partners: Bools | None = None
) -> Floats:
    """H and its standard error (first axis) for each item, and then for the scale.

    A coefficient's variance is the sum of squares of each person's influence on it. For a ratio
    C / M, that influence is (influence on C - H x influence on M) / M. With ``partners``, only
    an item's pairs with those items count.
    """
    pairs = pairs or Pairs.of(ranks, weights)
    n_items, n_steps, _ = pairs.popularity.shape
    counted = np.ones(n_items) if partners is None else partners
    each, means = _reciprocal(pairs.people) * counted, pairs.means
    most = _with_total(pairs.most @ counted)
    h = ratio(_with_total(pairs.covariance @ counted), most)

    expected = (pairs.slopes * pairs.popularity).sum(axis=1)
    own_slopes = (pairs.slopes * each[:, None]).reshape(-1, n_items)
    other_slopes = (pairs.slopes * each.T[:, None]).reshape(-1, n_items)
    squares = np.zeros(n_items + 1)
    for weight, answered, scores, passed in _blocks(ranks, weights, n_steps):
        on_c = scores * (scores @ each.T - answered @ (each * means.T).T)
        on_c -= answered * (scores @ (each * means).T)
        on_c += answered * (answered @ (each * (means * means.T - pairs.covariance)).T)
        on_m = (passed * (answered @ own_slopes.T)).reshape(-1, n_items, n_steps).sum(axis=2)
        on_m += answered * (passed @ other_slopes - answered @ (each * (expected + expected.T)).T)
        squares += weight @ (_with_total(on_c) - h * _with_total(on_m)) ** 2
    return np.stack([h, ratio(np.sqrt(squares), most)])


def pair_coefficients(ranks: Ints, weights: Ints, pairs: Pairs) -> Floats:
    """H and its standard error (first axis), item x later item."""
    n_items, n_steps, _ = pairs.popularity.shape
    size, h = n_steps + 2, ratio(pairs.covariance, pairs.most)
    shifted = np.ascontiguousarray(ranks.T, np.intp) + 1  # 0 for a missing answer
    # A rank's distance from the mean and its influence on `most`: item, other item, rank.
    centred = np.arange(n_steps + 1) - pairs.means[..., None]
    on_most = np.einsum("ks,isj->ijk", np.tri(n_steps + 1, n_steps, -1), pairs.slopes)
    on_most -= (pairs.slopes * pairs.popularity).sum(axis=1)[..., None]
    squares, frequencies = np.zeros_like(h), weights.astype(float)
    for i in range(n_items - 1):
        later, rows = slice(i + 1, None), shifted[i] * size
        cells = [np.bincount(rows + other, frequencies, size**2) for other in shifted[later]]
        crossed = np.reshape(cells, (-1, size, size))[:, 1:, 1:]
        on_c = centred[i, later, :, None] * centred[later, i, None]
        on_c -= pairs.covariance[i, later, None, None]
        on_m = on_most[i, later, :, None] + on_most[later, i, None]
        squares[i, later] = (crossed * (on_c - h[i, later, None, None] * on_m) ** 2).sum((1, 2))
    return np.stack([h, ratio(np.sqrt(squares) * _reciprocal(pairs.people), pairs.most)])


def ratio(numerator: Floats, most: Floats) -> Floats:
    """A quotient that is NaN where the margins allow no covariance."""
    return numerator / np.where(most > 1e-13, most, np.nan)


def _reciprocal(people: Floats) -> Floats:
    return (people > 0) / np.maximum(people, 1)


def _with_total(by_item: Floats) -> Floats:
    return np.concatenate([by_item, by_item.sum(axis=-1, keepdims=True)], axis=-1)


def _blocks(ranks: Ints, weights: Ints, n_steps: int) -> Iterator[tuple[Floats, ...]]:
    """Some people's weights, what they answered, their ranks or 0, and the steps they passed."""
    rows = max(_CELLS_AT_ONCE // (ranks.shape[1] * n_steps), 256)
    passes = np.tri(n_steps + 1, n_steps, -1)
    for start in range(0, len(ranks), rows):
        block = ranks[start : start + rows]
        scores = np.maximum(block, 0)
        yield (
            weights[start : start + rows].astype(float),
            (block >= 0).astype(float),
            scores.astype(float),
            passes.take(scores, axis=0).reshape(len(block), -1),
        )
