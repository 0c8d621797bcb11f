"""The PoLIM of Stefanutti, de Chiusole, Anselmi and Spoto (2020), Psychometrika.

``R`` is respondents by items and ``K`` states by items. Levels count from 0, and -1 or NaN is a
missing answer. Every respondent has a row, so the paper's frequency F(R) is 1 throughout.
``theta`` is ``(pi, epsilon)``: ``epsilon[q][i, j]`` is P(answer j to item q | true level i).
"""

import numpy as np
from numpy.typing import ArrayLike

from .common import Parameters, indicators, possible, proportions


def _joint(R: ArrayLike, K: ArrayLike, theta: Parameters) -> np.ndarray:
    """P(R | K) pi_K, respondent x state. P(R | K) is the product of epsilon_q(K(q), R(q))."""
    joint, epsilon = theta
    L = [len(epsilon_q) for epsilon_q in epsilon]
    for R_q, K_q, epsilon_q in zip(indicators(R, L), indicators(K, L), epsilon, strict=True):
        answered = R_q.any(axis=1, keepdims=True)
        joint = joint * np.where(answered, R_q @ (K_q @ epsilon_q).T, 1)
    return possible(joint)


def log_likelihood(R: ArrayLike, K: ArrayLike, theta: Parameters) -> float:
    r"""The log-likelihood, from $P(R) = \sum_K P(R | K) \pi_K$.

    Parameters
    ----------
    R, K, theta
        The answers, the states, and ``(pi, epsilon)``.

    Returns
    -------
    float

    References
    ----------
    Stefanutti et al. (2020), Eq. 1 and the equations before Eq. 3.

    Examples
    --------
    >>> theta = [0.5, 0.5], [[[0.9, 0.1], [0.3, 0.7]]]
    >>> round(log_likelihood([[1]], [[0], [1]], theta), 4)  # ln(0.5 * 0.1 + 0.5 * 0.7)
    -0.9163
    """
    return float(np.log(_joint(R, K, theta).sum(axis=1)).sum())


def e_step(R: ArrayLike, K: ArrayLike, theta: Parameters) -> np.ndarray:
    r"""Bayes' rule: $P(K | R) = P(R | K) \pi_K / \sum_{K'} P(R | K') \pi_{K'}$.

    Parameters
    ----------
    R, K, theta
        The answers, the states, and ``(pi, epsilon)``.

    Returns
    -------
    ndarray
        P(K | R), respondents by states.

    References
    ----------
    Stefanutti et al. (2020), the expectation step before Eq. 13.

    Examples
    --------
    >>> e_step([[1]], [[0], [1]], ([0.5, 0.5], [[[0.9, 0.1], [0.3, 0.7]]]))
    array([[0.125, 0.875]])
    """
    joint = _joint(R, K, theta)
    return joint / joint.sum(axis=1, keepdims=True)


def m_step(
    R: ArrayLike, K: ArrayLike, L: ArrayLike, posterior: np.ndarray, monotone: bool = False
) -> Parameters:
    """The parameters that maximise the expected complete log-likelihood.

    Parameters
    ----------
    R, K, L, posterior
        The answers, the states, the number of levels (one, or one per item), and P(K | R).
    monotone : bool
        Keep each row half-monotone: on each side of the true level, further is no likelier.

    Returns
    -------
    pi, epsilon

    References
    ----------
    Stefanutti et al. (2020), Eq. 13 to 15; Eq. 4 for the constraint.

    Examples
    --------
    >>> R = np.repeat([[0], [1], [2], [3]], [50, 5, 20, 10], axis=0)
    >>> pi, epsilon = m_step(R, [[0]], 4, np.ones((85, 1)), monotone=True)
    >>> 85 * epsilon[0][0]
    array([50. , 12.5, 12.5, 10. ])
    """
    epsilon = []
    for R_q, K_q in zip(indicators(R, L), indicators(K, L), strict=True):
        counts = (posterior @ K_q).T @ R_q  # expected respondents at level i who answer j
        if monotone:
            counts = np.array([_peaked(row, i) for i, row in enumerate(counts)])
        epsilon.append(proportions(counts))  # Eq. 15, with the multiplier that Eq. 13 gives
    return posterior.mean(axis=0), epsilon


def _peaked(counts: np.ndarray, i: int) -> np.ndarray:
    """The isotonic regression with its peak at i, in place of the paper's random repair.

    The run of levels around i with the highest mean takes that mean. The run is then widened, each
    time by the levels with the highest mean.
    """
    levels = set(range(len(counts)))
    runs = [set(range(low, high + 1)) for low in levels for high in levels if low <= i <= high]
    pooled = np.empty(len(counts))
    while levels:
        block = max((list(r & levels) for r in runs if r & levels), key=lambda b: counts[b].mean())
        pooled[block] = counts[block].mean()
        levels -= set(block)
    return pooled


def em(
    R: ArrayLike, K: ArrayLike, theta: Parameters, monotone: bool = False, tolerance: float = 1e-6
) -> Parameters:
    """Alternate the two steps, from one start to a local maximum of the likelihood.

    Parameters
    ----------
    R, K, theta
        The answers, the states and the start. The paper's start, 1 / |L|, is a fixed point.
    monotone, tolerance
        As in `m_step`; and the gain in log-likelihood below which EM stops.

    Returns
    -------
    pi, epsilon

    References
    ----------
    Stefanutti et al. (2020), estimation by unconstrained and by constrained maximum likelihood.

    Examples
    --------
    >>> R, start = [[0, 0], [1, 1], [1, 1], [1, 1]], ([0.5, 0.5], 2 * [[[0.8, 0.2], [0.2, 0.8]]])
    >>> em(R, [[0, 0], [1, 1]], start)[0].round(3)
    array([0.25, 0.75])
    """
    L, before = [len(epsilon_q) for epsilon_q in theta[1]], -np.inf
    while True:
        theta = m_step(R, K, L, e_step(R, K, theta), monotone)
        after = log_likelihood(R, K, theta)
        if after - before <= tolerance:
            return theta
        before = after


def minimum_discrepancy(
    R: ArrayLike, K: ArrayLike, L: ArrayLike, distance: str = "manhattan"
) -> Parameters:
    """One M-step, with each pattern shared equally among the states nearest to it.

    Parameters
    ----------
    R, K, L, distance
        The answers, the states, the number of levels, and "manhattan" or "hamming".

    Returns
    -------
    pi, epsilon

    References
    ----------
    Stefanutti et al. (2020), Eq. 16 to 18.

    Examples
    --------
    >>> minimum_discrepancy([[0, 0], [0, 1]], [[0, 0], [1, 1]], 2)[0]  # the second is a tie
    array([0.75, 0.25])
    """
    R, K = np.asarray(R, float), np.asarray(K, float)
    R = R[(R >= 0).any(axis=1)]  # a row without answers would be nearest to every state
    difference = R[:, None] - K  # respondent x state x item
    delta = {"hamming": difference != 0, "manhattan": np.abs(difference)}[distance]  # Eq. 5, 6
    d = delta.sum(axis=2, where=R[:, None] >= 0)  # Eq. 17, 18, over the items answered
    z = d == d.min(axis=1, keepdims=True)  # Eq. 16
    return m_step(R, K, L, z / z.sum(axis=1, keepdims=True))
