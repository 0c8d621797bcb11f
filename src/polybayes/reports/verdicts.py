"""From a fit's checks to plain verdicts. The manual's page on the report lists the rules."""

from collections import Counter
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import pandas as pd

from polybayes.errors import listing
from polybayes.reports.page import (
    CAUTION,
    GOOD,
    NOTE,
    PROBLEM,
    Finding,
    Verdict,
    number,
    percent,
    worst,
)
from polybayes.reports.review import Review, with_z
from polybayes.results.estimate import Estimate
from polybayes.results.sensitivity import THRESHOLD

# A report makes several tests, so each is stricter than the 5% at which its figures mark misfit.
ALPHA = 0.005
LARGE_RESIDUAL = 0.1  # of a correlation, or of a category's share
WIDE_MISFIT = 2.5  # the mean square z of the pairs, which is at most about 1 if the model holds
STRONG_PRIOR = 0.5  # a sensitivity that the default priors stay far below
WEAK_ITEM = 0.1


def judge(review: Review) -> Verdict:
    """Whether the fit can be trusted, which items need attention, and what to do next."""
    items, item_steps = _items(review)
    findings = [
        finding
        for check in (_convergence, _fit, _prior, _loo, _design, _classification)
        for finding in check(review)
    ]
    if backwards := [name for name, text in items.items() if text.startswith("runs backwards")]:
        text = f"Higher {review.noun}s give lower answers to {listing(backwards)}."
        findings.append(Finding(PROBLEM, "Direction", text, "items"))
    level, total = worst(finding.level for finding in findings), len(review.result.spec.items)
    topics = " and ".join(dict.fromkeys(f.topic.lower() for f in findings if f.level == level))
    topics = topics.replace(" and ", ", ", max(topics.count(" and ") - 1, 0))
    headline = {
        GOOD: "This fit can be trusted: the checks found nothing wrong.",
        CAUTION: f"This fit can be used with care: see {topics}.",
        PROBLEM: f"Do not rely on this fit yet: see {topics}.",
    }[level]
    if level == GOOD and not review.result.has_data:
        level, headline = NOTE, "This fit was saved without its data, so it is only partly checked."
    gravest = sorted(
        findings, key=lambda finding: (finding.level != PROBLEM, finding.level != CAUTION)
    )
    steps = [finding.advice for finding in gravest if finding.advice] + item_steps
    about = f"{len(items)} of {number(total, 'item')}, the most pressing first:"
    if len(items) > 10:
        about = f"{len(items)} of {total} items, which the Items section lists. The most pressing:"
    fine = "Nothing needs changing. Report the estimates with their intervals, and classify."
    return Verdict(level, headline, findings, items, about if items else "None.", steps or [fine])


def _convergence(review: Review) -> Iterator[Finding]:
    result, level, advice = review.result, GOOD, ""
    if not result.converged:
        level, advice = PROBLEM, "Get the run to converge first: the other checks depend on it."
    elif isinstance(result, Estimate) and result.starts_at_best == 1 < len(result.start_logliks):
        level, advice = NOTE, "Confirm the maximum with more `starts`, or sample the posterior."
    yield Finding(level, "Convergence", result.convergence, "convergence", advice)


def _clear(table: pd.DataFrame) -> pd.DataFrame:
    """The misfit that is beyond reasonable doubt."""
    critical = -NormalDist().inv_cdf(ALPHA / 2 / max(len(table), 1))
    return table[table["misfit"] & (table["z"].abs() > critical)]


def _gaps(table: pd.DataFrame) -> pd.Series:
    return (table["observed"] - table["expected"]).abs()


