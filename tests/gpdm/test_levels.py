"""Attributes with ordered levels."""

import itertools

import numpy as np
import pandas as pd
import pytest

import polybayes as pb

Q = pd.DataFrame(
    [[1, 0], [2, 0], [3, 0], [0, 1]] * 5 + [[1, 1], [2, 1], [3, 1]], columns=["add", "read"]
).rename(index="i{}".format)
PROFILES = np.array(list(itertools.product(range(4), range(2))))
SHARES = np.array([4, 1, 3, 2, 1, 3, 1, 5]) / 20


@pytest.fixture(scope="module")
def simulated():
    """The true levels, and DINA answers drawn without the package."""
    rng = np.random.default_rng(1)
    levels = PROFILES[rng.choice(len(PROFILES), 3000, p=SHARES)]
    able = (levels[:, None] >= Q.to_numpy()).all(axis=2)
    return levels, pd.DataFrame(
        rng.random(able.shape) < np.where(able, 0.9, 0.1), columns=Q.index
    ).astype(int)


def test_everything_goes_by_level(simulated, tmp_path):
    levels, answers = simulated
    fit = pb.load(pb.GPDM(Q, "dina").fit(answers, seed=1).save(tmp_path / "fit.nc"))
    names = ["add level 1", "add level 2", "add level 3", "read"]
    assert fit.prevalence().index.tolist() == names == fit.accuracy().index[:-1].tolist()
    reached = np.column_stack([levels[:, [0]] >= [1, 2, 3], levels[:, 1]])
    np.testing.assert_allclose(fit.prevalence()["estimate"], reached.mean(axis=0), atol=0.01)
    found = fit.classify()
    assert (found["add"] == levels[:, 0]).mean() > 0.95
    assert (found[names[:3]].diff(axis=1).iloc[:, 1:] <= 1e-12).all(axis=None)
    assert {"none", "add level 2", "add level 3 + read"} < set(found["profile"])
    assert names[2] in fit.feedback()
    assert (fit.n_parameters, fit.verdict().level) == (7 + 2 * len(Q), "fine")


def test_the_likelihood_equals_the_sum_over_levels(simulated):
    answers = simulated[1][:200]
    fit = pb.GPDM(Q, "dina").fit(answers, starts=1)
    right, profiles = fit.item_probs[1::2].reshape(-1, 2), fit.model.profiles
    levels = np.column_stack([profiles.iloc[:, :3].sum(axis=1), profiles["read"]])
    chances = right[np.arange(len(Q)), (levels[:, None] >= Q.to_numpy()).all(axis=2).astype(int)]
    given = np.where(answers.to_numpy()[:, None], chances, 1 - chances).prod(axis=2)
    assert fit.loglik == pytest.approx(np.log(given @ fit.class_probs).sum())


def test_a_hierarchy_names_attributes_or_levels():
    assert len(pb.GPDM(Q, hierarchy=[("read", "add")]).profiles) == 5
    assert len(pb.GPDM(Q, hierarchy=[("add level 2", "read")]).profiles) == 6
    with pytest.raises(pb.InputError, match="circle"):
        pb.GPDM(Q, hierarchy=[("add level 2", "read", "add")])


def test_doubtful_levels_ask():
    stray = Q.clip(upper=1)
    stray.loc["i0", "add"] = 2
    for q_matrix in (stray, Q.clip(upper=1) + 1):
        with pytest.raises(pb.InputError, match="2 in row 'i0', column 'add'.*`levels=True`"):
            pb.GPDM(q_matrix)
    assert pb.GPDM(stray, levels=True).attributes == ["add level 1", "add level 2", "read"]
    with pytest.raises(pb.InputError, match="9 in row 'i2'.*lower ones"):
        pb.GPDM(Q.replace(3, 9), levels=True)


def test_levels30_has_gdinas_maximum(data):
    fit = pb.GPDM(data / "levels30/q_matrix.csv").fit(data / "levels30/responses.csv", seed=1)
    assert fit.loglik > -54043.952 - 0.01
    assert fit.n_parameters == 382
