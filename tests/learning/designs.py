"""Simulated tests with a known Q-matrix or structure."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd

import polybayes as pb


def frame(rows, n_attributes):
    entries = [[int(k in row) for k in range(n_attributes)] for row in rows]
    items = pd.Index([f"item{j + 1}" for j in range(len(rows))], name="item")
    return pd.DataFrame(entries, items, list("abcdefgh"[:n_attributes]))


def subsets(n, size):
    return list(combinations(range(n), size))


THREE = frame(2 * subsets(3, 1) + subsets(3, 2) + subsets(3, 3), 3)
FIVE = frame(2 * subsets(5, 1) + subsets(5, 2) + subsets(5, 3), 5)


def dina(q_matrix, n, rng, error=0.2):
    """Answers and true profiles, all of which are equally common."""
    mastery = rng.integers(2, size=(n, q_matrix.shape[1]))
    able = mastery @ q_matrix.to_numpy().T == q_matrix.to_numpy().sum(axis=1)
    answers = able ^ (rng.random(able.shape) < error)
    return pd.DataFrame(answers.astype(int), columns=list(q_matrix.index)), mastery


def gpdm_paper(rng):
    q_matrix, responses = pb.simulate_gpdm(1000, seed=rng)
    return q_matrix, responses.to_frame()


DESIGNS = {
    "GPDM, 5 attributes": gpdm_paper,
    "DINA, 3 attributes": lambda rng: (THREE, dina(THREE, 500, rng)[0]),
    "DINA, 5 attributes": lambda rng: (FIVE, dina(FIVE, 1000, rng)[0]),
}


def weak_and_mixed(rng, n=400, n_items=15):
    """Three correlated attributes; gates and additive items with unequal, often weak effects."""
    sizes = rng.choice([1, 2, 3], n_items - 6, p=[0.3, 0.5, 0.2])
    q_matrix = frame([*2 * subsets(3, 1), *(rng.permutation(3)[:size] for size in sizes)], 3)
    mastery = 0.55 * rng.normal(size=(n, 1)) + 0.83 * rng.normal(size=(n, 3)) > 0
    answers = {}
    for item, q in zip(q_matrix.index, q_matrix.to_numpy(bool), strict=True):
        own, weights = mastery[:, q], rng.dirichlet(np.full(q.sum(), 4))
        h = [own.all(axis=1), own.any(axis=1), own @ weights][rng.integers(3)]
        low, high = rng.uniform([0.05, 0.65], [0.35, 0.95])
        answers[item] = (rng.random(n) < low + (high - low) * h).astype(int)
    return q_matrix, pd.DataFrame(answers)


CHAIN = np.tril(np.ones((7, 6), int), -1)  # a Guttman scale


def guttman(n, rng, error=0.0):
    """Answers and true levels, in states that are equally common."""
    levels = CHAIN[rng.integers(len(CHAIN), size=n)]
    return pd.DataFrame(levels ^ (rng.random(levels.shape) < error), columns=list("abcdef")), levels


def as_set(states):
    return set(map(tuple, np.asarray(states).tolist()))


def spoiled(q_matrix, rng, share=0.2):
    """With that share of the entries flipped, and no item or attribute left idle."""
    while True:
        flips = rng.permutation(q_matrix.size).reshape(q_matrix.shape) < round(
            share * q_matrix.size
        )
        wrong = q_matrix ^ flips.astype(int)
        if wrong.any(axis=0).all() and wrong.any(axis=1).all():
            return wrong


def best_order(found, truth):
    """The order of the found columns that agrees most with the truth."""
    found, truth = np.asarray(found), np.asarray(truth)
    orders = map(list, permutations(range(truth.shape[1])))
    return min(orders, key=lambda order: np.abs(found[:, order] - truth).sum())
