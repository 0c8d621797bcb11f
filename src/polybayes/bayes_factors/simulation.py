"""Responses from the design of the paper's simulation study (section 5.1)."""

import numpy as np
from scipy.special import softmax

from polybayes.arrays import Floats, Ints

FOCAL_ITEMS = ("monotone", "unfolding", "switched")
FOCAL_SLOPE = 1.5


def gpcm(theta: Floats, slope: float, thresholds: Floats, rng: np.random.Generator) -> Ints:
    """Answers to one item of the generalised partial credit model (Eq. 32)."""
    steps = slope * (theta[:, None] - thresholds)
    logits = np.pad(steps.cumsum(axis=1), [(0, 0), (1, 0)])
    below = softmax(logits, axis=1).cumsum(axis=1)[:, :-1]
    return (rng.random((len(theta), 1)) > below).sum(axis=1)


def focal_item(
    kind: str, theta: Floats, n_categories: int, shift: float, rng: np.random.Generator
) -> Ints:
    """The item under test, with ``shift`` added to its thresholds."""
    m = n_categories - 1
    if kind == "unfolding":
        unfolded = gpcm(theta, FOCAL_SLOPE, np.linspace(-2, 2, 2 * m) + shift, rng)
        return np.minimum(unfolded, 2 * m - unfolded)
    answers = gpcm(theta, FOCAL_SLOPE, _thresholds(m) + shift, rng)
    return (
        np.where(answers < m - 1, answers, 2 * m - 1 - answers) if kind == "switched" else answers
    )


def other_items(
    theta: Floats, n_items: int, n_categories: int, slope: float, rng: np.random.Generator
) -> Ints:
    """The monotone items that form the manifest score, people x items."""
    locations = np.resize(np.linspace(-1, 1, 5), n_items)
    thresholds = _thresholds(n_categories - 1)
    return np.column_stack([gpcm(theta, slope, thresholds + at, rng) for at in locations])


def _thresholds(steps: int) -> Floats:
    return np.linspace(-1, 1, steps) if steps > 1 else np.zeros(1)
