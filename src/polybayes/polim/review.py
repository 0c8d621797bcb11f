"""What a PoLIM, and the extraction of its structure, add to the review of a fit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from polybayes.arrays import Ints
from polybayes.findings import Finding
from polybayes.polim import tables
from polybayes.polim.cautions import cautions
from polybayes.polim.conditions import ROW_CONDITIONS
from polybayes.polim.design import Design, is_extracted
from polybayes.polim.plots import plot_extraction, plot_structure
from polybayes.reports.heat_maps import plot_state_map
from polybayes.reports.page import Block, Facts, Picture, Section, Table
from polybayes.results.review import sections
from polybayes.results.review.parts import NamedTable, Part
from polybayes.results.review.review import Review

MOST_IN_DIAGRAM = 24


class PoLIMReview(Review[Design]):
    """The states and the conditions on the errors."""

    title, classes_title, groups_are = "Knowledge structure (PoLIM)", "States", "at that true level"
    table_names = (*Review.table_names, "conditions")
    limits = "whether another structure would explain the answers as well"

    def findings(self) -> Iterator[Finding]:
        yield from cautions(self.fit)
        yield from super().findings()

    def sentences(self) -> Iterator[str]:
        model = self.fit.model
        origin = " extracted by k-median" if is_extracted(model.states) else ""
        yield (
            "We fitted the polytomous local independence model (Stefanutti et al., 2020) to a "
            f"structure of {len(model.states):,} states{origin}"
            f"{', with half-monotone errors' if model.monotone else ''}."
        )
        if "Population" in self.facts:
            yield f"The states' probabilities followed {self.facts['Population']}."

    def group_steps(self) -> tuple[Ints, str]:
        return self.fit.model.row_levels, "True level, as a rank from 0"

    def remedy(self) -> str:
        return "Add states, or check whether the items that misfit overlap beyond the states."

    @cached_property
    def item_probabilities(self) -> pd.DataFrame:
        return tables.item_probabilities(self.fit, 0.95)

    @cached_property
    def conditions(self) -> pd.DataFrame:
        return tables.conditions(self.fit, "manhattan", "item", strict=False)

    def tables(self) -> Iterator[NamedTable]:
        yield from super().tables()
        yield "conditions", self.conditions

    def sections(self) -> Iterator[Section]:
        yield from super().sections()
        caption = (
            f"{'The posterior probability that' if self.fit.sampled else 'Whether'} the true level "
            "is the likeliest answer (modality), nearer answers are likelier (monotonicity; half: "
            "on each side), and it is likelier than all others together."
        )
        rows = self.conditions[list(ROW_CONDITIONS)]
        table = Table.of("Conditions on the errors", rows, caption, most=200, digits=2, folded=True)
        yield Section("items", "Items", [table])

    def classes(self) -> Iterator[Block]:
        fit, model = self.fit, self.fit.model
        largest = self.class_probabilities.nlargest(sections.MOST_LISTED, "estimate")
        if is_extracted(model.states):
            yield from sections.classes(fit, largest, squares=None)
            caption = (
                "The levels are left out, since an extracted state is often one respondent's "
                "answers. They are in the extraction's states, and in states.csv."
            )
        else:
            yield from sections.classes(
                fit, largest, "Any squares show its levels, darker for higher."
            )
            if len(model.states) <= MOST_IN_DIAGRAM:
                yield Picture.of(
                    "The structure",
                    "A line joins each state to those just above it, and a darker state is more "
                    "common.",
                    "result.plot_structure()",
                    plot_structure(model, fit.means[0]),
                )
            else:
                yield Picture.of(
                    "The structure",
                    "Each band is a state, as high as its share. Easy items are on the left.",
                    "result.plot_states()",
                    plot_state_map(model.levels, model.items, fit.means[0]),
                )
            states = model.states.iloc[fit.spec.classes.get_indexer(largest.index), :40]
            largest["levels"] = [" ".join(map(str, s)) for s in states.itertuples(index=False)]
            caption = f"The levels are those of {', '.join(map(repr, states.columns))}."
        yield Table.of("The states as numbers", largest, caption, most=len(largest), folded=True)


@dataclass
class ExtractionReview(Part):
    """How the states were found, among ``n_respondents`` of whom the fit has the holdout."""

    states: pd.DataFrame
    record: pd.DataFrame
    facts: dict[str, str]
    n_respondents: int

    table_names = ("states", "extraction")

    def tables(self) -> Iterator[NamedTable]:
        yield "states", self.states
        yield "extraction", self.record

    def sections(self) -> Iterator[Section]:
        source = (
            f"The states were extracted from these responses, {self.n_respondents:,} in all. The "
            "rest of this report is about the holdout, who took no part in that."
        )
        picture = Picture.of(
            "Choosing the number of states",
            "With more states, respondents lie nearer to one, but more states lie far from "
            "everyone. The marked structure makes the larger of these two distances least.",
            "extraction.plot()",
            plot_extraction(self.record),
        )
        search = Facts("The search", list(self.facts.items()))
        yield Section("extraction", "Extraction", [source, picture, search])
