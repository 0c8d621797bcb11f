"""Reliability, against R's mokken 3.1.2, the formulas and simulated retests."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from tests.bayes_factors.questionnaires import counted, one_trait, with_gaps

NAMES = ["alpha", "lambda2", "ms"]
LOCATIONS = np.linspace(-1, 1, 6)


def test_mokkens_coefficients(acl):
    found = pb.reliability(acl).iloc[0]
    np.testing.assert_allclose(found[NAMES], [0.7465871, 0.7568063, 0.7577465], atol=1e-7)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 10**6), st.integers(2, 5), st.sampled_from([0, 0.2]))
def test_alpha_and_lambda2_by_their_formulas(seed, n_categories, skipped):
    frame = with_gaps(one_trait(1.5, LOCATIONS, 150, n_categories, seed), skipped, seed)
    frame = frame.dropna(thresh=2)
    answered = frame.notna().astype(int)
    both = answered.T @ answered
    covariance = (frame.rank(method="dense").cov() * (both - 1) / both).to_numpy()
    between = covariance[~np.eye(6, dtype=bool)]
    expected = [6 / 5 * between.sum(), between.sum() + np.sqrt(6 / 5 * between @ between)]
    found = pb.reliability(frame, pairwise=True, seed=1).iloc[0]
    np.testing.assert_allclose(found[NAMES[:2]], expected / covariance.sum())
    forms = (pb.reliability(form, seed=1)[[*NAMES, "n"]] for form in counted(frame, seed))
    pd.testing.assert_frame_equal(*forms)


def test_ms_is_the_correlation_with_an_independent_retest():
    both = one_trait(1.5, np.tile(LOCATIONS, 2), 20_000)
    retest = both.iloc[:, :6].sum(axis=1).corr(both.iloc[:, 6:].sum(axis=1))
    found = pb.reliability(both.iloc[:, :6]).iloc[0]
    assert found.ms == pytest.approx(retest, abs=0.006)
    assert found.alpha < found.lambda2 < retest


@pytest.mark.parametrize("times", [1, 400])
def test_alphas_error_is_that_of_resampling_people(times):
    frame, rng = one_trait(1.5, LOCATIONS, 300), np.random.default_rng(1)
    draws = []
    for weights in rng.multinomial(300 * times, np.full(300, 1 / 300), 500):
        covariance = np.cov(frame.T, fweights=weights)
        draws.append(6 / 5 * (1 - covariance.trace() / covariance.sum()))
    responses = pb.read_responses(frame.assign(people=times), count="people")
    errors = [pb.reliability(responses, seed=seed)["alpha_sd"].item() for seed in range(4)]
    assert np.mean(errors) == pytest.approx(np.std(draws), rel=0.15)


def test_a_row_for_each_scale():
    frame = one_trait(1.5, LOCATIONS, 200)
    table = pb.reliability(frame, {"x": ["i0", "i2", "i4"], "y": ["i1", "i3"]}, seed=1)
    assert table["items"].to_dict() == {"x": 3, "y": 2}
    assert table.loc["y", "ms"] == pb.reliability(frame[["i1", "i3"]])["ms"].item()
    assert ((table.ms_lower < table.ms) & (table.ms < table.ms_upper)).all()


def test_bad_input():
    frame = one_trait(1.5, LOCATIONS, 200).astype(float)
    with pytest.warns(pb.FitWarning, match="'i0' run against"):
        pb.reliability(frame.assign(i0=4 - frame.i0))
    with pytest.raises(pb.InputError, match="does not vary"):
        pb.reliability(pd.DataFrame({"a": frame.i0, "b": 4 - frame.i0}))
    frame.iloc[:100, 0] = frame.iloc[100:, 1] = np.nan
    with pytest.raises(pb.InputError, match="answered both 'i0' and 'i1'"):
        pb.reliability(frame)


@pytest.mark.study
@pytest.mark.parametrize(("n", "skipped"), [(100, 0), (500, 0), (500, 0.3)])
def test_the_intervals_cover(n, skipped):
    truth, covered = pb.reliability(one_trait(1.5, LOCATIONS, 400_000)).iloc[0], []
    for seed in range(2, 402):
        frame = with_gaps(one_trait(1.5, LOCATIONS, n, seed=seed), skipped, seed + 1000)
        row = pb.reliability(frame, seed=seed).iloc[0]
        covered.append([row[f"{k}_lower"] < truth[k] < row[f"{k}_upper"] for k in NAMES])
    print(n, skipped, np.mean(covered, axis=0))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.035)
