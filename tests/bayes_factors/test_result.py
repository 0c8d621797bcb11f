import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import polybayes as pb
from polybayes.bayes_factors.findings import combine, judge

NAMES = ["<script>", "a/b", "$x_1$", r"$\bad{$", "größe"]
WORDS = ["never", "$a^$", "often", "<b>"]


@pytest.fixture(scope="module")
def responses():
    simulated = pb.simulate_monotonicity("switched", n_items=4, n_categories=4, seed=1)
    ranks = simulated.ranks.copy()
    ranks[:, -1] //= 2
    return pb.Responses.from_ranks(ranks, dict.fromkeys(NAMES, WORDS) | {NAMES[-1]: (0, 2.5)})


@pytest.fixture(scope="module")
def result(responses):
    return pb.monotonicity(responses, draws=100, seed=1)


def from_ratios(*steps):
    """A test of a large table whose adjacent ratios rise (1) or fall (-1)."""
    logits = np.outer(np.cumsum([0, *steps]), np.linspace(-0.6, 0.6, 4))
    table = np.round(400 * np.exp(logits))
    return pb.monotonicity_from_counts(table, method="exact")


def test_verdict_rules():
    assert [judge(x, "gibbs", 3) for x in (-3, -2.9, 2.9, 3)] == [
        "violated",
        "inconclusive",
        "inconclusive",
        "supported",
    ]
    assert judge(-5, "lower bound", 3) == judge(5, "upper bound", 3) == "inconclusive"
    assert combine(["supported", "inconclusive", "violated"]) == "violated"
    assert combine(["supported", "inconclusive"]) == "inconclusive"
    assert combine(["supported", "supported"]) == "supported"


def test_the_threshold_can_change_afterwards(result):
    assert result.verdicts.verdict.iloc[0] == "violated"
    assert set(result.with_threshold(1000).verdicts.verdict) == {"inconclusive"}
    assert len(result.flagged) > 0


def test_advice_names_runs_of_categories():
    advice = from_ratios(1, -1, -1, 1, 1, 1, 1, -1).verdicts.advice.item()
    assert advice.endswith("consider merging categories 1, 2 and 3, and also 7 and 8.")
    assert from_ratios(1, 1).verdicts.advice.item() == ""
    peaked = pb.monotonicity_from_counts([[90, 10, 90], [10, 90, 10]], method="exact")
    assert "merging cannot cure" in peaked.verdicts.advice.item()


def test_sentences(result):
    assert result.items_summary.startswith("1 of 5 items needs attention: '<script>'.")
    assert "merging categories 'often' and '<b>'" in result.next_steps[0]
    assert "reached their precision target" in result.sampling_summary
    assert "exact, with no sampling error" in from_ratios(1, 1).sampling_summary


def test_display_keeps_names_as_text(result):
    assert all(name in repr(result) for name in NAMES)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    assert "'<b>'" not in result._repr_html_()


def test_ratios_are_the_beta_posteriors():
    test = pb.monotonicity_from_counts([[9, 3, 1], [6, 2, 3], [1, 2, 9]], method="exact")
    ratios = test.ratios(prob=0.8).query("form == 'continuation' and category == 1")
    assert ratios[["lowest_score", "highest_score", "n"]].to_numpy().tolist() == [
        [0, 0, 16],
        [1, 2, 20],
    ]
    posterior = stats.beta(16 + 2, 4 + 1)
    expected = [1.65, posterior.mean(), posterior.std(), *posterior.interval(0.8)]
    np.testing.assert_allclose(
        ratios[["score", "estimate", "sd", "lower", "upper"]].iloc[1], expected
    )


@pytest.mark.parametrize("method", ["gibbs", "auto", "exact"])
def test_round_trip_through_netcdf(responses, method, tmp_path):
    scales = {"<i>/": NAMES[:3], "b": NAMES[3:]}
    test = pb.monotonicity(responses, scales=scales, method=method, draws=50, threshold=2)
    test.to_datatree().to_netcdf(tmp_path / "test.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "test.nc", engine="h5netcdf") as tree:
        assert ("posterior" in tree) == (method != "exact")
        loaded = pb.MonotonicityTest.from_datatree(tree)
    pd.testing.assert_frame_equal(loaded.table, test.table, check_exact=True)
    pd.testing.assert_frame_equal(loaded.verdicts, test.verdicts)
    for item in NAMES:
        pd.testing.assert_frame_equal(loaded.counts(item), test.counts(item))
    assert loaded.settings == test.settings
    assert loaded.idata.identical(test.idata)


def drawn_texts(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return {text.get_text() for text in figure.findobj(Text)}


def test_item_plot(result):
    figure = result.plot_item("<script>")
    assert {"<script>", "never → $a^$", "violated"} <= drawn_texts(figure)
    lines = figure.axes[2].lines
    assert [line.get_linestyle() for line in lines] == ["-", "-", "--"]
    expected = result.ratios("<script>").query("form == 'adjacent' and category == 3")
    np.testing.assert_allclose(lines[2].get_ydata(), expected.estimate)
    assert NAMES[3] in drawn_texts(result.plot_item(NAMES[3]))


@pytest.mark.parametrize("level", ["category", "item"])
def test_evidence_plot_shows_every_bayes_factor(result, level):
    figure = result.plot_evidence(level=level)
    assert set(NAMES) <= drawn_texts(figure)
    shown = [x for axis in figure.axes for line in axis.lines for x in line.get_xdata()]
    rows = result.table[result.table.category.isna() == (level == "item")]
    assert sorted(shown) == sorted(rows.ln_bf)


def test_convergence_plot(result):
    figure = result.plot_convergence(worst=2)
    assert f"R-hat {result.table.r_hat.max():.3f}" in figure.axes[0].get_title()
    assert [len(axis.lines) for axis in figure.axes] == [4, 4]
    with pytest.raises(pb.InputError, match="Nothing was sampled"):
        from_ratios(1).plot_convergence()


def test_plots_take_the_users_axes(result):
    figure = Figure()
    axes = figure.subplots(2, 3)
    assert result.plot_item("a/b", ax=axes[0]) is result.plot_evidence(ax=axes[1]) is figure
    with pytest.raises(pb.InputError, match="needs 3 axes"):
        result.plot_item("a/b", ax=axes[0, 0])
    with pytest.raises(pb.InputError, match="Name one of the items"):
        result.plot_item()


def test_save_and_load(result, tmp_path):
    path = result.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(pb.load(path).table, result.table)
    with pytest.raises(pb.InputError):
        result.save(path)
