"""A user's own latent regression on pisa2000: the Gibbs step beside NUTS, and NUTS alone."""

import time

import pandas as pd
import pymc as pm

import polybayes as pb
from tests.benchmarks.designs import named


def names():
    return ["Gibbs step and NUTS", "NUTS on everything"]


def measure(name, data_folder, seed, cap):
    model, responses = named("pisa2000")(data_folder, seed)
    background = pd.read_csv(data_folder / "pisa2000" / "background.csv")
    covariates = ((background - background.mean()) / background.std()).fillna(0).to_numpy()
    signs = model.profiles.to_numpy() - 0.5
    start = time.perf_counter()
    with pm.Model():
        intercept = pm.Normal("intercept", 0, 1, shape=signs.shape[1])
        slopes = pm.Normal("slopes", 0, 0.5, shape=(covariates.shape[1], signs.shape[1]))
        together = pm.Normal("together", 0, 1)  # the log odds ratio of any two attributes
        logits = (intercept + covariates @ slopes) @ signs.T + together * signs.sum(axis=1) ** 2 / 2
        model.to_pymc(responses, class_probs=pm.math.softmax(logits, axis=1))
        run = {"chains": 2, "cores": 2, "random_seed": seed, "quiet": True}
        if name == "NUTS on everything":
            idata = pm.sample(150, tune=150, **run)
        else:
            idata = pm.sample(650, tune=200, step=pb.ConjugateGibbs(sweeps=5), **run)
    seconds, table = time.perf_counter() - start, model.posterior(idata, responses).diagnostics
    own = pm.stats.summary(
        idata, ["intercept", "slopes", "together"], kind="diagnostics", round_to="none"
    )
    r_hat, ess = (
        max(table["r_hat"].max(), own["r_hat"].max()),
        min(table["ess_bulk"].min(), own["ess_bulk"].min()),
    )
    return {
        "Seconds": f"{seconds:.0f}",
        "R-hat": f"{r_hat:.3f}",
        "ESS": f"{ess:.0f}",
        "ESS/s": f"{ess / seconds:.2f}",
    }
