"""Log density plus gradient, beside the plain PyMC models."""

import timeit

import numpy as np
from threadpoolctl import threadpool_limits

import polybayes as pb
from models.polim import polim
from tests.benchmarks.designs import named
from tests.benchmarks.vectorised_gpdm import vectorised_gpdm


def names():
    return ["ecpe", "pisa2000", "graded20", "1,000 states"]


def plain_model(model, responses):
    if model.has_levels:
        return polim(responses.ranks, model.levels.astype(int))
    return vectorised_gpdm(responses.ranks, model.q_matrix.to_numpy())


def measure(name, data_folder, seed, cap):
    model, responses = named(name)(data_folder, seed)
    model = model.replace(prior=pb.Prior())  # that of the plain models
    times, values = [], []
    for graph in (model.to_pymc(responses), plain_model(model, responses)):
        function = graph.logp_dlogp_function(ravel_inputs=True)
        function.set_extra_values({})
        size = sum(value.size for value in graph.initial_point().values())
        x = np.random.default_rng(seed).normal(0, 0.3, size)
        values.append(function(x)[0])
        with threadpool_limits(1):  # a chain has one core
            times.append(
                np.median(timeit.repeat(lambda f=function, x=x: f(x), number=10, repeat=20)) / 10
            )
    np.testing.assert_allclose(*values)
    ours, plain = times
    return {
        "polybayes, ms": f"{ours * 1e3:.3f}",
        "Plain, ms": f"{plain * 1e3:.3f}",
        "Ratio": f"{plain / ours:.1f}",
    }
