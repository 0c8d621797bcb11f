"""Verdicts, and the plain sentences that report them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from polybayes.bayes_factors.manifest import ManifestTable
from polybayes.bayes_factors.settings import Settings
from polybayes.errors import listing
from polybayes.findings import CAUTION, ITEMS, PROBLEM, Finding, Kind, number

SUPPORTED, INCONCLUSIVE, VIOLATED = "supported", "inconclusive", "violated"
BOUNDS = ("lower bound", "upper bound")


def _about_merging(ln_bf: float, runs: list[list[object]], **_: Any) -> str:
    merges = ", and also ".join(listing(run, 99) for run in runs)
    return f"has categories out of order (ln BF {ln_bf:.1f}): consider merging categories {merges}"


def _about_direction(subject: str, count: int) -> str:
    items = f"Item {subject} runs" if count == 1 else f"Items {subject} run"
    return (
        f"{items} against the score, and `reverse` is probably needed; settle that first, since "
        "such items weaken the rest score of the others."
    )


def _item_fault(name: str, sentence: str | Callable[..., str]) -> Kind:
    advice = "Look at each flagged item's plot, then merge, reverse or drop as advised."
    return Kind(name, ITEMS, "items", sentence, advice)


RUNS_AGAINST = _item_fault(
    "runs against", "runs against the score and probably needs `reverse`, or has it wrongly"
)
BLURRED = _item_fault(
    "blurred score", "looks out of order, but its score includes items that need reversing first"
)
WHOLE_ITEM = _item_fault(
    "item out of order",
    "is out of order as a whole (ln BF {ln_bf:.1f}), though no single step is: look at its plot "
    "before you keep it",
)
EVERY_STEP = _item_fault(
    "all steps out of order",
    "is out of order at every step (ln BF {ln_bf:.1f}), which merging cannot cure: check its "
    "coding and wording, or drop it",
)
SOME_STEPS = _item_fault("steps out of order", _about_merging)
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


def item_fault(table: ManifestTable, rows: pd.DataFrame, blurred: bool) -> Finding | None:
    """What is wrong with one item, given its rows of the table.

    ``blurred`` says that its score includes items that run the wrong way.
    """
    item, violated = [table.item], rows[rows.verdict == VIOLATED]
    if table.runs_against:
        return RUNS_AGAINST.found(PROBLEM, item)
    if violated.empty:
        return None
    steps = violated[violated.category.notna()]
    if blurred or steps.empty:
        return (BLURRED if blurred else WHOLE_ITEM).found(PROBLEM, item, ln_bf=violated.ln_bf.min())
    # Adjacent ratios involve two categories only, so they locate a fault best.
    if (steps.form == "adjacent").any():
        steps = steps[steps.form == "adjacent"]
    ln_bf, steps = steps.ln_bf.min(), steps.drop_duplicates("category").sort_values("category")
    if len(steps) == rows.category.max():
        return EVERY_STEP.found(PROBLEM, item, ln_bf=ln_bf)
    runs: list[list[object]] = []
    for lower, upper in zip(steps.from_code, steps.to_code, strict=True):
        if not runs or runs[-1][-1] != lower:
            runs.append([lower])
        runs[-1].append(upper)
    return SOME_STEPS.found(PROBLEM, item, ln_bf=ln_bf, runs=runs)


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


def next_steps(table: pd.DataFrame, verdicts: pd.DataFrame, settings: Settings) -> list[str]:
    """What to do, other than about the cautions and about each item."""
    steps, flagged = [], (verdicts.advice != "").any()
    if flagged and len(verdicts) > 1:
        steps.append("After any change, run the test again, since each item is part of the score.")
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
    if steps or flagged:
        return steps
    if (verdicts.verdict == INCONCLUSIVE).any():
        return ["No item needs changing on this evidence; more respondents would sharpen it."]
    return ["No item needs changing: the scores can be treated as ordinal."]


def _only_bounds(bounds: pd.DataFrame) -> Finding:
    return ONLY_BOUNDS.found(CAUTION, bounds["item"].unique().tolist(), count=len(bounds))
