"""Predictive checks: the data beside replications from the prior or from a fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from polybayes.arrays import Bools, Floats, Ints
from polybayes.display import Described
from polybayes.errors import require_probability
from polybayes.inputs.responses import Responses
from polybayes.latent.simulation import draw_answers, draw_classes
from polybayes.latent.specification import Specification

MOST_PAIRED_ITEMS = 150


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveChecks(Described):
    """Three tables of statistics, each observed and replicated.

    The columns are ``observed``; the replications' mean ``expected``, ``sd``, ``lower`` and
    ``upper``; ``p_value``, the share of replications above the observed value (ties count half);
    and ``misfit``, true where the observed value lies outside all the replications and further
    from their mean than a normal 5% test allows after a Bonferroni correction for that table.

    Attributes
    ----------
    categories : DataFrame
        The share of each category among an item's answers.
    total_scores : DataFrame
        The number of respondents with each sum of ranks.
    pairs : DataFrame
        The correlation of ranks for pairs of items, among those who answered both. Of a test
        with more than 150 items, 150 evenly spaced ones are paired.
    source : {"prior", "fit"}
    """

    categories: pd.DataFrame
    total_scores: pd.DataFrame
    pairs: pd.DataFrame
    source: str

    def description(self) -> dict[str, str]:
        """How many statistics of each table the replications miss."""
        tables = {"Categories": self.categories, "Total scores": self.total_scores}
        return {"Replicated from": f"the {self.source}"} | {
            name: f"{table['misfit'].sum()} of {len(table)} misfit"
            for name, table in (tables | {"Item pairs": self.pairs}).items()
        }


def predictive_checks(
    spec: Specification,
    responses: Responses,
    draws: Iterable[tuple[Floats, Floats]],
    prob: float,
    rng: np.random.Generator,
    source: str,
) -> PredictiveChecks:
    """Replicate the data once for each draw of class and item probabilities."""
    require_probability(prob=prob)
    ranks = np.repeat(responses.ranks, responses.counts, axis=0)
    statistics = _Statistics(ranks >= 0, spec.n_categories)
    with threadpool_limits(1):  # on many small products, threads mostly wait for each other
        replicated = [
            statistics.of(draw_answers(spec, draw_classes(classes, len(ranks), rng), cells, rng))
            for classes, cells in draws
        ]
    names, (first, second) = np.array(spec.names, object)[statistics.paired], statistics.pairs
    categories = [(item.name, code) for item in spec.items for code in item.categories]
    indexes = (
        pd.MultiIndex.from_tuples(categories, names=["item", "category"]),
        pd.RangeIndex(statistics.n_scores, name="total_score"),
        pd.MultiIndex.from_arrays([names[first], names[second]], names=["item", "other"]),
    )
    columns = zip(statistics.of(ranks), zip(*replicated, strict=True), indexes, strict=True)
    shares, scores, pairs = (_compare(o, np.array(r), index, prob) for o, r, index in columns)
    return PredictiveChecks(shares, scores, pairs, source)


class _Statistics:
    """The statistics of data sets that share one pattern of missing answers."""

    def __init__(self, answered: Bools, n_categories: Ints) -> None:
        self.answered, self.n_categories = answered, n_categories
        self.n_scores = int((n_categories - 1).sum()) + 1
        spaced = np.linspace(0, len(n_categories) - 1, min(len(n_categories), MOST_PAIRED_ITEMS))
        self.paired = spaced.round().astype(int)
        self.pairs = np.triu_indices(len(self.paired), 1)
        self.present = answered[:, self.paired].astype(float)
        self.together = self.present.T @ self.present
        self.n_answers = np.maximum(answered.sum(axis=0), 1)

    def of(self, ranks: Ints) -> tuple[Floats, Floats, Floats]:
        ranks, most = ranks * self.answered, self.n_categories.max()
        at_least = [
            self.n_answers,
            *((ranks > rank).sum(axis=0) for rank in range(most - 1)),
            0 * self.n_answers,
        ]
        shares = -np.diff(at_least, axis=0).T / self.n_answers[:, None]
        scores = np.bincount(ranks.sum(axis=1), minlength=self.n_scores).astype(float)
        x = ranks[:, self.paired].astype(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = x.T @ self.present / self.together
            variance = (x * x).T @ self.present / self.together - mean**2
            correlation = (x.T @ x / self.together - mean * mean.T) / np.sqrt(variance * variance.T)
        return shares[np.arange(most) < self.n_categories[:, None]], scores, correlation[self.pairs]


def _compare(observed: Floats, replicated: Floats, index: pd.Index, prob: float) -> pd.DataFrame:
    """A correlation is undefined where an item is constant: left out if observed, else zero."""
    known = np.isfinite(observed)
    observed, replicated = (
        observed[known],
        np.where(np.isfinite(replicated), replicated, 0)[:, known],
    )
    expected, sd = replicated.mean(axis=0), replicated.std(axis=0, ddof=1)
    lower, upper = np.quantile(replicated, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    p_value = ((replicated > observed).mean(axis=0) + (replicated >= observed).mean(axis=0)) / 2
    critical = NormalDist().inv_cdf(1 - 0.025 / max(len(observed), 1))
    misfit = np.isin(p_value, (0, 1)) & (np.abs(observed - expected) > critical * sd)
    columns = {"observed": observed, "expected": expected, "sd": sd, "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"p_value": p_value, "misfit": misfit}, index[known])
