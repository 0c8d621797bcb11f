"""Tables by group, differences between groups, and the population's coefficients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError
from polybayes.inputs.background import positions_in
from polybayes.inputs.codes import Code
from polybayes.inputs.names import match
from polybayes.latent.strata import conditional_of, probs_for
from polybayes.population.conditional import Conditional, Sample
from polybayes.population.regression import Regression
from polybayes.results.fit import Fit
from polybayes.results.information import TOO_LARGE
from polybayes.results.point import PointFit

_OTHER_PEOPLE = 0.02  # a gap in the mean level, from 0 to 1, between an item's respondents and all


def variable_of(fit: Fit[Any], by: str) -> str:
    """The population's own spelling of a variable by which it can be broken down."""
    if not isinstance(by, str):
        raise InputError(f"Groups go by the name of one background variable, not by {by!r}.")
    population = fit.spec.population
    known = list(population.subgroups) if isinstance(population, Conditional) else []
    if (name := match([by], known)[0]) is not None:
        return name
    if match([by], population.columns)[0] is not None:
        raise InputError(
            f"Column '{by}' has too many values to form groups; see coefficients(), or cut it "
            "into categories and fit again."
        )
    raise InputError(
        f"This fit's population does not depend on '{by}', so it would understate how those "
        f"groups differ; fit again with `population=pb.Groups({by!r})`."
    )


def prevalence(fit: Fit[Any], by: str, prob: float) -> pd.DataFrame:
    """By group: the share who master each attribute, or who are in each state."""
    name = variable_of(fit, by)
    outcomes = conditional_of(fit.spec).outcomes
    return _by_group(fit, name, outcomes.columns, lambda probs: probs @ outcomes.to_numpy(), prob)


def class_probabilities(fit: Fit[Any], by: str, prob: float) -> pd.DataFrame:
    """By group: the share in each class."""
    table = _by_group(fit, variable_of(fit, by), fit.spec.classes, lambda probs: probs, prob)
    if isinstance(fit, PointFit) and fit.replicates is None and conditional_of(fit.spec).is_coarse:
        return table.assign(sd=np.nan, lower=np.nan, upper=np.nan, note=TOO_LARGE)
    return table


def _by_group(
    fit: Fit[Any], name: str, labels: pd.Index, of: Callable[[Floats], Floats], prob: float
) -> pd.DataFrame:
    population = conditional_of(fit.spec)
    span, degrees = population.span_of(name), fit.sample.subgroup_degrees

    def shares(conditional: Floats) -> Floats:
        return of(population.by_subgroup(conditional)[:, span]).reshape(len(conditional), -1)

    index = _index(name, population.subgroups[name], labels)
    freedom = np.repeat(degrees[span], len(labels)) if degrees else None
    return fit.summarize_conditional(shares, index, prob, True, freedom)


def contrasts(fit: Fit[Any], by: str | None, reference: Code | None, prob: float) -> pd.DataFrame:
    """See `SampleMethods.contrasts`."""
    name = variable_of(fit, only_variable(fit, by))
    population = conditional_of(fit.spec)
    levels, span, outcomes = (
        population.subgroups[name],
        population.span_of(name),
        population.outcomes,
    )
    base = 0 if reference is None else int(positions_in(name, pd.Series([reference]), levels)[0])
    others = np.delete(np.arange(len(levels)), base)

    def differences(conditional: Floats) -> Floats:
        shares = population.by_subgroup(conditional)[:, span] @ outcomes.to_numpy()
        return (shares[:, others] - shares[:, [base]]).reshape(len(conditional), -1)

    freedom = None
    if degrees := fit.sample.subgroup_degrees[span]:
        freedom = np.minimum(degrees, degrees[base])[others].repeat(outcomes.shape[1])
    index = _index(name, [levels[place] for place in others], outcomes.columns)
    table = fit.summarize_conditional(differences, index, prob, False, freedom)
    table[["lower", "upper"]] = table[["lower", "upper"]].clip(-1, 1)
    return table.assign(reference=levels[base])


def only_variable(fit: Fit[Any], by: str | None) -> str:
    """The variable that was named, or else the only one that the population has."""
    if by is not None:
        return by
    if len(columns := fit.spec.population.columns) != 1:
        raise InputError("Name the background variable whose groups are to be compared.")
    return columns[0]


def require_same_people_throughout(fit: Fit[Any], what: str) -> None:
    """Refuse a check that takes every item's respondents for the whole population, if they are not.

    Groups that differ may have been given different items, as grades are.
    """
    sample = fit.patterns
    if not isinstance(sample, Sample) or (answered := sample.ranks >= 0).all():
        return
    probs = probs_for(fit.spec, sample, fit.means[0], fit.conditional.mean(axis=0))
    levels = (probs @ fit.spec.relative_levels[fit.spec.rows].mean(axis=0))[sample.strata]
    weights = sample.counts * answered.any(axis=1)
    gaps = np.einsum("p,pj->j", weights * (levels - weights @ levels / weights.sum()), answered)
    if (np.abs(gaps) > _OTHER_PEOPLE * fit.n_answers).any():
        raise InputError(
            f"{what} takes each item's respondents for the whole population, but here the groups "
            "answered different items; use predictive_checks()."
        )


def _index(name: str, levels: list[Code], labels: pd.Index) -> pd.MultiIndex:
    # A background variable may itself be called "state".
    names = [name, f"{labels.name}_" if labels.name == name else labels.name]
    return pd.MultiIndex.from_product([levels, labels], names=names)


def coefficients(fit: Fit[Any], prob: float = 0.95) -> pd.DataFrame:
    """See `SampleMethods.coefficients`."""
    population = fit.spec.population
    if isinstance(population, Regression):
        return fit.summarize_conditional(population.slopes, population.coefficient_labels, prob)
    index = population.coefficients(fit.means[0][None]).columns
    return fit.summarize(
        lambda classes, _: population.coefficients(classes).to_numpy(), index, prob
    )
