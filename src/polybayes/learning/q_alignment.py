"""Attributes have no order or direction of their own: these give them one."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.kernels.q_vectors import QPrior
from polybayes.learning.draws import Draw
from polybayes.learning.q_chain import QChain, bits_of, effects_of, numbers_of, profiles


def matching(columns: Floats | Ints, target: Floats | Ints, barred: Floats | int = 0) -> Ints:
    """For each column of ``target``, the one of ``columns`` that takes its place."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(1e6 * barred - target.T @ columns)[1]


def relabelling(order: Ints, mirrored: int = 0) -> Ints:
    """By new profile, the old one, if new attribute k is old ``order[k]``."""
    return (profiles(len(order)) @ (1 << order)) ^ mirrored


def orient(chain: QChain) -> None:
    """Make mastery raise the answers, and put each attribute where the experts have its like.

    This is no move of the posterior, and so belongs to the warm-up.
    """
    state, prior, n = chain.state, chain.prior, chain.n_attributes
    q, effects = bits_of(state.q, n), effects_of(state.table)
    order: Ints = np.arange(n)
    if prior.judged.any():
        order = matching(q, 2 * bits_of(prior.stated, n) - 1 + 1e-3 * q, _breaches(q, prior))
    old = relabelling(order, int(numbers_of(effects.sum(axis=0) < 0)))
    state.q[:] = numbers_of(q[:, order])
    state.table[:], state.shares[:] = state.table[:, old], state.shares[:, old]


def aligned(draws: list[Draw], prior: QPrior) -> list[Draw]:
    """The draws with their attributes in one order: the experts', or that of their first items.

    Attributes are matched by their effects on the items, which tell them apart even where their
    columns of the Q-matrix are the same (after Stephens, 2000).
    """
    n = len(prior.n_of_size)
    effects = np.array([effects_of(draw.item_probs[draw.rows]) for draw in draws])
    backwards = effects.sum(axis=1) < 0  # by draw and attribute: its masters answer lower
    effects *= np.where(backwards, -1, 1)[:, None]
    q = bits_of(np.array([draw.labels for draw in draws]), n)
    barred, target = [_breaches(own, prior) for own in q], effects[0]
    for _ in range(3):
        orders = np.array([matching(e, target, b) for e, b in zip(effects, barred, strict=True)])
        target = np.take_along_axis(effects, orders[:, None], 2).mean(axis=0)
    mean = np.take_along_axis(q, orders[:, None], 2).mean(axis=0)
    if not prior.judged.any() and not prior.fixed.any():
        orders = orders[:, np.lexsort((mean <= 0.5)[::-1])]
    elif not prior.fixed.any():
        orders = orders[:, matching(mean, 2 * bits_of(prior.stated, n) - 1)]
    relabelled = []
    for draw, own, order, mirrored in zip(draws, q, orders, numbers_of(backwards), strict=True):
        old, labels = relabelling(order, mirrored), numbers_of(own[:, order])
        relabelled.append(Draw(draw.rows[:, old], draw.class_probs[old], draw.item_probs, labels))
    return relabelled


def _breaches(q: Ints, prior: QPrior) -> Floats:
    """Place x attribute: the fixed entries that the attribute would break in that place."""
    fixed, stated = bits_of(prior.fixed, q.shape[1]), bits_of(prior.stated, q.shape[1])
    return ((fixed * stated).T @ (1 - q) + (fixed * (1 - stated)).T @ q).astype(float)
