"""Raw columns to ranks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import (
    Code,
    Column,
    as_codes,
    code_key,
    declared_codes,
    numbers,
    quoted,
    span,
)
from polybayes.inputs.columns import COUNT_NAMES, find_items
from polybayes.inputs.layout import Sheet
from polybayes.inputs.names import BINARY, as_list, by_item, find, key
from polybayes.inputs.order import require_labels_in_order
from polybayes.inputs.rows import require_respondents
from polybayes.inputs.scale import Scale
from polybayes.inputs.screening import require_numeric_scales, response_scales, symmetric

UNSEEN = "the fit never saw"  # why `to_ranks` refuses a new respondent's code


def encode(
    sheet: Sheet,
    items: Sequence[str] | None,
    categories: Any = None,
    missing: Any = None,
    reverse: Any = None,
    ignore: Any = None,
    trust_ids: bool = False,
) -> tuple[Ints, dict[str, Scale]]:
    """Work out each item's scale and code the answers. Without ``items``, find those too."""
    names = list(sheet.cells)
    mirrored = find(reverse, names, "`reverse`")
    if twice := [item for item in mirrored if item in sheet.marks]:
        raise InputError(
            f"`to_frame()` has already recoded {listing(twice)}, as the column's name says; "
            "drop it from `reverse`."
        )
    ignored = set(find(ignore, names, "`ignore`", "column"))
    candidates = [name for name in (names if items is None else items) if name not in ignored]
    if not candidates:
        raise InputError("The responses have no item to analyse.")
    stated = {
        item: [as_codes(as_list(category)) for category in listed]
        for item, listed in by_item("categories", categories, candidates, names).items()
    }
    blanks = {i: as_codes(v) for i, v in by_item("missing", missing, candidates, names).items()}
    columns = {
        item: column.without(blanks.get(item, ()), sum(stated.get(item, [column.order or ()]), ()))
        for item, column in sheet.columns(candidates).items()
    }
    if sheet.row_numbers is not None:
        declared = {code for groups in stated.values() for group in groups for code in group}
        declared.update(code for column in columns.values() for code in column.order or ())
        require_respondents(columns, declared, sheet.index, sheet.row_numbers, trust_ids)
    if items is None:
        named = {*mirrored, *sheet.marks, *(stated if isinstance(categories, Mapping) else ())}
        columns = {item: columns[item] for item in find_items(columns, named)}

    scales = {}
    for item, column in columns.items():
        blank = blanks.get(item, ())
        if item in stated or len(column.order or ()) > 1:
            scales[item] = _declared(item, stated.get(item, list(zip(column.order or ()))), blank)
        else:
            scales[item] = Scale.of(numbers(column.tally), missing=blank)
    undeclared = {item: columns[item] for item in scales if not scales[item].declared}
    require_numeric_scales(undeclared)
    require_labels_in_order(undeclared, sheet.table.labels)
    _require_known_order({i: c for i, c in undeclared.items() if i in sheet.table.lost_order})

    marks = {item: mark for item, mark in sheet.marks.items() if item in scales}
    done = [item for item, mark in marks.items() if mark != BINARY]
    flipped = _reversed(scales, columns, [*(item for item in mirrored if item in scales), *done])
    for item, mark in marks.items():
        # Their answers stay as they are, but raw ones that are scored later need the mirror.
        mirror = flipped.pop(item, scales[item]).mirror
        scales[item] = replace(scales[item], mirror=mirror, precoded=True, binary=mark == BINARY)
    scales |= flipped

    tables = {i: s.code_ranks() if i in marks else s.raw_ranks() for i, s in scales.items()}
    ranks = to_ranks(columns, tables, "`categories` does not list")
    if sheet.layout.count is None:
        _require_no_counts(sheet, [n for n in names if n not in scales and n not in ignored], ranks)
    return ranks, scales


def _declared(item: str, groups: Iterable[Sequence[Code]], missing: tuple[Code, ...]) -> Scale:
    """The scale that the user states, in which several codes may share a category."""
    blank = set(map(code_key, missing))
    kept = [tuple(code for code in group if code_key(code) not in blank) for group in groups]
    kept = [group for group in kept if group]
    declared_codes(item, sum(kept, ()))
    labels = declared_codes(item, (group[0] for group in kept))
    return Scale(tuple(kept), labels, missing=missing, declared=True)


def _require_known_order(columns: Mapping[str, Column]) -> None:
    if columns:
        codes = numbers({code for column in columns.values() for code in column.tally})
        raise InputError(
            f"Item {listing(columns, 2)} had ordered categories when saved, but Parquet keeps no "
            f"order of numbers; read the responses with `categories={codes}` or "
            f"`categories={codes[::-1]}`, whichever runs from lowest to highest."
        )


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
            flipped = replace(scale, mirror=scale.codes)
            groups = tuple(tuple(map(flipped.mirrored, g[::-1])) for g in scale.groups[::-1])
            mirrored[item] = replace(flipped, groups=groups, categories=tuple(g[0] for g in groups))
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
                    f"responses with `count='{name}'` if it does, or with `ignore='{name}'` if not."
                )


def to_ranks(
    columns: Mapping[str, Column], tables: Mapping[str, Mapping[Code, int]], reason: str
) -> Ints:
    """Look every answer up in its item's table, and refuse one that is not there."""
    for item, column in columns.items():
        if unknown := [code for code in column.tally if code_key(code) not in tables[item]]:
            raise InputError(
                f"Item '{item}' has the code {quoted(unknown)} (first in row "
                f"{column.first_row(unknown[0])}), which {reason} "
                f"({span(numbers(tables[item]) or list(tables[item]))}); "
                "add it to `missing` if it means no answer, or else to `categories`."
            )
    by_column = np.array([column.ranks(tables[item]) for item, column in columns.items()])
    return np.ascontiguousarray(by_column.T)
