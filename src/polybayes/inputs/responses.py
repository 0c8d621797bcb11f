"""Coded responses, which every analysis takes, and the record of their coding."""

import hashlib
import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.errors import InputError
from polybayes.inputs.background import background_from, background_record, describe_background
from polybayes.inputs.codes import Categories, Code, Column, as_codes, declared_codes, span
from polybayes.inputs.combining import Testlets, combined, recombined, uncombined
from polybayes.inputs.encoding import to_ranks
from polybayes.inputs.layout import Layout, Sheet
from polybayes.inputs.membership import (
    ALL,
    Scales,
    require_turned,
    scale_members,
    sum_scores,
    warn_of_direction,
)
from polybayes.inputs.names import Names, by_item, find, key
from polybayes.inputs.rescoring import merged_scales, mirrors, turned, turned_ranks
from polybayes.inputs.sampling import SamplingDesign
from polybayes.inputs.scale import Scale
from polybayes.inputs.scoring import arrange_like, code_sheet, recode
from polybayes.inputs.summary import as_text, describe, say
from polybayes.inputs.tables import Notes


@dataclass(frozen=True)
class Coding:
    """The record of how a data set was coded. It holds no respondent's id or answers.

    Attributes
    ----------
    scales
        Each item's missing codes, reversal, categories and merges, in the items' order.
    layout
        The columns that held ids, counts and, in long data, items and answers.
    ignored
        Columns that were not analysed.

    See Also
    --------
    Result.classify : Code new answers and classify them, in one call.

    Examples
    --------
    >>> table = pd.DataFrame({"calm": [1, 2, 3], "tense": [3, 2, 1]})
    >>> coding = pb.read_responses(table, reverse=["calm"], verbose=False).coding
    >>> coding.reverse
    ('calm',)
    >>> coding.apply(pd.DataFrame({"tense": [1], "calm": [1]})).ranks.tolist()
    [[2, 0]]
    """

    scales: dict[str, Scale]
    layout: Layout = field(default_factory=Layout)
    ignored: tuple[str, ...] = ()

    @property
    def items(self) -> tuple[str, ...]:
        """The items, in order."""
        return tuple(self.scales)

    @property
    def categories(self) -> dict[str, tuple[Code, ...]]:
        """Each item's codes by rank, after reversal and merges."""
        return {item: scale.categories for item, scale in self.scales.items()}

    @property
    def reverse(self) -> tuple[str, ...]:
        """The reversed items."""
        return tuple(item for item, scale in self.scales.items() if scale.mirror)

    @property
    def missing(self) -> dict[str, tuple[Code, ...]]:
        """The raw codes that stand for no answer, for the items that have any."""
        return {item: scale.missing for item, scale in self.scales.items() if scale.missing}

    def select(self, items: Sequence[str]) -> Coding:
        """The coding of some of the items, in the given order.

        Parameters
        ----------
        items : sequence of str
            Their exact names.

        Returns
        -------
        Coding
            In which the other items are ignored.
        """
        scales = {item: self.scales[item] for item in items}
        dropped = (item for item in self.scales if item not in scales)
        return Coding(scales, replace(self.layout, ordered=True), (*self.ignored, *dropped))

    def with_scales(self, scales: Mapping[str, Scale]) -> Coding:
        """The coding with some items' scales replaced.

        Parameters
        ----------
        scales : dict
            The new scales, by item.

        Returns
        -------
        Coding
            A changed copy.
        """
        return replace(self, scales=self.scales | dict(scales))

    def for_simulation(self) -> Coding:
        """The coding of answers that are drawn in these categories, and so were never raw.

        Returns
        -------
        Coding
            A copy without missing codes.
        """
        scales = self.scales.items()
        return Coding({item: replace(scale, missing=(), precoded=True) for item, scale in scales})

    def apply(self, data: Any) -> Responses:
        """Code new answers into the same items, order and categories, exactly once.

        Parameters
        ----------
        data : Responses, DataFrame, path or array
            A file, DataFrame or array of raw answers, or `Responses`. Items match by name,
            and other columns are ignored. Of `Responses`, only what has not been done to them
            yet is done: none is reversed twice, and simulated ones are not reversed at all.
            Nor is a column that `Responses.to_frame` has marked as recoded. A testlet is summed
            from its items, unless the data hold it under its own name.

        Returns
        -------
        Responses
            With this coding's items and categories.

        Raises
        ------
        InputError
            If an item is absent, or has a code that this coding never saw.
        """
        if not isinstance(data, Responses):
            sheet = arrange_like(data, self.scales, self.layout)
            responses = self.apply_to_sheet(sheet)
            if sheet.table.from_file:
                say(repr(responses))
            return responses
        wanted = uncombined(self.scales, data.items)
        data = data.select(find(wanted, data.items, "The fit"))
        if data.items == self.items and data.coding.scales == self.scales:
            return data
        ranks, scales = recode(data.ranks, data.coding.scales, wanted)
        ranks = recombined(ranks, list(wanted), self.scales)
        scales = {item: scales.get(item, scale) for item, scale in self.scales.items()}
        return replace(data, ranks=ranks, coding=replace(data.coding, scales=scales))

    def apply_to_sheet(self, sheet: Sheet) -> Responses:
        """`apply`, for answers that have been found in their table.

        Parameters
        ----------
        sheet : Sheet
            The table's answers, ids and counts.

        Returns
        -------
        Responses
            With this coding's items and categories.
        """
        ranks, coding = code_sheet(sheet, self.scales), replace(self, layout=sheet.layout)
        return Responses.from_sheet(sheet, ranks, coding, sheet.table.notes)

    def to_dict(self) -> dict[str, Any]:
        """The coding as plain values that JSON can hold.

        Returns
        -------
        dict
            What `from_dict` takes.
        """
        scales = _records(self.scales.items())
        record = {"scales": scales, "layout": vars(self.layout), "ignored": self.ignored}
        return _nested(record, list)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Coding:
        """Rebuild a coding from `to_dict`.

        Parameters
        ----------
        record : dict
            As `to_dict` returned it.

        Returns
        -------
        Coding
            Equal to the original.
        """
        record = _nested(dict(record), tuple)
        return cls(dict(_scales(record["scales"])), Layout(**record["layout"]), record["ignored"])


