import itertools
import json

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.inputs.reader import as_responses


@pytest.fixture
def raw(answers):
    frame = (answers + 1).assign(who=[f"p{i}" for i in range(120)])
    frame.loc[4, "calm"] = 9
    return frame


@pytest.fixture
def fitted(read, raw):
    return read(raw, id="who", missing=[9], reverse=["calm", "müde"]).merge("calm", [3, 4])


def test_raw_answers_are_coded_as_the_fit_was(fitted, raw, answers, tmp_path):
    expected = answers.assign(calm=(3 - answers["calm"]).clip(0, 2), müde=3 - answers["müde"])
    expected.loc[4, "calm"] = -1
    raw.iloc[:, ::-1].rename(columns=str.upper).assign(age=30).to_csv(
        tmp_path / "new.csv", index=False
    )
    coding = pb.Coding.from_dict(json.loads(json.dumps(fitted.coding.to_dict(), sort_keys=True)))
    assert coding == fitted.coding
    for data in (raw, tmp_path / "new.csv", raw.drop(columns="who").to_numpy()):
        scored = coding.apply(data)
        np.testing.assert_array_equal(scored.ranks, expected)
        assert (scored.items, scored.categories) == (fitted.items, fitted.categories)
    assert coding.apply(tmp_path / "new.csv").index.tolist() == raw["who"].tolist()


def test_record_holds_no_respondent(fitted):
    assert "p1" not in json.dumps(fitted.coding.to_dict())


def test_single_respondents(fitted, raw, read):
    row = raw.loc[7].drop("who")
    alone = read(raw[7:8], id="who", reverse=["calm", "müde"])
    for data in (raw[7:8], row, row.to_dict(), row.tolist(), alone, read(raw[7:8], id="who")):
        assert fitted.coding.apply(data).ranks.tolist() == [fitted.ranks[7].tolist()]
    assert fitted.coding.apply(np.full((1, 4), np.nan)).ranks.tolist() == [[-1] * 4]


@pytest.mark.parametrize(
    ("reverse", "merge"), list(itertools.product([[], ["calm"], ["calm", "müde"]], [0, 1]))
)
def test_responses_are_coded_exactly_once(fitted, read, raw, reverse, merge):
    responses = read(raw, id="who", missing=9, reverse=reverse)
    if merge:
        responses = responses.merge("calm", [3, 4] if reverse else [1, 2])
    for _ in range(2):
        responses = fitted.coding.apply(responses)
        np.testing.assert_array_equal(responses.ranks, fitted.ranks)


def test_the_fits_missing_codes_apply_to_responses(fitted, read, raw):
    responses = read(raw, id="who", categories=[1, 2, 3, 4, 9])
    np.testing.assert_array_equal(fitted.coding.apply(responses).ranks, fitted.ranks)


def test_a_reversal_that_only_the_responses_know_survives(read, answers):
    plain, reversed_ = read(answers), read(answers, reverse="calm")
    scored = plain.coding.apply(reversed_)
    np.testing.assert_array_equal(scored.ranks, reversed_.ranks)
    np.testing.assert_array_equal(reversed_.coding.apply(scored).ranks, reversed_.ranks)
    np.testing.assert_array_equal(scored.coding.apply(answers).ranks, reversed_.ranks)


@pytest.mark.parametrize("dichotomise", [False, True])
def test_coded_answers_are_not_coded_again(fitted, dichotomise):
    fitted = fitted.dichotomize() if dichotomise else fitted
    simulated = pb.Responses.from_ranks(fitted.ranks, fitted.categories)
    for data in (simulated, fitted, fitted.to_frame(), as_responses(fitted.to_frame())):
        np.testing.assert_array_equal(fitted.coding.apply(data).ranks, fitted.ranks)


def test_what_cannot_be_scored_is_named(fitted, read, raw):
    with pytest.raises(pb.InputError, match="fit names the item 'worry'"):
        fitted.coding.apply(raw.drop(columns="worry"))
    with pytest.raises(pb.InputError, match="merge the codes 1 and 2 of item 'worry'"):
        fitted.coding.apply(fitted.merge("worry", [1, 2]))
    raw.loc[2, "worry"] = 5
    for data in (raw, read(raw, id="who", missing=9)):
        with pytest.raises(
            pb.InputError, match=r"'worry' has the code 5 .*row 3.*never saw \(1-4\)"
        ):
            fitted.coding.apply(data)


def test_text_answers_round_trip():
    words = ["N/A", "low", "high"]
    frame = pd.DataFrame({"a": ["low", "N/A", "HIGH", None]})
    responses = pb.read_responses(frame, categories=words, reverse="a", verbose=False)
    coding = pb.Coding.from_dict(json.loads(json.dumps(responses.coding.to_dict())))
    assert coding.apply(frame).ranks.ravel().tolist() == [1, 2, 0, -1]
