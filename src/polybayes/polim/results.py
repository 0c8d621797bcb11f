"""What a fitted PoLIM adds to every result."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from polybayes.errors import InputError
from polybayes.polim import tables
from polybayes.polim.conditions import Metric
from polybayes.polim.design import Design, is_extracted
from polybayes.results.estimate import Estimate
from polybayes.results.posterior import Posterior
from polybayes.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.polim.review import PoLIMReview


class PoLIMResult(Result):
    """The methods that a PoLIM's estimate and posterior have in common."""

    model: Design
    _model_name = "PoLIM"

    def item_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """The probability of each answer, by item, true level and category.

        A level that no state uses, or that nobody reaches under minimum discrepancy, has NaN and
        the ``note`` "not estimable".

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``item``, true level (``group``) and ``category``: ``estimate``, ``sd``, ``lower``
            and ``upper``.
        """
        return tables.item_probabilities(self._fit, prob)

    def prevalence(self, prob: float = 0.95, *, by: str | None = None) -> pd.DataFrame:
        """The share in each state, which is `class_probabilities` under a GPDM's name for it.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.
        by : str, optional
            As in `class_probabilities`.

        Returns
        -------
        DataFrame
            By ``state``, or by group and state: ``estimate``, ``sd``, ``lower`` and ``upper``.
        """
        return self.class_probabilities(prob, by=by)

    def blim_parameters(self, prob: float = 0.95) -> pd.DataFrame:
        r"""The BLIM's parameters, by item, if all items have two levels.

        The "careless error" is $\beta_q = \epsilon_q(1, 0)$, and the "lucky guess" is
        $\eta_q = \epsilon_q(0, 1)$.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``item`` and ``parameter``: ``estimate``, ``sd``, ``lower`` and ``upper``.
        """
        return tables.blim_parameters(self._fit, prob)

    def decay_rates(self, prob: float = 0.95) -> pd.DataFrame:
        """Upsilon for each answer below the true level, and omega for each above (Eq. 11).

        A rate is an answer's probability over that of its neighbour towards the true level.
        Half-monotone rows have all rates below one. A rate is NaN where an estimate puts that
        neighbour at zero.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``item``, true level (``group``) and ``category``: which ``rate`` it is, and its
            ``estimate``, ``sd``, ``lower`` and ``upper``.

        See Also
        --------
        rates_from_errors : The same rates of any matrix.

        References
        ----------
        Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
        independence model to polytomous data. *Psychometrika, 85*, 684-715.
        """
        return tables.decay_rates(self._fit, prob)

    def conditions(
        self, metric: Metric = "manhattan", *, by: str = "item", strict: bool = False
    ) -> pd.DataFrame:
        """The conditions of section 3.1: whether each holds, or its posterior probability.

        ``modality``: the true level is the likeliest answer. ``monotonicity``: a nearer answer is
        likelier (Eq. 4). ``half_monotonicity``: the same, on each side of the true level.
        ``overall_error``: the true level is likelier than all others together (Eq. 8). The
        ``column_`` conditions compare true levels for a given answer instead. Levels that are not
        estimable are passed over.

        Parameters
        ----------
        metric : str, matrix, function or dict, default "manhattan"
            The distances between levels: "manhattan", "hamming" or your own. A function takes two
            ranks; a dict goes by item.
        by : {"item", "level", "model"}, default "item"
            One row per item, per true level of each item, or one for all items at once.
        strict : bool, default False
            Count an estimate's ties as failures, as the paper does. Ties arise where two
            probabilities are zero, or where a monotone fit pools them.

        Returns
        -------
        DataFrame
            A column for each condition: True or False for an estimate, and a probability for a
            posterior.

        See Also
        --------
        PoLIMPosterior.condition_bayes_factors : The evidence for each condition.

        References
        ----------
        Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
        independence model to polytomous data. *Psychometrika, 85*, 684-715.

        Examples
        --------
        >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
        >>> conditions = pb.PoLIM(states).fit(responses, seed=1).conditions(by="model")
        >>> conditions["modality"].to_dict()
        {'all items': True}
        """
        return tables.conditions(self._fit, metric, by, strict)

    def plot_structure(self, *, ax: Axes | None = None) -> Figure:
        """The Hasse diagram of up to 64 states, shaded by their probabilities.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.polim.plots import plot_structure

        return plot_structure(self.model, self._fit.means[0], ax)

    def plot_states(self) -> Figure:
        """Plot any number of states as a heat map of levels, each as high as its share.

        Returns
        -------
        Figure
            A new figure.
        """
        from polybayes.reports.heat_maps import plot_state_map

        return plot_state_map(self.model.levels, self.model.items, self._fit.means[0])

    def _instead_of_data(self) -> dict[str, Any]:
        if is_extracted(self.model.states):
            raise InputError(
                "A fit of extracted states cannot be saved without data, since many such states "
                "are one respondent's answers. Save it with its data, and keep the file as private."
            )
        return super()._instead_of_data()

    def _new_review(self) -> PoLIMReview:
        from polybayes.polim.review import PoLIMReview

        return PoLIMReview(self._fit, self._facts(), self._run())


class PoLIMEstimate(PoLIMResult, Estimate):
    """A PoLIM fitted by maximum likelihood or minimum discrepancy.

    It has the methods of `PoLIMResult`, `Estimate` and `Result`.
    """


class PoLIMPosterior(PoLIMResult, Posterior):
    """The posterior of a PoLIM.

    It also has the methods of `PoLIMResult`, `Posterior` and `Result`.
    """

    def condition_bayes_factors(
        self, metric: Metric = "manhattan", *, by: str = "item"
    ) -> pd.DataFrame:
        """The Bayes factor of each row condition against its complement.

        It is the condition's posterior odds over its odds under this model's own prior.

        Parameters
        ----------
        metric : str, matrix, function or dict, default "manhattan"
            As in `conditions`.
        by : {"item", "level"}, default "item"
            A whole item's condition can be so unlikely beforehand that no draw meets it and the
            bound says little. Single levels then show where it fails.

        Returns
        -------
        DataFrame
            By item and condition: the ``posterior`` and ``prior`` probability, ``ln_bf``, its
            ``mcse``, and a ``verdict`` from a threshold of 3. The ``method`` is "sampled" or,
            with fewer than 5 draws on one side, a 95% "lower bound" or "upper bound".
        """
        from polybayes.polim.evidence import condition_bayes_factors

        return condition_bayes_factors(
            self._fit, self.idata["posterior"].sizes["chain"], metric, by
        )
