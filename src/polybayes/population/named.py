"""Populations by the names that saved files and the command line use."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

from polybayes.errors import InputError, listing
from polybayes.population.base import KINDS, Population


class UnknownPopulation(InputError):
    """No population of that name is defined."""


def population_named(name: str, arguments: dict[str, Any]) -> Population:
    """One of this folder's populations, or a user's own that has been defined."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    if name not in KINDS:
        raise UnknownPopulation(
            f"There is no population '{name}', only {listing(sorted(KINDS), 99)}; define one of "
            "your own before you use it."
        )
    try:
        return KINDS[name](**arguments)
    except TypeError:
        raise InputError(f"The population '{name}' does not take {listing(arguments)}.") from None
