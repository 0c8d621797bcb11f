"""Whatever holds a table, as a DataFrame with what else is known about it."""

import csv
import gzip
import io
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from polybayes.errors import InputError
from polybayes.inputs.codes import as_codes, digit_width, numbers
from polybayes.inputs.delimited import read_delimited
from polybayes.inputs.header import HEAD, header_row, is_digit_list, require_header
from polybayes.inputs.names import default_names, tidy, unmarked
from polybayes.inputs.typed_files import (
    READSTAT,
    ValueLabels,
    read_labelled,
    read_parquet,
    read_r,
    unpack,
)
from polybayes.inputs.workbooks import read_sheet
from polybayes.limits import MAX_CATEGORIES, MAX_ITEMS, require_within

type Notes = tuple[tuple[str, str], ...]

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_R = {".rds", ".rda", ".rdata"}
_NOT_READ = {
    **dict.fromkeys([".jsonl", ".ndjson"], "JSON lines"),
    **dict.fromkeys([".zip", ".7z", ".tar", ".bz2", ".xz"], "an archive"),
    **dict.fromkeys([".html", ".htm"], "HTML"),
    **{".json": "JSON", ".xml": "XML", ".pdf": "PDF", ".feather": "Feather"},
}


@dataclass(frozen=True)
class Table:
    """A table as it was found.

    Attributes
    ----------
    named
        False if the columns came without names, and are called ``item1``, ``item2``, ...
    from_file
        Whether it was read from a file, which has no index to hold ids.
    notes
        Labelled lines on how it was read, for the summary.
    labels
        By column, the words that the file gives its codes.
    lost_order
        Columns that were saved with an order of categories which the file does not hold.
    """

    frame: pd.DataFrame
    named: bool = True
    from_file: bool = False
    notes: Notes = ()
    labels: ValueLabels = field(default_factory=dict)
    lost_order: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        """The columns' names, without the marks of `Responses.to_frame`."""
        return [unmarked(name) for name in self.frame.columns.tolist()]

    def noting(self, label: str, text: str, **changes: Any) -> Table:
        """A changed table that says what was done to it."""
        return replace(self, notes=(*self.notes, (label, text)), **changes)


@runtime_checkable
class Convertible(Protocol):
    """The arrays and tables of xarray, Polars and Arrow."""

    def to_pandas(self) -> Any: ...


def is_file(source: object) -> bool:
    """Whether this is a path or an open text file."""
    return isinstance(source, str | os.PathLike | io.TextIOBase)


def as_table(data: Any, **options: Any) -> Table:
    """A file, or anything in memory that has rows and columns. Names are kept wherever they are."""
    if isinstance(data, Table):
        return data
    if is_file(data):
        return read_table(data, **options)
    if isinstance(data, pd.DataFrame):
        return Table(data)
    try:
        frame = _named_frame(data)
        if frame is not None and not isinstance(frame.columns, pd.RangeIndex):
            return Table(frame)
        if frame is None:
            array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    except ValueError as error:
        raise InputError(f"The data do not form a table ({error}).") from error
    if frame is None:
        if array.ndim != 2:
            raise InputError(
                "Expected a file name, a DataFrame or a two-dimensional array with rows of equal "
                f"length, not this {type(data).__name__} of shape {array.shape}."
            )
        frame = pd.DataFrame(array, copy=False)
    return Table(frame.set_axis(default_names(frame.shape[1]), axis=1), named=False)


def _named_frame(data: Any) -> pd.DataFrame | None:
    if isinstance(data, Convertible):
        data = data.to_pandas()
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):  # one respondent, as in frame.loc[id]
        return data.to_frame(0 if data.name is None else data.name).T
    if isinstance(data, Mapping):
        is_row = not any(map(pd.api.types.is_list_like, data.values()))
        return pd.DataFrame(dict(data), index=[0] if is_row else None)
    if isinstance(data, np.ndarray):
        return pd.DataFrame(data) if data.dtype.names else None
    if isinstance(data, Sequence) and data:
        if isinstance(data[0], Convertible):
            return pd.DataFrame([row.to_pandas() for row in data])
        if pd.api.types.is_dict_like(data[0]) or pd.api.types.is_named_tuple(data[0]):
            return pd.DataFrame(list(data))
    return None


def read_table(
    source: Any,
    sheet: str | int | None = None,
    encoding: str | None = None,
    header: bool | None = None,
) -> Table:
    """Read a file in the format that the ending of its name says; by default, delimited text."""
    if header is not None and not isinstance(header, bool):
        raise InputError(f"`header` takes True or False, not {header!r}; titles are passed over.")
    if isinstance(source, io.TextIOBase):
        path, name, suffix = None, "The text", ""
    else:
        path = Path(source).expanduser()
        name, suffix = f"File '{path}'", path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"{name} is {_NOT_READ[suffix]}, which is not read; save it as CSV.")
    try:
        if path is None:
            text = source.read().replace("\r\n", "\n").replace("\r", "\n")
        elif not path.exists() or path.is_dir():
            raise InputError(f"{name} {'is a folder' if path.is_dir() else 'does not exist'}.")
        elif suffix in {*_WORKBOOKS, *_PARQUET, *_R, *READSTAT}:
            return _binary(path, name, sheet, encoding, header)
        else:
            raw = io.BytesIO(unpack(path, gzip.open, name)) if suffix == ".gz" else path.open("rb")
            with io.TextIOWrapper(raw, encoding or "utf-8") as file:
                text = file.read()
        origin = "text" if path is None else f"'{path.name}'"
        return _labelled(*read_delimited(text, name, header), header, name, origin)
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding or 'UTF-8'} text; save it as 'CSV UTF-8', or give its "
            "`encoding` (Excel writes 'cp1252' for plain CSV and 'utf-16' for Unicode text). "
            "Files of Excel, SPSS, Stata, SAS, R and Parquet are known by their usual endings."
        ) from error
    except (OSError, EOFError, LookupError, csv.Error, zlib.error) as error:
        raise InputError(f"{name} cannot be read ({error}).") from error


