"""The moves of a Gibbs chain. Each leaves the posterior as it is."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import brief, specialised
from polybayes.inference import costs
from polybayes.inference.hamiltonian import (
    Metric,
    integrator,
    learn_metric,
    round_metric,
)
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.densities import Family, Ridge, given_counts, summed_out
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.likelihood import add_class_posteriors
from polybayes.kernels.sweep import Restricted
from polybayes.kernels.tiles import Counts, Parameters
from polybayes.latent.specification import Specification
from polybayes.measurement.tables import Tables
from polybayes.priors.vectors import Vectors

_ACCEPTANCE = 0.75  # what tuning aims at
_NOBODY = 0.02  # people; a smaller class does not steer a trajectory


@dataclass
class State:
    """Where a chain is."""

    x: Floats  # the population's variables
    class_probs: Floats  # stratum x set of equivalent classes
    tables: Tables
    counts: Counts  # of the last sweep
    classes: Ints | None = None  # by respondent, where the sweeps keep them
    step_sizes: dict[str, float] = field(default_factory=dict)  # by move

    def snapshot(self) -> Self:
        """A copy of what the moves learn from."""
        tables = Tables(self.tables.x, self.tables.table.copy(), self.tables.portions.copy())
        return replace(self, class_probs=self.class_probs.copy(), tables=tables)


def _forward(x: Floats, *constants: Any) -> Floats:
    """What `specialised` replaces, like the next three: a part's smooth function."""
    raise NotImplementedError


_backward = _rows_forward = _rows_backward = _forward


def _prior_density(
    x: Floats, _: bool, constants: tuple[Any, ...], family: Family, counts: Floats
) -> tuple[float, Floats]:
    value, gradient, by_value = given_counts(_forward(x, *constants), x, family, counts)
    _add(gradient, _backward(by_value, x, *constants))
    return value, gradient


def _ridge_density(
    position: Floats,
    exact: bool,
    least: float,
    constants: tuple[Any, ...],
    row_constants: tuple[Any, ...],
    ridge: Ridge,
    model: Parameters,
    restricted: Restricted | None,
) -> tuple[float, Floats]:
    x = position[: len(ridge.classes.normals.mean)]
    row_x = position[ridge.split : ridge.split + len(ridge.rows.normals.mean)]
    values, row_values = _forward(x, *constants), _rows_forward(row_x, *row_constants)
    value, gradient, by_value, by_row_value = summed_out(
        values, row_values, position, 0.0 if exact else least, ridge, model, restricted
    )
    _add(gradient, _backward(by_value, x, *constants))
    _add(gradient[ridge.split :], _rows_backward(by_row_value, row_x, *row_constants))
    return value, gradient


@brief
def _add(total: Floats, first_part: Floats) -> None:
    for i in range(len(first_part)):
        total[i] += first_part[i]


class Move(ABC):
    """A Hamiltonian update of part of a state."""

    name: str
    length: float  # of a trajectory on average, in posterior sds
    most_steps: int
    step_seconds: float
    is_approximate = False  # whether the density that steers is not the exact one

    def __init__(self, density: Callable[..., tuple[float, Floats]]) -> None:
        self.density, self.trajectory = density, integrator(density)
        self.metric: Metric | None = None

    @abstractmethod
    def begin(self, state: State, rng: np.random.Generator) -> tuple[Floats, tuple[Any, ...]]:
        """The position, and the data of its density."""

    @abstractmethod
    def finish(
        self, state: State, position: Floats, data: tuple[Any, ...], rng: np.random.Generator
    ) -> None:
        """Put a position into the state."""

    def __call__(self, state: State, rng: np.random.Generator, tuning: float) -> None:
        """``tuning`` is how far the chain's step size may follow this one acceptance."""
        start, data = self.begin(state, rng)
        size, (length, shrink, luck) = state.step_sizes.get(self.name, 0.1), rng.random(3).tolist()
        end, chance = self.trajectory(
            start,
            rng.standard_normal(len(start)),
            self.metric or round_metric(len(start)),
            size * min(1.2, 0.3 + 2.2 * shrink),  # a small step gets a chain out of narrow places
            int(self.n_steps(state) * (0.5 + length) + 1),
            self.is_approximate,
            data,
        )
        state.step_sizes[self.name] = min(size * math.exp(tuning * (chance - _ACCEPTANCE)), 1.0)
        self.finish(state, end if luck < chance else start, data, rng)

    def gradients(self, states: Sequence[State], rng: np.random.Generator) -> tuple[Floats, Floats]:
        """By state: its position, and the density's gradient there."""
        begun = [self.begin(state.snapshot(), rng) for state in states]
        found = [self.density(position, False, *data)[1] for position, data in begun]
        return np.array([position for position, _ in begun]), np.array(found)

    def n_steps(self, state: State) -> float:
        """Leapfrog steps in a trajectory, on average."""
        return min(self.length / state.step_sizes.get(self.name, 0.1), self.most_steps)

    def seconds(self, states: Sequence[State]) -> float:
        """The nominal time of the move."""
        return (
            float(np.mean([self.n_steps(state) + 2 for state in states])) * self.step_seconds
            + costs.CALL_SECONDS
        )

    def adapt(self, states: Sequence[State], rng: np.random.Generator) -> None:
        """Learn the metric from states that the chains have passed through."""
        self.metric = learn_metric(*self.gradients(states, rng))


