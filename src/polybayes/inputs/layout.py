"""Where the answers are in a table: wide, long, or patterns with counts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Column, as_code, as_codes, means_empty, numbers
from polybayes.inputs.columns import is_id_name, is_row_names
from polybayes.inputs.marks import marks
from polybayes.inputs.names import default_names, find, key, match, repeated, require_distinct, tidy
from polybayes.inputs.tables import is_file, read_table
from polybayes.limits import MAX_CATEGORIES, MAX_ITEMS, require_within


@dataclass(frozen=True)
class Layout:
    """The columns with respondent ids, pattern counts and, in long data, items and answers."""

    id: str | None = None
    count: str | None = None
    long: tuple[str, str] | None = None


@dataclass(frozen=True)
class Sheet:
    """Raw answers with one row per respondent, and the layout in which they were found."""

    cells: dict[str, pd.Series]
    index: pd.Index
    counts: Ints
    layout: Layout
    duplicated: frozenset[str] = frozenset()
    recoded: frozenset[str] = frozenset()

    def columns(self, items: Sequence[str]) -> dict[str, Column]:
        """The named columns, factorised. Faults in any other column do not matter."""
        require_distinct([*items, *self.duplicated.intersection(items)], "item", "the responses")
        return {item: Column.of(self.cells[item]) for item in items}


def is_array(data: Any) -> bool:
    """Whether the data come without column names."""
    return not (is_file(data) or hasattr(data, "columns") or isinstance(data, pd.Series | dict))


def as_frame(data: Any, names: Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
    """A file, DataFrame, dict of columns or array as a DataFrame; ``names`` label an array."""
    if is_file(data):
        return read_table(data, **options)
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):  # one respondent, as in frame.loc[id]
        return data.to_frame(0 if data.name is None else data.name).T
    try:
        if isinstance(data, dict):
            return pd.DataFrame(data, index=None if any(map(np.ndim, data.values())) else [0])
        if hasattr(data, "columns") and hasattr(data, "to_pandas"):  # Polars and Arrow tables
            return data.to_pandas()
        array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    except ValueError as error:
        raise InputError(f"The data do not form a table ({error}).") from error
    if array.ndim == 1 and names is not None and len(array) == len(names):
        array = array[None]
    if array.ndim != 2:
        raise InputError(
            "Expected a file name, a DataFrame or a two-dimensional array with rows of equal "
            f"length, not this {type(data).__name__} of shape {array.shape}."
        )
    if names is not None and len(names) != array.shape[1]:
        raise InputError(
            f"The array has {array.shape[1]} columns for {len(names)} items; "
            "pass a DataFrame to match items by name."
        )
    return pd.DataFrame(array, columns=names or default_names(array.shape[1]), copy=False)


def arrange(
    frame: pd.DataFrame,
    layout: Layout,
    items: Sequence[str] = (),
    *,
    find_id: bool,
    strict: bool = True,
) -> Sheet:
    """Split a table into ids, counts and the other columns.

    With ``find_id``, a column that evidently holds ids, and is none of ``items``, replaces row
    numbers. Unless ``strict``, the layout is only how earlier data came, and applies if it fits.
    """
    require_within(frame.shape[1], MAX_ITEMS, "columns", "The table of responses")
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError("The responses have several header rows; keep one name per column.")
    names = [tidy(name) for name in frame.columns.tolist()]
    cells = dict(zip(names, (column for _, column in frame.items()), strict=True))
    twice = frozenset(repeated(names))
    if "" in twice:
        cells[""] = frame.iloc[:, names.index("")]
    layout = _locate(layout, names, frame.index.name, strict)
    is_numbered = frame.index.name is None and frame.index.dtype.kind in "iu"
    if find_id and is_numbered and layout.id is None and not layout.long:
        layout = replace(layout, id=_id_column(cells, set(match(items, names))))
    if layout.id in cells:
        ids = as_ids(cells.pop(layout.id), layout.id)
        if ids.hasnans:
            # Without an id or an answer, a row is a gap in the sheet and not a respondent.
            blank = np.asarray(ids.isna())
            if (filled := blank & ~_is_empty(frame, blank)).any():
                raise InputError(
                    f"Row {filled.argmax() + 1} of the responses has no id in column '{layout.id}'."
                )
            ids, cells = as_ids(ids[~blank], layout.id), {n: c[~blank] for n, c in cells.items()}
    else:
        ids = frame.index
    if not len(ids):
        raise InputError("The responses have a header but no rows.")
    if layout.id is not None and key(ids[-1]) in {"total", "sum", "mean", "average"}:
        raise InputError(f"The last row, '{ids[-1]}', is a summary and no respondent; remove it.")
    if layout.long:
        return _widen(cells, ids, layout)
    # A DataFrame's row numbers may repeat, as they do after resampling or concatenating.
    if (layout.id is not None or not is_numbered) and ids.has_duplicates:
        where = "the index" if layout.id is None else f"column '{layout.id}'"
        raise InputError(
            f"Duplicate id {listing(ids[ids.duplicated()].unique().tolist())} in {where}: each "
            "respondent needs one row, unless `long` names the item and answer columns."
        )
    counts: Ints = np.ones(len(ids), np.int64)
    if layout.count is not None:
        counts = _counts(cells.pop(layout.count), layout.count)
    return Sheet(cells, ids, counts, layout, twice, frozenset(marks(frame)))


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
    )
    roles = [name for name in (found.id, found.count, *(found.long or ())) if name is not None]
    require_distinct(roles, "column", "`id`, `count` and `long`")
    require_distinct([name for name in names if name and name in roles], "column", "the responses")
    return found


def _id_column(cells: dict[str, pd.Series], taken: set[str | None]) -> str | None:
    """The column that evidently holds ids, when none was named."""
    free = [name for name in cells if name not in taken]
    for name in sorted(filter(is_id_name, free), key=lambda name: key(name) != "id"):
        ids = as_ids(cells[name], name).dropna()
        # Schools and classes have ids too. A few repeats are a fault to report, many are not.
        if len(ids) and (ids.nunique() > 0.9 * len(ids) or key(name) == "id"):
            return name
    first = next(iter(cells), None)
    if first is None or first in taken:
        return None
    head = as_codes(cells[first].iloc[:100].tolist())
    is_text = not numbers(head)
    if repeated(head) or not (is_text or all(isinstance(code, int) for code in head)):
        return None
    # Under any other name, it takes more different values than an item could have.
    enough = 0 if is_row_names(first) else 12 if is_text else MAX_CATEGORIES
    return first if len(head) > enough and as_ids(cells[first], first).dropna().is_unique else None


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
            f"{listing(wrong, 3) or 'an empty cell'} (survey weights are not supported yet)."
        )
    if set(column.tally) == {0}:
        raise InputError(f"Column '{name}' counts no respondents.")
    table = [code if code in column.tally else 0 for code in column.values]
    return np.array(table, dtype=np.int64)[column.pointers]


def _widen(cells: dict[str, pd.Series], ids: pd.Index, layout: Layout) -> Sheet:
    """Long data to one row per respondent, with rows and items in order of appearance."""
    item_column, answer_column = layout.long or ("", "")
    if (layout.id is None and ids.name is None) or layout.count is not None:
        raise InputError("Long data need `id`, the column of respondents, and take no `count`.")
    rows, index = ids.factorize()
    pointers, spellings = pd.factorize(cells[item_column], use_na_sentinel=False)
    names = ["" if pd.isna(name) else tidy(name) for name in spellings]
    if "" in names:
        row = (pointers == names.index("")).argmax() + 1
        raise InputError(f"Row {row} of the responses has no item in column '{item_column}'.")
    first_spelling: dict[str, str] = {}
    for name in names:
        first_spelling.setdefault(key(name), name)
    items = list(first_spelling.values())
    require_within(len(items), MAX_ITEMS, "items", f"Column '{item_column}'")
    columns = pd.Index(first_spelling).get_indexer([key(name) for name in names])[pointers]
    again = pd.Index(rows * len(items) + columns).duplicated()
    if again.any():
        row = again.argmax()
        raise InputError(
            f"Respondent {listing(ids[[row]].tolist())} has a duplicate row for item "
            f"'{items[columns[row]]}' (row {row + 1})."
        )
    answers = pd.Categorical(cells[answer_column])
    wide = np.full((len(items), len(index)), -1, answers.codes.dtype)
    wide[columns, rows] = answers.codes
    cells = {
        item: pd.Series(pd.Categorical.from_codes(codes, dtype=answers.dtype))
        for item, codes in zip(items, wide, strict=True)
    }
    return Sheet(cells, index.rename(ids.name), np.ones(len(index), np.int64), layout)
