import re

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.gpdm.designs import Q, simulated


@pytest.fixture
def pupils():
    answers = simulated("saturated", 6, 9)[2]
    names, classes = ["Ana", "Bo", "Çem", "Di", "Ed", "Flo"], ["7b", "7a", "7b", None, "7a", "7b"]
    return answers.assign(form=classes).set_axis(pd.Index(names, name="pupil"))


@pytest.mark.parametrize("certainty", [0.6, 0.8, 0.95])
def test_decisions_follow_the_probabilities_and_are_that_often_right(fitted, certainty):
    model, truth, answers = simulated("saturated", 3000, 8)
    table = fitted().feedback(answers, certainty=certainty)[list("abc")]
    chances = fitted().classify(answers)[list("abc")]
    assert (table == "mastered").equals(chances >= certainty)
    assert (table == "not mastered").equals(chances <= 1 - certainty)
    right = (table == "mastered").to_numpy() == model.profiles.loc[truth.classes].to_numpy()
    assert right[(table != "undecided").to_numpy()].mean() > certainty


def test_nobody_is_judged_on_an_attribute_without_answering_its_items(fitted, pupils):
    pupils.loc["Ana", Q.index] = np.nan
    pupils.loc["Bo", Q.index[Q["c"] == 1]] = np.nan
    table = fitted().feedback(pupils, certainty=0.5)
    assert table.index.equals(pupils.index)
    assert table.loc["Ana"].tolist() == [*["undecided"] * 3, 0, "no answers: a, b, c"]
    assert table.loc["Bo", ["c", "note"]].tolist() == ["undecided", "no answers: c"]
    assert table.loc["Bo", "a"] != "undecided"


def test_groups_by_column_id_or_position(fitted, pupils, tmp_path):
    table, statuses = fitted().group_feedback(pupils, groups="form"), fitted().feedback(pupils)
    assert table.index.unique("group").tolist() == ["7b", "7a", "no group"]
    counts = statuses.loc[pupils["form"] == "7b", "a"].value_counts()
    assert table.loc[("7b", "a"), counts.index.tolist()].tolist() == counts.tolist()
    pupils.to_csv(tmp_path / "pupils.csv")
    for responses, groups in [
        (pupils, pupils["form"][::-1]),
        (pupils, pupils["form"].to_dict() | {"Gus": "8a"}),
        (pupils, pupils["form"].tolist()),
        (pupils, pupils["form"].to_numpy()),
        (tmp_path / "pupils.csv", "Form"),
    ]:
        pd.testing.assert_frame_equal(fitted().group_feedback(responses, groups=groups), table)


def test_bad_groups_are_refused(fitted, pupils):
    for responses, groups, message in [
        (pupils, ["7a"], "each of the 6 rows"),
        (pupils, 7, "each of the 6 rows"),
        (pupils, {"Ana": "7a"}, "no entry for respondent 'Bo'"),
        (pupils, pd.Series(["7a", "7b"], ["Bo", "Bo"]), "'Bo' in two groups"),
        (pupils, "class", "class"),
        (None, "form", "pass the file or DataFrame"),
    ]:
        with pytest.raises(pb.InputError, match=message):
            fitted().group_feedback(responses, groups=groups)
    with pytest.raises(pb.InputError, match="certainty"):
        fitted().feedback(certainty=80)


def test_pages(fitted, posterior, pupils, tmp_path):
    path = posterior.feedback_pages(tmp_path / "pages.html", pupils, groups="form")
    text = path.read_text("utf-8")
    titles = re.findall("<h1>(.*)</h1>", text)
    assert titles == ["7b", "Ana", "Çem", "Flo", "7a", "Bo", "Ed", "no group", "Di"]
    statuses = posterior.feedback(pupils)
    for name, page in zip(titles, text.split("<section")[1:], strict=True):
        if name in pupils.index:
            shown = re.findall(r'class="status s\d">. ([a-z ]+)<', page)
            assert shown == statuses.loc[name, list("abc")].tolist()
            assert not any(f">{other}<" in page for other in pupils.index.drop(name))
    assert not re.search(r"src=|href=|url\(|<script", text)
    with pytest.raises(pb.InputError, match="already exists"):
        fitted().feedback_pages(path, pupils)
    assert path.read_text("utf-8") == text
    assert "All respondents" in fitted().feedback_pages(path, pupils, overwrite=True).read_text()


def test_users_text_stays_text(fitted, pupils, tmp_path):
    q_matrix = Q.set_axis(["<script>", "note", "{{ 1 }} & co"], axis=1)
    fit = pb.GPDM(q_matrix).fit(fitted().responses, seed=1, starts=1)
    pupils = pupils.rename({"Ana": '<img src="x">'})
    assert fit.feedback(pupils).columns.tolist() == [*q_matrix.columns, "items_answered", "note_"]
    path = fit.feedback_pages(tmp_path / "p.html", pupils, groups=["<b>"] * 6, title="</title><u>")
    text = path.read_text("utf-8")
    assert not re.search("<(script|img|b|u)[ >]", text)
    assert all(word in text for word in ["&lt;script&gt;", "{{ 1 }} &amp; co", "&lt;b&gt;"])


def test_too_many_pages_are_refused(fitted, tmp_path):
    with pytest.raises(pb.InputError, match="limit is 20,000"):
        fitted().feedback_pages(tmp_path / "p.html", fitted().simulate(20_001, seed=1))
    assert not list(tmp_path.iterdir())


def test_a_group_column_in_files_with_gaps_or_in_long_form(fitted, pupils, tmp_path):
    pupils.index = pd.Index([f"{number:03}" for number in range(6)], name="pupil")
    expected, path = fitted().group_feedback(pupils, groups="form"), tmp_path / "pupils.csv"
    lines = pupils.to_csv(sep=";").splitlines()
    path.write_text("\n".join([*lines[:3], ";" * 16, *lines[3:]]))
    pd.testing.assert_frame_equal(fitted().group_feedback(path, groups="form"), expected)

    def long(frame):
        return frame.reset_index().melt(["pupil", "form"], var_name="item", value_name="answer")

    answers = long(fitted().responses.to_frame().rename_axis("pupil").assign(form="x"))
    responses = pb.read_responses(answers, id="pupil", long=("item", "answer"), verbose=False)
    fit = fitted().model.fit(responses, seed=1, starts=2)
    pd.testing.assert_frame_equal(fit.group_feedback(long(pupils), groups="form"), expected)
