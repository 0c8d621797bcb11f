"""R's GDINA, run on a model's Q-matrix and responses."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

PRELUDE = """suppressMessages(library(GDINA))
x <- read.table("x"); q <- read.table("q")
fitted <- function() GDINA(x, q, sequential = max(x, na.rm = TRUE) > 1, verbose = 0)
seconds <- function(call) system.time(capture.output(call))[["elapsed"]]
"""


def in_r(script, model, responses, cap):
    """The numbers that a script prints; none if it takes longer than the cap."""
    q_matrix, steps = model.q_matrix.to_numpy(), responses.n_categories - 1
    if steps.max() > 1:  # GDINA's sequential model, with the item's q-vector for each step
        numbers = [(j + 1, step + 1) for j, n in enumerate(steps) for step in range(n)]
        q_matrix = np.hstack([numbers, q_matrix.repeat(steps, axis=0)])
    answers = np.where(responses.ranks < 0, "NA", responses.ranks.astype(str))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "q"), q_matrix, "%d")
        np.savetxt(Path(folder, "x"), answers, "%s")
        Path(folder, "run.R").write_text(PRELUDE + script)
        try:
            options = {"capture_output": True, "text": True, "timeout": cap, "check": True}
            done = subprocess.run(["Rscript", "run.R"], cwd=folder, **options)
        except subprocess.TimeoutExpired:
            return []
    return [float(word) for word in done.stdout.split()]
