"""Dirichlet vectors, one to a row. A shape of zero marks an entry that is not part of one."""

import math

import numpy as np

from polybayes.arrays import Floats
from polybayes.compiled import brief, inlined, kernel
from polybayes.kernels.restrictions import FLOOR


@brief
def draw_vectors(shapes: Floats, counts: Floats, probs: Floats, rng: np.random.Generator) -> None:
    """Draw ``probs`` in place from their posteriors."""
    for v in range(len(shapes)):
        if shapes[v, 0] > 0:
            whole = 0.0
            for c in range(shapes.shape[1]):
                if shapes[v, c] > 0:
                    probs[v, c] = max(rng.standard_gamma(shapes[v, c] + counts[v, c]), 1e-300)
                    whole += probs[v, c]
            for c in range(shapes.shape[1]):
                if shapes[v, c] > 0:
                    probs[v, c] = max(probs[v, c] / whole, FLOOR)


@kernel
def log_evidence(shapes: Floats, counts: Floats) -> tuple[float, Floats]:
    """ln P(counts) with the probabilities integrated out, and its gradient by shape."""
    value, gradient = 0.0, np.zeros(shapes.shape)
    for v in range(len(shapes)):
        if shapes[v, 0] > 0:
            whole, people = 0.0, 0.0
            for c in range(shapes.shape[1]):
                whole, people = whole + shapes[v, c], people + counts[v, c]
            log_all, slope_all = log_rising(whole, people)
            value -= log_all
            for c in range(shapes.shape[1]):
                log_own, slope = log_rising(shapes[v, c], counts[v, c])
                value, gradient[v, c] = value + log_own, slope - slope_all
    return value, gradient


@inlined
def log_rising(a: float, n: float) -> tuple[float, float]:
    """ln Gamma(a + n) - ln Gamma(a), and its derivative by a."""
    if n == 0:
        return 0.0, 0.0
    if n == 1:
        return np.log(a), 1 / a
    (after, slope_after), (before, slope_before) = log_gamma(a + n), log_gamma(a)
    return after - before, slope_after - slope_before


@inlined
def log_gamma(x: float) -> tuple[float, float]:
    """ln Gamma(x) and its derivative, to 1e-9, by Stirling's series. They need one logarithm."""
    log_product, reciprocals = 0.0, 0.0
    if x < 6:
        product, slope = 1.0, 0.0
        for _ in range(6):
            product, slope, x = product * x, slope * x + product, x + 1
        log_product, reciprocals = np.log(product), slope / product
    log, r = np.log(x), 1 / x
    s = r * r
    value = (x - 0.5) * log - x + r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s / 1680)))
    digamma = log - r / 2 - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240)))
    return value + math.log(2 * math.pi) / 2 - log_product, digamma - reciprocals
