"""A chain over the Q-matrix of a GPDM. `polybayes.kernels.q_vectors` has the model and moves."""

import math
from copy import deepcopy
from functools import cache

import numpy as np

from polybayes.arrays import Bools, Floats, Ints
from polybayes.inputs.responses import Patterns
from polybayes.kernels import q_vectors
from polybayes.kernels.blocks import build_blocks
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.likelihood import add_class_posteriors, log_likelihoods
from polybayes.kernels.q_sweep import q_sweep
from polybayes.kernels.q_vectors import QPrior, QState, jump
from polybayes.kernels.tiles import Parameters
from polybayes.learning.draws import Draw

SWEEPS = 4  # in a step, before its jump
TRUST_WORTH = 10.0  # entries, by which the prior trust in the experts resists the evidence
_MOST_JUMPED = 10_000_000  # patterns x profiles, beyond which a jump's table is too large


def bits_of(numbers: Ints, n_attributes: int) -> Ints:
    """Profiles or q-vectors, with a last axis of attributes."""
    return np.asarray(numbers)[..., None] >> np.arange(n_attributes) & 1


def numbers_of(bits: Ints | Bools) -> Ints:
    """The inverse of `bits_of`."""
    return bits.astype(np.int64) @ (1 << np.arange(bits.shape[-1]))


@cache
def profiles(n_attributes: int) -> Ints:
    """Profile x attribute, 1 for mastery."""
    return bits_of(np.arange(2**n_attributes), n_attributes)


@cache
def _reduced(n_attributes: int) -> Ints:
    bits = profiles(n_attributes)
    return ((bits << bits.cumsum(axis=1) >> 1) @ bits.T).astype(np.uint16)


def q_prior(n_categories: Ints, stated: Ints, judged: Bools, fixed: Bools, trust: float) -> QPrior:
    """From tables of items by attributes. Each further attribute is half as likely beforehand."""
    n_attributes = stated.shape[1]
    sizes = np.arange(1, n_attributes + 1)
    return QPrior(
        n_categories,
        profiles(n_attributes).sum(axis=1),
        _reduced(n_attributes),
        stated=numbers_of(stated),
        judged=numbers_of(judged),
        fixed=numbers_of(fixed),
        size_shapes=4 * 0.5 ** sizes[None],
        n_of_size=np.array([math.comb(n_attributes, size) for size in sizes], float),
        error_shapes=TRUST_WORTH * np.array([[1 - trust, trust]]),
        toll=0.0,
    )


def effects_of(table: Floats) -> Floats:
    """Item x attribute: what mastery adds to the mean rank, from item x profile x answer."""
    signs = 2 * profiles(table.shape[1].bit_length() - 1) - 1
    return table @ np.arange(table.shape[2]) @ signs * 2 / len(signs)


def initial_state(prior: QPrior, q: Ints) -> QState:
    """Additive items of middling quality, and profiles that are equally common."""
    n_profiles, ranks = len(prior.n_mastered), np.arange(prior.n_categories.max())
    h = prior.n_mastered[q[:, None] & np.arange(n_profiles)] / prior.n_mastered[q, None]
    slopes = 2.5 * (h - 0.5) / np.sqrt(prior.n_categories[:, None] - 1)
    table = np.exp(slopes[..., None] * ranks) * (ranks < prior.n_categories[:, None, None])
    return QState(
        q.copy(),
        np.full(len(q), q_vectors.NEARLY_ADDITIVE),
        table / table.sum(axis=2, keepdims=True),
        np.full((1, n_profiles), 1 / n_profiles),
        np.array([q_vectors.MEDIAN_SHAPE]),
        np.full((1, len(q_vectors.FORMS)), 1 / len(q_vectors.FORMS)),
        prior.size_shapes / prior.size_shapes.sum(),
        prior.error_shapes / prior.error_shapes.sum(),
    )


class QChain:
    """Starts at a copy of ``state``."""

    def __init__(
        self, patterns: Patterns, prior: QPrior, state: QState, rng: np.random.Generator
    ) -> None:
        self.patterns, self.prior, self.state, self.rng = patterns, prior, deepcopy(state), rng
        n_items, n_profiles, width = state.table.shape
        self.n_attributes, self.penalty = len(prior.n_of_size), 0.0
        self.blocks = build_blocks(patterns.ranks, width)
        rows = np.arange(n_items * n_profiles, dtype=np.uint32).reshape(n_items, n_profiles)
        table = self.state.table.reshape(-1, width)
        self.model = Parameters(rows, self.state.shares, table, lanes_for(n_profiles))
        self.open_items = np.flatnonzero(prior.fixed != n_profiles - 1)

    @property
    def seconds(self) -> float:
        """The nominal time of a step."""
        n_items, n_profiles, _ = self.state.table.shape
        by_pattern = len(self.patterns.counts) * (2e-7 + 4e-9 * n_profiles)
        products = SWEEPS * 2e-10 * float(self.blocks.length.sum()) * max(n_profiles, 8)
        return 1e-4 + by_pattern + products + 1.5e-5 * n_items + 5e-8 * self.state.table.size

    def step(self) -> None:
        """A few sweeps given the profiles, and one item's jump without them."""
        self.sweep(SWEEPS)
        if (
            len(self.open_items)
            and self.patterns.counts.size * self.state.shares.size <= _MOST_JUMPED
        ):
            self.jump(self.open_items[int(self.rng.random() * len(self.open_items))])

    def sweep(self, n_sweeps: int) -> None:
        """Everyone's profile, then everything else given those."""
        given = self.blocks, self.patterns.counts, self.model
        self.penalty = q_sweep(*given, self.state, self.prior, n_sweeps, self.rng)

    def jump(self, item: int) -> None:
        """Move one item with the profiles summed out."""
        (ranks, frequencies, _), table = self.patterns, self.state.table
        others, own = np.zeros((len(ranks), table.shape[1])), table[item].copy()
        table[item] = 1.0
        add_class_posteriors(self.blocks, self.model, others)
        table[item] = own
        jump(self.state, self.prior, item, others, ranks[:, item].copy(), frequencies, self.rng)

    def log_likelihood(self) -> float:
        """Of the present parameters."""
        return float((log_likelihoods(self.blocks, self.model) * self.patterns.counts).sum())

    def draw(self) -> Draw:
        """Each item has a row for every combination of its attributes."""
        q, table = self.state.q, self.state.table
        sizes = 1 << self.prior.n_mastered[q]
        rows = self.prior.reduced[q] + (sizes.cumsum() - sizes)[:, None]
        item_probs = np.empty((sizes.sum(), table.shape[2]))
        item_probs[rows] = table
        rows = rows.astype(np.min_scalar_type(len(item_probs)))
        return Draw(rows, self.state.shares[0].copy(), item_probs, q.copy())
