r"""Items solved in steps: the sequential model of Ma and de la Torre (2016).

A step is a binary item that is tried only after the step before it has succeeded:

$$P(X = c) = p_1 \cdots p_c \, (1 - p_{c+1})$$
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polybayes.arrays import Floats
from polybayes.kernels.restrictions import RISING, STEPS
from polybayes.measurement.layout import Item, Layout, Restriction


def stepwise_item(whole: Item, steps: Sequence[Item], is_directed: bool) -> Item:
    """The item, given its saturated form in all its steps' attributes, and the binary steps.

    It ``is_directed`` if reversing an attribute would give no such item, as with a gate.
    """
    by_class = np.array([step.group for step in steps])
    _, first, group = np.unique(by_class.T, axis=0, return_index=True, return_inverse=True)
    # Groups keep the order of the saturated form, from no attributes to all.
    order = np.argsort(whole.group[first], kind="stable")
    first, group = first[order], np.argsort(order)[group.ravel()]
    labels = [whole.labels[g] for g in whole.group[first]]
    has_gate = len(first) < len(whole.labels)
    if has_gate:
        labels = [_label(steps, groups) for groups in by_class[:, first].T.tolist()]
    levels = np.mean([step.relative_levels[step.group[first]] for step in steps], axis=0)
    steps = [_with_portions(step) for step in steps]
    portions = np.concatenate([step.restrictions[0].prior for step in steps])
    restriction = Restriction(STEPS, range(len(first)), portions, monotone=is_directed)
    prior = whole.prior[whole.group[first]]
    return Item(
        whole.name, whole.categories, group, labels, levels, prior, [restriction], steps=steps
    )


def _label(steps: Sequence[Item], groups: list[int]) -> str:
    return " / ".join(dict.fromkeys(step.labels[g] for step, g in zip(steps, groups, strict=True)))


def _with_portions(step: Item) -> Item:
    """An unrestricted step's portions are its chances, as in a rising table without any order."""
    if step.restrictions:
        return step
    restriction = Restriction(RISING, range(len(step.labels)), step.prior[:, ::-1])
    return replace(step, restrictions=[restriction], curve=None)


def step_counts(layout: Layout, counts: Floats) -> Floats:
    """From (..., row, category) to (..., row of the steps, failed or passed)."""
    row, step = np.nonzero(layout.step_rows >= 0)
    tails = counts[..., ::-1].cumsum(axis=-1)[..., ::-1]
    outcomes = np.stack([counts[..., row, step], tails[..., row, step + 1]], axis=-1)
    order = np.argsort(layout.step_rows[row, step], kind="stable")
    starts = np.searchsorted(layout.step_rows[row, step][order], range(len(layout.steps.is_cell)))
    return np.add.reduceat(outcomes[..., order, :], starts, axis=-2)


def step_table(layout: Layout, table: Floats) -> Floats:
    """The steps' table that the items' table follows from."""
    counts = step_counts(layout, table) + 1e-300
    return counts / counts.sum(axis=-1, keepdims=True)


def category_probabilities(chances: Floats) -> Floats:
    """From (..., step) to (..., category). A step that an item lacks has the chance 0."""
    edge = np.ones((*chances.shape[:-1], 1))
    reached = np.concatenate([edge, chances.cumprod(axis=-1)], axis=-1)
    return reached * np.concatenate([1 - chances, edge], axis=-1)


def fill_from_steps(layout: Layout, steps: Floats, table: Floats) -> None:
    """Write the rows of the items in steps."""
    rows = np.flatnonzero(layout.step_rows[:, 0] >= 0)
    chances = np.r_[steps[:, 1], 0.0][layout.step_rows[rows]]
    table[rows] = category_probabilities(chances)


def cells_by_chance(layout: Layout, steps: Floats) -> Floats:
    """For a layout of one item, cell x row of the steps: the derivative by that row's chance."""
    chances = steps[layout.step_rows, 1]
    jacobian = np.zeros((*layout.is_cell.shape, len(steps)))
    for step, own in enumerate(layout.step_rows.T):
        # A cell is linear in each chance, so a difference between the ends is its derivative.
        ends = (np.where(np.arange(chances.shape[1]) == step, end, chances) for end in (1, 0))
        jacobian[np.arange(len(own)), :, own] = np.subtract(*map(category_probabilities, ends))
    return jacobian.reshape(-1, len(steps))
