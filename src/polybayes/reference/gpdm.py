"""The saturated GPDM of Chen and de la Torre (2018), Frontiers in Psychology.

``X`` is respondents by items and ``Q`` items by attributes. Categories count from 0, and -1 or NaN
is a missing answer. ``theta`` is ``(p, P)``: ``p[l]`` is the probability of profile alpha_l, and
``P[j][h, c]`` that of category c of item j in the group eta_jh. Profiles and groups run as binary
numbers with the first attribute as the lowest digit: 00, 10, 01, 11.
"""

import numpy as np
from numpy.typing import ArrayLike

from .common import Parameters, indicators, possible, proportions


def _groups(Q: ArrayLike) -> list[np.ndarray]:
    """By item, for each profile alpha_l: the h of its reduced profile eta_jh."""
    K = np.shape(Q)[1]
    alpha = np.arange(2**K)[:, None] // 2 ** np.arange(K) % 2
    return [alpha[:, q_j] @ 2 ** np.arange(q_j.sum()) for q_j in np.asarray(Q, bool)]


def _joint(X: ArrayLike, Q: ArrayLike, theta: Parameters) -> np.ndarray:
    """L(X_i | alpha_l) p(alpha_l), respondent x profile. A missing answer has every X_ijc = 0."""
    joint, P = theta
    C = [len(P_j[0]) for P_j in P]
    for X_j, h, P_j in zip(indicators(X, C), _groups(Q), P, strict=True):
        joint = joint * np.prod(P_j ** X_j[:, None], axis=2)[:, h]  # Eq. 3
    return possible(joint)


def log_likelihood(X: ArrayLike, Q: ArrayLike, theta: Parameters) -> float:
    r"""The logarithm of $L(X) = \prod_i \sum_l L(X_i | \alpha_l) p(\alpha_l)$.

    Parameters
    ----------
    X, Q, theta
        The answers, the Q-matrix, and ``(p, P)``.

    Returns
    -------
    float

    References
    ----------
    Chen and de la Torre (2018), Eq. 3 and 4.

    Examples
    --------
    >>> theta = [0.5, 0.5], [[[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]]
    >>> round(log_likelihood([[2]], [[1]], theta), 4)  # ln(0.5 * 0.1 + 0.5 * 0.7)
    -0.9163
    """
    return float(np.log(_joint(X, Q, theta).sum(axis=1)).sum())


def e_step(X: ArrayLike, Q: ArrayLike, theta: Parameters) -> np.ndarray:
    r"""Bayes' rule: $p(\alpha_l | X_i) = L(X_i | \alpha_l) p(\alpha_l) / L(X_i)$.

    Parameters
    ----------
    X, Q, theta
        The answers, the Q-matrix, and ``(p, P)``.

    Returns
    -------
    ndarray
        p(alpha_l | X_i), respondents by profiles.

    References
    ----------
    Chen and de la Torre (2018), from Eq. 3 and 4.

    Examples
    --------
    >>> e_step([[2]], [[1]], ([0.5, 0.5], [[[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]]))
    array([[0.125, 0.875]])
    """
    joint = _joint(X, Q, theta)
    return joint / joint.sum(axis=1, keepdims=True)


def m_step(
    X: ArrayLike, Q: ArrayLike, C: ArrayLike, posterior: np.ndarray, monotone: bool = False
) -> Parameters:
    """The parameters that maximise the expected complete log-likelihood.

    Parameters
    ----------
    X, Q, C, posterior
        The answers, the Q-matrix, the number of categories (one, or one per item), and `e_step`.
    monotone : bool
        Let no cumulative probability P(X_j >= c) fall with one more attribute.

    Returns
    -------
    p, P

    References
    ----------
    Chen and de la Torre (2018), Model Estimation; Eq. 1 for the constraint.

    Examples
    --------
    >>> X = [[1], [0], [0], [0]]  # the only success is a non-master's, so the groups are pooled
    >>> m_step(X, [[1]], 2, np.eye(2)[[0, 0, 1, 1]], monotone=True)[1][0][:, 1].round(3)
    array([0.25, 0.25])
    """
    P = []
    for X_j, h in zip(indicators(X, C), _groups(Q), strict=True):
        in_group = posterior @ np.eye(h.max() + 1)[h]  # p(eta_jh | X_i)
        counts = in_group.T @ X_j  # expected respondents of group h who answer c
        P.append(_rising(counts) if monotone else proportions(counts))
    return posterior.mean(axis=0), P


def _rising(counts: np.ndarray) -> np.ndarray:
    """The best monotone table. The paper's top-down repair is monotone, but not the best."""
    H, C = counts.shape
    group, at_least = np.eye(H), np.triu(np.ones((C, C)))[1:]  # P*_c is a sum of P_c (Eq. 1)
    pairs = [(h, k) for h in range(H) for k in range(h) if h & k == k and (h - k).bit_count() == 1]
    gains = np.kron([group[h] - group[k] for h, k in pairs], at_least)  # k lacks one attribute
    if (gains @ proportions(counts).ravel() >= 0).all():
        return proportions(counts)
    # Newton's method on the sum of w ln(A P). Every probability and gain has an extra weight mu,
    # which keeps it positive, and mu is brought towards zero.
    A = np.vstack([np.eye(H * C), gains])
    moves = np.kron(group, np.diff(np.eye(C)))  # these keep each group's sum at 1
    P = proportions(np.exp(np.outer(np.arange(H) / H, np.arange(C) / C))).ravel()  # a rising start
    for mu in counts.sum() * 0.1 ** np.arange(13):
        root_w = np.sqrt(np.r_[counts.ravel(), np.zeros(len(gains))] + mu)
        size = np.inf
        while size > 1e-3:
            relative = A @ moves / (A @ P)[:, None]
            step = np.linalg.lstsq(root_w[:, None] * relative, root_w)[0]
            size = np.abs(relative @ step).max()
            P += moves @ step / (1 + size)  # damped, so that nothing reaches zero
    return P.reshape(H, C)


def em(
    X: ArrayLike, Q: ArrayLike, theta: Parameters, monotone: bool = False, tolerance: float = 1e-6
) -> Parameters:
    """Alternate the two steps, from one start to a local maximum of the likelihood.

    Parameters
    ----------
    X, Q, theta
        The answers, the Q-matrix and the start, in which an item's groups must differ.
    monotone, tolerance
        As in `m_step`; and the gain in log-likelihood below which EM stops.

    Returns
    -------
    p, P

    References
    ----------
    Chen and de la Torre (2018), Model Estimation.

    Examples
    --------
    >>> X, start = [[0, 0], [1, 1], [1, 1], [1, 1]], ([0.5, 0.5], 2 * [[[0.8, 0.2], [0.2, 0.8]]])
    >>> em(X, [[1], [1]], start)[0].round(3)
    array([0.25, 0.75])
    """
    C, before = [len(P_j[0]) for P_j in theta[1]], -np.inf
    while True:
        theta = m_step(X, Q, C, e_step(X, Q, theta), monotone)
        after = log_likelihood(X, Q, theta)
        if after - before <= tolerance:
            return theta
        before = after
