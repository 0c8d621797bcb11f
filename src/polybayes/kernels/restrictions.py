"""Restricted response tables as functions of portions, which are free numbers in (0, 1).

A restricted table is built one probability at a time. The restriction and the probabilities
already placed leave an interval for the next, and its portion says where in that interval it
lies. So any portions give a valid table and any valid table has its portions: one map is the
prior's support, NUTS's transform and the Gibbs sampler's coordinates. The one exception is a
monotone polytomous table under the logit or log link, where some portions are not allowed.

The functions also take complex portions, which gives their exact derivatives by a complex step.
"""

from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel

PEAKED, RISING, ADDITIVE, STEPS = range(4)
IDENTITY, LOGIT, LOG = range(3)
FLOOR = 1e-100  # no probability or portion is smaller, so that every logarithm is finite

type Wanted = Floats | None


class Part(NamedTuple):
    """Consecutive rows of the response tables that one restriction ties together."""

    kind: int
    first_row: int
    n_rows: int
    n_categories: int
    first_portion: int
    n_portions: int
    peak: int = 0  # PEAKED: the likeliest category
    link: int = IDENTITY  # ADDITIVE
    monotone: int = 1  # ADDITIVE; for STEPS, whether an attribute cannot be reversed
    first_step: int = 0  # STEPS


class Restrictions(NamedTuple):
    """The restricted parts of a model, as plain arrays."""

    parts: Ints  # part x the fields of `Part`
    lower: Ints  # row x attribute of the item: the row without that attribute, or -1
    steps: Ints  # `parts` and `lower` of the items' steps, which have a binary table of their own
    step_lower: Ints
    step_rows: Ints  # row x step of the item: the row of that table, or -1


@inlined
def part_at(parts: Ints, i: int) -> Part:
    """Row ``i`` of `Restrictions.parts`."""
    p = parts[i]
    return Part(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9])


@inlined
def fill_part(
    part: Part, restrictions: Restrictions, portions: Any, table: Any, wanted: Wanted
) -> bool:
    """Write a part's rows into ``table``, and say whether its portions are allowed.

    Given a ``wanted`` table, first set each portion so as to come close to that.
    """
    if part.kind == STEPS:
        return _in_steps(part, restrictions, portions, table, wanted)
    return _at_once(part, restrictions.lower, portions, table, wanted)


@kernel
def _in_steps(
    part: Part, restrictions: Restrictions, portions: Any, table: Any, wanted: Wanted
) -> bool:
    """Each step passes on a part of those who reached it. Its binary table is always allowed."""
    step_rows, lower, n = restrictions.step_rows, restrictions.step_lower, part.n_categories
    chances, end = np.empty((len(lower), 2), table.dtype), part.first_row + part.n_rows
    for row in range(part.first_row, end):
        table[row, 0] = 1.0
    for c in range(n - 1):
        step = part_at(restrictions.steps, part.first_step + c)
        if wanted is None:
            _at_once(step, lower, portions, chances, None)
        else:
            goal, tried = np.zeros(chances.shape), np.full(len(chances), FLOOR)
            for row in range(part.first_row, end):
                goal[step_rows[row, c], 1] += _tail(wanted, row, c + 1, n)
                tried[step_rows[row, c]] += _tail(wanted, row, c, n)
            for row in range(step.first_row, step.first_row + step.n_rows):
                goal[row, 1] /= tried[row]
            _at_once(step, lower, portions, chances, goal)
        for row in range(part.first_row, end):
            reached, own = table[row, c], step_rows[row, c]
            table[row, c] = _larger(reached * chances[own, 0], FLOOR)
            table[row, c + 1] = _larger(reached * chances[own, 1], FLOOR)
    return True


@kernel
def _at_once(part: Part, lower: Ints, portions: Any, table: Any, wanted: Wanted) -> bool:
    if part.kind == PEAKED:
        _peaked(part, portions, table, wanted)
    elif part.kind == RISING:
        _rising(part, lower, portions, table, wanted)
    elif not _additive(part, lower, portions, table, wanted):
        return False
    for row in range(part.first_row, part.first_row + part.n_rows):
        for c in range(part.n_categories):
            table[row, c] = _larger(table[row, c], FLOOR)
    return True


@kernel
def fill_table(restrictions: Restrictions, portions: Floats, table: Floats, wanted: Wanted) -> bool:
    """`fill_part` for every part."""
    allowed = True
    for i in range(len(restrictions.parts)):
        part = part_at(restrictions.parts, i)
        allowed &= fill_part(part, restrictions, portions, table, wanted)
    return allowed


@kernel
def pull_back(restrictions: Restrictions, portions: Floats, by_cell: Floats) -> Floats:
    """Turn a gradient by row and category into the gradient by portion."""
    gradient = np.zeros(len(portions))
    moved, table = portions.astype(np.complex128), np.zeros(by_cell.shape, np.complex128)
    for i in range(len(restrictions.parts)):
        part = part_at(restrictions.parts, i)
        for s in range(part.first_portion, part.first_portion + part.n_portions):
            moved[s] += 1e-120j
            fill_part(part, restrictions, moved, table, None)
            moved[s] = portions[s]
            for row in range(part.first_row, part.first_row + part.n_rows):
                for c in range(part.n_categories):
                    gradient[s] += by_cell[row, c] * table[row, c].imag * 1e120
    return gradient


