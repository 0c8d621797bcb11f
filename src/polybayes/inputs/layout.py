"""Where the answers are in a table: wide, long, or patterns with counts."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.background import as_variable, per_respondent
from polybayes.inputs.codes import Column, as_code, as_codes, means_empty, numbers, quoted
from polybayes.inputs.columns import is_background_name, is_id_name, is_row_names
from polybayes.inputs.header import further_header_rows
from polybayes.inputs.names import (
    are_default,
    find,
    key,
    mark_of,
    match,
    repeated,
    require_distinct,
    tidy,
    unmarked,
)
from polybayes.inputs.tables import Table, as_table, split_digits
from polybayes.limits import MAX_CATEGORIES, MAX_CELLS, MAX_ITEMS, require_within


@dataclass(frozen=True)
class Layout:
    """How a table holds its answers.

    Attributes
    ----------
    id, count, long
        The columns with respondent ids, pattern counts and, in long data, items and answers.
    repeats
        Which of several rows for the same answers counts: "first" or "last".
    named
        Whether the items' columns came with names.
    ordered
        Whether the items have a real order, which those of long data lack.
    background
        The columns that describe the respondents, and are kept beside their answers.
    background_missing
        Pairs of such a column and its codes for no value.
    """

    id: str | None = None
    count: str | None = None
    long: tuple[str, str] | None = None
    repeats: str | None = None
    named: bool = True
    ordered: bool = True
    background: tuple[str, ...] = ()
    background_missing: tuple[tuple[str, tuple[Any, ...]], ...] = ()

    @property
    def roles(self) -> list[str]:
        """The columns that it names."""
        named = (self.id, self.count, *(self.long or ()), *self.background)
        return [name for name in named if name is not None]


@dataclass(frozen=True)
class Sheet:
    """Raw answers with one row per respondent, and the table and layout they were found in."""

    cells: dict[str, pd.Series]
    index: pd.Index
    counts: Ints
    layout: Layout
    table: Table
    marks: dict[str, str]  # by item, the ending that says it is recoded already
    row_numbers: Ints | None = None  # in the table, from 1; long data have none
    duplicated: frozenset[str] = frozenset()
    background: dict[str, pd.Series] = field(default_factory=dict)

    def columns(self, items: Sequence[str]) -> dict[str, Column]:
        """The named columns, factorised. Faults in any other column do not matter."""
        require_distinct([*items, *self.duplicated.intersection(items)], "item", "the responses")
        return {item: Column.of(self.cells[item]) for item in items}

    def variables(self) -> pd.DataFrame:
        """The background columns as numbers or text, by respondent."""
        missing = {key(name): codes for name, codes in self.layout.background_missing}
        columns = {n: as_variable(c, missing.get(key(n), ())) for n, c in self.background.items()}
        return pd.DataFrame(columns, pd.RangeIndex(len(self.index))).set_axis(self.index)


def response_table(
    data: Any, items: Sequence[str] | None = None, roles: Sequence[str] = (), **options: Any
) -> Table:
    """Responses as a table with one header. The ``items`` name columns that have no names."""
    is_row = isinstance(data, list | tuple | np.ndarray) and items and len(data) == len(items)
    if is_row and all(map(pd.api.types.is_scalar, data)):
        data = data[None] if isinstance(data, np.ndarray) else [data]
    table = as_table(data, **options)
    require_within(table.frame.shape[1], MAX_ITEMS, "columns", "The table of responses")
    if isinstance(table.frame.columns, pd.MultiIndex):
        raise InputError("The responses have several header rows; keep one name per column.")
    if table.named and (extra := further_header_rows(table.frame)):
        frame = table.frame.iloc[extra:]
        if table.from_file:
            frame = frame.reset_index(drop=True)
        table = table.noting("Skipped", f"further header rows ({extra})", frame=frame)
    taken = set(map(key, roles))
    free = [j for j, name in enumerate(table.names) if key(name) not in taken]
    if (column := _only_column(table, free, items or ())) is not None:
        table = split_digits(table, column)
    names = table.names
    if table.named or not items or (table.from_file and all(match(items, names))):
        return table
    nameless = [name for name in names if are_default([name]) and key(name) not in taken]
    if len(nameless) != len(items):
        raise InputError(
            f"The responses have {len(nameless)} columns for {len(items)} items, and no names by "
            "which to match them."
        )
    frame = table.frame.rename(columns=dict(zip(nameless, items, strict=True)))
    return table.noting("Items", "named by position", frame=frame)


def _only_column(table: Table, free: list[int], items: Sequence[str]) -> int | None:
    """The one column that could hold answers, unless it is itself an item."""
    names = table.names
    free = [j for j in free if not is_background_name(names[j])] if len(free) < 20 else free
    if len(free) == 2 and free[0] == 0 and table.frame.iloc[:, 0].astype(str).is_unique:
        free = free[1:]
    if len(free) != 1 or (table.named and any(match(items, names))):
        return None
    return free[0]


def arrange(
    table: Table,
    layout: Layout,
    items: Sequence[str] = (),
    *,
    find_id: bool,
    strict: bool = True,
    skip_rows: Iterable[Any] = (),
) -> Sheet:
    """Split a table into ids, counts and the other columns.

    With ``find_id``, a column that evidently holds ids, and is none of ``items``, replaces row
    numbers. Unless ``strict``, the layout is only how earlier data came, and applies if it fits.
    """
    frame, names = table.frame, table.names
    cells = dict(zip(names, (column for _, column in frame.items()), strict=True))
    twice = frozenset(repeated(names))
    if "" in twice:
        cells[""] = frame.iloc[:, names.index("")]
    layout = replace(_locate(layout, names, frame.index.name, strict), named=table.named)
    background = {name: cells[name] for name in layout.background}
    cells = {n: column for n, column in cells.items() if n not in background or n == layout.id}
    is_numbered = frame.index.name is None and frame.index.dtype.kind in "iu"
    # A DataFrame's row numbers may repeat, as they do after resampling or concatenating, and
    # scoring somebody twice does no harm.
    may_repeat = is_numbered and layout.id is None
    if find_id and may_repeat and not layout.long:
        layout = replace(layout, id=_id_column(cells, {*match(items, names), layout.count}))
        may_repeat = layout.id is None or not strict
    has_id_column = layout.id in cells
    ids = as_ids(cells.pop(layout.id), layout.id) if layout.id in cells else frame.index

    keep = ~_listed_rows(skip_rows, ids)
    if not keep.all():
        table = table.noting("Skipped", f"rows {listing((np.flatnonzero(~keep) + 1).tolist(), 8)}")
    if has_id_column and ids.hasnans:
        # Without an id or an answer, a row is a gap in the sheet and not a respondent.
        blank = np.asarray(ids.isna()) & keep
        if filled := (np.flatnonzero(blank & ~_is_empty(frame, blank)) + 1).tolist():
            raise InputError(
                f"Row {filled[0]} of the responses has no id in column '{layout.id}'; give it "
                f"one, or read the responses with `skip_rows={filled[:8]}` if it is no respondent."
            )
        keep &= ~blank
    if not (layout.long or may_repeat) and ids[keep].has_duplicates:
        where = "the index" if layout.id is None else f"column '{layout.id}'"
        if layout.repeats is None:
            raise InputError(
                f"Duplicate id {listing(ids[keep][ids[keep].duplicated()].unique().tolist(), 3)} "
                f"in {where}: say which row counts with `repeats='first'` or `repeats='last'`, "
                "`ignore` the column if it holds no ids, or name the item and answer columns as "
                "`long`."
            )
        again = ids[keep].duplicated(layout.repeats)
        keep[keep] = ~again
        table = table.noting("Repeats", f"the {layout.repeats} counts; {again.sum():,} left out")
    if not keep.all():
        ids, cells = ids[keep], {name: column[keep] for name, column in cells.items()}
        background = {name: column[keep] for name, column in background.items()}
        if has_id_column:  # without the word "Total", the ids may be numbers
            ids = as_ids(ids, layout.id)
    if not len(ids):
        raise InputError("The responses have a header but no rows.")
    row_numbers = np.flatnonzero(keep) + 1
    if layout.long:
        return _widen(cells, background, ids, layout, table, row_numbers)
    counts: Ints = np.ones(len(ids), np.int64)
    if layout.count is not None:
        counts = _counts(cells.pop(layout.count), layout.count)
    marks = _marks(frame.columns)
    return Sheet(cells, ids, counts, layout, table, marks, row_numbers, twice, background)


def _marks(names: Iterable[Any]) -> dict[str, str]:
    return {unmarked(name): mark for name in names if (mark := mark_of(name))}


def _listed_rows(rows: Iterable[Any], ids: pd.Index) -> Bools:
    """Which rows are among those given by their number, from 1, or by an id that is text."""
    listed = np.zeros(len(ids), bool)
    for row in as_codes(rows):
        if isinstance(row, int) and 1 <= row <= len(ids):
            listed[row - 1] = True
        elif isinstance(row, str) and row in ids:
            listed |= np.asarray(ids == row, bool)
        else:
            raise InputError(
                f"`skip_rows` takes row numbers from 1 to {len(ids):,} or ids that are text, "
                f"and there is no row {row!r}."
            )
    return listed


def _locate(layout: Layout, names: list[str], index_name: object, strict: bool) -> Layout:
    """The layout in the table's own spelling."""

    def spell(argument: str, name: str | None, among: list[str]) -> str | None:
        if name is None:
            return None
        return find([name], among, argument, "column")[0] if strict else match([name], among)[0]

    with_index = names if index_name is None else [*names, tidy(index_name)]
    item, answer = (spell("`long`", name, names) for name in layout.long or (None, None))
    found = Layout(
        spell("`id`", layout.id, with_index),
        spell("`count`", layout.count, names),
        None if item is None or answer is None else (item, answer),
        layout.repeats,
    )
    roles = found.roles
    require_distinct(roles, "column", "`id`, `count` and `long`")
    kept = (spell("`background` or the design", name, names) for name in layout.background)
    background = tuple(dict.fromkeys(name for name in kept if name is not None))
    if both := [name for name in background if name in roles and name != found.id]:
        raise InputError(f"Column {listing(both)} cannot also describe the respondents.")
    used = [name for name in names if name and name in (*roles, *background)]
    require_distinct(used, "column", "the responses")
    return replace(found, background=background, background_missing=layout.background_missing)


