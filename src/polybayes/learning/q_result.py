"""A Q-matrix that was learned from responses."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.errors import InputError, require_probability
from polybayes.findings import CAUTION, Finding, number
from polybayes.learning import findings, q_findings
from polybayes.learning.q_chain import bits_of, effects_of, profiles
from polybayes.learning.result import Learned, at_most_one
from polybayes.results.fit import classification_table, spread_of, summary_table
from polybayes.space.profiles import profile_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.learning.q_review import QMatrixReview


class LearnedQMatrix(Learned):
    """The posterior that `learn_q_matrix` drew.

    Attributes
    ----------
    seed : int
        The seed that repeats the run, also where none was given.
    n_respondents : int
        Those learned from: all who answered, or a random sample of very many.

    See Also
    --------
    learn_q_matrix : The function that makes one.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(300, seed=1)
    >>> some = responses.select(["item1", "item2", "item6", "item16", "item17"])  # of A1 and A2
    >>> learned = pb.learn_q_matrix(some, attributes=2, effort=0.1, seed=1)
    >>> learned.classify().columns.tolist()
    ['profile', 'probability', 'items_answered', 'A1', 'A2']
    """

    kind = "learned Q-matrix"

    @property
    def attributes(self) -> list[str]:
        """The experts' names, or else A1, A2, ... in the order of their first items."""
        return list(self._found["attributes"])

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """Items x attributes: the posterior probability that the item needs the attribute."""
        q_vectors = np.array([draw.labels for draw in self._draws.all])
        return self._by_entry(bits_of(q_vectors, len(self.attributes)).mean(axis=0))

    @cached_property
    def q_matrix(self) -> pd.DataFrame:
        """Items x attributes: 1 where that is likelier than 0.

        Every item also gets its likeliest attribute, and every attribute its likeliest item, so
        that `GPDM` takes the matrix.
        """
        chances = self.probabilities.to_numpy()
        entries = chances > 0.5
        entries[np.arange(len(chances)), chances.argmax(axis=1)] = True
        entries[chances.argmax(axis=0), np.arange(chances.shape[1])] |= chances.any(axis=0)
        return self._by_entry(entries.astype(np.int64))

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Items x attributes: what mastery adds to the mean answer, as a share of the scale."""
        by_draw = [effects_of(d.item_probs[d.rows]) for d in self._draws.thinned(200).all]
        steps = np.array([len(codes) - 1 for codes in self.coding.categories.values()])
        return self._by_entry(np.mean(by_draw, axis=0) / steps[:, None])

    @property
    def experts(self) -> pd.DataFrame | None:
        """The matrix that was given, if any."""
        return self._found["experts"]

    @property
    def comparison(self) -> pd.DataFrame | None:
        """By number of attributes, if several were tried: how well held-out people are predicted.

        The columns are the ``log_likelihood`` per respondent, its ``difference`` from the best,
        that difference's ``se``, and which number was ``chosen``.
        """
        return self._found["comparison"]

    def changes(self) -> pd.DataFrame:
        """The entries in which `q_matrix` departs from the experts', the surest first.

        Returns
        -------
        DataFrame
            By item and attribute: the ``change``, "add" or "remove", and the ``probability``
            that the experts' entry is wrong.
        """
        if self.experts is None:
            raise InputError("There is nothing to compare with, since no `q_matrix` was given.")
        stated = self.experts.to_numpy()
        rows, columns = changed = np.nonzero(self.q_matrix.to_numpy() != stated)
        labels = [self.q_matrix.index[rows], self.q_matrix.columns[columns]]
        table = {
            "change": np.where(stated[changed], "remove", "add"),
            "probability": np.abs(self.probabilities.to_numpy() - stated)[changed],
        }
        index = pd.MultiIndex.from_arrays(labels, names=["item", "attribute"])
        return pd.DataFrame(table, index).sort_values("probability", ascending=False, kind="stable")

    def prevalence(self, prob: float = 0.95) -> pd.DataFrame:
        """The share of the population that masters each attribute.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the interval, which includes the doubt about the Q-matrix.

        Returns
        -------
        DataFrame
            By attribute: ``estimate``, ``sd``, ``lower`` and ``upper``.
        """
        require_probability(prob=prob)
        shares = np.array([draw.class_probs for draw in self._draws.all])
        draws = shares @ profiles(len(self.attributes))
        index = pd.Index(self.attributes, name="attribute")
        return summary_table(index, draws.mean(axis=0), *spread_of(draws, prob))

    def classify(self, responses: Any = None, *, draws: int = 400) -> pd.DataFrame:
        """Classify respondents, averaged over the Q-matrices and parameters that were drawn.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `log_likelihood`.
        draws : int, default 400
            The most draws to average over.

        Returns
        -------
        DataFrame
            One row per input row: the likeliest ``profile``, its ``probability``, the number of
            ``items_answered``, and each attribute's mastery probability.
        """
        mastery = profiles(len(self.attributes))
        labels = np.array(profile_labels(mastery, self.attributes), object)

        def table(posteriors: Floats, answered: Ints) -> pd.DataFrame:
            common = {
                "profile": labels[posteriors.argmax(axis=1)],
                "probability": at_most_one(posteriors.max(axis=1)),
                "items_answered": answered,
            }
            own = zip(self.attributes, at_most_one(posteriors @ mastery).T, strict=True)
            return classification_table(common, dict(own))

        return self._by_respondent(responses, self._thinned(draws), lambda _, p: p, table)

    def plot(self) -> Figure:
        """A heat map of the entries' probabilities, beside the experts' matrix if there is one.

        Returns
        -------
        Figure
            A new figure.
        """
        from polybayes.learning.plots import plot_entries

        return plot_entries(self.probabilities, self.q_matrix, self.experts, self._found["fixed"])

    def plot_comparison(self, *, ax: Axes | None = None) -> Figure:
        """Plot the `comparison` of the numbers of attributes.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.learning.plots import plot_attribute_counts

        if self.comparison is None:
            raise InputError("Only one number of attributes was tried; give `attributes` a range.")
        return plot_attribute_counts(self.comparison, ax)

    def _by_entry(self, values: Floats | Ints) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(self.coding.items, name="item"), self.attributes)

    def _facts(self) -> dict[str, str]:
        n_items = len(self.coding.items)
        source = "from nothing" if self.experts is None else "from the experts' matrix"
        return {
            "Q-matrix": f"{n_items} items, {number(len(self.attributes), 'attribute')}",
            "Attributes": ", ".join(self.attributes),
            "Learned": f"{source}, on {self._sample_line()}",
        }

    def _findings(self) -> list[Finding]:
        found = [findings.convergence(self._diagnostics)]
        found += [q_findings.starts(self._found["n_agreeing"], self._found["n_starts"])]
        if self.comparison is not None:
            found.append(q_findings.attribute_count(self.comparison))
        found += [q_findings.entries(self.probabilities)]
        found += q_findings.attributes(self.probabilities)
        found += q_findings.items(self.effects, self.n_respondents)
        if self.experts is not None:
            found += q_findings.changes(self.changes(), self.experts, self.q_matrix)
        if toll := self._found["toll"]:
            found.append(q_findings.RESTRAINED.found(CAUTION, toll=toll))
        return found

    def _part(self) -> tuple[dict[str, int], QMatrixReview]:
        from polybayes.learning.q_review import QMatrixReview

        return {"attributes": len(self.attributes)}, QMatrixReview(
            q_matrix=self.q_matrix,
            probabilities=self.probabilities,
            effects=self.effects,
            prevalence=self.prevalence(),
            comparison=self.comparison,
            experts=self.experts,
            fixed=self._found["fixed"],
            changes=None if self.experts is None else self.changes(),
        )
