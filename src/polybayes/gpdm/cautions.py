"""What a reader should know before trusting a fitted GPDM. Nothing here needs the responses."""

from collections.abc import Iterator

import pandas as pd

from polybayes.findings import CAUTION, NOTE, Finding, Kind
from polybayes.gpdm.accuracy import MOST_UNANSWERED, mastery_in_sets, measurement
from polybayes.gpdm.design import Design
from polybayes.results.fit import Fit
from polybayes.results.information import UNIDENTIFIED
from polybayes.results.point import VAGUE

# Rules of thumb. Counting answers too spares long tests, whose items each have every respondent.
RESPONDENTS_PER_PARAMETER, ANSWERS_PER_PARAMETER = 5, 30
MOST_SD = 0.1

TOO_MANY_PARAMETERS = Kind(
    "too many parameters",
    "Design",
    "model",
    "The model has far more parameters than the data support, {parameters:,} for {n:,} "
    "respondents, so its estimates are unstable and its accuracy is overstated; it needs {remedy}.",
    "Fit a simpler model, or collect more respondents.",
)
TOO_MANY_PROFILES = Kind(
    "too many profiles",
    "Design",
    "model",
    "There are {sets:,} profiles to tell apart among {n:,} respondents, so the share of any one "
    "profile is poorly known; rely on the attributes' prevalence.",
    "Report prevalences, or model the profiles by `population`.",
)
NOT_TOLD_APART = Kind(
    "profiles not told apart",
    "Design",
    "model",
    "The items tell apart only {sets:,} sets of the {profiles:,} profiles, so for some "
    "respondents no answers can show whether they master {subject}.",
    "See `check_q_matrix` for the items that would tell all profiles apart.",
)
BARELY_MEASURED = Kind(
    "barely measured",
    "Design",
    "certainty",
    "The test barely measures {subject}: too few items separate masters from non-masters to judge "
    "a respondent.",
    "Add items for the attributes that are barely measured, or merge them with related ones.",
)
OFTEN_UNMEASURED = Kind(
    "often unmeasured",
    "Design",
    "certainty",
    "The test barely measures {subject}: as many as {share:.0%} of the respondents answered none "
    "of an attribute's items.",
    "Judge respondents only on attributes whose items they answered, as `feedback` does.",
)
VAGUE_PREVALENCE = Kind(
    "vague prevalence",
    "Precision",
    "classes",
    "The data say little about the prevalence of {subject}: "
    f"it is not determined, or its standard error is above {MOST_SD}.",
    "Fit a simpler model, or collect more respondents.",
)


def cautions(fit: Fit[Design], grave: bool = False) -> Iterator[Finding]:
    """The findings about the test and the sample; with ``grave``, only what fitting warns of."""
    yield from design_cautions(fit, grave)
    if not grave:
        yield from measurement_cautions(fit)


def design_cautions(fit: Fit[Design], grave: bool = False) -> Iterator[Finding]:
    """Those that count the package's own parameters."""
    spec, n = fit.spec, fit.n_respondents
    support = max(n / RESPONDENTS_PER_PARAMETER, float(fit.n_answers.sum()) / ANSWERS_PER_PARAMETER)
    if spec.n_parameters - spec.population.n_pooled_parameters > support:
        figures = {"parameters": spec.n_parameters, "n": n, "remedy": _remedy(fit.model)}
        yield TOO_MANY_PARAMETERS.found(CAUTION, **figures)
    if grave:
        return
    n_sets = len(spec.equivalent[0])
    if n < RESPONDENTS_PER_PARAMETER * n_sets:
        yield TOO_MANY_PROFILES.found(NOTE, sets=n_sets, n=n)
    yield from profiles_not_told_apart(fit.model)


def profiles_not_told_apart(model: Design) -> Iterator[Finding]:
    """The finding that the Q-matrix is incomplete, if it is."""
    if (n_sets := len(model.spec.equivalent[0])) < len(model.profiles):
        every, some = mastery_in_sets(model)
        names = model.profiles.columns[(some & ~every).any(axis=0)]
        yield NOT_TOLD_APART.found(CAUTION, names, sets=n_sets, profiles=len(model.profiles))


def vague_prevalence(prevalence: pd.DataFrame) -> Iterator[Finding]:
    """From the table of prevalences."""
    is_vague = prevalence["sd"] > MOST_SD
    if "note" in prevalence:
        is_vague |= prevalence["note"].isin([UNIDENTIFIED, VAGUE])
    if is_vague.any():
        yield VAGUE_PREVALENCE.found(CAUTION, prevalence.index[is_vague])


def measurement_cautions(fit: Fit[Design]) -> Iterator[Finding]:
    """The attributes that the answers say little about."""
    weak = measurement(fit).loc[lambda table: table["barely_measured"]]
    unasked = weak["unanswered"] > MOST_UNANSWERED
    if not unasked.all():
        least = weak["separation"][~unasked].min()
        yield BARELY_MEASURED.found(CAUTION, weak.index[~unasked], separation=least)
    if unasked.any():
        yield OFTEN_UNMEASURED.found(CAUTION, weak.index[unasked], share=weak["unanswered"].max())


def _remedy(model: Design) -> str:
    remedies = {
        "a reduced form such as 'dina'": any(len(item.labels) > 2 for item in model.spec.items),
        "merged categories": model.spec.n_categories.max() > 2,
        "fewer attributes": len(model.attributes) > 1,
    }
    simpler = ", ".join(remedy for remedy, helps in remedies.items() if helps)
    return f"{simpler} or more respondents" if simpler else "more respondents"
