"""The joint probability of a response pattern and a class, a tile of classes at a time.

For each tile, the probability of every node of the blocks is tabulated once. A pattern then
costs one product per block. The tables stay in the processor's cache, and no table of
respondents by classes ever exists.
"""

from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import inlined, kernel
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.lanes import Lanes, full, load, new_table, store

UNDERFLOW = 1e-220


class Parameters(NamedTuple):
    """A latent class model as plain arrays."""

    rows: Ints  # item x class: the row of `item_probs` that the class answers by
    class_probs: Floats  # stratum x class
    item_probs: Floats  # row x category, padded with zeros
    lanes: Lanes


class Counts(NamedTuple):
    """The people behind each of a model's probabilities, expected or drawn."""

    classes: Floats  # stratum x class
    items: Floats  # row x category


@kernel
def node_table(blocks: Blocks, model: Parameters) -> Floats:
    """A tile of zeros for each node. A single stratum needs no node of its own."""
    n_strata = len(model.class_probs)
    return new_table(len(blocks.parent) + (n_strata if n_strata > 1 else 0), model.lanes)


@kernel
def tabulate(blocks: Blocks, model: Parameters, start: int, table: Floats) -> None:
    """Fill in P(node's answers | class) for the tile at ``start``, and P(class | stratum)."""
    rows, class_probs, item_probs, lanes = model
    n_categories = item_probs.shape[1]
    size = min(table.shape[1], class_probs.shape[1] - start)
    answers = new_table(len(rows) * n_categories, lanes)
    for item in range(len(rows)):
        for rank in range(n_categories):
            answer = np.uintp(item * n_categories + rank)
            for c in range(size):
                answers[answer, c] = item_probs[rows[item, np.uintp(start + c)], rank]
    store(table, 0, full(1.0, lanes))
    for node in range(1, len(blocks.parent)):
        parent, added = blocks.parent[node], blocks.answer[node]
        store(table, node, load(table, parent, lanes) * load(answers, added, lanes))
    for stratum in range(len(class_probs)):
        node = _stratum_node(blocks, model, stratum)
        for c in range(table.shape[1]):
            table[node, c] = class_probs[stratum, np.uintp(start + c)] if c < size else 0.0


@inlined
def _stratum_node(blocks: Blocks, model: Parameters, stratum: int) -> int:
    return len(blocks.parent) + stratum if len(model.class_probs) > 1 else 0


@kernel
def logarithm(table: Floats, needed: bool) -> Floats:
    """The table in log space if any pattern needs that, and one more row to work in."""
    logs = np.empty((len(table) * needed + 1, table.shape[1]))
    for node in range(len(logs) - 1):
        for c in range(table.shape[1]):
            logs[node, c] = np.log(table[node, c])
    return logs


@inlined
def log_joint(logs: Floats, nodes: Ints, n: int, length: int, lanes: Lanes) -> None:
    """Write ln P(pattern n, class) for the classes of a tile into ``logs[-1]``."""
    log_product = load(logs, 0, lanes)
    for block in range(length):
        log_product = log_product + load(logs, nodes[n, block], lanes)
    store(logs, len(logs) - 1, log_product)


@inlined
def joint(
    table: Floats, logs: Floats, nodes: Ints, n: int, length: int, shift: Floats, lanes: Lanes
) -> Any:
    """P(pattern n, class) / exp(shift[n]) for the classes of a tile."""
    if len(logs) > 1 and shift[n] != 0.0:
        log_joint(logs, nodes, n, length, lanes)
        for c in range(logs.shape[1]):
            logs[-1, c] = np.exp(logs[-1, c] - shift[n])
        return load(logs, len(logs) - 1, lanes)
    product = load(table, 0, lanes)
    for block in range(length):
        product = product * load(table, nodes[n, block], lanes)
    return product


@kernel
def add_counts(
    blocks: Blocks, model: Parameters, start: int, node_counts: Floats, counts: Counts
) -> None:
    """Turn a tile's counts by node and class into `Counts`; then clear them."""
    class_counts, item_counts = counts
    rows, lanes, n_categories = model.rows, model.lanes, item_counts.shape[1]
    size = min(node_counts.shape[1], rows.shape[1] - start)
    for stratum in range(len(class_counts)):
        node = _stratum_node(blocks, model, stratum)
        for c in range(size):
            class_counts[stratum, np.uintp(start + c)] = node_counts[node, c]
        store(node_counts, node, full(0.0, lanes))
    answers = new_table(len(rows) * n_categories, lanes)
    for node in range(len(blocks.parent) - 1, 0, -1):
        parent, added = blocks.parent[node], blocks.answer[node]
        count = load(node_counts, node, lanes)
        store(answers, added, load(answers, added, lanes) + count)
        store(node_counts, parent, load(node_counts, parent, lanes) + count)
        store(node_counts, node, full(0.0, lanes))
    store(node_counts, 0, full(0.0, lanes))
    for c in range(size):
        for rank in range(n_categories):
            for item in range(len(rows)):
                answer = np.uintp(item * n_categories + rank)
                item_counts[rows[item, np.uintp(start + c)], rank] += answers[answer, c]
