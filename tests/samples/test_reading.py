"""The background and the sampling design, from the file to the responses."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from tests.samples.surveys import read, survey

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
SMALL = survey(2, schools=8, pupils=4, n_items=3).assign(town=["Graz", "Linz", " graz", None] * 8)


def test_long_data_in_any_order_give_the_same_background_and_design():
    wide = SMALL.assign(id=[f"p{n}" for n in range(32)])
    long = wide.melt(["id", "female", "ses", "town", "school", "w"], ["i0", "i1", "i2"], "item")
    options = {"id": "id", "background": ["town", "ses"], "weights": "w", "clusters": "school"}
    shuffled = long.sample(frac=1, random_state=1)
    other = pb.read_responses(shuffled, long=("item", "value"), verbose=False, **options)
    other, one = other.take(other.index.get_indexer(wide["id"])), read(wide, **options)
    assert one.background["town"].fillna("").tolist()[:4] == ["Graz", "Linz", "Graz", ""]
    for responses in (one, other):
        np.testing.assert_allclose(responses.background["ses"], wide["ses"])
        np.testing.assert_allclose(responses.weights, wide["w"] / wide["w"].mean(), rtol=1e-6)
    long.loc[0, "ses"] = 99
    with pytest.raises(pb.InputError, match="'ses' has several values for respondent 'p0'"):
        pb.read_responses(long, long=("item", "value"), verbose=False, **options)


@quick
@given(st.lists(st.integers(0, 31), min_size=1))
def test_selections_keep_everyones_background_and_weight(rows):
    chosen = read(SMALL, weights="w").take(rows).select(["i2", "i0"]).dichotomize()
    np.testing.assert_array_equal(chosen.background["ses"], SMALL["ses"].iloc[rows])
    np.testing.assert_array_equal(chosen.design.raw_weights, SMALL["w"].iloc[rows])
    np.testing.assert_array_equal(chosen.ranks, SMALL[["i2", "i0"]].iloc[rows])


@quick
@given(st.integers(0, 10**6))
def test_the_covariance_of_totals_is_the_textbook_one(seed):
    values = np.random.default_rng(seed).normal(size=(32, 2))
    design = read(SMALL, weights="w", clusters="school", strata="zone").design
    totals = pd.DataFrame(values * design.weights[:, None]).groupby(SMALL["school"]).sum()
    gaps = totals.to_numpy()[::2] - totals.to_numpy()[1::2]  # two schools to a stratum
    np.testing.assert_allclose(design.covariance(values.__getitem__, 2), gaps.T @ gaps)
    for both in (False, True):
        other = read(SMALL, weights="w", jackknife=("zone", "half"), both_halves=both).design
        np.testing.assert_allclose(other.covariance(values.__getitem__, 2), gaps.T @ gaps)


def test_degrees_of_freedom_count_clusters_and_fall_with_unequal_weights():
    zones = {"jackknife": ("zone", "half")}
    for design in ({"clusters": "school", "strata": "zone"}, zones, zones | {"both_halves": True}):
        assert read(SMALL, **design).design.degrees_of_freedom() == 4
    lopsided = SMALL.assign(w=np.where(SMALL["school"] < 2, 100, 1))
    assert read(lopsided, weights="w", clusters="school").design.degrees_of_freedom() == 2


@pytest.mark.parametrize("fay", [0.5, None])
def test_balanced_half_samples_give_the_stratified_covariance(fay):
    from scipy.linalg import hadamard

    signs = hadamard(8)[:, 1 + SMALL["zone"]].T * (2 * SMALL[["half"]].to_numpy() - 1)
    columns = {f"r{r}": SMALL["w"] * (1 + 0.5 * signs[:, r]) for r in range(8)}
    fays = read(SMALL.assign(**columns), weights="w", replicates=list(columns), fay=fay).design
    strata = read(SMALL, weights="w", clusters="school", strata="zone").design
    values = SMALL[["ses", "i0"]].to_numpy().__getitem__
    np.testing.assert_allclose(fays.covariance(values, 2), strata.covariance(values, 2), 1e-5)


def changed(name, row, value):
    column = SMALL[name].astype(object)
    column[row] = value
    return SMALL.assign(**{name: column})


@pytest.mark.parametrize(
    ("frame", "design", "cause"),
    [
        (changed("w", 4, -1), {"weights": "w"}, "'w' has a negative weight, first in row 5"),
        (changed("w", 4, None), {"weights": "w"}, r"'w' is missing for 1 respondent \(row 5\)"),
        (changed("w", 4, "heavy"), {"weights": "w"}, "must hold weights, but has 'heavy'"),
        (SMALL.assign(w=0), {"weights": "w"}, "all zero"),
        (SMALL.assign(school=1), {"clusters": "school"}, "a single cluster"),
        (SMALL, {"clusters": "school", "strata": "school"}, "has a single cluster"),
        (SMALL, {"jackknife": ("half", "zone")}, "takes the zones first"),
        (SMALL, {"weights": "wait"}, "wait"),
        (SMALL, {"weights": "i0"}, "cannot be an item"),
        (SMALL, {"weights": "w", "fay": 0.5}, "goes with `replicates`"),
        (SMALL.assign(n=2), {"weights": "w", "count": "n"}, "give each respondent a row"),
    ],
)
def test_a_bad_design_is_refused_by_its_cause(frame, design, cause):
    with pytest.raises(pb.InputError, match=cause):
        read(frame, **design)


def test_only_a_dict_gives_the_background_a_missing_code():
    frame = changed("female", 0, 9)
    with pytest.warns(UserWarning, match="'female' has 9, which counts as a value"):
        assert read(frame, missing=9).background["female"][0] == 9
    assert np.isnan(read(frame, missing={"female": 9}).background["female"][0])
