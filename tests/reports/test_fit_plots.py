import numpy as np
import pytest
from matplotlib.figure import Figure

import polybayes as pb
from polybayes.reports.figures import shorten, shorten_sum


def test_item_bars_are_the_probabilities_and_whiskers_the_intervals_of_their_tails(posterior):
    bars, _, whiskers, _ = posterior.plot_items("item2", prob=0.8).axes[0].collections
    widths = [np.ptp(path.vertices[:, 0]) for path in bars.get_paths()]
    np.testing.assert_allclose(widths, posterior.item_probabilities().loc["item2", "estimate"])
    lowest_level = posterior.parameter_draws()[1][:, posterior.spec.item_cells(1)][:, :3]
    expected = np.quantile(1 - lowest_level[:, 0], [0.1, 0.9])
    np.testing.assert_allclose(whiskers.get_segments()[0][:, 0], expected)


def test_classes_are_drawn_largest_first_beside_their_attributes(estimate):
    ax = estimate.plot_classes(most=5).axes[0]
    largest = estimate.class_probabilities()["estimate"].nlargest(5)
    np.testing.assert_allclose(ax.lines[0].get_xdata(), largest)
    dark = ax.collections[-1].get_facecolors()[:, 0].reshape(5, 5) < 0.5
    np.testing.assert_array_equal(dark, estimate.model.profiles.loc[largest.index])


def test_the_trace_is_that_of_the_worst_quantity(posterior):
    worst = posterior.diagnostics.iloc[0]
    variable = posterior.idata["posterior"][worst.variable]
    chain = variable.sel({variable.dims[2]: worst.label}).values[0]
    draws, values = posterior.plot_convergence(worst=1).axes[0].lines[0].get_data()
    np.testing.assert_array_equal(values, chain[draws])


def test_certainty_is_that_of_classify(estimate):
    heights = [bar.get_height() for bar in estimate.plot_certainty().axes[0].patches]
    counts = np.histogram(estimate.classify()["probability"], np.linspace(0, 1, 21))[0]
    np.testing.assert_allclose(heights, counts / counts.sum())


def test_a_plot_goes_on_the_users_axes(estimate):
    figure = Figure()
    methods = ("items", "classes", "prevalence", "concentration", "recovery")
    for name, ax in zip(methods, figure.subplots(5), strict=True):
        assert getattr(estimate, f"plot_{name}")(ax=ax) is figure
        assert ax.has_data()


def test_a_notebook_shows_a_figure_with_awkward_names(unconverged):
    for figure in (
        unconverged.plot_items(),
        unconverged.plot_classes(),
        unconverged.plot_convergence(),
    ):
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_plot_that_does_not_apply_says_what_it_needs(estimate, unconverged):
    for plot, message in [
        (unconverged.plot_recovery, "simulated"),
        (lambda: estimate.plot_items("item99"), "item99"),
        (lambda: estimate.plot_predictive("means"), "statistic must be"),
    ]:
        with pytest.raises(pb.InputError, match=message):
            plot()


def test_long_names_keep_what_tells_them_apart():
    assert shorten("a question about sleep, part 2", 14) == "a quest…part 2"
    assert shorten("a\x00\nb", 14) == "a b"
    assert (
        shorten_sum("not all of addition + division + fractions", 29)
        == "not all of addi.+divi.+frac."
    )
