r"""The M-step for monotone and additive GPDM items, by Newton's method with a log barrier.

Categories 1 and up follow $F(P_c) = D \beta_c$ for a design matrix D, and category 0 takes
the rest. The objective and the barrier are both sums of $w \ln s$, where each s is a
probability or the gain in a cumulative probability from one more attribute. The problem is
convex, and its maximum global, except for polytomous items under the logit or log link.
"""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.kernels.restrictions import IDENTITY, LOG, LOGIT

# The barrier's final weight. Each active constraint costs that much log-likelihood.
_WEIGHT = 1e-7


class Problem(NamedTuple):
    """One item's M-step."""

    design: Floats  # group x effect
    link: int
    edges: Ints  # (group, the group with one attribute less), where monotonicity is required
    counts: Floats  # group x category


@inlined
def _link(link: int, p: float) -> float:
    """F(p)"""
    return p if link == IDENTITY else np.log(p / (1 - p) if link == LOGIT else p)


@kernel
def maximise(problem: Problem, inverse: Floats, relative_levels: Floats, table: Floats) -> None:
    """Overwrite ``table``, the item's current rows, with the best ones.

    ``inverse`` is the transposed pseudo-inverse of the design matrix.
    """
    shape = (table.shape[1] - 1, inverse.shape[1])
    beta, centre = np.zeros(shape), np.zeros(shape)
    low, high = _link(problem.link, 0.25 / shape[0]), _link(problem.link, 0.75 / shape[0])
    for c in range(shape[0]):
        for g in range(len(table)):
            current = _link(problem.link, table[g, c + 1])
            for v in range(shape[1]):
                beta[c, v] += inverse[g, v] * current
                centre[c, v] += inverse[g, v] * (low + relative_levels[g] * (high - low))
    # Late in EM the last solution is close, and a few steps from there are enough.
    if _newton(problem, beta.copy(), _WEIGHT, 7, table):
        return
    for pull in (0.05, 0.3, 1.0):
        for c, v in np.ndindex(shape):
            beta[c, v] = (
                beta[c, v] + pull * (centre[c, v] - beta[c, v]) if pull < 1 else centre[c, v]
            )
        if _objective(problem, beta, _WEIGHT, table) > -np.inf:
            break
    # A barrier that is light next to the counts would let the steps jam against a curved boundary.
    weight = 0.02 * float(problem.counts.mean())
    while weight > _WEIGHT:
        _newton(problem, beta, weight, 50, table)
        weight /= 10
    _newton(problem, beta, _WEIGHT, 50, table)


@kernel
def _newton(problem: Problem, beta: Floats, weight: float, most_steps: int, table: Floats) -> bool:
    """Improve ``beta`` in place, leave its probabilities in ``table``, and say if it converged."""
    value = _objective(problem, beta, weight, table)
    if value == -np.inf:
        return False
    trial = np.empty_like(beta)
    for _ in range(most_steps):
        direction, decrement = _direction(problem, weight, table)
        if decrement < (1e-2 if weight == _WEIGHT else 0.5) * weight:
            return True
        length = 1.0
        while True:
            for c, v in np.ndindex(beta.shape):
                trial[c, v] = beta[c, v] + length * direction[c * beta.shape[1] + v]
            new_value = _objective(problem, trial, weight, table)
            if new_value >= value + 0.1 * length * decrement - 1e-14 * abs(value):
                break
            length /= 2
            if length < 1e-10:
                _objective(problem, beta, weight, table)
                return False
        value = new_value
        for c, v in np.ndindex(beta.shape):
            beta[c, v] = trial[c, v]
    return False


@kernel
def _objective(problem: Problem, beta: Floats, weight: float, table: Floats) -> float:
    design, link, edges, counts = problem
    value = 0.0
    for g in range(len(table)):
        table[g, 0] = 1.0
        for c in range(1, table.shape[1]):
            x = 0.0
            for v in range(design.shape[1]):
                x += design[g, v] * beta[c - 1, v]
            p = x if link == IDENTITY else np.exp(x) if link == LOG else 1 / (1 + np.exp(-x))
            table[g, c] = p
            table[g, 0] -= p
        for c in range(table.shape[1]):
            value += (counts[g, c] + weight) * np.log(table[g, c])
    for e in range(len(edges)):
        gain = 0.0
        for c in range(table.shape[1] - 1, 0, -1):
            gain += table[edges[e, 0], c] - table[edges[e, 1], c]
            value += weight * np.log(gain)
    return -np.inf if np.isnan(value) else value


