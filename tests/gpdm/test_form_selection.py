import numpy as np
import pandas as pd
import pytest

import polybayes as pb

TABLES = {  # P(right) for none, the first, the second and both of two attributes
    "dina": [0.15, 0.15, 0.15, 0.9],
    "dino": [0.1, 0.85, 0.85, 0.85],
    "acdm": [0.05, 0.2, 0.55, 0.7],
    "saturated": [0.1, 0.85, 0.5, 0.6],
}
FORMS = list(TABLES) * 2


def simulated(n, seed):
    pairs = np.resize(1 - np.eye(3, dtype=int), (len(FORMS), 3))
    model = pb.GPDM(np.vstack([pairs, np.tile(np.eye(3, dtype=int), (3, 1))]))
    right = [TABLES[form] for form in FORMS] + [[0.15, 0.85]] * 9
    tables = [np.column_stack([1 - np.array(p), p]) for p in right]
    return model, model.simulate(n, class_probs=np.full(8, 1 / 8), item_probs=tables, seed=seed)


def test_the_true_forms_are_chosen_and_their_model_is_better():
    model, responses = simulated(3000, 1)
    fit = model.fit(responses, starts=1)
    selection = fit.select_forms()
    assert selection.table["form"].tolist() == FORMS + ["saturated"] * 9
    assert selection.model.fit(responses, starts=1).bic < fit.bic - 30
    # Holding the rest of the model gives nearly the ratio of whole refits, and never less.
    refit = model.replace(form={"item1": "dina"}).fit(responses, starts=1)
    held = selection.candidates.loc[("item1", "dina"), "statistic"]
    assert 0.99 < held / (2 * (fit.loglik - refit.loglik)) < 1.3


def test_a_reduced_fit_with_missing_answers_and_a_hierarchy_can_be_widened():
    model, responses = simulated(3000, 2)
    frame = responses.to_frame().mask(np.random.default_rng(1).random((3000, 17)) < 0.2)
    chosen = model.replace(form="dina").fit(frame, starts=1).select_forms().table["form"]
    assert chosen[["item1", "item2", "item4"]].tolist() == ["dina", "dino", "saturated"]
    ordered = model.replace(hierarchy=[("A2", "A3")]).fit(frame, starts=1).select_forms()
    # Three groups leave the additive forms nothing to save.
    assert ordered.candidates.loc["item1", "df"].tolist() == [0, 1, 1, 0, 0, 0]
    assert ordered.model.hierarchy == [("A2", "A3")]


def test_items_of_one_attribute_have_nothing_to_choose():
    q_matrix = pd.DataFrame({"a": [1] * 4})
    fit = pb.GPDM(q_matrix).fit(pb.GPDM(q_matrix).simulate(200, seed=1), starts=1)
    assert set(fit.select_forms().table["form"]) == {"saturated"}


@pytest.mark.study
def test_how_often_the_true_form_is_chosen():
    right = []
    for seed in range(50):
        model, responses = simulated(2000, seed)
        right.append(model.fit(responses, starts=1).select_forms().table["form"][:8] == FORMS)
    print(f"\n{pd.Series(np.mean(right, axis=0)).groupby(FORMS).mean()}")
    assert np.mean(right) >= 0.85
