"""The findings of every fit, and its verdict. The manual's page on the report has the rules."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import listing
from polybayes.findings import (
    CAUTION,
    FINE,
    ITEMS,
    NOTE,
    PROBLEM,
    Finding,
    Kind,
    Verdict,
    by_gravity,
    in_sentence,
    number,
    percent,
)
from polybayes.results.identifiability import Identifiability
from polybayes.results.predictive import PredictiveChecks

# A report makes several tests, so each is stricter than the 5% at which its figures mark misfit.
ALPHA = 0.005
LARGE_RESIDUAL = 0.1  # of a correlation, or of a category's share
WIDE_MISFIT = 2.5  # the mean square z of the pairs, which is at most about 1 if the model holds
WEAK_ITEM = 0.1
POOR_RMSEA = 0.089  # the end of adequate fit for Maydeu-Olivares and Joe (2014)
POOR_ATTRIBUTE, POOR_CLASS = 0.7, 0.5  # accuracies


def _about_fit(srmsr: float, marked: int, **_: Any) -> str:
    text = "The model reproduces the categories, total scores and item correlations."
    if marked:
        text += f" The figures mark {marked} as misfit, which chance can explain."
    return text + _about_size(srmsr)


def _about_misfit(subject: str, missed: dict[str, tuple[int, int]], **figures: Any) -> str:
    parts = [f"{n:,} of {number(total, noun)}" for noun, (n, total) in missed.items() if n]
    if figures["widespread"]:
        parts.insert(0, "the correlations as a whole")
    if figures["shifted"]:
        parts.insert(0, "the mean total score")
    text = f"The model clearly misses {', and '.join(parts)}."
    if subject:
        pair = "correlate {observed:z.2f}, where it expects {expected:z.2f}".format(**figures)
        text += f" Items {subject} {pair}."
    text += _about_size(figures["srmsr"])
    return text if figures["large"] else f"{text} The misfit is real, but limited."


def _about_size(srmsr: float) -> str:
    return "" if np.isnan(srmsr) else f" Overall, correlations are off by {srmsr:.3f} (SRMSR)."


def _about_classification(subject: str, noun: str, whole: float, single: Sequence[float]) -> str:
    text = f"The likeliest {noun} is the true one for {percent(whole)}, if the model holds."
    if not single:
        return text
    span = " to ".join(dict.fromkeys(map(percent, (min(single), max(single)))))
    poor = f", and under {POOR_ATTRIBUTE:.0%} for {subject}" if subject else ""
    return f"Single attributes are classified rightly for {span} of respondents{poor}. {text}"


CONVERGENCE = Kind(
    "convergence",
    "Convergence",
    "convergence",
    "{run}",
    "Get the run to converge first: the other checks depend on it.",
)
UNCHECKED_FIT = Kind(
    "fit not checked",
    "Fit to the data",
    "data",
    "Not checked, for lack of the data.",
    "To check the fit to the data, make the report from a fit that holds them.",
    checked=False,
)
_M2 = "M2 is {M2:,.1f} on {df:,.0f} degrees of freedom"
_RMSEA = "RMSEA2 {RMSEA2:.3f}, 90% interval {RMSEA2_lower:.3f} to {RMSEA2_upper:.3f}"
OVERALL_FIT = Kind("M2", "Overall fit", "fit", f"{_M2} (p = {{p:.3f}}; {_RMSEA}).")
OVERALL_MISFIT = Kind(
    "M2 rejects", "Overall fit", "fit", f"{_M2}, which rejects the model ({_RMSEA}).", "{remedy}"
)
UNCHECKED_M2 = Kind(
    "M2 not checked",
    "Overall fit",
    "fit",
    "M2 was left out, since it would be slow.",
    "For a test of the whole model, try `fit_indices`.",
    checked=False,
)
NO_M2 = Kind(
    "M2 not checked",
    "Overall fit",
    "fit",
    "M2 does not apply to this fit.",
    "Judge the fit by the correlations of item pairs.",
    checked=False,
)
_READ = "Check how the answers were read, and leave out the items that do not vary."
NO_ANSWERS = Kind("no answers", "Answers", "data", "All answers are missing.", _READ)
IDLE_ITEMS = Kind(
    "constant items",
    "Answers",
    "data",
    "The answers to {count:,} of {total:,} items are constant or all missing, and so say nothing "
    "of anyone: {subject}.",
    _READ,
)
IDLE_ITEM = Kind("constant item", ITEMS, "data", "has {how}", _READ)
GOOD_FIT = Kind("fit", "Fit to the data", "fit", _about_fit)
MISFIT = Kind("misfit", "Fit to the data", "fit", _about_misfit, "{remedy}")
IDENTIFIABILITY = Kind(
    "identifiability",
    "Identifiability",
    "model",
    "{verdict}",
    "Leave aside the probabilities that these data leave open, or sample the posterior.",
)
UNCHECKED_IDENTIFIABILITY = Kind(
    "identifiability not checked",
    "Identifiability",
    "model",
    "{verdict}",
    "Check that the model is identified, or simplify it.",
    checked=False,
)
NEVER_IDENTIFIED = Kind(
    "never identified",
    "Identifiability",
    "model",
    "{verdict}",
    "Interpret only what is identified, or simplify the model.",
)
CLASSIFICATION = Kind(
    "classification",
    "Classification",
    "certainty",
    _about_classification,
    "For individuals, give probabilities: the likeliest {noun} is often wrong.",
)
_REVERSE = (
    "Check the key of the items that run backwards; they probably need `reverse`. If it is right, "
    "the test measures too little to fix their direction: refit with `monotone`."
)
DIRECTION = Kind(
    "direction", "Direction", "items", "Higher {noun}s give lower answers to {subject}.", _REVERSE
)
BACKWARD_ITEM = Kind(
    "backward item",
    ITEMS,
    "items",
    "runs backwards: its highest group scores {fall:.0%} of the scale lower",
    _REVERSE,
)
WEAK = Kind(
    "weak item",
    ITEMS,
    "items",
    "barely tells its lowest group from its highest",
    "Items that barely tell groups apart add little: revise or drop them.",
)
PAIR_MISFIT = Kind(
    "pair misfit",
    ITEMS,
    "fit",
    lambda others, **_: f"misfits in its correlation with {listing(others, 3)}",
    "See `local_dependence` for the pairs, and `combine` items that share a passage or a step.",
)
CATEGORY_MISFIT = Kind(
    "category misfit",
    ITEMS,
    "fit",
    lambda codes, **_: f"misfits in how often {listing(codes)} is chosen",
    "Give the items whose categories misfit a more general form, or merge rare categories.",
)


def judge(findings: list[Finding], n_items: int, limits: str) -> Verdict:
    """The gravest finding about the whole fit sets the level. A note is no fault."""
    gravest = by_gravity(findings)
    level = gravest[0].level
    *others, last = dict.fromkeys(
        in_sentence(f.kind.topic) for f in findings if f.level == level and f.kind.topic != ITEMS
    )
    topics = f"{', '.join(others)} and {last}" if others else last
    if level == PROBLEM:
        headline = f"Do not rely on this fit yet: see {topics}."
    elif level == CAUTION:
        headline = f"This fit can be used with care: see {topics}."
    else:
        level, headline = FINE, "This fit can be trusted: the checks found nothing wrong."
    steps = list(dict.fromkeys(finding.advice for finding in gravest if finding.advice))
    fine = "Nothing needs changing. Report the estimates with their intervals, and classify."
    return Verdict(level, headline, findings, steps or [fine], n_items, limits)


def with_z(table: pd.DataFrame) -> pd.DataFrame:
    """A table of predictive checks, with each distance from the replications in their sds."""
    return table.assign(z=(table["observed"] - table["expected"]) / table["sd"].clip(lower=1e-9))


def clear_z(n_tests: int) -> float:
    """The size of z that is beyond reasonable doubt among so many tests."""
    return -NormalDist().inv_cdf(ALPHA / 2 / max(n_tests, 1))


def _clear(table: pd.DataFrame) -> pd.DataFrame:
    """The misfit that is beyond reasonable doubt."""
    return table[table["misfit"] & (table["z"].abs() > clear_z(len(table)))]


def _gaps(table: pd.DataFrame) -> pd.Series:
    return (table["observed"] - table["expected"]).abs()


def fit_to_data(checks: PredictiveChecks, pairs: pd.DataFrame, remedy: str) -> Finding:
    """Whether the model reproduces the pairs' correlations, the categories and the total scores."""
    # Counts of a few people are far from normal, and their root deviance is not.
    seen, due = checks.total_scores["observed"], checks.total_scores["expected"] + 0.02
    deviance = 2 * (seen * np.log(seen.clip(lower=1) / due) - seen + due)
    tables = {
        "correlation": pairs,
        "category share": with_z(checks.categories),
        "total score": checks.total_scores.assign(z=deviance.clip(lower=0) ** 0.5),
    }
    missed = {noun: (len(_clear(table)), len(table)) for noun, table in tables.items()}
    off, srmsr = _clear(pairs), float((_gaps(pairs) ** 2).mean() ** 0.5)
    # No pair need stand out where nearly all are somewhat off.
    widespread = off.empty and len(pairs) >= 10 and (pairs["z"] ** 2).mean() > WIDE_MISFIT
    shifted = abs(_shift(checks.total_scores)) > clear_z(1)
    if not (widespread or shifted or any(count for count, _ in missed.values())):
        marked = sum(table["misfit"].sum() for table in tables.values())
        return GOOD_FIT.found(FINE, srmsr=srmsr, marked=marked)
    # Large samples show some misfit in any real test. It is grave if it is wide, or deep.
    gaps = np.r_[_gaps(off), _gaps(_clear(tables["category share"]))]
    large = (gaps >= LARGE_RESIDUAL).sum() >= 3 or _gaps(off).max() >= 2 * LARGE_RESIDUAL
    figures = {"missed": missed, "widespread": widespread, "srmsr": srmsr, "large": large}
    figures["shifted"] = shifted
    worst = ()
    if len(off):
        worst = _gaps(off).idxmax()
        figures |= off.loc[worst, ["observed", "expected"]].to_dict()
    return MISFIT.found(PROBLEM if large else CAUTION, worst, remedy=remedy, **figures)


