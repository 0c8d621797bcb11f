"""Verdicts, and the plain sentences that report them."""

from collections.abc import Sequence

import pandas as pd

from polybayes.bayes_factors.manifest import ManifestTable
from polybayes.bayes_factors.settings import Settings
from polybayes.errors import listing

SUPPORTED, INCONCLUSIVE, VIOLATED = "supported", "inconclusive", "violated"
BOUNDS = ("lower bound", "upper bound")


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


def advise(table: ManifestTable, rows: pd.DataFrame, blurred: bool) -> str:
    """What to do about one item, given its rows of the table; empty if nothing is wrong.

    ``blurred`` says that its score includes items that run the wrong way.
    """
    name = f"Item '{table.item}'"
    if table.runs_against:
        return f"{name} runs against the score and probably needs `reverse`, or has it wrongly."
    violated = rows[rows.verdict == VIOLATED]
    if violated.empty:
        return ""
    if blurred:
        return f"{name} looks out of order, but its score includes items that need reversing first."
    steps = violated[violated.category.notna()]
    if steps.empty:
        return (
            f"{name} is out of order as a whole (ln BF {violated.ln_bf.min():.1f}), though no "
            "single step is: look at its plot before you keep it."
        )
    # Adjacent ratios involve two categories only, so they locate a fault best.
    if (steps.form == "adjacent").any():
        steps = steps[steps.form == "adjacent"]
    strength = f"(ln BF {steps.ln_bf.min():.1f})"
    steps = steps.drop_duplicates("category").sort_values("category")
    if len(steps) == rows.category.max():
        return (
            f"{name} is out of order at every step {strength}, which merging cannot cure: check "
            "its coding and wording, or drop it."
        )
    runs: list[list[object]] = []
    for lower, upper in zip(steps.from_code, steps.to_code, strict=True):
        if not runs or runs[-1][-1] != lower:
            runs.append([lower])
        runs[-1].append(upper)
    merges = ", and also ".join(listing(run, 99) for run in runs)
    return f"{name} has categories out of order {strength}: consider merging categories {merges}."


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
        sentences.insert(0, _about_bounds(bounds))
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
        opening = f"{len(flagged)} of {_items(total)} {verb} attention: {listing(flagged, 10)}."
    else:
        opening = "No item shows strong evidence against monotonicity."
    parts = []
    if supported:
        parts.append(f"supports every step in all three forms for {_items(supported)}")
    if len(rest) > supported:
        parts.append(f"leaves at least one step open for {_items(len(rest) - supported)}")
    return f"{opening} The evidence {', and '.join(parts)}." if parts else opening


def cautions(tables: Sequence[ManifestTable], table: pd.DataFrame) -> list[str]:
    """Reasons not to take the result as it stands."""
    found = []
    if against := [t.item for t in tables if t.runs_against]:
        subject = "Item {} runs" if len(against) == 1 else "Items {} run"
        found.append(
            f"{subject.format(listing(against, 20))} against the score, and `reverse` is probably "
            "needed; settle that first, since such items weaken the rest score of the others."
        )
    if thinned := [t for t in tables if 2 * t.counts.sum() < t.answered]:
        found.append(
            f"Most people who answered {listing([t.item for t in thinned])} have no manifest score "
            "because of missing answers; choose `score_items` that more people answered, or "
            "supply `score`."
        )
    if len(bounds := table[table.method.isin(BOUNDS)]):
        found.append(_about_bounds(bounds))
    return found


def next_steps(table: pd.DataFrame, verdicts: pd.DataFrame, settings: Settings) -> list[str]:
    """What to do, other than about the cautions."""
    steps = [sentence for sentence in verdicts.advice if sentence]
    if steps and len(verdicts) > 1:
        steps.append("After any change, run the test again, since the items share their score.")
    untested = table[(table.method == "untestable") & table.category.notna()]
    if len(untested):
        steps.append(
            f"Some steps of {listing(untested['item'].unique().tolist())} were reached by too few "
            "people to be tested; that takes more respondents, or merging the rare categories."
        )
    if settings.min_group == 0 and (table.verdict == VIOLATED).any():
        steps.append(
            "With min_group=0, sparse score groups alone can flag a good item: confirm each flag "
            "with the default."
        )
    if not steps and (verdicts.verdict == INCONCLUSIVE).any():
        steps.append("No item needs changing on this evidence; more respondents would sharpen it.")
    return steps or ["No item needs changing: the scores can be treated as ordinal."]


def _about_bounds(bounds: pd.DataFrame) -> str:
    return (
        f"Sampling missed its target for {len(bounds)} of the Bayes factors "
        f"({listing(bounds['item'].unique().tolist())}), so the table gives bounds for them; raise "
        "`max_iterations` or `min_group` to get estimates."
    )


def _items(number: int) -> str:
    return f"{number} item{'s' * (number != 1)}"
