"""A sweep that changes one attribute at a time, for tests with too many profiles to enumerate.

The class probabilities are integrated out. A respondent then joins a profile in proportion to
its Dirichlet shape plus the others who are in it, as in Polya's urn.
"""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.kernels.dirichlet import draw_vectors
from polybayes.kernels.slices import update_portions
from polybayes.kernels.sweep import Restricted
from polybayes.kernels.tiles import Counts


class Lattice(NamedTuple):
    """The profiles and items, arranged so that changing an attribute touches only its items.

    An item's *corners* are all the combinations of the attributes that it depends on. They are
    numbered so that changing one attribute changes one bit.
    """

    neighbours: Ints  # class x attribute: the class that differs in it alone, or -1
    corners: Ints  # class x item
    corner_rows: Ints  # by corner: the row of the table that it answers by
    first: Ints  # by attribute: where its entries begin in the next two
    items: Ints  # the items that depend on the attribute
    bits: Ints  # and the attribute's bit among that item's corners


@kernel
def urn_sweep(
    lattice: Lattice,
    ranks: Ints,
    classes: Ints,
    table: Floats,
    class_weights: Floats,
    company: float,
    row_shapes: Floats,
    restricted: Restricted | None,
    n_sweeps: int,
    rng: np.random.Generator,
) -> Counts:
    """Update each respondent's class and the table in place, and return the last counts.

    A class weighs ``class_weights``, plus ``company`` for each other respondent in it.
    """
    counts = Counts(np.zeros((1, len(class_weights))), np.zeros(table.shape))
    people, running = counts.classes[0], np.cumsum(class_weights)
    for c in classes:
        people[c] += 1
    # Column 0 is for a missing answer.
    logs, tallies = np.zeros((2, len(lattice.corner_rows), table.shape[1] + 1))
    corner = np.empty(ranks.shape[1], np.uint32)
    for _ in range(n_sweeps):
        for at, row in enumerate(lattice.corner_rows):
            for rank in range(table.shape[1]):
                logs[at, rank + 1] = np.log(table[row, rank])
        for n in range(len(classes)):
            people[classes[n]] -= 1
            c = _jump(lattice, ranks, n, classes, logs, running, company, rng)
            for item in range(len(corner)):
                corner[item] = lattice.corners[c, item]
            c = _flips(lattice, ranks[n], c, corner, logs, class_weights, people, company, rng)
            classes[n], people[c] = c, people[c] + 1
            for item in range(len(corner)):
                tallies[corner[item], np.uintp(ranks[n, item] + 1)] += 1
        counts.items[:] = 0
        for at, row in enumerate(lattice.corner_rows):
            for rank in range(table.shape[1]):
                counts.items[row, rank] += tallies[at, rank + 1]
                tallies[at, rank + 1] = 0
        draw_vectors(row_shapes, counts.items, table, rng)
        if restricted is not None:
            restrictions, portions, portion_prior = restricted
            update_portions(restrictions, portions, portion_prior, counts.items, table, rng)
    return counts


@inlined
def _jump(
    lattice: Lattice,
    ranks: Ints,
    n: int,
    classes: Ints,
    logs: Floats,
    running: Floats,
    company: float,
    rng: np.random.Generator,
) -> int:
    """Propose a whole profile from the urn, since attributes that go together change together."""
    target = rng.random() * (running[-1] + company * (len(classes) - 1))
    if target > running[-1]:
        other = min(int((target - running[-1]) / company), len(classes) - 2)
        new = classes[other + (other >= n)]
    else:
        new, last = 0, len(running) - 1
        while new < last:
            middle = (new + last) // 2
            new, last = (middle + 1, last) if running[middle] < target else (new, middle)
    gain, old = 0.0, classes[n]
    for item in range(ranks.shape[1]):
        answer = np.uintp(ranks[n, item] + 1)
        gain += logs[lattice.corners[new, item], answer] - logs[lattice.corners[old, item], answer]
    return new if -rng.standard_exponential() < gain else old


@inlined
def _flips(
    lattice: Lattice,
    answers: Ints,
    c: int,
    corner: Ints,
    logs: Floats,
    class_weights: Floats,
    people: Floats,
    company: float,
    rng: np.random.Generator,
) -> int:
    """A Metropolis step for each attribute in turn."""
    for k in range(lattice.neighbours.shape[1]):
        new, gain = lattice.neighbours[c, k], 0.0
        if new < 0:
            continue
        for i in range(lattice.first[k], lattice.first[k + 1]):
            item = lattice.items[i]
            answer = np.uintp(answers[item] + 1)
            gain += logs[corner[item] ^ lattice.bits[i], answer] - logs[corner[item], answer]
        here = class_weights[c] + company * people[c]
        if rng.random() * here < np.exp(gain) * (class_weights[new] + company * people[new]):
            c = new
            for i in range(lattice.first[k], lattice.first[k + 1]):
                corner[lattice.items[i]] ^= lattice.bits[i]
    return c
