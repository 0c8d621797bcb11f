"""Merging sparse score groups, and the hypotheses that an item's table gives rise to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.bayes_factors.hypotheses import FORMS, Hypothesis, step_counts

# Finer item-level tables add more Monte Carlo error than evidence.
MOST_ITEM_GROUPS = 12


class Case(NamedTuple):
    """One row of the result: a step between two ranks, or the whole item if ``step`` is 0."""

    form: str
    step: int
    lower: int
    upper: int
    people: int
    hypothesis: Hypothesis


def merge_scores(sizes: Ints | Floats, least: int) -> Ints:
    """The first score of each merged group, such that every row of ``sizes`` reaches ``least``.

    Groups are closed from the lowest score upwards, and what is left joins the last of them.
    """
    starts, start, reached = [], 0, [0] * len(sizes)
    for position, column in enumerate(sizes.T.tolist()):
        reached = [before + size for before, size in zip(reached, column, strict=True)]
        if min(reached) >= least:
            starts.append(start)
            start, reached = position + 1, [0] * len(sizes)
    return np.array(starts or [0])


def tested_ranks(counts: Ints, min_group: int) -> Ints:
    """The categories to test. One that nobody chose has only its prior, which is out of order."""
    used = np.flatnonzero(counts.sum(axis=1))
    return used if min_group > 0 and len(used) > 1 else np.arange(len(counts))


def step_partitions(counts: Ints, form: str, min_group: int) -> Iterator[tuple[Ints, Ints]]:
    """For each step, its merged groups and their Beta shapes (failure or success, group)."""
    priors = step_counts(np.ones((len(counts), 1), np.int64), form)
    for pair, prior in zip(step_counts(counts, form), priors, strict=True):
        starts = _step_partition(pair, min_group)
        yield starts, np.add.reduceat(pair, starts, axis=1) + prior


def _step_partition(pair: Ints, min_group: int) -> Ints:
    """Give each group its people, and allow no more groups than cases of the rarer outcome.

    Without the second rule, most groups of a long test never see a rare outcome. Their ratios
    then differ by group size alone, which can look like a violation.
    """
    people, rarer = pair.sum(axis=0, keepdims=True), int(pair.sum(axis=1).min())
    starts = merge_scores(people, min_group)
    if min_group > 0 and len(starts) > rarer > 0:
        return merge_scores(people, -(-int(people.sum()) // rarer))
    return starts


def item_partition(counts: Ints, form: str, min_group: int) -> Ints:
    """One partition for all steps, which gives each of the form's denominators its people."""
    if len(counts) == 2:
        return _step_partition(counts, min_group)
    denominators = step_counts(counts, form).sum(axis=1)
    starts = merge_scores(denominators, min_group)
    if min_group == 0 or len(starts) <= MOST_ITEM_GROUPS:
        return starts
    people = counts.sum(axis=0)
    for parts in range(2 * MOST_ITEM_GROUPS, MOST_ITEM_GROUPS - 1, -1):
        # The added row reaches min_group once a group holds one part of the people.
        portion = people * (parts * min_group / people.sum())
        starts = merge_scores(np.vstack([denominators, portion]), min_group)
        if len(starts) <= MOST_ITEM_GROUPS:
            break
    return starts


def step_cases(counts: Ints, min_group: int) -> list[Case]:
    """The hypotheses on single steps, form by form."""
    ranks, counts = _tested(counts, min_group)
    found = []
    for form in FORMS:
        people = step_counts(counts, form).sum(axis=(1, 2)).tolist()
        for j, (_, shapes) in enumerate(step_partitions(counts, form, min_group)):
            step = Hypothesis.of(form, shapes)
            found.append(Case(form, j + 1, ranks[j], ranks[j + 1], people[j], step))
    return found


def cases(counts: Ints, min_group: int, method: str) -> list[Case]:
    """The hypotheses that a method tests: for each form its steps, then the item as a whole."""
    found = step_cases(counts, min_group)
    ranks, counts = _tested(counts, min_group)
    for form in ["continuation"] if method == "exact" else FORMS:
        shapes = np.add.reduceat(counts, item_partition(counts, form, min_group), axis=1) + 1
        whole = Hypothesis.of(form, shapes)
        found.append(Case(form, 0, ranks[0], ranks[-1], int(counts.sum()), whole))
    return sorted(found, key=lambda case: FORMS.index(case.form))


def _tested(counts: Ints, min_group: int) -> tuple[list[int], Ints]:
    ranks = tested_ranks(counts, min_group).tolist()
    counts = counts[ranks]
    if min_group > 0 and np.count_nonzero(counts.sum(axis=1)) < 2:  # all gave the same answer
        counts = counts.sum(axis=1, keepdims=True)
    return ranks, counts
