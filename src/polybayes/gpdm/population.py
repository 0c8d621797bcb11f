"""How common the attributes and the profiles of a GPDM are."""

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.gpdm.accuracy import mastery_in_sets
from polybayes.gpdm.design import Design
from polybayes.results.fit import Fit


def prevalence(fit: Fit[Design], prob: float = 0.95) -> pd.DataFrame:
    """See `GPDMResult.prevalence`."""
    profiles = fit.model.profiles
    mastery = profiles.to_numpy(float)
    return fit.summarize(lambda classes, _: classes @ mastery, profiles.columns, prob, True)


def profile_probabilities(fit: Fit[Design], prob: float = 0.95) -> pd.DataFrame:
    """See `GPDMResult.class_probabilities`."""
    table, (first, member_of) = fit.class_probabilities(prob), fit.spec.equivalent
    if len(first) < len(table):
        in_set = np.bincount(member_of)[member_of] > 1
        table["same_as"] = np.where(in_set, table.index[first[member_of]], "")
    return table


def indistinguishable_profiles(fit: Fit[Design], prob: float) -> pd.DataFrame:
    """See `GPDMResult.indistinguishable_profiles`."""
    profiles, (first, member_of) = fit.model.profiles, fit.spec.equivalent
    sizes = np.bincount(member_of)
    order, starts = np.argsort(member_of, kind="stable"), sizes.cumsum() - sizes
    sets = np.flatnonzero(sizes > 1)
    every, some = mastery_in_sets(fit.model)
    labels, names = profiles.index.to_numpy()[order], profiles.columns.to_numpy()
    columns = {
        "n_profiles": sizes[sets],
        "differ_in": [", ".join(names[some[s] & ~every[s]]) for s in sets],
        "profiles": ["; ".join(labels[starts[s] : starts[s] + sizes[s]]) for s in sets],
    }
    index = profiles.index[first[sets]].rename("same_as")

    def totals(classes: Floats, _: Floats) -> Floats:
        return np.add.reduceat(classes[:, order], starts, axis=1)[:, sets]

    return pd.DataFrame(columns, index).join(fit.summarize(totals, index, prob, True))
