"""What both learned results do: predict, save, report and run from the command line."""

import base64
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.cli import main
from polybayes.inputs.responses import Patterns
from polybayes.learning import findings, holdout, sample
from polybayes.learning.findings import fit_to_pairs
from polybayes.learning.pairs import pair_fit
from polybayes.reports.page import Picture
from polybayes.results.checks.correlations import correlation_matrix
from tests.learning.designs import CHAIN, THREE, dina, guttman


def text_of(path):
    """A report's text, and that of its figures."""
    text = Path(path).read_text("utf-8")
    return text, "".join(base64.b64decode(i).decode() for i in re.findall(r'base64,([^"]+)', text))


def test_the_likelihood_is_the_mean_over_the_draws_term_by_term(learned):
    responses = learned.responses.take(slice(8))
    by_draw = [
        [shares @ probs[rows[x >= 0], x[x >= 0, None]].prod(axis=0) for x in responses.ranks]
        for rows, shares, probs, _ in learned._draws.all
    ]
    found = learned.log_likelihood(responses)
    np.testing.assert_allclose(found, np.log(np.mean(by_draw, axis=0)), atol=1e-9)
    assert found["secret0"] == 0
    assert len({draw.rows.tobytes() for draw in learned._draws.all}) > 1


def test_all_possible_answers_have_probability_one_together(learned):
    items = list(learned.coding.items)
    every = pd.DataFrame(product([0, 1], repeat=len(items)), columns=items)
    assert np.exp(learned.log_likelihood(every)).sum() == pytest.approx(1)


def test_a_saved_result_gives_the_same(learned, tmp_path):
    loaded = pb.load(learned.save(tmp_path / "fit.nc"))
    assert repr(loaded) == repr(learned)
    pd.testing.assert_frame_equal(loaded.classify(draws=20), learned.classify(draws=20))
    pd.testing.assert_series_equal(loaded.log_likelihood(), learned.log_likelihood())


def test_only_a_q_matrix_can_be_saved_without_its_data(skills, scale, tmp_path):
    learned, _, answers, _ = skills
    path = learned.save(tmp_path / "bare.nc", include_data=False)
    assert b"secret" not in path.read_bytes()
    loaded = pb.load(path)
    pd.testing.assert_frame_equal(loaded.classify(answers), learned.classify())
    assert "partly checked" in loaded.verdict().headline
    with pytest.raises(pb.InputError, match="saved without"):
        loaded.classify()
    with pytest.raises(pb.InputError, match="single respondents' answers"):
        scale[0].save(tmp_path / "structure.nc", include_data=False)


def test_the_report_has_the_heat_map_and_keeps_names_as_text(skills, tmp_path):
    text, figures = text_of(skills[0].report(tmp_path / "report.html"))
    assert "secret" not in text + figures
    assert "<b>add" not in text + figures
    assert all(word in figures for word in (">Experts<", ">Learned<", ">$x_1$<", "&lt;b&gt;add"))


@pytest.mark.usefixtures("hurried")
def test_no_report_shows_a_state_that_is_one_persons_answers(tmp_path):
    answers = pb.simulate_polim(150, 10, 10, 4, accuracy=0.6, seed=1)[1].to_frame()
    learned = pb.learn_structure(answers, seed=1, effort=0.1, n_jobs=1)
    rows = answers.astype(str).agg(" ".join, axis=1).value_counts()
    states, single = learned.states.astype(str).agg(" ".join, axis=1), set(rows.index[rows == 1])
    assert single & set(states)
    shown = set(
        re.findall(r">((?:[0-3] ?){10})<", "".join(text_of(learned.report(tmp_path / "r"))))
    )
    assert shown == set(states[states.index.str.startswith("state")]) != set()
    assert not shown & single


def test_misfit_is_found(skills):
    learned, _, answers, _ = skills
    copied = learned.coding.apply(answers.assign(item3=answers["item1"]))
    found = findings.fit_to_pairs(pair_fit(copied, learned._draws))
    assert (found.level, found.subject) == ("problem", ("item1", "item3"))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 40), min_size=8, max_size=20), st.integers(0, 99))
