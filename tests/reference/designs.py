"""Random small problems, with missing answers and items of two to five categories."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import polybayes as pb


class Problem(NamedTuple):
    """Answers, the states or the Q-matrix, the numbers of categories, and parameter values."""

    answers: np.ndarray
    design: np.ndarray
    n_categories: np.ndarray
    theta: tuple

    @property
    def categories(self):
        return {f"i{j}": range(n) for j, n in enumerate(self.n_categories)}

    @property
    def responses(self):
        return pb.Responses.from_ranks(self.answers, self.categories)

    def polim(self, **options):
        states = pd.DataFrame(self.design, columns=list(self.categories))
        return pb.PoLIM(states, categories=self.categories, **options)

    def gpdm(self, **options):
        q_matrix = pd.DataFrame(self.design, index=list(self.categories)).add_prefix("skill")
        return pb.GPDM(q_matrix, categories=self.categories, **options)


def random_answers(rng, n_categories, n_respondents):
    answers = rng.integers(0, n_categories, (n_respondents, len(n_categories)))
    return np.where(rng.random(answers.shape) < 0.2, -1, answers)


def random_theta(rng, n_classes, n_groups, n_categories):
    tables = [rng.dirichlet(np.full(c, 4), h) for h, c in zip(n_groups, n_categories, strict=True)]
    return rng.dirichlet(np.full(n_classes, 4)), tables


def random_polim(seed, n_items=5, n_states=6, n_respondents=80):
    """Some levels may belong to no state."""
    rng = np.random.default_rng(seed)
    levels = rng.integers(2, 6, n_items)
    drawn = rng.integers(0, levels, (n_states, n_items))
    states = np.unique([0 * levels, *drawn, levels - 1], axis=0)
    theta = random_theta(rng, len(states), levels, levels)
    return Problem(random_answers(rng, levels, n_respondents), states, levels, theta)


def random_gpdm(seed, n_items=5, n_attributes=3, n_respondents=80):
    rng = np.random.default_rng(seed)
    q_matrix = rng.integers(0, 2, (n_items, n_attributes))
    for k in range(max(n_items, n_attributes)):  # no empty row or column
        q_matrix[k % n_items, k % n_attributes] = 1
    n_categories = rng.integers(2, 6, n_items)
    theta = random_theta(rng, 2**n_attributes, 2 ** q_matrix.sum(axis=1), n_categories)
    return Problem(random_answers(rng, n_categories, n_respondents), q_matrix, n_categories, theta)


def flat(theta):
    """All the parameters in one vector."""
    return np.concatenate([theta[0], *(np.ravel(table) for table in theta[1])])
