"""The default posterior of every real test. The table `real_fits` has GDINA's EM of each.

Further tests, such as those of R's CDM and edmdata, are read from the folder that the variable
FURTHER_TESTS names: a folder for each, with responses.csv and q_matrix.csv.
"""

import os
import resource
import time
from pathlib import Path

import pandas as pd

import polybayes as pb
from tests.benchmarks.designs import diagnosis

REAL = ["ecpe", "graded20", "pisa2000", "timss07", "timss11", "fraction15", "fraction"]
REAL += ["timss11:9", "math_exam", "timss07:15"]
SIMULATED = "simulated, 15 attributes"
FURTHER = os.environ.get("FURTHER_TESTS")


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
    }
