"""The paper's simulation study and its application."""

import numpy as np
import pytest

import polybayes as pb
from polybayes.polim.conditions import margins


def test_both_scenarios_have_the_same_probabilities_in_another_order():
    free, ordered = (
        pb.simulate_polim(10, accuracy=0.75, monotone=monotone, seed=1)[1]
        .item_probs.to_numpy()
        .reshape(10, 4, 4)
        for monotone in (False, True)
    )
    assert np.array_equal(np.sort(free), np.sort(ordered))
    assert np.allclose(free.sum(axis=2), 1)
    assert free.diagonal(axis1=1, axis2=2).min() >= 0.75
    steps = np.abs(np.subtract.outer(range(4), range(4)))
    assert (margins(ordered, steps)[..., :4] > 0).all()
    assert not (margins(free, steps)[..., 1] > 0).all()


def check_recovery(study, accuracy):
    errors = study.parameters.query("distance > 0 and accuracy == @accuracy")
    groups = dict(list(errors.groupby(["monotone", "estimator"])))

    def bias_ratio(*key):
        return np.linalg.norm(groups[key]["bias"]) / np.linalg.norm(groups[key]["mcse"])

    def relative_bias(*key):
        return np.linalg.norm(groups[key]["bias"]) / np.linalg.norm(groups[key]["se"])

    for monotone in False, True:
        assert bias_ratio(monotone, "EM") < 1.5
        # Hamming: small errors are overestimated and large ones underestimated.
        hamming = groups[monotone, "MD Hamming"]
        assert np.corrcoef(hamming["truth"], hamming["bias"])[0, 1] < -0.3
    assert relative_bias(True, "constrained EM") < 0.35
    assert relative_bias(False, "constrained EM") > 0.5
    # Manhattan: near errors are overestimated and far ones underestimated, less so if monotone.
    manhattan = groups[False, "MD Manhattan"].groupby("distance")["bias"].mean()
    assert manhattan[1] > 0 > manhattan[2] > manhattan[3]
    assert relative_bias(True, "MD Manhattan") < 0.7 * relative_bias(False, "MD Manhattan")


def check_table_2(study):
    """The paper's mean standard errors are .0007 for states and .0035 to .0039 for errors."""
    se = study.table.xs((True, 0.95, 2000))["se"].unstack()
    assert np.allclose(se["state"], 0.0007, rtol=0.07)
    assert np.allclose(se[["overrate", "underrate"]], 0.0037, rtol=0.2)


@pytest.mark.slow
def test_the_study_reproduces_the_paper():
    study = pb.polim_study(accuracy=0.95, replications=30, seed=1)
    check_recovery(study, 0.95)
    check_table_2(study)
    assert len(study.plot(monotone=True).axes) == 4
    with pytest.raises(pb.InputError, match="no condition"):
        study.plot(accuracy=0.5)


@pytest.mark.study
def test_the_whole_study_reproduces_the_paper():
    study = pb.polim_study(seed=1)
    for accuracy in 0.95, 0.85, 0.75:
        check_recovery(study, accuracy)
    check_table_2(study)


def test_a_seed_fixes_the_study_on_any_number_of_workers():
    design = {"accuracy": 0.8, "n_respondents": 200, "n_states": 9, "replications": 3, "seed": 2}
    one, two = (pb.polim_study(**design, n_jobs=n_jobs).table for n_jobs in (1, 2))
    assert one.equals(two)


@pytest.mark.parametrize(
    ("search", "run"),
    [
        pytest.param(
            {"sizes": [50, 100], "splits": 5},
            {"draws": 100, "tune": 100, "sweeps": 2},
            marks=pytest.mark.filterwarnings("ignore::polybayes.FitWarning"),
        ),
        pytest.param({"sizes": range(50, 801, 50), "splits": 100}, {}, marks=pytest.mark.study),
    ],
)
def test_the_application_runs_from_the_raw_questionnaire(anxiety, search, run):
    found = pb.extract_structure(anxiety, holdout=1000, seed=1, **search)
    fits = {
        "EM": found.fit(seed=1),
        "constrained EM": found.fit(monotone=True, seed=1),
        "Manhattan": found.fit(method="md"),
        "Hamming": found.fit(method="md", distance="hamming"),
    }
    assert pb.compare(fits).index.tolist() == list(fits)  # the paper's order
    posterior = found.sample(seed=1, **run)
    assert posterior.converged or run
    assert (
        np.corrcoef(posterior.item_probabilities().estimate.dropna(), fits["EM"].item_probs)[0, 1]
        > 0.9
    )
    assert posterior.conditions()["modality"].median() > 0.5
    assert len(posterior.classify(anxiety, draws=50)) == 3032
