"""Prior sensitivity by power-scaling (Kallioinen et al., 2024)."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError
from polybayes.inference.convergence import monitored
from polybayes.inference.draws import conditional_in
from polybayes.latent.specification import Specification
from polybayes.latent.state import variable_dims
from polybayes.measurement.tables import Measurement
from polybayes.population.base import Population

if TYPE_CHECKING:
    import xarray as xr

THRESHOLD = 0.05
_POWERS = (0.99, 1.01)
_CHUNK = 16  # quantities at a time, whose draws stay in the processor's cache
_TAIL = 0.05  # the quantile at which the weights' effective sample size is taken


def log_prior(spec: Specification, idata: xr.DataTree) -> Floats:
    """(chain, draw), up to a constant: the priors that a user chooses.

    The population and the measurement give their own, if the draws hold their variables. Those
    of a user's variables come from the ``log_prior`` group.
    """
    posterior, dims = idata["posterior"].dataset, variable_dims(spec)
    values = {str(name): variable.values for name, variable in posterior.items()}
    density, ours = np.zeros(values["item_probs"].shape[:2]), {"item_probs", "prevalence"}
    ours |= (
        {"subgroup_probs", "baseline_probs", "coefficients"} if spec.population.columns else set()
    )
    parts: dict[Population | Measurement, list[str]] = {
        spec.population: ["class_probs"],
        spec.measurement: list(spec.measurement.dims()),
    }
    for part, names in parts.items():
        names += [variable.name for variable in part.smooth.variables]
        if all(name in values and list(posterior[name].dims[2:]) == dims[name] for name in names):
            density, ours = density + part.log_prior(values), ours | set(names)
    if ours.issuperset(values):
        return density
    if "log_prior" not in idata.children:
        raise InputError("Run pm.stats.compute_log_prior on your draws before model.posterior.")
    terms = (term for name, term in idata["log_prior"].dataset.items() if name not in ours)
    return density + sum(term.sum(term.dims[2:]).values for term in terms)


def sensitivity(
    spec: Specification, posterior: xr.Dataset, prior: Floats, likelihood: Floats
) -> pd.DataFrame:
    """How far each monitored quantity moves when the log prior or log-likelihood is scaled."""
    from arviz_stats.base import array_stats
    from scipy.special import softmax

    values, table = monitored(
        spec,
        posterior["class_probs"].values,
        posterior["item_probs"].values,
        conditional_in(spec, posterior),
    )
    for name, density in (("prior", prior), ("likelihood", likelihood)):
        table[name] = 0.0
        if np.ptp(density) > 0:
            scaled = (
                array_stats.power_scale_lw(density, power, (0, 1), _TAIL)[0] for power in _POWERS
            )
            weights = [softmax(log_weights.ravel()) for log_weights in scaled]
            chunks = np.array_split(values.reshape(len(values), -1), len(values) // _CHUNK + 1)
            table[name] = np.concatenate([_shifts(chunk, weights) for chunk in chunks])
    informed = np.where(
        table["likelihood"] > THRESHOLD, "prior and data conflict", "prior dominates"
    )
    table["diagnosis"] = np.where(table["prior"] > THRESHOLD, informed, "")
    return table.sort_values("prior", ascending=False, ignore_index=True)


def _shifts(draws: Floats, weights: list[Floats]) -> Floats:
    """ArviZ's `psense` of (quantity, draw), which here sorts each quantity once.

    It is the cumulative Jensen-Shannon distance that the weights cause, for a doubled power.
    """
    order = np.argsort(draws, axis=1)
    widths = np.diff(np.take_along_axis(draws, order, axis=1), axis=1)
    plain, shifts = np.arange(1, draws.shape[1]) / draws.shape[1], []
    for power, own in zip(_POWERS, weights, strict=True):
        weighted = own[order].cumsum(axis=1)[:, :-1].clip(1e-15, 1 - 1e-15)
        both_ways = _distance(plain, weighted, widths), _distance(1 - plain, 1 - weighted, widths)
        shifts.append(np.maximum(*both_ways) / abs(np.log2(power)))
    return np.mean(shifts, axis=0)


def _distance(p: Floats, q: Floats, widths: Floats) -> Floats:
    middle = (p + q) / 2
    divergence = np.vecdot(widths, p * np.log2(p / middle) + q * np.log2(q / middle))
    return np.sqrt(np.maximum(divergence, 0) / (2 * np.vecdot(widths, middle) + 1e-300))
