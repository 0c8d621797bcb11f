"""Adaptive assessment: ask the most informative item, update, stop when one class stands out."""

from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.display import Described
from polybayes.errors import InputError, require_count
from polybayes.inputs.names import find, mark_of
from polybayes.inputs.responses import Coding
from polybayes.kernels.restrictions import FLOOR
from polybayes.results.fit import Fit

_CHUNK = 2_000_000  # entries in the largest table of respondents by classes or cells
_NOTHING = 1e-9  # bits


class Questioner:
    """The rules of an assessment, applied to many rows of class probabilities at once."""

    def __init__(self, fit: Fit[Any], threshold: float, max_items: int | None) -> None:
        from scipy.special import entr

        if not 0 < threshold <= 1:
            raise InputError(f"threshold must be above 0 and at most 1, not {threshold!r}.")
        require_count(max_items=max_items)
        self.spec, self.threshold = fit.spec, threshold
        self.max_items = max_items or len(self.spec.items)
        self.prior, item_probs = fit.means
        self.table = self.spec.to_table(np.maximum(item_probs, FLOOR))
        self._noise = entr(self.table).sum(axis=1)

    def gains(self, posteriors: Floats) -> Floats:
        """By item, in bits: the answer's entropy, less what is left of it given the class."""
        from scipy.special import entr

        sizes, starts = self.spec.group_sizes(posteriors), self.spec.first_row[:-1]
        gains = -np.add.reduceat(sizes * self._noise, starts, axis=1)
        for category in self.table.T:
            gains += entr(np.add.reduceat(sizes * category, starts, axis=1))
        return np.maximum(gains, 0) / np.log(2)

    def is_sure(self, posteriors: Floats) -> Bools:
        """Classes that no item tells apart count as one, or the threshold is never reached."""
        distinct, member_of = self.spec.equivalent
        if len(distinct) < len(member_of):
            order = np.argsort(member_of)
            starts = np.searchsorted(member_of[order], np.arange(len(distinct)))
            posteriors = np.add.reduceat(posteriors[:, order], starts, axis=1)
        return (posteriors.max(axis=1) >= self.threshold) & (self.threshold < 1)

    def choose(self, posteriors: Floats, asked: Bools, answered: Ints) -> Ints:
        """The next item's position, or -1 to stop."""
        chosen = np.full(len(posteriors), -1)
        going = ~self.is_sure(posteriors) & (answered < self.max_items)
        if going.any():
            # Rounding lets the first of equally good items win, however the sums were ordered.
            gains = np.where(asked[going], 0, self.gains(posteriors[going]).round(12))
            chosen[going] = np.where(gains.max(axis=1) > _NOTHING, gains.argmax(axis=1), -1)
        return chosen

    def update(self, posteriors: Floats, items: Ints, ranks: Ints) -> Floats:
        """Bayes' rule for one answer per row. A rank of -1 changes nothing."""
        likelihoods = np.c_[self.table, np.ones(len(self.table))].T
        joint = posteriors * likelihoods[ranks[:, None], self.spec.rows[items]]
        return joint / joint.sum(axis=1, keepdims=True)

    def replay(self, ranks: Ints) -> tuple[Floats, Ints]:
        """Each pattern's final class probabilities and number of answers.

        Patterns that have answered alike so far have one node, whose work is done once.
        """
        final, used = np.empty((len(ranks), len(self.prior))), np.empty(len(ranks), int)
        patterns, node = np.arange(len(ranks)), np.zeros(len(ranks), int)
        posteriors, answered = self.prior[None], np.zeros(1, int)
        asked, branches = np.zeros((1, ranks.shape[1]), bool), self.table.shape[1] + 1
        while len(patterns):
            items = self.choose(posteriors, asked, answered)
            done = items[node] < 0
            final[patterns[done]], used[patterns[done]] = (
                posteriors[node[done]],
                answered[node[done]],
            )
            patterns, node = patterns[~done], node[~done]
            node, keys = pd.factorize(node * branches + ranks[patterns, items[node]] + 1)
            parent, given = keys // branches, keys % branches - 1
            posteriors = self.update(posteriors[parent], items[parent], given)
            asked, answered = asked[parent], answered[parent] + (given >= 0)
            asked[np.arange(len(keys)), items[parent]] = True
        return final, used


