"""Leave-one-respondent-out cross-validation by Pareto-smoothed importance sampling.

ArviZ takes no counts, so it smooths each distinct pattern and the sums are made here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError
from polybayes.results.fit import Fit

_CHUNK = 12_000_000  # entries in the largest table of patterns by draws


@dataclass(frozen=True, eq=False)
class Loo:
    """The arrays are by pattern, and ``p`` is the effective number of parameters."""

    counts: Floats
    elpd_i: Floats
    pareto_k: Floats
    p: float
    n_draws: int

    @property
    def elpd(self) -> float:
        """The expected log predictive density of all respondents."""
        return float(self.counts @ self.elpd_i)

    @property
    def se(self) -> float:
        """Its standard error."""
        return _error_of_sum(self.elpd_i, self.counts)

    @property
    def good_k(self) -> float:
        """The largest Pareto k that so many draws can bear."""
        return min(1 - 1 / np.log10(self.n_draws), 0.7)

    @property
    def n_unreliable(self) -> int:
        """The respondents whose k is larger."""
        return int(self.counts[~(self.pareto_k <= self.good_k)].sum())


def psis_loo(fit: Fit[Any], effective_draws: float) -> Loo:
    """Smooth the importance weights once for each distinct pattern."""
    from arviz_stats.base import array_stats

    n_draws = len(fit.draws()[0])
    if n_draws < 50:
        raise InputError("LOO needs at least 50 draws.")
    ranks, counts = fit.patterns[:2]
    r_eff = min(effective_draws / n_draws, 1.0)
    elpd, lppd, pareto_k = np.zeros((3, len(ranks)))
    for chunk in np.array_split(np.arange(len(ranks)), len(ranks) * n_draws // _CHUNK + 1):
        logliks = np.fromiter(
            fit.pattern_logliks(fit.patterns, chunk), (float, (len(chunk),)), n_draws
        )
        for n, loglik in zip(chunk, logliks.T, strict=True):
            top = loglik.max()
            likelihood = np.exp(loglik - top)
            elpd[n] = lppd[n] = top + np.log(likelihood.mean())
            if likelihood.min() < 1 - 1e-9:  # a row without answers has nothing to smooth
                log_weights, pareto_k[n] = array_stats.psislw(loglik, r_eff=r_eff)
                elpd[n] = top + np.log(np.exp(log_weights) @ likelihood)
    return Loo(counts, elpd, pareto_k, float(counts @ (lppd - elpd)), n_draws)


def compare_loo(loos: Mapping[str, Loo]) -> pd.DataFrame:
    """The table of ``az.compare``, for models of the same patterns."""
    from scipy.special import ndtr

    ranked = dict(sorted(loos.items(), key=lambda named: -named[1].elpd))
    best, rows = next(iter(ranked.values())), []
    for rank, loo in enumerate(ranked.values()):
        gap, error = loo.elpd - best.elpd, _error_of_sum(loo.elpd_i - best.elpd_i, best.counts)
        doubt = "N < 100" if best.counts.sum() < 100 else "|elpd_diff| < 4" if gap > -4 else ""
        row = {
            "rank": rank,
            "elpd_diff": gap,
            "dse": error,
            "p_worse": ndtr(-gap / (error + 1e-12)) if gap else np.nan,
            "diag_diff": doubt if gap else "",
            "diag_elpd": f"{loo.n_unreliable} k̂ > {loo.good_k:.2f}" if loo.n_unreliable else "",
        }
        rows.append(row | {"p": loo.p, "elpd": loo.elpd, "se": loo.se})
    elpd = np.column_stack([loo.elpd_i for loo in ranked.values()])
    return pd.DataFrame(rows, list(ranked)).assign(weight=_stacking_weights(elpd, best.counts))


def _error_of_sum(values: Floats, counts: Floats) -> float:
    n = float(counts.sum())
    squares = counts @ (values - np.average(values, weights=counts)) ** 2
    return float(np.sqrt(squares * n / max(n - 1, 1)))


def _stacking_weights(elpd: Floats, counts: Floats) -> Floats:
    """The mixture of the models, given as pattern x model, that predicts best."""
    from scipy.optimize import LinearConstraint, minimize

    densities, shares = np.exp(elpd - elpd.max(axis=1, keepdims=True)), counts / counts.sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixture = densities @ weights + 1e-300
        return -float(shares @ np.log(mixture)), -(shares / mixture) @ densities

    ones = np.ones(elpd.shape[1])
    simplex = {"bounds": [(0, 1)] * len(ones), "constraints": LinearConstraint(ones, 1, 1)}
    return minimize(loss, ones / len(ones), jac=True, tol=1e-12, **simplex).x
