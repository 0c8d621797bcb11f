"""Predictive checks: the data beside replications from the prior or from a fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from polybayes.arrays import Bools, Floats, Ints, Seed
from polybayes.display import Described
from polybayes.errors import require_count, require_probability
from polybayes.inputs.responses import Patterns, Responses
from polybayes.latent.simulation import draw_answers, draw_classes
from polybayes.latent.specification import Specification
from polybayes.population.conditional import Sample
from polybayes.results.design_spread import design_sds
from polybayes.results.fit import Fit

MOST_PAIRED_ITEMS = 150
_CROWDED = 20  # respondents per pattern, above which they are not simulated one by one
_CHUNK = 2_000_000  # entries in the largest temporary array


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveChecks(Described):
    """Three tables of statistics, each observed and replicated.

    The columns are ``observed``; the replications' mean ``expected``, ``sd``, ``lower`` and
    ``upper``; ``p_value``, the share of replications above the observed value (ties count half);
    and ``misfit``, true where the observed value lies outside all the replications and further
    from their mean than a normal 5% test allows after a Bonferroni correction for that table.
    Under a sampling design the statistics are weighted, and vary at least as the design has it.

    Attributes
    ----------
    categories : DataFrame
        The share of each category among an item's answers.
    total_scores : DataFrame
        The number of respondents with each sum of ranks, up to the most that anyone could reach
        on the items that they answered. Those who answered nothing have no score.
    pairs : DataFrame
        The correlation of ranks for pairs of items, among those who answered both. Of a test
        with more than 150 items, 150 evenly spaced ones are paired.
    source : {"prior", "fit"}
        What the replications were drawn from.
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


