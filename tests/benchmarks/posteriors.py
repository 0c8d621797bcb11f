"""The default posterior of every real test, beside GDINA's EM where R has that package.

Further tests, such as those of R's CDM and edmdata, are read from the folder that the variable
FURTHER_TESTS names: a folder for each, with responses.csv and q_matrix.csv.
"""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import polybayes as pb
from tests.benchmarks.designs import diagnosis

REAL = ["ecpe", "graded20", "pisa2000", "timss07", "timss11", "fraction15", "fraction"]
REAL += ["timss11:9", "math_exam", "timss07:15"]
SIMULATED = "simulated, 15 attributes"
FURTHER = os.environ.get("FURTHER_TESTS")
GDINA = """suppressMessages(library(GDINA)); x <- read.table("x"); q <- read.table("q")
steps <- max(x, na.rm = TRUE) > 1
cat(system.time(GDINA(x, q, sequential = steps, verbose = 0))[["elapsed"]])"""


def names():
    further = sorted(path.name for path in Path(FURTHER).iterdir()) if FURTHER else []
    return [*REAL, SIMULATED, *further]


def load(name, data_folder, seed):
    if name == SIMULATED:
        return diagnosis(2000, 60, 15)(data_folder, seed)
    test, _, attributes = name.partition(":")
    folder = (data_folder if name in REAL else Path(FURTHER)) / test
    file = f"q_matrix_{attributes}.csv" if attributes else "q_matrix.csv"
    q_matrix = pd.read_csv(folder / file, index_col=0)
    return pb.GPDM(q_matrix).bind(pd.read_csv(folder / "responses.csv")[q_matrix.index])


def measure(name, data_folder, seed, cap):
    model, responses = load(name, data_folder, seed)
    start = time.perf_counter()
    posterior = model.sample(responses, seed=seed, progress=False)
    seconds, table = time.perf_counter() - start, posterior.diagnostics
    modes = len(posterior.modes())
    return {
        "Attributes": str(len(model.attributes)),
        "Seconds": f"{seconds:.1f}",
        "Core-seconds": f"{time.process_time():.0f}",
        "MB": str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024),
        "R-hat": f"{table['r_hat'].max():.3f}",
        "ESS": f"{table['ess_bulk'].min():.0f}",
        "Converged": "yes" if posterior.converged else f"{modes} modes" if modes > 1 else "no",
        "GDINA's EM, s": gdina_seconds(model, responses, cap) if cap else "",
    }


def gdina_seconds(model, responses, cap):
    if not shutil.which("Rscript"):
        return ""
    q_matrix, steps = model.q_matrix.to_numpy(), responses.n_categories - 1
    if steps.max() > 1:  # GDINA's sequential model, with the item's q-vector for each step
        numbers = [(j + 1, step + 1) for j, n in enumerate(steps) for step in range(n)]
        q_matrix = np.hstack([numbers, q_matrix.repeat(steps, axis=0)])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "q"), q_matrix, "%d")
        np.savetxt(
            Path(folder, "x"),
            np.where(responses.ranks < 0, "NA", responses.ranks.astype(str)),
            "%s",
        )
        try:
            command = ["Rscript", "-e", GDINA.replace("\n", ";")]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=cap)
        except subprocess.TimeoutExpired:
            return f"> {cap:.0f}"
    return "" if done.returncode else f"{float(done.stdout.split()[-1]):.1f}"
