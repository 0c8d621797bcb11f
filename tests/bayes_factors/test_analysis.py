import arviz_stats
import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.errors import FitWarning

KEYS = ["item", "form", "category"]
TABLE = np.array([[40, 25, 10, 5], [15, 25, 20, 15], [5, 10, 30, 40]])


@pytest.fixture(scope="module")
def frame():
    simulated = pb.simulate_monotonicity(n_respondents=600, n_items=5, n_categories=3, seed=1)
    return simulated.to_frame()


def exact(*args, **kwargs):
    return pb.monotonicity(*args, method="exact", **kwargs)


def steps_of(rows):
    return set(zip(rows["item"], rows.category, strict=True))


def test_exact_values_match_the_reference(data):
    table = exact(data / "feminism/responses_1000.csv", min_group=0).table
    both = pd.read_csv(data / "feminism/exact_ln_bf_1000.csv").merge(table, on=KEYS)
    assert len(both) == len(table) == 130
    np.testing.assert_allclose(both.ln_bf_x, both.ln_bf_y, atol=1e-5, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["responses_1000.csv", "responses.csv"])
def test_default_run_on_the_feminism_scale(data, name):
    test = pb.monotonicity(data / "feminism" / name, seed=1)
    table = test.table
    assert len(table) == 150
    assert steps_of(test.flagged) == {("Q2", 4), ("Q55", 1)}
    assert "merging categories 3 and 4" in test.verdicts.advice["Q2"]
    assert "merging categories 0 and 1" in test.verdicts.advice["Q55"]
    assert table.mcse.between(1e-4, np.maximum(0.1, 0.02 * table.ln_bf.abs())).all()
    assert test.converged
    assert (table.r_hat <= 1.01).all()
    assert (table.ess >= 400).all()
    both = table.merge(exact(data / "feminism" / name).table, on=KEYS, suffixes=("", "_exact"))
    z = ((both.ln_bf - both.ln_bf_exact) / both.mcse).abs()
    assert (z < 2).mean() > 0.88
    assert z.max() < 4.5


def test_the_ten_negative_anxiety_items_are_named(data):
    with pytest.warns(FitWarning, match="`reverse`"):
        test = exact(data / "state_anxiety/responses.csv")
    negative = {"tense", "regretful", "upset", "worrying", "anxious", "nervous", "jittery"}
    negative |= {"high.strung", "worried", "rattled"}
    assert set(test.needs_reverse) in (negative, set(test.items) - negative)
    assert not test.verdicts.advice.str.contains("merging").any()


def test_a_seed_fixes_the_result_on_any_number_of_threads(frame):
    first = pb.monotonicity(frame.iloc[:, :4], n_jobs=1, draws=100)
    again = pb.monotonicity(frame.iloc[:, :4], n_jobs=2, draws=100, seed=first.seed)
    other = pb.monotonicity(frame.iloc[:, :4], draws=100)
    pd.testing.assert_frame_equal(first.table, again.table, check_exact=True)
    assert (first.table.ln_bf != other.table.ln_bf).all()


def test_arviz_finds_the_tables_diagnostics_in_the_traces():
    test = pb.monotonicity_from_counts(TABLE, seed=np.random.default_rng(1))
    np.testing.assert_allclose(test.idata.posterior.ln_bf.mean(["chain", "draw"]), test.table.ln_bf)
    np.testing.assert_allclose(arviz_stats.mcse(test.idata).ln_bf, test.table.mcse)
    np.testing.assert_allclose(arviz_stats.rhat(test.idata).ln_bf, test.table.r_hat)


def test_auto_samples_only_what_has_no_exact_value():
    table = pb.monotonicity_from_counts(TABLE, method="auto", seed=1).table
    sampled = table.category.isna() & (table.form != "continuation")
    assert ((table.method != "exact") == sampled).all()


def test_an_empty_table_is_no_evidence():
    table = pb.monotonicity_from_counts(np.zeros((3, 4)), min_group=0, seed=1).table
    assert (table.ln_bf.abs() < 4 * table.mcse).all()


