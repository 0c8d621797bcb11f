"""The M-step of restricted rows: which solver each kind of restriction takes."""

from collections.abc import Callable

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel
from polybayes.kernels.barrier import Problem, maximise
from polybayes.kernels.isotonic import pool_violators
from polybayes.kernels.restrictions import (
    PEAKED,
    RISING,
    STEPS,
    Restrictions,
    is_rising,
    part_at,
)
from polybayes.measurement.layout import Layout
from polybayes.measurement.steps import fill_from_steps, step_counts, step_table


def constrained_m_step(layout: Layout) -> Callable[[Floats, Floats, Floats], None] | None:
    """A function of (counts, current table, unconstrained maximum) that corrects the last."""
    if any(item.steps for item in layout.items):
        return _by_steps(layout)
    return _at_once(layout)


def _by_steps(layout: Layout) -> Callable[[Floats, Floats, Floats], None]:
    """Each step is a binary item, answered by those who reached it."""
    others, of_steps = _at_once(layout), _at_once(layout.steps)

    def constrain(counts: Floats, current: Floats, table: Floats) -> None:
        if others:
            others(counts, current, table)
        steps = step_table(layout, counts)
        if of_steps:
            of_steps(step_counts(layout, counts), step_table(layout, current), steps)
        fill_from_steps(layout, steps, table)

    return constrain


def _at_once(layout: Layout) -> Callable[[Floats, Floats, Floats], None] | None:
    kinds = {part.kind for part in layout.parts}
    if not any(item.lower.size for item in layout.items) and PEAKED not in kinds:
        return None
    if PEAKED in kinds:
        return lambda _, __, table: _pool_rows(layout.restrictions.parts, table)
    designs = [layout.items[layout.row_item[part.first_row]].design for part in layout.parts]
    effects = np.zeros((len(layout.is_cell), layout.restrictions.lower.shape[1] + 1))
    inverses = np.zeros_like(effects)
    n_effects = np.array([0 if design is None else design.shape[1] for design in designs])
    for part, design, n in zip(layout.parts, designs, n_effects, strict=True):
        if design is not None:
            rows = slice(part.first_row, part.first_row + part.n_rows)
            effects[rows, :n], inverses[rows, :n] = design, np.linalg.pinv(design).T
    arrays = layout.restrictions, effects, inverses, n_effects, layout.relative_levels
    return lambda counts, current, table: _maximise_items(*arrays, counts, current, table)


@kernel
def _pool_rows(parts: Ints, table: Floats) -> None:
    for i in range(len(parts)):
        part = part_at(parts, i)
        pool_violators(table[part.first_row, : part.n_categories], part.peak)


@kernel
def _maximise_items(
    restrictions: Restrictions,
    effects: Floats,
    inverses: Floats,
    n_effects: Ints,
    relative_levels: Floats,
    counts: Floats,
    current: Floats,
    table: Floats,
) -> None:
    parts, lower = restrictions.parts, restrictions.lower
    for i in range(len(parts)):
        part = part_at(parts, i)
        first, size, n = part.first_row, part.n_rows, part.n_categories
        if part.kind == STEPS:
            continue
        if part.kind == RISING:
            if is_rising(part, lower, table, 0.0):
                continue
            design: Floats = np.eye(size)
            inverse = design
        else:
            design = effects[first : first + size, : n_effects[i]].copy()
            inverse = inverses[first : first + size, : n_effects[i]].copy()
        edges, n_edges = np.empty((size * lower.shape[1], 2), np.int64), 0
        for g in range(size * part.monotone):
            for below in lower[first + g]:
                if below >= 0:
                    edges[n_edges, 0], edges[n_edges, 1] = g, below - first
                    n_edges += 1
        problem = Problem(
            design, part.link, edges[:n_edges], counts[first : first + size, :n].copy()
        )
        best = current[first : first + size, :n].copy()
        maximise(problem, inverse, relative_levels[first : first + size], best)
        for g in range(size):
            for c in range(n):
                table[first + g, c] = best[g, c]
