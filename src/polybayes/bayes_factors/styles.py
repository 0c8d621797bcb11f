"""People whose answers show a way of answering, whatever the question."""

import numpy as np

from polybayes.arrays import Bools, Ints
from polybayes.inputs.responses import Responses

STRAIGHT, EXTREME = "straight-line", "extreme"
FEWEST_ANSWERS = 4
EXTREME_SHARE = 0.75


def styled(responses: Responses) -> dict[str, Bools]:
    """For each style, rows x items: whether a person's *other* answers show it.

    Leaving people out by their other answers cannot put an item in order by mere selection.
    """
    return {STRAIGHT: _straight(responses), EXTREME: _extreme(responses)}


def n_straight(responses: Responses) -> int:
    """The people who ticked one box for every item."""
    ticked = _boxes(responses)
    return int(responses.counts[(ticked == ticked[:, :1]).all(axis=1) & (ticked[:, 0] >= 0)].sum())


def _boxes(responses: Responses) -> Ints:
    """A number for each code as it was ticked, before any reversal; -1 for no answer."""
    boxes: dict[object, int] = {}
    ticked = np.empty(responses.ranks.shape, np.int16)
    for j, scale in enumerate(responses.coding.scales.values()):
        own = [boxes.setdefault(scale.mirrored(group[0]), len(boxes)) for group in scale.groups]
        ticked[:, j] = np.array([*own, -1])[responses.ranks[:, j]]
    return ticked


def _straight(responses: Responses) -> Bools:
    ticked = _boxes(responses)
    others = _among_others(ticked >= 0)
    straight = np.zeros(ticked.shape, bool)
    for box in range(ticked.max() + 1):
        straight |= _among_others(ticked == box) == others
    return straight & (others >= FEWEST_ANSWERS)


def _extreme(responses: Responses) -> Bools:
    """Mostly the end categories, of the items that have milder ones on both sides."""
    ranks, top = responses.ranks, responses.n_categories - 1
    graded = (ranks >= 0) & (top >= 3)
    others, ends = _among_others(graded), _among_others(graded & ((ranks == 0) | (ranks == top)))
    return (ends >= EXTREME_SHARE * others) & (others >= FEWEST_ANSWERS)


def _among_others(marks: Bools) -> Ints:
    return marks.sum(axis=1, keepdims=True, dtype=np.int16) - marks
