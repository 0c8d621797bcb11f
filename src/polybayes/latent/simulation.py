"""Draw respondents from a latent class model."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.latent.specification import Specification


def draw_answers(
    spec: Specification, classes: Ints, item_probs: Floats, rng: np.random.Generator
) -> Ints:
    """Respondent x item: ranks drawn for respondents of the given classes."""
    thresholds = spec.to_table(item_probs).cumsum(axis=1).T.copy()
    ranks = np.zeros((len(spec.items), len(classes)), np.int8)
    for answers, rows, n_categories in zip(ranks, spec.rows, spec.n_categories, strict=True):
        uniform, row = rng.random(len(classes)), rows[classes]
        for threshold in thresholds[: n_categories - 1]:
            answers += uniform >= threshold[row]
    return np.ascontiguousarray(ranks.T)


def draw_classes(class_probs: Floats, n: int, rng: np.random.Generator) -> Ints:
    """The classes of ``n`` respondents, from one vector or from a row for each of them."""
    if class_probs.ndim == 2:
        running = class_probs.cumsum(axis=1)
        return (running[:, :-1] < rng.random((n, 1)) * running[:, -1:]).sum(axis=1)
    return rng.choice(len(class_probs), n, p=class_probs / class_probs.sum())
