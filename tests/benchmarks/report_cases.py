"""Timing cases for reports and the command line: name -> (setup, target in seconds or None)."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import polybayes as pb
from polybayes.reports.spreadsheet import write_csv


def gpdm(name, how, form="saturated", **options):
    def fit(data, seed):
        model = pb.GPDM(data / name / "q_matrix.csv", form)
        return getattr(model, how)(data / name / "responses.csv", seed=seed, **options)

    return fit


def anxiety(data, seed):
    model = pb.PoLIM(data / "anxiety10/states.csv")
    return model.sample(data / "anxiety10/responses.csv", seed=seed)


def feminism(data, seed):
    return pb.monotonicity(data / "feminism/responses_1000.csv", seed=seed)


def sixty_items(data, seed):
    q_matrix, responses = pb.simulate_gpdm(2000, 60, seed=seed)
    return pb.GPDM(q_matrix).sample(responses, seed=seed)


def thousand_states(data, seed):
    states, responses = pb.simulate_polim(2000, seed=seed)
    return pb.PoLIM(states).sample(responses, seed=seed)


def report(analyse):
    """From the saved file each time, so that no check is cached."""

    def setup(data, seed):
        folder = tempfile.TemporaryDirectory()
        analyse(data, seed).save(Path(folder.name, "fit.nc"))
        return lambda: pb.load(Path(folder.name, "fit.nc")).report(
            Path(folder.name, "report.html"), overwrite=True
        )

    return setup


def plot(name):
    def setup(data, seed):
        fit = gpdm("graded20", "fit")(data, seed)
        return lambda: getattr(fit, name)()._repr_png_()

    return setup


def million_rows(data, seed):
    folder = tempfile.TemporaryDirectory()
    ids = pd.Index([f"p{n}" for n in range(10**6)], name="id")
    table = pd.DataFrame(np.random.default_rng(seed).random((10**6, 6)), ids)
    return lambda: write_csv(table, Path(folder.name, "table.csv"))


def command(line, *, cold=False, first=None):
    """A whole process in an empty folder. A cold one has no compiled code to reuse."""

    def setup(data, seed):
        kept = tempfile.TemporaryDirectory()

        def run(line):
            with tempfile.TemporaryDirectory() as folder:
                words = [
                    word.format(data=data.resolve(), seed=seed, kept=kept.name)
                    for word in line.split()
                ]
                caches = {"NUMBA_CACHE_DIR": folder, "XDG_CACHE_HOME": folder}
                caches["PYTENSOR_FLAGS"] = f"base_compiledir={folder}"
                subprocess.run(
                    [sys.executable, "-m", "polybayes", *words],
                    cwd=folder,
                    env=os.environ | (caches if cold else {}),
                    capture_output=True,
                    check=True,
                )

        if first:
            run(first)
        return lambda: run(line)

    return setup


def with_q(name):
    folder = "{data}/" + name
    return f"gpdm {folder}/responses.csv --q-matrix {folder}/q_matrix.csv --seed {{seed}}"


ANXIETY = "polim {data}/anxiety10/responses.csv --seed {seed} --out out"
CASES = {
    "report, pisa2000 posterior": (report(gpdm("pisa2000", "sample")), 15),
    "report, anxiety10 posterior": (report(anxiety), 15),
    "report, feminism test": (report(feminism), 15),
    "report, ecpe by EM": (report(gpdm("ecpe", "fit")), None),
    "report, 60 items": (report(sixty_items), None),
    "report, 1,000 states": (report(thousand_states), None),
    "report, 2,048 profiles": (report(gpdm("math_exam", "fit", "dina", starts=1)), None),
    "plot_items, graded20": (plot("plot_items"), None),
    "plot_predictive, graded20": (plot("plot_predictive"), None),
    "CSV table, a million rows": (million_rows, None),
    "polybayes --help": (command("--help"), 0.5),
    "polybayes demo, cold compile cache": (command("demo --seed {seed}", cold=True), 60),
    "polybayes demo": (command("demo --seed {seed}"), 30),
    "polybayes gpdm, ecpe by EM": (command(with_q("ecpe") + " --method em --out out"), 6),
    "polybayes gpdm, graded20": (command(with_q("graded20") + " --out out"), None),
    "polybayes gpdm, pisa2000": (command(with_q("pisa2000") + " --out out"), None),
    "polybayes polim, anxiety10": (
        command(ANXIETY + " --states {data}/anxiety10/states.csv"),
        None,
    ),
    "polybayes polim, anxiety10 with extraction": (command(ANXIETY), None),
    "polybayes monotonicity, feminism": (
        command("monotonicity {data}/feminism/responses_1000.csv --seed {seed} --out out"),
        None,
    ),
    "polybayes score, ecpe": (
        command(
            "score {kept} {data}/ecpe/responses.csv --out out",
            first=with_q("ecpe") + " --method em --out {kept}",
        ),
        None,
    ),
}
