"""The findings about a learned structure."""

from typing import Any

import pandas as pd

from polybayes.findings import CAUTION, FINE, NOTE, Finding, Kind, number, percent
from polybayes.learning.states import ENOUGH, RECURS

STRUCTURE = "learned structure"
_CLOSE = 0.1  # of the sd of respondents' log-likelihoods: two runs that differ by less are alike
_SLIGHT = 0.02  # per respondent: what two right models can differ by through their priors alone


def _about_recurrence(recurring: int, share: float, **_: Any) -> str:
    verb = "recurs" if recurring == 1 else "recur"
    return (
        f"{number(recurring, 'state')} {verb} in at least {RECURS:.0%} of the draws, with "
        f"{percent(share)} of the respondents."
    )


def _about_replication(alike: bool, gap: float, **figures: Any) -> str:
    predictions = ", though predictions do" if alike else ", and predictions vary too"
    return (
        f"Single states do not replicate{predictions}. Only {_about_recurrence(**figures)} The "
        "other states listed are those of one typical draw, and another seed would list others. "
        f"Between two runs, a held-out respondent's log-likelihood differs by {gap:.2f} on average."
    )


def _about_prediction(gain: float, se: float, rival: str, n: int, **_: Any) -> str:
    how = "better than" if gain > 2 * se else "worse than" if gain < -2 * se else "about as well as"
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
    return PREDICTION.found(NOTE if gain < -2 * se else FINE, **figures)
