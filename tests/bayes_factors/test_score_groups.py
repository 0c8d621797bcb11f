import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from polybayes.bayes_factors.hypotheses import FORMS, step_counts
from polybayes.bayes_factors.score_groups import (
    MOST_ITEM_GROUPS,
    cases,
    item_partition,
    merge_scores,
    step_partitions,
)

tables = arrays(
    np.int64, st.tuples(st.integers(2, 5), st.integers(1, 30)), elements=st.integers(0, 25)
)


def test_the_remainder_joins_the_last_group():
    assert merge_scores(np.array([[4, 0, 6, 12, 9, 1, 3]]), 10).tolist() == [0, 3, 4]
    assert merge_scores(np.array([[4, 0, 5]]), 10).tolist() == [0]
    assert merge_scores(np.array([[4, 0, 5]]), 0).tolist() == [0, 1, 2]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(tables, st.sampled_from(FORMS), st.integers(1, 30))
def test_every_denominator_has_its_people(counts, form, min_group):
    people = step_counts(counts, form).sum(axis=1)
    for own, (starts, _) in zip(people, step_partitions(counts, form, min_group), strict=True):
        assert len(starts) == 1 or np.add.reduceat(own, starts).min() >= min_group
    starts = item_partition(counts, form, min_group)
    assert len(starts) == 1 or np.add.reduceat(people, starts, axis=1).min() >= min_group
    assert len(counts) == 2 or len(starts) <= MOST_ITEM_GROUPS


def test_merged_groups_get_the_prior_once():
    counts = np.array([[3, 3, 1, 1], [1, 2, 2, 2], [0, 1, 2, 4]])
    (_, first), (_, second) = step_partitions(counts, "cumulative", 10)
    assert first.tolist() == [[6 + 1, 2 + 1], [4 + 2, 10 + 2]]
    assert second.tolist() == [[9 + 2, 6 + 2], [1 + 1, 6 + 1]]


def test_a_rare_outcome_allows_no_more_groups_than_its_cases():
    counts = np.array([[20] * 30, [0] * 27 + [1, 1, 2]])
    ((starts, _),) = step_partitions(counts, "cumulative", 10)
    assert 2 <= len(starts) <= 4


def test_a_binary_item_has_one_hypothesis():
    counts = np.array([np.arange(40, 0, -2), np.arange(20)])
    assert len({case.hypothesis for case in cases(counts, 10, "gibbs")}) == 1
