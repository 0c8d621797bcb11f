"""Heat maps, which stay readable where bars and lines would crowd."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from polybayes.arrays import Floats, Ints
from polybayes.reports.figures import GREY, SMALL, WIDTH, NotebookFigure, margin_for, shorten

_LINE = 0.135  # inches that a label needs
_MOST_LINES = 60  # in one column of items
_SCORES = colormaps["Blues"].with_extremes(bad="white")


def plot_item_map(scores: pd.DataFrame, xlabel: str) -> Figure:
    """Items by groups, in as many columns of items as it takes to name them all."""
    names = [shorten(name, 14) for name in scores.index]
    columns = np.array_split(np.arange(len(names)), min(-(-len(names) // _MOST_LINES), 6))
    line = min(_LINE, _MOST_LINES * _LINE / len(columns[0]))
    label, cells = margin_for(names) - 0.05, min(0.3, 1.6 / scores.shape[1]) * scores.shape[1]
    width, height = len(columns) * (label + cells) + 0.95, line * len(columns[0]) + 0.75
    figure = NotebookFigure(figsize=(max(width, 3.4), max(height, 2.2)))
    for place, rows in enumerate(columns):
        left, top = place * (label + cells) + label, figure.get_figheight() - 0.15
        ax = _axes(figure, left, top - line * len(rows), cells, line * len(rows))
        image = _cells(ax, scores.to_numpy(float)[rows], cmap=_SCORES, vmin=0, vmax=1)
        _name(ax.yaxis, [names[j] for j in rows], line)
        _name(ax.xaxis, list(map(str, scores.columns)), cells / scores.shape[1])
    figure.text(0.5, 0.1 / figure.get_figheight(), xlabel, ha="center", size=9)
    _key(figure, image, "Mean answer, from 0 to 1")
    return figure


def plot_pair_map(z: pd.Series, items: Sequence[str], critical: float) -> Figure:
    """The residuals of item pairs. The colours are full from twice the ``critical`` value."""
    names, square = pd.Index(items), np.full((len(items),) * 2, np.nan)
    first, second = (names.get_indexer(z.index.get_level_values(level)) for level in (0, 1))
    square[first, second] = square[second, first] = z
    labels = [shorten(name, 14) for name in items]
    margin, side = margin_for(labels), float(np.clip(_LINE * len(items), 2.4, 6))
    figure = NotebookFigure(figsize=(margin + side + 0.95, margin + side + 0.1))
    ax = _axes(figure, margin, margin, side, side)
    colours = colormaps["RdBu_r"].with_extremes(bad="#d9d9d9")
    image = _cells(ax, square, cmap=colours, vmin=-2 * critical, vmax=2 * critical)
    _name(ax.yaxis, labels, side / len(items))
    _name(ax.xaxis, labels, side / len(items), rotation=90)
    _key(figure, image, "z of the residual")
    return figure


def plot_state_map(levels: Ints, items: Sequence[str], class_probs: Floats) -> Figure:
    """States by items, the lowest state at the bottom. A state is as high as its share."""
    states, order = np.argsort(levels.sum(axis=1)), np.argsort(-(class_probs @ levels))
    labels = [shorten(items[j], 14) for j in order]
    margin, side = margin_for(labels), float(np.clip(_LINE * len(items), WIDTH - 1.6, 7))
    figure = NotebookFigure(figsize=(side + 1.6, margin + 3.6))
    ax, n = _axes(figure, 0.65, margin, side, 3.45), int(levels.max()) + 1
    image = ax.pcolormesh(
        np.arange(len(items) + 1) - 0.5,
        np.r_[0, class_probs[states].cumsum()],
        levels[np.ix_(states, order)],
        cmap=colormaps["Blues"],
        norm=BoundaryNorm(np.arange(n + 1) - 0.5, 256),
        rasterized=True,
    )
    _name(ax.xaxis, labels, side / len(items), rotation=90)
    ax.tick_params(axis="y", labelsize=SMALL)
    ax.set_ylabel("Share of the population", fontsize=9)
    _key(figure, image, "Level, as a rank from 0", ticks=range(0, n, n // 10 + 1))
    return figure


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    ax = figure.add_axes((left / across, bottom / up, width / across, height / up))
    ax.spines[:].set_color(GREY)
    return ax


def _cells(ax: Axes, values: Floats, **colours: Any) -> Any:
    return ax.imshow(values, aspect="auto", interpolation="nearest", **colours)


def _name(axis: Any, names: Sequence[str], inches: float, **style: Any) -> None:
    """As many evenly spaced names as there is room for."""
    step = int(np.ceil(_LINE / inches - 1e-6))
    axis.set_ticks(range(0, len(names), step), names[::step], parse_math=False, size=7.5, **style)
    axis.set_tick_params(length=2 if step > 1 else 0)


def _key(figure: Figure, image: Any, label: str, **options: Any) -> None:
    across, up = figure.get_size_inches()
    height = min(2.0, up - 0.4)
    ax = _axes(figure, across - 0.8, up - 0.15 - height, 0.12, height)
    figure.colorbar(image, ax, **options).set_label(label, size=8)
    ax.tick_params(labelsize=7.5)
