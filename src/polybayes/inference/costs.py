"""Nominal times, by which a run chooses its moves and its length.

They are counted from the problem's size and never clocked, so that a seed fixes the run. The
constants are nanoseconds on one core of a 2.6 GHz AMD EPYC with AVX-512, fitted to the calls that
``python -m tests.benchmarks costs`` times. Only their ratios choose between moves.
"""

import numpy as np

from polybayes.arrays import Floats
from polybayes.kernels.blocks import Blocks
from polybayes.latent.specification import Specification
from polybayes.priors.vectors import Vectors

_CALL = 50e3  # from Python into the kernels and back, with what a move prepares
_STEP = 4e3  # the fixed part of a leapfrog step
_PRODUCT = 0.09  # one node of a pattern, for one class
_PLACING = 10.0  # one respondent in a class
_GAMMA = 40.0  # drawing one entry of a Dirichlet
_SLICE = 50.0  # one cell of a restricted table, for one of its portions
_EVIDENCE, _DEVIATE = 70.0, 130.0  # one entry of a Dirichlet, in a leapfrog step of either kind
_TILT = 30.0  # one class of one stratum in a regression, with its gradient
_VISIT, _PAIR = 15.0, 100.0  # in re-splitting: one person of a pair, and the pair itself
_WEIGHT = 10.0  # one class's weight in the urn
_FLIP, _LOOKUP = 30.0, 2.0  # in the urn: trying one attribute, and one item's part in that

MOST_SECONDS = 240.0  # of one core: the cap on a Gibbs run at effort=1
MOST_EM_START_SWEEP = 1e-3  # seconds; where a sweep takes longer, chains do not wait for EM
BRIEF_SECONDS = 3.0  # beyond which the first check of convergence comes after fewer draws
LONG_SECONDS = 50.0  # and after fewer still

# These five were set by effective draws per second on public tests.
RIDGE_STEPS = 22  # about the leapfrog steps of a ridge move
RIDGE_WORTH = 2  # the ridge moves that an independent draw must cost, for one to be tried
LONG_MEMORY = 12  # ridge moves per independent draw, from which longer trajectories pay
URN_GAIN = 6  # an urn's sweep mixes less well, and has no ridge move, so it must be so much faster
CROWDED_CLASS = 200  # people per class, from which re-splitting is not worth its cost

MOST_CACHED_NODES = 1000  # from so many, two tables of the widest tiles leave the level-2 cache

# Entries of patterns x items x classes from which EM's starts gain by threads, and from which a
# single start gains by dividing its patterns.
THREADED_STARTS, THREADED_PATTERNS = 1e6, 2e7

CALL_SECONDS = 1e-9 * _CALL


def _products(spec: Specification, blocks: Blocks) -> float:
    nodes = blocks.length.sum() + 4 * len(blocks.parent) + 16 * len(spec.items)
    misses = 1.7 if len(blocks.parent) >= MOST_CACHED_NODES else 1.0
    return _PRODUCT * misses * float(nodes) * len(spec.equivalent[0])


def _slices(spec: Specification) -> float:
    return _SLICE * sum(p.n_portions * (p.n_rows * p.n_categories + 6) for p in spec.parts)


def _entries(spec: Specification) -> int:
    return int(spec.is_cell.sum()) + len(spec.equivalent[0])


def sweep(spec: Specification, blocks: Blocks, frequencies: Floats) -> float:
    """Seconds for a sweep over all classes."""
    placed = float(np.minimum(frequencies, 4 * len(spec.equivalent[0])).sum())
    work = _products(spec, blocks) + _PLACING * placed + _GAMMA * _entries(spec)
    return 1e-9 * (work + _slices(spec) + 2e3)


def strata(classes: Vectors) -> float:
    """Seconds that the class probabilities of further strata add to a leapfrog step."""
    n_entries = len(classes.family.member_of) * (1 - 1 / classes.n_vectors)
    return 1e-9 * n_entries * (_DEVIATE if classes.is_dirichlet else _TILT)


def resplit(spec: Specification, n_people: int, n_pairs: int) -> float:
    """Seconds for re-splitting every pair of neighbouring classes."""
    visits = n_people * 2 * n_pairs / len(spec.equivalent[0])
    return 1e-9 * (visits * (_VISIT + len(spec.items) / 2) + _PAIR * min(n_pairs, visits) + _CALL)


def urn_sweep(spec: Specification, n_people: int) -> float:
    """Seconds for a sweep over one attribute at a time."""
    lookups = sum(np.log2(len(item.labels)) + 4 for item in spec.items)
    each = _FLIP * (spec.attributes.shape[1] + 2) + _LOOKUP * lookups
    return 1e-9 * (n_people * each + _GAMMA * 2 * int(spec.is_cell.sum()) + _slices(spec))


def urn_call(spec: Specification) -> float:
    """Seconds for filling the urn, before any number of sweeps."""
    return 1e-9 * (_CALL + _WEIGHT * len(spec.classes))


def occupied(n_classes: int, n_people: int) -> float:
    """Seconds for a leapfrog step on a population's variables, given the occupied classes."""
    return evidence(min(n_classes, n_people) / 2 + 3 * n_classes**0.5)


def evidence(n_entries: float) -> float:
    """Seconds for a leapfrog step on the variables behind so many Dirichlet entries."""
    return 1e-9 * (_STEP + _EVIDENCE * n_entries)


def gradient(spec: Specification, blocks: Blocks, held: float = 1.0) -> float:
    """Seconds for a leapfrog step on everything, summed over the part ``held`` of the classes."""
    work = 1.7 * held * _products(spec, blocks) + 2 * _PLACING * len(blocks.nodes)
    return 1e-9 * (3 * _STEP + work + _DEVIATE * _entries(spec) + _slices(spec) / 2)
