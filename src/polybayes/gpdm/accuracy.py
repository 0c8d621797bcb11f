"""How well a test classifies, and what it cannot tell apart."""

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats
from polybayes.gpdm.design import Design
from polybayes.results.checks import reliability
from polybayes.results.fit import Fit
from polybayes.results.predictive import booklets
from polybayes.space.space import neighbours

LEAST_SEPARATION = 0.6  # below it an attribute is barely measured; a coin has 0.5
MOST_UNANSWERED = 0.2  # and so it is if a larger share answered none of its items
_WORK = 500_000  # booklets times pairs of profiles, for one attribute


def accuracy(fit: Fit[Design]) -> pd.DataFrame:
    """See `GPDMResult.accuracy`."""
    if "accuracy" in fit.known:
        return fit.known["accuracy"].copy()
    shares = fit.means[0]
    prevalence = shares @ fit.model.profiles.to_numpy(float)
    columns = {
        "without_test": np.r_[np.maximum(prevalence, 1 - prevalence), shares.max()],
        "n_items": np.r_[fit.model.q_matrix.sum(), len(fit.spec.items)],
    }
    for name, values in measurement(fit).items():
        columns[name] = np.r_[values, False if values.dtype == bool else np.nan]
    return reliability.accuracy(fit).assign(**columns)


def measurement(fit: Fit[Design]) -> pd.DataFrame:
    """By attribute, how well it is measured by the items that the respondents answered."""
    q_matrix = fit.model.q_matrix
    if "accuracy" in fit.known:
        return fit.known["accuracy"].iloc[:-1][["separation", "unanswered", "barely_measured"]]
    answered = np.ones((1, len(q_matrix)), bool)
    people: Floats = np.ones(1)
    if fit.has_data and fit.n_answers.any():
        ranks, counts, _ = fit.responses.patterns
        answered, people = booklets(ranks >= 0, counts * (ranks >= 0).any(axis=1))
    apart = separation(fit, answered, people)
    unanswered = np.average(~(answered @ q_matrix.to_numpy(bool)), axis=0, weights=people)
    barely = (apart < LEAST_SEPARATION) | (unanswered > MOST_UNANSWERED)
    columns = {"separation": apart, "unanswered": unanswered, "barely_measured": barely}
    return pd.DataFrame(columns, q_matrix.columns)


def separation(fit: Fit[Design], answered: Bools, people: Floats) -> Floats:
    r"""By attribute: how often its items tell apart two profiles that differ in it alone.

    That chance is about $\Phi(\sqrt{2B})$ for answers at Bhattacharyya distance B. It is
    averaged over the ``people`` who have each row of ``answered``. The best item is left out,
    since a fit can always make a poorly measured attribute the copy of one item.
    """
    from scipy.special import ndtr

    spec, q_matrix, (shares, cells) = fit.spec, fit.model.q_matrix.to_numpy(bool), fit.means
    roots, found = np.sqrt(spec.to_table(cells)), []
    for k, (lower, higher) in enumerate(neighbours(fit.model.profiles.to_numpy())):
        weights = shares[lower] + shares[higher] + 1e-300
        rows = spec.rows[q_matrix[:, k]]
        overlap = [np.einsum("pc,pc->p", roots[own[lower]], roots[own[higher]]) for own in rows]
        distances = -np.log(np.clip(overlap, 1e-12, 1))
        distances[(distances @ weights).argmax()] = 0
        seen, counts = booklets(answered[:, q_matrix[:, k]], people)
        if len(seen) > (most := max(_WORK // len(weights), 50)):  # evenly spaced people stand in
            places = (np.arange(most) + 0.5) * counts.sum() / most
            seen, counts = seen[np.searchsorted(counts.cumsum(), places)], np.ones(most)
        chances = counts @ ndtr(np.sqrt(2 * seen @ distances)) / counts.sum()
        found.append(np.average(chances, weights=weights))
    return np.array(found)


def barely_measured(fit: Fit[Design]) -> Bools:
    """By attribute: whether even the answers to all its items would not do to judge someone."""
    return separation(fit, np.ones((1, len(fit.spec.items)), bool), np.ones(1)) < LEAST_SEPARATION


def mastery_in_sets(model: Design) -> tuple[Bools, Bools]:
    """Set of equivalent profiles x attribute: whether all of them master it, and whether any."""
    member_of = model.spec.equivalent[1]
    masters = np.column_stack([np.bincount(member_of, has) for has in model.profiles.to_numpy().T])
    return masters == np.bincount(member_of)[:, None], masters > 0
