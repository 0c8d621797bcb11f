"""The Gibbs sampler as a PyMC step method, alone or beside NUTS."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.util import get_random_generator
from pytensor.gradient import NullTypeGradError
from pytensor.graph import ancestors

from polybayes.backend.graph import Submodel, submodels
from polybayes.backend.joint import JointMove, OwnPopulation, Point
from polybayes.backend.points import unconstraining
from polybayes.errors import InputError, require_count
from polybayes.inference.moves import State
from polybayes.inference.sampler import Sampler
from polybayes.inference.sweeps import EnumeratedSweeps
from polybayes.inputs.responses import Patterns, Responses
from polybayes.kernels.restrictions import FLOOR
from polybayes.kernels.tiles import Counts
from polybayes.latent.state import Draw, joined, named
from polybayes.priors.smooth import constant
from polybayes.priors.vectors import Determined

_BY_NUTS = "sample it by NUTS with pm.sample(), and pass the draws to model.posterior()."
_ADAPTATIONS = (20, 60, 150, 400)  # the tuning steps after which the moves learn their metrics


class ConjugateGibbs(BlockedStep):
    """Draw each respondent's class, then the parameters given the counts; forget the classes.

    That is a valid step for the model with the classes summed out. It updates the package's item
    variables, and its population too if nothing else in the model depends on that. `pm.sample`
    gives all other variables to NUTS, such as those behind your own ``class_probs``. Once tuned,
    the step also moves those together with the items, since either can trade against the other.

    Parameters
    ----------
    vars : list of variables, optional
        The item variables, to leave the population to another step.
    model : pm.Model, optional
        One that ``to_pymc`` made or added to; the enclosing one by default.
    sweeps : int, default 1
        Sweeps per stored draw.
    rng : int or Generator, optional
        The step's random numbers. ``pm.sample`` sets them anew for each chain.
    blocked : bool, default True
        Part of PyMC's interface. False is refused.

    See Also
    --------
    Model.to_pymc : The model that this step samples.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
    >>> with pb.PoLIM(states).to_pymc(responses) as pymc_model:
    ...     step = pb.ConjugateGibbs(sweeps=10)  # for pm.sample(step=step)
    >>> set(step.vars) == set(pymc_model.value_vars)  # nothing is left for NUTS
    True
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
        model = pm.modelcontext(model).root
        require_count(sweeps=sweeps)
        asked = vars and {model.values_to_rvs.get(variable, variable) for variable in vars}
        owners = [part for part in submodels(model) if part.measurement]
        if not owners:
            raise InputError(f"This model has no item variables that to_pymc made; {_BY_NUTS}")
        self._updates = [_Update(model, owner, sweeps, asked) for owner in owners]
        updated = [variable for update in self._updates for variable in update.variables.values()]
        if not blocked or (asked and asked != set(updated)):
            raise InputError("The Gibbs step updates the item variables together, in one block.")
        self.vars = [model.rvs_to_values[variable] for variable in updated]
        self.var_names, self.rng = [value.name for value in self.vars], get_random_generator(rng)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        """Forget the last chain's tuning.

        Parameters
        ----------
        rng : int or Generator
            The new chain's random numbers.
        tune : int
            Its number of tuning steps.
        draws : int
            Its number of draws.
        """
        super().setup_chain(rng, tune, draws)
        for update in self._updates:
            update.restart(tune)

    def step(self, point: Point) -> tuple[Point, list[Any]]:
        """Sweep from a point to the next.

        Parameters
        ----------
        point : dict
            The values of the model's free variables, as PyMC transforms them.

        Returns
        -------
        point : dict
            The next values.
        stats : list of dict
            One empty dict, since the step keeps no statistics.
        """
        for update in self._updates:
            point = point | update(point, self.rng)
        return point, [{}]  # PyMC's bar wants one dict of stats


