"""Attribute profiles, and the hierarchies that rule some of them out."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.names import as_list, match
from polybayes.space.levels import Levels, level_order
from polybayes.space.space import Mirror, Space, neighbour_table

type Hierarchy = Iterable[Sequence[str]] | Mapping[str, str | Iterable[str]]


def read_hierarchy(hierarchy: Hierarchy | None, levels: Levels) -> list[tuple[str, str]]:
    """(prerequisite, dependent) pairs, from chains of names or a dict of prerequisites.

    An attribute with several levels stands for its first. Their own order is added.
    """
    attributes = [level for own in levels.values() for level in own]
    meant = {level: level for level in attributes} | {name: own[0] for name, own in levels.items()}
    if isinstance(hierarchy, Mapping):
        chains = [[first, then] for then, needs in hierarchy.items() for first in as_list(needs)]
    else:
        entries = as_list(hierarchy)
        one_chain = entries and all(isinstance(entry, str) for entry in entries)
        chains = [entries] if one_chain else [as_list(entry) for entry in entries]
    pairs: list[tuple[str, str]] = []
    for chain in chains:
        found = match(chain, list(meant))
        if unknown := [name for name, hit in zip(chain, found, strict=True) if hit is None]:
            raise InputError(f"The hierarchy names {listing(unknown)}, not among the attributes.")
        if len(chain) < 2:
            raise InputError(f"The hierarchy gives {listing(chain)} no prerequisite or dependent.")
        names = [meant[str(name)] for name in found]
        pairs += zip(names, names[1:], strict=False)
    pairs += level_order(levels)
    learning_order(attributes, pairs)
    return list(dict.fromkeys(pairs))


def learning_order(attributes: Sequence[str], pairs: Sequence[tuple[str, str]]) -> list[int]:
    """The attributes' positions, each after its prerequisites."""
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(attributes, ()))
    for first, then in pairs:
        sorter.add(then, first)
    try:
        return [list(attributes).index(name) for name in sorter.static_order()]
    except CycleError as error:
        circle = " → ".join(error.args[1])
        raise InputError(f"The hierarchy goes round in a circle: {circle}.") from None


def possible_profiles(
    attributes: Sequence[str],
    pairs: Sequence[tuple[str, str]],
    implied: Sequence[tuple[str, str]] = (),
) -> pd.DataFrame:
    """Profile x attribute, 0 or 1: every profile that respects the prerequisites.

    Of an ``implied`` pair, a profile's name leaves out the first where it has the second.
    """
    names = list(attributes)
    mastery = (np.arange(2 ** len(names))[:, None] >> np.arange(len(names)) & 1).astype(np.int8)
    for first, then in pairs:
        mastery = mastery[mastery[:, names.index(first)] >= mastery[:, names.index(then)]]
    shown = mastery.copy()
    for first, then in implied:
        shown[:, names.index(first)] -= mastery[:, names.index(then)]
    index = pd.Index(profile_labels(shown, names), name="profile")
    if not index.is_unique:
        raise InputError(
            f"Two profiles would both be called {listing(index[index.duplicated()][:1])}; rename "
            "the attribute that is called 'none' or has ' + ' in its name."
        )
    return pd.DataFrame(mastery, index=index, columns=pd.Index(names, name="attribute"))


def profile_labels(mastery: Ints, names: Sequence[str]) -> list[str]:
    """The mastered attributes of each row, in words."""
    return [
        " + ".join([name for name, has in zip(names, row, strict=True) if has]) or "none"
        for row in mastery.tolist()
    ]


def profile_space(profiles: pd.DataFrame) -> Space:
    """An attribute outside any hierarchy has a mirror: its masters become its non-masters."""
    others = enumerate(neighbour_table(profiles.to_numpy(int)).T)
    return Space(profiles, [Mirror(other, k) for k, other in others if other.min() >= 0])
