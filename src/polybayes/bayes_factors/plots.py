"""Figures for a monotonicity test."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from polybayes.arrays import Floats
from polybayes.bayes_factors.findings import INCONCLUSIVE, SUPPORTED, VIOLATED
from polybayes.bayes_factors.hypotheses import FORMS
from polybayes.bayes_factors.tree import trace_labels
from polybayes.errors import InputError, require_choice, whole_number
from polybayes.reports.figures import BAND, BLUE, GREY, RED, NotebookFigure, shorten

TITLES = {
    "cumulative": "Cumulative probabilities",
    "continuation": "Continuation ratios",
    "adjacent": "Adjacent-category ratios",
}
RATIOS = {
    "cumulative": "P(upper or more)",
    "continuation": "P(upper or more | lower or more)",
    "adjacent": "P(upper | lower or upper)",
}
# Colour and shape both carry the verdict, so that it survives printing in grey.
MARKS = {SUPPORTED: (BLUE, "o"), INCONCLUSIVE: (GREY, "s"), VIOLATED: (RED, "D")}
BOUND_MARKERS = {"lower bound": ">", "upper bound": "<"}


def plot_item(
    table: pd.DataFrame, item: str, ratios: pd.DataFrame, ax: Sequence[Axes] | None = None
) -> Figure:
    """An item's three building blocks over the manifest score."""
    steps = table[(table["item"] == item) & table.category.notna()]
    n_steps = int(steps.category.max())
    colours = colormaps["viridis"](np.linspace(0, 0.85, n_steps))
    figure, axes = _panels(ax, 3, (10, 3.6 + 0.2 * (n_steps // 7)))
    for form, axis in zip(FORMS, axes, strict=True):
        for step in steps[steps.form == form].itertuples():
            curve = ratios[(ratios.form == form) & (ratios.category == step.category)]
            colour, violated = colours[step.category - 1], step.verdict == VIOLATED
            if len(curve) > 1:
                axis.fill_between(
                    curve.score, curve.lower, curve.upper, color=colour, alpha=0.15, linewidth=0
                )
            else:
                axis.vlines(curve.score, curve.lower, curve.upper, color=colour, alpha=0.4)
            style = "--D" if violated else "-o"
            axis.plot(curve.score, curve.estimate, style, color=colour, ms=5 if violated else 3)
        axis.set(ylim=(0, 1), ylabel=RATIOS[form], xlabel="Manifest score")
        axis.set_title(TITLES[form], fontsize=10)
        axis.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    named = steps[steps.form == FORMS[0]]
    labels = [
        f"{shorten(lower, 18)} → {shorten(upper, 18)}"
        for lower, upper in zip(named.from_code, named.to_code, strict=True)
    ]
    handles = [Line2D([], [], color=colour, marker="o", ms=3) for colour in colours]
    if (steps.verdict == VIOLATED).any():
        handles.append(Line2D([], [], color="black", linestyle="--", marker="D", ms=5))
        labels.append(VIOLATED)
    _legend(figure if ax is None else axes[-1], handles, labels)
    if ax is None:
        figure.suptitle(shorten(item, 90), parse_math=False)
    return figure


def plot_evidence(
    table: pd.DataFrame, threshold: float, level: str, ax: Sequence[Axes] | None = None
) -> Figure:
    """The log Bayes factors of all items."""
    require_choice("level", level, ["category", "item"])
    rows = table[table.category.isna() == (level == "item")]
    forms = [form for form in FORMS if (rows.form == form).any()]
    items = table["item"].unique()
    n_items = len(items)
    row_height = 0.32 if level == "category" else 0.22
    size = 2.2 + 2.6 * len(forms), 1.7 + row_height * n_items
    figure, axes = _panels(ax, len(forms), size)
    steps = rows.groupby("item").category.transform("max").fillna(1).astype(float)
    within = (rows.category.fillna(1).astype(float) - 0.5) / steps - 0.5
    rows = rows.assign(y=pd.Index(items).get_indexer(rows["item"]) + 0.7 * within)
    limits = min(rows.ln_bf.min() * 1.6, -2 * threshold), max(rows.ln_bf.max() * 1.6, 2 * threshold)
    widest = np.log10(max(-limits[0], limits[1]) / threshold)
    if widest > 1.5:
        ticks = threshold * 10.0 ** np.arange(0, widest, 1 + widest // 3)
    else:
        ticks = threshold * 3.0 ** np.arange(4)
    for form, axis in zip(forms, axes, strict=True):
        axis.axvspan(-threshold, threshold, color=BAND, linewidth=0)
        _draw_marks(axis, rows[rows.form == form], label=level == "category")
        axis.set_xscale("symlog", linthresh=threshold, linscale=0.5)
        positions = [*-ticks[::-1], *([0] if widest < 2 else []), *ticks]
        axis.set_xticks(positions, [f"{tick:g}".replace("-", "−") for tick in positions])
        axis.set_xticks([], minor=True)
        axis.set_yticks(np.arange(n_items - 1) + 0.5, minor=True)
        axis.grid(axis="y", which="minor", color="#d8d8d8", linewidth=0.5)
        names = [shorten(item, 28) for item in items] if axis is axes[0] else [""] * n_items
        axis.set_yticks(range(n_items), names, parse_math=False)
        axis.tick_params(axis="y", which="both", length=0, labelsize=9)
        axis.tick_params(axis="x", labelsize=8, top=n_items > 20, labeltop=n_items > 20)
        axis.set(xlim=limits, ylim=(n_items - 0.5, -0.5), xlabel="ln BF")
        axis.set_title(TITLES[form], fontsize=10)
    handles = [Line2D([], [], color=c, marker=m, linestyle="", ms=5) for c, m in MARKS.values()]
    _legend(figure if ax is None else axes[-1], handles, list(MARKS))
    return figure


def _draw_marks(axis: Axes, rows: pd.DataFrame, label: bool) -> None:
    for (verdict, method), marks in rows.groupby(["verdict", "method"]):
        colour, marker = MARKS[verdict]
        axis.plot(
            marks.ln_bf,
            marks.y,
            BOUND_MARKERS.get(method, marker),
            color=colour,
            markerfacecolor="white" if method == "untestable" else colour,
            ms=4.5,
        )
    if label:
        # One label for each item keeps them from running into each other.
        for _, marks in rows[rows.verdict == VIOLATED].groupby("item"):
            last = marks.loc[marks.ln_bf.idxmax()]
            text = f"{shorten(last.from_code, 8)}→{shorten(last.to_code, 8)}"
            axis.annotate(
                text if len(marks) == 1 else f"{len(marks)} steps",
                (last.ln_bf, marks.y.mean()),
                xytext=(6, 0),
                textcoords="offset points",
                va="center",
                fontsize=7,
                color=MARKS[VIOLATED][0],
                parse_math=False,
            )


def plot_convergence(table: pd.DataFrame, traces: Floats | None, worst: int = 6) -> Figure:
    """Each chain's running estimate of ln BF, for the Bayes factors with the largest R-hat."""
    if traces is None:
        raise InputError("Nothing was sampled in this test, so there are no chains to plot.")
    sampled = table[table.iterations > 0].reset_index(drop=True)
    labels = trace_labels(table.assign(item=[shorten(i, 18) for i in table["item"]]))
    ranked = sampled.drop_duplicates(["r_hat", "ess"]).sort_values("r_hat", ascending=False)
    chosen = ranked.index[: whole_number("worst", worst, 1)]
    columns = min(len(chosen), 3)
    lines = -(-len(chosen) // columns)
    figure = NotebookFigure(figsize=(3.3 * columns, 2.4 * lines), layout="constrained")
    for place, k in enumerate(chosen):
        axis, trace = figure.add_subplot(lines, columns, place + 1), traces[..., k]
        draws = np.arange(1, trace.shape[1] + 1)
        error = trace.std(ddof=1) / np.sqrt(sampled.ess[k])
        axis.axhspan(trace.mean() - 2 * error, trace.mean() + 2 * error, color=BAND)
        settled = slice(len(draws) // 20, None)
        axis.plot(draws[settled], (trace.cumsum(axis=1) / draws).T[settled], linewidth=1)
        title = f"{labels[k]}\nR-hat {sampled.r_hat[k]:.3f}, ESS {sampled.ess[k]:.0f}"
        axis.set_title(title, fontsize=9, parse_math=False)
        axis.set(xlabel="Draws", ylabel="ln BF")
        axis.spines[["top", "right"]].set_visible(False)
    return figure


def _panels(
    ax: Sequence[Axes] | None, number: int, size: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    figure: Figure
    if ax is None:
        figure = NotebookFigure(figsize=size, layout="constrained")
        axes = list(figure.subplots(1, number, squeeze=False)[0])
    else:
        axes = list(np.ravel(np.array(ax, dtype=object)))
        if len(axes) != number:
            raise InputError(f"This plot needs {number} axes, one for each form, not {len(axes)}.")
        figure = cast(Figure, axes[0].get_figure(root=True))
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _legend(owner: Figure | Axes, handles: list[Line2D], labels: list[str]) -> None:
    if isinstance(owner, Figure):
        columns = min(len(labels), 7 if max(map(len, labels)) < 14 else 3)
        legend = owner.legend(
            handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
        )
    else:
        legend = owner.legend(handles, labels, fontsize=8)
    for text in legend.get_texts():
        text.set_parse_math(False)
