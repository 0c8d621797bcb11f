import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.inputs.reader import as_responses
from polybayes.limits import MAX_CATEGORIES, MAX_ITEMS

WORDS = ["None", "some", "most", "all"]


def test_real_data_draw_no_question(read, data):
    paths = sorted(data.glob("*/responses*.csv"))
    assert len(paths) >= 13
    for path in paths:
        expected, options = pd.read_csv(path), {}
        if path.parent.name == "humor":
            expected, options = expected.where(expected != -1), {"missing": -1}
        if path.parent.name == "timss11":
            options = {"id": "IDSTUD", "ignore": list(expected)[1:6]}
            expected = expected.set_index("IDSTUD").iloc[:, 5:]
        found = read(path, **options).to_frame()
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_real_nines_and_empty_rows_are_kept(read, data):
    exam = read(data / "math_exam/responses.csv").categories
    assert (exam["item1"], exam["item20"]) == ((0, 4), tuple(range(10)))
    anxiety = read(data / "state_anxiety/responses.csv")
    assert (anxiety.n_respondents, (anxiety.ranks < 0).all(axis=1).sum()) == (3032, 12)


@pytest.mark.parametrize("name", ["math_exam", "phq9", "pisa2000", "acl_communality"])
def test_small_real_samples_are_not_refused(data, name):
    frame = pd.read_csv(data / name / "responses.csv")
    for seed, n in enumerate([20, 30, 50, 100, 300] * 4):
        sample = frame.sample(n, random_state=seed)
        sample = sample.loc[:, sample.nunique() > 1]
        pd.testing.assert_frame_equal(as_responses(sample).to_frame(), sample, check_dtype=False)


def test_prints_what_it_understood(answers, capsys):
    answers.loc[:2, "worry"] = 9
    answers.loc[3] = 9
    frame = answers.assign(student=range(120), age=range(20, 140))
    pb.read_responses(frame, missing=9, reverse="Calm")
    assert capsys.readouterr().out.splitlines() == [
        "120 respondents, 4 items",
        "  Ids         column 'student'",
        "  Categories  0-3 (all items)",
        "  Missing     7 answers (1.5%); coded 9; 1 row without any answer, kept",
        "  Reversed    on 0-3 ('calm')",
        "  Left out    'age'",
    ]
    as_responses(frame.replace(9, np.nan).drop(columns="student"))
    pb.read_responses(frame, missing=9, verbose=False)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "codes",
    [
        *[(0, 1, 2, 3), (1, 2, 3, 4), (0, 4), (1, 2, 4), (0, 9), (0, 3, 6, 9), (0, 5, 10)],
        *[(0, 0.5, 1), (-2, -1, 0, 1, 2), (-1, 1), (-1, 0, 4), (0, 50, 100), (10, 20, 30)],
        *[tuple(range(11)), tuple(range(-9, 10)), (1, 3, 5, 7, 9), (-3, -1, 1, 3)],
    ],
)
@pytest.mark.parametrize("dtype", [float, object, "Float64", "category", str])
def test_codes_are_kept(read, codes, dtype):
    ranks = np.random.default_rng(0).integers(0, len(codes), (300, 3))
    responses = read(pd.DataFrame(np.array(codes)[ranks], columns=list("abc")).astype(dtype))
    assert repr(responses.categories["a"]) == repr(codes)
    np.testing.assert_array_equal(responses.ranks, ranks)
    assert responses.ranks.dtype == np.int8
    assert responses.ranks.flags.c_contiguous


