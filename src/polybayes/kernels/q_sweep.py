"""The sweep of a GPDM whose Q-matrix is unknown."""

import numpy as np

from polybayes.arrays import Floats
from polybayes.compiled import kernel
from polybayes.kernels.augmentation import draw_counts
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.q_vectors import QPrior, QState, update_items
from polybayes.kernels.tiles import Parameters


@kernel
def q_sweep(
    blocks: Blocks,
    frequencies: Floats,
    model: Parameters,
    state: QState,
    prior: QPrior,
    n_sweeps: int,
    rng: np.random.Generator,
) -> float:
    """Update the state, whose arrays ``model`` shares. Returns the last `update_items`."""
    nobody, penalty = np.empty((0, 2), np.uint32), 0.0
    for _ in range(n_sweeps):
        people, counts = draw_counts(blocks, model, frequencies, nobody, rng)
        penalty = update_items(state, prior, people, counts.reshape(state.table.shape), rng)
    return penalty
