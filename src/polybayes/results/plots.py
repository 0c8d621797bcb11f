"""The plots that every result has."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

from polybayes.errors import InputError, require_choice, require_count
from polybayes.inputs.names import Names, find
from polybayes.results.checks.residuals import residuals
from polybayes.results.fit import Fit
from polybayes.results.predictive import PredictiveChecks
from polybayes.results.simulation import Simulation, is_truth_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.results.review.review import Review


class Plots:
    """Part of `Result`, whose tables these draw."""

    _fit: Fit[Any]
    _review: Callable[[], Review[Any]]
    item_probabilities: Callable[..., pd.DataFrame]
    class_probabilities: Callable[..., pd.DataFrame]
    predictive_checks: Callable[..., PredictiveChecks]

    def plot_items(
        self,
        items: Names | None = None,
        *,
        prob: float = 0.95,
        most_groups: int = 16,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the response probabilities of some items, by default all.

        Each bar splits a group's answers into the categories, the highest on the left, so a
        boundary stands at P(X >= c). The line across it is that probability's interval.

        Parameters
        ----------
        items : sequence of str, optional
            The items to draw; all by default.
        prob : float, default 0.95
            The mass of the intervals.
        most_groups : int, default 16
            An item shows this many of its largest groups.
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.parameter_plots import plot_items

        require_count(most_groups=most_groups)
        fit, names = self._fit, self._fit.spec.names
        chosen = names if items is None else find(items, names, "The plot")
        if not chosen:
            raise InputError("The plot names no item.")
        positions = [names.index(name) for name in chosen]
        return plot_items(
            fit.spec, fit.people, fit.tail_probabilities(prob), positions, most_groups, ax
        )

    def plot_item_map(self) -> Figure:
        """Plot all items as one heat map, which stays readable for long tests.

        A cell is the mean answer of those at one true level (PoLIM), or with that share of the
        item's attributes (GPDM). Shades should darken to the right.

        Returns
        -------
        Figure
            A new figure.
        """
        return self._review().item_map()

    def plot_residuals(self) -> Figure:
        """Plot the z of `local_dependence` as a heat map. Red blocks are dependent items.

        Returns
        -------
        Figure
            A new figure.
        """
        from polybayes.reports.heat_maps import plot_pair_map

        found = residuals(self._fit, 0.05)
        return plot_pair_map(found.pairs["z"], self._fit.spec.names, found.critical_z)

    def plot_classes(self, *, most: int = 16, prob: float = 0.95, ax: Axes | None = None) -> Figure:
        """Plot the shares of the ``most`` largest states or profiles, with their intervals.

        Squares on the left show what each class masters or, for up to 16 items, its levels.

        Parameters
        ----------
        most : int, default 16
            The number of classes to draw.
        prob : float, default 0.95
            The mass of the intervals.
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.parameter_plots import plot_classes

        require_count(most=most)
        table = self.class_probabilities(prob).nlargest(most, "estimate").head(most)
        return plot_classes(self._fit.spec, table, ax)

    def plot_concentration(self, *, ax: Axes | None = None) -> Figure:
        """Plot the share of the population that the largest states or profiles hold together.

        The dotted line is an even spread; a curve that rises at once leaves most classes empty.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.parameter_plots import plot_concentration

        return plot_concentration(self._fit.means[0], str(self._fit.spec.classes.name), ax)

    def plot_predictive(
        self,
        statistic: str = "total_scores",
        *,
        checks: PredictiveChecks | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the data (dots) beside replications (blue). Diamonds are misfit.

        Parameters
        ----------
        statistic : {"total_scores", "pairs", "categories"}, default "total_scores"
            The table of `PredictiveChecks` to draw.
        checks : PredictiveChecks, optional
            Checks made already, from the fit or from the prior; by default `predictive_checks`.
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports import check_plots

        require_choice("statistic", statistic, ("total_scores", "pairs", "categories"))
        table = getattr(checks or self.predictive_checks(), statistic)
        if table.empty:
            raise InputError("No two items were answered together, so there are no pairs to plot.")
        return getattr(check_plots, f"plot_{statistic}")(table, ax)

    def plot_certainty(self, responses: Any = None, *, ax: Axes | None = None) -> Figure:
        """Plot how probable the likeliest class is, over the fitted or other respondents.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `classify`. By default the fitted respondents.
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.check_plots import plot_certainty

        coded = self._fit.coded(responses)
        probability = self._fit.certainty(coded)
        return plot_certainty(probability, coded.patterns.counts, self._fit.spec.classes.name, ax)

    def plot_recovery(
        self, truth: Simulation | None = None, *, prob: float = 0.95, ax: Axes | None = None
    ) -> Figure:
        """Plot the item probabilities against those that simulated the data.

        Marks should lie along the diagonal. Diamonds have intervals that miss the truth.

        Parameters
        ----------
        truth : Simulation, optional
            Data simulated from this model. By default the fitted responses.
        prob : float, default 0.95
            The mass of the intervals.
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.parameter_plots import plot_recovery

        known = self._fit.responses if truth is None else truth
        if not is_truth_of(known, self._fit.spec):
            raise InputError("This plot needs data that were simulated from the same model.")
        table = known.beside(self.item_probabilities(prob))
        return plot_recovery(table, "item probability", ax)
