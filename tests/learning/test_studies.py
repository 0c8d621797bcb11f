"""How well the true table is found again, in simulated data and in real."""

import numpy as np
import pytest

import polybayes as pb
from tests.learning import studies
from tests.learning.designs import DESIGNS

pytestmark = pytest.mark.study


@pytest.mark.parametrize("n_states", [30, 100])
def test_the_true_states_are_found_and_few_others(n_states):
    found, spurious = np.transpose([studies.states_found(n_states, seed) for seed in range(5)])
    print(f"found {found.round(3)}, spurious {spurious.round(3)}")
    assert found.min() >= 0.97
    assert spurious.max() <= 0.03


def test_a_questionnaire_is_predicted_though_its_states_do_not_replicate(data):
    folder = data / "neuroticism"
    learned = studies.quietly(pb.learn_structure, folder / "responses.csv", seed=1)
    held_out = learned.log_likelihood(folder / "new_responses.csv").mean()
    print(f"{held_out:.3f} per new respondent")
    assert held_out >= -13.21
    assert "Single states do not replicate, though predictions do" in repr(learned)
    assert learned.verdict().level == "caution"


@pytest.mark.parametrize("start", studies.STARTS)
@pytest.mark.parametrize("name", DESIGNS)
def test_the_q_matrix_is_found_again(name, start):
    is_small = name == "DINA, 3 attributes"
    truth, found, _ = studies.recovery(DESIGNS[name], start, 100 if is_small else 12)
    whole = (truth == found).all(axis=(1, 2)).mean()
    print(f"{(truth == found).mean():.1%} of entries right, {whole:.0%} of the matrices")
    assert (truth == found).mean() >= 0.985
    if start == "the truth":
        assert whole >= 0.9
    elif is_small:
        assert whole >= 0.8


@pytest.mark.parametrize("start", studies.STARTS[:2])
def test_entry_probabilities_are_calibrated(start):
    sizes, stated, observed = studies.calibration(start, 90)
    print(f"{sizes} entries, stated {stated.round(3)}, observed {observed.round(3)}")
    assert sizes.min() >= 30
    assert (
        np.abs(observed - stated) <= 3 * np.sqrt(stated * (1 - stated) / sizes) + 1 / sizes
    ).all()


@pytest.mark.parametrize("name", DESIGNS)
def test_the_number_of_attributes_is_found(name):
    excess = studies.counts_chosen(name, 20 if name == "DINA, 3 attributes" else 7)
    print(f"attributes too many: {excess}")
    assert (excess == 0).mean() >= 0.85


def test_the_experts_attributes_of_a_real_test_do_not_merge(data):
    files = {"responses": data / "ecpe/responses.csv", "q_matrix": data / "ecpe/q_matrix.csv"}
    learned = studies.quietly(pb.learn_q_matrix, **files, seed=1)
    assert len(learned.changes()) <= 12
    assert "restrain=False" in " ".join(learned.verdict().steps)
