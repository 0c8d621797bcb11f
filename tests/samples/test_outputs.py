"""Saved files, reports and the command line."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes import storage
from polybayes.cli import main
from polybayes.reports.page import Picture
from tests.samples.surveys import q_matrix, read


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(Picture, "of", lambda *_, **__: "")


@pytest.mark.parametrize("include_data", [True, False])
@pytest.mark.parametrize("name", ["regression", "posterior"])
def test_a_saved_fit_gives_the_same_tables(request, frame, name, include_data, tmp_path):
    result = request.getfixturevalue(name)
    path = result.save(tmp_path / "fit.nc", include_data=include_data)
    loaded = pb.load(path)
    for table in (lambda r: r.prevalence(), lambda r: r.contrasts("female")):
        pd.testing.assert_frame_equal(table(loaded), table(result))
    np.testing.assert_allclose(loaded.log_likelihood(frame[7:9]), result.log_likelihood()[7:9])
    assert str(loaded).count("'school', 40") == 1
    for column in ("ses", "w"):
        assert (frame[column].to_numpy()[:1].tobytes() in path.read_bytes()) == include_data
    if include_data:
        pd.testing.assert_frame_equal(loaded.responses.background, result.responses.background)
        assert loaded.responses.fingerprint() == result.fingerprint


def test_text_and_ordered_backgrounds_survive_saving(frame, tmp_path):
    books = pd.Categorical(["few", "many", "none", None] * 200, ["none", "few", "many"], True)
    data = frame.assign(books=books, town=["Graz", None] * 400)
    responses = read(data, ["books", "town"], jackknife=("zone", "half"))
    result = pb.GPDM(q_matrix()).fit(responses, starts=1, seed=1)
    loaded = pb.load(result.save(tmp_path / "fit.nc")).responses
    pd.testing.assert_frame_equal(loaded.background, responses.background)
    np.testing.assert_array_equal(loaded.design.replicates, responses.design.replicates)


@pytest.mark.parametrize(
    "formula",
    ["{open('ran', 'w')}", "I(ses.to_csv('ran'))", "print(ses)", "np.save(ses)", "I(ses.T)"],
)
def test_a_formula_runs_no_code_given_or_saved(regression, formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pb.InputError, match="not allowed"):
        pb.Regression(formula)
    path = regression.save("fit.nc")
    record = storage.read(path, lambda _, tree: storage.unpack(tree))
    object.__setattr__(record["arguments"]["population"], "formula", formula)
    storage.write(storage.pack(record, {}), "estimate", path, overwrite=True)
    with pytest.raises(pb.InputError):
        pb.load(path)
    assert not Path("ran").exists()


def test_a_report_shows_no_tiny_group(frame, undrawn, tmp_path):
    town = ["Hermitage", *(["Graz", "Linz"] * 400)[1:]]
    data = frame[q_matrix().index].assign(town=town)
    result = pb.GPDM(q_matrix(), population=pb.Groups("town")).fit(data, starts=1, seed=1)
    text = result.report(tmp_path / "report.html").read_text("utf-8")
    assert "Linz" in text
    assert "Hermitage" not in text
    assert "1 group of fewer than 5" in text


def test_the_plot_draws_the_contrasts(by_sex):
    drawn = np.concatenate([line.get_xdata() for line in by_sex.plot_contrasts().axes[0].lines[:2]])
    np.testing.assert_allclose(np.sort(drawn), np.sort(by_sex.contrasts()["estimate"]))


def test_one_command_goes_from_a_survey_to_its_tables(
    frame, clustered, undrawn, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    frame.drop(columns=["ses", "zone"]).to_csv("survey.csv", index=False)
    q_matrix().rename_axis("item").to_csv("q.csv")
    line = "gpdm survey.csv --q-matrix q.csv --method em --starts 1 --seed 1 --groups female"
    more = "--weights w --clusters school --plausible-values 2 --background half --out out"
    assert main(f"{line} {more}".split()) == 0
    assert "Differences from female = 0" in capsys.readouterr().out
    model = pb.GPDM(q_matrix(), population=pb.Groups("female"))
    expected = model.fit(clustered, starts=1, seed=1).contrasts()
    np.testing.assert_allclose(pd.read_csv("out/contrasts.csv")["sd"], expected["sd"], rtol=1e-3)
    assert pd.read_csv("out/plausible_values.csv").columns[-1] == "pv2_c"
    assert len(pd.read_csv("out/dif.csv")) == 15
    assert re.search("Groups and covariates", Path("out/report.html").read_text("utf-8"))
    assert main(f"{line} --regression female --out other".split()) != 0
    assert "only one of --groups and --regression" in capsys.readouterr().err
