"""The plots of a result, as methods that load matplotlib on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from polybayes.errors import InputError, require_choice, require_count
from polybayes.inputs.names import Names, find

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.results.predictive import PredictiveChecks
    from polybayes.results.result import Result
    from polybayes.results.simulation import Simulation


class Plots:
    """Every figure of the report. Each method returns a new Figure, or the one of ``ax``."""

    @property
    def _result(self) -> Result:
        return cast("Result", self)

    def _having(self, method: str, needs: str) -> Any:
        if not hasattr(self, method):
            raise InputError(f"This plot needs {needs}.")
        return self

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
        boundary stands at P(X >= c). The line across it is that probability's interval, of mass
        ``prob``. An item shows its ``most_groups`` largest groups.
        """
        from polybayes.reports.parameter_plots import plot_items, tail_probabilities

        require_count(most_groups=most_groups)
        result, names = self._result, self._result.spec.names
        chosen = names if items is None else find(items, names, "The plot")
        if not chosen:
            raise InputError("The plot names no item.")
        positions = [names.index(name) for name in chosen]
        return plot_items(result, positions, tail_probabilities(result, prob), most_groups, ax)

    def plot_classes(self, *, most: int = 16, prob: float = 0.95, ax: Axes | None = None) -> Figure:
        """Plot the shares of the ``most`` largest states or profiles, with their intervals.

        Squares on the left show what each class masters or, for up to 16 items, its levels.
        """
        from polybayes.reports.parameter_plots import plot_classes

        require_count(most=most)
        table = self._result.class_probabilities(prob).nlargest(most, "estimate").head(most)
        return plot_classes(self._result, table, ax)

    def plot_concentration(self, *, ax: Axes | None = None) -> Figure:
        """Plot the share of the population that the largest states or profiles hold together.

        The dotted line is an even spread; a curve that rises at once leaves most classes empty.
        """
        from polybayes.reports.parameter_plots import plot_concentration

        shares = self._result.parameter_draws()[0].mean(axis=0)
        return plot_concentration(shares, str(self._result.spec.classes.name), ax)

    def plot_prevalence(self, *, prob: float = 0.95, ax: Axes | None = None) -> Figure:
        """Plot the share who master each attribute of a GPDM, with its interval."""
        from polybayes.reports.parameter_plots import plot_prevalence

        table = self._having("prevalence", "a GPDM; try plot_classes").prevalence(prob)
        return plot_prevalence(table, ax)

    def plot_convergence(self, *, worst: int = 4) -> Figure:
        """Plot a posterior's ``worst`` chains, or where the starts of EM ended.

        Chains should overlap without drifting, and their histograms agree. Several starts should
        reach the best log-likelihood.
        """
        from polybayes.reports.check_plots import plot_starts, plot_traces
        from polybayes.results.posterior import Posterior

        require_count(worst=worst)
        if isinstance(self, Posterior):
            return plot_traces(self, worst)
        return plot_starts(self._having("start_logliks", "a posterior or an estimate"))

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
        checks : PredictiveChecks, optional
            Checks made already, from the fit or from the prior; by default `predictive_checks`.
        """
        from polybayes.reports import check_plots

        require_choice("statistic", statistic, ("total_scores", "pairs", "categories"))
        table = getattr(checks or self._result.predictive_checks(), statistic)
        if table.empty:
            raise InputError("No two items were answered together, so there are no pairs to plot.")
        return getattr(check_plots, f"plot_{statistic}")(table, ax)

    def plot_loo(self, *, ax: Axes | None = None) -> Figure:
        """Plot the respondents' Pareto k. Right of the dashed line, LOO is unreliable for them."""
        from polybayes.reports.check_plots import plot_loo

        loo = self._having("loo", "a posterior, from `sample`").loo()
        return plot_loo(loo.pareto_k.values, loo.good_k, ax)

    def plot_prior_sensitivity(self, *, ax: Axes | None = None) -> Figure:
        """Plot how far each quantity follows the prior, against how far it follows the data.

        Diamonds, above both the grey band and the diagonal, follow the prior more.
        """
        from polybayes.reports.check_plots import plot_sensitivity

        posterior = self._having("prior_sensitivity", "a posterior, from `sample`")
        return plot_sensitivity(posterior.prior_sensitivity(), ax)

    def plot_certainty(self, responses: Any = None, *, ax: Axes | None = None) -> Figure:
        """Plot how probable the likeliest class is, over the fitted or other respondents."""
        from polybayes.reports.check_plots import plot_certainty
        from polybayes.reports.review import certainty

        coded = self._result.coded(responses)
        probability = certainty(self._result, coded)
        return plot_certainty(
            probability, coded.patterns.counts, self._result.spec.classes.name, ax
        )

    def plot_recovery(
        self, truth: Simulation | None = None, *, prob: float = 0.95, ax: Axes | None = None
    ) -> Figure:
        """Plot the item probabilities against those that simulated the data.

        Marks should lie along the diagonal. Diamonds have intervals that miss the truth.
        By default ``truth`` is the fitted responses.
        """
        from polybayes.reports.parameter_plots import plot_recovery
        from polybayes.reports.review import cells_beside_truth, is_truth_of

        result = self._result
        known = result.responses if truth is None else truth
        if not is_truth_of(known, result):
            raise InputError("This plot needs data that were simulated from the same model.")
        table = cells_beside_truth(result.item_probabilities(prob), known)
        return plot_recovery(table, "item probability", ax)
