"""Prior sensitivity by power-scaling (Kallioinen et al., 2024)."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.inference.convergence import monitored
from polybayes.latent.specification import Specification

if TYPE_CHECKING:
    import xarray as xr

THRESHOLD = 0.05
_POWERS = (0.99, 1.01)


def log_prior(spec: Specification, posterior: "xr.Dataset") -> Floats:
    """(chain, draw), up to a constant: the priors that a user chooses.

    With a learned concentration that is its hyperprior, and not the Dirichlet below it. The
    pole of a shape below 1 is left out: any power of it is a far-off prior, or an improper one.
    """
    rows = np.nonzero(spec.is_cell)[0]
    exponents = _exponent(spec.row_prior[spec.is_cell]) * spec.is_free[rows]
    density = np.log(np.maximum(posterior["item_probs"].values, 1e-300)) @ exponents
    if spec.parts:
        shares, (a, b) = posterior["shares"].values, _exponent(spec.share_prior.T)
        density += np.log(shares) @ a + np.log1p(-np.minimum(shares, 1 - 1e-15)) @ b
    if spec.prior.classes is not None:
        return density + np.log(posterior["class_probs"].values) @ _exponent(spec.class_prior)
    (mu, sigma), log = spec.prior.concentration, np.log(posterior["concentration"].values)
    return density - log - ((log - mu) / sigma) ** 2 / 2


def _exponent(shape: Floats) -> Floats:
    return np.maximum(shape - 1, 0)


def sensitivity(
    spec: Specification, posterior: "xr.Dataset", prior: Floats, likelihood: Floats
) -> pd.DataFrame:
    """How far each monitored quantity moves when the log prior or log-likelihood is scaled."""
    from arviz_stats.base import array_stats

    values, table = monitored(spec, posterior)
    for name, density in (("prior", prior), ("likelihood", likelihood)):
        table[name] = 0.0
        if np.ptp(density) > 0:
            scaled = (array_stats.power_scale_lw(density, power, axis=(0, 1)) for power in _POWERS)
            low, high = (np.exp(w) / np.exp(w).sum() for w in scaled)
            table[name] = np.array(
                [float(array_stats.power_scale_sense(v, low, high, *_POWERS)) for v in values],
                float,
            )
    informed = np.where(
        table["likelihood"] > THRESHOLD, "prior and data conflict", "prior dominates"
    )
    table["diagnosis"] = np.where(table["prior"] > THRESHOLD, informed, "")
    return table.sort_values("prior", ascending=False, ignore_index=True)
