"""New answers, coded as a fit's own data were."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, Column, code_key, span
from polybayes.inputs.combining import recombined, require_same_sums, uncombined
from polybayes.inputs.encoding import UNSEEN, to_ranks
from polybayes.inputs.header import NoHeaderError
from polybayes.inputs.layout import Layout, Sheet, arrange, response_table
from polybayes.inputs.names import BINARY, REVERSED, find, match
from polybayes.inputs.scale import Scale
from polybayes.inputs.tables import Table


def table_like(data: Any, items: list[str], layout: Layout, **options: Any) -> Table:
    """New raw answers as a table. A file may lack a header if the earlier data had none."""
    try:
        return response_table(data, items, layout.roles, **options)
    except NoHeaderError:
        if layout.named or isinstance(data, io.TextIOBase):  # an open file is read only once
            raise
        return response_table(data, items, layout.roles, **options | {"header": False})


def arrange_like(
    data: Any, scales: Mapping[str, Scale], layout: Layout, skip_rows: Any = ()
) -> Sheet:
    """New raw answers, looked for where earlier ones were."""
    table = table_like(data, list(scales), layout)
    items = list(uncombined(scales, table.names))
    sheet = arrange(
        table, layout, items, find_id=table.from_file, strict=False, skip_rows=skip_rows
    )
    if sheet.layout.long and all(match(sheet.cells, items)):
        # Long data have no trace of an item that none of these respondents answered.
        hits = zip(items, match(items, list(sheet.cells)), strict=True)
        blank = pd.Series(index=sheet.index, dtype=float)
        sheet = replace(sheet, cells=sheet.cells | {item: blank for item, hit in hits if not hit})
    return sheet


def code_sheet(sheet: Sheet, scales: Mapping[str, Scale]) -> Ints:
    """The ranks of a table's answers. A column whose name has a mark is not recoded again."""
    wanted = uncombined(scales, list(sheet.cells))
    found = sheet.columns(find(wanted, list(sheet.cells), "The fit"))
    columns, tables = {}, {}
    for (item, scale), (name, column) in zip(wanted.items(), found.items(), strict=True):
        mark = sheet.marks.get(name, "")
        # Once recoded, a missing code such as 0 may be a real category.
        missing = set(scale.missing).difference(scale.categories if mark else ())
        columns[item] = column.without(missing, scale.codes)
        raw = scale.raw_ranks() | scale.joined_ranks()
        tables[item] = _ranks_of_marked(item, scale, mark) or raw
    return recombined(to_ranks(columns, tables, UNSEEN), list(wanted), scales)


def _ranks_of_marked(item: str, scale: Scale, mark: str) -> dict[Code, int] | None:
    """The ranks on a scale of answers that have been recoded as the mark says, if it is one."""
    if mark == BINARY:
        if scale.categories != (0, 1):
            raise InputError(
                f"Item '{item}' has been dichotomised, but the fit tells {span(scale.categories)} "
                "apart; score the answers as they were before."
            )
        return scale.category_ranks()
    return scale.code_ranks() | scale.joined_ranks() if mark == REVERSED else None


def recode(
    ranks: Ints, sources: Mapping[str, Scale], targets: Mapping[str, Scale]
) -> tuple[Ints, dict[str, Scale]]:
    """Finish the coding of answers that have been through some of it already."""
    columns, tables, scales = {}, {}, {}
    pairs = zip(targets.items(), sources.values(), strict=True)
    for pointers, ((item, target), source) in zip(ranks.T, pairs, strict=True):
        require_same_sums(item, source, target)
        tables[item], codes = _translate(item, source, target)
        columns[item] = Column(codes, pointers)
        # The result must remember a reversal that only these responses knew of.
        scales[item] = replace(
            target, mirror=target.mirror or source.mirror, precoded=source.precoded
        )
    return to_ranks(columns, tables, UNSEEN), scales


def _translate(
    item: str, source: Scale, target: Scale
) -> tuple[dict[Code, int], list[Code | None]]:
    """A table of the target's ranks, and the code to look up there for each source category."""
    if source.precoded and not source.is_merged:
        shown = list(source.categories)
        return _ranks_of_marked(item, target, source.mark) or target.ranks_for(shown), list(shown)
    if source.precoded and source.categories == target.categories:
        return target.category_ranks(), list(source.categories)
    # A few new respondents may not span the scale, so it is the fit's mirror that counts.
    from_raw = not source.precoded and bool(target.mirror or not source.mirror)
    table = target.raw_ranks() if from_raw else target.code_ranks()
    missing = set(map(code_key, target.missing))
    codes: list[Code | None] = []
    for group in source.groups:
        answers = [code for code in group if code_key(source.mirrored(code)) not in missing]
        lookups = [source.mirrored(code) if from_raw else code for code in answers]
        known = [code for code in lookups if code_key(code) in table]
        if len({table[code_key(code)] for code in known}) > 1 or 0 < len(answers) < len(group):
            raise InputError(
                f"These responses merge the codes {listing(group)} of item '{item}', which the "
                "fit tells apart; score the answers as they were before merging."
            )
        codes.append((known or lookups)[0] if lookups else None)
    return table, codes
