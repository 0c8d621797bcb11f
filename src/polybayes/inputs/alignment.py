"""Bring a model's items and the responses' columns together."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Categories, Column, as_code, code_key, numbers
from polybayes.inputs.columns import NOTE_NAMES, is_background_name, is_row_names
from polybayes.inputs.layout import as_frame, is_array
from polybayes.inputs.names import default_names, find, key, match, tidy
from polybayes.inputs.responses import Responses, gather
from polybayes.inputs.tables import is_file

# Set in the attrs of a Q-matrix or structure whose item names were made up on reading.
UNNAMED = "polybayes.unnamed"


def model_table(source: Any, what: str, **options: Any) -> pd.DataFrame:
    """A Q-matrix or structure as a frame with tidy names, and without blanks or notes."""
    frame = as_frame(source, **options)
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
    return frame.set_axis([tidy(name) for name in frame.columns.tolist()], axis=1)


def _holds_notes(name: object, cells: pd.Series) -> bool:
    return key(name) in NOTE_NAMES and not numbers(Column.of(cells).tally)


class Answers(NamedTuple):
    """Responses or a frame of raw answers, its column names, and whether it came from a file."""

    data: Responses | pd.DataFrame
    names: list[str]
    from_file: bool = False


def load_answers(data: Any, items: Sequence[str]) -> Answers:
    """Load responses without coding them yet. An array's columns are the model's items."""
    if isinstance(data, Responses):
        return Answers(data, list(data.items))
    frame = as_frame(data, items if is_array(data) else None)
    return Answers(frame, [tidy(name) for name in frame.columns.tolist()], is_file(data))


def is_unnamed(table: pd.DataFrame, items: Sequence[str]) -> bool:
    """Whether a table's items still have the names that were made up on reading it."""
    return UNNAMED in table.attrs and list(items) == default_names(len(items))


def warn(message: str) -> None:
    """Warn at the user's own line of code."""
    warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parents[1]),), stacklevel=2)


def align(
    items: Sequence[str], unnamed: bool, answers: Answers, categories: Categories, what: str
) -> tuple[list[int], Responses]:
    """The responses to a model's items in their own order, and each one's place in the model.

    Items match by name. Only a model without names, or with mere row numbers, goes by position.
    """
    data, names, from_file = answers
    numbered = any(list(items) == [str(j + k) for j in range(len(items))] for k in (0, 1))
    if unnamed or (numbered and not all(match(items, names))):
        responses = gather(data, None, categories, from_file)
        if len(responses.items) != len(items):
            raise InputError(
                f"The {what} has {len(items)} items without names, but the responses have "
                f"{len(responses.items)}; name its items."
            )
        return list(range(len(items))), responses
    place = {name: j for j, name in enumerate(find(items, names, f"The {what}"))}
    responses = gather(
        data, [name for name in dict.fromkeys(names) if name in place], categories, from_file
    )
    others = [name for name in names if name not in place and name != responses.coding.layout.id]
    if isinstance(data, pd.DataFrame) and others:
        scale = {code_key(code) for codes in responses.categories.values() for code in codes}
        others = [
            name
            for name in others
            if not is_background_name(name) and _is_item(data.iloc[:, names.index(name)], scale)
        ]
    if others:
        warn(
            f"The {what} leaves out {listing(others)}, so those answers are not analysed; "
            "select the items with `items` to confirm this."
        )
    return [place[item] for item in responses.items], responses


def _is_item(cells: pd.Series, scale: set[Any]) -> bool:
    """Whether most of a column's values are codes that the analysed items have."""
    tally = Column.of(cells).without(()).tally
    return 2 * sum(n for code, n in tally.items() if code_key(code) in scale) > sum(tally.values())
