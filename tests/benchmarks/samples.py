"""Groups, weights and covariates: whole commands, a large regression, and R's fits beside ours."""

import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import polybayes as pb
from tests.samples.surveys import read, success

_R = """
suppressMessages(library({package})); d <- read.csv("{folder}/responses.csv")
q <- as.matrix(read.csv("{folder}/q_matrix.csv", row.names = 1)); x <- d[, rownames(q)]
start <- Sys.time(); fit <- {call}
cat("\\n", as.numeric(Sys.time() - start, units = "secs"), as.numeric(logLik(fit)))
"""
# GDINA takes no sampling weights.
PEERS = {
    "timss11 by sex, GDINA": "GDINA(x, q, group = d$female + 1, verbose = 0)",
    "timss11 by sex, CDM": "gdina(x, q, group = d$female + 1, invariance = TRUE, {quiet})",
    "timss11 weighted, CDM": "gdina(x, q, weights = d$TOTWGT / mean(d$TOTWGT), {quiet})",
}
COMMANDS = {"timss11 to a report, EM": "em", "timss11 to a report, posterior": "bayes"}
LARGE = "100,000 people, five covariates"


def names():
    return [*PEERS, *COMMANDS, LARGE]


def measure(name, data_folder, seed, cap):
    folder, theirs = data_folder / "timss11", ""
    if name in COMMANDS:
        seconds, found = _command(folder, COMMANDS[name], seed), ""
    else:
        model, responses = _large(seed) if name == LARGE else _timss(folder, "weighted" in name)
        model.fit(responses.take(slice(2000)), starts=1, max_iterations=5)  # loads the kernels
        start = time.perf_counter()
        result = model.fit(responses, seed=seed)
        if name == LARGE:
            result.coefficients()
        seconds, found = time.perf_counter() - start, f"{result.loglik:.2f}"
    if name in PEERS:
        call = PEERS[name].format(quiet="progress = FALSE, calc.se = FALSE")
        script = _R.format(package=name.split()[-1], folder=folder, call=call)
        done = subprocess.run(
            ["Rscript", "-e", script], capture_output=True, timeout=cap, check=True
        )
        other, loglik = map(float, done.stdout.split()[-2:])
        theirs = f"{other:.2f} s ({other / seconds:.0f} times), {loglik:.2f}"
    return {"Seconds": f"{seconds:.2f}", "Log-likelihood": found, "R": theirs}


def _timss(folder, weighted):
    q = pb.read_q_matrix(folder / "q_matrix.csv")
    given = {"weights": "TOTWGT"} if weighted else {"background": "female"}
    responses = pb.read_responses(folder / "responses.csv", items=q.index, **given)
    return pb.GPDM(q, population=None if weighted else pb.Groups("female")), responses


def _large(seed, n=100_000):
    """Five attributes and 30 items. Three covariates are continuous, so no two people are alike."""
    rng = np.random.default_rng(seed)
    z = pd.DataFrame(rng.normal(size=(n, 3)), columns=["ses", "age", "effort"])
    z = z.assign(female=rng.integers(2, size=n), books=rng.integers(5, size=n))
    traits = (z - z.mean()).to_numpy() @ rng.normal(0, 0.2, (5, 5)) + rng.normal(size=(n, 1))
    mastery, q = traits + rng.normal(size=(n, 5)) > 0, np.zeros((30, 5), int)
    for j, row in enumerate(q):
        row[[j % 5, *rng.choice(5, j // 10)]] = 1
    q = pd.DataFrame(q, [f"i{j}" for j in range(30)], list("abcde"))
    answers = pd.DataFrame(rng.random((n, 30)) < success(mastery, q), columns=q.index)
    model = pb.GPDM(q, population=pb.Regression(" + ".join(z)))
    return model, read(answers.astype(int).join(z), list(z))


def _command(folder, method, seed):
    with tempfile.TemporaryDirectory() as out:
        line = [sys.executable, "-m", "polybayes", "gpdm", folder / "responses.csv"]
        line += ["--q-matrix", folder / "q_matrix.csv", "--out", out, "--method", method]
        options = f"--groups female --weights TOTWGT --jackknife JKCZONE JKCREP --seed {seed}"
        start = time.perf_counter()
        subprocess.run([*line, *options.split()], capture_output=True, check=True)
        return time.perf_counter() - start
