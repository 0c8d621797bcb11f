"""What both papers take for granted: coded answers, and proportions."""

import numpy as np
from numpy.typing import ArrayLike

type Parameters = tuple[np.ndarray, list[np.ndarray]]  # by class, and a table for each item


def indicators(answers: ArrayLike, n_categories: ArrayLike) -> list[np.ndarray]:
    """By item, row x category: 1 for the answer given, and 0 throughout for a missing one."""
    columns = np.asarray(answers, float).T
    coded: list[np.ndarray] = []
    for column, n in zip(columns, np.broadcast_to(n_categories, len(columns)), strict=True):
        if not np.isin(column[~np.isnan(column)], np.arange(-1, n)).all():
            raise ValueError(f"Column {len(coded)} must be coded 0 to {n - 1}, or -1 if missing.")
        coded.append((column[:, None] == np.arange(n)).astype(float))
    return coded


def proportions(counts: np.ndarray) -> np.ndarray:
    """Each row over its sum. A row that nobody reaches has no estimate, and is made flat."""
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1.0)
    return counts / counts.sum(axis=-1, keepdims=True)


def possible(joint: np.ndarray) -> np.ndarray:
    """The joint probabilities, unless Bayes' rule would divide by zero."""
    if not (joint.sum(axis=1) >= np.finfo(float).tiny).all():
        raise ValueError("A pattern is impossible, or its product over the items underflows.")
    return joint
