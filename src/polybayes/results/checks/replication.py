"""Posterior predictive p-values of any discrepancy (Gelman, Meng & Stern, 1996)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polybayes.arrays import Floats
from polybayes.inputs.responses import Patterns
from polybayes.results.fit import Fit
from polybayes.results.predictive import replicated_patterns

type Discrepancy = Callable[[Patterns, Floats, Floats], Floats]


def predictive_p(fit: Fit[Any], discrepancy: Discrepancy) -> Any:
    """The share of draws whose replicated data are further from them than the real data are."""
    real, rng = fit.responses.patterns, np.random.default_rng(fit.checks_seed)
    count = int(np.clip(2e7 // real.ranks.size, 40, 200))
    further = [
        discrepancy(replicated_patterns(fit, rng, draw), *draw) >= discrepancy(real, *draw)
        for draw in zip(*fit.draws(count), strict=True)
    ]
    return np.mean(further, axis=0)
