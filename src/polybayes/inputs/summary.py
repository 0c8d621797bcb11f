"""What was understood of some responses, in words."""

import sys
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from polybayes.arrays import Ints
from polybayes.display import print_safely
from polybayes.errors import listing
from polybayes.inputs.codes import span
from polybayes.inputs.layout import Layout
from polybayes.inputs.scale import Scale

_MOST_LINES = 6


def say(text: str) -> None:
    """Tell the user what was read."""
    print_safely(text, sys.stdout)


def as_text(headline: str, lines: Iterable[tuple[str, str]]) -> str:
    """A headline above its labelled lines."""
    return "\n".join([headline, *(f"  {label:<11} {text}" for label, text in lines)])


def describe(
    ranks: Ints, counts: Ints, by_item: Mapping[str, Scale], layout: Layout, ignored: Sequence[str]
) -> tuple[str, list[tuple[str, str]]]:
    """A headline, and labelled lines on categories, missing answers and recoding."""
    items, n = list(by_item), int(counts.sum())
    headline = f"{counted(n, 'respondent')}, {counted(len(items), 'item')}"
    lines = []
    if layout.id is not None:
        lines.append(("Ids", f"column '{layout.id}'" if layout.id else "row names"))
    if layout.count is not None:
        lines.append(("Counts", f"column '{layout.count}', {counted(len(counts), 'row')}"))
    scales = by_item.items()
    lines += _grouped("Categories", ((span(s.categories), item) for item, s in scales), len(scales))

    gaps = ranks < 0
    per_row = gaps.sum(axis=1)
    absent = int(per_row @ counts)
    missing = "none"
    if absent:
        missing = f"{counted(absent, 'answer')} ({absent / (n * len(scales)):.1%})"
    if codes := dict.fromkeys(code for _, scale in scales for code in scale.missing):
        missing += f"; coded {listing(codes)}"
    if silent := int(counts[per_row == len(scales)].sum()):
        missing += f"; {counted(silent, 'row')} without any answer, kept"
    lines.append(("Missing", missing))

    lines += _grouped("Reversed", ((f"on {span(s.mirror)}", i) for i, s in scales if s.mirror))
    merges = (
        (f"{span(group)} as {label}", item)
        for item, scale in scales
        for group, label in zip(scale.groups, scale.categories, strict=True)
        if group != (label,)
    )
    lines += _grouped("Merged", merges, len(scales))
    for item, scale in scales:
        if scale.parts:
            lines.append(("Combined", f"{item}, the sum of {listing(dict(scale.parts))}"))
    top = ranks.max(axis=0, initial=-1)
    same = ((ranks == top) | gaps).all(axis=0)
    for label, which in [("Empty", top < 0), ("Constant", same & (top >= 0))]:
        if which.any():
            lines.append((label, listing(items[j] for j in np.flatnonzero(which))))
    if ignored:
        lines.append(("Left out", listing(ignored, 12)))
    return headline, lines


def counted(n: int, noun: str) -> str:
    """A number with its noun: ``1 item``, ``2,000 items``."""
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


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
