import warnings

import numpy as np
import pytest

import polybayes as pb


def judge(result):
    return result._review().verdict


def levels(verdict):
    return {finding.kind.topic: finding.level for finding in verdict.checks}


def by_em(model, responses, seed=1):
    return judge(model.fit(responses, starts=2, seed=seed, n_jobs=1))


def by_sampling(model, responses):
    with warnings.catch_warnings(action="ignore", category=pb.FitWarning):
        return judge(model.sample(responses, chains=2, draws=150, seed=1, n_jobs=1))


def test_correct_models_are_trusted(posterior, estimate):
    for result in (posterior, estimate):
        verdict = judge(result)
        assert (verdict.level, verdict.items) == ("fine", {})
        assert "can be trusted" in verdict.headline


def test_a_wrong_q_vector_is_laid_at_its_item_alone():
    q_matrix, responses = pb.simulate_gpdm(1000, seed=1)
    q_matrix.iloc[0] = np.roll(q_matrix.iloc[0], 2)
    verdict = by_em(pb.GPDM(q_matrix), responses)
    assert levels(verdict)["Fit to the data"] == verdict.level == "problem"
    assert list(verdict.items) == ["item1"]
    assert "Q-matrix" in verdict.steps[0]


def test_a_structure_that_lacks_states_misfits():
    states, responses = pb.simulate_polim(1000, 20, seed=1)
    verdict = by_em(pb.PoLIM(states.iloc[:5], categories=range(4)), responses)
    assert levels(verdict)["Fit to the data"] == "problem"


def test_an_item_with_the_wrong_key_and_a_useless_one():
    q_matrix, responses = pb.simulate_gpdm(1500, seed=1)
    frame = responses.to_frame()
    frame["item7"] = 2 - frame["item7"]
    frame["item3"] = np.random.default_rng(1).permutation(frame["item3"])
    verdict = by_em(pb.GPDM(q_matrix), frame)
    found = {f.kind.name: f for f in verdict.findings}
    assert (found["backward item"].subject, found["weak item"].subject) == (("item7",), ("item3",))
    assert found["backward item"].figures["fall"] > 0.3 > abs(found["weak item"].figures["rise"])
    assert verdict.items["item7"].startswith("runs backwards")
    assert list(verdict.items) == ["item7", "item3"]
    assert verdict.level == "problem"
    assert any("`reverse`" in step for step in verdict.steps)


def test_a_run_that_has_not_converged_comes_first(unconverged):
    verdict = judge(unconverged)
    assert verdict.headline == "Do not rely on this fit yet: see convergence."
    assert "converge first" in verdict.steps[0]


@pytest.mark.parametrize("prior", [{"items": 30}, {"classes": 100}, {"shares": (60, 60)}])
def test_a_dominating_prior_is_a_problem(prior):
    q_matrix, responses = pb.simulate_gpdm(400, 10, seed=1)
    verdict = by_sampling(
        pb.GPDM(q_matrix, monotone="shares" in prior, prior=pb.Prior(**prior)), responses
    )
    assert levels(verdict)["Prior"] == "problem"


def test_the_default_prior_of_a_monotone_model_is_no_problem():
    q_matrix, responses = pb.simulate_gpdm(400, 10, seed=1)
    verdict = by_sampling(pb.GPDM(q_matrix, monotone=True), responses)
    assert levels(verdict)["Prior"] in ("fine", "note")


def test_profiles_that_cannot_be_told_apart_are_a_caution():
    q_matrix, responses = pb.simulate_gpdm(500, 10, seed=1)
    q_matrix["A5"] = q_matrix["A4"] = q_matrix["A4"] | q_matrix["A5"]
    assert levels(by_em(pb.GPDM(q_matrix, "dina"), responses))["Identifiability"] == "caution"


@pytest.mark.parametrize(("focal", "flagged"), [("monotone", []), ("switched", ["focal"])])
def test_a_monotonicity_test_flags_the_switched_item_only(focal, flagged):
    test = pb.monotonicity(pb.simulate_monotonicity(focal, n_categories=3, seed=1), method="exact")
    verdict = judge(test)
    assert list(verdict.items) == flagged
    assert verdict.level == ("problem" if flagged else "fine")


@pytest.mark.study
def test_how_often_the_verdicts_are_right():
    alarms = caught = 0
    for seed in range(100):
        q_matrix, responses = pb.simulate_gpdm(1000, seed=seed)
        states, answers = pb.simulate_polim(500, 30, accuracy=0.75, seed=seed)
        alarms += by_em(pb.GPDM(q_matrix), responses, seed).level != "fine"
        alarms += by_em(pb.PoLIM(states, categories=range(4)), answers, seed).level != "fine"
        q_matrix.iloc[0] = np.roll(q_matrix.iloc[0], 2)
        caught += "item1" in by_em(pb.GPDM(q_matrix), responses, seed).items
    print(f"{alarms} of 200 correct models doubted; {caught} of 100 wrong q-vectors named")
    assert alarms <= 10
    assert caught >= 90
