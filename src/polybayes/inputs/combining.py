"""Dependent items made into one, whose answer is the sum of their ranks."""

from collections.abc import Mapping, Sequence

import numpy as np

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Column
from polybayes.inputs.encoding import UNSEEN, to_ranks
from polybayes.inputs.names import Names, find, key, match, repeated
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
        columns.append(_sum(ranks[:, [position[part] for part in parts]]))
        own = tuple((part, scales[part]) for part in parts)
        new_scales[name] = scales.get(name) or Scale.of(range(size), declared=True, parts=own)
    return np.column_stack(columns), new_scales


def uncombined(scales: Mapping[str, Scale], names: Sequence[str]) -> dict[str, Scale]:
    """The items to look for among these names: a testlet that is not there stands as its parts."""
    wanted: dict[str, Scale] = {}
    for (item, scale), hit in zip(scales.items(), match(scales, names), strict=True):
        wanted |= uncombined(dict(scale.parts), names) if scale.parts and not hit else {item: scale}
    return wanted


def recombined(ranks: Ints, items: Sequence[str], scales: Mapping[str, Scale]) -> Ints:
    """The ranks on these scales, given those of the ``items`` that `uncombined` asked for."""
    if list(items) == list(scales):
        return ranks
    given = dict(zip(items, ranks.T, strict=True))

    def column(item: str, scale: Scale) -> Ints:
        if item in given:
            return given[item]
        sums = _sum(np.column_stack([column(*part) for part in scale.parts]))
        answers = {item: Column(list(range(sums.max(initial=0) + 1)), sums)}
        return to_ranks(answers, {item: scale.raw_ranks()}, UNSEEN)[:, 0]

    return np.column_stack([column(item, scale) for item, scale in scales.items()])


def require_same_sums(item: str, source: Scale, target: Scale) -> None:
    """Refuse a testlet of other parts, or of parts ranked otherwise, as few answers often are."""
    if not (source.parts and target.parts):
        return
    theirs, ours = ({key(name): scale for name, scale in s.parts} for s in (source, target))
    if theirs.keys() != ours.keys() or not all(
        scale.raw_ranks().items() <= ours[name].raw_ranks().items()
        for name, scale in theirs.items()
    ):
        raise InputError(
            f"These responses sum the testlet '{item}' otherwise than the fit does; score the "
            "answers as they were before combining."
        )
    for name, scale in source.parts:
        require_same_sums(name, scale, ours[key(name)])


def _sum(ranks: Ints) -> Ints:
    return np.where(ranks.min(axis=1) < 0, -1, ranks.sum(axis=1)).astype(np.int8)