def _id_column(cells: dict[str, pd.Series], taken: set[str | None]) -> str | None:
    """The column that evidently holds ids, when none was named."""
    named = [name for name in cells if name not in taken and is_id_name(name)]
    repeating = []
    for name in sorted(named, key=lambda name: key(name) != "id"):
        ids = as_ids(cells[name], name).dropna()
        if len(ids) and (ids.is_unique or key(name) == "id"):
            return name
        # Schools and classes have ids too, but far fewer than there are rows.
        if ids.nunique() > (0.3 if ids.nunique() > 12 else 0.6) * len(ids):
            repeating.append(name)
    first = next(iter(cells), None)
    if first is not None and first not in taken and _holds_ids(first, cells[first]):
        return first
    return next(iter(repeating), None)


def _holds_ids(name: str, cells: pd.Series) -> bool:
    """Whether a first column, under any name, takes more different values than an item could."""
    head = as_codes(cells.iloc[:100].tolist())
    whole = sum(isinstance(code, int) for code in head)
    enough = 0 if is_row_names(name) else MAX_CATEGORIES if whole else 12
    if len(numbers(head)) > whole or len(set(head)) <= enough:
        return False
    ids = as_ids(cells, name).dropna()
    if ids.is_unique:
        return True
    # Ids that repeat must be found, or people would count twice. Ages repeat more often.
    is_plain = is_id_name(name) or not is_background_name(name)
    return is_plain and ids.nunique() >= (0.75 if whole else 0.5) * len(ids)


