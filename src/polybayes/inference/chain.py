"""The state of one Gibbs chain, and draws from the prior."""

from dataclasses import dataclass

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Patterns
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.resplit import resplit
from polybayes.kernels.restrictions import FLOOR, PEAKED, Restrictions, fill_table
from polybayes.kernels.sweep import Dirichlets, restricted_sweep, sweep, update_shares
from polybayes.kernels.tiles import Parameters
from polybayes.latent.neighbours import neighbouring_sets
from polybayes.latent.specification import Specification


@dataclass
class State:
    """A value of every parameter."""

    concentration: float  # 1 where the prior fixes the classes' concentrations
    class_probs: Floats
    table: Floats  # row x category
    shares: Floats


class Sweeper:
    """Gibbs sweeps for one model and one data set.

    Classes that no item tells apart are swept as one, with the sum of their concentrations. The
    data say nothing of how such a set's probability divides, so that is drawn from the prior.

    Times are nominal: counted and not clocked, so that a seed fixes the run.
    """

    def __init__(self, spec: Specification, patterns: Patterns) -> None:
        self.spec, self.ranks = spec, np.ascontiguousarray(patterns.ranks)
        self.blocks = spec.blocks(self.ranks)
        self.frequencies, self.n_people = patterns.counts.astype(float), int(patterns.counts.sum())
        mu, sigma = spec.prior.concentration if spec.prior.classes is None else (0, 0)
        rows = spec.row_prior * spec.is_free[:, None]
        by_set = np.bincount(spec.equivalent[1], spec.class_prior)
        self.prior = Dirichlets(by_set, float(mu), float(sigma), rows)
        self.pairs = neighbouring_sets(spec)
        # Re-splitting pays where people per class are few. It gets at most a third of the time.
        plain, extra = self._sweep_seconds(), self._resplit_seconds()
        self.period = int(np.ceil(max(2, self.n_people / len(by_set) / 2) * extra / plain))
        self.seconds = plain + extra / max(self.period, 1)

    def advance(self, state: State, n_sweeps: int, rng: np.random.Generator) -> None:
        """Update the state in place, re-splitting similar classes after each `period` of sweeps."""
        spec, member_of = self.spec, self.spec.equivalent[1]
        set_probs = np.bincount(member_of, state.class_probs)
        model = Parameters(spec.set_rows, set_probs, state.table, lanes_for(len(set_probs)))
        periods, rest = divmod(n_sweeps, self.period) if self.period else (0, n_sweeps)
        seats = np.empty((self.n_people if periods else 0, 2), np.uint32)
        for _ in range(periods):
            self._sweep(state, model, self.period, seats, rng)
            shapes = state.concentration * self.prior.classes
            resplit(self.pairs, self.ranks, seats, model, shapes, rng)
        if rest:
            self._sweep(state, model, rest, seats[:0], rng)
        state.class_probs = set_probs
        if len(set_probs) < len(member_of):
            within = _dirichlet_by_set(state.concentration * spec.class_prior, member_of, rng)
            state.class_probs = np.maximum(set_probs[member_of] * within, FLOOR)

    def _sweep(
        self, state: State, model: Parameters, n: int, seats: Ints, rng: np.random.Generator
    ) -> None:
        args = self.blocks, self.frequencies, model, state.concentration, self.prior, n, seats, rng
        if self.spec.parts:
            restricted = self.spec.restrictions, state.shares, self.spec.share_prior
            state.concentration = restricted_sweep(*args, *restricted)
        else:
            state.concentration = sweep(*args)[0]

    def _sweep_seconds(self) -> float:
        spec, n_sets = self.spec, len(self.prior.classes)
        nodes = self.blocks.length.sum() + 4 * len(self.blocks.parent) + 16 * len(spec.items)
        placed = np.minimum(self.frequencies, 4 * n_sets).sum()
        slices = sum(p.n_shares * (p.n_rows * p.n_categories + 6) for p in spec.parts)
        cells = spec.is_cell.sum() + 2 * n_sets
        return 1e-9 * float(0.09 * nodes * n_sets + 10 * placed + 20 * cells + 50 * slices + 2e3)

    def _resplit_seconds(self) -> float:
        if not len(self.pairs):
            return 0.0
        visits = self.n_people * 2 * len(self.pairs) / len(self.prior.classes)
        return 1e-9 * (visits * (15 + len(self.spec.items) / 2) + 2 * len(self.pairs) + 2e4)


