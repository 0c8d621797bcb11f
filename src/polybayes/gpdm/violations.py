"""Where one more attribute makes a high answer less likely."""

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.gpdm.design import Design
from polybayes.gpdm.groups import item_groups
from polybayes.results.fit import Fit, at_least

_TIE = 1e-6  # a smaller drop is rounding


def monotonicity_violations(fit: Fit[Design], prob: float) -> pd.DataFrame:
    """See `GPDMResult.monotonicity_violations`."""
    draws = fit.draws()
    mean = draws[1].mean(axis=0, keepdims=True)
    found, labels = [], []
    for groups in item_groups(fit.model):
        item, tails = groups.item, at_least(groups.table(mean))[0]
        lower, higher = (np.concatenate(ends) for ends in zip(*groups.steps(), strict=True))
        step, rank = np.nonzero(tails[lower] - tails[higher] > _TIE)
        found.append((groups, lower[step], higher[step], rank))
        labels += [
            (item.name, item.categories[c], item.labels[low], item.labels[high])
            for low, high, c in zip(lower[step], higher[step], rank, strict=True)
        ]
    table = pd.DataFrame(labels, columns=["item", "category", "lower_group", "higher_group"])

    def drops(_: Floats, cells: Floats) -> Floats:
        pieces = []
        for groups, lower, higher, rank in found:
            tails = at_least(groups.table(cells))
            pieces.append(tails[:, lower, rank] - tails[:, higher, rank])
        return np.hstack(pieces)

    table = table.join(fit.summarize(drops, table.index, prob))
    table[["lower", "upper"]] = table[["lower", "upper"]].clip(-1, 1)
    if fit.sampled:
        table["probability"] = evidence = (drops(*draws) > 0).mean(axis=0)
    else:
        evidence = (table["estimate"] / table["sd"]).to_numpy()
    order = np.lexsort([-table["estimate"].to_numpy(), -evidence])
    return table.rename(columns={"estimate": "drop"}).take(order).reset_index(drop=True)
