"""Reversing and merging answers that have been read, and summing them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from tests.bayes_factors.questionnaires import questionnaire, with_gaps


def read(frame, **options):
    return pb.read_responses(frame, verbose=False, **options)


@pytest.fixture(scope="module")
def frame():
    return questionnaire(["sound"] * 5, 200)


def test_scores_count_ranks_and_not_the_codes_that_a_merge_leaves(frame):
    merged = read(frame).merge(None, [3, 4])
    assert set(merged.categories.values()) == {(1, 2, 3, 5)}
    expected = frame.replace({1: 0, 2: 1, 3: 2, 4: 2, 5: 3}).sum(axis=1)
    np.testing.assert_array_equal(merged.scale_scores()["all"], expected)
    some = read(frame).merge(["sound0", "sound2"], [1, 2])
    assert some.n_categories.tolist() == [4, 5, 4, 5, 5]


def test_the_rule_for_missing_answers():
    rows = [[2, 1, 4], [1, None, 2], [None, None, 3], [None] * 3]
    frame = pd.DataFrame(rows, list("wxyz"), list("abc"))
    responses = read(frame, categories={"a": [0, 1, 2], "b": [0, 1], "c": range(5)})
    nan = np.nan
    for least, scores in [(1, [7, nan, nan]), (0.6, [7, 3.5, nan]), (0, [7, 3.5, 5.25])]:
        found = responses.scale_scores(min_answered=least)["all"]
        pd.testing.assert_series_equal(
            found, pd.Series([*scores, nan], responses.index, name="all")
        )


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_reversing_later_is_reversing_when_reading(seed, lowest):
    frame = with_gaps(questionnaire(["sound"] * 4, 200, seed=seed), 0.1, seed)
    frame["sound0"] = frame["sound0"].clip(upper=4)  # its top code is never seen
    responses, items = read(frame), ["sound0", "sound1"]
    later, at_once = responses.reverse(items), read(frame, reverse=items)
    assert later.categories == at_once.categories
    np.testing.assert_array_equal(later.ranks, at_once.ranks)
    np.testing.assert_array_equal(later.reverse(items).ranks, responses.ranks)
    merged = responses.merge("sound1", [lowest, lowest + 1]).reverse(items)
    other_way = at_once.merge("sound1", [5 - lowest, 6 - lowest])
    np.testing.assert_array_equal(merged.ranks, other_way.ranks)
    np.testing.assert_array_equal(merged.coding.apply(frame).ranks, merged.ranks)


def test_bad_input(frame):
    responses = read(frame)
    for call, cause in [
        (lambda: responses.merge([], [1, 2]), "names no item"),
        (lambda: responses.merge(None, [1, 3]), "neighbouring"),
        (lambda: responses.reverse(["absent"]), "absent"),
        (lambda: responses.scale_scores(min_answered=4), "share"),
        (lambda: responses.scale_scores({"x": ["absent"]}), "absent"),
        (lambda: responses.scale_scores(pd.Series(0, frame.columns)), "no item in any scale"),
    ]:
        with pytest.raises(pb.InputError, match=cause):
            call()
    with pytest.warns(pb.FitWarning, match="mixes two directions"):
        responses.reverse("sound0").scale_scores()
