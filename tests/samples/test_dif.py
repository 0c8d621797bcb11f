"""Items that work differently between groups, and plausible values."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.results.samples.dif import holm
from tests.samples.surveys import q_matrix, read, survey

Q = q_matrix()


def simple(seed, n=2400, **shifts):
    by_item = pd.Series(shifts, Q.index, float).fillna(0).to_numpy()
    return survey(seed, schools=n, pupils=1, informative=False, shifts=by_item)


def fit(frame, background="female"):
    return pb.GPDM(Q).fit(read(frame, background), starts=1, seed=1)


def test_shifted_items_are_found_with_their_size_and_direction():
    result = fit(simple(1, i0=0.15, i10=-0.15))
    table = result.dif("female")
    assert table.index[table["flagged"]].tolist() == table.index[~table["anchor"]].tolist()
    assert table.loc[table["flagged"], "favours"].to_dict() == {"i0": 1, "i10": 0}
    np.testing.assert_allclose(table.loc[table["flagged"], "effect"], 0.15, atol=0.04)
    given = result.dif("female", anchors=Q.index[1:10])
    assert given["anchor"].sum() == 9
    assert given["flagged"].equals(table["flagged"])


def test_the_score_test_is_near_the_likelihood_ratio_of_splitting_the_item():
    frame = simple(2, i3=0.07)
    girls = frame["female"] == 1
    split = frame.assign(i3=frame["i3"].mask(girls), i15=frame["i3"].where(girls))
    shared, apart = (
        pb.GPDM(q, population=pb.Groups("female")).fit(read(data), starts=1, seed=1)
        for q, data in ((Q, frame), (pd.concat([Q, Q.loc[["i3"]].set_axis(["i15"])]), split))
    )
    row = shared.dif(anchors=Q.index).loc["i3"]
    assert row["df"] == 2
    assert row["statistic"] == pytest.approx(2 * (apart.loglik - shared.loglik), rel=0.1)


def test_a_miskeyed_item_in_one_of_three_groups_taints_no_other():
    frame = simple(3).assign(form=list("ABC") * 800)
    frame["i0"] = frame["i0"].where(frame["form"] != "B", 1 - frame["i0"])
    frame.loc[frame["form"] != "A", "i14"] = np.nan
    table = fit(frame, "form").dif("form")
    assert table.index[table["flagged"]].tolist() == ["i0"]
    assert table.loc["i14", "note"] == "not testable"


def test_a_liking_for_the_ends_of_a_scale_is_dif():
    states, answers = pb.simulate_polim(2000, 8, 6, 3, seed=1)
    data, rng = answers.to_frame().assign(arm=[0, 1] * 1000), np.random.default_rng(1)
    item = data.columns[0]
    moved = (data["arm"] == 1) & (data[item] == 1) & (rng.random(2000) < 0.6)
    data.loc[moved, item] = 2 * rng.integers(2, size=moved.sum())
    table = pb.PoLIM(states, population=pb.Groups("arm")).fit(data, starts=1, seed=1).dif()
    assert table.index[table["flagged"]].tolist() == [item]


def test_holm():
    found = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9]))
    np.testing.assert_allclose(found, [0.09, np.nan, 0.04, 0.09, 0.9])


def test_plausible_values_recover_the_gap_and_its_error_by_rubins_rules(frame, by_sex):
    with pytest.warns(UserWarning, match="does not depend on 'ses'"):
        values = by_sex.plausible_values(200, seed=1)
    assert values.shape == (len(frame), 600)
    by_group = values.groupby(frame["female"])
    gaps = by_group.mean().diff().iloc[1].unstack()
    within = by_group.var().div(by_group.size(), axis=0).sum().unstack().mean()
    expected = by_sex.contrasts().droplevel(0)
    np.testing.assert_allclose(gaps.mean(), expected["estimate"], atol=0.01)
    np.testing.assert_allclose(np.sqrt(within + gaps.var()), expected["sd"], rtol=0.12)


@pytest.mark.filterwarnings("ignore:The population does not depend")
def test_plausible_values_follow_their_seed_and_the_new_rows(frame, posterior):
    one, other = (posterior.plausible_values(3, responses=frame[5:9], seed=2) for _ in range(2))
    pd.testing.assert_frame_equal(one, other)
    assert one.index.tolist() == [5, 6, 7, 8]
