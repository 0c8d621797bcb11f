"""Items that the selection left out only because their categories are out of order."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from polybayes.bayes_factors.analysis import monotonicity
from polybayes.bayes_factors.result import MonotonicityTest
from polybayes.errors import FitWarning, InputError
from polybayes.inputs.responses import Responses
from polybayes.scales.selection import Search, Selection

_LEAST_CORRELATION = 0.15  # of a step with a scale's sum, for a merge to be worth trying


def quiet_test(responses: Responses, **options: Any) -> MonotonicityTest:
    """`monotonicity` without its warnings, which a scale analysis gives in its verdict."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        return monotonicity(responses, **options)


def with_curable(
    responses: Responses,
    chosen: Selection,
    search: Search,
    may_reverse: bool,
    lower: float,
    pairwise: bool | None,
    options: dict[str, Any],
) -> Selection:
    """Add each item that a scale would admit after the merge that its test advises."""
    if not chosen.scales.any():
        return chosen
    items = np.array(responses.items, object)
    scales, signs = chosen.scales.copy(), chosen.signs.copy()
    nearest = _best_steps(search, chosen, may_reverse)
    hopeful = (chosen.scales == 0) & (responses.n_categories > 2) & (nearest.scales > 0)
    turned = np.where(hopeful, nearest.signs, chosen.signs) < 0
    for scale in np.unique(nearest.scales[hopeful]):
        inside, outside = chosen.scales == scale, hopeful & (nearest.scales == scale)
        own = inside | outside
        part = responses.reverse(items[own & turned].tolist()).select(items[own].tolist())
        with suppress(InputError):  # nobody has a rest score
            cured = np.isin(items, _cured(part, items[inside].tolist(), lower, pairwise, options))
            scales[cured], signs[cured] = scale, nearest.signs[cured]
    return Selection(scales, signs)


def _best_steps(search: Search, chosen: Selection, may_reverse: bool) -> Selection:
    """The scale and direction in which some step of each item correlates best with the sum.

    The item's own H is no guide, as steps that are out of order cancel the others.
    """
    pairs = search.pairs
    members = chosen.signs * (chosen.scales == np.arange(1, chosen.scales.max() + 1)[:, None])
    variances = pairs.variance.max(axis=1)
    of_sums = (members @ pairs.covariance * members).sum(axis=1) + np.abs(members) @ variances
    of_steps = (pairs.popularity * (1 - pairs.popularity)).max(axis=2)
    spread = np.sqrt(np.maximum(of_steps[..., None] * of_sums, 1e-13))
    correlation = pairs.step_covariance @ members.T / spread  # item x step x scale
    best = [correlation.max(axis=1), -correlation.min(axis=1)]
    both = np.hstack(best if may_reverse else best[:1])
    turned, scale = np.divmod(both.argmax(axis=1), len(members))
    return Selection((scale + 1) * (both.max(axis=1) >= _LEAST_CORRELATION), 1 - 2 * turned)


def _cured(
    part: Responses,
    members: list[str],
    lower: float,
    pairwise: bool | None,
    options: dict[str, Any],
) -> list[str]:
    others = [item for item in part.items if item not in members]
    test = quiet_test(part, items=others, score_items=members, **options)
    if not (to_merge := list(test.changes.merge)):
        return []
    merged = test.apply_advice(part).select(members + to_merge)
    admitted = Search.of(merged, pairwise).admits(np.isin(merged.items, members), lower)
    return [item for item, fits in zip(merged.items, admitted, strict=True) if fits]
