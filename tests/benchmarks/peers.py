"""Maximum likelihood beside other programs, where they are installed.

R's CDM and pks are found through `Rscript` on the PATH; mirt and knowledgespaces are on PyPI. Every
program runs with its default settings, and only its fitting call is timed.
"""

import importlib.util
import itertools
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from tests.benchmarks.designs import diagnosis, named

ROWS = {
    "ecpe, saturated": (named("ecpe"), "saturated"),
    "ecpe, DINA": (named("ecpe"), "dina"),
    "ecpe, DINO": (named("ecpe"), "dino"),
    "ecpe, A-CDM": (named("ecpe"), "acdm"),
    "ecpe, LLM": (named("ecpe"), "llm"),
    "ecpe, R-RUM": (named("ecpe"), "rrum"),
    "fraction, DINA": (named("fraction"), "dina"),
    "N 100,000 x 30, 5 attributes": (diagnosis(100_000, 30, 5), "saturated"),
    "N 5,000 x 40, 10 attributes": (diagnosis(5000, 40, 10), "saturated"),
    "doignon_falmagne, BLIM": (named("doignon_falmagne"), None),
    "probability1, BLIM": (named("probability1"), None),
}
CDM_CALLS = {
    "saturated": "gdina(x, q, {options})",
    "dina": "din(x, q, rule='DINA', progress=FALSE)",
    "dino": "din(x, q, rule='DINO', progress=FALSE)",
    "acdm": "gdina(x, q, rule='ACDM', {options})",
    "llm": "gdina(x, q, rule='ACDM', linkfct='logit', {options})",
    "rrum": "gdina(x, q, rule='RRUM', {options})",
}


def names():
    return list(ROWS)


def timed(function):
    """The best of up to three calls, and the last result."""
    times = []
    while len(times) < 3 and sum(times) < 5:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def capped(cap, peer, *arguments):
    """A peer's seconds and log-likelihood. One that overruns is credited with the cap."""

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(int(cap))
    try:
        return peer(*arguments)
    except TimeoutError:
        return cap, np.nan
    finally:
        signal.alarm(0)


def cdm(model, responses, form):
    if form is None or not shutil.which("Rscript"):
        return None
    # The same saturated class distribution as here, and no time spent on standard errors.
    call = CDM_CALLS[form].format(options="reduced.skillspace=FALSE, calc.se=FALSE, progress=FALSE")
    script = (
        "suppressMessages(library(CDM)); x <- read.csv('x.csv'); q <- read.csv('q.csv'); "
        f"s <- system.time(capture.output(fit <- {call}))[['elapsed']]; "
        "cat(s, sprintf('%.4f', fit$loglike))"
    )
    with tempfile.TemporaryDirectory() as folder:
        responses.to_frame().to_csv(Path(folder, "x.csv"), index=False)
        model.q_matrix.to_csv(Path(folder, "q.csv"), index=False)
        done = subprocess.run(["Rscript", "-e", script], cwd=folder, capture_output=True)
    return tuple(map(float, done.stdout.split())) if done.returncode == 0 else None


def pks(model, responses, form):
    if form is not None or not shutil.which("Rscript"):
        return None
    script = (
        "suppressMessages(library(pks)); k <- as.matrix(read.csv('k.csv')); x <- read.csv('x.csv');"
        "n <- as.pattern(as.matrix(x), freq=TRUE); rownames(k) <- as.pattern(k); t <- Sys.time();"
        "fit <- blim(k, n, method='ML');"
        "cat(as.numeric(Sys.time() - t, units='secs'), sprintf('%.4f', fit$loglik))"
    )
    with tempfile.TemporaryDirectory() as folder:
        tables = {"x": responses.ranks.repeat(responses.counts, axis=0), "k": model.levels}
        for name, table in tables.items():
            pd.DataFrame(table, columns=model.items).to_csv(f"{folder}/{name}.csv", index=False)
        done = subprocess.run(["Rscript", "-e", script], cwd=folder, capture_output=True)
    return tuple(map(float, done.stdout.split())) if done.returncode == 0 else None


def mirt(model, responses, form):
    if form is None or not importlib.util.find_spec("mirt"):
        return None
    from mirt import fit_cdm
    from mirt.models.cdm_advanced import fit_gdina

    x, q = responses.ranks.astype(int), model.q_matrix.to_numpy()
    if form in ("dina", "dino"):
        seconds, (fit, class_probs) = timed(lambda: fit_cdm(x, q, form.upper()))
    else:
        forms = None if form == "saturated" else [form.upper()] * len(q)
        seconds, (fit, class_probs) = timed(lambda: fit_gdina(x, q, forms))
    p = np.clip(fit.probability(fit.attribute_patterns), 1e-12, 1 - 1e-12)
    given = x @ np.log(p).T + (1 - x) @ np.log1p(-p).T
    return seconds, logsumexp(given, b=class_probs, axis=1).sum()


def knowledgespaces(model, responses, form):
    if form is not None or not importlib.util.find_spec("knowledgespaces"):
        return None
    from knowledgespaces import KnowledgeStructure
    from knowledgespaces.estimation import ResponseMatrix, estimate_blim

    states = [set(itertools.compress(model.items, state)) for state in model.levels]
    ranks, counts, _ = responses.patterns
    data = ResponseMatrix(model.items, ranks.astype(int), counts)
    seconds, fit = timed(lambda: estimate_blim(KnowledgeStructure(model.items, states), data))
    return seconds, fit.log_likelihood


def measure(name, data_folder, seed, cap):
    design, form = ROWS[name]
    model, responses = design(data_folder, seed)
    model = model.replace(form=form) if form else model
    one, single = timed(lambda: model.fit(responses, starts=1, seed=seed))
    default, best = timed(lambda: model.fit(responses, seed=seed))

    def cell(seconds, loglik):
        return (
            f"{seconds:.3g} ({'stopped' if np.isnan(loglik) else f'{loglik - best.loglik:z.2f}'})"
        )

    peers = {"CDM": cdm, "pks": pks, "mirt": mirt, "knowledgespaces": knowledgespaces}
    runs = {peer: capped(cap, run, model, responses, form) for peer, run in peers.items()}
    fastest = min((run[0] for run in runs.values() if run), default=np.nan)
    return (
        {"One start": cell(one, single.loglik), "Default": f"{default:.3g}"}
        | {peer: cell(*run) if run else "" for peer, run in runs.items()}
        | {"Ratio, one start": f"{fastest / one:.1f}", "Ratio, default": f"{fastest / default:.1f}"}
    )
