"""Point estimates, by maximum likelihood or minimum discrepancy."""

import copy
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Seed
from polybayes.errors import require_count, require_probability
from polybayes.inference.ascent import SAME_VALUE, Solution, search
from polybayes.inference.discrepancy import minimum_discrepancy
from polybayes.inputs.responses import Patterns, Responses
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.specification import Specification
from polybayes.parallel import replicate
from polybayes.results.information import EMPTY, UNIDENTIFIED, Information, information
from polybayes.results.result import FittedModel, Quantity, Result, spread_of, summary_table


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


class Estimate(Result):
    """Point estimates with standard errors.

    Errors come from the information matrix and the delta method, or from `bootstrap`, which
    minimum discrepancy always uses. Tables have a ``note`` column that says why a row has none.

    Attributes
    ----------
    class_probs, item_probs : ndarray
        The estimates, ordered as ``spec.classes`` and ``spec.cells``.
    loglik : float
    n_parameters : int
        Free parameters. Classes that no item tells apart count once.
    start_logliks : ndarray
        Where each start ended or was dropped, best first.
    iterations : int
        The E-steps of the best start.
    """

    def __init__(
        self,
        model: FittedModel,
        responses: Responses,
        seed: int | None,
        estimator: Estimator,
        best: Solution,
        start_logliks: Floats,
    ) -> None:
        super().__init__(model, responses, seed)
        self.estimator, self.start_logliks = estimator, start_logliks
        self.loglik, self.class_probs, self.item_probs, self.converged, self.iterations = best
        self.replicates: Floats | None = None  # replication x (classes, then cells)
        self.convergence = self._convergence()

    @property
    def n_parameters(self) -> int:
        """Free parameters."""
        return self.spec.n_parameters

    @property
    def aic(self) -> float:
        """-2 ln L + 2 p"""
        return -2 * self.loglik + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        """-2 ln L + p ln N, where N counts those who gave an answer."""
        return -2 * self.loglik + float(np.log(self.n_answering)) * self.n_parameters

    @property
    def starts_at_best(self) -> int:
        """How many starts came within 0.01 of the best log-likelihood."""
        return int((self.start_logliks >= self.loglik - SAME_VALUE).sum())

    def _convergence(self) -> str:
        if self.estimator.method == "md":
            return "Minimum discrepancy has a closed form, so there is nothing to converge."
        if not self.converged:
            return (
                f"EM had not converged after {self.iterations:,} iterations; raise max_iterations, "
                "or fit a simpler model."
            )
        starts, found = len(self.start_logliks), self.starts_at_best
        advice = "; more starts may find a better one" if found == 1 < starts else ""
        return (
            f"EM converged in {self.iterations:,} iterations, and {found} of {starts} "
            f"start{'s' * (starts > 1)} found the best value{advice}."
        )

    def description(self) -> dict[str, str]:
        """The model and the fit, line by line."""
        model = {k: v for k, v in self.model.description().items() if not k.startswith("Prior")}
        return model | {
            "Estimator": f"{self.estimator}, {self.n_respondents:,} respondents",
            "Fit": f"log-likelihood {self.loglik:.2f}, {self.n_parameters:,} parameters, "
            f"AIC {self.aic:.1f}, BIC {self.bic:.1f}",
            "Convergence": self.convergence,
            "Identifiability": self.identification,
        }

    def parameter_draws(self, most: int | None = None) -> tuple[Floats, Floats]:
        """The estimate as a single draw."""
        return self.class_probs[None], self.item_probs[None]

    @cached_property
    def information(self) -> Information:
        """The inverted information matrix, and the directions in which it is singular."""
        posteriors = self.pattern_posteriors(self.responses)
        estimates = self.class_probs, self.item_probs
        return information(self.spec, *estimates, self.responses.patterns, posteriors)

    def observed_information(self) -> Information | None:
        """`information`, if there is any: minimum discrepancy does not rest on the likelihood."""
        known = self.has_data or "information" in vars(self)
        return self.information if known and self.estimator.method == "em" else None

    def bootstrap(
        self,
        replications: int = 200,
        *,
        seed: Seed = None,
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> Self:
        """This estimate with bootstrap errors and percentile intervals in all its tables.

        Respondents are resampled, and EM starts from the estimate.
        """
        require_count(2, replications=replications)
        warm = self.class_probs, self.item_probs
        refit = partial(_refit, self.estimator, self.spec, self.responses.patterns, warm)
        runs = replicate(
            refit,
            range(replications),
            seed=seed,
            n_jobs=n_jobs,
            prefer="threads",
            label="Bootstrap",
            progress=progress,
        )
        resampled = copy.copy(self)
        resampled.replicates = np.array(list(runs.results.values()))
        return resampled

    def summarize(
        self, quantity: Quantity, index: pd.Index, prob: float = 0.95, probability: bool = False
    ) -> pd.DataFrame:
        """Estimate, standard error and interval of a function; see `Result.summarize`."""
        require_probability(prob=prob)
        n_classes, centre = len(self.class_probs), np.r_[self.class_probs, self.item_probs]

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
            self.replicates = self.bootstrap(seed=self.seed, progress=False).replicates
        if self.replicates is not None:
            sd, lower, upper = spread_of(at(self.replicates), prob)
            empty = self.spec.group_sizes(self.class_probs)[np.nonzero(self.spec.is_cell)[0]] < 1e-9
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
            lower, upper = _wald(estimate, sd, prob, probability)
        table = summary_table(index, estimate, sd, lower, upper)
        table.loc[notes != "", ["sd", "lower", "upper"]] = np.nan
        return table.assign(note=notes.astype(str))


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
    warm: tuple[Floats, Floats],
    _: int,
    rng: np.random.Generator,
) -> Floats:
    counts = rng.multinomial(int(patterns.counts.sum()), patterns.counts / patterns.counts.sum())
    drawn = Patterns(patterns.ranks[counts > 0], counts[counts > 0].astype(float), counts[:0])
    best = estimator.run(spec, drawn, rng, warm=warm, n_jobs=1)[0]
    return np.r_[best.class_probs, best.item_probs]
