"""Attributes with ordered levels (Chen & de la Torre, 2013).

Reaching a level is a binary attribute, whose prerequisite is the level below. An item with an entry
of 2 needs that one attribute, so everything that respects a hierarchy respects the order.
"""

from itertools import pairwise

import pandas as pd

from polybayes.errors import InputError, listing
from polybayes.inputs.names import repeated
from polybayes.limits import MAX_ATTRIBUTES, require_within

type Levels = dict[str, list[str]]  # by attribute, the names of its levels above the lowest


def levels_of(q_matrix: pd.DataFrame) -> Levels:
    """A binary attribute's one level goes by the attribute's own name."""
    levels = {
        str(name): [f"{name} level {n}" for n in range(1, top + 1)] if top > 1 else [str(name)]
        for name, top in q_matrix.max().items()
    }
    names = [level for own in levels.values() for level in own]
    require_within(len(names), MAX_ATTRIBUTES, "levels above the lowest, in all", "The Q-matrix")
    if twice := repeated(names):
        raise InputError(f"{listing(twice)} names both an attribute and a level; rename it.")
    return levels


def by_level(q_matrix: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """The binary Q-matrix, with a column for each level."""
    if all(len(own) == 1 for own in levels.values()):
        return q_matrix
    columns = {
        level: (q_matrix[name] == n).astype(int)
        for name, own in levels.items()
        for n, level in enumerate(own, 1)
    }
    return pd.DataFrame(columns)


def level_order(levels: Levels) -> list[tuple[str, str]]:
    """Each level with the next."""
    return [pair for own in levels.values() for pair in pairwise(own)]
