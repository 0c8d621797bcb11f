"""Put levels and mastery the right way round.

Renaming the masters of an attribute as its non-masters, and swapping the rows of its items to
match, often gives the very same likelihood. Of two such mirror images the right one is that in
which the higher groups score higher.
"""

import numpy as np

from polybayes.arrays import Bools, Floats, Ints
from polybayes.latent.specification import Specification


def symmetries(spec: Specification) -> list[tuple[Ints, Ints]]:
    """The mirrors that the model allows, each as a permutation of the classes and of the rows."""
    ordered = np.zeros(len(spec.is_cell), bool)
    for part in spec.parts:
        ordered[part.first_row : part.first_row + part.n_rows] = part.monotone
    found: list[tuple[Ints, Ints]] = []
    for classes in spec.mirrors:
        rows, mirrored = np.arange(len(ordered)), spec.rows[:, classes]
        rows[spec.rows] = mirrored
        moved = rows != np.arange(len(rows))
        if np.array_equal(rows[spec.rows], mirrored) and not ordered[moved].any():
            found.append((classes, rows))
    return found


def orient(spec: Specification, class_probs: Floats, table: Floats) -> Bools:
    """Orient each draw in place, given (draw, class) and (draw, row, category); say which changed.

    A draw is mirrored where that raises the covariance, over classes and summed over items,
    between a group's height and its expected score.
    """
    changed = np.zeros(len(class_probs), bool)
    if not (mirrors := symmetries(spec)):
        return changed
    sizes = spec.group_sizes(class_probs)
    scores = table @ np.arange(table.shape[-1]) / (spec.n_categories - 1)[spec.row_item]
    means = np.add.reduceat(sizes * scores, spec.first_row[:-1], axis=1)
    excess = sizes * (scores - means[:, spec.row_item])
    while True:
        any_flip = False
        for classes, rows in mirrors:
            flip = excess @ (spec.heights[rows] - spec.heights) > 1e-12
            if flip.any():
                class_probs[flip] = class_probs[flip][:, classes]
                table[flip], excess[flip] = table[flip][:, rows], excess[flip][:, rows]
                changed |= flip
                any_flip = True
        if not any_flip:
            return changed
