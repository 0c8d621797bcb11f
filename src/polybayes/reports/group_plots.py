"""Figures of the differences between groups."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polybayes.reports.figures import (
    BAND,
    BLUE,
    INK,
    RED,
    label_rows,
    margin_for,
    panel,
    shorten,
)

MOST_DRAWN = 40


def plot_contrasts(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The table of ``contrasts``, with each attribute's or state's groups together."""
    variable, reference = table.index.names[0], table["reference"].iloc[0]
    groups, outcomes = (table.index.get_level_values(level) for level in range(2))
    against = f"{shorten(variable, 16)} = {shorten(reference, 14)}"
    if groups.nunique() == 1:
        names = [shorten(outcome, 30) for outcome in outcomes]
        xlabel = f"{shorten(variable, 16)} = {shorten(groups[0], 14)}, less {against}"
    else:
        names = [f"{shorten(o, 18)}: {shorten(g, 14)}" for g, o in table.index]
        xlabel = f"Difference from {against}"
    order = np.argsort(pd.factorize(outcomes)[0], kind="stable")
    return _around_zero(table.iloc[order], [names[i] for i in order], xlabel, ax)


def plot_coefficients(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The table of a regression's ``coefficients``, with each term's together."""
    order = np.argsort(pd.factorize(table.index.get_level_values(1))[0], kind="stable")
    names = [f"{shorten(term, 20)}: {shorten(outcome, 14)}" for outcome, term in table.index[order]]
    return _around_zero(table.iloc[order], names, "Log odds for one unit", ax)


def _around_zero(table: pd.DataFrame, names: list[str], xlabel: str, ax: Axes | None) -> Figure:
    clarity = (table["estimate"].abs() / table["sd"]).fillna(0).to_numpy()
    kept = np.sort(np.argsort(-clarity, kind="stable")[:MOST_DRAWN])
    table, names, rows = table.iloc[kept], [names[i] for i in kept], np.arange(len(kept))
    figure, ax = panel(ax, 0.23 * len(rows) + 0.75, left=margin_for(names), xlabel=xlabel)
    ax.xaxis.label.set_parse_math(False)
    clear = ((table["lower"] > 0) | (table["upper"] < 0)).to_numpy()
    for some, colour, marker in ((~clear, BLUE, "o"), (clear, RED, "D")):
        shown = table[some]
        ax.hlines(rows[some], shown["lower"], shown["upper"], color=colour, linewidth=1.6)
        ax.plot(shown["estimate"], rows[some], marker, color=colour, ms=4.5)
    ax.axvline(0, color=INK, linewidth=0.8, zorder=1)
    ax.grid(axis="x", color=BAND)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    ax.set(ylim=(len(rows) - 0.4, -0.6), axisbelow=True)
    label_rows(ax, range(len(names)), names)
    return figure