def test_the_rest_score_splits_at_the_lower_cut_on_a_tie():
    answers = pd.DataFrame({"x": [0, 0, 1, 1, 1], "tied": [0, 0, 1, 2, 2]})
    assert exact(answers, min_group=0).counts("x").to_numpy().tolist() == [[2, 0], [0, 3]]


def test_counts_and_responses_agree(frame):
    test = exact(frame + 1)
    own = pb.monotonicity_from_counts(test.counts("focal"), item="focal", method="exact").table
    pd.testing.assert_frame_equal(own, test.table[test.table["item"] == "focal"])
    assert own.from_code.tolist()[:2] == [1, 2]


def test_pattern_frequencies_count_as_people(frame):
    patterns = pb.read_responses(frame.value_counts().reset_index(), count="count")
    pd.testing.assert_frame_equal(exact(patterns).table, exact(frame).table)
    pd.testing.assert_frame_equal(pb.scalability(patterns), pb.scalability(frame))


def test_people_without_a_complete_score_are_left_out_and_counted(frame):
    holed = frame.astype(float)
    holed.loc[:49, "item1"] = np.nan
    verdicts = exact(holed).verdicts
    assert verdicts.n.tolist() == [550] * 6
    assert verdicts.answered.tolist() == [600, 550, 600, 600, 600, 600]
    chosen = exact(holed, score_items=["item2", "item3", "item4"])
    assert chosen.verdicts.n.tolist() == verdicts.answered.tolist()
    assert chosen.counts("focal").shape == (3, 4)
    assert chosen.counts("item2").shape == (3, 3)
    holed.loc[:400, "item1"] = np.nan
    with pytest.warns(FitWarning, match="no manifest score"):
        exact(holed)
    holed.loc[401:, "item2"] = np.nan
    with pytest.raises(pb.InputError, match="Nobody answered every item"):
        exact(holed)


def test_score_items_need_not_be_tested(frame):
    test = exact(frame, items="focal", score_items=["item1", "item2"])
    assert test.items == ("focal",)
    pd.testing.assert_frame_equal(test.counts(), exact(frame.iloc[:, :3]).counts("focal"))


def test_an_array_is_taken_like_a_frame(frame):
    labelled = exact(frame.to_numpy(), items=frame.columns, score_items=["item1", "item2"])
    pd.testing.assert_frame_equal(
        labelled.table, exact(frame, score_items=["item1", "item2"]).table
    )


def test_a_supplied_score_is_matched_by_id(frame):
    score = frame[["item3", "item4", "item5"]].sum(axis=1).astype(float)
    score[:10] = np.nan
    test = exact(frame, items=["focal"], score=score.sample(frac=1, random_state=1))
    np.testing.assert_array_equal(test.counts(), pd.crosstab(frame.focal, score))


def test_a_continuous_score_is_cut_into_equal_groups(frame):
    score = frame.item1 + np.random.default_rng(1).normal(size=600)
    assert exact(frame[["focal"]], score=score).counts().sum().tolist() == [30] * 20


def test_scales_are_tested_apart(frame):
    scales = {"first": ["focal", "item1", "item2"], "second": ["item3", "item4"]}
    table = exact(frame.assign(name="someone"), scales=scales).table
    for name, items in scales.items():
        own = table[table.scale == name].drop(columns="scale").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, exact(frame[items]).table)
    scores = {"first": frame.item5, "second": frame.focal}
    counts = exact(frame, scales=scales, score=scores).counts("item3")
    np.testing.assert_array_equal(counts, pd.crosstab(frame.item3, frame.focal))


def test_a_reversed_item_is_named(frame):
    assert exact(frame).needs_reverse == ()
    with pytest.warns(FitWarning, match="Item 'item2' runs against"):
        test = exact(frame.assign(item2=2 - frame.item2))
    assert test.needs_reverse == ("item2",)
    assert "`reverse`" in test.verdicts.advice["item2"]


