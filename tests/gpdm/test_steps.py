"""The sequential model, against its steps as binary items with the untried ones missing."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from tests.gpdm.designs import CATEGORIES, Q
from tests.variants import clear_tables

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")

# Each item's last step needs the item's attributes, and its earlier ones the next item's.
STEPS = pd.concat(
    {
        item: Q.iloc[[(j + 1) % len(Q)] * (len(CATEGORIES[item]) - 2) + [j]].set_axis(
            CATEGORIES[item][1:]
        )
        for j, item in enumerate(Q.index)
    },
    names=["item", "step"],
)


@pytest.fixture(scope="module")
def answers():
    """Simulated step by step without the sequential model: the items, and the steps tried."""
    binary = pb.GPDM(STEPS.set_axis([f"{item}, step {step}" for item, step in STEPS.index]))
    truth = {"class_probs": np.full(8, 1 / 8), "item_probs": clear_tables(binary.spec, 1.7)}
    passed = binary.simulate(2500, seed=1, **truth).to_frame().T.set_axis(STEPS.index)
    reached = passed.groupby("item").cumprod()
    tried = reached.groupby("item").shift(fill_value=1) == 1
    items = reached.groupby("item", sort=False).sum().T
    gaps = np.random.default_rng(1).random(items.shape) < 0.1
    tried &= ~pd.DataFrame(gaps.T, items.columns).reindex(STEPS.index, level="item")
    return items.mask(gaps), passed.where(tried).set_axis(binary.items).T


@pytest.mark.parametrize(
    ("form", "monotone"), [("saturated", False), ("dina", False), ("acdm", False), ("llm", True)]
)
def test_the_fit_is_that_of_the_steps_tried(answers, form, monotone):
    model = pb.GPDM(STEPS, form, sequential=True, monotone=monotone)
    settings = {"starts": 1, "tolerance": 1e-8}
    fit, binary = model.fit(answers[0], **settings), model.as_steps().fit(answers[1], **settings)
    assert (fit.loglik, fit.n_parameters) == pytest.approx((binary.loglik, binary.n_parameters))
    pairs = [
        (fit.step_probabilities(), binary.item_probabilities().xs(1, level="category")),
        (fit.item_effects(), binary.item_effects()),
        (fit.guessing_and_slip(), binary.guessing_and_slip()),
        (fit.prevalence(), binary.prevalence()),
    ]
    for ours, theirs in pairs:
        assert ours["sd"].notna().mean() > 0.8
        np.testing.assert_allclose(ours["estimate"], theirs["estimate"], atol=2e-3)
        np.testing.assert_allclose(np.nanmedian(ours["sd"] / theirs["sd"].to_numpy()), 1, atol=0.01)
    assert fit.item_effects().index.names == ["item", "step", "effect"]
    assert fit.identifiability().rank == fit.n_parameters


def test_a_true_model_is_fine_and_keeps_its_forms_when_saved(answers, tmp_path):
    forms = {"i9": ["saturated", "acdm"], ("i10", 3): "A-CDM"}
    fit = pb.GPDM(STEPS, forms, sequential=True).fit(answers[0], seed=1)
    assert fit.n_parameters == pb.GPDM(STEPS, sequential=True).spec.n_parameters - 2
    assert (fit.verdict().level, fit.fit_indices()["p"] > 0.01) == ("fine", True)
    loaded = pb.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.step_probabilities(), fit.step_probabilities())
    assert "The steps as numbers" in loaded.report(tmp_path / "fit.html").read_text()
    assert "Ma, W., & de la Torre" in fit.methods()


def test_a_q_matrix_by_item_gives_every_step_its_q_vector(answers):
    fit = pb.GPDM(Q, sequential=True).fit(answers[0], starts=1)
    plain = pb.GPDM(Q).fit(answers[0], starts=1)  # saturated steps span the saturated table
    assert (fit.loglik, fit.n_parameters) == pytest.approx((plain.loglik, plain.n_parameters))
    reduced = fit.model.replace(form="dina").fit(answers[0], starts=1)
    assert pb.likelihood_ratio_test(reduced, fit).df == fit.n_parameters - reduced.n_parameters


def test_steps_are_read_from_columns_in_any_order(tmp_path):
    shuffled = STEPS.sample(frac=1, random_state=1).rename_axis(["Item", "Cat"])
    shuffled.reset_index()[["Item", *STEPS, "Cat"]].to_csv(tmp_path / "q.csv", index=False)
    pd.testing.assert_frame_equal(
        pb.read_q_matrix(tmp_path / "q.csv").sort_index(), STEPS.sort_index()
    )


def test_what_does_not_fit_is_refused_by_name(answers):
    with pytest.raises(pb.InputError, match="sequential=True"):
        pb.GPDM(STEPS)
    with pytest.raises(
        pb.InputError, match=r"2 rows for item 'i2', but its categories \(.*\) make 3"
    ):
        pb.GPDM(STEPS.drop(("i2", 3)), sequential=True).fit(answers[0])
    with pytest.raises(pb.InputError, match="number the steps of item 'i2'"):
        pb.GPDM(STEPS.drop(("i2", 2)), sequential=True)
    with pytest.raises(pb.InputError, match="steps from 1, but row 1 has no such number"):
        pb.read_q_matrix(STEPS.reset_index().assign(step=lambda q: q["step"].mask(q.index == 0)))
    with pytest.raises(pb.InputError, match="step 2 of item 'i1' no attribute"):
        pb.GPDM(STEPS.mul(STEPS.index != ("i1", 2), axis=0), sequential=True)
    with pytest.raises(pb.InputError, match="gives item 'i0' 2 steps, but it has 1"):
        pb.GPDM(STEPS, {"i0": ["dina", "dina"]}, sequential=True).fit(answers[0])
    fit = pb.GPDM(STEPS, sequential=True).fit(answers[0], starts=1)
    for method in (fit.select_forms, fit.adjust_q_matrix):
        with pytest.raises(pb.InputError, match="steps"):
            method()


def test_graded20_has_gdinas_maximum(data):
    model = pb.GPDM(data / "graded20/q_by_step.csv", sequential=True)
    fit = model.fit(data / "graded20/responses.csv", seed=1)
    assert (round(fit.loglik, 2), fit.n_parameters) == (-24887.85, 121)
