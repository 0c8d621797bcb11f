import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import polybayes as pb
from tests.variants import STATES, log_joint, logliks, model_of, simulate


def test_tables_keep_the_users_names_and_codes(result):
    table = result.item_probabilities()
    assert table.index.names == ["item", "group", "category"]
    assert list(table.columns[:4]) == ["estimate", "sd", "lower", "upper"]
    assert table.index[:4].tolist() == [
        ("i0", "none", 1),
        ("i0", "none", 2),
        ("i0", "none", 3),
        ("i0", "add", 1),
    ]
    assert table.loc[("i0", "add", 3), "estimate"] > 0.7
    np.testing.assert_allclose(table["estimate"].groupby(["item", "group"]).sum(), 1)
    assert list(result.class_probabilities().index) == ["none", "add", "multiply", "add + multiply"]
    wide, narrow = result.prevalence(), result.prevalence(prob=0.5)
    assert ((wide["lower"] < narrow["lower"]) & (narrow["upper"] < wide["upper"])).all()


def test_classify_averages_bayes_rule_over_the_draws(result, raw):
    ranks, draws = result.responses.ranks[:20], zip(*result.parameter_draws(25), strict=True)
    wanted = np.mean(
        [softmax(log_joint(result.spec, ranks, *draw), axis=1) for draw in draws], axis=0
    )
    table = result.classify(raw[:20].iloc[:, ::-1], draws=25)
    assert list(table) == ["profile", "probability", "items_answered", "add", "multiply"]
    assert table.index.equals(raw.index[:20])
    np.testing.assert_allclose(table["probability"], wanted.max(axis=1))
    np.testing.assert_allclose(table["add"], wanted[:, 1] + wanted[:, 3])
    assert table["items_answered"].tolist() == (raw[:20] != 9).sum(axis=1).tolist()


def test_raw_answers_are_coded_exactly_once(result, raw, fitted):
    wanted = result.classify(draws=20)
    for answers in (raw, fitted[1], fitted[1].to_frame()):
        pd.testing.assert_frame_equal(result.classify(answers, draws=20), wanted)


def test_a_row_without_answers_gets_the_class_probabilities(result):
    row = result.classify(draws=10_000).iloc[5]
    assert row["items_answered"] == 0
    np.testing.assert_allclose(
        row[["add", "multiply"]].astype(float), result.prevalence()["estimate"]
    )


def test_polim_classification_gives_the_states_levels():
    model = pb.PoLIM(STATES + 1)
    responses = simulate(model, 500, strength=4)
    table = model.fit(responses, seed=0).classify()
    assert (table["state"] == responses.classes.astype(str)).mean() > 0.98
    np.testing.assert_array_equal(
        table[list(STATES)], (STATES + 1).iloc[model.spec.classes.get_indexer(table["state"])]
    )


def test_patterns_with_counts_equal_the_expanded_data():
    model = model_of("polim")
    expanded = simulate(model, 500)
    counted = expanded.to_frame().value_counts().reset_index()
    a = model.fit(expanded, seed=0)
    b = model.fit(pb.read_responses(counted, count="count", verbose=False), seed=0)
    assert (b.loglik, b.bic) == pytest.approx((a.loglik, a.bic))
    pd.testing.assert_frame_equal(a.class_probabilities(), b.class_probabilities(), atol=1e-5)


def test_standard_errors_equal_those_from_numerical_scores():
    model = model_of("saturated")
    frame = simulate(model, 800, strength=1.2).to_frame()
    estimate = model.fit(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05), seed=0)
    spec, ranks = estimate.spec, estimate.responses.ranks
    centre, first = np.r_[estimate.class_probs, estimate.item_probs], [0] * 4
    first += [
        4 + np.flatnonzero(np.nonzero(spec.is_cell)[0] == row)[0]
        for row in np.nonzero(spec.is_cell)[0]
    ]
    table = pd.concat([estimate.class_probabilities(), estimate.item_probabilities()])
    free = [i for i, f in enumerate(first) if i != f]
    assert (table["note"] == "").all()
    steps = 1e-6 * (np.eye(len(centre))[free] - np.eye(len(centre))[np.array(first)[free]])
    scores = np.array(
        [
            np.subtract(*(logliks(spec, ranks, p[:4], p[4:]) for p in (centre + h, centre - h)))
            / 2e-6
            for h in steps
        ]
    )
    np.testing.assert_allclose(
        table["sd"].iloc[free], np.sqrt(np.diag(np.linalg.inv(scores @ scores.T))), rtol=1e-4
    )


def test_the_bootstrap_agrees_with_the_information_and_repeats(estimate):
    one, two = (estimate.bootstrap(100, seed=1, n_jobs=n).prevalence() for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    np.testing.assert_allclose(one["sd"], estimate.prevalence()["sd"], rtol=0.3)
    assert estimate._fit.replicates is None


def test_simulated_data_follow_the_result(estimate):
    simulated = estimate.simulate(50_000, seed=0)
    assert simulated.categories == estimate.responses.categories
    masters = estimate.model.profiles["add"].loc[simulated.classes].to_numpy() == 1
    top = (simulated.to_frame()["i0__reversed"][masters] == 3).mean()
    assert top == pytest.approx(
        estimate.item_probabilities().loc[("i0", "add", 3), "estimate"], abs=0.01
    )


def test_a_model_prints_its_priors():
    text = repr(model_of("acdm-monotone", prior=pb.Prior(classes=0.5, tilt=3, shares=(2, 5))))
    assert all(part in text for part in ("Dirichlet(0.5)", "plus 3", "Beta(2, 5)"))
    assert "LogNormal(0, 1)" in repr(model_of("polim"))
    assert "<script>" not in pb.GPDM(pd.DataFrame({"<script>": 1}, ["x"]))._repr_html_()


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"classes": -1}, "positive"),
        ({"classes": [1, 2]}, "has 5 classes"),
        ({"items": {"z": 1}}, "'z'"),
        ({"items": {"a": [1, 2]}}, "3 groups and 3 categories"),
        ({"shares": 1}, "pair"),
        ({"tilt": -1}, "tilt"),
    ],
)
def test_a_bad_prior_is_named(prior, message):
    with pytest.raises(pb.InputError, match=message):
        model_of("polim", prior=pb.Prior(**prior)).simulate(1)
