import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from polybayes.kernels.augmentation import draw_counts
from polybayes.kernels.blocks import build_blocks, stratified
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.likelihood import add_class_posteriors, expected_counts, log_likelihoods
from polybayes.kernels.tiles import Parameters


def random_problem(seed, n_patterns, n_items, n_classes, missing=0.2, most_categories=4):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, most_categories + 1, n_items)
    rows = rng.integers(3, size=(n_items, n_classes)) + 3 * np.arange(n_items)[:, None]
    table = rng.gamma(2, size=(3 * n_items, most_categories))
    table *= np.arange(most_categories) < sizes.repeat(3)[:, None]
    table /= table.sum(axis=1, keepdims=True)
    class_probs = rng.dirichlet(np.ones(n_classes))
    ranks = rng.integers(sizes, size=(n_patterns, n_items)).astype(np.int8)
    ranks[rng.random(ranks.shape) < missing] = -1
    return ranks, Parameters(rows.astype(np.uint32), class_probs[None], table, lanes_for(n_classes))


def by_hand(ranks, model, frequencies):
    joint = np.tile(np.log(model.class_probs), (len(ranks), 1))
    for rows, answers in zip(model.rows, ranks.T, strict=True):
        joint[answers >= 0] += np.log(model.item_probs[rows][:, answers[answers >= 0]].T)
    posterior, counts = softmax(joint, axis=1), np.zeros_like(model.item_probs)
    for (n, j), rank in np.ndenumerate(ranks):
        if rank >= 0:
            np.add.at(counts[:, rank], model.rows[j], frequencies[n] * posterior[n])
    return logsumexp(joint, axis=1), posterior, counts


def assert_matches(ranks, model):
    frequencies = 1.0 + np.arange(len(ranks)) % 3
    blocks = build_blocks(ranks, model.item_probs.shape[1])
    logliks, posterior, counts = by_hand(ranks, model, frequencies)
    values, (by_class, by_row) = expected_counts(blocks, model, frequencies)
    got = values, by_class[0], by_row
    for value, wanted in zip(got, (logliks, frequencies @ posterior, counts), strict=True):
        np.testing.assert_allclose(value, wanted, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(log_likelihoods(blocks, model), logliks, atol=1e-12)
    out = np.zeros_like(posterior)
    add_class_posteriors(blocks, model, out)
    np.testing.assert_allclose(out, posterior, atol=1e-11)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(0, 1000),
    st.integers(1, 150),
    st.integers(1, 25),
    st.sampled_from([1, 2, 7, 8, 9, 32, 33, 64, 65, 128, 150]),
    st.sampled_from([0, 0.1, 0.7, 1]),
)
def test_kernel_equals_the_sum_over_classes(seed, n_patterns, n_items, n_classes, missing):
    assert_matches(*random_problem(seed, n_patterns, n_items, n_classes, missing))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.integers(2, 9), st.sampled_from([3, 20, 64, 150]), st.booleans())
def test_strata_equal_separate_models(seed, n_strata, n_classes, is_long):
    ranks, model = random_problem(seed, 12, 900 if is_long else 7, n_classes)
    rng, frequencies = np.random.default_rng(seed), 1.0 + np.arange(12) % 3
    strata, probs = rng.integers(n_strata, size=12), rng.dirichlet(np.ones(n_classes), n_strata)
    blocks = stratified(build_blocks(ranks, 4), strata)
    logliks, (by_class, by_row) = expected_counts(
        blocks, model._replace(class_probs=probs), frequencies
    )
    for s in range(n_strata):
        own, alone = strata == s, model._replace(class_probs=probs[s : s + 1])
        wanted, posterior, counts = by_hand(ranks[own], alone, frequencies[own])
        np.testing.assert_allclose(logliks[own], wanted)
        np.testing.assert_allclose(by_class[s], frequencies[own] @ posterior, atol=1e-10)
        by_row -= counts
    np.testing.assert_allclose(by_row, 0, atol=1e-9)
    nobody = np.empty((0, 2), np.uint32)
    drawn = draw_counts(blocks, model._replace(class_probs=probs), frequencies, nobody, rng)
    assert drawn.classes.sum(axis=1).tolist() == np.bincount(strata, frequencies, n_strata).tolist()


def test_all_patterns_sum_to_one():
    _, model = random_problem(0, 1, 6, 70, most_categories=2)
    ranks = np.array(list(itertools.product([0, 1], repeat=6)), np.int8)
    assert np.exp(log_likelihoods(build_blocks(ranks, 2), model)).sum() == pytest.approx(1)


@pytest.mark.parametrize("n_classes", [4, 100])
def test_two_thousand_items_do_not_underflow(n_classes):
    ranks, model = random_problem(1, 12, 2000, n_classes, missing=0)
    ranks[0, 10:] = -1  # one pattern stays on the plain path
    assert log_likelihoods(build_blocks(ranks, 4), model).min() < -2000
    assert_matches(ranks, model)


def test_a_class_that_falls_far_behind_can_still_win():
    table = np.tile([[0.9, 0.1], [0.1, 0.9]], (2000, 1))
    rows = np.arange(4000, dtype=np.uint32).reshape(2000, 2)
    ranks = np.repeat([[0, 1]], [900, 1100], axis=1).astype(np.int8)
    assert_matches(ranks, Parameters(rows, np.array([[0.5, 0.5]]), table, lanes_for(2)))


@pytest.mark.parametrize(
    ("n_items", "n_classes"), [(5, 5), (5, 20), (5, 50), (5, 150), (2000, 3), (600, 70)]
)
def test_drawn_counts_have_the_expected_mean(n_items, n_classes):
    ranks, model = random_problem(2, 6, n_items, n_classes, missing=0.1)
    if n_items > 100:  # keep the classes close, so that the draw is not a foregone conclusion
        model.rows[10:] = model.rows[10:, :1]
    frequencies = np.array([1.0, 1, 1, 2, 9, 3000])
    blocks, rng = build_blocks(ranks, 4), np.random.default_rng(0)
    for people in (frequencies, np.minimum(frequencies, 2)):
        _, posterior, counts = by_hand(ranks, model, people)
        draws = [
            draw_counts(blocks, model, people, np.empty((0, 2), np.uint32), rng)
            for _ in range(1000)
        ]
        classes = np.array([draw[0][0] for draw in draws])
        assert (classes.sum(axis=1) == people.sum()).all()
        variance = people @ (posterior * (1 - posterior))
        error = np.abs(classes.mean(axis=0) - people @ posterior)
        assert (error < 4.5 * np.sqrt(variance / 1000) + 0.002).all()
        assert classes.var(axis=0).sum() == pytest.approx(variance.sum(), rel=0.15)
        error = np.abs(np.mean([draw[1] for draw in draws], axis=0) - counts)
        assert (error < 5 * np.sqrt(counts / 1000) + 0.003).all()


def test_missing_answers_cost_nothing():
    complete, _ = random_problem(3, 2000, 60, 8, missing=0)
    booklets = np.where(np.arange(60) // 20 == np.arange(2000)[:, None] % 3, complete, np.int8(-1))
    assert build_blocks(booklets, 4).length.sum() < 0.5 * build_blocks(complete, 4).length.sum()


def test_no_table_of_respondents_by_classes_is_held():
    ranks, model = random_problem(4, 4000, 12, 4096)
    blocks, frequencies = build_blocks(ranks, 4), np.ones(4000)
    expected_counts(blocks, model, frequencies)
    tracemalloc.start()  # numba allocates through Python's allocator
    expected_counts(blocks, model, frequencies)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 4000 * 8 < peak < 4000 * 4096 * 8 / 50
