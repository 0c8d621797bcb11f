"""A fit by maximum likelihood or minimum discrepancy, and its standard errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints, Seed
from polybayes.errors import InputError, require_count, require_probability
from polybayes.findings import number
from polybayes.inference.ascent import SAME_VALUE, Solution
from polybayes.inference.conditional_em import maxima
from polybayes.inference.discrepancy import minimum_discrepancy, shared_counts
from polybayes.inputs.sampling import SamplingDesign
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted, is_pooled, recounted
from polybayes.parallel import replicate
from polybayes.results.fit import Data, Fit, FittedModel, Quantity, spread_of, summary_table
from polybayes.results.information import (
    EMPTY,
    MOST_PARAMETERS,
    TOO_LARGE,
    UNIDENTIFIED,
    Information,
    information,
)
from polybayes.results.maxima import rival_maxima
from polybayes.results.sample_facts import critical_value
from polybayes.results.sandwich import Sandwich
from polybayes.results.shifts import cell_entries

VAGUE = "barely determined"
_MOST_REFITTED = 1e9  # answers times classes times replicates
# What EM gains beyond these settings moves hardly anyone.
_ROUGH: dict[str, Any] = {"tolerance": 0.01, "max_iterations": 200}


@dataclass(frozen=True)
class Estimator:
    """The settings of `Model.fit`."""

    method: str
    distance: str
    starts: int | None
    tolerance: float
    max_iterations: int

    def run(
        self,
        spec: Specification,
        patterns: Fitted,
        rng: np.random.Generator,
        *,
        warm: tuple[Floats, ...] | None = None,
        n_jobs: int = -1,
        progress: bool | None = False,
    ) -> list[Solution]:
        """Where each start ended, best first. A ``warm`` start is the only one."""
        if self.method == "md":
            class_probs, item_probs = minimum_discrepancy(spec, patterns, self.distance)
            model = spec.parameters(class_probs, item_probs)
            loglik = float(patterns.counts @ log_likelihoods(spec.blocks(patterns.ranks), model))
            return [Solution(loglik, class_probs, item_probs, True, 0)]
        return maxima(
            *(spec, patterns, rng),
            starts=self.starts if warm is None else 1,
            tolerance=self.tolerance,
            max_iterations=self.max_iterations,
            warm=warm,
            n_jobs=n_jobs,
            progress=progress,
        )

    def __str__(self) -> str:
        if self.method == "md":
            return f"minimum discrepancy, {self.distance.capitalize()} distance"
        return "maximum likelihood by EM"


class PointFit[M: FittedModel](Fit[M]):
    """The best solution of an estimator, and where all its starts ended."""

    sampled = False

    def __init__(
        self,
        model: M,
        responses: Data,
        seed: int | None,
        estimator: Estimator,
        best: Solution,
        start_logliks: Floats,
    ) -> None:
        super().__init__(
            model,
            responses,
            seed,
            best.class_probs[None],
            best.item_probs[None],
            best.conditional[None],
        )
        self.estimator, self.best, self.start_logliks = estimator, best, start_logliks
        self.starts_at_best = int((start_logliks >= best.loglik - SAME_VALUE).sum())
        self.ends: list[Solution] = []  # of the starts, best first; they are not saved
        self.replicates: Floats | None = None  # replication x entry of `centre`

    @property
    def convergence(self) -> str:
        """Whether the estimator converged, in a sentence."""
        if self.estimator.method == "md":
            return "Minimum discrepancy has a closed form, so there is nothing to converge."
        if not self.best.converged:
            return (
                f"EM had not converged after {self.best.iterations:,} iterations; raise "
                "`max_iterations`, or fit a simpler model."
            )
        starts, found = len(self.start_logliks), self.starts_at_best
        advice = "; more starts may find a better one" if found == 1 < starts else ""
        return (
            f"EM converged in {self.best.iterations:,} iterations, and {found} of "
            f"{number(starts, 'start')} found the best value{advice}."
        )

    def require_consistent(self, what: str) -> None:
        if self.estimator.method == "md":
            raise InputError(f"{what} needs `method='em'`, since minimum discrepancy is biased.")

    @cached_property
    def maxima(self) -> pd.DataFrame | None:
        """See `Estimate.maxima`. None for a file that does not hold the table."""
        if "maxima" in self.known or not self.ends:
            return self.known.get("maxima")
        return rival_maxima(self.spec, self.responses.patterns, self.ends)

    def bic(self, loglik: float, n_parameters: float) -> float:
        """-2 ln L + p ln N for a model of these responses."""
        return -2 * loglik + float(np.log(max(self.n_answering, 1))) * n_parameters

    @cached_property
    def centre(self) -> Floats:
        """The estimates of the classes, the cells and the ``conditional``, one after the other."""
        return np.r_[*self.means, self.conditional[0]]

    @cached_property
    def _sandwich(self) -> Sandwich:
        return Sandwich(self.spec, self.responses, self.patterns, self.centre)

    @cached_property
    def effective_parameters(self) -> float:
        """See `Estimate.effective_parameters`."""
        if not self.has_data:
            return self.known.get("effective_parameters", self.spec.n_parameters)
        if self.responses.design or is_pooled(self.spec, self.patterns):
            return self.spec.n_parameters + self._sandwich.further_parameters
        return self.spec.n_parameters

    @cached_property
    def information(self) -> Information:
        """The inverted information matrix, and the directions in which it is singular."""
        if "spread" in self.known:
            spread, flat, notes = (self.known[name] for name in Information._fields)
            return Information(spread, flat, notes.astype(str))
        if not (self.responses.design or self.conditional.size):
            posteriors = self.pattern_posteriors(self.responses)
            return information(self.spec, *self.means, self.responses.patterns, posteriors)
        found, design = self._sandwich.information, self.responses.design
        if design is None or not self._refits_replicates(design):
            return found
        patterns = self.patterns

        def refit(number: int, rng: np.random.Generator) -> Floats:
            return self._refit(np.bincount(patterns.inverse, design.replicate(number)), rng)

        tasks = range(design.n_replicates)
        runs = replicate(refit, tasks, seed=0, n_jobs=1, label="Replicates")
        deviations = np.array(list(runs.results.values())) - self.centre
        deviations[:, np.abs(deviations).max(axis=0) < 1e-7] = 0  # on the boundary throughout
        notes = np.where(found.notes == TOO_LARGE, "", found.notes)
        return Information(np.sqrt(design.factor) * deviations, found.flat, notes)

    def _refits_replicates(self, design: SamplingDesign) -> bool:
        """Otherwise they are linearised: in large data that is as good, and far quicker.

        Refits of pooled groups would vary less than they are in error.
        """
        work = np.count_nonzero(self.patterns.ranks >= 0) * len(self.spec.classes)
        is_quick = int(work) * design.n_replicates < _MOST_REFITTED
        is_needed = self._sandwich.tangent.size > MOST_PARAMETERS
        is_possible = design.n_replicates > 0 and not is_pooled(self.spec, self.patterns)
        return is_possible and (is_quick or is_needed)

    @cached_property
    def estimable(self) -> Bools:
        """Minimum discrepancy gives no value to a level that is nobody's nearest."""
        spec = self.spec
        if self.estimator.method != "md":
            return super().estimable
        if self.has_data:
            counts = shared_counts(spec, self.responses.patterns, self.estimator.distance)[1]
            return counts.any(axis=1)
        # A file without the answers holds bootstrap replicates, all flat where nobody arrives.
        tables = spec.to_table(np.asarray(self.replicates)[:, len(spec.classes) :])
        return ((tables != tables[..., :1]) & spec.is_cell).any(axis=(0, 2))

    def bootstrap(self, replications: int, seed: Seed, **run: Any) -> Floats:
        """The estimates of resampled respondents, as in `replicates`."""
        require_count(2, replications=replications)
        if (design := self.responses.design) and design.n_replicates:
            raise InputError("The errors come from the design's replicates, so need no bootstrap.")

        def refit(_: int, rng: np.random.Generator) -> Floats:
            return self._refit(self._resampled(rng), rng)

        tasks = range(replications)
        runs = replicate(refit, tasks, seed=seed, prefer="threads", label="Bootstrap", **run)
        return np.array(list(runs.results.values()))

    def fresh_refit(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Rough class and item probabilities of resampled respondents, from a start of their own.

        A refit that started at the estimate would stay near it where the likelihood is flat.
        """
        rough = replace(self.estimator, starts=1, **_ROUGH)
        best = rough.run(self.spec, recounted(self.patterns, self._resampled(rng)), rng, n_jobs=1)[
            0
        ]
        return best.class_probs, best.item_probs

    def _resampled(self, rng: np.random.Generator) -> Floats | Ints:
        """The patterns' counts in a bootstrap sample."""
        if design := self.responses.design:
            return np.bincount(self.patterns.inverse, design.resampled(rng))
        people = self.patterns.counts.sum()
        return rng.multinomial(int(people), self.patterns.counts / people)

    def _refit(self, counts: Floats | Ints, rng: np.random.Generator) -> Floats:
        """As `centre`, for the same patterns with other counts."""
        drawn, warm = recounted(self.patterns, counts), (*self.means, self.conditional[0])
        best = self.estimator.run(self.spec, drawn, rng, warm=warm, n_jobs=1)[0]
        return np.r_[best.class_probs, best.item_probs, best.conditional]

    def summarize(
        self, quantity: Quantity, index: pd.Index, prob: float = 0.95, probability: bool = False
    ) -> pd.DataFrame:
        """Estimate, standard error and interval of a function; see `Result.summarize`."""
        cuts = np.cumsum([len(values) for values in self.means])
        return self._summarize(
            lambda points: quantity(*np.split(points, cuts, axis=1)[:2]), index, prob, probability
        )

    def summarize_conditional(
        self,
        quantity: Callable[[Floats], Floats],
        index: pd.Index,
        prob: float,
        probability: bool = False,
        degrees: Floats | None = None,
    ) -> pd.DataFrame:
        own = slice(-self.conditional.size, None)
        return self._summarize(lambda p: quantity(p[:, own]), index, prob, probability, degrees)

    def _summarize(
        self,
        quantity: Callable[[Floats], Floats],
        index: pd.Index,
        prob: float,
        probability: bool,
        degrees: Floats | None = None,
    ) -> pd.DataFrame:
        require_probability(prob=prob)
        centre, of_classes = self.centre, ~cell_entries(self.spec, len(self.centre))

        def at(points: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return quantity(points)

        def change(directions: Floats) -> Floats:
            """The root of the summed squares of the derivatives in these directions."""
            squares = np.zeros(len(index))
            for batch in np.array_split(directions, directions.size // 2_000_000 + 1):
                if len(batch):
                    slopes = (at(centre + 1e-6 * batch) - at(centre - 1e-6 * batch)) / 2e-6
                    squares += (slopes**2).sum(axis=0)
            return np.sqrt(squares)

        def depends_on(parameters: Bools) -> Bools:
            weights = 1 + np.sin(np.arange(len(centre)) ** 2.0) / 2  # unequal, so nothing cancels
            return ~(change((parameters * weights * np.maximum(centre, 1e-3))[None]) < 1e-7)

        estimate, notes = at(centre[None])[0], np.full(len(index), "", object)
        if self.replicates is None and self.estimator.method == "md":
            self.replicates = self.bootstrap(200, self.seed, progress=False)
        if self.replicates is not None:
            sd, lower, upper = spread_of(at(self.replicates), prob)
            empty, people = ~of_classes, self.people[np.nonzero(self.spec.is_cell)[0]]
            empty[~of_classes] = people < 1e-9 * self.n_respondents
            notes[depends_on(empty)] = EMPTY
        else:
            spread, flat, marks = self.information
            sd = change(spread)
            notes[~(change(flat) < 1e-4)] = UNIDENTIFIED
            for mark in np.unique(marks[marks != ""]):
                # An empty class takes the error from itself alone, not from sums that include it.
                notes[depends_on((marks == mark) & of_classes) & (sd == 0)] = mark
                notes[depends_on((marks == mark) & ~of_classes)] = mark
            if probability:
                vague = _is_vague(estimate, sd)
            else:
                vague = depends_on(_is_vague(centre, np.linalg.norm(spread, axis=0)) & ~of_classes)
            notes[vague & (notes == "")] = VAGUE
            freedom = self.sample.degrees if degrees is None else degrees
            lower, upper = _wald(estimate, sd, prob, probability, freedom)
        table = summary_table(index, estimate, sd, lower, upper)
        table.loc[notes != "", ["sd", "lower", "upper"]] = np.nan
        return table.assign(note=notes.astype(str))


def _is_vague(probability: Floats, sd: Floats) -> Bools:
    """Where the delta method gives more than a probability's sd can be: that of a 0 or a 1."""
    return sd**2 > np.abs(probability * (1 - probability)) + 1e-12


def _wald(
    estimate: Floats, sd: Floats, prob: float, probability: bool, degrees: Floats | int | None
) -> tuple[Floats, Floats]:
    reach = critical_value(prob, degrees) * sd
    if not probability:
        return estimate - reach, estimate + reach
    with np.errstate(all="ignore"):
        odds, reach = (1 - estimate) / estimate, reach / (estimate * (1 - estimate))
        return 1 / (1 + odds * np.exp(reach)), 1 / (1 + odds * np.exp(-reach))
