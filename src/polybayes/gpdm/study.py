"""The paper's simulation study: what dichotomising the items costs."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from polybayes.arrays import Seed
from polybayes.errors import require_count
from polybayes.gpdm.agreement import likeliest_profiles
from polybayes.gpdm.design import Design
from polybayes.gpdm.groups import item_groups
from polybayes.gpdm.model import GPDM
from polybayes.gpdm.simulation import check_design, simulate_gpdm
from polybayes.inputs.responses import Responses
from polybayes.parallel import replicate
from polybayes.results.point import Estimator, PointFit
from polybayes.seeds import fixed_seed
from polybayes.study import Study, crossed

_KEYS = ["n_items", "n_respondents", "model"]


def gpdm_study(
    *,
    n_items: int | Iterable[int] = (20, 40),
    n_respondents: int | Iterable[int] = (500, 1000),
    correlation: float = 0.5,
    replications: int = 100,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> Study:
    """Run the simulation study of Chen and de la Torre (2018).

    Each data set from `simulate_gpdm` is fitted by EM twice: by the saturated GPDM, and by G-DINA
    after scoring only the top category as right.

    Parameters
    ----------
    n_items : int or sequence of int, default (20, 40)
        The lengths of the test. The defaults are the paper's.
    n_respondents : int or sequence of int, default (500, 1000)
        The sizes of the sample, each with every length. The defaults are the paper's.
    correlation : float, default 0.5
        As in `simulate_gpdm`.
    replications : int, default 100
        Data sets for each combination. The paper has 500.
    seed : int, optional
        The same seed gives the same table on any number of workers.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        Whether to show progress. By default it shows in a terminal or notebook.

    Returns
    -------
    Study
        Its table is by ``n_items``, ``n_respondents`` and ``model``. ``attribute_accuracy`` and
        ``profile_accuracy`` are the mean shares that the likeliest profile gets right, with
        ``attribute_sd`` and ``profile_sd`` over the ``replications`` (the paper's Table 2).
        ``bias_none`` and ``rmse_none`` are of the probabilities of the categories above the lowest
        with none of an item's attributes, and ``bias_all`` and ``rmse_all`` with all (Table 3).

    See Also
    --------
    simulate_gpdm : One of the study's data sets.

    References
    ----------
    Chen, J., & de la Torre, J. (2018). Introducing the general polytomous diagnosis modeling
    framework. *Frontiers in Psychology, 9*, 1474.

    Examples
    --------
    >>> study = pb.gpdm_study(n_items=20, n_respondents=500, replications=1, seed=1, n_jobs=1)
    >>> study.table.loc[(20, 500), "profile_accuracy"].idxmax()
    'GPDM'
    """
    require_count(replications=replications)
    conditions, seed = crossed(n_items, n_respondents), fixed_seed(seed)
    for length, n in conditions:
        check_design(n, length, correlation)
    tasks = [condition for condition in conditions for _ in range(replications)]
    done = replicate(
        partial(_replication, correlation), tasks, seed=seed, n_jobs=n_jobs, progress=progress
    )
    runs = pd.DataFrame([row for rows in done.results.values() for row in rows])
    table = runs.groupby(_KEYS, sort=False).agg(
        attribute_accuracy=("attribute", "mean"),
        attribute_sd=("attribute", "std"),
        profile_accuracy=("profile", "mean"),
        profile_sd=("profile", "std"),
        bias_none=("error_none", "mean"),
        rmse_none=("square_none", "mean"),
        bias_all=("error_all", "mean"),
        rmse_all=("square_all", "mean"),
        replications=("profile", "size"),
    )
    table[["rmse_none", "rmse_all"]] **= 0.5
    return Study(table, seed)


def _replication(
    correlation: float, condition: tuple[int, int], rng: np.random.Generator
) -> list[dict[str, object]]:
    q_matrix, responses = simulate_gpdm(*condition[::-1], correlation=correlation, seed=rng)
    rows, cells = [], responses.item_probs.to_numpy()
    scorings = {
        "GPDM": (responses, cells),
        "G-DINA": (responses.dichotomize(), (cells.reshape(-1, 3) @ [[1, 0], [1, 0], [0, 1]])),
    }
    for name, (scored, truth) in scorings.items():
        fit = _fit(q_matrix, scored, rng)
        profiles = fit.model.profiles.to_numpy()[responses.classes.cat.codes]
        right = likeliest_profiles(fit, fit.model.attributes) == profiles
        row = dict(zip(_KEYS, [*condition, name], strict=True))
        row |= {"attribute": right.mean(), "profile": right.all(axis=1).mean()}
        misses = (fit.best.item_probs - truth.ravel())[None]
        ends = np.hstack([item.table(misses)[0, [0, -1], 1:] for item in item_groups(fit.model)])
        for end, errors in zip(["none", "all"], ends, strict=True):
            row |= {f"error_{end}": errors.mean(), f"square_{end}": (errors**2).mean()}
        rows.append(row)
    return rows


def _fit(
    q_matrix: pd.DataFrame, responses: Responses, rng: np.random.Generator
) -> PointFit[Design]:
    """`GPDM.fit` without its warnings, which would repeat for every data set."""
    model = GPDM(q_matrix, categories=responses.categories)
    estimator = Estimator("em", "manhattan", None, 1e-5, 10_000)
    best = estimator.run(model.spec, responses.patterns, rng, n_jobs=1)[0]
    return PointFit(model, responses, None, estimator, best, np.array([best.loglik]))
