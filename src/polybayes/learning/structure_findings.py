"""The findings about a learned structure."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.findings import CAUTION, FINE, NOTE, Finding, Kind, number, percent
from polybayes.learning.states import ENOUGH, RECURS

STRUCTURE = "learned structure"
_CLOSE = 0.1  # of the sd of respondents' log-likelihoods: two runs that differ by less are alike
_SLIGHT = 0.02  # per respondent: what two right models can differ by through their priors alone


def _about_recurrence(recurring: int, share: float, **_: Any) -> str:
    often = f"in at least {RECURS:.0%} of the draws"
    if not recurring:
        return f"No state recurs {often}."
    verb = "recurs" if recurring == 1 else "recur"
    return f"{number(recurring, 'state')} {verb} {often}, with {percent(share)} of the respondents."


def _about_replication(alike: bool, gap: float, **figures: Any) -> str:
    predictions = ", though predictions do" if alike else ", and predictions vary too"
    return (
        f"Single states do not replicate{predictions}. {_about_recurrence(**figures)} Any others "
        "that are listed come from one typical draw, and would differ with another seed. Between "
        f"two runs, a held-out respondent's log-likelihood differs by {gap:.2f} on average."
    )


def _about_prediction(gain: float, se: float, rival: str, n: int, **_: Any) -> str:
    how = "better than" if gain > 0 else "worse than"
    if abs(gain) <= max(2 * se, 0.001):
        how = "about as well as"
    return (
        f"The structure predicts {n:,} held-out respondents {how} the best number of ordinary "
        f"{rival}: {gain:+z.3f} in log-likelihood per respondent (standard error {se:.3f})."
    )


UNSETTLED = Kind(
    "states unsettled",
    "Convergence",
    "convergence",
    "{run} Separate runs predict alike even so. What is rough is the number of states, and their "
    "shares and recurrence.",
    "Raise `effort` before you report the number of states, or their shares.",
)
RECURRENCE = Kind("recurrence", "States", "states", _about_recurrence)
NO_REPLICATION = Kind(
    "states do not replicate",
    "States",
    "states",
    _about_replication,
    "Interpret only the states that recur. Predictions, item levels and prerequisites are averaged "
    "over the draws, and do not depend on single states.",
)
PREDICTION = Kind("prediction", "Prediction", "prediction", _about_prediction)
WORSE_PREDICTION = Kind(
    "worse prediction",
    "Prediction",
    "prediction",
    _about_prediction,
    "Classes with answer probabilities of their own describe these data better than true levels "
    "with errors do: consider a GPDM, with a Q-matrix learned from the data.",
)
CROWDED = Kind(
    "crowded",
    "Room for states",
    "states",
    "The states filled nearly all the room that the model had, so there may be more.",
    "Learn a structure for fewer `items`.",
)
UNIDENTIFIED = Kind(
    "too many states",
    "Identifiability",
    "states",
    "These states and their errors have {parameters:,} parameters, and the answers only {cells:,} "
    "free probabilities. Other structures fit exactly as well, however often these states recur.",
    "Add items: so few cannot tell states from errors.",
)
TAKEN_AS_KNOWN = Kind(
    "states taken as known",
    "Learned states",
    "classes",
    "The states were learned from these respondents, and this fit takes them as known, so its "
    "intervals and classifications leave out the doubt about them.",
    "To average over that doubt, run the command without the options of a fit, such as `method`.",
)


def predict_alike(gap: float, spread: float) -> bool:
    """From the mean ``gap`` between two runs' held-out log-likelihoods, and those values' sd."""
    return gap <= _CLOSE * spread + _SLIGHT


def replication(recurring: int, share: float, gap: float, alike: bool) -> Finding:
    """From the number of states that recur and their ``share``, and two runs' predictions."""
    if share >= ENOUGH:
        return RECURRENCE.found(FINE, recurring=recurring, share=share)
    return NO_REPLICATION.found(CAUTION, recurring=recurring, share=share, gap=gap, alike=alike)


def prediction(comparison: pd.DataFrame, n_held_out: int) -> Finding:
    """Whether true levels with errors lose anything against classes that are free."""
    gain, se = -comparison["difference"].iloc[1], comparison["se"].iloc[1]
    figures = {"gain": gain, "se": se, "rival": comparison.index[1], "n": n_held_out}
    if gain < -max(2 * se, _SLIGHT):
        return WORSE_PREDICTION.found(CAUTION, **figures)
    return PREDICTION.found(NOTE if gain < -max(2 * se, 0.001) else FINE, **figures)


def identification(levels: Ints, n_categories: Ints) -> Iterator[Finding]:
    """Count the parameters of states x items, against the patterns that could be observed."""
    rows = np.array([len(set(column)) for column in levels.T.tolist()])
    parameters = len(levels) - 1 + int(rows @ (n_categories - 1))
    if parameters > (cells := math.prod(n_categories.tolist()) - 1):
        yield UNIDENTIFIED.found(CAUTION, parameters=parameters, cells=cells)
