"""Whether the responses can determine a model's parameters.

The Jacobian of the pattern probabilities has the rank of the information matrix. That rank is
the same at almost every parameter value, so one random point with well separated groups shows
what no amount of data could determine. The information at the fit shows what these data do not.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints, Seed
from polybayes.display import Described
from polybayes.errors import listing, require_count
from polybayes.inference.ascent import SAME_VALUE
from polybayes.inference.conditional_em import maxima
from polybayes.inputs.responses import Patterns
from polybayes.kernels.restrictions import ADDITIVE, STEPS, Part, fill_table
from polybayes.latent.simulation import draw_answers
from polybayes.latent.specification import Specification
from polybayes.measurement.layout import Layout
from polybayes.measurement.steps import fill_from_steps
from polybayes.results.fit import Fit
from polybayes.results.information import EMPTY, MOST_PARAMETERS, Information, information
from polybayes.results.point import PointFit
from polybayes.results.posteriors import posteriors_at

PRINTED, ASKED = 600, 2500  # the most parameters checked for printing, and by default on request
_AGREEMENT = 1e-3  # the paper's limit on the sd between starts


@dataclass(frozen=True, eq=False, repr=False)
class Identifiability(Described):
    """Whether a fit is locally identified.

    Attributes
    ----------
    identified : bool or None
        None if the model was too large to check.
    verdict : str
        The finding in a sentence.
    n_parameters : int
        Free parameters, counting also the classes that no item tells apart.
    rank : int or None
        How many combinations of them are determined.
    cause : {"structure", "data"} or None
        Whether no sample could identify the model, or only this one does not.
    involved : list of str
        The undetermined probabilities: classes by name, and cells as "item | group | category".
    complete : bool
        Whether nothing was left unchecked for its size.
    """

    identified: bool | None
    verdict: str
    n_parameters: int
    rank: int | None = None
    cause: str | None = None
    involved: list[str] = field(default_factory=list)
    complete: bool = True

    def description(self) -> dict[str, str]:
        """The finding, line by line."""
        lines = {"Identifiability": self.verdict}
        if self.rank is not None:
            lines["Rank"] = f"{self.rank:,} of {self.n_parameters:,}"
        return lines | ({"Involved": listing(self.involved, 12)} if self.involved else {})


def identifiability(fit: Fit[Any], most: int) -> Identifiability:
    """See `Result.identifiability`. An earlier check stands, unless this one can go further."""
    require_count(max_parameters=most)
    earlier = fit.known.get("identifiability")
    if earlier is None or (not earlier["complete"] and fit.known.get("limit", PRINTED) < most):
        fit.known |= {"identifiability": vars(_check(fit, most)), "limit": most}
    return Identifiability(**fit.known["identifiability"])


def _check(fit: Fit[Any], most: int) -> Identifiability:
    # A background adds only to what the answers show, so the model is judged without it.
    spec, most = fit.spec.common, min(most, MOST_PARAMETERS)
    n, involved = spec.n_parameters + spec.population.n_unseen_parameters, _unseen(spec)

    def failure(rank: int | None, cause: str, reason: str) -> Identifiability:
        names, complete = _names(spec)[involved].tolist(), rank is not None
        verdict = f"Not identified{reason}{_concerning(spec, involved)}."
        return Identifiability(False, verdict, n, rank, cause, names, complete)

    always = ", however many respond: "
    if spec.n_parameters > most:
        if involved.any():
            return failure(None, "structure", f"{always}no item tells some classes apart")
        if n >= (patterns := math.prod(spec.n_categories.tolist())):
            return failure(None, "structure", f"{always}{n:,} parameters, {patterns:,} patterns")
        verdict = f"Not checked, for its {n:,} parameters; {_advice(n, most)}"
        return Identifiability(None, verdict, n, complete=False)

    rank, moving = generic_rank(spec, fit.seed)
    involved |= moving
    if rank < n:
        return failure(rank, "structure", f"{always}the Jacobian has rank {rank:,} of {n:,}")

    full = f"the Jacobian has full rank ({n:,})"
    if fit.has_data and len(fit.responses.patterns.counts) * n**2 > 30 * most**3:
        verdict = f"The model is identified: {full}; these data were too many to check."
        return Identifiability(True, verdict, n, n, complete=False)
    if (observed := _observed_information(fit)) is None:
        unseen = "" if fit.has_data else "; the responses were not saved, so not checked"
        return Identifiability(True, f"The model is identified: {full}{unseen}.", n, n)
    empty = observed.notes == EMPTY
    involved |= _moving(observed.flat) | empty
    if not involved.any():
        return Identifiability(True, f"Identified: {full}, as has the information.", n, n)
    empty_rows = np.unique(np.nonzero(spec.is_cell)[0][empty[len(spec.classes) :]])
    rank -= len(observed.flat) + int((spec.n_categories - 1)[spec.row_item[empty_rows]].sum())
    reason = f" by these data, though more could do it: the information has rank {rank:,} of {n:,}"
    return failure(rank, "data", reason)


def _unseen(spec: Specification) -> Bools:
    """By class and cell: the classes between which the population can move people unnoticed."""
    member_of = spec.equivalent[1]
    in_set = (np.bincount(member_of)[member_of] > 1) & (spec.population.n_unseen_parameters > 0)
    return np.r_[in_set, np.zeros(len(spec.cells), bool)]


def _observed_information(fit: Fit[Any]) -> Information | None:
    """The information in the answers, if at hand. Minimum discrepancy does not rest on it."""
    if isinstance(fit, PointFit) and not (fit.conditional.size or fit.sample.design):
        at_hand = fit.has_data or "spread" in fit.known
        return fit.information if at_hand and fit.estimator.method == "em" else None
    return (
        information_at(fit.spec.common, *fit.means, fit.responses.patterns)
        if fit.has_data
        else None
    )


def _advice(n: int, most: int) -> str:
    if n > MOST_PARAMETERS:
        return "try many_starts()."
    return f"call identifiability({'' if most < n <= ASKED else f'max_parameters={n}'})."


def _names(spec: Specification) -> pd.Index:
    return pd.Index([*map(str, spec.classes), *spec.cell_labels], name="parameter")


def _concerning(spec: Specification, involved: Bools) -> str:
    n_classes = len(spec.classes)
    items = spec.cells[involved[n_classes:]].unique("item")
    parts = [f"{'items' if len(items) > 1 else 'item'} {listing(items)}"] if len(items) else []
    if count := involved[:n_classes].sum():
        parts.append(f"{count:,} of the {n_classes:,} {spec.classes.name} probabilities")
    return f"; this concerns {', and '.join(parts)}" if parts else ""


def _moving(flat: Floats) -> Bools:
    """Which parameters change along any of these directions."""
    return (np.abs(flat) > 1e-5 * np.abs(flat).max(axis=1, keepdims=True)).any(axis=0)


def generic_rank(spec: Specification, seed: Seed) -> tuple[int, Bools]:
    """The rank of the information at a random point, and the parameters that it leaves open."""
    rng = np.random.default_rng(seed)
    class_probs = spec.population.generic(rng)
    item_probs = _generic_table(spec, rng)[spec.is_cell]
    ranks = _spanning_patterns(spec, item_probs, rng)
    # Weights do not change a rank. These are so large that no probability counts as zero.
    patterns = Patterns(ranks, np.full(len(ranks), 1e12), np.arange(0))
    found = information_at(spec, class_probs, item_probs, patterns)
    return len(found.spread), _moving(found.flat)


def information_at(
    spec: Specification, class_probs: Floats, item_probs: Floats, patterns: Patterns
) -> Information:
    """The information at any point, singular only where rounding explains an eigenvalue."""
    posteriors = posteriors_at(spec, patterns.ranks, class_probs, item_probs)
    return information(spec, class_probs, item_probs, patterns, posteriors, 1e-12)


def _generic_table(spec: Layout, rng: np.random.Generator) -> Floats:
    """Rows that differ clearly. Of the restrictions only additivity and steps can change a rank."""
    steps = (spec.n_categories - 1)[spec.row_item, None]
    distance = np.abs(np.arange(spec.is_cell.shape[1]) - spec.relative_levels[:, None] * steps)
    table = np.exp(rng.uniform(-1, 1, distance.shape) - 2.5 * np.minimum(distance, 1))
    table *= spec.is_cell
    table /= table.sum(axis=1, keepdims=True)
    if additive := [part._replace(monotone=0) for part in spec.parts if part.kind == ADDITIVE]:
        portions = np.empty(len(spec.portion_prior))
        for part in additive:
            # Category c takes about 1 / (c + 1) of what is left, which keeps all well above zero.
            own = np.resize(np.arange(part.n_categories, 1, -1), part.n_portions)
            portions[part.first_portion :][: part.n_portions] = (
                rng.uniform(0.2, 1.8, len(own)) / own
            )
        parts = np.array(additive, np.int64).reshape(-1, len(Part._fields))
        fill_table(spec.restrictions._replace(parts=parts), portions, table, None)
    if any(part.kind == STEPS for part in spec.parts):
        fill_from_steps(spec, _generic_table(spec.steps, rng), table)
    return table


def _spanning_patterns(spec: Specification, item_probs: Floats, rng: np.random.Generator) -> Ints:
    """All patterns if they are few; else several for each parameter, from every class in turn."""
    size, shape = 4 * spec.n_parameters + 500, spec.n_categories.tolist()
    if (possible := math.prod(shape)) <= 4 * size:
        return np.column_stack(np.unravel_index(np.arange(possible), shape)).astype(np.int8)
    ranks = draw_answers(spec, np.resize(spec.equivalent[0], size), item_probs, rng)
    noise = rng.random(ranks.shape) < 0.1  # keeps the patterns distinct
    return np.where(noise, rng.integers(shape, size=ranks.shape), ranks).astype(np.int8)


@dataclass(frozen=True, eq=False, repr=False)
class ManyStarts(Described):
    """The empirical test of identifiability of Stefanutti et al. (2020, section 4.1).

    Attributes
    ----------
    logliks : ndarray
        Where each start ended, best first.
    sd : pd.Series
        By parameter, the standard deviation over the starts that found the best value.
    identified : bool or None
        Whether every sd is below 0.001. None if fewer than two starts found the best value.
    involved : list of str
        The parameters with a larger sd, and the classes that no item tells apart.
    verdict : str
        The finding in a sentence.
    """

    logliks: Floats
    sd: pd.Series
    identified: bool | None
    involved: list[str]
    verdict: str

    def description(self) -> dict[str, str]:
        """The finding, line by line."""
        lines = {"Many starts": self.verdict}
        return lines | ({"Involved": listing(self.involved, 12)} if self.involved else {})


def many_starts(fit: Fit[Any], starts: int, seed: Seed, **options: Any) -> ManyStarts:
    """See `Result.many_starts`."""
    require_count(2, starts=starts)
    spec, rng = fit.spec, np.random.default_rng(fit.seed if seed is None else seed)
    settings: dict[str, Any] = {"tolerance": 1e-9, "max_iterations": 20_000, "drop_poor": False}
    ends = maxima(spec, fit.patterns, rng, starts=starts, **settings, **options)
    logliks = np.array([end.loglik for end in ends])
    # A wider margin would take in neighbouring maxima, which differ without being a ridge.
    best = [end for end in ends if logliks[0] - end.loglik < SAME_VALUE / 100]
    points = pd.DataFrame([np.r_[end.class_probs, end.item_probs] for end in best])
    sd = points.std().set_axis(_names(spec)).rename("sd")
    found = f"{len(best)} of {starts} starts found the best value"
    if len(best) < 2:
        return ManyStarts(logliks, sd, None, [], f"Undecided: {found}; try more starts.")
    involved = (sd.to_numpy() >= _AGREEMENT) | _unseen(spec)  # EM splits these equally
    verdict = (
        f"{'Not identified' if involved.any() else 'Plausibly identified'}: {found}, and their "
        f"largest sd is {sd.max():.2g}{_concerning(spec, involved)}."
    )
    return ManyStarts(logliks, sd, not involved.any(), sd.index[involved].tolist(), verdict)
