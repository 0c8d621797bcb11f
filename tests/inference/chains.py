"""One chain of the sampler's moves with a fixed short warm-up, for repeated runs."""

import numpy as np

from polybayes.inference.run import random_starts
from polybayes.inference.sampler import Sampler
from polybayes.inference.sweeps import EnumeratedSweeps, UrnSweeps
from polybayes.inference.trace import Trace


def gibbs_draws(spec, responses, rng, draws, spacing, moves="sweeps"):
    """Oriented draws, ``spacing`` iterations apart. ``moves`` is "sweeps", "ridge" or "urn"."""
    if moves == "urn":
        sampler = Sampler(UrnSweeps(spec, responses.patterns))
    else:
        sampler = Sampler(EnumeratedSweeps(spec, responses.patterns, spec.population.vectors()))
    sampler.period = min(sampler.period, 10 if sampler.classes.is_dirichlet else 3)
    (start,) = random_starts(spec, 1, rng)
    state, trace = sampler.state_at(start), Trace(spec, start, 1, draws)
    for stage in range(3):
        passed = []
        for n in range(max(15, 2 * spacing)):
            sampler.iterate(state, rng, 1.2 / np.sqrt(n + 1))
            passed.append(state.snapshot())
        if stage == 1 and moves == "ridge":
            sampler.ridge = sampler.possible_ridge()
        for move in sampler.moves if stage < 2 else []:
            move.adapt(passed, rng)
    for _ in range(draws):
        for _ in range(spacing):
            sampler.iterate(state, rng)
        trace.append(0, sampler.draw_of(state, rng))
    drawn = trace.close()
    return drawn.class_probs[0], drawn.tables.table[0][:, spec.is_cell], drawn.x[0]
