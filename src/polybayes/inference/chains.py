"""Several chains, advanced side by side in threads. The kernels release the GIL."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import as_completed

import numpy as np

from polybayes.arrays import Ints
from polybayes.inference.moves import State
from polybayes.inference.run import random_starts, start_near
from polybayes.inference.sampler import Sampler
from polybayes.inference.swaps import stranded_by
from polybayes.inference.sweeps import UrnSweeps
from polybayes.latent.state import Draw, orient_draws
from polybayes.measurement.tables import Tables
from polybayes.parallel import n_threads, thread_pool

_NEGLIGIBLE = 15.0  # of log mass below the best mode's, which leaves room for the estimate's error

# Called after every so many iterations, with the chain's number.
type Visit = Callable[[int], None]


class Chains:
    """Each chain has its own random stream, so the draws do not depend on the threads."""

    def __init__(
        self, sampler: Sampler, starts: list[Draw], n_jobs: int, rng: np.random.Generator
    ) -> None:
        self.sampler, self.threads = sampler, min(n_threads(n_jobs), len(starts))
        self.states: list[State] = [sampler.state_at(start) for start in starts]
        self.streams = rng.spawn(len(starts))
        for chain, start in enumerate(starts):
            self.restart(chain, start)
        self.seconds = 0.0  # nominal, of all chains so far
        self.pace = 1 / self.threads  # clocked seconds for a nominal one; only for what is said

    @property
    def iteration_seconds(self) -> float:
        """The nominal time of one iteration of every chain."""
        return len(self.states) * self.sampler.seconds(self.states)

    def advance(
        self, n_visits: int, spacing: int, visit: Visit | None = None, tuning: bool = False
    ) -> None:
        """Run ``n_visits * spacing`` iterations. Ctrl-C stops every chain before it is raised."""
        stop, began = threading.Event(), time.perf_counter()

        def run(chain: int) -> None:
            state, rng = self.states[chain], self.streams[chain]
            for done in range(1, n_visits * spacing + 1):
                if stop.is_set():
                    return
                is_visited = done % spacing == 0
                self.sampler.iterate(state, rng, 1.2 / done**0.5 if tuning else 0.0, is_visited)
                if visit and is_visited:
                    visit(chain)

        with thread_pool(self.threads) as pool:
            try:
                runs = [pool.submit(run, chain) for chain in range(len(self.states))]
                for finished in as_completed(runs):
                    finished.result()
            finally:
                stop.set()
        if seconds := n_visits * spacing * self.iteration_seconds:
            self.seconds, self.pace = (
                self.seconds + seconds,
                (time.perf_counter() - began) / seconds,
            )

    def restart(self, chain: int, start: Draw) -> None:
        """Move a chain to a new start. It keeps its step sizes."""
        state = self.sampler.state_at(start)
        state.step_sizes, self.states[chain] = self.states[chain].step_sizes, state
        self.sampler.sweeps(state, 1, self.streams[chain])  # every other move starts from counts

    def restart_stranded(self, modes: Ints, rng: np.random.Generator) -> bool:
        """Give a fresh start to any chain in a mode of negligible mass, and say if there was one.

        It is no copy of a good chain: agreement means something only if each gets there by itself.
        """
        sampler = self.sampler
        if not modes.any() or not (ridge := sampler.ridge or sampler.possible_ridge()):
            return False
        masses: list[list[float]] = [[] for _ in modes]

        def note(chain: int) -> None:
            masses[chain].append(sampler.log_mass(self.states[chain], ridge, self.streams[chain]))

        self.advance(20, 1, note)
        by_mode = np.bincount(modes, np.mean(masses, axis=1)) / np.bincount(modes)
        stranded = np.flatnonzero(by_mode[modes] < by_mode.max() - _NEGLIGIBLE).tolist()
        starts = random_starts(sampler.spec, len(stranded), rng)
        for chain, start in zip(stranded, starts, strict=True):
            self.restart(chain, start)
        return bool(stranded)

    def swap_back(self, passed: list[list[State]]) -> None:
        """Free any chain in which two attributes have traded places; see `inference.swaps`."""
        sampler, sweeps = self.sampler, self.sampler.sweeps
        if isinstance(sweeps, UrnSweeps) or not sampler.swaps:
            return
        draws = [
            [sampler.draw_of(state, rng) for state in own]
            for own, rng in zip(passed, self.streams, strict=True)
        ]
        spec, counts = sampler.spec, sweeps.frequencies
        for swap in sampler.swaps:
            for chain, class_probs, table in stranded_by(swap, spec, sweeps.ranks, counts, draws):
                start = start_near(spec, class_probs, table, counts.sum(), self.streams[chain])
                self.restart(chain, start)

    def orient(self) -> None:
        """Turn round any chain in a mirror image, which the prior need not treat alike."""
        sampler = self.sampler
        for chain, (state, rng) in enumerate(zip(self.states, self.streams, strict=True)):
            draw = sampler.draw_of(state, rng)
            x, class_probs = draw.x[None].copy(), draw.class_probs[None].copy()
            table, portions = draw.tables.table[None].copy(), draw.tables.portions[None].copy()
            if orient_draws(
                sampler.spec, Draw(x, class_probs, Tables(draw.tables.x, table, portions))
            ):
                tables = Tables(sampler.spec.measurement.smooth.mean.copy(), table[0], portions[0])
                self.restart(chain, Draw(x[0], class_probs[0], tables))
