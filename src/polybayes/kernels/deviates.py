r"""Dirichlet vectors in coordinates that suit Hamiltonian dynamics.

A vector is a row of gamma variables over their sum. The logarithm of each is written as

$$
y = \ln(1 + b) + 2 \ln \log_4(1 + 3 e^{w / 2}) - \ln(1 + e^{-z}) / b, \qquad
w = \ln \frac{b}{1 + b} + \frac{z}{\sqrt{1 + b}}
$$

where b is its prior shape plus the people that the data are worth for it. This is close to the
gamma's quantile function: the last term is the long lower tail of a small shape, and in the upper
tail the variable grows as z squared. So the *deviate* z has about the same scale everywhere, from
a class of a million to one that is all but empty, and hardly depends on the hyperparameters. Any
choice of b gives the exact posterior.
"""

import numpy as np

from polybayes.arrays import Floats
from polybayes.compiled import inlined, kernel
from polybayes.kernels.dirichlet import log_gamma, log_rising
from polybayes.kernels.restrictions import FLOOR

# What `probabilities_at` leaves for `gradients`: derivatives by the deviate and by the shape.
_PRIOR_BY_Z, _PRIOR_BY_SHAPE, _Y_BY_Z, _Y_BY_SHAPE = range(4)


@inlined
def _log_gamma_at(z: float, b: float) -> tuple[float, float, float, float, float]:
    """y, its derivatives by z and by b, and those of the first of these by z and by b."""
    scale, small = 1 / np.sqrt(1 + b), np.exp(-abs(z))
    softplus, sigmoid = max(-z, 0.0) + np.log1p(small), (small if z > 0 else 1.0) / (1 + small)
    power = z * scale / 2
    within = min(max(power, -200.0), 200.0)  # beyond this range, the exponential's tails are exact
    rise = 3 * np.sqrt(b) * scale * np.exp(within)
    log_rise = np.log1p(rise) + max(power - within, 0.0)
    slope = rise / (1 + rise) / log_rise
    bend, w_by_b = slope * (1 / (1 + rise) - slope) / 2, scale**2 / b - z * scale**3 / 2
    return (
        2 * np.log(log_rise / (np.log(4.0) * scale)) + 2 * min(power - within, 0.0) - softplus / b,
        slope * scale + sigmoid / b,
        scale**2 + slope * w_by_b + softplus / b**2,
        bend * scale**2 - sigmoid * (1 - sigmoid) / b,
        bend * w_by_b * scale - slope * scale**3 / 2 - sigmoid / b**2,
    )


@kernel
def log_gammas(shapes: Floats, rng: np.random.Generator) -> Floats:
    """Logarithms of gamma draws, which stay exact where the draws themselves would underflow."""
    logs = np.full(shapes.shape, -np.inf)
    for v, c in np.ndindex(shapes.shape):
        if shapes[v, c] > 0:
            logs[v, c] = np.log(rng.standard_gamma(shapes[v, c] + 1))
            logs[v, c] -= rng.standard_exponential() / shapes[v, c]
    return logs


@kernel
def deviates_of(logs: Floats, shapes: Floats, worth: Floats, rng: np.random.Generator) -> Floats:
    """The deviates of vectors in proportion to ``exp(logs)``, with their sums drawn afresh."""
    deviates, n = np.empty(shapes.size), 0
    for v in range(len(shapes)):
        if shapes[v, 0] > 0:
            top, whole, weight = -np.inf, 0.0, 0.0
            for c in range(shapes.shape[1]):
                top = max(top, logs[v, c])
            for c in range(shapes.shape[1]):
                whole += np.exp(logs[v, c] - top)
                weight += shapes[v, c] + worth[v, c]
            log_sum = np.log(rng.standard_gamma(weight + 1)) - rng.standard_exponential() / weight
            for c in range(shapes.shape[1]):
                if shapes[v, c] > 0:
                    goal = logs[v, c] - top - np.log(whole) + log_sum
                    deviates[n] = _solve(goal, shapes[v, c] + worth[v, c])
                    n += 1
    return deviates[:n]


@inlined
def _solve(goal: float, b: float) -> float:
    """Newton's method, which cannot fail on a function that rises and is concave."""
    z = 0.0
    for _ in range(100):
        y, by_z, _, _, _ = _log_gamma_at(z, b)
        step = (goal - y) / by_z
        z += step
        if abs(step) < 1e-6:
            break
    return z


@kernel
def probabilities_at(
    deviates: Floats, shapes: Floats, worth: Floats, probs: Floats
) -> tuple[float, Floats]:
    """Write the vectors into ``probs``. Returns the deviates' log prior, and its derivatives."""
    value, slopes, first = 0.0, np.empty((len(deviates), 4)), 0
    for v in range(len(shapes)):
        size, top, shape_sum, worth_sum, whole, jacobian = 0, -np.inf, 0.0, 0.0, 0.0, 1.0
        while size < shapes.shape[1] and shapes[v, size] > 0:
            a, z, own = shapes[v, size], deviates[first + size], slopes[first + size]
            y, by_z, by_b, by_z_z, by_z_b = _log_gamma_at(z, a + worth[v, size])
            constant, digamma = log_gamma(a)
            own[_Y_BY_Z], own[_Y_BY_SHAPE] = by_z, by_b
            own[_PRIOR_BY_Z], own[_PRIOR_BY_SHAPE] = by_z_z / by_z, y - digamma + by_z_b / by_z
            value, jacobian = value + a * y - constant, jacobian * by_z
            if not 1e-200 < jacobian < 1e200:
                value, jacobian = value + np.log(jacobian), 1.0
            probs[v, size], top = y, max(top, y)
            shape_sum, worth_sum, size = shape_sum + a, worth_sum + worth[v, size], size + 1
        if size == 0:
            continue
        for c in range(size):
            probs[v, c] = np.exp(probs[v, c] - top)
            whole += probs[v, c]
        gamma_sum, (constant, digamma) = np.exp(top) * whole, log_rising(shape_sum, worth_sum)
        value += np.log(jacobian) - gamma_sum + worth_sum * (top + np.log(whole)) - constant
        for c in range(size):
            probs[v, c], own = max(probs[v, c] / whole, FLOOR), slopes[first + c]
            by_y = shapes[v, c] + (worth_sum - gamma_sum) * probs[v, c]
            own[_PRIOR_BY_Z] += by_y * own[_Y_BY_Z]
            own[_PRIOR_BY_SHAPE] += by_y * own[_Y_BY_SHAPE] - digamma
        first += size
    return value, slopes


@kernel
def gradients(
    slopes: Floats, shapes: Floats, probs: Floats, counts: Floats, by_deviate: Floats
) -> Floats:
    """Fill in the log posterior's gradient by deviate, and return that by shape.

    ``counts`` is the log-likelihood's gradient by log probability.
    """
    by_shape, n = np.zeros(shapes.shape), 0
    for v in range(len(shapes)):
        people = 0.0
        for c in range(shapes.shape[1]):
            people += counts[v, c]
        for c in range(shapes.shape[1]):
            if shapes[v, c] > 0:
                by_y, own = counts[v, c] - people * probs[v, c], slopes[n]
                by_deviate[n] = own[_PRIOR_BY_Z] + by_y * own[_Y_BY_Z]
                by_shape[v, c] = own[_PRIOR_BY_SHAPE] + by_y * own[_Y_BY_SHAPE]
                n += 1
    return by_shape
