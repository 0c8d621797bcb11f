"""New answers, coded as a fit's own data were."""

from dataclasses import replace
from typing import Any

import pandas as pd

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, Column, code_key
from polybayes.inputs.coding import Coding
from polybayes.inputs.encoding import to_ranks
from polybayes.inputs.layout import arrange, as_frame
from polybayes.inputs.marks import recoded_columns
from polybayes.inputs.names import find, match
from polybayes.inputs.responses import Responses
from polybayes.inputs.scale import Scale
from polybayes.inputs.tables import is_file

_UNSEEN = "the fit never saw"


def apply_coding(coding: Coding, data: Any) -> Responses:
    """See `Coding.apply`."""
    if isinstance(data, Responses):
        return _recode(coding, data)
    frame = as_frame(data, coding.items)
    sheet = arrange(frame, coding.layout, coding.items, find_id=is_file(data), strict=False)
    if sheet.layout.long and all(match(sheet.cells, coding.items)):
        # Long data have no trace of an item that none of these respondents answered.
        hits = zip(coding.items, match(coding.items, list(sheet.cells)), strict=True)
        blank = pd.Series(index=sheet.index, dtype=float)
        sheet = replace(sheet, cells=sheet.cells | {item: blank for item, hit in hits if not hit})
    names = find(coding.items, list(sheet.cells), "The fit")
    recoded = recoded_columns(frame, [item for item, s in coding.scales.items() if s.is_recoded])
    columns, tables = {}, {}
    for item, column in zip(coding.items, sheet.columns(names).values(), strict=True):
        scale = coding.scales[item]
        if item in recoded:
            columns[item], tables[item] = column, scale.ranks_for(column.tally)
        else:
            columns[item], tables[item] = (
                column.without(scale.missing, scale.codes),
                scale.raw_ranks(),
            )
    ranks = to_ranks(columns, tables, _UNSEEN)
    return Responses(ranks, sheet.index, sheet.counts, replace(coding, layout=sheet.layout))


def _recode(coding: Coding, responses: Responses) -> Responses:
    """Finish the coding of responses that have been through some of it already."""
    responses = responses.select(find(coding.items, responses.items, "The fit"))
    if responses.items == coding.items and responses.coding.scales == coding.scales:
        return responses
    columns, tables, scales = {}, {}, {}
    pairs = zip(coding.scales.items(), responses.coding.scales.values(), strict=True)
    for pointers, ((item, target), source) in zip(responses.ranks.T, pairs, strict=True):
        tables[item], codes = _translate(item, source, target)
        columns[item] = Column(codes, pointers)
        # The result must remember a reversal that only these responses knew of.
        scales[item] = replace(
            target, mirror=target.mirror or source.mirror, precoded=source.precoded
        )
    ranks = to_ranks(columns, tables, _UNSEEN)
    return replace(responses, ranks=ranks, coding=replace(responses.coding, scales=scales))


def _translate(
    item: str, source: Scale, target: Scale
) -> tuple[dict[Code, int], list[Code | None]]:
    """A table of the target's ranks, and the code to look up there for each source category."""
    if source.precoded and not source.is_merged:
        return target.ranks_for(source.categories), list(source.categories)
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
