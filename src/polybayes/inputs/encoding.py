"""Raw columns to ranks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, Column, as_codes, code_key, declared_codes, numbers, span
from polybayes.inputs.coding import Coding
from polybayes.inputs.columns import COUNT_NAMES, find_items
from polybayes.inputs.layout import Sheet
from polybayes.inputs.names import by_item, find, key
from polybayes.inputs.scale import Scale
from polybayes.inputs.screening import require_numeric_scales, response_scales, symmetric


def encode(
    sheet: Sheet,
    items: Sequence[str] | None,
    categories: Any = None,
    missing: Any = None,
    reverse: Any = None,
    ignore: Any = None,
) -> tuple[Ints, Coding]:
    """Work out each item's scale and code the answers. Without ``items``, find those too."""
    names = list(sheet.cells)
    mirrored = find(reverse, names, "`reverse`")
    ignored = set(find(ignore, names, "`ignore`", "column"))
    candidates = [name for name in (names if items is None else items) if name not in ignored]
    if not candidates:
        raise InputError("The responses have no item to analyse.")
    stated = by_item("categories", categories, candidates, names)
    blanks = {i: as_codes(v) for i, v in by_item("missing", missing, candidates, names).items()}
    columns = {
        item: column.without(blanks.get(item, ()), as_codes(stated.get(item, column.order or ())))
        for item, column in sheet.columns(candidates).items()
    }
    if items is None:
        named = {*mirrored, *(stated if isinstance(categories, Mapping) else ())}
        columns = {item: columns[item] for item in find_items(columns, named)}

    scales = {}
    for item, column in columns.items():
        blank = blanks.get(item, ())
        if item in stated or len(column.order or ()) > 1:
            codes = as_codes(stated.get(item, column.order or ()))
            codes = declared_codes(
                item, (c for c in codes if code_key(c) not in map(code_key, blank))
            )
            scales[item] = Scale.of(codes, missing=blank, declared=True)
        else:
            scales[item] = Scale.of(numbers(column.tally), missing=blank)
    require_numeric_scales({item: columns[item] for item in scales if not scales[item].declared})
    scales |= _reversed(scales, columns, [item for item in mirrored if item in scales])

    scales |= {i: replace(scales[i], precoded=True) for i in sheet.recoded if i in scales}

    tables = {item: scale.raw_ranks() for item, scale in scales.items()}
    ranks = to_ranks(columns, tables, "`categories` does not list")
    unused = tuple(name for name in names if name not in scales)
    if sheet.layout.count is None:
        _require_no_counts(sheet, [name for name in unused if name not in ignored], ranks)
    return ranks, Coding(scales, sheet.layout, unused)


def _reversed(
    scales: Mapping[str, Scale], columns: Mapping[str, Column], items: Sequence[str]
) -> dict[str, Scale]:
    """Mirror items on their declared scale, or else on the one that they share with others."""
    if not items:
        return {}
    tallies = {
        item: dict.fromkeys(scale.codes, 0) | columns[item].tally for item, scale in scales.items()
    }
    shared = response_scales(tallies, [item for item in items if tallies[item]], items)
    mirrored = {}
    for item in items:
        scale = scales[item]
        if scale.declared:
            mirrored[item] = replace(scale, mirror=scale.codes)
        elif item in shared:
            flipped = replace(scale, mirror=symmetric(shared[item]))
            codes = numbers(map(flipped.mirrored, scale.codes))
            mirrored[item] = Scale.of(codes, mirror=flipped.mirror, missing=scale.missing)
    return mirrored


def _require_no_counts(sheet: Sheet, unused: Iterable[str], ranks: Ints) -> None:
    """Refuse to treat a table of patterns and frequencies as one respondent per row."""
    for name in unused:
        if key(name) in COUNT_NAMES:
            values = Column.of(sheet.cells[name]).tally
            whole = all(isinstance(value, int) for value in values) and not set(values) <= {1}
            if whole and (key(name) != "n" or not pd.DataFrame(ranks).duplicated().any()):
                raise InputError(
                    f"Column '{name}' seems to count the respondents with each pattern; read the "
                    f"responses with count='{name}' if it does, or with ignore='{name}' if not."
                )


def to_ranks(
    columns: Mapping[str, Column], tables: Mapping[str, Mapping[Code, int]], reason: str
) -> Ints:
    """Look every answer up in its item's table, and refuse one that is not there."""
    for item, column in columns.items():
        if unknown := [code for code in column.tally if code_key(code) not in tables[item]]:
            raise InputError(
                f"Item '{item}' has the code {listing(unknown, 3)} (first in row "
                f"{column.first_row(unknown[0])}), which {reason} "
                f"({span(numbers(tables[item]) or list(tables[item]))}); "
                "add it to `missing` if it means no answer, or else to `categories`."
            )
    by_column = np.array([column.ranks(tables[item]) for item, column in columns.items()])
    return np.ascontiguousarray(by_column.T)
