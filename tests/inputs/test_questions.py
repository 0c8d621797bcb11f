"""The rules on values: each asks where it should, its answer settles it, and else it is silent."""

import re
from ast import literal_eval

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.fixture
def settle(read):
    """Read, expect a question, and read again with the argument that it proposes."""

    def settle(source, argument, **options):
        with pytest.raises(pb.InputError, match=rf"{argument}=\[") as error:
            read(source, **options)
        value = literal_eval(re.search(rf"{argument}=(\[.*?\])", str(error.value))[1])
        return read(source, **options, **{argument: value})

    return settle


SUMMARIES = {
    "Mittelwert": lambda frame: frame.mean().round(2),
    "écart-type": lambda frame: frame.std(),
    "合計": lambda frame: frame.sum(),
    "Anzahl": lambda frame: frame.count(),
    "% richtig": lambda frame: (100 * frame.mean() / frame.max()).round(),
    "": lambda frame: frame.mean().round(1),
}


@pytest.mark.parametrize("label", SUMMARIES)
@pytest.mark.parametrize("position", [0, 11, 30])
@pytest.mark.parametrize(("ids", "codes"), [("names", (0, 1)), (None, (1, 2, 3, 4, 5))])
def test_a_summary_row_anywhere(settle, scale, tmp_path, label, position, ids, codes):
    clean = scale(codes, 30)
    names = [f"{first}{last}" for first in "ABCDEF" for last in "aeiou"]
    frame = clean.set_axis(names)
    row = SUMMARIES[label](clean).to_frame(label).T
    frame = pd.concat([frame[:position], row, frame[position:]]).rename_axis("Schüler")
    frame.to_csv(tmp_path / "a.csv", index=bool(ids), sep=";", decimal=",")
    np.testing.assert_array_equal(settle(tmp_path / "a.csv", "skip_rows").to_frame(), clean)


def test_several_summary_rows_in_a_frame(settle, read, scale):
    clean = scale((0, 1, 2))
    frame = pd.concat([clean, clean.agg(["mean", "std", "sum", "max"])])
    np.testing.assert_array_equal(settle(frame, "skip_rows", categories=range(3)).ranks, clean)
    assert read(frame, skip_rows=["mean", "std", "sum", "max"]).n_respondents == 200
    with pytest.raises(pb.InputError, match=r"Row 202 \('std'\)"):
        read(frame, skip_rows=["mean", "sum"])
    with pytest.raises(pb.InputError, match="no row 205"):
        read(frame, skip_rows=205)


def test_the_totals_of_a_small_class(settle, scale):
    clean = scale(n=7)
    frame = pd.concat([clean, clean.sum().to_frame().T], ignore_index=True)
    assert settle(frame, "skip_rows").n_respondents == 7


