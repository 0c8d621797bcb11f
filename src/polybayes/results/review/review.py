"""The review of any fit: each check made once, for the verdict, the report and the tables."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.findings import NOTE, Finding, Verdict
from polybayes.reports.page import Block, Facts, Page, Section, Table, provenance
from polybayes.results.fit import Fit, FittedModel
from polybayes.results.identifiability import ASKED, identifiability
from polybayes.results.predictive import PredictiveChecks, checks_of
from polybayes.results.review import findings, sections
from polybayes.results.review.parts import NamedTable, Part, Run
from polybayes.results.review.samples import SampleReview
from polybayes.results.simulation import Simulation, is_truth_of

# Sections stand in the order of the workflow: these, then any others, then the checks.
_FIRST = ("truth", "data", "extraction", "model", "convergence", "items", "classes")
_LAST = ("fit", "prior", "loo", "certainty")


class Review[M: FittedModel](Part):
    """What holds for every model. A model's subclass adds its own findings, sections and tables.

    `verdict`, `page` and `outputs` join them with those of the other ``parts``.
    """

    title: str
    classes_title: str
    groups_are: str  # completes "the answers of those ..."
    table_names: tuple[str, ...] = (
        "item_probabilities",
        "class_probabilities",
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
        return findings.judge(found, self.fit)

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
            yield findings.UNCHECKED_FIT.found(NOTE)
        else:
            pairs = self.pairs(self.predictive)[0]
            yield findings.fit_to_data(self.predictive, pairs, self.run.remedy or self.remedy())
        if not self.fit.users_model:  # the check counts the package's parameters, not the user's
            yield findings.identification(identifiability(self.fit, ASKED))
        yield from self.classification()
        rises = findings.discrimination(self.fit)
        yield from findings.backward_items(rises, self.noun)
        if self.predictive is not None:
            yield from findings.misfitting_items(self.predictive, pairs)
        yield from findings.weak_items(rises)

    def sections(self) -> Iterator[Section]:
        fit = self.fit
        if self.truth is not None:
            recovery = sections.recovery(self.truth.beside(self.item_probabilities))
            table = Table.of("The population beside the truth", self.beside_truth(self.truth))
            yield Section("truth", "Truth", [recovery, table])
        yield Section("data", "Data", [sections.data(fit)])
        yield Section("model", "Model", [Facts("", list(self.facts.items()))])
        items = sections.items(fit, self.verdict.items, self.item_probabilities, self.groups_are)
        yield Section("items", "Items", list(items))
        yield Section("classes", self.classes_title, list(self.classes()))
        if self.predictive is not None:
            checks = sections.predictive(fit, self.predictive, *self.pairs(self.predictive))
            yield Section("fit", "Predictive checks", list(checks))
            yield Section("certainty", "Classification", [sections.certainty(fit, self.certainty)])

    def tables(self) -> Iterator[NamedTable]:
        yield "item_probabilities", self.item_probabilities
        yield "class_probabilities", self.class_probabilities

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
        return findings.with_z(checks.pairs), "z is the gap in standard deviations."

    def classification(self) -> Iterator[Finding]:
        """How often the likeliest class is the true one."""
        if self.fit.has_data:
            right = np.average(self.certainty, weights=self.fit.responses.patterns.counts)
            yield findings.classification(self.noun, float(right))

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
    def certainty(self) -> Floats:
        """By pattern, the probability of the likeliest class."""
        return self.fit.certainty(self.fit.responses)

    @cached_property
    def truth(self) -> Simulation | None:
        """The fitted responses, if they were simulated from this very model."""
        responses = self.fit.responses if self.fit.has_data else None
        return responses if is_truth_of(responses, self.fit.spec) else None
