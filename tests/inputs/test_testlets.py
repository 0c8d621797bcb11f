"""New answers under a coding that has testlets."""

import json

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.inputs.responses import Coding

TESTLETS = {"both": ["a", "c"]}


@pytest.fixture
def raw():
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 4, (60, 3)), columns=list("abc"))
    frame.loc[0, "a"] = 9
    return frame


@pytest.fixture
def fitted(read, raw):
    return read(raw, missing=[9], reverse=["c"]).combine(TESTLETS)


def by_hand(raw):
    both = (raw["a"] - 1 + 3 - raw["c"]).where(raw["a"] != 9, -1)
    return np.column_stack([both, raw["b"] - 1])


def test_raw_answers_are_summed_as_the_fitted_ones_were(fitted, raw, read, tmp_path):
    coding = Coding.from_dict(json.loads(json.dumps(fitted.coding.to_dict())))
    assert coding == fitted.coding
    raw.to_csv(tmp_path / "new.csv", index=False)
    for new in [raw[["c", "b", "a"]], tmp_path / "new.csv", read(raw, missing=[9]), fitted]:
        coded = coding.apply(new)
        assert coded.items == ("both", "b")
        np.testing.assert_array_equal(coded.ranks, by_hand(raw))
    np.testing.assert_array_equal(coding.apply(fitted.to_frame()).ranks, by_hand(raw))
    assert "both, the sum of 'a' and 'c'" in repr(fitted)


def test_each_respondent_alone_gets_the_same_sum(fitted, raw):
    alone = [fitted.coding.apply(raw.iloc[[row]]).ranks[0] for row in range(12)]
    np.testing.assert_array_equal(alone, by_hand(raw)[:12])


def test_a_testlet_keeps_its_own_merges_within_another(fitted, raw):
    nested = fitted.merge("both", [0, 1]).combine({"all": ["both", "b"]})
    both, b = by_hand(raw).T
    expected = np.where(both < 0, -1, np.maximum(both - 1, 0) + b)
    np.testing.assert_array_equal(nested.coding.apply(raw).ranks[:, 0], expected)


def test_long_answers_may_lack_a_part(read, raw):
    long = raw.rename_axis("who").reset_index().melt("who", var_name="item", value_name="answer")
    fitted = read(long, id="who", long=("item", "answer"), missing=[9]).combine(TESTLETS)
    coded = fitted.coding.apply(long.query("who == 1 and item != 'c'"))
    assert coded.ranks.tolist() == [[-1, raw.loc[1, "b"] - 1]]


def test_sums_of_other_ranks_are_refused(fitted, raw, read):
    strong = raw.query("a in (2, 3)")  # here a 2 is the lowest rank of a, and adds nothing
    unreversed = read(raw, missing=[9]).combine(TESTLETS)
    for new in [read(strong, reverse=["c"]).combine(TESTLETS), unreversed]:
        with pytest.raises(pb.InputError, match="before combining"):
            fitted.coding.apply(new)
    with pytest.raises(pb.InputError, match="'c'"):
        fitted.coding.apply(raw[["a", "b"]])
