"""The review of a monotonicity test: its verdict and its report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polybayes.arrays import Floats
from polybayes.bayes_factors import findings, plots
from polybayes.bayes_factors.advice import KEEP, MERGE, REVERSE, Advice
from polybayes.bayes_factors.manifest import FEWEST_SHOWN, ManifestTable
from polybayes.bayes_factors.ratios import posterior_ratios
from polybayes.bayes_factors.settings import Settings
from polybayes.findings import CAUTION, FINE, NOTE, PROBLEM, Kind, Verdict, number
from polybayes.inputs.codes import span
from polybayes.reports.figures import WIDTH, shorten
from polybayes.reports.page import Block, Facts, Page, Picture, Section, Table, provenance

MOST_PLOTTED, MOST_LISTED = 12, 200  # items
MONOTONICITY = Kind("monotonicity", "Monotonicity", "evidence", "{summary}")
PRECISION = Kind("precision", "Precision", "convergence", "{summary}")


def action_table(items: pd.DataFrame, caption: str) -> Table:
    """The items with their ``action`` and ``reason``, those to change first."""
    items = items.iloc[(items["action"] == KEEP).argsort(kind="stable")]
    items = items.assign(reason=items["reason"].str.replace("`reverse`", "reversing"))
    return Table.of("One action for each item", items, caption, most=MOST_LISTED, digits=2)


@dataclass(eq=False)
class MonotonicityReview:
    """The parts of a `MonotonicityTest`."""

    manifests: dict[str, ManifestTable]
    table: pd.DataFrame
    verdicts: pd.DataFrame
    advice: dict[str, Advice]
    scalability: pd.DataFrame | None
    traces: Floats | None
    score: str
    settings: Settings
    version: str
    notices: tuple[str, ...] = ()

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the numbers can be trusted, and which items need attention."""
        faults = [own.finding for own in self.advice.values() if own.needs_attention]
        actions = [own.action for own in self.advice.values() if own.action != KEEP]
        shared, total = list(findings.shared_patterns(self.advice)), len(self.verdicts)
        cautions = [*findings.cautions(list(self.manifests.values()), self.table), *shared]
        undecided = (self.verdicts["verdict"] == findings.INCONCLUSIVE).all()
        order = PROBLEM if actions else CAUTION if faults else NOTE if undecided else FINE
        level, changed = order, f"{len(actions)} of {number(total, 'item')}"
        if REVERSE in actions:
            headline = "Some items run against the score: settle their direction first."
        elif set(actions) == {MERGE}:
            headline = (
                f"{changed} {'has' if len(actions) == 1 else 'have'} categories out of order."
            )
        elif actions:
            headline = f"{changed} should be changed or dropped."
        elif faults:
            headline = "Some steps are flagged, but none is a reason to change an item."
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
        steps = findings.next_steps(self.table, self.verdicts, shared, self.settings)
        return Verdict(level, headline, found, steps, total)

    def page(self) -> Page:
        """The verdict, then the evidence."""
        caption = "H is Mokken's coefficient, once items that run against the score are turned."
        columns = ["verdict", "action", "H", "fall", "people", "reason"]
        actions = action_table(self.verdicts[columns], caption)
        sections = [
            Section("data", "Data and method", list(self._data())),
            Section("evidence", "Evidence", list(self.evidence())),
            Section("items", "Items", [actions, self.curves()]),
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

    def evidence(self, plotted: bool = True) -> Iterator[Block]:
        """The Bayes factors, as plots and tables."""
        threshold = self.settings.threshold
        if plotted and len(self.manifests) <= MOST_LISTED:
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
        table = self.verdicts.loc[:, :"answered"]
        yield Table.of("Verdicts by item", table, caption, most=MOST_LISTED)
        numbers = self.table.drop(columns=["category", "iterations"]).astype({"from_code": object})
        numbers["ess"] = numbers["ess"].round().astype("Int64")
        yield Table.of("All Bayes factors", numbers, most=2000, folded=True)

    def curves(self, most: int = MOST_PLOTTED, name: str = "test") -> Picture:
        """The ratios of the items with the least support. The caption calls the test ``name``."""
        advice = self.verdicts["advice"]
        weakest = self.table.groupby("item")["ln_bf"].min()
        order = sorted(advice.index, key=lambda item: (not advice[item], weakest[item]))
        shown = f" Shown are {most} of {len(order)}." if len(order) > most else ""
        return Picture.of(
            "The three ratios over the score",
            "Each line is a step between two categories, and should never fall. A dip within its "
            "95% band is weak evidence; a dashed line has strong evidence against it. The items "
            f"with the least support come first.{shown}",
            f"{name}.plot_item(item)",
            *(self._plot(item) for item in order[:most]),
            phone=(self._stacked(item) for item in order[:most] if advice[item]),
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
