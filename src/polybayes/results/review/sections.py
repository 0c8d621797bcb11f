"""The blocks that the report of every fit has."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from polybayes.arrays import Floats
from polybayes.findings import p_value
from polybayes.reports import check_plots, heat_maps, parameter_plots
from polybayes.reports.page import Block, Facts, Picture, Table
from polybayes.results.checks.residuals import Residuals
from polybayes.results.fit import Fit
from polybayes.results.predictive import PredictiveChecks

MOST_ITEMS, MOST_GROUPS, MOST_ROWS, MOST_CLASSES = 80, 16, 600, 16  # that are drawn
MANY = 30  # items, beyond which a heat map gives the overview
MOST_LISTED = 200  # classes in a table
_ROWS_PER_FIGURE = 25  # so that four figures fill a printed page


def recovery(cells: pd.DataFrame) -> Block:
    """The item probabilities of simulated data, beside their ``truth``."""
    known = cells.dropna(subset="lower")
    covered = known["truth"].between(known["lower"], known["upper"]).mean()
    return Picture.of(
        "Item probabilities beside the truth",
        "Marks should lie along the diagonal. Diamonds have 95% intervals that miss the truth"
        + (f"; {covered:.0%} of the intervals hold it." if len(known) else "."),
        "result.plot_recovery()",
        parameter_plots.plot_recovery(cells, "item probability"),
    )


def data(fit: Fit[Any]) -> Block:
    """What was read."""
    if not fit.has_data:
        return (
            f"This fit of {fit.n_respondents:,} respondents was saved without their answers, so "
            "the checks that need them are left out."
        )
    headline, lines = fit.responses.describe()
    return Facts("", [("Size", headline), *lines])


def items(
    fit: Fit[Any], faults: dict[str, str], numbers: pd.DataFrame, groups_are: str
) -> Iterator[Block]:
    """The items' probabilities. If not all can be drawn, those with ``faults`` go first."""
    spec = fit.spec
    if len(faults) > 10:
        table = pd.Series(faults, name="finding").rename_axis("item").to_frame()
        yield Table.of("All items that need attention", table, most=200, folded=True)
    pressing = np.array([*map(spec.names.index, faults), *range(len(spec.items))])
    order = pd.unique(pressing)[:MOST_ITEMS]
    rows = np.minimum(np.diff(spec.first_row), MOST_GROUPS)
    shown = np.sort(order[rows[order].cumsum() <= MOST_ROWS])
    ends = (rows[shown] + 1.5).cumsum()
    count = min(2 * int(np.ceil(ends[-1] / _ROWS_PER_FIGURE / 2)), len(shown))
    pieces = ((ends - (rows[shown] + 1.5) / 2) * count // ends[-1]).astype(int)
    tails = fit.tail_probabilities()
    width = min(max(len(label) for j in shown for label in spec.items[j].labels), 30)
    caption = (
        f"Each bar splits the answers of those {groups_are} into the categories, the highest on "
        "the left. Darker shades should grow down an item. A line across a boundary is the "
        "95% interval for answering that high or higher"
        + ("." if fit.sampled else "; an estimate at 0 or 1, or not identified, has none.")
    )
    if len(shown) < len(spec.items):
        caption += (
            f" Shown are {len(shown)} of {len(spec.items)} items, chosen by need of attention."
        )
    figures = (
        parameter_plots.plot_items(
            spec, fit.people, tails, shown[pieces == k].tolist(), MOST_GROUPS, None, width
        )
        for k in np.unique(pieces)
    )
    yield Picture.of("Response probabilities", caption, "result.plot_items()", *figures)
    yield Table.of("Item probabilities as numbers", numbers, most=1500, folded=True)


def item_map(figure: Figure) -> Block:
    """All the items of a long test."""
    caption = "The mean answer of each group. Shades should darken to the right; white is nobody."
    return Picture.of("All items", caption, "result.plot_item_map()", figure)


def item_table(table: pd.DataFrame) -> Block:
    """One row for each item. The verdict has their findings."""
    caption = (
        "Means are on a scale from 0 to 1. X2 tests the item against what the other answers "
        "predict, and RMSD is the size of the gap."
    )
    shown = table.drop(columns="finding").rename(columns={"p_adjusted": "adjusted p"})
    shown = shown.astype({"df": "Int64"}) if "df" in shown else shown
    return Table.of("The items side by side", shown, caption, most=500, digits=2, folded=True)


def residuals(found: Residuals) -> Iterator[Block]:
    """The correlations that the model misses, by pair and by item."""
    yield Picture.of(
        "Local dependence",
        "Red pairs have more in common than the model explains, and blue ones less. Beyond "
        f"±{found.critical_z:.1f} that is more than chance. Grey pairs have no test.",
        "result.plot_residuals()",
        heat_maps.plot_pair_map(found.pairs["z"], list(found.items.index), found.critical_z),
    )
    caption = "sr is the root mean square z of an item's pairs: at most about 1 if it fits."
    worst = found.items.sort_values("sr", ascending=False)
    yield Table.of("Residuals by item", worst, caption, most=200, digits=2, folded=True)


def fit_indices(indices: pd.Series) -> Block:
    """The tests of the whole model that apply to it."""
    lines = {"M2": "The model has too many parameters for this test."}
    if indices["df"] > 0:
        lines["M2"] = f"{indices['M2']:,.1f}, df {indices['df']:,.0f}, {p_value(indices['p'])}"
        interval = "{RMSEA2:.3f}, 90% interval {RMSEA2_lower:.3f} to {RMSEA2_upper:.3f}"
        lines["RMSEA2"] = interval.format(**indices)
    if np.isfinite(indices["SRMSR"]):
        lines["SRMSR"] = f"{indices['SRMSR']:.3f}"
    if np.isfinite(indices["G2"]):
        lines["G²"] = (
            f"{indices['G2']:,.1f}, df {indices['G2_df']:,.0f}, {p_value(indices['G2_p'])}"
        )
    return Facts("Fit indices", list(lines.items()))


def reliability(table: pd.DataFrame) -> Block:
    """How good the classifications are."""
    caption = (
        "If the model holds: the share classified rightly, and the share whom a second sitting "
        "would classify alike. Kappa is the part of that beyond chance."
    )
    if "without_test" in table:
        caption += " Without the test, everyone is given the commonest status."
    if "unanswered" in table:
        caption += " Unanswered is the share who answered none of the attribute's items."
    return Table.of("Accuracy and consistency", table, caption, most=17, digits=2)


def classes(fit: Fit[Any], largest: pd.DataFrame, squares: str | None) -> Iterator[Block]:
    """The shares of the classes. ``squares`` explains those that spell out each, if any may."""
    noun, total = str(fit.spec.classes.name), len(fit.spec.classes)
    shown = largest.head(MOST_CLASSES)
    yield Picture.of(
        f"The {MOST_CLASSES} largest {noun}s" if total > MOST_CLASSES else f"The {noun}s",
        f"The share of the population in each {noun}, with its 95% interval where it has one. "
        + (squares or ""),
        "result.plot_classes()",
        parameter_plots.plot_classes(fit.spec, shown, squares=squares is not None),
    )
    if total > MOST_CLASSES:
        yield Picture.of(
            f"All {total:,} {noun}s",
            f"The dotted line is an even spread. A curve that rises at once leaves most {noun}s "
            "empty.",
            "result.plot_concentration()",
            parameter_plots.plot_concentration(fit.means[0], noun),
        )


def predictive(
    fit: Fit[Any], checks: PredictiveChecks, pairs: pd.DataFrame, test: str
) -> Iterator[Block]:
    """The data beside replications from the fit. ``test`` says how the ``pairs`` were judged."""
    source = "posterior" if fit.sampled else "estimate"
    yield (
        f"Data sets like yours were simulated from the {source}. If the model holds, yours looks "
        "like one of them. Diamonds mark misfit at the 5% level, allowing for the number of marks."
    )
    yield Picture.of(
        "Total scores",
        "Dots are your data. Most should lie in the band, which holds 95% of the simulated counts.",
        'result.plot_predictive("total_scores")',
        check_plots.plot_total_scores(checks.total_scores),
    )
    yield Picture.of(
        "Categories",
        "A dot for each category of each item. It should lie on its bar, which holds 95% of the "
        "simulated shares.",
        'result.plot_predictive("categories")',
        check_plots.plot_categories(checks.categories),
    )
    if len(pairs):
        yield Picture.of(
            "Item pairs",
            "A dot for each pair. Above the line, two items have more in common than the model "
            "explains.",
            'result.plot_predictive("pairs")',
            check_plots.plot_pairs(pairs),
        )
        order = np.lexsort([-pairs["z"].abs(), ~pairs["misfit"]])
        worst = pairs[["observed", "expected", "z", "misfit"]].iloc[order]
        yield Table.of("The pairs that fit worst", worst, test, most=10, digits=2)


def certainty(fit: Fit[Any], by_pattern: Floats) -> Block:
    """How sure the fit is of each respondent's class."""
    noun, counts = str(fit.spec.classes.name), fit.responses.patterns.counts
    return Picture.of(
        "Certainty",
        f"How probable each respondent's likeliest {noun} is. Mass on the right means clear "
        f"classifications: {np.average(by_pattern >= 0.8, weights=counts):.0%} reach 0.8.",
        "result.plot_certainty()",
        check_plots.plot_certainty(by_pattern, counts, noun),
    )
