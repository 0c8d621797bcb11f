"""The chance that some constraint fails, for fits so near 1 that no plain draw would show it."""

import math

import numpy as np
from scipy.special import logsumexp

from polybayes.arrays import Floats
from polybayes.bayes_factors.hypotheses import Hypothesis, Ratios
from polybayes.bayes_factors.tilting import towards_violation


def is_likely(hypothesis: Hypothesis, rng: np.random.Generator) -> bool:
    """Whether the order holds in most of a few draws from the unconstrained posterior."""
    ratios = Ratios.of(hypothesis)
    gaps = _draw_gaps(ratios, np.repeat(ratios.shapes[:, None], 200, axis=1), rng)
    return bool(np.mean(gaps.min(axis=(1, 2)) >= 0) > 0.5)


def _draw_gaps(ratios: Ratios, shapes: Floats, rng: np.random.Generator) -> Floats:
    gammas = np.maximum(rng.standard_gamma(shapes), np.finfo(float).tiny)
    return np.diff(ratios.ordered(np.log(gammas / gammas.sum(axis=0))), axis=1)


class ViolationSampler:
    """Estimates 1 - fit by importance sampling.

    Each draw picks one constraint and tilts its two groups until it fails about half of the
    time. Weighted against the whole mixture, no draw can exceed the sum of the constraints'
    Chernoff bounds, so the relative error stays small however rare a violation is.
    """

    def __init__(self, hypothesis: Hypothesis) -> None:
        self._ratios = Ratios.of(hypothesis)
        self._tilt, ln_bounds = towards_violation(self._ratios)
        self._ln_total = logsumexp(ln_bounds)
        self._mixture = np.exp(ln_bounds - self._ln_total).ravel()

    def sample(self, chains: int, draws: int, sweeps: int, rng: np.random.Generator) -> Floats:
        """Log weights (chain, draw, 1), each the mean of ``sweeps`` independent draws."""
        size = chains * draws
        rows, total = np.arange(size), np.zeros(size)
        for _ in range(sweeps):
            picked = rng.choice(len(self._mixture), size, p=self._mixture / self._mixture.sum())
            gap, step = np.unravel_index(picked, self._tilt.shape)
            move = self._tilt[gap, step, None] * self._ratios.design[:, step]
            shapes = np.repeat(self._ratios.shapes[:, None], size, axis=1)
            shapes[:, rows, gap] += move
            shapes[:, rows, gap + 1] -= move
            gaps = _draw_gaps(self._ratios, shapes, rng).reshape(size, -1)
            violated = gaps.min(axis=1) < 0
            exponents = np.minimum(-self._tilt.ravel() * gaps[violated], 700)
            total[violated] += 1 / np.exp(exponents).sum(axis=1)
        with np.errstate(divide="ignore"):
            weights = np.log(total) + self._ln_total - math.log(sweeps)
        return weights.reshape(chains, draws, 1)
