"""Figures for a scale analysis. Both list the items scale by scale."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from polybayes.bayes_factors.advice import DROP, REVERSE
from polybayes.bayes_factors.scalability import BENCHMARK
from polybayes.reports.figures import (
    BAND,
    BLUE,
    GREY,
    INK,
    RED,
    label_rows,
    margin_for,
    panel,
    shorten,
    write,
)

_TINTS = ["#c6dded", "#f6d3b8", "#c5e6d8", "#ecd2e2", "#f5efb3", "#d9d4f0", "#dcdcdc"]


def plot_scalability(items: pd.DataFrame, lower: float | None, ax: Axes | None = None) -> Figure:
    """Each item's H, against the lower bound."""
    items = _by_scale(items)
    figure, ax = _rows(items, ax, "Mokken's H")
    rows = np.arange(len(items))
    ax.axvline(BENCHMARK if lower is None else lower, color=GREY, linestyle="--", linewidth=0.8)
    ax.hlines(rows, items["lower"], items["upper"], color=GREY, linewidth=1)
    dropped = (items["action"] == DROP).to_numpy()
    ax.plot(items["H"][~dropped], rows[~dropped], "o", color=BLUE, ms=4)
    ax.plot(items["H"][dropped], rows[dropped], "D", color=RED, ms=4)
    ax.set_xlim(np.fmin(items["lower"].min(), 0.0), 1)
    for row in np.flatnonzero(items["scale"] != items["scale"].shift()).tolist():
        name = items["scale"].iloc[row]
        ax.axhline(row - 0.5, color=BAND, linewidth=0.8)
        label = f"scale {shorten(name, 14)}" if name else "no scale"
        write(ax, 1, row, label, ha="right", color=GREY)
    return figure


def plot_selection(
    selection: pd.DataFrame, items: pd.DataFrame, lower: float, ax: Axes | None = None
) -> Figure:
    """The number of each item's scale at each lower bound. The bound in use is framed."""
    items = _by_scale(items)
    scales = selection.loc[items.index].to_numpy()
    figure, ax = _rows(items, ax, "Lower bound")
    tints = np.ma.masked_where(scales == 0, (scales - 1) % len(_TINTS))
    edges = [np.arange(size + 1) - 0.5 for size in scales.shape[::-1]]
    ax.pcolormesh(*edges, tints, cmap=ListedColormap(_TINTS), vmin=0, vmax=len(_TINTS), ec="white")
    for row, column in np.argwhere(scales):
        write(ax, column, row, str(scales[row, column]), ha="center", size=7.5)
    used = selection.columns.get_loc(lower)
    ax.axvspan(used - 0.5, used + 0.5, fill=False, edgecolor=INK, linewidth=1)
    ax.set_xticks(range(scales.shape[1]), [f"{bound:g}" for bound in selection.columns])
    return figure


def _by_scale(items: pd.DataFrame) -> pd.DataFrame:
    order = sorted(set(items["scale"]), key=lambda n: (not n, len(n) if n.isdecimal() else 99, n))
    return items.iloc[items["scale"].map(order.index).argsort(kind="stable")]


def _rows(items: pd.DataFrame, ax: Axes | None, xlabel: str) -> tuple[Figure, Axes]:
    marks = np.where(items["action"] == REVERSE, " (R)", "")
    names = [shorten(item, 20) + mark for item, mark in zip(items.index, marks, strict=True)]
    figure, ax = panel(ax, 0.7 + 0.17 * len(items), left=margin_for(names) + 0.1, xlabel=xlabel)
    label_rows(ax, range(len(items)), names)
    ax.set_ylim(len(items) - 0.5, -0.5)
    return figure, ax
