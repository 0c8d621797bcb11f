"""Learning a Q-matrix. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.learning import q_findings
from polybayes.learning.chains import ENTRY, LOGLIK, Diagnostics
from polybayes.learning.draws import Draw
from polybayes.learning.experts import read_fixed
from polybayes.learning.q_alignment import aligned
from polybayes.learning.q_chain import bits_of, numbers_of, profiles, q_prior
from tests.learning.designs import THREE, dina, frame


def test_the_experts_are_corrected_and_keep_their_names(skills):
    learned, truth, _, _ = skills
    pd.testing.assert_frame_equal(learned.q_matrix, truth)
    assert learned.changes()["change"].to_dict() == {
        ("item1", "$x_1$"): "remove",
        ("item7", "<b>add</b>"): "add",
    }
    assert learned.converged
    assert learned.verdict().level == "fine"
    assert pb.GPDM(learned.q_matrix).attributes == learned.attributes


def test_respondents_are_classified_about_as_well_as_by_the_true_model(skills):
    learned, truth, answers, mastery = skills
    table = learned.classify(answers)
    assert list(table)[:3] == ["profile", "probability_", "items_answered"]
    x, every = answers.assign(item2=1 - answers["item2"]).to_numpy(), profiles(3)
    able = every @ truth.to_numpy().T == truth.to_numpy().sum(axis=1)
    joint = np.where(np.isnan(x[:, None]), 1, np.where(x[:, None] == able, 0.9, 0.1)).prod(axis=2)
    ideal = joint / joint.sum(axis=1, keepdims=True) @ every
    assert np.abs(table[learned.attributes].to_numpy() - ideal).mean() < 0.03
    prevalence = learned.prevalence()
    np.testing.assert_allclose(table.iloc[0, 3:].astype(float), prevalence["estimate"], atol=0.005)
    assert (np.abs(prevalence["estimate"] - mastery.mean(axis=0)) < 3 * prevalence["sd"]).all()


@pytest.mark.usefixtures("hurried")
def test_polytomous_items_from_nothing_with_their_number_of_attributes():
    rng = np.random.default_rng(2)
    truth = frame([(0,), (1,), (0,), (1,), (0,), (1,), (0, 1)], 2)
    h = rng.integers(2, size=(400, 2)) @ truth.to_numpy().T / truth.to_numpy().sum(axis=1)
    answers = 1 + rng.binomial([2, 3, 1, 2, 3, 1, 3], 0.12 + 0.76 * h)
    learned = pb.learn_q_matrix(answers, range(1, 4), seed=1, n_jobs=1)
    assert learned.comparison["chosen"].to_dict() == {1: False, 2: True, 3: False}
    assert learned.comparison.loc[1, "difference"] < -0.3
    assert learned.q_matrix.to_numpy().tolist() == truth.to_numpy().tolist()
    assert learned.plot_comparison().axes[0].get_xticks().tolist() == [1, 2, 3]
    with pytest.raises(pb.InputError, match="no `q_matrix`"):
        learned.changes()


@pytest.mark.usefixtures("hurried")
def test_fixed_entries_stay_against_the_data_and_a_seed_repeats_on_any_cores():
    answers, experts = dina(THREE, 150, np.random.default_rng(3), 0.05)[0], THREE.copy()
    experts.loc["item1", "b"], experts.loc["item7", "a"], experts.loc["item4"] = 1, 0, 0
    fixed = [("item1", "b"), ("item7", "a")]
    one, two = (
        pb.learn_q_matrix(answers, q_matrix=experts, fixed=fixed, seed=1, n_jobs=n, effort=0.1)
        for n in (1, 2)
    )
    assert (one.probabilities.at["item1", "b"], one.probabilities.at["item7", "a"]) == (1, 0)
    assert one.q_matrix.loc["item4"].tolist() == [1, 0, 0]  # the experts had left it blank
    pd.testing.assert_series_equal(one.log_likelihood(), two.log_likelihood(), check_exact=True)


@pytest.mark.usefixtures("hurried")
def test_a_continuous_ability_does_not_fill_the_experts_matrix():
    rng = np.random.default_rng(4)
    answers = rng.logistic(size=(1500, 12)) < 1.5 * rng.normal(size=(1500, 1))
    experts = frame(6 * [(0,), (1,)], 2)
    options = {"q_matrix": experts, "seed": 1, "n_jobs": 1, "effort": 0.05}
    free = pb.learn_q_matrix(answers.astype(int), restrain=False, **options)
    kept = pb.learn_q_matrix(answers.astype(int), **options)
    assert len(kept.changes()) <= 3 < 8 <= len(free.changes())
    assert "restrained" in {finding.kind.name for finding in kept.verdict().found}
    assert "fine" not in (kept.verdict().level, free.verdict().level)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.permutations(range(3)), st.integers(0, 7)), min_size=2, max_size=6))
def test_draws_that_differ_only_in_labels_are_aligned_to_one(relabellings):
    q, shares = THREE.to_numpy(), np.arange(1, 9) / 36
    prior = q_prior(np.full(10, 2), q, q >= 0, q < 0, 0.8)
    draws = []
    for order, mirrored in relabellings:
        mastery = (profiles(3) ^ bits_of(mirrored, 3))[:, np.argsort(order)]
        rows = (mastery @ q.T == q.sum(axis=1)).T.astype(int)
        table = np.array([[0.8, 0.2], [0.1, 0.9]])
        draws.append(Draw(rows, shares[numbers_of(mastery)], table, numbers_of(q[:, order])))
    for draw in aligned(draws, prior):
        assert (bits_of(draw.labels, 3) == q).all()
        assert (draw.class_probs == shares).all()


def test_chains_that_disagree_on_an_entry_have_not_converged():
    rng, names = np.random.default_rng(5), [(LOGLIK, LOGLIK), (ENTRY, "q1 needs add")]
    logliks, rare = rng.normal(size=(4, 200)), rng.random((4, 200)) < 0.02
    assert Diagnostics.of(np.array([logliks, rare]), names).converged
    stuck = Diagnostics.of(np.array([logliks, rare ^ (np.arange(4) == 0)[:, None]]), names)
    assert str(stuck).startswith("Not converged")
    assert "'q1 needs add'" in str(stuck)


def test_what_a_matrix_cannot_show_is_said():
    chances = pd.DataFrame({"a": [1, 1, 1, 0.6], "b": [1, 1, 1, 0.7], "c": [1, 0, 0, 0.4]})
    found = {f.kind.name: f.subject for f in q_findings.attributes(chances)}
    assert found == {"thin attribute": ("c",), "twin attributes": ("a", "b")}
    assert q_findings.entries(chances).level == "caution"
    effects = pd.DataFrame({"a": [0.5, -0.4, 0.02]}, ["good", "backward", "weak"])
    assert [f.subject[0] for f in q_findings.items(effects, 500)] == [
        "backward",
        "backward",
        "weak",
    ]


def test_each_way_to_fix_entries():
    mask = pd.DataFrame(False, THREE.index, THREE.columns)
    mask.loc["item1"] = mask.loc["item7", "b"] = True
    for fixed in (["ITEM1", ("item7", "b")], {"item1": list("abc"), "item7": "b"}, mask[::-1]):
        pd.testing.assert_frame_equal(read_fixed(fixed, THREE), mask)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"attributes": 0}, "attributes must be a whole number"),
        ({"attributes": "three"}, "attributes must be a whole number"),
        ({"attributes": []}, "no number of attributes"),
        ({"attributes": range(1, 10**12)}, "11 attributes, and the limit is 10"),
        ({"attributes": 2, "q_matrix": THREE}, "has 3 attributes"),
        ({"attributes": 2, "fixed": ["item1"]}, "needs `q_matrix`"),
        ({"q_matrix": THREE, "fixed": ["item11"]}, "'item11'"),
        ({"q_matrix": THREE, "fixed": [("item1", "z")]}, "attribute 'z', which the Q-matrix"),
        ({"q_matrix": THREE, "fixed": THREE * 2}, "only True"),
        ({"q_matrix": THREE, "trust": 0.4}, "above 0.5"),
        ({"attributes": 2, "effort": 0}, "effort must be"),
        ({"attributes": 2, "n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(pb.InputError, match=cause):
        pb.learn_q_matrix(dina(THREE, 50, np.random.default_rng(1))[0], **arguments)
