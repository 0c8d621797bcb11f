"""The report and the tables of a learned Q-matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from polybayes.learning.plots import plot_attribute_counts, plot_entries
from polybayes.reports.page import Block, Picture, Section, Table
from polybayes.reports.parameter_plots import plot_prevalence
from polybayes.results.review.parts import NamedTable, Part

_ROWS_PER_FIGURE = 40


@dataclass
class QMatrixReview(Part):
    """The entries, the attributes and their number. Each field is the result's of that name."""

    q_matrix: pd.DataFrame
    probabilities: pd.DataFrame
    effects: pd.DataFrame
    prevalence: pd.DataFrame
    comparison: pd.DataFrame | None
    experts: pd.DataFrame | None
    fixed: pd.DataFrame | None
    changes: pd.DataFrame | None

    table_names = ("q_matrix", "probabilities", "effects", "prevalence", "comparison", "changes")

    def tables(self) -> Iterator[NamedTable]:
        for name in self.table_names:
            if (table := getattr(self, name)) is not None:
                yield name, table

    def sections(self) -> Iterator[Section]:
        yield Section("entries", "Q-matrix", list(self._entries()))
        if self.comparison is not None:
            picture = Picture.of(
                "Predicting held-out respondents",
                "Five-fold cross-validation, per respondent. Bars are two standard errors. Chosen "
                "are the fewest attributes whose bar reaches the best.",
                "learned.plot_comparison()",
                plot_attribute_counts(self.comparison),
            )
            table = Table.of("The comparison as numbers", self.comparison)
            yield Section("count", "Number of attributes", [picture, table])
        prevalence = Picture.of(
            "Prevalence",
            "With 95% intervals, which include the doubt about the Q-matrix.",
            "learned.prevalence()",
            plot_prevalence(self.prevalence),
        )
        yield Section("attributes", "Attributes", [prevalence])

    def _entries(self) -> Iterator[Block]:
        caption = "Darker is likelier, and a cell without a number is below 0.005 or above 0.995."
        if self.experts is None:
            caption += " The attributes have no names yet: read each from the items that need it."
        else:
            caption += (
                " Red frames mark the changes to the experts' matrix, and dots fixed entries."
            )
        tables, n_items = (
            (self.probabilities, self.q_matrix, self.experts, self.fixed),
            len(self.q_matrix),
        )
        figures = (
            plot_entries(*(None if table is None else table.iloc[rows] for table in tables))
            for rows in np.array_split(np.arange(n_items), -(-n_items // _ROWS_PER_FIGURE))
        )
        title = "The probability that an item needs an attribute"
        yield Picture.of(title, caption, "learned.plot()", *figures)
        if self.changes is not None and len(self.changes):
            caption = "With the probability that the experts' entry is wrong."
            yield Table.of("Changes", self.changes, caption, most=40, digits=2)
        folded = partial(Table.of, most=n_items, digits=2, folded=True)
        yield folded("The probabilities as numbers", self.probabilities)
        caption = "What mastery adds to an item's mean answer, as a share of its scale."
        yield folded("The attributes' effects", self.effects, caption)
