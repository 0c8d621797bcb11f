"""Workbooks: choose the sheet, and keep the cells that went wrong in sight."""

import itertools
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import UNCALCULATED
from polybayes.inputs.header import HEAD
from polybayes.limits import MAX_EMPTY_ROWS, MAX_ITEMS, MAX_UNPACKED_BYTES, require_within

# A cell takes some 30 bytes of a sheet, so only cells that are far apart add up to more.
_MOST_CELLS = MAX_UNPACKED_BYTES // 16


def read_sheet(path: Path, name: str, sheet: str | int | None) -> tuple[pd.DataFrame, str]:
    """The cells of a sheet, and its title. By default, the first visible one with a table."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_within(size, MAX_UNPACKED_BYTES, "bytes unpacked", name, "save it as CSV")
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        return _excel(path, name, sheet)
    with pd.ExcelFile(path) as book:
        heads = ((title, book.parse(title, header=None, nrows=HEAD)) for title in book.sheet_names)
        title = _choose(sheet, book.sheet_names, heads, name)
        return book.parse(title, header=None, dtype=object, keep_default_na=False), title


def _choose(
    sheet: str | int | None, titles: list[str], heads: Iterable[tuple[str, pd.DataFrame]], name: str
) -> str:
    if sheet is None:  # pass over cover sheets, which hold one column of text
        return next((title for title, head in heads if head.notna().any().sum() > 1), titles[0])
    if isinstance(sheet, int) and -len(titles) <= sheet < len(titles):
        return titles[sheet]
    if sheet not in titles:
        raise InputError(f"{name} has no sheet {sheet!r}; `sheet` may be {listing(titles, 12)}.")
    return str(sheet)


def _excel(path: Path, name: str, sheet: str | int | None) -> tuple[pd.DataFrame, str]:
    """Through openpyxl, since pandas blanks error cells and pads a sheet to its last cell."""
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, keep_links=False)) as book:
        pages = [p for p in book.worksheets if sheet is not None or p.sheet_state == "visible"]
        heads = ((p.title, _grid(list(itertools.islice(_rows(p), HEAD)))) for p in pages)
        title = _choose(sheet, [page.title for page in pages], heads, name)
        rows = _bounded(_rows(book[title]), f"{name}, sheet '{title}',")
    formulas = {i: columns for i, row in enumerate(rows) if (columns := _formulas(row))}
    if formulas:
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            for i, cells in enumerate(itertools.islice(_rows(book[title], False), len(rows))):
                for j in formulas.get(i, ()):
                    # A formula that gave empty text keeps the type "str".
                    is_stored = cells[j].value is not None or cells[j].data_type == "str"
                    rows[i][j] = cells[j].value if is_stored else UNCALCULATED
    return _grid(rows), title


def _grid(rows: Sequence[Sequence[Any]]) -> pd.DataFrame:
    cells = np.full((len(rows), max(map(len, rows), default=0)), None)
    for i, row in enumerate(rows):
        cells[i, : len(row)] = row
    return pd.DataFrame(cells, dtype=object)


def _rows(page: Any, values_only: bool = True) -> Iterator[tuple[Any, ...]]:
    page.reset_dimensions()  # each row then ends at its own last cell
    return page.iter_rows(values_only=values_only)


def _formulas(row: list[Any]) -> list[int]:
    from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula

    return [
        j
        for j, cell in enumerate(row)
        if isinstance(cell, ArrayFormula | DataTableFormula)
        or (isinstance(cell, str) and cell.startswith("="))
    ]


def _bounded(rows: Iterable[tuple[Any, ...]], name: str) -> list[list[Any]]:
    """The rows up to the last value. A stray cell would make a table of all the space before it."""
    from openpyxl.utils import get_column_letter

    kept: list[list[Any]] = []
    width = visited = 0
    for number, cells in enumerate(rows, 1):
        visited += len(cells)
        require_within(visited, _MOST_CELLS, "cells or more", name, "save the table as CSV")
        if cells.count(None) == len(cells):
            continue
        end = next(j for j in range(len(cells), 0, -1) if cells[j - 1] is not None)
        gap, width = number - 1 - len(kept), max(width, end)
        if gap > MAX_EMPTY_ROWS or end > MAX_ITEMS or width * number > _MOST_CELLS:
            raise InputError(
                f"{name} reaches to cell {get_column_letter(width)}{number}, past the limits of "
                f"{MAX_ITEMS:,} columns, {MAX_EMPTY_ROWS:,} empty rows and {_MOST_CELLS:,} cells; "
                "delete what lies outside the table."
            )
        kept += [*([] for _ in range(gap)), list(cells[:end])]
    return kept
