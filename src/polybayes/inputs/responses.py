"""Coded responses: what every analysis takes."""

import hashlib
import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Categories, Code, Column, as_codes, declared_codes, span
from polybayes.inputs.coding import Coding
from polybayes.inputs.encoding import encode, to_ranks
from polybayes.inputs.layout import Layout, arrange, as_frame
from polybayes.inputs.marks import mark_recoded
from polybayes.inputs.names import Names, as_list, by_item, find, key, tidy
from polybayes.inputs.scale import Scale
from polybayes.inputs.summary import describe
from polybayes.inputs.tables import is_file


class Patterns(NamedTuple):
    """The distinct rows in order of appearance, their frequencies, and each row's pattern."""

    ranks: Ints
    counts: Floats
    inverse: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """Answers as ranks, with the user's names, codes and ids. Made by `read_responses`.

    Attributes
    ----------
    ranks
        Rows x items, int8: the category's rank from 0 after reversal and merges; -1 if missing.
    index
        Respondent ids, in the input's row order.
    counts
        Respondents per row: ones, unless the data were patterns with counts.
    coding
        How the raw answers became these ranks.
    """

    ranks: Ints
    index: pd.Index
    counts: Ints
    coding: Coding

    @classmethod
    def from_ranks(
        cls,
        ranks: Ints,
        categories: Mapping[str, Iterable[Code]],
        index: pd.Index | None = None,
        counts: Ints | None = None,
    ) -> "Responses":
        """Label simulated ranks, without checks. A fit scores them as they are, unreversed."""
        scales = {
            item: Scale.of(
                (code.item() if isinstance(code, np.generic) else code for code in codes),
                precoded=True,
            )
            for item, codes in categories.items()
        }
        return cls(
            np.ascontiguousarray(ranks, dtype=np.int8),
            pd.RangeIndex(len(ranks)) if index is None else pd.Index(index),
            np.ones(len(ranks), np.int64) if counts is None else np.asarray(counts, np.int64),
            Coding(scales),
        )

    @cached_property
    def items(self) -> tuple[str, ...]:
        """The items' names, by column."""
        return self.coding.items

    @cached_property
    def categories(self) -> dict[str, tuple[Code, ...]]:
        """Each item's codes by rank, after reversal and merges."""
        return self.coding.categories

    @property
    def n_respondents(self) -> int:
        """The sum of `counts`, respondents without any answer included."""
        return int(self.counts.sum())

    @property
    def n_categories(self) -> Ints:
        """The number of categories of each item."""
        return np.array([len(codes) for codes in self.categories.values()], dtype=np.int64)

    @cached_property
    def patterns(self) -> Patterns:
        """The distinct response patterns, in which a missing answer counts as a value."""
        # Rows are numbered in mixed radix, and renumbered densely before that can overflow.
        numbers, bound = np.zeros(len(self.ranks), np.int64), 1
        for column, size in zip(self.ranks.T, self.n_categories.tolist(), strict=True):
            if bound * (size + 1) >= 2**62:
                numbers, bound = pd.factorize(numbers)[0], len(numbers)
            numbers *= size + 1
            numbers += column
            bound *= size + 1
        inverse, distinct = pd.factorize(numbers)
        rows = np.empty(len(distinct), np.intp)
        rows[inverse] = np.arange(len(inverse))
        return Patterns(self.ranks[rows], np.bincount(inverse, self.counts), inverse)

    def select(self, items: Names) -> "Responses":
        """The named items, in that order."""
        names = find(items, self.items, "The selection")
        if not names:
            raise InputError("The selection names no item.")
        if tuple(names) == self.items:
            return self
        position = {item: j for j, item in enumerate(self.items)}
        ranks = self.ranks.take([position[name] for name in names], axis=1)
        return replace(self, ranks=ranks, coding=self.coding.select(names))

    def take(self, rows: Ints | Sequence[int] | slice) -> "Responses":
        """The rows at these positions, or under a mask. Every item keeps its categories."""
        ranks = np.ascontiguousarray(self.ranks[rows])
        return Responses(ranks, self.index[rows], self.counts[rows], self.coding)

    def merge(self, item: str, codes: Iterable[Code]) -> "Responses":
        """Make neighbouring categories of an item one.

        Parameters
        ----------
        item
            The item's name.
        codes
            The categories, in codes after reversal. The merged category goes under the lowest
            of them or, if they are words, under the words joined by a slash.
        """
        (name,) = find([item], self.items, "The merge")
        return self.rescaled({name: self.coding.scales[name].merged(name, as_list(codes))})

    def dichotomize(
        self, at: Code | Mapping[str, Code] | None = None, *, items: Names | None = None
    ) -> "Responses":
        """Score items 1 from a category upwards, and 0 below it.

        Parameters
        ----------
        at
            The lowest category that scores 1, in codes after reversal: one for all items, or a
            dict by item. The default is each item's top category, as in Chen and de la Torre
            (2018). It also holds for the items that a dict leaves out.
        items
            The items to dichotomise; all by default.
        """
        names = self.items if items is None else find(items, self.items, "`items`")
        cuts = by_item("at", at, names, self.items)
        scales = {}
        for item in names:
            scale = self.coding.scales[item]
            rank = len(scale.categories) - 1
            if item in cuts:
                codes = as_codes(cuts[item])
                if len(codes) != 1:
                    raise InputError(f"`at` takes one code for item '{item}', not {cuts[item]}.")
                rank = scale.cut(item, codes[0])
            if rank < 1:
                raise InputError(
                    f"Dichotomising item '{item}' ({span(scale.categories)}) at its lowest "
                    "category would make it constant."
                )
            scales[item] = scale.split(rank)
        return self.rescaled(scales)

    def with_categories(self, categories: Categories) -> "Responses":
        """State the categories, in codes after reversal: for all items, or as a dict by item."""
        stated = by_item("categories", categories, self.items, self.coding.ignored)
        return self.rescaled(
            {
                item: replace(
                    self.coding.scales[item].widened(item, declared_codes(item, codes)),
                    declared=True,
                )
                for item, codes in stated.items()
            }
        )

    def rescaled(self, scales: Mapping[str, Scale]) -> "Responses":
        """The same answers, with some items on scales that widen or merge their present ones."""
        if not scales:
            return self
        ranks = self.ranks.copy()
        for j, (item, old) in enumerate(self.coding.scales.items()):
            if item in scales and scales[item].groups != old.groups:
                column = {item: Column([group[0] for group in old.groups], self.ranks[:, j])}
                table = {item: scales[item].code_ranks()}
                ranks[:, j] = to_ranks(column, table, "`categories` does not list")[:, 0]
        return replace(self, ranks=ranks, coding=self.coding.with_scales(scales))

    def to_frame(self) -> pd.DataFrame:
        """The answers in their codes after reversal and merges.

        The frame notes in its ``attrs`` which items are recoded, so that a fit which scores it
        does not recode them again. A CSV file made from it has no such note.
        """
        columns = {}
        for ranks, (item, codes) in zip(self.ranks.T, self.categories.items(), strict=True):
            if any(isinstance(code, str) for code in codes):
                columns[item] = pd.Categorical.from_codes(ranks, list(codes), ordered=True)
            else:
                columns[item] = np.array([*codes, np.nan] if (ranks < 0).any() else codes)[ranks]
        frame = pd.DataFrame(columns, index=self.index)
        mark_recoded(
            frame, (item for item, scale in self.coding.scales.items() if scale.is_recoded)
        )
        return frame

    def fingerprint(self) -> str:
        """A hash of the analysed answers, row by row.

        It ignores the items' order, the ids, and categories that nobody chose.
        """
        digest = hashlib.sha256(self.counts.astype("<i8").tobytes())
        for name, j in sorted((key(item), j) for j, item in enumerate(self.items)):
            shifted = self.ranks[:, j] + 1
            used = np.bincount(shifted, minlength=1) > 0
            used[0] = True
            digest.update(name.encode() + b"\0" + used.cumsum().astype(np.int8)[shifted].tobytes())
        return digest.hexdigest()

    def __repr__(self) -> str:
        headline, lines = describe(self)
        return "\n".join([headline, *(f"  {label:<11} {text}" for label, text in lines)])

    def _repr_html_(self) -> str:
        headline, lines = describe(self)
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = (f"<tr>{cell('th', a)}{cell('td', html.escape(b))}</tr>" for a, b in lines)
        # The classes keep MathJax from typesetting an item that is called $x_1$.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<strong>{headline}</strong><table>{''.join(rows)}</table></div>"
        )


