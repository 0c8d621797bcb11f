"""Chains that sit in different modes: which belong together, and how much each mode weighs.

The weights are those of stacking (Yao, Vehtari & Gelman, 2022): the mixture of the modes that
best predicts a respondent who is left out.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted, blocks_for, probs_for

if TYPE_CHECKING:
    import xarray as xr

_APART = 1.0  # sds of their difference, by which two chains' means must differ in some quantity
_DRAWS = 600  # in all, from which the predictions are made


def modes_of(values: Floats) -> Ints:
    """By chain, its mode's number, given (quantity, chain, draw)."""
    from scipy.sparse.csgraph import connected_components

    means, variances = values.mean(axis=2), values.var(axis=2)
    gaps = (means[:, :, None] - means[:, None]) ** 2
    apart = gaps > _APART**2 * (variances[:, :, None] + variances[:, None]) + 1e-12
    return connected_components(~apart.any(axis=0))[1]


def stacked(
    spec: Specification,
    patterns: Fitted,
    class_probs: Floats,
    item_probs: Floats,
    modes: Ints,
    conditional: Floats | None = None,
) -> Floats:
    """By chain, its weight, given probabilities by (chain, draw). A mode's chains weigh alike."""
    blocks, (n_chains, n_draws) = blocks_for(spec, patterns), class_probs.shape[:2]
    own = class_probs[..., :0] if conditional is None else conditional
    spacing, predictive = max(1, n_chains * n_draws // _DRAWS), []
    for mode in range(modes.max() + 1):
        chosen = [(c, n) for c in np.flatnonzero(modes == mode) for n in range(0, n_draws, spacing)]
        draws = (
            spec.parameters(probs_for(spec, patterns, class_probs[at], own[at]), item_probs[at])
            for at in chosen
        )
        logliks = np.array([log_likelihoods(blocks, draw) for draw in draws])
        # LOO to second order, which unlike importance sampling is stable on so few draws.
        predictive.append(logliks.mean(axis=0) - logliks.var(axis=0) / 2)
    weights = stacking_weights(np.array(predictive), patterns.counts)
    return (weights / np.bincount(modes))[modes]


def stacking_weights(log_predictive: Floats, counts: Floats) -> Floats:
    """The best mixture of (mode, pattern), by EM.

    One imaginary respondent for each mode keeps modes that predict alike from trading places.
    """
    predictive = np.exp(log_predictive - log_predictive.max(axis=0))
    weights = np.full(len(predictive), 1 / len(predictive))
    for _ in range(20_000):
        people = 1 + weights * (predictive @ (counts / (weights @ predictive)))
        before, weights = weights, people / people.sum()
        if np.abs(weights - before).max() < 1e-8:
            break
    return weights


def resampled(weights: Floats, n_draws: int, size: int) -> Ints:
    """Positions among (chain, draw), flattened, that hold each chain by its weight."""
    running = np.repeat(weights / weights.sum() / n_draws, n_draws).cumsum()
    return np.searchsorted(running, (np.arange(size) + 0.5) / size)


def mode_table(idata: xr.DataTree) -> pd.DataFrame:
    """See `Posterior.modes`."""
    posterior, n_chains = idata["posterior"], idata["posterior"].sizes["chain"]
    by_chain = pd.DataFrame({"mode": 1, "weight": 1 / n_chains}, range(n_chains))
    if "modes" in idata.children:
        by_chain = idata["modes"].dataset.to_dataframe().reset_index(drop=True)
    table = by_chain.groupby("mode")["weight"].agg(chains="size", weight="sum")
    if "prevalence" in posterior:
        means = posterior["prevalence"].mean("draw").to_pandas().reset_index(drop=True)
        table = pd.concat([table, means.groupby(by_chain["mode"]).mean()], axis=1)
    return table.iloc[np.argsort(-table.iloc[:, 1].to_numpy(), kind="stable")]
