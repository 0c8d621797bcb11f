"""The tables of a fitted PoLIM: its errors by true level, their rates and their conditions."""

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError, listing, require_choice
from polybayes.measurement.levels import level_label
from polybayes.polim.conditions import CONDITIONS, Metric, distances_by_item, margins
from polybayes.polim.design import Design
from polybayes.results.fit import Fit
from polybayes.results.information import BOUNDARY

NOT_ESTIMABLE = "not estimable"
_TIE = 1e-6  # estimates this close are equal: EM only approaches a probability of zero


def item_probabilities(fit: Fit[Design], prob: float) -> pd.DataFrame:
    """See `PoLIMResult.item_probabilities`."""
    return _on_all_levels(fit, fit.item_probabilities(prob))


def _on_all_levels(fit: Fit[Design], table: pd.DataFrame) -> pd.DataFrame:
    """From a table by cell to one with every level of every item."""
    cells = [
        (item.name, level_label(level), answer)
        for item in fit.spec.items
        for level in item.categories
        for answer in item.categories
    ]
    known = table[fit.estimable[np.nonzero(fit.spec.is_cell)[0]]]
    if len(known) == len(cells):
        return table
    index = pd.MultiIndex.from_tuples(cells, names=table.index.names)
    table = known.assign(note=known.get("note", "")).reindex(index)
    return table.fillna({"note": NOT_ESTIMABLE})


def blim_parameters(fit: Fit[Design], prob: float) -> pd.DataFrame:
    """See `PoLIMResult.blim_parameters`."""
    if longer := [item.name for item in fit.spec.items if len(item.categories) > 2]:
        raise InputError(
            f"Careless errors and lucky guesses need two levels, but there are more in "
            f"{listing(longer)}; see item_probabilities()."
        )
    names = [fit.spec.names, ["careless error", "lucky guess"]]
    rows = np.add.outer(4 * np.arange(len(fit.spec.items)), [2, 1]).ravel()
    index = pd.MultiIndex.from_product(names, names=["item", "parameter"])
    return item_probabilities(fit, prob).take(rows).set_axis(index)


def decay_rates(fit: Fit[Design], prob: float) -> pd.DataFrame:
    """See `PoLIMResult.decay_rates`."""
    row, answer = np.nonzero(fit.spec.is_cell)
    towards = np.arange(len(row)) - np.sign(answer - fit.model.row_levels[row])
    with np.errstate(invalid="ignore"):  # a bootstrap sample may put a neighbour at zero
        table = fit.summarize(lambda _, p: p / p[:, towards], fit.spec.cells, prob)
    if not fit.sampled:
        lost = table["sd"].isna() & (table["note"] == "")
        table.loc[lost, ["lower", "upper", "note"]] = np.nan, np.nan, BOUNDARY
        table.loc[fit.means[1][towards] < _TIE] = np.nan
        table = table.fillna({"note": NOT_ESTIMABLE}).assign(lower=table["lower"].clip(0))
    sizes = fit.spec.n_categories
    side = np.concatenate([np.subtract.outer(range(n), range(n)).ravel() for n in sizes])
    table = _on_all_levels(fit, table)
    table.insert(0, "rate", np.where(side > 0, "upsilon", "omega"))
    return table[side != 0]


def conditions(fit: Fit[Design], metric: Metric, by: str, strict: bool) -> pd.DataFrame:
    """See `PoLIMResult.conditions`."""
    require_choice("by", by, ("item", "level", "model"))
    found = item_margins(fit, metric)
    if by == "level":
        known = ~np.isnan(np.concatenate([item[0, :, 0] for item in found]))
        index, least = _level_index(fit)[known], np.concatenate(found, axis=1)[:, known]
    else:
        index = pd.Index(fit.spec.names, name="item")
        least = np.stack([np.fmin.reduce(m, axis=1, initial=np.inf) for m in found], axis=1)
    if by == "model":
        index, least = pd.Index(["all items"]), least.min(axis=1, keepdims=True)
    if not fit.sampled:
        return pd.DataFrame(least[0] > (_TIE if strict else -_TIE), index, list(CONDITIONS))
    return pd.DataFrame((least >= 0).mean(axis=0), index, list(CONDITIONS))


def item_margins(fit: Fit[Design], metric: Metric) -> list[Floats]:
    """By item: draw x level x condition, positive where it holds and NaN where unknown."""
    spec, cells, found = fit.spec, fit.draws()[1], []
    for j, distances in enumerate(distances_by_item(metric, spec.items)):
        rows, n = slice(*spec.first_row[j : j + 2]), len(distances)
        tables, known = cells[:, spec.item_cells(j)], fit.estimable[rows]
        errors = np.full((len(cells), n, n), np.nan)
        errors[:, fit.model.row_levels[rows][known]] = tables.reshape(len(cells), -1, n)[:, known]
        found.append(margins(errors, distances))
    return found


def _level_index(fit: Fit[Design]) -> pd.MultiIndex:
    levels = [(i.name, level_label(code)) for i in fit.spec.items for code in i.categories]
    return pd.MultiIndex.from_tuples(levels, names=["item", "group"])
