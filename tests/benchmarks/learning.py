"""The time to learn a table, and the Q-matrix's accuracy beside Qval of R's GDINA."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import polybayes as pb
from tests.learning import studies
from tests.learning.designs import DESIGNS

N_RUNS = 12
TIMED = {
    "30 states": lambda data, seed: (pb.learn_structure, pb.simulate_polim(3000, 30, seed=seed)[1]),
    "100 states": lambda data, seed: (
        pb.learn_structure,
        pb.simulate_polim(3000, 100, seed=seed)[1],
    ),
    "neuroticism": lambda data, seed: (pb.learn_structure, data / "neuroticism/responses.csv"),
    "eclsk": lambda data, seed: (pb.learn_q_matrix, data / "eclsk/responses.csv", range(2, 6)),
}
# An item of several steps is fitted as sequential, and needs what any of its steps does.
QVAL = """
suppressMessages(library(GDINA))
for (run in 1:{n_runs}) {{
  x <- read.csv(sprintf('x%d.csv', run)); q <- as.matrix(read.csv(sprintf('q%d.csv', run)))
  steps <- apply(x, 2, max); item <- rep(seq_along(steps), steps); graded <- max(steps) > 1
  given <- if (graded) cbind(item, sequence(steps), q[item, ]) else q
  fitting <- system.time(fit <- GDINA(x, given, sequential = graded, verbose = 0))[['elapsed']]
  for (iter in c('none', 'test.att')) {{
    seconds <- system.time(validated <- Qval(fit, iter = iter))[['elapsed']]
    suggested <- as.matrix(extract(validated, 'sug.Q'))
    found <- rowsum(suggested[, tail(seq_len(ncol(suggested)), ncol(q))], item) > 0
    cat('RESULT', iter, fitting + seconds, as.integer(t(found)), '\\n')
  }}
}}
"""


def names():
    return [*TIMED, *(f"{name}, from {start}" for name in DESIGNS for start in studies.STARTS)]


def summary(truth, found, seconds):
    right = truth == found
    return f"{right.mean():.1%}, {right.all(axis=(1, 2)).sum()} of {len(right)}, {seconds:.2g} s"


def qval(design, start, n_runs):
    """By PVAF with its default cut-off, once and iterated. The times include GDINA's fit."""
    if start == "nothing" or not shutil.which("Rscript"):
        return {}
    with tempfile.TemporaryDirectory() as folder:
        truths = []
        for run, (truth, answers, experts) in enumerate(studies.data_sets(design, n_runs), 1):
            answers.to_csv(Path(folder, f"x{run}.csv"), index=False)
            experts[start].to_csv(Path(folder, f"q{run}.csv"), index=False)
            truths.append(truth)
        Path(folder, "qval.R").write_text(QVAL.format(n_runs=n_runs))
        done = subprocess.run(["Rscript", "qval.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        return {"none": done.stderr.strip().splitlines()[0]}
    rows = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("RESULT")]
    truth, table = np.array(truths), pd.DataFrame(rows).set_index(0).astype(float)
    return {
        way: summary(truth, own.to_numpy()[:, 1:].reshape(truth.shape), own[1].mean())
        for way, own in table.groupby(0)
    }


def measure(name, data_folder, seed, cap):
    peers = {}
    if name in TIMED:
        learn, *arguments = TIMED[name](data_folder, seed)
        began = time.perf_counter()
        studies.quietly(learn, *arguments, seed=seed)
        own = f"{time.perf_counter() - began:.2g} s"
    else:
        design, start = name.split(", from ")
        began = time.perf_counter()
        truth, found, _ = studies.recovery(DESIGNS[design], start, N_RUNS)
        own = summary(truth, found, (time.perf_counter() - began) / N_RUNS)
        peers = qval(DESIGNS[design], start, N_RUNS)
    return {"polybayes": own, "Qval": peers.get("none", ""), "Iterated": peers.get("test.att", "")}
