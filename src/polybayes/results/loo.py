"""Leave-one-respondent-out cross-validation by Pareto-smoothed importance sampling."""

from typing import Any

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Responses
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.specification import Specification

_CHUNK = 12_000_000  # entries in the largest table of patterns by draws


def pattern_logliks(
    spec: Specification, ranks: Ints, class_probs: Floats, item_probs: Floats
) -> Floats:
    """Draw x pattern: ln P(pattern)."""
    blocks, out = spec.blocks(ranks), np.empty((len(class_probs), len(ranks)))
    for i, draw in enumerate(zip(class_probs, item_probs, strict=True)):
        out[i] = log_likelihoods(blocks, spec.parameters(*draw))
    return out


def psis_loo(
    spec: Specification, responses: Responses, class_probs: Floats, item_probs: Floats, r_eff: float
) -> Any:
    """ArviZ's `ELPDData`, computed once per distinct pattern and spread over the respondents."""
    import xarray as xr
    from arviz_stats.base import array_stats
    from arviz_stats.utils import ELPDDataLOO

    ranks, _, inverse = responses.patterns
    n_draws = len(class_probs)
    elpd, lppd, pareto_k = np.zeros((3, len(ranks)))
    for chunk in np.array_split(np.arange(len(ranks)), len(ranks) * n_draws // _CHUNK + 1):
        logliks = pattern_logliks(spec, ranks[chunk], class_probs, item_probs)
        for n, loglik in zip(chunk, logliks.T, strict=True):
            top = loglik.max()
            likelihood = np.exp(loglik - top)
            elpd[n] = lppd[n] = top + np.log(likelihood.mean())
            if likelihood.min() < 1 - 1e-9:  # a row without answers has nothing to smooth
                log_weights, pareto_k[n] = array_stats.psislw(loglik, r_eff=r_eff)
                elpd[n] = top + np.log(np.exp(log_weights) @ likelihood)
    person = np.repeat(inverse, responses.counts)
    ids = responses.index.repeat(responses.counts)
    coords = {"respondent": ids.to_numpy() if ids.is_unique else np.arange(len(ids))}
    good_k = min(1 - 1 / np.log10(n_draws), 0.7)
    return ELPDDataLOO(
        elpd=float(elpd[person].sum()),
        se=float(np.sqrt(len(person) * elpd[person].var())),
        p=float((lppd - elpd)[person].sum()),
        n_samples=n_draws,
        n_data_points=len(person),
        scale="log",
        warning=bool((pareto_k > good_k).any()),
        good_k=good_k,
        elpd_i=xr.DataArray(elpd[person], coords, name="responses"),
        pareto_k=xr.DataArray(pareto_k[person], coords, name="responses"),
    )
