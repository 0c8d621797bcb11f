"""However coded answers travel, they are reversed and dichotomised exactly once."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb

JOURNEYS = {
    "joined": lambda frame: pd.DataFrame({"town": "Ulm"}, frame.index).join(frame),
    "merged": lambda frame: frame.reset_index().merge(pd.DataFrame({"index": frame.index})),
    "as CSV": lambda frame: io.StringIO(frame.to_csv()),
    "as CSV and back": lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False))),
    "shouted": lambda frame: frame.rename(columns=str.upper),
    "as records": lambda frame: frame.to_dict("records"),
    "long and back": lambda frame: frame.stack().unstack(),
}


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    journey=st.sampled_from(list(JOURNEYS)),
    reverse=st.lists(st.sampled_from("abc"), unique=True),
    step=st.sampled_from([None, "merge", 1, 2, 3]),
    lowest=st.integers(0, 1),
    rows=st.integers(1, 40),
)
def test_coded_frames_are_coded_once(journey, reverse, step, lowest, rows):
    raw = pd.DataFrame(
        np.random.default_rng(0).integers(0, 4, (40, 3)) + lowest, columns=list("abc")
    )
    coded = pb.read_responses(raw, reverse=reverse, verbose=False)
    if step == "merge":
        coded = coded.merge("a", [1, 2])
    elif step:
        coded = coded.dichotomize(step + lowest)
    for frame in (coded.to_frame()[:rows], coded.to_frame(raw=True)[:rows]):
        reread = pb.read_responses(frame[:9], verbose=False)
        np.testing.assert_array_equal(coded.coding.apply(reread).ranks, coded.ranks[:rows][:9])
        for data in (JOURNEYS[journey](frame), reread.to_frame()):
            found = coded.coding.apply(data).ranks
            np.testing.assert_array_equal(found, coded.ranks[: len(found)])


def test_an_analysis_of_a_marked_frame_knows_of_the_reversal(read, answers):
    coded = read(answers, reverse="calm")
    frame = coded.to_frame()
    assert frame["calm__reversed"].tolist() == (3 - answers["calm"]).tolist()
    long = frame.rename_axis("id").reset_index().melt("id")
    for again in (read(frame), read(long, id="id", long=("variable", "value"))):
        assert again.items == coded.items
        for found in (again, again.coding.apply(answers), again.coding.apply(frame)):
            np.testing.assert_array_equal(found.ranks, coded.ranks)


def test_what_could_be_either_is_refused(read, answers):
    coded = read(answers, reverse="calm")
    with pytest.raises(pb.InputError, match="already recoded 'calm'"):
        read(coded.to_frame(), reverse="calm")
    with pytest.raises(pb.InputError, match="Duplicate item 'calm'"):
        coded.coding.apply(pd.concat([answers, coded.to_frame()]))
    with pytest.raises(pb.InputError, match="'calm' has been dichotomised"):
        coded.coding.apply(coded.dichotomize().to_frame())


def test_words(read):
    words = ["never", "rarely", "often"]
    raw = pd.DataFrame({"a": words, "b": words})
    coded = read(raw, categories=words, reverse="a")
    merged = coded.merge("a", words[:2]).merge("b", words[1:])
    for responses in (coded, merged):
        for frame in (responses.to_frame(), responses.to_frame(raw=True)):
            found = responses.coding.apply(io.StringIO(frame.to_csv()))
            np.testing.assert_array_equal(found.ranks, responses.ranks)
    np.testing.assert_array_equal(read(coded.to_frame(raw=True), reverse="a").ranks, coded.ranks)


@pytest.fixture(scope="module")
def fit():
    q_matrix, simulated = pb.simulate_gpdm(300, seed=1)
    raw = simulated.to_frame()
    reverse = list(raw)[::2]
    raw[reverse] = 2 - raw[reverse]
    responses = pb.read_responses(raw, reverse=reverse, verbose=False)
    return pb.GPDM(q_matrix).fit(responses, seed=1, starts=1)


def test_simulations_of_a_fit_carry_its_marks(fit):
    simulated = fit.simulate(50, seed=1)
    for data in (simulated, simulated.to_frame(), simulated.to_frame(raw=True).to_numpy()):
        np.testing.assert_array_equal(fit.coding.apply(data).ranks, simulated.ranks)


@pytest.mark.parametrize("raw", [False, True])
def test_an_assessment_takes_either_frame(fit, raw):
    assessment = fit.adaptive()
    for name, answer in fit.responses.to_frame(raw=raw).iloc[0].items():
        assessment.answer(name, answer)
    assert assessment.probability == pytest.approx(fit.classify()["probability"].iloc[0])


def test_rows_without_answers_add_nothing_to_bic(fit, tmp_path):
    padded = fit.responses.to_frame().reindex(range(-200, 300))
    estimate = fit.model.fit(padded, seed=1, starts=1)
    assert estimate.n_respondents == 500
    assert estimate.bic == pytest.approx(-2 * estimate.loglik + np.log(300) * fit.n_parameters)
    estimate.save(tmp_path / "fit.nc", include_data=False)
    assert pb.load(tmp_path / "fit.nc").bic == estimate.bic
