"""Posterior draws, and the checks that follow from them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Seed
from polybayes.errors import InputError, require_count
from polybayes.findings import number
from polybayes.inference.convergence import Convergence, with_background
from polybayes.inference.draws import flat_draws
from polybayes.inference.modes import mode_table, resampled
from polybayes.results.fit import Data, Fit, FittedModel
from polybayes.results.loo import Loo, psis_loo
from polybayes.results.result import Result
from polybayes.results.samples.posterior import as_sampled
from polybayes.results.sensitivity import THRESHOLD, log_prior, sensitivity

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.results.review.parts import Run


class Posterior(Result):
    """Draws from a model's posterior. Tables give posterior means, sds and credible intervals.

    ``sample`` returns one, which also has the methods of `Result` and of its model's result.

    Attributes
    ----------
    idata : xarray.DataTree
        The draws, for ArviZ: ``class_probs``, ``item_probs``, a GPDM's ``prevalence``, and the
        free variables of the model that ``to_pymc`` builds.
    diagnostics : DataFrame
        ``r_hat`` and ``ess_bulk`` of the item probabilities, prevalences and classes above 1%,
        worst first, and whether each has ``converged``. ``variable``, ``label`` and ``subject``
        name them.

    See Also
    --------
    Estimate : What ``fit`` returns.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(300, n_states=3, n_items=6, n_levels=2, seed=1)
    >>> posterior = pb.PoLIM(states).sample(responses, seed=1)
    >>> posterior.idata["posterior"]["class_probs"].dims
    ('chain', 'draw', 'state')
    >>> bool(posterior.diagnostics["r_hat"].max() <= 1.01)
    True
    """

    _kind = "posterior"

    def __init__(
        self,
        model: FittedModel,
        responses: Data,
        seed: int | None,
        idata: xr.DataTree,
        checked: Convergence | None = None,
    ) -> None:
        draws = flat_draws(model.spec, idata["posterior"])
        self._unweighted = fit = Fit(model, responses, seed, *draws)  # in step with `idata`
        if modes := idata.children.get("modes"):
            n_draws = idata["posterior"].sizes["draw"]
            kept = resampled(modes["weight"].values, n_draws, min(len(draws[0]) // 2, 2000))
            fit = Fit(model, responses, seed, *(values[kept] for values in draws))
        super().__init__(fit)
        self.idata, self._checked = idata, checked or Convergence.of(self.spec, idata)
        self.diagnostics, self._fit.users_model = self._checked.table, self.sampler == "own"
        self.converged, self.convergence = self._checked.converged, str(self._checked)

    @property
    def sampler(self) -> str:
        """ "gibbs", "nuts", or "own" for draws that came back through ``model.posterior``."""
        return str(self.idata["posterior"].attrs["sampler"])

    def modes(self) -> pd.DataFrame:
        """The modes that the chains sit in, heaviest first; a single one if they have mixed.

        Returns
        -------
        DataFrame
            By ``mode``: the number of ``chains``, the stacking ``weight`` by which every table of
            this posterior counts the mode, and in a GPDM each attribute's prevalence in it.
        """
        return mode_table(self.idata)

    def loo(self) -> Any:
        """PSIS-LOO, leaving out one respondent at a time, as ArviZ's `ELPDData`.

        Returns
        -------
        ELPDData
            With ``elpd`` and its ``se``. ``elpd_i`` and ``pareto_k`` are by respondent. If counts
            stand for over a million of them, ``pareto_k`` is by row and ``elpd_i`` is left out;
            `compare` does not need it.

        See Also
        --------
        compare : Rank several posteriors by this measure.

        References
        ----------
        Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using
        leave-one-out cross-validation and WAIC. *Statistics and Computing, 27*, 1413-1432.
        """
        from polybayes.results.export import elpd_data

        return elpd_data(self._loo, self.responses, self._fit.patterns.inverse)

    @cached_property
    def _loo(self) -> Loo:
        self._require_common_population("LOO")
        self.responses.require_unweighted("LOO")
        return psis_loo(self._fit, self.diagnostics["ess_bulk"].mean())

    def add_log_likelihood(self) -> xr.DataTree:
        """Add the ``log_likelihood`` group, by draw and respondent, to `idata` and return that.

        ArviZ's own model checks need it; `loo` does not.

        Returns
        -------
        xarray.DataTree
            `idata` itself, and no copy.
        """
        from polybayes.results.export import log_likelihood

        self._require_common_population("The log-likelihood")
        self.responses.require_unweighted("ArviZ's use of the log-likelihood")
        self.idata["log_likelihood"] = log_likelihood(
            self._unweighted, self.idata["posterior"].dataset
        )
        return self.idata

    def to_arviz(
        self, *, predictive: bool = False, draws: int | None = None, seed: Seed = None
    ) -> xr.DataTree:
        """A copy of `idata` in which ``item_probs`` is by ``item``, ``group`` and ``category``.

        It is NaN where an item lacks a group or a category.

        Parameters
        ----------
        predictive : bool, default False
            Add ``observed_data``, ``posterior_predictive``, ``prior`` and ``prior_predictive``,
            for ArviZ's predictive plots. They hold ``responses`` by respondent and item, as ranks
            from 0 with NaN where the real answer is missing, and each respondent's ``total_score``.
        draws : int, optional
            Thin each chain evenly to this many draws. By default all are kept, unless the data
            are so large that the result would take over 500 MB.
        seed : int, optional
            Of the simulated answers; by default the fit's own.

        Returns
        -------
        xarray.DataTree
            For ArviZ's summaries and plots.
        """
        from polybayes.results.export import to_arviz

        require_count(draws=draws)
        if predictive:
            self.responses.require_unweighted("An ArviZ plot of predictions")
        rng = np.random.default_rng(self._fit.checks_seed if seed is None else seed)
        return to_arviz(self._fit, self.idata, predictive, draws, rng)

    def prior_sensitivity(self) -> pd.DataFrame:
        """How much each monitored quantity depends on the prior and on the likelihood.

        Both are raised to powers just off one, by ArviZ's importance sampling. A ``prior`` value
        above 0.05 gets a ``diagnosis``: the prior dominates if the ``likelihood`` value is below
        0.05, and otherwise prior and data may conflict. Of a centred prior it scales the top level.
        No power of a flat prior differs from it, so this check cannot see what ``Prior(classes=1)``
        does.

        Returns
        -------
        DataFrame
            A row for each quantity, the most sensitive first: its ``variable``, ``label`` and
            ``subject``; the ``prior`` and ``likelihood`` values; and the ``diagnosis``.

        References
        ----------
        Kallioinen, N., Paananen, T., Bürkner, P.-C., & Vehtari, A. (2024). Detecting and diagnosing
        prior and likelihood sensitivity with power-scaling. *Statistics and Computing, 34*, 57.
        """
        self._require_common_population("The prior's sensitivity")
        idata = as_sampled(self.idata)
        posterior, prior = idata["posterior"].dataset, log_prior(self.spec, idata)
        fit = Fit(self.model, self.responses, self.seed, *flat_draws(self.spec, posterior))
        likelihood = [fit.patterns.counts @ each for each in fit.pattern_logliks(fit.patterns)]
        return sensitivity(self.spec, posterior, prior, np.reshape(likelihood, prior.shape))

    def plot_convergence(self, *, worst: int = 4) -> Figure:
        """Plot the chains of the worst quantities, which should overlap without drifting.

        Parameters
        ----------
        worst : int, default 4
            The number of quantities, from the top of `diagnostics`.

        Returns
        -------
        Figure
            A new figure.
        """
        from polybayes.reports.check_plots import plot_traces

        require_count(worst=worst)
        draws = with_background(self.spec, self.idata["posterior"])
        return plot_traces(draws, self.diagnostics.head(worst))

    def plot_loo(self, *, ax: Axes | None = None) -> Figure:
        """Plot the respondents' Pareto k. Right of the dashed line, LOO is unreliable for them.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.check_plots import plot_loo

        return plot_loo(self._loo.pareto_k, self._loo.counts, self._loo.good_k, ax)

    def plot_prior_sensitivity(self, *, ax: Axes | None = None) -> Figure:
        """Plot how far each quantity follows the prior, against how far it follows the data.

        Diamonds, above both the grey band and the diagonal, follow the prior more.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.check_plots import plot_sensitivity

        return plot_sensitivity(self.prior_sensitivity(), THRESHOLD, ax)

    def _require_common_population(self, what: str) -> None:
        if self.idata["posterior"].attrs.get("by_respondent"):
            raise InputError(
                f"{what} needs each respondent's own class probabilities, of which these draws "
                "hold the mean; use pm.compute_log_likelihood and ArviZ on your own draws."
            )

    def _facts(self) -> dict[str, str]:
        lines, attrs = self.model.description(), self.idata["posterior"].attrs
        how = {"nuts": "NUTS", "own": "your own run of PyMC"}.get(self.sampler)
        if self.sampler == "own":
            lines = {k: v for k, v in lines.items() if not k.startswith("Prior")}
            lines["Priors"] = "those of your PyMC model"
        how = how or f"Gibbs sampler, {number(attrs['sweeps'], 'sweep')} per draw"
        return lines | {"Posterior": f"{how}, {self.n_respondents:,} respondents"}

    def _run(self) -> Run:
        from polybayes.results.review.sampling import Sampling

        posterior = self.idata["posterior"]
        return Sampling(
            self._fit,
            posterior,
            self._checked,
            self.modes(),
            lambda: self._loo,
            self.prior_sensitivity,
        )

    def _record(self, with_data: bool) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
        from polybayes.results.export import without_respondents

        nodes = {name: node.to_dataset() for name, node in self.idata.children.items()}
        if self.has_data and not with_data:
            nodes = without_respondents(nodes, self._fit)
        return {"diagnostics": self.diagnostics}, nodes

    @classmethod
    def _from_record(
        cls, model: FittedModel, responses: Data, record: dict[str, Any], tree: xr.DataTree
    ) -> Self:
        from polybayes.storage import OWN_NODE

        idata = tree.drop_nodes(OWN_NODE)
        idata.attrs = {}
        checked = Convergence.from_table(record["diagnostics"], idata)
        return cls(model, responses, record["seed"], idata, checked)
