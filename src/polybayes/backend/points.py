"""From the values of free variables to PyMC's unconstrained points, by its own transforms."""

from collections.abc import Callable, Sequence
from typing import Any

import pymc as pm
import pytensor

from polybayes.arrays import Floats


def unconstraining(
    model: pm.Model, variables: Sequence[Any], mode: str | None = None
) -> Callable[..., list[Floats]]:
    """A function from these variables' values to those of their value variables."""
    inputs, outputs = [variable.type() for variable in variables], []
    for variable, value in zip(variables, inputs, strict=True):
        transform = model.rvs_to_transforms[variable]
        outputs.append(transform.forward(value, *variable.owner.inputs) if transform else value)
    return pytensor.function(inputs, outputs, mode=mode)
