"""The Gibbs run: a warm-up that measures the mixing, then `pm.sample` until converged."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from polybayes.arrays import Floats
from polybayes.backend.graph import build_alone
from polybayes.backend.step import ConjugateGibbs
from polybayes.inference.chain import State, Sweeper
from polybayes.inference.convergence import LEAST_CLASS, LEAST_ESS, Convergence
from polybayes.inference.draws import common_length, labelled
from polybayes.inference.run import DRAWS, Run
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.latent.variables import Variables
from polybayes.parallel import n_threads
from polybayes.progress import is_shown, tracked

# The cap at effort=1: nominal seconds of one core in all, and sweeps per chain.
_MOST_SECONDS, _MOST_SWEEPS = 400.0, 1_000_000
# With an ESS of just 400, some of a few hundred R-hats would exceed 1.01 by chance.
_AIM_ESS = 1200

type Draws = dict[str, Floats]  # free variables by (chain, draw, ...)


def sample_gibbs(
    spec: Specification,
    responses: Responses,
    states: list[State],
    run: Run,
    rng: np.random.Generator,
) -> tuple[xr.DataTree, Convergence]:
    """Extend the chains by half at a time. Where they grow long, drop every other draw."""
    sweeper, variables = Sweeper(spec, responses.patterns), Variables(spec)
    cap = run.effort * min(_MOST_SECONDS / run.chains / sweeper.seconds, _MOST_SWEEPS)
    lag = warm_up(sweeper, states, cap / 8, run, rng)
    sweeps = run.sweeps or int(
        np.clip(np.ceil(lag * _AIM_ESS / (4 * DRAWS)), 1, max(cap / DRAWS, 1))
    )
    model = build_alone(spec, responses)

    def extend(starts: list[Draws], n: int, tune: int) -> Draws:
        # Starting worker processes costs more than a short run does.
        short = run.chains * (n + tune) * sweeps * sweeper.seconds < 0.5
        cores = 1 if short else n_threads(run.n_jobs)
        points = _pm_sample(model, starts, n, tune, sweeps, cores, is_shown(run.progress), rng)
        return variables.constrained(points)

    def check(draws: Draws, **attrs: int) -> tuple[xr.DataTree, Convergence]:
        posterior = labelled(
            spec, draws, variables.table(draws), sampler="gibbs", sweeps=sweeps, **attrs
        )
        idata = xr.DataTree.from_dict({"posterior": posterior})
        return idata, Convergence.of(spec, idata)

    n = run.draws or DRAWS
    draws = extend([variables.of(state) for state in states], n, run.tune or 0)
    interrupted = draws["class_probs"].shape[:2] != (run.chains, n)
    idata, checked = check(draws, interrupted=int(interrupted))
    with suppress(KeyboardInterrupt):
        while not (run.draws or interrupted or checked.converged or 1.25 * n * sweeps > cap):
            shortfall = LEAST_ESS / checked.table["ess_bulk"].min()
            if shortfall * n * sweeps > 4 * cap:  # hopeless: better to say so now
                break
            draws = {name: idata["posterior"][name].values for name in draws}
            if shortfall > 2 or n >= 2 * DRAWS or not run.has_room(spec, n + DRAWS // 2):
                draws = {name: value[:, (n - 1) % 2 :: 2] for name, value in draws.items()}
                n, sweeps = (n + 1) // 2, 2 * sweeps
            last = [{k: v[chain, -1] for k, v in draws.items()} for chain in range(run.chains)]
            more = extend(last, DRAWS // 2, 0)
            if more["class_probs"].shape[:2] != (run.chains, DRAWS // 2):
                raise KeyboardInterrupt
            draws = {name: np.concatenate([draws[name], more[name]], axis=1) for name in draws}
            n += DRAWS // 2
            idata, checked = check(draws)
        return idata, checked
    idata["posterior"].attrs["interrupted"] = 1
    return idata, Convergence.from_table(checked.table, idata)


def warm_up(
    sweeper: Sweeper, states: list[State], most_sweeps: float, run: Run, rng: np.random.Generator
) -> float:
    """Advance the chains in ever longer stretches, until one is long next to their memory.

    Returns the slowest quantity's autocorrelation time, in sweeps.
    """
    spec, length = sweeper.spec, 60
    attributes, streams = spec.attributes.to_numpy(float), rng.spawn(len(states))

    def stretch(state: State, stream: np.random.Generator, thinning: int) -> Floats:
        trace = []
        for _ in range(length):
            sweeper.advance(state, thinning, stream)
            classes = state.class_probs
            trace.append(np.concatenate([classes, classes @ attributes, state.table[spec.is_cell]]))
        return np.array(trace)

    with ThreadPoolExecutor(n_threads(run.n_jobs)) as pool:
        for thinning in tracked((2**stage for stage in range(40)), "Warming up", run.progress):
            traces = np.array(list(pool.map(stretch, states, streams, [thinning] * len(states))))
            rare = traces[..., : len(spec.classes)].mean(axis=(0, 1)) < LEAST_CLASS
            traces = np.delete(traces, np.flatnonzero(rare), axis=-1)
            moves = (np.diff(traces, axis=1) ** 2).mean(axis=(0, 1))
            correlation = np.max(1 - moves / (2 * traces.var(axis=(0, 1)) + 1e-300))
            if (thinning > 1 and correlation < 0.6) or 4 * length * thinning > most_sweeps:
                break
    return thinning * (1 + correlation) / max(1 - correlation, 1e-3)


@contextmanager
def _no_log() -> Iterator[None]:
    """PyMC would describe each round as a whole run, and its `quiet` also hides the bar."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _pm_sample(
    model: pm.Model,
    starts: list[Draws],
    draws: int,
    tune: int,
    sweeps: int,
    cores: int,
    shown: bool,
    rng: np.random.Generator,
) -> Draws:
    """Returns the draws on PyMC's unconstrained scale; fewer than asked for if interrupted."""
    points: Draws = {}
    lengths = np.zeros(len(starts), int)

    def keep(trace: Any, draw: Any) -> None:
        for name, value in () if draw.tuning else draw.point.items():
            if name not in points:
                points[name] = np.empty((len(starts), draws, *np.shape(value)))
            points[name][draw.chain, lengths[draw.chain]] = value
        lengths[draw.chain] += not draw.tuning

    # PyMC's own trace would take longer to compile and fill than many runs take, so it records
    # a single variable, interpreted, and the callback keeps the points.
    with pytensor.config.change_flags(mode="FAST_COMPILE"), _no_log(), suppress(KeyboardInterrupt):
        try:
            pm.sample(
                draws,
                tune=tune,
                chains=len(starts),
                cores=cores,
                step=ConjugateGibbs(model=model, sweeps=sweeps),
                initvals=starts,
                var_names=[model.free_RVs[0].name],
                callback=keep,
                random_seed=int(rng.integers(2**62)),
                progressbar=shown,
                compute_convergence_checks=False,
                model=model,
            )
        except ValueError as error:  # PyMC's answer to an interruption before the first draw
            if "Not enough samples" not in str(error):
                raise
    chains, n = common_length(lengths)
    return {name: value[chains, :n] for name, value in points.items()}
