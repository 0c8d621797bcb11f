"""Class probabilities under a symmetric Dirichlet whose shape is learned."""

import numpy as np

from polybayes.arrays import Floats
from polybayes.compiled import kernel
from polybayes.kernels.dirichlet import draw_vectors, log_rising

LOG_SHAPE_SD = 1.5  # of the shape's log-normal prior


@kernel
def draw_shares(
    people: Floats, shape: Floats, median: float, shares: Floats, rng: np.random.Generator
) -> None:
    """Move ``shape[0]`` by Metropolis with the shares integrated out, then draw the shares.

    ``people`` and ``shares`` are 1 x class, and ``median`` is that of the shape's prior.
    """
    here = log_shape_density(people, shape[0], median)
    for step in (0.2, 0.8):
        proposed = shape[0] * np.exp(step * rng.standard_normal())
        there = log_shape_density(people, proposed, median)
        if -rng.standard_exponential() < there - here:
            shape[0], here = proposed, there
    draw_vectors(np.full(people.shape, shape[0]), people, shares, rng)


@kernel
def log_shape_density(people: Floats, shape: float, median: float) -> float:
    """ln P(everyone's class, ln shape), up to a constant."""
    value, everyone = -((np.log(shape / median) / LOG_SHAPE_SD) ** 2) / 2, 0.0
    for c in range(people.shape[1]):
        value += log_rising(shape, people[0, c])[0]
        everyone += people[0, c]
    return value - log_rising(shape * people.shape[1], everyone)[0]
