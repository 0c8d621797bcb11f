"""The Gibbs run: a warm-up, then draws until the chains converge or their modes are weighed."""

import numpy as np
import xarray as xr

from polybayes.inference import costs
from polybayes.inference.chains import Chains
from polybayes.inference.convergence import Convergence, Screen, monitored
from polybayes.inference.costs import MOST_EM_START_SWEEP, MOST_SECONDS
from polybayes.inference.draws import labelled
from polybayes.inference.modes import modes_of, stacked
from polybayes.inference.moves import State
from polybayes.inference.run import DRAWS, Run, dispersed_starts, random_starts
from polybayes.inference.sampler import Sampler
from polybayes.inference.trace import Trace
from polybayes.inference.warm_up import retune, warm_up
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.latent.strata import patterns_for
from polybayes.progress import Progress, duration

_AIM_ESS = 600  # with just 400, some of a few hundred R-hats would exceed 1.01 by chance
# Parts of the cap: for the warm-up; after which a run that is far off takes up the ridge move;
# after which chains in different modes are given up on; and for further chains then.
_WARM_UP, _SLOW, _PATIENCE, _EXPLORING = 0.12, 0.04, 0.45, 0.25
_OVERTIME = 2.5  # times the cap, for a run that is on course
_MORE_CHAINS = 3  # for each chain, to find further modes and to tell how often each is found
_PASSED = 30  # states of each chain, up to twice as many, from which the ridge move learns anew


def sample_gibbs(
    spec: Specification, responses: Responses, run: Run, rng: np.random.Generator
) -> tuple[xr.DataTree, Convergence]:
    """Sample a model, and check the draws. Ctrl-C keeps those made so far."""
    with Progress(run.progress) as progress:
        return _GibbsRun(spec, responses, run, rng, progress).result()


