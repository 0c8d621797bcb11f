"""What a fitted PoLIM adds to every result."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats
from polybayes.errors import InputError, listing, require_choice
from polybayes.inference.discrepancy import shared_counts
from polybayes.polim.conditions import (
    CONDITIONS,
    ROW_CONDITIONS,
    Metric,
    distances_by_item,
    margins,
)
from polybayes.results.estimate import Estimate
from polybayes.results.information import BOUNDARY
from polybayes.results.posterior import Posterior
from polybayes.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.polim.model import PoLIM

NOT_ESTIMABLE = "not estimable"
_TIE = 1e-6  # estimates this close are equal: EM only approaches a probability of zero


def level_label(code: Any) -> str:
    """The name of the group of states that give an item this level."""
    return f"level {code}"


class PoLIMResult(Result):
    """The methods that a PoLIM's estimate and posterior share."""

    model: "PoLIM"

    @cached_property
    def _estimable(self) -> Bools:
        """By row of the model's table."""
        return np.ones(len(self.spec.is_cell), bool)

    def item_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """The probability of each answer, by item, true level and category.

        A level that no state uses, or that nobody reaches under minimum discrepancy, has NaN and
        the ``note`` "not estimable".
        """
        return self._on_all_levels(super().item_probabilities(prob))

    def _on_all_levels(self, table: pd.DataFrame) -> pd.DataFrame:
        """From a table by cell to one with every level of every item."""
        cells = [
            (item.name, level_label(level), answer)
            for item in self.spec.items
            for level in item.categories
            for answer in item.categories
        ]
        known = table[self._estimable[np.nonzero(self.spec.is_cell)[0]]]
        if len(known) == len(cells):
            return table
        index = pd.MultiIndex.from_tuples(cells, names=table.index.names)
        table = known.assign(note=known.get("note", "")).reindex(index)
        return table.fillna({"note": NOT_ESTIMABLE})

    def blim_parameters(self, prob: float = 0.95) -> pd.DataFrame:
        r"""The BLIM's parameters, by item, if all items have two levels.

        The "careless error" is :math:`\beta_q = \epsilon_q(1, 0)`, and the "lucky guess" is
        :math:`\eta_q = \epsilon_q(0, 1)`.
        """
        if longer := [item.name for item in self.spec.items if len(item.categories) > 2]:
            raise InputError(
                f"Careless errors and lucky guesses need two levels, but there are more in "
                f"{listing(longer)}; see item_probabilities()."
            )
        names = [self.spec.names, ["careless error", "lucky guess"]]
        rows = np.add.outer(4 * np.arange(len(self.spec.items)), [2, 1]).ravel()
        index = pd.MultiIndex.from_product(names, names=["item", "parameter"])
        return self.item_probabilities(prob).take(rows).set_axis(index)

    def decay_rates(self, prob: float = 0.95) -> pd.DataFrame:
        """Upsilon for each answer below the true level, and omega for each above (Eq. 11).

        A rate is an answer's probability over that of its neighbour towards the true level.
        Half-monotone rows have all rates below one. A rate is NaN where an estimate puts that
        neighbour at zero.
        """
        row, answer = np.nonzero(self.spec.is_cell)
        towards = np.arange(len(row)) - np.sign(answer - self.model.row_levels[row])
        with np.errstate(invalid="ignore"):  # a bootstrap sample may put a neighbour at zero
            table = self.summarize(lambda _, p: p / p[:, towards], self.spec.cells, prob)
        if isinstance(self, Estimate):
            lost = table["sd"].isna() & (table["note"] == "")
            table.loc[lost, ["lower", "upper", "note"]] = np.nan, np.nan, BOUNDARY
            table.loc[self.item_probs[towards] < _TIE] = np.nan
            table = table.fillna({"note": NOT_ESTIMABLE}).assign(lower=table["lower"].clip(0))
        sizes = self.spec.n_categories
        side = np.concatenate([np.subtract.outer(range(n), range(n)).ravel() for n in sizes])
        table = self._on_all_levels(table)
        table.insert(0, "rate", np.where(side > 0, "upsilon", "omega"))
        return table[side != 0]

    def _margins(self, metric: Metric) -> list[Floats]:
        """By item: draw x level x condition, positive where it holds and NaN where unknown."""
        spec, cells, found = self.spec, self.parameter_draws()[1], []
        for j, distances in enumerate(distances_by_item(metric, spec.items)):
            rows, n = slice(*spec.first_row[j : j + 2]), len(distances)
            tables, known = cells[:, spec.item_cells(j)], self._estimable[rows]
            errors = np.full((len(cells), n, n), np.nan)
            errors[:, self.model.row_levels[rows][known]] = tables.reshape(len(cells), -1, n)[
                :, known
            ]
            found.append(margins(errors, distances))
        return found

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
        metric : {"manhattan", "hamming"}, matrix, function or dict, default "manhattan"
            The distances between levels. A function takes two ranks; a dict goes by item.
        by : {"item", "level", "model"}, default "item"
            One row per item, per true level of each item, or one for all items at once.
        strict : bool, default False
            Count an estimate's ties as failures, as the paper does. Ties arise where two
            probabilities are zero, or where a monotone fit pools them.
        """
        require_choice("by", by, ("item", "level", "model"))
        found = self._margins(metric)
        if by == "level":
            known = ~np.isnan(np.concatenate([item[0, :, 0] for item in found]))
            index, least = self._level_index()[known], np.concatenate(found, axis=1)[:, known]
        else:
            index = pd.Index(self.spec.names, name="item")
            least = np.stack([np.fmin.reduce(m, axis=1, initial=np.inf) for m in found], axis=1)
        if by == "model":
            index, least = pd.Index(["all items"]), least.min(axis=1, keepdims=True)
        if isinstance(self, Estimate):
            return pd.DataFrame(least[0] > (_TIE if strict else -_TIE), index, list(CONDITIONS))
        return pd.DataFrame((least >= 0).mean(axis=0), index, list(CONDITIONS))

    def _level_index(self) -> pd.MultiIndex:
        levels = [(i.name, level_label(code)) for i in self.spec.items for code in i.categories]
        return pd.MultiIndex.from_tuples(levels, names=["item", "group"])

    def plot_structure(self, *, ax: "Axes | None" = None) -> "Figure":
        """The Hasse diagram of up to 64 states, shaded by their probabilities."""
        from polybayes.reports.structure_plots import plot_structure

        return plot_structure(self.model, self.parameter_draws()[0].mean(axis=0), ax)


class PoLIMEstimate(PoLIMResult, Estimate):
    """A PoLIM fitted by maximum likelihood or minimum discrepancy."""

    @cached_property
    def _estimable(self) -> Bools:
        spec = self.spec
        if self.estimator.method != "md":
            return np.ones(len(spec.is_cell), bool)
        if self.has_data:
            counts = shared_counts(spec, self.responses.patterns, self.estimator.distance)[1]
            return counts.any(axis=1)
        # A file without the answers holds bootstrap replicates, all flat where nobody arrives.
        tables = spec.to_table(np.asarray(self.replicates)[:, len(spec.classes) :])
        return ((tables != tables[..., :1]) & spec.is_cell).any(axis=(0, 2))


class PoLIMPosterior(PoLIMResult, Posterior):
    """The posterior of a PoLIM."""

    def condition_bayes_factors(
        self, metric: Metric = "manhattan", *, by: str = "item"
    ) -> pd.DataFrame:
        """The Bayes factor of each row condition against its complement.

        It is the condition's posterior odds over its odds under this model's own prior.

        Parameters
        ----------
        metric : default "manhattan"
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
        from polybayes.polim.evidence import COLUMNS, bayes_factor, prior_mass

        require_choice("by", by, ("item", "level"))
        if self.model.monotone:
            raise InputError("These Bayes factors need a posterior sampled with monotone=False.")
        if self.sampler == "own":
            raise InputError(
                "These Bayes factors need the prior, which draws from your own PyMC model do not "
                "carry; conditions() gives the posterior probabilities."
            )
        spec, chains, rows = self.spec, self.idata["posterior"].sizes["chain"], {}
        found = zip(
            spec.items, self._margins(metric), distances_by_item(metric, spec.items), strict=True
        )
        ess = self._row_ess()
        for first, (item, margin, distances) in zip(spec.first_row, found, strict=False):
            own = np.arange(len(item.labels))
            for group in own[:, None] if by == "level" else [own]:
                levels = self.model.row_levels[first + group]
                name = (item.name, item.labels[group[0]]) if by == "level" else (item.name,)
                for k, condition in enumerate(ROW_CONDITIONS):
                    pairs = zip(item.prior[group], levels, strict=True)
                    prior = math.prod(prior_mass(condition, a, distances, at) for a, at in pairs)
                    holds = (margin[:, levels, k] >= 0).all(axis=1).reshape(chains, -1)
                    rows[*name, condition] = bayes_factor(holds, ess[first + group].min(), prior)
        names = ["item", *["group"] * (by == "level"), "condition"]
        return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=names), COLUMNS)

    def _row_ess(self) -> Floats:
        """By row, the least bulk ESS of its probabilities."""
        from arviz_stats.base import array_stats

        draws = self.idata["posterior"]["item_probs"].values
        ess = np.minimum(array_stats.ess(draws, chain_axis=0, draw_axis=1), draws[..., 0].size)
        return np.where(self.spec.is_cell, self.spec.to_table(ess), np.inf).min(axis=1)
