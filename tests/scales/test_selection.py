"""Item selection, against R's mokken 3.1.2 and on simulated scales."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from tests.bayes_factors.questionnaires import counted, questionnaire, with_gaps

HUMOR_REVERSED = [f"Q{k}" for k in (1, 7, 9, 15, 16, 17, 22, 23, 25, 29, 31)]
HUMOR_SCALES = [0 if k in (22, 28) else (1, 3, 2, 4)[k % 4] for k in range(1, 33)]


def test_mokkens_scales(acl, humor):
    assert pb.select_scales(acl, lower=0.3).tolist() == [1, 1, 0, 1, 0, 2, 2, 2, 1, 2]
    assert pb.select_scales(humor.reverse(HUMOR_REVERSED)).tolist() == HUMOR_SCALES


def test_the_reversals_of_humor_are_found(humor):
    scales = pb.select_scales(humor, reverse=True)
    assert scales.tolist() == HUMOR_SCALES
    assert scales.attrs["reverse"] == [item for item in HUMOR_REVERSED if item != "Q22"]


def test_reversals_are_made_only_on_request(answers):
    scales = pb.select_scales(answers, reverse=True)
    assert scales.tolist() == [1] * 6 + [2] * 4 + [0]
    assert scales.attrs["reverse"] == ["a_reversed4"]
    with pytest.warns(pb.FitWarning, match="Reversing 'a_reversed4'"):
        assert pb.select_scales(answers)["a_reversed4"] == 0


def test_a_range_of_bounds_is_a_column_each(answers):
    table = pb.select_scales(answers, np.array([0.3, 0.55, 0.95]), reverse=True)
    for bound in table:
        assert table[bound].tolist() == pb.select_scales(answers, bound, reverse=True).tolist()
    assert not table[0.95].any()


@pytest.mark.parametrize("use", [pb.reliability, pb.Responses.scale_scores])
def test_a_selection_is_refused_without_its_reversals(answers, use):
    responses = pb.read_responses(answers)
    at_one = pb.select_scales(responses, reverse=True)
    for scales in (at_one, pb.select_scales(responses, [0.3, 0.4], reverse=True)[0.3]):
        with pytest.raises(pb.InputError, match="selected with 'a_reversed4' reversed"):
            use(responses, scales)
        assert use(responses.reverse(at_one.attrs["reverse"]), scales).notna().all(axis=None)


def test_booklets_without_a_complete_row(answers):
    booklets = answers.astype(float)
    for k, item in enumerate(answers):
        booklets.loc[k % 4 :: 4, item] = np.nan
    assert booklets.dropna().empty
    assert pb.select_scales(booklets, reverse=True).tolist() == [1] * 6 + [2] * 4 + [0]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0.2, 0.3, 0.4]))
def test_no_item_that_was_left_out_could_join_the_first_scale(seed, lower):
    frame = questionnaire(["sound"] * 7 + ["noise"], 1000, 3, 1.2, seed)
    scales = pb.select_scales(frame, lower, reverse=False)
    if first := scales.index[scales == 1].tolist():
        assert pb.scalability(frame[first]).loc["scale", "H"] >= lower
        for item in scales.index[scales != 1]:
            assert pb.scalability(frame[[*first, item]]).loc[item, "H"] < lower


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 10**6))
def test_the_scales_depend_on_neither_direction_nor_the_form_of_the_rows(seed):
    frame = with_gaps(questionnaire(["sound"] * 6 + ["noise"], 200, 4, 1.0, seed), 0.03, seed)
    flipped = frame.copy()
    flipped.iloc[:, seed % 7] = 5 - frame.iloc[:, seed % 7]
    for forms in ((frame, flipped), counted(frame, seed)):
        pd.testing.assert_series_equal(*(pb.select_scales(form, reverse=True) for form in forms))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lower": 1}, "lower"),
        ({"lower": []}, "lower"),
        ({"lower": "high"}, "lower"),
        ({"reverse": ["a_sound0"]}, "True or False"),
        ({"alpha": 2}, "alpha"),
        ({"items": ["a_sound0"]}, "two items"),
    ],
)
def test_bad_input(answers, options, cause):
    with pytest.raises(pb.InputError, match=cause):
        pb.select_scales(answers, **options)


def test_too_many_items_are_refused():
    with pytest.raises(pb.InputError, match="2,001"):
        pb.select_scales(np.tile([[0], [1], [1]], 2001))