@kernel
def _direction(problem: Problem, weight: float, table: Floats) -> tuple[Floats, float]:
    """The Newton step, and the squared Newton decrement."""
    design, link, edges, counts = problem
    n_effects, n_categories = design.shape[1], table.shape[1]
    size = n_effects * (n_categories - 1)
    gradient, slope, hessian = np.zeros(size), np.zeros(size), np.zeros((size, size))
    pull = np.zeros(table.shape)  # the objective's derivative by each probability
    for g in range(len(table)):
        for c in range(n_categories):
            slope[:] = 0.0
            for moved in range(max(c, 1), c + 1 if c else n_categories):
                _add_slope(design, link, table, g, moved, 1.0 if c else -1.0, slope)
                pull[g, moved] += (1.0 if c else -1.0) * (counts[g, c] + weight) / table[g, c]
            _add_term(counts[g, c] + weight, table[g, c], slope, gradient, hessian)
    for e in range(len(edges)):
        slope[:], gain = 0.0, 0.0
        for c in range(n_categories - 1, 0, -1):
            gain += table[edges[e, 0], c] - table[edges[e, 1], c]
            _add_slope(design, link, table, edges[e, 0], c, 1.0, slope)
            _add_slope(design, link, table, edges[e, 1], c, -1.0, slope)
            _add_term(weight, gain, slope, gradient, hessian)
            for moved in range(c, n_categories):
                pull[edges[e, 0], moved] += weight / gain
                pull[edges[e, 1], moved] -= weight / gain
    # The link's own curvature counts only where it keeps the Hessian definite.
    for g in range(len(table) if link != IDENTITY else 0):
        for c in range(1, n_categories):
            bend = -pull[g, c] * (1.0 if link == LOG else (1 - 2 * table[g, c]) / (1 - table[g, c]))
            if bend > 0:
                slope[:] = 0.0
                _add_slope(design, link, table, g, c, 1.0, slope)
                _add_outer(bend / table[g, c], slope, hessian)
    # Elimination without LAPACK, whose call would cost more than these few unknowns.
    decrement = 0.0
    for i in range(size):
        slope[i] = 1e-14 * hessian[i, i]
    for i in range(size):
        hessian[i, i] = max(hessian[i, i], slope[i]) + 1e-300
        decrement += gradient[i] ** 2 / hessian[i, i]
        for j in range(i + 1, size):
            factor = hessian[i, j] / hessian[i, i]
            gradient[j] -= factor * gradient[i]
            for k in range(np.uintp(j), np.uintp(size)):
                hessian[j, k] -= factor * hessian[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            gradient[i] -= hessian[i, j] * gradient[j]
        gradient[i] /= hessian[i, i]
    return gradient, decrement


@inlined
def _add_slope(
    design: Floats, link: int, table: Floats, g: int, c: int, sign: float, slope: Floats
) -> None:
    p = table[g, c]
    rate = 1.0 if link == IDENTITY else p if link == LOG else p * (1 - p)
    for v in range(design.shape[1]):
        slope[(c - 1) * design.shape[1] + v] += sign * rate * design[g, v]


@inlined
def _add_term(w: float, s: float, slope: Floats, gradient: Floats, hessian: Floats) -> None:
    for i in range(len(slope)):
        gradient[i] += w / s * slope[i]
    _add_outer(w / s / s, slope, hessian)


@inlined
def _add_outer(factor: float, slope: Floats, hessian: Floats) -> None:
    for i in range(len(slope)):
        if slope[i] != 0.0:
            for j in range(np.uintp(i), np.uintp(len(slope))):
                hessian[i, j] += factor * slope[i] * slope[j]
