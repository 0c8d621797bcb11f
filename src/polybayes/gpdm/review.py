"""What a GPDM adds to the review of a fit."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import batched

import numpy as np
import pandas as pd

from polybayes.errors import InputError
from polybayes.findings import Finding, number
from polybayes.gpdm import accuracy, cautions, effects, population, q_conditions, violations
from polybayes.gpdm.association import attribute_correlations
from polybayes.gpdm.design import Design
from polybayes.gpdm.step_view import item_parameters, plot_steps, step_probabilities
from polybayes.reports.page import Block, Picture, Section, Table
from polybayes.reports.parameter_plots import plot_prevalence
from polybayes.results.identifiability import ASKED
from polybayes.results.review import sections
from polybayes.results.review.parts import NamedTable
from polybayes.results.review.review import Review
from polybayes.results.samples import subgroups
from polybayes.results.simulation import Simulation

_MOST_IN_STEPS = 32
FORM_WORDS = {
    "saturated": "saturated",
    "dina": "conjunctive (DINA)",
    "dino": "disjunctive (DINO)",
    "acdm": "additive (A-CDM)",
    "llm": "additive in the logit (LLM)",
    "rrum": "additive in the log (R-RUM)",
}


class GPDMReview(Review[Design]):
    """The attributes, the Q-matrix, the residual test and the accuracy of classification."""

    title, classes_title = "Cognitive diagnosis (GPDM)", "Attributes and profiles"
    groups_are = "who master the attributes named"
    limits = "whether the attributes mean what their names say"
    table_names = (
        *Review.table_names,
        "prevalence",
        "guessing_and_slip",
        "accuracy",
        "attribute_correlations",
        "coefficients",
        "step_probabilities",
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

    def sizes(self) -> dict[str, str]:
        return super().sizes() | {"attributes": str(len(self.fit.model.levels))}

    def beside_truth(self, truth: Simulation) -> pd.DataFrame:
        true = truth.class_probs.to_numpy() @ self.fit.model.profiles.to_numpy()
        return self.prevalence.assign(truth=true)[["truth", "estimate", "lower", "upper"]]

    def findings(self) -> Iterator[Finding]:
        yield from q_conditions.column_faults(self.fit.model)
        yield from super().findings()
        yield from cautions.measurement_cautions(self.fit)
        if not self.fit.users_model:
            yield from cautions.design_cautions(self.fit)
        if self.fit.sampled or self.fit.spec.n_parameters <= ASKED:  # else unchecked, and slow
            yield from cautions.vague_prevalence(self.prevalence)

    def sentences(self) -> Iterator[str]:
        model, noun = self.fit.model, "item"
        name = "general polytomous diagnosis model (Chen & de la Torre, 2018)"
        if model.sequential:
            model, noun, name = (
                model.as_steps(),
                "step",
                "sequential model (Ma & de la Torre, 2016)",
            )
        counts = Counter(model.forms.values())
        forms = ", ".join(f"{FORM_WORDS[form]} for {number(n, noun)}" for form, n in counts.items())
        yield (
            f"We fitted the {name} with {number(len(model.levels), 'attribute')}: "
            f"{self.facts['Attributes']}. Its form was {forms}"
            f"{', all monotone' if model.monotone else ''}."
        )
        if "Hierarchy" in self.facts:
            yield f"A hierarchy ({self.facts['Hierarchy']}) left {len(model.profiles):,} profiles."
        if "Population" in self.facts:
            yield f"The profiles' probabilities followed {self.facts['Population']}."

    def describe_items(self) -> pd.DataFrame:
        model = self.fit.model
        needs = [", ".join(row.index[row == 1]) for _, row in model.q_matrix.iterrows()]
        return super().describe_items().assign(attributes=needs, form=list(model.forms.values()))

    def group_steps(self) -> tuple[pd.Categorical, str]:
        levels = self.fit.spec.relative_levels
        steps = np.digitize(levels, [1e-9, 0.5 + 1e-9, 1 - 1e-9])
        names = pd.Categorical.from_codes(steps, ["0", "≤½", ">½", "all"])
        return names.remove_unused_categories(), "Share of the item's attributes that is mastered"

    def reliability(self) -> pd.DataFrame:
        table = super().reliability().join(self.accuracy[["without_test", "n_items"]])
        if self.accuracy["unanswered"].max() >= 0.005:
            table = table.assign(unanswered=self.accuracy["unanswered"])
        return table.rename(columns={"n_items": "items"})

    @cached_property
    def correlations(self) -> pd.DataFrame:
        return attribute_correlations(self.fit, "tetrachoric", 0.95)

    def tables(self) -> Iterator[NamedTable]:
        yield from super().tables()
        yield "prevalence", self.prevalence
        yield "guessing_and_slip", item_parameters(effects.guessing_and_slip, self.fit, 0.95, False)
        if self.fit.model.sequential:
            yield "step_probabilities", step_probabilities(self.fit, 0.95)
        yield "accuracy", self.accuracy
        yield "attribute_correlations", self.correlations
        if self.coefficients is not None:
            yield "coefficients", self.coefficients

    def sections(self) -> Iterator[Section]:
        yield from super().sections()
        yield Section(
            "model", "Model", [Table.of("Q-matrix", self.describe_items(), most=500, folded=True)]
        )
        if self.coefficients is not None:
            table = Table.of("The population's coefficients", self.coefficients, most=200)
            yield Section("classes", self.classes_title, [table])
        yield Section("items", "Items", [*self._steps(), *self._violations()])

    def classes(self) -> Iterator[Block]:
        yield Picture.of(
            "Prevalence",
            "The share of the population that masters each attribute, with its 95% interval.",
            "result.plot_prevalence()",
            plot_prevalence(self.prevalence),
        )
        yield Table.of("Prevalence as numbers", self.prevalence, most=16)
        if len(self.correlations):
            title = "Tetrachoric correlations of the attributes"
            yield Table.of(title, self.correlations, most=120, digits=2, folded=True)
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

    def _steps(self) -> Iterator[Block]:
        if not self.fit.model.sequential:
            return
        shown = self.fit.spec.names[:_MOST_IN_STEPS]
        caption = "Dark is the chance of passing a step, among those of a group who reached it."
        if len(shown) < len(self.fit.spec.names):
            caption += f" Shown are the first {len(shown)} items."
        figures = (
            plot_steps(self.fit, list(items), 0.95) for items in batched(shown, 4, strict=False)
        )
        yield Picture.of("The steps", caption, "result.plot_steps()", *figures)
        table = step_probabilities(self.fit, 0.95)
        yield Table.of("The steps as numbers", table, most=1500, folded=True)

    def _violations(self) -> Iterator[Block]:
        drops = item_parameters(violations.monotonicity_violations, self.fit, 0.95)
        if len(clear := drops[drops["lower"] > 0]):
            yield Table.of(
                "Where mastery lowers the answers",
                clear.drop(columns=["sd", "note", "probability"], errors="ignore"),
                "P(this category or higher) is lower with one more attribute, beyond its 95% "
                "interval. Among many comparisons, a few arise by chance.",
            )
