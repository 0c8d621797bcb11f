"""The paper's simulation study (section 5)."""

from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Ints, Seed
from polybayes.bayes_factors import findings
from polybayes.bayes_factors.evidence import evaluate
from polybayes.bayes_factors.hypotheses import FORMS
from polybayes.bayes_factors.manifest import rest_score_tables
from polybayes.bayes_factors.scalability import scalability
from polybayes.bayes_factors.score_groups import cases
from polybayes.bayes_factors.settings import Settings
from polybayes.bayes_factors.simulation import FOCAL_ITEMS, focal_item, other_items
from polybayes.errors import InputError, require_choice, whole_number
from polybayes.inputs.names import default_names
from polybayes.inputs.responses import Responses
from polybayes.parallel import replicate
from polybayes.seeds import fixed_seed
from polybayes.study import Study, crossed


class Condition(NamedTuple):
    """One cell of the design."""

    focal: str
    n_categories: int
    slope: float
    n_items: int
    n_respondents: int
    shift: float


def simulate_monotonicity(
    focal: str = "monotone",
    *,
    n_respondents: int = 1000,
    n_items: int = 10,
    n_categories: int = 5,
    slope: float = 1.5,
    shift: float = 0.0,
    seed: Seed = None,
) -> Responses:
    """Simulate one data set of the paper's study: the item ``"focal"``, then ``n_items`` others.

    Parameters
    ----------
    focal : {"monotone", "unfolding", "switched"}, default "monotone"
        The kind of item under test, as in `monotonicity_study`.
    n_respondents : int, default 1000
        The size of the sample.
    n_items : int, default 10
        The number of other items.
    n_categories : int, default 5
        The number of categories of every item.
    slope : float, default 1.5
        The GPCM slope of the other items.
    shift : float, default 0.0
        Added to the focal item's thresholds, to make it skewed.
    seed : int, optional
        Makes the result repeatable.

    Returns
    -------
    Responses
        Simulated answers, coded from 0.

    See Also
    --------
    monotonicity_study : Test many such data sets.

    References
    ----------
    Tijmstra, J., & Bolsinova, M. (2019). Bayes factors for evaluating latent monotonicity in
    polytomous item response theory models. *Psychometrika*.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1)
    >>> responses.items
    ('focal', 'item1', 'item2', 'item3', 'item4')
    """
    _check(Condition(focal, n_categories, slope, n_items, n_respondents, shift))
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal(n_respondents)
    others = other_items(theta, n_items, n_categories, slope, rng)
    ranks = np.column_stack([focal_item(focal, theta, n_categories, shift, rng), others])
    names = ["focal", *default_names(n_items)]
    return Responses.from_ranks(ranks, dict.fromkeys(names, range(n_categories)))