class AdaptiveAssessment(Described):
    """One respondent's assessment, made by `Result.adaptive`.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
    >>> assessment = pb.PoLIM(states).fit(responses, seed=1).adaptive()
    >>> while (item := assessment.next_item()) is not None:
    ...     assessment.answer(item, 2)  # the top answer to whatever is asked
    >>> assessment.probability >= 0.9, len(assessment.history) < 6
    (True, True)
    """

    def __init__(self, fit: Fit[Any], threshold: float, max_items: int | None) -> None:
        self._fit, self._rules = fit, Questioner(fit, threshold, max_items)
        self.reset()

    def reset(self) -> None:
        """Start again, for the next respondent."""
        self._posterior, self._answered = self._rules.prior[None], np.zeros(1, int)
        self._asked = np.zeros((1, len(self._fit.spec.items)), bool)
        self._steps: list[tuple[Any, ...]] = []

    def next_item(self) -> str | None:
        """The most informative item not yet asked, or None once the assessment is over.

        Returns
        -------
        str or None
            The item's name.
        """
        (position,) = self._rules.choose(self._posterior, self._asked, self._answered)
        return None if position < 0 else self._fit.spec.names[position]

    @property
    def done(self) -> bool:
        """Whether the threshold or the most items are reached, or no informative item is left."""
        return self.next_item() is None

    def answer(self, item: str, answer: Any) -> None:
        """Record a raw answer to any item not yet asked. None, or a missing code, skips the item.

        The fit's missing codes, reversal and merges are applied to the answer, unless the item is
        named as `Responses.to_frame` names a recoded one.

        Parameters
        ----------
        item : str
            The item's name.
        answer : int, str or None
            The answer, in the raw data's codes.
        """
        names = self._fit.spec.names
        (name,) = find([item], names, "The answer")
        position = names.index(name)
        if self._asked[0, position]:
            raise InputError(f"Item '{name}' has been asked already; reset() starts again.")
        coding = Coding({name: self._fit.coding.scales[name]})
        rank = coding.apply(pd.DataFrame({name + mark_of(item): [answer]})).ranks[0]
        self._posterior = self._rules.update(self._posterior, np.array([position]), rank)
        self._asked[0, position] = True
        self._answered += rank >= 0
        self._steps.append((name, answer, self.state, self.probability))

    @property
    def probabilities(self) -> pd.Series:
        """The probability of each state or profile, given the answers so far."""
        return pd.Series(self._posterior[0], self._fit.spec.classes, name="probability")

    @property
    def state(self) -> str:
        """The likeliest state or profile."""
        return str(self.probabilities.idxmax())

    @property
    def probability(self) -> float:
        """The probability of `state`."""
        return float(self._posterior.max())

    @property
    def classification(self) -> pd.Series:
        """The respondent's row as in `Result.classify`, with levels or mastery probabilities."""
        return self._fit.classification(self._posterior, self._answered).iloc[0].rename(None)

    @property
    def gains(self) -> pd.Series:
        """What each remaining item is expected to tell about the class, in bits, best first."""
        gains = pd.Series(self._rules.gains(self._posterior)[0], self._fit.spec.names, name="bits")
        return gains[~self._asked[0]].sort_values(ascending=False, kind="stable")

    @property
    def history(self) -> pd.DataFrame:
        """Each item asked, its answer, and the likeliest class after it."""
        columns = ["item", "answer", self._fit.spec.classes.name, "probability"]
        steps = pd.RangeIndex(1, len(self._steps) + 1, name="step")
        return pd.DataFrame(self._steps, steps, columns)

    def replay(self, responses: Any = None) -> pd.DataFrame:
        """Assess each of these respondents afresh, looking up the answers that are asked for.

        A missing answer skips the item.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `Result.classify`. By default the fitted respondents.

        Returns
        -------
        DataFrame
            The table of `Result.classify`, with ``items_answered`` the number that the assessment
            used.
        """
        fit, spec = self._fit, self._fit.spec
        coded = fit.coded(responses)
        ranks, _, inverse = coded.patterns
        n_chunks = len(ranks) * max(len(spec.classes), len(spec.is_cell)) // _CHUNK + 1
        chunks = np.array_split(ranks, n_chunks)
        pieces = [fit.classification(*self._rules.replay(chunk)) for chunk in chunks]
        return pd.concat(pieces).take(inverse).set_axis(coded.index)

    def description(self) -> dict[str, str]:
        """Where the assessment stands, line by line."""
        item, sure = self.next_item(), self._rules.is_sure(self._posterior)[0]
        ending = "the threshold is reached" if sure else "it ended short of the threshold"
        return {
            "Answered": f"{self._answered[0]} of {self._asked.size} items",
            "Likeliest": f"{self.state}, with probability {self.probability:.2f}",
            "Next item": f"none; {ending}" if item is None else item,
        }
