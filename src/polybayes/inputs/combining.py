"""Dependent items made into one, whose answer is the sum of their ranks."""

from collections.abc import Mapping, Sequence

import numpy as np

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.names import Names, find, match, repeated
from polybayes.inputs.scale import Scale
from polybayes.limits import MAX_CATEGORIES, require_within

type Testlets = Mapping[str, Names]


def parts_by_item(testlets: Testlets, items: Sequence[str]) -> dict[str, list[str]]:
    """The items after combining, each with its parts. A testlet stands where its first part did."""
    if not isinstance(testlets, Mapping):
        raise InputError("Give the items to combine by a new name, as in {'passage': ['a', 'b']}.")
    found = {str(n): find(parts, items, f"The testlet '{n}'") for n, parts in testlets.items()}
    if short := [name for name, parts in found.items() if len(parts) < 2]:
        raise InputError(f"A testlet needs two items or more, and {listing(short)} has not.")
    if twice := repeated(part for parts in found.values() for part in parts):
        raise InputError(f"An item can be in one testlet only; see {listing(twice)}.")
    if taken := [name for name, hit in zip(found, match(found, items), strict=True) if hit]:
        raise InputError(f"A testlet needs a new name, and {listing(taken)} is an item's.")
    owner = {part: name for name, parts in found.items() for part in parts}
    names = dict.fromkeys(owner.get(item, item) for item in items)
    return {name: found.get(name, [name]) for name in names}


def combined(
    ranks: Ints, scales: Mapping[str, Scale], testlets: Testlets
) -> tuple[Ints, dict[str, Scale]]:
    """The ranks and scales after combining. A sum with a missing part is missing."""
    position = {item: j for j, item in enumerate(scales)}
    columns, new_scales = [], {}
    for name, parts in parts_by_item(testlets, list(scales)).items():
        size = sum(len(scales[part].categories) - 1 for part in parts) + 1
        require_within(size, MAX_CATEGORIES, "categories", f"The testlet '{name}'")
        own = ranks[:, [position[part] for part in parts]]
        columns.append(np.where(own.min(axis=1) < 0, -1, own.sum(axis=1)).astype(np.int8))
        new_scales[name] = scales.get(name) or Scale.of(range(size), declared=True)
    return np.column_stack(columns), new_scales
