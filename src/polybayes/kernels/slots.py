r"""The moves of a PoLIM whose states are unknown.

The model has more *slots* than it needs states. Each slot has a level on every item, drawn from
that item's base shares, and a share of the population from a sparse Dirichlet.

A row of errors is Dirichlet, with a shape for each distance from the true level that all items
share. The answers alone cannot tell two states that differ in one item from one state and a lucky
guess of one half. The shared shapes can: they prefer errors like those of the other items.
"""

import math
from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.kernels.concentration import draw_shares
from polybayes.kernels.dirichlet import draw_vectors
from polybayes.kernels.restrictions import FLOOR

_BIRTHS = 256  # respondents in a sweep who may open a slot, or close their own
# By distance from the true level, the last for all further ones. A shape is its least value plus a
# log-normal one. Below 1 for the nearest error, a few rows could be far worse than all others.
LEAST_SHAPES, MEDIAN_EXCESS, LOG_EXCESS_SD = (1.0, 1.0, 0.25, 0.25), (8.0, 0.5, 0.5, 0.5), 1.5


class SlotPrior(NamedTuple):
    """Padding is zero."""

    base: Floats  # item x level
    n_categories: Ints  # by item
    median_shape: float  # of a slot's share


class Slots(NamedTuple):
    """The state of a chain."""

    levels: Ints  # slot x item
    shares: Floats  # 1 x slot
    errors: Floats  # item x level x answer
    shape: Floats  # one number: the Dirichlet shape of every share
    excess: Floats  # by distance: what an error's Dirichlet shape has above its least


@kernel
def update_slots(
    slots: Slots,
    prior: SlotPrior,
    ranks: Ints,
    assigned: Ints,
    people: Floats,
    counts: Floats,
    table: Floats,
    rng: np.random.Generator,
) -> None:
    """Update everything given the respondents' slots, and write the ``table`` that follows.

    ``assigned`` has each respondent's pattern and slot, or no rows. ``people`` is 1 x slot, and
    ``counts`` and ``table`` are item x slot x answer.
    """
    levels, errors = slots.levels, slots.errors
    n_items, n_slots, width = counts.shape
    logs, work = np.zeros(errors.shape), np.empty(width)
    for item, level, answer in np.ndindex(errors.shape):
        logs[item, level, answer] = np.log(np.maximum(errors[item, level, answer], FLOOR))
    if len(assigned) > 1:
        _births(slots, prior.base, logs, ranks, assigned, people[0], counts, rng)
    tallies = np.zeros(errors.shape)
    for item in range(n_items):
        for slot in range(n_slots):
            level = _draw_level(prior.base, logs, counts, item, slot, work, rng)
            levels[slot, item] = level
            for answer in range(width):
                tallies[item, level, answer] += counts[item, slot, answer]
    _draw_excess(slots.excess, logs, prior.n_categories, rng)
    for item in range(n_items):
        _draw_errors(slots.excess, prior.n_categories[item], tallies[item], errors[item], rng)
        for slot in range(n_slots):
            for answer in range(width):
                table[item, slot, answer] = errors[item, levels[slot, item], answer]
    draw_shares(people, slots.shape, prior.median_shape, slots.shares, rng)
    _share_among_twins(slots, rng)


@inlined
def _draw_level(
    base: Floats,
    logs: Floats,
    counts: Floats,
    item: int,
    slot: int,
    work: Floats,
    rng: np.random.Generator,
) -> int:
    """From its conditional, given the answers of those in the slot."""
    top, whole, last = -np.inf, 0.0, 0
    for level in range(len(work)):
        if base[item, level] > 0:
            loglik = 0.0
            for answer in range(len(work)):
                loglik += counts[item, slot, answer] * logs[item, level, answer]
            work[level], top, last = loglik, max(top, loglik), level
    for level in range(last + 1):
        gap = work[level] - top
        whole += base[item, level] * (1.0 if gap == 0 else np.exp(gap) if gap > -40 else 0.0)
        work[level] = whole
    target, level = rng.random() * whole, 0
    while level < last and work[level] <= target:
        level += 1
    return level


