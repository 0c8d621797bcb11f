r"""A move for near-empty classes and weakly measured attributes: re-split two similar classes.

Data augmentation moves people between two classes that answer nearly alike by a random walk, and
under a small concentration it rarely starts an empty class at all. Here the people of both
classes are pooled, and the first class's part u of the pair's probability is updated with their
choice between the two summed out:

$$p(u) \propto \mathrm{Beta}(u; \alpha_a, \alpha_b) \prod_i [u L_{ia} + (1 - u) L_{ib}]$$

One step can thus start, empty or exchange the classes.
"""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.kernels.dirichlet import log_gamma
from polybayes.kernels.restrictions import FLOOR
from polybayes.kernels.tiles import Parameters

_TRIES = 3


@kernel
def resplit(
    pairs: Ints,
    ranks: Ints,
    assigned: Ints,
    model: Parameters,
    shapes: Floats,
    rng: np.random.Generator,
) -> None:
    """Update the class probabilities in place, for one pair of classes after the other.

    ``assigned`` holds each respondent's pattern and class, and ``shapes`` the classes' Dirichlet.
    """
    rows, probs, n_people = model.rows, model.class_probs[0], len(assigned)
    logs, n_categories = np.log(model.item_probs), model.item_probs.shape[1]
    first, following = np.full(len(probs), -1), np.empty(n_people, np.int64)
    for person, c in enumerate(assigned[:, 1]):  # a linked list for each class
        following[person], first[c] = first[c], person
    pool, leaning = np.empty(n_people, np.int64), np.empty(n_people)
    items, log_ratios = np.empty(len(rows), np.uintp), np.zeros((len(rows), n_categories + 1))
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        if first[a] < 0 and first[b] < 0:
            continue
        n_items = 0
        for item in range(len(rows)):
            if rows[item, a] != rows[item, b]:
                for rank in range(n_categories):  # column 0 is for a missing answer
                    log_ratios[n_items, rank + 1] = (
                        logs[rows[item, b], rank] - logs[rows[item, a], rank]
                    )
                items[n_items] = item
                n_items += 1
        size = 0
        for person in (first[a], first[b]):
            while person >= 0:
                log_ratio, n = 0.0, assigned[person, 0]
                for k in range(n_items):
                    log_ratio += log_ratios[k, np.uintp(ranks[n, items[k]] + 1)]
                pool[size], leaning[size] = person, 1 / (1 + np.exp(log_ratio))
                size, person = size + 1, following[person]
        both = probs[a] + probs[b]
        u, v = _split(probs[a] / both, probs[b] / both, shapes[a], shapes[b], leaning[:size], rng)
        if u == probs[a] / both and v == probs[b] / both:
            continue
        probs[a], probs[b], first[a], first[b] = max(u * both, FLOOR), max(v * both, FLOOR), -1, -1
        for i in range(size):
            in_a, in_b = u * leaning[i], v * (1 - leaning[i])
            c = a if rng.random() * (in_a + in_b) < in_a else b
            following[pool[i]], first[c] = first[c], pool[i]


@kernel
def _split(
    u: float, v: float, a: float, b: float, leaning: Floats, rng: np.random.Generator
) -> tuple[float, float]:
    """Metropolis steps on (u, v = 1 - u), given each person's L_a / (L_a + L_b).

    Half of the proposals come from the prior, which leaves a class empty if it is sparse, and half
    are uniform. The two parts are kept apart, since either may be far below the rounding error.
    """
    log_beta = log_gamma(a)[0] + log_gamma(b)[0] - log_gamma(a + b)[0]
    here = _log_weight(u, v, a, b, log_beta, leaning)
    for _ in range(_TRIES):
        if rng.random() < 0.5:
            new_u = max(rng.random(), FLOOR)
            new_v = 1 - new_u
        else:  # the log odds of a Beta draw, which do not underflow
            odds = np.log(rng.standard_gamma(b + 1) / rng.standard_gamma(a + 1))
            odds += rng.standard_exponential() / a - rng.standard_exponential() / b
            new_u, new_v = max(1 / (1 + np.exp(odds)), FLOOR), max(1 / (1 + np.exp(-odds)), FLOOR)
        there = _log_weight(new_u, new_v, a, b, log_beta, leaning)
        if -rng.standard_exponential() < there - here:
            u, v, here = new_u, new_v, there
    return u, v


@inlined
def _log_weight(u: float, v: float, a: float, b: float, log_beta: float, leaning: Floats) -> float:
    """ln of likelihood times prior, over the density of the proposal."""
    log, product = 0.0, 1.0
    for p in leaning:
        product *= u * p + v * (1 - p)
        if product < 1e-150:
            log, product = log + np.log(product), 1.0
    log_prior = (a - 1) * np.log(u) + (b - 1) * np.log(v) - log_beta
    return log + np.log(product) - np.logaddexp(0.0, -log_prior)