def state_near(
    spec: Specification,
    class_probs: Floats,
    item_probs: Floats,
    people: float,
    rng: np.random.Generator,
) -> State:
    """A random state around a solution, as uncertain as if ``people`` had known classes."""
    sizes = spec.group_sizes(class_probs)[:, None]
    table = _dirichlet(spec.row_prior + people * sizes * spec.to_table(item_probs), rng)
    shares = np.clip(spec.shares_of(table), 0.01, 0.99) if spec.parts else np.empty(0)
    for part, restrictions in enumerate(_each_part(spec)):
        if not fill_table(restrictions, shares, table, np.empty((0, 0))):
            own = _shares_of_part(spec, part)
            shares[own] = allowed_shares(spec)[own]
    spec.apply_shares(shares, table)
    return State(1.0, _dirichlet(0.5 + people * class_probs, rng), table, shares)


def prior_state(spec: Specification, rng: np.random.Generator) -> State:
    """A draw from the prior."""
    learned = spec.prior.classes is None
    concentration = rng.lognormal(*spec.prior.concentration) if learned else 1.0
    table, shares = _dirichlet(spec.row_prior, rng), prior_shares(spec, rng)
    spec.apply_shares(shares, table)
    return State(concentration, _dirichlet(concentration * spec.class_prior, rng), table, shares)


def prior_shares(spec: Specification, rng: np.random.Generator) -> Floats:
    """Independent Betas, conditioned on being allowed.

    Parts that are not allowed are drawn again. Where that is hopeless, as with many categories
    and attributes under the logit or log link, a long run of the slice sampler stands in.
    """
    shares, table = np.empty(len(spec.share_prior)), np.zeros(spec.is_cell.shape)
    for part, restrictions in enumerate(_each_part(spec)):
        own = _shares_of_part(spec, part)
        for _ in range(2000):
            shares[own] = np.clip(rng.beta(*spec.share_prior[own].T), FLOOR, 1 - 1e-15)
            if fill_table(restrictions, shares, table, np.empty((0, 0))):
                break
        else:
            shares[own] = allowed_shares(spec)[own]
            for _ in range(200):
                update_shares(restrictions, shares, spec.share_prior, 0 * table, table, rng)
    return shares


def allowed_shares(spec: Specification) -> Floats:
    """The shares of a table that is strictly monotone, and additive under each item's link."""
    from scipy.special import expit, logit

    table = np.zeros(spec.is_cell.shape)
    for part in spec.parts:
        rows, n = slice(part.first_row, part.first_row + part.n_rows), part.n_categories
        height = spec.heights[rows, None]
        if part.kind == PEAKED:
            table[rows, :n] = 0.4 ** np.abs(np.arange(n) - part.peak)
            continue
        link, inverse = [(np.asarray, np.asarray), (logit, expit), (np.log, np.exp)][part.link]
        low, high = link(0.2 / (n - 1)), link(0.8 / (n - 1))
        table[rows, 1:n] = inverse(low + height * (high - low))
    return spec.shares_of(table)


def _each_part(spec: Specification) -> list[Restrictions]:
    parts, lower = spec.restrictions
    return [Restrictions(parts[i : i + 1], lower) for i in range(len(parts))]


def _shares_of_part(spec: Specification, position: int) -> slice:
    part = spec.parts[position]
    return slice(part.first_share, part.first_share + part.n_shares)


def _dirichlet(concentration: Floats, rng: np.random.Generator) -> Floats:
    """Along the last axis; a concentration of zero marks padding."""
    gammas = np.maximum(rng.standard_gamma(concentration), 1e-300) * (concentration > 0)
    return np.maximum(gammas / gammas.sum(-1, keepdims=True), FLOOR * (concentration > 0))


def _dirichlet_by_set(concentration: Floats, member_of: Ints, rng: np.random.Generator) -> Floats:
    """One Dirichlet draw for each set. In logs, since all of a set's gammas may underflow."""
    logs = np.log(rng.standard_gamma(concentration + 1))
    logs -= rng.standard_exponential(len(logs)) / concentration
    largest = np.full(len(logs), -np.inf)
    np.maximum.at(largest, member_of, logs)
    gammas = np.exp(logs - largest[member_of])
    return gammas / np.bincount(member_of, gammas)[member_of]
