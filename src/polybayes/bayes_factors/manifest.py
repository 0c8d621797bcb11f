"""Manifest scores, and each item's table of counts over them (section 2)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.bayes_factors.score_groups import merge_scores
from polybayes.errors import InputError
from polybayes.inputs.codes import Code
from polybayes.inputs.responses import Responses

# A supplied score with more distinct values than this is cut into equally large groups.
MOST_SCORE_VALUES = 100
SCORE_BINS = 20
FEWEST_SHOWN = 5  # people in a score group of a file or a report


@dataclass(frozen=True, eq=False)
class ManifestTable:
    """One item's counts, categories x score groups, before any merging.

    ``answered`` counts everyone who answered the item, whether or not they have a score.
    ``in_score`` says that the item is part of the other items' rest score.
    """

    item: str
    scale: str
    codes: tuple[Code, ...]
    scores: Floats
    counts: Ints
    answered: int
    runs_against: bool
    in_score: bool = False

    def to_frame(self) -> pd.DataFrame:
        """The counts, labelled by category code and score."""
        index = pd.Index(self.codes, name="category")
        scores = self.scores.astype(int) if (self.scores % 1 == 0).all() else self.scores
        return pd.DataFrame(self.counts, index, pd.Index(scores, name="score"))

    def pooled(self) -> ManifestTable:
        """The table with its smallest score groups merged, at their mean score.

        Over all the items' tables, a score group of one is that person's row of answers.
        """
        sizes = self.counts.sum(axis=0)
        if not ((sizes > 0) & (sizes < FEWEST_SHOWN)).any():
            return self
        starts = merge_scores(sizes[None], FEWEST_SHOWN)
        scores = np.add.reduceat(sizes * self.scores, starts) / np.add.reduceat(sizes, starts)
        return replace(self, scores=scores, counts=np.add.reduceat(self.counts, starts, axis=1))


def median_split(responses: Responses) -> Bools:
    """Split each item at the cut nearest to 50/50 among its answers, the lower one on a tie."""
    cuts = []
    for ranks, size in zip(responses.ranks.T, responses.n_categories, strict=True):
        below = np.bincount(ranks + 1, responses.counts, size + 1)[1:].cumsum()
        cuts.append(1 + np.argmin(np.abs(2 * below[:-1] - below[-1])))
    return responses.ranks >= np.array(cuts)


def rest_score_tables(
    responses: Responses, in_score: Bools, scale: str, left_out: Bools | None = None
) -> list[ManifestTable]:
    """Tabulate every item over the sum of the other split items that are ``in_score``.

    A test uses the people who answered the item and every item of its score: a prorated sum need
    not order the latent variable in the way that the theorem requires. ``left_out``, rows x
    items, marks further people whom an item's table does not count.
    """
    passed = median_split(responses) & in_score
    skipped = (responses.ranks < 0) & in_score
    complete = ~skipped.any(axis=1)
    ranks, weights, passed = responses.ranks[complete], responses.counts[complete], passed[complete]
    # Items that are scored backwards would blur the very score that should expose them.
    aligned = (passed ^ _minority_direction(passed, weights)) & in_score
    totals, aligned_totals = passed.sum(axis=1), aligned.sum(axis=1)
    answered = _answered(responses)
    tables = []
    for j, (item, codes) in enumerate(responses.categories.items()):
        shape = len(codes), int(in_score.sum() - in_score[j]) + 1
        counted = weights if left_out is None else weights * ~left_out[complete, j]
        counts = _tabulate(ranks[:, j], totals - passed[:, j], counted, shape)
        against = falls(_tabulate(ranks[:, j], aligned_totals - aligned[:, j], weights, shape))
        scores = np.arange(shape[1], dtype=float)
        fields = scores, counts, answered[j], against, bool(in_score[j])
        tables.append(ManifestTable(item, scale, codes, *fields))
    return tables


def supplied_score_tables(responses: Responses, score: Any, scale: str) -> list[ManifestTable]:
    """Tabulate every item over the user's own score, leaving out people without one."""
    values = _aligned_score(score, responses.index)
    scored = ~np.isnan(values) & (responses.counts > 0)
    values, ranks, weights = values[scored], responses.ranks[scored], responses.counts[scored]
    scores, score_group = np.unique(values, return_inverse=True)
    if len(scores) < 2:
        raise InputError("`score` must take at least two different values.")
    if len(scores) > MOST_SCORE_VALUES:
        sizes = np.bincount(score_group, weights)
        bins = (sizes.cumsum() - sizes / 2) * SCORE_BINS // sizes.sum()
        score_group = np.unique(bins, return_inverse=True)[1][score_group]
        scores = np.bincount(score_group, weights * values) / np.bincount(score_group, weights)
    answered = _answered(responses)
    tables = []
    for j, (item, codes) in enumerate(responses.categories.items()):
        counts = _tabulate(ranks[:, j], score_group, weights, (len(codes), len(scores)))
        tables.append(ManifestTable(item, scale, codes, scores, counts, answered[j], falls(counts)))
    return tables


