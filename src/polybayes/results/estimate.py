"""Point estimates, by maximum likelihood or minimum discrepancy."""

import copy
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

from polybayes.arrays import Floats, Seed
from polybayes.errors import InputError
from polybayes.inference.ascent import Solution
from polybayes.results.fit import Data, FittedModel
from polybayes.results.point import Estimator, PointFit
from polybayes.results.result import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from polybayes.results.review.parts import Run


class Estimate(Result):
    """Point estimates with standard errors.

    Errors come from the information matrix and the delta method, or from `bootstrap`, which
    minimum discrepancy always uses. Tables have a ``note`` column that says why a row has none.

    ``fit`` returns one, which also has the methods of `Result` and of its model's result.

    Attributes
    ----------
    class_probs, item_probs : ndarray
        The estimates, ordered as ``spec.classes`` and ``spec.cells``.
    loglik : float
        The log-likelihood at the estimates.
    n_parameters : int
        Free parameters. Classes that no item tells apart count once.
    start_logliks : ndarray
        Where each start ended or was dropped, best first.
    starts_at_best : int
        How many of them came within 0.01 of the best log-likelihood.
    iterations : int
        The E-steps of the best start.

    See Also
    --------
    Posterior : What ``sample`` returns.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
    >>> estimate = pb.PoLIM(states).fit(responses, seed=1)
    >>> estimate.class_probabilities().columns.tolist()
    ['estimate', 'sd', 'lower', 'upper', 'note']
    """

    _fit: PointFit[Any]
    _kind = "estimate"

    def __init__(
        self,
        model: FittedModel,
        responses: Data,
        seed: int | None,
        estimator: Estimator,
        best: Solution,
        start_logliks: Floats,
    ) -> None:
        super().__init__(PointFit(model, responses, seed, estimator, best, start_logliks))
        self.loglik, self.class_probs, self.item_probs, self.converged, self.iterations = best[:5]
        self.start_logliks, self.starts_at_best = start_logliks, self._fit.starts_at_best
        self.n_parameters, self.convergence = self.spec.n_parameters, self._fit.convergence

    @property
    def aic(self) -> float:
        """-2 ln L + 2 p, where p is `effective_parameters`."""
        return -2 * self.loglik + 2 * self.effective_parameters

    @property
    def effective_parameters(self) -> float:
        """``n_parameters``, less what pooling saves and more by a design's effects.

        Under a sampling design it is the trace of Lumley and Scott (2015).
        """
        return self._fit.effective_parameters

    @property
    def bic(self) -> float:
        """-2 ln L + p ln N, where N counts those who gave an answer."""
        return self._fit.bic(self.loglik, self.effective_parameters)

    def bootstrap(
        self,
        replications: int = 200,
        *,
        seed: Seed = None,
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> Self:
        """This estimate with bootstrap errors and percentile intervals in all its tables.

        Respondents are resampled, or a design's clusters within their strata, and EM starts from
        the estimate.

        Parameters
        ----------
        replications : int, default 200
            The number of resamples.
        seed : int, optional
            Makes the result repeatable.
        n_jobs : int, default -1
            The cores to use; -1 is all of them.
        progress : bool, optional
            Whether to show progress. By default it shows in a terminal or notebook.

        Returns
        -------
        GPDMEstimate or PoLIMEstimate
            A copy with the same estimates. This one stays as it is.

        Examples
        --------
        >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
        >>> estimate = pb.PoLIM(states).fit(responses, seed=1).bootstrap(50, seed=1)
        >>> bool(estimate.class_probabilities()["sd"].between(0.005, 0.05).all())
        True
        """
        resampled = copy.copy(self)
        resampled._fit = fit = copy.copy(self._fit)
        fit.replicates = fit.bootstrap(replications, seed, n_jobs=n_jobs, progress=progress)
        return resampled

    def maxima(self) -> pd.DataFrame:
        """The maxima that EM found within 4 of the best log-likelihood, best first.

        Returns
        -------
        DataFrame
            For each: its ``loglik``; the ``starts`` that ended there; the largest ``shift`` of a
            prevalence, or of a state's share, from the best maximum; the share of respondents
            ``reclassified`` on any one attribute, or into another state; and the prevalences.
        """
        if (table := self._fit.maxima) is None:
            raise InputError("This file holds only the best maximum; fit the model again.")
        return table.copy()

    def plot_convergence(self, *, worst: int = 4) -> Figure:
        """Plot where the starts of EM ended. Several should reach the best log-likelihood.

        Parameters
        ----------
        worst : int, default 4
            Has no effect here. It lets one call serve an estimate and a posterior.

        Returns
        -------
        Figure
            A new figure.
        """
        from polybayes.reports.check_plots import plot_starts

        return plot_starts(self.loglik - self.start_logliks, self.starts_at_best)

    def _facts(self) -> dict[str, str]:
        model = {k: v for k, v in self.model.description().items() if not k.startswith("Prior")}
        effective = self.effective_parameters
        counted = "" if effective == self.n_parameters else f" ({effective:,.1f} effective)"
        return model | {
            "Estimator": f"{self._fit.estimator}, {self.n_respondents:,} respondents",
            "Fit": f"log-likelihood {self.loglik:.2f}, {self.n_parameters:,} parameters"
            f"{counted}, AIC {self.aic:.1f}, BIC {self.bic:.1f}",
        }

    def _run(self) -> Run:
        from polybayes.results.review.search import Search

        return Search(self._fit)

    def _record(self, with_data: bool) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
        fit = self._fit
        record: dict[str, Any] = {
            "estimator": asdict(fit.estimator),
            "solution": [self.loglik, self.converged, self.iterations],
            "class_probs": self.class_probs,
            "item_probs": self.item_probs,
            "start_logliks": self.start_logliks,
        }
        if fit.maxima is not None:
            record["maxima"] = fit.maxima
        if fit.conditional.size:
            record["conditional"] = fit.conditional[0]
        # Standard errors are computed from the answers, so a file without those must hold them.
        if not with_data:
            fit.item_probabilities()
            record["effective_parameters"] = fit.effective_parameters
        if fit.replicates is not None:
            record["replicates"] = fit.replicates
        elif not with_data:
            record |= fit.information._asdict()
        return record, {}

    @classmethod
    def _from_record(
        cls, model: FittedModel, responses: Data, record: dict[str, Any], tree: xr.DataTree
    ) -> Self:
        loglik, converged, iterations = record["solution"]
        best = Solution(loglik, record["class_probs"], record["item_probs"], converged, iterations)
        best = best._replace(conditional=record.get("conditional", best.conditional))
        estimator = Estimator(**record["estimator"])
        estimate = cls(model, responses, record["seed"], estimator, best, record["start_logliks"])
        estimate._fit.replicates = record.get("replicates")
        return estimate