class _GibbsRun:
    def __init__(
        self,
        spec: Specification,
        responses: Responses,
        run: Run,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.spec, self.run, self.rng = spec, run, rng
        self.patterns = patterns_for(spec, responses)
        self.progress, self.cap = progress, run.effort * MOST_SECONDS
        self.sampler = sampler = Sampler.of(spec, self.patterns)
        if sampler.possible_ridge() and sampler.sweeps.seconds < MOST_EM_START_SWEEP:
            self.starts = dispersed_starts(spec, self.patterns, run, rng)
        else:
            self.starts = random_starts(spec, run.chains, rng)
        self.chains = Chains(sampler, self.starts, run.n_jobs, rng)
        self.trace = Trace(
            spec, self.starts[0], run.chains, run.draws or run.most_draws(spec, 4 * DRAWS)
        )
        self.screen, self.spacing = Screen(spec), 1  # iterations per draw
        self.passed: list[list[State]] = [[] for _ in self.starts]  # evenly spaced, by chain
        self.passed_every, self.retune_after = 4, 0.0  # draws; nominal seconds

    def result(self) -> tuple[xr.DataTree, Convergence]:
        first, interrupted = self._prepare(), False
        try:
            self._extend(self.chains, first)
            if not self.run.draws:
                self._grow()
        except KeyboardInterrupt:
            interrupted = True
        draws, sampler = self.trace.close(), self.sampler
        attrs = {
            "sweeps": self.spacing * sampler.cycles * sampler.period,
            "interrupted": int(interrupted),
        }
        posterior = labelled(
            self.spec, draws, sampler="gibbs", mirrored_draws=self.trace.mirrored, **attrs
        )
        idata = xr.DataTree.from_dict({"posterior": posterior})
        probs = draws.class_probs, posterior["item_probs"].values
        table = self.screen.table(*probs, draws.conditional)
        if not (interrupted or self.run.draws or table["converged"].all()):
            modes = modes_of(monitored(self.spec, *probs, draws.conditional)[0])
            if modes.any():
                self.progress.update("Weighing the modes")
                weights = stacked(self.spec, self.patterns, *probs, modes, draws.conditional)
                by_chain = {"mode": ("chain", modes + 1), "weight": ("chain", weights)}
                idata["modes"] = xr.Dataset(by_chain, {"chain": posterior["chain"]})
        return idata, Convergence.from_table(table, idata)

    def _prepare(self) -> int:
        """Warm up, choose the spacing of the draws, and return how many to make at first."""
        run, chains, sampler = self.run, self.chains, self.sampler
        if not run.draws and 10 * DRAWS * chains.iteration_seconds > MOST_SECONDS / 4:
            self.progress.say("This is a large model, and may take minutes. Warming up.")
        if run.sweeps:
            self.spacing = -(-run.sweeps // sampler.period)
            sampler.period = round(run.sweeps / self.spacing)
        memory = warm_up(
            chains, _WARM_UP * self.cap, False if run.sweeps else None, self.rng, self.progress
        )
        needed = memory * _AIM_ESS / run.chains
        affordable = 1.5 * _SLOW * self.cap / chains.iteration_seconds
        if not run.sweeps:
            self.spacing = max(1, round(min(needed, affordable) / DRAWS))
        # Costly draws are checked sooner: the chains may sit in different modes all the while.
        least = np.clip(costs.LONG_SECONDS / chains.iteration_seconds, DRAWS // 5, DRAWS // 2)
        first = run.draws or int(
            np.clip(costs.BRIEF_SECONDS / chains.iteration_seconds, least, DRAWS)
        )
        iterations = first * self.spacing if run.draws else max(first * self.spacing, needed)
        likely = iterations * chains.iteration_seconds
        at_most = f"at most about {duration(_OVERTIME * self.cap * chains.pace)}"
        if run.draws or likely < self.cap:
            self.progress.expect(likely * chains.pace, "" if run.draws else f", and {at_most}")
        else:
            self.progress.say(f"The chains mix slowly, and may not converge. They take {at_most}.")
        if run.tune:
            chains.advance(run.tune, self.spacing)
        return first

    def _extend(self, chains: Chains, n_draws: int, first_chain: int = 0) -> None:
        def store(chain: int) -> None:
            draw = self.sampler.draw_of(chains.states[chain], chains.streams[chain])
            self.trace.append(first_chain + chain, draw)
            is_noted = self.trace.lengths[chain] % self.passed_every == 0
            if is_noted and self.sampler.ridge and chains is self.chains and not self.run.draws:
                self.passed[chain].append(chains.states[chain].snapshot())
            self.progress.update(f"{self.trace.lengths.sum():,} draws{self.screen.standing}")

        chains.advance(n_draws, self.spacing, store)
        while len(self.passed[0]) > 2 * _PASSED:
            self.passed = [own[::2] for own in self.passed]
            self.passed_every *= 2

    def _grow(self) -> None:
        """Extend the chains by a fifth at a time. Where they grow long, drop every other draw."""
        trace, chains = self.trace, self.chains
        while not self.screen.passes(trace.oriented()):
            # Two modes often join in the end, and more of them hardly ever do.
            patience = _PATIENCE if self.screen.modes.max() < 2 else _PATIENCE / 2
            if chains.seconds > patience * self.cap and self.screen.modes.any():
                if self.run.may_add_chains:
                    self._add_chains()
                return
            # A run that is on course may pass the cap, rather than end just short of converging.
            needed = chains.seconds * max(_AIM_ESS / self.screen.least_ess, 1.2)
            if 1.15 * chains.seconds > self.cap and not needed < _OVERTIME * self.cap:
                return
            if chains.seconds < patience * self.cap / 2 and self._restart_stranded_chains():
                continue
            self._improve_moves()
            n = int(trace.lengths[0])
            if n + n // 5 > trace.capacity:
                trace.keep(slice((n - 1) % 2, None, 2))
                self.spacing *= 2
            self._extend(chains, int(trace.lengths[0]) // 5)

    def _improve_moves(self) -> None:
        """Where a run is still far off, take up the ridge move, or tune it on all seen so far."""
        chains, sampler, ess = self.chains, self.sampler, self.screen.least_ess
        before = self.spacing * chains.iteration_seconds
        if self.run.sweeps or not ess < _AIM_ESS / 3:
            return
        if not sampler.ridge:
            if chains.seconds < _SLOW * self.cap or not sampler.possible_ridge():
                return
            warm_up(chains, _SLOW * self.cap / 2, True, self.rng, self.progress)
        elif len(self.passed[0]) >= _PASSED and chains.seconds > self.retune_after:
            memory = self.spacing * float(self.trace.lengths.sum()) / ess
            retune(chains, [state for own in self.passed for state in own], memory, self.rng)
            self.retune_after = 2 * chains.seconds
        else:
            return
        self.spacing = max(1, round(before / chains.iteration_seconds))

    def _restart_stranded_chains(self) -> bool:
        """If any chain had to start afresh, begin the draws anew."""
        chains = self.chains
        if not self.sampler.ridge or not chains.restart_stranded(self.screen.modes, self.rng):
            return False
        warm_up(chains, _SLOW * self.cap, False, self.rng, self.progress)
        self.trace.keep(slice(0))
        self.passed = [[] for _ in self.passed]
        self._extend(chains, DRAWS // 2)
        return True

    def _add_chains(self) -> None:
        """Longer chains would stay in their modes, so start more of them."""
        run, old = self.run, self.trace
        starts = random_starts(self.spec, _MORE_CHAINS * run.chains, self.rng)
        chains = Chains(self.sampler.without_ridge(), starts, run.n_jobs, self.rng)
        for state in chains.states:
            state.step_sizes = dict(self.chains.states[0].step_sizes)
        self.progress.say(f"The chains sit in different modes, so {len(starts)} more are started.")
        # Far from any mode the ridge move is at its slowest, so the sweeps climb alone at first.
        for sampler in (chains.sampler, self.sampler):
            chains.sampler = sampler
            iterations = max(int(_EXPLORING * self.cap / chains.iteration_seconds / 2), 16)
            chains.advance(1, iterations // 2, tuning=True)
            chains.orient()
        length = int(old.lengths[0])
        n = min(iterations, length // 2, old.capacity // (_MORE_CHAINS + 1))
        thinning = length // 2 // n  # of the first chains' second halves
        old.keep(slice(length - n * thinning, None, thinning))
        old.widen(_MORE_CHAINS + 1)
        self.spacing = iterations // n
        self._extend(chains, n, run.chains)