def _records(scales: Iterable[tuple[str, Scale]]) -> list[dict[str, Any]]:
    """A list keeps the items' order even where a writer sorts keys."""
    return [{"item": item, **vars(scale), "parts": _records(scale.parts)} for item, scale in scales]


def _scales(records: Iterable[dict[str, Any]]) -> tuple[tuple[str, Scale], ...]:
    return tuple(
        (record.pop("item"), Scale(parts=_scales(record.pop("parts", ())), **record))
        for record in records
    )


def _nested(value: Any, sequence: type) -> Any:
    """A copy in which every list or tuple is of the given type."""
    if isinstance(value, dict):
        return {name: _nested(entry, sequence) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return sequence(_nested(entry, sequence) for entry in value)
    return value


class Patterns(NamedTuple):
    """The distinct rows in order of appearance, their frequencies, and each row's pattern.

    Attributes
    ----------
    ranks : ndarray
        Patterns x items, as in `Responses`.
    counts : ndarray
        By pattern, the sum of its rows' weights.
    inverse : ndarray
        By row of the responses, the position of its pattern.
    """

    ranks: Ints
    counts: Floats
    inverse: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """Answers as ranks, with the user's names, codes and ids. Made by `read_responses`.

    No method changes it: each returns new `Responses`.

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
    background
        The background variables, under the same index. It may have no columns.
    design
        The sampling design, or None for a simple random sample.
    notes
        Labelled lines on the file and how it was read. They are printed, and never saved.

    See Also
    --------
    read_responses : Make them from a file or a table.

    Examples
    --------
    >>> table = pd.DataFrame({"calm": [1, 2, 3, 3], "tense": [3, None, 2, 1]})
    >>> responses = pb.read_responses(table, verbose=False)
    >>> responses.ranks.tolist()
    [[0, 2], [1, -1], [2, 1], [2, 0]]
    >>> responses.merge("calm", [1, 2]).categories
    {'calm': (1, 3), 'tense': (1, 2, 3)}
    """

    ranks: Ints
    index: pd.Index
    counts: Ints
    coding: Coding
    notes: Notes = field(default=(), kw_only=True)
    background: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)
    design: SamplingDesign | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.background.columns.empty:
            object.__setattr__(self, "background", pd.DataFrame(index=self.index))

    @classmethod
    def from_sheet(cls, sheet: Sheet, ranks: Ints, coding: Coding, notes: Notes) -> Responses:
        """The coded answers of a table, with its ids, counts and background.

        Parameters
        ----------
        sheet : Sheet
            The table as it was read.
        ranks : ndarray
            Rows x items, from 0; -1 if missing.
        coding : Coding
            How the answers became these ranks.
        notes : tuple of (str, str)
            Labelled lines on how the table was read.

        Returns
        -------
        Responses
            With a row for each of the sheet's.
        """
        background = sheet.variables()
        return cls(ranks, sheet.index, sheet.counts, coding, notes=notes, background=background)

    @classmethod
    def from_ranks(
        cls,
        ranks: Ints,
        categories: Mapping[str, Iterable[Code]],
        index: pd.Index | None = None,
        counts: Ints | None = None,
    ) -> Responses:
        """Label simulated ranks, without checks. A fit scores them as they are, unreversed.

        Parameters
        ----------
        ranks : ndarray
            Rows x items, from 0; -1 if missing.
        categories : dict
            Each item's codes from lowest to highest, in the columns' order.
        index : pandas.Index, optional
            The respondents' ids. By default 0, 1, 2, ...
        counts : ndarray, optional
            The respondents in each row. By default one.

        Returns
        -------
        Responses
            Without a background or a design.
        """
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
    def n_answering(self) -> int:
        """The respondents who gave at least one answer."""
        return int(self.counts[self.ranks.max(axis=1, initial=-1) >= 0].sum())

    @property
    def weights(self) -> Floats:
        """By row, what it adds to a likelihood: its count, or its weight scaled to a mean of 1."""
        return self.counts.astype(float) if self.design is None else self.design.weights

    def require_unweighted(self, what: str) -> None:
        """Refuse a sampling design (weights, clusters or replicates) where it cannot be honoured.

        Parameters
        ----------
        what : str
            The subject of the refusal's sentence, such as "The monotonicity test".
        """
        if self.design is not None:
            raise InputError(
                f"{what} cannot honour a sampling design; read the responses without their "
                "weights, clusters and replicates to treat them as a simple random sample."
            )

    @property
    def n_categories(self) -> Ints:
        """The number of categories of each item."""
        return np.array([len(codes) for codes in self.categories.values()], dtype=np.int64)

    @cached_property
    def patterns(self) -> Patterns:
        """The distinct response patterns, in which a missing answer counts as a value.

        Under a sampling design, their counts are sums of `weights`.
        """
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
        return Patterns(self.ranks[rows], np.bincount(inverse, self.weights), inverse)

    def select(self, items: Names) -> Responses:
        """The named items, in that order.

        Parameters
        ----------
        items : sequence of str
            The items to keep.

        Returns
        -------
        Responses
            The same respondents' answers to those items.
        """
        names = find(items, self.items, "The selection")
        if not names:
            raise InputError("The selection names no item.")
        if tuple(names) == self.items and self.coding.layout.ordered:
            return self
        position = {item: j for j, item in enumerate(self.items)}
        ranks = self.ranks.take([position[name] for name in names], axis=1)
        return replace(self, ranks=ranks, coding=self.coding.select(names))

    def combine(self, testlets: Testlets) -> Responses:
        """Make locally dependent items one, whose answer is the sum of their ranks.

        The sum is missing if any of them is. The model has a ``combine`` too. A fit remembers
        its testlets, and so takes new respondents' answers uncombined.

        Parameters
        ----------
        testlets : dict
            The items of each testlet under its new name, as in ``{"passage": ["a", "b"]}``.

        Returns
        -------
        Responses
            In which each testlet takes the place of its items.
        """
        ranks, scales = combined(self.ranks, self.coding.scales, testlets)
        return replace(self, ranks=ranks, coding=replace(self.coding, scales=scales))

    def take(self, rows: Ints | Sequence[int] | slice) -> Responses:
        """The rows at these positions, or under a mask. Every item keeps its categories.

        Parameters
        ----------
        rows : sequence of int, mask or slice
            Positions from 0, and not ids.

        Returns
        -------
        Responses
            Those rows, with their background and design.
        """
        ranks = np.ascontiguousarray(self.ranks[rows])
        positions = np.arange(len(self.ranks))[rows]
        return Responses(
            *(ranks, self.index[rows], self.counts[rows], self.coding),
            background=self.background.iloc[positions],
            design=self.design and self.design.take(positions),
        )

    def merge(self, item: Names | None, codes: Iterable[Code]) -> Responses:
        """Make neighbouring categories of an item one.

        Parameters
        ----------
        item : str, sequence of str or None
            The item's name, a list of items, or None for all of them.
        codes : sequence
            The categories, in codes after reversal. The merged category goes under the lowest
            of them or, if they are words, under the words joined by a slash.

        Returns
        -------
        Responses
            With fewer categories in those items.
        """
        return self.rescaled(merged_scales(self.coding.scales, item, codes))

    def reverse(self, items: Names) -> Responses:
        """Mirror items on their scale, as ``reverse=`` does in `read_responses`.

        Parameters
        ----------
        items : sequence of str
            The items. They keep their merges, and one that was reversed is turned back.

        Returns
        -------
        Responses
            With those items turned round.
        """
        names, scales = find(items, self.items, "The reversal"), self.coding.scales
        whole = mirrors(scales, self.ranks, names)
        ranks = turned_ranks(self.ranks, self.n_categories, [item in whole for item in scales])
        coding = self.coding.with_scales({i: turned(scales[i], whole[i]) for i in names})
        return replace(self, ranks=ranks, coding=coding)

    def scale_scores(self, scales: Scales = None, *, min_answered: float = 0.8) -> pd.DataFrame:
        """Each respondent's sum of ranks: an item scores 0, 1, 2, ... whatever its codes.

        Parameters
        ----------
        scales : dict or Series, optional
            ``{name: items}``, or the result of `select_scales`. By default all items form one.
        min_answered : float, default 0.8
            The share of a scale's items that a score needs; with fewer it is NaN. Otherwise the
            sum is prorated: points x the scale's maximum / the maximum of the answered items.

        Returns
        -------
        DataFrame
            Respondents x scales.
        """
        scores = {}
        for name, items in (scale_members(scales) or {ALL: list(self.items)}).items():
            part = self.select(find(items, self.items, f"The scale '{name}'"))
            require_turned(scales, part.ranks, part.counts, part.items)
            scores[name] = sum_scores(part.ranks, part.n_categories, min_answered)
            warn_of_direction(part.ranks, part.counts, part.items)
        return pd.DataFrame(scores, self.index)

    def dichotomize(
        self, at: Code | Mapping[str, Code] | None = None, *, items: Names | None = None
    ) -> Responses:
        """Score items 1 from a category upwards, and 0 below it.

        Parameters
        ----------
        at : code or dict, optional
            The lowest category that scores 1, in codes after reversal: one for all items, or a
            dict by item. The default is each item's top category, as in Chen and de la Torre
            (2018). It also holds for the items that a dict leaves out.
        items : sequence of str, optional
            The items to dichotomise; all by default.

        Returns
        -------
        Responses
            In which those items have the categories 0 and 1.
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

    def with_categories(self, categories: Categories) -> Responses:
        """State the categories, in codes after reversal: for all items, or as a dict by item.

        Parameters
        ----------
        categories : sequence or dict
            The codes from lowest to highest. They may include some that nobody chose.

        Returns
        -------
        Responses
            The same answers, ranked among those codes.
        """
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

    def rescaled(self, scales: Mapping[str, Scale]) -> Responses:
        """The same answers, with some items on scales that widen or merge their present ones.

        Parameters
        ----------
        scales : dict
            The new scales, by item.

        Returns
        -------
        Responses
            Ranked on the new scales.
        """
        if not scales:
            return self
        ranks = self.ranks.copy()
        for j, (item, old) in enumerate(self.coding.scales.items()):
            if item in scales and scales[item].groups != old.groups:
                column = {item: Column([group[0] for group in old.groups], self.ranks[:, j])}
                table = {item: scales[item].code_ranks()}
                ranks[:, j] = to_ranks(column, table, "`categories` does not list")[:, 0]
        return replace(self, ranks=ranks, coding=self.coding.with_scales(scales))

    def to_frame(self, *, raw: bool = False) -> pd.DataFrame:
        """The answers in their codes after reversal and merges.

        The column of a reversed item is called ``calm__reversed``, and that of a dichotomised one
        ``calm__binary``. Wherever such a column goes, it is read as item ``calm``, and is not
        recoded again.

        Parameters
        ----------
        raw : bool, default False
            Give the codes before reversal instead, under the items' own names. A merged or
            dichotomised category is shown as one of its raw codes.

        Returns
        -------
        DataFrame
            Respondents x items, with NaN for a missing answer. It holds no counts, weights or
            background.
        """
        columns = {}
        for ranks, (item, scale) in zip(self.ranks.T, self.coding.scales.items(), strict=True):
            if raw and not scale.binary:
                name, codes = item, [scale.mirrored(group[0]) for group in scale.groups]
            else:
                name, codes = item + scale.mark, list(scale.categories)
            if any(isinstance(code, str) for code in codes):
                cells = pd.Categorical.from_codes(ranks, codes, ordered=True)
                # Raw words are in order before their reversal.
                columns[name] = (
                    cells.reorder_categories(codes[::-1]) if raw and scale.mirror else cells
                )
            else:
                columns[name] = np.array([*codes, np.nan] if (ranks < 0).any() else codes)[ranks]
        return pd.DataFrame(columns, index=self.index)

    def fingerprint(self) -> str:
        """A hash of the analysed answers, row by row.

        It ignores the items' order, the ids, the background, and categories that nobody chose.

        Returns
        -------
        str
            SHA-256, in hexadecimal digits.
        """
        digest = hashlib.sha256(self.counts.astype("<i8").tobytes())
        for name, j in sorted((key(item), j) for j, item in enumerate(self.items)):
            shifted = self.ranks[:, j] + 1
            used = np.bincount(shifted, minlength=1) > 0
            used[0] = True
            digest.update(name.encode() + b"\0" + used.cumsum().astype(np.int8)[shifted].tobytes())
        if (design := self.design) is not None:
            layout = np.r_[design.clusters, design.strata, design.n_replicates]
            digest.update(design.weights.astype("<f4").tobytes() + layout.astype("<i8").tobytes())
        return digest.hexdigest()

    def to_record(self) -> dict[str, Any]:
        """All that is personal, for a saved file.

        Returns
        -------
        dict
            The ranks, counts and ids, the background and the design.
        """
        record = {"ranks": self.ranks, "counts": self.counts, "index": self.index}
        return (
            record
            | background_record(self.background)
            | (self.design.to_record() if self.design else {})
        )

    @classmethod
    def from_record(cls, record: dict[str, Any], coding: Coding) -> Responses:
        """The inverse of `to_record`.

        Parameters
        ----------
        record : dict
            As `to_record` returned it.
        coding : Coding
            The coding of those answers.

        Returns
        -------
        Responses
            Without the notes on their file.
        """
        return cls(
            *(record["ranks"], record["index"], record["counts"], coding),
            background=background_from(record, record["index"]),
            design=SamplingDesign.from_record(record),
        )

    def describe(self) -> tuple[str, list[tuple[str, str]]]:
        """A headline, and labelled lines on categories, missing answers and recoding.

        Returns
        -------
        headline : str
            The numbers of respondents and items.
        lines : list of (str, str)
            Each label, with its text.
        """
        coding = self.coding
        headline, lines = describe(
            self.ranks, self.counts, coding.scales, coding.layout, coding.ignored
        )
        lines += describe_background(self.background)
        return headline, [*lines, *(self.design.lines if self.design else ())]

    def __repr__(self) -> str:
        headline, lines = self.describe()
        return as_text(headline, [*self.notes, *lines])

    def _repr_html_(self) -> str:
        headline, lines = self.describe()
        lines = [*self.notes, *lines]
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = (f"<tr>{cell('th', a)}{cell('td', html.escape(b))}</tr>" for a, b in lines)
        # The classes keep MathJax from typesetting an item that is called $x_1$.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<strong>{headline}</strong><table>{''.join(rows)}</table></div>"
        )
