"""Draws of the parameters, moved by given amounts without leaving the simplex or their mean."""

import numpy as np

from polybayes.arrays import Bools, Floats
from polybayes.kernels.restrictions import FLOOR
from polybayes.latent.specification import Specification
from polybayes.population.conditional import Conditional


def n_slopes(spec: Specification) -> int:
    """How many entries at the end of a ``conditional`` are no probabilities."""
    return spec.population.n_slopes if isinstance(spec.population, Conditional) else 0


def cell_entries(spec: Specification, size: int) -> Bools:
    """Which entries are cells, of the classes, the cells and a ``conditional`` in a row."""
    is_cell = np.zeros(size, bool)
    is_cell[len(spec.classes) :][: len(spec.cells)] = True
    return is_cell


def shifted_population(spec: Specification, draws: Floats, shifts: Floats) -> Floats:
    """(draw, entry), for the class probabilities followed by the ``conditional``."""
    end, shape = draws.shape[1] - n_slopes(spec), (len(draws), -1, len(spec.classes))
    vectors = _shifted(draws[:, :end].reshape(shape), shifts[:, :end].reshape(shape))
    return np.hstack([vectors.reshape(len(draws), -1), draws[:, end:] + shifts[:, end:]])


def shifted_cells(spec: Specification, draws: Floats, shifts: Floats) -> Floats:
    """(draw, cell). The rows' restrictions are not kept."""
    return _shifted(spec.to_table(draws), spec.to_table(shifts))[:, spec.is_cell]


def _shifted(vectors: Floats, shifts: Floats) -> Floats:
    """Square roots move, since their spread hardly depends on the probability's size."""
    mean = vectors.mean(axis=0)
    moved = (np.sqrt(vectors) + shifts / (2 * np.sqrt(mean + FLOOR))) ** 2
    for _ in range(4):
        moved *= mean / (moved.mean(axis=0) + 1e-300)
        moved /= moved.sum(axis=-1, keepdims=True)
    return moved
