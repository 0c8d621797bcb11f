"""Figures that check a fit. The methods of `Result` say how to read them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polybayes.arrays import Floats
from polybayes.reports.figures import (
    BAND,
    BLUE,
    GREY,
    INK,
    PALE,
    RED,
    WIDTH,
    NotebookFigure,
    panel,
    shorten,
    shorten_sum,
    tidy_axes,
    write,
)

_CHAINS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", RED)
_MANY = 2000  # marks beyond which a vector picture grows large


def plot_traces(posterior: Any, rows: pd.DataFrame) -> Figure:
    """A trace, and a histogram of each chain, for these rows of the diagnostics."""
    height = 1.25 * len(rows) + 0.25
    figure = NotebookFigure(figsize=(WIDTH, height))
    for place, row in enumerate(rows.itertuples(), 1):
        variable = posterior[row.variable]
        chains = variable.values[..., list(variable[variable.dims[2]].values).index(row.label)]
        bottom, size = 1 - (1.25 * place - 0.2) / height, 0.75 / height
        trace = tidy_axes(
            figure.add_axes((0.12, bottom, 0.71, size)), "Draw" if place == len(rows) else ""
        )
        side = figure.add_axes((0.845, bottom, 0.13, size), sharey=trace)
        side.set_axis_off()
        draws = np.arange(0, chains.shape[1], chains.shape[1] // 400 + 1)
        edges = np.histogram_bin_edges(chains, 14)
        for number, chain in enumerate(chains):
            colour = _CHAINS[number % len(_CHAINS)]
            trace.plot(draws, chain[draws], color=colour, linewidth=0.5, alpha=0.75)
            side.plot(
                np.histogram(chain, edges)[0], (edges[1:] + edges[:-1]) / 2, color=colour, lw=1
            )
        trace.margins(x=0)
        trace.locator_params(axis="y", nbins=3)
        name = " | ".join(shorten_sum(part, 18) for part in row.label.split(" | "))
        figures = f"R-hat {row.r_hat:.3f}, ESS {row.ess_bulk:,.0f}"
        above = {"transform": trace.transAxes, "size": 8}
        write(trace, -0.13, 1.17, shorten(name, 37), weight="bold", color=INK, **above)
        write(trace, 1.2, 1.17, figures, ha="right", color=GREY if row.converged else RED, **above)
    return figure


def plot_starts(gaps: Floats, best: int, ax: Axes | None = None) -> Figure:
    """How far below the best each start of EM ended. The first ``best`` reached it."""
    figure, ax = panel(
        ax, 2.6, left=0.8, xlabel="Start, best first", ylabel="Log-likelihood below best"
    )
    starts = np.arange(1, len(gaps) + 1)
    ax.plot(starts[:best], gaps[:best], "o", color=BLUE, ms=5)
    ax.plot(starts[best:], gaps[best:], "o", color=GREY, markerfacecolor="white", ms=5)
    depth = float(gaps.max(initial=1))
    ax.set_ylim(1.1 * depth, -0.1 * depth)
    ax.locator_params(axis="x", integer=True)
    return figure


def plot_total_scores(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """The observed distribution of total scores over the band of the replications."""
    figure, ax = panel(ax, left=0.75, xlabel="Total score (sum of ranks)", ylabel="Respondents")
    ax.fill_between(table.index, table["lower"], table["upper"], step="mid", color=PALE, lw=0)
    ax.step(table.index, table["expected"], where="mid", color=BLUE, linewidth=1)
    _mark(ax, table.index.to_series(), table["observed"], table["misfit"], INK)
    ax.set_ylim(bottom=0)
    ax.locator_params(integer=True)
    return figure


def plot_categories(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Observed minus expected shares of the categories, against the expected ones."""
    figure, ax = panel(
        ax, left=0.75, xlabel="Expected share of the category", ylabel="Observed − expected"
    )
    expected = table["expected"]
    ax.vlines(expected, table["lower"] - expected, table["upper"] - expected, color=PALE, lw=2)
    ax.axhline(0, color=BLUE, linewidth=1)
    _mark(ax, expected, table["observed"] - expected, table["misfit"], INK)
    return figure


def plot_pairs(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Observed correlations of item pairs against the replicated ones."""
    figure, ax = panel(
        ax, left=0.75, xlabel="Correlation that the model expects", ylabel="Observed correlation"
    )
    _mark(ax, table["expected"], table["observed"], table["misfit"], INK)
    ax.axline((table["expected"].mean(),) * 2, slope=1, color=BLUE, linewidth=1)
    return figure


def plot_loo(pareto_k: Floats, people: Floats, good_k: float, ax: Axes | None = None) -> Figure:
    """A histogram, since a mark for each respondent would say who is unusual."""
    figure, ax = panel(ax, 2.6, xlabel="Pareto k", ylabel="Respondents")
    k = np.clip(np.nan_to_num(pareto_k, nan=1.5), -0.5, 1.5)
    counts, edges = np.histogram(k, good_k + 0.05 * np.arange(-26, 30), weights=people)
    for kept, colour in ((edges[:-1] < good_k, BLUE), (edges[:-1] >= good_k, RED)):
        kept &= counts > 0
        ax.bar(edges[:-1][kept], counts[kept], 0.046, align="edge", color=colour)
    ax.axvline(good_k, color=RED, linestyle="--", linewidth=1)
    ax.set_yscale("symlog", linthresh=1, linscale=0.3)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    return figure


def plot_sensitivity(table: pd.DataFrame, threshold: float, ax: Axes | None = None) -> Figure:
    """Each quantity's sensitivity to the prior against that to the likelihood."""
    figure, ax = panel(ax, xlabel="Sensitivity to the data", ylabel="Sensitivity to the prior")
    ax.axhspan(0, threshold, color=BAND, linewidth=0)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    led = table["prior"] > np.maximum(table["likelihood"], threshold)
    _mark(ax, table["likelihood"], table["prior"], led, BLUE)
    ax.set(xlim=(0, None), ylim=(0, None))
    return figure


def plot_certainty(
    probability: Floats, counts: Floats, noun: str, ax: Axes | None = None
) -> Figure:
    """A histogram of the probability of each respondent's likeliest class."""
    figure, ax = panel(
        ax, 2.6, xlabel=f"Probability of the likeliest {noun}", ylabel="Share of respondents"
    )
    shares, edges = np.histogram(probability, np.linspace(0, 1, 21), weights=counts / counts.sum())
    ax.bar(edges[:-1] + 0.025, shares, 0.046, color=BLUE)
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    ax.set_xlim(0, 1)
    return figure


def _mark(ax: Axes, x: pd.Series, y: pd.Series, flagged: pd.Series, colour: str) -> None:
    """Colour and shape both carry the flag, so that it survives printing in grey."""
    many, alpha = len(x) > _MANY, 0.45 if len(x) > 150 else 1
    ax.plot(x[~flagged], y[~flagged], "o", color=colour, ms=3, mew=0, alpha=alpha, rasterized=many)
    ax.plot(x[flagged], y[flagged], "D", color=RED, ms=3.5, mew=0, rasterized=many)
