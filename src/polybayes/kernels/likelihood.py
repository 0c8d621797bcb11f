r"""The likelihood of a restricted latent class model, and what follows from it.

$$P(x | s) = \sum_c \pi_{sc} \prod_j \theta_{j,\, g(j, c),\, x_j}$$

for a respondent in stratum s. The expected counts are EM's E-step. Divided by the
probabilities they are the gradient.
"""

import numpy as np

from polybayes.arrays import Floats
from polybayes.compiled import kernel
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.lanes import full, load, new_table, store, total
from polybayes.kernels.tiles import (
    UNDERFLOW,
    Counts,
    Parameters,
    add_counts,
    joint,
    log_joint,
    logarithm,
    node_table,
    tabulate,
)


@kernel
def likelihoods(
    blocks: Blocks, model: Parameters, table: Floats, by_tile: Floats
) -> tuple[Floats, Floats, bool]:
    """Each pattern's probability as ``scaled * exp(shift)``, and whether any shift is in use.

    ``by_tile`` receives the part of ``scaled`` from as many tiles as it has rows.

    The shift is zero unless the plain product underflows, as it does on very long tests. Such a
    pattern is computed in log space, relative to its likeliest class.
    """
    nodes, length, lanes = blocks.nodes, blocks.length, model.lanes
    n_classes, width = model.rows.shape[1], table.shape[1]
    scaled, shift = np.zeros(len(nodes)), np.zeros(len(nodes))
    shifted = False
    while True:
        for tile, start in enumerate(range(0, n_classes, width)):
            tabulate(blocks, model, start, table)
            logs = logarithm(table, shifted)
            for n in range(len(nodes)):
                mass = total(joint(table, logs, nodes, n, length[n], shift, lanes))
                scaled[n] += mass
                if tile < len(by_tile):
                    by_tile[tile, n] = mass
        small = 0
        for n in range(len(nodes)):
            small += scaled[n] < UNDERFLOW
        if shifted or small == 0:
            return scaled, shift, shifted
        shifted = True
        for n in range(len(nodes)):
            shift[n] = -1e300 if scaled[n] < UNDERFLOW else 0.0
            scaled[n] = 0.0
        for start in range(0, n_classes, width):
            tabulate(blocks, model, start, table)
            logs = logarithm(table, shifted)
            for n in range(len(nodes)):
                if shift[n] < 0.0:
                    log_joint(logs, nodes, n, length[n], lanes)
                    for c in range(width):
                        shift[n] = max(shift[n], logs[-1, c])


@kernel
def log_likelihoods(blocks: Blocks, model: Parameters) -> Floats:
    """ln P(pattern), by pattern."""
    scaled, shift, _ = likelihoods(blocks, model, node_table(blocks, model), np.empty((0, 0)))
    for n in range(len(scaled)):
        shift[n] += np.log(scaled[n])
    return shift


@kernel
def expected_counts(
    blocks: Blocks, model: Parameters, frequencies: Floats
) -> tuple[Floats, Counts]:
    """ln P(pattern), and the expected counts."""
    nodes, length, lanes = blocks.nodes, blocks.length, model.lanes
    table, node_counts = node_table(blocks, model), node_table(blocks, model)
    n_classes, width = model.rows.shape[1], table.shape[1]
    scaled, shift, shifted = likelihoods(blocks, model, table, np.empty((0, 0)))
    weights = np.empty(len(nodes))
    for n in range(len(nodes)):
        weights[n] = frequencies[n] / max(scaled[n], UNDERFLOW)
    counts = Counts(np.zeros(model.class_probs.shape), np.zeros(model.item_probs.shape))
    for start in range(0, n_classes, width):
        if n_classes > width:
            tabulate(blocks, model, start, table)
        logs = logarithm(table, shifted)
        in_class = full(0.0, lanes)
        for n in range(len(nodes)):
            count = joint(table, logs, nodes, n, length[n], shift, lanes) * full(weights[n], lanes)
            in_class = in_class + count
            for block in range(length[n]):
                node = nodes[n, block]
                store(node_counts, node, load(node_counts, node, lanes) + count)
        store(node_counts, 0, in_class)
        add_counts(blocks, model, start, node_counts, counts)
    for n in range(len(nodes)):
        shift[n] += np.log(scaled[n])
    return shift, counts


@kernel
def add_class_posteriors(blocks: Blocks, model: Parameters, out: Floats) -> None:
    """Add P(class | pattern) to ``out``, a table of these patterns by classes."""
    nodes, length, lanes = blocks.nodes, blocks.length, model.lanes
    table, tile = node_table(blocks, model), new_table(1, lanes)
    n_classes, width = model.rows.shape[1], table.shape[1]
    scaled, shift, shifted = likelihoods(blocks, model, table, np.empty((0, 0)))
    for start in range(0, n_classes, width):
        tabulate(blocks, model, start, table)
        logs = logarithm(table, shifted)
        for n in range(len(nodes)):
            weight = full(1.0 / scaled[n], lanes)
            store(tile, 0, joint(table, logs, nodes, n, length[n], shift, lanes) * weight)
            for c in range(min(width, n_classes - start)):
                out[n, np.uintp(start + c)] += tile[0, c]
