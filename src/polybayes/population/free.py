"""A probability for each class, with a Dirichlet prior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import brief
from polybayes.errors import InputError
from polybayes.population import higher_order
from polybayes.population.base import Population
from polybayes.priors.smooth import Normal, Smooth, constant
from polybayes.priors.vectors import Dirichlets, Vectors, contrasts, without_pole
from polybayes.space.space import Mirror

_LEAST_SHAPE = 1e-10  # keeps every class possible, however unlikely the centre finds it


@dataclass(frozen=True)
class Free(Population):
    """The default population. `Prior` says whether its Dirichlet is fixed, even or centred."""

    name = "free"
    vectors_type: ClassVar[type[Vectors]] = Dirichlets

    @property
    def is_centred(self) -> bool:
        """Whether the Dirichlet's mean is a higher-order model, which takes two attributes."""
        return self.prior.centres("classes") and self.space.attributes.shape[1] > 1

    @cached_property
    def smooth(self) -> Smooth:
        n_classes = len(self.space.classes)
        if self.prior.classes is not None:
            return constant(self._fixed_shapes())
        concentration = Normal("concentration", *self.prior.log_concentration, log=True)
        if not self.is_centred:
            return Smooth([concentration], _even, _even_gradient, (np.ones(n_classes),))
        centre = higher_order.curves(self.space)
        variables = [concentration, *centre.variables]
        narrowed = partial(_narrowed, n_classes, centre.narrowed) if centre.narrowed else None
        constants = n_classes, *centre.constants
        return Smooth(variables, _centred, _centred_gradient, constants, narrowed)

    def _fixed_shapes(self) -> Floats:
        n_classes = len(self.space.classes)
        given = np.asarray(1.0 if self.prior.classes is None else self.prior.classes)
        if np.shape(given) not in ((), (n_classes,)):
            raise InputError(
                f"The prior gives {np.size(given)} class concentrations, "
                f"but the model has {n_classes} classes."
            )
        return np.full(n_classes, given, float)

    def describe(self) -> str:
        if self.prior.classes is not None:
            return f"Dirichlet({np.array2string(np.asarray(self.prior.classes), threshold=8)})"
        learned = "concentration ~ LogNormal({:g}, {:g})".format(*self.prior.log_concentration)
        if self.is_centred:
            return f"Dirichlet around a higher-order model, {learned}"
        return f"Dirichlet(concentration), {learned}"

    def mirrored(self, x: Floats, mirror: Mirror) -> Floats:
        if not self.is_centred:
            return x
        return np.hstack([x[:, :1], higher_order.mirrored(x[:, 1:], mirror)])

    @property
    def n_parameters(self) -> int:
        return int(self.member_of.max())

    @property
    def n_unseen_parameters(self) -> int:
        return len(self.member_of) - 1 - int(self.member_of.max())

    def maximise(self, counts: Floats, x: Floats | None) -> tuple[Floats, None]:
        return counts / counts.sum(), None

    def class_probs(self, set_probs: Floats, x: Floats | None) -> Floats:
        """Equivalent classes get equal parts."""
        return (set_probs / np.bincount(self.member_of))[self.member_of]

    def directions(self, class_probs: Floats, people: float) -> tuple[Any, Any]:
        filled = people * np.bincount(self.member_of, class_probs)[self.member_of] > 0.02
        return contrasts(class_probs, filled & (class_probs > 0)), ~filled

    def generic(self, rng: np.random.Generator) -> Floats:
        """Only one class of each set has any, which leaves out the unseen parameters."""
        first, probs = (
            np.unique(self.member_of, return_index=True)[1],
            np.zeros(len(self.member_of)),
        )
        probs[first] = rng.dirichlet(np.full(len(first), 20.0))
        return probs

    def contains(self, other: Population) -> bool:
        return not other.columns

    def log_prior(self, values: Any) -> Floats | float:
        if self.smooth.variables:
            return super().log_prior(values)
        return np.log(values["class_probs"]) @ without_pole(self.smooth(self.smooth.mean))


@brief
def _even(x: Floats, ones: Floats) -> Floats:
    return np.exp(x[0]) * ones


@brief
def _even_gradient(by_shape: Floats, x: Floats, _: Floats) -> Floats:
    return np.exp(x) * by_shape.sum()


def _narrowed(
    n_classes: int, centre: Callable[[Ints], tuple[Any, ...]], chosen: Ints
) -> tuple[Any, ...]:
    return n_classes, *centre(chosen)


@brief
def _centred(x: Floats, n_classes: int, *constants: Any) -> Floats:
    """The concentration is the mean shape, as in the even Dirichlet."""
    shapes = higher_order.probabilities(x[1:], *constants)
    whole = np.exp(x[0]) * n_classes
    for c in range(len(shapes)):
        shapes[c] = whole * shapes[c] + _LEAST_SHAPE
    return shapes


@brief
def _centred_gradient(by_shape: Floats, x: Floats, n_classes: int, *constants: Any) -> Floats:
    gradient, whole = np.empty(len(x)), np.exp(x[0]) * n_classes
    gradient[0], by_curve = higher_order.mean_and_gradient(by_shape, x[1:], *constants)
    for i in range(len(by_curve)):
        gradient[i + 1] = whole * by_curve[i]
    gradient[0] *= whole
    return gradient
