"""The log densities of the Hamiltonian moves, given the values of the parts' smooth functions.

Each also returns its gradient by those values, which the functions' own ``backward`` takes on.
"""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.deviates import gradients, probabilities_at
from polybayes.kernels.dirichlet import log_evidence
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.restrictions import FLOOR, fill_table, pull_back
from polybayes.kernels.sweep import Restricted
from polybayes.kernels.tiles import Counts, Parameters


class Normals(NamedTuple):
    """The priors of the variables that stand one after the other in x."""

    mean: Floats
    bounds: Ints  # where each variable begins, and where the last one ends
    sds: Floats  # variable x (its entries' own, that of their pooled mean)


class Family(NamedTuple):
    """Probability vectors with their prior. See `polybayes.priors.vectors`."""

    normals: Normals
    member_of: Ints  # by value of the smooth function: the entry that it adds to
    is_dirichlet: bool  # whether the entries are Dirichlet shapes, or else the probabilities


@kernel
def normal_log_prior(x: Floats, normals: Normals) -> tuple[float, Floats]:
    """Up to a constant, with its gradient."""
    mean, bounds, sds = normals
    value, gradient = 0.0, np.empty(len(x))
    for v in range(len(sds)):
        own, pooled, off = sds[v, 0] ** 2, sds[v, 1] ** 2, 0.0
        for i in range(bounds[v], bounds[v + 1]):
            off += x[i] - mean[i]
        common = off * pooled / (own + (bounds[v + 1] - bounds[v]) * pooled)
        for i in range(bounds[v], bounds[v + 1]):
            gradient[i] = -(x[i] - mean[i] - common) / own
            value += gradient[i] * (x[i] - mean[i]) / 2
    return value, gradient


@kernel
def _summed(values: Floats, member_of: Ints, like: Floats) -> Floats:
    sums = np.zeros(like.size)
    for i in range(len(values)):
        sums[member_of[i]] += values[i]
    return sums.reshape(like.shape)


@kernel
def _by_value(by_entry: Floats, member_of: Ints) -> Floats:
    flat, by_value = by_entry.reshape(-1), np.empty(len(member_of))
    for i in range(len(member_of)):
        by_value[i] = flat[member_of[i]]
    return by_value


@kernel
def given_counts(
    values: Floats, x: Floats, family: Family, counts: Floats
) -> tuple[float, Floats, Floats]:
    """The log posterior of x with the vectors integrated out; its gradients by x and by value."""
    weights = _summed(values, family.member_of, counts)
    value, by_x = normal_log_prior(x, family.normals)
    if family.is_dirichlet:
        evidence, by_weight = log_evidence(weights, counts)
    else:
        evidence, by_weight = 0.0, np.empty(counts.shape)
        for v, c in np.ndindex(counts.shape):
            p = float(np.maximum(weights[v, c], FLOOR))
            evidence, by_weight[v, c] = evidence + counts[v, c] * np.log(p), counts[v, c] / p
    return value + evidence, by_x, _by_value(by_weight, family.member_of)


class Ridge(NamedTuple):
    """A position is the population's x and deviates, the measurement's, then portions' logits."""

    classes: Family
    rows: Family
    worth: Counts  # as in `polybayes.kernels.deviates`
    split: int  # where the measurement's coordinates begin
    blocks: Blocks
    frequencies: Floats