def test_summary_survives_an_ascii_console(answers, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", console)
    pb.read_responses(answers, reverse="müde")
    assert rb"m\xfcde" in console.buffer.getvalue()


def test_an_imputed_mean_is_no_category(read, answers):
    with pytest.raises(pb.InputError, match="'worry' has 1.47 among its whole numbers"):
        read(answers.replace({"worry": {1: 1.47}}))


def test_truth_values(read, write):
    assert read(write("a,b\nTRUE,FALSE\nFALSE,TRUE\n")).ranks.tolist() == [[1, 0], [0, 1]]
    assert read(np.eye(2, dtype=bool)).categories == {"item1": (0, 1), "item2": (0, 1)}


def test_text_needs_an_order(read, answers, tmp_path):
    text = answers.map(WORDS.__getitem__)
    for unordered in (text, text.astype("category")):
        with pytest.raises(pb.InputError, match="'calm' has text answers.*`categories`"):
            read(unordered)
    with pytest.raises(pb.InputError, match="set has no order"):
        read(text, categories=set(WORDS))
    text.map(lambda word: f" {word.upper()}").to_csv(tmp_path / "a.csv")
    for responses in (
        read(tmp_path / "a.csv", categories=WORDS),
        read(text.astype(pd.CategoricalDtype(WORDS, ordered=True))),
    ):
        np.testing.assert_array_equal(responses.ranks, answers)
        assert responses.categories["calm"] == tuple(WORDS)
    np.testing.assert_array_equal(
        read(text, categories=WORDS, reverse=list(text)).ranks, 3 - answers
    )
    with pytest.raises(pb.InputError, match="'calm' has the code 'all'"):
        read(text, categories=WORDS[:3])


def test_missing_text_is_no_category_of_an_ordered_categorical(read):
    column = pd.Categorical(["no", "yes", "unsure"], ["no", "yes", "unsure"], ordered=True)
    responses = read(pd.DataFrame({"a": column}), missing="Unsure")
    assert (responses.categories["a"], responses.ranks.tolist()) == (
        ("no", "yes"),
        [[0], [1], [-1]],
    )


@pytest.mark.parametrize("n", [12, 120])
@pytest.mark.parametrize("seen", [(1, 2, 3), (2, 3, 4), (2, 3), (1, 4)])
def test_reverse_mirrors_the_shared_scale(read, answers, seen, n):
    frame = (answers + 1).assign(calm=np.resize(seen, 120), worry=np.resize(seen, 120))[:n]
    reversed_ = read(frame, reverse=["calm", "worry"]).to_frame()
    assert reversed_["calm__reversed"].tolist() == (5 - frame["calm"]).tolist()
    assert reversed_["müde"].tolist() == frame["müde"].tolist()


def test_reverse_on_mixed_and_declared_scales(read, answers):
    rng = np.random.default_rng(2)
    frame = (answers + 1).assign(yes=rng.integers(0, 2, 120))
    frame[["x", "y", "z"]] = rng.integers(1, 8, (120, 3))
    coded = read(frame, reverse=["calm", "yes", "x"]).to_frame()
    for item, total in {"calm": 5, "yes": 1, "x": 8}.items():
        assert (coded[f"{item}__reversed"] + frame[item] == total).all()
    coded = read(answers, reverse="calm", categories=range(6)).to_frame()
    assert (coded["calm__reversed"] + answers["calm"] == 5).all()


@pytest.mark.parametrize("n", [8, 120])
@pytest.mark.parametrize("code", [9, 99, -9, 7, 999, -99, -1, 33])
def test_undeclared_missing_code_is_refused(read, answers, code, n):
    frame = answers[:n].copy()
    frame.loc[5, "worry"] = code
    with pytest.raises(pb.InputError, match=rf"'worry' .* {code} .*row 6.*missing=\[{code}\]"):
        read(frame)
    with pytest.raises(pb.InputError, match="'worry'"):
        as_responses(frame, items=["worry", "calm"])
    assert read(frame, missing=[code]).ranks[5, 1] == -1
    assert code in read(frame, categories={"worry": sorted([0, 1, 2, 3, code])}).categories["worry"]


@pytest.mark.parametrize("codes", [[9], [7, 9], [8, 9, 99], [-9, 99], [-9, -8, -7]])
@pytest.mark.parametrize("top", [1, 3, 4])
def test_frequent_missing_codes_in_every_item_are_refused(read, codes, top):
    frame = np.random.default_rng(0).choice([*range(top + 1), *codes], (200, 3))
    with pytest.raises(pb.InputError, match="'item1'") as error:
        read(frame)
    assert f"missing={codes}" in str(error.value)


def test_nine_is_refused_beside_longer_scales(read, answers):
    frame = answers.assign(rating=np.arange(120) % 11)
    assert read(frame).n_categories.tolist() == [4, 4, 4, 4, 11]
    frame.loc[0, "calm"] = 9
    with pytest.raises(pb.InputError, match="'calm'"):
        read(frame)
    assert read(frame, missing={"calm": 9}).n_categories.tolist() == [4, 4, 4, 4, 11]
    with pytest.raises(pb.InputError, match="missing"):
        read(np.random.default_rng(0).choice([1, 2, 3, 4, 5, 6, 7, 9], (200, 3)))


BACKGROUND = {
    "ID": np.arange(120),
    "Student ID": [f"s{i}" for i in range(120)],
    "school_id": np.arange(120) % 3,
    "age": 14 + np.arange(120) % 3,
    "AgeYears": 18 + np.arange(120) % 20,
    "weight": np.linspace(0.5, 2, 120),
    "W_FSTUWT": np.linspace(50, 200, 120),
    "gender": np.arange(120) % 2,
    "wave": 1,
    "comments": ["fine", None, "too long"] * 40,
}


@pytest.mark.parametrize("name", BACKGROUND)
def test_background_columns_are_not_items(read, answers, name):
    frame = answers.assign(**{name: BACKGROUND[name]})
    for responses in (read(frame), read(frame, categories=range(4)), as_responses(frame)):
        assert responses.items == tuple(answers)
        assert f"'{name}'" in repr(responses)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Alter", 14 + np.arange(120) % 3),
        ("Gewicht", np.linspace(0.5, 2, 120)),
        ("Gewicht", np.resize([0.83, 1.07, 1.41], 120)),
        ("weight", 1 + np.arange(120) % 3),
        ("Matrikel", np.arange(120)),
        ("town", ["Ulm", "Hof"] * 60),
    ],
)
def test_doubtful_columns_are_asked_about(read, answers, name, values):
    frame = answers.assign(**{name: values})
    with pytest.raises(pb.InputError, match=f"'{name}'.*`ignore`"):
        read(frame)
    assert read(frame, ignore=name).items == tuple(answers)
    assert read(frame, items=list(answers)).items == tuple(answers)


