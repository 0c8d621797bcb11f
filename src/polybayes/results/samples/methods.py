"""The methods of every result that concern groups and covariates."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from polybayes.arrays import Seed
from polybayes.inputs.codes import Code
from polybayes.inputs.names import Names
from polybayes.results.fit import Fit
from polybayes.results.samples import subgroups
from polybayes.results.samples.dif import ALPHA, LEAST_EFFECT, dif
from polybayes.results.samples.plausible import plausible_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class SampleMethods:
    """Part of `Result`. All of these honour the sampling design."""

    _fit: Fit[Any]

    def contrasts(
        self, by: str | None = None, prob: float = 0.95, *, reference: Code | None = None
    ) -> pd.DataFrame:
        """Each group's prevalence less that of a reference group.

        Under a `Regression` these are the groups as they are, with their other covariates;
        `coefficients` holds those equal.

        Parameters
        ----------
        by : str, optional
            A variable of the fit's `Groups` or `Regression`; by default its only one.
        prob : float, default 0.95
            The mass of the intervals.
        reference : optional
            The group to compare with. By default the first, in sorted or stated order.

        Returns
        -------
        DataFrame
            By group and attribute (GPDM) or state (PoLIM).
        """
        return subgroups.contrasts(self._fit, by, reference, prob)

    def coefficients(self, prob: float = 0.95) -> pd.DataFrame:
        """The population's coefficients: `Regression`'s log odds ratios, or `HigherOrder`'s curves.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            For a regression, by attribute (GPDM) or state (PoLIM) and term.
        """
        return subgroups.coefficients(self._fit, prob)

    def dif(
        self,
        by: str | None = None,
        *,
        anchors: Names | None = None,
        alpha: float = ALPHA,
        least_effect: float = LEAST_EFFECT,
    ) -> pd.DataFrame:
        """Test which items work differently between groups, among people of the same class.

        Whatever the fit's population and method, this is a score test at a fit by EM in which
        the groups may differ in their classes.

        Parameters
        ----------
        by : str, optional
            Any background variable of the responses; by default the population's only one.
        anchors : sequence of str, optional
            Items that are known to work alike. By default items stop being anchors one by one,
            the clearest first, and more than half of them remain.
        alpha : float, default 0.05
            The chance of flagging any sound item.
        least_effect : float, default 0.02
            A smaller effect is not flagged, however large the sample.

        Returns
        -------
        DataFrame
            By item: whether it is ``flagged``; the ``effect``, which is the mean gap in
            P(X >= category) between the two groups furthest apart, of which it ``favours`` one
            ``against`` the other; the chi-square ``statistic`` with its ``df``, ``p_value`` and
            Holm's ``p_adjusted``; and whether it served as an ``anchor``.
        """
        by = subgroups.only_variable(self._fit, by)
        return dif(self._fit, by, anchors, alpha, least_effect)

    def plausible_values(
        self, n: int = 10, *, responses: Any = None, seed: Seed = None
    ) -> pd.DataFrame:
        """Draw each respondent's class from its posterior, given their answers and background.

        Each set has its own draw of the parameters. Analyse each, and combine the results by
        Rubin's rules. They are for statements about groups, and never about a person. A relation
        with a variable that the population does not depend on comes out too weak.

        Parameters
        ----------
        n : int, default 10
            The number of sets.
        responses : Responses, DataFrame or path, optional
            As in ``classify``, with the background. By default the fitted respondents.
        seed : int, optional

        Returns
        -------
        DataFrame
            One row for each respondent, under their id. A GPDM's columns are (draw, attribute),
            with 1 for mastery; a PoLIM's are the draws, which hold states.
        """
        return plausible_values(self._fit, n, responses, seed)

    def plot_contrasts(
        self,
        by: str | None = None,
        *,
        reference: Code | None = None,
        prob: float = 0.95,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the groups' differences. Diamonds have intervals that leave out zero.

        Parameters
        ----------
        by, reference, prob
            As in `contrasts`. Of more than 40 differences, the clearest are drawn.
        ax : Axes, optional

        Returns
        -------
        Figure
        """
        from polybayes.reports.group_plots import plot_contrasts

        return plot_contrasts(self.contrasts(by, prob, reference=reference), ax)
