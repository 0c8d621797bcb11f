"""The report and the tables of a learned structure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from polybayes.arrays import Bools
from polybayes.findings import CAUTION, Finding
from polybayes.learning.meaning import Diagram, Steps
from polybayes.learning.plots import MOST_NODES, plot_diagram, plot_recurrence, plot_state_counts
from polybayes.learning.structure_findings import TAKEN_AS_KNOWN
from polybayes.reports.page import Block, Picture, Section, Table
from polybayes.results.review.parts import NamedTable, Part

_MOST_LISTED, _MOST_ITEMS = 200, 40


@dataclass
class StructureReview(Part):
    """The states, what they imply and how they predict. Most fields are the result's tables."""

    states: pd.DataFrame
    private: Bools
    class_probabilities: pd.DataFrame
    item_probabilities: pd.DataFrame
    n_states: pd.Series
    comparison: pd.DataFrame
    prerequisites: pd.DataFrame
    diagram: Diagram
    steps: Steps

    table_names = (
        "states",
        "class_probabilities",
        "item_probabilities",
        "prerequisites",
        "comparison",
    )

    def tables(self) -> Iterator[NamedTable]:
        for name in self.table_names:
            yield name, getattr(self, name)

    def sections(self) -> Iterator[Section]:
        yield Section("states", "States", list(self._states()))
        yield Section("prerequisites", "Prerequisites", list(self._prerequisites()))
        caption = (
            "Per held-out respondent; higher is better. The number of latent classes is the one "
            "that did best on those very respondents, which favours that model."
        )
        table = Table.of("Beside an ordinary latent class model", self.comparison, caption)
        yield Section("prediction", "Prediction", [table])
        caption = "The probability of each answer, given the true level."
        errors = self.item_probabilities
        table = Table.of("Item probabilities", errors, caption, most=1500, folded=True)
        yield Section("errors", "Errors", [table])

    def _states(self) -> Iterator[Block]:
        yield Picture.of(
            "How reliably each state recurs",
            "A dot for each listed state. One near the top is in nearly every draw of every chain. "
            "Hollow ones do not replicate, and should not be interpreted.",
            "learned.plot_states()",
            plot_recurrence(self.class_probabilities),
        )
        yield Picture.of(
            "The number of states",
            "Over the draws. It includes small states that come and go, and are not listed.",
            "learned.n_states",
            plot_state_counts(self.n_states),
        )
        shown = self.states.iloc[:, :_MOST_ITEMS]
        levels = [
            "withheld" if hidden else " ".join(map(str, row))
            for hidden, row in zip(self.private, shown.itertuples(index=False), strict=True)
        ]
        table = self.class_probabilities.assign(levels=levels)
        caption = f"The levels are those of {', '.join(map(repr, shown.columns))}."
        if self.private.any():
            caption += " They are withheld where they could give away one respondent's answers."
        table = table.sort_values(["recurrence", "estimate"], ascending=False, kind="stable")
        yield Table.of("The most reliable states", table, caption, most=16)
        if len(table) > 16:
            yield Table.of("More states", table.iloc[16:], most=_MOST_LISTED, folded=True)

    def _prerequisites(self) -> Iterator[Block]:
        if self.prerequisites.empty:
            yield "No level of an item is likely to need a level of another."
            return
        yield (
            "A level needs another if whoever truly reaches it also reaches the other, but for "
            "0.5% of the respondents. That is an order in the population, and no proof of a cause."
        )
        if len(self.diagram.nodes) <= MOST_NODES:
            yield Picture.of(
                "What needs what",
                "An arrow rises from a prerequisite to what needs it. Drawn are those with a "
                f"probability of {self.diagram.least} or more, dashed below 0.9; grey joins an "
                "item's own levels. Levels in one box need each other. Arrows that follow from "
                "others are left out.",
                "learned.plot_prerequisites()",
                plot_diagram(self.diagram, self.steps),
            )
        else:
            yield f"More than {MOST_NODES} levels are involved, which is too many for a diagram."
        caption = "The exceptions are a share of those who reach the level."
        yield Table.of(
            "Prerequisites as numbers", self.prerequisites, caption, most=500, folded=True
        )


@dataclass
class StatesTakenAsKnown(Part):
    """What a PoLIM's review must add if its states were learned from its own respondents."""

    states: pd.DataFrame
    learned: list[Finding]

    table_names = ("states",)

    def findings(self) -> Iterator[Finding]:
        yield TAKEN_AS_KNOWN.found(CAUTION)
        for finding in self.learned:
            topic = f"{finding.kind.topic} (learning)"
            yield replace(finding, kind=replace(finding.kind, topic=topic, section="classes"))

    def tables(self) -> Iterator[NamedTable]:
        yield "states", self.states
