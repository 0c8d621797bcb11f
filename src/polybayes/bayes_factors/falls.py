"""How large a step's violation is, in probability and in people, and how few it rests on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polybayes.arrays import Ints
from polybayes.bayes_factors.hypotheses import Hypothesis, step_counts

HANDFUL = 5  # people


class Size(NamedTuple):
    """``fall`` is the ratio's clearest drop from one score group to a higher one.

    ``people`` is the number of answers that separate the counts from the nearest rising ratios,
    and ``trend`` the z value of the ratio's slope over all the groups.
    """

    fall: float
    people: int
    trend: float


def step_table(hypothesis: Hypothesis, form: str, step: int, n_steps: int) -> Ints:
    """The failures and successes in each group of a step's hypothesis, without its prior."""
    prior = step_counts(np.ones((n_steps + 1, 1), np.int64), form)[step - 1]
    return np.array(hypothesis.shapes) - prior


def size_of(counts: Ints) -> Size:
    """The size of the violation in failures and successes, by score group."""
    n = counts.sum(axis=0)
    p = (counts[1] + 1) / (n + 2)
    variance = p * (1 - p) / (n + 3)
    drops = np.triu(p[:, None] - p, 1)
    clearest = np.argmax(drops / np.sqrt(variance[:, None] + variance))
    place = np.arange(len(n)) - np.arange(len(n)) @ n / max(int(n.sum()), 1)
    overall = (counts[1].sum() + 1) / (n.sum() + 2)
    spread = np.sqrt(overall * (1 - overall) * (n @ place**2))
    trend = place @ counts[1] / spread if spread else 0.0
    people = np.abs(_excess(counts)).sum()
    return Size(float(drops.flat[clearest]), int(np.ceil(people - 1e-9)), float(trend))


def with_a_handful_moved(hypothesis: Hypothesis, counts: Ints) -> list[Hypothesis]:
    """The hypothesis had a few people in one group answered otherwise, for the likeliest groups."""
    excess, n = _excess(counts), np.maximum(counts.sum(axis=0), 1)
    variants = []
    for group in np.argsort(-(excess**2) / n)[:3]:
        leaving = int(excess[group] > 0)
        moved = min(HANDFUL, counts[leaving, group], int(np.ceil(2 * abs(excess[group]) - 1e-9)))
        shapes = np.array(hypothesis.shapes)
        shapes[leaving, group] -= moved
        shapes[1 - leaving, group] += moved
        variants.append(replace(hypothesis, shapes=tuple(map(tuple, shapes.tolist()))))
    return variants


def _excess(counts: Ints) -> np.ndarray:
    """Each group's successes beyond those of the isotonic regression."""
    from scipy.optimize import isotonic_regression

    n = np.maximum(counts.sum(axis=0), 1e-9)
    return counts[1] - n * isotonic_regression(counts[1] / n, weights=n).x