class PriorMove(Move):
    """Update the variables behind some vectors given the counts, then redraw the vectors.

    With the vectors integrated out, a concentration or a centre is not tied to their last draw.
    """

    length, most_steps = 1.2, 8

    def __init__(
        self,
        name: str,
        vectors: Vectors,
        part: Callable[[State], tuple[State | Tables, Floats, Floats]],
    ) -> None:
        """``part`` picks from a state: whatever holds the variables, the vectors, their counts."""
        smooth = vectors.smooth
        super().__init__(
            specialised(_prior_density, _forward=smooth.forward, _backward=smooth.backward)
        )
        self.name, self.vectors, self.part = name, vectors, part
        n_entries = float(np.count_nonzero(vectors.weights(vectors.smooth.mean)))
        n_entries = min(n_entries, 500 + n_entries / 6)  # of many classes, most are empty
        self.step_seconds = costs.evidence(n_entries)

    def begin(self, state: State, rng: np.random.Generator) -> tuple[Floats, tuple[Any, ...]]:
        holder, _, counts = self.part(state)
        return holder.x, (self.vectors.smooth.constants, self.vectors.family, counts)

    def finish(
        self, state: State, position: Floats, data: tuple[Any, ...], rng: np.random.Generator
    ) -> None:
        holder, probs, counts = self.part(state)
        holder.x = position
        self.vectors.draw(position, counts, probs, rng)

    def adapt(self, states: Sequence[State], rng: np.random.Generator) -> None:
        """Given the counts the variables spread less than overall, as the gradients show."""
        gradients = self.gradients(states, rng)[1]
        scales = 1 / np.sqrt((gradients**2).mean(axis=0) + 0.1)
        self.metric = round_metric(len(scales))._replace(scales=scales)


class OccupiedMove(PriorMove):
    """The population's move beside an urn's sweeps, which need no class probabilities.

    Only classes with someone in them enter the density, so the others are taken together.
    """

    # Past the centre to the far side, which hurries the slow drift of the prevalences.
    length, most_steps = 2.6, 12

    def __init__(self, classes: Vectors, n_people: int) -> None:
        super().__init__("population", classes, population_of)
        if classes.smooth.narrowed:
            self.step_seconds = costs.occupied(len(classes.family.member_of), n_people)

    def begin(self, state: State, rng: np.random.Generator) -> tuple[Floats, tuple[Any, ...]]:
        if not (narrowed := self.vectors.smooth.narrowed):
            return super().begin(state, rng)
        occupied = np.flatnonzero(state.counts.classes[0] > 0)
        counts = np.append(state.counts.classes[0, occupied], 0.0)[None]
        family = self.vectors.family._replace(member_of=np.arange(counts.size, dtype=np.uint32))
        return state.x, (narrowed(occupied), family, counts)

    def finish(
        self, state: State, position: Floats, data: tuple[Any, ...], rng: np.random.Generator
    ) -> None:
        state.x = position


def population_of(state: State) -> tuple[State, Floats, Floats]:
    """The part of a state that the population's `PriorMove` works on."""
    return state, state.class_probs, state.counts.classes


def measurement_of(state: State) -> tuple[Tables, Floats, Floats]:
    """The part of a state that the measurement's `PriorMove` works on."""
    return state.tables, state.tables.table, state.counts.items


