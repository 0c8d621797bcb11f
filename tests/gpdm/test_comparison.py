"""Likelihood-ratio tests, and agreement between two fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polybayes as pb
from polybayes.gpdm.nesting import carry_over, why_not_nested
from tests.gpdm.designs import CATEGORIES, FORMS, Q, simulated


def model(form="saturated", q_matrix=Q, **options):
    return pb.GPDM(q_matrix, form, categories=CATEGORIES, **options)


def test_which_forms_are_nested():
    for reduced in FORMS:
        for general in FORMS:
            nested = why_not_nested(model(reduced), model(general)) is None
            assert nested == (general in (reduced, "saturated"))


def test_nesting_with_constraints_and_other_q_vectors():
    fewer = Q.copy()
    fewer.loc["i12"] = [1, 1, 0]
    chain = {"hierarchy": ("a", "b", "c")}
    for reduced, general in [
        (model(monotone=True), model()),
        (model(hierarchy=("a", "b")), model()),
        (model(**chain), model(hierarchy=("a", "b"))),
        (model("dina", **chain), model("llm", **chain)),
        (model("llm", fewer), model("llm")),
        (model({"i9": "dina"}, Q.iloc[::-1, ::-1]), model()),
    ]:
        assert why_not_nested(reduced, general) is None
        assert why_not_nested(general, reduced)
    assert "i12" in why_not_nested(model("dina", fewer), model("dina"))


def test_a_carried_over_start_has_the_same_likelihood(fitted):
    from polybayes.kernels.likelihood import log_likelihoods

    fit, general = fitted("dina", ("b", "a")), model(q_matrix=Q.iloc[::-1, ::-1])
    start = carry_over(fit.model, fit.class_probs, fit.item_probs, general)
    blocks = general.spec.blocks(fit.responses.ranks[:, ::-1])
    assert log_likelihoods(blocks, general.spec.parameters(*start)).sum() == pytest.approx(
        fit.loglik
    )


@pytest.mark.parametrize("runs", [40, pytest.param(400, marks=pytest.mark.study)])
def test_chi_square_p_values_are_uniform_under_the_reduced_model(runs):
    p_values = []
    for seed in range(runs):
        reduced, _, answers = simulated("dina", 3000, seed)
        fits = [m.fit(answers, seed=1, starts=1) for m in (reduced, model())]
        test = pb.likelihood_ratio_test(*fits)
        p_values.append(test.p_value)
    print(f"rejected {np.mean(np.array(p_values) < 0.05):.3f}")
    assert (test.method, test.df) == ("chi-square", 2 * (2 + 3 + 1 + 1 + 2) + 6 * 2)
    assert test.statistic == pytest.approx(2 * (fits[1].loglik - fits[0].loglik))
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_the_bootstrap_agrees_with_chi_square_where_both_apply():
    reduced, _, answers = simulated("dina", 2000, 1, missing=0.2)
    fits = reduced.fit(answers, seed=1, starts=1), model().fit(answers.iloc[:, ::-1], starts=1)
    test = pb.likelihood_ratio_test(*fits, method="bootstrap", replications=100, seed=1)
    assert stats.kstest(test.replicates, stats.chi2(test.df).cdf).pvalue > 0.01
    assert test.p_value == pytest.approx(pb.likelihood_ratio_test(*fits).p_value, abs=0.15)


def test_hierarchies_and_monotonicity_are_tested_by_bootstrap(fitted):
    def against_saturated(answers, n_jobs=1, **restriction):
        fits = (m.fit(answers, seed=1, starts=1) for m in (model(**restriction), model()))
        return pb.likelihood_ratio_test(*fits, replications=19, seed=1, n_jobs=n_jobs)

    ordered = fitted("saturated", ("a", "b")).responses
    true, false = (
        against_saturated(ordered, hierarchy=order) for order in (["a", "b"], ["b", "a"])
    )
    assert (true.method, false.p_value) == ("bootstrap", 0.05)
    assert true.p_value > 0.05
    assert "0 of 19 bootstrap" in repr(false)
    again = against_saturated(ordered, n_jobs=2, hierarchy=["a", "b"])
    np.testing.assert_array_equal(true.replicates, again.replicates)
    answers = simulated("dina", 600, 2)[2]
    assert against_saturated(answers, monotone=True).p_value > 0.05
    answers["i0"] = 1 - answers["i0"]
    assert against_saturated(answers, monotone=True).p_value == 0.05


@pytest.mark.study
def test_the_bootstrap_keeps_its_level_under_a_hierarchy():
    p_values = []
    for seed in range(100):
        reduced, _, answers = simulated("saturated", 1000, seed, ("a", "b"))
        fits = (m.fit(answers, seed=seed, starts=2) for m in (reduced, model()))
        p_values.append(pb.likelihood_ratio_test(*fits, replications=19, seed=seed).p_value)
    rejected = np.sum(np.array(p_values) <= 0.05)
    print(f"rejected {rejected} of 100, mean p {np.mean(p_values):.3f}")
    assert stats.binomtest(rejected, 100, 0.05, "greater").pvalue > 0.05
    assert np.mean(p_values) == pytest.approx(0.525, abs=0.09)


def test_refusals_of_the_likelihood_ratio_test(fitted, posterior):
    general = fitted()
    dina, acdm = (model(form).fit(general.responses, starts=1) for form in ("dina", "acdm"))
    monotone = model(monotone=True).fit(general.responses, starts=1)
    for fits, options, message in [
        ((general, dina), {}, "give the reduced model first"),
        ((general, general), {}, "the same model"),
        ((dina, acdm), {}, "not nested.*'i9'"),
        ((fitted("dina"), general), {}, "different data"),
        ((dina, posterior), {}, "use compare"),
        ((monotone, general), {"method": "chi-square"}, "only the bootstrap"),
        ((monotone, general), {"replications": 10}, "at least 19"),
    ]:
        with pytest.raises(pb.InputError, match=message):
            pb.likelihood_ratio_test(*fits, **options)


def test_agreement_with_dichotomised_items_in_another_order():
    _, _, answers = simulated("saturated", 1000, 1)
    answers.index = pd.Index([f"p{i}" for i in answers.index], name="id")
    gpdm = model().fit(answers, seed=1, starts=1)
    shuffled = gpdm.responses.dichotomize().take(np.random.default_rng(1).permutation(1000))
    gdina = pb.GPDM(Q.iloc[:, ::-1]).fit(shuffled, seed=1, starts=1)
    found = pb.agreement(gpdm, gdina)
    one, other = (
        fit.model.profiles.loc[fit.classify().loc[answers.index, "profile"], list("abc")].to_numpy()
        for fit in (gpdm, gdina)
    )
    assert found.identical_profiles == pytest.approx((one == other).all(axis=1).mean())
    assert 0.6 < found.identical_profiles < 0.95
    (d, c), (b, a) = pd.crosstab(one[:, 0], other[:, 0]).to_numpy()
    kappa = 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d))
    assert found.attributes.loc["a", "kappa"] == pytest.approx(kappa)


def test_agreement_needs_the_same_people(fitted, posterior):
    fit = fitted()
    assert pb.agreement(fit, fit).attributes["kappa"].tolist() == [1, 1, 1]
    assert pb.agreement(fit, posterior).identical_profiles > 0.97
    cuts = [pb.GPDM(Q).fit(fit.responses.dichotomize(at), starts=1) for at in (1, None)]
    assert pb.agreement(*cuts).identical_profiles > 0.5
    with pytest.raises(pb.InputError, match="different answers"):
        pb.agreement(fit, fitted("dina"))
    with pytest.raises(pb.InputError, match="not of the same respondents"):
        pb.agreement(fit, model().fit(fit.responses.take(slice(500)), starts=1))
    with pytest.raises(pb.InputError, match="different attributes"):
        pb.agreement(fit, model(q_matrix=Q.add_prefix("x")).fit(fit.responses, starts=1))
