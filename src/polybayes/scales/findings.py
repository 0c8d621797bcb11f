"""What a scale analysis finds, as data: about each item, and about the scales."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from polybayes.bayes_factors.advice import (
    DROP,
    KEEP,
    MERGE,
    REVERSE,
    Advice,
    item_kind,
)
from polybayes.bayes_factors.diagnosis import LEAST_H
from polybayes.bayes_factors.findings import INCONCLUSIVE, NO_SCORE, items_summary
from polybayes.bayes_factors.scalability import BENCHMARK
from polybayes.errors import listing
from polybayes.findings import CAUTION, FINE, NOTE, PROBLEM, Finding, Kind, beside, number
from polybayes.scales.dependence import NEGATIVE, POSITIVE
from polybayes.scales.ordering import LEAST_HT, ItemOrdering

LEAST_RELIABILITY = 0.7
_MOST_STRAIGHT = 0.01  # the share of people

NO_SCALE = item_kind("no scale", "is in no scale")
NEAR_SCALE = item_kind(
    "near a scale", "fits no scale; it comes nearest to scale '{nearest}', with H = {h:z.2f}{turn}"
)
BARRED = item_kind(
    "barred",
    "fits no scale; its H of {h:.2f} with scale '{nearest}'{turn} may be chance, or it goes "
    "against one of that scale's items",
)
TURNED = item_kind("turned", "runs against scale '{scale}' (H = {h:.2f} once reversed){then}")
CURED = item_kind("cured", "{fault}; as it is, its H of {h:.2f} is too low for scale '{scale}'")
UNTESTED = item_kind("untested", "has H = {h:.2f}, but its categories' order could not be tested")

SCALES = Kind("scales", "Scales", "scales", "{summary}")
DIRECTION = Kind(
    "direction",
    "Direction",
    "items",
    "The checks and scores reverse {subject}. Answers show which items oppose each other, but not "
    "which end of a scale is the high one.",
    "Read the reversed items' wording, to learn what a high score means on each scale.",
)
RELIABLE = Kind("reliable", "Reliability", "scales", "Lambda-2 is {span}.")
UNRELIABLE = Kind(
    "unreliable",
    "Reliability",
    "scales",
    f"Lambda-2 is {{span}}, and below {LEAST_RELIABILITY} for scale {{subject}}.",
    "Do not judge individuals by a scale with low reliability; it needs more items.",
)
UNSCORED = Kind(
    "unscored",
    "Scores",
    "scales",
    "On scale {subject}, over a fifth of the people answered too few items to get a score.",
    "Lower `min_answered` only if the items that people skipped are as popular as the others.",
)
NOT_TESTABLE = Kind(
    "dependence untestable",
    "Local dependence",
    "dependence",
    "{count} of {pairs} could not be judged, which takes four items that were answered together.",
)
INDEPENDENT = Kind(
    "independent", "Local dependence", "dependence", "None of {pairs} is shown to be dependent."
)
DEPENDENT = Kind(
    "dependent",
    "Local dependence",
    "dependence",
    "{count} of {pairs} share more or less than their trait: {named}. Pairs that share more make "
    "H and reliability look better than they are.",
    "Read each dependent pair, and keep one of two items that ask the same thing.",
)
MONOTONICITY = Kind("monotonicity", "Monotonicity", "evidence", "{summary}")
ORDERING = Kind("ordering", "Item ordering", "ordering", "{summary}")
STRAIGHT_LINES = Kind(
    "straight lines",
    "Response style",
    "data",
    "{count:,} of {total:,} people ticked the same box for every item, though some items run "
    "against the others.",
    "Consider leaving out the people who ticked one box throughout.",
)
FEW_TESTED = Kind(
    "few tested",
    "Monotonicity",
    "evidence",
    "The test of {subject} uses fewer than half of those who answered, as it needs all of a "
    "scale's items.",
)
LEFT_OUT = Kind("left out", "Not checked", "data", "{check} is left out for scale {subject}. {why}")


def item_advice(item: str, place: pd.Series, tested: Advice | None, lower: float | None) -> Advice:
    """One action, from the item's place in the selection and its monotonicity test."""
    figures = {"h": place["H"], "nearest": place["nearest"], "scale": place["scale"]}
    if not place["scale"]:
        near = NEAR_SCALE if lower is None or place["H"] < lower else BARRED
        kind = near if place["nearest"] else NO_SCALE
        turn = " once reversed" if place["reversed"] and place["H"] >= LEAST_H else ""
        return Advice(DROP, kind.found(PROBLEM, [item], **figures, turn=turn))
    if place["reversed"] and not (tested and tested.action == DROP):
        then = (
            f"; in the reversed codes, it {tested.finding.text}"
            if tested and tested.needs_attention
            else ""
        )
        return Advice(REVERSE, TURNED.found(PROBLEM, [item], **figures, then=then))
    if tested and tested.action == MERGE and lower is not None and place["H"] < lower:
        fault = tested.finding.text
        return replace(tested, finding=CURED.found(PROBLEM, [item], **figures, fault=fault))
    return tested or Advice(KEEP, UNTESTED.found(NOTE, [item], **figures))