def test_unused_categories_and_empty_groups_count_only_in_the_papers_table():
    padded = np.insert(np.insert(TABLE, 1, 0, axis=0), 2, 0, axis=1)
    plain, merged = (pb.monotonicity_from_counts(t, method="exact").table for t in (TABLE, padded))
    np.testing.assert_array_equal(merged.ln_bf, plain.ln_bf)
    assert merged.to_code.tolist()[:2] == [2, 3]
    papers = pb.monotonicity_from_counts(padded, method="exact", min_group=0).table
    assert (papers.category.max(), set(papers.groups)) == (3, {5})


@pytest.mark.parametrize(
    "table", [[[3, 2, 1], [1, 2, 3]], [[30], [20]], [[30, 50, 20], [0, 0, 0]], [[0, 0], [0, 0]]]
)
def test_fewer_than_two_groups_is_inconclusive(table):
    test = pb.monotonicity_from_counts(table)
    assert set(test.table.verdict) == {"inconclusive"}
    assert set(test.table.method) == {"untestable"}
    assert (test.table.ln_bf == 0).all()
    assert "too few people" in " ".join(test.next_steps)


def test_bounds_are_named_and_warned_of():
    with pytest.warns(FitWarning, match="gives bounds"):
        test = pb.monotonicity_from_counts(TABLE, precision=1e-6, max_iterations=500, seed=1)
    assert test.table.method.value_counts().to_dict() == {"exact": 7, "lower bound": 2}
    assert not test.converged
    assert test.sampling_summary.startswith("Sampling missed its target for 2")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "nuts"}, "method must be"),
        ({"min_group": -1}, "min_group must be"),
        ({"min_group": 2.5}, "min_group must be"),
        ({"threshold": -3}, "threshold must be"),
        ({"precision": float("nan")}, "precision must be"),
        ({"chains": 1}, "chains must be"),
        ({"draws": 10**7}, "at most 100,000"),
        ({"score": [1, 2, 3]}, "3 values for 600 rows"),
        ({"score": "total"}, "one number for each row"),
        ({"score": np.ones(600)}, "two different values"),
        ({"score": pd.Series(range(600), range(1, 601))}, "index of `score`"),
        ({"score": np.ones(600), "score_items": ["item1"]}, "not both"),
        ({"score": {"a": np.ones(600)}}, "each scale"),
        ({"score_items": ["item1", "itme2"]}, "itme2"),
        ({"items": ["focal"]}, "at least two items"),
        ({"scales": ["item1", "item2"]}, "must be a dict"),
        ({"scales": {"a": ["item1", "item2"], "b": ["item2", "item3"]}}, "more than once"),
        ({"scales": {"a": ["item1", "item2"], "b": ["item3"]}}, "scale 'b'"),
    ],
)
def test_bad_arguments(frame, arguments, message):
    with pytest.raises(pb.InputError, match=message):
        pb.monotonicity(frame, **arguments)


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        ([1, 2, 3], {}, "shape"),
        ([[1, 2], [3]], {}, "rectangle"),
        ([[1, -2], [3, 4]], {}, "whole numbers"),
        ([[0.2, 0.4], [0.8, 0.6]], {}, "whole numbers"),
        ([[1, np.nan], [3, 4]], {}, "whole numbers"),
        (pd.DataFrame(TABLE, columns=[3, 2, 1, 0]), {}, "lowest score"),
        (pd.DataFrame(TABLE, index=[2, 1, 0]), {}, "lowest category"),
        (pd.crosstab(pd.Series([0, 1]), pd.Series([0, 1]), margins=True), {}, "margins"),
        (TABLE * 10**6, {"method": "exact"}, "20,000,000"),
        (np.ones((3, 500)), {"min_group": 0}, "100 score groups"),
    ],
)
def test_bad_tables(table, arguments, message):
    with pytest.raises(pb.InputError, match=message):
        pb.monotonicity_from_counts(table, **arguments)