def _shift(scores: pd.DataFrame) -> float:
    """The z of the mean total score, whose shift may show in no single score's count.

    Replications vary with the respondents and, at most as much again, with the parameters.
    """
    if not (n := scores["observed"].sum()):
        return 0.0
    seen, due = (np.average(scores.index, weights=scores[c]) for c in ("observed", "expected"))
    variance = np.average((scores.index - due) ** 2, weights=scores["expected"])
    return float((seen - due) / np.sqrt(2 * variance / n + 1e-12))


def identification(found: Identifiability) -> Finding:
    """What these data leave open is only a note: a rare group is empty in a correct model too."""
    figures = {"verdict": found.verdict, "rank": found.rank, "parameters": found.n_parameters}
    if found.cause == "structure":
        return NEVER_IDENTIFIED.found(CAUTION, found.involved, **figures)
    if found.identified is None:
        return UNCHECKED_IDENTIFIABILITY.found(CAUTION, **figures)
    return IDENTIFIABILITY.found(FINE if found.identified else NOTE, found.involved, **figures)


def overall_fit(indices: pd.Series | None, is_slow: bool, remedy: str) -> Finding:
    """M2. Where there is none it is only a note, since the pairs are checked all the same."""
    if indices is None or not indices["df"]:
        return (UNCHECKED_M2 if is_slow else NO_M2).found(NOTE)
    if indices["p"] >= ALPHA:
        return OVERALL_FIT.found(FINE, **indices)
    level = PROBLEM if indices["RMSEA2_lower"] > POOR_RMSEA else CAUTION
    return OVERALL_MISFIT.found(level, remedy=remedy, **indices)


