"""The review of a monotonicity test: its verdict and its report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polybayes.arrays import Floats
from polybayes.bayes_factors import findings, plots
from polybayes.bayes_factors.manifest import FEWEST_SHOWN, ManifestTable
from polybayes.bayes_factors.ratios import posterior_ratios
from polybayes.bayes_factors.settings import Settings
from polybayes.findings import CAUTION, FINE, NOTE, PROBLEM, Finding, Kind, Verdict, number
from polybayes.inputs.codes import span
from polybayes.reports.figures import WIDTH, shorten
from polybayes.reports.page import Block, Facts, Page, Picture, Section, Table, provenance

MOST_PLOTTED, MOST_LISTED = 12, 200  # items
MONOTONICITY = Kind("monotonicity", "Monotonicity", "evidence", "{summary}")
PRECISION = Kind("precision", "Precision", "convergence", "{summary}")


@dataclass(eq=False)
class MonotonicityReview:
    """The parts of a `MonotonicityTest`. That holds no responses, so Mokken's H is set apart."""

    manifests: dict[str, ManifestTable]
    table: pd.DataFrame
    verdicts: pd.DataFrame
    faults: list[Finding]
    traces: Floats | None
    score: str
    settings: Settings
    version: str
    scalability: pd.DataFrame | None = None
    notices: tuple[str, ...] = ()

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the numbers can be trusted, and which items need attention."""
        faults, total = self.faults, len(self.verdicts)
        cautions = list(findings.cautions(list(self.manifests.values()), self.table))
        undecided = (self.verdicts["verdict"] == findings.INCONCLUSIVE).all()
        order = level = PROBLEM if faults else NOTE if undecided else FINE
        if any(fault.kind is findings.RUNS_AGAINST for fault in faults):
            headline = "Some items run against the score: settle their direction first."
        elif faults:
            verb = "has" if len(faults) == 1 else "have"
            headline = f"{len(faults)} of {number(total, 'item')} {verb} categories out of order."
        elif cautions:
            level, headline = CAUTION, "No item is shown to be out of order, but read the cautions."
        elif undecided:
            headline = "No item is shown to be out of order, but the evidence is incomplete."
        else:
            headline = "No item has categories out of order."
        flagged, summary = [f.subject[0] for f in faults], findings.items_summary(self.verdicts)
        found = [MONOTONICITY.found(order, flagged, summary=summary), *cautions, *faults]
        if not any(caution.kind is findings.ONLY_BOUNDS for caution in cautions):
            summary = findings.sampling_summary(self.table, self.settings)
            found.insert(1, PRECISION.found(FINE, summary=summary, mcse=self.table["mcse"].max()))
        steps = [fault.advice for fault in faults[:1]]
        steps += findings.next_steps(self.table, self.verdicts, self.settings)
        return Verdict(level, headline, found, steps, total)

    def page(self) -> Page:
        """The verdict, then the evidence."""
        sections = [
            Section("data", "Data and method", list(self._data())),
            Section("evidence", "Evidence", list(self._evidence())),
            Section("items", "Items", list(self._items())),
            Section("convergence", "Convergence", list(self._convergence())),
        ]
        if self.scalability is not None:
            caption = "Mokken's H with its 95% interval, and whether that lies above or below 0.3."
            table = Table.of(
                "Scalability coefficients", self.scalability, caption, most=MOST_LISTED
            )
            sections.append(Section("scalability", "Scalability", [table]))
        lines = {"Seed": str(self.settings.seed), "Tested by": f"polybayes {self.version}"}
        sections.append(provenance(lines, ["numpy", "numba", "arviz-stats"]))
        sizes = {
            "respondents": f"{self.verdicts['answered'].max():,}",
            "items" if len(self.verdicts) > 1 else "item": f"{len(self.verdicts):,}",
            "Bayes factors": f"{len(self.table):,}",
        }
        return Page(
            "Are the categories in order?", sizes, self.verdict, sections, list(self.notices)
        )

    def _data(self) -> Iterator[Block]:
        settings, people = self.settings, self.verdicts["n"]
        merging = (
            f"merged until each has {settings.min_group} people"
            if settings.min_group
            else "not merged"
        )
        used = " to ".join(dict.fromkeys([f"{people.min():,}", f"{people.max():,}"]))
        lines = {
            "Respondents": f"{used} in each item's table",
            "Categories": "; ".join(
                list(dict.fromkeys(span(table.codes) for table in self.manifests.values()))[:8]
            ),
            "Manifest score": f"the {self.score}, with groups {merging}",
            "Hypothesis": "each ratio rises with the score, against its complement",
            "Prior": "flat Dirichlet in each score group",
            "Method": {"gibbs": "Gibbs sampling", "exact": "exact"}.get(
                settings.method, "exact where possible"
            ),
            "Strong evidence": f"ln BF beyond ±{settings.threshold:g}",
        }
        yield Facts("", list(lines.items()))

    def _evidence(self) -> Iterator[Block]:
        threshold = self.settings.threshold
        if len(self.manifests) <= MOST_LISTED:
            reading = (
                "Left of the grey band is strong evidence against monotonicity, and right of it in "
                "favour."
            )
            yield Picture.of(
                "Each step between two categories",
                f"{reading} An item's lowest step is on top. Triangles are bounds, and "
                "hollow marks could not be tested.",
                "test.plot_evidence()",
                plots.plot_evidence(self.table, threshold, "category"),
            )
            if self.table["category"].isna().any():
                call = 'test.plot_evidence(level="item")'
                figure = plots.plot_evidence(self.table, threshold, "item")
                yield Picture.of("Each item as a whole", reading, call, figure)
        caption = (
            "A form is violated if any step is, and supported if all are. The test used n people."
        )
        table = self.verdicts.drop(columns="advice")
        yield Table.of("Verdicts by item", table, caption, most=MOST_LISTED)
        numbers = self.table.drop(columns=["category", "iterations"]).astype({"from_code": object})
        numbers["ess"] = numbers["ess"].round().astype("Int64")
        yield Table.of("All Bayes factors", numbers, most=2000, folded=True)

    def _items(self) -> Iterator[Block]:
        advice = self.verdicts["advice"]
        weakest = self.table.groupby("item")["ln_bf"].min()
        order = sorted(advice.index, key=lambda item: (not advice[item], weakest[item]))
        yield from (advice[item] for item in order[:MOST_LISTED] if advice[item])
        shown = f" Shown are {MOST_PLOTTED} of {len(order)}." if len(order) > MOST_PLOTTED else ""
        yield Picture.of(
            "The three ratios over the score",
            "Each line is a step between two categories, and should never fall. A dip within its "
            "95% band is weak evidence; a dashed line has strong evidence against it. The items "
            f"with the least support come first.{shown}",
            "test.plot_item(item)",
            *(self._plot(item) for item in order[:MOST_PLOTTED]),
            phone=(self._stacked(item) for item in order[:MOST_PLOTTED] if advice[item]),
        )

    def _stacked(self, item: str) -> Figure:
        """A flagged item's panels one under the other, so that a phone shows the one at fault."""
        figure = Figure(figsize=(WIDTH, 9), layout="constrained")
        figure.suptitle(shorten(item, 40), parse_math=False)
        return self._plot(item, list(figure.subplots(3)))

    def _convergence(self) -> Iterator[Block]:
        yield findings.sampling_summary(self.table, self.settings)
        if self.traces is not None:
            yield Picture.of(
                "The worst chains",
                "Each line is one chain's running estimate. They should close in on the grey "
                "band, which is the pooled estimate with two Monte Carlo errors.",
                "test.plot_convergence()",
                plots.plot_convergence(self.table, self.traces),
            )

    def _plot(self, item: str, ax: list[Axes] | None = None) -> Figure:
        manifest, least = self.manifests[item], self.settings.min_group
        ratios = posterior_ratios(
            manifest.pooled() if least < FEWEST_SHOWN else manifest, least, 0.95
        )
        return plots.plot_item(self.table, item, ratios, ax)
