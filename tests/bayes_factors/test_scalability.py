import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.bayes_factors.covariances import coefficients
from polybayes.errors import FitWarning


@pytest.fixture(scope="module")
def frame():
    return pb.simulate_monotonicity(n_respondents=300, n_items=3, seed=1).to_frame()


def test_matches_mokken(data):
    reference = pd.read_csv(data / "acl_communality/mokken_h.csv", index_col="item")
    table = pb.scalability(data / "acl_communality/responses.csv")
    assert table.index.tolist() == [*reference.index[:-1], "scale"]
    np.testing.assert_allclose(table[["H", "se"]], reference, atol=1e-6, rtol=0)
    assert table.verdict["unintelligent*"] == "below"


def test_pairs_are_covariances_over_those_of_the_sorted_answers(frame):
    expected = frame.cov() / frame.apply(np.sort).cov()
    table = pb.scalability(frame, pairs=True)
    assert len(table) == 6
    for (item, other), row in table.iterrows():
        assert pytest.approx(expected.loc[item, other]) == row.H
        alone = pb.scalability(frame[[item, other]]).loc["scale"]
        assert (row.H, row.se) == pytest.approx((alone.H, alone.se))


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.2]))
def test_errors_are_the_delta_method_by_finite_differences(seed, skipped):
    rng = np.random.default_rng(seed)
    ranks = rng.integers(0, [2, 3, 5], (25, 3))
    ranks[rng.random(ranks.shape) < skipped] = -1
    weights = rng.integers(10**7, 10**8, 25)
    base = coefficients(ranks, weights)
    slopes = np.array([coefficients(ranks, weights + row)[0] for row in np.eye(25, dtype=int)])
    np.testing.assert_allclose(base[1], np.sqrt(weights @ (slopes - base[0]) ** 2), rtol=1e-4)


def test_a_guttman_scale_is_perfect():
    table = pb.scalability(np.repeat(np.tri(5, 4, -1), [3, 4, 5, 6, 7], axis=0))
    np.testing.assert_allclose(table[["H", "se"]], [[1, 0]] * 5, atol=1e-12)


def test_interval_and_benchmark(frame):
    table = pb.scalability(frame, prob=0.9)
    np.testing.assert_allclose(table.upper - table.H, 1.6448536 * table.se)
    assert set(table.verdict) == {"above"}
    assert set(pb.scalability(frame, benchmark=0.95).verdict) == {"below"}
    assert pb.scalability(frame, benchmark=table.H["scale"]).verdict["scale"] == "inconclusive"


def test_uses_ranks_and_complete_rows(frame):
    holed = frame.replace({4: 5}).astype(float)
    holed.loc[:19, "focal"] = np.nan
    table = pb.scalability(holed)
    pd.testing.assert_frame_equal(table, pb.scalability(frame[20:]))
    assert table.attrs["n"] == 280
    holed.loc[:199, "focal"] = np.nan
    with pytest.warns(FitWarning, match="100 of 300"):
        pb.scalability(holed, pairwise=False)


def test_bad_input(frame):
    with pytest.raises(pb.InputError, match="two items"):
        pb.scalability(frame[["focal"]])
    with pytest.raises(pb.InputError, match="prob"):
        pb.scalability(frame, prob=95)
    with pytest.raises(pb.InputError, match="same answer to 'b'"):
        pb.scalability(pd.DataFrame({"a": [0, 1, 1, None], "b": [1, 1, 1, 0]}))


def test_each_pair_uses_those_who_answered_it(frame):
    first, second = frame.columns[:2]
    skipped = frame.assign(**{second: frame[second].where(frame[first] == frame[first].max())})
    table = pb.scalability(skipped, pairs=True)
    assert table.loc[(first, second), "verdict"] == "undefined"
    for pair, row in table.drop((first, second)).iterrows():
        both = skipped[list(pair)].dropna()
        alone = pb.scalability(both).loc["scale"]
        assert (row.H, row.se, row.n) == pytest.approx((alone.H, alone.se, len(both)))


def test_booklets_are_taken_pair_by_pair(frame):
    booklets = frame.astype(float)
    booklets.iloc[:150, 0] = booklets.iloc[150:, 1] = booklets.iloc[::3, 2] = np.nan
    covariance, most = np.zeros((2, 4, 4))
    for i, j in itertools.permutations(range(4), 2):
        if len(both := booklets.iloc[:, [i, j]].dropna()):
            covariance[i, j] = both.cov(ddof=0).iloc[0, 1]
            most[i, j] = both.apply(np.sort).cov(ddof=0).iloc[0, 1]
    table = pb.scalability(booklets)
    np.testing.assert_allclose(table.H[:-1], covariance.sum(axis=1) / most.sum(axis=1))
    assert table.H["scale"] == pytest.approx(covariance.sum() / most.sum())
    assert table.attrs["n"] == 300
    with pytest.raises(pb.InputError, match="answered every item"):
        pb.scalability(booklets, pairwise=False)


@pytest.mark.parametrize("pairs", [False, True])
def test_scales_are_treated_apart(frame, pairs):
    labels = pd.Series([2, 1, 2, 1], frame.columns)
    table = pb.scalability(frame.assign(note="text"), scales=labels, pairs=pairs)
    for scale in (1, 2):
        alone = pb.scalability(frame.loc[:, labels == scale], pairs=pairs)
        pd.testing.assert_frame_equal(table.loc[str(scale)], alone)
    assert table.attrs["n"] == {"1": 300, "2": 300}
    with pytest.raises(pb.InputError, match="two items in the scale 'b'"):
        pb.scalability(frame, scales={"a": ["item1", "item2"], "b": ["focal"]})
