"""The Gibbs sweep: classes given parameters, then parameters given the counts."""

import math
from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.kernels.augmentation import draw_counts
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.restrictions import FLOOR, Part, Restrictions, fill_part, part_at
from polybayes.kernels.tiles import Parameters


class Dirichlets(NamedTuple):
    """The conjugate priors, as plain arrays."""

    classes: Floats  # by class; multiplied by the concentration
    mu: float  # of the concentration's log-normal prior
    sigma: float  # zero keeps the concentration where it is
    rows: Floats  # row x category; zero in padding and in restricted rows


@kernel
def sweep(
    blocks: Blocks,
    frequencies: Floats,
    model: Parameters,
    concentration: float,
    prior: Dirichlets,
    n_sweeps: int,
    seats: Ints,
    rng: np.random.Generator,
) -> tuple[float, Floats]:
    """Update the class probabilities and unrestricted rows in place, ``n_sweeps`` times.

    Returns the new concentration, and the last counts by row and category. The last sweep fills
    ``seats``, as in `draw_counts`.
    """
    item_counts: Floats = np.zeros(model.item_probs.shape)
    for left in range(n_sweeps, 0, -1):
        kept = seats if left == 1 else seats[:0]
        class_counts, item_counts = draw_counts(blocks, model, frequencies, kept, rng)
        if prior.sigma > 0:
            concentration = _draw_concentration(concentration, class_counts, prior, rng)
        _dirichlet(prior.classes, concentration, class_counts, model.class_probs, rng)
        for row in range(len(item_counts)):
            if prior.rows[row, 0] > 0:
                _dirichlet(prior.rows[row], 1.0, item_counts[row], model.item_probs[row], rng)
    return concentration, item_counts


@kernel
def restricted_sweep(
    blocks: Blocks,
    frequencies: Floats,
    model: Parameters,
    concentration: float,
    prior: Dirichlets,
    n_sweeps: int,
    seats: Ints,
    rng: np.random.Generator,
    restrictions: Restrictions,
    shares: Floats,
    share_prior: Floats,
) -> float:
    """`sweep` for a model with restricted rows. Only such a model pays for compiling it."""
    for left in range(n_sweeps, 0, -1):
        kept = seats if left == 1 else seats[:0]
        concentration, counts = sweep(
            blocks, frequencies, model, concentration, prior, 1, kept, rng
        )
        update_shares(restrictions, shares, share_prior, counts, model.item_probs, rng)
    return concentration


@kernel
def update_shares(
    restrictions: Restrictions,
    shares: Floats,
    share_prior: Floats,
    counts: Floats,
    table: Floats,
    rng: np.random.Generator,
) -> None:
    """Slice-sample each share given the counts (Neal, 2003), and keep ``table`` in step."""
    lower, nothing = restrictions.lower, np.empty((0, 0))
    for i in range(len(restrictions.parts)):
        part = part_at(restrictions.parts, i)
        loglik = _loglik(part, lower, shares, counts, table, nothing)
        for s in range(part.first_share, part.first_share + part.n_shares):
            a, b = share_prior[s, 0], share_prior[s, 1]
            # A Beta with a < 1 has a pole at zero, which the coordinate share ** a removes.
            power, kept = min(a, 1.0), shares[s]
            here, left, right = kept**power, 0.0, 1.0
            level = loglik + _log_beta(kept, a - power, b - 1) - rng.standard_exponential()
            while True:
                there = left + rng.random() * (right - left)
                shares[s] = min(max(there ** (1 / power), FLOOR), 1 - 1e-15)
                if right - left < 1e-14:
                    shares[s], level = kept, -np.inf
                loglik = _loglik(part, lower, shares, counts, table, nothing)
                if not loglik + _log_beta(shares[s], a - power, b - 1) < level:
                    break
                left, right = (there, right) if there < here else (left, there)


@inlined
def _log_beta(x: float, p: float, q: float) -> float:
    return (p * np.log(x) if p != 0 else 0.0) + (q * np.log1p(-x) if q != 0 else 0.0)


@inlined
def _loglik(
    part: Part, lower: Ints, shares: Floats, counts: Floats, table: Floats, nothing: Floats
) -> float:
    if not fill_part(part, lower, shares, table, nothing):
        return -np.inf
    loglik = 0.0
    for row in range(part.first_row, part.first_row + part.n_rows):
        for c in range(part.n_categories):
            if counts[row, c] > 0:
                loglik += counts[row, c] * np.log(table[row, c])
    return loglik


@inlined
def _dirichlet(
    prior: Floats, weight: float, counts: Floats, out: Floats, rng: np.random.Generator
) -> None:
    whole = 0.0
    for c in range(len(out)):
        shape = weight * prior[c] + counts[c]
        out[c] = max(rng.standard_gamma(shape), 1e-300) if shape > 0 else 0.0
        whole += out[c]
    for c in range(len(out)):
        out[c] = max(out[c] / whole, FLOOR) if out[c] > 0 else 0.0


@kernel
def _draw_concentration(
    concentration: float, class_counts: Floats, prior: Dirichlets, rng: np.random.Generator
) -> float:
    """A Metropolis step with the class probabilities integrated out, which frees it from them."""
    weight, people, filled = 0.0, 0.0, 1.0
    for c, count in enumerate(class_counts):
        weight += prior.classes[c]
        people += count
        filled += count > 0
    # Small steps suit sparse classes; large ones, classes so even that only the prior limits it.
    scale = 2.5 / np.sqrt(filled) if rng.random() < 0.7 else prior.sigma
    proposal = concentration * np.exp(scale * rng.standard_normal())
    log_ratio = 0.0
    for value, sign in ((proposal, 1.0), (concentration, -1.0)):
        density = math.lgamma(weight * value) - math.lgamma(weight * value + people)
        single = math.lgamma(value)
        for c, count in enumerate(class_counts):
            if count > 0:
                shape = value * prior.classes[c]
                density += math.lgamma(shape + count)
                density -= single if shape == value else math.lgamma(shape)
        log_ratio += sign * (density - 0.5 * ((np.log(value) - prior.mu) / prior.sigma) ** 2)
    return proposal if -rng.standard_exponential() < log_ratio else concentration
