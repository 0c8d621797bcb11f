"""Scale analysis beside R's mokken, which is found through `Rscript` on the PATH.

Both start from a table of the complete rows in memory, and the best of three calls counts.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import polybayes as pb
from tests.benchmarks.peers import timed

REVERSED = {"humor": [f"Q{k}" for k in (1, 7, 9, 15, 16, 17, 22, 23, 25, 29, 31)]}
CALLS = {
    "selection": ("aisp(x)", pb.select_scales),
    "H with errors": (
        "as.numeric(coefH(x, nice.output=FALSE, results=FALSE)$Hi)",
        lambda x: pb.scalability(x)["H"][:-1],
    ),
    "reliability": (
        "unlist(check.reliability(x))",
        lambda x: pb.reliability(x)[["ms", "alpha", "lambda2"]],
    ),
}
ROWS = [
    *(f"acl_communality, {call}" for call in CALLS),
    "humor, selection",
    "humor, reliability",
]


def names():
    return ROWS


def in_r(call, frame, cap):
    script = (
        "suppressMessages(library(mokken)); x <- read.csv('x.csv'); s <- c(); "
        f"while (length(s) < 3 && sum(s) < 5) s <- c(s, system.time(found <- {call})[[3]]); "
        "cat(min(s), sprintf('%.12f', found))"
    )
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "x.csv"), index=False)
        done = subprocess.run(
            ["Rscript", "-e", script], cwd=folder, capture_output=True, check=True, timeout=cap
        )
    seconds, *values = map(float, done.stdout.split())
    return seconds, values


def measure(name, data_folder, seed, cap):
    data, call = name.split(", ")
    path = data_folder / data / "responses.csv"
    responses = pb.read_responses(path, missing=-1, reverse=REVERSED.get(data), verbose=False)
    frame = responses.to_frame().dropna().astype(int)
    frame.columns = responses.items
    script, function = CALLS[call]
    theirs, expected = in_r(script, frame, cap)
    ours, found = timed(lambda: function(frame))
    return {
        "polybayes, s": f"{ours:.3g}",
        "mokken, s": f"{theirs:.3g}",
        "Ratio": f"{theirs / ours:.1f}",
        "Largest difference": f"{np.abs(np.ravel(found) - expected).max():.1g}",
    }
