"""What was understood of some responses, in words."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from polybayes.errors import listing
from polybayes.inputs.codes import span

if TYPE_CHECKING:
    from polybayes.inputs.responses import Responses

_MOST_LINES = 6


def describe(responses: "Responses") -> tuple[str, list[tuple[str, str]]]:
    """A headline, and labelled lines on categories, missing answers and recoding."""
    coding, counts, n = responses.coding, responses.counts, responses.n_respondents
    headline = f"{_number(n, 'respondent')}, {_number(len(responses.items), 'item')}"
    lines = []
    if coding.layout.id is not None:
        lines.append(("Ids", f"column '{coding.layout.id}'" if coding.layout.id else "row names"))
    if coding.layout.count is not None:
        lines.append(("Counts", f"column '{coding.layout.count}', {_number(len(counts), 'row')}"))
    scales = coding.scales.items()
    lines += _grouped("Categories", ((span(s.categories), item) for item, s in scales), len(scales))

    gaps = responses.ranks < 0
    per_row = gaps.sum(axis=1)
    absent = int(per_row @ counts)
    missing = "none"
    if absent:
        missing = f"{_number(absent, 'answer')} ({absent / (n * len(scales)):.1%})"
    if codes := dict.fromkeys(code for _, scale in scales for code in scale.missing):
        missing += f"; coded {listing(codes)}"
    if silent := int(counts[per_row == len(scales)].sum()):
        missing += f"; {_number(silent, 'row')} without any answer, kept"
    lines.append(("Missing", missing))

    lines += _grouped("Reversed", ((f"on {span(s.mirror)}", i) for i, s in scales if s.mirror))
    merges = (
        (f"{span(group)} as {label}", item)
        for item, scale in scales
        for group, label in zip(scale.groups, scale.categories, strict=True)
        if group != (label,)
    )
    lines += _grouped("Merged", merges, len(scales))
    top = responses.ranks.max(axis=0, initial=-1)
    same = ((responses.ranks == top) | gaps).all(axis=0)
    for label, which in [("Empty", top < 0), ("Constant", same & (top >= 0))]:
        if which.any():
            lines.append((label, listing(responses.items[j] for j in np.flatnonzero(which))))
    if coding.ignored:
        lines.append(("Left out", listing(coding.ignored, 12)))
    return headline, lines


def _number(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _grouped(label: str, facts: Iterable[tuple[str, str]], total: int = 0) -> list[tuple[str, str]]:
    """One line per fact, with the items for which it holds."""
    items: dict[str, list[str]] = {}
    for fact, item in facts:
        items.setdefault(fact, []).append(item)
    texts = [
        f"{fact} ({'all items' if len(names) == total else listing(names, 6)})"
        for fact, names in items.items()
    ]
    if len(texts) > _MOST_LINES + 1:
        texts[_MOST_LINES:] = [f"and {len(texts) - _MOST_LINES} more"]
    return [("" if position else label, text) for position, text in enumerate(texts)]
