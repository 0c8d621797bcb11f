"""The design of the paper's simulation study (section 4.1)."""

from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Seed
from polybayes.errors import InputError
from polybayes.latent.specification import Specification
from polybayes.polim.model import PoLIM
from polybayes.polim.structures import random_structure
from polybayes.results.simulation import Simulation, simulate


def simulate_polim(
    n_respondents: int,
    n_states: int = 1000,
    n_items: int = 10,
    n_levels: int = 4,
    *,
    accuracy: float = 0.85,
    monotone: bool = True,
    states: Any = None,
    seed: Seed = None,
) -> tuple[pd.DataFrame, Simulation]:
    """Simulate respondents in equally likely states, as in the paper's study.

    Parameters
    ----------
    n_respondents : int
        The size of the sample.
    n_states : int, default 1000
        The number of states in the random structure.
    n_items : int, default 10
        Its number of items.
    n_levels : int, default 4
        The number of levels of each item.
    accuracy : float, default 0.85
        The paper's m: each true level is answered with a probability drawn from [m, 1). The
        errors split the rest in random proportions.
    monotone : bool, default True
        Sort each row's errors, so that a nearer answer is likelier.
    states : DataFrame, path or array, optional
        A structure of your own, in place of the random one.
    seed : int, optional
        Makes the result repeatable.

    Returns
    -------
    states : DataFrame
        States by items.
    responses : Simulation
        With the true ``classes``, ``class_probs`` and ``item_probs``.

    See Also
    --------
    Model.simulate : Simulate with probabilities of your own.

    References
    ----------
    Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
    independence model to polytomous data. *Psychometrika, 85*, 684-715.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
    >>> states.shape, responses.to_frame().shape
    ((8, 6), (500, 6))
    """
    rng = np.random.default_rng(seed)
    if states is None:
        states = random_structure(n_states, n_items, n_levels, seed=rng)
        model = PoLIM(states, categories=range(n_levels))
    else:
        model = PoLIM(states)
    item_probs = true_errors(model, accuracy, monotone, rng)
    return model.states, simulate(
        model.spec, n_respondents, equal_shares(model.spec), item_probs, rng
    )


def equal_shares(spec: Specification) -> Floats:
    """The uniform distribution on the states."""
    return np.full(len(spec.classes), 1 / len(spec.classes))


def true_errors(model: PoLIM, accuracy: float, monotone: bool, rng: np.random.Generator) -> Floats:
    """Item probabilities by cell. From one seed, both scenarios have the same values in a row."""
    if not 0.5 <= accuracy < 1:
        raise InputError(f"accuracy must be at least 0.5 and below 1, not {accuracy!r}.")
    rows, spec = [], model.spec
    for level, n in zip(model.row_levels, spec.n_categories[spec.row_item], strict=True):
        correct, errors = rng.uniform(accuracy, 1), 1 - rng.random(n - 1)
        row = np.insert(errors / errors.sum() * (1 - correct), level, correct)
        nearest_first = np.lexsort([rng.random(n), np.abs(np.arange(n) - level)])
        if monotone:
            row[nearest_first] = np.sort(row)[::-1]
        rows.append(row)
    return np.concatenate(rows)
