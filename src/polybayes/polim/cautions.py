"""What a reader should know before trusting a fitted PoLIM."""

from collections.abc import Iterator

import numpy as np

from polybayes.findings import CAUTION, ITEMS, PROBLEM, Finding, Kind
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.polim.design import Design, is_extracted
from polybayes.results.fit import Fit

RESPONDENTS_PER_STATE = 5
_FEWEST_AT_LEVEL = 1.0  # respondents, below which a level's errors are only where EM left them
_CLEAR_Z = 4.0

_LEARN = "Let `learn_structure` find the states, or fit these to other respondents."
TOO_MANY_STATES = Kind(
    "too many states",
    "Design",
    "model",
    "There are {states:,} states for {n:,} respondents, too few to estimate their shares.",
    "Use fewer states, or collect more respondents.",
)
EXTRACTED = Kind(
    "extracted states",
    "States",
    "classes",
    "These states were extracted from answers. Such a search finds too many, and single states "
    "seldom recur in another sample.",
    "Let `learn_structure` find the states, which says how reliably each recurs.",
)
COPIED = Kind(
    "states copy the answers",
    "States",
    "classes",
    "The states seem to have been extracted from these very respondents: {copies:,} are "
    "somebody's exact answers, where the model expects {expected:,.0f}. The errors then come out "
    "too small, and the fit too good.",
    _LEARN,
)
_REVISE = "Check where the states place the items whose errors outweigh their true answers."
LARGE_ERRORS = Kind(
    "large errors",
    "Error rates",
    "items",
    "For {subject}, an error is likelier than the true level's answer (up to {error:.2f}), so the "
    "states do not say what respondents can do there.",
    _REVISE,
)
LARGE_ERROR = Kind("large error", ITEMS, "items", "has {what} of {error:.2f}", _REVISE)


def cautions(fit: Fit[Design]) -> Iterator[Finding]:
    """The findings about the states and the errors."""
    if fit.n_answering < RESPONDENTS_PER_STATE * len(fit.spec.classes):
        yield TOO_MANY_STATES.found(CAUTION, states=len(fit.spec.classes), n=fit.n_answering)
    if copied := list(_copied_states(fit)):
        yield from copied
    elif is_extracted(fit.model.states):
        yield EXTRACTED.found(CAUTION)
    if errors := list(_large_errors(fit)):
        worst = max(finding.figures["error"] for finding in errors)
        yield LARGE_ERRORS.found(CAUTION, [finding.subject[0] for finding in errors], error=worst)
        yield from errors


def _copied_states(fit: Fit[Design]) -> Iterator[Finding]:
    """Extracted states can lose their names, but not their closeness to the data."""
    if not fit.has_data:
        return
    spec, levels, (ranks, counts, _) = fit.spec, fit.model.levels, fit.responses.patterns
    is_complete = (ranks >= 0).all(axis=1) & (counts > 0)
    seen = {row.tobytes() for row in ranks[is_complete]}
    copies = sum(state.tobytes() in seen for state in levels)
    chances = np.exp(log_likelihoods(spec.blocks(levels), spec.parameters(*fit.means)))
    due = 1 - (1 - np.minimum(chances, 1)) ** counts[is_complete].sum()
    if copies > 1.25 * due.sum() + _CLEAR_Z * np.sqrt(due @ (1 - due) + 0.25):
        yield COPIED.found(PROBLEM, copies=copies, expected=due.sum())


def _large_errors(fit: Fit[Design]) -> Iterator[Finding]:
    """By item, the likeliest error that is likelier than the true level."""
    spec, levels = fit.spec, fit.model.row_levels
    table = spec.to_table(fit.means[1])
    largest, true = table.max(axis=1), table[np.arange(len(table)), levels]
    is_large = (largest > true + 1e-6) & (fit.people >= _FEWEST_AT_LEVEL) & fit.estimable
    for j in np.unique(spec.row_item[is_large]):
        item, row = spec.items[j], (largest * is_large * (spec.row_item == j)).argmax()
        what = ("a lucky guess", "a careless error")[min(levels[row], 1)]
        if len(item.categories) > 2:
            what = f"at level {item.categories[levels[row]]} an error"
        yield LARGE_ERROR.found(CAUTION, [item.name], what=what, error=largest[row])
