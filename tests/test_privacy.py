"""What the manual promises to keep out of files stays out. All data here are simulated."""

import base64
import os
import re
import stat

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import polybayes as pb
from polybayes.cli import main
from tests.variants import model_of, simulate

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


@pytest.fixture(scope="module")
def answers():
    """So noisy that every row is one person's."""
    frame = pb.simulate_polim(90, 10, 10, 4, accuracy=0.5, seed=1)[1].to_frame()
    return frame.drop_duplicates()


def shown_levels(path):
    """The rows of ten levels in a report's text and figures, and whether it has squares."""
    text = path.read_text("utf-8")
    images = [base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]+)', text)]
    rows = re.findall(r">((?:[0-3] ?){10})<", text + "".join(images))
    return {row.replace(" ", "") for row in rows}, "Darker: higher level" in "".join(images)


def test_a_report_shows_given_states_but_not_extracted_ones(answers, tmp_path):
    extraction = pb.extract_structure(answers, sizes=15, splits=1, seed=1)
    people, states = (
        {"".join(map(str, row)) for row in table.to_numpy()}
        for table in (answers, extraction.states)
    )
    assert len(states & people) >= 3
    fit = extraction.fit(starts=1, seed=1)
    loaded = pb.load(fit.save(tmp_path / "fit.nc"))
    assert shown_levels(loaded.report(tmp_path / "extracted.html")) == (set(), False)
    with pytest.raises(pb.InputError, match="one respondent's answers"):
        fit.save(tmp_path / "bare.nc", include_data=False)

    given = pb.PoLIM(extraction.states.reset_index(drop=True)).fit(answers, starts=1, seed=1)
    assert shown_levels(given.report(tmp_path / "given.html")) == (states, True)


def test_extracted_states_stay_out_when_they_come_back_from_their_file(answers, tmp_path):
    answers.to_csv(tmp_path / "answers.csv", index=False)
    command = [
        "polim",
        str(tmp_path / "answers.csv"),
        *["--method", "em", "--starts", "1", "--seed", "1"],
    ]
    assert main([*command, "--sizes", "15", "--splits", "1", "--out", str(tmp_path / "a")]) == 0
    states = str(tmp_path / "a" / "states.csv")
    assert main([*command, "--states", states, "--out", str(tmp_path / "b")]) == 0
    for folder in "ab":
        assert shown_levels(tmp_path / folder / "report.html") == (set(), False)


@pytest.mark.parametrize("supplied", [True, False])
def test_a_saved_monotonicity_test_has_no_small_score_group(answers, supplied, tmp_path):
    score = np.arange(len(answers)) * 1.5 if supplied else None
    test = pb.monotonicity(answers, score=score, method="exact")
    assert any(test.counts(item).sum().between(1, 4).any() for item in test.items)
    path = test.save(tmp_path / "test.nc")
    for tree in (xr.load_datatree(path), test.idata):
        sizes = tree["observed_data/counts"].sum("rank").values
        assert sizes[sizes > 0].min() >= 5
        assert (sizes.sum(axis=1) == len(answers)).all()
    loaded = pb.load(path)
    pd.testing.assert_frame_equal(loaded.table, test.table)
    pd.testing.assert_frame_equal(loaded.verdicts, test.verdicts)


@pytest.mark.parametrize(("dim", "size"), [("respondent", 70), ("pupil", 70), ("answer", 560)])
def test_a_users_variable_over_respondents_goes_and_the_posterior_stays(dim, size, tmp_path):
    model = model_of("saturated")
    posterior = model.sample(simulate(model, 70), draws=30, chains=2, sweeps=1, seed=1, n_jobs=1)
    draws = posterior.idata["posterior"].to_dataset()
    own = {"theta": (("chain", "draw", dim), np.ones((2, 30, size))), "slope": draws["draw"] * 2.0}
    ids = {dim: [f"secret{n}" for n in range(size)]}
    posterior.idata["posterior"] = draws.assign(own).assign_coords(ids)
    path = posterior.save(tmp_path / "bare.nc", include_data=False)
    assert b"secret" not in path.read_bytes()
    loaded = pb.load(path)
    assert set(loaded.idata["posterior"].data_vars) == {*draws.data_vars, "slope"}
    pd.testing.assert_frame_equal(loaded.prevalence(), posterior.prevalence())


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and links")
@pytest.mark.parametrize("method", ["save", "report"])
def test_overwriting_keeps_permissions_and_links(method, tmp_path):
    test = pb.monotonicity_from_counts([[30, 10], [10, 30]], method="exact")
    (tmp_path / "private").mkdir()
    target, link = tmp_path / "private" / "file", tmp_path / "link"
    target.write_text("earlier")
    target.chmod(0o600)
    link.symlink_to(target)
    getattr(test, method)(link, overwrite=True)
    assert link.readlink() == target
    assert target.stat().st_size > 1000
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    (tmp_path / "plain").touch()
    assert (
        getattr(test, method)(tmp_path / "new").stat().st_mode
        == (tmp_path / "plain").stat().st_mode
    )