class RidgeMove(Move):
    """Update everything at once, with the classes summed out.

    Where the answers say little about a respondent's class, sweeps only creep along the ridges on
    which a prevalence trades against its items. A trajectory runs their whole length.
    """

    name, length, most_steps = "ridge", 4.5, 50

    def __init__(
        self,
        spec: Specification,
        classes: Vectors,
        ranks: Ints,
        blocks: Blocks,
        frequencies: Floats,
    ) -> None:
        rows = spec.measurement.smooth
        density = specialised(
            _ridge_density,
            _forward=classes.smooth.forward,
            _backward=classes.smooth.backward,
            _rows_forward=rows.forward,
            _rows_backward=rows.backward,
        )
        super().__init__(density)
        self.spec, self.classes, self.ranks = spec, classes, ranks
        self.blocks, self.frequencies = blocks, frequencies
        self.step_seconds = costs.gradient(spec, blocks) + costs.strata(classes)
        n_strata, n_sets = classes.n_vectors, len(spec.equivalent[0])
        self.worth = Counts(np.zeros((n_strata, n_sets)), np.zeros(spec.is_cell.shape))
        self._split = classes.n_variables + (n_strata * n_sets if classes.is_dirichlet else 0)
        self._lanes = lanes_for(
            n_sets if len(blocks.parent) < costs.MOST_CACHED_NODES else min(n_sets, 32)
        )
        # Within one tile, nothing is saved.
        self.is_approximate = n_sets > 8 * len(self._lanes) and n_strata == 1
        self._least = _NOBODY / float(frequencies.sum()) if self.is_approximate else 0.0

    def lengthen(self) -> None:
        """Make the trajectories twice as long as they are at first."""
        self.length, self.most_steps = 2 * RidgeMove.length, 2 * RidgeMove.most_steps

    def parameters(self, state: State) -> Parameters:
        """The state's own probabilities, for the kernels."""
        return Parameters(self.spec.set_rows, state.class_probs, state.tables.table, self._lanes)

    def begin(self, state: State, rng: np.random.Generator) -> tuple[Floats, tuple[Any, ...]]:
        counts, worth, measurement = state.counts, self.worth, self.spec.measurement
        first = self.classes.position(state.x, counts.classes, worth.classes, rng)
        second = measurement.position(state.tables, counts.items, worth.items, rng)
        families = self.classes.family, measurement.vectors.family
        return np.concatenate([first, second]), (
            self._least,
            self.classes.smooth.constants,
            measurement.smooth.constants,
            Ridge(*families, worth, self._split, self.blocks, self.frequencies),
            self.parameters(state),
            measurement.restricted(state.tables),
        )

    def finish(
        self, state: State, position: Floats, data: tuple[Any, ...], rng: np.random.Generator
    ) -> None:
        self.density(position, False, *data)  # writes the probabilities
        state.x = position[: len(state.x)]
        state.tables.x = position[self._split :][: len(state.tables.x)]

    def adapt(self, states: Sequence[State], rng: np.random.Generator) -> None:
        """A count is worth less by how unsure it is that its respondents belong there."""
        spec, sums = self.spec, []
        for state in states[:: len(states) // 8 + 1]:
            chosen = rng.choice(len(self.ranks), 200, p=self.frequencies / self.frequencies.sum())
            posteriors = np.zeros((len(chosen), state.class_probs.shape[1]))
            overall = state.class_probs.mean(axis=0, keepdims=True)
            model = self.parameters(state)._replace(class_probs=overall)
            add_class_posteriors(spec.blocks(self.ranks[chosen]), model, posteriors)
            by_class = np.zeros((len(chosen), len(spec.classes)))
            by_class[:, spec.equivalent[0]] = posteriors
            by_row = spec.group_sizes(by_class) * (self.ranks[chosen][:, spec.row_item] >= 0)
            both = np.hstack([posteriors, by_row])
            sums.append([(both**2).sum(axis=0), both.sum(axis=0)])
        squares, totals = np.sum(sums, axis=0)
        of_classes, of_rows = np.split(squares / (totals + 1e-9), [len(spec.equivalent[0])])
        # The least counts, since a worth that a class lacks at times would make its deviate wild.
        classes, items = (np.min(c, axis=0) for c in zip(*(s.counts for s in states), strict=True))
        held = np.mean([np.count_nonzero(state.class_probs > self._least) for state in states])
        self.step_seconds = costs.gradient(spec, self.blocks, min((held + 32) / classes.size, 1.0))
        self.step_seconds += costs.strata(self.classes)
        self.worth = Counts(of_classes * classes, of_rows[:, None] * items)
        super().adapt(states, rng)
