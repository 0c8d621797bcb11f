"""Bring a model's items and the responses' columns together."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Categories, Column, as_code, code_key, numbers
from polybayes.inputs.columns import NOTE_NAMES, is_background_name, is_row_names
from polybayes.inputs.layout import response_table
from polybayes.inputs.names import are_default, default_names, find, key, match, tidy
from polybayes.inputs.reader import gather
from polybayes.inputs.responses import Responses
from polybayes.inputs.summary import say
from polybayes.inputs.tables import Table, as_table, split_digits
from polybayes.limits import MAX_CLASSES, require_within

# Set in the attrs of a Q-matrix or structure whose item names were made up on reading.
UNNAMED = "polybayes.unnamed"


def model_table(source: Any, what: str, **options: Any) -> Table:
    """A Q-matrix or structure with tidy names, and without blanks or notes."""
    table = as_table(source, **options)
    rows = "states" if what == "structure" else "rows"
    require_within(len(table.frame), MAX_CLASSES, rows, f"The {what}")
    frame = table.frame
    if any(dtype.kind not in "iub" for dtype in set(frame.dtypes)):
        frame = frame.astype(object).map(lambda cell: None if as_code(cell) is None else cell)
        frame = frame.iloc[:, [not _holds_notes(name, cells) for name, cells in frame.items()]]
        filled = frame.notna().to_numpy(dtype=bool)
        named = [not is_row_names(tidy(name)) for name in frame.columns]
        numbered = pd.api.types.is_integer_dtype(frame.index)
        frame = frame.iloc[filled.any(axis=1) | (not numbered), filled.any(axis=0) | named]
        if numbered and not filled.any(axis=1).all():
            frame = frame.reset_index(drop=True)
    if frame.empty:
        raise InputError(f"The {what} is empty.")
    frame = frame.set_axis([tidy(name) for name in frame.columns.tolist()], axis=1)
    table = replace(table, frame=frame)
    # Patterns of digits may follow a column of names.
    return split_digits(table, frame.shape[1] - 1) if frame.shape[1] <= 2 else table


def _holds_notes(name: object, cells: pd.Series) -> bool:
    return key(name) in NOTE_NAMES and not numbers(Column.of(cells).tally)


def load_answers(data: Any) -> tuple[Responses | Table, list[str]]:
    """Responses, or a table that is not coded yet, and the names in it."""
    if isinstance(data, Responses):
        return data, list(data.items)
    table = response_table(data)
    return table, table.names


def is_unnamed(table: pd.DataFrame, items: Sequence[str]) -> bool:
    """Whether a table's items still have the names that were made up on reading it."""
    return UNNAMED in table.attrs and list(items) == default_names(len(items))


def warn(message: str) -> None:
    """Warn at the user's own line of code."""
    warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parents[1]),), stacklevel=2)


def align(
    items: Sequence[str],
    unnamed: bool,
    data: Responses | Table,
    categories: Categories,
    what: str,
    background: Sequence[str] = (),
) -> tuple[list[int], Responses]:
    """The responses to a model's items in their own order, and each one's place in the model.

    Items match by name. They go by position only where one side has no names, or mere row
    numbers, and both have an order.
    """
    data, names = load_answers(data)
    if unnamed or (are_numbers(items) and not all(match(items, names))):
        responses = gather(data, None, categories, background)
        _require_pairs(responses, len(items), what)
        if responses.coding.layout.named and responses.items != tuple(items):
            _say_paired(f"The {what} has no item names", responses.items)
        return list(range(len(items))), responses
    if isinstance(data, Table) and not data.named:
        data = replace(response_table(data, items), named=True)
        if data.names != names:
            _say_paired("The responses have no item names", items)
        names = data.names
    elif isinstance(data, Responses) and _lacks_names(data, items):
        scales = dict(zip(items, data.coding.scales.values(), strict=True))
        data, names = replace(data, coding=replace(data.coding, scales=scales)), list(items)
        _say_paired("The responses have no item names", items)
    place = {name: j for j, name in enumerate(find(items, names, f"The {what}"))}
    if both := [name for name in match(background, list(place)) if name is not None]:
        raise InputError(f"Column {listing(both)} cannot be an item and describe the respondents.")
    wanted = [name for name in dict.fromkeys(names) if name in place]
    responses = gather(data, wanted, categories, background)
    beside = responses.coding.layout.id, *responses.background
    others = [name for name in names if name not in place and name not in beside]
    if isinstance(data, Table) and others:
        scale = {code_key(code) for codes in responses.categories.values() for code in codes}
        cells = dict(zip(names, (column for _, column in data.frame.items()), strict=True))
        others = [n for n in others if not is_background_name(n) and _is_item(cells[n], scale)]
    if others:
        warn(
            f"The {what} leaves out {listing(others)}, so those answers are not analysed; "
            "select the items with `items` to confirm this."
        )
    return [place[item] for item in responses.items], responses


def are_numbers(names: Sequence[str]) -> bool:
    """Whether names only count: 1, 2, 3, ... or 0, 1, 2, ..."""
    return any(list(names) == [str(j + first) for j in range(len(names))] for first in (0, 1))


def _lacks_names(responses: Responses, items: Sequence[str]) -> bool:
    """Whether the responses' names were made up, and the model has as many of its own."""
    made_up = not responses.coding.layout.named and are_default(responses.items)
    return made_up and len(items) == len(responses.items) and not all(match(items, responses.items))


def _require_pairs(responses: Responses, n_items: int, what: str) -> None:
    if not responses.coding.layout.ordered:
        raise InputError(
            f"The {what} has no item names, and long data have no order of items to pair it with; "
            f"name its items, or read the responses with `items` in the order of the {what}."
        )
    if len(responses.items) != n_items:
        raise InputError(
            f"The {what} has {n_items} items without names, but the responses have "
            f"{len(responses.items)}; name its items, or read a file without a header with "
            "`header=False`."
        )


def _say_paired(reason: str, items: Sequence[str]) -> None:
    say(f"{reason}, so items are paired by position: {listing(items, 8)}.")


def _is_item(cells: pd.Series, scale: set[Any]) -> bool:
    """Whether most of a column's values are codes that the analysed items have."""
    tally = Column.of(cells).without(()).tally
    return 2 * sum(n for code, n in tally.items() if code_key(code) in scale) > sum(tally.values())
