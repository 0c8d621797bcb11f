"""Simulated responses, with the truth behind them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Seed
from polybayes.errors import InputError, listing, require_count
from polybayes.inputs.responses import Responses
from polybayes.latent.simulation import draw_answers, draw_classes
from polybayes.latent.specification import Specification
from polybayes.latent.state import prior_draw


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Responses):
    """`Responses` that were simulated.

    Attributes
    ----------
    classes : pd.Series
        Each respondent's true state or profile.
    class_probs, item_probs : pd.Series
        The true parameters, indexed like the tables of a result.
    """

    classes: pd.Series
    class_probs: pd.Series
    item_probs: pd.Series

    def beside(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of a result's ``item_probabilities`` that have a ``truth``, with it.

        Parameters
        ----------
        table : DataFrame
            The result's ``item_probabilities()``.

        Returns
        -------
        DataFrame
            By ``item``, ``group`` and ``category``: the table's columns, and ``truth``.
        """
        return table.reindex(self.item_probs.index).assign(truth=self.item_probs.to_numpy())


def is_truth_of(responses: Any, spec: Specification) -> TypeGuard[Simulation]:
    """Whether these are simulated responses whose true parameters are this model's own."""
    return (
        isinstance(responses, Simulation)
        and responses.item_probs.index.equals(spec.cells)
        and responses.class_probs.index.equals(spec.classes)
    )


def simulate(
    spec: Specification,
    n_respondents: int,
    class_probs: Floats,
    item_probs: Floats,
    rng: np.random.Generator,
) -> Simulation:
    """Draw classes, then answers."""
    require_count(n_respondents=n_respondents)
    classes = draw_classes(class_probs, n_respondents, rng)
    ranks = draw_answers(spec, classes, item_probs, rng)
    responses = Responses.from_ranks(ranks, {item.name: item.categories for item in spec.items})
    return Simulation(
        *(responses.ranks, responses.index, responses.counts, responses.coding),
        pd.Series(pd.Categorical.from_codes(classes, spec.classes), name=spec.classes.name),
        pd.Series(class_probs, spec.classes, name="truth"),
        pd.Series(item_probs, spec.cells, name="truth"),
    )


def prior_probabilities(spec: Specification, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Class and item probabilities drawn from the prior."""
    draw = prior_draw(spec, rng)
    return draw.class_probs, draw.tables.table[spec.is_cell]


def simulate_from_model(
    spec: Specification, n_respondents: int, class_probs: Any, item_probs: Any, seed: Seed
) -> Simulation:
    """`simulate` with a user's probabilities, checked, and prior draws for those left out."""
    rng = np.random.default_rng(seed)
    classes, cells = prior_probabilities(spec, rng)
    if class_probs is not None:
        classes = _checked("class_probs", _in_order(class_probs, spec.classes), classes.shape)
    if isinstance(item_probs, Mapping):
        if odd := set(item_probs).symmetric_difference(spec.names):
            raise InputError(f"item_probs must name exactly the model's items; see {listing(odd)}.")
        tables = [item_probs[name] for name in spec.names]
    elif item_probs is not None and all(map(np.isscalar, item_probs)):
        flat = np.asarray(_in_order(item_probs, spec.cells), dtype=float)
        if flat.shape != cells.shape:
            raise InputError(f"item_probs must hold {len(cells)} cells, not {len(flat)}.")
        tables = [flat[spec.item_cells(j)].reshape(i.prior.shape) for j, i in enumerate(spec.items)]
    else:
        tables = item_probs
    if tables is not None:
        if len(tables) != len(spec.items):
            raise InputError(f"item_probs must hold {len(spec.items)} tables, not {len(tables)}.")
        checked = (
            _checked(f"The table of item '{item.name}'", table, item.prior.shape).ravel()
            for item, table in zip(spec.items, tables, strict=True)
        )
        cells = np.concatenate(list(checked))
    return simulate(spec, n_respondents, classes, cells, rng)


def _in_order(values: Any, index: pd.Index) -> Any:
    labelled = isinstance(values, pd.Series) and not isinstance(values.index, pd.RangeIndex)
    return values.reindex(index) if labelled else values


def _checked(name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    probabilities = np.asarray(values, dtype=float)
    if probabilities.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {probabilities.shape}.")
    if not (np.all(probabilities >= 0) and np.allclose(probabilities.sum(axis=-1), 1, atol=1e-6)):
        raise InputError(f"{name} must hold probabilities that sum to one.")
    return probabilities
