"""The items' response tables, and how they are stacked for the kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.inputs.codes import Code
from polybayes.kernels.blocks import Blocks, build_blocks
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.restrictions import FLOOR, Part, Restrictions, fill_table
from polybayes.kernels.tiles import Parameters

_CHUNK = 4_000_000  # entries in the largest temporary copy of class probabilities


class Restriction(NamedTuple):
    """A `Part` of one item, with the Beta prior (a, b) of each of its portions."""

    kind: int
    rows: range
    prior: Floats
    peak: int = 0
    link: int = 0
    monotone: bool = True


class Curve(NamedTuple):
    """What an item's curve is a function of."""

    mastery: Ints  # row x attribute
    attributes: Sequence[str]


@dataclass(frozen=True, eq=False)
class Item:
    """An item's response table: one row per group of classes, one column per category."""

    name: str
    categories: Sequence[Code]
    group: Ints  # by class: the row that it answers by
    labels: Sequence[str]  # by row
    relative_levels: Floats  # by row, from 0 to 1: how high the row is expected to score
    prior: Floats  # row x category: Dirichlet concentrations
    restrictions: Sequence[Restriction] = ()
    lower: Ints = field(default_factory=lambda: np.empty((0, 0), int))  # as in `Restrictions`
    design: Floats | None = None  # row x effect, in an additive item
    curve: Curve | None = None  # if the rows' prior is centred on one
    steps: Sequence[Item] = ()  # binary items, if this one is solved in steps

    @property
    def n_parameters(self) -> int:
        """The number of free parameters in the table."""
        portions = sum(len(restriction.prior) for restriction in self.restrictions)
        return portions or len(self.labels) * (len(self.categories) - 1)


