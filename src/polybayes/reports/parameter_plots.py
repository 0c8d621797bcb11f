"""Figures of a fit's parameters. The methods of `Result` say how to read them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from polybayes.arrays import Floats, Ints
from polybayes.latent.specification import Specification
from polybayes.measurement.layout import Item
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
    shorten_sum,
    write,
)

_ROW = 0.21  # inches
_HEADING = 1.5  # rows
_MOST_SQUARES = 16


def plot_items(
    spec: Specification,
    people: Floats,
    tails: pd.DataFrame,
    positions: Sequence[int],
    most_groups: int,
    ax: Axes | None = None,
    width: int = 0,
) -> Figure:
    """A stacked bar for each group of each item, with room for labels of ``width`` letters."""
    values = tails[["estimate", "lower", "upper"]].to_numpy()
    boxes, colours, whiskers, rows, names, headings, empty = [], [], [], [], [], [], []
    y = 0.0
    for j in positions:
        item, sizes = spec.items[j], people[spec.first_row[j] : spec.first_row[j + 1]]
        n = len(item.categories)
        table, shown = (
            values[spec.item_cells(j)].reshape(-1, n, 3),
            _largest(item, sizes, most_groups),
        )
        headings.append((y + _HEADING - 0.55, item, len(shown)))
        y += _HEADING
        for group in shown:
            rows.append(y + 0.5)
            names.append(shorten_sum(item.labels[group], 30))
            # An estimate for a group of nobody is only where EM happened to leave it.
            if "note" in tails and sizes[group] < 0.5 and item.design is None:
                empty.append(y + 0.5)
            else:
                edges = np.r_[table[group, :, 0], 0]
                boxes += [_box(edges[c + 1], edges[c], y + 0.1, y + 0.9) for c in range(n)]
                colours += list(_shades(n))
                offsets = y + np.linspace(0.1, 0.9, min(n, 4) + 1)[1:-1]
                for c, (low, high) in enumerate(table[group, 1:, 1:]):
                    whiskers.append(
                        [(low, offsets[c % len(offsets)]), (high, offsets[c % len(offsets)])]
                    )
            y += 1
    left = margin_for([*names, "x" * width])
    figure, ax = panel(ax, _ROW * y + 0.62, left=left, xlabel="Probability")
    ax.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0), autolim=False)
    ax.add_collection(
        LineCollection(whiskers, colors="white", linewidths=2.1, alpha=0.85), autolim=False
    )
    ax.add_collection(LineCollection(whiskers, colors=INK, linewidths=0.9), autolim=False)
    ax.set(xlim=(0, 1), ylim=(y + 0.2, 0), xticks=[0, 0.25, 0.5, 0.75, 1])
    ax.set_xticklabels(["0", "0.25", "0.5", "0.75", "1"])
    label_rows(ax, rows, names)
    for row in empty:
        write(ax, 0.01, row, "nobody is in this group", color=GREY, style="italic")
    _head_items(ax, headings, left)
    return figure


def _largest(item: Item, sizes: Floats, most: int) -> Ints:
    """The largest groups, from the lowest expected answers to the highest."""
    kept = np.sort(np.argsort(-sizes, kind="stable")[:most])
    return kept[np.argsort(item.relative_levels[kept], kind="stable")]


def _shades(n: int) -> Floats:
    return colormaps["Blues"](np.linspace(0.12, 0.62 if n == 2 else 0.82, n))


def _box(left: float, right: float, top: float, bottom: float) -> list[tuple[float, float]]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _head_items(ax: Axes, headings: Sequence[tuple[float, Item, int]], left: float) -> None:
    """Each item's name on the left, and a key to its categories on the right."""
    inches = ax.bbox.width / ax.figure.dpi
    boxes, colours = [], []
    for y, item, shown in headings:
        n, x = len(item.categories), 1.0
        for c, colour in enumerate(_shades(n)):
            code = (
                shorten(item.categories[c], max(24 // n, 4)) if n <= 10 or c in (0, n - 1) else ""
            )
            size = (0.06 + 0.062 * len(code)) / inches
            boxes.append(_box(x - size, x, y - 0.3, y + 0.28))
            colours.append(colour)
            ink = "white" if colour[:3].mean() < 0.55 else INK
            write(ax, x - size / 2, y + 0.02, code, size=7, ha="center", color=ink)
            x -= size
        part = f" ({shown} of {len(item.labels)} groups)" if shown < len(item.labels) else ""
        room = int((x * inches + left - 0.2) / 0.08) - len(part)
        name = shorten(item.name, max(room, 12)) + part
        write(ax, (0.08 - left) / inches, y, name, size=9, weight="bold", color=INK)
    ax.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0), autolim=False)


