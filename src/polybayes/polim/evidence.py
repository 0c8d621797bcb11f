"""Encompassing-prior Bayes factors of the row conditions: posterior odds over prior odds."""

import math
from functools import cache

import numpy as np
from scipy.special import betainc, betaincinv, gammainc, gammaincinv

from polybayes.arrays import Bools, Floats
from polybayes.bayes_factors.findings import INCONCLUSIVE, judge
from polybayes.polim.conditions import likelier

COLUMNS = ["posterior", "prior", "ln_bf", "mcse", "method", "verdict"]
STRONG = 3.0  # on the log scale, as for the monotonicity tests
_SAMPLES, _FEWEST_HITS = 20_000, 5


class PriorMass:
    """The probability of a row condition under a Dirichlet prior. Equal rows are computed once."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._sampled = rng, cache(self._sample)

    def __call__(
        self, condition: str, shapes: Floats, distances: Floats, level: int
    ) -> tuple[float, float]:
        """The probability, and the variance of its logarithm's estimate."""
        if condition == "overall_error" or len(shapes) == 2:
            return float(betainc(shapes.sum() - shapes[level], shapes[level], 0.5)), 0.0
        return self._sampled(tuple(shapes), likelier(condition, distances, level).tobytes())

    def _sample(self, shapes: tuple[float, ...], order: bytes) -> tuple[float, float]:
        """A Dirichlet has the order of independent Gammas.

        Each is drawn below those that must exceed it, and the draw weighed by the chance of
        that. Unlike counting, this reaches the tiny probabilities of long rows.
        """
        above = np.frombuffer(order, bool).reshape(len(shapes), -1)
        values, weights = np.empty((len(shapes), _SAMPLES)), np.ones(_SAMPLES)
        for k in np.argsort(above.sum(axis=0)):
            chance = gammainc(shapes[k], values[above[:, k]].min(axis=0, initial=np.inf))
            weights *= chance
            if above[k].any():
                values[k] = gammaincinv(shapes[k], chance * self._rng.random(_SAMPLES))
        return float(weights.mean()), float(weights.var() / weights.mean() ** 2 / _SAMPLES)


def bayes_factor(
    holds: Bools, ess: float, prior: float, prior_variance: float
) -> tuple[float, float, float, float, str, str]:
    """`COLUMNS`, given in which draws (chain, draw) a condition holds.

    Where too few draws fall on one side, the result is a 95% bound. It treats the chains as
    ``ess`` independent draws, which is the least effective size of the parameters concerned.
    """
    from arviz_stats.base import array_stats

    share = float(holds.mean())
    rarer, side = min(share, 1 - share), 1 if share > 0.5 else -1
    if not 0 < prior < 1:
        return share, prior, math.nan, math.nan, "untestable", INCONCLUSIVE
    if rarer * holds.size < _FEWEST_HITS:
        most = betaincinv(rarer * ess + 1, (1 - rarer) * ess, 0.95)  # Clopper and Pearson
        ln_bf, mcse = -side * _log_odds(most) - _log_odds(prior), math.nan
        method = "lower bound" if side > 0 else "upper bound"
    else:
        effective = min(float(array_stats.ess(holds.astype(float), method="mean")), holds.size)
        variance = 1 / (effective * share * (1 - share)) + prior_variance / (1 - prior) ** 2
        ln_bf, mcse, method = _log_odds(share) - _log_odds(prior), math.sqrt(variance), "sampled"
    return share, prior, ln_bf, mcse, method, judge(ln_bf, method, STRONG)


def _log_odds(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)
