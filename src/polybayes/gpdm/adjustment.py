"""Sequential adjustment of the Q-matrix, by the largest drop in sr (Chen, 2017)."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Seed
from polybayes.display import Described
from polybayes.errors import InputError, require_count
from polybayes.gpdm.design import Design
from polybayes.gpdm.nesting import carry_over
from polybayes.inference.ascent import Solution
from polybayes.inputs.names import Names, find
from polybayes.parallel import replicate
from polybayes.results.checks.correlations import Observed, observed_correlations
from polybayes.results.checks.residuals import Residuals, residuals, residuals_of
from polybayes.results.point import PointFit

type Change = tuple[str, frozenset[str]]  # an item, and the attributes that it would need

_EXHAUSTIVE = 5  # with more attributes, a step changes at most two entries of a q-vector
_WORTH = 6.0  # the least gain in BIC that is strong evidence (Kass & Raftery, 1995)
_CANDIDATES = ["step", "item", "attributes", "sr", "max_z", "loglik", "bic"]
_SUGGESTIONS = ["item", "current", "suggested", "sr_before", "sr_after", "item_sr_before"]
_SUGGESTIONS += ["item_sr_after", "max_z_after", "rejected_after", "loglik_gain", "bic_gain"]


@dataclass(frozen=True, eq=False, repr=False)
class QMatrixAdjustment(Described):
    """Suggested changes to a Q-matrix, for a content expert to judge.

    Attributes
    ----------
    suggestions : DataFrame
        By step, each on top of the earlier ones: the ``item``, its ``current`` and ``suggested``
        attributes, the test's and the item's sr before and after, the residual test after it,
        and the gains in log-likelihood and BIC.
    candidates : DataFrame
        Every q-vector that was fitted, with its ``sr``, ``max_z``, ``loglik`` and ``bic``.
    q_matrix : DataFrame
        A copy of the Q-matrix with all the suggestions made.
    residuals : Residuals
        What is left with that Q-matrix.
    """

    suggestions: pd.DataFrame
    candidates: pd.DataFrame
    q_matrix: pd.DataFrame
    residuals: Residuals

    def description(self) -> dict[str, str]:
        """Each suggestion, and the fit after them all."""
        lines = {
            f"Step {step}": f"item '{s['item']}' from {s['current']} to {s['suggested']} (sr "
            f"{s['sr_before']:.3f} to {s['sr_after']:.3f}, BIC better by {s['bic_gain']:.1f})"
            for step, s in self.suggestions.iterrows()
        }
        nothing = f"none; of {len(self.candidates)} q-vectors, none lowers both sr and BIC"
        return (lines or {"Suggestions": nothing}) | {"Fit": self.residuals.verdict}


class _Trial(NamedTuple):
    model: Design
    solution: Solution
    residuals: Residuals
    bic: float


def adjust_q_matrix(
    fit: PointFit[Design],
    items: Names | None,
    suspects: int,
    max_changes: int,
    seed: Seed,
    n_jobs: int,
    progress: bool | None,
) -> QMatrixAdjustment:
    """See `GPDMEstimate.adjust_q_matrix`."""
    if fit.model.sequential or len(fit.model.levels) < len(fit.model.attributes):
        raise InputError("A Q-matrix with steps or levels cannot be adjusted; see `item_fit`.")
    require_count(suspects=suspects, max_changes=max_changes)
    fit.responses.require_unweighted("The adjustment of the Q-matrix")
    model, rng = fit.model, np.random.default_rng(fit.seed if seed is None else seed)
    allowed = model.items if items is None else find(items, model.items, "`items`")
    observed = observed_correlations(fit.responses.patterns)
    bic = fit.bic(fit.best.loglik, fit.spec.n_parameters)
    now = _Trial(model, fit.best, residuals(fit, 0.05), bic)
    suggestions, candidates = [], []
    for step in range(1, max_changes + 1):
        worst = now.residuals.items.loc[allowed, "sr"].dropna().nlargest(suspects).index
        changes = [(item, new) for item in worst for new in _q_vectors(now.model.q_matrix, item)]
        runs = replicate(
            partial(_try, fit, observed, now),
            changes,
            seed=rng,
            n_jobs=n_jobs,
            prefer="threads",
            label=f"Q-matrix, step {step}",
            progress=progress,
        )
        trials = {changes[i]: trial for i, trial in runs.results.items()}
        candidates += [_candidate(step, item, trial) for (item, _), trial in trials.items()]
        if not (choice := _choose(trials, now)):
            break
        suggestions.append(_suggestion(choice[0], now, trials[choice]))
        now = trials[choice]
    steps = pd.RangeIndex(1, len(suggestions) + 1, name="step")
    return QMatrixAdjustment(
        pd.DataFrame(suggestions, steps, _SUGGESTIONS),
        pd.DataFrame(candidates, columns=_CANDIDATES).sort_values(
            ["step", "sr"], ignore_index=True
        ),
        now.model.q_matrix.copy(),
        now.residuals,
    )


def _q_vectors(q_matrix: pd.DataFrame, item: str) -> list[frozenset[str]]:
    """The other sets of attributes that the item could need, leaving no attribute unused."""
    names, needs = list(q_matrix.columns), q_matrix.loc[item] == 1
    current = frozenset(q_matrix.columns[needs])
    only_here = frozenset(q_matrix.columns[needs & (q_matrix.sum() == 1)])
    sizes = range(1, (len(names) if len(names) <= _EXHAUSTIVE else 2) + 1)
    vectors = (current ^ set(flips) for size in sizes for flips in combinations(names, size))
    return [vector for vector in vectors if vector and vector >= only_here]


def _try(
    fit: PointFit[Design],
    observed: Observed,
    now: _Trial,
    change: Change,
    rng: np.random.Generator,
) -> _Trial:
    q_matrix = now.model.q_matrix.copy()
    q_matrix.loc[change[0]] = q_matrix.columns.isin(change[1]).astype(int)
    # EM uses no prior, and an item's own prior would not fit its new table.
    model = now.model.replace(q_matrix=q_matrix, prior=None)
    warm = carry_over(now.model, now.solution.class_probs, now.solution.item_probs, model)
    end = fit.estimator.run(model.spec, fit.patterns, rng, warm=warm)[0]
    draws = end.class_probs[None], end.item_probs[None]
    bic = fit.bic(end.loglik, model.spec.n_parameters)
    return _Trial(model, end, residuals_of(model.spec, observed, *draws, now.residuals.alpha), bic)


def _choose(trials: dict[Change, _Trial], now: _Trial) -> Change | None:
    """The largest drop in sr, less any attribute that BIC finds idle.

    An attribute too many hardly moves sr, so sr alone would pick among such q-vectors by chance.
    """
    better = [
        change
        for change, trial in trials.items()
        if trial.residuals.sr < now.residuals.sr and trial.bic < now.bic - _WORTH
    ]
    if not better:
        return None
    item, widest = min(better, key=lambda change: trials[change].residuals.sr)
    within = [change for change in better if change[0] == item and change[1] <= widest]
    return min(within, key=lambda change: trials[change].bic)


def _needs(trial: _Trial, item: str) -> str:
    q_matrix = trial.model.q_matrix
    return " + ".join(q_matrix.columns[q_matrix.loc[item] == 1])


def _candidate(step: int, item: str, trial: _Trial) -> tuple[object, ...]:
    fit = trial.residuals.sr, trial.residuals.max_z, trial.solution.loglik, trial.bic
    return step, item, _needs(trial, item), *fit


def _suggestion(item: str, before: _Trial, after: _Trial) -> tuple[object, ...]:
    return (
        *(item, _needs(before, item), _needs(after, item)),
        *(before.residuals.sr, after.residuals.sr),
        *(before.residuals.items.at[item, "sr"], after.residuals.items.at[item, "sr"]),
        *(after.residuals.max_z, after.residuals.rejected),
        *(after.solution.loglik - before.solution.loglik, before.bic - after.bic),
    )
