import os
import shutil
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import polybayes as pb
from tests.variants import Q_MATRIX, STATES, model_of, simulate

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
SAVED = Path(__file__).parent / "saved"
ODD_NAMES = dict(
    zip(Q_MATRIX.index, ["<script>", "a/b", "$x_1$", "=1+1", "größe 日本"], strict=False)
)


def gpdm_data():
    frame = simulate(model_of("saturated"), 150).to_frame().rename(columns=ODD_NAMES) + 1
    frame["a/b"] = 4 - frame["a/b"]
    frame["i6"] = frame["i6"].map({1: "no", 2: "some", 3: "yes"})
    frame.iloc[::7, 0] = 9
    frame.index = pd.Index([f"=secret{n}" for n in range(150)], name="pupil")
    settings = {"missing": [9], "reverse": ["a/b"], "categories": {"i6": ["no", "some", "yes"]}}
    return frame, pb.read_responses(frame, verbose=False, **settings).merge("<script>", [2, 3])


def polim_data():
    frame = simulate(model_of("polim"), 150).to_frame()
    return frame, frame.set_axis(pd.date_range("2026-01-01", periods=150))


def make(kind):
    if kind.startswith("gpdm"):
        raw, responses = gpdm_data()
        prior = pb.Prior(classes=[1, 2, 3], items={"$x_1$": [[3, 1], [1, 3]]})
        q_matrix = Q_MATRIX.rename(index=ODD_NAMES)
        model = pb.GPDM(q_matrix, {"i7": "dina"}, hierarchy=[("add", "multiply")], prior=prior)
    else:
        raw, responses = polim_data()
        model = pb.PoLIM(STATES.set_axis(list("vwxyz")), monotone=not kind.endswith("md"))
    if kind.endswith("bayes"):
        return raw, model.sample(responses, draws=60, chains=2, sweeps=3, seed=1)
    estimate = model.fit(responses, method="md" if kind.endswith("md") else "em", seed=1)
    return raw, estimate.bootstrap(10, seed=0) if kind.endswith("bootstrap") else estimate


KINDS = ["gpdm-em", "gpdm-bayes", "polim-bootstrap", "polim-md", "polim-bayes"]


@pytest.mark.parametrize("include_data", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_a_result_comes_back_whole(kind, include_data, tmp_path):
    raw, result = make(kind)
    loaded = pb.load(result.save(tmp_path / "fit.nc", include_data=include_data))
    loaded = pb.load(loaded.save(tmp_path / "again.nc"))
    assert type(loaded) is type(result)
    assert (loaded.seed, loaded.coding) == (1, result.coding)
    assert (repr(loaded.model), loaded.convergence) == (repr(result.model), result.convergence)
    pd.testing.assert_frame_equal(loaded.item_probabilities(), result.item_probabilities())
    pd.testing.assert_frame_equal(loaded.class_probabilities(), result.class_probabilities())
    pd.testing.assert_frame_equal(loaded.classify(raw), result.classify(raw))
    if include_data:
        assert repr(loaded) == repr(result)
        pd.testing.assert_frame_equal(loaded.classify(), result.classify(), check_freq=False)
    else:
        with pytest.raises(pb.InputError, match="saved without them"):
            loaded.classify()
    if kind.endswith("bayes"):
        xr.testing.assert_equal(loaded.idata, result.idata)
        assert len(az.summary(az.from_netcdf(tmp_path / "fit.nc"), var_names="class_probs")) > 2


def test_include_data_false_leaves_out_ids_and_answers(tmp_path):
    _, posterior = make("gpdm-bayes")
    posterior.add_log_likelihood()
    assert b"secret" in posterior.save(tmp_path / "full.nc").read_bytes()
    path = posterior.save(tmp_path / "bare.nc", include_data=False)
    assert b"secret" not in path.read_bytes()
    sizes = [size for group in xr.load_datatree(path).subtree for size in group.sizes.values()]
    assert 150 not in sizes


def test_a_monotonicity_test_comes_back_whole(tmp_path):
    test = pb.monotonicity(simulate(model_of("polim"), 300), method="exact")
    pd.testing.assert_frame_equal(pb.load(test.save(tmp_path / "test.nc")).table, test.table)


def test_files_of_format_1_still_open():
    # Simulated data. These files stay as they are, so that every later version must read them.
    answers = pd.read_csv(SAVED / "answers.csv", index_col=0)
    wanted = pd.read_csv(SAVED / "expected.csv", index_col=0)
    for name in ("estimate", "posterior"):
        result = pb.load(SAVED / f"format1_{name}.nc")
        np.testing.assert_allclose(result.classify(answers)["probability"], wanted[name])
        assert len(result.classify()) == 150
        assert not result.model.prior.centred
    assert pb.load(SAVED / "format1_monotonicity.nc").table["ln_bf"].notna().any()


def test_unreadable_files_get_a_clear_message(tmp_path):
    whole = (SAVED / "format1_estimate.nc").read_bytes()
    for content in (whole[: len(whole) // 2], whole[:-10], b"", b"item,a\n"):
        (tmp_path / "cut.nc").write_bytes(content)
        with pytest.raises(pb.InputError, match="truncated, damaged or not"):
            pb.load(tmp_path / "cut.nc")
    with pytest.raises(pb.InputError, match="no file"):
        pb.load(tmp_path / "absent.nc")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(pb.InputError, match="not a result"):
        pb.load(tmp_path / "other.nc")
    with h5py.File(shutil.copy(SAVED / "format1_estimate.nc", tmp_path), "r+") as file:
        file.attrs["polybayes_format"] = 99
    with pytest.raises(pb.InputError, match="format 99.*upgrade"):
        pb.load(tmp_path / "format1_estimate.nc")


def test_an_earlier_file_survives_unasked_and_failed_writes(tmp_path, monkeypatch):
    _, estimate = make("gpdm-em")
    path = tmp_path / "fit.nc"
    path.write_text("earlier")
    with pytest.raises(pb.InputError, match="already exists"):
        estimate.save(path)

    def fail(*_, **__):
        raise OSError("disk full")

    with monkeypatch.context() as patch:
        patch.setattr(xr.DataTree, "to_netcdf", fail)
        with pytest.raises(OSError, match="disk full"):
            estimate.save(path, overwrite=True)
    assert (path.read_text(), os.listdir(tmp_path)) == ("earlier", ["fit.nc"])
    assert pb.load(estimate.save(path, overwrite=True)).loglik == estimate.loglik
    with pytest.raises(pb.InputError, match="Cannot write in the folder"):
        estimate.save(path / "inside a file.nc")
