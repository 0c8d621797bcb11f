"""The Gibbs sweep: classes given the probabilities, then probabilities given the counts."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel
from polybayes.kernels.augmentation import draw_counts
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.dirichlet import draw_vectors
from polybayes.kernels.restrictions import Restrictions
from polybayes.kernels.slices import update_portions
from polybayes.kernels.tiles import Counts, Parameters

type Restricted = tuple[Restrictions, Floats, Floats]  # with the portions and their Beta priors


@kernel
def sweep(
    blocks: Blocks,
    frequencies: Floats,
    model: Parameters,
    class_shapes: Floats,
    row_shapes: Floats,
    restricted: Restricted | None,
    n_sweeps: int,
    assigned: Ints,
    rng: np.random.Generator,
) -> Counts:
    """Update the model in place ``n_sweeps`` times, and return the last counts.

    Only the probabilities that have Dirichlet shapes above zero are drawn from a Dirichlet. The
    last sweep fills ``assigned``, as in `draw_counts`.
    """
    for left in range(n_sweeps, 0, -1):
        counts = draw_counts(
            blocks, model, frequencies, assigned[: len(assigned) if left == 1 else 0], rng
        )
        draw_vectors(class_shapes, counts.classes, model.class_probs, rng)
        draw_vectors(row_shapes, counts.items, model.item_probs, rng)
        if restricted is not None:
            restrictions, portions, portion_prior = restricted
            update_portions(
                restrictions, portions, portion_prior, counts.items, model.item_probs, rng
            )
    return counts