@inlined
def _peaked(part: Part, portions: Any, table: Any, wanted: Wanted) -> None:
    """A half-monotone row. Its portions are the ratios upsilon and omega of the PoLIM (Eq. 12)."""
    row, peak = part.first_row, part.peak
    table[row, peak] = 1.0
    for step in range(part.n_portions):
        c = peak - 1 - step if step < peak else step + 1
        inner = c + 1 if c < peak else c - 1
        goal = wanted[row, c] / wanted[row, peak] if wanted is not None else np.nan
        table[row, c] = _place(
            portions, part.first_portion + c - (c > peak), 0, table[row, inner], goal
        )
    whole = _tail(table, row, 0, part.n_categories)
    for c in range(part.n_categories):
        table[row, c] /= whole


@inlined
def _rising(part: Part, lower: Ints, portions: Any, table: Any, wanted: Wanted) -> None:
    """P(X >= c) lies between its largest value in a group below and this group's P(X >= c - 1)."""
    n, s = part.n_categories, part.first_portion
    for row in range(part.first_row, part.first_row + part.n_rows):
        table[row, 0] = 1.0
        for c in range(1, n):
            least = 0 * table[row, 0]
            for k in range(lower.shape[1]):
                if lower[row, k] >= 0:
                    least = _larger(least, table[lower[row, k], c])
            goal = _tail(wanted, row, c, n) if wanted is not None else np.nan
            table[row, c] = _place(portions, s, least, table[row, c - 1], goal)
            s += 1
    for row in range(part.first_row, part.first_row + part.n_rows):
        for c in range(n - 1):
            table[row, c] -= table[row, c + 1]


@inlined
def _additive(part: Part, lower: Ints, portions: Any, table: Any, wanted: Wanted) -> bool:
    """The baseline row, then each attribute's effect on each category from the top down."""
    n, link, end = part.n_categories, part.link, part.first_row + part.n_rows
    s, row = part.first_portion, part.first_row
    table[row, 0] = 1.0
    for c in range(n - 1, 0, -1):
        table[row, c] = _place(
            portions, s, 0, table[row, 0], wanted[row, c] if wanted is not None else np.nan
        )
        table[row, 0] -= table[row, c]
        s += 1
    stop = row + 1
    for k in range(lower.shape[1]):
        # Rows start to stop have k as their last attribute; the rows without it are complete.
        start = stop
        while stop < end and _last_attribute(lower, stop) == k:
            stop += 1
        if start == stop:
            break
        # Every category starts at its lowest, and takes what it gains from category 0.
        for row in range(start, stop):
            table[row, 0] = 1.0
        for c in range(1, n):
            least = table[lower[start, k], c]
            for row in range(start, stop):
                least = -_larger(-least, -table[lower[row, k], c])
            for row in range(start, stop):
                table[row, c] = table[lower[row, k], c] - least if link == IDENTITY else 0.0
                table[row, 0] -= table[row, c]
        for c in range(n - 1, 0, -1):
            first = table[lower[start, k], c]
            least, most = 0 * first, 0 * first + 1
            for row in range(start, stop):
                base, need = lower[row, k], table[row, c]
                if part.monotone:
                    need = _larger(need, _tail(table, base, c, n) - _tail(table, row, c + 1, n))
                room = table[row, c] + table[row, 0]
                least = _larger(least, _same_effect(link, table[base, c], need, first))
                most = -_larger(-most, -_same_effect(link, table[base, c], room, first))
            if least.real > most.real + 1e-12:
                return False
            placed = _place(
                portions, s, least, most, wanted[start, c] if wanted is not None else np.nan
            )
            s += 1
            for row in range(start, stop):
                value = _same_effect(link, first, placed, table[lower[row, k], c])
                table[row, 0] -= value - table[row, c]
                table[row, c] = value
    return not part.monotone or is_rising(part, lower, table, 1e-12)


@inlined
def is_rising(part: Part, lower: Ints, table: Any, slack: float) -> bool:
    """Whether no attribute lowers any cumulative probability by more than ``slack``."""
    n = part.n_categories
    for row in range(part.first_row, part.first_row + part.n_rows):
        for k in range(lower.shape[1]):
            for c in range(1, n if lower[row, k] >= 0 else 0):
                if (_tail(table, lower[row, k], c, n) - _tail(table, row, c, n)).real > slack:
                    return False
    return True


@inlined
def _same_effect(link: int, before: Any, after: Any, other: Any) -> Any:
    """What ``other`` becomes under the effect that turns ``before`` into ``after``."""
    if link == IDENTITY:
        return other + after - before
    if link == LOG:
        return other * after / (before + FLOOR)
    yes, no = other * after * (1 - before), (1 - other) * (1 - after) * before
    return yes / (yes + no + FLOOR)


@inlined
def _place(portions: Any, s: int, least: Any, most: Any, goal: float) -> Any:
    if not np.isnan(goal):
        portions[s] = min(
            max((goal - least.real) / (most.real - least.real + FLOOR), 1e-9), 1 - 1e-9
        )
    return least + portions[s] * (most - least)


@inlined
def _last_attribute(lower: Ints, row: int) -> int:
    k = lower.shape[1] - 1
    while lower[row, k] < 0:
        k -= 1
    return k


@inlined
def _tail(table: Any, row: int, first: int, n_categories: int) -> Any:
    tail = 0 * table[row, 0]
    for c in range(first, n_categories):
        tail += table[row, c]
    return tail


@inlined
def _larger(a: Any, b: Any) -> Any:
    return a if a.real >= b.real else b
