"""Which rows are no respondents: means, totals and answer keys."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError
from polybayes.inputs.codes import Code, Column, numbers, quoted
from polybayes.limits import MAX_CATEGORIES

_MOST = 8  # more rows than this, or than a third of all, are a kind of respondent


def require_respondents(
    columns: Mapping[str, Column],
    declared: Collection[Code],
    ids: pd.Index,
    row_numbers: Ints,
    trust_ids: bool,
) -> None:
    """Ask about rows whose codes occur nowhere else, or that are a key with a word for an id."""
    most = min(_MOST, len(ids) // 3)
    answers = [c for c in columns.values() if 0 < len(c.tally) <= MAX_CATEGORIES + _MOST]
    by_codes = _foreign_rows(answers, declared, most) | _total_rows(answers, declared)
    words = set() if trust_ids else _odd_ids(ids, most)
    by_ids = {row for row in words if _is_statistic(answers, row, by_codes - {row})}
    if not (rows := sorted(by_codes | by_ids)):
        return
    found = row_numbers[rows].tolist()
    names = [
        f"{number} ({quoted([ids[row]])})" if isinstance(ids[row], str) else str(number)
        for number, row in zip(found, rows, strict=True)
    ]
    subject = f"Row {names[0]} has" if len(rows) == 1 else f"Rows {', '.join(names)} have"
    if by_codes:
        fault, otherwise = "codes unlike all other rows, as means and totals do", "`categories`"
    else:
        fault, otherwise = "a word for an id, as an answer key or a summary does", "`skip_rows=[]`"
    raise InputError(
        f"{subject} {fault}; read the responses with `skip_rows={found}`, or with {otherwise} if "
        "these are real answers."
    )


def _foreign_rows(columns: list[Column], declared: Collection[Code], most: int) -> set[int]:
    """Rows that consist mostly of text, fractions or large numbers, which others hardly have."""
    if len(columns) < 2 or not most:
        return set()
    n = len(columns[0].pointers)
    tops = [_usual_top(column, min(most, n // 10 + 1)) for column in columns]
    far = 2 * max(np.quantile(tops, 0.75), 2) + 1
    kinds: list[Callable[[Code], bool]] = [
        lambda code: isinstance(code, str),
        lambda code: isinstance(code, float) and n > _MOST,  # few people may have few halves
        lambda code: isinstance(code, float) and not (4 * code).is_integer(),
        lambda code: not isinstance(code, str) and code > far,
    ]
    found: set[int] = set()
    for is_kind in kinds:
        cells = np.zeros(n, np.int32)
        for column in columns:
            codes = [code for code in column.tally if is_kind(code) and code not in declared]
            if 0 < sum(column.tally[code] for code in codes) <= most:
                cells += column.holds(codes)
        rows = [
            row
            for row in np.flatnonzero(cells > 1).tolist()
            if 2 * cells[row] > len(_codes(columns, row))
        ]
        if len(rows) <= most and cells[rows].sum() >= 0.8 * cells.sum():
            found.update(rows)

    def is_missing_code(row: int) -> bool:
        """One code throughout is somebody's missing answers, unless it counts the rows."""
        first, *others = set(_codes(columns, row))
        return not others and not isinstance(first, float) and first not in range(n - most, n)

    return set() if all(map(is_missing_code, found)) else found


def _usual_top(column: Column, most: int) -> float:
    """The highest number, if the ``most`` highest rows are left aside."""
    for code in reversed(numbers(column.tally)):
        most -= column.tally[code]
        if most < 0:
            return code
    return 0


def _codes(columns: list[Column], row: int) -> list[Code]:
    codes = (column.values[column.pointers[row]] for column in columns if column.pointers[row] >= 0)
    return [code for code in codes if code is not None]


def _total_rows(columns: list[Column], declared: Collection[Code]) -> set[int]:
    """A first or last row that is the sum of the others. In a small class it is not far off."""
    columns = [column for column in columns if len(numbers(column.tally)) == len(column.tally)]
    if len(columns) < 3 or len(columns[0].pointers) < 5:
        return set()
    halves = [sum(float(code) * n for code, n in c.tally.items()) / 2 for c in columns]
    pairs = zip(columns, halves, strict=True)
    if 2 * sum(c.tally.get(half) == 1 and half not in declared for c, half in pairs) <= len(halves):
        return set()
    return {row for row in (0, len(columns[0].pointers) - 1) if _codes(columns, row) == halves}


def _odd_ids(ids: pd.Index, most: int) -> set[int]:
    """The few ids without a digit, where the others are numbered in a common way."""
    if ids.dtype.kind != "O" or isinstance(ids, pd.MultiIndex):
        return set()
    text = (ids if isinstance(ids.dtype, pd.StringDtype) else ids.astype("string")).fillna("0")
    is_numbered = np.asarray(text.str.contains("[0-9]"), bool)
    if not 0 < (~is_numbered).sum() <= most:
        return set()
    stems = text[is_numbered][:1000].str.replace("[0-9]+", "0", regex=True)
    if stems.nunique() > max(len(stems) // 10, 1):  # user names and random strings
        return set()
    return {row for row in np.flatnonzero(~is_numbered).tolist() if text[row][:1].isalpha()}


def _is_statistic(columns: list[Column], row: int, summaries: set[int]) -> bool:
    """Whether a row mostly has each item's highest, lowest, middle or commonest code."""
    hits = []
    for column in columns:
        tally = Counter(column.tally)
        tally -= Counter(code for other in summaries for code in _codes([column], other))
        for code in _codes([column], row):
            codes: list[Code] = [*numbers(tally)] or list(tally)
            below = np.cumsum([tally[other] for other in codes])
            median, mode = codes[np.searchsorted(below, below[-1] / 2)], tally.most_common(1)[0][0]
            hits.append([code == other for other in (codes[-1], codes[0], median, mode)])
    return bool(hits and np.mean(hits, axis=0).max() >= 0.7)
