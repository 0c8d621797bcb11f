"""Figures of what was learned. The results' methods say how to read them."""

from typing import cast

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from polybayes.errors import InputError
from polybayes.learning.meaning import Diagram, Steps
from polybayes.learning.q_findings import SURE
from polybayes.learning.states import RECURS
from polybayes.limits import require_within
from polybayes.polim.plots import layers
from polybayes.reports.figures import (
    BAND,
    BLUE,
    GREY,
    INK,
    RED,
    SMALL,
    WIDTH,
    NotebookFigure,
    margin_for,
    panel,
    shorten,
    write,
)

MOST_NODES = 60
_CELL, _ROW = 0.34, 0.21  # inches
_MOST_IN_NODE = 4  # steps that are named


def plot_entries(
    probabilities: pd.DataFrame,
    learned: pd.DataFrame,
    experts: pd.DataFrame | None,
    fixed: pd.DataFrame | None,
) -> Figure:
    """Items down and attributes across, with the experts' matrix on the left."""
    items, names = ([shorten(name, 22) for name in axis] for axis in probabilities.axes)
    blocks = {} if experts is None else {"Experts": experts.to_numpy(float)}
    blocks["Learned"], stride = probabilities.to_numpy(), len(names) + 0.7
    upright = max(map(len, names)) > 3
    left, top = margin_for(items), 0.3 + (margin_for(names) - 0.1 if upright else 0.2)
    across, down = _CELL * (stride * len(blocks) - 0.7), _ROW * len(items)
    width, height = max(WIDTH, left + across + 0.2), top + down + 0.08
    figure = NotebookFigure(figsize=(width, height))
    ax = figure.add_axes((left / width, 0.08 / height, across / width, down / height))
    ax.set(xlim=(0, across / _CELL), ylim=(len(items), 0))
    ax.set_axis_off()
    for row, item in enumerate(items):
        write(ax, -0.2, row + 0.5, item, ha="right")
    for place, (title, values) in enumerate(blocks.items()):
        x = place * stride + np.arange(len(names) + 1)
        shades = colormaps["Blues"](0.06 + 0.74 * values)
        ax.pcolormesh(x, np.arange(len(items) + 1), shades, edgecolors="white", linewidth=1)
        write(ax, x.mean(), (0.14 - top) / _ROW, title, ha="center", weight="bold", color=INK)
        style = {"rotation": 90, "rotation_mode": "anchor"} if upright else {"ha": "center"}
        for middle, name in zip(x + 0.5, names, strict=False):
            write(ax, middle, -0.25 if upright else -0.5, name, **style)
    for (row, k), p in np.ndenumerate(blocks["Learned"]):
        if 0.005 <= p < 0.995:
            colour = "white" if p > 0.65 else INK
            write(
                ax,
                float(x[k]) + 0.5,
                row + 0.55,
                f"{p:.2f}"[1:],
                ha="center",
                size=7.5,
                color=colour,
            )
    if experts is not None and fixed is not None:
        for row, k in np.argwhere(learned.to_numpy() != experts.to_numpy()):
            for start in (k, x[k]):
                box = (float(start) + 0.04, row + 0.06), 0.92, 0.88
                ax.add_patch(Rectangle(*box, fill=False, ec=RED, lw=1.5, clip_on=False))
        rows, columns = np.nonzero(fixed.to_numpy(bool))
        ax.plot(columns + 0.5, rows + 0.5, "o", ms=4, mfc="white", mec=INK, mew=0.7)
    return figure


