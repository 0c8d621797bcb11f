"""The error probabilities as rates of decay, omega and upsilon, and back (section 3.2)."""

import numpy as np
from numpy.typing import ArrayLike

from polybayes.arrays import Floats
from polybayes.errors import InputError


def rates_from_errors(errors: ArrayLike) -> Floats:
    r"""An item's rates of decay, given its matrix of true levels by answers.

    Each probability is divided by its neighbour on the side of the true level:

    $$
    \omega_{ij} = \epsilon(i, j) / \epsilon(i, j - 1) \quad (j > i), \qquad
    \upsilon_{ij} = \epsilon(i, j) / \epsilon(i, j + 1) \quad (j < i)
    $$

    This is the indexing of Eq. 11. A row is half-monotone if its rates are below one.

    Parameters
    ----------
    errors : array
        A square matrix: the probability of each answer (column) at each true level (row).

    Returns
    -------
    ndarray
        Upsilon below the diagonal, omega above it, and ones on it. 0 / 0 gives NaN. Leading
        axes, as of posterior draws, are kept.

    See Also
    --------
    errors_from_rates : The inverse.

    References
    ----------
    Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
    independence model to polytomous data. *Psychometrika, 85*, 684-715.

    Examples
    --------
    >>> pb.rates_from_errors([[0.8, 0.16, 0.04], [0.1, 0.8, 0.1], [0.04, 0.16, 0.8]])
    array([[1.   , 0.2  , 0.25 ],
           [0.125, 1.   , 0.125],
           [0.25 , 0.2  , 1.   ]])
    """
    table = _square(errors, "error probabilities")
    level, answer = np.indices(table.shape[-2:])
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = table / table[..., level, answer - np.sign(answer - level)]
    return np.where(level == answer, 1.0, rates)


def errors_from_rates(rates: ArrayLike) -> Floats:
    """The matrix of error probabilities (Eq. 12): the inverse of `rates_from_errors`.

    Beyond a rate of zero, the probabilities are zero.

    Parameters
    ----------
    rates : array
        A square matrix with upsilon below the diagonal and omega above it. The diagonal is ignored.

    Returns
    -------
    ndarray
        True levels by answers, with rows that sum to one. Leading axes are kept.

    See Also
    --------
    rates_from_errors : The inverse, with the rates' definition.

    References
    ----------
    Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
    independence model to polytomous data. *Psychometrika, 85*, 684-715.

    Examples
    --------
    >>> pb.errors_from_rates(np.full((3, 3), 0.5)).round(2)
    array([[0.57, 0.29, 0.14],
           [0.25, 0.5 , 0.25],
           [0.14, 0.29, 0.57]])
    """
    table = _square(rates, "rates")
    level, answer = np.indices(table.shape[-2:])

    def decayed(side: Floats) -> Floats:
        return np.where(np.logical_or.accumulate(side == 0, axis=-1), 0.0, side.cumprod(axis=-1))

    above = decayed(np.where(answer > level, table, 1.0))
    below = decayed(np.where(answer < level, table, 1.0)[..., ::-1])[..., ::-1]
    return above * below / (above * below).sum(axis=-1, keepdims=True)


def _square(values: ArrayLike, what: str) -> Floats:
    table = np.asarray(values, dtype=float)
    if table.ndim < 2 or table.shape[-1] != table.shape[-2] or (table < 0).any():
        raise InputError(
            f"The {what} must be a square matrix of true levels by answers, with no negative entry."
        )
    return table
