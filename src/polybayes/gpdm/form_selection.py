"""The simplest adequate form of each item, by likelihood ratios (after Ma, Iaconangelo & de la
Torre, 2016, who use Wald tests; those fail where a probability is estimated at 0 or 1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.display import Described
from polybayes.errors import InputError, listing, require_probability
from polybayes.gpdm.design import Design
from polybayes.kernels.restrictions import FLOOR
from polybayes.latent.specification import Specification
from polybayes.limits import require_within
from polybayes.measurement.forms import FORMS
from polybayes.results.fit import Fit
from polybayes.results.posteriors import posteriors_at

MOST_WEIGHTS = 200_000_000  # response patterns times the groups of the items tested
_TOLERANCE, _MOST_STEPS = 0.002, 300


@dataclass(frozen=True, eq=False, repr=False)
class FormSelection(Described):
    """The forms that `select_forms` chose.

    Attributes
    ----------
    table : DataFrame
        By item: the chosen ``form``, its ``n_parameters``, and its test against the saturated
        form: ``statistic``, ``df`` and ``p_adjusted``. An item with one attribute has no test,
        since all its forms are the same.
    candidates : DataFrame
        The same for every form of every tested item, with ``bic`` less that of the saturated
        form, and whether the form is ``adequate``.
    model : GPDM
        The model with the chosen forms, ready to fit.
    """

    table: pd.DataFrame
    candidates: pd.DataFrame
    model: Any

    def description(self) -> dict[str, str]:
        """The tested items, by their chosen form."""
        tested = self.table.loc[self.candidates.index.unique("item"), "form"]
        lines = {str(form): listing(own.index, 12) for form, own in tested.groupby(tested)}
        return lines | {
            "One attribute": f"{len(self.table) - len(tested)} of {len(self.table)} items"
        }


def select_forms(fit: Fit[Design], alpha: float) -> FormSelection:
    """See `GPDMResult.select_forms`."""
    from scipy.special import chdtrc

    require_probability(alpha=alpha)
    if fit.model.sequential:
        raise InputError("The forms of steps are not selected; compare fits by `pb.compare`.")
    fit.responses.require_unweighted("The selection of forms")
    model, tested = fit.model, np.flatnonzero(fit.model.q_matrix.sum(axis=1) > 1).tolist()
    specs = {form: model.replace(form=form, prior=None).spec for form in FORMS}
    if any(model.forms[model.items[j]] != "saturated" for j in tested):
        # A wrong form of one item would otherwise count against the right form of another.
        general = model.replace(form="saturated", prior=None)
        fit = general.fit(fit.responses, seed=fit.checks_seed)._fit
    answers = _Answers(fit, specs["saturated"], tested)
    index = pd.Index(model.items, name="item")
    by_form = {
        form: pd.DataFrame(
            {
                "loglik": answers.best_logliks(spec),
                "n_parameters": [spec.items[j].n_parameters for j in tested],
            },
            index[tested],
        )
        for form, spec in specs.items()
    }
    stacked = pd.concat(by_form, names=["form"]).swaplevel().loc[index[tested]]
    lost = stacked.groupby("item", sort=False).transform("max") - stacked
    statistic, df = 2 * lost["loglik"], lost["n_parameters"].astype(int)
    p_adjusted = np.minimum(chdtrc(df.clip(lower=1), statistic) * len(tested), 1.0)
    people = pd.Series(fit.n_answers, index).reindex(stacked.index, level="item").clip(lower=1)
    candidates = stacked[["n_parameters"]].assign(
        statistic=statistic,
        df=df,
        p_adjusted=p_adjusted,
        bic=statistic - df * np.log(people),
        # A form that saves no parameter is only another name for the saturated one.
        adequate=(stacked.index.get_level_values("form") == "saturated")
        | ((p_adjusted > alpha) & (df > 0)),
    )
    ranked = candidates[candidates["adequate"]].sort_values("bic", kind="stable")
    chosen = ranked.groupby("item").head(1).reset_index("form").reindex(index)
    chosen["form"] = chosen["form"].fillna(pd.Series(model.forms))
    selected = model.replace(form=chosen["form"].to_dict())
    chosen["n_parameters"] = [
        specs[form].items[j].n_parameters for j, form in enumerate(chosen["form"])
    ]
    return FormSelection(chosen.drop(columns=["bic", "adequate"]), candidates, selected)


class _Answers:
    """The answers to each tested item, with the groups' probabilities given all other answers.

    An item's table can then be fitted on its own, with the rest of the model held.
    """

    def __init__(self, fit: Fit[Design], saturated: Specification, tested: Any) -> None:
        self.saturated, self.tested = saturated, tested
        ranks, counts, _ = fit.responses.patterns
        size = len(ranks) * int(np.diff(saturated.first_row)[tested].sum())
        require_within(size, MOST_WEIGHTS, "response patterns times groups", "The selection")
        slices = posteriors_at(fit.spec, ranks, *fit.means)
        in_group = np.concatenate([saturated.group_sizes(own) for _, own in slices])
        fitted = np.maximum(fit.spec.to_table(fit.means[1])[self._rows_in(fit.spec)], FLOOR)
        self.start, self.cells = fitted, []
        for place, j in enumerate(tested):
            rows = slice(*saturated.first_row[j : j + 2])
            for rank in range(saturated.n_categories[j]):
                gave = ranks[:, j] == rank
                weights = in_group[gave, rows] / fitted[rows, rank]
                weights /= weights.sum(axis=1, keepdims=True)
                self.cells.append((place, rows, rank, weights, counts[gave]))

    def _rows_in(self, spec: Specification) -> Any:
        """By row of the saturated tables, the row of ``spec`` that its classes answer by."""
        rows = np.empty(len(self.saturated.is_cell), int)
        rows[self.saturated.rows] = spec.rows
        return rows

    def best_logliks(self, spec: Specification) -> Floats:
        """By tested item, the most that its likelihood reaches in the form that ``spec`` has."""
        own_row, table, before = self._rows_in(spec), self.start, np.zeros(len(self.tested))
        current: Floats = spec.is_cell / spec.n_categories[spec.row_item, None]
        for step in range(_MOST_STEPS):
            logliks, expected = np.zeros(len(self.tested)), np.zeros(table.shape)
            for place, rows, rank, weights, counts in self.cells:
                chances = weights @ table[rows, rank]
                logliks[place] += counts @ np.log(chances)
                expected[rows, rank] = table[rows, rank] * ((counts / chances) @ weights)
            if step > 1 and np.all(logliks - before < _TOLERANCE):
                break
            pooled = 1e-9 * spec.is_cell
            np.add.at(pooled, own_row, expected)
            before, current = logliks, spec.measurement.maximise(pooled, current)
            table = np.maximum(current[own_row], FLOOR)
            if not step:  # off the boundary, which EM is slow to leave
                table = 0.99 * table + 0.01 * self.saturated.is_cell / table.shape[1]
        return logliks