def test_folds_deal_everyone_out_once_and_correlations_count_everyone(counts, seed):
    rng = np.random.default_rng(seed)
    ranks = rng.integers(-1, 3, (len(counts), 3), dtype=np.int8)
    patterns = Patterns(ranks, np.array(counts, float), np.arange(len(counts)))
    folds = holdout.folds(patterns, rng)
    assert folds.sum(axis=0).tolist() == counts
    assert np.ptp(folds.sum(axis=1)) <= 1
    people = pd.DataFrame(ranks.repeat(counts, axis=0)).replace(-1, np.nan)
    np.testing.assert_allclose(correlation_matrix(patterns)[0], people.corr(), atol=1e-9)


def test_a_very_large_sample_is_thinned_at_random(monkeypatch):
    monkeypatch.setattr(sample, "MOST_PATTERNS", 300)
    rng = np.random.default_rng(1)
    responses = pb.read_responses(dina(THREE, 5000, rng)[0], verbose=False)
    ranks, counts, _ = sample.learning_sample(responses, rng)
    assert 250 < len(ranks) < 330
    assert np.average(ranks, 0, counts) == pytest.approx(responses.ranks.mean(axis=0), abs=0.08)


@pytest.mark.parametrize("learn", [pb.learn_structure, pb.learn_q_matrix])
@pytest.mark.parametrize(
    ("shape", "cause"),
    [((19, 4), "Only 19 respondents"), ((40, 1), "at least 2 items"), ((40, 501), "limit is 500")],
)
def test_too_little_or_too_much_is_refused(learn, shape, cause):
    with pytest.raises(pb.InputError, match=cause):
        learn(np.random.default_rng(1).integers(2, size=shape))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, hurried):
    """A command line in an empty folder, with its status and what it printed. Nothing is drawn."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Picture, "of", lambda *_, **__: "")
    return lambda line: (main(line.split()), "".join(capsys.readouterr()))


def test_polim_learns_its_states_and_the_folder_scores_new_people(run):
    guttman(500, np.random.default_rng(1))[0].to_csv("a.csv", index=False)
    assert run("polim a.csv --seed 1 --n-jobs 1 --out out")[0] == 0
    assert pb.read_structure("out/states.csv").to_numpy().tolist() == CHAIN.tolist()
    assert len(pd.read_csv("out/fringes.csv")) == 500
    assert run("score out a.csv --out new")[0] == run("report out --out new")[0] == 0
    assert Path("new/scores.csv").read_bytes() == Path("out/classification.csv").read_bytes()

    assert run("polim a.csv --method md --seed 1 --n-jobs 1 --out md")[0] == 0
    assert len(pb.load("md/fit.nc").model.states) == 7
    assert "takes them as known" in text_of("md/report.html")[0]
    assert run("polim a.csv --extract --method md --seed 1 --n-jobs 1 --out paper")[0] == 0
    assert Path("paper/extraction.csv").exists()
    assert "--extract is for" in run("polim a.csv --extract --states out/states.csv --out x")[1]


def test_the_command_corrects_a_q_matrix(run):
    dina(THREE, 300, np.random.default_rng(1), 0.05)[0].to_csv("a.csv", index=False)
    THREE.assign(b=THREE["b"] | (THREE.index == "item1")).to_csv("q.csv")
    line = "learn-q-matrix a.csv --seed 1 --n-jobs 1 --out out"
    assert "--attributes takes numbers" in run(f"{line} --attributes two")[1]
    assert "--attributes asks for another" in run(f"{line} --attributes 2-3 --q-matrix q.csv")[1]
    assert run(f"{line} --q-matrix q.csv --fixed item2 item3=a --trust 0.9")[0] == 0
    pd.testing.assert_frame_equal(pb.read_q_matrix("out/q_matrix.csv"), THREE)
    assert pd.read_csv("out/changes.csv").iloc[:, :3].to_numpy().tolist() == [
        ["item1", "b", "remove"]
    ]
    assert pb.load("out/fit.nc")._found["fixed"].sum(axis=None) == 4
    assert run("score out a.csv --out new")[0] == 0


@pytest.mark.parametrize(("gap", "level"), [(0.03, "fine"), (0.08, "caution")])
def test_misfit_that_is_spread_over_all_pairs_is_a_caution(gap, level):
    pairs = pd.DataFrame({"observed": 0.3 + gap, "expected": 0.3, "z": gap / 0.04}, range(45))
    assert fit_to_pairs(pairs).level == level
