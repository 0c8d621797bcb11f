"""Answer codes: what a cell means, and a column as its few distinct codes."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.names import key, repeated, tidy
from polybayes.limits import MAX_CATEGORIES, require_within

type Code = int | float | str
type Categories = Iterable[Code] | Mapping[str, Iterable[Code]] | None

# How R, pandas, SPSS, Stata, Excel and databases write an empty cell. "None" and "N/A" are
# also real answer options, so a declared category takes precedence.
_EMPTY = {"", ".", "na", "n/a", "nan", "<na>", "null", "#n/a", "#null!", "\\n"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?")
_TRUTH = {"true": 1, "false": 0}
UNCALCULATED = "#UNCALCULATED!"  # stands for a workbook's formula that has no stored value


def as_code(value: Any) -> Code | None:
    """A cell as a plain Python value: ``1``, ``1.0``, ``" 1,0"`` and ``True`` are all ``1``."""
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        # Rounding joins 0.1 + 0.2 with 0.3, and str() does the same for single precision.
        number = round(float(str(value)), 9)
        return int(number) if number.is_integer() else number
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    word = key(value).replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(word):
        return int(word) if word.isdecimal() else as_code(float(word.replace(",", ".")))
    return _TRUTH.get(word, tidy(value) or None)


def code_key(code: Code) -> Code:
    """Text answers match whatever their case and spacing."""
    return key(code) if isinstance(code, str) else code


def means_empty(code: Code) -> bool:
    """Whether this is a program's way of writing an empty cell."""
    return isinstance(code, str) and key(code) in _EMPTY


def as_codes(values: Iterable[Any]) -> tuple[Code, ...]:
    """The codes among some values."""
    return tuple(code for code in map(as_code, values) if code is not None)


def declared_codes(item: str, values: Iterable[Any]) -> tuple[Code, ...]:
    """Check the categories that a user states for an item."""
    codes = as_codes(values)
    require_within(len(codes), MAX_CATEGORIES, "categories", f"Item '{item}'")
    if len(codes) < 2 or repeated(map(code_key, codes)):
        raise InputError(
            f"`categories` must list two or more different codes from lowest to highest, "
            f"but gives item '{item}' {listing(codes, 12) or 'none'}."
        )
    return codes


def numbers(codes: Iterable[Code]) -> list[float]:
    """The numeric codes, in ascending order."""
    return sorted(code for code in codes if not isinstance(code, str))


def span(codes: Sequence[Code]) -> str:
    """Codes for a sentence: ``0-3`` for a run of integers, else ``0, 4``."""
    first = codes[0] if codes else None
    if len(codes) > 2 and isinstance(first, int):
        last = first + len(codes) - 1
        if list(codes) == list(range(first, last + 1)):
            return f"{first}{' to ' if first < 0 else '-'}{last}"
    return ", ".join(map(str, codes)) or "none"


def quoted(codes: Iterable[Code], most: int = 3) -> str:
    """Cells for a message. One that could be a respondent's whole line is not shown."""

    def shown(code: Code) -> Code:
        is_line = isinstance(code, str) and (len(code) > 40 or len(re.findall(r"\d+", code)) > 2)
        return "..." if is_line else code

    return listing(dict.fromkeys(map(shown, codes)), most)


def digit_width(cells: Sequence[str]) -> int:
    """The length of cells that are all patterns such as ``0110``, or else 0."""
    if not cells or not all(cell.isascii() and cell.isdecimal() for cell in cells):
        return 0
    width = len(cells[0])
    is_pattern = width > 2 or (width == 2 and any(cell.startswith("0") for cell in cells))
    return width if is_pattern and all(len(cell) == width for cell in cells) else 0


@dataclass(eq=False)
class Column:
    """A column as its distinct values and, for each row, a pointer into them (-1 if empty).

    Everything slow, such as parsing text, is then done per value and not per row.
    """

    values: list[Code | None]
    pointers: Ints
    order: tuple[Code, ...] | None = None  # of an ordered categorical

    @classmethod
    def of(cls, cells: pd.Series) -> Column:
        """Factorise a column of any type."""
        if isinstance(cells.dtype, pd.CategoricalDtype):
            values = [as_code(value) for value in cells.array.categories.tolist()]
            order = as_codes(values) if cells.dtype.ordered else None
            return cls(values, cells.array.codes, order)
        try:
            pointers, distinct = pd.factorize(cells.values)
        except TypeError:  # cells that hold lists or dicts
            pointers, distinct = pd.factorize(cells.astype(str).values)
        narrow = pointers.astype(np.int8) if len(distinct) < 128 else pointers
        return cls([as_code(value) for value in distinct], narrow)

    @cached_property
    def tally(self) -> dict[Code, int]:
        """How many rows have each code that occurs."""
        rows = np.bincount(self.pointers.astype(np.intp) + 1, minlength=len(self.values) + 1)
        tally: dict[Code, int] = {}
        for code, n in zip(self.values, rows[1:].tolist(), strict=True):
            if n and code is not None:
                tally[code] = tally.get(code, 0) + n
        return tally

    def without(self, missing: Iterable[Code], keep: Iterable[Code] = ()) -> Column:
        """Blank the missing codes, and words such as ``NA`` unless they are to be kept."""
        dropped, kept = set(map(code_key, missing)), set(map(code_key, keep))

        def is_answer(code: Code) -> bool:
            return code_key(code) not in dropped and (
                not means_empty(code) or code_key(code) in kept
            )

        values = [code if code is not None and is_answer(code) else None for code in self.values]
        if values == self.values:
            return self
        return Column(values, self.pointers, self.order and tuple(filter(is_answer, self.order)))

    def holds(self, codes: Collection[Code]) -> Bools:
        """Which rows have one of these codes."""
        return np.array([*(value in codes for value in self.values), False]).take(self.pointers)

    def first_row(self, code: Code) -> int:
        """The first row with this code, counting from 1."""
        return int(self.holds([code]).argmax()) + 1

    def sample(self, most: int) -> Floats:
        """The numbers of up to ``most`` evenly spread rows; NaN for text and empty cells."""
        table = [np.nan if code is None or isinstance(code, str) else code for code in self.values]
        step = -(-len(self.pointers) // most)
        return np.array([*table, np.nan], float).take(self.pointers[::step])

    def ranks(self, rank_of: Mapping[Code, int]) -> Ints:
        """Each row's rank, by `code_key`; -1 where it has none."""
        table = [-1 if code is None else rank_of.get(code_key(code), -1) for code in self.values]
        return np.array([*table, -1], dtype=np.int8).take(self.pointers)
