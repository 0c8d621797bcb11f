"""Changes to the coding of answers that have been read: reversals, and merges in many items."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, numbers
from polybayes.inputs.names import Names, as_list, find
from polybayes.inputs.scale import Scale
from polybayes.inputs.screening import response_scales, symmetric


def merged_scales(
    scales: Mapping[str, Scale], items: Names | None, codes: Iterable[Code]
) -> dict[str, Scale]:
    """The scales of the named items, or of all, with the same categories made one in each."""
    names = list(scales) if items is None else find(items, list(scales), "The merge")
    if not names:
        raise InputError("The merge names no item; give None to merge in all of them.")
    codes = as_list(codes)
    return {item: scales[item].merged(item, codes) for item in names}


def mirrors(
    scales: Mapping[str, Scale], ranks: Ints, items: Sequence[str]
) -> dict[str, tuple[Code, ...]]:
    """The whole response scale on which each of ``items`` is reversed, as when it is read."""
    found = {item: scales[item].mirror or scales[item].codes for item in items}
    unknown = [item for item in items if _may_lack_codes(scales[item])]
    if not unknown:
        return found
    tallies: dict[str, dict[Code, int]] = {}
    for column, (item, scale) in zip(ranks.T, scales.items(), strict=True):
        sizes = np.bincount(column + 1, minlength=len(scale.groups) + 1)[1:].tolist()
        groups = zip(scale.groups, sizes, strict=True)
        tallies[item] = {scale.mirrored(code): size for group, size in groups for code in group}
    shared = response_scales(tallies, unknown, unknown)
    return found | {item: symmetric(shared[item]) for item in unknown}


def _may_lack_codes(scale: Scale) -> bool:
    stated = scale.mirror or scale.declared or scale.precoded
    return not stated and numbers(scale.codes) == list(scale.codes)


def turned(scale: Scale, mirror: tuple[Code, ...]) -> Scale:
    """The scale from its other end, with its merges. One that was reversed is so no longer."""
    image = replace(scale, mirror=mirror).mirrored
    groups = tuple(tuple(map(image, group[::-1])) for group in scale.groups[::-1])
    categories = scale.categories
    if not scale.is_relabelled:
        joined = [label not in group for label, group in zip(categories, scale.groups, strict=True)]
        categories = tuple(
            " / ".join(map(str, group)) if join else group[0]
            for group, join in zip(groups, joined[::-1], strict=True)
        )
    return replace(
        scale, groups=groups, categories=categories, mirror=() if scale.mirror else mirror
    )


def turned_ranks(ranks: Ints, n_categories: Ints, turn: Sequence[bool] | np.ndarray) -> Ints:
    """Ranks, rows x items, counted from the other end in the items to ``turn``."""
    top = (n_categories - 1).astype(ranks.dtype)
    return np.where(np.asarray(turn) & (ranks >= 0), top - ranks, ranks)


def require_no_finer(item: str, scale: Scale, target: Scale) -> None:
    """Refuse to bring answers onto a scale that tells apart codes which they have merged."""
    if scale.binary and not target.binary:
        raise InputError(
            f"Item '{item}' came dichotomised, at a cut that is not known; give the answers as "
            "they were tested."
        )
    for group in scale.groups:
        if len({rank for rank, own in enumerate(target.groups) if set(own) & set(group)}) > 1:
            raise InputError(
                f"These responses merge the codes {listing(group)} of item '{item}', which the "
                "advice keeps apart; give the answers as they were tested."
            )