def about_scales(scales: pd.DataFrame, n_items: int, lower: float | None) -> Iterator[Finding]:
    """How strong and how reliable the scales are, once the advice is followed."""
    if scales.empty:
        bound = "" if lower is None else f" at a lower bound of {lower:g}"
        yield SCALES.found(PROBLEM, summary=f"No items form a scale{bound}.")
        return
    summary = f"The scales hold {scales['items'].sum()} of {number(n_items, 'item')}"
    if scales["H"].notna().any():
        summary += f", with H {_span(scales['H'], BENCHMARK)}. From 0.3 a scale counts as weak, "
        summary += "from 0.4 as medium and from 0.5 as strong"
    yield SCALES.found(FINE if (scales["H"] >= BENCHMARK).all() else CAUTION, summary=f"{summary}.")
    if len(thin := scales.index[scales["scored"] < 0.8 * scales["answered"]]):
        yield UNSCORED.found(CAUTION, thin)
    if "lambda2" in scales:
        low = scales.index[scales["lambda2"] < LEAST_RELIABILITY]
        kind, level = (UNRELIABLE, CAUTION) if len(low) else (RELIABLE, FINE)
        yield kind.found(level, low, span=_span(scales["lambda2"], LEAST_RELIABILITY))


def about_monotonicity(verdicts: pd.DataFrame) -> Finding:
    """Which items have categories out of order."""
    if (verdicts["advice"] != "").any():
        level = CAUTION
    else:
        level = NOTE if (verdicts["verdict"] == INCONCLUSIVE).all() else FINE
    return MONOTONICITY.found(level, summary=items_summary(verdicts))


def about_test(cautions: Iterable[Finding]) -> Iterator[Finding]:
    """The test's cautions, without advice on arguments that a scale analysis lacks."""
    for caution in cautions:
        yield replace(caution, kind=FEW_TESTED) if caution.kind is NO_SCORE else caution


def about_dependence(table: pd.DataFrame) -> Iterator[Finding]:
    """Which pairs are dependent, and how many could not be judged."""
    if (untestable := table["dependence"] == "untestable").any():
        yield NOT_TESTABLE.found(
            NOTE, count=f"{untestable.sum():,}", pairs=number(len(table), "pair")
        )
    table = table[~untestable]
    flagged = table[table["dependence"].isin([POSITIVE, NEGATIVE])]
    pairs = number(len(table), "pair")
    if len(flagged):
        worst = flagged["excess"].abs().sort_values(ascending=False).index[:5]
        named = "; ".join(listing(pair[-2:]) for pair in worst)
        more = f"; and {len(flagged) - 5} more" if len(flagged) > 5 else ""
        yield DEPENDENT.found(CAUTION, count=len(flagged), pairs=pairs, named=named + more)
    elif len(table):
        yield INDEPENDENT.found(FINE, pairs=pairs)


def about_ordering(ordering: ItemOrdering) -> Finding:
    """Whether the items can be ranked in one way for everybody."""
    scales, crossing = ordering.scales, len(ordering.flagged)
    pairs = number(len(ordering.pairs), "pair")
    summary = f"Of {pairs}, {crossing or 'none'} {'is' if crossing < 2 else 'are'} shown to cross"
    if undecided := int(scales["inconclusive"].sum()):
        summary += f" and {undecided:,} left open"
    if scales["HT"].notna().any():
        summary += f"; HT is {_span(scales['HT'], LEAST_HT)}"
    if crossing or undecided or not (scales["HT"] >= LEAST_HT).all():
        return ORDERING.found(NOTE, summary=f"{summary}. That matters for ranking items only.")
    return ORDERING.found(FINE, summary=f"{summary}.")


def about_data(
    placement: pd.DataFrame, people: Mapping[str, int], left_out: Sequence[Sequence[str]]
) -> Iterator[Finding]:
    """Reversals, straight lines, and the checks that could not be made."""
    if len(turned := placement.index[placement["reversed"] & (placement["scale"] != "")]):
        yield DIRECTION.found(NOTE, turned)
        if people["straight"] > _MOST_STRAIGHT * people["respondents"] and len(placement) >= 10:
            count, total = people["straight"], people["respondents"]
            yield STRAIGHT_LINES.found(CAUTION, count=count, total=total)
    scales: dict[tuple[str, str], dict[str, None]] = {}
    for check, scale, why in left_out:
        scales.setdefault((check, why.replace(f"The scale '{scale}'", "It")), {})[scale] = None
    for (check, why), names in scales.items():
        yield LEFT_OUT.found(CAUTION, names, check=check, why=why)


def _span(values: pd.Series, bound: float) -> str:
    ends = dict.fromkeys([beside(values.min(), bound), beside(values.max(), bound)])
    return " to ".join(ends)
