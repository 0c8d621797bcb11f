"""Knowledge structures: the level that each state gives each item."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.alignment import UNNAMED, align, is_unnamed, model_table, warn
from polybayes.inputs.codes import Categories, Code, Column, as_codes, code_key, numbers, span
from polybayes.inputs.columns import is_row_names
from polybayes.inputs.formulas import unguard
from polybayes.inputs.layout import as_ids
from polybayes.inputs.names import default_names, key, require_distinct
from polybayes.inputs.reader import require_variation
from polybayes.inputs.responses import Responses
from polybayes.inputs.scale import Scale
from polybayes.inputs.screening import response_scales
from polybayes.inputs.summary import as_text, counted, say
from polybayes.limits import MAX_CATEGORIES, MAX_ITEMS, require_within

_STATE_COLUMN = re.compile(r"(knowledge.)?(state|class)s?.?(name|label|id|no)?|name|label|id")


def read_structure(
    source: Any,
    *,
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Read a knowledge structure: one row per state, one column per item.

    Parameters
    ----------
    source : path, DataFrame or array
        A file, DataFrame or array of levels, in the responses' codes after reversal. A
        column may name the states. Without item names, the columns are the responses' items
        in order. A state may also be written as one pattern of digits, such as ``0110``.
    header : bool, optional
        As in `read_responses`.
    sheet : str or int, optional
        As in `read_responses`.
    encoding : str, optional
        As in `read_responses`.
    verbose : bool, default True
        Whether to print what was read from a file.

    Returns
    -------
    DataFrame
        States x items, indexed by the states' names if they have any.

    See Also
    --------
    structure_from_prerequisites : Build the states from prerequisites.

    Examples
    --------
    >>> table = pd.DataFrame({"state": ["novice", "expert"], "add": [0, 2], "multiply": [0, 1]})
    >>> table.to_csv("states.csv", index=False)
    >>> pb.read_structure("states.csv", verbose=False).loc["expert"].to_dict()
    {'add': 2, 'multiply': 1}
    """
    table = model_table(source, "structure", header=header, sheet=sheet, encoding=encoding)
    frame = table.frame
    if table.from_file:  # a states.csv of ours has its formula-like names and levels guarded
        frame = frame.map(unguard).rename(columns=unguard)
    while frame.shape[1] > 1 and (at := _name_column(frame)) is not None:
        names = as_ids(frame.iloc[:, at], frame.columns[at])
        frame = frame.iloc[:, np.arange(frame.shape[1]) != at].set_axis(names)
    items = frame.columns.tolist()
    require_within(len(items), MAX_ITEMS, "items", "The structure")
    unnamed = is_unnamed(frame, items)
    if not table.named or items == [str(j) for j in range(len(items))]:
        items, unnamed = default_names(len(items)), True
    if "" in items:
        raise InputError(f"The structure has no name for item {items.index('') + 1}.")
    require_distinct(items, "item", "the structure")
    index = frame.index
    if pd.api.types.is_integer_dtype(index) and index.name is None and index.has_duplicates:
        index = pd.RangeIndex(len(index))  # as after pd.concat
    if index.hasnans:
        raise InputError(f"Row {index.isna().argmax() + 1} of the structure has no state name.")
    if index.has_duplicates:
        require_distinct(map(str, index), "state", "the structure")
    levels = frame.to_numpy()
    if levels.dtype.kind in "iub":
        states = pd.DataFrame(levels.astype(np.int64), index, items)
    else:
        pairs = zip(items, frame.items(), strict=True)
        states = pd.DataFrame({item: _levels(item, cells) for item, (_, cells) in pairs}, index)
    _require_distinct_states(states, "are duplicates; list each state once")
    if table.from_file:
        _require_no_total(states)
    if unnamed:
        states.attrs[UNNAMED] = True
    if verbose and table.from_file:
        headline = f"Structure of {counted(len(states), 'state')}, {counted(len(items), 'item')}"
        used = as_codes(pd.unique(states.to_numpy().ravel()))
        lines = [
            ("Items", "no names" if unnamed else listing(items, 6)),
            ("Levels", span(numbers(used) or used[:MAX_CATEGORIES])),
        ]
        say(as_text(headline, [*table.notes, *lines]))
    return states


def align_structure(
    states: Any, data: Any, categories: Categories = None, background: Sequence[str] = ()
) -> tuple[Ints, Responses]:
    """Match a structure with responses, by item name and code.

    Returns the levels as ranks (states x items) and the responses, in the responses' item order.
    An item gains a category where a state uses a level of its scale that nobody chose. Items
    that the structure leaves out are not analysed, and a warning names them.
    """
    states = read_structure(states)
    items = states.columns.tolist()
    places, responses = align(
        items, is_unnamed(states, items), data, categories, "structure", background
    )
    cells = [column for _, column in states.items()]
    levels = {item: Column.of(cells[j]) for item, j in zip(responses.items, places, strict=True)}
    responses = require_variation(responses.rescaled(_widened(levels, responses)))
    scales = responses.coding.scales
    ranks = np.column_stack(
        [c.ranks(scales[item].ranks_for(c.tally)) for item, c in levels.items()]
    )
    if merged := [item for item, scale in scales.items() if scale.is_merged]:
        _require_distinct_states(
            pd.DataFrame(ranks, states.index),
            f"are the same once categories of {listing(merged)} are merged; keep one of them",
        )
    return ranks.astype(np.int64), responses


