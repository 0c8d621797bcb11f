"""How often a classification is right, and how often a second sitting would repeat it."""

from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns, Responses
from polybayes.results.fit import Fit
from polybayes.results.point import PointFit
from polybayes.results.posteriors import posteriors_at

_SIMULATED = 20_000  # respondents who stand in where a file has neither data nor these figures
_DRAWS = 200
_FEWEST_REFITS, _MOST_REFITS, _PRECISION = 3, 12, 0.01  # the last is a standard error
_WORK = 400_000_000  # answers times classes, over all the refits
_MOST_PAIRED_CLASSES = 2048


def subjects(fit: Fit[Any]) -> pd.Index:
    """What is classified: each attribute, if there are any, and then the whole class."""
    return pd.Index([*fit.spec.attributes, f"whole {fit.spec.classes.name}"], name="attribute")


def accuracy(fit: Fit[Any]) -> pd.DataFrame:
    """By `subjects`: ``accuracy``, ``marginal`` and ``plug_in``, as in `GPDMResult.accuracy`."""
    if "right" not in fit.known:
        fit.known["right"] = _accuracies(fit)
    table = pd.DataFrame(fit.known["right"].T, subjects(fit), ["accuracy", "marginal", "plug_in"])
    return table.assign(marginal=table["marginal"].iloc[:-1])


def _responses(fit: Fit[Any]) -> Responses:
    return fit.responses if fit.has_data else fit.simulate(_SIMULATED, fit.checks_seed)


def _shares_of_answering(patterns: Patterns) -> Floats:
    counts = patterns.counts * (patterns.ranks >= 0).any(axis=1)
    return counts / counts.sum() if counts.any() else patterns.counts / patterns.counts.sum()


def _accuracies(fit: Fit[Any]) -> Floats:
    """The columns of `accuracy`, as rows."""
    responses, mastery = _responses(fit), fit.spec.attributes.to_numpy(float)
    weights = _shares_of_answering(responses.patterns)
    likeliest, is_likelier = np.empty(len(weights), int), np.empty((len(weights), mastery.shape[1]))

    def right(where: slice, posteriors: Floats) -> Floats:
        """The weighted chances that the likeliest class, and the likelier statuses, are true."""
        masters = posteriors @ mastery
        whole = posteriors[np.arange(len(posteriors)), likeliest[where]]
        decisions = mastery[likeliest[where]], is_likelier[where]
        chances = [np.column_stack([np.where(d, masters, 1 - masters), whole]) for d in decisions]
        return weights[where] @ np.array(chances)

    plug_in = np.zeros((2, mastery.shape[1] + 1))
    for where, posteriors in fit.pattern_posteriors(responses, _DRAWS):
        likeliest[where], is_likelier[where] = posteriors.argmax(axis=1), posteriors @ mastery > 0.5
        plug_in += right(where, posteriors)
    plug_in = stated = np.minimum(plug_in, 1)
    if isinstance(fit, PointFit) and fit.has_data:
        # Refits of resampled respondents stand in for a posterior's draws (Newton & Raftery, 1994).
        rng = np.random.default_rng(fit.checks_seed)
        judged: list[Any] = []
        work = responses.patterns.ranks.size * len(fit.spec.equivalent[0])
        while len(judged) < np.clip(_WORK // work, 2, _MOST_REFITS) and not _is_precise(judged):
            slices = posteriors_at(fit.spec, responses.patterns.ranks, *fit.fresh_refit(rng))
            judged.append(sum(right(where, posteriors) for where, posteriors in slices))
        stated = np.minimum(np.mean(judged, axis=0), plug_in)
    return np.vstack([stated, plug_in[0]])


def _is_precise(values: list[Any]) -> bool:
    if len(values) < _FEWEST_REFITS:
        return False
    return bool(np.std(values, axis=0, ddof=1).max() < _PRECISION * len(values) ** 0.5)


def reliability(fit: Fit[Any]) -> pd.DataFrame:
    """See `Result.reliability`."""
    if "consistency" not in fit.known:
        fit.known["consistency"] = _consistency(fit)
    same, by_chance = fit.known["consistency"]
    kappa = (same - by_chance) / np.where(by_chance < 1 - 1e-9, 1 - by_chance, np.nan)
    return accuracy(fit)[["accuracy"]].assign(consistency=same, kappa=kappa)


def _consistency(fit: Fit[Any]) -> Floats:
    """The chance that two people of one class get one decision, and that any two people do.

    This is the estimator of Johnson and Sinharay (2018), but nobody is paired with themselves,
    which would flatter a model with many classes.
    """
    from scipy.sparse import csr_array

    responses, mastery = _responses(fit), fit.spec.attributes.to_numpy(float)
    n_classes, n_attributes = mastery.shape
    counts = responses.patterns.counts * (responses.patterns.ranks >= 0).any(axis=1)
    is_paired = n_classes <= _MOST_PAIRED_CLASSES
    people, selves = np.zeros((2, n_classes))
    masters = np.zeros((n_attributes, n_classes))  # those of each class who are judged so
    assigned = np.zeros((n_classes if is_paired else 0, n_classes))
    for where, posteriors in fit.pattern_posteriors(responses, _DRAWS):
        own, likeliest = counts[where], posteriors.argmax(axis=1)
        people += own @ posteriors
        selves += own @ posteriors**2
        masters += (mastery[likeliest].T * own) @ posteriors
        if is_paired:
            places = likeliest, np.arange(len(own))
            assigned += csr_array((own, places), (n_classes, len(own))) @ posteriors
    pairs = people**2 - selves
    shares = people * (pairs > 1e-9)
    agreement = np.full((2, n_attributes + 1), np.nan)
    decisions = [np.array([own, people - own]) for own in masters] + [assigned]
    for k, decided in enumerate(decisions):
        if len(decided) and shares.any():
            alike = ((decided**2).sum(axis=0) - selves) / np.maximum(pairs, 1e-9)
            by_chance = ((decided.sum(axis=1) / people.sum()) ** 2).sum()
            agreement[:, k] = np.average(alike.clip(0, 1), weights=shares), by_chance
    return agreement