def _binary(
    path: Path, name: str, sheet: str | int | None, encoding: str | None, header: bool | None
) -> Table:
    suffix, origin = path.suffix.lower(), f"'{path.name}'"
    try:
        if suffix in READSTAT:
            frame, labels = read_labelled(path, name, encoding)
            return Table(frame, from_file=True, labels=labels).noting("File", origin)
        if suffix in _PARQUET:
            frame, lost = read_parquet(path, name)
            return Table(frame, from_file=True, lost_order=lost).noting("File", origin)
        if suffix in _R:
            frame, title = read_r(path, name, sheet)
            named = not isinstance(frame.columns, pd.RangeIndex)
            if not named:
                frame = frame.set_axis(default_names(frame.shape[1]), axis=1)
            origin = origin if title is None else f"{origin}, table '{title}'"
            return Table(frame, named, from_file=True).noting("File", origin)
        grid, title = read_sheet(path, name, sheet)
    except InputError:
        raise
    except ImportError as error:
        remedy = {".xls": "xlrd", ".ods": "odfpy"}.get(suffix, "'polybayes[files]'")
        raise InputError(f"Reading {suffix} files needs `pip install {remedy}`.") from error
    except Exception as error:  # each reader has its own errors for a damaged file
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{name} cannot be read as {suffix} ({reason}).") from error
    head = [[tidy(cell) for cell in row] for row in grid.head(HEAD).to_numpy()]
    position = header_row(head, name)
    if header is False or (header is None and is_digit_list(head)):
        first = next(i for i, row in enumerate(head) if i == position or numbers(as_codes(row)))
        names, body = None, grid.iloc[first:]
    else:
        names, body = head[position], grid.iloc[position + 1 :]
    return _labelled(names, body.reset_index(drop=True), header, name, f"{origin}, sheet '{title}'")


def _labelled(
    names: list[str] | None, body: pd.DataFrame, header: bool | None, name: str, origin: str
) -> Table:
    """Name the columns, and drop the empty ones without a name and the empty rows at the end."""
    if names is not None and header is None:
        require_header(names, body, name)
    if names is None:
        filled = [j for j in body if any(map(tidy, body[j].unique()))]
        frame = body.loc[:, filled[0] : filled[-1]]
        if frame.shape[1] > 1 and _holds_row_names(frame.iloc[:, 0], frame.iloc[:, 1]):
            columns = ["", *default_names(frame.shape[1] - 1)]
        else:
            columns = default_names(frame.shape[1])
        origin += ", without a header"
    else:
        used = [j for j, column in enumerate(names) if column or any(map(tidy, body[j].unique()))]
        frame, columns = body[used], [names[j] for j in used]
    table = Table(frame.set_axis(columns, axis=1), names is not None, True).noting("File", origin)
    end = _end_of_rows(frame)
    if end < len(frame):
        skipped = f"empty rows at the end ({len(frame) - end:,})"
        return table.noting("Skipped", skipped, frame=table.frame.iloc[:end])
    return table


def _holds_row_names(first: pd.Series, second: pd.Series) -> bool:
    """Whether the first column has text beside numbers, or more values than an item could."""
    own, other = (as_codes(cells.iloc[:100].tolist()) for cells in (first, second))
    is_text = not numbers(own) and (bool(numbers(other)) or len(set(own)) > len(set(other)) + 5)
    return is_text or len(set(own)) > MAX_CATEGORIES


def _end_of_rows(frame: pd.DataFrame) -> int:
    """The number of rows without the blank ones that spreadsheets leave below a table."""
    end = 0
    for _, cells in frame.items():
        if end == len(frame) or tidy(cells.iloc[-1]):
            return len(frame)
        rest = cells.iloc[end:]
        blanks = [value for value in rest.unique() if not tidy(value)]
        end += int(np.flatnonzero(~rest.isin(blanks)).max(initial=-1)) + 1
    return end


def split_digits(table: Table, column: int) -> Table:
    """If a column holds patterns such as ``0110``, the table with an item for each digit."""
    frame = table.frame
    if frame.dtypes.iloc[column].kind != "O":
        return table
    pointers, distinct = pd.factorize(frame.iloc[:, column].astype("string").fillna("").str.strip())
    if not (width := digit_width([pattern for pattern in distinct if pattern])):
        return table
    require_within(width, MAX_ITEMS, "digits in a pattern", "The table")
    text = "".join(pattern or " " * width for pattern in distinct)
    digits = np.frombuffer(text.encode(), np.int8).reshape(-1, width)[pointers] - ord("0")
    items = pd.DataFrame(digits, frame.index, default_names(width))
    if (digits < 0).any():
        items = items.where(digits >= 0)
    frame = pd.concat([frame.iloc[:, :column], items, frame.iloc[:, column + 1 :]], axis=1)
    return table.noting("Items", "one for each digit of the patterns", frame=frame, named=False)
