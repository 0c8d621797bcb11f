"""The sampler's calls in microseconds, measured and as `polybayes.inference.costs` counts them."""

import timeit

import numpy as np

from polybayes.inference.run import random_starts
from polybayes.inference.sampler import Sampler
from tests.benchmarks import posteriors


def names():
    return [*posteriors.REAL, posteriors.SIMULATED]


def measure(name, data_folder, seed, cap):
    (model, responses), rng = posteriors.load(name, data_folder, seed), np.random.default_rng(seed)
    sampler = Sampler.of(model.spec, responses.patterns)
    state = sampler.state_at(random_starts(model.spec, 1, rng)[0])
    for _ in range(20):
        sampler.iterate(state, rng, 0.5)

    def beside(call, times, nominal):
        seconds = min(timeit.repeat(call, number=5, repeat=5)) / 5 / times
        return f"{1e6 * seconds:.0f} / {1e6 * nominal:.0f}"

    row = {
        "Sweep": beside(lambda: sampler.sweeps(state, 10, rng), 10, sampler.sweeps.seconds),
        "ridge": "",
    }
    for move in filter(None, [sampler.possible_ridge(), *sampler.moves]):
        x, data = move.begin(state, rng)
        row[move.name] = beside(
            lambda m=move, x=x, d=data: m.density(x, True, *d), 1, move.step_seconds
        )
    return row
