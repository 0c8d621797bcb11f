"""The latent classes of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Ints


class Mirror(NamedTuple):
    """A permutation of the classes that undoes itself, and may leave the likelihood unchanged."""

    classes: Ints
    attribute: int | None = None  # the one whose masters and non-masters it exchanges


@dataclass(frozen=True, eq=False)
class Space:
    """Profiles of attributes, or the states of a knowledge structure.

    Attributes
    ----------
    attributes : DataFrame
        Class x attribute, 1 for mastery. States have no attributes, and so no columns.
    levels : ndarray or None
        State x item: the rank of the true level.
    """

    attributes: pd.DataFrame
    mirrors: Sequence[Mirror] = ()
    levels: Ints | None = None

    @property
    def classes(self) -> pd.Index:
        """The classes' names."""
        return self.attributes.index

    @cached_property
    def codes(self) -> Ints:
        """By class: its attributes as the bits of one number."""
        return _codes(self.attributes.to_numpy(int))

    @cached_property
    def neighbours(self) -> Ints:
        """Class x attribute: the class that differs in it alone, or -1."""
        return neighbour_table(self.attributes.to_numpy(int))


def _codes(mastery: Ints) -> Ints:
    return mastery @ (1 << np.arange(mastery.shape[1]))


def neighbour_table(mastery: Ints) -> Ints:
    """Row x attribute: the row that differs in it alone, or -1."""
    codes, position = _codes(mastery), np.full(1 << mastery.shape[1], -1, np.int32)
    position[codes] = np.arange(len(codes))
    return position[codes[:, None] ^ (1 << np.arange(mastery.shape[1]))]


def neighbours(mastery: Ints) -> list[tuple[Ints, Ints]]:
    """For each attribute, the pairs of rows (without, with) that differ in it alone."""
    pairs: list[tuple[Ints, Ints]] = []
    for has, other in zip(mastery.T, neighbour_table(mastery).T, strict=True):
        higher = np.flatnonzero((has == 1) & (other >= 0))
        pairs.append((other[higher], higher))
    return pairs
