"""The Gibbs sampler as a list of moves, for one model and one data set."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from polybayes.inference import costs
from polybayes.inference.moves import (
    Move,
    OccupiedMove,
    PriorMove,
    RidgeMove,
    State,
    measurement_of,
    population_of,
)
from polybayes.inference.swaps import Swap, swaps_of
from polybayes.inference.sweeps import EnumeratedSweeps, UrnSweeps
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.tiles import Counts
from polybayes.latent.specification import Specification
from polybayes.latent.state import Draw
from polybayes.latent.strata import Fitted, conditional_of
from polybayes.population.conditional import Sample


class Sampler:
    """An *iteration* is the ridge move if that is in use, some sweeps, then the priors' moves."""

    def __init__(self, sweeps: EnumeratedSweeps | UrnSweeps, sample: Sample | None = None) -> None:
        self.sample = sample
        self.spec, self.sweeps, self.classes = sweeps.spec, sweeps, sweeps.classes
        self._given_counts = moves = [
            OccupiedMove(self.classes, len(sweeps.ranks))
            if isinstance(sweeps, UrnSweeps)
            else PriorMove("population", self.classes, population_of),
            PriorMove("measurement", self.spec.measurement.vectors, measurement_of),
        ]
        moves[0].step_seconds += costs.strata(self.classes)
        self.prior_moves: list[Move] = [move for move in moves if move.vectors.n_variables]
        self.ridge: RidgeMove | None = None
        self.cycles = 1
        # The sweeps get about twice the time of the moves between them.
        between = sum(5 * m.step_seconds + costs.CALL_SECONDS for m in self.prior_moves)
        between += sweeps.call_seconds
        self.period = int(np.clip(round(2 * between / sweeps.seconds), 2, 40))

    @classmethod
    def of(cls, spec: Specification, patterns: Fitted) -> Sampler:
        """With the kind of sweep that suits the problem's size."""
        if isinstance(patterns, Sample):
            classes = conditional_of(spec).vectors_over(patterns)
            return cls(EnumeratedSweeps(spec, patterns, classes, patterns.strata), patterns)
        enumerated = EnumeratedSweeps(spec, patterns, spec.population.vectors())
        by_urn = costs.URN_GAIN * costs.urn_sweep(spec, int(patterns.counts.sum()))
        if spec.attributes.shape[1] and not enumerated.is_weighted and by_urn < enumerated.seconds:
            return cls(UrnSweeps(spec, patterns))
        return cls(enumerated)

    def possible_ridge(self) -> RidgeMove | None:
        """The ridge move, where the classes can be summed out."""
        if isinstance(sweeps := self.sweeps, UrnSweeps):
            return None
        return RidgeMove(self.spec, self.classes, sweeps.ranks, sweeps.blocks, sweeps.frequencies)

    @cached_property
    def swaps(self) -> list[Swap]:
        """The attributes that may trade places."""
        return list(swaps_of(self.spec))

    def without_ridge(self) -> Sampler:
        """A copy that makes the other moves only."""
        plain = copy(self)
        plain.ridge = None
        return plain

    @property
    def moves(self) -> list[Move]:
        """All but the sweeps."""
        return [self.ridge, *self.prior_moves] if self.ridge else self.prior_moves

    def seconds(self, states: Sequence[State]) -> float:
        """The nominal time of an iteration."""
        cycle = self.period * self.sweeps.seconds + self.sweeps.call_seconds
        cycle += sum(move.seconds(states) for move in self.prior_moves)
        return self.cycles * cycle + (self.ridge.seconds(states) if self.ridge else 0.0)

    def iterate(
        self, state: State, rng: np.random.Generator, tuning: float = 0.0, is_seen: bool = True
    ) -> None:
        """Update the state in place. An urn draws class probabilities only if they are seen."""
        if self.ridge:
            self.ridge(state, rng, tuning)
        for _ in range(self.cycles):
            self.sweeps(state, self.period, rng)
            for move in self.prior_moves:
                move(state, rng, tuning / self.cycles**0.5)
        if is_seen and isinstance(self.sweeps, UrnSweeps):
            self.classes.draw(state.x, state.counts.classes, state.class_probs, rng)

    def log_mass(self, state: State, ridge: RidgeMove, rng: np.random.Generator) -> float:
        """About the log of the posterior mass around a state (Cheeseman & Stutz, 1996).

        It is the evidence for the expected counts, plus the entropy of the respondents' classes.
        """
        model = ridge.parameters(state)
        logliks, counts = expected_counts(ridge.blocks, model, ridge.frequencies)
        value, expected = (logliks * ridge.frequencies).sum(), replace(state, counts=counts)
        for move in self._given_counts:
            x, data = move.begin(expected, rng)
            value += move.density(x, False, *data)[0]
        free = self.spec.is_cell & self.spec.is_free[:, None]
        value -= (counts.items[free] * np.log(model.item_probs[free])).sum()
        return float(value - (counts.classes * np.log(model.class_probs)).sum())

    def state_at(self, draw: Draw) -> State:
        """A chain's state, before any sweep."""
        shape = self.classes.n_vectors, len(self.spec.classes)
        probs = self.classes.grouped(np.broadcast_to(draw.class_probs, shape).copy())
        counts = Counts(np.zeros(probs.shape), np.zeros(self.spec.is_cell.shape))
        return State(draw.x, probs, draw.tables, counts)

    def draw_of(self, state: State, rng: np.random.Generator) -> Draw:
        """A state by class again. It holds the state's own arrays."""
        probs = self.classes.ungrouped(state.x, state.class_probs, rng)
        if (sample := self.sample) is None:
            return Draw(state.x, probs[0], state.tables)
        # The strata's sizes are uncertain too, as in a Bayesian bootstrap.
        population, sizes = conditional_of(self.spec), rng.standard_gamma(sample.sizes)
        own = population.own_of(state.x, probs)
        overall, conditional = population.summaries(own, probs, sample, sizes)
        return Draw(state.x, overall, state.tables, conditional)
