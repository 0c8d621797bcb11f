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
        reference : int or str, optional
            The group to compare with. By default the first, in sorted or stated order.

        Returns
        -------
        DataFrame
            By group and ``attribute`` (GPDM) or ``state`` (PoLIM): the difference's ``estimate``,
            ``sd``, ``lower`` and ``upper``, and the ``reference`` group.

        See Also
        --------
        plot_contrasts : Draw this table.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> data = responses.to_frame().assign(school=["north", "south"] * 250)
        >>> fit = pb.GPDM(q_matrix, population=pb.Groups("school")).fit(data, starts=1, seed=1)
        >>> fit.contrasts().loc["south", "reference"].unique().tolist()
        ['north']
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
            The ``estimate``, ``sd``, ``lower`` and ``upper`` of each. For a regression they are by
            ``attribute`` (GPDM) or ``state`` (PoLIM) and ``term``, for `HigherOrder` by
            ``attribute`` and ``term``, and for `LogLinear` by ``effect``.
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
            By item: whether it is ``flagged``; the ``effect``, which is the mean gap in P(X >=
            category) between the two groups furthest apart, of which it ``favours`` one ``against``
            the other; the chi-square ``statistic`` with its ``df``, ``p_value`` and Holm's
            ``p_adjusted``; whether it served as an ``anchor``; and a ``note`` if it is not
            testable.

        See Also
        --------
        contrasts : How the groups differ in their classes.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> data = responses.to_frame().assign(school=["north", "south"] * 250)
        >>> data.loc[data["school"] == "south", "item1"] //= 2  # harder in the south
        >>> fit = pb.GPDM(q_matrix, population=pb.Groups("school")).fit(data, starts=1, seed=1)
        >>> fit.dif().query("flagged")["favours"].to_dict()
        {'item1': 'north'}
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
            Makes the result repeatable.

        Returns
        -------
        DataFrame
            One row for each respondent, under their id. A GPDM's columns are (draw, attribute),
            with 1 for mastery; a PoLIM's are the draws, which hold states.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> fit.plausible_values(10, seed=1).shape  # 10 sets of 5 attributes
        (500, 50)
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

        Of more than 40 differences, the clearest are drawn.

        Parameters
        ----------
        by : str, optional
            As in `contrasts`.
        reference : int or str, optional
            As in `contrasts`.
        prob : float, default 0.95
            The mass of the intervals.
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.reports.group_plots import plot_contrasts

        return plot_contrasts(self.contrasts(by, prob, reference=reference), ax)
