"""The smallest bulk ESS per second, beside the plain PyMC models under nutpie."""

import time

import arviz as az
import numpy as np
import nutpie
from threadpoolctl import threadpool_limits

import polybayes as pb
from polybayes.inference.run import Run, dispersed_starts
from polybayes.latent import state as states
from tests.benchmarks.designs import named
from tests.benchmarks.gradients import plain_model

CHAINS, TUNE, DRAWS = 2, 400, 1000


def names():
    return ["graded20", "anxiety10", "ecpe", "1,000 states", "pisa2000"]


def measure(name, data_folder, seed, cap):
    model, responses = named(name)(data_folder, seed)
    model = model.replace(prior=pb.Prior())  # that of the plain models
    model.sample(responses, seed=seed, draws=10, sweeps=1, effort=1e-3)  # load the libraries
    start = time.perf_counter()
    ess = model.sample(responses, seed=seed).diagnostics["ess_bulk"].min()
    ours = ess / (time.perf_counter() - start)
    plain_ess, seconds, finished = plain_run(model, responses, seed, cap)
    return {
        "polybayes, ESS/s": f"{ours:.0f}",
        "Plain, ESS/s": "< " * (not finished) + f"{plain_ess / seconds:.2g}",
        "Plain run, s": f"{seconds:.0f}" + " (stopped)" * (not finished),
        "Ratio": "> " * (not finished) + f"{ours * seconds / plain_ess:.0f}",
    }


def plain_run(model, responses, seed, cap):
    """The plain model gets a good start for free, and neither compiling nor checks are timed.

    A run that is stopped is credited with having finished then, with independent draws.
    """
    spec, run = model.spec, Run(chains=1)
    (state,) = dispersed_starts(spec, responses.patterns, run, np.random.default_rng(seed))
    graph = plain_model(model, responses)
    names = [variable.name for variable in graph.free_RVs]
    start = dict(zip(names, states.named(spec, state).values(), strict=True))
    compiled = nutpie.compile_pymc_model(graph, initial_points=start, jitter_rvs=set())
    with threadpool_limits(1):
        began = time.perf_counter()
        settings = {"chains": CHAINS, "tune": TUNE, "draws": DRAWS, "progress_bar": False}
        sampler = nutpie.sample(compiled, seed=seed, blocking=False, **settings)
        try:
            trace = sampler.wait(timeout=cap)
        except TimeoutError:
            sampler.cancel()
            return CHAINS * DRAWS, cap, False
        seconds = time.perf_counter() - began
    classes = trace["posterior"]["class_probs"].values
    watched = [
        classes[..., classes.mean(axis=(0, 1)) > 0.01],
        classes @ spec.attributes.to_numpy(float),
    ]
    watched += [trace["posterior"][name].values.reshape(CHAINS, DRAWS, -1) for name in names[2:]]
    ess = az.ess(np.concatenate(watched, axis=-1), chain_axis=0, draw_axis=1)
    return ess.min(), seconds, True