def test_items_with_suspect_names(read, answers):
    frame = answers.set_axis(["patient", "weight_loss", "school is fun", "weight"], axis=1)
    assert read(frame.drop(columns="weight")).items == tuple(frame)[:3]
    assert read(frame, items=list(frame)).items == tuple(frame)


def test_lettered_items_include_n(read):
    assert (
        read(pd.DataFrame(np.eye(15, dtype=int), columns=list("abcdefghijklmno"))).items[13] == "n"
    )


def test_a_frame_keeps_its_index_and_a_file_gets_its_ids(answers, tmp_path):
    frame = answers.assign(id=range(500, 620))[::-1]
    frame.to_csv(tmp_path / "a.csv", index=False)
    responses = as_responses(frame)
    assert responses.index.equals(frame.index)
    assert responses.coding.apply(frame.assign(id=1)).index.equals(frame.index)
    for from_file in (as_responses, responses.coding.apply):
        assert from_file(tmp_path / "a.csv").index.tolist() == frame["id"].tolist()


def test_unnamed_first_column_of_ids(read, answers):
    frame = pd.concat([pd.Series(range(500, 620), name="Matrikel"), answers], axis=1)
    assert read(frame).index.tolist() == list(range(500, 620))


def test_constant_and_empty_items_are_named(read, answers):
    for value, word in [(2, "constant"), (np.nan, "empty")]:
        frame = answers.assign(worry=value)
        with pytest.raises(pb.InputError, match=f"'worry' is {word}"):
            read(frame)
        declared = read(frame, categories=range(4))
        assert declared.n_categories.tolist() == [4] * 4
        assert f"{word.title():<11} 'worry'" in repr(declared)
        with pytest.raises(pb.InputError, match=f"'worry' is {word}"):
            as_responses(read(frame[:9]))


def test_duplicate_index(read, answers):
    assert len(read(pd.concat([answers, answers])).index) == 240
    with pytest.raises(pb.InputError, match="Duplicate id 'a'"):
        read(answers[:3].set_axis(["a", "b", "a"]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reverse": ["clam"]}, "`reverse` names the item 'clam'.*did you mean 'calm'"),
        ({"items": ["calm", "x", "y"]}, "'x' and 'y'"),
        ({"items": ["calm", "CALM"]}, "Duplicate item 'calm'"),
        ({"items": []}, "no item"),
        ({"id": "who"}, "`id` names the column 'who'"),
        ({"categories": {"x": [0, 1]}}, "`categories` names the item 'x'"),
        ({"categories": 4}, "two or more"),
        ({"categories": [0, 1, 1]}, "different codes"),
        ({"long": "calm"}, "two column names"),
        ({"long": ("calm", "worry")}, "need `id`"),
    ],
)
def test_wrong_arguments(read, answers, arguments, message):
    with pytest.raises(pb.InputError, match=message):
        read(answers, **arguments)


