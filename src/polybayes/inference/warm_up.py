"""The warm-up: it tunes the moves, chooses among them, and measures how slowly the chains mix."""

import numpy as np

from polybayes.arrays import Floats
from polybayes.inference import costs
from polybayes.inference.chains import Chains
from polybayes.inference.convergence import LEAST_CLASS
from polybayes.inference.modes import modes_of
from polybayes.inference.moves import State
from polybayes.progress import Progress

_RECORDS = 30  # per chain and stretch
_SETTLED = 6  # the autocorrelation time, in records, next to which a stretch is long


def warm_up(
    chains: Chains,
    most_seconds: float,
    use_ridge: bool | None,
    rng: np.random.Generator,
    progress: Progress,
) -> float:
    """Advance in ever longer stretches, until one is long next to the chains' memory.

    Returns the slowest quantity's autocorrelation time, in iterations. With ``use_ridge=None``,
    the ridge move is taken up if the sweeps alone are slow.
    """
    sampler, spacing = chains.sampler, 1
    ridge = None if use_ridge is False else sampler.possible_ridge()
    ridge_seconds = costs.RIDGE_STEPS * ridge.step_seconds if ridge else 0.0
    most_seconds += chains.seconds
    _stretch(chains, 1, rng, _RECORDS // 2)
    while True:
        progress.update("Warming up")
        traces, states = _stretch(chains, spacing, rng)
        memory, seconds = (
            spacing * _memory(traces, traces.var(axis=(0, 1))),
            sampler.seconds(states),
        )
        # Chains that have each settled in their own mode would only stay there.
        has_settled = _memory(traces, traces.var(axis=1).mean(axis=0)) < _SETTLED
        modes = modes_of(np.moveaxis(traces, -1, 0))
        if has_settled and chains.seconds < most_seconds and chains.restart_stranded(modes, rng):
            _stretch(chains, spacing, rng, _RECORDS // 2)
            continue
        if ridge and (
            use_ridge or spacing > 1 and memory * seconds > costs.RIDGE_WORTH * ridge_seconds
        ):
            # The sweeps keep up to two fifths of the time, since either may be what is needed.
            sampler.cycles = int(np.clip(round(ridge_seconds / seconds / 1.5), 1, 2))
            ridge.adapt(states, rng)
            sampler.ridge, ridge, spacing = ridge, None, 1
            continue
        next_seconds = 2 * spacing * _RECORDS * chains.iteration_seconds
        if (
            spacing > 1 and memory < _SETTLED * spacing
        ) or chains.seconds + next_seconds > most_seconds:
            break
        spacing *= 2
    chains.advance(1, _RECORDS // 2, tuning=True)  # step sizes for the last metric
    return memory


def retune(chains: Chains, states: list[State], memory: float, rng: np.random.Generator) -> None:
    """Learn the ridge move anew from a long run, which has seen more of the posterior's extent.

    ``memory`` is the run's autocorrelation time. Where it is long, so are the ridges.
    """
    if ridge := chains.sampler.ridge:
        ridge.adapt(states, rng)
        if memory > costs.LONG_MEMORY:
            ridge.lengthen()
        chains.advance(1, _RECORDS // 2, tuning=True)


def _stretch(
    chains: Chains, spacing: int, rng: np.random.Generator, n_records: int = _RECORDS
) -> tuple[Floats, list[State]]:
    """Advance and adapt the moves. Returns (chain, record, quantity), and the states passed."""
    records: list[list[State]] = [[] for _ in chains.states]
    chains.advance(
        n_records, spacing, lambda c: records[c].append(chains.states[c].snapshot()), tuning=True
    )
    states = [state for own in records for state in own[n_records // 6 :]]
    for move in chains.sampler.moves:
        move.adapt(states, rng)
    chains.orient()
    chains.swap_back([own[n_records // 3 :: 2] for own in records])
    return np.array([[_watched(chains, state) for state in own] for own in records]), states


def _memory(traces: Floats, variances: Floats) -> float:
    """The slowest quantity's autocorrelation time in records, if it spreads so widely."""
    steps = (np.diff(traces, axis=1) ** 2).mean(axis=(0, 1))
    correlation = float(np.clip(1 - np.min((steps + 2e-12) / (2 * variances + 1e-12)), 0, 0.999))
    return (1 + correlation) / (1 - correlation)


def _watched(chains: Chains, state: State) -> Floats:
    spec, probs = chains.sampler.spec, state.class_probs.mean(axis=0)
    classes = slice(None) if len(probs) == len(spec.classes) else spec.equivalent[0]
    prevalence = probs @ spec.attributes.to_numpy()[classes]
    large: Floats | list[float] = probs if len(probs) < 1 / LEAST_CLASS else []
    return np.concatenate([large, prevalence, state.tables.table[spec.is_cell]])
