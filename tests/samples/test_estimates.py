"""Groups, regressions and designs by EM, against plain NumPy and the truth."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import softmax

import polybayes as pb
from tests.samples.surveys import ATTRIBUTES, likelihoods, plain_em, q_matrix, read, survey

Q = q_matrix()
ONCE = {"starts": 1, "seed": 1}


def fit(responses, population=None, **options):
    return pb.GPDM(Q, population=population, **options).fit(responses, **ONCE)


def test_weighted_groups_reach_the_maximum_of_plain_em(frame):
    weights, sex = frame["w"].to_numpy() / frame["w"].mean(), frame["female"].to_numpy()
    expected, _, loglik = plain_em(frame[Q.index].to_numpy(float), Q, weights, sex)
    result = fit(read(frame, weights="w"), pb.Groups("female"))
    table = result.prevalence(by="female")
    assert table.index.tolist() == [(sex, name) for sex in (0, 1) for name in ATTRIBUTES]
    np.testing.assert_allclose(table["estimate"], expected.ravel(), atol=5e-4)
    assert result.loglik == pytest.approx(loglik, abs=0.005)
    assert result.log_likelihood() @ weights == pytest.approx(result.loglik)
    whole = np.bincount(sex, weights) @ expected / len(sex)
    np.testing.assert_allclose(result.prevalence()["estimate"], whole, atol=5e-4)
    gaps = result.contrasts("female", reference=1)["estimate"]
    np.testing.assert_allclose(gaps, expected[0] - expected[1], atol=5e-4)


def test_the_jackknife_is_that_of_refits_and_the_sandwich_is_near_it():
    frame = survey(3, schools=16, pupils=80)
    answers, weights = frame[Q.index].to_numpy(float), frame["w"].to_numpy()
    nobody = np.zeros(len(frame), int)
    whole, end, _ = plain_em(answers, Q, weights, nobody, iterations=200)
    factors = (np.where(frame["zone"] == zone, 2 * frame["half"], 1) for zone in range(8))
    refits = np.vstack([plain_em(answers, Q, weights * f, nobody, end, 100)[0] for f in factors])
    expected = np.sqrt(((refits - whole) ** 2).sum(axis=0))
    jackknife = fit(read(frame, weights="w", jackknife=("zone", "half")))
    np.testing.assert_allclose(jackknife.prevalence()["sd"], expected, rtol=0.01)
    sandwich = fit(read(frame, weights="w", clusters="school", strata="zone"))
    np.testing.assert_allclose(sandwich.prevalence()["sd"], expected, rtol=0.15)


def test_copies_within_a_cluster_add_no_information(frame):
    once = frame.assign(person=frame.index)
    single, triple = (fit(read(pd.concat([once] * n), clusters="person")) for n in (1, 3))
    pd.testing.assert_frame_equal(single.prevalence(), triple.prevalence(), rtol=0.002)
    np.testing.assert_allclose(single.prevalence()["sd"], fit(read(frame)).prevalence()["sd"], 0.2)
    assert triple.effective_parameters == pytest.approx(3 * single.effective_parameters, rel=0.01)


@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(st.floats(-9, 9))
def test_rescaling_the_weights_changes_nothing(frame, regression, power):
    scaled = read(frame.assign(w=frame["w"] * 10**power), weights="w", clusters="school")
    other = regression.model.fit(scaled, **ONCE)
    pd.testing.assert_frame_equal(other.coefficients(), regression.coefficients())
    assert (other.bic, other.fingerprint) == (regression.bic, regression.fingerprint)


def test_a_regression_is_the_maximum_that_an_optimiser_finds(frame, regression):
    given, mastery = likelihoods(regression, frame), regression.model.profiles.to_numpy()
    z = np.column_stack(
        [frame["female"], (frame["ses"] - frame["ses"].mean()) / frame["ses"].std()]
    )

    def loss(x):
        logits = np.r_[0, x[:7]] + z @ (mastery @ x[7:].reshape(3, 2)).T
        return -regression.responses.weights @ np.log((softmax(logits, 1) * given).sum(axis=1))

    best = minimize(loss, np.zeros(13))
    assert regression.loglik == pytest.approx(-best.fun, abs=1e-3)
    np.testing.assert_allclose(regression.coefficients()["estimate"], best.x[7:], atol=0.005)


def test_the_bootstrap_of_clusters_agrees_with_the_sandwich(regression):
    resampled = regression.bootstrap(40, seed=1, n_jobs=1)
    for table in (lambda r: r.prevalence(), lambda r: r.contrasts("female")):
        assert (table(resampled)["sd"] / table(regression)["sd"]).between(0.7, 1.4).all()


def test_equal_answers_get_equal_feedback_unless_the_background_is_asked_for(frame, by_sex):
    twins = frame.iloc[[5, 5]].assign(female=[0, 1]).reset_index(drop=True)
    for table in (by_sex.classify(twins), by_sex.feedback(twins)):
        assert len(table.drop_duplicates()) == 1
    shares = by_sex.class_probabilities(by="female")["estimate"].to_numpy().reshape(2, 8)
    joint = likelihoods(by_sex, twins) * shares
    expected = joint / joint.sum(axis=1, keepdims=True) @ by_sex.model.profiles.to_numpy()
    np.testing.assert_allclose(by_sex.classify(twins, use_background=True)[ATTRIBUTES], expected)
    np.testing.assert_allclose(by_sex.log_likelihood(twins), np.log(joint.sum(axis=1)))
    assert len(by_sex.classify(twins[Q.index])) == 2
    with pytest.raises(pb.InputError, match="group 2, which the fit never saw"):
        by_sex.log_likelihood(twins.assign(female=2))


def test_small_groups_are_pooled_and_the_whole_keeps_its_error():
    """The groups are alike, so all that their own estimates show is noise."""
    frame = survey(4, schools=900, pupils=1, informative=False).assign(room=np.arange(900) % 60)
    pooled, apart = (fit(frame[[*Q.index, "room"]], pb.Groups("room", p)) for p in (True, False))
    noise = [
        r.prevalence(by="room")["estimate"].groupby("attribute").std() for r in (pooled, apart)
    ]
    assert (noise[0] < noise[1] / 3).all()
    assert pooled.prevalence(by="room")["sd"].between(0.02, 0.12).all()
    np.testing.assert_allclose(pooled.prevalence()["sd"], fit(read(frame)).prevalence()["sd"], 0.15)
    assert pooled.effective_parameters < pooled.n_parameters / 2


def test_a_polim_regression_on_one_factor_is_its_groups():
    states, answers = pb.simulate_polim(1200, 6, 4, 3, seed=1)
    above = answers.classes.cat.codes.to_numpy() + np.random.default_rng(1).normal(size=1200) * 4
    data = answers.to_frame().assign(arm=np.where(above > 1.5, "new", "old"))
    groups, regression = (
        pb.PoLIM(states, population=kind("arm")).fit(data, **ONCE)
        for kind in (pb.Groups, pb.Regression)
    )
    assert groups.loglik == pytest.approx(regression.loglik, abs=0.01)
    pd.testing.assert_frame_equal(groups.contrasts(), regression.contrasts(), atol=1e-3)
    logs = np.log(groups.prevalence(by="arm")["estimate"].to_numpy().reshape(2, -1))
    odds_ratios = np.diff(logs - logs[:, :1], axis=0)[0, 1:]
    table = regression.coefficients()
    assert table["note"].tolist() == ["", "", "", "not identified", ""]  # the structure is graded
    known = table["note"] == ""
    np.testing.assert_allclose(table["estimate"][known], odds_ratios[known], atol=0.001)


def test_groups_are_tested_against_one_population(frame, by_sex):
    test = pb.likelihood_ratio_test(fit(read(frame)), by_sex)
    assert (test.df, test.method) == (7, "chi-square")


def test_groups_that_took_different_items_are_no_misfit():
    frame = survey(5, schools=3000, pupils=1, informative=False)
    frame["grade"] = (frame["ses"] > 0).astype(int)
    frame.loc[frame["grade"] == 0, ["i9", "i10", "i11"]] = np.nan
    result = fit(read(frame, background="grade"), pb.Groups("grade"))
    assert not result.predictive_checks(replications=60).categories["misfit"].any()
    with pytest.raises(pb.InputError, match="answered different items"):
        result.residuals()


def test_the_checks_are_weighted_and_allow_for_clusters(frame):
    copies = pd.concat([frame.assign(person=frame.index)] * 6)
    naive, aware = fit(read(copies, weights="w")), fit(read(copies, weights="w", clusters="person"))
    assert naive.residuals().rejected
    assert not aware.residuals().rejected
    checks = aware.predictive_checks(replications=40)
    assert not checks.pairs["misfit"].any()
    share = np.average(frame["i0"], weights=frame["w"])
    assert checks.categories.loc[("i0", 1), "observed"] == pytest.approx(share)


@pytest.mark.parametrize(
    ("change", "population", "cause"),
    [
        ({"ses": lambda f: f["ses"].mask(f.index == 2)}, pb.Regression("ses"), r"'ses' .*\(row 3"),
        ({"ses": lambda f: 1 - f["female"]}, pb.Regression("female + ses"), "collinear: 'ses'"),
        ({}, pb.Regression("log(ses)"), "undefined"),
        ({}, pb.Groups("books"), "needs the background variable 'books'"),
        ({}, pb.Groups("ses"), "limit is 200"),
        ({"female": 1}, pb.Groups("female"), "one value throughout"),
        ({"w": lambda f: f["w"] * f["female"]}, pb.Groups("female"), "Group '0' .* is empty"),
        ({"female": lambda f: f["school"] == 0}, pb.Groups("female"), "in a single cluster"),
    ],
)
def test_a_bad_background_is_refused_by_its_cause(frame, change, population, cause):
    with pytest.raises(pb.InputError, match=cause):
        fit(read(frame.assign(**change), weights="w", clusters="school"), population)


UNWEIGHTED = [pb.monotonicity, pb.scalability, pb.select_scales, pb.reliability, pb.item_ordering]
UNWEIGHTED += [pb.local_dependence, pb.analyse_scales, pb.extract_structure, pb.learn_structure]
UNWEIGHTED += [pb.learn_q_matrix]


def test_what_cannot_honour_a_design_or_groups_says_so(frame, clustered, regression, posterior):
    plain, model = fit(clustered), pb.GPDM(Q)
    for call in (
        lambda: model.to_pymc(clustered),
        lambda: model.sample(clustered, sampler="nuts"),
        lambda: pb.likelihood_ratio_test(plain, regression),
        *(plain.adjust_q_matrix, plain.select_forms, plain.fit_indices, plain.item_fit),
        *(partial(analysis, clustered) for analysis in UNWEIGHTED),
        posterior.loo,
    ):
        with pytest.raises(pb.InputError, match="cannot honour a sampling design"):
            call()
    with pytest.raises(pb.InputError, match="does not take the population"):
        regression.model.to_pymc(read(frame))
    with pytest.raises(pb.InputError, match=r"pb.Groups\('female'\)"):
        plain.prevalence(by="female")
    with pytest.raises(pb.InputError, match="sampling design"):
        pb.compare({"weighted": plain, "not": fit(read(frame))})


@pytest.fixture(scope="module")
def timss(data):
    design = {"weights": "TOTWGT", "jackknife": ("JKCZONE", "JKCREP")}
    q, frame = data / "timss11/q_matrix.csv", pd.read_csv(data / "timss11/responses.csv")
    common = {"items": list(frame)[6:], "background": "female", "verbose": False}
    return q, pb.read_responses(frame, **common), pb.read_responses(frame, **common, **design)


def test_timss_by_sex(timss):
    """The values of plain EM, in the notes on the data."""
    result = pb.GPDM(timss[0], population=pb.Groups("female")).fit(timss[1], seed=1)
    expected = [0.5435, 0.4789, 0.5124, 0.4868, 0.4093, 0.4134]
    np.testing.assert_allclose(result.prevalence(by="female")["estimate"], expected, atol=0.001)
    assert result.loglik == pytest.approx(-63075.30, abs=0.01)


@pytest.mark.study
def test_timss_with_weights_and_jackknife(timss):
    """The jackknife's reference is plain EM here, run until its errors stop changing."""
    model, weighted = pb.GPDM(timss[0]), timss[2]
    table = model.fit(weighted, seed=1).prevalence()
    np.testing.assert_allclose(table["estimate"], [0.5263, 0.4585, 0.4741], atol=0.001)
    answers = np.where(weighted.ranks < 0, np.nan, weighted.ranks)
    q, nobody = model.q_matrix.loc[list(weighted.items)], np.zeros(len(answers), int)
    whole, end, _ = plain_em(answers, q, weighted.weights, nobody, iterations=1000)
    ends, errors = [end] * 75, {}
    for done, more in ((50, 50), (150, 100)):
        runs = [
            plain_em(answers, q, weights, nobody, start, more)
            for weights, start in zip(weighted.design.replicates.T, ends, strict=True)
        ]
        ends = [run[1] for run in runs]
        errors[done] = np.sqrt(sum((run[0][0] - whole[0]) ** 2 for run in runs))
    print(errors, table["sd"].to_numpy())
    np.testing.assert_allclose(table["sd"], errors[150], rtol=0.002)


@pytest.mark.study
def test_the_timss_posterior_has_the_jackknifes_spread(timss):
    table = pb.GPDM(timss[0]).sample(timss[2], seed=1).prevalence()
    np.testing.assert_allclose(table["sd"], [0.0205, 0.0188, 0.0181], rtol=0.2)
