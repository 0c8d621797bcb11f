"""How the groups of one item relate to each other and to the attributes."""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.gpdm.design import Design
from polybayes.measurement.layout import Item
from polybayes.space.profiles import learning_order
from polybayes.space.space import neighbours


class Groups(NamedTuple):
    """An item's groups. A DINA or DINO item has two, as if it needed one compound attribute."""

    item: Item
    cells: slice
    names: list[str]  # the attributes, in learning order
    mastery: Ints  # group x attribute

    def table(self, item_probs: Floats) -> Floats:
        """From (draw, cell) to this item's (draw, group, category)."""
        return item_probs[:, self.cells].reshape(len(item_probs), *self.item.prior.shape)

    def steps(self) -> list[tuple[Ints, Ints]]:
        """For each attribute, the pairs of groups (without, with) that differ in it alone."""
        return neighbours(self.mastery)


def item_groups(model: Design) -> list[Groups]:
    """The groups of every item."""
    order = learning_order(model.attributes, model.hierarchy)
    profiles, found = model.profiles.to_numpy(), []
    for j, (item, q_vector) in enumerate(
        zip(model.spec.items, model.q_matrix.to_numpy(), strict=True)
    ):
        needed, form = [k for k in order if q_vector[k]], model.forms[item.name]
        names = [model.attributes[k] for k in needed]
        if form in ("dina", "dino"):
            names = [(" × " if form == "dina" else " or ").join(names)]
            mastery = np.array([[0], [1]])
        else:
            mastery = profiles[np.unique(item.group, return_index=True)[1]][:, needed]
        found.append(Groups(item, model.spec.item_cells(j), names, mastery))
    return found
