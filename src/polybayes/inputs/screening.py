"""What the codes that occur say about a scale that nobody declared."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import UNCALCULATED, Code, Column, numbers, quoted, span
from polybayes.inputs.order import negative_strays
from polybayes.limits import MAX_CATEGORIES, require_within

type Tally = Mapping[Code, int]

_MISSING_STYLE = re.compile(r"[789]|([5-9])\1+|9+[0-8]")  # 7, 8, 9, 77, 99, 998, ...
_SPREADSHEET_ERROR = re.compile(r"#[^\W\d][\w/]*[!?]")  # #REF!, #BEZUG!, #DIV/0!, #NAME?
# With this many answers in its last category and none beyond, a scale evidently ends there.
_WELL_USED = 20


def require_numeric_scales(columns: Mapping[str, Column]) -> None:
    """Refuse text without an order, too many categories, and codes that may mean 'missing'."""
    for item, column in columns.items():
        text = [code for code in column.tally if isinstance(code, str)]
        if errors := [code for code in text if _SPREADSHEET_ERROR.fullmatch(code)]:
            fault = "a formula without a stored value" if UNCALCULATED in errors else "an error"
            raise InputError(
                f"Item '{item}' has {fault} in place of an answer (first in row "
                f"{column.first_row(errors[0])}); correct and save the workbook, or read the "
                f"responses with `missing={errors}` if it means no answer."
            )
        if text and len(text) < len(column.tally):
            raise InputError(
                f"Item '{item}' has the text {quoted(text)} among its numbers (first in row "
                f"{column.first_row(text[0])}); correct it, or add it to `missing`."
            )
        if text:
            raise InputError(
                f"Column '{item}' has text answers ({quoted(text, 4)}); give their order from "
                "lowest to highest as `categories`, or leave it out with `ignore` or `items`."
            )
        require_within(len(column.tally), MAX_CATEGORIES, "categories", f"Item '{item}'")
        fractions = [code for code in numbers(column.tally) if not isinstance(code, int)]
        if len(fractions) == 1 and len(column.tally) > 2 and 4 * fractions[0] % 1:
            raise InputError(
                f"Item '{item}' has {fractions[0]} among its whole numbers (first in row "
                f"{column.first_row(fractions[0])}); remove it if it is a mean or an imputed "
                "value, or give `categories` if it is a real score."
            )
    pooled: Counter[Code] = Counter()
    for column in columns.values():
        pooled.update(column.tally)
    everywhere = _strays(pooled, alone=False) | negative_strays(columns.values(), pooled)
    _require_no_labels(columns, everywhere)
    rest = numbers(pooled.keys() - everywhere)
    for item, column in columns.items():
        strays = _strays(column.tally, alone=True) | everywhere.intersection(column.tally)
        own = numbers(column.tally.keys() - strays)
        # Among items that are scored in points, one may well be worth 0 or 9.
        is_points = own == [0] and len(strays) == 1
        if strays and not (is_points and (not _is_run(rest) or strays <= {2, 3, 4, 5, 6})):
            codes = numbers(strays)
            raise InputError(
                f"Item '{item}' has the code {listing(codes)} (first in row "
                f"{column.first_row(codes[0])}) apart from its scale "
                f"({span(own if len(own) > 1 else rest)}); give `missing={codes}` if it means no "
                "answer, or `categories` if it is a real score."
            )


def _require_no_labels(columns: Mapping[str, Column], strays: set[Code]) -> None:
    """Ask about two-digit codes in clusters, such as 10, 11, 20 and 70, which are no scores."""
    own = {item: numbers(column.tally) for item, column in columns.items()}
    items = [
        item
        for item, codes in own.items()
        if codes and all(isinstance(code, int) and 10 <= code <= 99 for code in codes)
    ]
    codes = numbers({code for item in items for code in own[item]})
    # Above a run of codes, a lone 99 is a missing code, which has its own question.
    kept = [code for code in codes if code not in strays or code < 80]
    steps = [high - low for low, high in pairwise(kept)]
    answers = sum(sum(columns[item].tally.values()) for item in items)
    if steps and max(steps) >= max(5 * min(steps), 8) and answers >= 5 * len(codes):
        raise InputError(
            f"Item '{items[0]}' has two-digit codes in clusters ({span(codes)}), which need not "
            "rise with the score; read the responses with `categories` from lowest to highest, "
            "as in `categories=[[70, 79], [10, 11], [20]]`, and `missing` for the others."
        )


def _is_run(codes: list[float]) -> bool:
    return all(high - low == 1 for low, high in pairwise(codes))


def _strays(tally: Tally, alone: bool) -> set[Code]:
    """Codes that stand apart from the rest, in one item ``alone`` or over all items.

    One item of a points-scored test may have wide gaps, so alone it needs more evidence.
    """
    codes = numbers(tally)
    if len(codes) < 3:
        return set()
    rare = max(1, sum(tally.values()) // 200)
    strays: set[Code] = set()
    for side in (codes[::-1], codes):
        side = [code for code in side if code not in strays]
        for cut in range(2, len(side)):
            body, tail = side[:cut], side[cut:]
            # The other end may have strays of its own, which say nothing about the step.
            steps = [abs(b - a) for a, b in pairwise(body) if min(a, b) > -7] or [math.inf]
            gap, evident = abs(tail[0] - body[-1]), tally[body[-1]] >= _WELL_USED
            outwards = abs(tail[0]) > abs(body[-1])
            if side[0] > side[-1]:
                steps = steps[-1:]
            if not outwards or gap <= max(steps) or (alone and not evident):
                continue
            styled = all(_MISSING_STYLE.fullmatch(str(abs(code))) for code in tail)
            is_far = gap > max(4, 2 * sum(steps)) or (evident and max(steps) == 1 and gap >= 3)
            mistyped = is_far and all(tally[code] <= rare for code in tail)
            if (styled and gap >= (2 if evident and not alone else 3)) or (mistyped and not alone):
                strays.update(tail)
                break
    # A scale that goes below zero is symmetric; -1 under 0-3 is a missing code.
    kept = [code for code in codes if code not in strays]
    negative = [code for code in kept if code < 0]
    others = kept[len(negative) :]
    if not alone and negative and len(others) > 1 and _is_run(others):
        excess = others[-1] + negative[0]
        if negative[-1] <= -1 and excess >= (1 if tally[others[-1]] >= _WELL_USED else 2):
            strays.update(negative)
    return strays


def response_scales(
    tallies: Mapping[str, Tally], items: Collection[str], reverse: Collection[str] = ()
) -> dict[str, list[float]]:
    """The codes that each of ``items`` could have taken, judged by all the items' tallies.

    Items are taken to share one scale, unless some evidently have their own: several items
    with the same codes and well-used ends, or a well-used 0/1 item.
    """
    sharing: dict[frozenset[float], list[str]] = {}
    for item, tally in tallies.items():
        if codes := frozenset(numbers(tally)):
            sharing.setdefault(codes, []).append(item)

    def is_evident(codes: frozenset[float]) -> bool:
        members = sharing[codes]
        answers = sum(sum(tallies[item].values()) for item in members)
        ends = [min(tallies[item][min(codes)], tallies[item][max(codes)]) for item in members]
        # In a small sample, several items lack a rare category by chance: that is no evidence,
        # unless most of the test is scored right or wrong.
        mostly_binary = len(codes) == 2 and 2 * len(members) > len(tallies)
        well_used = (sum if mostly_binary else max)(ends) >= _WELL_USED
        # Reversed items lean the same way, so two of them may miss the same end.
        several = len(members) > 2 or (len(members) == 2 and not set(members) <= set(reverse))
        common = len(codes) > 1 and sum(ends) >= 0.05 * answers
        return well_used and common and (several or codes == {0, 1})

    evident = sorted(filter(is_evident, sharing), key=len)
    unsettled = frozenset().union(*(codes for codes in sharing if codes not in evident))
    scales = {}
    for item in items:
        own = frozenset(numbers(tallies[item]))
        scale = next((codes for codes in evident if own <= codes), None)
        if scale is None:
            # Among scales that reach at least as far, the item may have a code that they lack.
            wider = [codes for codes in evident if min(codes) <= min(own) <= max(own) <= max(codes)]
            scale = own.union(unsettled, *wider[:1])
        scales[item] = sorted(scale)
    return scales


def symmetric(codes: list[float]) -> tuple[Code, ...]:
    """Complete a scale so that mirroring by position is ``lowest + highest - code``."""
    if len(codes) > 1 and all(isinstance(code, int) for code in codes):
        low, high = int(codes[0]), int(codes[-1])
        step = math.gcd(*(int(code) - low for code in codes))
        if (high - low) // step < MAX_CATEGORIES:
            return tuple(range(low, high + 1, step))
    images = (round(codes[0] + codes[-1] - code, 9) for code in codes)
    return tuple(sorted({*codes, *(int(x) if x == int(x) else x for x in images)}))
