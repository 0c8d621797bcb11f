"""The scales command, on simulated answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.bayes_factors.questionnaires import questionnaire

NAMES = ["=sum", "<b>bold</b>", "$x_1$", "plain", "turned", "noise"]
COMMAND = "scales answers.csv --id who --missing -9 --out out"


@pytest.fixture
def answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = questionnaire(["sound"] * 4 + ["reversed", "noise"], 300, 4).set_axis(NAMES, axis=1)
    frame.index = pd.Index([f"secret{k}" for k in range(300)], name="who")
    frame.iloc[0, :3] = -9
    frame.to_csv("answers.csv")
    return frame


def test_from_a_raw_export_to_the_scores_of_new_people(answers, run, undrawn):
    assert run(COMMAND).status == 0
    scores = pd.read_csv("out/scores.csv", index_col="who")["scale_1"]
    expected = (answers[NAMES[:4]] - 1).sum(axis=1) + 4 - answers["turned"]
    np.testing.assert_array_equal(scores, [np.nan, *expected[1:]])
    items = pd.read_csv("out/items.csv")
    assert items["action"].tolist() == ["keep"] * 4 + ["reverse", "drop"]
    assert items["item"][0] == "'=sum"
    page = Path("out/report.html").read_text("utf-8")
    assert "&lt;b&gt;bold" in page
    assert "<b>bold" not in page
    assert "secret" not in page
    assert b"secret" not in Path("out/fit.nc").read_bytes()

    answers[5:8].drop(columns="noise").to_csv("new.csv")
    assert run("score out/fit.nc new.csv --out new").status == 0
    np.testing.assert_array_equal(pd.read_csv("new/scores.csv")["scale_1"], expected[5:8])


def test_given_scales_and_a_merge_in_all_items(answers, run, undrawn):
    assert run(COMMAND, "--scale", "mood==sum,plain,turned", "--merge", "1,2").status == 0
    analysis = pb.load("out/fit.nc")
    assert analysis.members == {"mood": ["=sum", "plain", "turned"]}
    assert {len(codes) for codes in analysis.coding.categories.values()} == {3}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--lower 2", "--lower"),
        ("--lower 0.4 --scale a=plain,turned", "--scale"),
        ("--scale a=plain,turned --scale a=noise,plain", "more than once"),
        ("--scale a=plain,absent", "absent"),
    ],
)
def test_bad_options(answers, run, options, cause):
    done = run(f"{COMMAND} {options}")
    assert done.status != 0
    assert cause in done.err
    assert not Path("out/fit.nc").exists()