def plot_prevalence(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Each attribute's prevalence."""
    names = [shorten(name, 30) for name in table.index]
    figure, ax = _intervals(table, names, margin_for(names), 0, "Share who master it", ax)
    ax.set_xlim(0, 1)
    return figure


def plot_classes(
    spec: Specification, table: pd.DataFrame, ax: Axes | None = None, *, squares: bool = True
) -> Figure:
    """Some classes' shares. Squares spell out each class, since a profile's name is long."""
    xlabel = "Share of the population"
    chosen, names = spec.classes.get_indexer(table.index), [shorten(n, 14) for n in table.index]
    if spec.attributes.shape[1]:
        columns, shades, names = list(spec.attributes), spec.attributes.to_numpy()[chosen], []
    else:
        columns, shades = spec.names, spec.relative_levels[spec.rows[:, chosen].T]
    if len(columns) > _MOST_SQUARES or ax is not None or not squares:
        names = [shorten_sum(name, 32) for name in table.index]
        return _intervals(table, names, margin_for(names), 0, xlabel, ax)[0]
    columns, side = [shorten(name, 18) for name in columns], min(0.24, 2 / len(columns))
    top, room = margin_for(columns) - 0.15, side * len(columns) + 0.12
    figure, ax = _intervals(table, [], margin_for(names) + room, top, xlabel, None)
    inches, across = ax.bbox.width / figure.dpi, ax.get_yaxis_transform()
    edges = (side * np.arange(len(columns)) - room) / inches
    boxes = [
        _box(x, x + 0.86 * side / inches, row - 0.4, row + 0.4)
        for row in range(len(table))
        for x in edges
    ]
    colours = colormaps["Blues"](0.1 + 0.7 * shades.ravel())
    style = {"facecolors": colours, "linewidths": 0, "transform": across, "clip_on": False}
    ax.add_collection(PolyCollection(boxes, **style), autolim=False)
    upright = {"rotation": 90, "rotation_mode": "anchor", "transform": across, "size": 8}
    for x, name in zip(edges + 0.43 * side / inches, columns, strict=True):
        write(ax, x, -0.65, name, **upright)
    for row, name in enumerate(names):
        write(ax, edges[0] - 0.03, row, name, ha="right", transform=across)
    key = "Dark: mastered" if spec.attributes.shape[1] else "Darker: higher level"
    write(ax, 0.02, 0.16 / figure.get_figheight(), key, color=GREY, transform=figure.transFigure)
    return figure


def _intervals(
    table: pd.DataFrame, names: list[str], left: float, top: float, xlabel: str, ax: Axes | None
) -> tuple[Figure, Axes]:
    """Estimates with their intervals, one under the other."""
    rows = np.arange(len(table))
    figure, ax = panel(ax, 0.23 * len(rows) + 0.7 + top, left=left, top=top + 0.12, xlabel=xlabel)
    ax.hlines(rows, table["lower"], table["upper"], color=BLUE, linewidth=1.6)
    ax.plot(table["estimate"], rows, "o", color=BLUE, ms=5, clip_on=False)
    ax.grid(axis="x", color=BAND)
    ax.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.6), axisbelow=True)
    label_rows(ax, range(len(names)), names)
    return figure, ax


def plot_concentration(class_probs: Floats, noun: str, ax: Axes | None = None) -> Figure:
    """The cumulative share of the classes, largest first."""
    xlabel = f"Number of {noun}s, largest first"
    figure, ax = panel(ax, xlabel=xlabel, ylabel="Share of the population")
    shares = np.r_[0, np.sort(class_probs)[::-1].cumsum()]
    enough = int(np.searchsorted(shares, 0.9))
    ax.plot([0, len(class_probs)], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    ax.plot(shares, color=BLUE)
    ax.plot(enough, shares[enough], "o", color=BLUE, ms=5)
    text = f"The largest {enough:,} of {len(class_probs):,} hold 90%"
    write(ax, 0.98, 0.08, text, ha="right", transform=ax.transAxes)
    ax.set(xlim=(0, len(class_probs)), ylim=(0, 1.02))
    ax.locator_params(axis="x", integer=True, nbins=6)
    return figure


def plot_recovery(table: pd.DataFrame, what: str, ax: Axes | None = None) -> Figure:
    """Estimates against a ``truth`` column."""
    figure, ax = panel(ax, 3.6, xlabel=f"True {what}", ylabel="Estimate")
    missed = (table["truth"] < table["lower"]) | (table["truth"] > table["upper"])
    for rows, colour, marker in ((table[~missed], BLUE, "o"), (table[missed], RED, "D")):
        ax.vlines(rows["truth"], rows["lower"], rows["upper"], color=colour, alpha=0.3, lw=0.8)
        ax.plot(rows["truth"], rows["estimate"], marker, color=colour, ms=2.5)
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=0)
    return figure
