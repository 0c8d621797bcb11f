"""Raw columns to ranks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, Column, as_codes, code_key, declared_codes, numbers, span
from polybayes.inputs.coding import Coding
from polybayes.inputs.layout import Sheet
from polybayes.inputs.names import by_item, find
from polybayes.inputs.scale import Scale
from polybayes.inputs.screening import mirror_scale


def encode(
    sheet: Sheet,
    items: Sequence[str] | None,
    categories: Any = None,
    missing: Any = None,
    reverse: Any = None,
) -> tuple[Ints, Coding]:
    """Work out each item's scale and code the answers. Without ``items``, find those too."""
    names = list(sheet.cells)
    candidates = names if items is None else items
    stated = by_item("categories", categories, candidates, names)
    blanks = {i: as_codes(v) for i, v in by_item("missing", missing, candidates, names).items()}
    declared = {item: declared_codes(item, codes) for item, codes in stated.items()}
    columns = {
        item: column.without(blanks.get(item, ()), declared.get(item) or column.order or ())
        for item, column in sheet.columns(candidates).items()
    }
    mirrored = find(reverse, names, "`reverse`")
    scales = {}
    for item, column in columns.items():
        codes = declared.get(item) or column.order
        mirror = (codes or mirror_scale(item, columns, mirrored)) if item in mirrored else ()
        flip = Scale.of((), mirror=mirror).mirrored
        scales[item] = Scale.of(
            codes or numbers(map(flip, column.tally)),
            mirror=mirror,
            missing=blanks.get(item, ()),
            declared=bool(codes),
        )
    tables = {item: scale.raw_ranks() for item, scale in scales.items()}
    ignored = tuple(name for name in names if name not in scales)
    return to_ranks(columns, tables, "`categories` does not list"), Coding(
        scales, sheet.layout, ignored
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
