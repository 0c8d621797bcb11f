import numpy as np
import pandas as pd
import pytest

import polybayes as pb


def test_the_simulated_design():
    q_matrix, responses = pb.simulate_gpdm(100, 40, seed=1)
    assert q_matrix.sum().tolist() == [14] * 5
    assert set(q_matrix.sum(axis=1)) == {1, 2, 3}
    np.testing.assert_array_equal(q_matrix[:20], q_matrix[20:])
    for _, cells in responses.item_probs.groupby("item"):
        table = cells.to_numpy().reshape(-1, 3)
        np.testing.assert_allclose(table[:, 1], table[:, 2])
        some, has = 1 - table[:, 0], np.bitwise_count(np.arange(len(table)))
        assert some[0] < 0.3
        assert some[-1] > 0.7
        np.testing.assert_allclose(some, np.interp(has, [0, has[-1]], some[[0, -1]]))
    normal = np.random.default_rng(1).multivariate_normal([0] * 5, (np.eye(5) + 1) / 2, 200_000)
    shares = np.bincount((normal > 0) @ 2 ** np.arange(5)) / len(normal)
    np.testing.assert_allclose(responses.class_probs, shares, atol=0.002)
    assert responses.class_probs["none"] == pytest.approx(1 / 6)  # the orthant's closed form


@pytest.mark.parametrize(
    "design",
    [
        {"n_items": 20, "n_respondents": 1000, "replications": 5},
        pytest.param({"replications": 100}, marks=pytest.mark.study),
    ],
)
def test_dichotomising_about_halves_the_profile_accuracy(design):
    table = pb.gpdm_study(**design, seed=1, n_jobs=1).table
    print(table.round(3).to_string())
    gpdm, gdina = (table.xs(model, level="model") for model in ("GPDM", "G-DINA"))
    assert (gpdm["profile_accuracy"] / gdina["profile_accuracy"]).between(1.6, 3).all()
    assert (gpdm["attribute_accuracy"] > gdina["attribute_accuracy"] + 0.08).all()
    assert (gpdm[["bias_none", "bias_all"]].abs() < 0.005).all(axis=None)
    assert (gpdm[["rmse_none", "rmse_all"]] < 0.05).all(axis=None)


def test_its_recorded_seed_repeats_a_study():
    design = {"n_items": 10, "n_respondents": 100, "replications": 2, "n_jobs": 1}
    first = pb.gpdm_study(**design, seed=np.random.default_rng(1))
    pd.testing.assert_frame_equal(first.table, pb.gpdm_study(**design, seed=first.seed).table)


@pytest.mark.parametrize(
    "design", [{"n_items": 4}, {"n_items": []}, {"n_respondents": 0}, {"correlation": 1}]
)
def test_impossible_designs(design):
    with pytest.raises(pb.InputError):
        pb.gpdm_study(**design)
