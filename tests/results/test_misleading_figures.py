"""Errors that no probability can have, and tests given in booklets."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


def test_no_error_is_larger_than_a_probability_can_have(data):
    folder = data / "probability1"
    fit = pb.PoLIM(folder / "states.csv").fit(folder / "responses.csv", seed=1)
    table = fit.blim_parameters()
    assert table.loc[("b102", "lucky guess"), "note"] == "barely determined"
    assert table["sd"].notna().mean() > 0.6
    for table in (fit.item_probabilities(), fit.class_probabilities()):
        assert not (table["sd"] ** 2 > table["estimate"] * (1 - table["estimate"]) + 1e-9).any()


def test_effects_and_drops_stay_within_what_they_can_be():
    q_matrix, responses = pb.simulate_gpdm(250, 10, seed=2)
    fit = pb.GPDM(q_matrix).fit(responses.dichotomize(), starts=2, seed=1)
    vague = fit.item_probabilities().query("note == 'barely determined'").index.unique("item")
    effects = fit.item_effects()
    assert (
        set(vague)
        >= set(effects.query("note == 'barely determined'").index.unique("item"))
        != set()
    )
    baselines = effects.xs("baseline", level="effect")
    assert (baselines["estimate"] < 1.96 * baselines["sd"]).any()
    assert baselines["lower"].min() == 0
    assert fit.monotonicity_violations()["upper"].max() <= 1


@pytest.fixture(scope="module")
def booklets():
    """Of 1,000 simulated pupils, 400 get no item of A1 and the others lack ten other items."""
    q_matrix, responses = pb.simulate_gpdm(1000, 40, seed=1)
    frame = responses.to_frame().astype(float)
    frame.loc[:399, q_matrix["A1"] == 1] = np.nan
    frame.loc[400:, q_matrix.index[q_matrix["A1"] == 0][-10:]] = np.nan
    return frame, pb.GPDM(q_matrix).fit(frame, starts=2, seed=1)


def test_total_scores_end_where_the_longest_booklet_does(booklets):
    frame, fit = booklets
    scores = fit.predictive_checks(replications=20).total_scores
    assert scores.index[-1] == 2 * frame.count(axis=1).max() == 60
    assert scores["observed"][scores["observed"] > 0].to_dict() == dict(
        frame.sum(axis=1).value_counts()
    )


def test_an_attribute_that_many_were_not_asked_about_is_not_well_measured(booklets, tmp_path):
    _, fit = booklets
    table = fit.accuracy().iloc[:-1]
    assert table["unanswered"].tolist() == [0.4, 0, 0, 0, 0]
    assert table["barely_measured"].tolist() == [True, False, False, False, False]
    assert 0.7 < table.at["A1", "separation"] <= 0.4 * 0.5 + 0.6
    assert any("'A1'" in caution and "40%" in caution for caution in fit.cautions())
    feedback = fit.feedback()["A1"]
    assert (feedback[:400] == "undecided").all()
    assert (feedback[400:] != "undecided").mean() > 0.8
    bare = pb.load(fit.save(tmp_path / "fit.nc", include_data=False))
    pd.testing.assert_frame_equal(bare.accuracy(), fit.accuracy())
    assert bare.cautions() == fit.cautions()
