"""The log-likelihood of a held-out third under the centred priors, less that under `pb.Prior()`.

Both are short runs of equal effort, which need not have converged.
"""

import numpy as np

import polybayes as pb
from tests.benchmarks import posteriors


def names():
    return [name for name in posteriors.names() if name != posteriors.SIMULATED]


def measure(name, data_folder, seed, cap):
    model, responses = posteriors.load(name, data_folder, seed)
    is_held = np.random.default_rng(0).permutation(len(responses.ranks)) % 3 == 0
    fitted, new = responses.take(~is_held), responses.take(is_held)
    run = {"seed": 1, "draws": 75, "sweeps": 6, "effort": 0.05, "progress": False}
    centred, former = (
        model.replace(prior=prior).sample(fitted, **run).log_likelihood(new)
        for prior in (None, pb.Prior())
    )
    gain = centred - former
    return {"Gain": f"{gain.sum():+.1f}", "Standard error": f"{gain.std() * len(gain) ** 0.5:.1f}"}
