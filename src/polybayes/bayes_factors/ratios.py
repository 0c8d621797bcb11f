"""The posterior of the three building blocks in each score group, free of any order (Eq. 31)."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from polybayes.bayes_factors.hypotheses import FORMS, step_counts
from polybayes.bayes_factors.manifest import ManifestTable
from polybayes.bayes_factors.score_groups import step_partitions, tested_ranks
from polybayes.errors import require_probability


def posterior_ratios(table: ManifestTable, min_group: int, prob: float) -> pd.DataFrame:
    """One row for each form, step and merged group; ``score`` is the mean of its ``n`` people."""
    require_probability(prob=prob)
    tail = (1 - prob) / 2
    counts = table.counts[tested_ranks(table.counts, min_group)]
    frames = []
    for form in FORMS:
        people = step_counts(counts, form).sum(axis=1)
        for j, (starts, (b, a)) in enumerate(step_partitions(counts, form, min_group)):
            n = np.add.reduceat(people[j], starts)
            mean_score = np.add.reduceat(people[j] * table.scores, starts) / np.maximum(n, 1)
            estimate = a / (a + b)
            columns = {
                "form": form,
                "category": j + 1,
                "lowest_score": table.scores[starts],
                "highest_score": table.scores[np.append(starts[1:], 0) - 1],
                "score": np.where(n > 0, mean_score, table.scores[starts]),
                "n": n,
                "estimate": estimate,
                "sd": np.sqrt(estimate * (1 - estimate) / (a + b + 1)),
                "lower": betaincinv(a, b, tail),
                "upper": betaincinv(a, b, 1 - tail),
            }
            frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)
