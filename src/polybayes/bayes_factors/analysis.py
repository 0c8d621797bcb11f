"""The monotonicity test, from responses or from one item's table of counts."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from polybayes.arrays import Seed
from polybayes.bayes_factors.diagnosis import Diagnosis, Examiner, with_settled_directions
from polybayes.bayes_factors.evidence import Evidence, evaluate
from polybayes.bayes_factors.exact import MOST_RESPONDENTS
from polybayes.bayes_factors.hypotheses import Hypothesis
from polybayes.bayes_factors.manifest import ManifestTable, given_table
from polybayes.bayes_factors.result import GIVEN, MonotonicityTest
from polybayes.bayes_factors.scales import manifest_tables
from polybayes.bayes_factors.score_groups import cases
from polybayes.bayes_factors.settings import Settings
from polybayes.errors import FitWarning, InputError
from polybayes.inputs.codes import Categories
from polybayes.inputs.membership import Scales
from polybayes.inputs.names import Names
from polybayes.parallel import n_threads, replicate
from polybayes.seeds import fixed_seed

MOST_SCORE_GROUPS = 100


def monotonicity(
    responses: Any,
    *,
    items: Names | None = None,
    categories: Categories = None,
    scales: Scales = None,
    score_items: Names | None = None,
    score: Any = None,
    method: str = "gibbs",
    min_group: int = 10,
    threshold: float = 3.0,
    precision: float = 0.1,
    chains: int = 4,
    draws: int = 500,
    max_iterations: int = 32_000,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> MonotonicityTest:
    r"""Weigh the evidence that each item's categories are ordered (Tijmstra & Bolsinova, 2019).

    For the cumulative probabilities, the continuation ratios and the adjacent-category ratios,
    the hypothesis that they rise with a manifest score (Eq. 10, 12, 14) is set against its
    complement, for each step between two categories and for the item as a whole (Eq. 17):

    $$
    \mathrm{BF} = \frac{\text{fit}}{1 - \text{fit}} \cdot
    \frac{1 - \text{complexity}}{\text{complexity}}
    $$

    Fit and complexity are the hypothesis' posterior and prior probability, under a flat Dirichlet
    prior in each score group.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        The answers, with all items scored in one direction.
    items : sequence of str, optional
        The items to test; all by default.
    categories : sequence or dict, optional
        Their codes from lowest to highest, as in `read_responses`.
    scales : dict or Series, optional
        ``{name: items}``, or the result of `select_scales`. Each scale has its own manifest
        score; other items are left out.
    score_items : sequence of str, optional
        The items that form the manifest score; by default, those tested. Each is split at the
        cut nearest to 50/50, and the item under test is left out of its own score. A test uses
        the people who answered the item and every item of its score. With ``scales``, a scale
        uses those of its own items that are named here.
    score : array or dict, optional
        A manifest score of your own: one number for each row, NaN where there is none, or a dict
        of these by scale. It must not depend on the items under test.
    method : {"gibbs", "exact", "auto"}, default "gibbs"
        ``"gibbs"`` samples every Bayes factor. ``"exact"`` computes those that need no sampling:
        all steps, and the item-level continuation ratios. ``"auto"`` computes these and samples
        the rest.
    min_group : int, default 10
        Neighbouring score groups are merged until each has this many people in the ratio's
        denominator, and there are no more groups than cases of its rarer outcome. 0 is the
        paper's table, with empty groups and unused categories kept; it often flags good items
        that are skewed.
    threshold : float, default 3.0
        The size of ln BF from which evidence counts as strong.
    precision : float, default 0.1
        Sampling goes on until the Monte Carlo error is at most ``precision`` x max(1, abs(ln BF) /
        5), R-hat at most 1.01 and the effective sample size at least 400.
    chains : int, default 4
        The number of chains for each Bayes factor.
    draws : int, default 500
        The length of each chain's trace. In a longer run each draw is the mean of several
        iterations.
    max_iterations : int, default 32000
        The longest run for each chain. An estimate that still misses its target is replaced by
        the exact value, or else by a bound; the table's ``method`` column says which.
    seed : int, optional
        The same seed gives the same result on any number of threads.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        Whether to show progress. By default it shows in a terminal or notebook.

    Returns
    -------
    MonotonicityTest
        The ``table`` of Bayes factors, and each item's ``verdicts``.

    See Also
    --------
    monotonicity_from_counts : The test of one item's table.

    analyse_scales : This test, within a whole Mokken analysis.

    References
    ----------
    Tijmstra, J., & Bolsinova, M. (2019). Bayes factors for evaluating latent monotonicity in
    polytomous item response theory models. *Psychometrika*.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity("switched", n_items=5, n_categories=3, seed=1)
    >>> test = pb.monotonicity(responses, method="exact")
    >>> test.verdicts.loc["focal", "verdict"]
    'violated'
    """
    settings = Settings(
        method, min_group, threshold, precision, chains, draws, max_iterations, fixed_seed(seed)
    )
    responses, parts = manifest_tables(responses, items, categories, scales, score_items, score)
    if score is None:
        parts = {name: with_settled_directions(part) for name, part in parts.items()}
    tables = [t for part in parts.values() for t in part.tables if t.item in part.tested]
    diagnose = partial(
        Examiner.of_scales, scales=parts, responses=responses, rest_score=score is None
    )
    source = "rest score" if score is None else "supplied score"
    return _test(tables, diagnose, source, settings, n_jobs, progress)


def monotonicity_from_counts(
    table: Any,
    *,
    item: str = "item",
    method: str = "gibbs",
    min_group: int = 10,
    threshold: float = 3.0,
    precision: float = 0.1,
    chains: int = 4,
    draws: int = 500,
    max_iterations: int = 32_000,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> MonotonicityTest:
    """Test one item from its counts, as `monotonicity` does from responses.

    Parameters
    ----------
    table : DataFrame or array
        Counts, categories x manifest scores, both from lowest to highest. A DataFrame's index
        gives the categories' codes.
    item : str, default "item"
        The item's name in the result.
    method : str, default "gibbs"
        As in `monotonicity`.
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
        Makes the result repeatable.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        Whether to show progress. By default it shows in a terminal or notebook.

    Returns
    -------
    MonotonicityTest
        Of that one item.

    See Also
    --------
    monotonicity : The test of every item, from responses.

    References
    ----------
    Tijmstra, J., & Bolsinova, M. (2019). Bayes factors for evaluating latent monotonicity in
    polytomous item response theory models. *Psychometrika*.

    Examples
    --------
    >>> counts = [[60, 30, 10], [30, 40, 30], [10, 30, 60]]
    >>> test = pb.monotonicity_from_counts(counts, method="exact")
    >>> test.verdicts.loc["item", "cumulative"]
    'supported'
    """
    settings = Settings(
        method, min_group, threshold, precision, chains, draws, max_iterations, fixed_seed(seed)
    )
    tables = [given_table(table, str(item))]
    diagnose = partial(Examiner.of_tables, tables=tables)
    return _test(tables, diagnose, GIVEN, settings, n_jobs, progress)


def _test(
    tables: Sequence[ManifestTable],
    diagnose: Callable[[Examiner], Diagnosis],
    source: str,
    settings: Settings,
    n_jobs: int,
    progress: bool | None,
) -> MonotonicityTest:
    exact = settings.method == "exact"
    people = max(table.counts.sum() + table.counts.size for table in tables)
    if exact and people > MOST_RESPONDENTS:
        raise InputError(
            f"`method='exact'` takes up to {MOST_RESPONDENTS:,} people; use `method='gibbs'`, "
            "whose cost does not depend on their number."
        )
    rows = [
        (table, case)
        for table in tables
        for case in cases(table.counts, settings.min_group, settings.method)
    ]
    # Some hypotheses coincide, such as the first cumulative step and the first continuation ratio.
    distinct = list(dict.fromkeys(case.hypothesis for _, case in rows))
    if not exact:
        _require_samplable(distinct)
        import_module("arviz_stats.base")  # once, before threads race to do it
    distinct.sort(
        key=lambda h: -h.n_steps * h.n_score_groups
    )  # long tasks first keep all cores busy
    if exact and people < 20_000:  # quicker than starting threads
        n_jobs, progress = 1, False
    done = replicate(
        partial(_evaluate, settings),
        distinct,
        seed=settings.seed,
        n_jobs=n_threads(n_jobs),
        prefer="threads",
        label="Bayes factors",
        progress=progress,
    )
    if done.failures:
        raise RuntimeError(f"A Bayes factor failed with {next(iter(done.failures.values()))}")
    found = {hypothesis: done.results[k] for k, hypothesis in enumerate(distinct)}
    evidence = [(table, case, found[case.hypothesis]) for table, case in rows]
    test = MonotonicityTest.of(evidence, diagnose(Examiner(settings, found)), source, settings)
    for caution in test.cautions:
        warnings.warn(caution, FitWarning, stacklevel=3)
    return test


def _evaluate(settings: Settings, hypothesis: Hypothesis, rng: np.random.Generator) -> Evidence:
    return evaluate(hypothesis, settings, rng)


def _require_samplable(hypotheses: Sequence[Hypothesis]) -> None:
    n_score_groups = max((h.n_score_groups for h in hypotheses if h.n_steps > 1), default=0)
    if n_score_groups > MOST_SCORE_GROUPS:
        raise InputError(
            f"Item-level sampling takes up to {MOST_SCORE_GROUPS} score groups, not "
            f"{n_score_groups}; keep the default `min_group`, or use `method='exact'`."
        )
