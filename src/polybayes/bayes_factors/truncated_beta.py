"""Draws from a truncated Beta distribution, at a cost that does not depend on its shapes.

The variable is x = logit(phi) or x = ln(phi). On either scale the log density is::

    slope * x + bend * ln(1 + sign * exp(x))

with (a, -a - b, +1) for the logit and (a, b - 1, -1) for the logarithm. It is concave, so a flat
top and two tangents enclose it closely, however far in a tail the interval lies.
"""

import math

import numpy as np

from polybayes.compiled import inlined, kernel

type Density = tuple[float, float, float]  # slope, bend, sign
type Flank = tuple[float, float, float]  # width of the flat part, rate of decay, mass of the tail
type Envelope = tuple[float, float, Flank, Flank]  # peak, its log density, left, right


@inlined
def softplus(x: float) -> float:
    """ln(1 + exp(x))."""
    return max(x, 0.0) + math.log(1 + math.exp(-abs(x)))


@inlined
def log_density(density: Density, x: float) -> tuple[float, float, float]:
    """The unnormalised log density and its first two derivatives."""
    slope, bend, sign = density
    if bend == 0:
        return slope * x, slope, 0.0
    if sign > 0:
        small = math.exp(-abs(x))
        curve = max(x, 0.0) + math.log(1 + small)
        share = (1.0 if x > 0 else small) / (1 + small)
    else:
        rest = -math.expm1(x)
        curve = math.log(rest)
        share = 1 - 1 / rest
    return slope * x + bend * curve, slope + bend * share, bend * share * (1 - share)


@inlined
def _flank(density: Density, peak: float, top: float, reach: float, limit: float) -> Flank:
    room = abs(limit - peak)
    if room < min(0.7 * reach, 1.0):
        return room, 0.0, 0.0
    direction = 1.0 if limit > peak else -1.0
    step = min(reach, 0.7 * room)
    value, gradient, _ = log_density(density, peak + direction * step)
    rate = -direction * gradient
    if rate <= 0:
        return room, 0.0, 0.0
    flat = min(max(step - (top - value) / rate, 0.0), step)
    drop = rate * (room - flat)
    return flat, rate, (1.0 if drop > 37 else -math.expm1(-drop)) / rate


@kernel
def enclose(density: Density, lower: float, upper: float) -> Envelope:
    """Build the envelope on an interval, with tangents where the density has fallen by about e."""
    slope, bend, sign = density
    against = -sign * (slope + bend)
    if slope <= 0:
        peak = lower
    elif against <= 0:
        peak = upper
    else:
        peak = min(max(math.log(slope / against), lower), upper)
    top, gradient, curvature = log_density(density, peak)
    reach = min(2 / (abs(gradient) + math.sqrt(gradient**2 + 2 * abs(curvature))), 1e4)
    left = _flank(density, peak, top, reach, lower)
    return peak, top, left, _flank(density, peak, top, reach, upper)


@inlined
def mass(envelope: Envelope) -> float:
    """The area under the envelope, in units of its height."""
    _, _, left, right = envelope
    return left[0] + left[2] + right[0] + right[2]


@inlined
def propose(envelope: Envelope, uniform: float) -> float:
    """Turn a uniform number into a draw from the envelope."""
    peak, _, left, right = envelope
    area = uniform * mass(envelope) - left[0] - left[2]
    flat, rate, _ = right if area > 0 else left
    distance = abs(area)
    if distance > flat and rate > 0:
        distance = flat - math.log(max(1 - (distance - flat) * rate, 1e-300)) / rate
    return peak + math.copysign(distance, area)


@inlined
def log_height(envelope: Envelope, x: float) -> float:
    """The logarithm of the envelope at x."""
    peak, top, left, right = envelope
    flat, rate, _ = right if x > peak else left
    return top - rate * max(abs(x - peak) - flat, 0.0)


@inlined
def draw(density: Density, lower: float, upper: float, rng: np.random.Generator) -> float:
    """One exact draw between two bounds, by rejection. Nearly nine proposals in ten pass."""
    envelope = enclose(density, lower, upper)
    while True:
        x = min(max(propose(envelope, rng.random()), lower), upper)
        excess = log_height(envelope, x) - log_density(density, x)[0]
        if not excess > rng.standard_exponential():
            return x
