"""What a GPDM adds to the review of a fit."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from polybayes.errors import InputError
from polybayes.findings import Finding
from polybayes.gpdm import accuracy, cautions, effects, population, residuals, violations
from polybayes.gpdm.design import Design
from polybayes.gpdm.residuals import Residuals
from polybayes.reports.page import Block, Picture, Section, Table
from polybayes.reports.parameter_plots import plot_prevalence
from polybayes.results.predictive import PredictiveChecks
from polybayes.results.review import findings, sections
from polybayes.results.review.parts import NamedTable
from polybayes.results.review.review import Review
from polybayes.results.samples import subgroups
from polybayes.results.simulation import Simulation


class GPDMReview(Review[Design]):
    """The attributes, the Q-matrix, the residual test and the accuracy of classification."""

    title, classes_title = "Cognitive diagnosis (GPDM)", "Attributes and profiles"
    groups_are = "who master the attributes named"
    table_names = (
        *Review.table_names,
        "prevalence",
        "guessing_and_slip",
        "accuracy",
        "coefficients",
    )

    def remedy(self) -> str:
        reduced = set(self.fit.model.forms.values()) != {"saturated"}
        return (
            "Check the Q-matrix rows of the items that misfit, and whether they have a passage or "
            f"a skill in common that it lacks{'; also try the saturated form' if reduced else ''}."
        )

    @cached_property
    def prevalence(self) -> pd.DataFrame:
        return population.prevalence(self.fit)

    @cached_property
    def coefficients(self) -> pd.DataFrame | None:
        """None for a population that has none, or whose background has a section of its own."""
        if self.fit.spec.population.columns:
            return None
        try:
            return subgroups.coefficients(self.fit)
        except InputError:
            return None

    @cached_property
    def class_probabilities(self) -> pd.DataFrame:
        return population.profile_probabilities(self.fit)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        return accuracy.accuracy(self.fit)

    @cached_property
    def residuals(self) -> Residuals | None:
        """None without the data, or for a test that is too long."""
        try:
            return residuals.residuals(self.fit, 0.05)
        except InputError:
            return None

    def pairs(self, checks: PredictiveChecks) -> tuple[pd.DataFrame, str]:
        if self.residuals is None:
            return super().pairs(checks)
        return self.residuals.pairs, self.residuals.verdict

    def sizes(self) -> dict[str, str]:
        return super().sizes() | {"attributes": str(len(self.fit.model.attributes))}

    def beside_truth(self, truth: Simulation) -> pd.DataFrame:
        true = truth.class_probs.to_numpy() @ self.fit.model.profiles.to_numpy()
        return self.prevalence.assign(truth=true)[["truth", "estimate", "lower", "upper"]]

    def findings(self) -> Iterator[Finding]:
        yield from super().findings()
        if not self.fit.users_model:
            yield from cautions.cautions(self.fit)

    def classification(self) -> Iterator[Finding]:
        *single, whole = self.accuracy["accuracy"]
        yield findings.classification(self.noun, whole, single)

    def tables(self) -> Iterator[NamedTable]:
        yield from super().tables()
        yield "prevalence", self.prevalence
        yield "guessing_and_slip", effects.guessing_and_slip(self.fit, 0.95, cumulative=False)
        yield "accuracy", self.accuracy
        if self.coefficients is not None:
            yield "coefficients", self.coefficients

    def sections(self) -> Iterator[Section]:
        yield from super().sections()
        yield Section("model", "Model", [self._q_matrix()])
        if self.coefficients is not None:
            table = Table.of("The population's coefficients", self.coefficients, most=200)
            yield Section("classes", self.classes_title, [table])
        yield Section("items", "Items", list(self._violations()))
        if self.residuals is not None and len(self.residuals.pairs):
            items = self.residuals.items.sort_values("sr", ascending=False)
            caption = "sr is the root mean square z of an item's pairs: at most about 1 if it fits."
            table = Table.of("Residuals by item", items, caption, most=200, digits=2, folded=True)
            yield Section("fit", "Predictive checks", [table])
        yield Section("certainty", "Classification", [self._accuracy()])

    def classes(self) -> Iterator[Block]:
        yield Picture.of(
            "Prevalence",
            "The share of the population that masters each attribute, with its 95% interval.",
            "result.plot_prevalence()",
            plot_prevalence(self.prevalence),
        )
        yield Table.of("Prevalence as numbers", self.prevalence, most=16)
        largest = self.class_probabilities.nlargest(sections.MOST_LISTED, "estimate")
        yield from sections.classes(
            self.fit, largest, "A dark square is an attribute that it masters."
        )
        yield Table.of("The profiles as numbers", largest, most=len(largest), folded=True)
        if len(alike := population.indistinguishable_profiles(self.fit, 0.95)):
            yield Table.of(
                "Profiles that the items do not tell apart",
                alike.drop(columns="profiles").sort_values("estimate", ascending=False),
                "The profiles of a set answer every item alike, so the data give only their total.",
                most=50,
                folded=True,
            )

    def _q_matrix(self) -> Table:
        model = self.fit.model
        needs = [", ".join(row.index[row == 1]) for _, row in model.q_matrix.iterrows()]
        table = pd.DataFrame({"attributes": needs, "form": model.forms.values()}, model.items)
        return Table.of("Q-matrix", table.rename_axis("item"), most=500, folded=True)

    def _violations(self) -> Iterator[Block]:
        drops = violations.monotonicity_violations(self.fit, 0.95)
        if len(clear := drops[drops["lower"] > 0]):
            yield Table.of(
                "Where mastery lowers the answers",
                clear.drop(columns=["sd", "note", "probability"], errors="ignore"),
                "P(this category or higher) is lower with one more attribute, beyond its 95% "
                "interval. Among many comparisons, a few arise by chance.",
            )

    def _accuracy(self) -> Table:
        caption = (
            "The share classified rightly if the model holds, beside that of giving everyone the "
            "commonest status."
        )
        table = self.accuracy[["accuracy", "without_test", "n_items"]]
        if self.accuracy["unanswered"].max() >= 0.005:
            table = table.assign(unanswered=self.accuracy["unanswered"])
            caption += " Unanswered is the share who answered none of the attribute's items."
        table = table.rename(columns={"n_items": "items"})
        return Table.of("Expected accuracy", table, caption, most=17, digits=2)
