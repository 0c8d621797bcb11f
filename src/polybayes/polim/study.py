"""The paper's simulation study of parameter recovery (section 4)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Seed
from polybayes.errors import InputError, require_count
from polybayes.latent.specification import Specification
from polybayes.parallel import replicate
from polybayes.polim.model import PoLIM
from polybayes.polim.simulation import equal_shares, true_errors
from polybayes.polim.structures import random_structure
from polybayes.results.point import Estimator
from polybayes.results.simulation import simulate
from polybayes.seeds import fixed_seed
from polybayes.study import Study, crossed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FACTORS = ["monotone", "accuracy", "n_respondents"]
ESTIMATORS = {  # whether constrained, the method and the distance
    "EM": (False, "em", "manhattan"),
    "constrained EM": (True, "em", "manhattan"),
    "MD Hamming": (False, "md", "hamming"),
    "MD Manhattan": (False, "md", "manhattan"),
}


@dataclass(frozen=True, eq=False, repr=False)
class PoLIMStudy(Study):
    """What `polim_study` found.

    Attributes
    ----------
    table : DataFrame
        By condition, estimator and ``kind`` of parameter ("state", "underrate", "correct" or
        "overrate"): the mean absolute ``bias`` and the largest, ``max_bias``; and likewise the
        standard errors ``se`` and ``max_se``. ``bias_ratio`` is the root mean square of the biases
        over that of their Monte Carlo errors, which is near 1 for an unbiased estimator.
    parameters : DataFrame
        One row per condition, estimator and parameter: its ``truth``, the ``mean`` estimate, the
        ``bias``, its ``mcse``, the ``se``, and an answer's ``distance`` from the true level.
    seed : int
        Repeats the study.
    """

    parameters: pd.DataFrame

    def plot(self, **condition: float) -> Figure:
        """Recovery in the first condition that matches, as ``plot(monotone=True)`` (Figs. 1, 2).

        Parameters
        ----------
        **condition
            Values of ``monotone``, ``accuracy`` or ``n_respondents``.

        Returns
        -------
        Figure
            A new figure.
        """
        from polybayes.polim.plots import plot_recovery

        for values, rows in self.parameters.groupby(FACTORS, sort=False):
            if condition.items() <= dict(zip(FACTORS, values, strict=True)).items():
                return plot_recovery(rows)
        raise InputError(f"The study has no condition with {condition}.")


def polim_study(
    *,
    monotone: bool | Iterable[bool] = (False, True),
    accuracy: float | Iterable[float] = (0.95, 0.85, 0.75),
    n_respondents: int | Iterable[int] = 2000,
    n_states: int = 1000,
    n_items: int = 10,
    n_levels: int = 4,
    replications: int = 100,
    starts: int | None = 1,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> PoLIMStudy:
    """Run the simulation study of Stefanutti et al. (2020, section 4).

    One random structure with equally likely states serves all conditions. Every data set is
    fitted by both EMs and by minimum discrepancy with both distances.

    The three design factors take one value or several, and all combinations are run. The defaults
    are the paper's, whose supplement adds 5,000 respondents.

    Parameters
    ----------
    monotone : bool or sequence of bool, default (False, True)
        A design factor, as in `simulate_polim`.
    accuracy : float or sequence of float, default (0.95, 0.85, 0.75)
        A design factor, as in `simulate_polim`.
    n_respondents : int or sequence of int, default 2000
        A design factor, as in `simulate_polim`.
    n_states : int, default 1000
        As in `random_structure`.
    n_items : int, default 10
        As in `random_structure`.
    n_levels : int, default 4
        As in `random_structure`.
    replications : int, default 100
        Data sets per condition.
    starts : int or None, default 1
        Starts of EM, as in `PoLIM.fit`. The paper has one.
    seed : int, optional
        The same seed gives the same study on any number of workers.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        Whether to show progress. By default it shows in a terminal or notebook.

    Returns
    -------
    PoLIMStudy
        The bias and the standard error of each estimator.

    See Also
    --------
    simulate_polim : One of the study's data sets.

    References
    ----------
    Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
    independence model to polytomous data. *Psychometrika, 85*, 684-715.

    Examples
    --------
    >>> design = {"monotone": True, "accuracy": 0.85, "n_states": 8, "n_items": 6}
    >>> study = pb.polim_study(**design, n_respondents=300, replications=2, seed=1)
    >>> study.table.index.unique("estimator").tolist()
    ['EM', 'constrained EM', 'MD Hamming', 'MD Manhattan']
    """
    require_count(2, replications=replications)
    require_count(starts=starts)
    conditions, seed = crossed(monotone, accuracy, n_respondents), fixed_seed(seed)
    structure, truth, data = np.random.SeedSequence(seed).spawn(3)
    states = random_structure(n_states, n_items, n_levels, seed=structure)
    model = PoLIM(states, categories=range(n_levels))
    tasks = []
    for is_monotone, least, n in conditions:
        require_count(n_respondents=n)
        errors = true_errors(model, least, is_monotone, np.random.default_rng(truth))
        tasks += [(n, errors)] * replications
    specs = model.spec, model.replace(monotone=True).spec
    runs = replicate(
        partial(_estimates, specs, starts),
        tasks,
        seed=data,
        n_jobs=n_jobs,
        prefer="threads",
        label="Study",
        progress=progress,
    ).results
    labels, pieces = _labels(model), []
    for k, condition in enumerate(conditions):
        own = np.array([run for task, run in runs.items() if task // replications == k])
        true = np.r_[equal_shares(model.spec), tasks[k * replications][1]]
        for name, estimates in zip(ESTIMATORS, own.swapaxes(0, 1), strict=True):
            design = dict(zip(FACTORS, condition, strict=True)) | {"estimator": name}
            mean, se = estimates.mean(axis=0), estimates.std(axis=0, ddof=1)
            found = {"mean": mean, "bias": mean - true, "mcse": se / np.sqrt(len(own)), "se": se}
            pieces.append(pd.DataFrame(design | labels | {"truth": true} | found))
    parameters = pd.concat(pieces, ignore_index=True)
    groups = parameters.groupby([*FACTORS, "estimator", "kind"], sort=False)
    return PoLIMStudy(groups.apply(_summary), seed, parameters)


def _estimates(
    specs: tuple[Specification, Specification],
    starts: int | None,
    task: tuple[int, Floats],
    rng: np.random.Generator,
) -> Floats:
    """Estimator x parameter, for one simulated data set."""
    patterns = simulate(specs[0], task[0], equal_shares(specs[0]), task[1], rng).patterns
    rows = []
    for constrained, method, distance in ESTIMATORS.values():
        estimator = Estimator(method, distance, starts, 1e-5, 10_000)
        best = estimator.run(specs[constrained], patterns, rng, n_jobs=1)[0]
        rows.append(np.r_[best.class_probs, best.item_probs])
    return np.array(rows)


def _labels(model: PoLIM) -> dict[str, object]:
    spec = model.spec
    row, answer = np.nonzero(spec.is_cell)
    offset, n_states = answer - model.row_levels[row], len(spec.classes)
    kinds = np.array(["correct", "overrate", "underrate"])[np.sign(offset)]
    return {
        "parameter": [*spec.classes, *spec.cell_labels],
        "kind": ["state"] * n_states + kinds.tolist(),
        "distance": np.r_[np.full(n_states, np.nan), np.abs(offset)],
    }


def _summary(rows: pd.DataFrame) -> pd.Series:
    bias, se = rows["bias"].abs(), rows["se"]
    with np.errstate(all="ignore"):
        ratio = np.linalg.norm(bias) / np.linalg.norm(rows["mcse"])
    spread = {"se": se.mean(), "max_se": se.max()}
    return pd.Series({"bias": bias.mean(), "max_bias": bias.max(), "bias_ratio": ratio} | spread)
