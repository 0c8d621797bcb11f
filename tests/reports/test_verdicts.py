import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import polybayes as pb
from polybayes.results.review.findings import _shift
from tests.benchmarks.designs import diagnosis

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


def judge(result):
    return result._review().verdict


def levels(verdict):
    """The gravest level of each topic."""
    return verdict.findings.groupby("topic")["level"].first().to_dict()


def faults(result):
    """The kinds of finding that keep a fit from being fine. Its printout says the same."""
    verdict = result.verdict()
    table = verdict.findings.query("level != 'fine'")
    assert verdict.level == table["level"].iloc[0] != "note"
    assert table["next_step"].all()
    assert verdict.headline in repr(result)
    return table.query("level != 'note'").groupby("kind")["subject"].first().to_dict()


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
    found = {f.kind.name: f for f in verdict.found}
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


@pytest.mark.parametrize(
    "prior",
    [{"items": 30}, {"classes": 100}, pytest.param({"shares": (60, 60)}, marks=pytest.mark.slow)],
)
def test_a_dominating_prior_is_a_problem(prior):
    q_matrix, responses = pb.simulate_gpdm(400, 10, seed=1)
    verdict = by_sampling(
        pb.GPDM(q_matrix, monotone="shares" in prior, prior=pb.Prior(**prior)), responses
    )
    assert levels(verdict)["Prior"] == "problem"


def test_a_shifted_mean_score_is_misfit():
    scores = pd.DataFrame({"expected": 200 * stats.binom.pmf(range(81), 80, 0.5)})
    for chance, is_clear in ((0.505, False), (0.52, True)):
        shifted = scores.assign(observed=200 * stats.binom.pmf(range(81), 80, chance))
        # The shift, over the error of a mean of 200 whose variance is twice 80 / 4.
        assert _shift(shifted) == pytest.approx(80 * (chance - 0.5) / (40 / 200) ** 0.5)
        assert (_shift(shifted) > 2.81) == is_clear


@pytest.mark.slow
def test_the_default_prior_of_a_monotone_model_is_no_problem():
    q_matrix, responses = pb.simulate_gpdm(400, 10, seed=1)
    verdict = by_sampling(pb.GPDM(q_matrix, monotone=True), responses)
    assert levels(verdict)["Prior"] in ("fine", "note")


def test_profiles_that_cannot_be_told_apart_are_a_caution():
    q_matrix, responses = pb.simulate_gpdm(500, 10, seed=1)
    q_matrix["A5"] = q_matrix["A4"] = q_matrix["A4"] | q_matrix["A5"]
    assert levels(by_em(pb.GPDM(q_matrix, "dina"), responses))["Identifiability"] == "caution"


def test_equal_columns_and_columns_of_ones_are_named():
    model, responses = diagnosis(500, 12, 3)(None, 1)
    q_matrix = model.q_matrix.set_axis(["A1", "A2", "A3"], axis=1)
    twice = pb.GPDM(q_matrix.assign(copy=q_matrix["A1"])).fit(responses, starts=2, seed=1)
    assert faults(twice)["equal columns"] == "A1, copy"
    ones = pb.GPDM(q_matrix * 0 + 1).fit(responses, starts=2, seed=1)
    assert faults(ones)["equal columns"] == "A1, A2, A3"
    general = pb.GPDM(q_matrix.assign(A3=1)).fit(responses, starts=2, seed=1)
    assert faults(general)["nested columns"] == "A1, A2"


@pytest.mark.parametrize(("answer", "cause"), [(np.nan, "no answers"), (1, "constant items")])
@pytest.mark.parametrize("kind", [pb.GPDM, pb.PoLIM])
def test_answers_that_say_nothing_are_a_problem(kind, answer, cause, tmp_path):
    names = list("abcdef")
    table = pd.DataFrame(np.tile(np.eye(2, dtype=int), (3, 1)), names)
    model = kind(table if kind is pb.GPDM else table.T, categories=[0, 1])
    fit = model.fit(pd.DataFrame(answer, range(100), names), seed=1)
    assert cause in faults(fit)
    assert fit.verdict().level == "problem"
    assert "Do not rely" in fit.report(tmp_path / "report.html").read_text()


def test_states_extracted_from_the_fitted_answers_are_a_problem_under_any_name():
    _, responses = pb.simulate_polim(600, 30, accuracy=0.7, seed=1)
    extraction = pb.extract_structure(responses, sizes=[100], splits=1, seed=1)
    unnamed = pb.PoLIM(extraction.states.reset_index(drop=True), categories=range(4))
    assert "states copy the answers" in faults(unnamed.fit(responses, starts=1, seed=1))
    assert "extracted states" in faults(extraction.fit(starts=1, seed=1))


def test_a_lucky_guess_above_one_half_is_named(data):
    model = pb.PoLIM(data / "probability1/states.csv")
    fit = model.fit(data / "probability1/responses.csv", seed=1)
    by_pks = pd.read_csv(data / "probability1/pks_ml.csv").query("eta > 0.5")
    assert faults(fit)["large errors"] == ", ".join(by_pks["item"])
    assert fit.verdict().items["b108"] == "has a lucky guess of 0.80."


def test_rival_maxima_are_named_and_saved(tmp_path):
    model, responses = diagnosis(200, 10, 4)(None, 1)
    fit = model.fit(responses, seed=1)
    assert "rival maxima" in faults(fit)
    np.testing.assert_allclose(fit.maxima().iloc[0, 4:], fit.prevalence()["estimate"])
    loaded = pb.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.verdict().findings, fit.verdict().findings)


def test_what_was_not_checked_is_never_fine(estimate, tmp_path):
    single = estimate.model.fit(estimate.responses, starts=1)
    bare = pb.load(estimate.save(tmp_path / "fit.nc", include_data=False))
    for result, topic in ((single, "Stability"), (bare, "Fit to the data")):
        assert result.verdict().findings.query("not checked")["topic"].tolist() == [topic]
        assert result.verdict().level == "caution"
        assert topic.lower() in result.description()["Not checked"]


def test_the_item_table_and_the_methods_paragraph(estimate, posterior):
    table, answers = estimate.item_table(), estimate.responses.to_frame()
    np.testing.assert_allclose(table["mean"], answers.mean() / 2)
    scores = estimate.item_probabilities()["estimate"].unstack() @ [0, 0.5, 1]
    np.testing.assert_allclose(table["lowest_group"], scores.xs("none", level=1)[table.index])
    text = estimate.methods()
    assert f"M2({estimate.fit_indices()['df']:.0f}) = " in text
    assert "with seed 3" in text
    assert ("Varadhan, R." in text, "Vehtari" in text) == (True, False)
    for words in (
        "The prior of states was",
        "4 chains of 500 draws",
        "Stefanutti, L.",
        "Vehtari, A.",
    ):
        assert words in posterior.methods()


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
        alarms += pb.GPDM(q_matrix).fit(responses, seed=seed).verdict().level != "fine"
        alarms += (
            pb.PoLIM(states, categories=range(4)).fit(answers, seed=seed).verdict().level != "fine"
        )
        q_matrix.iloc[0] = np.roll(q_matrix.iloc[0], 2)
        caught += "item1" in by_em(pb.GPDM(q_matrix), responses, seed).items
    print(f"{alarms} of 200 correct models doubted; {caught} of 100 wrong q-vectors named")
    assert alarms <= 10
    assert caught >= 90
