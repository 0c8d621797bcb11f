"""What the engine asks of a population."""

import copy
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.errors import InputError
from polybayes.inputs.responses import Responses
from polybayes.priors.prior import Prior
from polybayes.priors.smooth import Smooth
from polybayes.priors.vectors import Vectors
from polybayes.space.space import Mirror, Space

KINDS: dict[str, type[Population]] = {}


@dataclass(frozen=True)
class Population(ABC):
    """How common each class is. A subclass is a frozen dataclass of its arguments.

    Its variables x have normal priors, and `smooth` turns them into the class probabilities or
    their Dirichlet shapes. Saved files and the command line know a population by its ``name``.
    """

    name: ClassVar[str]
    vectors_type: ClassVar[type[Vectors]]
    # Set by `over`, so that the arguments alone say whether two populations are equal.
    space: ClassVar[Space]
    prior: ClassVar[Prior]
    member_of: ClassVar[Ints]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS[cls.name] = cls

    def arguments(self) -> dict[str, Any]:
        """What `population_named` takes beside the name."""
        return asdict(self)

    def over(self, space: Space, prior: Prior, member_of: Ints) -> Self:
        """This population on a model's classes. ``member_of`` is each one's equivalent set."""
        bound = copy.copy(self)
        vars(bound).clear()
        vars(bound).update(self.arguments(), space=space, prior=prior, member_of=member_of)
        return bound

    @property
    def columns(self) -> list[str]:
        """The background variables that the class probabilities depend on."""
        return []

    def fitted_to(self, responses: Responses) -> Self:
        """This population with whatever it takes from the background, such as the groups' names."""
        return self

    @property
    def n_conditional(self) -> int:
        """The length of what a `Conditional` population adds to the class probabilities."""
        return 0

    @property
    def n_pooled_parameters(self) -> int:
        """Those of `n_parameters` that need few data, since they are pulled towards the others."""
        return 0

    def mirrored_conditional(self, conditional: Floats, mirror: Mirror) -> Floats:
        """The mirror images of that, by (draw, entry)."""
        return conditional

    def check(self, has_attributes: bool, prior: Prior) -> None:  # noqa: B027
        """Refuse a model or a prior that this population cannot serve."""

    @cached_property
    @abstractmethod
    def smooth(self) -> Smooth:
        """The variables with their priors, and the function of them."""

    def vectors(self, by_set: bool = True) -> Vectors:
        """The class probabilities for the samplers: by set of equivalent classes, or by class."""
        return self.vectors_type(self.smooth, 1, self.member_of if by_set else None)

    @abstractmethod
    def describe(self) -> str:
        """The prior, in a line."""

    def mirrored(self, x: Floats, mirror: Mirror) -> Floats:
        """The variables of a draw's mirror image, by (draw, variable)."""
        return x

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """The free parameters that the sets' probabilities depend on."""

    @property
    @abstractmethod
    def n_unseen_parameters(self) -> int:
        """The further ones, which only divide a set's probability among its classes."""

    @abstractmethod
    def maximise(self, counts: Floats, x: Floats | None) -> tuple[Floats, Floats | None]:
        """The M-step from expected counts by set: the sets' probabilities, and new variables."""

    @abstractmethod
    def class_probs(self, set_probs: Floats, x: Floats | None) -> Floats:
        """By class, from what `maximise` returned."""

    def variables_of(self, class_probs: Floats) -> Floats | None:
        """What `maximise` would have returned beside these probabilities."""
        return None

    @abstractmethod
    def directions(self, class_probs: Floats, people: float) -> tuple[Any, Any]:
        """Class x parameter: how an estimate can change; and which classes are on the boundary.

        A direction would have an information of about one per person, were the classes known.
        """

    @abstractmethod
    def generic(self, rng: np.random.Generator) -> Floats:
        """Random class probabilities, far from the boundary."""

    def contains(self, other: Population) -> bool:
        """Whether the other is this population, or a special case of it."""
        return self == other

    def coefficients(self, class_probs: Floats) -> pd.DataFrame:
        """Draw x coefficient: the variables as a user would report them, given (draw, class)."""
        raise InputError("A free population has no coefficients; fit one such as pb.HigherOrder().")

    def log_prior(self, values: Any) -> Floats | float:
        """The priors that a user chooses, by draw, as power-scaling raises them."""
        return self.smooth.log_hyperprior(values)
