"""What a fitted GPDM adds to every result."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from polybayes.arrays import Seed
from polybayes.files import require_writable
from polybayes.findings import Finding
from polybayes.gpdm import accuracy, cautions, effects, feedback, population, violations
from polybayes.gpdm.adjustment import QMatrixAdjustment, adjust_q_matrix
from polybayes.gpdm.association import attribute_correlations
from polybayes.gpdm.design import Design
from polybayes.gpdm.form_selection import FormSelection, select_forms
from polybayes.gpdm.step_view import item_parameters, plot_steps, step_probabilities
from polybayes.inputs.names import Names
from polybayes.results.checks.residuals import Residuals, residuals
from polybayes.results.estimate import Estimate
from polybayes.results.posterior import Posterior
from polybayes.results.result import Result
from polybayes.results.samples import subgroups

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.gpdm.review import GPDMReview


class GPDMResult(Result):
    """The methods that a GPDM's estimate and posterior have in common.

    Equations are those of Chen and de la Torre (2018). In a sequential model, the item parameters
    are those of the steps: tables have a ``step`` where they otherwise have a ``category``.
    """

    model: Design
    _model_name = "GPDM"

    def prevalence(self, prob: float = 0.95, *, by: str | None = None) -> pd.DataFrame:
        """The share of the population that masters each attribute.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.
        by : str, optional
            A variable of the fit's `Groups` or `Regression`, for the shares in each of its groups.

        Returns
        -------
        DataFrame
            By ``attribute``, or by group and attribute: ``estimate``, ``sd``, ``lower`` and
            ``upper``.

        See Also
        --------
        class_probabilities : The shares of whole profiles.

        contrasts : The differences between groups.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> table = fit.prevalence()
        >>> table.index.tolist()
        ['A1', 'A2', 'A3', 'A4', 'A5']
        >>> bool(table["estimate"].between(0.35, 0.65).all())  # the truth is one half
        True
        """
        if by is not None:
            return subgroups.prevalence(self._fit, by, prob)
        return population.prevalence(self._fit, prob)

    def attribute_correlations(self, kind: str = "tetrachoric", prob: float = 0.95) -> pd.DataFrame:
        """The correlations among the attributes, in the population.

        Parameters
        ----------
        kind : {"tetrachoric", "phi"}, default "tetrachoric"
            That of two normal abilities behind the statuses, or Pearson's of the statuses.
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``attribute`` and ``other``: ``estimate``, ``sd``, ``lower`` and ``upper``.
        """
        return attribute_correlations(self._fit, kind, prob)

    def select_forms(self, alpha: float = 0.05) -> FormSelection:
        """Choose the simplest adequate form for each item with several attributes.

        Each form is fitted to the item with the rest of this fit held, and is adequate if the
        likelihood ratio against the saturated form does not reject it. Among those, BIC chooses.
        If this fit has reduced forms, the saturated model is first fitted by EM.

        Parameters
        ----------
        alpha : float, default 0.05
            The level for all items together, by Bonferroni's correction.

        Returns
        -------
        FormSelection
            With the ``table`` of choices, and the ``model`` ready to fit.

        See Also
        --------
        likelihood_ratio_test : Test all the chosen forms at once.

        References
        ----------
        Ma, W., Iaconangelo, C., & de la Torre, J. (2016). Model similarity, model selection, and
        attribute classification. *Applied Psychological Measurement, 40*, 200-217.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> selection = fit.select_forms()
        >>> selection.table.columns.tolist()
        ['form', 'n_parameters', 'statistic', 'df', 'p_adjusted']
        """
        return select_forms(self._fit, alpha)

    def class_probabilities(self, prob: float = 0.95, *, by: str | None = None) -> pd.DataFrame:
        """The share with each profile: of the population, or ``by`` a variable's groups.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.
        by : str, optional
            A variable of the fit's `Groups` or `Regression`, for the shares in each of its groups.

        Returns
        -------
        DataFrame
            By ``profile``, or by group and profile: ``estimate``, ``sd``, ``lower`` and ``upper``.
            If some profiles are not told apart, the table without ``by`` has ``same_as``, which
            names the first profile of their set. The data give only a set's total: see
            `indistinguishable_profiles`.
        """
        if by is not None:
            return super().class_probabilities(prob, by=by)
        return population.profile_probabilities(self._fit, prob)

    def indistinguishable_profiles(self, prob: float = 0.95) -> pd.DataFrame:
        """The sets of profiles that answer every item alike; empty if there are none.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``same_as``, the set's first profile: ``n_profiles``, the attributes that they
            ``differ_in``, the ``profiles``, and the ``estimate``, ``sd``, ``lower`` and ``upper``
            of the whole set's share of the population.
        """
        return population.indistinguishable_profiles(self._fit, prob)

    def step_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """In a sequential model, the chance of passing a step among those who reached it.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``item``, ``step`` and ``group``: ``estimate``, ``sd``, ``lower`` and ``upper``.
            `item_probabilities` has those of the categories.

        References
        ----------
        Ma, W., & de la Torre, J. (2016). A sequential cognitive diagnosis model for polytomous
        responses. *British Journal of Mathematical and Statistical Psychology, 69*, 253-275.
        """
        return step_probabilities(self._fit, prob)

    def item_effects(self, link: str | None = None, prob: float = 0.95) -> pd.DataFrame:
        r"""The baseline, main effects and interactions, by item, category and effect (Eq. 2, 6).

        $$
        F[P_c(\eta)] = \beta_{c0} + \sum_g \beta_{cg} \eta_g +
        \sum_{g < g'} \beta_{cgg'} \eta_g \eta_{g'} + \dots
        $$

        The lowest category takes the rest, and has no effects of its own.

        Parameters
        ----------
        link : str, optional
            "identity", "logit" or "log". By default each item's own: logit for "llm", log for
            "rrum" and otherwise identity. An additive item has interactions under any other link.
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``item``, ``category`` and ``effect``: ``estimate``, ``sd``, ``lower`` and ``upper``.

        References
        ----------
        Chen, J., & de la Torre, J. (2018). Introducing the general polytomous diagnosis modeling
        framework. *Frontiers in Psychology, 9*, 1474.
        """
        return item_parameters(effects.item_effects, self._fit, link, prob)

    def guessing_and_slip(self, prob: float = 0.95, *, cumulative: bool = False) -> pd.DataFrame:
        """Guessing and slip, by item, category and parameter (Eq. 8, 9).

        Guessing is P(X = c) with none of the item's attributes, and slip is 1 - P(X = c) with all.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.
        cumulative : bool, default False
            Take P(X >= c) in place of P(X = c), so that a higher answer is no slip.

        Returns
        -------
        DataFrame
            By ``item``, ``category`` and ``parameter``: ``estimate``, ``sd``, ``lower`` and
            ``upper``.
        """
        return item_parameters(effects.guessing_and_slip, self._fit, prob, cumulative)

    def reduced_effects(self, form: str = "dina", prob: float = 0.95) -> pd.DataFrame:
        """The "dina" or "dino" effects that this fit implies, weighted by group size (Eq. 13).

        They only approximate a direct fit of that form, so compare models on direct fits.

        Parameters
        ----------
        form : {"dina", "dino"}, default "dina"
            Whether the effect is that of all the item's attributes, or of any.
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``item``, ``category`` and ``effect``: ``estimate``, ``sd``, ``lower`` and ``upper``.
        """
        return item_parameters(effects.reduced_effects, self._fit, form, prob)

    def monotonicity_violations(self, prob: float = 0.95) -> pd.DataFrame:
        """Where P(X >= category) falls with one more attribute, best supported first.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            A row for each fall: ``item``, ``category``, ``lower_group``, ``higher_group``, and the
            ``drop`` with its ``sd``, ``lower`` and ``upper``. A posterior lists the drops whose
            mean is positive, with the ``probability`` that each is real.
        """
        return item_parameters(violations.monotonicity_violations, self._fit, prob)

    def residuals(self, alpha: float = 0.05) -> Residuals:
        """Test the fit on the correlations of all item pairs (Eq. 15 to 18).

        Parameters
        ----------
        alpha : float, default 0.05
            The level for all pairs together.

        Returns
        -------
        Residuals
            The test, with tables by pair and by item.

        References
        ----------
        Chen, J., & de la Torre, J. (2018). Introducing the general polytomous diagnosis modeling
        framework. *Frontiers in Psychology, 9*, 1474.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> residuals = fit.residuals()
        >>> len(residuals.pairs), residuals.rejected
        (190, False)
        """
        return residuals(self._fit, alpha)

    def accuracy(self) -> pd.DataFrame:
        """The expected share of right classifications, by attribute and for the whole profile.

        ``accuracy`` and ``marginal`` allow for the error of estimation: a posterior by its draws,
        and an estimate by refits of resampled respondents.

        ``separation`` is about how often those of an attribute's ``n_items`` that a respondent
        answered, less the best one, tell apart two profiles that differ in it alone. ``unanswered``
        is the share who answered none of them. An attribute is ``barely_measured`` if the first is
        below 0.6 or the second above 0.2.

        Returns
        -------
        DataFrame
            A row for each attribute, and a last one for the profile: the ``accuracy`` of the
            likeliest profile; ``plug_in``, which is that before the correction; ``marginal``, that
            of cutting each mastery probability at one half; ``without_test``, that of giving
            everyone the commonest answer; and ``n_items``, ``separation``, ``unanswered`` and
            ``barely_measured``.

        See Also
        --------
        reliability : How often a second sitting would repeat a classification.
        """
        return accuracy.accuracy(self._fit)

    def feedback(self, responses: Any = None, *, certainty: float = 0.8) -> pd.DataFrame:
        """For each respondent and attribute: "mastered", "not mastered" or "undecided".

        Whatever its probability, an attribute stays undecided if the test barely measures it, if
        the respondent answered none of its items, or if the decision would rest on profiles that
        the items do not tell apart.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `classify`. By default the fitted respondents.
        certainty : float, default 0.8
            The probability that a decision needs.

        Returns
        -------
        DataFrame
            One row per input row, under the same index: each attribute's status, the number of
            ``items_answered``, and a ``note`` that says which of those reasons applies.

        See Also
        --------
        classify : The probabilities behind the statuses.

        group_feedback, feedback_pages : The same by group, and as pages to print.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> sorted(fit.feedback()["A1"].unique())
        ['mastered', 'not mastered', 'undecided']
        """
        return feedback.judge(self._fit, responses, certainty).table()

    def group_feedback(
        self, responses: Any = None, *, groups: Any = None, certainty: float = 0.8
    ) -> pd.DataFrame:
        """Count the statuses of `feedback` by group, such as a class of pupils, and attribute.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            As in `feedback`.
        groups : str, Series, dict or list, optional
            The name of a background variable or of a column of ``responses``, a Series or dict by
            id, or a list in row order. By default everyone is in one group.
        certainty : float, default 0.8
            As in `feedback`.

        Returns
        -------
        DataFrame
            By ``group`` and ``attribute``: the numbers ``mastered``, ``undecided`` and
            ``not mastered``, and whether the attribute is ``barely_measured``.
        """
        judged = feedback.judge(self._fit, responses, certainty)
        return judged.by_cohort(feedback.read_cohorts(groups, responses, judged.responses))

    def feedback_pages(
        self,
        path: str | Path,
        responses: Any = None,
        *,
        groups: Any = None,
        certainty: float = 0.8,
        title: str = "Skills feedback",
        overwrite: bool = False,
    ) -> Path:
        """Write one HTML file to print: a page for each group, then one for each of its members.

        The file holds the respondents' ids.

        Parameters
        ----------
        path : str or Path
            The file to write.
        responses : Responses, DataFrame, path or array, optional
            As in `feedback`.
        groups : str, Series, dict or list, optional
            As in `group_feedback`.
        certainty : float, default 0.8
            As in `feedback`.
        title : str, default "Skills feedback"
            The title of the pages.
        overwrite : bool, default False
            Whether to replace a file that exists.

        Returns
        -------
        Path
            The file that was written.
        """
        from polybayes.gpdm.feedback_pages import write_pages

        path = require_writable(path, overwrite)
        judged = feedback.judge(self._fit, responses, certainty)
        members = feedback.read_cohorts(groups, responses, judged.responses)
        unfinished = [] if self.converged else ["The fit of the model has not converged."]
        return write_pages(path, judged, members, title, self.cautions(grave=True) + unfinished)

    def plot_prevalence(self, *, prob: float = 0.95, ax: Axes | None = None) -> Figure:
        """Plot the share who master each attribute, with its interval.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.parameter_plots import plot_prevalence

        return plot_prevalence(self.prevalence(prob), ax)

    def plot_steps(self, items: Names | None = None, *, prob: float = 0.95) -> Figure:
        """Plot the `step_probabilities` of some items, by default all, as `plot_items` does.

        Parameters
        ----------
        items : sequence of str, optional
            The items to draw; all by default.
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        Figure
            A new figure.
        """
        return plot_steps(self._fit, items, prob)

    def _cautions(self, grave: bool) -> list[Finding]:
        return list(cautions.cautions(self._fit, grave))

    def _instead_of_data(self) -> dict[str, Any]:
        return super()._instead_of_data() | {"accuracy": self.accuracy()}

    def _new_review(self) -> GPDMReview:
        from polybayes.gpdm.review import GPDMReview

        return GPDMReview(self._fit, self._facts(), self._run())


class GPDMEstimate(GPDMResult, Estimate):
    """A GPDM fitted by maximum likelihood.

    It has the methods of `GPDMResult`, `Estimate` and `Result`.
    """

    def adjust_q_matrix(
        self,
        items: Names | None = None,
        *,
        suspects: int = 3,
        max_changes: int = 5,
        seed: Seed = None,
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> QMatrixAdjustment:
        """Suggest changes to the Q-matrix, one item at a time. The model stays as it is.

        Each step refits the model with other q-vectors for the items with the largest sr. Among
        those that improve BIC by more than 6, it takes the one with the largest drop in the
        test's sr, less any attribute that BIC finds idle. It stops when there is none.

        Parameters
        ----------
        items : sequence of str, optional
            The items that may change; all by default.
        suspects : int, default 3
            Items to try in each step. The paper tries only the hit item.
        max_changes : int, default 5
            The most steps to take.
        seed : int, optional
            Repeats the refits. By default the fit's own.
        n_jobs : int, default -1
            The cores to use; -1 is all of them.
        progress : bool, optional
            Whether to show progress. By default it shows in a terminal or notebook.

        Returns
        -------
        QMatrixAdjustment
            The ``suggestions``, and the ``q_matrix`` with all of them made.

        See Also
        --------
        learn_q_matrix : A posterior probability for every entry.

        References
        ----------
        Chen, J. (2017). A residual-based approach to validate Q-matrix specifications. *Applied
        Psychological Measurement, 41*, 277-293.

        Chen, J., & de la Torre, J. (2018). Introducing the general polytomous diagnosis modeling
        framework. *Frontiers in Psychology, 9*, 1474.
        """
        return adjust_q_matrix(self._fit, items, suspects, max_changes, seed, n_jobs, progress)


class GPDMPosterior(GPDMResult, Posterior):
    """The posterior of a GPDM.

    It has the methods of `GPDMResult`, `Posterior` and `Result`.
    """
