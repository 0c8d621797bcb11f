"""The ordinary latent class model that a learned structure has to beat."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Patterns
from polybayes.kernels.blocks import build_blocks
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.tiles import Parameters
from polybayes.learning.draws import Draw, Draws
from polybayes.learning.structure_chain import LANES, base_shares, starting_levels

SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
N_STARTS = 2
_MOST_ITERATIONS, _TOLERANCE = 150, 5e-5  # of the log-likelihood per respondent


def fit_classes(
    patterns: Patterns, n_categories: Ints, n_classes: int, rng: np.random.Generator
) -> tuple[float, Draws]:
    """The log-likelihood and the estimate, by EM from classes at respondents' answers.

    Each class has one more, average respondent, so that it rules out nobody who is held out.
    """
    base = base_shares(patterns, n_categories)[:, None]
    n_items, _, width = base.shape
    blocks, people = build_blocks(patterns.ranks, width), patterns.counts.sum()
    rows = np.arange(n_items * n_classes, dtype=np.uint32).reshape(n_items, n_classes)
    table: Floats = np.eye(width)[starting_levels(patterns, base[:, 0], n_classes, rng).T] + base
    shares: Floats = np.ones((1, n_classes))
    loglik = -np.inf
    for _ in range(_MOST_ITERATIONS):
        probs = np.ascontiguousarray(table / table.sum(axis=2, keepdims=True)).reshape(-1, width)
        model = Parameters(rows, shares / shares.sum(), probs, LANES)
        logliks, counts = expected_counts(blocks, model, patterns.counts)
        before, loglik = loglik, float((logliks * patterns.counts).sum())
        if abs(loglik - before) < _TOLERANCE * people:
            break
        shares, table = counts.classes + 1 / n_classes, counts.items.reshape(table.shape) + base
    return loglik, Draws([Draw(rows, model.class_probs[0], probs, np.empty(0, int))], LANES)
