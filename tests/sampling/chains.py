"""The sampler's starts, sweeps and orientation without PyMC's fixed costs, for repeated runs."""

import numpy as np

from polybayes.inference.chain import Sweeper
from polybayes.inference.run import Run, dispersed_starts
from polybayes.latent.orientation import orient


def gibbs_draws(spec, responses, rng, draws, sweeps, chains=1, period=None):
    """Class probabilities, item probabilities and concentrations, by draw."""
    sweeper, kept = Sweeper(spec, responses.patterns), []
    if period and len(sweeper.pairs):
        sweeper.period = period
    run = Run(chains, None, None, None, 1.0, 1, False)
    for state in dispersed_starts(spec, responses, run, rng):
        sweeper.advance(state, max(10 * sweeps, 200), rng)
        for _ in range(draws // chains):
            sweeper.advance(state, sweeps, rng)
            kept.append((state.class_probs.copy(), state.table.copy(), state.concentration))
    class_probs, tables, concentrations = map(np.array, zip(*kept, strict=True))
    orient(spec, class_probs, tables)
    return class_probs, tables[:, spec.is_cell], concentrations
