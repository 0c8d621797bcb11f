"""What the tables, checks and plots of a PoLIM need to know of the model."""

from typing import Protocol

import pandas as pd

from polybayes.arrays import Ints
from polybayes.results.fit import FittedModel

_EXTRACTED = "extracted "


class Design(FittedModel, Protocol):
    """A structure, in codes and in ranks. `PoLIM` is one."""

    states: pd.DataFrame
    monotone: bool

    @property
    def items(self) -> list[str]: ...
    @property
    def levels(self) -> Ints: ...
    @property
    def row_levels(self) -> Ints: ...


def mark_extracted(states: pd.DataFrame) -> pd.DataFrame:
    """Name the states for what they are. Names travel with their table, through files too."""
    names = [f"{_EXTRACTED}{n}" for n in range(1, len(states) + 1)]
    return states.set_axis(pd.Index(names, name="state"))


def is_extracted(states: pd.DataFrame) -> bool:
    """Whether the states were made from responses. Many are then one respondent's answers."""
    return any(str(name).startswith(_EXTRACTED) for name in states.index)
