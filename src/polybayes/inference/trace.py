"""The draws of a growing run, in memory that is set aside once."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.latent.specification import Specification
from polybayes.latent.state import Draw, orient_draws
from polybayes.measurement.tables import Tables


def _arrays(draw: Draw) -> list[Floats]:
    tables = draw.tables
    return [draw.x, draw.class_probs, tables.x, tables.table, tables.portions, draw.conditional]


def _draw(arrays: list[Floats]) -> Draw:
    return Draw(arrays[0], arrays[1], Tables(*arrays[2:5]), arrays[5])


class Trace:
    """Up to ``capacity`` draws of each chain."""

    def __init__(self, spec: Specification, like: Draw, n_chains: int, capacity: int) -> None:
        self.spec, self.capacity = spec, capacity
        self.arrays = [np.empty((n_chains, capacity, *a.shape)) for a in _arrays(like)]
        self.lengths, self._oriented = np.zeros((2, n_chains), int)
        self.mirrored = 0

    def append(self, chain: int, draw: Draw) -> None:
        """Copy a draw in."""
        for array, value in zip(self.arrays, _arrays(draw), strict=True):
            array[chain, self.lengths[chain]] = value
        self.lengths[chain] += 1

    def keep(self, draws: slice) -> None:
        """Drop all other draws of every chain. The chains must be equally long."""
        kept = np.arange(self.lengths[0])[draws]
        for array in self.arrays:
            for own in array:
                own[: len(kept)] = own[kept]
        self.lengths[:] = self._oriented[:] = len(kept)

    def widen(self, factor: int) -> None:
        """Make room for ``factor`` times the chains, each shorter, in the same memory."""
        n_chains, self.capacity = len(self.lengths), self.capacity // factor
        for n, array in enumerate(self.arrays):
            flat = array.reshape(n_chains * array.shape[1], *array.shape[2:])
            wide = flat[: factor * n_chains * self.capacity]
            self.arrays[n] = wide = wide.reshape(factor * n_chains, self.capacity, *array.shape[2:])
            for chain, length in enumerate(self.lengths):
                wide[chain, :length] = array[chain, :length]
        added = (0, (factor - 1) * n_chains)
        self.lengths, self._oriented = np.pad(self.lengths, added), np.pad(self._oriented, added)

    def oriented(self) -> Draw:
        """By (chain, draw), as views."""
        for chain, (done, length) in enumerate(zip(self._oriented, self.lengths, strict=True)):
            new = _draw([array[chain, done:length] for array in self.arrays])
            self.mirrored += orient_draws(self.spec, new) if length > done else 0
        self._oriented[:] = self.lengths
        return _draw([array[:, : self.lengths.min()] for array in self.arrays])

    def close(self) -> Draw:
        """By (chain, draw), moved together in place. Nothing can be added afterwards."""
        self.oriented()
        chains, n = common_length(self.lengths)
        packed: list[Floats] = []
        for array in self.arrays:
            flat = array.reshape(len(array) * self.capacity, *array.shape[2:])
            for place, chain in enumerate(chains):
                flat[place * n : (place + 1) * n] = array[chain, :n]
            packed.append(flat[: len(chains) * n].reshape(len(chains), n, *array.shape[2:]))
        return _draw(packed)


def common_length(lengths: Ints) -> tuple[Ints, int]:
    """The chains and the length that keep the most draws of a run that was interrupted."""
    if not lengths.any():
        raise KeyboardInterrupt
    n = max(lengths.tolist(), key=lambda length: length * (lengths >= length).sum())
    return np.flatnonzero(lengths >= n), n
