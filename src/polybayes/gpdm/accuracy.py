"""How well a test classifies, and what it cannot tell apart."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats
from polybayes.latent.neighbours import neighbours

if TYPE_CHECKING:
    from polybayes.gpdm.model import GPDM
    from polybayes.gpdm.results import GPDMResult

WHOLE_PROFILE = "whole profile"
LEAST_SEPARATION = 0.6  # below it an attribute is barely measured; a coin has 0.5
_SIMULATED = 20_000  # respondents who stand in where a fit has no data


def accuracy(result: "GPDMResult") -> pd.DataFrame:
    """See `GPDMResult.accuracy`."""
    profiles, rng = result.model.profiles, np.random.default_rng(result.seed)
    mastery = profiles.to_numpy(float)
    responses = result.responses if result.has_data else result.simulate(_SIMULATED, seed=rng)
    weights = responses.patterns.counts * (responses.patterns.ranks >= 0).any(axis=1)
    right, marginal = np.zeros(mastery.shape[1] + 1), np.zeros(mastery.shape[1])
    for where, posteriors in result.pattern_posteriors(responses, 200):
        masters = posteriors @ mastery
        chances = np.where(mastery[posteriors.argmax(axis=1)], masters, 1 - masters)
        right += weights[where] @ np.column_stack([chances, posteriors.max(axis=1)])
        marginal += weights[where] @ np.maximum(masters, 1 - masters)
    shares = result.parameter_draws()[0].mean(axis=0)
    prevalence, apart = shares @ mastery, separation(result)
    columns = {
        "accuracy": np.minimum(right / weights.sum(), 1.0),
        "marginal": np.r_[np.minimum(marginal / weights.sum(), 1.0), np.nan],
        "without_test": np.r_[np.maximum(prevalence, 1 - prevalence), shares.max()],
        "n_items": np.r_[result.model.q_matrix.sum(), len(result.spec.items)],
        "separation": np.r_[apart, np.nan],
        "barely_measured": np.r_[apart < LEAST_SEPARATION, False],
    }
    return pd.DataFrame(columns, pd.Index([*profiles.columns, WHOLE_PROFILE], name="attribute"))


def separation(result: "GPDMResult") -> Floats:
    r"""By attribute: how often its items tell apart two profiles that differ in it alone.

    That chance is about :math:`\Phi(\sqrt{2B})` for answers at Bhattacharyya distance B. The best
    item is left out, since a fit can always make a poorly measured attribute the copy of one item.
    """
    from scipy.special import ndtr

    spec, q_matrix = result.spec, result.model.q_matrix.to_numpy()
    shares, cells = (draws.mean(axis=0) for draws in result.parameter_draws())
    roots, found = np.sqrt(spec.to_table(cells)), []
    for k, (lower, higher) in enumerate(neighbours(result.model.profiles.to_numpy())):
        weights = shares[lower] + shares[higher] + 1e-300
        rows = spec.rows[q_matrix[:, k] == 1]
        overlap = [np.einsum("pc,pc->p", roots[own[lower]], roots[own[higher]]) for own in rows]
        distances = -np.log(np.clip(overlap, 1e-12, 1))
        others = np.delete(distances, (distances @ weights).argmax(), axis=0).sum(axis=0)
        found.append(np.average(ndtr(np.sqrt(2 * others)), weights=weights))
    return np.array(found)


def barely_measured(result: "GPDMResult") -> Bools:
    """By attribute."""
    return separation(result) < LEAST_SEPARATION


def mastery_in_sets(model: "GPDM") -> tuple[Bools, Bools]:
    """Set of equivalent profiles x attribute: whether all of them master it, and whether any."""
    member_of = model.spec.equivalent[1]
    masters = np.column_stack([np.bincount(member_of, has) for has in model.profiles.to_numpy().T])
    return masters == np.bincount(member_of)[:, None], masters > 0


def indistinguishable_profiles(result: "GPDMResult", prob: float) -> pd.DataFrame:
    """See `GPDMResult.indistinguishable_profiles`."""
    profiles, (first, member_of) = result.model.profiles, result.spec.equivalent
    sizes = np.bincount(member_of)
    order, starts = np.argsort(member_of, kind="stable"), sizes.cumsum() - sizes
    shared = np.flatnonzero(sizes > 1)
    every, some = mastery_in_sets(result.model)
    labels, names = profiles.index.to_numpy()[order], profiles.columns.to_numpy()
    columns = {
        "n_profiles": sizes[shared],
        "differ_in": [", ".join(names[some[s] & ~every[s]]) for s in shared],
        "profiles": ["; ".join(labels[starts[s] : starts[s] + sizes[s]]) for s in shared],
    }
    index = profiles.index[first[shared]].rename("same_as")

    def totals(classes: Floats, _: Floats) -> Floats:
        return np.add.reduceat(classes[:, order], starts, axis=1)[:, shared]

    return pd.DataFrame(columns, index).join(result.summarize(totals, index, prob, True))
