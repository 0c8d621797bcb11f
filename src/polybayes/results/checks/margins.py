"""The first- and second-order margins of the answers, with their moments under a model.

A *term* is a function of one item's answer: a category's indicator, or the rank. A *margin* is the
product of two terms of different items, or a term times the constant term 1.
"""

from collections.abc import Iterator

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Patterns
from polybayes.latent.specification import Specification
from polybayes.results.information import item_bases
from polybayes.results.predictive import booklets

LEAST_ANSWERS = 20  # to both items of a pair, for the mean of their product to be about normal
_CHUNK = 2_000_000  # entries in the largest temporary array


class Margins:
    """Each category above the lowest, and for each pair of items the product of their ranks.

    With ``tables``, a pair has a margin for each two such categories instead.
    """

    def __init__(self, spec: Specification, patterns: Patterns, tables: bool = False) -> None:
        self.spec, n_items, width = spec, len(spec.items), spec.is_cell.shape[1]
        items, ranks = np.nonzero(np.arange(1, width) < spec.n_categories[:, None])
        # The constant belongs to an imaginary last item, which everyone answers.
        self.item = np.r_[items, np.arange(n_items), n_items]
        by_rank = np.tile(np.arange(width), (n_items, 1))
        self.values = np.vstack([np.eye(width)[ranks + 1], by_rank, np.ones(width)])

        single, constant = np.arange(len(items)), len(self.item) - 1
        paired = single if tables else len(items) + np.arange(n_items)
        a, b = paired[np.array(np.nonzero(self.item[paired, None] < self.item[paired]))]
        first, second = np.r_[single, a], np.r_[np.full(len(single), constant), b]

        answered, self._people = booklets(patterns.ranks >= 0, patterns.counts)
        self._answered = np.column_stack([answered, np.ones(len(answered), bool)])
        together = (self._answered.T * self._people) @ self._answered
        n = together[self.item[first], self.item[second]]
        kept = n >= LEAST_ANSWERS
        self.first, self.second, self.n = first[kept], second[kept], n[kept]

    def __len__(self) -> int:
        return len(self.n)

    def observed(self, patterns: Patterns) -> Floats:
        """Each margin's mean among those who answered its items."""
        used, position = np.unique(np.r_[self.first, self.second], return_inverse=True)
        values = np.pad(self.values[used], ((0, 0), (0, 1)))  # a missing answer's rank is -1
        sums = np.zeros((len(used), len(used)))
        for rows in _slices(len(patterns.ranks), len(used)):
            ranks = np.pad(patterns.ranks[rows], ((0, 0), (0, 1)))[:, self.item[used]]
            terms = values[np.arange(len(used)), ranks] * np.sqrt(patterns.counts[rows, None])
            sums += terms.T @ terms
        return sums[position[: len(self)], position[len(self) :]] / self.n

    def expected(self, class_probs: Floats, item_probs: Floats) -> Floats:
        """Each margin's mean under the model."""
        means, shares = self._term_means(item_probs), self._shares(class_probs)
        return ((means * shares) @ means.T)[self.first, self.second]

    def covariance(self, class_probs: Floats, item_probs: Floats) -> Floats:
        """Of the observed margins, if answers are missing completely at random.

        Within a class the items are independent, so margins covary only through a common item.
        """
        table, shares = self.spec.to_table(item_probs), self._shares(class_probs)
        means = self._term_means(item_probs)
        between = means[self.first] * means[self.second]
        between -= (between @ shares)[:, None]
        between *= np.sqrt(shares)
        covariance = between @ between.T

        # A term less its mean, on an orthonormal basis of its item's categories.
        rests = np.zeros((len(self.item), *table[self.spec.set_rows[0]].shape))
        rests[:-1] = np.sqrt(table[self.spec.set_rows[self.item[:-1]]])
        rests *= self.values[:, None] - means[..., None]
        for _, margins, own, other in self._by_item():
            through = rests[own] * (means[other] * np.sqrt(shares))[..., None]
            through = through.reshape(len(margins), -1)
            covariance[np.ix_(margins, margins)] += through @ through.T

        pair = self.item[self.first] * len(self.item) + self.item[self.second]
        alike = np.array(np.nonzero(pair[:, None] == pair))
        for part in _slices(alike.shape[1], rests[0].size):
            m, k = alike[:, part]
            one, two = ((rests[t[m]] * rests[t[k]]).sum(axis=2) for t in (self.first, self.second))
            covariance[m, k] += (one * two) @ shares
        covariance *= self._overlap()
        covariance /= self.n
        covariance /= self.n[:, None]
        return covariance

    def jacobian(self, class_probs: Floats, item_probs: Floats) -> Floats:
        """Margin x direction: how the means can change, also from a point on the boundary."""
        from scipy.sparse import csr_array

        spec, means = self.spec, self._term_means(item_probs)
        inside = (class_probs + 1e-9 / len(class_probs)) / (1 + 1e-9)
        member_of, shares = spec.equivalent[1], self._shares(inside)
        by_set = csr_array((np.ones(len(member_of)), (member_of, np.arange(len(member_of)))))
        moves = by_set @ spec.population.directions(inside, np.inf)[0]
        columns = [(means[self.first] * means[self.second]) @ moves]

        table = spec.to_table(np.clip(item_probs, 1e-9, 1 - 1e-9))
        bases = list(item_bases(spec, table, np.ones(len(table)), np.zeros(table.shape, bool)))
        for j, margins, own, other in self._by_item():
            item = spec.items[j]
            groups = np.eye(len(item.labels))[item.group[spec.equivalent[0]]]
            by_group = (means[other] * shares) @ groups
            by_cell = by_group[:, :, None] * self.values[own, None, : len(item.categories)]
            columns.append(np.zeros((len(self), bases[j].shape[1])))
            columns[-1][margins] = by_cell.reshape(len(margins), -1) @ bases[j]
        return np.hstack(columns)

    def _shares(self, class_probs: Floats) -> Floats:
        return np.bincount(self.spec.equivalent[1], class_probs)

    def _term_means(self, item_probs: Floats) -> Floats:
        """Term x set of equivalent classes."""
        table, rows = self.spec.to_table(item_probs), self.spec.set_rows
        means = np.einsum("tsc,tc->ts", table[rows[self.item[:-1]]], self.values[:-1])
        return np.vstack([means, np.ones(rows.shape[1])])

    def _by_item(self) -> Iterator[tuple[int, Ints, Ints, Ints]]:
        """An item, its margins, and in each of those its own term and the other one."""
        firsts, seconds = self.item[self.first], self.item[self.second]
        for j in range(len(self.spec.items)):
            if len(margins := np.flatnonzero((firsts == j) | (seconds == j))):
                terms = np.array([self.first[margins], self.second[margins]])
                own, other = np.where(firsts[margins] == j, terms, terms[::-1])
                yield j, margins, own, other

    def _overlap(self) -> Floats | float:
        """Margin x margin: how many answered the items of both."""
        if len(self._people) == 1:
            return float(self._people[0])
        overlap = np.zeros((len(self), len(self)), np.float32)
        for rows in _slices(len(self._people), len(self) // 4):
            answered = self._answered[rows]
            both = answered[:, self.item[self.first]] & answered[:, self.item[self.second]]
            scaled = both * np.sqrt(self._people[rows, None], dtype=np.float32)
            overlap += scaled.T @ scaled
        return overlap


def _slices(length: int, width: int) -> Iterator[slice]:
    size = _CHUNK // max(width, 1) + 1
    return (slice(start, start + size) for start in range(0, length, size))
