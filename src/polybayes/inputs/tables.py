"""Files as tables: find the separator and the header, and leave the cells as they were typed."""

import csv
import gzip
import io
import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from polybayes.errors import InputError
from polybayes.inputs.codes import as_code, as_codes, numbers
from polybayes.inputs.names import repeated, tidy
from polybayes.limits import MAX_ITEMS, require_within

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_BINARY = {*_WORKBOOKS, ".sav", ".zsav", ".parquet", ".pq"}
_HEAD = 60  # rows that are searched for the header


def is_file(source: object) -> bool:
    """Whether this is a path or an open text file."""
    return isinstance(source, str | os.PathLike | io.TextIOBase)


def read_table(
    source: Any, sheet: str | int | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read delimited text, a workbook, an SPSS file or Parquet, as the name's ending says."""
    if isinstance(source, io.TextIOBase):
        return _delimited(source.read().replace("\r\n", "\n").replace("\r", "\n"), "The text")
    path = Path(source).expanduser()
    name, suffix = f"File '{path}'", path.suffix.lower()
    try:
        if not path.exists() or path.is_dir():
            raise InputError(f"{name} {'is a folder' if path.is_dir() else 'does not exist'}.")
        if suffix in _BINARY:
            return _binary(path, name, sheet)
        opener: Any = gzip.open if suffix == ".gz" else open
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            return _delimited(file.read(), name)
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding or 'UTF-8'} text; save it as 'CSV UTF-8', or give its "
            "`encoding` (Excel writes 'cp1252' for plain CSV and 'utf-16' for Unicode text)."
        ) from error
    except (OSError, EOFError, LookupError, csv.Error) as error:
        raise InputError(f"{name} cannot be read ({error}).") from error


def _binary(path: Path, name: str, sheet: str | int | None) -> pd.DataFrame:
    suffix = path.suffix.lower()
    try:
        if suffix in {".sav", ".zsav"}:
            import pyreadstat

            # The file's declared missing values arrive as NaN, and labelled answers as codes.
            return pd.DataFrame(pyreadstat.read_sav(str(path))[0])
        if suffix not in _WORKBOOKS:
            return pd.read_parquet(path)
        with pd.ExcelFile(path) as book:
            if sheet is None:  # pass over cover sheets, which hold one column of text
                heads = pd.read_excel(book, None, header=None, nrows=_HEAD).items()
                sheet = next((title for title, head in heads if head.notna().any().sum() > 1), 0)
            grid = pd.read_excel(book, sheet, header=None, dtype=object, keep_default_na=False)
    except ImportError as error:
        remedy = {".xls": "xlrd", ".ods": "odfpy"}.get(suffix, "'polybayes[files]'")
        raise InputError(f"Reading {suffix} files needs `pip install {remedy}`.") from error
    except Exception as error:  # each reader has its own errors for a damaged file
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{name} cannot be read as {suffix} ({reason}).") from error
    head = [[tidy(cell) for cell in row] for row in grid.head(_HEAD).to_numpy()]
    header = _header_row(head, name)
    return _labelled(grid.iloc[header + 1 :].reset_index(drop=True), head[header], name)