def _fit(review: Review) -> Iterator[Finding]:
    checks, all_pairs = review.predictive, review.pairs
    if checks is None or all_pairs is None:
        advice = "To check the fit to the data, make the report from a fit that holds them."
        yield Finding(NOTE, "Fit to the data", "Not checked, for lack of the data.", "data", advice)
        return
    pairs, shares = _clear(all_pairs), _clear(with_z(checks.categories))
    # Counts of a few people are far from normal, and their root deviance is not.
    seen, due = checks.total_scores["observed"], checks.total_scores["expected"] + 0.02
    deviance = 2 * (seen * np.log(seen.clip(lower=1) / due) - seen + due)
    scores = _clear(checks.total_scores.assign(z=deviance.clip(lower=0) ** 0.5))
    missed = [
        f"{len(found):,} of {number(len(table), noun)}"
        for found, table, noun in (
            (pairs, all_pairs, "correlation"),
            (shares, checks.categories, "category share"),
            (scores, checks.total_scores, "total score"),
        )
        if len(found)
    ]
    # No pair need stand out where nearly all are somewhat off.
    if not len(pairs) and len(all_pairs) >= 10 and (all_pairs["z"] ** 2).mean() > WIDE_MISFIT:
        missed.insert(0, "the correlations as a whole")
    srmsr = float((_gaps(all_pairs) ** 2).mean() ** 0.5)
    size = f" Overall, correlations are off by {srmsr:.3f} (SRMSR)." * bool(len(all_pairs))
    if not missed:
        text = "The model reproduces the categories, total scores and item correlations."
        marked = sum(t["misfit"].sum() for t in (all_pairs, checks.categories, checks.total_scores))
        text += f" The figures mark {marked} as misfit, which chance can explain." * bool(marked)
        yield Finding(GOOD, "Fit to the data", text + size, "fit")
        return
    text, largest = f"The model clearly misses {', and '.join(missed)}.", 0.0
    if len(pairs):
        pair = pairs.iloc[_gaps(pairs).argmax()]
        largest = abs(pair["observed"] - pair["expected"])
        text += (
            f" Items {listing(pair.name)} correlate {pair['observed']:z.2f}, where it expects "
            f"{pair['expected']:z.2f}."
        )
    # Large samples show some misfit in any real test. It is grave if it is wide, or deep.
    gaps = np.r_[_gaps(pairs), _gaps(shares)]
    large = ((gaps >= LARGE_RESIDUAL).sum() >= 3) or largest >= 2 * LARGE_RESIDUAL
    text += size + " The misfit is real, but limited." * (not large)
    yield Finding(PROBLEM if large else CAUTION, "Fit to the data", text, "fit", _remedy(review))


def _remedy(review: Review) -> str:
    result = review.result
    if isinstance(result, Estimate) and result.estimator.method == "md":
        return "Refit with method='em': minimum discrepancy is biased, which shows as misfit."
    if review.gpdm is None:
        return "Add states, or check whether the items that misfit share content beyond the states."
    reduced = set(review.gpdm.model.forms.values()) != {"saturated"}
    return (
        "Check the Q-matrix rows of the items that misfit, and whether they share a passage or a "
        f"skill that it lacks{'; also try the saturated form' * reduced}."
    )


def _prior(review: Review) -> Iterator[Finding]:
    if review.posterior is None:
        return
    table, n = review.sensitivity, review.result.n_respondents
    advice = "Refit with another prior, and rely only on the estimates that stay as they are."
    part, weight = _prior_weight(review)
    if weight > n / 5:
        text = (
            f"The prior of the {part} weighs as much as {weight:,.0f} respondents, beside the "
            f"{n:,} in the data."
        )
        yield Finding(PROBLEM if weight > n / 2 else CAUTION, "Prior", text, "model", advice)
        return
    if table is None:
        reason = review.skipped.get("prior") or review.skipped["loo"]
        yield Finding(NOTE, "Prior", f"Not checked. {reason}", "model")
        return
    led = table["prior"] > np.maximum(table["likelihood"], THRESHOLD)
    strong = table["prior"] > STRONG_PRIOR
    ruled, of = strong | (led & (table["likelihood"] < THRESHOLD)), f"of {len(table):,} quantities"
    if ruled.mean() > 0.2:
        text = f"The prior dominates {ruled.sum():,} {of}, such as those of "
        text += f"{listing(table['subject'][ruled].unique()[:3])}."
        yield Finding(PROBLEM if ruled.mean() > 0.5 else CAUTION, "Prior", text, "prior", advice)
    elif led.mean() > 0.1:
        text = f"The prior has a say beside the data in {led.sum():,} {of}."
        yield Finding(NOTE, "Prior", text, "prior")
    else:
        text = f"The data outweigh the prior for {(~led).sum():,} {of}."
        yield Finding(GOOD, "Prior", text, "prior")


def _prior_weight(review: Review) -> tuple[str, float]:
    """The heaviest prior, in respondents.

    Power-scaling barely sees one that pins the classes near an even spread.
    """
    spec = review.result.spec
    if review.posterior and review.posterior.sampler == "own":
        return "", 0
    classes = 0 if spec.prior.classes is None else spec.class_prior.sum()
    added = ((spec.row_prior - 1) * spec.is_cell).sum(axis=1) * spec.is_free
    if spec.prior.shares is not None:
        added = added + (sum(spec.prior.shares) - 2) * ~spec.is_free
    items = np.median(np.bincount(spec.row_item, added))
    return (f"{review.noun}s", float(classes)) if classes > items else ("items", float(items))


