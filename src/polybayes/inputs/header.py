"""Where a file's header is, and whether it has one."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from polybayes.errors import InputError
from polybayes.inputs.codes import as_code, as_codes, digit_width, means_empty, numbers
from polybayes.inputs.names import repeated, tidy

HEAD = 60  # rows that are searched for the header


class NoHeaderError(InputError):
    """The first row of a file holds values, and nobody said so."""


def header_row(head: Sequence[Sequence[str]], name: str) -> int:
    """The position of the header, below any title and notes."""
    rows = {i: [j for j, cell in enumerate(row) if cell] for i, row in enumerate(head) if any(row)}
    if not rows:
        raise InputError(f"{name} is empty.")
    widest = max(rows.values(), key=len)
    for (i, filled), following in zip(rows.items(), [*list(rows)[1:], None], strict=True):
        if filled == widest[1:]:  # the corner above row names is empty
            return i
        # In a file without a header, a first respondent who left gaps is no title.
        if len(numbers(as_codes(head[i]))) >= max(len(filled) - 1, 2):
            return i
        below = [] if following is None else [cell for cell in head[following] if cell]
        names_below = len(below) > len(filled) and not (repeated(below) or numbers(as_codes(below)))
        if 2 * len(filled) > len(widest) and not names_below:
            return i
    return next(iter(rows))


def is_digit_list(head: Sequence[Sequence[str]]) -> bool:
    """Whether every row, the first too, is one pattern such as ``0110``."""
    rows = [[cell for cell in row if cell] for row in head if any(row)]
    return all(len(row) == 1 for row in rows) and digit_width([row[0] for row in rows]) > 0


def require_header(names: Sequence[str], body: pd.DataFrame, name: str) -> None:
    """Refuse a first row that is like the rows below it. Items may be called 1, 2, 3."""
    codes: dict[int, Any] = {j: as_code(cell) for j, cell in enumerate(names)}
    codes = {j: code for j, code in codes.items() if code is not None and not means_empty(code)}
    below = {j: as_codes(body[j].iloc[:1000].unique()) for j in list(codes)[:HEAD]}
    if len(codes) > 1 and codes[min(codes)] not in below[min(codes)]:
        del codes[min(codes)]  # it may be an id
    values = list(codes.values())
    if len(values) < 2:
        return
    if len(numbers(values)) == len(values):
        counts_up = values == [values[0] + step for step in range(len(values))]
        answers = {code for column in below.values() for code in column}
        is_data = bool(repeated(values)) or (not counts_up and answers.issuperset(values))
    else:
        is_data = all(codes[j] in below[j] and not numbers(below[j]) for j in below if j in codes)
    if is_data:
        raise NoHeaderError(
            f"{name} seems to have no header, as its first row is like the others; read it with "
            "`header=False`, or with `header=True` if that row does name the columns."
        )


def further_header_rows(frame: pd.DataFrame) -> int:
    """How many rows below the names still describe the columns, as survey tools write them."""
    if 2 * sum(dtype.kind == "O" for dtype in frame.dtypes) <= frame.shape[1]:
        return 0
    head = [[as_code(cell) for cell in row] for row in frame.iloc[:HEAD, :HEAD].to_numpy(object)]
    found = 0
    while found < min(3, len(head) - 1) and _describes(head[found], head[found + 1 :]):
        found += 1
    return found


def _describes(row: list[Any], below: list[list[Any]]) -> bool:
    """Whether a row is all text of its own, above columns of numbers or of recurring answers."""
    texts = {j: cell for j, cell in enumerate(row) if cell is not None and not means_empty(cell)}
    if numbers(texts.values()) or len(set(texts.values())) <= max(len(row) // 2, 2):
        return False
    elsewhere = {tidy(cell) for other in below for cell in other}
    unlike = 0
    for j, text in texts.items():
        column = [other[j] for other in below if other[j] is not None]
        holds_answers = numbers(column) or len(column) >= max(3 * len(set(column)), 10)
        unlike += bool(holds_answers) and text not in elsewhere
    return 2 * unlike > len(row)
