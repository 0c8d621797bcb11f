"""What a reader should know before trusting a fitted GPDM. Nothing here needs the responses."""

from typing import TYPE_CHECKING

import numpy as np

from polybayes.errors import listing
from polybayes.gpdm.accuracy import barely_measured, mastery_in_sets

if TYPE_CHECKING:
    from polybayes.gpdm.results import GPDMResult

# Rules of thumb. Counting answers too spares long tests, whose items each have every respondent.
RESPONDENTS_PER_PARAMETER, ANSWERS_PER_PARAMETER = 5, 30


def too_many_parameters(result: "GPDMResult") -> str | None:
    """Say so if there are too few respondents, and too few answers, for each parameter."""
    spec, n = result.spec, result.n_respondents
    needed = min(RESPONDENTS_PER_PARAMETER, ANSWERS_PER_PARAMETER / len(spec.items))
    if n >= needed * spec.n_parameters:
        return None
    remedies = {
        "a reduced form such as 'dina'": any(len(item.labels) > 2 for item in spec.items),
        "merged categories": spec.n_categories.max() > 2,
        "fewer attributes": len(result.model.attributes) > 1,
    }
    advice = ", ".join(remedy for remedy, helps in remedies.items() if helps)
    return (
        f"The model has far more parameters than the data support, {spec.n_parameters:,} for "
        f"{n:,} respondents, so its estimates are unstable and its accuracy is overstated; it "
        f"needs {advice}{' or ' * bool(advice)}more respondents."
    )


def too_many_profiles(result: "GPDMResult") -> str | None:
    """Say so if the profiles have too few respondents each."""
    n_sets, n = len(result.spec.equivalent[0]), result.n_respondents
    if n >= RESPONDENTS_PER_PARAMETER * n_sets:
        return None
    return (
        f"There are {n_sets:,} profiles to tell apart among {n:,} respondents, so the share of any "
        "one profile is poorly known; rely on the attributes' prevalence."
    )


def profiles_not_told_apart(result: "GPDMResult") -> str | None:
    """Say so if some profiles answer every item alike."""
    n_sets, n_profiles = len(result.spec.equivalent[0]), len(result.spec.classes)
    if n_sets == n_profiles:
        return None
    every, some = mastery_in_sets(result.model)
    names = result.model.profiles.columns[(some & ~every).any(axis=0)]
    return (
        f"The items tell apart only {n_sets:,} sets of the {n_profiles:,} profiles, so for some "
        f"respondents no answers can show whether they master {listing(names, 16)}."
    )


def attributes_barely_measured(result: "GPDMResult") -> str | None:
    """Say so if the items say little about some attribute."""
    names = np.array(result.model.attributes, object)[barely_measured(result)]
    if not len(names):
        return None
    return (
        f"The test barely measures {listing(names, 16)}: too few items separate masters from "
        "non-masters to judge a respondent."
    )


GRAVE = (too_many_parameters,)
ALL = (*GRAVE, too_many_profiles, profiles_not_told_apart, attributes_barely_measured)