def as_ids(cells: pd.Series | pd.Index, name: str | None) -> pd.Index:
    """Ids as typed: ``007`` stays text, and a column of plain integers becomes integers."""
    ids = pd.Index(cells)
    if isinstance(ids, pd.CategoricalIndex):
        ids = pd.Index(np.asarray(ids)) if ids.hasnans else ids.categories.take(ids.codes)
    if ids.dtype == object:
        ids = pd.Index([tidy(value) if pd.notna(value) else None for value in ids], dtype="str")
    if pd.api.types.is_string_dtype(ids):
        ids = ids.str.strip()
        ids = ids.where(ids != "")
        if not ids.hasnans and ids.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
            ids = ids.astype(np.int64)
    elif ids.dtype.kind == "f" and not ids.hasnans and (ids % 1 == 0).all():
        ids = ids.astype(np.int64)
    return ids.rename(None if name is None or is_row_names(name) else name)


def _is_empty(frame: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Which rows are among the given ones and have nothing in them."""
    codes = frame[rows].astype(object).map(as_code)
    empty = rows.copy()
    empty[rows] = (codes.isna() | codes.map(means_empty)).all(axis=1)
    return empty


def _counts(cells: pd.Series, name: str) -> Ints:
    for cell in cells.unique():
        if isinstance(cell, str) and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell.strip()):
            raise InputError(
                f"The count '{cell}' in column '{name}' may or may not be in thousands; "
                "write counts as plain whole numbers."
            )
    column = Column.of(cells)
    wrong = [code for code in column.tally if not isinstance(code, int) or not 0 <= code < 2**40]
    if wrong or sum(column.tally.values()) < len(column.pointers):
        raise InputError(
            f"Column '{name}' must hold whole numbers of respondents, but has "
            f"{quoted(wrong) or 'an empty cell'} (give survey weights as `weights`)."
        )
    if set(column.tally) == {0}:
        raise InputError(f"Column '{name}' counts no respondents.")
    table = [code if code in column.tally else 0 for code in column.values]
    return np.array(table, dtype=np.int64)[column.pointers]


def _widen(
    cells: dict[str, pd.Series],
    background: dict[str, pd.Series],
    ids: pd.Index,
    layout: Layout,
    table: Table,
    row_numbers: Ints,
) -> Sheet:
    """Long data to one row per respondent, with rows and items in order of appearance."""
    item_column, answer_column = layout.long or ("", "")
    if (layout.id is None and ids.name is None) or layout.count is not None:
        raise InputError("Long data need `id`, the column of respondents, and take no `count`.")
    rows, index = ids.factorize()
    pointers, spellings = pd.factorize(cells[item_column], use_na_sentinel=False)
    names = ["" if pd.isna(name) else tidy(name) for name in spellings]
    if "" in names:
        row = row_numbers[(pointers == names.index("")).argmax()]
        raise InputError(f"Row {row} of the responses has no item in column '{item_column}'.")
    first_spelling: dict[str, str] = {}
    for name in names:
        first_spelling.setdefault(key(name), name)
        if mark_of(name) != mark_of(first_spelling[key(name)]):
            require_distinct([first_spelling[key(name)], name], "item", f"column '{item_column}'")
    items = [unmarked(name) for name in first_spelling.values()]
    require_within(len(items) * len(index), MAX_CELLS, "cells", "The table of respondents by items")
    require_within(len(items), MAX_ITEMS, "items", f"Column '{item_column}'")
    columns = pd.Index(first_spelling).get_indexer([key(name) for name in names])[pointers]
    again = pd.Index(rows * len(items) + columns).duplicated(layout.repeats or "first")
    if again.any():
        if layout.repeats is None:
            row = again.argmax()
            raise InputError(
                f"Respondent {listing(ids[[row]].tolist())} has a duplicate row for item "
                f"'{items[columns[row]]}' (row {row_numbers[row]}); say which attempt counts, in "
                "the order of the rows, with `repeats='first'` or `repeats='last'`."
            )
        table = table.noting("Repeats", f"the {layout.repeats} counts; {again.sum():,} left out")
    answers = pd.Categorical(cells[answer_column])
    wide = np.full((len(items), len(index)), -1, answers.codes.dtype)
    wide[columns[~again], rows[~again]] = answers.codes[~again]
    cells = {
        item: pd.Series(pd.Categorical.from_codes(codes, dtype=answers.dtype))
        for item, codes in zip(items, wide, strict=True)
    }
    # What the file says of the answer column holds for every item.
    labels = dict.fromkeys(items, table.labels.get(answer_column, {}))
    lost_order = frozenset(items if answer_column in table.lost_order else ())
    table = replace(table, labels=labels, lost_order=lost_order)
    counts, layout = np.ones(len(index), np.int64), replace(layout, ordered=False)
    own = {name: per_respondent(name, column, rows, index) for name, column in background.items()}
    return Sheet(
        cells, index.rename(ids.name), counts, layout, table, _marks(names), background=own
    )
