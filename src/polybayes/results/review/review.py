"""The review of any fit: each check made once, for the verdict, the report and the tables."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from polybayes.arrays import Floats
from polybayes.errors import InputError
from polybayes.findings import CAUTION, Finding, Verdict
from polybayes.reports.heat_maps import plot_item_map
from polybayes.reports.page import Block, Facts, Page, Section, Table, provenance
from polybayes.results.checks import indices, item_table, items, reliability
from polybayes.results.checks.residuals import Residuals, residuals
from polybayes.results.fit import Fit, FittedModel
from polybayes.results.identifiability import ASKED, identifiability
from polybayes.results.predictive import PredictiveChecks, checks_of
from polybayes.results.review import findings, methods, sections
from polybayes.results.review.parts import NamedTable, Part, Run
from polybayes.results.review.samples import SampleReview
from polybayes.results.simulation import Simulation, is_truth_of

# Sections stand in the order of the workflow: these, then any others, then the checks.
_FIRST = ("truth", "data", "extraction", "model", "convergence", "items", "classes")
_LAST = ("fit", "prior", "loo", "certainty", "methods")


class Review[M: FittedModel](Part):
    """What holds for every model. A model's subclass adds its own findings, sections and tables.

    `verdict`, `page` and `outputs` join them with those of the other ``parts``.
    """

    title: str
    classes_title: str
    groups_are: str  # completes "the answers of those ..."
    limits: str  # what no check can tell
    table_names: tuple[str, ...] = (
        *("item_probabilities", "class_probabilities", "items"),
        *("reliability", "fit_indices", "findings"),
        *SampleReview.table_names,
    )

    def __init__(self, fit: Fit[M], facts: dict[str, str], run: Run) -> None:
        self.fit, self.facts, self.run = fit, facts, run
        self.noun = str(fit.spec.classes.name)
        self.parts: list[Part] = [run, self, SampleReview(fit)]

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the fit can be trusted, which items need attention, and what to do next."""
        found = [finding for part in self.parts for finding in part.findings()]
        return findings.judge(found, len(self.fit.spec.items), self.limits)

    def outputs(self) -> Iterator[NamedTable]:
        """The tables of all the parts."""
        for part in self.parts:
            yield from part.tables()

    def page(self) -> Page:
        """The verdict, then the evidence."""
        joined: dict[str, Section] = {}
        for part in self.parts:
            for key, title, blocks in part.sections():
                joined.setdefault(key, Section(key, title, [])).blocks.extend(blocks)
        keys = [*_FIRST, *(key for key in joined if key not in _FIRST + _LAST), *_LAST]
        shown = [joined[key] for key in keys if key in joined and joined[key].blocks]
        seed = "that of your own run" if self.fit.seed is None else str(self.fit.seed)
        lines = {"Seed": seed, "Data fingerprint": self.fit.fingerprint[:16]}
        shown.append(provenance(lines, ["numpy", "numba", *self.run.packages]))
        notices = [] if self.truth is None else ["These data are simulated."]
        return Page(self.title, self.sizes() | {self.run.name: ""}, self.verdict, shown, notices)

    def findings(self) -> Iterator[Finding]:
        if self.predictive is None:
            yield findings.UNCHECKED_FIT.found(CAUTION)
        else:
            pairs, remedy = self.pairs(self.predictive)[0], self.run.remedy or self.remedy()
            yield from findings.idle_items(
                item_table.category_counts(self.fit), self.fit.spec.names
            )
            yield findings.fit_to_data(self.predictive, pairs, remedy)
            is_slow = self.fit_indices is None and self._is_testable()
            yield findings.overall_fit(self.fit_indices, is_slow, remedy)
        if not self.fit.users_model:  # the check counts the package's parameters, not the user's
            yield findings.identification(identifiability(self.fit, ASKED))
        yield findings.classification(self.noun, reliability.accuracy(self.fit)["accuracy"])
        rises = item_table.discrimination(self.fit)
        yield from findings.backward_items(rises, self.noun)
        if self.predictive is not None:
            yield from findings.misfitting_items(self.predictive, pairs)
        yield from findings.weak_items(rises)

    def _is_testable(self) -> bool:
        try:
            indices.require_testable(self.fit, "M2")
        except InputError:
            return False
        return True

    def sections(self) -> Iterator[Section]:
        fit = self.fit
        if self.truth is not None:
            recovery = sections.recovery(self.truth.beside(self.item_probabilities))
            table = Table.of("The population beside the truth", self.beside_truth(self.truth))
            yield Section("truth", "Truth", [recovery, table])
        yield Section("data", "Data", [sections.data(fit)])
        yield Section("model", "Model", [Facts("", list(self.facts.items()))])
        bars = sections.items(fit, self.verdict.items, self.item_probabilities, self.groups_are)
        overview = (
            [sections.item_map(self.item_map())] if len(fit.spec.items) > sections.MANY else []
        )
        yield Section("items", "Items", [*overview, *bars, sections.item_table(self.item_table)])
        yield Section("classes", self.classes_title, list(self.classes()))
        if self.predictive is not None:
            checks = sections.predictive(fit, self.predictive, *self.pairs(self.predictive))
            yield Section("fit", "Predictive checks", list(checks))
            yield Section("certainty", "Classification", [sections.certainty(fit, self.certainty)])
        if self.residuals is not None and len(self.residuals.pairs):
            yield Section("fit", "Predictive checks", list(sections.residuals(self.residuals)))
        if self.fit_indices is not None:
            yield Section("fit", "Predictive checks", [sections.fit_indices(self.fit_indices)])
        yield Section("certainty", "Classification", [sections.reliability(self.reliability())])
        yield Section("methods", "For your paper", [*self.methods().split("\n\n")])

    def tables(self) -> Iterator[NamedTable]:
        yield "item_probabilities", self.item_probabilities
        yield "class_probabilities", self.class_probabilities
        yield "items", self.item_table
        yield "reliability", reliability.reliability(self.fit)
        if self.fit_indices is not None:
            yield "fit_indices", self.fit_indices.rename_axis("statistic").to_frame("value")
        yield "findings", self.verdict.findings.set_index("level")

    def methods(self) -> str:
        """See `Result.methods`."""
        others = [text for part in self.parts if part is not self for text in part.sentences()]
        sentences = [*methods.data(self.fit), *self.sentences(), *methods.priors(self.facts)]
        sentences += [*others, *methods.checks(self.fit_indices)]
        return methods.paragraph(sentences, ["numpy", "numba", *self.run.packages], self.fit.seed)

    def item_map(self) -> Figure:
        """See `Result.plot_item_map`."""
        fit, (steps, xlabel) = self.fit, self.group_steps()
        rows = pd.DataFrame(
            {"people": fit.people, "total": fit.people * item_table.group_scores(fit)}
        )
        sums = rows.groupby([fit.spec.row_item, steps], observed=False).sum()
        scores = (sums["total"] / sums["people"].where(sums["people"] >= 1)).unstack()
        return plot_item_map(scores.set_axis(fit.spec.names), xlabel)

    @abstractmethod
    def group_steps(self) -> tuple[Any, str]:
        """By row of the items' tables, its column in the map of the items; and what those are."""

    def sizes(self) -> dict[str, str]:
        """The figures under the report's title."""
        spec = self.fit.spec
        sizes = {"respondents": self.fit.n_respondents, "items": len(spec.items)}
        return {k: f"{n:,}" for k, n in (sizes | {f"{self.noun}s": len(spec.classes)}).items()}

    @abstractmethod
    def classes(self) -> Iterator[Block]:
        """The section on the population."""

    @abstractmethod
    def remedy(self) -> str:
        """What to do about misfit."""

    def pairs(self, checks: PredictiveChecks) -> tuple[pd.DataFrame, str]:
        """The correlations of item pairs with their ``z`` and ``misfit``, and a caption."""
        if self.residuals is None:
            return findings.with_z(checks.pairs), "z is the gap in standard deviations."
        return self.residuals.pairs, self.residuals.verdict

    def reliability(self) -> pd.DataFrame:
        """The table of classifications in the report."""
        return reliability.reliability(self.fit)

    def describe_items(self) -> pd.DataFrame:
        """The model's own columns of `item_table`."""
        return pd.DataFrame(index=pd.Index(self.fit.spec.names, name="item"))

    def beside_truth(self, truth: Simulation) -> pd.DataFrame:
        """The classes' shares, true and estimated, largest first."""
        table = self.class_probabilities.assign(truth=truth.class_probs.to_numpy())
        return table.nlargest(len(table), "truth")[["truth", "estimate", "lower", "upper"]]

    @cached_property
    def item_probabilities(self) -> pd.DataFrame:
        """As the result gives them."""
        return self.fit.item_probabilities()

    @cached_property
    def class_probabilities(self) -> pd.DataFrame:
        """As the result gives them."""
        return self.fit.class_probabilities()

    @cached_property
    def predictive(self) -> PredictiveChecks | None:
        """See `Result.predictive_checks`; None without the data."""
        return checks_of(self.fit, None, 0.95, self.fit.checks_seed) if self.fit.has_data else None

    @cached_property
    def residuals(self) -> Residuals | None:
        """None without the data, or for a test that is too long."""
        return _if_possible(lambda: residuals(self.fit, 0.05))

    @cached_property
    def fit_indices(self) -> pd.Series | None:
        """None without the data, for a long test, or for a biased estimator."""
        return _if_possible(lambda: indices.fit_indices(self.fit, 0.9, brief=True))

    @cached_property
    def item_table(self) -> pd.DataFrame:
        """See `Result.item_table`."""
        table = self.describe_items().join(item_table.item_table(self.fit))
        if (tests := _if_possible(lambda: items.item_fit(self.fit, 0.05))) is not None:
            table = table.join(tests[["X2", "df", "p_adjusted", "RMSD"]])
        return table.assign(finding=[self.verdict.items.get(name, "") for name in table.index])

    @cached_property
    def certainty(self) -> Floats:
        """By pattern, the probability of the likeliest class."""
        return self.fit.certainty(self.fit.responses)

    @cached_property
    def truth(self) -> Simulation | None:
        """The fitted responses, if they were simulated from this very model."""
        responses = self.fit.responses if self.fit.has_data else None
        return responses if is_truth_of(responses, self.fit.spec) else None


def _if_possible[T](check: Callable[[], T]) -> T | None:
    try:
        return check()
    except InputError:
        return None
