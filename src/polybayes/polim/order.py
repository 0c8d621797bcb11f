"""The order of a structure's states: closure, gradedness and the covering relation."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.display import Described
from polybayes.errors import listing
from polybayes.polim.design import Design
from polybayes.polim.structures import row_keys


@dataclass(frozen=True, eq=False, repr=False)
class StructureProperties(Described):
    """The order properties of a structure (section 2.1), each computed when first asked for."""

    model: Design

    @cached_property
    def closed_under_union(self) -> bool:
        """Whether the item-wise maximum of any two states is a state."""
        return _is_closed(self.model.levels)

    @cached_property
    def closed_under_intersection(self) -> bool:
        """Whether the item-wise minimum of any two states is a state."""
        return _is_closed(-self.model.levels)

    @cached_property
    def gradedness(self) -> pd.DataFrame:
        """By item and step between two neighbouring levels in use: ``forward`` and ``backward``.

        A step is forward graded if every state at its lower level stays a state when that item
        alone is raised to the upper level, and backward graded for the reverse. Either way the
        errors of one of the two levels trade off against state probabilities: the model is not
        identified.
        """
        levels, rows = self.model.levels, []
        for j, item in enumerate(self.model.spec.items):
            for low, high in pairwise(np.unique(levels[:, j])):
                lower, upper = levels[levels[:, j] == low], levels[levels[:, j] == high]
                lower[:, j] = high
                twins = np.isin(row_keys(lower), row_keys(upper)).sum()
                codes = item.categories[low], item.categories[high]
                rows.append((item.name, *codes, twins == len(lower), twins == len(upper)))
        table = pd.DataFrame(rows, columns=["item", "lower", "upper", "forward", "backward"])
        return table.set_index(["item", "lower", "upper"]).astype(bool)

    @property
    def forward_graded(self) -> list[str]:
        """The items with a forward graded step."""
        return self._graded("forward")

    @property
    def backward_graded(self) -> list[str]:
        """The items with a backward graded step."""
        return self._graded("backward")

    def _graded(self, way: str) -> list[str]:
        return self.gradedness.index[self.gradedness[way]].unique("item").tolist()

    def description(self) -> dict[str, str]:
        """The properties, line by line."""
        return {
            "Structure": f"{len(self.model.states):,} states, {len(self.model.items)} items",
            "Closed under union": "yes" if self.closed_under_union else "no",
            "Closed under intersection": "yes" if self.closed_under_intersection else "no",
            "Forward graded in": listing(self.forward_graded, 12) or "no item",
            "Backward graded in": listing(self.backward_graded, 12) or "no item",
        }


def _is_closed(levels: Ints) -> bool:
    """Build the closure under union from the bottom, and stop at the first union that is no state.

    Only states that are not unions of earlier ones cost anything, and those are few.
    """
    known = {state.tobytes() for state in levels}
    closure: dict[bytes, Any] = {}
    for state in levels[np.argsort(levels.sum(axis=1))]:
        if state.tobytes() not in closure:
            earlier = np.frombuffer(b"".join(closure), np.int8).reshape(-1, len(state))
            unions = [state.tobytes(), *row_keys(np.maximum(earlier, state)).tolist()]
            if not known.issuperset(unions):
                return False
            closure |= dict.fromkeys(unions)
    return True


def covers(levels: Ints) -> Ints:
    """The pairs (lower, upper) of states with no state between them: a Hasse diagram's edges."""
    below = (levels[:, None] <= levels).all(axis=2) & ~np.eye(len(levels), dtype=bool)
    return np.argwhere(below & ~(below @ below))
