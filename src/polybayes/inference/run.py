"""A run of either sampler: its settings, its size and its dispersed starts."""

from dataclasses import dataclass

import numpy as np

from polybayes.arrays import Floats
from polybayes.inference.ascent import Solution, search, starting_table
from polybayes.kernels.dirichlet import draw_vectors
from polybayes.latent.specification import Specification
from polybayes.latent.state import Draw
from polybayes.latent.strata import Fitted
from polybayes.limits import MAX_DRAW_BYTES, require_within
from polybayes.measurement.tables import normalised

DRAWS = 500  # per chain, before a run first asks whether it has converged
_GOOD = 10.0  # an EM solution this close to the best log-likelihood may hold posterior mass


@dataclass(frozen=True)
class Run:
    """The settings of `Model.sample`."""

    chains: int = 4
    draws: int | None = None
    tune: int | None = None
    sweeps: int | None = None
    effort: float = 1.0
    n_jobs: int = -1
    progress: bool | None = False
    may_add_chains: bool = False  # where the chains sit in different modes

    def _bytes_per_draw(self, spec: Specification) -> int:
        """Of all chains together. The items' tables stand twice, beside their prior's variables."""
        items = spec.is_cell.size + int(spec.is_cell.sum()) + len(spec.measurement.smooth.mean)
        return 8 * self.chains * (len(spec.classes) + spec.population.n_conditional + items)

    def require_room(self, spec: Specification) -> None:
        """Refuse a run whose draws would not fit."""
        size, advice = self._bytes_per_draw(spec) * (self.draws or DRAWS), "lower draws or chains"
        limit = MAX_DRAW_BYTES // 2**20
        require_within(size // 2**20, limit, "MB of draws", "This run", f"{advice}, or use fit")

    def most_draws(self, spec: Specification, wanted: int) -> int:
        """How many draws per chain a growing run may hold, if it wants so many."""
        room = MAX_DRAW_BYTES // 4 // self._bytes_per_draw(spec)
        return max(DRAWS, min(wanted, room))


def dispersed_starts(
    spec: Specification, patterns: Fitted, run: Run, rng: np.random.Generator
) -> list[Draw]:
    """One start per chain, taking the distinct good EM solutions in turn.

    If the posterior has a second mode, some chain starts in it and R-hat shows it.
    """
    ends = search(
        *(spec.common, patterns, rng),
        starts=max(8, run.chains),
        tolerance=0.01,
        max_iterations=150,
        n_jobs=run.n_jobs,
    )
    n_people = float(patterns.counts.sum())

    def log_posterior(end: Solution) -> float:
        """EM is as content with a level that answers like another. The prior's tilt is not."""
        people = n_people * spec.group_sizes(end.class_probs)[:, None]
        smoothed = normalised(spec.row_prior + people * spec.to_table(end.item_probs))
        tilt = spec.row_prior - np.where(spec.is_cell, spec.row_prior, np.inf).min(1, keepdims=True)
        return end.loglik + float(tilt[spec.is_cell] @ np.log(smoothed[spec.is_cell]))

    ends.sort(key=log_posterior, reverse=True)
    good = ends[:1]
    for end in ends[1:]:
        distinct = all(np.abs(end.item_probs - other.item_probs).max() > 0.1 for other in good)
        if distinct and log_posterior(end) > log_posterior(ends[0]) - _GOOD:
            good.append(end)
    chosen = [good[chain % len(good)] for chain in range(run.chains)]
    return [
        start_near(spec, end.class_probs, spec.to_table(end.item_probs), n_people / 10, rng)
        for end in chosen
    ]


def random_starts(spec: Specification, n_chains: int, rng: np.random.Generator) -> list[Draw]:
    """Starts that have not seen the data, in which higher groups favour higher categories."""
    smooth, starts = spec.population.smooth, []
    for _ in range(n_chains):
        weights = smooth((smooth.mean + smooth.draw(rng)) / 2)
        table = starting_table(spec, 0.5, rng)
        starts.append(start_near(spec, weights / weights.sum(), table, 100.0 * len(weights), rng))
    return starts


def start_near(
    spec: Specification, class_probs: Floats, table: Floats, people: float, rng: np.random.Generator
) -> Draw:
    """A random start around a solution, as uncertain as if ``people`` had known classes."""
    tables = spec.measurement.near(people * spec.group_sizes(class_probs)[:, None] * table, rng)
    drawn = np.empty((1, len(class_probs)))
    draw_vectors(np.full(drawn.shape, 0.5), people * class_probs[None], drawn, rng)
    x = spec.population.variables_of(drawn[0])
    x = spec.population.smooth.mean.copy() if x is None else x
    return Draw(x, drawn[0], tables, np.zeros(spec.population.n_conditional))
