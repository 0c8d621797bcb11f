"""Figures for knowledge structures: the Hasse diagram, the extraction and the simulation study."""

import textwrap
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from polybayes.arrays import Floats, Ints
from polybayes.limits import require_within
from polybayes.polim.design import Design, is_extracted
from polybayes.polim.order import covers
from polybayes.reports.figures import (
    BLUE,
    GREY,
    INK,
    RED,
    SMALL,
    WIDTH,
    NotebookFigure,
    panel,
    shorten,
    tidy_axes,
    write,
)

MOST_STATES = 64
_SHADES = LinearSegmentedColormap.from_list("shares", ["white", "#7fb8d8"])


def plot_structure(model: Design, shares: Floats | None = None, ax: Axes | None = None) -> Figure:
    """The states in their order."""
    advice = "a Hasse diagram of more is unreadable, so see class_probabilities()"
    require_within(len(model.states), MOST_STATES, "states", "The structure", advice)
    edges = covers(model.levels)
    x, y = layers(len(model.states), edges)
    labels, caption = _state_labels(model)
    if ax is None:
        box = 0.2 + 0.075 * max(4, *map(len, labels))
        size = max(WIDTH, box * np.bincount(y).max()), 0.62 * (y.max() + 1) + 0.4
        ax = NotebookFigure(figsize=size, layout="constrained").add_subplot()
    for low, high in edges:
        # A line that skips a layer is bent, so as not to seem to end at a state on its way.
        bend = f"arc3,rad={0.3 / (y[high] - y[low]) if y[high] > y[low] + 1 else 0}"
        ends = (x[low], y[low]), (x[high], y[high])
        line = FancyArrowPatch(*ends, arrowstyle="-", connectionstyle=bend, color=GREY, lw=0.7)
        ax.add_patch(line)
    for k, label in enumerate(labels):
        shade = 0.0 if shares is None else shares[k] / shares.max()
        frame = {"boxstyle": "round,pad=0.25", "fc": _SHADES(shade), "ec": GREY, "lw": 0.6}
        text = label if shares is None else f"{label}\n{shares[k]:.1%}"
        write(ax, x[k], y[k], text, ha="center", color=INK, bbox=frame)
    ax.set(xlim=(0, 1), ylim=(-0.5, y.max() + 0.5), xticks=[], yticks=[], frame_on=False)
    ax.set_xlabel(textwrap.fill(caption, 70), fontsize=SMALL, color=INK, parse_math=False)
    return cast(Figure, ax.get_figure(root=True))


def layers(n: int, edges: Ints) -> tuple[Floats, Ints]:
    """A state's height is its longest chain from below. It then moves towards its neighbours."""
    y, joined = np.zeros(n, int), np.eye(n) * 1e-3
    for _ in range(n):
        np.maximum.at(y, edges[:, 1], y[edges[:, 0]] + 1)
    joined[*edges.T] = joined[*edges.T[::-1]] = 1
    x = np.linspace(0, 1, n)
    for sweep in range(9):
        way = 1 if sweep % 2 == 0 else -1
        for height in range(y.max() + 1)[::way]:
            layer = np.flatnonzero(y == height)
            pull = joined[layer] * (way * y <= way * height)
            order = layer[np.argsort(pull @ x / pull.sum(axis=1), kind="stable")]
            x[order] = 0.5 + (np.arange(len(layer)) - (len(layer) - 1) / 2) / np.bincount(y).max()
    return x, y


def _state_labels(model: Design) -> tuple[list[str], str]:
    """The states' own names if they have any, or else their levels if those fit in a box."""
    states = model.states
    numbered = pd.api.types.is_numeric_dtype(states.index) or is_extracted(states)
    if len(model.items) > 14 or not numbered:
        return [shorten(name, 16) for name in model.spec.classes], ""
    codes, what = states.astype(str).to_numpy(), "Levels"
    if max(map(len, codes.ravel())) > 1:
        codes, what = model.levels.astype(str), "Ranks of the levels (from 0)"
    gap = " " if max(map(len, codes.ravel())) > 1 else ""
    caption = f"{what} of {', '.join(shorten(item, 20) for item in model.items)}"
    return [gap.join(state) for state in codes], caption


def plot_extraction(record: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The two discrepancies against the number of states."""
    figure, ax = panel(ax, xlabel="Number of states", ylabel="Mean Manhattan distance")
    by_size = record.groupby("size")
    states, best = by_size["n_states"].mean(), record[record["selected"]].iloc[0]
    for column, colour, style, label in [
        ("data_to_structure", BLUE, "-o", "respondent to nearest state"),
        ("structure_to_data", RED, "--s", "state to nearest respondent"),
    ]:
        values = by_size[column]
        ax.fill_between(states, values.min(), values.max(), color=colour, alpha=0.15, linewidth=0)
        ax.plot(states, values.mean(), style, color=colour, ms=2.5, lw=1.2, label=label)
    chosen = f"selected: {best['n_states']} states"
    ax.plot(best["n_states"], best["criterion"], "*", color=INK, ms=10, label=chosen)
    ax.set_ylim(bottom=0)
    ax.locator_params(axis="x", integer=True)
    ax.legend(fontsize=SMALL, frameon=False)
    return figure


def plot_recovery(parameters: pd.DataFrame) -> Figure:
    """Mean estimates of the error probabilities against their true values, for one condition."""
    errors = parameters[parameters["distance"] > 0]
    figure = NotebookFigure(figsize=(6, 5.6), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for ax, (estimator, rows) in zip(axes, errors.groupby("estimator", sort=False), strict=True):
        tidy_axes(ax, "True probability", "Mean estimate").label_outer()
        ax.axline((0, 0), slope=1, color=GREY, lw=0.7, linestyle=":")
        near = rows["distance"] == 1
        ax.plot(rows["truth"][near], rows["mean"][near], "o", color=BLUE, ms=3, label="1 level off")
        ax.plot(rows["truth"][~near], rows["mean"][~near], "x", color=RED, ms=3.5, label="further")
        ax.set_title(str(estimator), fontsize=9)
    axes[0].legend(fontsize=SMALL, frameon=False)
    return figure