@pytest.mark.parametrize("label", ["KEY", "Lösung", "max. points", "正解"])
@pytest.mark.parametrize("ids", [range(101, 161), [f"s{i:03}" for i in range(60)]])
def test_an_answer_key(settle, read, scale, tmp_path, label, ids):
    clean = scale((0, 1, 2), 60).set_axis(pd.Index(ids, name="id"))
    pd.concat([clean.max().to_frame(label).T.rename_axis("id"), clean]).to_csv(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(settle(tmp_path / "a.csv", "skip_rows").to_frame(), clean)
    assert read(tmp_path / "a.csv", skip_rows=[]).n_respondents == 61


def test_respondents_who_only_look_odd(read, scale):
    frame = scale((0, 1, 2, 3), 60).rename(index="p{}".format).rename(index={"p0": "anon"})
    frame.loc["anon"] = [0, 3, 1, 3, 0, 2]
    frame.loc["p1"] = 3
    assert read(frame).n_respondents == 60
    frame.loc["p2"] = 99
    with pytest.raises(pb.InputError, match=r"missing=\[99\]"):
        read(frame)


@pytest.mark.parametrize("n", [25, 300])
@pytest.mark.parametrize("position", [0, 3, 20])
def test_a_total_anywhere(settle, scale, n, position):
    clean = scale(n=n, n_items=20).mask(np.random.default_rng(0).random((n, 20)) < 0.05)
    frame = clean.copy()
    frame.insert(position, "Punkte", clean.sum(axis=1))
    assert settle(frame, "ignore").items == tuple(clean)


def test_totals_of_subscales_and_what_they_pass_over(settle, read, scale):
    clean = scale((0, 1, 2), n_items=8)
    odd = clean[["v1", "v3", "v5"]].sum(axis=1) + 2 - clean["v7"]
    frame = clean.assign(pair=clean["v0"] + clean["v2"], impair=odd)
    assert settle(frame, "ignore").items == tuple(clean)
    assert read(frame, items=list(frame)).items == tuple(frame)
    binary = scale()
    for name in ("somme", "total"):
        frame = binary.assign(**{name: binary.sum(axis=1)}, fini=np.resize([2, 2, 0], 200))
        assert settle(frame, "ignore").items == tuple(binary)


@pytest.mark.parametrize(
    ("codes", "stray", "share"),
    [
        *[((0, 1), -1, 0.002), ((0, 1), -1, 0.15), ((0, 1), -2, 0.05), ((1, 2), -1, 0.05)],
        *[((1, 2, 3, 4, 5), 11, 0.001), ((1, 2, 3, 4), 12, 0.002), ((0, 1), 4, 0.001)],
        ((0, 1, 2, 3, 4, 5, 6), 10, 0.001),
    ],
)
def test_a_stray_code(settle, scale, codes, stray, share):
    clean = scale(codes)
    cells = np.random.default_rng(1).permutation(clean.size).reshape(clean.shape)
    hit = cells < share * clean.size
    responses = settle(clean.mask(hit, stray), "missing")
    np.testing.assert_array_equal(responses.to_frame(), clean.mask(hit))


def test_a_rare_minus_one_that_is_a_score(read, scale):
    frame = scale((-1, 0, 1), 300, shift=-1.0)
    assert (frame == -1).mean(axis=None) < 0.15
    assert read(frame).categories["v0"] == (-1, 0, 1)


@pytest.mark.parametrize("codes", [(70, 79, 10, 11, 20, 21), (70, 10, 20), (79, 70, 10, 99)])
def test_two_digit_codes_are_not_ordered_by_number(read, scale, codes):
    with pytest.raises(pb.InputError, match="two-digit codes.*`categories`"):
        read(scale(codes).assign(choice=np.resize([0, 1], 200)))


def test_codes_that_share_a_category(read, scale):
    frame = scale((70, 71, 79, 10, 20, 21))
    scores = (frame // 10 % 7).to_numpy()
    categories = [[70, 71, 79], 10, [20, 21]]
    np.testing.assert_array_equal(read(frame, categories=categories).ranks, scores)
    mirrored = read(frame, categories=categories, reverse=list(frame))
    for data in (mirrored, frame, mirrored.to_frame(), mirrored.to_frame(raw=True)):
        np.testing.assert_array_equal(mirrored.coding.apply(data).ranks, 2 - scores)


@pytest.mark.parametrize(
    ("suffix", "off_scale"),
    [("sav", {6: "weiß nicht"}), ("dta", {0: "sans objet"}), ("sav", {6: "no sé", 7: "rehúsa"})],
)
def test_a_labelled_code_that_is_no_step(settle, read, scale, tmp_path, suffix, off_scale):
    clean = scale((1, 2, 3, 4, 5))
    clean["v0"] = 6 - clean["v0"]
    rng, path = np.random.default_rng(2), tmp_path / f"a.{suffix}"
    hit = rng.random(clean.shape) < 0.07
    labels = dict.fromkeys(clean, dict(enumerate("abcde", 1)) | off_scale)
    write = getattr(pyreadstat, f"write_{suffix}")
    write(
        clean.mask(hit, rng.choice(list(off_scale), hit.shape)), path, variable_value_labels=labels
    )
    np.testing.assert_array_equal(settle(path, "missing").to_frame(), clean.mask(hit))
    write(clean, path, variable_value_labels=labels)
    assert "1 a, 2 b, 3 c, 4 d, 5 e" in repr(read(path))


@pytest.mark.parametrize("name", ["phq9", "humor", "neuroticism", "graded20", "eclsk"])
def test_real_labelled_scales_draw_no_question(read, data, tmp_path, name):
    frame = pd.read_csv(data / name / "responses.csv").replace(-1, np.nan).astype(float)
    labels = {item: {code: f"step {code}" for code in range(6)} for item in frame}
    for n in (60, 1000):
        sample = frame.sample(n, random_state=1)
        pyreadstat.write_sav(sample, tmp_path / "a.sav", variable_value_labels=labels)
        np.testing.assert_array_equal(read(tmp_path / "a.sav").to_frame(), sample)


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_a_labelled_scale_of_consistent_answers_draws_no_question(read, tmp_path, shift):
    rng = np.random.default_rng(1)
    answers = 3 + shift + 1.5 * rng.normal(size=(500, 1)) + 0.5 * rng.normal(size=(500, 6))
    frame = pd.DataFrame(answers.round().clip(1, 5)).add_prefix("v")
    labels = dict.fromkeys(frame, dict(enumerate("abcde", 1)))
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    np.testing.assert_array_equal(read(tmp_path / "a.sav").to_frame(), frame)


def test_a_label_at_one_end_alone(settle, answers, tmp_path):
    frame = answers.set_axis(list("abcd"), axis=1)
    labels = dict.fromkeys(frame, {3: "ne sait pas"})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    assert settle(tmp_path / "a.sav", "missing").categories["a"] == (0, 1, 2)


@pytest.mark.parametrize("name", ["student", "Teilnehmer", "user_id"])
@pytest.mark.parametrize("again", [2, 40, 120])
def test_repeated_ids(read, scale, tmp_path, name, again):
    first = scale(n=120).rename(index="p{}".format).rename_axis(name)
    pd.concat([first, 1 - first[:again]]).to_csv(tmp_path / "a.csv")
    q_matrix = pd.DataFrame({"skill": 1}, first.columns)
    for analyse in (read, pb.GPDM(q_matrix).bind):
        with pytest.raises(pb.InputError, match=f"Duplicate id 'p0'.*'{name}'.*repeats='first'"):
            analyse(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(read(tmp_path / "a.csv", repeats="first").to_frame(), first)
    last = read(tmp_path / "a.csv", repeats="last").to_frame()
    assert last.loc["p1"].tolist() == (1 - first.loc["p1"]).tolist()


def test_repeated_attempts(read):
    log = pd.DataFrame({"who": list("aaabb"), "task": list("xxyxy"), "right": [0, 1, 1, 1, 0]})
    options = {"id": "who", "long": ("task", "right")}
    with pytest.raises(pb.InputError, match="'a' .* item 'x' .*row 2.*repeats='first'"):
        read(log, **options)
    first = read(log, repeats="first", **options)
    assert first.ranks.tolist() == first.coding.apply(log).ranks.tolist() == [[0, 1], [1, 0]]
    assert read(log, repeats="last", **options).to_frame()["x"].tolist() == [1, 1]


@quick
@given(
    scales=st.lists(
        st.sampled_from(
            [(0, 1), (0, 1, 2), (1, 2, 3, 4, 5), (0, 4), (0, 2, 4), (0, 0.5, 1), tuple(range(7))]
        ),
        min_size=1,
        max_size=3,
    ),
    n=st.sampled_from([6, 15, 40, 300]),
    n_items=st.integers(3, 20),
    skew=st.sampled_from([-1.5, 0, 1.5]),
    seed=st.integers(0, 999),
)
def test_ordinary_data_draw_no_question(scales, n, n_items, skew, seed):
    rng = np.random.default_rng(seed)
    trait, columns = rng.normal(size=n), {}
    for j in range(n_items):
        codes = np.array(scales[j % len(scales)])
        cuts = np.sort(rng.normal(skew, size=len(codes) - 1))
        columns[f"v{j}"] = codes[np.searchsorted(cuts, trait + rng.normal(size=n))]
    frame = pd.DataFrame(columns).assign(last=np.arange(n) % 2)
    frame = frame.loc[:, frame.nunique() > 1]
    np.testing.assert_array_equal(pb.read_responses(frame, verbose=False).to_frame(), frame)