@dataclass(frozen=True, eq=False)
class Layout:
    """The items' tables, stacked into one *table* of rows by categories and padded with zeros.

    Its real entries, in order, are the *cells*; ``item_probs`` in draws and files is by cell.
    """

    items: Sequence[Item]

    @cached_property
    def names(self) -> list[str]:
        """The items' names."""
        return [item.name for item in self.items]

    @cached_property
    def first_row(self) -> Ints:
        """Where each item's rows begin in the table, and where the last item's end."""
        return np.cumsum([0] + [len(item.labels) for item in self.items])

    @cached_property
    def rows(self) -> Ints:
        """Item x class: the row of the table that the class answers by."""
        groups = np.array([item.group for item in self.items], dtype=np.uint32)
        return groups + self.first_row[:-1, None].astype(np.uint32)

    @cached_property
    def row_item(self) -> Ints:
        """By row, its item's position."""
        return np.repeat(np.arange(len(self.items)), np.diff(self.first_row))

    @cached_property
    def n_categories(self) -> Ints:
        """By item."""
        return np.array([len(item.categories) for item in self.items])

    @cached_property
    def is_cell(self) -> Bools:
        """Row x category: false for padding."""
        return np.arange(self.n_categories.max()) < self.n_categories[self.row_item, None]

    @cached_property
    def relative_levels(self) -> Floats:
        """By row, from 0 to 1."""
        return np.concatenate([item.relative_levels for item in self.items])

    @cached_property
    def row_prior(self) -> Floats:
        """Row x category: Dirichlet concentrations."""
        return self.to_table(np.concatenate([item.prior.ravel() for item in self.items]))

    @cached_property
    def restrictions(self) -> Restrictions:
        """The restricted parts of the table."""
        parts, first_portion = [], 0
        steps: list[Part] = []
        depth = max(item.lower.shape[1] for item in self.items)
        lower = np.full((self.first_row[-1], depth), -1)
        for item, first in zip(self.items, self.first_row, strict=False):
            if item.lower.size:
                own = np.where(item.lower < 0, -1, item.lower + first)
                lower[first : first + len(own), : own.shape[1]] = own
            for kind, rows, prior, *options in item.restrictions:
                size = (first + rows.start, len(rows), len(item.categories))
                part = Part(kind, *size, first_portion, len(prior), *options)
                parts.append(part._replace(first_step=len(steps)))
                for step in self.steps.parts[len(steps) :][: len(item.steps)] if item.steps else ():
                    steps.append(step._replace(first_portion=first_portion))
                    first_portion += step.n_portions
                first_portion = part.first_portion + part.n_portions
        step_lower = self.steps.restrictions.lower if steps else lower[:0]
        return Restrictions(_as_array(parts), lower, _as_array(steps), step_lower, self.step_rows)

    @cached_property
    def steps(self) -> Layout:
        """The steps of the items that have any."""
        return Layout([step for item in self.items for step in item.steps])

    @cached_property
    def step_rows(self) -> Ints:
        """Row x step of the item: the row of the table of the `steps`, or -1."""
        rows, first = np.full((len(self.is_cell), self.is_cell.shape[1] - 1), -1), 0
        for item, own in zip(self.items, self.rows, strict=True):
            for place, step in enumerate(item.steps):
                rows[own, place], first = first + step.group, first + len(step.labels)
        return rows

    @cached_property
    def parts(self) -> list[Part]:
        """`Restrictions.parts` with named fields."""
        return [Part(*part) for part in self.restrictions.parts.tolist()]

    @cached_property
    def portion_prior(self) -> Floats:
        """Share x 2: the shapes of its Beta prior."""
        priors = [part.prior for item in self.items for part in item.restrictions]
        return np.concatenate([np.empty((0, 2)), *priors])

    @cached_property
    def is_free(self) -> Bools:
        """By row: whether it is unrestricted, and so has a Dirichlet prior."""
        return np.array([not item.restrictions for item in self.items])[self.row_item]

    @cached_property
    def equivalent(self) -> tuple[Ints, Ints]:
        """Classes that no item tells apart form a set: one class of each, and each class's set."""
        columns = np.ascontiguousarray(self.rows.T)
        keys = columns.view(np.dtype((np.void, columns[0].nbytes))).ravel()
        _, first, member_of = np.unique(keys, return_index=True, return_inverse=True)
        return np.sort(first), np.argsort(np.argsort(first))[member_of]

    @cached_property
    def set_rows(self) -> Ints:
        """`rows`, with one column for each set of equivalent classes."""
        return np.ascontiguousarray(self.rows[:, self.equivalent[0]])

    @cached_property
    def cells(self) -> pd.MultiIndex:
        """The item, group and category of each cell."""
        cells = [(i.name, g, c) for i in self.items for g in i.labels for c in i.categories]
        return pd.MultiIndex.from_tuples(cells, names=["item", "group", "category"])

    @cached_property
    def cell_labels(self) -> list[str]:
        """`cells` as text, for coordinates."""
        return [" | ".join(map(str, cell)) for cell in self.cells]

    def item_cells(self, position: int) -> slice:
        """Which cells belong to an item. Reshaped, they are its groups by its categories."""
        ends = np.cumsum(np.diff(self.first_row) * self.n_categories)
        return slice(ends[position - 1] if position else 0, ends[position])

    def to_table(self, item_probs: Floats) -> Floats:
        """From (..., cell) to (..., row, category). ``table[..., is_cell]`` is the way back."""
        table = np.zeros(item_probs.shape[:-1] + self.is_cell.shape)
        table[..., self.is_cell] = item_probs
        return table

    def parameters(self, class_probs: Floats, item_probs: Floats) -> Parameters:
        """The kernel's input for one set of probabilities, by (stratum and) class and by cell."""
        table = self.to_table(np.maximum(item_probs, FLOOR))
        by_stratum = np.array(class_probs, ndmin=2, order="C")
        return Parameters(self.rows, by_stratum, table, lanes_for(by_stratum.shape[1]))

    def blocks(self, ranks: Ints) -> Blocks:
        """The kernel's input for some response patterns."""
        return build_blocks(np.ascontiguousarray(ranks), self.is_cell.shape[1])

    def group_sizes(self, class_probs: Floats) -> Floats:
        """From (..., class) to (..., row): the probability of each item's groups."""
        flat = class_probs.reshape(-1, class_probs.shape[-1])
        chunks = np.array_split(flat, flat.size // _CHUNK + 1)
        sizes = np.concatenate([chunk @ self._members for chunk in chunks])
        return sizes.reshape(*class_probs.shape[:-1], len(self.is_cell))

    @cached_property
    def _members(self) -> Any:
        from scipy.sparse import csr_array

        n_items, n_classes = self.rows.shape
        where = (np.tile(np.arange(n_classes), n_items), self.rows.ravel())
        return csr_array((np.ones(self.rows.size), where), (n_classes, len(self.is_cell)))

    def apply_portions(self, portions: Floats, table: Floats) -> bool:
        """Fill in the table's restricted rows; false if these portions are not allowed."""
        return not self.parts or fill_table(self.restrictions, portions, table, None)

    def portions_of(self, table: Floats) -> Floats:
        """The portions that give a table, or come close if it breaks a restriction."""
        portions = np.full(len(self.portion_prior), 0.5)
        if self.parts:
            fill_table(self.restrictions, portions, table.copy(), table)
        return portions


def _as_array(parts: list[Part]) -> Ints:
    return np.array(parts, np.int64).reshape(-1, len(Part._fields))
