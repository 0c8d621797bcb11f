"""Profiles that differ in one attribute."""

import numpy as np

from polybayes.arrays import Ints
from polybayes.latent.specification import Specification


def neighbours(mastery: Ints) -> list[tuple[Ints, Ints]]:
    """For each attribute, the pairs of rows (without, with) that differ in it alone."""
    codes = mastery @ (1 << np.arange(mastery.shape[1]))
    position = np.full(1 << mastery.shape[1], -1)
    position[codes] = np.arange(len(codes))
    pairs: list[tuple[Ints, Ints]] = []
    for k, has in enumerate(mastery.T):
        without = position[codes ^ (1 << k)]
        higher = np.flatnonzero((has == 1) & (without >= 0))
        pairs.append((without[higher], higher))
    return pairs


def neighbouring_sets(spec: Specification) -> Ints:
    """Pair x 2: the sets of equivalent classes that one attribute separates."""
    first, member_of = spec.equivalent
    pairs = [np.empty((2, 0), int), *map(np.array, neighbours(spec.attributes.to_numpy(int)))]
    low, high = np.sort(member_of[np.concatenate(pairs, axis=1)], axis=0)
    return np.column_stack(np.divmod(np.unique((low * len(first) + high)[low < high]), len(first)))
