"""How two GPDMs of the same items and attributes relate to each other."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.errors import listing
from polybayes.gpdm.design import Design
from polybayes.inputs.names import key
from polybayes.measurement.layout import Item


def profile_positions(source: Design, target: Design) -> Ints:
    """Where each profile of ``source`` is among those of ``target``, or -1."""
    bits = 1 << np.arange(len(target.attributes))
    position = np.full(2 ** len(bits), -1)
    position[target.profiles.to_numpy() @ bits] = np.arange(len(target.profiles))
    return position[source.profiles[target.attributes].to_numpy() @ bits]


def item_positions(source: Design, target: Design) -> list[int]:
    """For each item of ``target``, its position in ``source``."""
    position = {key(name): j for j, name in enumerate(source.items)}
    return [position[key(name)] for name in target.items]


def why_not_nested(reduced: Design, general: Design) -> str | None:
    """The reason why ``reduced`` is no special case of ``general``, if there is one."""
    if set(reduced.attributes) != set(general.attributes):
        return "they have different attributes"
    profiles = profile_positions(reduced, general)
    if (profiles < 0).any():
        return f"the general model rules out profile {listing(reduced.spec.classes[profiles < 0])}"
    if not general.population.contains(reduced.population):
        return f"the population {reduced.population} is no special case of {general.population}"
    if general.monotone and not reduced.monotone:
        return "only the general model is monotone"
    for j, item in zip(item_positions(reduced, general), general.spec.items, strict=True):
        if not _is_special_case(reduced.spec.items[j], item, profiles):
            return (
                f"the form, attributes or categories of item '{item.name}' are no special case "
                "of those in the general model"
            )
    return None


def _is_special_case(reduced: Item, general: Item, profiles: Ints) -> bool:
    own, theirs = np.unique([reduced.group, general.group[profiles]], axis=1)
    if len(reduced.categories) != len(general.categories) or len(set(theirs)) < len(theirs):
        return False
    if general.steps:
        pairs = zip(reduced.steps, general.steps, strict=False)
        return bool(reduced.steps) and all(_is_special_case(*pair, profiles) for pair in pairs)
    if general.design is None:
        return True
    columns: Floats = np.eye(len(reduced.labels))
    design = general.design[theirs]
    if reduced.design is not None and reduced.restrictions[0].link == general.restrictions[0].link:
        columns = reduced.design
    return np.allclose(design @ np.linalg.lstsq(design, columns[own])[0], columns[own])


def carry_over(
    source: Design, class_probs: Floats, item_probs: Floats, target: Design
) -> tuple[Floats, Floats]:
    """A start for ``target``, in which each group answers as its profiles do in ``source``."""
    profiles, spec = profile_positions(source, target), target.spec
    old_rows = source.spec.rows[item_positions(source, target)]
    answers = source.spec.to_table(item_probs)[old_rows] * (class_probs[:, None] + 1e-9)
    table = 1e-15 * spec.is_cell
    np.add.at(table, spec.rows[:, profiles], answers)
    table /= table.sum(axis=1, keepdims=True)
    return np.bincount(profiles, class_probs, len(spec.classes)), table[spec.is_cell]
