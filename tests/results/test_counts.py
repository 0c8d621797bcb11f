"""Rows with counts give what their respondents would, at the cost of the rows."""

import tracemalloc
from itertools import product

import arviz as az
import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.results import predictive
from tests.variants import model_of, simulate

pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
SHORT = {"draws": 100, "chains": 2, "sweeps": 1, "seed": 1, "n_jobs": 1}
Q_MATRIX = pd.DataFrame({"skill": 1}, list("abc"))


def counted(scale):
    frame = pd.DataFrame(product([0, 1], repeat=3), columns=list("abc"))
    frame["n"] = scale * np.array([9, 2, 2, 2, 2, 2, 2, 9])
    return pb.read_responses(frame, count="n", verbose=False)


def test_compare_equals_arviz_on_the_expanded_rows():
    model = model_of("saturated")
    rows = simulate(model, 80).to_frame().assign(n=np.arange(80) % 4 + 1)
    responses = pb.read_responses(rows, count="n", verbose=False)
    fits = {
        form: model.replace(form=form).sample(responses, **SHORT)
        for form in ("dino", "saturated", "dina")
    }
    loos = {name: fit.loo() for name, fit in fits.items()}
    assert loos["dina"].elpd_i.shape == (200,)
    expected = az.compare(loos, round_to="none")
    pd.testing.assert_frame_equal(pb.compare(fits), expected, check_dtype=False, atol=2e-3)


def test_margins_replicate_as_single_respondents_do(monkeypatch):
    model = model_of("saturated")
    frame = simulate(model, 400).to_frame().astype(float)
    frame.iloc[:150, :3] = frame.iloc[150:250, 5:] = np.nan
    fit = model.fit(frame, starts=1, seed=1)
    one_by_one = fit.predictive_checks(replications=1500, seed=1)
    monkeypatch.setattr(predictive, "_CROWDED", 0)
    margins = fit.predictive_checks(replications=1500, seed=1)
    for name in ("categories", "total_scores", "pairs"):
        ours, theirs = getattr(margins, name), getattr(one_by_one, name)
        pd.testing.assert_series_equal(ours["observed"], theirs["observed"])
        assert not ours["expected"].equals(theirs["expected"])
        assert ((ours["expected"] - theirs["expected"]).abs() < 0.15 * theirs["sd"]).all()
        np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.2)


@pytest.mark.slow
def test_thirty_million_people_in_eight_rows_take_little_memory(tmp_path):
    small = pb.GPDM(Q_MATRIX).sample(counted(10), **SHORT)
    small.report(tmp_path / "imports.html")
    large = type(small)(small.model, counted(1_000_000), 1, small.idata)
    tracemalloc.start()
    try:
        loo, checks, accuracy = large.loo(), large.predictive_checks(), large.accuracy()
        table = pb.compare({"one": large, "same": large})
        large.report(tmp_path / "report.html")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6  # a byte for each respondent
    assert loo.elpd == table["elpd"].iloc[0] == pytest.approx(100_000 * small.loo().elpd)
    assert loo.se == pytest.approx((100_000 * 299 / 300) ** 0.5 * small.loo().se)  # over n - 1
    assert checks.total_scores["observed"].tolist() == [9e6, 6e6, 6e6, 9e6]
    pd.testing.assert_frame_equal(accuracy, small.accuracy())


def test_a_bootstrap_of_crowded_rows_has_the_fitted_shares_and_the_real_gaps():
    frame = counted(1).to_frame().astype(float).assign(n=1_000_000 * counted(1).counts)
    frame.loc[0, "a"] = np.nan
    fit = pb.GPDM(Q_MATRIX).fit(pb.read_responses(frame, count="n", verbose=False), seed=1)
    ranks, counts, _ = predictive.replicated_patterns(fit._fit, np.random.default_rng(1))
    assert (len(ranks), counts[ranks[:, 0] < 0].sum()) == (12, 9e6)
    chances = np.exp(fit.log_likelihood(pd.DataFrame(ranks, columns=list("abc")).where(ranks >= 0)))
    np.testing.assert_allclose(counts, np.where(ranks[:, 0] < 0, 9e6, 21e6) * chances, rtol=0.01)
