"""The reliability of sum scores."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.special import stdtrit

from polybayes.arrays import Floats, Ints, Seed
from polybayes.bayes_factors.scalability import people_used, require_pairs
from polybayes.bayes_factors.scales import scale_parts
from polybayes.errors import InputError, listing, require_probability
from polybayes.inputs.codes import Categories
from polybayes.inputs.membership import ALL, Scales, warn_of_direction
from polybayes.inputs.names import Names
from polybayes.inputs.responses import Responses
from polybayes.kernels.reliability import reliabilities
from polybayes.limits import require_within
from polybayes.seeds import fixed_seed

COEFFICIENTS = ("alpha", "lambda2", "ms")
MOST_ITEMS, MOST_STEPS = 500, 1000
N_BLOCKS, N_REPLICATES = 63, 64
_SWING = 0.9  # of a block's weight around 1
_MOST_CELLS = 2**25  # over the blocks' tables


def reliability(
    responses: Any,
    scales: Scales = None,
    *,
    items: Names | None = None,
    categories: Categories = None,
    pairwise: bool | None = None,
    prob: float = 0.95,
    seed: Seed = None,
) -> pd.DataFrame:
    r"""Cronbach's alpha, Guttman's lambda-2 and the Molenaar-Sijtsma statistic, with intervals.

    They describe the sum of the items' ranks. With J items, their covariances C and the sum's
    variance V, and sums over $i \ne j$:

    $$
    \alpha = \frac{J}{J - 1} \frac{\sum C_{ij}}{V}, \qquad
    \lambda_2 = \frac{\sum C_{ij} + \sqrt{\frac{J}{J - 1} \sum C_{ij}^2}}{V}
    $$

    Both are lower bounds. The MS statistic (Molenaar & Sijtsma, 1988) estimates the reliability
    itself, and assumes that the items' step curves do not cross.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        The answers, with all items scored in one direction.
    scales : dict or Series, optional
        ``{name: items}``, or the result of `select_scales`. By default all items form one.
    items : sequence of str, optional
        The items to analyse, as in `read_responses`.
    categories : sequence or dict, optional
        Their codes from lowest to highest, as in `read_responses`.
    pairwise : bool, optional
        Who counts where answers are missing, as in `scalability`. Either way, the coefficients
        are those of a sum over all of the scale's items.
    prob : float, default 0.95
        The level of the intervals, which come from reweighting random blocks of people.
    seed : int, optional
        Repeats the intervals. The estimates do not depend on it.

    Returns
    -------
    DataFrame
        A row for each scale. Columns are ``alpha``, ``lambda2`` and ``ms``; each one's ``_sd``,
        ``_lower`` and ``_upper``; and the number of ``items`` and of people, ``n``.

    See Also
    --------
    Result.reliability : The reliability of a fit's classifications.

    References
    ----------
    Molenaar, I. W., & Sijtsma, K. (1988). Mokken's approach to reliability estimation extended to
    multicategory items. *Kwantitatieve Methoden, 9*(28), 115-126.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1)
    >>> table = pb.reliability(responses, seed=1)
    >>> table.loc["all", ["alpha", "lambda2", "ms"]].round(1).tolist()
    [0.8, 0.8, 0.8]
    """
    require_probability(prob=prob)
    rng, rows = np.random.default_rng(fixed_seed(seed)), {}
    for name, part in scale_parts(responses, items, categories, scales).items():
        rows[name or ALL] = reliability_of(part, name, pairwise, prob, rng)
        warn_of_direction(part.ranks, part.counts, part.items)
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="scale"))


def reliability_of(
    part: Responses, scale: str, pairwise: bool | None, prob: float, rng: np.random.Generator
) -> dict[str, float]:
    """One row of `reliability`."""
    require_pairs(part, scale, "Reliability", MOST_ITEMS)
    ranks, weights = people_used(part, pairwise)
    item, step = _steps(ranks, part.items)
    require_within(len(item), MOST_STEPS, "steps between categories", "The scale")
    blocks, n_items = _block_tables(ranks, weights, item, step, rng), len(part.items)
    whole = blocks.sum(axis=0)
    if len(apart := np.argwhere(whole[-n_items:, -n_items:] < 2)):
        raise InputError(
            f"Fewer than two people answered both {listing(part.items[j] for j in apart[0])}, so "
            "the reliability of a sum with both is unknown; take the items of one booklet."
        )
    estimate = reliabilities(whole[None], item, n_items)[0]
    if not (np.abs(estimate) < 1e6).all():
        raise InputError(
            f"The sum of {listing(part.items)} does not vary, so it has no reliability; see "
            "whether some of these items need reversing."
        )
    sd = _errors(blocks, item, n_items)
    # 1 - reliability is a ratio of variances, whose logarithm is nearly normal.
    error = np.maximum(1 - estimate, 1e-12)
    spread = np.minimum(stdtrit(len(blocks) - 1, (1 + prob) / 2) * sd / error, 50)
    lower, upper = estimate - error * np.expm1(spread), estimate - error * np.expm1(-spread)
    row = dict(zip(COEFFICIENTS, estimate, strict=True))
    for k, name in enumerate(COEFFICIENTS):
        row |= {f"{name}_sd": sd[k], f"{name}_lower": lower[k], f"{name}_upper": upper[k]}
    return row | {"items": n_items, "n": int(weights.sum())}


def _steps(ranks: Ints, items: tuple[str, ...]) -> tuple[Ints, Ints]:
    """The item and the rank of each step that some people pass and some do not."""
    lowest, highest = np.where(ranks < 0, ranks.max(), ranks).min(axis=0), ranks.max(axis=0)
    if constant := [items[j] for j in np.flatnonzero(lowest >= highest)]:
        raise InputError(
            f"Everyone who counts here gave the same answer to {listing(constant)}; leave such "
            "items out."
        )
    steps = np.arange(highest.max() + 1)
    item, step = np.nonzero((steps > lowest[:, None]) & (steps <= highest[:, None]))
    return np.ascontiguousarray(item), step.astype(ranks.dtype)


def _block_tables(
    ranks: Ints, weights: Ints, item: Ints, step: Ints, rng: np.random.Generator
) -> Floats:
    """Deal the people into blocks at random, and count each block's pairs of marks."""
    size, n = len(item) + ranks.shape[1], int(weights.sum())
    n_blocks = min(N_BLOCKS, n, max(_MOST_CELLS // size**2, 20))
    marks = np.hstack([ranks[:, item] >= step, ranks >= 0])
    tables = np.empty((n_blocks, size, size))
    if n <= 10 * len(ranks):
        people = rng.permutation(np.repeat(np.arange(len(ranks)), weights))
        for block, table in enumerate(tables):
            own = marks[people[block::n_blocks]].astype(float)
            np.matmul(own.T, own, out=table)
        return tables
    left = weights.copy()  # few patterns of many people each
    for block, table in enumerate(tables):
        dealt = rng.binomial(left, 1 / (n_blocks - block))
        left -= dealt
        np.matmul(marks.T * dealt.astype(float), marks, out=table)
    return tables


def _errors(blocks: Floats, item: Ints, n_items: int) -> Floats:
    """Standard errors by balanced repeated replication over the blocks, in Fay's form.

    Orthogonal replicates need no luck to span the blocks, and as every weight stays positive,
    none loses a category or a pair.
    """
    n_blocks = len(blocks)
    weights = 1 + _SWING * hadamard(N_REPLICATES)[:, 1 : n_blocks + 1]
    batches = np.array_split(weights, 1 + blocks[0].size * N_REPLICATES // 2**22)
    tables = (np.tensordot(batch, blocks, 1) for batch in batches)
    found = np.vstack([reliabilities(table, item, n_items) for table in tables])
    return found.std(axis=0) / _SWING * np.sqrt(n_blocks / (n_blocks - 1))
