"""The checks of a fit, each made once for the verdicts, the figures and the tables."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeGuard, cast

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError
from polybayes.gpdm.results import GPDMResult
from polybayes.inputs.responses import Responses
from polybayes.results.identifiability import Identifiability
from polybayes.results.posterior import Posterior
from polybayes.results.predictive import PredictiveChecks
from polybayes.results.result import Result
from polybayes.results.simulation import Simulation

if TYPE_CHECKING:
    from polybayes.gpdm.residuals import Residuals


class Review:
    """A fit with its checks. One that cannot be made is None, and `skipped` says why."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.gpdm = result if isinstance(result, GPDMResult) else None
        self.posterior = result if isinstance(result, Posterior) else None
        self.noun = str(result.spec.classes.name)
        self.skipped: dict[str, str] = {}
        # Draws that came from a user's own run have no seed, but the same report is due each time.
        self.seed = result.n_respondents if result.seed is None else result.seed

    def _attempt[T](self, name: str, check: Callable[[], T]) -> T | None:
        try:
            return check()
        except InputError as error:
            self.skipped[name] = str(error)
            return None

    @cached_property
    def means(self) -> tuple[Floats, Floats]:
        """The class and item probabilities: estimates or posterior means."""
        classes, cells = self.result.parameter_draws()
        return classes.mean(axis=0), cells.mean(axis=0)

    @cached_property
    def people(self) -> Floats:
        """By row of the items' tables, the respondents expected in that group."""
        return self.result.n_respondents * self.result.spec.group_sizes(self.means[0])

    @cached_property
    def item_probabilities(self) -> pd.DataFrame:
        """See `Result.item_probabilities`."""
        return self.result.item_probabilities()

    @cached_property
    def class_probabilities(self) -> pd.DataFrame:
        """See `Result.class_probabilities`."""
        return self.result.class_probabilities()

    @cached_property
    def predictive(self) -> PredictiveChecks | None:
        """See `Result.predictive_checks`."""
        return self._attempt("predictive", lambda: self.result.predictive_checks(seed=self.seed))

    @cached_property
    def residuals(self) -> "Residuals | None":
        """A GPDM's residual test."""
        return self._attempt("residuals", self.gpdm.residuals) if self.gpdm else None

    @cached_property
    def pairs(self) -> pd.DataFrame | None:
        """Item pairs' correlations, worst first: by the residual test, or else by replications."""
        if self.residuals is not None:
            table = self.residuals.pairs
        elif self.predictive is not None:
            table = with_z(self.predictive.pairs)
        else:
            return None
        table = table[["observed", "expected", "z", "misfit"]]
        return table.iloc[np.lexsort([-table["z"].abs(), ~table["misfit"]])]

    @cached_property
    def loo(self) -> Any:
        """A posterior's PSIS-LOO."""
        return self._attempt("loo", self.posterior.loo) if self.posterior else None

    @cached_property
    def sensitivity(self) -> pd.DataFrame | None:
        """A posterior's sensitivity to its prior, if it has the data and draws that LOO needs."""
        if self.posterior is None or self.loo is None:
            return None
        return self._attempt("prior", self.posterior.prior_sensitivity)

    @cached_property
    def identifiability(self) -> Identifiability:
        """See `Result.identifiability`."""
        return self.result.identifiability()

    @cached_property
    def certainty(self) -> Floats | None:
        """By pattern, the probability of the likeliest class."""
        return certainty(self.result, self.result.responses) if self.result.has_data else None

    @cached_property
    def accuracy(self) -> pd.DataFrame | None:
        """A GPDM's expected accuracy."""
        return self.gpdm.accuracy() if self.gpdm else None

    @cached_property
    def discrimination(self) -> pd.DataFrame:
        """By item, the mean answer of its highest group less that of its lowest, on a 0-1 scale.

        ``margin`` is two standard errors, were the groups known and the answers at their noisiest.
        """
        spec, rows = self.result.spec, []
        table = spec.to_table(self.means[1])
        scores = table @ np.arange(table.shape[1]) / (spec.n_categories[spec.row_item] - 1)
        for item, first in zip(spec.items, spec.first_row, strict=False):
            own = first + np.argsort(item.heights, kind="stable")
            filled = own[self.people[own] >= 10]
            if len(filled) and spec.heights[filled[0]] < spec.heights[filled[-1]]:
                ends = filled[[0, -1]]
                rows.append((np.diff(scores[ends])[0], np.sqrt((1 / self.people[ends]).sum())))
            else:
                rows.append((np.nan, np.nan))
        return pd.DataFrame(rows, pd.Index(spec.names, name="item"), ["rise", "margin"])

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C cut the sampling short."""
        return bool(self.posterior and self.posterior.idata["posterior"].attrs.get("interrupted"))

    def cells_beside_truth(self) -> pd.DataFrame:
        """The item probabilities of simulated data, with a ``truth`` column."""
        return cells_beside_truth(self.item_probabilities, cast(Simulation, self.truth))

    @property
    def truth(self) -> Simulation | None:
        """The fitted responses, if they were simulated from this very model."""
        responses = self.result.responses if self.result.has_data else None
        return responses if is_truth_of(responses, self.result) else None


def with_z(table: pd.DataFrame) -> pd.DataFrame:
    """A table of predictive checks, with each distance from the replications in their sds."""
    return table.assign(z=(table["observed"] - table["expected"]) / table["sd"].clip(lower=1e-9))


def certainty(result: Result, responses: Responses) -> Floats:
    """By pattern, the probability of the likeliest class."""
    slices = result.pattern_posteriors(responses, 200)
    return np.minimum(np.concatenate([posteriors.max(axis=1) for _, posteriors in slices]), 1.0)


def cells_beside_truth(table: pd.DataFrame, truth: Simulation) -> pd.DataFrame:
    """The rows of `Result.item_probabilities` that have a true value, with it."""
    return table.reindex(truth.item_probs.index).assign(truth=truth.item_probs.to_numpy())


def is_truth_of(responses: Any, result: Result) -> TypeGuard[Simulation]:
    """Whether these are simulated responses whose true parameters are the result's own."""
    return (
        isinstance(responses, Simulation)
        and responses.item_probs.index.equals(result.spec.cells)
        and responses.class_probs.index.equals(result.spec.classes)
    )
