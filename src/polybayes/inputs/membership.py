"""Which items form which scale, and each respondent's score on it."""

import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.errors import BadArgument, FitWarning, InputError, listing
from polybayes.inputs.names import Names, as_list, key, repeated

type Scales = Mapping[str, Names] | pd.Series | None

ALL = "all"  # the name of the one scale, where none are named


def scale_members(scales: Scales) -> dict[str, list[Any]]:
    """Each scale's items, from a dict of them or from a Series of each item's scale."""
    if scales is None:
        return {}
    members = {}
    if isinstance(scales, pd.Series):
        members = _from_labels(scales)
    elif isinstance(scales, Mapping):
        members = {str(name): as_list(names) for name, names in scales.items()}
    if not members or not all(members.values()):
        raise InputError(
            "`scales` must be a dict that gives each scale's name its items, or a Series that "
            "gives each item its scale."
        )
    listed = [item for names in members.values() for item in names]
    twice = repeated(map(key, listed))
    if again := list(dict.fromkeys(item for item in listed if key(item) in twice)):
        raise InputError(
            f"`scales` lists {listing(again)} more than once; test overlapping scales in "
            "separate calls."
        )
    return members


def _from_labels(labels: pd.Series) -> dict[str, list[Any]]:
    labels = labels[labels.notna() & ~labels.isin([0, "0", ""])].convert_dtypes()
    if labels.empty:
        raise InputError("`scales` puts no item in any scale; select them at a lower bound.")
    groups = labels.groupby(labels, sort=labels.dtype.kind in "iuf")
    return {str(name): own.index.tolist() for name, own in groups}


def require_min_answered(min_answered: float) -> None:
    """Refuse anything but a share."""
    if not (isinstance(min_answered, Real) and 0 <= min_answered <= 1):
        raise BadArgument("min_answered", f"must be a share from 0 to 1, not {min_answered!r}.")


def sum_scores(ranks: Ints, n_categories: Ints, min_answered: float) -> Floats:
    """Each row's sum of ranks, prorated by the points that its answered items offer."""
    require_min_answered(min_answered)
    answered, top = ranks >= 0, n_categories - 1
    offered = answered @ top
    enough = (answered.mean(axis=1) >= min_answered - 1e-9) & (offered > 0)
    points = np.maximum(ranks, 0).sum(axis=1)
    return np.where(enough, points * top.sum() / np.maximum(offered, 1), np.nan)


def warn_of_direction(ranks: Ints, counts: Ints, items: tuple[str, ...]) -> None:
    """Warn of items that covary negatively with the rest of their scale, beyond chance."""
    centred = _centred(ranks, counts)
    against = _opposed(centred, centred.sum(axis=1, keepdims=True) - centred, counts)
    if against.any():
        warnings.warn(
            f"The answers to {listing(np.array(items, object)[against])} run against the rest of "
            "their scale, so its sum mixes two directions; reverse the items that need it first.",
            FitWarning,
            stacklevel=3,
        )


def require_turned(scales: Scales, ranks: Ints, counts: Ints, items: tuple[str, ...]) -> None:
    """Refuse a selected scale whose items still await the reversals that it was selected with."""
    if not isinstance(scales, pd.Series):
        return
    named = scales.attrs.get("reverse", ())
    named = named.get(scales.name, ()) if isinstance(named, Mapping) else named  # by lower bound
    if not (turn := np.array([item in named for item in items])).any():
        return
    centred = _centred(ranks, counts)
    if _opposed(centred @ turn, centred @ ~turn, counts):
        raise InputError(
            f"These scales were selected with {listing(np.array(items, object)[turn])} reversed, "
            "but the answers are not; give `responses.reverse(...)` the items in the selection's "
            "`attrs['reverse']` first."
        )


def item_means(ranks: Ints, counts: Ints) -> Floats:
    """Each item's mean among those who answered it."""
    weights = counts.astype(float)
    return weights @ np.maximum(ranks, 0) / np.maximum(weights @ (ranks >= 0), 1)


def _centred(ranks: Ints, counts: Ints) -> Floats:
    return np.where(ranks >= 0, ranks - item_means(ranks, counts), 0)


def _opposed(x: Floats, y: Floats, counts: Ints) -> Bools:
    """Whether centred columns covary negatively, beyond chance (p < 0.005)."""
    products = x * y
    return counts @ products < -2.58 * np.sqrt(counts @ products**2) - 1e-9
