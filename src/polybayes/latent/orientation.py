"""Put levels and mastery the right way round.

Renaming the masters of an attribute as its non-masters, and swapping the rows of its items to
match, often gives the very same likelihood. Of two such mirror images the right one is that in
which the higher groups score higher.
"""

import numpy as np

from polybayes.arrays import Bools, Floats
from polybayes.latent.specification import Specification


def orient(
    spec: Specification,
    class_probs: Floats,
    table: Floats,
    x: Floats | None = None,
    conditional: Floats | None = None,
) -> Bools:
    """Orient each draw in place, given (draw, class) and (draw, row, category); say which changed.

    A draw is mirrored where that raises the covariance, over classes and summed over items,
    between a group's relative level and its expected score. The population's variables ``x``
    and its ``conditional`` follow, if they are given.
    """
    changed = np.zeros(len(class_probs), bool)
    if not spec.symmetries:
        return changed
    sizes = spec.group_sizes(class_probs)
    scores = table @ np.arange(table.shape[-1]) / (spec.n_categories - 1)[spec.row_item]
    means = np.add.reduceat(sizes * scores, spec.first_row[:-1], axis=1)
    excess = sizes * (scores - means[:, spec.row_item])
    while True:
        any_flip = False
        for mirror, rows in spec.symmetries:
            flip = excess @ (spec.relative_levels[rows] - spec.relative_levels) > 1e-12
            if flip.any():
                class_probs[flip] = class_probs[flip][:, mirror.classes]
                table[flip], excess[flip] = table[flip][:, rows], excess[flip][:, rows]
                if x is not None:
                    x[flip] = spec.population.mirrored(x[flip], mirror)
                if conditional is not None and conditional.size:
                    conditional[flip] = spec.population.mirrored_conditional(
                        conditional[flip], mirror
                    )
                changed |= flip
                any_flip = True
        if not any_flip:
            return changed
