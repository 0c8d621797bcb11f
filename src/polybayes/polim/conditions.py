"""Modality, monotonicity, half-monotonicity and overall error (section 3.1)."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from polybayes.arrays import Bools, Floats
from polybayes.errors import InputError, require_choice
from polybayes.inference.discrepancy import DISTANCES
from polybayes.inputs.names import find
from polybayes.measurement.layout import Item

type OneMetric = str | ArrayLike | Callable[[int, int], float]
type Metric = OneMetric | Mapping[str, OneMetric]

ROW_CONDITIONS = ("modality", "half_monotonicity", "monotonicity", "overall_error")
CONDITIONS = (*ROW_CONDITIONS, *(f"column_{name}" for name in ROW_CONDITIONS))


def distances_by_item(metric: Metric, items: Sequence[Item]) -> list[Floats]:
    """Each item's matrix of distances between levels. A dict leaves the others Manhattan."""
    names = [item.name for item in items]
    if isinstance(metric, Mapping):
        own = dict(zip(find(list(metric), names, "`metric`"), metric.values(), strict=True))
    else:
        own = dict.fromkeys(names, metric)
    return [_distances(own.get(i.name, "manhattan"), len(i.categories), i.name) for i in items]


def _distances(metric: OneMetric, n: int, item: str) -> Floats:
    steps = np.abs(np.subtract.outer(range(n), range(n))).astype(float)
    if isinstance(metric, str):
        require_choice("metric", metric, DISTANCES)
        return np.minimum(steps, 1) if metric == "hamming" else steps
    values = [[metric(i, j) for j in range(n)] for i in range(n)] if callable(metric) else metric
    try:
        matrix = np.asarray(values, dtype=float)
    except TypeError, ValueError:
        matrix = np.empty(0)
    # The triangle inequality plays no part in the conditions, and the paper's example breaks it.
    if not (np.array_equal(np.sign(matrix), np.sign(steps)) and np.allclose(matrix, matrix.T)):
        raise InputError(
            f"The metric of item '{item}' must be a symmetric {n} x {n} matrix, zero on the "
            "diagonal and positive elsewhere."
        )
    return matrix


def likelier(condition: str, distances: Floats, level: int) -> Bools:
    """Answer x answer: where the first must be likelier than the second, at a true level.

    Eq. 4 is read as an implication, so equally distant answers may differ in probability.
    """
    answers = np.arange(len(distances))
    distance = answers != level if condition == "modality" else distances[level]
    nearer = distance[:, None] < distance * (1 - 1e-12)
    if condition == "half_monotonicity":
        nearer &= np.multiply.outer(answers - level, answers - level) >= 0
    return nearer


def margins(errors: Floats, distances: Floats) -> Floats:
    """Draw x level x `CONDITIONS`: by how much the tightest inequality holds.

    ``errors`` is (draw, level, answer). A level that is not estimable has a row of NaN: it has
    no margins, and is passed over in the other levels' columns.
    """
    n = len(distances)
    result = np.empty((len(errors), n, 2, len(ROW_CONDITIONS)))
    for (way, table), level in product(enumerate([errors, errors.swapaxes(1, 2)]), range(n)):
        row = table[:, level]
        for k, condition in enumerate(ROW_CONDITIONS[:-1]):
            near, far = np.nonzero(likelier(condition, distances, level))
            gaps = row[:, near] - row[:, far]
            result[:, level, way, k] = np.fmin.reduce(gaps, axis=1, initial=np.inf)
        result[:, level, way, -1] = 2 * row[:, level] - np.nansum(row, axis=1)  # Eq. 8
    result[np.isnan(errors[:, :, 0])] = np.nan
    return result.reshape(len(errors), n, -1)
