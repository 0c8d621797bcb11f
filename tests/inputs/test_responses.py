import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.inputs.reader import as_responses


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(1, 150), st.integers(2, 32), st.integers(0, 999))
def test_patterns_are_the_distinct_rows(n_items, n_categories, seed):
    rng = np.random.default_rng(seed)
    # Rows that differ in one cell show any loss of digits in long patterns.
    ranks = np.tile(rng.integers(-1, n_categories, n_items), (60, 1))
    ranks[np.arange(60), rng.integers(0, n_items, 60)] = rng.integers(-1, 2, 60)
    counts = rng.integers(1, 5, 60)
    categories = {f"i{j}": range(n_categories) for j in range(n_items)}
    patterns = pb.Responses.from_ranks(ranks, categories, counts=counts).patterns
    np.testing.assert_array_equal(patterns.ranks[patterns.inverse], ranks)
    assert len(patterns.ranks) == len(np.unique(ranks, axis=0))
    for pattern, count in zip(patterns.ranks, patterns.counts, strict=True):
        assert count == counts[(ranks == pattern).all(axis=1)].sum()


def test_items_match_by_name_and_other_columns_do_no_harm(answers):
    frame = answers.assign(age=99, note=[["a list"]] * 120, empty=np.nan)
    for data in (frame, as_responses(answers)):
        responses = as_responses(data, items=["AT  EASE ", "mu\u0308de", "Calm"])
        assert responses.items == responses.coding.items == ("at ease", "müde", "calm")
        np.testing.assert_array_equal(responses.ranks, answers[["at ease", "müde", "calm"]])
        assert responses.ranks.flags.c_contiguous
        with pytest.raises(pb.InputError, match="items 'x' and 'y', which the responses do not"):
            as_responses(data, items=["calm", "x", "y"])


def test_arrays():
    rows = [[0, 1], [1, np.nan], [None, 0]]
    for array in (rows, np.array(rows, float), np.ma.masked_invalid(np.array(rows, float))):
        assert as_responses(array).ranks.tolist() == [[0, 1], [1, -1], [-1, 0]]
    assert as_responses(rows, items=["b", "a"]).items == ("b", "a")
    with pytest.raises(pb.InputError, match="2 columns for 3 items"):
        as_responses(rows, items=list("abc"))
    for wrong in (None, [0, 1], [[0, 1], [1]], np.zeros((2, 2, 2))):
        with pytest.raises(pb.InputError, match="two-dimensional"):
            as_responses(wrong)


def test_a_models_categories_widen_read_responses(read, answers):
    responses = read(answers.assign(calm=answers["calm"].clip(0, 2)), reverse="calm")
    assert responses.categories["calm"] == (1, 2, 3)
    wider = as_responses(responses, categories={"calm": range(4)})
    assert wider.categories["calm"] == (0, 1, 2, 3)
    np.testing.assert_array_equal(wider.to_frame(), responses.to_frame())
    assert wider.coding.apply(answers).ranks[:, 0].tolist() == (3 - answers["calm"]).tolist()
    with pytest.raises(pb.InputError, match="'calm' was reversed on the scale 0-3"):
        as_responses(responses, categories=range(5))
    with pytest.raises(pb.InputError, match="'worry' has the code 3"):
        as_responses(responses, categories={"worry": range(3)})


def test_widening_keeps_merges(read, answers):
    merged = read(answers).merge("calm", [1, 2])
    assert as_responses(merged, categories=range(4)).categories["calm"] == (0, 1, 3)
    assert as_responses(merged, categories=range(5)).categories["calm"] == (0, 1, 3, 4)
    with pytest.raises(pb.InputError, match="merged"):
        as_responses(merged.dichotomize(), categories=range(5))


def test_take_keeps_categories_and_ids(read, answers):
    responses = read(answers.rename(index="p{}".format))
    part = responses.take([7, 7, 2])
    assert (part.index.tolist(), part.categories) == (["p7", "p7", "p2"], responses.categories)
    np.testing.assert_array_equal(part.ranks, answers.iloc[[7, 7, 2]])


def test_merge(read, answers):
    responses = read(answers + 1, reverse="calm")
    merged = responses.merge("Calm", [4, 3])
    assert merged.categories["calm"] == (1, 2, 3)
    assert merged.to_frame()["calm__reversed"].tolist() == (4 - answers["calm"]).clip(1, 3).tolist()
    assert "3, 4 as 3 ('calm')" in repr(merged)
    assert responses.categories["calm"] == (1, 2, 3, 4)
    assert merged.merge("calm", [2, 3]).coding.scales["calm"].groups == ((1,), (2, 3, 4))
    for codes, message in [
        ([1, 3], "neighbouring"),
        ([4, 5], "no category 5"),
        (range(1, 5), "constant"),
    ]:
        with pytest.raises(pb.InputError, match=message):
            responses.merge("calm", codes)
    words = read({"a": ["no", "maybe", "yes"]}, categories=["no", "maybe", "yes"])
    assert words.merge("a", ["maybe", "yes"]).categories["a"] == ("no", "maybe / yes")


def test_dichotomize(read, answers):
    frame = (answers + 1).assign(worry=4 * (answers["worry"] > 1)).astype(float)
    frame.loc[0, "calm"] = np.nan
    responses = read(frame)

    def check(dichotomised, cuts):
        np.testing.assert_array_equal(
            dichotomised.to_frame(), (frame >= cuts).where(frame.notna()).astype(float)
        )
        np.testing.assert_array_equal(dichotomised.coding.apply(frame).ranks, dichotomised.ranks)

    check(responses.dichotomize(), 4)
    check(responses.dichotomize({"calm": 2}), [2, 4, 4, 4])
    check(responses.dichotomize(3), 3)
    assert responses.dichotomize(items="calm").n_categories.tolist() == [2, 2, 4, 4]
    with pytest.raises(pb.InputError, match="'calm'.*constant"):
        responses.dichotomize(1)


def test_fingerprint_follows_the_answers(read, answers):
    responses = read(answers)
    changed = answers.copy()
    changed.iloc[0, 0] = 3 - changed.iloc[0, 0]
    same = [
        read(answers.iloc[:, ::-1].rename(columns=str.upper)),
        read(answers, categories=range(-1, 6)),
        pickle.loads(pickle.dumps(responses)),
    ]
    different = [
        read(changed),
        read(answers, reverse="calm"),
        read(answers, missing=0),
        read(answers.assign(n=2), count="n"),
        responses.merge("calm", [0, 1]),
        responses.select(["calm", "worry"]),
        responses.take(np.arange(119)),
    ]
    assert {other.fingerprint() for other in same} == {responses.fingerprint()}
    assert len({other.fingerprint() for other in [responses, *different]}) == 1 + len(different)


def test_names_are_text_in_html(read):
    page = read(pd.DataFrame({"<script>": [0, 1], "b": [0, 2]}))._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
