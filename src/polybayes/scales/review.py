"""The report of a scale analysis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from polybayes.bayes_factors.review import MOST_LISTED, MonotonicityReview, action_table
from polybayes.findings import Verdict
from polybayes.reports.page import Block, Facts, Page, Picture, Section, Table, provenance
from polybayes.scales import plots
from polybayes.scales.ordering import ItemOrdering
from polybayes.scales.reliability import COEFFICIENTS


@dataclass(eq=False)
class ScaleReview:
    """The parts of a `ScaleAnalysis`."""

    verdict: Verdict
    members: dict[str, list[str]]
    items: pd.DataFrame
    scales: pd.DataFrame
    selection: pd.DataFrame | None
    dependence: pd.DataFrame | None
    ordering: ItemOrdering | None
    test: MonotonicityReview | None
    n_respondents: int
    settings: Mapping[str, Any]
    version: str

    def page(self) -> Page:
        """The verdict, the scales, the advice, and then each check."""
        caption = "The checks take an item after its reversal, and before any merge."
        actions = action_table(self.items[["scale", "action", "H", "reason"]], caption)
        sections = [
            Section("scales", "Scales", list(self._scales())),
            Section("items", "Items", [actions]),
        ]
        if self.test:
            blocks = [
                self.test.curves(6, "analysis.monotonicity"),
                *self.test.evidence(plotted=False),
            ]
            sections.append(Section("evidence", "Monotonicity", blocks))
        if self.dependence is not None:
            sections.append(Section("dependence", "Local dependence", [_pairs(self.dependence)]))
        if self.ordering:
            sections.append(Section("ordering", "Item ordering", list(_ordering(self.ordering))))
        sections.append(Section("data", "Data and method", [self._method()]))
        lines = {"Seed": str(self.settings["seed"]), "Analysed by": f"polybayes {self.version}"}
        sections.append(provenance(lines, ["numpy", "numba"]))
        sizes = {
            "respondents": f"{self.n_respondents:,}",
            "items": f"{len(self.items):,}",
            "scale" if len(self.members) == 1 else "scales": f"{len(self.members):,}",
        }
        return Page("Which scales do these items form?", sizes, self.verdict, sections)

    def _scales(self) -> Iterator[Block]:
        lower = self.settings["lower"]
        if self.members:
            yield Facts("", [(f"Scale {n}", ", ".join(own)) for n, own in self.members.items()])
            yield self._coefficients()
        if len(self.items) > MOST_LISTED:
            return
        if self.members:
            yield Picture.of(
                "How well each item scales",
                "H with its 95% interval, which should lie right of the dashed line. (R) marks a "
                "reversed item, and a diamond one to drop.",
                "analysis.plot_scalability()",
                plots.plot_scalability(self.items, lower),
            )
        if self.selection is not None:
            yield Picture.of(
                "The scales at other lower bounds",
                "Each column is a selection, with its own numbers. Items that stay together from "
                "left to right measure one trait.",
                "analysis.plot_selection()",
                plots.plot_selection(self.selection, self.items, lower),
            )

    def _coefficients(self) -> Table:
        table = self.scales[["items"]].copy()
        for name in ("H", *COEFFICIENTS):
            if name in self.scales:
                rows = self.scales[[name, f"{name}_lower", f"{name}_upper"]].dropna()
                cells = ["{:.2f} ({:.2f}–{:.2f})".format(*row) for row in rows.to_numpy()]
                table[name] = pd.Series(cells, rows.index)
        if "n" in self.scales:
            table["people"] = self.scales["n"].astype("Int64")
        caption = (
            "With 95% intervals, once the advice is followed. Alpha and lambda-2 are lower bounds "
            "of the reliability, and MS estimates it. Scales that were chosen or changed on these "
            "answers look better here than they will on new ones."
        )
        table = table.rename(columns={"lambda2": "lambda-2", "ms": "MS"})
        return Table.of("Strength and reliability", table, caption, most=MOST_LISTED)

    def _method(self) -> Facts:
        lower, least = self.settings["lower"], self.settings["min_answered"]
        lines = {
            "Scales": "given"
            if lower is None
            else f"Mokken's automated item selection, at a lower bound of {lower:g}",
            "Scores": "the sum of the items' ranks 0, 1, 2, …, after reversals and merges",
            "Missing answers": f"a score needs {least:.0%} of its items, and is prorated",
        }
        if self.test:
            lines["Strong evidence"] = f"ln BF beyond ±{self.test.settings.threshold:g}"
        return Facts("", list(lines.items()))


def _pairs(dependence: pd.DataFrame) -> Table:
    order = dependence.assign(size=dependence["excess"].abs())
    order = order.sort_values(["flagged", "size"], ascending=False)
    caption = (
        "The correlation among people with the same sum of the other items, and its excess over "
        "what one trait explains. The flagged pairs come first."
    )
    most = min(max(int(order["flagged"].sum()), 6), MOST_LISTED)
    table = order.drop(columns=["flagged", "size"])
    return Table.of("The most dependent pairs", table, caption, most=most, digits=2)


def _ordering(ordering: ItemOrdering) -> Iterator[Block]:
    caption = (
        "Pairs of items, by the evidence that they keep one order. HT says how far people agree "
        "on that order; below 0.3 it is of little use."
    )
    yield Table.of("By scale", ordering.scales, caption, most=MOST_LISTED, digits=2)
    caption = (
        "The first item is the more popular by the mean difference. The crossing is the most that "
        "a rest score group shows of the opposite."
    )
    most = min(max(len(ordering.flagged), 6), MOST_LISTED)
    pairs = ordering.pairs.sort_values("ln_bf")
    yield Table.of("The pairs with the least support", pairs, caption, most=most, digits=2)
    caption = "No pair is shown to cross once the items marked for removal are left out."
    title = "The items in order of popularity"
    yield Table.of(title, ordering.items, caption, most=MOST_LISTED, digits=2, folded=True)
