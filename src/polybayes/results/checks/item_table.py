"""The items side by side: how they separate their groups, and how they fit."""

from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.results.fit import Fit

_FILLED = 10  # respondents in a group, for its answers to say something


def group_scores(fit: Fit[Any]) -> Floats:
    """By row of the items' tables, the mean answer on a scale from 0 to 1."""
    table = fit.spec.to_table(fit.means[1])
    return table @ np.arange(table.shape[1]) / (fit.spec.n_categories[fit.spec.row_item] - 1)


def discrimination(fit: Fit[Any]) -> pd.DataFrame:
    """By item, the `group_scores` of its ``lowest`` and ``highest`` group, and their ``rise``.

    ``margin`` is two standard errors, were the groups known and the answers at their noisiest.
    """
    spec, scores, rows = fit.spec, group_scores(fit), []
    for item, first in zip(spec.items, spec.first_row, strict=False):
        own = first + np.argsort(item.relative_levels, kind="stable")
        filled = own[fit.people[own] >= _FILLED]
        if len(filled) and spec.relative_levels[filled[0]] < spec.relative_levels[filled[-1]]:
            ends = filled[[0, -1]]
            low, high = scores[ends]
            rows.append((low, high, high - low, np.sqrt((1 / fit.people[ends]).sum())))
        else:
            rows.append((np.nan,) * 4)
    columns = ["lowest", "highest", "rise", "margin"]
    return pd.DataFrame(rows, pd.Index(spec.names, name="item"), columns)


def category_counts(fit: Fit[Any]) -> Floats:
    """Item x rank: how many gave that answer."""
    ranks, counts, _ = fit.responses.patterns
    return np.array([counts @ (ranks == rank) for rank in range(fit.spec.is_cell.shape[1])]).T


def item_table(fit: Fit[Any]) -> pd.DataFrame:
    """The columns of `Result.item_table` that every fit has."""
    steps, rises = fit.spec.n_categories - 1, discrimination(fit)
    table = pd.DataFrame({"categories": steps + 1, "n": fit.n_answers.round().astype(int)})
    if fit.has_data:
        counts = category_counts(fit)
        total = np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)
        table["mean"] = counts @ np.arange(counts.shape[1]) / steps / total
    names = {"lowest": "lowest_group", "highest": "highest_group", "rise": "discrimination"}
    return table.set_axis(rises.index).join(rises[list(names)].rename(columns=names))
