"""Tests of the whole model: M2 (Maydeu-Olivares & Joe, 2006), RMSEA2, SRMSR and G-squared."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import require_probability
from polybayes.inputs.responses import Patterns
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.latent.specification import Specification
from polybayes.limits import require_within
from polybayes.results.checks.correlations import expected_correlations, observed_correlations
from polybayes.results.checks.margins import Margins
from polybayes.results.checks.replication import predictive_p
from polybayes.results.fit import Fit
from polybayes.results.samples.subgroups import require_same_people_throughout

MOST_ITEMS = 1000
PEOPLE_PER_PATTERN = 5  # on average, for G-squared to follow its chi-squared distribution


class _Limit(NamedTuple):
    margins: int
    work: int  # margins times classes

    def most_for(self, spec: Specification) -> int:
        return min(self.margins, self.work // len(spec.equivalent[0]))


_FULL, _BRIEF = _Limit(6000, 60_000_000), _Limit(1500, 600_000)


def require_testable(fit: Fit[Any], what: str) -> None:
    """Refuse a test that needs a consistent fit to a simple random sample."""
    fit.require_consistent(what)
    fit.responses.require_unweighted(what)
    require_same_people_throughout(fit, what)


def fit_indices(fit: Fit[Any], prob: float, brief: bool = False) -> pd.Series:
    """See `Result.fit_indices`. If ``brief``, refuse what is slow, and replicate no data."""
    from scipy.special import chdtrc

    require_probability(prob=prob)
    require_testable(fit, "M2")
    spec, patterns = fit.spec, fit.responses.patterns
    require_within(len(spec.items), MOST_ITEMS, "items", "M2")
    most, margins = (_BRIEF if brief else _FULL).most_for(spec), Margins(spec, patterns)
    require_within(len(margins), most, "categories and pairs of items", "M2 for this model")
    test = _Test(margins, *fit.means)
    if not test.df and spec.n_categories.max() > 2:
        tables = Margins(spec, patterns, tables=True)
        test = _Test(tables, *fit.means) if len(tables) <= most else test
    indices = dict.fromkeys(("M2", "df", "p", "RMSEA2", "RMSEA2_lower", "RMSEA2_upper"), np.nan)
    indices["df"] = test.df
    if test.df:
        m2 = float(test.discrepancy(patterns, *fit.means))
        excess = [max(m2 - test.df, 0.0), *_noncentrality(m2, test.df, prob)]
        rmsea = np.sqrt(np.array(excess) / (test.df * test.margins.n.mean()))
        indices = dict(zip(indices, [m2, test.df, chdtrc(test.df, m2), *rmsea], strict=True))
    indices["SRMSR"] = _srmsr(fit)
    g2 = _GSquared(spec, patterns)
    value = float(g2.discrepancy(patterns, *fit.means)) if g2.applies else np.nan
    df = g2.df if g2.applies else np.nan
    indices |= {"G2": value, "G2_df": df, "G2_p": chdtrc(df, value)}
    if fit.sampled and not brief:
        indices["predictive_p"] = predictive_p(fit, test.discrepancy) if test.df else np.nan
        indices["G2_predictive_p"] = predictive_p(fit, g2.discrepancy) if g2.applies else np.nan
    return pd.Series(indices, dtype=float, name="fit")


class _Test:
    """The margins' residuals, standardised and less whatever a change of parameters can explain."""

    def __init__(self, margins: Margins, class_probs: Floats, item_probs: Floats) -> None:
        from scipy.linalg import cholesky, qr, solve_triangular

        self.margins, self.df = margins, 0
        if not len(margins):
            return
        covariance = margins.covariance(class_probs, item_probs)
        # A category that nobody chooses has no variance, nor anything to test.
        self._varies = varies = covariance.diagonal() * margins.n > 1e-7
        if not varies.all():
            covariance = covariance[np.ix_(varies, varies)]
        covariance[np.diag_indices_from(covariance)] *= 1 + 1e-7
        self._root = cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
        slopes = margins.jacobian(class_probs, item_probs)[varies]
        slopes = solve_triangular(self._root, slopes, lower=True, check_finite=False)
        lengths = np.linalg.norm(slopes, axis=0)
        moving = lengths > 1e-15
        axes, triangle, _ = qr(slopes[:, moving] / lengths[moving], mode="economic", pivoting=True)
        self._explained = axes[:, np.abs(triangle.diagonal()) > 1e-7]
        self.df = int(varies.sum()) - self._explained.shape[1]

    def discrepancy(self, patterns: Patterns, class_probs: Floats, item_probs: Floats) -> Floats:
        from scipy.linalg import solve_triangular

        gaps = self.margins.observed(patterns) - self.margins.expected(class_probs, item_probs)
        z = solve_triangular(self._root, gaps[self._varies], lower=True, check_finite=False)
        return ((z - self._explained @ (z @ self._explained)) ** 2).sum()


class _GSquared:
    """The likelihood ratio against the table of all patterns, among complete answers."""

    def __init__(self, spec: Specification, patterns: Patterns) -> None:
        possible, answered = math.prod(spec.n_categories.tolist()), patterns.ranks >= 0
        self.spec, self.df = spec, possible - 1 - spec.n_parameters
        is_whole = (answered.all(axis=1) | ~answered.any(axis=1)).all()
        people = int(patterns.counts @ answered.all(axis=1))
        self.applies = is_whole and self.df > 0 and people >= PEOPLE_PER_PATTERN * possible

    def discrepancy(self, patterns: Patterns, class_probs: Floats, item_probs: Floats) -> Floats:
        kept = (patterns.ranks[:, 0] >= 0) & (patterns.counts > 0)
        counts, blocks = patterns.counts[kept], self.spec.blocks(patterns.ranks[kept])
        logliks = log_likelihoods(blocks, self.spec.parameters(class_probs, item_probs))
        return 2 * counts @ (np.log(counts / counts.sum()) - logliks)


def _noncentrality(m2: float, df: int, prob: float) -> list[float]:
    """The interval of the noncentrality under which M2 would be no outlier."""
    from scipy.special import chdtr, chndtrinc

    tails = (1 + prob) / 2, (1 - prob) / 2
    return [float(chndtrinc(m2, df, tail)) if chdtr(df, m2) > tail else 0.0 for tail in tails]


def _srmsr(fit: Fit[Any]) -> float:
    observed = observed_correlations(fit.responses.patterns)
    gaps = observed.correlation - expected_correlations(fit.spec, *fit.draws(200)).correlation
    known = np.isfinite(gaps)
    return (
        float(np.average(gaps[known] ** 2, weights=observed.n[known]) ** 0.5)
        if known.any()
        else np.nan
    )