class _Update:
    """The update of one set of item variables, from all the submodels that share it."""

    def __init__(self, model: pm.Model, owner: Submodel, sweeps: int, asked: Any) -> None:
        self.spec, self.sweeps = owner.spec, sweeps
        self.parts = [p for p in submodels(model) if _is_alias(p.item_probs, owner.item_probs)]
        ours = [*owner.measurement.values(), *(part.observed for part in self.parts)]
        others = [term for term in (*model.basic_RVs, *model.potentials) if term not in ours]
        alike = all(np.array_equal(part.spec.rows, self.spec.rows) for part in self.parts)
        if not alike or _depends(
            [*others, *(p.class_probs for p in self.parts)], owner.measurement
        ):
            raise InputError(f"The Gibbs step would ignore other uses of the items; {_BY_NUTS}")
        others = [term for term in others if term not in owner.population.values()]
        self.has_population = (
            bool(owner.population)
            and len(self.parts) == 1
            and not _depends(others, owner.population)
            and (not asked or asked.issuperset(owner.population.values()))
        )
        self.variables = owner.measurement | (owner.population if self.has_population else {})
        variables = list(self.variables.values())
        given = [] if self.has_population else [part.class_probs for part in self.parts]
        self._values = model.compile_fn(
            model.replace_rvs_by_values([*variables, *given]),
            inputs=model.value_vars,
            on_unused_input="ignore",
        )
        self._unconstrained = unconstraining(model, variables)
        self._value_names = [model.rvs_to_values[variable].name for variable in variables]
        self.own: OwnPopulation | None = None
        if not any(part.population for part in self.parts):
            with suppress(NotImplementedError, NullTypeGradError):  # there is no gradient to follow
                self.own = OwnPopulation(model, given, others)
        self._read_answers()
        self.restart(0)

    def _read_answers(self) -> None:
        """A respondent with class probabilities of their own is a stratum; so is any other part."""
        spec, pieces, strata, n_strata = self.spec, [], [], 0
        self._answers = [part.answers.get_value(borrow=True) for part in self.parts]
        for part, ranks in zip(self.parts, self._answers, strict=True):
            if (
                ranks.shape[1] != len(spec.items)
                or ((ranks < -1) | (ranks >= spec.n_categories)).any()
            ):
                raise InputError(
                    "'answers' must hold a rank from 0 for each item, or -1 if missing."
                )
            responses = Responses.from_ranks(ranks, {i.name: i.categories for i in spec.items})
            if part.class_probs.ndim == 2:
                pieces.append((responses.ranks, responses.counts.astype(float)))
                strata.append(n_strata + np.arange(len(ranks)))
            else:
                pieces.append(responses.patterns[:2])
                strata.append(np.full(len(responses.patterns.counts), n_strata))
            n_strata = int(strata[-1][-1]) + 1
        ranks, counts = (np.concatenate(column) for column in zip(*pieces, strict=True))
        patterns, classes = (
            Patterns(ranks, counts, np.arange(len(ranks))),
            spec.population.vectors(),
        )
        if not self.has_population:
            held = constant(np.ones((n_strata, len(spec.classes))))
            classes = Determined(held, n_strata, spec.equivalent[1])
        by_stratum = np.concatenate(strata) if n_strata > 1 else None
        self.sampler = Sampler(sweeps := EnumeratedSweeps(spec, patterns, classes, by_stratum))
        self.sampler.period = self.sweeps
        self.joint = JointMove(self.own, sweeps) if self.own else None
        self.moves = [*self.sampler.moves, self.joint] if self.joint else self.sampler.moves

    def restart(self, tune: int) -> None:
        """Begin a chain with so many tuning steps."""
        self._tune, self._done = tune, 0
        self._step_sizes: dict[str, float] = {}
        self._passed: list[State] = []
        for move in self.moves:
            move.metric = None

    def __call__(self, point: Point, rng: np.random.Generator) -> Point:
        now = (part.answers.get_value(borrow=True) for part in self.parts)
        if any(new is not old for new, old in zip(now, self._answers, strict=True)):
            self._read_answers()  # `pm.set_data` has replaced them
        spec, sampler, found = self.spec, self.sampler, self._values(point)
        values = dict(zip(self.variables, found, strict=False))
        if self.has_population:
            draw = joined(spec, values)
        else:
            given = np.maximum(np.vstack(found[len(values) :]), FLOOR)
            x = self.own.enter(point) if self.own else np.empty(0)
            draw = Draw(x, given, spec.measurement.joined(values))
        state, self._done = sampler.state_at(draw), self._done + 1
        state.step_sizes, is_tuning = self._step_sizes, self._done <= self._tune
        tuning = 1.2 / (len(self._passed) + 1) ** 0.5 if is_tuning else 0.0
        sampler.iterate(state, rng, tuning)
        if self.joint and self.joint.metric:  # after the sweeps, since it starts from their counts
            self.joint(state, rng, tuning)
        if is_tuning:
            self._passed.append(_pooled(state))
            if self._done in _ADAPTATIONS and 4 * self._done < 3 * self._tune:
                for move in self.moves:
                    move.adapt(self._passed, rng)
                self._passed = []
        if self.has_population:
            values = named(spec, sampler.draw_of(state, rng))
        else:
            values = spec.measurement.named(state.tables)
        moved = self._unconstrained(*(values[name] for name in self.variables))
        own = self.own.named(state.x) if self.own else {}
        return own | dict(zip(self._value_names, moved, strict=True))


def _pooled(state: State) -> State:
    """With all strata as one, which is enough to learn from, and takes little memory."""
    counts = Counts(state.counts.classes.sum(axis=0, keepdims=True), state.counts.items)
    return replace(state, class_probs=state.class_probs.mean(axis=0, keepdims=True), counts=counts)


def _depends(terms: list[Any], variables: dict[str, Any]) -> bool:
    return not set(ancestors(terms)).isdisjoint(variables.values())


def _is_alias(variable: Any, original: Any) -> bool:
    """Whether it is the original under another name, as `pm.Deterministic` makes it."""
    while variable is not original and variable.owner and variable.owner.op == original.owner.op:
        variable = variable.owner.inputs[0]
    return variable is original
