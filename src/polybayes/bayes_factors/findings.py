"""Verdicts, and the plain sentences that report them."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from polybayes.bayes_factors.advice import KEEP, UNRELATED, WEAK, Advice
from polybayes.bayes_factors.manifest import ManifestTable
from polybayes.bayes_factors.scalability import BENCHMARK
from polybayes.bayes_factors.settings import Settings
from polybayes.errors import listing
from polybayes.findings import CAUTION, Finding, Kind, number

SUPPORTED, INCONCLUSIVE, VIOLATED = "supported", "inconclusive", "violated"
BOUNDS = ("lower bound", "upper bound")
RETEST = (
    "Then test again, since each item is part of the score. A retest on the same people flatters, "
    "as the changes were fitted to their answers: confirm it on new ones."
)


def _about_direction(subject: str, count: int) -> str:
    items = f"Item {subject} runs" if count == 1 else f"Items {subject} run"
    return (
        f"{items} against the score, and `reverse` is probably needed; settle that first, since "
        "such items weaken the rest score of the others."
    )


WRONG_DIRECTION = Kind("wrong direction", "Score", "data", _about_direction)
NO_SCORE = Kind(
    "no score",
    "Score",
    "data",
    "Most people who answered {subject} have no manifest score because of missing answers; choose "
    "`score_items` that more people answered, or supply `score`.",
)
ONLY_BOUNDS = Kind(
    "only bounds",
    "Precision",
    "convergence",
    "Sampling missed its target for {count} of the Bayes factors ({subject}), so the table gives "
    "bounds for them; raise `max_iterations` or `min_group` to get estimates.",
)
RESPONSE_STYLE = Kind(
    "response style",
    "Response style",
    "items",
    "The flags of {subject} fade once people with {style} answers to the other items are left "
    "out. That looks like a response style, and not like bad items.",
    "Screen the people with {style} answers before you change any item for their sake.",
)
WEAK_ITEMS = Kind(
    "weak items",
    "Scalability",
    "items",
    f"Mokken's H is below {BENCHMARK} for {{subject}}; such an item orders people only weakly.",
)
SEVERAL_TRAITS = Kind(
    "several traits",
    "Scalability",
    "items",
    "Mokken's H is low for {count} of {total} items, so these may not be one scale.",
    "Find the scales before you drop any item, with pb.select_scales or the scales command.",
)


def judge(ln_bf: float, method: str, threshold: float) -> str:
    """Strong evidence either way. A bound can decide only on the side that it closes off."""
    if ln_bf >= threshold and method != "upper bound":
        return SUPPORTED
    return VIOLATED if ln_bf <= -threshold and method != "lower bound" else INCONCLUSIVE


def combine(verdicts: Sequence[str]) -> str:
    """The paper's rule (section 5.1): one violated step decides, while support takes them all."""
    if VIOLATED in verdicts:
        return VIOLATED
    return INCONCLUSIVE if INCONCLUSIVE in verdicts else SUPPORTED


def sampling_summary(table: pd.DataFrame, settings: Settings) -> str:
    """Whether the numbers can be trusted."""
    tested = table[table.method != "untestable"]
    sampled = tested[tested.method.isin(["gibbs", "importance"])]
    exact, bounds = tested[tested.method == "exact"], tested[tested.method.isin(BOUNDS)]
    sentences = []
    if tested.empty:
        sentences.append("No Bayes factor could be computed.")
    elif len(exact) == len(tested) and not exact.iterations.any():
        sentences.append(f"All {len(exact)} Bayes factors are exact, with no sampling error.")
    elif len(exact):
        replaced = int((exact.iterations > 0).sum())
        because = f", {replaced} because sampling fell short" if replaced else ""
        sentences.append(f"Of {len(tested)} Bayes factors, {len(exact)} are exact{because}.")
    if len(sampled):
        which = f"The other {len(sampled)}" if len(bounds) else f"All {len(sampled)}"
        sentences.append(
            f"{which} sampled Bayes factors reached their precision target: R-hat is at most "
            f"{sampled.r_hat.max():.3f}, the effective sample size at least "
            f"{sampled.ess.min():.0f} and the Monte Carlo error at most {sampled.mcse.max():.2f}."
        )
    if len(bounds):
        sentences.insert(0, _only_bounds(bounds).text)
    close = (sampled.ln_bf.abs() - settings.threshold).abs() < 2 * sampled.mcse
    if close.any():
        sentences.append(
            f"The verdict of {close.sum()} of them could change with the seed, being within two "
            "errors of the threshold."
        )
    return " ".join(sentences)