def _name_column(frame: pd.DataFrame) -> int | None:
    """The position of a column that holds the states' names and not an item's levels."""
    names, first = frame.columns.tolist(), frame.iloc[:, 0]
    if is_row_names(names[0]):
        return 0
    for j in (j for j, name in enumerate(names) if _STATE_COLUMN.fullmatch(key(name))):
        column, others = frame.iloc[:, j], frame.iloc[:, np.arange(len(names)) != j]
        # In a small structure an item called "state" may also differ in most rows.
        holds_levels = column.isin(others.to_numpy().ravel()).all()
        holds_levels &= not column.is_monotonic_increasing
        if 2 * column.nunique() > len(frame) + 1 and not holds_levels:
            return j
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        return None  # the states have names, so a column of text holds levels
    return 0 if _is_text(first) and first.is_unique and not _is_text(frame.iloc[:, 1]) else None


def _is_text(cells: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(cells) and not numbers(Column.of(cells).tally)


def _levels(item: str, cells: pd.Series) -> np.ndarray:
    column = Column.of(cells)
    if sum(column.tally.values()) < len(cells):
        raise InputError(
            f"Row {cells.isna().argmax() + 1} of the structure gives item '{item}' no level."
        )
    is_numeric = len(numbers(column.tally)) == len(column.tally)
    return np.array(column.values, dtype=None if is_numeric else object)[column.pointers]


def _require_no_total(states: pd.DataFrame) -> None:
    """Refuse a last row that adds up the others, and lies well beyond their levels."""
    levels = states.to_numpy()
    if levels.dtype == object or len(levels) < 3:
        return
    others, last = levels[:-1], levels[-1]
    if (others.sum(axis=0) == last).all() and np.median(last) > others.max() + 1:
        raise InputError(f"Row {len(levels)} of the structure is the sum of the others; remove it.")


def _require_distinct_states(states: pd.DataFrame, fault: str) -> None:
    levels = states.to_numpy()
    rows = map(tuple, levels) if levels.dtype == object else map(np.ndarray.tobytes, levels)
    first: dict[Any, int] = {}
    for row, state in enumerate(rows):
        if (earlier := first.setdefault(state, row)) != row:
            which = f"in rows {earlier + 1} and {row + 1}"
            if not pd.api.types.is_integer_dtype(states.index):
                which = listing(states.index[[earlier, row]])
            raise InputError(f"The states {which} {fault}.")


def _widened(levels: Mapping[str, Column], responses: Responses) -> dict[str, Scale]:
    """The scales that lack a level which the states use, with that level added."""
    scales = responses.coding.scales
    lacking: dict[str, list[Code]] = {}
    for item, column in levels.items():
        known = scales[item].ranks_for(column.tally)
        if new := [code for code in column.tally if code_key(code) not in known]:
            lacking[item] = new
    if not lacking:
        return {}
    if empty := [item for item in lacking if not scales[item].codes]:
        require_variation(responses.select(empty))
    _require_same_origin(levels, scales, list(lacking))
    tallies = {
        item: dict.fromkeys(scale.codes, 0) | Column([g[0] for g in scale.groups], ranks).tally
        for ranks, (item, scale) in zip(responses.ranks.T, scales.items(), strict=True)
    }
    open_ended = [
        item
        for item in lacking
        if not scales[item].declared and (scales[item].mirror or not scales[item].precoded)
    ]
    shared = response_scales(tallies, open_ended)
    widened = {}
    for item, new in lacking.items():
        scale = scales[item]
        possible = (scale.mirror or shared[item]) if item in shared else ()
        if wrong := [code for code in new if code not in possible]:
            raise InputError(
                f"The state in row {levels[item].first_row(wrong[0])} gives item '{item}' the "
                f"level {listing(wrong[:1])}, but its categories are {span(scale.categories)}; "
                "correct the state, or give the item's whole scale as `categories`."
            )
        codes = numbers({*scale.codes, *new})
        require_within(len(codes), MAX_CATEGORIES, "categories", f"Item '{item}'")
        widened[item] = scale.widened(item, codes)
    if constant := [item for item in widened if len(scales[item].categories) == 1]:
        warn(
            f"Everyone gave the same answer to {listing(constant)}; the other categories of "
            "such a constant item are taken from the structure."
        )
    return widened


def _require_same_origin(
    levels: Mapping[str, Column], scales: Mapping[str, Scale], items: Sequence[str]
) -> None:
    """Refuse states that are coded 0-3 against responses that are coded 1-4, or the reverse."""
    for direction in (1, -1):
        shifted = []
        for item in items:
            used, seen = numbers(levels[item].tally), numbers(scales[item].codes)
            ends = [(used[end] - seen[end]) * direction for end in (0, -1) if used and seen]
            if ends and min(ends) > 0:
                shifted.append(item)
        if 2 * len(shifted) > len(levels):
            item = shifted[0]
            raise InputError(
                f"The states are coded {span(numbers(levels[item].tally))} but the responses "
                f"{span(scales[item].codes)}, as on item '{item}'; write the states' levels in "
                "the responses' codes."
            )