def given_table(table: Any, item: str) -> ManifestTable:
    """Check a table of counts that the user made. A DataFrame's labels are kept."""
    try:
        counts = np.asarray(table, dtype=float)
    except TypeError, ValueError:
        raise InputError("The table must be a rectangle of counts, and nothing else.") from None
    if counts.ndim != 2 or len(counts) < 2 or counts.shape[1] < 1:
        raise InputError(
            "The table needs a row for each of two or more categories and a column for each "
            f"manifest score, but its shape is {counts.shape}."
        )
    if not np.all((counts >= 0) & (counts <= 1e9) & (counts == np.round(counts))):
        raise InputError("The table must hold whole numbers of people, from 0 to a billion.")
    codes: tuple[Code, ...] = tuple(range(len(counts)))
    scores = np.arange(counts.shape[1], dtype=float)
    if isinstance(table, pd.DataFrame):
        if {"All", "Total"} & {*table.index, *table.columns}:
            raise InputError("The table includes its totals; pass it without the margins.")
        codes = tuple(c if isinstance(c, int | float) else str(c) for c in table.index.tolist())
        _rising_numbers(table.index, "rows must run from the lowest category")
        labels = _rising_numbers(table.columns, "columns must run from the lowest score")
        scores = scores if labels is None else labels
    counts = counts.astype(np.int64)
    return ManifestTable(item, "", codes, scores, counts, int(counts.sum()), falls(counts))


def _rising_numbers(labels: pd.Index, rule: str) -> Floats | None:
    """The labels as numbers, or None if they are words."""
    numbers = pd.to_numeric(pd.Series(labels.map(str)), errors="coerce").to_numpy(float)
    if not np.isfinite(numbers).all():
        return None
    if np.any(np.diff(numbers) <= 0):
        raise InputError(f"The table's {rule} upwards.")
    return numbers


def falls(counts: Ints) -> bool:
    """Whether the answers correlate negatively with the score, beyond chance (p < 0.005)."""
    n = counts.sum()
    if n == 0:
        return False
    by_rank, by_score = counts.sum(axis=1), counts.sum(axis=0)
    x, y = (np.arange(len(m)) - np.arange(len(m)) @ m / n for m in (by_rank, by_score))
    return bool(x @ counts @ y < -2.58 * np.sqrt((by_rank @ x**2) * (by_score @ y**2) / n) - 1e-9)


def _answered(responses: Responses) -> list[int]:
    return [int(responses.counts[ranks >= 0].sum()) for ranks in responses.ranks.T]


def _tabulate(ranks: Ints, score_group: Ints, weights: Ints, shape: tuple[int, int]) -> Ints:
    cells = (ranks.astype(np.int64) + 1) * shape[
        1
    ] + score_group  # missing answers fill a spare row
    counts = np.bincount(cells, weights, (shape[0] + 1) * shape[1])
    return counts.reshape(-1, shape[1])[1:].astype(np.int64)


def _minority_direction(passed: Bools, weights: Ints) -> Bools:
    """The items that load against the majority on the first principal component."""
    if weights.sum() < 2:
        return np.zeros(passed.shape[1], bool)
    loadings = np.linalg.eigh(np.cov(passed, rowvar=False, fweights=weights))[1][:, -1]
    signs = np.sign(loadings.round(9))
    votes = signs[np.abs(loadings) > np.abs(loadings).max() / 3]  # an unrelated item has no say
    return signs * (votes.sum() or loadings.sum()) < 0


def _aligned_score(score: Any, index: pd.Index) -> Floats:
    if isinstance(score, pd.Series) and not score.index.equals(index):
        if not (score.index.is_unique and index.isin(score.index).all()):
            raise InputError(
                "The index of `score` does not list each respondent once; give it the responses' "
                "ids, or pass `score.to_numpy()` to match by position."
            )
        score = score.reindex(index)
    try:
        values = pd.Series(score).to_numpy(float, na_value=np.nan)
    except TypeError, ValueError:
        raise InputError("`score` must be one number for each row of the responses.") from None
    if len(values) != len(index):
        raise InputError(f"`score` has {len(values)} values for {len(index)} rows of responses.")
    if np.isinf(values).any():
        raise InputError("`score` has infinite values; use NaN for people without a score.")
    return values
