"""The chance that a weighted sum of independent Gamma variables is positive, far into its tails.

For Dirichlet probabilities p with shapes a, sum(w p) has the sign of sum(w G), G ~ Gamma(a).
"""

import cmath
import math

import numpy as np

from polybayes.arrays import Floats
from polybayes.compiled import inlined, kernel

_STEP = 0.125


@kernel
def ln_tails(shapes: Floats, weights: Floats) -> Floats:
    """For each row of shapes, ln P(sum < 0) and ln P(sum > 0). The weights have both signs."""
    found, opposite = np.empty((len(shapes), 2)), -weights
    for k in range(len(shapes)):
        rare = int((shapes[k] * weights).sum() < 0)
        found[k, rare] = _ln_positive(shapes[k], weights if rare else opposite)
        found[k, 1 - rare] = math.log1p(-math.exp(found[k, rare]))
    return found


@inlined
def _ln_positive(shapes: Floats, weights: Floats) -> float:
    """Invert the moment generating function M along the vertical line through the saddle point.

    The probability is the integral of M(t) / t over 2 pi i. On that line the integrand is one
    hump, which the trapezoid rule takes to about ten digits once t is stretched by a sinh.
    """
    saddle, curvature = _saddle_point(shapes, weights)
    width, total = 1 / math.sqrt(curvature), 0.5
    for node in range(1, 400):
        height = width * math.sinh(node * _STEP)
        exponent = -cmath.log(complex(1, height / saddle))
        for d in range(len(shapes)):
            slope = weights[d] / (1 - saddle * weights[d])
            exponent -= shapes[d] * cmath.log(complex(1, -height * slope))
        term = cmath.exp(exponent) * math.cosh(node * _STEP)
        total += term.real
        if abs(term) < 1e-12:
            break
    ln_top = -math.log(saddle)
    for d in range(len(shapes)):
        ln_top -= shapes[d] * math.log1p(-saddle * weights[d])
    return ln_top + math.log(total * width * _STEP / math.pi)


@inlined
def _saddle_point(shapes: Floats, weights: Floats) -> tuple[float, float]:
    """The minimum of ln(M(t) / t), between 0 and M's first pole, and the curvature there."""
    low, high = 0.0, math.inf
    for weight in weights:
        if weight > 0:
            high = min(high, 1 / weight)
    t = curvature = 0.0
    for _ in range(200):
        t = (low + high) / 2
        slope, curvature = -1 / t, 1 / t**2
        for d in range(len(shapes)):
            part = weights[d] / (1 - t * weights[d])
            slope += shapes[d] * part
            curvature += shapes[d] * part**2
        if slope**2 < 1e-4 * curvature:  # any line gives the same integral
            break
        low, high = (t, high) if slope < 0 else (low, t)
    return t, curvature
