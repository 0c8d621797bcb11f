"""What the tables and checks of a GPDM need to know of the model."""

from typing import Any, Protocol, Self

import pandas as pd

from polybayes.population.base import Population
from polybayes.results.fit import FittedModel


class Design(FittedModel, Protocol):
    """A Q-matrix with its items' forms and the profiles that it allows. `GPDM` is one."""

    q_matrix: pd.DataFrame
    forms: dict[str, str]
    hierarchy: list[tuple[str, str]]
    levels: dict[str, list[str]]
    monotone: bool
    sequential: bool
    population: Population

    @property
    def items(self) -> list[str]: ...
    @property
    def attributes(self) -> list[str]: ...
    @property
    def profiles(self) -> pd.DataFrame: ...
    @property
    def steps(self) -> pd.DataFrame: ...
    def as_steps(self) -> Self: ...
    def fit(self, responses: Any, *, seed: Any = None) -> Any: ...
    def replace(self, **changes: Any) -> Self: ...