def classification(noun: str, accuracy: pd.Series) -> Finding:
    """From the accuracy of any single attributes, and then of the whole class."""
    single, whole = accuracy.iloc[:-1], accuracy.iloc[-1]
    poor = single.index[single < POOR_ATTRIBUTE]
    level = NOTE if whole < 0.7 else FINE
    if len(poor) or (single.empty and whole < POOR_CLASS):
        level = CAUTION
    return CLASSIFICATION.found(level, poor, noun=noun, whole=whole, single=single.tolist())


def idle_items(counts: Floats, names: Sequence[str]) -> Iterator[Finding]:
    """The items that nobody answered, or everyone alike, given item x rank counts."""
    used = pd.Series((counts > 0).sum(axis=1), names)
    idle = used[used < 2]
    if not used.any():
        yield NO_ANSWERS.found(PROBLEM)
    elif len(idle):
        level = PROBLEM if 2 * len(idle) > len(used) else CAUTION
        yield IDLE_ITEMS.found(level, idle.index, count=len(idle), total=len(used))
        for name, n in idle.items():
            yield IDLE_ITEM.found(
                CAUTION, [name], how="the same answer from everyone" if n else "no answer"
            )


def backward_items(rises: pd.DataFrame, noun: str) -> Iterator[Finding]:
    """The items whose `discrimination` is clearly negative, together and each."""
    backward = rises["rise"][rises["rise"] + rises["margin"] < 0]
    if len(backward):
        yield DIRECTION.found(PROBLEM, backward.index, noun=noun)
    for name, rise in backward.items():
        yield BACKWARD_ITEM.found(PROBLEM, [name], fall=-rise)


def weak_items(rises: pd.DataFrame) -> Iterator[Finding]:
    """The items whose `discrimination` is clearly small."""
    most = rises["rise"] + rises["margin"]
    weak = (rises["rise"] < WEAK_ITEM) & most.between(0, 2 * WEAK_ITEM)
    for name, rise in rises["rise"][weak].items():
        yield WEAK.found(NOTE, [name], rise=rise)


def misfitting_items(checks: PredictiveChecks, pairs: pd.DataFrame) -> Iterator[Finding]:
    """The items at fault for the clear misfit of pairs and categories."""
    for name, others in _culprits(_clear(pairs).sort_values("z", key=abs, ascending=False)):
        yield PAIR_MISFIT.found(CAUTION, [name], others=others)
    for name, own in _clear(with_z(checks.categories)).groupby("item", sort=False):
        yield CATEGORY_MISFIT.found(CAUTION, [name], codes=own.index.unique("category").tolist())


def _culprits(pairs: pd.DataFrame) -> Iterator[tuple[str, list[str]]]:
    """Few items that account for all the misfitting pairs, each with its partners.

    One wrong item spoils its correlation with many good ones, which should not be blamed.
    """
    left = (pairs["z"] ** 2).to_dict()
    while left:
        blame: Counter[str] = Counter()
        for (first, second), size in left.items():
            blame.update({first: size, second: size})
        name = blame.most_common(1)[0][0]
        yield name, [a if b == name else b for a, b in left if name in (a, b)]
        left = {pair: size for pair, size in left.items() if name not in pair}
