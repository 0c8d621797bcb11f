"""The samplers against their priors (Geweke, 2004).

Data are drawn from the present parameters, and the parameters are then moved. If the move leaves
the posterior as it is, the parameters keep their prior, which is known without the sampler.
"""

import numpy as np
import pytest

from polybayes.kernels import q_vectors, slots
from polybayes.kernels.concentration import LOG_SHAPE_SD
from polybayes.learning.q_chain import initial_state, q_prior

N_STEPS = 6000


def choose(probabilities, rng):
    ends = probabilities.cumsum(axis=-1)
    return (ends < rng.random((*ends.shape[:-1], 1)) * ends[..., -1:]).sum(axis=-1)


def assert_means(values, expected, error=0.0):
    """Within four standard errors by batch means, which must be small enough to tell."""
    batches = np.array(values, float).reshape(30, -1, len(expected)).mean(axis=1)
    errors = np.hypot(batches.std(axis=0, ddof=1) / np.sqrt(30), error)
    assert (errors < 0.12 * np.std(values, axis=0)).all()
    np.testing.assert_array_less(np.abs(batches.mean(axis=0) - expected), 4 * errors)


def tally(classes, answers, shape):
    counts = np.zeros(shape)
    for item, own in enumerate(answers):
        np.add.at(counts[item], (classes[own >= 0], own[own >= 0]), 1)
    return np.bincount(classes, minlength=shape[1])[None].astype(float), counts


def small_q(judged):
    stated = np.array([[1, 0], [1, 1]])
    prior = q_prior(np.array([2, 3]), stated, np.full((2, 2), judged), np.zeros((2, 2), bool), 0.8)
    return prior, initial_state(prior, np.array([1, 3]))


def test_the_sweep_of_a_q_matrix_keeps_its_prior():
    (prior, state), rng, values = small_q(judged=False), np.random.default_rng(1), []
    for _ in range(N_STEPS):
        profiles = choose(np.tile(state.shares, (5, 1)), rng)
        answers = choose(state.table[:, profiles], rng)
        q_vectors.update_items(state, prior, *tally(profiles, answers, state.table.shape), rng)
        q, table = state.q, state.table
        values.append(
            [
                *(q == 3),
                q[0] == 1,
                (q == 3).all(),
                state.forms[1] == q_vectors.DINA,
                state.forms[0] == state.forms[1],
                table[0, 0, 0],
                table[1, 3, 2],
                np.log(state.shape[0]),
            ]
        )
    # Sizes are Dirichlet(2, 1), forms Dirichlet(1/2, ...), and end rows (3, 1) and (1, 1, 3).
    assert_means(values, [1 / 3, 1 / 3, 1 / 3, 1 / 6, 1 / 5, 3 / 7, 3 / 4, 3 / 5, np.log(1.5)])


@pytest.mark.parametrize("toll", [0.0, 1.0])
def test_the_jump_with_profiles_summed_out_keeps_the_prior(toll):
    (prior, state), rng, values = small_q(judged=True), np.random.default_rng(2), []
    prior, others = prior._replace(toll=toll), rng.dirichlet(np.full(4, 0.3), 6)
    for _ in range(N_STEPS):
        answers = choose(others @ state.table[0], rng).astype(np.int8)
        answers[0] = -1
        q_vectors.jump(state, prior, 0, others, answers, np.ones(6), rng)
        is_gate = state.forms[0] in (q_vectors.DINA, q_vectors.DINO)
        values.append([state.q[0] == 1, state.q[0] == 3, is_gate, state.table[0, 0, 0]])
    # Every q-vector is as likely as any, until the experts say 1 and are right 8 times in 10.
    weights = np.array([0.8 * 0.8, 0.2 * 0.2 * np.exp(-toll), 0.8 * 0.2 * np.exp(-toll)])
    assert_means(values, [*(weights / weights.sum())[[0, 2]], 2 / 5, 3 / 4])


def slots_from_their_prior(n, n_slots, n_people, median, rng):
    """The slots in use, and an item's three rows of errors with their shapes, by rejection."""
    shape = median * np.exp(LOG_SHAPE_SD * rng.standard_normal(n))
    people = np.zeros((n, n_slots))
    for _ in range(n_people):  # Polya's urn
        people[np.arange(n), choose(people + shape[:, None], rng)] += 1
    excess = slots.MEDIAN_EXCESS * np.exp(slots.LOG_EXCESS_SD * rng.standard_normal((n, 4)))
    distances = np.abs(np.arange(3) - np.arange(3)[:, None])
    rows = rng.gamma((slots.LEAST_SHAPES + excess)[:, distances])
    modal = (rows.argmax(axis=2) == np.arange(3)).all(axis=1)
    rows /= rows.sum(axis=2, keepdims=True)
    columns = [(people > 0).sum(axis=1), np.log(shape), rows[:, 1, 1], rows[:, 0, 2]]
    return np.column_stack([*columns, np.log(excess[:, 1]), rows[:, range(3), range(3)]])[modal]


def test_the_moves_of_a_structure_keep_its_prior():
    rng, base, n_slots, n_people = np.random.default_rng(3), np.array([[0.5, 0.3, 0.2]]), 4, 4
    prior = slots.SlotPrior(base, np.array([3]), 0.5)
    errors, excess = (0.1 + 0.7 * np.eye(3))[None], np.array(slots.MEDIAN_EXCESS)
    levels, shares = np.zeros((n_slots, 1), np.int8), np.full((1, n_slots), 1 / n_slots)
    state, values = slots.Slots(levels, shares, errors, np.array([0.5]), excess), []
    table = np.ascontiguousarray(errors[:, levels[:, 0]])
    for _ in range(N_STEPS):
        own = choose(np.tile(shares, (n_people, 1)), rng)
        answers = choose(table[:, own], rng)
        people, counts = tally(own, answers, table.shape)
        assigned = np.column_stack([np.arange(n_people), own]).astype(np.uint32)
        ranks = np.ascontiguousarray(answers.T, np.int8)
        slots.update_slots(state, prior, ranks, assigned, people, counts, table, rng)
        held = levels[assigned[:, 1], 0]
        values.append(
            [
                *((people > 0).sum(), np.log(state.shape[0]), errors[0, 1, 1], errors[0, 0, 2]),
                *(np.log(excess[1]), (held == ranks[:, 0]).mean(), held[0] == 0),
            ]
        )
    known = slots_from_their_prior(100_000, n_slots, n_people, 0.5, rng).mean(axis=0)
    assert_means(values, [*known[:5], known[5:] @ base[0], base[0, 0]], error=0.002)
