"""What a structure implies: prerequisites among steps, and the fringes of its states.

A *step* is an item at one of its levels above the lowest. A state holds it if it gives the item
that level or a higher one.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.inputs.codes import Code
from polybayes.learning.draws import Draw, Draws
from polybayes.learning.states import HELD
from polybayes.learning.structure_chain import levels_of

TOLERANCE = 0.005
_MOST_ARROWS = 40


class Steps(NamedTuple):
    """By step: its item's position, its rank, its (item, level), and those in words."""

    items: Ints
    ranks: Ints
    labels: pd.MultiIndex
    names: list[str]

    @classmethod
    def of(cls, categories: Mapping[str, Sequence[Code]]) -> Steps:
        """The only step of a binary item goes by the item's name."""
        rows = [
            (j, rank, (item, code), item if len(codes) == 2 else f"{item} ≥ {code}")
            for j, (item, codes) in enumerate(categories.items())
            for rank, code in enumerate(codes[1:], 1)
        ]
        items, ranks, labels, names = zip(*rows, strict=True)
        index = pd.MultiIndex.from_tuples(labels, names=["item", "level"])
        return cls(np.array(items), np.array(ranks), index, list(names))

    def held(self, levels: Ints) -> Bools:
        """State x step."""
        return levels[:, self.items] >= self.ranks


def prerequisites(draws: Draws, steps: Steps, tolerance: float) -> tuple[Floats, Floats]:
    """Step x needed step: the probability of that, and the share of the holders who lack it.

    No data rule out a tiny state, so a few exceptions are allowed. A step that only so few hold,
    or lack, would need or be needed by everything, and so counts for nothing.
    """
    holds, exceptions, holders = (np.zeros((len(steps.ranks),) * 2) for _ in range(3))
    for draw in draws.all:
        held, people = steps.held(levels_of(draw)).astype(float), draw.labels
        allowed, having = max(tolerance * people.sum(), HELD - 1), people @ held
        lacking = (held.T * people) @ (1 - held)
        holds += (lacking <= allowed) & np.outer(having > allowed, people.sum() - having > allowed)
        exceptions += lacking
        holders += having[:, None]
    return holds / len(draws.all), exceptions / np.maximum(holders, 1)


def fringes(draw: Draw, steps: Steps) -> Floats:
    """Class x (inner steps, then outer steps).

    The outer fringe has the next step of each item that the nearest states above raise, and the
    inner one the last step of each item that the nearest states below lower. Where a neighbour
    differs in a single step, these are the fringes of knowledge space theory.
    """
    levels = levels_of(draw)
    # States far smaller than the others come and go with people's errors, and are no neighbours.
    fewest = max(HELD, min(TOLERANCE * draw.labels.sum(), draw.labels.mean() / 10))
    held, real = steps.held(levels).astype(np.float32), draw.labels >= fewest
    lacks = held @ (1 - held[real]).T  # state x other: the steps that only the state holds
    gains = (1 - held) @ held[real].T

    def nearest(away: Floats, back: Floats) -> Floats:
        distance = np.where((back == 0) & (away > 0), away, np.inf)
        least = distance.min(axis=1, keepdims=True, initial=np.inf)
        return ((distance == least) & np.isfinite(distance)).astype(np.float32)

    own = levels[:, steps.items]
    inner = (own == steps.ranks) & (nearest(lacks, gains) @ (1 - held[real]) > 0)
    outer = (own == steps.ranks - 1) & (nearest(gains, lacks) @ held[real] > 0)
    # Nothing is known about the last class, of people in none of the states.
    return np.pad(np.hstack([inner, outer]), [(0, 1), (0, 0)]).astype(float)


class Diagram(NamedTuple):
    """Nodes of steps that need each other, and the edges (needed, dependent) between them."""

    nodes: list[Ints]
    edges: Ints
    probabilities: Floats
    least: float


def readable_diagram(probabilities: Floats, steps: Steps) -> Diagram:
    """Of the likely prerequisites or, if their arrows would be a tangle, of the surer ones."""
    chosen = diagram(probabilities, steps, 0.5)
    for least in (0.9, 0.99):
        if (
            len(chosen.edges) > _MOST_ARROWS
            and (surer := diagram(probabilities, steps, least)).nodes
        ):
            chosen = surer
    return chosen


def diagram(probabilities: Floats, steps: Steps, least: float) -> Diagram:
    """The prerequisites of at least that probability, less those that follow from others."""
    sure = (probabilities >= least) & (steps.items[:, None] != steps.items)
    linked = np.flatnonzero(sure.any(axis=0) | sure.any(axis=1))
    by_scale = (steps.items[:, None] == steps.items) & (steps.ranks[:, None] >= steps.ranks)
    given = np.ix_(linked, linked)
    needs, chances = (sure | by_scale)[given], np.where(by_scale, 1.0, probabilities)[given]
    for middle in range(len(needs)):  # Warshall's closure
        needs = needs | np.outer(needs[:, middle], needs[middle])
    if not len(linked):
        return Diagram([], np.empty((0, 2), int), np.empty(0), least)
    heads, node = np.unique((needs & needs.T).argmax(axis=1), return_inverse=True)
    below = (needs[np.ix_(heads, heads)].T & ~np.eye(len(heads), dtype=bool)).astype(np.float32)
    edges = np.argwhere((below > 0) & (below @ below == 0))
    surest = [chances[np.ix_(node == high, node == low)].max() for low, high in edges]
    return Diagram([linked[node == k] for k in range(len(heads))], edges, np.array(surest), least)
