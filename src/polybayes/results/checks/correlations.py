"""The correlations of item pairs: in the data, and in closed form under a model."""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Patterns, Responses
from polybayes.latent.specification import Specification
from polybayes.results.design_spread import design_sds

_CHUNK = 2_000_000  # entries in the largest temporary array


class Observed(NamedTuple):
    """By pair of items, in the order of ``np.triu_indices``."""

    n: Ints  # respondents who answered both
    correlation: Floats  # NaN where either item is constant among them
    worth: Floats | None = None  # under a design: how many of equal weight those respondents equal
    design_sd: Floats | float = 0.0


class Expected(NamedTuple):
    """By pair: the correlation, and the sd and skewness of one respondent's influence on it."""

    correlation: Floats
    sd: Floats
    skewness: Floats


def correlation_matrix(patterns: Patterns) -> tuple[Floats, Floats]:
    """Pearson's correlation of ranks among those who answered both items, and their number."""
    n_items = patterns.ranks.shape[1]
    n, sums, squares, products = np.zeros((4, n_items, n_items))
    size = max(1, _CHUNK // n_items)
    for start in range(0, len(patterns.ranks), size):
        ranks = patterns.ranks[start : start + size]
        present, x = (ranks >= 0).astype(float), np.maximum(ranks, 0).astype(float)
        counts = patterns.counts[start : start + size, None]
        weighted = present * counts
        n += present.T @ weighted
        sums += x.T @ weighted
        squares += (x * x).T @ weighted
        products += x.T @ (x * counts)
    spread = n * squares - sums**2
    spread[spread < 1e-12 * sums**2] = np.nan  # weights leave a constant item a rounding error
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = (n * products - sums * sums.T) / np.sqrt(spread * spread.T)
    return correlation.clip(-1, 1), n


def observed_correlations(patterns: Patterns) -> Observed:
    """`correlation_matrix`, by pair."""
    correlation, n = correlation_matrix(patterns)
    pairs = np.triu_indices(len(n), 1)
    return Observed(n[pairs].round().astype(int), correlation[pairs])


def observed_in(responses: Responses) -> Observed:
    """`observed_correlations`, with what a sampling design says of their errors."""
    observed, design = observed_correlations(responses.patterns), responses.design
    if design is None:
        return observed
    present, pairs = (responses.ranks >= 0).astype(float), np.triu_indices(len(responses.items), 1)
    powers = (design.weights > 0, design.weights, design.weights**2)
    n, sums, squares = (((present.T * power) @ present)[pairs] for power in powers)
    sd = design_sds(responses, design, np.arange(len(responses.items))).correlations
    return Observed(n.astype(int), observed.correlation, sums**2 / (squares + 1e-300), sd)


def expected_correlations(spec: Specification, class_probs: Floats, item_probs: Floats) -> Expected:
    r"""From each pair's fitted table, averaged over (draw, class) and (draw, cell).

    With standardised ranks u and v, the delta method makes the sample correlation the mean of
    $\rho + uv - \rho (u^2 + v^2) / 2$ over the respondents.
    """
    n_items, width = len(spec.items), spec.is_cell.shape[1]
    member_of = spec.equivalent[1]
    rows, joint = spec.set_rows.T, np.zeros((n_items * width,) * 2)
    for classes, cells in zip(class_probs, item_probs, strict=True):
        by_class = spec.to_table(cells)[rows].reshape(len(rows), -1)
        by_class *= np.sqrt(np.bincount(member_of, classes) / len(class_probs))[:, None]
        joint += by_class.T @ by_class
    tables = joint.reshape(n_items, width, n_items, width)
    margins, ranks = tables[:, :, 0].sum(axis=2), np.arange(width)
    centred = ranks - (margins @ ranks)[:, None]
    scores = centred / np.sqrt((margins * centred**2).sum(axis=1, keepdims=True) + 1e-30)

    pairs, pieces = np.array(np.triu_indices(n_items, 1)), []
    for first, second in np.array_split(pairs, pairs.size * width**2 // _CHUNK + 1, axis=1):
        table, u, v = tables[first, :, second], scores[first, :, None], scores[second, None, :]
        rho = (table * u * v).sum(axis=(1, 2))
        influence = u * v - rho[:, None, None] * (u**2 + v**2) / 2
        squares = table * influence**2
        sd = np.sqrt(squares.sum(axis=(1, 2)) + 1e-12)
        pieces.append([rho, sd, (squares * influence).sum(axis=(1, 2)) / sd**3])
    return Expected(*np.hstack(pieces))