def test_long_data(read, answers, tmp_path):
    wide = answers.rename(index="p{}".format).rename_axis("student")
    long = wide.reset_index().melt("student", var_name="item", value_name="answer").drop(index=125)
    long.loc[130, "item"] = " Worry"
    long.to_csv(tmp_path / "long.csv", index=False)
    expected = answers.to_numpy().copy()
    expected[5, 1] = -1
    for source in (long, tmp_path / "long.csv", long.set_index("student")):
        responses = read(source, id="student", long=("item", "answer"))
        np.testing.assert_array_equal(responses.ranks, expected)
        assert responses.items == tuple(wide)
        assert responses.index.equals(wide.index)
    np.testing.assert_array_equal(responses.coding.apply(long).ranks, expected)
    skipped = responses.coding.apply(long[long["student"] == "p5"])
    assert skipped.ranks.tolist() == [expected[5].tolist()]
    np.testing.assert_array_equal(responses.coding.apply(wide).ranks, answers)
    with pytest.raises(pb.InputError, match="`long`"):
        read(long)
    with pytest.raises(pb.InputError, match="'p0' has a duplicate row for item 'calm'"):
        read(pd.concat([long, long[:1]]), id="student", long=("item", "answer"))


def test_patterns_with_counts(read, answers):
    table = answers.value_counts(sort=False).reset_index()
    counted, plain = read(table, count="Count"), read(answers)
    assert counted.n_respondents == 120

    def frequencies(responses):
        return dict(
            zip(map(bytes, responses.patterns.ranks), responses.patterns.counts, strict=True)
        )

    assert frequencies(counted) == frequencies(plain)
    with pytest.raises(pb.InputError, match="`count`|count="):
        read(table)
    with pytest.raises(pb.InputError, match="count='count'"):
        as_responses(table, items=list(answers))


@pytest.mark.parametrize(
    ("count", "message"),
    [("1.5", "survey weights"), ("-1", "whole"), ("", "empty cell"), ("1.000", "thousands")],
)
def test_counts_must_be_whole(read, write, count, message):
    with pytest.raises(pb.InputError, match=message):
        read(write(f"a,b,n\n0,1,3\n1,0,{count}\n"), count="n")


def test_limits(read, write):
    with pytest.raises(pb.InputError, match="10,001 columns"):
        read(write(",".join(f"i{j}" for j in range(MAX_ITEMS + 1))))
    with pytest.raises(pb.InputError, match=f"limit is {MAX_ITEMS:,}"):
        read(np.zeros((2, MAX_ITEMS + 1)))
    codes = np.resize(np.arange(MAX_CATEGORIES + 1), (99, 1))
    with pytest.raises(pb.InputError, match=f"'a' has 33 categories.*limit is {MAX_CATEGORIES}"):
        read(codes, items=["a"])
    assert read(codes % MAX_CATEGORIES).n_categories.tolist() == [MAX_CATEGORIES]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    names=st.lists(
        st.sampled_from(
            ["<script>", "a/b", "$x_1$", "=A1", "a, b", "x;y", 'say "no"', "日本", "NA"]
        ),
        min_size=2,
        unique=True,
    ),
    separator=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    lowest=st.integers(0, 1),
    seed=st.integers(0, 999),
)
def test_whatever_pandas_writes_reads_back(
    tmp_path_factory, names, separator, line_end, lowest, seed
):
    rng = np.random.default_rng(seed)
    codes = rng.choice([np.nan, lowest, lowest + 1, lowest + 2], (30, len(names)))
    frame, path = pd.DataFrame(codes, columns=names), tmp_path_factory.getbasetemp() / "any.csv"
    decimal = "," if separator == ";" else "."
    frame.to_csv(path, sep=separator, lineterminator=line_end, decimal=decimal, index=seed % 2 == 0)
    read_back = pb.read_responses(path, verbose=False).to_frame()
    pd.testing.assert_frame_equal(read_back, frame, check_dtype=False)
