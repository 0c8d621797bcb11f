"""Timing cases for fitting, sampling and size: name -> (setup, target in seconds or None)."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import polybayes as pb
from tests.benchmarks.designs import diagnosis, knowledge, named


def sampling(design, loo=False, **options):
    def setup(data_folder, seed):
        model, responses = design(data_folder, seed)

        def run():
            posterior = model.replace(**options).sample(responses, seed=seed)
            if loo:
                posterior.loo()
            table = posterior.diagnostics
            note = f"R-hat {table['r_hat'].max():.3f}, ESS {table['ess_bulk'].min():,.0f}"
            return note + ("" if posterior.converged else ", NOT CONVERGED")

        return run

    return setup


def one_start(design):
    def setup(data_folder, seed):
        model, responses = design(data_folder, seed)
        return lambda: f"{model.fit(responses, starts=1, seed=seed).iterations} iterations"

    return setup


def on_posterior(name, action):
    def setup(data_folder, seed):
        model, responses = named(name)(data_folder, seed)
        posterior = model.sample(responses, seed=seed, sweeps=2, draws=1000)
        return partial(action, posterior)

    return setup


def save_and_load(posterior):
    with tempfile.TemporaryDirectory() as folder:
        return pb.load(posterior.save(Path(folder, "fit.nc")))


def million(data_folder, seed):
    model, responses = diagnosis(100_000, 30, 5)(data_folder, seed)
    truth = {"class_probs": responses.class_probs, "item_probs": responses.item_probs}
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, "answers.csv")
    for part in range(10):
        frame = pd.DataFrame(
            model.simulate(100_000, **truth, seed=[seed, part]).ranks, columns=model.items
        )
        frame.to_csv(path, mode="a", header=part == 0, index=False)

    def run(keep_alive=folder):
        read = pb.read_responses(path, verbose=False)
        return model.fit(read, seed=seed).classify(read)

    return run


def booklets(data_folder, seed):
    model, responses = diagnosis(100_000, 30, 5)(data_folder, seed)
    seen = (np.arange(30) - 3 * np.arange(100_000)[:, None]) % 30 < 9
    return model, pb.Responses.from_ranks(np.where(seen, responses.ranks, -1), responses.categories)


def simulating(data_folder, seed):
    return partial(diagnosis(10, 30, 5)(data_folder, seed)[0].simulate, 1_000_000, seed=seed)


CASES = {
    "sample + LOO, graded20": (sampling(named("graded20"), loo=True), 10),
    "sample + LOO, anxiety10": (sampling(named("anxiety10"), loo=True), 15),
    "sample + LOO, ecpe": (sampling(named("ecpe"), loo=True), 30),
    "sample + LOO, 1,000 states": (sampling(named("1,000 states"), loo=True), 30),
    "sample + LOO, pisa2000": (sampling(named("pisa2000"), loo=True), 60),
    "sample, ecpe, monotone": (sampling(named("ecpe"), monotone=True), None),
    "sample, anxiety10, monotone": (sampling(named("anxiety10"), monotone=True), None),
    "sample + LOO, N 100,000 x 30, 5 attributes": (sampling(diagnosis(100_000, 30, 5), True), 300),
    "EM start, N 10,000 x 30, 5 attributes": (one_start(diagnosis(10_000, 30, 5)), None),
    "EM start, N 100,000 x 30, 5 attributes": (one_start(diagnosis(100_000, 30, 5)), 0.8),
    "EM start, the same, 70% missing": (one_start(booklets), None),
    "EM start, N 10,000 x 300, 5 attributes": (one_start(diagnosis(10_000, 300, 5)), None),
    "EM start, N 5,000 x 40, 10 attributes": (one_start(diagnosis(5000, 40, 10)), 0.8),
    "EM start, N 2,000 x 45, 15 attributes": (one_start(diagnosis(2000, 45, 15)), 120),
    "EM start, N 2,000 x 10, 1,000 states": (one_start(knowledge(2000, 1000)), 1),
    "EM start, N 2,000 x 10, 10,000 states": (one_start(knowledge(2000, 10_000)), 120),
    "read CSV, fit and classify, N 1,000,000 x 30": (million, 60),
    "simulate, N 1,000,000 x 30": (simulating, None),
    "classify, pisa2000 posterior": (on_posterior("pisa2000", pb.Posterior.classify), None),
    "predictive checks, pisa2000": (on_posterior("pisa2000", pb.Posterior.predictive_checks), None),
    "prior sensitivity, pisa2000": (on_posterior("pisa2000", pb.Posterior.prior_sensitivity), None),
    "save and load, pisa2000 posterior": (on_posterior("pisa2000", save_and_load), None),
}