def items_summary(verdicts: pd.DataFrame) -> str:
    """Which items need attention."""
    total = len(verdicts)
    flagged = verdicts.index[verdicts.advice != ""].tolist()
    rest = verdicts[verdicts.advice == ""]
    supported = int((rest.verdict == SUPPORTED).sum())
    if flagged:
        verb = "needs" if len(flagged) == 1 else "need"
        opening = (
            f"{len(flagged)} of {number(total, 'item')} {verb} attention: {listing(flagged, 10)}."
        )
    else:
        opening = "No item shows strong evidence against monotonicity."
    parts = []
    if supported:
        parts.append(f"supports every step in all three forms for {number(supported, 'item')}")
    if len(rest) > supported:
        parts.append(f"leaves at least one step open for {number(len(rest) - supported, 'item')}")
    return f"{opening} The evidence {', and '.join(parts)}." if parts else opening


def cautions(tables: Sequence[ManifestTable], table: pd.DataFrame) -> Iterator[Finding]:
    """Reasons not to take the result as it stands."""
    if against := [t.item for t in tables if t.runs_against]:
        yield WRONG_DIRECTION.found(CAUTION, against, count=len(against))
    if thinned := [t.item for t in tables if 2 * t.counts.sum() < t.answered]:
        yield NO_SCORE.found(CAUTION, thinned)
    if len(bounds := table[table.method.isin(BOUNDS)]):
        yield _only_bounds(bounds)


def shared_patterns(advice: Mapping[str, Advice]) -> Iterator[Finding]:
    """What the advice on several items has in common."""
    for style in dict.fromkeys(own.style for own in advice.values() if own.style):
        items = [item for item, own in advice.items() if own.style == style]
        yield RESPONSE_STYLE.found(CAUTION, items, style=style)
    kinds = {item: own.finding.kind for item, own in advice.items()}
    low = [item for item, kind in kinds.items() if kind in (WEAK, UNRELATED)]
    if len(low) > max(len(advice) / 2, 2):
        yield SEVERAL_TRAITS.found(CAUTION, low, count=len(low), total=len(advice))
    elif weak := [item for item in low if kinds[item] is WEAK]:
        yield WEAK_ITEMS.found(CAUTION, weak)


def next_steps(
    table: pd.DataFrame, verdicts: pd.DataFrame, shared: Sequence[Finding], settings: Settings
) -> list[str]:
    """What to do, other than about the cautions and about each item."""
    steps = [finding.advice for finding in shared if finding.advice]
    if (verdicts.action != KEEP).any():
        steps.append(
            "Look at each flagged item's plot, then reverse, merge or drop as advised; in Python, "
            "`apply_advice` does that."
        )
        steps.append(RETEST)
    elif (verdicts.advice != "").any():
        steps.append(
            "No item needs changing on this evidence, but look at the flagged ones' plots."
        )
    untested = table[(table.method == "untestable") & table.category.notna()]
    if len(untested):
        steps.append(
            f"Some steps of {listing(untested['item'].unique().tolist())} were reached by too few "
            "people to be tested; that takes more respondents, or merging the rare categories."
        )
    if settings.min_group == 0 and (table.verdict == VIOLATED).any():
        steps.append(
            "With `min_group=0`, sparse score groups alone can flag a good item: confirm each flag "
            "with the default."
        )
    if steps:
        return steps
    if shared:
        return ["No item needs changing, but the weak ones add little to the scale."]
    if (verdicts.verdict == INCONCLUSIVE).any():
        return ["No item needs changing on this evidence; more respondents would sharpen it."]
    return ["No item needs changing: the scores can be treated as ordinal."]


def _only_bounds(bounds: pd.DataFrame) -> Finding:
    return ONLY_BOUNDS.found(CAUTION, bounds["item"].unique().tolist(), count=len(bounds))