def monotonicity_study(
    *,
    focal: str | Iterable[str] = FOCAL_ITEMS,
    n_categories: int | Iterable[int] = (3, 5),
    slope: float | Iterable[float] = (0.75, 1.5),
    n_items: int | Iterable[int] = (5, 10, 20),
    n_respondents: int | Iterable[int] = (200, 500, 1000),
    shift: float | Iterable[float] = 0.0,
    replications: int = 100,
    method: str = "auto",
    min_group: int = 10,
    threshold: float = 3.0,
    precision: float = 0.1,
    chains: int = 4,
    draws: int = 500,
    max_iterations: int = 32_000,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> Study:
    """Run the simulation study of Tijmstra and Bolsinova (2019, section 5).

    Every design factor takes one value or several, and all combinations are run, each on data of
    its own. The default factors are the paper's; ``min_group=0`` gives its procedure too.

    Parameters
    ----------
    focal : str or sequence of str, default ("monotone", "unfolding", "switched")
        The item under test: "monotone" (GPCM, Eq. 32), "unfolding", or "switched", whose top two
        categories are exchanged.
    n_categories : int or sequence of int, default (3, 5)
        Categories of every item: the paper's m + 1.
    slope : float or sequence of float, default (0.75, 1.5)
        The GPCM slope of the other items, which sets the quality of the manifest score.
    n_items : int or sequence of int, default (5, 10, 20)
        Items in the manifest score: the paper's R.
    n_respondents : int or sequence of int, default (200, 500, 1000)
        The sample size. Abilities are standard normal.
    shift : float or sequence of float, default 0.0
        Added to the focal item's thresholds, to make it skewed. The paper has none.
    replications : int, default 100
        Data sets for each combination.
    method : str, default "auto"
        As in `monotonicity`. "exact" is about a hundred times quicker, and leaves out the
        item-level cumulative and adjacent tests.
    min_group : int, default 10
        As in `monotonicity`.
    threshold : float, default 3.0
        As in `monotonicity`.
    precision : float, default 0.1
        As in `monotonicity`.
    chains : int, default 4
        As in `monotonicity`.
    draws : int, default 500
        As in `monotonicity`.
    max_iterations : int, default 32000
        As in `monotonicity`.
    seed : int, optional
        The same seed gives the same table on any number of workers.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        Whether to show progress. By default it shows in a terminal or notebook.

    Returns
    -------
    Study
        Its table is by the factors, ``level`` and ``form``. ``level`` is "item", "category" (the
        steps combined by the paper's rule) or "H" (the focal item's 95% interval against 0.3).
        ``violated`` and ``supported`` are shares of the ``replications`` that finished.

    See Also
    --------
    simulate_monotonicity : One of the study's data sets.

    References
    ----------
    Tijmstra, J., & Bolsinova, M. (2019). Bayes factors for evaluating latent monotonicity in
    polytomous item response theory models. *Psychometrika*.

    Examples
    --------
    >>> design = {"n_categories": 3, "slope": 1.5, "n_items": 5, "n_respondents": 500}
    >>> study = pb.monotonicity_study(**design, replications=2, method="exact", seed=1, n_jobs=1)
    >>> study.table.columns.tolist()
    ['violated', 'supported', 'replications']
    """
    settings = Settings(
        method, min_group, threshold, precision, chains, draws, max_iterations, fixed_seed(seed)
    )
    factors = [focal, n_categories, slope, n_items, n_respondents, shift]
    conditions = [Condition(*cell) for cell in crossed(*factors)]
    for condition in conditions:
        _check(condition)
    repeats = whole_number("replications", replications, 1)
    tasks = [condition for condition in conditions for _ in range(repeats)]
    done = replicate(
        partial(_replication, settings), tasks, seed=settings.seed, n_jobs=n_jobs, progress=progress
    )
    keys = [*Condition._fields, "level", "form"]
    runs = pd.DataFrame(
        [(*tasks[k], *outcome) for k, outcomes in done.results.items() for outcome in outcomes],
        columns=[*keys, "verdict"],
    )
    conditions = runs.assign(
        violated=runs.verdict == findings.VIOLATED, supported=runs.verdict == findings.SUPPORTED
    ).groupby(keys, sort=False)
    shares = conditions[["violated", "supported"]].mean()
    return Study(shares.assign(replications=conditions.size()), settings.seed)


def _check(condition: Condition) -> None:
    require_choice("focal", condition.focal, FOCAL_ITEMS)
    if whole_number("n_categories", condition.n_categories, 2) > 100:
        raise InputError(f"n_categories may be at most 100, not {condition.n_categories}.")
    whole_number("n_items", condition.n_items, 1)
    whole_number("n_respondents", condition.n_respondents, 2)
    for name, value in [("slope", condition.slope), ("shift", condition.shift)]:
        if not isinstance(value, Real) or not np.isfinite(value):
            raise InputError(f"{name} must be a number, not {value!r}.")


def _replication(
    settings: Settings, condition: Condition, rng: np.random.Generator
) -> list[tuple[str, str, str]]:
    """The level, form and verdict of each measure on one data set."""
    responses = simulate_monotonicity(**condition._asdict(), seed=rng)
    in_score = np.arange(len(responses.items)) > 0
    counts = rest_score_tables(responses, in_score, "")[0].counts
    return [*_bayes_verdicts(counts, settings, rng), ("H", "", _h_verdict(responses))]


def _bayes_verdicts(
    counts: Ints, settings: Settings, rng: np.random.Generator
) -> list[tuple[str, str, str]]:
    whole, steps = [], {form: list[str]() for form in FORMS}
    for case in cases(counts, settings.min_group, settings.method):
        evidence = evaluate(case.hypothesis, settings, rng)
        verdict = findings.judge(evidence.ln_bf, evidence.method, settings.threshold)
        if case.step:
            steps[case.form].append(verdict)
        else:
            whole.append(("item", case.form, verdict))
    return whole + [("category", form, findings.combine(steps[form])) for form in FORMS]


def _h_verdict(responses: Responses) -> str:
    varies = np.ptp(responses.ranks, axis=0) > 0
    if not varies[0] or varies.sum() < 2:
        return findings.INCONCLUSIVE
    items = [item for item, kept in zip(responses.items, varies, strict=True) if kept]
    side = scalability(responses, items=items).verdict.iloc[0]
    return {"above": findings.SUPPORTED, "below": findings.VIOLATED}.get(side, side)
