"""The report and the tables of anything learned."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from polybayes.findings import Verdict
from polybayes.inputs.responses import Responses
from polybayes.learning.chains import ENTRY, Diagnostics
from polybayes.learning.findings import misfitting
from polybayes.reports.check_plots import plot_pairs, plot_traces
from polybayes.reports.page import Block, Facts, Page, Picture, Section, Table, provenance
from polybayes.results.review.parts import NamedTable, Part


@dataclass
class LearnedReview:
    """What holds for both kinds of table. ``own`` has the sections and tables of one kind."""

    title: str
    sizes: dict[str, int]
    facts: dict[str, str]
    verdict: Verdict
    responses: Responses | None
    diagnostics: Diagnostics
    pairs: pd.DataFrame | None
    seed: int
    own: Part

    def page(self) -> Page:
        """The verdict, what was learned, and then the checks."""
        lines, made = [("Size", "saved without the answers")], {"Seed": str(self.seed)}
        if self.responses is not None:
            headline, coding = self.responses.describe()
            lines = [("Size", headline), *coding]
            made["Data fingerprint"] = self.responses.fingerprint()[:16]
        sections = [
            Section("data", "Data and model", [Facts("", [*lines, *self.facts.items()])]),
            *self.own.sections(),
            Section("faults", "Items", list(self._faults())),
            Section("convergence", "Convergence", list(self._convergence())),
            Section("fit", "Fit to the data", list(self._fit())),
            provenance(made, ["numpy", "numba"]),
        ]
        figures = {noun: f"{n:,}" for noun, n in self.sizes.items()}
        return Page(self.title, figures, self.verdict, [s for s in sections if s.blocks])

    def tables(self) -> Iterator[NamedTable]:
        """The tables that the command line writes."""
        yield from self.own.tables()
        yield "diagnostics", self.diagnostics.table

    def _faults(self) -> Iterator[Block]:
        if len(faults := self.verdict.items) > 10:  # the verdict itself has room for ten
            table = pd.Series(faults, name="finding").rename_axis("item").to_frame()
            yield Table.of("All items that need attention", table, most=len(table), folded=True)

    def _convergence(self) -> Iterator[Block]:
        table, traces = self.diagnostics.table, self.diagnostics.traces
        shown = table[table["variable"] != ENTRY].head(3)
        labels, axes = {"label": shown["label"].tolist()}, ("chain", "draw", "label")
        values = xr.DataArray(traces[shown.index].transpose(1, 2, 0), labels, axes)
        yield Picture.of(
            "The chains",
            "Each colour is a chain. They should overlap, without trends.",
            "learned.diagnostics",
            plot_traces(dict.fromkeys(shown["variable"], values), shown),
        )
        caption = (
            "R-hat should be at most 1.05 and ESS at least 100. An entry of a Q-matrix is judged "
            "by the Monte Carlo error of its probability, which should be at most 0.05."
        )
        worst = table.drop(columns="variable").rename(columns={"label": "quantity"})
        yield Table.of("The quantities that mix worst", worst, caption, most=8, digits=2)

    def _fit(self) -> Iterator[Block]:
        if (pairs := self.pairs) is None or pairs.empty:
            return
        pairs = pairs.assign(misfit=misfitting(pairs))
        yield Picture.of(
            "Item pairs",
            "A dot for each pair. Above the line, two items have more in common than the model "
            "explains. Diamonds are clear misfit.",
            "learned.verdict()",
            plot_pairs(pairs),
        )
        worst = pairs.sort_values("z", key=abs, ascending=False)
        caption = "z is the gap in standard errors. A gap below 0.05 never counts as misfit."
        yield Table.of("The pairs that fit worst", worst, caption, most=8, digits=2)
