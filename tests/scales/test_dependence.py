"""Local dependence. All data here are simulated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from tests.bayes_factors.questionnaires import counted, one_trait, with_gaps

LOCATIONS = np.linspace(-1, 1, 8)


def with_copy(frame, share, seed=1):
    """Some people repeat their answer to ``i3`` on ``i4``."""
    return frame.assign(
        i4=frame.i4.mask(np.random.default_rng(seed).random(len(frame)) < share, frame.i3)
    )


@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.integers(0, 10**6))
def test_the_correlation_is_that_within_rest_score_groups(seed):
    frame = one_trait(1.5, LOCATIONS[2:7], 200, 3, seed)
    for pair, row in pb.local_dependence(frame).iterrows():
        both, rest = frame[list(pair)], frame.drop(columns=list(pair)).sum(axis=1)
        centred = both - both.groupby(rest).transform("mean")
        assert row.correlation == pytest.approx(centred.corr().iloc[0, 1])
    forms = counted(with_gaps(frame, 0.1, seed), seed)
    pd.testing.assert_frame_equal(*map(pb.local_dependence, forms))


@pytest.mark.parametrize("skipped", [0, 0.2])
def test_only_the_copied_pair_is_flagged(skipped):
    frame = with_gaps(with_copy(one_trait(1.5, LOCATIONS, 1500), 0.5, seed=2), skipped, seed=3)
    table = pb.local_dependence(frame)
    assert table["dependence"][table["flagged"]].to_dict() == {("i3", "i4"): "positive"}


def test_a_negative_pair():
    frame = one_trait(1.5, LOCATIONS, 1500)
    push = np.random.default_rng(2).integers(-1, 2, 1500)
    frame = frame.assign(i3=(frame.i3 + push).clip(0, 4), i4=(frame.i4 - push).clip(0, 4))
    assert pb.local_dependence(frame).loc[("i3", "i4"), "dependence"] == "negative"


def test_a_short_rest_score_is_not_taken_for_dependence():
    table = pb.local_dependence(one_trait(2.5, np.zeros(4), 20_000, 2))
    assert table["correlation"].min() > 0.1
    assert table["excess"].abs().max() < 0.05


def test_three_items_cannot_be_judged():
    table = pb.local_dependence(one_trait(1.5, [0, 0, 0], 300))
    assert set(table["dependence"]) == {"untestable"}


@pytest.mark.study
@pytest.mark.parametrize("n", [200, 1000])
def test_false_flags_and_power(n):
    frames = [one_trait(1.5, LOCATIONS, n, seed=seed) for seed in range(100)]
    false = np.mean([pb.local_dependence(frame)["flagged"].any() for frame in frames])
    copied = (pb.local_dependence(with_copy(frame, 0.5, seed=999)) for frame in frames)
    power = np.mean([table.loc[("i3", "i4"), "flagged"] for table in copied])
    print(n, "scales with a false flag", false, "power", power)
    assert false <= 0.05
    assert power >= 0.8
