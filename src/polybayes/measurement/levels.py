"""The response table of one PoLIM item: a row for each true level."""

from collections.abc import Sequence

import numpy as np

from polybayes.arrays import Ints
from polybayes.inputs.codes import Code
from polybayes.kernels.restrictions import PEAKED
from polybayes.measurement.layout import Item, Restriction
from polybayes.priors.prior import Prior


def level_label(code: Code) -> str:
    """The name of the group of states that give an item this level."""
    return f"level {code}"


def level_item(
    name: str, codes: Sequence[Code], levels: Ints, monotone: bool, prior: Prior
) -> Item:
    """The item, given its true level in each state. A level that no state uses has no row."""
    (used, group), steps = np.unique(levels, return_inverse=True), len(codes) - 1
    ratios = np.tile(prior.shares or (1.0, 1.0), (steps, 1))
    peaks = enumerate(used.tolist() if monotone else [])
    restrictions = [Restriction(PEAKED, range(row, row + 1), ratios, peak) for row, peak in peaks]
    labels = [level_label(codes[level]) for level in used]
    dirichlet = prior.rows(name, steps * np.eye(len(codes))[used])
    return Item(name, codes, group, labels, used / max(steps, 1), dirichlet, restrictions)
