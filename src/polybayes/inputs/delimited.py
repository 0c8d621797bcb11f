"""Delimited text: find the separator, and leave the cells as they were typed."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from polybayes.errors import InputError
from polybayes.inputs.header import HEAD, header_row, is_digit_list
from polybayes.inputs.names import repeated, tidy
from polybayes.limits import MAX_CELLS, MAX_ITEMS, require_within

_HEAD_CHARACTERS, _HEAD_LINES = 2**21, 2000
_QUOTED = re.compile(r'"[^"]*"')
_JSON = re.compile(r'\s*+(\[\s*+)?\{\s*+"|\s*+\[\s*+\[')


def read_delimited(
    text: str, name: str, header: bool | None
) -> tuple[list[str] | None, pd.DataFrame]:
    """The cells of the header, if there is one, and the rows below it."""
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        raise UnicodeError("text holds no zero bytes")
    start = "".join(itertools.islice(_lines(text[:_HEAD_CHARACTERS]), _HEAD_LINES))
    if _JSON.match(start):
        raise InputError(f"{name} holds JSON or JSON lines, which is not read; save it as CSV.")
    if len(start) == _HEAD_CHARACTERS:
        start = start[: start.rfind("\n") + 1]
    if not start.strip() and text and not text.isspace():
        raise InputError(f"{name} has no row of a table in its first lines.")
    separator = _separator(start)
    head = list(itertools.islice(_rows(start, separator), HEAD))
    cells = [row for _, row in head]
    position = header_row(cells, name)
    if header is False or (header is None and is_digit_list(cells)):
        # Rows before the first are titles, unless they have all the cells of a row.
        width = len(cells[position])
        position = min(i for i, row in enumerate(cells) if len(row) == width and any(row))
        names, last_line = None, head[position][0] - 1
        rows, needed, named = cells[position:], width, width
    else:
        last_line, names = head[position]
        rows = [row for row in cells[position + 1 :] if any(row)]
        if _has_row_names(names, rows):
            names = ["", *names]
        needed, named = max(j for j, column in enumerate(names) if column) + 1, len(names)
    width = max([named, *map(len, cells[position:])])
    require_within(width, MAX_ITEMS, "columns", name)
    body = text[sum(map(len, itertools.islice(_lines(text), last_line))) :]
    require_within(width * body.count("\n"), MAX_CELLS, "cells", name)

    def require_even_rows() -> None:
        """A row with a cell too few or too many may have its answers under the wrong items."""
        for line, row in _rows(body, separator):
            if len(row) > width or (any(row) and (len(row) < needed or any(row[named:]))):
                raise InputError(
                    f"{name} has {len(row)} {'cell' if len(row) == 1 else 'cells'} in line "
                    f"{last_line + line} but {needed} in its "
                    f"{'header' if names else 'first row'}; complete or remove that line."
                )

    try:
        frame = _parse(body, separator, width, rows)
    except pd.errors.ParserError as error:
        require_even_rows()
        raise InputError(f"{name} cannot be read ({' '.join(str(error).split())}).") from error
    unquoted = _QUOTED.sub("", body) if '"' in body else body
    if width > named or unquoted.count(separator) != (width - 1) * len(frame):
        require_even_rows()
    return None if names is None else names + [""] * (width - named), frame


def _parse(body: str, separator: str, width: int, first_rows: list[list[str]]) -> pd.DataFrame:
    # Categoricals parse each distinct cell once and take a byte per answer; ids would bloat them.
    distinct = Counter(j for j, _ in {cell for row in first_rows for cell in enumerate(row)})
    # A first row of text keeps pandas from converting the categories, which turns id 007 into 7.
    filler = separator.join(["NA"] * width)
    frame = pd.read_csv(
        io.BytesIO(f"{filler}\n{body}".encode()),
        sep=separator,
        names=range(width),
        dtype={j: "str" if distinct[j] > HEAD // 2 else "category" for j in range(width)},
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=width > 1,  # with one column, an empty line is an empty cell
    )
    return frame.iloc[1:].reset_index(drop=True)


def _lines(text: str) -> Iterator[str]:
    """Lines one at a time, so that looking at the head of a large file costs nothing."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start) + 1 or len(text)
        yield text[start:stop]
        start = stop


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that is not a blank line, with the number of its last line."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        if len(row) > 1 or any(map(str.strip, row)):
            yield reader.line_num, [tidy(cell) for cell in row]


def _separator(text: str) -> str:
    """The character that splits the most rows alike. A comma may be decimal, so it loses ties."""

    def agreement(separator: str) -> float:
        try:
            widths = [len(row) for _, row in itertools.islice(_rows(text, separator), HEAD)]
        except csv.Error:  # an unsplit line of thousands of items
            return 0
        alike = Counter(width for width in widths if width > 1)
        return max(alike.values(), default=0) / max(len(widths), 1)

    best = max("\t;|,", key=agreement)
    return " " if agreement(best) < 0.3 and agreement(" ") > 0.8 else best


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """R's ``write.table`` leaves the corner out, so that the header is one cell short."""
    return (
        all(len(row) == len(names) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and not repeated(row[0] for row in rows)
    )
