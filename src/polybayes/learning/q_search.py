"""The search for the Q-matrix's main mode: many starts, of which the best become the chains."""

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Patterns
from polybayes.kernels.q_vectors import QPrior
from polybayes.learning.chains import N_CHAINS, Run
from polybayes.learning.q_alignment import matching, orient
from polybayes.learning.q_chain import QChain, bits_of, initial_state, numbers_of
from polybayes.results.checks.correlations import correlation_matrix

N_STARTS = 12
_STEPS = 30, 40, 80  # of each heat, which the better half survives
_BEHIND = 12.0  # in log mass: a start that trails the best by more has found a lesser mode
# Shares of the experts' zeros, filled in on balance. Experts who name only each item's main
# attribute leave about a quarter to fill.
_MERGED, _RESTRAINED, _FEWEST_ZEROS = 0.4, 0.2, 15
_TOLLS = 0.002, 0.004, 0.008  # per respondent: what an effect of about 0.07 to 0.13 gains
_FULL, _HIGH_TOLLS = (
    0.7,
    (0.016, 0.032),
)  # so full a matrix identifies no attribute, however it fits


class Search(NamedTuple):
    """The chains, and how many of the starts came to the best mode by themselves."""

    chains: list[QChain]
    n_starts: int
    n_agreeing: int


def search(patterns: Patterns, prior: QPrior, rng: np.random.Generator, run: Run) -> Search:
    """A finalist that is left in a lesser mode starts again from a better one."""
    n_starts = max(round(N_STARTS * run.effort**0.5), N_CHAINS)
    starts = starting_matrices(patterns, prior, n_starts, rng)
    chains = [QChain(patterns, prior, initial_state(prior, q), *rng.spawn(1)) for q in starts]
    label = f"searching with {len(prior.n_of_size)} attributes"
    for steps in _STEPS:
        masses = np.array(run.map(lambda chain: _heat(chain, steps), chains, label))  # noqa: B023
        kept = np.argsort(-masses)[: max(len(chains) // 2, N_CHAINS)]
        chains, masses = [chains[k] for k in kept], masses[kept]
    good = [c for c, mass in zip(chains, masses, strict=True) if mass > masses[0] - _BEHIND]
    states = [chain.state for chain in islice(cycle(good), N_CHAINS)]
    return Search([QChain(patterns, prior, s, *rng.spawn(1)) for s in states], n_starts, len(good))


def restrained(found: Search, rng: np.random.Generator, run: Run) -> Search:
    """Search again, with a toll on added entries, if the experts' attributes have merged.

    Where abilities are continuous, a model in which every item needs every attribute fits best,
    by counting them as levels of one skill. That is no correction of the experts' matrix. If no
    toll brings the matrix back, the items really do need that much, and the first search stands.
    """
    patterns, prior = found.chains[0].patterns, found.chains[0].prior
    n_zeros = prior.n_mastered[prior.judged & ~prior.stated].sum()

    def filled(own: Search) -> float:
        ones = np.mean([prior.n_mastered[chain.state.q].sum() for chain in own.chains])
        return (ones - prior.n_mastered[prior.stated].sum()) / max(n_zeros, _FEWEST_ZEROS)

    if filled(found) > _MERGED:
        for share in _TOLLS + (_HIGH_TOLLS if filled(found) > _FULL else ()):
            toll = round(float(share * patterns.counts.sum()), 1)
            again = search(patterns, prior._replace(toll=toll), rng, run)
            if filled(again) <= _RESTRAINED:
                return again
    return found


def _heat(chain: QChain, steps: int) -> float:
    """Advance a chain. Returns the log mass of its mode, as estimated in the second half."""
    masses = []
    for step in range(steps):
        chain.step()
        if step in (2, steps // 3):
            orient(chain)
        if 2 * step >= steps:
            chain.sweep(1)
            masses.append(chain.log_likelihood() + chain.penalty)
    return float(np.mean(masses))


def starting_matrices(
    patterns: Patterns, prior: QPrior, n_starts: int, rng: np.random.Generator
) -> list[Ints]:
    """The experts' q-vectors, rotated components with more and more noise, and items as anchors."""
    n, (correlations, together) = len(prior.n_of_size), correlation_matrix(patterns)
    # A pair that few answered says little, and one with a constant item nothing.
    correlations = np.nan_to_num(correlations) * together / (together + 5)
    rotated, stated = _promax(correlations, n), bits_of(prior.stated, n)
    has_experts, starts = prior.stated.any(), []
    for start in range(n_starts):
        if start % 3 == 2:
            loadings = _anchored(correlations, n, rng)
        elif start % 3 == 1 and has_experts:
            loadings = stated + 0.01 * rng.random(stated.shape)
        else:
            loadings = rotated + rng.normal(0, 0.15 * start / n_starts, rotated.shape)
        if has_experts:
            loadings = loadings[:, matching(loadings, stated - stated.mean(axis=0))]
        top = loadings.max(axis=1, keepdims=True)
        q = numbers_of(loadings >= np.minimum(top, top / 2)) & ~prior.fixed
        q |= prior.stated & prior.fixed
        starts.append(np.where(q > 0, q, ~prior.fixed & 2**n - 1))
    return starts


def _promax(correlations: Floats, n: int) -> Floats:
    """Item x component, turned towards simple structure (Hendrickson & White, 1964)."""
    values, vectors = np.linalg.eigh(correlations)
    components = vectors[:, -n:] * np.sqrt(np.maximum(values[-n:], 1e-6))
    loadings = components
    for _ in range(50):  # varimax
        left, _, right = np.linalg.svd(
            components.T @ (loadings**3 - loadings * (loadings**2).mean(0))
        )
        loadings = components @ left @ right
    loadings = loadings @ np.linalg.lstsq(loadings, loadings * np.abs(loadings) ** 3)[0]
    extreme = loadings[np.abs(loadings).argmax(axis=0), np.arange(n)]
    return 0.8 * loadings / np.where(extreme == 0, 1, extreme)


def _anchored(correlations: Floats, n: int, rng: np.random.Generator) -> Floats:
    """The correlations with n items, each of which tends to be unlike those before it."""
    anchors = [rng.integers(len(correlations))]
    while len(anchors) < n:
        likeness = correlations[:, anchors].max(axis=1)
        anchors.append(np.argmin(likeness + rng.normal(0, 0.05, len(likeness))))
    return correlations[:, anchors]
