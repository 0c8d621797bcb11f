"""Rival maxima of the likelihood, and how far the conclusions depend on which is taken."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inference.ascent import RIVAL, SAME_VALUE, Solution, share_gap
from polybayes.inputs.responses import Patterns
from polybayes.latent.specification import Specification
from polybayes.results.posteriors import posteriors_at

_SAME_SHARES = 0.005


def rival_maxima(spec: Specification, patterns: Patterns, ends: Sequence[Solution]) -> pd.DataFrame:
    """See `Estimate.maxima`. The ``ends`` of the starts come best first."""
    best = ends[0]
    distinct: list[Solution] = []
    starts: list[int] = []
    for end in ends:
        if best.loglik - end.loglik > RIVAL:
            break
        for k, other in enumerate(distinct):
            is_level = other.loglik - end.loglik < SAME_VALUE
            if is_level and share_gap(spec, other.class_probs, end.class_probs) < _SAME_SHARES:
                starts[k] += 1
                break
        else:
            distinct.append(end)
            starts.append(1)
    decided = [_decisions(spec, patterns, end) for end in distinct] if len(distinct) > 1 else []
    changed = [np.average(d != decided[0], 0, patterns.counts).max() for d in decided]
    columns = {
        "loglik": [end.loglik for end in distinct],
        "starts": starts,
        "shift": [share_gap(spec, best.class_probs, end.class_probs) for end in distinct],
        "reclassified": changed or [0.0],
    }
    table = pd.DataFrame(columns, pd.RangeIndex(1, len(distinct) + 1, name="maximum"))
    prevalence = np.array([end.class_probs for end in distinct]) @ spec.attributes.to_numpy(float)
    names = [f"prevalence of {name}" for name in spec.attributes]
    return table.join(pd.DataFrame(prevalence, table.index, names))


def _decisions(spec: Specification, patterns: Patterns, end: Solution) -> Floats:
    """By pattern, each attribute's likelier status or, without attributes, the likeliest class."""
    mastery = spec.attributes.to_numpy(float)
    slices = posteriors_at(spec, patterns.ranks, end.class_probs, end.item_probs)
    if mastery.shape[1]:
        return np.concatenate([posteriors @ mastery > 0.5 for _, posteriors in slices])
    return np.concatenate([posteriors.argmax(axis=1, keepdims=True) for _, posteriors in slices])
