import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.gpdm.effects import effects_of
from tests.gpdm.designs import ENDS, LINKS, OWN_LINKS, Q, simulated, table_of


def named(label, separator):
    return set(label.split(separator)) - {"none", "baseline"}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.permutations("abcd"),
    st.sets(st.sampled_from([(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)])),
    st.sampled_from(list(LINKS)),
    st.integers(0, 1000),
)
def test_effects_solve_the_design_matrix_under_any_hierarchy(order, pairs, link, seed):
    q_matrix = pd.DataFrame([[1, 1, 1, 1], [1, 0, 1, 1]], ["x", "y"], list("abcd"))
    hierarchy = [(order[first], order[then]) for first, then in sorted(pairs)]
    model = pb.GPDM(q_matrix, hierarchy=hierarchy, categories=[0, 1, 2])
    cells = model.simulate(1, seed=seed).item_probs
    quantity, index, _ = effects_of(model, link)
    effects = pd.Series(quantity(None, cells.to_numpy()[None])[0], index)
    for item in "xy":
        beta = effects.xs(item).unstack("category")
        table = cells.xs(item).unstack("category")[[1, 2]]
        design = [[named(e, " × ") <= named(g, " + ") for e in beta.index] for g in table.index]
        assert len(beta) == len(table)
        np.testing.assert_allclose(design @ beta.to_numpy(), LINKS[link][0](table), atol=1e-9)


@pytest.mark.parametrize("hierarchy", [None, ("c", "a")])
@pytest.mark.parametrize("form", OWN_LINKS)
def test_an_additive_item_is_its_main_effects(fitted, form, hierarchy):
    fit = fitted(form, hierarchy)
    beta = fit.item_effects().xs("i12")["estimate"].unstack("category")
    assert set(beta.index) == {"baseline", "a", "b", "c"}
    table = table_of(fit, "i12")[[1, 2]]
    design = [[named(e, " × ") <= named(g, " + ") for e in beta.index] for g in table.index]
    np.testing.assert_allclose(LINKS[OWN_LINKS[form]][1](design @ beta.to_numpy()), table)
    other = fit.item_effects("log" if form == "acdm" else "identity").xs("i12")
    assert len(other) == table.size


@pytest.mark.parametrize(("form", "effect"), [("dina", "a × b"), ("dino", "a or b")])
def test_guessing_slip_and_effects_of_the_two_group_forms(fitted, form, effect):
    fit = fitted(form)
    found, beta = fit.guessing_and_slip().xs("i9"), fit.item_effects().xs("i9")
    guessing, slip = (found.xs(name, level="parameter") for name in ("guessing", "slip"))
    assert (np.abs(guessing["estimate"] - ENDS[3][0]) < 3 * guessing["sd"]).all()
    assert (np.abs(1 - slip["estimate"] - ENDS[3][1]) < 3 * slip["sd"]).all()
    gain = 1 - slip["estimate"] - guessing["estimate"]
    np.testing.assert_allclose(beta.xs(effect, level="effect")["estimate"], gain)
    cumulative = fit.guessing_and_slip(cumulative=True).xs("i9")["estimate"]
    assert cumulative[1, "slip"] == pytest.approx(table_of(fit, "i9").iloc[1, 0])
    pd.testing.assert_frame_equal(fit.reduced_effects(form), fit.item_effects(), atol=1e-6)


@pytest.mark.parametrize("form", ["dina", "dino"])
def test_reduced_effects_are_equation_13(fitted, form):
    fit = fitted()
    table = table_of(fit, "i12")  # needs every attribute, so its groups are the profiles
    sizes = np.concatenate([p for _, p in fit._fit.pattern_posteriors(fit.responses)])
    weights = np.diag(fit.responses.patterns.counts @ sizes)
    has = fit.model.profiles.loc[table.index]
    design = np.column_stack([np.ones(8), has.all(axis=1) if form == "dina" else has.any(axis=1)])
    beta = np.linalg.solve(design.T @ weights @ design, design.T @ weights @ table.to_numpy())
    found = fit.reduced_effects(form).xs("i12")["estimate"]
    np.testing.assert_allclose(found, beta[:, 1:].T.ravel(), atol=1e-5)


def test_posterior_and_delta_method_agree_on_a_large_sample(fitted, posterior):
    for table in (
        lambda result: result.item_effects(),
        lambda result: result.item_effects("logit"),
        lambda result: result.guessing_and_slip(),
        lambda result: result.reduced_effects("dino"),
    ):
        ours, theirs = table(posterior), table(fitted())
        assert ((ours["estimate"] - theirs["estimate"]).abs() / ours["sd"]).mean() < 0.25
        assert (ours["sd"] / theirs["sd"]).median() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("link", LINKS)
def test_a_boundary_marks_only_the_effects_that_involve_it(link):
    model, truth, answers = simulated("saturated", 2000, 5)
    answers.loc[truth.classes.isin(["a + b", "a + b + c"]), "i13"] = 1
    answers.loc[answers[["i0", "i1", "i3", "i4", "i6", "i7"]].sum(axis=1) > 6, "i13"] = 1
    effects = model.fit(answers, seed=1, starts=1).item_effects(link).xs("i13").xs(1)
    assert effects["note"].tolist() == ["", "", "", "boundary"]
    assert effects["sd"].isna().tolist() == [False, False, False, True]
    assert np.isfinite(effects["estimate"]).all()


def test_bad_arguments(fitted):
    with pytest.raises(pb.InputError, match="link must be one of"):
        fitted().item_effects("probit")
    with pytest.raises(pb.InputError, match="form must be one of"):
        fitted().reduced_effects("acdm")
    with pytest.raises(pb.InputError, match="prob must lie"):
        fitted().guessing_and_slip(95)


@pytest.mark.filterwarnings("ignore:Not converged")
def test_a_planted_violation_comes_first():
    model, truth, answers = simulated("saturated", 3000, 6)
    answers.loc[truth.classes.isin(["a", "a + c"]), "i9"] = 0
    fit = model.fit(answers, seed=1, starts=1).bootstrap(30, seed=1)
    posterior = model.sample(answers, seed=1, chains=2, draws=200)
    table = table_of(fit, "i9")
    for result in (fit, posterior):
        first = result.monotonicity_violations().iloc[0]
        assert first.iloc[:4].tolist() == ["i9", 1, "none", "a"]
        assert first["drop"] == pytest.approx(table.loc["a", 0] - table.loc["none", 0], abs=0.02)
        assert first["lower"] > 0.1
    assert first["probability"] == 1


def test_violations_are_all_the_drops_between_neighbouring_groups():
    model, _, answers = simulated("saturated", 250, 7)
    fit, expected = model.fit(answers, seed=1, starts=1), set()
    for item in Q.index:
        table = table_of(fit, item)
        for low, high in pd.MultiIndex.from_product([table.index] * 2):
            below, above = named(low, " + "), named(high, " + ")
            if below < above and len(above - below) == 1:
                drops = (table.loc[low] - table.loc[high])[::-1].cumsum()
                expected |= {(item, c, low, high) for c in drops.index[drops > 1e-6]}
    assert len(expected) > 3
    assert set(map(tuple, fit.monotonicity_violations().iloc[:, :4].to_numpy())) == expected
