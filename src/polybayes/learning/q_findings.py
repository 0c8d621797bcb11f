"""The findings about a learned Q-matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from polybayes.errors import listing
from polybayes.findings import CAUTION, FINE, ITEMS, NOTE, Finding, Kind, percent

SURE = 0.9
_MANY_UNSURE, _MANY_CHANGED = 0.15, 0.3  # of the entries
_FEWEST_ITEMS = 3  # for an attribute, without which no Q-matrix is identified (Gu & Xu, 2021)
_WEAK = 0.1  # of the scale, as the sum of an item's effects


def _about_entries(unsure: int, total: int, wrong: float, **_: Any) -> str:
    if not unsure:
        return f"All {total:,} entries have a probability below 0.1 or above 0.9."
    return (
        f"{unsure:,} of {total:,} entries are in doubt, with a probability between 0.1 and 0.9. "
        f"If the model holds, expect {wrong:.1f} of all entries to be wrong."
    )


def _about_count(chosen: int, tried: list[int], **_: Any) -> str:
    text = f"Of {listing(tried, 10)}, no number predicts held-out respondents clearly better than "
    text += f"{chosen}" + (", and fewer predict clearly worse." if chosen > tried[0] else ".")
    if chosen == tried[-1]:
        return f"{text} That is the most that were tried, so more may predict better still."
    return text


def _about_changes(added: int, removed: int, total: int, **_: Any) -> str:
    if not added + removed:
        return "No entry of the experts' matrix is likelier wrong than right."
    text = f"Of the experts' {total:,} entries, the data add {added} and remove {removed}."
    if added + removed > _MANY_CHANGED * total:
        return f"{text} That is another matrix rather than a correction, and may mean other skills."
    return text


def _about_change(attribute: str, change: str, probability: float, **_: Any) -> str:
    verb = "needs" if change == "add" else "does not need"
    return f"{verb} '{attribute}' (probability {percent(probability)})"


STARTS = Kind(
    "starts",
    "Search",
    "convergence",
    "Of {n_starts} starts, at least {n_agreeing} came to a solution as good as the best.",
)
LONE_START = Kind(
    "lone start",
    "Search",
    "convergence",
    "Only one of {n_starts} starts came to the best solution, so a better one may exist.",
    "Search from more starts, as with `effort=4`, and see whether the same matrix comes back.",
)
COUNT = Kind("attribute count", "Attribute count", "count", _about_count)
COUNT_AT_END = Kind(
    "attribute count at the end of its range",
    "Attribute count",
    "count",
    _about_count,
    "Try more `attributes`. In a large sample one more nearly always predicts better, so stop "
    "where the gain is small or the attributes lose their meaning.",
)
ENTRIES = Kind(
    "entries",
    "Entries",
    "entries",
    _about_entries,
    "Judge the entries in doubt by the items' content.",
)
THIN = Kind(
    "thin attribute",
    "Measurement",
    "entries",
    "Fewer than three items clearly need {subject}, which is too few to identify an attribute.",
    "Ask for fewer attributes, or add items for those that few items need.",
)
TWINS = Kind(
    "twin attributes",
    "Distinctness",
    "entries",
    "The same items need {subject}, so the Q-matrix does not tell these attributes apart.",
    "Read attributes that share all their items as levels of one skill.",
)
CHANGES = Kind(
    "changes",
    "Experts",
    "entries",
    _about_changes,
    "Take the changes back to the experts: the data suggest them, and content decides.",
)
RESTRAINED = Kind(
    "restrained",
    "Merging",
    "entries",
    "Left alone, the data would have most items need most attributes, as levels of one skill. To "
    "keep the experts' attributes, an entry was added only if it gains about {toll:g} more in "
    "log-likelihood than usual, so the probabilities of smaller additions are understated.",
    "Check whether the test tells the attributes apart at all; `restrain=False` shows the matrix "
    "that the data prefer.",
)
DRIFT = Kind(
    "drifted attribute",
    "Names",
    "entries",
    "Most of the items of {subject} differ from the experts', so the name may no longer fit.",
    "Anchor each attribute's meaning: give a few of its surest items as `fixed`.",
)
CHANGE = Kind("change", ITEMS, "entries", _about_change)
DIRECTION = Kind(
    "direction",
    "Direction",
    "entries",
    "Mastery lowers the answers to {subject}.",
    "Check the key of the items that run backwards; they probably need `reverse`.",
)
BACKWARD = Kind("backward item", ITEMS, "entries", "runs backwards")
WEAK = Kind(
    "weak item",
    ITEMS,
    "entries",
    "barely depends on any attribute, so its row says little",
    "Items that barely depend on any attribute add little: revise or drop them.",
)


def starts(n_agreeing: int, n_starts: int) -> Finding:
    """Chains that all come from one start agree with each other whatever they have missed."""
    if n_agreeing == 1:
        return LONE_START.found(CAUTION, n_starts=n_starts)
    return STARTS.found(FINE, n_agreeing=n_agreeing, n_starts=n_starts)


def attribute_count(comparison: pd.DataFrame) -> Finding:
    """Whether the data or the range decided."""
    tried, chosen = comparison.index.tolist(), int(comparison["chosen"].idxmax())
    kind, level = (COUNT_AT_END, CAUTION) if chosen == tried[-1] else (COUNT, FINE)
    return kind.found(level, chosen=chosen, tried=tried)


def entries(probabilities: pd.DataFrame) -> Finding:
    """How much of the matrix the data leave open."""
    doubt = np.minimum(probabilities, 1 - probabilities).to_numpy()
    unsure = int((doubt > 1 - SURE).sum())
    level = CAUTION if unsure > _MANY_UNSURE * doubt.size else NOTE if unsure else FINE
    return ENTRIES.found(level, unsure=unsure, total=doubt.size, wrong=float(doubt.sum()))


def attributes(probabilities: pd.DataFrame) -> Iterator[Finding]:
    """The attributes that the items cannot pin down."""
    needed = probabilities > 0.5
    if len(thin := needed.columns[needed.sum() < _FEWEST_ITEMS]):
        yield THIN.found(CAUTION, thin)
    if len(twins := needed.columns[needed.T.duplicated(keep=False) & needed.any()]):
        yield TWINS.found(CAUTION, twins)


def items(effects: pd.DataFrame, n_respondents: int) -> Iterator[Finding]:
    """The items that mastery lowers, or leaves alone."""
    margin = max(_WEAK, 3 / n_respondents**0.5)  # a few standard errors
    if len(backward := effects.index[effects.sum(axis=1) < -margin]):
        yield DIRECTION.found(CAUTION, backward)
    for name in backward:
        yield BACKWARD.found(CAUTION, [name])
    for name in effects.index[effects.abs().sum(axis=1) < _WEAK]:
        yield WEAK.found(NOTE, [name])


def changes(table: pd.DataFrame, experts: pd.DataFrame, learned: pd.DataFrame) -> Iterator[Finding]:
    """Where the data overrule the experts."""
    added = int((table["change"] == "add").sum())
    figures = {"added": added, "removed": len(table) - added, "total": experts.size}
    level = CAUTION if len(table) > _MANY_CHANGED * experts.size else NOTE if len(table) else FINE
    yield CHANGES.found(level, **figures)
    stated, found = experts.to_numpy(), learned.to_numpy()
    kept = 2 * (stated & found).sum(axis=0) / (stated.sum(axis=0) + found.sum(axis=0) + 1e-9)
    if len(drifted := learned.columns[kept < 0.5 - 1e-6]):
        yield DRIFT.found(CAUTION, drifted)
    for (item, attribute), row in zip(table.index, table.to_dict("records"), strict=True):
        yield CHANGE.found(NOTE, [item], attribute=attribute, **row)
