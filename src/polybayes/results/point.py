"""A fit by maximum likelihood or minimum discrepancy, and its standard errors."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Seed
from polybayes.errors import InputError, require_count, require_probability
from polybayes.findings import number
from polybayes.inference.ascent import SAME_VALUE, Solution, search
from polybayes.inference.discrepancy import minimum_discrepancy, shared_counts
from polybayes.inputs.responses import Patterns
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.specification import Specification
from polybayes.parallel import replicate
from polybayes.results.fit import Data, Fit, FittedModel, Quantity, spread_of, summary_table
from polybayes.results.information import EMPTY, UNIDENTIFIED, Information, information
from polybayes.results.maxima import maxima

VAGUE = "barely determined"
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
        patterns: Patterns,
        rng: np.random.Generator,
        *,
        warm: tuple[Floats, Floats] | None = None,
        n_jobs: int = -1,
        progress: bool | None = False,
    ) -> list[Solution]:
        """Where each start ended, best first. A ``warm`` start is the only one."""
        if self.method == "md":
            class_probs, item_probs = minimum_discrepancy(spec, patterns, self.distance)
            model = spec.parameters(class_probs, item_probs)
            loglik = float(patterns.counts @ log_likelihoods(spec.blocks(patterns.ranks), model))
            return [Solution(loglik, class_probs, item_probs, True, 0)]
        return search(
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
        super().__init__(model, responses, seed, best.class_probs[None], best.item_probs[None])
        self.estimator, self.best, self.start_logliks = estimator, best, start_logliks
        self.starts_at_best = int((start_logliks >= best.loglik - SAME_VALUE).sum())
        self.ends: list[Solution] = []  # of the starts, best first; they are not saved
        self.replicates: Floats | None = None  # replication x (classes, then cells)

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
        return maxima(self.spec, self.responses.patterns, self.ends)

    def bic(self, loglik: float, n_parameters: int) -> float:
        """-2 ln L + p ln N for a model of these responses."""
        return -2 * loglik + float(np.log(max(self.n_answering, 1))) * n_parameters

    @cached_property
    def information(self) -> Information:
        """The inverted information matrix, and the directions in which it is singular."""
        if "spread" in self.known:
            spread, flat, notes = (self.known[name] for name in Information._fields)
            return Information(spread, flat, notes.astype(str))
        posteriors = self.pattern_posteriors(self.responses)
        return information(self.spec, *self.means, self.responses.patterns, posteriors)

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
        refit = partial(_refit, self.estimator, self.spec, self.responses.patterns, self.means)
        tasks = range(replications)
        runs = replicate(refit, tasks, seed=seed, prefer="threads", label="Bootstrap", **run)
        return np.array(list(runs.results.values()))

    def fresh_refit(self, rng: np.random.Generator) -> list[Floats]:
        """Rough class and item probabilities of resampled respondents, from a start of their own.

        A refit that started at the estimate would stay near it where the likelihood is flat.
        """
        rough = replace(self.estimator, starts=1, **_ROUGH)
        refit = _refit(rough, self.spec, self.responses.patterns, None, 0, rng)
        return np.split(refit, [len(self.spec.classes)])

    def summarize(
        self, quantity: Quantity, index: pd.Index, prob: float = 0.95, probability: bool = False
    ) -> pd.DataFrame:
        """Estimate, standard error and interval of a function; see `Result.summarize`."""
        require_probability(prob=prob)
        n_classes, centre = len(self.spec.classes), np.concatenate(self.means)

        def at(points: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return quantity(points[:, :n_classes], points[:, n_classes:])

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
            empty = self.people[np.nonzero(self.spec.is_cell)[0]] < 1e-9 * self.n_respondents
            notes[depends_on(np.r_[np.zeros(n_classes, bool), empty])] = EMPTY
        else:
            spread, flat, marks = self.information
            sd = change(spread)
            notes[~(change(flat) < 1e-4)] = UNIDENTIFIED
            of_classes = np.arange(len(centre)) < n_classes
            for mark in np.unique(marks[marks != ""]):
                # An empty class takes the error from itself alone, not from sums that include it.
                notes[depends_on((marks == mark) & of_classes) & (sd == 0)] = mark
                notes[depends_on((marks == mark) & ~of_classes)] = mark
            if probability:
                vague = _is_vague(estimate, sd)
            else:
                vague = depends_on(_is_vague(centre, np.linalg.norm(spread, axis=0)) & ~of_classes)
            notes[vague & (notes == "")] = VAGUE
            lower, upper = _wald(estimate, sd, prob, probability)
        table = summary_table(index, estimate, sd, lower, upper)
        table.loc[notes != "", ["sd", "lower", "upper"]] = np.nan
        return table.assign(note=notes.astype(str))


def _is_vague(probability: Floats, sd: Floats) -> Bools:
    """Where the delta method gives more than a probability's sd can be: that of a 0 or a 1."""
    return sd**2 > np.abs(probability * (1 - probability)) + 1e-12


def _wald(estimate: Floats, sd: Floats, prob: float, probability: bool) -> tuple[Floats, Floats]:
    reach = NormalDist().inv_cdf((1 + prob) / 2) * sd
    if not probability:
        return estimate - reach, estimate + reach
    with np.errstate(all="ignore"):
        odds, reach = (1 - estimate) / estimate, reach / (estimate * (1 - estimate))
        return 1 / (1 + odds * np.exp(reach)), 1 / (1 + odds * np.exp(-reach))


def _refit(
    estimator: Estimator,
    spec: Specification,
    patterns: Patterns,
    warm: tuple[Floats, Floats] | None,
    _: int,
    rng: np.random.Generator,
) -> Floats:
    counts = rng.multinomial(int(patterns.counts.sum()), patterns.counts / patterns.counts.sum())
    drawn = Patterns(patterns.ranks[counts > 0], counts[counts > 0].astype(float), counts[:0])
    best = estimator.run(spec, drawn, rng, warm=warm, n_jobs=1)[0]
    return np.r_[best.class_probs, best.item_probs]