def plot_attribute_counts(comparison: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Each number's shortfall from the best, with two standard errors."""
    ylabel = "Held-out log-likelihood, less the best"
    figure, ax = panel(ax, left=0.8, xlabel="Number of attributes", ylabel=ylabel)
    sizes, gaps, chosen = comparison.index, comparison["difference"], comparison["chosen"]
    ax.axhline(0, color=BAND, zorder=0)
    ax.errorbar(sizes, gaps, 2 * comparison["se"], fmt="-o", color=BLUE, ms=4, lw=1.2, capsize=3)
    ax.plot(sizes[chosen], gaps[chosen], "*", color=RED, ms=12, label="chosen", zorder=3)
    ax.set_xticks(sizes)
    ax.legend(fontsize=SMALL, frameon=False, loc="lower right")
    return figure


def plot_recurrence(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """A dot for each state, hollow if it does not recur."""
    figure, ax = panel(ax, xlabel="Share of the population", ylabel="Share of draws with the state")
    recurs = table["recurrence"] >= RECURS
    for own, face in ((table[recurs], BLUE), (table[~recurs], "none")):
        ax.plot(own["estimate"], own["recurrence"], "o", mfc=face, mec=BLUE, ms=4.5, alpha=0.75)
    ax.axhline(RECURS, color=GREY, lw=0.8, linestyle=":")
    ax.set(xlim=(0, 1.08 * table["estimate"].max()), ylim=(-0.03, 1.05))
    ax.locator_params(axis="x", nbins=5)
    return figure


def plot_state_counts(probabilities: pd.Series) -> Figure:
    """The posterior of the number of states."""
    figure, ax = panel(None, xlabel="States with three or more people", ylabel="Probability")
    sizes = probabilities.index
    ax.bar(sizes, probabilities, color=BLUE)
    ax.set_xlim(sizes.min() - 2.5, sizes.max() + 2.5)
    ax.locator_params(axis="x", integer=True, nbins=7)
    return figure


def plot_diagram(diagram: Diagram, steps: Steps, ax: Axes | None = None) -> Figure:
    """Arrows rise from what is needed to what needs it."""
    nodes, edges, probabilities, _ = diagram
    if not nodes:
        raise InputError("No prerequisite is that probable, so there is nothing to draw.")
    advice = "raise `least`, or see prerequisites()"
    require_within(len(nodes), MOST_NODES, "boxes", "The diagram", advice)
    labels = [[shorten(steps.names[step], 22) for step in node] for node in nodes]
    for own in labels:
        if len(own) > _MOST_IN_NODE:
            own[_MOST_IN_NODE - 1 :] = [f"and {len(own) - _MOST_IN_NODE + 1} more"]
    x, y = layers(len(nodes), edges)
    if ax is None:
        box = 0.3 + 0.07 * max(len(line) for own in labels for line in own)
        widest = np.bincount(y).max()
        tier = min(0.42 + 0.06 * widest, 1.0) + 0.14 * (max(map(len, labels)) - 1)
        size = max(WIDTH, box * widest), tier * (y.max() + 1)
        ax = NotebookFigure(figsize=size).add_axes((0, 0, 1, 1))
    frame = {"boxstyle": "round,pad=0.3", "fc": "white", "ec": GREY, "lw": 0.7}
    boxes = []
    for k, own in enumerate(labels):
        # An outline is known only once it is drawn, so one goes under the arrows and one over them.
        for order, alpha in ((3, 1), (1, 0)):
            style = {"ha": "center", "color": INK, "alpha": alpha, "zorder": order}
            write(ax, x[k], y[k], "\n".join(own), bbox=frame, **style)
        boxes.append(ax.texts[-1].get_bbox_patch())
    for (low, high), probability in zip(edges, probabilities, strict=True):
        same_item = np.isin(steps.items[nodes[low]], steps.items[nodes[high]]).any()
        arrow = FancyArrowPatch(
            (x[low], y[low]),
            (x[high], y[high]),
            arrowstyle="-|>",
            mutation_scale=9,
            # A line that skips a layer is bent, so as not to seem to end at a box on its way.
            connectionstyle=f"arc3,rad={0.25 / (y[high] - y[low]) * (y[high] > y[low] + 1)}",
            patchA=boxes[low],
            patchB=boxes[high],
            color=GREY if same_item else BLUE,
            linestyle="-" if probability >= SURE else (0, (3, 2)),
            linewidth=0.9,
            zorder=2,
        )
        ax.add_patch(arrow)
    ax.set(xlim=(0, 1), ylim=(-0.5, y.max() + 0.5))
    ax.set_axis_off()
    return cast(Figure, ax.get_figure(root=True))
