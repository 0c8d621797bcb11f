"""The Gibbs sweep as a PyMC step method."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.util import get_random_generator

from polybayes.backend.graph import terms_of
from polybayes.errors import InputError
from polybayes.inference.chain import Sweeper
from polybayes.inputs.responses import Responses
from polybayes.latent.variables import Variables


class ConjugateGibbs(BlockedStep):
    """Draw each respondent's class, then the parameters given the counts; forget the classes.

    That is a valid step for the model with the classes summed out. Class probabilities and
    unrestricted rows are drawn from their Dirichlet posteriors, and restricted rows by slice
    sampling given the same counts.

    Parameters
    ----------
    model : pm.Model, optional
        A model from ``to_pymc``, unaltered except by `pm.set_data`; the enclosing one by default.
    sweeps : int, default 1
        Sweeps per stored draw.

    Examples
    --------
    >>> with model.to_pymc(responses):
    ...     idata = pm.sample(step=pb.ConjugateGibbs(sweeps=10))
    """

    name = "conjugate_gibbs"
    default_tune_steps = 500
    _state_class = StepMethodState

    def __init__(
        self,
        vars: Any = None,
        *,
        model: pm.Model | None = None,
        sweeps: int = 1,
        rng: Any = None,
        blocked: bool = True,
    ) -> None:
        model = pm.modelcontext(model)
        origin = getattr(model, "polybayes_origin", None)
        if origin is None or list(map(id, origin.terms)) != list(map(id, terms_of(model))):
            raise InputError(
                "The Gibbs step would ignore what was added to or changed in this model; sample "
                "it by NUTS with pm.sample(), and pass the draws to model.posterior()."
            )
        if sweeps < 1 or not blocked or len(vars or model.value_vars) != len(model.value_vars):
            raise InputError("The Gibbs step updates all variables together, in 1 sweep or more.")
        spec, ranks = origin.spec, model["answers"].get_value()
        if ranks.shape[1] != len(spec.items) or ((ranks < -1) | (ranks >= spec.n_categories)).any():
            raise InputError("'answers' must hold a rank from 0 for each item, or -1 if missing.")
        responses = Responses.from_ranks(ranks, {item.name: item.categories for item in spec.items})
        self.vars, self.var_names = model.value_vars, [var.name for var in model.value_vars]
        self.sweeps, self.rng = int(sweeps), get_random_generator(rng)
        self._sweeper, self._variables = Sweeper(spec, responses.patterns), Variables(spec)

    def step(self, point: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[Any]]:
        """Sweep from a point to the next."""
        state = self._variables.from_point(point)
        self._sweeper.advance(state, self.sweeps, self.rng)
        return self._variables.to_point(state), [{}]  # PyMC's bar wants one dict of stats
