"""The whole analysis: its advice, scores, file and report. Only humor is not simulated."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import polybayes as pb
from polybayes.reports.page import Picture
from tests.bayes_factors.questionnaires import RIGHT_ACTION, counted, questionnaire, with_gaps


def analyse(responses, *scales, **options):
    return pb.analyse_scales(responses, *scales, seed=1, n_jobs=1, **options)


def kinds_of(analysis):
    return {finding.kind.name for finding in analysis.verdict().found}


def test_scales_actions_and_scores(analysis, answers):
    right = [RIGHT_ACTION[re.sub(r"^._|\d", "", item)] for item in answers]
    assert analysis.items["action"].tolist() == right
    assert analysis.members == {"1": list(answers)[:6], "2": list(answers)[6:10]}
    by_hand = answers.assign(a_reversed4=5 - answers.a_reversed4) - 1
    ((lower, _),) = analysis.monotonicity.changes.merge["a_switched5"]
    by_hand["a_switched5"] -= answers["a_switched5"] > lower
    for name, items in analysis.members.items():
        np.testing.assert_array_equal(analysis.scores(answers)[name], by_hand[items].sum(axis=1))
        alpha = pb.reliability(by_hand[items])["alpha"].item()
        assert analysis.scales.loc[name, "alpha"] == pytest.approx(alpha)
    assert any("flatters" in step for step in analysis.verdict().steps)
    assert set(analyse(analysis.apply_advice(answers)).items["action"]) == {"keep"}


def test_humor_from_its_raw_answers(humor):
    analysis = analyse(humor)
    scales = {frozenset(f"Q{k}" for k in range(j, 33, 4) if k not in (22, 28)) for j in range(1, 5)}
    assert set(map(frozenset, analysis.members.values())) == scales
    actions = analysis.items.groupby("action").groups
    assert list(actions["reverse"]) == [f"Q{k}" for k in (1, 7, 9, 15, 16, 17, 23, 25, 29, 31)]
    assert list(actions["drop"]) == ["Q22", "Q28"]
    assert analysis.items.loc["Q22", "reason"].endswith("once reversed")


@pytest.mark.parametrize("turned", [False, True])
def test_an_item_that_a_merge_cures_is_not_dropped(turned):
    frame = questionnaire(["sound"] * 6 + ["reversed", "switched", "noise"], 1000, 3)
    frame["switched7"] = 4 - frame["switched7"] if turned else frame["switched7"]
    analysis = analyse(frame)
    assert analysis.selection.loc["switched7", 0.3] == 0
    assert analysis.items["action"].iloc[-2:].tolist() == ["reverse" if turned else "merge", "drop"]
    assert pb.scalability(analysis.apply_advice(frame)).loc["switched7", "lower"] > 0.3


def test_the_printout_names_a_merge_of_a_reversed_item():
    frame = questionnaire(["sound"] * 7 + ["switched"], 2000, 3)
    last = frame.columns[-1]
    frame[last] = frame[last].max() + frame[last].min() - frame[last]
    analysis = analyse(frame)
    assert list(analysis.monotonicity.changes.merge) == [last]
    assert analysis.description()["Reverse"] == analysis.description()["Merge"] == f"'{last}'"


def test_given_scales_keep_their_names_and_order(answers):
    analysis = analyse(answers, {"z": list(answers)[6:], "a": list(answers)[:5]})
    assert analysis.members == {"z": list(answers)[6:10], "a": list(answers)[:5]}
    assert list(analysis.members) == ["z", "a"]
    assert analysis.items.loc["a_reversed4", "action"] == "reverse"
    with pytest.raises(pb.InputError, match="no selection"):
        analysis.plot_selection()


def test_counted_rows_are_so_many_people(answers):
    first, second = map(analyse, counted(with_gaps(answers[:300], 0.02), 1))
    pd.testing.assert_frame_equal(first.items, second.items)
    assert first.people == second.people


def test_booklets_get_what_they_allow_and_the_rest_is_named():
    frame = questionnaire(["sound"] * 6, 900).astype(float)
    for k in range(3):
        frame.iloc[k::3, 2 * k : 2 * k + 2] = np.nan
    analysis = analyse(frame)
    assert analysis.members == {"1": list(frame)}
    assert analysis.monotonicity is None
    assert analysis.scales.loc["1", ["answered", "scored"]].tolist() == [900, 0]
    assert {"left out", "unscored"} <= kinds_of(analysis)
    assert analysis.verdict().level == "caution"


def test_no_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(Picture, "of", lambda *_, **__: "")
    noise = questionnaire(["noise"] * 4)
    analysis = pb.load(analyse(noise).save(tmp_path / "none.nc"))
    assert analysis.verdict().level == "problem"
    assert "form no scale" in analysis.report(tmp_path / "none.html").read_text("utf-8")
    with pytest.raises(pb.InputError, match="no scale"):
        analysis.scores(noise)
    assert "too few" in analyse(noise[:40]).verdict().headline


def test_everything_is_saved_but_nobodys_answers(analysis, answers, tmp_path):
    path = analysis.save(tmp_path / "scales.nc")
    loaded = pb.load(path)
    for part in (
        lambda a: a.items,
        lambda a: a.scales,
        lambda a: a.selection,
        lambda a: a.dependence,
        lambda a: a.ordering.pairs,
        lambda a: a.ordering.items,
        lambda a: a.ordering.scales,
        lambda a: a.monotonicity.verdicts,
        lambda a: a.monotonicity.scalability,
        lambda a: a.scores(answers[:3]),
    ):
        pd.testing.assert_frame_equal(part(loaded), part(analysis))
    texts = ([finding.text for finding in a.verdict().found] for a in (loaded, analysis))
    assert next(texts) == next(texts)
    sizes = [size for node in xr.load_datatree(path).subtree for size in node.sizes.values()]
    assert len(answers) not in sizes


def test_the_plots_show_the_tables(analysis):
    (ax,) = analysis.plot_scalability().axes
    marks = np.concatenate([line.get_xdata() for line in ax.lines if line.get_marker() in "oD"])
    np.testing.assert_allclose(np.sort(marks), np.sort(analysis.items["H"]))
    (ax,) = analysis.plot_selection().axes
    shown = [int(text.get_text()) for text in ax.texts if text.get_text().isdecimal()]
    assert shown == [scale for scale in analysis.selection.to_numpy().flat if scale]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lower": [0.3, 0.4]}, "one bound"),
        ({"min_answered": 2}, "min_answered"),
        ({"scales": {"x": ["a_sound0"], "y": ["b_sound0", "b_sound1"]}}, "'x' needs at least two"),
    ],
)
def test_bad_input(answers, options, cause):
    with pytest.raises(pb.InputError, match=cause):
        analyse(answers, **options)
