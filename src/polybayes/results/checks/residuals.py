"""Absolute fit from the correlations of item pairs (Eq. 15 to 18)."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.display import Described
from polybayes.errors import require_probability
from polybayes.latent.specification import Specification
from polybayes.limits import require_within
from polybayes.results.checks.correlations import (
    Observed,
    expected_correlations,
    observed_in,
)
from polybayes.results.fit import Fit
from polybayes.results.samples.subgroups import require_same_people_throughout

MOST_COLUMNS = 6000  # items times categories: the side of the table of all pairs


@dataclass(frozen=True, eq=False, repr=False)
class Residuals(Described):
    """Observed against fitted correlations, with the Bonferroni test of the largest residual.

    Attributes
    ----------
    pairs : DataFrame
        By ``item`` and ``other``: the ``n`` who answered both; the ``observed`` and ``expected``
        correlation; the model-based standard error ``se``; ``z``, their difference over that
        error, corrected for skewness; ``paper_z`` (Eq. 15, 16); the Bonferroni-adjusted
        ``p_value`` of ``z``; and ``misfit``.
    items : DataFrame
        By item: ``sr`` (Eq. 17), its largest absolute z ``max_z``, and its ``misfits`` among its
        ``pairs``.
    skipped : DataFrame
        The pairs that have no correlation to test, with their ``n`` and the ``reason``.
    alpha : float
        The level of the test.
    critical_z : float
        The two-sided normal quantile of ``alpha`` over the number of pairs.
    """

    pairs: pd.DataFrame
    items: pd.DataFrame
    skipped: pd.DataFrame
    alpha: float
    critical_z: float

    @property
    def sr(self) -> float:
        """The root mean square of z over all pairs (Eq. 18)."""
        return float((self.pairs["z"] ** 2).mean() ** 0.5)

    @property
    def srmsr(self) -> float:
        """The root mean square of observed less expected correlations."""
        return float(((self.pairs["observed"] - self.pairs["expected"]) ** 2).mean() ** 0.5)

    @property
    def max_z(self) -> float:
        """The largest absolute z."""
        return float(self.pairs["z"].abs().max())

    @property
    def max_paper_z(self) -> float:
        """The largest absolute z by the paper's standard error."""
        return float(self.pairs["paper_z"].abs().max())

    @property
    def rejected(self) -> bool:
        """Whether the test rejects the model."""
        return self.max_z > self.critical_z

    @property
    def hit_item(self) -> str | None:
        """The item with the largest sr, which is the likeliest to be misspecified."""
        return str(self.items["sr"].idxmax()) if len(self.pairs) else None

    @cached_property
    def verdict(self) -> str:
        """The outcome of the test, in a sentence."""
        if self.pairs.empty:
            return "No pair of items has a correlation to test."
        level, n = f"at the {100 * self.alpha:g}% level", len(self.pairs)
        largest = f"largest z {self.max_z:.2f}, critical value {self.critical_z:.2f}"
        if not self.rejected:
            return f"The correlations of item pairs show no misfit {level} ({largest})."
        return (
            f"The model misses the correlation of {self.pairs['misfit'].sum():,} of {n:,} item "
            f"pairs {level} ({largest}); look first at item '{self.hit_item}'."
        )

    def description(self) -> dict[str, str]:
        """The test and its summaries, line by line."""
        lines = {"Test": self.verdict}
        if len(self.pairs):
            lines["Size"] = f"sr {self.sr:.2f}, SRMSR {self.srmsr:.4f}"
            lines["Hit item"] = f"{self.hit_item}, sr {self.items['sr'].max():.2f}"
            lines["Paper's z"] = f"largest {self.max_paper_z:.2f}"
        if len(self.skipped):
            lines["Skipped"] = f"{len(self.skipped):,} of the pairs, listed in .skipped"
        return lines


def residuals(fit: Fit[Any], alpha: float) -> Residuals:
    """See `GPDMResult.residuals`."""
    require_probability(alpha=alpha)
    spec = fit.spec
    size = len(spec.items) * spec.is_cell.shape[1]
    require_within(size, MOST_COLUMNS, "items times categories", "The residual test")
    require_same_people_throughout(fit, "The residual test")
    observed = observed_in(fit.responses)
    return residuals_of(spec, observed, *fit.draws(200), alpha)


def residuals_of(
    spec: Specification, observed: Observed, class_probs: Floats, item_probs: Floats, alpha: float
) -> Residuals:
    """The residuals of (draw, class) and (draw, cell) probabilities."""
    from scipy.special import ndtr

    names, ends = pd.Index(spec.names, name="item"), np.array(np.triu_indices(len(spec.items), 1))
    index = pd.MultiIndex(levels=[names, names], codes=ends, names=["item", "other"])
    reasons = {
        "nobody answered both": observed.n == 0,
        "fewer than 4 answered both": observed.n < 4,
        "one is constant among those who answered both": np.isnan(observed.correlation),
    }
    reason = np.select(list(reasons.values()), range(len(reasons)), -1)
    kept = reason < 0
    skipped = {"n": observed.n[~kept], "reason": np.array(list(reasons))[reason[~kept]]}

    n, r = observed.n[kept], observed.correlation[kept]
    rho, sd, skewness = (a[kept] for a in expected_correlations(spec, class_probs, item_probs))
    worth = n if observed.worth is None else observed.worth[kept]
    se = np.maximum(sd / np.sqrt(worth), np.broadcast_to(observed.design_sd, kept.shape)[kept])
    z = _unskewed((r - rho) / se, skewness / np.sqrt(worth))
    fisher = np.arctanh(np.clip([r, rho], -1 + 1e-12, 1 - 1e-12))
    critical = -NormalDist().inv_cdf(alpha / 2 / max(len(z), 1))
    pairs = {
        "n": n,
        "observed": r,
        "expected": rho,
        "se": se,
        "z": z,
        "paper_z": (fisher[0] - fisher[1]) * np.sqrt((n - 3) / n) * sd / se,
        "p_value": np.minimum(2 * len(z) * ndtr(-np.abs(z)), 1.0),
        "misfit": np.abs(z) > critical,
    }

    item, size = ends[:, kept].ravel(), np.tile(np.abs(z), 2)
    count, largest = np.bincount(item, minlength=len(names)), np.full(len(names), np.nan)
    np.fmax.at(largest, item, size)
    items = {
        "sr": np.sqrt(np.bincount(item, size**2, len(names)) / np.where(count, count, np.nan)),
        "max_z": largest,
        "misfits": np.bincount(item[size > critical], minlength=len(names)),
        "pairs": count,
    }
    tables = (pairs, index[kept]), (items, names), (skipped, index[~kept])
    by_pair, by_item, left_out = (pd.DataFrame(*table) for table in tables)
    return Residuals(by_pair, by_item, left_out, alpha, critical)


def _unskewed(z: Floats, skewness: Floats) -> Floats:
    """In the long tail, the root deviance of a Poisson count with the same z and skewness.

    The correlation of two rare answers rests on the few who gave both. That count is far from
    normal, and the Bonferroni test looks far out in its tail.
    """
    u = np.maximum(z * skewness, 1e-6)
    return z * np.sqrt(2 * ((1 + u) * np.log1p(u) - u)) / u