def _delimited(text: str, name: str) -> pd.DataFrame:
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        raise InputError(
            f"{name} is not UTF-8 text; save it as 'CSV UTF-8', or give its `encoding`."
        )
    separator = _separator(text)
    head = list(itertools.islice(_rows(text, separator), _HEAD))
    header = _header_row([row for _, row in head], name)
    last_line, names = head[header]
    rows = [row for _, row in head[header + 1 :] if any(row)]
    if _has_row_names(names, rows):
        names = ["", *names]
    width = max([len(names), *(len(row) for _, row in head[header:])])
    require_within(width, MAX_ITEMS, "columns", name)
    body = text[sum(map(len, itertools.islice(_lines(text), last_line))) :]
    # Categoricals parse each distinct cell once and take a byte per answer; ids would bloat them.
    distinct = Counter(j for j, _ in {cell for row in rows for cell in enumerate(row)})
    # A first row of text keeps pandas from converting the categories, which turns id 007 into 7.
    filler = separator.join(["NA"] * width)
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{filler}\n{body}".encode()),
            sep=separator,
            names=range(width),
            dtype={j: "str" if distinct[j] > _HEAD // 2 else "category" for j in range(width)},
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=width > 1,  # with one column, an empty line is an empty cell
        )
        frame = frame.iloc[1:].reset_index(drop=True)
    except pd.errors.ParserError as error:
        _require_even_rows(body, separator, names, last_line, name, longest=width)
        raise InputError(f"{name} cannot be read ({' '.join(str(error).split())}).") from error
    if width > len(names) or body.count(separator) != (width - 1) * len(frame):
        _require_even_rows(body, separator, names, last_line, name, longest=width)
    return _labelled(frame, names + [""] * (width - len(names)), name)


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
            widths = [len(row) for _, row in itertools.islice(_rows(text, separator), _HEAD)]
        except csv.Error:  # an unsplit line of thousands of items
            return 0
        alike = Counter(width for width in widths if width > 1)
        return max(alike.values(), default=0) / max(len(widths), 1)

    best = max("\t;|,", key=agreement)
    return " " if agreement(best) < 0.3 and agreement(" ") > 0.8 else best


def _header_row(head: Sequence[Sequence[str]], name: str) -> int:
    """The position of the header, below any title and notes."""
    rows = {i: [j for j, cell in enumerate(row) if cell] for i, row in enumerate(head) if any(row)}
    if not rows:
        raise InputError(f"{name} is empty.")
    widest = max(rows.values(), key=len)
    for (i, filled), following in zip(rows.items(), [*list(rows)[1:], None], strict=True):
        if filled == widest[1:]:  # the corner above row names is empty
            return i
        below = [] if following is None else [cell for cell in head[following] if cell]
        names_below = len(below) > len(filled) and not (repeated(below) or numbers(as_codes(below)))
        if 2 * len(filled) > len(widest) and not names_below:
            return i
    return next(iter(rows))


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """R's ``write.table`` leaves the corner out, so that the header is one cell short."""
    return (
        all(len(row) == len(names) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and not repeated(row[0] for row in rows)
    )


def _require_even_rows(
    body: str, separator: str, names: list[str], offset: int, name: str, longest: int
) -> None:
    """Refuse a row with a cell too few or too many: its answers may sit under the wrong items."""
    needed = max(j for j, column in enumerate(names) if column) + 1
    for line, row in _rows(body, separator):
        if len(row) > longest or (any(row) and (len(row) < needed or any(row[len(names) :]))):
            raise InputError(
                f"{name} has {len(row)} cell{'s' * (len(row) > 1)} in line {offset + line} "
                f"('{separator.join(row)[:30]}') but {needed} in its header; "
                "complete or remove that line."
            )


def _labelled(frame: pd.DataFrame, names: list[str], name: str) -> pd.DataFrame:
    """Name the columns, and drop those that have neither a name nor a value."""
    codes = {j: as_code(cell) for j, cell in enumerate(names) if cell}
    if len(codes) > 1 and isinstance(codes[min(codes)], str):
        del codes[min(codes)]  # it may be an id
    if len(numbers(as_codes(codes.values()))) == len(codes) > 1:
        # Items may be called 1, 2, 3, but a row of answers is no header.
        values: list[Any] = list(codes.values())
        answers = (as_code(cell) for j in codes for cell in frame[j].unique())
        if repeated(values) or (values != sorted(values) and set(values).issubset(answers)):
            raise InputError(
                f"{name} has no header: its first row ({', '.join(names[:5])}, ...) must name "
                "the columns."
            )
    used = [j for j, column in enumerate(names) if column or any(map(tidy, frame[j].unique()))]
    return frame[used].set_axis([names[j] for j in used], axis=1)
