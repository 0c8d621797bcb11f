"""The two ways to draw the respondents' classes: from all at once, or attribute by attribute."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inference import costs
from polybayes.inference.moves import State
from polybayes.inputs.background import MOST_LEVELS
from polybayes.kernels.blocks import stratified
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.resplit import resplit
from polybayes.kernels.sweep import sweep
from polybayes.kernels.tiles import Parameters
from polybayes.kernels.urn import Lattice, urn_sweep
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted
from polybayes.priors.vectors import Vectors

_RUN = 64  # patterns that share one offset in rounding their weights


class EnumeratedSweeps:
    """Each pattern's people are divided among all classes, at a cost that goes by patterns.

    Classes that no item tells apart are swept as one. A sum of sampling weights is rounded up or
    down in every sweep, by systematic sampling. That keeps the counts' mean, and nearly their
    spread.
    """

    call_seconds = costs.CALL_SECONDS  # nominal, for any number of sweeps

    def __init__(
        self, spec: Specification, patterns: Fitted, classes: Vectors, strata: Ints | None = None
    ) -> None:
        # Those who took the same booklet come together, which keeps its tables in the cache.
        keys: list[Ints] = list(np.packbits(patterns.ranks < 0, axis=1).T)
        if (patterns.counts % 1).any():  # neighbours' rounding errors cancel if they are alike
            groups = [] if strata is None or strata.max() >= MOST_LEVELS else [strata]
            keys = [*patterns.ranks.T[:16], patterns.ranks.sum(axis=1), *groups, *keys]
        order = np.lexsort(keys)
        self.spec, self.classes, self.ranks = (
            spec,
            classes,
            np.ascontiguousarray(patterns.ranks[order]),
        )
        self.blocks, self.frequencies = (
            spec.blocks(self.ranks),
            patterns.counts[order].astype(float),
        )
        if strata is not None:
            self.blocks = stratified(self.blocks, strata[order])
        self._running = np.r_[0.0, self.frequencies.cumsum()]
        self.is_weighted = bool((self.frequencies % 1).any())
        self.seconds = costs.sweep(spec, self.blocks, self.frequencies) + costs.strata(classes) / 4
        self.seconds += costs.CALL_SECONDS if self.is_weighted else 0.0
        self.pairs, self.resplit_every = neighbouring_sets(spec), None
        n_people, n_sets = int(self.frequencies.sum()), len(spec.equivalent[0])
        # Re-splitting pays where people per class are few. It gets at most a third of the time.
        may_resplit = classes.is_dirichlet and classes.n_vectors == 1 and not self.is_weighted
        if may_resplit and len(self.pairs) and n_people < costs.CROWDED_CLASS * n_sets:
            extra = costs.resplit(spec, n_people, len(self.pairs))
            self.resplit_every = int(np.ceil(max(2, n_people / n_sets / 8) * extra / self.seconds))
            self.seconds += extra / self.resplit_every

    def __call__(self, state: State, n_sweeps: int, rng: np.random.Generator) -> None:
        measurement, tables = self.spec.measurement, state.tables
        lanes = lanes_for(state.class_probs.shape[1])
        model = Parameters(self.spec.set_rows, state.class_probs, tables.table, lanes)
        class_shapes, row_shapes = (
            self.classes.shapes(state.x),
            measurement.vectors.shapes(tables.x),
        )
        given = self.blocks, self.frequencies, model, class_shapes, row_shapes
        restricted = measurement.restricted(tables)
        if self.is_weighted:
            for _ in range(n_sweeps):
                people, nobody = self._rounded(rng), np.empty((0, 2), np.uint32)
                state.counts = sweep(self.blocks, people, *given[2:], restricted, 1, nobody, rng)
            return
        # A sweep comes last, so that the counts are those of the state.
        if self.resplit_every and n_sweeps > 1 and rng.random() * self.resplit_every < n_sweeps:
            assigned = np.empty((int(self.frequencies.sum()), 2), np.uint32)
            sweep(*given, restricted, n_sweeps // 2, assigned, rng)
            resplit(self.pairs, self.ranks, assigned, model, class_shapes[0], rng)
            n_sweeps -= n_sweeps // 2
        state.counts = sweep(*given, restricted, n_sweeps, np.empty((0, 2), np.uint32), rng)

    def _rounded(self, rng: np.random.Generator) -> Floats:
        """By pattern, a whole number of people whose mean is its weight."""
        n = len(self.frequencies)
        offsets = rng.random(n // _RUN + 1).repeat(_RUN)[:n]
        return np.floor(self._running[1:] + offsets) - np.floor(self._running[:-1] + offsets)


def neighbouring_sets(spec: Specification) -> Ints:
    """Pair x 2: the sets of equivalent classes that one attribute separates."""
    (first, member_of), neighbours = spec.equivalent, spec.space.neighbours
    one, other = member_of[np.nonzero(neighbours >= 0)[0]], member_of[neighbours[neighbours >= 0]]
    return np.column_stack(
        np.divmod(np.unique((one * len(first) + other)[one < other]), len(first))
    )


class UrnSweeps:
    """Each respondent keeps a profile, at a cost that goes by attributes. See `kernels.urn`."""

    def __init__(self, spec: Specification, patterns: Fitted) -> None:
        self.spec, self.classes = spec, spec.population.vectors(by_set=False)
        self.ranks = np.repeat(patterns.ranks, patterns.counts.astype(int), axis=0)
        self.lattice, self.seconds = _lattice(spec), costs.urn_sweep(spec, len(self.ranks))
        self.call_seconds = costs.urn_call(spec)

    def __call__(self, state: State, n_sweeps: int, rng: np.random.Generator) -> None:
        measurement, tables, probs = self.spec.measurement, state.tables, state.class_probs[0]
        if state.classes is None:
            state.classes = rng.choice(len(probs), len(self.ranks), p=probs / probs.sum())
        state.counts = urn_sweep(
            self.lattice,
            self.ranks,
            state.classes,
            tables.table,
            self.classes.weights(state.x)[0],
            float(self.classes.is_dirichlet),
            measurement.vectors.shapes(tables.x),
            measurement.restricted(tables),
            n_sweeps,
            rng,
        )


def _lattice(spec: Specification) -> Lattice:
    neighbours, mastery = spec.space.neighbours, spec.attributes.to_numpy(int)
    others = np.where(neighbours < 0, np.arange(len(neighbours))[:, None], neighbours)
    depends = np.array([(rows[others] != rows[:, None]).any(axis=0) for rows in spec.rows])
    bits: Floats = depends * (1 << depends.cumsum(axis=1)) // 2
    # The largest items come first, so that each one's corners begin at a multiple of their number.
    sizes, starts = 1 << depends.sum(axis=1), np.empty(len(depends), int)
    order = np.argsort(-sizes, kind="stable")
    starts[order] = sizes[order].cumsum() - sizes[order]
    corners = (mastery @ bits.T + starts).astype(np.uint32)
    corner_rows = np.zeros(sizes.sum(), np.uint32)
    corner_rows[corners] = spec.rows.T
    attribute, item = np.nonzero(depends.T)
    first = np.searchsorted(attribute, np.arange(mastery.shape[1] + 1))
    by_attribute = (a.astype(np.uint32) for a in (first, item, bits[item, attribute]))
    return Lattice(neighbours, corners, corner_rows, *by_attribute)
