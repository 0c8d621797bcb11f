"""A questionnaire from its answers to scales, checks and advice."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Seed
from polybayes.bayes_factors.covariances import coefficients
from polybayes.bayes_factors.scalability import BENCHMARK, by_scale, item_table, people_used
from polybayes.bayes_factors.scales import read_named
from polybayes.bayes_factors.settings import Settings
from polybayes.bayes_factors.styles import n_straight
from polybayes.errors import BadArgument, InputError
from polybayes.inputs.codes import Categories
from polybayes.inputs.membership import Scales, require_min_answered, scale_members, sum_scores
from polybayes.inputs.names import Names, find
from polybayes.inputs.responses import Responses
from polybayes.scales.cures import quiet_test, with_curable
from polybayes.scales.dependence import dependence_of
from polybayes.scales.ordering import ItemOrdering, ordering_of
from polybayes.scales.reliability import reliability_of
from polybayes.scales.result import ScaleAnalysis, ScaleSettings
from polybayes.scales.selection import Nearest, Search, Selection, lower_bounds
from polybayes.seeds import fixed_seed

BOUNDS = (0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55)  # at which the selection is repeated
FEWEST_COMPLETE = 30  # people, for a scale's monotonicity to be tested


def analyse_scales(
    responses: Any,
    scales: Scales = None,
    *,
    lower: float = BENCHMARK,
    find_reversals: bool = True,
    items: Names | None = None,
    categories: Categories = None,
    pairwise: bool | None = None,
    method: str = "exact",
    min_group: int = 10,
    threshold: float = 3.0,
    min_answered: float = 0.8,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> ScaleAnalysis:
    """Find a questionnaire's scales, check Mokken's model in each, and advise on every item.

    It runs `select_scales` and reverses the items that need it. An item that was left out joins
    a scale if a merge makes it fit. Each scale is checked with `scalability`,
    `monotonicity`, `local_dependence` and `item_ordering`, and gets the `reliability` of the scores
    that follow the advice.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        The answers to the questionnaire.
    scales : dict or Series, optional
        ``{name: items}``, to check these scales in place of selecting any.
    lower : float, default 0.3
        The least H of an item in a selected scale.
    find_reversals : bool, default True
        False takes every item in the direction that it has.
    items : sequence of str, optional
        The items to analyse, as in `read_responses`.
    categories : sequence or dict, optional
        Their codes from lowest to highest, as in `read_responses`.
    pairwise : bool, optional
        Who counts in the selection, H and reliability, as in `scalability`.
    method : str, default "exact"
        As in `monotonicity`.
    min_group : int, default 10
        As in `monotonicity`.
    threshold : float, default 3.0
        As in `monotonicity`.
    min_answered : float, default 0.8
        The share of a scale's items that a score needs, as in `Responses.scale_scores`.
    seed : int, optional
        Makes the result repeatable.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        Whether to show progress. By default it shows in a terminal or notebook.

    Returns
    -------
    ScaleAnalysis
        The ``scales``, the advice on the ``items``, and each check's result.

    See Also
    --------
    select_scales, scalability, reliability : Single steps of the analysis.

    References
    ----------
    Sijtsma, K., & Molenaar, I. W. (2002). *Introduction to nonparametric item response theory*.
    Sage.

    Tijmstra, J., & Bolsinova, M. (2019). Bayes factors for evaluating latent monotonicity in
    polytomous item response theory models. *Psychometrika*.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1).to_frame()
    >>> responses["item2"] = 2 - responses["item2"]  # as if worded the other way round
    >>> analysis = pb.analyse_scales(responses, seed=1)
    >>> analysis.items.loc["item2", "action"]
    'reverse'
    """
    if len(bounds := lower_bounds(lower)) > 1:
        raise BadArgument("lower", "takes one bound here; the result shows others beside it.")
    require_min_answered(min_answered)
    test = Settings(method, min_group, threshold, seed=fixed_seed(seed))
    settings = ScaleSettings(None if scales is not None else bounds[0], min_answered, test.seed)
    given = scale_members(scales)
    responses = read_named(responses, items, categories, given)
    index, search = pd.Index(responses.items, name="item"), Search.of(responses, pairwise)
    options: dict[str, Any] = {"method": method, "min_group": min_group, "threshold": threshold}
    options |= {"seed": test.seed, "n_jobs": n_jobs, "progress": progress}
    selection = None
    if given:
        chosen = _given(given, responses.items, search, find_reversals)
    else:
        found = {c: search.select(c, find_reversals) for c in sorted({*BOUNDS, *bounds})}
        selection = pd.DataFrame({c: own.scales for c, own in found.items()}, index)
        selection = selection.rename_axis(columns="lower")
        rules = find_reversals, bounds[0], pairwise, options
        chosen = with_curable(responses, found[bounds[0]], search, *rules)
    names = list(given) or [str(k + 1) for k in range(chosen.scales.max())]
    responses = responses.reverse(index[chosen.signs < 0].tolist())
    parts = {name: responses.select(index[chosen.scales == k + 1]) for k, name in enumerate(names)}

    checks = _Checks(parts)
    h = checks.run("Mokken's H", lambda part, _: _scalability(part, pairwise))
    testable = checks.run("Monotonicity", _testable_items)
    dependence = checks.run("Local dependence", dependence_of)
    ordering = checks.run("Item ordering", lambda part, name: ordering_of(part, name, threshold))
    analysis = ScaleAnalysis(
        _placement(index, chosen, names, search.nearest(chosen, find_reversals), h),
        pd.DataFrame(),
        selection,
        quiet_test(responses, scales=testable, **options) if testable else None,
        by_scale(dependence) if dependence else None,
        ItemOrdering.joined(ordering) if ordering else None,
        responses.coding,
        checks.left_out,
        {"respondents": responses.n_answering, "straight": n_straight(responses)},
        settings,
    )
    if not analysis.members:
        return analysis
    advised = analysis.apply_advice(responses)
    checks.parts = {name: advised.select(own) for name, own in analysis.members.items()}
    scales_table = _scales_table(checks, pairwise, settings)
    return replace(analysis, scales=scales_table, left_out=checks.left_out)


class _Checks:
    """Runs a check on every scale, and notes why where a scale does not allow it."""

    def __init__(self, parts: Mapping[str, Responses]) -> None:
        self.parts = parts
        self.left_out: list[list[str]] = []

    def run[R](self, title: str, check: Callable[[Responses, str], R]) -> dict[str, R]:
        found = {}
        for name, part in self.parts.items():
            try:
                found[name] = check(part, name)
            except InputError as error:
                self.left_out.append([title, name, str(error)])
        return found


def _given(
    given: Mapping[str, Names], items: tuple[str, ...], search: Search, find_reversals: bool
) -> Selection:
    scales = np.zeros(len(items), np.int64)
    for k, (name, own) in enumerate(given.items()):
        if len(members := find(own, items, f"The scale '{name}'")) < 2:
            raise InputError(f"The scale '{name}' needs at least two items.")
        scales[np.isin(items, members)] = k + 1
    return Selection(scales, search.directions(scales) if find_reversals else np.ones_like(scales))


def _scalability(part: Responses, pairwise: bool | None) -> pd.DataFrame:
    ranks, weights = people_used(part, pairwise)
    return item_table(part.items, coefficients(ranks, weights), int(weights.sum()))


def _testable_items(part: Responses, _: str) -> list[str]:
    if part.counts[(part.ranks >= 0).all(axis=1)].sum() < FEWEST_COMPLETE:
        raise InputError(
            f"Fewer than {FEWEST_COMPLETE} people answered all of its items, as a rest score needs."
        )
    return list(part.items)


def _placement(
    index: pd.Index,
    chosen: Selection,
    names: list[str],
    nearest: Nearest,
    h: Mapping[str, pd.DataFrame],
) -> pd.DataFrame:
    """Each item's scale, direction and H. One in no scale has those that fit the nearest."""
    labels, outside = np.array(["", *names]), chosen.scales == 0
    columns = {
        "scale": labels[chosen.scales],
        "reversed": np.where(outside, nearest.signs, chosen.signs) < 0,
        "nearest": labels[nearest.scales * outside],
        "H": np.where(outside, nearest.h, np.nan),
    }
    table = pd.DataFrame(columns, index).assign(lower=np.nan, upper=np.nan)
    for own in h.values():
        table.loc[own.index[:-1], ["H", "lower", "upper"]] = own[["H", "lower", "upper"]][:-1]
    return table


def _scales_table(checks: _Checks, pairwise: bool | None, settings: ScaleSettings) -> pd.DataFrame:
    rng = np.random.default_rng(settings.seed)
    h = checks.run("Mokken's H", lambda part, _: _scalability(part, pairwise).iloc[-1])
    found = checks.run("Reliability", lambda p, name: reliability_of(p, name, pairwise, 0.95, rng))
    rows = {}
    for name, part in checks.parts.items():
        own = h.get(name, {})
        rows[name] = {"items": len(part.items), "H": own.get("H", np.nan)}
        rows[name] |= {f"H_{end}": own.get(end, np.nan) for end in ("lower", "upper")}
        scores = sum_scores(part.ranks, part.n_categories, settings.min_answered)
        people = {"answered": part.n_answering, "scored": int(part.counts[scores >= 0].sum())}
        rows[name] |= found.get(name, {}) | people
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("scale")
