import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import polybayes as pb


@pytest.fixture(scope="module")
def polim():
    states, responses = pb.simulate_polim(1500, 15, 8, 3, accuracy=0.7, seed=1)
    return pb.PoLIM(states).fit(responses, seed=1)


@pytest.fixture(scope="module")
def gpdm():
    model = pb.GPDM(np.tile([[1, 0], [0, 1], [1, 1]], (4, 1)), "dina")
    tables = [[[0.85, 0.15], [0.1, 0.9]]] * 12
    responses = model.simulate(1500, class_probs=[0.25] * 4, item_probs=tables, seed=1)
    return model.fit(responses, seed=1)


@pytest.fixture(params=["polim", "gpdm"])
def fit(request):
    return request.getfixturevalue(request.param)


def with_gaps(fit, n):
    answers = fit.simulate(n, seed=2).to_frame()
    return answers.mask(np.random.default_rng(3).random(answers.shape) < 0.2)


def test_gains_are_the_expected_fall_in_entropy(fit):
    assessment, spec = fit.adaptive(1), fit.spec
    for _ in range(3):
        before, expected = assessment.probabilities.to_numpy(), {}
        for name, table in zip(spec.names, spec.to_table(fit.item_probs)[spec.rows], strict=True):
            joint = before[:, None] * table
            expected[name] = entropy(before, base=2) - joint.sum(axis=0) @ entropy(joint, base=2)
        gains = assessment.gains
        assert np.allclose(gains, pd.Series(expected)[gains.index])
        assert assessment.next_item() == max(gains.index, key=expected.get)
        assessment.answer(assessment.next_item(), 1)
    assert len(assessment.gains) == len(spec.items) - 3


def test_asking_everything_is_classification(fit):
    answers = with_gaps(fit, 300)
    found, expected = fit.adaptive(1).replay(answers), fit.classify(answers)
    # Once the class is certain to nine decimals, no item is informative any more.
    assert (found.pop("items_answered") <= expected.pop("items_answered")).all()
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)


@pytest.mark.parametrize("rule", [{}, {"threshold": 0.99, "max_items": 3}])
def test_a_replay_is_the_assessment_step_by_step(fit, rule):
    answers, assessment = with_gaps(fit, 15), fit.adaptive(**rule)
    replayed = assessment.replay(answers)
    for person, row in answers.iterrows():
        assessment.reset()
        while (item := assessment.next_item()) is not None:
            assessment.answer(item, row[item])
        assert assessment.done
        assert (assessment.history["probability"][:-1] < rule.get("threshold", 0.9)).all()
        assert assessment.history["answer"].count() <= rule.get("max_items", 99)
        expected = replayed.loc[person]
        pd.testing.assert_series_equal(assessment.classification, expected, check_names=False)
        asked = row.where(row.index.isin(assessment.history["item"])).to_frame().T
        assert assessment.probability == pytest.approx(fit.classify(asked)["probability"].item())


def test_the_stated_probability_is_the_accuracy(fit):
    people = fit.simulate(20_000, seed=4)
    table = fit.adaptive().replay(people)
    right = table.iloc[:, 0] == people.classes.astype(str)
    assert right.mean() == pytest.approx(table["probability"].mean(), abs=0.01)
    assert table["items_answered"].mean() < 0.7 * len(fit.spec.items)


def test_answers_are_raw_and_mistakes_lose_nothing(polim):
    raw = polim.responses.to_frame() + 1
    raw["item1"] = 4 - raw["item1"]
    responses = pb.read_responses(raw, reverse=["item1"], missing=[9], verbose=False)
    fit = pb.PoLIM(polim.model.states + 1).fit(responses, seed=1)
    assessment, plain = fit.adaptive(), polim.adaptive()
    with pytest.raises(pb.InputError, match="7"):
        assessment.answer("item1", 7)
    with pytest.raises(pb.InputError, match="item99"):
        assessment.answer("item99", 1)
    assessment.answer("Item1", " 1")
    assessment.answer("item2", 9)
    assessment.answer("item3", None)
    assessment.answer("item4", "")
    plain.answer("item1", 2)
    assert np.allclose(assessment.probabilities, plain.probabilities)
    assert "1 of 8 items" in repr(assessment)
    with pytest.raises(pb.InputError, match="asked already"):
        assessment.answer("item1", 1)


def test_profiles_that_no_item_tells_apart_count_as_one():
    model = pb.GPDM(np.ones((12, 2), int), "dina")
    tables = [[[0.9, 0.1], [0.1, 0.9]]] * 12
    responses = model.simulate(500, class_probs=[0.25] * 4, item_probs=tables, seed=1)
    assert model.fit(responses, seed=1).adaptive().replay()["items_answered"].mean() < 3


def test_a_posterior_saved_without_data_can_assess(polim, tmp_path):
    path = polim.model.sample(polim.responses, seed=1).save(tmp_path / "f.nc", include_data=False)
    people = polim.simulate(500, seed=1)
    found, expected = (fit.adaptive().replay(people)["state"] for fit in (pb.load(path), polim))
    assert (found == expected).mean() > 0.9


@pytest.mark.parametrize("rule", [{"threshold": 0}, {"threshold": 90}, {"max_items": 0}])
def test_bad_rules_are_refused(polim, rule):
    with pytest.raises(pb.InputError, match=next(iter(rule))):
        polim.adaptive(**rule)


def test_the_manuals_savings_on_the_anxiety_items(data):
    model = pb.PoLIM(data / "anxiety10/states.csv")
    estimate = model.fit(data / "anxiety10/responses.csv", seed=1)
    people = estimate.simulate(10_000, seed=2)
    truth = people.classes.astype(str)
    assert (estimate.classify(people)["state"] == truth).mean() == pytest.approx(0.700, abs=0.015)
    for threshold, items, accuracy in [(0.9, 8.5, 0.695), (0.7, 6.7, 0.673), (0.5, 4.7, 0.586)]:
        table = estimate.adaptive(threshold).replay(people)
        assert table["items_answered"].mean() == pytest.approx(items, abs=0.1)
        assert (table["state"] == truth).mean() == pytest.approx(accuracy, abs=0.015)
