"""The findings about anything learned, and its verdict."""

from typing import Any

import pandas as pd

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
)
from polybayes.learning.chains import Diagnostics
from polybayes.results.review.findings import CONVERGENCE, LARGE_RESIDUAL, WIDE_MISFIT, clear_z

_NOTICEABLE = 0.05  # as a gap between two correlations


def _about_misfit(subject: str, n: int, total: int, **figures: Any) -> str:
    return (
        f"The model clearly misses {n:,} of the {total:,} correlations between items. Items "
        "{} correlate {observed:z.2f}, where it expects {expected:z.2f}.".format(subject, **figures)
    )


UNCHECKED = Kind("fit not checked", "Fit to the data", "data", "Not checked, for lack of {what}.")
GOOD_FIT = Kind(
    "fit",
    "Fit to the data",
    "fit",
    "No correlation between two items is clearly missed by 0.05 or more. Overall they are off by "
    "{srmsr:.3f} (SRMSR).",
)
MISFIT = Kind(
    "misfit",
    "Fit to the data",
    "fit",
    _about_misfit,
    "The items that misfit share more than was learned: see whether their content overlaps, or "
    "whether they measure something further.",
)
SPREAD_MISFIT = Kind(
    "widespread misfit",
    "Fit to the data",
    "fit",
    "No single pair stands out, but the correlations between items are off by {srmsr:.3f} (SRMSR), "
    "which is more than chance.",
    "Look at the plot of the item pairs: what was learned leaves part of their relations out.",
)


def convergence(diagnostics: Diagnostics) -> Finding:
    """Whether the chains agree."""
    return CONVERGENCE.found(FINE if diagnostics.converged else PROBLEM, run=str(diagnostics))


def misfitting(pairs: pd.DataFrame) -> pd.Series:
    """By pair, whether its gap is both beyond reasonable doubt and large enough to matter."""
    gaps = (pairs["observed"] - pairs["expected"]).abs()
    return (pairs["z"].abs() > clear_z(len(pairs))) & (gaps >= _NOTICEABLE)


def fit_to_pairs(pairs: pd.DataFrame | None) -> Finding:
    """Whether the draws reproduce the items' correlations."""
    if pairs is None or pairs.empty:
        what = "the data" if pairs is None else "items that enough people answered together"
        return UNCHECKED.found(NOTE, what=what)
    gaps = (pairs["observed"] - pairs["expected"]).abs()
    off = gaps[misfitting(pairs)]
    if off.empty:
        srmsr = float((gaps**2).mean() ** 0.5)
        if len(pairs) >= 10 and srmsr >= _NOTICEABLE and (pairs["z"] ** 2).mean() > WIDE_MISFIT:
            return SPREAD_MISFIT.found(CAUTION, srmsr=srmsr)
        return GOOD_FIT.found(FINE, srmsr=srmsr)
    is_large = (off >= LARGE_RESIDUAL).sum() >= 3 or off.max() >= 2 * LARGE_RESIDUAL
    level = PROBLEM if is_large else CAUTION
    worst = off.idxmax()
    return MISFIT.found(level, worst, n=len(off), total=len(pairs), **pairs.loc[worst].to_dict())


def judge(findings: list[Finding], n_items: int) -> Verdict:
    """The gravest finding about the whole sets the level. A note is no fault."""
    gravest = by_gravity(findings)
    level = gravest[0].level
    at_fault = (f.kind.topic for f in findings if f.level == level and f.kind.topic != ITEMS)
    topics = listing(dict.fromkeys(topic.lower() for topic in at_fault), 9).replace("'", "")
    if level == PROBLEM:
        headline = f"Do not rely on what was learned yet: see {topics}."
    elif level == CAUTION:
        headline = f"Use what was learned with care: see {topics}."
    elif any(finding.kind is UNCHECKED for finding in findings):
        level, headline = CAUTION, "What was learned is only partly checked: see fit to the data."
    else:
        level, headline = FINE, "The checks found nothing wrong with what was learned."
    steps = list(dict.fromkeys(finding.advice for finding in gravest if finding.advice))
    steps.append(
        "Classify with this result, which averages over what is in doubt. To confirm the table "
        "itself, fit it to new respondents."
    )
    return Verdict(level, headline, findings, steps, n_items)
