"""One action for each item. All data here are simulated."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.bayes_factors.falls import size_of
from polybayes.bayes_factors.simulation import gpcm
from tests.bayes_factors.questionnaires import (
    RIGHT_ACTION,
    counted,
    questionnaire,
    with_gaps,
    with_style,
)

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
KINDS = ["sound"] * 6 + ["reversed"] * 2 + ["switched", "noise"]
RIGHT = [RIGHT_ACTION[kind] for kind in KINDS]


def exact(responses, **options):
    return pb.monotonicity(responses, method="exact", n_jobs=1, **options)


def of_counts(counts):
    return pb.monotonicity_from_counts(counts, method="exact").verdicts.iloc[0]


@pytest.fixture(scope="module")
def frame():
    return questionnaire(KINDS)


@pytest.fixture(scope="module")
def test(frame):
    return exact(frame)


def test_each_kind_of_item_gets_its_action(test, frame):
    assert test.verdicts["action"].tolist() == RIGHT
    assert "in probability" in test.verdicts.loc["switched8", "reason"]
    assert any("flatters" in step for step in test.next_steps)
    turned = frame.assign(reversed6=6 - frame.reversed6, reversed7=6 - frame.reversed7)
    np.testing.assert_allclose(test.verdicts["H"], pb.scalability(turned)["H"][:-1])


def test_the_advice_is_carried_out_once_and_cures(test, frame):
    advised = test.apply_advice(frame)
    ((lower, upper),) = test.changes.merge["switched8"]
    by_hand = frame.drop(columns="noise9") - 1
    by_hand[["reversed6", "reversed7"]] = 4 - by_hand[["reversed6", "reversed7"]]
    by_hand["switched8"] -= frame["switched8"] > lower
    assert upper == lower + 1
    for again in (advised, test.apply_advice(advised), test.apply_advice(pb.read_responses(frame))):
        np.testing.assert_array_equal(again.ranks, by_hand)
    assert set(exact(advised).verdicts["action"]) == {"keep"}
    np.testing.assert_array_equal(test.apply_advice(frame[:2]).ranks, by_hand[:2])


def test_an_item_reversed_by_mistake_is_turned_back():
    frame = questionnaire(["sound"] * 5, 400)
    wrong = pb.read_responses(frame, reverse=["sound0"])
    advised = exact(wrong).apply_advice(wrong)
    assert advised.coding.reverse == ()
    np.testing.assert_array_equal(advised.ranks, frame - 1)


def test_advice_that_cannot_be_carried_out_is_refused(test, frame):
    with pytest.raises(pb.InputError, match="keeps apart"):
        test.apply_advice(pb.read_responses(frame).merge("sound0", [1, 2]))
    with pytest.raises(pb.InputError, match="reversed6"):
        test.apply_advice(pb.read_responses(frame.drop(columns="reversed6")))
    noise = questionnaire(["noise"] * 4)
    with pytest.raises(pb.InputError, match="drops every item"):
        exact(noise).apply_advice(noise)


def test_h_and_the_advice_survive_saving(test, frame, tmp_path):
    loaded = pb.load(test.save(tmp_path / "test.nc"))
    pd.testing.assert_frame_equal(loaded.verdicts, test.verdicts)
    pd.testing.assert_frame_equal(loaded.scalability, pb.scalability(frame))
    np.testing.assert_array_equal(loaded.apply_advice(frame).ranks, test.apply_advice(frame).ranks)


def test_counts_alone_do_not_condemn_items_for_a_blurred_score():
    """Release 0.1.0 saved nothing else."""
    frame = questionnaire(["sound"] * 4 + ["reversed"] * 3)
    tree = exact(frame).to_datatree().drop_nodes("polybayes")
    old = pb.MonotonicityTest.from_datatree(tree)
    assert old.verdicts["action"].tolist() == ["keep"] * 4 + ["reverse"] * 3
    assert "cannot be judged" in old.verdicts["reason"].iloc[0]
    np.testing.assert_array_equal(old.apply_advice(frame).ranks[:, 4:], 5 - frame.iloc[:, 4:])


def test_noise_in_the_score_does_not_condemn_sound_items():
    kinds = ["sound"] * 3 + ["noise"] * 7
    verdicts = exact(questionnaire(kinds, slope=0.75)).verdicts
    assert verdicts["H"].max() < 0.1
    assert verdicts["action"].tolist() == [RIGHT_ACTION[kind] for kind in kinds]


def test_a_switch_that_tips_the_correlation_is_merged_and_not_reversed():
    rng = np.random.default_rng(1)
    theta = rng.standard_normal(3000)
    frame = pd.DataFrame({f"i{j}": gpcm(theta, 1.5, np.array([-1, 1]), rng) for j in range(6)})
    frame["odd"] = np.array([0, 2, 1])[gpcm(theta, 1.5, np.array([-1.8, 0.1]), rng)]
    assert pb.scalability(frame).loc["odd", "upper"] < 0
    assert exact(frame).changes == ({}, {"odd": [[1, 2]]}, [])


def test_a_flag_that_rests_on_a_few_people_is_fragile():
    few = of_counts([[3, 190, 120, 60, 20], [8, 10, 80, 140, 180]])
    assert (few.verdict, few.action, few.fragile) == ("violated", "keep", True)
    assert "fragile" in few.reason
    many = of_counts([[60, 190, 120, 60, 20], [160, 10, 80, 140, 180]])
    assert (many.verdict, many.fragile) == ("violated", False)


def test_a_slight_fall_among_very_many_is_no_reason_to_act():
    share = np.array([0.1, 0.5, 0.49, 0.9])
    verdict = of_counts(np.round([(1 - share) * 200_000, share * 200_000]))
    assert (verdict.verdict, verdict.action) == ("violated", "keep")
    assert "too little to matter" in verdict.reason
    assert (verdict.fall, verdict.people) == pytest.approx((0.01, 2000), rel=1e-3)


def test_the_size_of_a_fall_by_hand():
    # Pooling 60% and 40% moves ten people in each group.
    size = size_of(np.array([[90, 40, 60, 10], [10, 60, 40, 90]]))
    assert (size.fall, size.people) == (pytest.approx(20 / 102), 20)


@pytest.mark.parametrize("style", ["straight-line", "extreme"])
def test_a_response_style_is_not_blamed_on_the_items(style):
    test = exact(with_style(questionnaire(["sound"] * 10, 4000, slope=1.0), style, 0.2))
    assert set(test.verdicts["action"]) == {"keep"}
    assert (test.verdicts["style"] == style).sum() >= 3
    assert any("looks like a response style" in step for step in test.next_steps)


def test_a_fault_that_many_items_share_is_no_style():
    frame = questionnaire(["sound"] * 10, 2000)
    frame.iloc[:, :4] = frame.iloc[:, :4].replace({4: 5, 5: 4})
    test = exact(frame)
    assert test.changes.merge == {item: [[4, 5]] for item in frame.columns[:4]}
    assert not any(test.verdicts["style"])


def test_another_threshold_gives_the_advice_of_a_new_run(test, frame):
    strict = test.with_threshold(1000)
    assert strict.changes.merge == {}
    pd.testing.assert_frame_equal(strict.verdicts, exact(frame, threshold=1000).verdicts)


@settings(derandomize=True, deadline=None, max_examples=4)
@given(st.integers(0, 10**6))
def test_counted_rows_are_so_many_people(seed):
    frame = with_gaps(questionnaire(KINDS[4:], 200, 4, seed=seed), 0.02, seed)
    pd.testing.assert_frame_equal(*(exact(form).verdicts for form in counted(frame, seed)))


@pytest.mark.study
@pytest.mark.parametrize(
    ("n_respondents", "n_categories", "slope"),
    [(1000, 5, 1.5), (1000, 3, 1.5), (1000, 7, 1.0), (500, 4, 1.5), (500, 5, 1.0)],
)
def test_the_share_of_right_actions(n_respondents, n_categories, slope):
    right, runs = Counter(), 100
    for seed in range(100, 100 + runs):
        frame = questionnaire(KINDS, n_respondents, n_categories, slope, seed)
        right.update(np.array(KINDS)[exact(frame).verdicts["action"] == RIGHT].tolist())
    shares = {kind: right[kind] / (runs * KINDS.count(kind)) for kind in RIGHT_ACTION}
    print(n_respondents, n_categories, slope, shares)
    assert min(shares.values()) >= 0.95
