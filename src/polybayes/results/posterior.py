"""Posterior draws, and the checks that follow from them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError, require_probability
from polybayes.inference.convergence import Convergence
from polybayes.inputs.responses import Responses
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.limits import MAX_DRAW_BYTES, require_within
from polybayes.results.loo import pattern_logliks, psis_loo
from polybayes.results.result import FittedModel, Quantity, Result, spread_of, summary_table
from polybayes.results.sensitivity import log_prior, sensitivity

if TYPE_CHECKING:
    import xarray as xr


class Posterior(Result):
    """Draws from a model's posterior. Tables give posterior means, sds and credible intervals.

    Attributes
    ----------
    idata : xarray.DataTree
        The draws, for ArviZ: ``class_probs``, ``item_probs``, a GPDM's ``prevalence``, and the
        free variables of the model that ``to_pymc`` builds.
    diagnostics : DataFrame
        R-hat and bulk ESS of the item probabilities, prevalences and classes above 1%, worst first.
    """

    def __init__(
        self,
        model: FittedModel,
        responses: Responses,
        seed: int | None,
        idata: "xr.DataTree",
        checked: Convergence | None = None,
    ) -> None:
        super().__init__(model, responses, seed)
        self.idata = idata
        checked = checked or Convergence.of(self.spec, idata)
        self.diagnostics = checked.table
        self.converged, self.convergence = checked.converged, str(checked)

    @property
    def sampler(self) -> str:
        """ "gibbs", "nuts", or "own" for draws that came back through ``model.posterior``."""
        return str(self.idata["posterior"].attrs["sampler"])

    def description(self) -> dict[str, str]:
        """The model and the run, line by line."""
        lines, attrs = self.model.description(), self.idata["posterior"].attrs
        how = {"nuts": "NUTS", "own": "your own run of PyMC"}.get(self.sampler)
        if self.sampler == "own":
            lines = {k: v for k, v in lines.items() if not k.startswith("Prior")}
            lines["Priors"] = "those of your PyMC model"
        how = (
            how
            or f"Gibbs sampler, {attrs['sweeps']} sweep{'s' * int(attrs['sweeps'] > 1)} per draw"
        )
        run = f"{how}, {self.n_respondents:,} respondents"
        checks = {"Convergence": self.convergence}
        if self.sampler != "own":  # the check knows only the package's own parameters
            checks["Identifiability"] = self.identification
        return lines | {"Posterior": run} | checks

    def parameter_draws(self, most: int | None = None) -> tuple[Floats, Floats]:
        """Probabilities as (draw, class) and (draw, cell), evenly thinned to ``most`` draws."""
        classes, cells = (
            self.idata["posterior"][name].values for name in ("class_probs", "item_probs")
        )
        classes, cells = classes.reshape(-1, classes.shape[-1]), cells.reshape(-1, cells.shape[-1])
        if most is None or most >= len(classes):
            return classes, cells
        kept = np.arange(most) * len(classes) // most
        return classes[kept], cells[kept]

    def summarize(
        self, quantity: Quantity, index: pd.Index, prob: float = 0.95, probability: bool = False
    ) -> pd.DataFrame:
        """Posterior mean, sd and interval of a function; see `Result.summarize`."""
        require_probability(prob=prob)
        draws = quantity(*self.parameter_draws())
        return summary_table(index, draws.mean(axis=0), *spread_of(draws, prob))

    def loo(self) -> Any:
        """PSIS-LOO, leaving out one respondent at a time, as ArviZ's `ELPDData`.

        ``elpd_i`` and ``pareto_k`` are by respondent. No table of respondents by draws is kept.
        """
        return self._loo

    @cached_property
    def _loo(self) -> Any:
        draws = self.parameter_draws()
        if len(draws[0]) < 50:
            raise InputError("LOO needs at least 50 draws.")
        r_eff = min(self.diagnostics["ess_bulk"].mean() / len(draws[0]), 1.0)
        return psis_loo(self.spec, self.responses, *draws, r_eff)

    def add_log_likelihood(self) -> "xr.DataTree":
        """Add the ``log_likelihood`` group, by draw and respondent, to `idata` and return that.

        ArviZ's own model checks need it; `loo` does not.
        """
        import xarray as xr

        responses, draws = self.responses, self.parameter_draws()
        size = 8 * len(draws[0]) * self.n_respondents // 2**20
        require_within(size, MAX_DRAW_BYTES // 2**20, "MB", "The log-likelihood", "use loo()")
        logliks = pattern_logliks(self.spec, responses.patterns.ranks, *draws)
        person, posterior = (
            np.repeat(responses.patterns.inverse, responses.counts),
            self.idata["posterior"],
        )
        values = logliks[:, person].reshape(posterior.sizes["chain"], -1, len(person))
        coords = {name: posterior[name].values for name in ("chain", "draw")}
        variables = {"responses": (("chain", "draw", "respondent"), values)}
        self.idata["log_likelihood"] = xr.Dataset(variables, coords)
        return self.idata

    def prior_sensitivity(self) -> pd.DataFrame:
        """How much each monitored quantity depends on the prior and on the likelihood.

        Both are raised to powers just off one, by ArviZ's importance sampling. A ``prior`` value
        above 0.05 gets a ``diagnosis``: the prior dominates if the ``likelihood`` value is below
        0.05, and otherwise prior and data may conflict. Most sensitive first. No power of a flat
        prior differs from it, so this check cannot see what ``Prior(classes=1)`` does.
        """
        posterior = self.idata["posterior"].dataset
        if self.sampler != "own":
            prior = log_prior(self.spec, posterior)
        elif "log_prior" in self.idata.children:
            terms = self.idata["log_prior"].dataset.values()
            prior = np.sum([term.sum(term.dims[2:]) for term in terms], axis=0)
        else:
            raise InputError("Run pm.stats.compute_log_prior on your draws before model.posterior.")
        ranks, counts, _ = self.responses.patterns
        blocks, draws = self.spec.blocks(ranks), zip(*self.parameter_draws(), strict=True)
        likelihood = [counts @ log_likelihoods(blocks, self.spec.parameters(*d)) for d in draws]
        return sensitivity(self.spec, posterior, prior, np.reshape(likelihood, prior.shape))
