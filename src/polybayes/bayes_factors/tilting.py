"""Exponential tilts that bring a rare order, or a rare violation, within reach of a sampler.

Let gap_k be the rise of an ordered ratio from one score group to the next. Multiplying the
posterior by exp(sum of tilt_k x gap_k) only moves counts between cells, so the continuation
ratios stay independent Beta variables. Any tilt gives an unbiased sampler; a good one makes it
precise.
"""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.special import betaln, digamma, zeta

from polybayes.arrays import Floats
from polybayes.bayes_factors.hypotheses import Ratios


def mean_logs(shapes: Floats) -> Floats:
    """Expected ln(phi) and ln(1 - phi) under Beta shapes on the first axis."""
    return digamma(shapes) - digamma(shapes.sum(axis=0))


def net_tilt(tilt: Floats) -> Floats:
    """Tilts on the gaps, as tilts on the groups: each is raised from below and held from above."""
    net = np.zeros((len(tilt) + 1, tilt.shape[1]))
    net[1:] = tilt
    net[:-1] -= tilt
    return net


def ln_chernoff_bound(ratios: Ratios, tilt: Floats) -> float:
    """ln E[exp(tilt x gaps)], which for positive tilts is at least ln(fit)."""
    shapes = ratios.tilted(net_tilt(tilt))
    if tilt.min() <= 0 or shapes.min() <= 0:
        return np.inf
    return float(np.sum(betaln(*shapes) - betaln(*ratios.shapes)))


def towards_order(ratios: Ratios) -> Floats:
    """The saddlepoint tilt (gap, step), at which each gap has mean 1 / tilt.

    It minimises the convex function ln(Chernoff bound) - sum of ln(tilt), by Newton's method.
    """

    def objective(tilt: Floats) -> float:
        bound = ln_chernoff_bound(ratios, tilt)
        return bound - np.log(tilt).sum() if bound < np.inf else bound

    _, n_score_groups, steps = ratios.shapes.shape
    tilt = np.full((n_score_groups - 1, steps), 0.25 / steps)
    value = objective(tilt)
    for _ in range(500):
        shapes = ratios.tilted(net_tilt(tilt))
        gradient = np.diff(ratios.ordered(mean_logs(shapes)), axis=0) - 1 / tilt
        bands = _gap_covariance(ratios, shapes)
        bands[0] += tilt.ravel() ** -2
        move = -solveh_banded(bands, gradient.ravel(), lower=True).reshape(tilt.shape)
        gain = -np.sum(move * gradient)
        if gain < 0.01:
            break
        length = 1.0
        while (trial := objective(tilt + length * move)) > value - 0.1 * length * gain:
            length /= 2
        tilt, value = tilt + length * move, trial
    return tilt


def _gap_covariance(ratios: Ratios, shapes: Floats) -> Floats:
    """The block-tridiagonal covariance matrix of the gaps, as its lower bands."""
    design, both = ratios.design, ratios.design.sum(axis=0)
    within = np.einsum("sik,sgk,sjk->gij", design, zeta(2, shapes), design)
    within -= np.einsum("ik,gk,jk->gij", both, zeta(2, shapes.sum(axis=0)), both)
    gaps, steps = len(within) - 1, len(both)
    blocks = np.zeros((gaps, 3 * steps, steps))
    blocks[:, :steps] = within[:-1] + within[1:]
    blocks[:-1, steps : 2 * steps] = -within[1:-1]
    column = np.arange(steps)
    bands = blocks[:, np.arange(2 * steps)[:, None] + column, column]
    return bands.transpose(1, 0, 2).reshape(2 * steps, -1)[: gaps * steps]


def towards_violation(ratios: Ratios) -> tuple[Floats, Floats]:
    """For each constraint alone, the tilt (gap, step) that closes its gap on average.

    Also returns the log of each tilt's normalising constant, which bounds the probability that
    the constraint fails.
    """
    direction = ratios.design[:, None]
    lower, upper = ratios.shapes[:, :-1, None], ratios.shapes[:, 1:, None]

    def moved(tilt: Floats) -> tuple[Floats, Floats]:
        return lower + tilt[..., None] * direction, upper - tilt[..., None] * direction

    # The largest tilt is the one that empties a shape.
    high = 1 / np.maximum(-direction / lower, direction / upper).max(axis=(0, 3))
    low = np.zeros_like(high)
    for _ in range(30):
        middle = (low + high) / 2
        before, after = moved(middle)
        still_open = np.sum(direction * (mean_logs(after) - mean_logs(before)), axis=(0, 3)) > 0
        low, high = np.where(still_open, middle, low), np.where(still_open, high, middle)
    before, after = moved(low)
    ln_constant = betaln(*before) + betaln(*after) - betaln(*lower) - betaln(*upper)
    return low, ln_constant.sum(axis=-1)
