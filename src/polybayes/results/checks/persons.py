"""Person fit: how unlikely a respondent's answers are, for whatever class may be theirs."""

from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inputs.responses import Responses
from polybayes.kernels.restrictions import FLOOR
from polybayes.results.fit import Fit
from polybayes.results.posteriors import posteriors_at

_DRAWS = 40
_NEGLIGIBLE = 1e-6  # a class's probability, below which it is left out of a respondent's average


def person_fit(fit: Fit[Any], responses: Responses, alpha: float) -> pd.DataFrame:
    """See `Result.person_fit`."""
    spec, (ranks, _, inverse) = fit.spec, responses.patterns
    draws, sums = list(zip(*fit.draws(_DRAWS), strict=True)), np.zeros((2, len(ranks)))
    for class_probs, item_probs in draws:
        table = spec.to_table(item_probs)
        logs = np.log(np.maximum(table, FLOOR))
        surprise = (table * logs).sum(axis=1, keepdims=True) - logs  # of mean 0 in each row
        second, third = ((table * surprise**power).sum(axis=1)[spec.rows] for power in (2, 3))
        for where, posteriors in posteriors_at(spec, ranks, class_probs, item_probs):
            own, likely = ranks[where], np.nonzero(posteriors > _NEGLIGIBLE)
            total = sum((own == c) @ surprise[spec.rows, c] for c in range(table.shape[1]))
            sd = np.sqrt(((own >= 0) @ second)[likely] + 1e-12)
            z, skewness = np.asarray(total)[likely] / sd, ((own >= 0) @ third)[likely] / sd**3
            for row, values in zip(sums, (-z, _upper_tail(z, skewness)), strict=True):
                row[where] += np.bincount(likely[0], posteriors[likely] * values, len(own))
    answered = (ranks >= 0).sum(axis=1)
    lz, p = np.where(answered > 0, sums / len(draws), np.nan)
    columns = {"items_answered": answered, "lz": lz, "p": p, "misfit": p < alpha}
    return pd.DataFrame(columns).take(inverse).set_axis(responses.index)


def _upper_tail(z: Floats, skewness: Floats) -> Floats:
    """Under the gamma distribution of that skewness, since a few rare answers make a long tail."""
    from scipy.special import gammaincc

    shape = 4 / np.maximum(skewness, 0.01) ** 2
    return gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0))
