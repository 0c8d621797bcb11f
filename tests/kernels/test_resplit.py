"""The collapsed moves, against enumeration and the prior's closed form."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, softmax

import polybayes as pb
from polybayes.inference.sampler import Sampler
from polybayes.inference.sweeps import neighbouring_sets
from polybayes.kernels.augmentation import draw_counts
from polybayes.kernels.resplit import resplit
from polybayes.latent.state import prior_draw
from tests.variants import TIED_Q_MATRIX, log_joint, model_of, simulate


@pytest.mark.parametrize("shapes", [[0.02, 0.02, 0.02, 0.02], [0.05, 0.4, 3.0, 1.0]])
def test_resplitting_alone_reaches_the_enumerated_posterior(shapes):
    model, rng, shapes = model_of("saturated"), np.random.default_rng(0), np.array(shapes)
    spec, responses = model.spec, simulate(model, 6, strength=0.7)
    ranks, cells = responses.ranks.copy(), responses.item_probs.to_numpy()
    ranks[0, :5] = ranks[3, 6] = -1

    classes = np.array(list(itertools.product(range(4), repeat=6)))
    after = shapes + (classes[..., None] == np.arange(4)).sum(axis=1)
    logliks = log_joint(spec, ranks, np.ones(4), cells)[np.arange(6), classes].sum(axis=1)
    weights, whole = softmax(logliks + gammaln(after).sum(axis=1)), shapes.sum() + 6
    exact = weights @ np.hstack([after / whole, after * (after + 1) / whole / (whole + 1)])

    parameters, draws = spec.parameters(np.full(4, 0.25), cells), []
    blocks, pairs, assigned = (
        spec.blocks(ranks),
        neighbouring_sets(spec),
        np.empty((6, 2), np.uint32),
    )
    for _ in range(30_000):
        draw_counts(blocks, parameters, np.ones(6), assigned, rng)
        resplit(pairs, ranks, assigned, parameters, shapes, rng)
        draws.append(parameters.class_probs[0].copy())
    batches = np.hstack([draws, np.square(draws)]).reshape(50, -1, 8).mean(axis=1)
    errors = batches.std(axis=0) / 7
    assert errors.max() < 0.005
    assert (np.abs(batches.mean(axis=0) - exact) < 4 * errors).all()


@pytest.mark.parametrize("n_attributes", [2, 7])
def test_the_assignments_add_up_to_the_counts(n_attributes):
    rng = np.random.default_rng(n_attributes)
    model = pb.GPDM(np.eye(n_attributes, dtype=int))
    spec, truth = model.spec, prior_draw(model.spec, rng)
    ranks = rng.integers(-1, 2, (5, n_attributes)).astype(np.int8)
    people = np.array([1, 1, 3, 40, 5000])  # alone, a few, and a crowd
    assigned = np.empty((people.sum(), 2), np.uint32)
    parameters = spec.parameters(truth.class_probs, truth.tables.table[spec.is_cell])
    (by_class,), by_row = draw_counts(spec.blocks(ranks), parameters, 1.0 * people, assigned, rng)

    assert np.bincount(assigned[:, 0]).tolist() == people.tolist()
    np.testing.assert_array_equal(np.bincount(assigned[:, 1], minlength=len(by_class)), by_class)
    answers, rows = ranks[assigned[:, 0]], spec.rows[:, assigned[:, 1]].T
    np.subtract.at(by_row, (rows[answers >= 0], answers[answers >= 0]), 1)
    assert not by_row.any()


def test_neighbours_are_the_sets_that_one_attribute_separates():
    model = pb.GPDM(TIED_Q_MATRIX, "dina")
    member_of, mastery = model.spec.equivalent[1], model.profiles.to_numpy()
    expected = {
        (member_of[a], member_of[b])
        for a, b in itertools.permutations(range(len(mastery)), 2)
        if (mastery[a] != mastery[b]).sum() == 1 and member_of[a] < member_of[b]
    }
    assert sorted(map(tuple, neighbouring_sets(model.spec))) == sorted(expected)
    assert neighbouring_sets(model_of("polim").spec).shape == (0, 2)


@pytest.mark.parametrize("concentration", [0.001, 2.0])
def test_equivalent_classes_divide_as_the_prior_says(concentration):
    q_matrix = pd.DataFrame({"a": [1, 1], "b": [0, 1]}, index=["x", "y"])
    shapes = concentration * np.array([1.0, 1.0, 3.0, 1.0])  # "none" and "b" answer alike
    model = pb.GPDM(q_matrix, "dina", prior=pb.Prior(classes=shapes))
    sampler, rng = Sampler.of(model.spec, simulate(model, 200).patterns), np.random.default_rng(1)
    state, parts = sampler.state_at(prior_draw(model.spec, rng)), []
    state.class_probs[:] = 1 / 3
    for _ in range(4000):
        sampler.iterate(state, rng)
        probs = sampler.draw_of(state, rng).class_probs
        if (both := probs[[0, 2]].sum()) > 1e-50:
            parts.append(probs[0] / both)
    assert len(parts) > 1000
    assert np.mean(parts) == pytest.approx(0.25, abs=0.04)
    assert np.var(parts) == pytest.approx(0.25 * 0.75 / (4 * concentration + 1), rel=0.1)
    assert abs(np.corrcoef(parts[1:], parts[:-1])[0, 1]) < 0.1
