"""A model as the engine sees it: a latent space, a measurement and a population."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.measurement.layout import Layout
from polybayes.measurement.tables import Measurement
from polybayes.population.base import Population
from polybayes.population.free import Free
from polybayes.priors.prior import Prior
from polybayes.space.space import Mirror, Space


@dataclass(frozen=True, eq=False)
class Specification(Layout):
    """A restricted latent class model. Its `Layout` says which row each class answers by."""

    space: Space
    stated_population: Population
    prior: Prior

    def __post_init__(self) -> None:
        named = self.prior.items if isinstance(self.prior.items, Mapping) else ()
        if unknown := [name for name in named if name not in self.names]:
            raise InputError(f"The prior names {listing(unknown)}, not among the model's items.")
        if self.prior.classes is not None:
            _ = self.population.smooth  # refuses a prior of the wrong length now

    @cached_property
    def measurement(self) -> Measurement:
        """How a class answers."""
        return Measurement(self)

    @cached_property
    def population(self) -> Population:
        """How common each class is."""
        return self.stated_population.over(self.space, self.prior, self.equivalent[1])

    @cached_property
    def common(self) -> Specification:
        """The model of respondents whose background is unknown."""
        return replace(self, stated_population=Free()) if self.population.columns else self

    @cached_property
    def symmetries(self) -> list[tuple[Mirror, Ints]]:
        """The mirrors that the measurement allows, each with its permutation of the rows."""
        found = ((m, self.measurement.mirrored_rows(m.classes)) for m in self.space.mirrors)
        return [(mirror, rows) for mirror, rows in found if rows is not None]

    @property
    def classes(self) -> pd.Index:
        """The classes' names."""
        return self.space.classes

    @property
    def attributes(self) -> pd.DataFrame:
        """Class x attribute, 1 for mastery."""
        return self.space.attributes

    @property
    def n_parameters(self) -> int:
        """Free parameters, counting a set of equivalent classes once."""
        return self.population.n_parameters + sum(item.n_parameters for item in self.items)