@kernel
def summed_out(
    class_values: Floats,
    row_values: Floats,
    position: Floats,
    least: float,
    ridge: Ridge,
    model: Parameters,
    restricted: Restricted | None,
) -> tuple[float, Floats, Floats, Floats]:
    """The log posterior with the classes summed out; its gradients by position and by both values.

    The position's probabilities are written into ``model``. Classes below ``least`` are left out.
    """
    gradient, split, end = np.empty(len(position)), ridge.split, len(position)
    table, value = model.item_probs, 0.0
    if restricted is not None:
        end -= len(restricted[1])
        value = _place_portions(position[end:], restricted, table)
    first = position[:split], gradient[:split], ridge.classes, model.class_probs
    second = position[split:end], gradient[split:end], ridge.rows, table
    one, class_shapes, class_slopes = _place(class_values, ridge.worth.classes, *first)
    other, row_shapes, row_slopes = _place(row_values, ridge.worth.items, *second)
    loglik, counts = _counts_from(least, ridge.blocks, ridge.frequencies, model)
    by_class_value = _gradient(class_shapes, class_slopes, counts.classes, *first[1:])
    by_row_value = _gradient(row_shapes, row_slopes, counts.items, *second[1:])
    if restricted is not None:
        restrictions, portions, prior = restricted
        by_portion = pull_back(restrictions, portions, counts.items / (table + 1e-300))
        for s, portion in enumerate(portions):
            pull = prior[s, 0] + prior[s, 1] - by_portion[s] * (1 - portion)
            gradient[end + s] = prior[s, 0] - pull * portion
    return value + one + other + loglik, gradient, by_class_value, by_row_value


@kernel
def _place(
    values: Floats, worth: Floats, position: Floats, gradient: Floats, family: Family, probs: Floats
) -> tuple[float, Floats, Floats]:
    n, weights = len(family.normals.mean), _summed(values, family.member_of, probs)
    prior, by_x = normal_log_prior(position[:n], family.normals)
    for i in range(n):
        gradient[i] = by_x[i]
    if family.is_dirichlet:
        density, slopes = probabilities_at(position[n:], weights, worth, probs)
        return prior + density, weights, slopes
    for v, c in np.ndindex(probs.shape):
        probs[v, c] = np.maximum(weights[v, c], FLOOR)
    return prior, weights, np.empty((0, 4))


@kernel
def _gradient(
    shapes: Floats, slopes: Floats, counts: Floats, gradient: Floats, family: Family, probs: Floats
) -> Floats:
    if family.is_dirichlet:
        by_deviate = gradient[len(family.normals.mean) :]
        return _by_value(gradients(slopes, shapes, probs, counts, by_deviate), family.member_of)
    for v, c in np.ndindex(probs.shape):
        counts[v, c] /= probs[v, c]
    return _by_value(counts, family.member_of)


@kernel
def _place_portions(logits: Floats, restricted: Restricted, table: Floats) -> float:
    (restrictions, portions, prior), value = restricted, 0.0
    for s, logit in enumerate(logits):
        log_portion = min(logit, 0.0) - np.log1p(np.exp(-abs(logit)))
        portions[s] = min(max(np.exp(log_portion), FLOOR), 1 - 1e-15)
        value += prior[s, 0] * log_portion + prior[s, 1] * (log_portion - logit)
    return value if fill_table(restrictions, portions, table, None) else -np.inf


@kernel
def _counts_from(
    least: float, blocks: Blocks, frequencies: Floats, model: Parameters
) -> tuple[float, Counts]:
    """The log-likelihood and expected counts. A class that is left out keeps its prior count."""
    if len(model.class_probs) > 1:  # strata share no small classes to leave out
        by_pattern, counts = expected_counts(blocks, model, frequencies)
        for n in range(len(by_pattern)):
            by_pattern[n] *= frequencies[n]
        return float(by_pattern.sum()), counts
    probs, kept, n_kept = model.class_probs[0], np.empty(model.rows.shape[1], np.uint32), 0
    for c in range(len(probs)):
        if not probs[c] < least:
            kept[n_kept], n_kept = c, n_kept + 1
    rows, large = np.empty((len(model.rows), n_kept), np.uint32), np.empty((1, n_kept))
    for item in range(len(rows)):
        for c in range(n_kept):
            rows[item, c], large[0, c] = model.rows[item, kept[c]], probs[kept[c]]
    smaller = Parameters(rows, large, model.item_probs, model.lanes)
    (logliks, found), loglik, people = expected_counts(blocks, smaller, frequencies), 0.0, 0.0
    for n in range(len(logliks)):
        loglik, people = loglik + frequencies[n] * logliks[n], people + frequencies[n]
    classes = np.empty((1, len(probs)))
    for c in range(len(probs)):
        classes[0, c] = people * probs[c]
    for c in range(n_kept):
        classes[0, kept[c]] = found.classes[0, c]
    return loglik, Counts(classes, found.items)
