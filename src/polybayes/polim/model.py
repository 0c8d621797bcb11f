"""The polytomous local independence model."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.errors import InputError
from polybayes.inputs.codes import Categories
from polybayes.inputs.combining import Testlets, parts_by_item
from polybayes.inputs.responses import Responses
from polybayes.inputs.structure import align_structure, read_structure
from polybayes.latent.specification import Specification
from polybayes.measurement.levels import level_item
from polybayes.model import Model
from polybayes.polim.order import StructureProperties
from polybayes.polim.results import PoLIMEstimate, PoLIMPosterior
from polybayes.population.base import Population
from polybayes.priors.prior import Prior
from polybayes.space.space import Space
from polybayes.space.states import state_space

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class PoLIM(Model[PoLIMEstimate, PoLIMPosterior]):
    r"""The polytomous local independence model of Stefanutti et al. (2020).

    A respondent is in a state K, which gives each item q a true level. The answer depends only
    on that level. With two levels this is the basic local independence model (BLIM).

    $$P(R) = \sum_K \pi_K \prod_q \epsilon_q(K(q), R(q))$$

    Parameters
    ----------
    states : DataFrame, path or array
        The structure: states by items, in the responses' codes after reversal.
    monotone : bool, default False
        Require half-monotone rows: on each side of the true level, further means less likely.
    population : Population, optional
        `Groups` or `Regression`. By default each state has a probability of its own.
    prior : Prior, optional
        By default ``Prior()``.
    categories : sequence or dict, optional
        The items' possible codes, if the responses may not show them all.

    Attributes
    ----------
    states : DataFrame
        States x items, as `read_structure` returns them.

    See Also
    --------
    GPDM : The model for attributes and a Q-matrix.

    structure_from_prerequisites, learn_structure : States from theory, or from the responses.

    References
    ----------
    Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
    independence model to polytomous data. *Psychometrika, 85*, 684-715.

    Examples
    --------
    >>> states = pd.DataFrame({"add": [0, 1, 2, 2], "multiply": [0, 0, 1, 2]})
    >>> model = pb.PoLIM(states, monotone=True)
    >>> model.items, model.properties().closed_under_union
    (['add', 'multiply'], True)
    """

    estimate_type, posterior_type = PoLIMEstimate, PoLIMPosterior
    has_levels = True

    def __init__(
        self,
        states: Any,
        *,
        monotone: bool = False,
        population: Population | None = None,
        prior: Prior | None = None,
        categories: Categories = None,
    ) -> None:
        super().__init__(monotone, population, prior, categories)
        self.states = read_structure(states)

    @property
    def items(self) -> list[str]:
        """The items' names."""
        return list(self.states.columns)

    def bind(self, responses: Any) -> tuple[Self, Responses]:
        """The model with these responses' item names and categories, and the coded responses.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            The answers, as in `fit`.

        Returns
        -------
        model : PoLIM
            The model as a fit of these responses holds it.
        responses : Responses
            The answers to the model's items.
        """
        levels, coded = align_structure(
            self.states, responses, self.categories, self.population.columns
        )
        columns = zip(coded.categories.items(), levels.T.tolist(), strict=True)
        codes = {item: [scale[rank] for rank in ranks] for (item, scale), ranks in columns}
        states = pd.DataFrame(codes, index=self.states.index)
        population = self.population.fitted_to(coded)
        return self.replace(
            states=states, categories=coded.categories, population=population
        ), coded

    @cached_property
    def _scales(self) -> dict[str, tuple[Any, ...]]:
        """Items without stated categories take every level that the structure uses."""
        scales = self._categories_or(())
        if all(scales.values()):
            return scales
        used = pd.unique(self.states.to_numpy().ravel()).tolist()
        if any(isinstance(level, str) for level in used):
            raise InputError("The states' levels are words; give their order with `categories`.")
        return self._categories_or(tuple(sorted(used)))

    @cached_property
    def levels(self) -> Ints:
        """State x item: the rank of the true level."""
        ranks = {
            item: pd.Index(self._scales[item]).get_indexer(self.states[item]) for item in self.items
        }
        for item, column in ranks.items():
            if column.min() < 0:
                level = self.states[item].iloc[column.argmin()]
                raise InputError(
                    f"A state gives item '{item}' the level {level}, which it cannot take."
                )
        return np.column_stack(list(ranks.values())).astype(np.int8)

    @cached_property
    def row_levels(self) -> Ints:
        """By row of the engine's table: the rank of its true level."""
        return np.concatenate([np.unique(column) for column in self.levels.T]).astype(int)

    def combine(self, testlets: Testlets) -> Self:
        """The model for `Responses.combine`: a testlet's level is the sum of its items' ranks.

        States that differ only within a testlet, at an equal sum, become one.

        Parameters
        ----------
        testlets : dict
            The items of each testlet, under its new name.

        Returns
        -------
        PoLIM
            A model in which each testlet takes the place of its items.
        """
        parts, ranks = (
            parts_by_item(testlets, self.items),
            pd.DataFrame(self.levels, self.states.index, self.items),
        )
        levels = {
            name: self.states[name] if name in self.items else ranks[own].sum(axis=1)
            for name, own in parts.items()
        }
        states = pd.DataFrame(levels).drop_duplicates()
        return self.replace(states=states, categories=self._categories_after(parts))

    def properties(self) -> StructureProperties:
        """Closure under union and intersection, and forward and backward gradedness.

        Returns
        -------
        StructureProperties
            Those of `states`. They need no responses.
        """
        return StructureProperties(self)

    def plot_structure(self, *, ax: Axes | None = None) -> Figure:
        """The Hasse diagram of up to 64 states.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.polim.plots import plot_structure

        return plot_structure(self, None, ax)

    @cached_property
    def spec(self) -> Specification:
        """The model as the engine sees it."""
        items = [
            level_item(item, self._scales[item], levels, self.monotone, self.prior)
            for item, levels in zip(self.items, self.levels.T, strict=True)
        ]
        space = state_space(self.levels, self.states.index)
        return Specification(items, space, self.population, self.prior)

    def describe_classes(self, posteriors: Floats) -> dict[str, Any]:
        """Each item's level in the likeliest state, given rows of class probabilities.

        Parameters
        ----------
        posteriors : ndarray
            Respondents x states.

        Returns
        -------
        dict
            An array of levels for each item.
        """
        likeliest = posteriors.argmax(axis=1)
        return {item: self.states[item].to_numpy()[likeliest] for item in self.items}

    def arguments(self) -> dict[str, Any]:
        """The arguments that build this model.

        Returns
        -------
        dict
            By name, as `PoLIM` takes them.
        """
        return {"states": self.states} | super().arguments()

    def description(self) -> dict[str, str]:
        """The model and its priors, line by line."""
        ratios = "omega, upsilon ~ Beta({:g}, {:g})".format(*self.prior.shares or (1, 1))
        tilted = self.prior.describe_rows("on the true level for each other category")
        rows = ratios if self.monotone else tilted
        return {
            "Model": f"PoLIM, {len(self.items)} items, {len(self.states):,} states",
            "Monotone": "yes (half-monotone rows)" if self.monotone else "no",
            **self._population_lines("states", Space(pd.DataFrame(index=self.states.index))),
            "Prior of items": rows,
        }
