"""Simulation studies of learning, shared by the long tests and the benchmarks."""

import warnings

import numpy as np

import polybayes as pb
from tests.learning.designs import DESIGNS, as_set, best_order, spoiled, weak_and_mixed

STARTS = "nothing", "20% wrong", "the truth"


def data_sets(design, n_runs):
    """Each run's true matrix, answers and experts' matrix by start."""
    for run in range(n_runs):
        rng = np.random.default_rng([16, run])
        truth, answers = design(rng)
        yield truth, answers, dict(zip(STARTS, (None, spoiled(truth, rng), truth), strict=True))


def quietly(learn, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.FitWarning)
        return learn(*arguments, progress=False, **options)


def recovery(design, start, n_runs):
    """Run x item x attribute: the truth, the matrix and its probabilities.

    Attributes from nothing are matched with the true ones, and the experts' go by their names.
    """
    found = []
    for seed, (truth, answers, experts) in enumerate(data_sets(design, n_runs)):
        size, given = truth.shape[1], experts[start]
        learned = quietly(pb.learn_q_matrix, answers, size, q_matrix=given, seed=seed)
        order = best_order(learned.probabilities, truth) if given is None else list(range(size))
        found.append([truth, learned.q_matrix.iloc[:, order], learned.probabilities.iloc[:, order]])
    return np.array(found).swapaxes(0, 1)


def calibration(start, n_runs):
    """By bin of probability: the entries, their mean probability and the share that are 1."""
    truth, _, chances = recovery(weak_and_mixed, start, n_runs).reshape(3, -1)
    bins = np.digitize(chances, [0.02, 0.1, 0.3, 0.7, 0.9, 0.98])
    sizes = np.bincount(bins)
    return sizes, np.bincount(bins, chances) / sizes, np.bincount(bins, truth) / sizes


def counts_chosen(name, n_runs):
    """By run, the attributes too many, when one fewer to two more than the truth are tried."""
    excess = []
    for seed, (truth, answers, _) in enumerate(data_sets(DESIGNS[name], n_runs)):
        size = truth.shape[1]
        learned = quietly(pb.learn_q_matrix, answers, range(size - 1, size + 3), seed=seed)
        excess.append(len(learned.attributes) - size)
    return np.array(excess)


def states_found(n_states, seed, **design):
    """The share of the true states that are listed, and that of the listed ones that are false."""
    states, responses = pb.simulate_polim(3000, n_states, seed=seed, **design)
    true, listed = as_set(states), as_set(quietly(pb.learn_structure, responses, seed=seed).states)
    return len(true & listed) / len(true), len(listed - true) / len(listed)
