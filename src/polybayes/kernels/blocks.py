"""Response patterns, cut into blocks of items whose answers many respondents portion."""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Ints
from polybayes.compiled import kernel

# Beyond these a block's table leaves the processor's cache, or its products could underflow.
_MOST_NODES = 130
_MOST_ITEMS = 10


class Blocks(NamedTuple):
    """A prefix tree of the answers seen within each block of consecutive items.

    Node 0 is the root and holds no answer. Every other node adds one answer to its parent's.
    A missing answer adds no node, so it costs nothing. Where there are several strata, each
    has one more node, numbered after the tree's, which holds its class probabilities.
    """

    parent: Ints  # by node
    answer: Ints  # by node: item * (most categories) + category
    nodes: Ints  # pattern x block: the nodes whose answers make up the pattern
    length: Ints  # by pattern: how many of its nodes are in use


@kernel
def stratified(blocks: Blocks, strata: Ints) -> Blocks:
    """The blocks of patterns that each lie in one of several strata, numbered from 0."""
    nodes = np.zeros((len(strata), blocks.nodes.shape[1] + 1), np.uint32)
    length = blocks.length.copy()
    for n in range(len(strata)):
        for block in range(length[n]):
            nodes[n, block] = blocks.nodes[n, block]
        nodes[n, length[n]] = len(blocks.parent) + strata[n]
        length[n] += 1
    return Blocks(blocks.parent, blocks.answer, nodes, length)


@kernel
def build_blocks(ranks: Ints, most_categories: int) -> Blocks:
    """Grow each block for as long as one more item lowers the work per item."""
    n_patterns, n_items = ranks.shape
    parent = np.zeros(1 + n_items * (_MOST_NODES + most_categories), np.uint32)
    answer = np.zeros_like(parent)
    ends = []
    at = np.zeros(n_patterns, np.uint32)
    first, n_nodes, size, cost = 1, 1, 0, np.inf
    item = 0
    while item < n_items:
        child = np.zeros((n_nodes - first + 1, most_categories), np.uint32)
        moved, grown, used = at.copy(), n_nodes, 0
        for n in range(n_patterns):
            rank = ranks[n, item]
            if rank >= 0:
                slot = at[n] - first + 1 if at[n] > 0 else 0
                if child[slot, rank] == 0:
                    child[slot, rank] = grown
                    grown += 1
                moved[n] = child[slot, rank]
            used += moved[n] > 0
        new_cost = (used + 3 * (grown - first)) / (size + 1)
        if size > 0 and (new_cost > cost or grown - first > _MOST_NODES or size == _MOST_ITEMS):
            ends.append(at)
            at = np.zeros(n_patterns, np.uint32)
            first, size, cost = n_nodes, 0, np.inf
            continue
        for slot in range(child.shape[0]):
            for rank in range(most_categories):
                if child[slot, rank] > 0:
                    parent[child[slot, rank]] = first + slot - 1 if slot > 0 else 0
                    answer[child[slot, rank]] = item * most_categories + rank
        at, n_nodes, size, cost = moved, grown, size + 1, new_cost
        item += 1
    ends.append(at)

    nodes = np.zeros((n_patterns, len(ends)), np.uint32)
    length = np.zeros(n_patterns, np.uint32)
    for end in ends:
        for n in range(n_patterns):
            if end[n] > 0:
                nodes[n, length[n]] = end[n]
                length[n] += 1
    return Blocks(parent[:n_nodes].copy(), answer[:n_nodes].copy(), nodes, length)
