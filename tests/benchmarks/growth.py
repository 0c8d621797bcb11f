"""Each feature on a simulated input of the usual size, and on one with ten times the people."""

import contextlib
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import polybayes as pb

USUAL = 1000


def survey(n, seed, n_items=20):
    q_matrix, answers = pb.simulate_gpdm(n, n_items, seed=seed)
    rng = np.random.default_rng(seed)
    background = {"female": rng.integers(2, size=n), "ses": rng.normal(size=n).round(2)}
    frame = answers.to_frame().assign(**background, school=np.arange(n) // 25)
    return q_matrix, frame.assign(weight=rng.uniform(10, 30, n).round(1))


def states(n, seed):
    return pb.simulate_polim(n, n_states=30, seed=seed)[1]


def scale(n, seed):
    return pb.simulate_monotonicity("switched", n_respondents=n, n_items=15, seed=seed)


def bound(n, seed, n_items=20, weighted=False, **options):
    q_matrix, frame = survey(n, seed, n_items)
    design = {"weights": "weight", "clusters": "school"} if weighted else {}
    responses = pb.read_responses(
        frame, items=q_matrix.index, background=["female", "ses"], verbose=False, **design
    )
    return pb.GPDM(q_matrix, **options), responses


def fitting(how="fit", **options):
    def setup(n, seed):
        model, responses = bound(n, seed, **options)
        return lambda: getattr(model, how)(responses, seed=seed, progress=False).prevalence()

    return setup


def after(method, *arguments, how="fit", **options):
    return lambda n, seed: partial(getattr(result(n, seed, how, **options), method), *arguments)


def result(n, seed, how, **options):
    model, responses = bound(n, seed, **options)
    return getattr(model, how)(responses, seed=seed, progress=False)


def sensitivity_by_items(n, seed):
    return result(USUAL, seed, "sample", n_items=20 * n // USUAL).prior_sensitivity


def on(function, make, **options):
    return lambda n, seed: partial(function, make(n, seed), seed=seed, **options)


def items_of(n, seed):
    return pb.simulate_gpdm(n, 20, seed=seed)[1]


def command(line, make=None):
    def setup(n, seed):
        q_matrix, frame = survey(n, seed)
        q_matrix.to_csv("q.csv")
        (make(n, seed).to_frame() if make else frame).to_csv("x.csv", index=False)
        words = f"{line} --seed {seed} --out out --overwrite".split()
        run = [sys.executable, "-m", "polybayes", *words]
        return partial(subprocess.run, run, capture_output=True, check=True)

    return setup


BY_SEX = {"population": pb.Groups("female"), "weighted": True}
GPDM = "gpdm x.csv --q-matrix q.csv"
ROWS = {
    "fit, higher-order": fitting(population=pb.HigherOrder()),
    "fit, by step": fitting(sequential=True),
    "fit, by group with a design": fitting(**BY_SEX),
    "fit, regression": fitting(population=pb.Regression("female + ses")),
    "sample": fitting("sample"),
    "sample, by group with a design": fitting("sample", **BY_SEX),
    "verdict of an estimate": after("verdict"),
    "verdict of a posterior": after("verdict", how="sample"),
    "person_fit": after("person_fit"),
    "select_forms": after("select_forms"),
    "dif": after("dif", "female", **BY_SEX),
    "plausible_values": after("plausible_values", **BY_SEX),
    "prior_sensitivity": after("prior_sensitivity", how="sample"),
    "prior_sensitivity, by ten times the items": sensitivity_by_items,
    "learn_q_matrix": on(pb.learn_q_matrix, items_of, attributes=5),
    "learn_structure": on(pb.learn_structure, states),
    "analyse_scales": on(pb.analyse_scales, scale),
    "polybayes gpdm, EM by group with a design": command(
        f"{GPDM} --method em --groups female --weights weight --clusters school"
    ),
    "polybayes gpdm": command(GPDM),
    "polybayes learn-q-matrix": command("learn-q-matrix x.csv --attributes 5", items_of),
    "polybayes polim, learning the states": command("polim x.csv", states),
    "polybayes scales": command("scales x.csv", scale),
}


def names():
    return list(ROWS)


def measure(name, data_folder, seed, cap):
    """The large input comes first, and so bears the loading of libraries and kernels."""
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(Path(folder)):
        for n in (10 * USUAL, USUAL):
            run, start = ROWS[name](n, seed), time.perf_counter()
            run()
            seconds[n] = time.perf_counter() - start
    return {"Usual, s": f"{seconds[USUAL]:.2g}", "Ten times, s": f"{seconds[10 * USUAL]:.3g}"}
