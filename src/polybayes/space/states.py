"""The states of a knowledge structure as a latent space."""

from itertools import combinations

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.space.space import Mirror, Space


def state_space(levels: Ints, names: pd.Index) -> Space:
    """Given state x item, the rank of the true level."""
    if pd.api.types.is_numeric_dtype(names):
        names = pd.Index([f"state {n}" for n in names + isinstance(names, pd.RangeIndex)])
    return Space(pd.DataFrame(index=names.astype(str).rename("state")), _mirrors(levels), levels)


def _mirrors(levels: Ints) -> list[Mirror]:
    """The swaps of an item's levels, and the reversal of all, that keep the structure."""
    position = {state.tobytes(): k for k, state in enumerate(levels)}
    images = [np.maximum.reduce(levels) + np.minimum.reduce(levels) - levels]
    for j, column in enumerate(levels.T):
        sizes = np.bincount(column)
        for low, high in combinations(np.flatnonzero(sizes), 2):
            probe = levels[np.argmax(column == low)].copy()
            probe[j] = high
            if sizes[low] == sizes[high] and probe.tobytes() in position:
                images.append(levels.copy())
                images[-1][column == low, j], images[-1][column == high, j] = high, low
    mirrors = (np.array([position.get(s.tobytes(), -1) for s in image]) for image in images)
    return [Mirror(classes) for classes in mirrors if classes.min() >= 0]
