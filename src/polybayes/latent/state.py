"""A value of all of a model's variables, and their names in draws and in the PyMC model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polybayes.arrays import Floats
from polybayes.latent.orientation import orient
from polybayes.latent.specification import Specification
from polybayes.measurement.tables import Tables
from polybayes.priors.smooth import Normal


@dataclass
class Draw:
    """One draw, or several along leading axes."""

    x: Floats  # the population's variables
    class_probs: Floats
    tables: Tables
    conditional: Floats = field(default_factory=lambda: np.empty(0))  # see `Conditional`


def prior_draw(spec: Specification, rng: np.random.Generator) -> Draw:
    """A draw from the prior."""
    x, probs = spec.population.smooth.draw(rng), np.zeros((1, len(spec.classes)))
    spec.population.vectors(by_set=False).draw(x, probs.copy(), probs, rng)
    return Draw(x, probs[0], spec.measurement.draw(rng))


def orient_draws(spec: Specification, draws: Draw) -> int:
    """Orient draws along one leading axis in place, and count those that were mirrored."""
    tables = draws.tables
    mirrored = np.flatnonzero(
        orient(spec, draws.class_probs, tables.table, draws.x, draws.conditional)
    )
    if spec.parts:
        for n in mirrored:
            tables.portions[n] = spec.portions_of(tables.table[n])
    return len(mirrored)


def named(spec: Specification, draw: Draw) -> dict[str, Floats]:
    """The class probabilities and all free variables."""
    values = spec.population.smooth.named(draw.x) | {"class_probs": draw.class_probs}
    return values | spec.measurement.named(draw.tables)


def joined(spec: Specification, values: Mapping[str, Floats]) -> Draw:
    """One draw, from the free variables."""
    x = spec.population.smooth.joined(values)
    class_probs = values["class_probs"] if "class_probs" in values else spec.population.smooth(x)
    return Draw(x, class_probs, spec.measurement.joined(values))


def _normals(spec: Specification) -> list[Normal]:
    return [*spec.population.smooth.variables, *spec.measurement.smooth.variables]


def variable_dims(spec: Specification) -> dict[str, list[str]]:
    """The dims of every variable."""
    dims = {v.name: [v.dim] if v.dim else [] for v in _normals(spec)} | spec.measurement.dims()
    dims |= {"class_probs": [str(spec.classes.name)], "item_probs": ["cell"]}
    return dims | {"prevalence": ["attribute"]}


def coordinates(spec: Specification) -> dict[str, Any]:
    """The labels along each of those dims."""
    coords: dict[str, Any] = {str(spec.classes.name): list(spec.classes), "cell": spec.cell_labels}
    if spec.attributes.shape[1]:
        coords["attribute"] = list(spec.attributes.columns)
    return (
        coords | spec.measurement.coordinates() | {v.dim: v.labels for v in _normals(spec) if v.dim}
    )