def _loo(review: Review) -> Iterator[Finding]:
    if (loo := review.loo) is None:
        return
    high = int((~(loo.pareto_k.values <= loo.good_k)).sum())
    text = f"LOO is {loo.elpd:,.1f} (standard error {loo.se:,.1f})".replace("-", "−")
    if high <= 0.01 * loo.n_data_points:
        but = f" for all but {number(high, 'respondent')}" * bool(high)
        yield Finding(GOOD, "Prediction", f"{text}, and reliable{but}.", "loo")
    else:
        text += f", but unreliable for {number(high, 'respondent')}, so compare models with care."
        yield Finding(NOTE, "Prediction", text, "loo")


def _design(review: Review) -> Iterator[Finding]:
    """What the test and the sample can support, whatever the model's fit."""
    if review.posterior and review.posterior.sampler == "own":
        return  # these checks count the package's parameters, not those of the user's model
    found, advice = review.identifiability, ""
    level = GOOD if found.identified else NOTE  # a rare group is empty under a correct model too
    if found.cause == "structure":
        level, advice = CAUTION, "Interpret only what is identified, or simplify the model."
    yield Finding(level, "Identifiability", found.verdict, "model", advice)
    if review.gpdm:
        grave = review.gpdm.cautions(grave=True)
        for caution in review.gpdm.cautions():
            advice = "Fit a simpler model, or collect more respondents." * (caution in grave)
            yield Finding(CAUTION if advice else NOTE, "Design", caution, "model", advice)


def _classification(review: Review) -> Iterator[Finding]:
    sentences = []
    if review.accuracy is not None:
        low, high = review.accuracy["accuracy"].iloc[:-1].agg(["min", "max"])
        span = " to ".join(dict.fromkeys(map(percent, (low, high))))
        sentences.append(f"Single attributes are classified rightly for {span} of respondents.")
        whole = review.accuracy["accuracy"].iloc[-1]
    elif review.certainty is not None:
        whole = np.average(review.certainty, weights=review.result.responses.patterns.counts)
    else:
        return
    sentences.append(
        f"The likeliest {review.noun} is the true one for {percent(whole)}, if the model holds."
    )
    advice = f"For individuals, give probabilities: the likeliest {review.noun} is often wrong."
    unsure = bool(whole < 0.7)
    yield Finding(
        NOTE if unsure else GOOD,
        "Classification",
        " ".join(sentences),
        "certainty",
        advice * unsure,
    )


def _items(review: Review) -> tuple[dict[str, str], list[str]]:
    """What is the matter with each item that needs attention, the gravest first; and the cures."""
    faults: list[tuple[str, str]] = []
    steps, rises = [], review.discrimination
    for name, rise in rises["rise"][rises["rise"] + rises["margin"] < 0].items():
        faults.append(
            (name, f"runs backwards: its highest group scores {-rise:.0%} of the scale lower")
        )
        steps = [
            "Check the key of the items that run backwards; they probably need `reverse`. If it is "
            "right, the test measures too little to fix their direction: refit with `monotone`."
        ]
    backwards = dict(faults)
    if review.pairs is not None and review.predictive is not None:
        for name, others in _culprits(_clear(review.pairs)):
            faults.append((name, f"misfits in its correlation with {listing(others, 3)}"))
        shares = _clear(with_z(review.predictive.categories))
        for name, own in shares.groupby("item", sort=False):
            faults.append(
                (name, f"misfits in how often {listing(own.index.unique('category'))} is chosen")
            )
    weak = (rises["rise"] < WEAK_ITEM) & (rises["rise"] + rises["margin"] < 2 * WEAK_ITEM)
    if names := [name for name in rises.index[weak] if name not in backwards]:
        faults += [(name, "barely tells its lowest group from its highest") for name in names]
        steps.append("Items that barely tell groups apart add little: revise or drop them.")
    if review.posterior is not None:
        table = review.posterior.diagnostics
        stuck = table[(table["variable"] == "item_probs") & (table["r_hat"] > 1.1)]
        faults += [(name, "has chains that disagree") for name in stuck["subject"].unique()]
    found: dict[str, list[str]] = {}
    for name, fault in faults:
        found.setdefault(name, []).append(fault)
    return {name: "; ".join(own) + "." for name, own in found.items()}, steps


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
