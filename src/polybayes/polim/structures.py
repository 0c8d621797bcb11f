"""Structures made at random or from prerequisites."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints, Seed
from polybayes.errors import InputError, require_count
from polybayes.inputs.codes import Categories, Code, declared_codes
from polybayes.inputs.names import as_list, by_item, default_names, match, require_distinct, tidy
from polybayes.inputs.scale import Scale
from polybayes.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_ITEMS, require_within

type Level = str | tuple[str, Code]


def labelled(levels: Ints, categories: Mapping[str, Sequence[Code]]) -> pd.DataFrame:
    """Ranks (state x item) as a table of codes, from the lowest total to the highest."""
    levels = levels[np.lexsort([*levels.T, levels.sum(axis=1)])]
    columns = zip(categories.items(), levels.T, strict=True)
    return pd.DataFrame({item: pd.Index(codes)[ranks] for (item, codes), ranks in columns})


def random_structure(
    n_states: int = 1000, n_items: int = 10, n_levels: int = 4, *, seed: Seed = None
) -> pd.DataFrame:
    """The lowest state, the highest, and others drawn without replacement (section 4.1).

    The defaults are the paper's.

    Parameters
    ----------
    n_states : int, default 1000
        The number of states, at least 2.
    n_items : int, default 10
        The number of items.
    n_levels : int, default 4
        The number of levels of each item, at least 2.
    seed : int, optional
        Makes the result repeatable.

    Returns
    -------
    DataFrame
        States by items, with levels from 0, from the lowest total to the highest.

    See Also
    --------
    simulate_polim : Such a structure, with responses.

    References
    ----------
    Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
    independence model to polytomous data. *Psychometrika, 85*, 684-715.

    Examples
    --------
    >>> states = pb.random_structure(5, n_items=3, n_levels=4, seed=1)
    >>> states.iloc[[0, -1]].to_numpy().tolist()
    [[0, 0, 0], [3, 3, 3]]
    """
    require_count(2, n_states=n_states, n_levels=n_levels)
    require_count(n_items=n_items)
    require_within(n_states, MAX_CLASSES, "states", "The structure")
    require_within(n_items, MAX_ITEMS, "items", "The structure")
    require_within(n_levels, MAX_CATEGORIES, "levels", "Each item")
    if n_states > (possible := int(n_levels) ** int(n_items)):
        raise InputError(
            f"{n_items} items with {n_levels} levels allow {possible:,} states, not {n_states:,}."
        )
    rng = np.random.default_rng(seed)
    found = dict.fromkeys(bytes([level] * n_items) for level in (0, n_levels - 1))
    while len(found) < n_states:
        found |= dict.fromkeys(
            map(bytes, rng.integers(n_levels, size=(n_states, n_items), dtype="b"))
        )
    levels = np.frombuffer(b"".join(found), np.int8).reshape(-1, n_items)[:n_states]
    return labelled(levels, dict.fromkeys(default_names(n_items), range(n_levels)))


def structure_from_prerequisites(
    items: Iterable[str],
    prerequisites: Mapping[Level, Level | Iterable[Level]],
    *,
    categories: Categories = (0, 1),
) -> pd.DataFrame:
    """Every state that respects prerequisites between item levels.

    The structure is closed under union and intersection.

    Parameters
    ----------
    items : sequence of str
        The items' names.
    prerequisites : dict
        ``{("divide", 2): [("add", 1), ("multiply", 2)]}`` says that level 2 or more on divide
        needs at least 1 on add and 2 on multiply. An item's name alone means its second level:
        for two levels, ``{"divide": ["add", "multiply"]}``.
    categories : sequence or dict, default (0, 1)
        The levels' codes from lowest to highest: for all items, or by item.

    Returns
    -------
    DataFrame
        States by items.

    See Also
    --------
    LearnedStructure.prerequisites : The prerequisites that responses show.

    Examples
    --------
    >>> pb.structure_from_prerequisites(["add", "multiply"], {"multiply": ["add"]})
       add  multiply
    0    0         0
    1    1         0
    2    1         1
    """
    names = [tidy(item) for item in as_list(items)]
    require_distinct(names, "item", "`items`")
    if not names or not isinstance(prerequisites, Mapping):
        raise InputError("Give the items' names, and the prerequisites as a dict.")
    stated = by_item("categories", categories, names)
    scales = {item: Scale.of(declared_codes(item, stated.get(item, (0, 1)))) for item in names}
    first = np.cumsum([0] + [len(scale.categories) for scale in scales.values()])

    def place(level: Any) -> int:
        """Where an item's level stands in the list of all levels."""
        name, *code = level if isinstance(level, tuple) and len(level) == 2 else [level]
        (item,) = match([name], names)
        if item is None:
            raise InputError(f"The prerequisites name {name!r}, which is not among the items.")
        return int(first[names.index(item)]) + (scales[item].rank(item, *code) if code else 1)

    # Each level needs the one below it, and every state has the lowest.
    pairs = [(k, k - 1) for k in np.setdiff1d(np.arange(first[-1]), first).tolist()]
    for level, needed in prerequisites.items():
        is_pair = isinstance(needed, tuple) and len(needed) == 2 and needed[1] not in names
        single = isinstance(needed, str) or (is_pair and not isinstance(needed[1], tuple))  # type: ignore[index]
        pairs += [(place(level), place(one)) for one in ([needed] if single else needed)]
    levels = _closed_states(pairs, first)
    return labelled(levels, {item: scale.categories for item, scale in scales.items()})


def _closed_states(pairs: list[tuple[int, int]], first: Ints) -> Ints:
    """Unions of the least states that reach each level (Birkhoff, 1937)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import breadth_first_order

    size = first[-1]
    needs = coo_array((np.ones(len(pairs)), np.transpose(pairs)), shape=(size, size)).tocsr()
    item_of = np.repeat(np.arange(len(first) - 1), np.diff(first))

    def least_state(level: int) -> Ints:
        reached = breadth_first_order(needs, level, return_predecessors=False)
        state = np.zeros(len(first) - 1, np.int8)
        np.maximum.at(state, item_of[reached], reached - first[item_of[reached]])
        return state

    states = np.maximum.reduce([least_state(level) for level in first[:-1]])[None]
    for level in range(size):
        both = np.concatenate([states, np.maximum(states, least_state(level))])
        states = both[np.unique(row_keys(both), return_index=True)[1]]
        if len(states) > MAX_CLASSES:
            raise InputError(
                f"These prerequisites allow more than {MAX_CLASSES:,} states, which is the limit; "
                "add prerequisites or use fewer items."
            )
    return states


def row_keys(levels: Ints) -> Any:
    """Each state as one value that can be sorted and compared."""
    return np.ascontiguousarray(levels, np.int8).view(f"V{levels.shape[1]}").ravel()
