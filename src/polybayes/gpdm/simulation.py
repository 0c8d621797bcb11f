"""Data by the design of the paper's simulation study."""

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints, Seed
from polybayes.errors import InputError, require_count
from polybayes.gpdm.groups import item_groups
from polybayes.gpdm.model import GPDM
from polybayes.inputs.names import default_names
from polybayes.results.simulation import Simulation, simulate

N_ATTRIBUTES = 5
# Each is turned through the five attributes, so every block of five items is balanced.
_BLOCKS = ((0,), (0, 1), (0, 1, 2), (0,))


class SimulatedTest(NamedTuple):
    """A Q-matrix, and responses that carry the truth behind them.

    Attributes
    ----------
    q_matrix : DataFrame
        Items by attributes.
    responses : Simulation
        The answers, with the true profiles and probabilities.
    """

    q_matrix: pd.DataFrame
    responses: Simulation


def simulate_gpdm(
    n_respondents: int, n_items: int = 20, *, correlation: float = 0.5, seed: Seed = None
) -> SimulatedTest:
    """Simulate one data set of the study by Chen and de la Torre (2018).

    Five attributes are correlated normal variables cut at zero. Items score 0, 1 or 2, need one
    to three attributes and follow the PA-CDM with equal effects. P(X >= 1) is uniform on (0, 0.3)
    with none of an item's attributes and on (0.7, 1) with all, and P(X = 2) is half of it.

    Parameters
    ----------
    n_respondents : int
        The size of the sample.
    n_items : int, default 20
        At least 5. Any multiple of 5 needs every attribute equally often, and the Q-matrix
        repeats after 20 items.
    correlation : float, default 0.5
        Of the normal variables, from 0 to 0.95.
    seed : int, optional
        Makes the result repeatable.

    Returns
    -------
    q_matrix : DataFrame
        Items by attributes. The two come as a named tuple.
    responses : Simulation
        With the true ``classes``, ``class_probs`` and ``item_probs``.

    See Also
    --------
    Model.simulate : Simulate from a model of your own.

    References
    ----------
    Chen, J., & de la Torre, J. (2018). Introducing the general polytomous diagnosis modeling
    framework. *Frontiers in Psychology, 9*, 1474.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
    >>> q_matrix.shape, responses.to_frame().shape
    ((20, 5), (500, 20))
    """
    check_design(n_respondents, n_items, correlation)
    rng, q_matrix = np.random.default_rng(seed), balanced_q_matrix(n_items)
    model, tables = GPDM(q_matrix, categories=(0, 1, 2)), []
    for groups in item_groups(model):
        low, high = rng.uniform([0.0, 0.7], [0.3, 1.0])
        some = low + (high - low) * groups.mastery.mean(axis=1)
        tables.append(np.column_stack([1 - some, some / 2, some / 2]).ravel())
    shares = threshold_shares(model.profiles.to_numpy(), correlation)
    return SimulatedTest(
        q_matrix, simulate(model.spec, n_respondents, shares, np.concatenate(tables), rng)
    )


def check_design(n_respondents: int, n_items: int, correlation: float) -> None:
    """Refuse a design that cannot be simulated."""
    require_count(n_respondents=n_respondents)
    require_count(N_ATTRIBUTES, n_items=n_items)
    if not 0 <= correlation <= 0.95:
        raise InputError(f"correlation must lie between 0 and 0.95, not {correlation!r}.")


def balanced_q_matrix(n_items: int) -> pd.DataFrame:
    """Of every 20 items, 10 need one attribute, 5 need two and 5 need three."""
    turns = range(N_ATTRIBUTES)
    rows = [np.roll(np.isin(turns, block), turn) for block in _BLOCKS for turn in turns]
    entries = np.array(list(islice(cycle(rows), n_items)), int)
    items = pd.Index(default_names(n_items), name="item")
    return pd.DataFrame(entries, items, default_names(N_ATTRIBUTES, "A"))


def threshold_shares(profiles: Ints, correlation: float) -> Floats:
    """The profiles' probabilities, by quadrature over the attributes' common factor."""
    from scipy.special import ndtr

    factor, weights = np.polynomial.hermite_e.hermegauss(200)
    chance = ndtr(factor * np.sqrt(correlation / (1 - correlation)))
    mastered = profiles.sum(axis=1, keepdims=True)
    shares = chance**mastered * (1 - chance) ** (profiles.shape[1] - mastered) @ weights
    return shares / shares.sum()
