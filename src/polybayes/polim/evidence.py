"""Encompassing-prior Bayes factors of the row conditions: posterior odds over prior odds."""

import math
from functools import cache, lru_cache

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.special import betainc, betaincinv, gammainc, gammaincinv, ndtr

from polybayes.arrays import Bools, Floats
from polybayes.bayes_factors.findings import INCONCLUSIVE, judge
from polybayes.errors import InputError, require_choice
from polybayes.polim.conditions import ROW_CONDITIONS, Metric, distances_by_item, likelier
from polybayes.polim.design import Design
from polybayes.polim.tables import item_margins
from polybayes.results.fit import Fit

COLUMNS = ["posterior", "prior", "ln_bf", "mcse", "method", "verdict"]
STRONG = 3.0  # on the log scale, as for the monotonicity tests
_FEWEST_HITS = 5


def condition_bayes_factors(fit: Fit[Design], chains: int, metric: Metric, by: str) -> pd.DataFrame:
    """See `PoLIMPosterior.condition_bayes_factors`."""
    require_choice("by", by, ("item", "level"))
    if fit.model.monotone:
        raise InputError("These Bayes factors need a posterior sampled with `monotone=False`.")
    if fit.sample.design:
        raise InputError(
            "These Bayes factors cannot honour a sampling design; conditions() gives the "
            "posterior probabilities."
        )
    if fit.users_model:
        raise InputError(
            "These Bayes factors need the prior, which draws from your own PyMC model do not "
            "carry; conditions() gives the posterior probabilities."
        )
    spec, rows = fit.spec, {}
    found = zip(
        spec.items, item_margins(fit, metric), distances_by_item(metric, spec.items), strict=True
    )
    ess = _row_ess(fit, chains)
    for first, (item, margin, distances) in zip(spec.first_row, found, strict=False):
        own = np.arange(len(item.labels))
        for group in own[:, None] if by == "level" else [own]:
            levels = fit.model.row_levels[first + group]
            name = (item.name, item.labels[group[0]]) if by == "level" else (item.name,)
            for k, condition in enumerate(ROW_CONDITIONS):
                pairs = zip(item.prior[group], levels, strict=True)
                prior = math.prod(prior_mass(condition, a, distances, at) for a, at in pairs)
                holds = (margin[:, levels, k] >= 0).all(axis=1).reshape(chains, -1)
                rows[*name, condition] = bayes_factor(holds, ess[first + group].min(), prior)
    names = ["item", "group", "condition"] if by == "level" else ["item", "condition"]
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=names), COLUMNS)


def _row_ess(fit: Fit[Design], chains: int) -> Floats:
    """By row, the least bulk ESS of its probabilities."""
    from arviz_stats.base import array_stats

    draws = fit.draws()[1].reshape(chains, -1, len(fit.spec.cells))
    ess = np.minimum(array_stats.ess(draws, chain_axis=0, draw_axis=1), draws[..., 0].size)
    return np.where(fit.spec.is_cell, fit.spec.to_table(ess), np.inf).min(axis=1)


def prior_mass(condition: str, shapes: Floats, distances: Floats, level: int) -> float:
    """The probability of a row condition under a Dirichlet prior."""
    if condition == "overall_error" or len(shapes) == 2:
        return float(betainc(shapes.sum() - shapes[level], shapes[level], 0.5))
    return _ordered_gammas(tuple(shapes), likelier(condition, distances, level).tobytes())


@lru_cache(maxsize=1024)
def _ordered_gammas(shapes: tuple[float, ...], order: bytes) -> float:
    """A Dirichlet has the order of independent Gammas, whose probability is a nested integral.

    Unlike counting draws, quadrature reaches the tiny probabilities of long rows.
    """
    above = np.frombuffer(order, bool).reshape(len(shapes), -1)
    grid = np.unique(gammaincinv(np.unique(shapes)[:, None], ndtr(np.linspace(-7, 7, 3000))))
    cdf = gammainc(np.array(shapes)[:, None], np.r_[0, grid, np.inf])

    @cache
    def below(members: tuple[int, ...]) -> Floats:
        """P(these are in order, and all below t), summed over which of them is the largest."""
        among = above[np.ix_(members, members)]
        if not among.any():
            return cdf[list(members)].prod(axis=0)
        total = np.zeros(cdf.shape[1])
        for k in np.flatnonzero(~among.any(axis=0)):
            rest = below(members[:k] + members[k + 1 :])
            total += cumulative_trapezoid(rest, cdf[members[k]], initial=0)
        return total

    return float(below(tuple(range(len(shapes))))[-1])


def bayes_factor(
    holds: Bools, ess: float, prior: float
) -> tuple[float, float, float, float, str, str]:
    """`COLUMNS`, given in which draws (chain, draw) a condition holds.

    Where too few draws fall on one side, the result is a 95% bound. It treats the chains as
    ``ess`` independent draws, which is the least effective size of the parameters concerned.
    """
    from arviz_stats.base import array_stats

    posterior = float(holds.mean())
    rarer, side = min(posterior, 1 - posterior), 1 if posterior > 0.5 else -1
    if not 0 < prior < 1:
        return posterior, prior, math.nan, math.nan, "untestable", INCONCLUSIVE
    if rarer * holds.size < _FEWEST_HITS:
        most = betaincinv(rarer * ess + 1, (1 - rarer) * ess, 0.95)  # Clopper and Pearson
        ln_bf, mcse = -side * _log_odds(most) - _log_odds(prior), math.nan
        method = "lower bound" if side > 0 else "upper bound"
    else:
        effective = min(float(array_stats.ess(holds.astype(float), method="mean")), holds.size)
        variance = 1 / (effective * posterior * (1 - posterior))
        ln_bf, mcse, method = (
            _log_odds(posterior) - _log_odds(prior),
            math.sqrt(variance),
            "sampled",
        )
    return posterior, prior, ln_bf, mcse, method, judge(ln_bf, method, STRONG)


def _log_odds(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)
