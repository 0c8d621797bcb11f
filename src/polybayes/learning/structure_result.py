"""A knowledge structure that was learned from responses."""

from functools import cache, cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.errors import BadArgument, InputError, require_probability
from polybayes.findings import CAUTION, PROBLEM, Finding, number
from polybayes.learning import findings, meaning, structure_findings
from polybayes.learning.result import Learned, at_most_one
from polybayes.learning.states import RECURS, States, n_states
from polybayes.learning.structure_chain import errors_of, levels_of
from polybayes.measurement.levels import level_label
from polybayes.results.fit import classification_table, spread_of, summary_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.learning.structure_review import StructureReview

SIDES = "just_mastered", "ready_to_learn"


class LearnedStructure(Learned):
    """The posterior that `learn_structure` drew.

    Attributes
    ----------
    seed : int
        The seed that repeats the run, also where none was given.
    n_respondents : int
        Those learned from: all who answered, or a random sample of very many.

    See Also
    --------
    learn_structure : The function that makes one.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(200, n_states=3, n_items=6, n_levels=3, seed=1)
    >>> learned = pb.learn_structure(responses, effort=0.1, seed=1)
    >>> learned.fringes().columns.tolist()
    ['just_mastered', 'ready_to_learn']
    """

    kind = "learned structure"

    @cached_property
    def states(self) -> pd.DataFrame:
        """States x items, in the responses' codes after reversal, as `PoLIM` takes them.

        These are the states that recur in at least 80% of the draws. If those hold under 80% of
        the respondents, the states of one typical draw are added; `class_probabilities` tells
        them apart. A state that could give away someone's answers is named like "extracted 7",
        and no report shows its levels.
        """
        return self._states.frame(self.coding.categories, self._private)

    @cached_property
    def n_states(self) -> pd.Series:
        """The posterior probability of each number of states that three or more people are in."""
        drawn = pd.Series([n_states(draw) for draw in self._draws.all], name="n_states")
        return drawn.value_counts(normalize=True).sort_index().rename("probability")

    @property
    def comparison(self) -> pd.DataFrame:
        """How well held-out respondents are predicted, beside the best latent class model.

        The columns are the ``log_likelihood`` per respondent, its ``difference`` from the
        structure's, and that difference's ``se``.
        """
        return self._found["comparison"]

    def class_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """The share of the population in each of `states`, and how reliably it recurs.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the interval.

        Returns
        -------
        DataFrame
            By state: the ``estimate``, ``sd``, ``lower`` and ``upper`` of its share, which is 0 in
            a draw that lacks it, and its ``recurrence``: the share of the draws in which three or
            more people are in it.
        """
        require_probability(prob=prob)
        shares = self._states.shares
        table = summary_table(self.states.index, shares.mean(axis=0), *spread_of(shares, prob))
        return table.assign(recurrence=self._states.recurrence)

    def item_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """The probability of each answer, given the true level.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the interval. A level that no state uses keeps its prior.

        Returns
        -------
        DataFrame
            By ``item``, true level (``group``) and ``category``: ``estimate``, ``sd``, ``lower``
            and ``upper``.
        """
        require_probability(prob=prob)
        cells = [
            (item, level_label(level), answer)
            for item, codes in self.coding.categories.items()
            for level in codes
            for answer in codes
        ]
        is_cell = self._is_level[:, :, None] & self._is_level[:, None]
        draws = np.array([errors_of(draw)[is_cell] for draw in self._draws.all])
        index = pd.MultiIndex.from_tuples(cells, names=["item", "group", "category"])
        return summary_table(index, draws.mean(axis=0), *spread_of(draws, prob))

    def classify(self, responses: Any = None, *, draws: int = 200) -> pd.DataFrame:
        """Classify respondents, averaged over the structures and parameters that were drawn.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `log_likelihood`.
        draws : int, default 200
            The most draws to average over.

        Returns
        -------
        DataFrame
            One row per input row: the likeliest ``state`` among `states`, its ``probability``, the
            probability of a state that is ``unlisted``, the number of ``items_answered``, and each
            item's likeliest true level. The levels take all states into account, listed or not.
        """
        chosen, n_listed = self._thinned(draws), len(self.states)
        places = cache(lambda position: self._states.places(levels_of(chosen.all[position])))
        # The last class of a draw has the level `width` on every item, and so counts for none.
        width = self._is_level.shape[1]

        def values(position: int, posteriors: Floats) -> Floats:
            own, rows = places(position), chosen.all[position].rows
            listed = np.zeros((len(posteriors), n_listed))
            listed[:, own[own >= 0]] = posteriors[:, :-1][:, own >= 0]
            has_level = rows.T[:, :, None] % (width + 1) == np.arange(width)
            return np.hstack([listed, posteriors @ has_level.reshape(len(has_level), -1)])

        def table(means: Floats, answered: Ints) -> pd.DataFrame:
            listed, by_level = np.split(means, [n_listed], axis=1)
            common = {
                "state": self.states.index[listed.argmax(axis=1)],
                "probability": at_most_one(listed.max(axis=1)),
                "unlisted": 1 - at_most_one(listed.sum(axis=1)),
                "items_answered": answered,
            }
            ranks = by_level.reshape(len(means), *self._is_level.shape).argmax(axis=2)
            scales = zip(self.coding.categories.items(), ranks.T, strict=True)
            return classification_table(
                common, {i: pd.Index(codes)[own] for (i, codes), own in scales}
            )

        return self._by_respondent(responses, chosen, values, table)

    def prerequisites(
        self, least: float = 0.5, *, tolerance: float = meaning.TOLERANCE
    ) -> pd.DataFrame:
        """Which levels of which items need which others, with the probability of each.

        Reaching a level of an item needs a level of another, if whoever truly reaches the first
        also reaches the second. That is an order in the population, and no proof of a cause.

        Parameters
        ----------
        least : float, default 0.5
            The least probability to list. 0 lists every pair of levels of different items.
        tolerance : float, default 0.005
            The share of the respondents who may be exceptions, and at least two of them. No
            sample can rule out a state of very few.

        Returns
        -------
        DataFrame
            By ``item``, ``level``, ``needs_item`` and ``needs_level``, surest first: the
            ``probability``, and the ``exceptions`` as a share of those who reach the level.
        """
        probabilities, exceptions = self._prerequisites(least, tolerance)
        steps = self._steps
        pairs = np.nonzero((probabilities >= least) & (steps.items[:, None] != steps.items))
        index = pd.MultiIndex.from_arrays(
            [steps.labels.get_level_values(k)[side] for side in pairs for k in (0, 1)],
            names=["item", "level", "needs_item", "needs_level"],
        )
        columns = {"probability": probabilities[pairs], "exceptions": exceptions[pairs]}
        return pd.DataFrame(columns, index).sort_values(
            "probability", ascending=False, kind="stable"
        )

    def fringe_probabilities(self, responses: Any = None, *, draws: int = 200) -> pd.DataFrame:
        """The probability that each level of each item is in a respondent's fringes.

        The inner fringe, ``just_mastered``, holds what sets the respondent's state apart from the
        nearest states below it. The outer one, ``ready_to_learn``, holds the next level of each
        item that the nearest states above it raise.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `log_likelihood`.
        draws : int, default 200
            The most draws to average over.

        Returns
        -------
        DataFrame
            One row per input row, and a column for each fringe, item and level.
        """
        chosen, steps = self._thinned(draws), self._steps
        labels = [(side, *label) for side in SIDES for label in steps.labels]
        columns = pd.MultiIndex.from_tuples(labels, names=["fringe", "item", "level"])
        fringes = cache(lambda position: meaning.fringes(chosen.all[position], steps))
        return self._by_respondent(
            responses,
            chosen,
            lambda position, posteriors: posteriors @ fringes(position),
            lambda means, _: pd.DataFrame(at_most_one(means), columns=columns),
        )

    def fringes(
        self, responses: Any = None, *, least: float = 0.5, draws: int = 200
    ) -> pd.DataFrame:
        """What each respondent has just mastered, and could learn next, in words.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `log_likelihood`.
        least : float, default 0.5
            The least of the `fringe_probabilities` to name.
        draws : int, default 200
            The most draws to average over.

        Returns
        -------
        DataFrame
            One row per input row. ``just_mastered`` and ``ready_to_learn`` hold text such as
            "add; divide ≥ 2", which is empty where nothing is so likely.
        """
        require_probability(least=least)
        chances = self.fringe_probabilities(responses, draws=draws)
        names = np.array(self._steps.names, object)
        named = {
            s: ["; ".join(names[row]) for row in chances[s].to_numpy() >= least] for s in SIDES
        }
        return pd.DataFrame(named, chances.index)

    def plot_prerequisites(
        self,
        least: float | None = None,
        *,
        tolerance: float = meaning.TOLERANCE,
        ax: Axes | None = None,
    ) -> Figure:
        """The diagram of the `prerequisites`, without those that follow from others.

        Parameters
        ----------
        least : float, optional
            The least probability to draw. By default 0.5, or 0.9 or 0.99 to stay near 40 arrows.
        tolerance : float, default 0.005
            As in `prerequisites`.
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.learning.plots import plot_diagram

        return plot_diagram(self._diagram(least, tolerance), self._steps, ax)

    def plot_states(self, *, ax: Axes | None = None) -> Figure:
        """Plot each state's recurrence against its share.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.learning.plots import plot_recurrence

        return plot_recurrence(self.class_probabilities(), ax)

    @cached_property
    def _states(self) -> States:
        return States(self._draws)

    @cached_property
    def _private(self) -> Bools:
        return self._states.private(self.responses.patterns)

    @cached_property
    def _steps(self) -> meaning.Steps:
        return meaning.Steps.of(self.coding.categories)

    @cached_property
    def _is_level(self) -> Bools:
        sizes = self.responses.n_categories
        return np.arange(sizes.max()) < sizes[:, None]

    def _prerequisites(self, least: float, tolerance: float) -> tuple[Floats, Floats]:
        for name, value in {"least": least, "tolerance": tolerance}.items():
            if not (isinstance(value, Real) and 0 <= value <= 1):
                raise BadArgument(name, f"must be from 0 to 1, not {value!r}.")
        return meaning.prerequisites(self._draws.thinned(400), self._steps, tolerance)

    def _diagram(self, least: float | None, tolerance: float) -> meaning.Diagram:
        probabilities = self._prerequisites(least or 0, tolerance)[0]
        if least is None:
            return meaning.readable_diagram(probabilities, self._steps)
        return meaning.diagram(probabilities, self._steps, least)

    def _require_anonymous(self) -> None:
        raise InputError(
            "A learned structure cannot be saved without data, since the small states of its draws "
            "are single respondents' answers. Save it with its data, and keep the file as private."
        )

    def _facts(self) -> dict[str, str]:
        drawn = [n_states(draw) for draw in self._draws.all]
        low, middle, high = np.quantile(drawn, [0.025, 0.5, 0.975], method="nearest")
        return {
            "Structure": f"{number(len(self.states), 'state')}, {len(self.coding.items)} items",
            "Learned": f"on {self._sample_line()}",
            "Number of states": f"{middle:,} in a typical draw (95% interval {low:,} to {high:,})",
        }

    def _findings(self) -> list[Finding]:
        states, found = self._states, self._found
        recurring = int((states.recurrence >= RECURS).sum())
        alike = structure_findings.predict_alike(gap := found["disagreement"], found["spread"])
        run = findings.convergence(self._diagnostics)
        if alike and not self.converged:
            run = structure_findings.UNSETTLED.found(CAUTION, run=self.convergence)
        return [
            structure_findings.replication(recurring, states.recurring_share, gap, alike),
            structure_findings.prediction(self.comparison, found["n_held_out"]),
            run,
            *structure_findings.identification(states.levels, self.responses.n_categories),
            *([structure_findings.CROWDED.found(PROBLEM)] if found["crowded"] else []),
        ]

    def _part(self) -> tuple[dict[str, int], StructureReview]:
        from polybayes.learning.structure_review import StructureReview

        return {"states": len(self.states)}, StructureReview(
            states=self.states,
            private=self._private,
            class_probabilities=self.class_probabilities(),
            item_probabilities=self.item_probabilities(),
            n_states=self.n_states,
            comparison=self.comparison,
            prerequisites=self.prerequisites(),
            diagram=self._diagram(None, meaning.TOLERANCE),
            steps=self._steps,
        )