def checks_of(fit: Fit[Any], replications: int | None, prob: float, seed: Seed) -> PredictiveChecks:
    """See `Result.predictive_checks`."""
    require_count(2, replications=replications)
    count = replications or int(np.clip(1e8 // (fit.n_respondents * len(fit.spec.items)), 100, 400))
    # Groups that took different items must keep their own class probabilities.
    patterns = fit.patterns if (fit.responses.ranks < 0).any() else fit.responses.patterns
    strata = patterns.strata[patterns.inverse] if isinstance(patterns, Sample) else None
    rounds = chain.from_iterable(fit.draws_for(patterns, count) for _ in range(count))
    draws = (
        (probs[0] if strata is None else probs[strata.repeat(fit.responses.counts)], cells)
        for probs, cells in islice(rounds, count)
    )
    rng = np.random.default_rng(seed)
    return predictive_checks(fit.spec, fit.responses, draws, prob, rng, "fit", strata is not None)


def predictive_checks(
    spec: Specification,
    responses: Responses,
    draws: Iterable[tuple[Floats, Floats]],
    prob: float,
    rng: np.random.Generator,
    source: str,
    by_respondent: bool = False,
) -> PredictiveChecks:
    """Replicate the data once for each draw of class and item probabilities.

    With ``by_respondent``, the class probabilities have a row for each.
    """
    require_probability(prob=prob)
    ranks, counts, _ = responses.patterns
    design = responses.design
    if _is_crowded(spec, responses) and not (design or by_respondent):
        statistics = _Statistics(spec, ranks, counts)
        replicate = statistics.from_margins
    else:
        ranks = np.repeat(responses.ranks, responses.counts, axis=0)
        statistics = _Statistics(spec, ranks, design.weights if design else np.ones(len(ranks)))
        replicate = statistics.from_respondents
    with threadpool_limits(1):  # on many small products, threads mostly wait for each other
        replicated = [replicate(classes, cells, rng) for classes, cells in draws]
    least: list[Any] = [0.0] * 3
    if design:
        sds = design_sds(responses, design, statistics.paired)
        least = [
            sds.shares[statistics.is_category],
            sds.scores[: statistics.n_scores],
            sds.correlations,
        ]
    names, (first, second) = np.array(spec.names, object)[statistics.paired], statistics.pairs
    categories = [(item.name, code) for item in spec.items for code in item.categories]
    indexes = (
        pd.MultiIndex.from_tuples(categories, names=["item", "category"]),
        pd.RangeIndex(statistics.n_scores, name="total_score"),
        pd.MultiIndex.from_arrays([names[first], names[second]], names=["item", "other"]),
    )
    columns = zip(statistics.observed, zip(*replicated, strict=True), least, indexes, strict=True)
    shares, scores, pairs = (
        _compare(o, _widened(np.array(r), sd), index, prob) for o, r, sd, index in columns
    )
    return PredictiveChecks(shares, scores, pairs, source)


def _widened(replicated: Floats, least_sd: Floats | float) -> Floats:
    """Simulated respondents have the real weights, but no clusters to make them vary together."""
    if not np.any(least_sd):
        return replicated
    replicated = np.nan_to_num(replicated, posinf=0, neginf=0)
    mean, sd = replicated.mean(axis=0), replicated.std(axis=0)
    return mean + (replicated - mean) * np.maximum(least_sd / np.where(sd > 0, sd, np.inf), 1)


def _is_crowded(spec: Specification, responses: Responses) -> bool:
    rows = max(len(responses.patterns.ranks), len(spec.classes))
    return responses.n_respondents > _CROWDED * rows


def replicated_patterns(
    fit: Fit[Any], rng: np.random.Generator, draw: tuple[Floats, Floats] | None = None
) -> Patterns:
    """Data from a draw, or the fit's means, that lack the answers which the real data lack."""
    spec, real, (class_probs, item_probs) = fit.spec, fit.responses, draw or fit.means
    if not _is_crowded(spec, real):
        answered = np.repeat(real.ranks >= 0, real.counts, axis=0)
        ranks = draw_answers(spec, draw_classes(class_probs, len(answered), rng), item_probs, rng)
        return Responses.from_ranks(np.where(answered, ranks, -1), real.categories).patterns
    # Those who are alike so far stay in one row, which each item splits by its answers.
    answered, people = booklets(real.patterns.ranks >= 0, real.patterns.counts)
    split, table = _counted(people, class_probs, rng), spec.to_table(item_probs)
    row, classes = np.nonzero(split)
    ranks = np.zeros((len(row), len(spec.items)), np.int8)
    ranks[~answered[row]], counts = -1, split[row, classes]
    for j in range(len(spec.items)):
        split = _counted(counts, table[spec.rows[j, classes]], rng)
        row, rank = np.nonzero(split)
        ranks, classes, counts = ranks[row], classes[row], split[row, rank]
        ranks[:, j] = np.where(ranks[:, j] < 0, -1, rank)
    return Responses.from_ranks(ranks, real.categories, counts=counts).patterns


def _counted(people: Floats | Ints, probabilities: Floats, rng: np.random.Generator) -> Ints:
    cleaned = np.maximum(probabilities, 0)
    return rng.multinomial(people.astype(int), cleaned / cleaned.sum(-1, keepdims=True))


class _Statistics:
    """The statistics of data sets that lack the same answers as these rows, with their counts."""

    def __init__(self, spec: Specification, ranks: Ints, counts: Floats) -> None:
        self.spec, self.answered, n_categories = spec, ranks >= 0, spec.n_categories
        self.counts = counts * self.answered.any(axis=1)
        self.is_category = np.arange(n_categories.max()) < n_categories[:, None]
        self.n_scores = int((self.answered @ (n_categories - 1))[counts > 0].max()) + 1
        spaced = np.linspace(0, len(n_categories) - 1, min(len(n_categories), MOST_PAIRED_ITEMS))
        self.paired = spaced.round().astype(int)
        self.pairs = np.triu_indices(len(self.paired), 1)
        self.present = self.answered[:, self.paired] * counts[:, None]
        self.together = self.present.T @ self.answered[:, self.paired]
        self.n_answers = np.maximum(counts @ self.answered, 1)
        self.observed = self._of(ranks)

    def _of(self, ranks: Ints) -> tuple[Floats, Floats, Floats]:
        ranks, steps = ranks * self.answered, range(self.is_category.shape[1] - 1)
        above = [np.einsum("n,nj->j", self.counts, ranks > rank) for rank in steps]
        chosen = -np.diff([self.n_answers, *above], axis=0, append=0).T
        scores = np.bincount(ranks.sum(axis=1), self.counts, self.n_scores)[: self.n_scores]
        x = ranks[:, self.paired].astype(float)
        scaled = x * np.sqrt(self.counts)[:, None]  # a product with itself takes half the time
        sums = x.T @ self.present, (x * x).T @ self.present, scaled.T @ scaled
        return self._shares(chosen), scores, self._correlations(*sums)

    def from_respondents(
        self, class_probs: Floats, item_probs: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """The statistics of one simulated respondent for each row."""
        classes = draw_classes(class_probs, len(self.answered), rng)
        return self._of(draw_answers(self.spec, classes, item_probs, rng))

    def from_margins(
        self, class_probs: Floats, item_probs: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Each statistic drawn from its own multinomial table, at no cost for more respondents.

        Statistics are compared one at a time, so how they vary together does not matter.
        """
        table = self.spec.to_table(item_probs)[self.spec.rows]  # item x class x category
        chosen = _counted(self.n_answers, class_probs @ table, rng)

        # The distribution of a sum is a convolution, which is a product of Fourier transforms.
        size, scores = max(self.n_scores, table.shape[2]), np.zeros(self.n_scores)
        logs = np.log(np.fft.rfft(table, size) + 1e-300)
        answered, people = self._booklets
        for rows in np.array_split(
            np.arange(len(people)), len(people) * logs[0].size // _CHUNK + 1
        ):
            transforms = class_probs @ np.exp(np.tensordot(answered[rows], logs, 1))
            by_score = np.fft.irfft(transforms, size)[:, : self.n_scores]
            scores += _counted(people[rows], by_score, rng).sum(axis=0)

        own, (first, second), ranks = table[self.paired], self.pairs, np.arange(table.shape[2])
        joint = np.tensordot(own * class_probs[:, None], own, (1, 1)).swapaxes(1, 2)
        by_pair = joint[first, second].reshape(len(first), len(ranks) ** 2)
        tables = np.zeros(joint.shape)
        tables[first, second] = _counted(self.together[self.pairs], by_pair, rng).reshape(
            -1, *joint.shape[2:]
        )
        tables += tables.transpose(1, 0, 3, 2)
        sums = tables.sum(axis=3) @ ranks, tables.sum(axis=3) @ ranks**2, tables @ ranks @ ranks
        return self._shares(chosen), scores, self._correlations(*sums)

    @cached_property
    def _booklets(self) -> tuple[Bools, Floats]:
        return booklets(self.answered, self.counts)

    def _shares(self, chosen: Floats | Ints) -> Floats:
        return (chosen / self.n_answers[:, None])[self.is_category]

    def _correlations(self, sums: Floats, squares: Floats, products: Floats) -> Floats:
        """By pair, from item x item sums over those who answered both."""
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = sums / self.together
            variance = squares / self.together - mean**2
            covariance = products / self.together - mean * mean.T
            return (covariance / np.sqrt(variance * variance.T))[self.pairs]


def booklets(answered: Bools, counts: Floats) -> tuple[Bools, Floats]:
    """The distinct sets of answered items, and how many respondents have each."""
    packed = np.ascontiguousarray(np.packbits(answered, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return answered[first], np.bincount(which, counts)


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