@kernel
def _draw_excess(
    excess: Floats, logs: Floats, n_categories: Ints, rng: np.random.Generator
) -> None:
    """Metropolis on each shape and on all together, given the logarithms of the errors."""
    sums, n_of_size = np.zeros(len(excess)), np.zeros(logs.shape[1] + 1)
    for item, size in enumerate(n_categories):
        n_of_size[size] += 1
        for level, answer in np.ndindex(size, size):
            sums[_distance(level, answer)] += logs[item, level, answer]
    here, proposed = _log_excess_density(excess, sums, n_of_size), np.empty(len(excess))
    for moved in range(2 * len(excess) + 2):
        factor = np.exp((0.15 if moved % 2 else 0.7) * rng.standard_normal())
        for d in range(len(excess)):
            proposed[d] = excess[d] * (factor if moved // 2 in (d, len(excess)) else 1.0)
        there = _log_excess_density(proposed, sums, n_of_size)
        if -rng.standard_exponential() < there - here:
            here = there
            for d in range(len(excess)):
                excess[d] = proposed[d]


@inlined
def _distance(level: int, answer: int) -> int:
    return min(abs(level - answer), len(LEAST_SHAPES) - 1)


@kernel
def _log_excess_density(excess: Floats, sums: Floats, n_of_size: Floats) -> float:
    value, log_gammas = 0.0, np.empty(len(excess))
    for d in range(len(excess)):
        value += (
            excess[d] * sums[d] - (np.log(excess[d] / MEDIAN_EXCESS[d]) / LOG_EXCESS_SD) ** 2 / 2
        )
        log_gammas[d] = math.lgamma(LEAST_SHAPES[d] + excess[d])
    for size in range(len(n_of_size)):
        for level in range(size if n_of_size[size] else 0):
            whole = 0.0
            for answer in range(size):
                d = _distance(level, answer)
                whole += LEAST_SHAPES[d] + excess[d]
                value -= n_of_size[size] * log_gammas[d]
            value += n_of_size[size] * math.lgamma(whole)
    return value


@kernel
def _draw_errors(
    excess: Floats, size: int, tallies: Floats, errors: Floats, rng: np.random.Generator
) -> None:
    """A row is kept only if its own level is its likeliest answer, which gives levels a meaning."""
    shapes, proposed = np.zeros(errors.shape), np.zeros(errors.shape)
    for level, answer in np.ndindex(size, size):
        d = _distance(level, answer)
        shapes[level, answer] = LEAST_SHAPES[d] + excess[d]
    draw_vectors(shapes, tallies, proposed, rng)
    for level in range(len(errors)):
        is_modal = shapes[level, 0] > 0
        for answer in range(len(errors)):
            is_modal &= proposed[level, answer] <= proposed[level, level]
        if is_modal:
            for answer in range(len(errors)):
                errors[level, answer] = proposed[level, answer]


@kernel
def _births(
    slots: Slots,
    base: Floats,
    logs: Floats,
    ranks: Ints,
    assigned: Ints,
    people: Floats,
    counts: Floats,
    rng: np.random.Generator,
) -> None:
    """Move respondents into empty slots, and lone ones out (Neal, 2000, algorithm 7).

    The shares and the empty slots' levels are integrated out. A state that the chain has missed
    is thus proposed from the answers of one of its people, which the prior would never hit.
    """
    levels, shape, work = slots.levels, slots.shape[0], np.empty(base.shape[1])
    unplaced = np.zeros(base.shape)  # item x answer: its log probability in an empty slot
    for item, answer in np.ndindex(base.shape):
        chance = FLOOR
        for level in range(base.shape[1]):
            chance += base[item, level] * slots.errors[item, level, answer]
        unplaced[item, answer] = np.log(chance)
    n_used = 0
    for slot in range(len(people)):
        n_used += people[slot] > 0
    for _ in range(min(_BIRTHS, len(assigned))):
        person = int(rng.random() * len(assigned))
        n, old = int(np.intp(assigned[person, 0])), int(np.intp(assigned[person, 1]))
        alone = people[old] == 1
        n_others = n_used - alone  # slots that others are in
        if n_others == len(people):
            continue
        others = len(assigned) - 1 + n_others * shape
        joined = _other_slot(people, shape, old, rng.random() * others) if alone else old
        odds = np.log((len(people) - n_others) * shape / others)  # of being alone
        for item in range(ranks.shape[1]):
            rank = ranks[n, item]
            if rank >= 0:
                odds += unplaced[item, rank] - logs[item, levels[joined, item], rank]
        if -rng.standard_exponential() >= (-odds if alone else odds):
            continue
        new = joined if alone else np.argmin(people)
        n_used += -1 if alone else 1
        assigned[person, 1], people[old], people[new] = new, people[old] - 1, people[new] + 1
        for item in range(ranks.shape[1]):
            if ranks[n, item] >= 0:
                counts[item, old, ranks[n, item]] -= 1
                counts[item, new, ranks[n, item]] += 1
            if not alone:
                levels[new, item] = _draw_level(base, logs, counts, item, int(new), work, rng)


@inlined
def _other_slot(people: Floats, shape: float, own: int, target: float) -> int:
    """The used slot at which the running sum of people and shapes passes ``target``."""
    chosen = own
    for slot in range(len(people)):
        if slot != own and people[slot] > 0 and target >= 0:
            chosen, target = slot, target - people[slot] - shape
    return chosen


@kernel
def _share_among_twins(slots: Slots, rng: np.random.Generator) -> None:
    """Slots with the same levels divide their shares afresh, which nearly always leaves one."""
    levels, shares, shape = slots.levels, slots.shares[0], slots.shape[0]
    keys = np.zeros(len(levels), np.uint64)
    for slot, item in np.ndindex(levels.shape):
        keys[slot] = keys[slot] * np.uint64(0x9E3779B97F4A7C15) + np.uint64(levels[slot, item])
    for slot in range(len(levels)):
        for twin in range(slot):
            if keys[twin] == keys[slot]:
                same = True
                for item in range(levels.shape[1]):
                    same &= levels[twin, item] == levels[slot, item]
                if same:
                    both, part = shares[twin] + shares[slot], rng.beta(shape, shape)
                    shares[twin] = max(both * part, FLOOR)
                    shares[slot] = max(both * (1 - part), FLOOR)
