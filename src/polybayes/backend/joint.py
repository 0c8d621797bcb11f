"""A move of the user's own population together with the items, with the classes summed out.

NUTS on the population and sweeps over the items each hold the other fixed. So they only creep
along the ridges on which a prevalence trades against its items.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import join_nonshared_inputs
from pytensor.graph import ancestors

from polybayes.arrays import Floats
from polybayes.inference.hamiltonian import integrator
from polybayes.inference.moves import RidgeMove, State
from polybayes.inference.sweeps import EnumeratedSweeps
from polybayes.kernels.tiles import Parameters
from polybayes.priors.smooth import Normal, Smooth
from polybayes.priors.vectors import Determined

type Point = dict[str, Floats]


class OwnPopulation:
    """Class probabilities as a function of the continuous variables behind them, joined into x.

    ``terms`` are all the model's other terms that x may enter, such as its priors.
    """

    def __init__(self, model: pm.Model, class_probs: Sequence[Any], terms: Sequence[Any]) -> None:
        probs = pt.concatenate([p.ravel() for p in model.replace_rvs_by_values(class_probs)])
        behind, point = set(ancestors([probs])), model.initial_point()
        moved = [value for value in model.continuous_value_vars if value in behind]
        held = [value for value in model.value_vars if value not in moved]
        self._shapes = {value.name: point[value.name].shape for value in moved}
        self._held = {value.name: point[value.name] for value in held}
        self.size = sum(point[name].size for name in self._shapes)
        if not self.size:
            raise NotImplementedError("No continuous variable is behind the class probabilities.")
        (probs, logp), x = join_nonshared_inputs(point, [probs, model.logp(terms)], moved)
        by_prob = pt.dvector()
        pulled = pt.grad(None, x, known_grads={probs: by_prob})

        def compiled(outputs: Any, *inputs: Any) -> Callable[..., Any]:
            return model.compile_fn(
                outputs, inputs=[*inputs, x, *held], point_fn=False, on_unused_input="ignore"
            )

        self._forward, self._backward = compiled(probs), compiled(pulled, by_prob)
        self._terms = compiled([logp, pt.grad(logp, x, disconnected_inputs="ignore")])

    def enter(self, point: Mapping[str, Floats]) -> Floats:
        """Hold the other variables at a point, and return its x."""
        self._held = {name: point[name] for name in self._held}
        return np.concatenate([np.ravel(point[name]) for name in self._shapes])

    def named(self, x: Floats) -> Point:
        """The part of a point that x stands for."""
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes.values()])
        pieces = zip(self._shapes.items(), np.split(x, ends[:-1]), strict=True)
        return {name: piece.reshape(shape) for (name, shape), piece in pieces}

    def class_probs(self, x: Floats) -> Floats:
        """By stratum and class, flattened."""
        return self._forward(x, *self._held.values())

    def pull_back(self, by_prob: Floats, x: Floats) -> Floats:
        """From a gradient by class probability to that by x."""
        return self._backward(by_prob, x, *self._held.values())

    def other_terms(self, x: Floats) -> tuple[float, Floats]:
        """Their log density, with its gradient."""
        return self._terms(x, *self._held.values())


class JointMove(RidgeMove):
    """The ridge move, where the population is the user's. It leaves a state's classes stale."""

    def __init__(self, population: OwnPopulation, sweeps: EnumeratedSweeps) -> None:
        flat = Normal("x", 0.0, np.inf, "x", [""] * population.size)  # `other_terms` has the prior
        smooth = Smooth([flat], _class_probs, _pull_back, (population,))
        classes = Determined(smooth, sweeps.classes.n_vectors, sweeps.spec.equivalent[1])
        super().__init__(sweeps.spec, classes, sweeps.ranks, sweeps.blocks, sweeps.frequencies)
        self.density = partial(_with_other_terms, self.density)
        self.trajectory = integrator(self.density)
        self._class_probs = np.ones(self.worth.classes.shape)

    def begin(self, state: State, rng: np.random.Generator) -> tuple[Floats, tuple[Any, ...]]:
        """The density writes into an array of the move's, so a state need not have every row."""
        position, data = super().begin(state, rng)
        return position, tuple(
            part._replace(class_probs=self._class_probs) if isinstance(part, Parameters) else part
            for part in data
        )


def _class_probs(x: Floats, population: OwnPopulation) -> Floats:
    return population.class_probs(x)


def _pull_back(by_prob: Floats, x: Floats, population: OwnPopulation) -> Floats:
    return population.pull_back(by_prob, x)


def _with_other_terms(
    density: Callable[..., tuple[float, Floats]],
    position: Floats,
    exact: bool,
    least: float,
    constants: tuple[OwnPopulation],
    *data: Any,
) -> tuple[float, Floats]:
    value, gradient = density(position, exact, least, constants, *data)
    own, by_own = constants[0].other_terms(position[: constants[0].size])
    gradient[: len(by_own)] += by_own
    return value + float(own), gradient
