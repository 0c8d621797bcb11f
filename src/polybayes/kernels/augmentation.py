"""Data augmentation: draw every respondent's class, and keep only the counts."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.lanes import choose, new_table, store, total
from polybayes.kernels.likelihood import likelihoods
from polybayes.kernels.tiles import (
    UNDERFLOW,
    Parameters,
    add_item_counts,
    joint,
    logarithm,
    tabulate,
)


@kernel
def draw_counts(
    blocks: Blocks, model: Parameters, frequencies: Floats, seats: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The counts by class, and by row and category, under one draw of the classes.

    Unless ``seats`` is empty, it receives each respondent's pattern and class, in any order.
    """
    nodes, length, lanes = blocks.nodes, blocks.length, model.lanes
    table, node_counts = new_table(len(blocks.parent), lanes), new_table(len(blocks.parent), lanes)
    n_classes, width = len(model.class_probs), table.shape[1]
    if n_classes > width or _may_underflow(model):
        mass_left, shift, shifted = likelihoods(blocks, model, table)
    else:
        mass_left, shift, shifted = np.empty(0), np.empty(0), False
    people_left = frequencies.copy()
    class_counts, item_counts = np.zeros(n_classes), np.zeros(model.item_probs.shape)
    scratch, seated = new_table(1, lanes), 0
    # Placing the lone respondents after the loop keeps it free of waits on memory.
    lone, lone_class = np.empty(len(nodes), np.uint32), np.empty(len(nodes), np.uint32)
    for start in range(0, n_classes, width):
        tabulate(blocks, model, start, table)
        logs = logarithm(table, shifted)
        size, n_lone = min(width, n_classes - start), 0
        for n in range(len(nodes)):
            people = people_left[n]
            if people == 0:
                continue
            tile = joint(table, logs, nodes, n, length[n], shift, lanes)
            if start + width < n_classes:
                mass = total(tile)
                people = _binomial(people, mass, mass_left[n], rng)
                mass_left[n] -= mass
                people_left[n] -= people
            if people == 1:
                lone[n_lone], lone_class[n_lone] = n, min(choose(tile, rng.random()), size - 1)
                n_lone += 1
            elif people > 4 * size:  # a crowd is split class by class
                store(scratch, 0, tile)
                mass = total(tile)
                for c in range(size):
                    placed = _binomial(people, scratch[0, c], mass, rng) if c < size - 1 else people
                    people, mass = people - placed, mass - scratch[0, c]
                    _place(placed, c, nodes, n, length[n], node_counts)
                    seated = _seat(placed, n, start + c, seats, seated)
            else:
                for _ in range(int(people)):
                    c = min(choose(tile, rng.random()), size - 1)
                    _place(1.0, c, nodes, n, length[n], node_counts)
                    seated = _seat(1.0, n, start + c, seats, seated)
        for i in range(n_lone):
            _place(1.0, lone_class[i], nodes, lone[i], length[lone[i]], node_counts)
            seated = _seat(1.0, lone[i], start + lone_class[i], seats, seated)
        for c in range(size):
            class_counts[start + c] = node_counts[0, c]
        add_item_counts(blocks, model, start, node_counts, item_counts)
    return class_counts, item_counts


@inlined
def _place(people: float, c: int, nodes: Ints, n: int, length: int, node_counts: Floats) -> None:
    node_counts[0, np.uintp(c)] += people
    for block in range(length):
        node_counts[nodes[n, block], np.uintp(c)] += people


@inlined
def _seat(people: float, n: int, c: int, seats: Ints, seated: int) -> int:
    for seat in range(seated, min(seated + int(people), len(seats))):
        seats[seat, 0], seats[seat, 1] = n, c
    return seated + int(people)


@inlined
def _binomial(people: float, mass: float, whole: float, rng: np.random.Generator) -> float:
    if people == 1:
        return 1.0 if rng.random() * whole < mass else 0.0
    return people if mass >= whole else float(rng.binomial(int(people), mass / whole))


@kernel
def _may_underflow(model: Parameters) -> bool:
    """Whether the least likely pattern of the largest class is too small for a plain product."""
    largest = np.argmax(model.class_probs)
    bound = model.class_probs[largest]
    for item in range(len(model.rows)):
        least = 1.0
        for p in model.item_probs[model.rows[item, largest]]:
            least = min(least, p) if p > 0 else least
        bound *= least
    return bound < UNDERFLOW
