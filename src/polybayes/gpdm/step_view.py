"""A sequential fit seen as one of binary items, its steps. The item parameters are theirs."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError
from polybayes.gpdm.design import Design
from polybayes.inputs.names import Names, find
from polybayes.measurement.steps import step_table
from polybayes.results.fit import Fit, Quantity


class StepView(Fit[Design]):
    """The steps of a fit, whose summaries are made by that fit."""

    def __init__(self, whole: Fit[Design]) -> None:
        if not whole.model.sequential:
            raise InputError("This needs a model of steps: GPDM(q_matrix, sequential=True).")
        self.whole, self.sampled = whole, whole.sampled
        classes, cells = whole.draws()
        model = whole.model.as_steps()
        super().__init__(model, whole.coding, whole.seed, classes, self._of_steps(cells))

    def _of_steps(self, cells: Floats) -> Floats:
        """From the items' (draw, cell) to the steps'. A binary item is its own step."""
        spec = self.whole.spec
        table = spec.to_table(cells)
        rows = table[..., :2]
        is_plain = np.array([not item.steps for item in spec.items])[spec.row_item]
        if is_plain.all():
            return rows.reshape(len(cells), -1)
        sizes = [sum(len(step.labels) for step in item.steps) for item in spec.items]
        owners = np.r_[spec.row_item[is_plain], np.repeat(np.arange(len(sizes)), sizes)]
        rows = np.concatenate([rows[:, is_plain], step_table(spec, table)], axis=1)
        return rows[:, np.argsort(owners, kind="stable")].reshape(len(cells), -1)

    @cached_property
    def people(self) -> Floats:
        """By row of the steps' tables, how many in that group are expected to have tried it."""
        spec, (shares, cells) = self.whole.spec, self.whole.means
        tails = spec.to_table(cells)[:, ::-1].cumsum(axis=1)[:, ::-1]
        steps = [(j, step) for j, n in enumerate(spec.n_categories) for step in range(n - 1)]
        tried = (self.whole.n_answers[j] * shares * tails[spec.rows[j], step] for j, step in steps)
        pairs = zip(self.spec.items, tried, strict=True)
        return np.concatenate([np.bincount(item.group, own) for item, own in pairs])

    def summarize(
        self, quantity: Quantity, index: pd.Index, prob: float = 0.95, probability: bool = False
    ) -> pd.DataFrame:
        def of_steps(classes: Floats, cells: Floats) -> Floats:
            return quantity(classes, self._of_steps(cells))

        return self.whole.summarize(of_steps, index, prob, probability)

    def by_step(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of the steps as items, with the real ``item`` and the number of the ``step``."""
        keys = [name for name in table.index.names if name]
        flat = table.reset_index(drop=not keys).query("category == 1")
        places = pd.Index(self.spec.names).get_indexer(flat["item"])
        real: Any = self.whole.model.steps.index[places]
        flat = flat.assign(item=real.get_level_values(0), category=real.get_level_values(1))
        flat = flat.rename(columns={"category": "step"})
        rest = [name for name in keys if name not in ("item", "category")]
        return flat.set_index(["item", "step", *rest]) if keys else flat.reset_index(drop=True)


def item_parameters(table: Any, fit: Fit[Design], *arguments: Any) -> pd.DataFrame:
    """A ``table`` of item parameters: by category or, in a sequential model, by step."""
    if not fit.model.sequential:
        return table(fit, *arguments)
    view = StepView(fit)
    return view.by_step(table(view, *arguments))


def step_probabilities(fit: Fit[Design], prob: float) -> pd.DataFrame:
    """See `GPDMResult.step_probabilities`."""
    view = StepView(fit)
    return view.by_step(view.item_probabilities(prob))


def plot_steps(fit: Fit[Design], items: Names | None, prob: float) -> Any:
    """See `GPDMResult.plot_steps`."""
    from polybayes.reports.parameter_plots import plot_items

    view, names = StepView(fit), fit.spec.names
    chosen = names if items is None else find(items, names, "The plot")
    positions = np.flatnonzero(fit.model.steps.index.isin(chosen, "item")).tolist()
    if not positions:
        raise InputError("The plot names no item.")
    return plot_items(view.spec, view.people, view.tail_probabilities(prob), positions, 16)
