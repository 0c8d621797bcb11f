"""Data augmentation: draw every respondent's class, and keep only the counts."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.lanes import choose, new_table, store, total
from polybayes.kernels.likelihood import likelihoods
from polybayes.kernels.tiles import (
    UNDERFLOW,
    Counts,
    Parameters,
    add_counts,
    joint,
    logarithm,
    node_table,
    tabulate,
)


@kernel
def draw_counts(
    blocks: Blocks, model: Parameters, frequencies: Floats, assigned: Ints, rng: np.random.Generator
) -> Counts:
    """The counts under one draw of the classes. Its cost goes by patterns, not by people.

    ``assigned`` receives the pattern and class of as many respondents as it has rows.
    """
    nodes, length, lanes = blocks.nodes, blocks.length, model.lanes
    table, node_counts = node_table(blocks, model), node_table(blocks, model)
    n_classes, width = model.rows.shape[1], table.shape[1]
    masses = np.empty(((n_classes - 1) // width, len(nodes)))  # the last tile gets who is left
    if n_classes > width or _may_underflow(model):
        mass_left, shift, shifted = likelihoods(blocks, model, table, masses)
    else:  # one tile of plain products needs no first pass
        mass_left, shift, shifted = np.empty(len(nodes)), np.empty(len(nodes)), False
    people_left, scratch = frequencies.copy(), new_table(1, lanes)
    n_assigned = 0
    counts = Counts(np.zeros(model.class_probs.shape), np.zeros(model.item_probs.shape))
    # Patterns of one person are counted after the loop, which keeps it free of waits on memory.
    single, single_class = np.empty(len(nodes), np.uint32), np.empty(len(nodes), np.uint32)
    for place, start in enumerate(range(0, n_classes, width)):
        tabulate(blocks, model, start, table)
        logs = logarithm(table, shifted)
        size, n_single = min(width, n_classes - start), 0
        for n in range(len(nodes)):
            people = people_left[n]
            if people > 0 and place < len(masses):
                people = _binomial(people, masses[place, n], mass_left[n], rng)
                mass_left[n] -= masses[place, n]
                people_left[n] -= people
            if people == 0:
                continue
            tile = joint(table, logs, nodes, n, length[n], shift, lanes)
            if people == 1:
                single[n_single] = n
                single_class[n_single] = min(choose(tile, rng.random()), size - 1)
                n_single += 1
            elif people > 4 * size:  # a crowd is split class by class
                store(scratch, 0, tile)
                mass = total(tile)
                for c in range(size):
                    placed = _binomial(people, scratch[0, c], mass, rng) if c < size - 1 else people
                    people, mass = people - placed, mass - scratch[0, c]
                    _count(placed, c, nodes, n, length[n], node_counts)
                    n_assigned = _assign(placed, n, start + c, assigned, n_assigned)
            else:
                for _ in range(int(people)):
                    c = min(choose(tile, rng.random()), size - 1)
                    _count(1.0, c, nodes, n, length[n], node_counts)
                    n_assigned = _assign(1.0, n, start + c, assigned, n_assigned)
        for i in range(n_single):
            _count(1.0, single_class[i], nodes, single[i], length[single[i]], node_counts)
            n_assigned = _assign(1.0, single[i], start + single_class[i], assigned, n_assigned)
        add_counts(blocks, model, start, node_counts, counts)
    return counts


@inlined
def _count(people: float, c: int, nodes: Ints, n: int, length: int, node_counts: Floats) -> None:
    node_counts[0, np.uintp(c)] += people
    for block in range(length):
        node_counts[nodes[n, block], np.uintp(c)] += people


@inlined
def _assign(people: float, n: int, c: int, assigned: Ints, n_assigned: int) -> int:
    for person in range(n_assigned, min(n_assigned + int(people), len(assigned))):
        assigned[person, 0], assigned[person, 1] = n, c
    return n_assigned + int(people)


@inlined
def _binomial(people: float, mass: float, whole: float, rng: np.random.Generator) -> float:
    if people == 1:
        return 1.0 if rng.random() * whole < mass else 0.0
    return people if mass >= whole else float(rng.binomial(int(people), mass / whole))


@kernel
def _may_underflow(model: Parameters) -> bool:
    """Whether the least likely pattern of a large class is too small for a plain product."""
    large, bound = np.argmax(model.class_probs[0]), 1.0
    for stratum in range(len(model.class_probs)):
        bound = min(bound, model.class_probs[stratum, large])
    for item in range(len(model.rows)):
        least = 1.0
        for p in model.item_probs[model.rows[item, large]]:
            least = min(least, p) if p > 0 else least
        bound *= least
    return bound < UNDERFLOW
