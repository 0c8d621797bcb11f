"""A run of either sampler: its settings, its size and its dispersed starts."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from polybayes.inference.ascent import Solution, search
from polybayes.inference.chain import State, state_near
from polybayes.inference.convergence import Convergence
from polybayes.inference.em import normalised
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.limits import MAX_DRAW_BYTES, require_within

DRAWS = 1000
_GOOD = 10.0  # an EM solution this close to the best log-likelihood may hold posterior mass


@dataclass(frozen=True)
class Run:
    """The settings of `Model.sample`."""

    chains: int
    draws: int | None
    tune: int | None
    sweeps: int | None
    effort: float
    n_jobs: int
    progress: bool | None

    def megabytes(self, spec: Specification, draws: int) -> int:
        """The size of so many draws per chain, in which the items' tables stand twice."""
        return 8 * self.chains * draws * (len(spec.classes) + 2 * int(spec.is_cell.sum())) // 2**20

    def has_room(self, spec: Specification, draws: int) -> bool:
        """Whether a run that is growing may hold so many draws per chain."""
        return self.megabytes(spec, draws) <= MAX_DRAW_BYTES // 2**22


def sample(
    spec: Specification, responses: Responses, sampler: str, run: Run, rng: np.random.Generator
) -> tuple[xr.DataTree, Convergence]:
    """Sample a model, and check the draws."""
    size, advice = run.megabytes(spec, run.draws or DRAWS), "lower draws or chains, or use fit"
    require_within(size, MAX_DRAW_BYTES // 2**20, "MB of draws", "This run", advice)
    if sampler == "nuts":
        from polybayes.backend.nuts import sample_nuts as sample_by
    else:
        from polybayes.inference.gibbs import sample_gibbs as sample_by
    return sample_by(spec, responses, dispersed_starts(spec, responses, run, rng), run, rng)


def dispersed_starts(
    spec: Specification, responses: Responses, run: Run, rng: np.random.Generator
) -> list[State]:
    """One state per chain, taking the distinct good EM solutions in turn.

    If the posterior has a second mode, some chain starts in it and R-hat shows it.
    """
    ends = search(
        *(spec, responses.patterns, rng),
        starts=max(8, run.chains),
        tolerance=0.01,
        max_iterations=150,
        n_jobs=run.n_jobs,
        progress=run.progress,
    )

    def log_posterior(end: Solution) -> float:
        """EM is as content with a level that answers like another. The prior's tilt is not."""
        people = responses.n_respondents * spec.group_sizes(end.class_probs)[:, None]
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
    people = responses.n_respondents / 10
    return [state_near(spec, end.class_probs, end.item_probs, people, rng) for end in chosen]
