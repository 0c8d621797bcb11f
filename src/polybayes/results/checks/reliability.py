"""How often a classification is right, and how often a second sitting would repeat it."""

from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns, Responses
from polybayes.results.fit import Fit
from polybayes.results.point import PointFit
from polybayes.results.posteriors import posteriors_at
from polybayes.results.predictive import replicated_patterns

_SIMULATED = 20_000  # respondents who stand in where a file has neither data nor these figures
_DRAWS = 200
_FEWEST_REFITS, _MOST_REFITS, _PRECISION = 2, 12, 0.008  # the last is a standard error
_REFIT_TOLERANCE = 1e-3  # of the log-likelihood; what EM gains beyond it moves nobody
_MOST_PAIRED_CLASSES = 2048


def subjects(fit: Fit[Any]) -> pd.Index:
    """What is classified: each attribute, if there are any, and then the whole class."""
    return pd.Index([*fit.spec.attributes, f"whole {fit.spec.classes.name}"], name="attribute")


def accuracy(fit: Fit[Any]) -> pd.DataFrame:
    """By `subjects`: ``accuracy``, ``marginal`` and ``plug_in``, as in `GPDMResult.accuracy`."""
    if "right" not in fit.known:
        mastery, responses = fit.spec.attributes.to_numpy(float), _responses(fit)
        weights = _shares_of_answering(responses.patterns)
        slices = fit.pattern_posteriors(responses, _DRAWS)
        stated = sum(_right(mastery, own, own, weights[where]) for where, own in slices)
        can_refit = isinstance(fit, PointFit) and fit.has_data
        right = np.clip(stated - (_optimism(fit) if can_refit else 0), 0, 1)  # type: ignore[arg-type]
        fit.known["right"] = np.vstack([right, np.minimum(stated[0], 1)])  # type: ignore[index]
    table = pd.DataFrame(fit.known["right"].T, subjects(fit), ["accuracy", "marginal", "plug_in"])
    return table.assign(marginal=table["marginal"].iloc[:-1])


def _responses(fit: Fit[Any]) -> Responses:
    return fit.responses if fit.has_data else fit.simulate(_SIMULATED, fit.checks_seed)


def _shares_of_answering(patterns: Patterns) -> Floats:
    counts = patterns.counts * (patterns.ranks >= 0).any(axis=1)
    return counts / counts.sum() if counts.any() else patterns.counts / patterns.counts.sum()


def _right(mastery: Floats, believed: Floats, true: Floats, weights: Floats) -> Floats:
    """The weighted chances, by ``true``, that decisions made by ``believed`` are right.

    The first row takes the likeliest class, and the second each attribute's likelier status.
    """
    likeliest, masters = believed.argmax(axis=1), true @ mastery
    whole = true[np.arange(len(true)), likeliest]
    decisions = mastery[likeliest] > 0, believed @ mastery > 0.5
    return np.array(
        [weights @ np.column_stack([np.where(d, masters, 1 - masters), whole]) for d in decisions]
    )


def _optimism(fit: PointFit[Any]) -> Floats:
    """By how much an estimate overrates its own classifications (Efron, 1983).

    The fit stands in for the truth: data are simulated from it and fitted afresh. A refit that
    started at the fit would stay near it where the likelihood is flat, and hide the error.
    """
    spec, rng = fit.spec, np.random.default_rng(fit.checks_seed)
    mastery, gaps = spec.attributes.to_numpy(float), []
    estimator = fit.estimator.quick(_REFIT_TOLERANCE)
    while len(gaps) < _MOST_REFITS:
        patterns = replicated_patterns(fit, rng)
        refit, weights = estimator.run(spec, patterns, rng)[0], _shares_of_answering(patterns)
        slices = zip(
            posteriors_at(spec, patterns.ranks, refit.class_probs, refit.item_probs),
            posteriors_at(spec, patterns.ranks, *fit.means),
            strict=True,
        )
        gaps.append(
            sum(
                _right(mastery, own, own, weights[where])
                - _right(mastery, own, true, weights[where])
                for (where, own), (_, true) in slices
            )
        )
        # The spread of a few refits may be small by chance, but never far below the gap itself.
        spread = np.maximum(np.std(gaps, axis=0), np.abs(np.mean(gaps, axis=0)) / 3).max()
        if len(gaps) >= _FEWEST_REFITS and spread / (len(gaps) - 1) ** 0.5 < _PRECISION:
            break
    return np.maximum(np.mean(gaps, axis=0), 0)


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