def as_responses(
    data: Any, *, items: Names | None = None, categories: Categories = None
) -> Responses:
    """Take whatever a user passes as responses to an analysis, silently.

    Parameters
    ----------
    data
        `Responses`, a DataFrame, a file, or an array with NaN for missing answers. A DataFrame
        keeps its index.
    items
        The items to analyse, in order; other columns are ignored. They label an array's columns.
    categories
        The codes after reversal, from lowest to highest: for all items, or as a dict by item.
    """
    return require_variation(gather(data, items, categories, is_file(data)))


def gather(data: Any, items: Names | None, categories: Categories, find_id: bool) -> Responses:
    """`as_responses`, but letting constant and empty items through."""
    wanted = None if items is None else [tidy(item) for item in as_list(items)]
    if isinstance(data, Responses):
        if wanted is not None:
            data = data.select(find(wanted, data.items, "The analysis"))
        return data.with_categories(categories)
    sheet = arrange(as_frame(data, wanted), Layout(), wanted or (), find_id=find_id)
    found = None if wanted is None else find(wanted, list(sheet.cells), "The analysis")
    ranks, coding = encode(sheet, found, categories)
    return Responses(ranks, sheet.index, sheet.counts, coding)


def require_variation(responses: Responses) -> Responses:
    """Refuse items with fewer than two categories, which no model can describe."""
    for size, fault in enumerate(["empty (nobody answered)", "constant (one code throughout)"]):
        if culprits := [item for item, codes in responses.categories.items() if len(codes) == size]:
            subject = "Items {} are" if len(culprits) > 1 else "Item {} is"
            raise InputError(
                f"{subject.format(listing(culprits))} {fault}; leave such items out, or state "
                "their possible codes with `categories`."
            )
    return responses
