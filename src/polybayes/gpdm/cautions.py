"""What a reader should know before trusting a fitted GPDM. Nothing here needs the responses."""

from collections.abc import Iterator

from polybayes.findings import CAUTION, NOTE, Finding, Kind
from polybayes.gpdm.accuracy import MOST_UNANSWERED, mastery_in_sets, measurement
from polybayes.gpdm.design import Design
from polybayes.results.fit import Fit

# Rules of thumb. Counting answers too spares long tests, whose items each have every respondent.
RESPONDENTS_PER_PARAMETER, ANSWERS_PER_PARAMETER = 5, 30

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
)
NOT_TOLD_APART = Kind(
    "profiles not told apart",
    "Design",
    "model",
    "The items tell apart only {sets:,} sets of the {profiles:,} profiles, so for some "
    "respondents no answers can show whether they master {subject}.",
)
BARELY_MEASURED = Kind(
    "barely measured",
    "Design",
    "certainty",
    "The test barely measures {subject}: too few items separate masters from non-masters to judge "
    "a respondent.",
)
OFTEN_UNMEASURED = Kind(
    "often unmeasured",
    "Design",
    "certainty",
    "The test barely measures {subject}: as many as {share:.0%} of the respondents answered none "
    "of an attribute's items.",
)


def cautions(fit: Fit[Design], grave: bool = False) -> Iterator[Finding]:
    """The findings about the test and the sample; with ``grave``, only those that are no note."""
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
    if n_sets < len(spec.classes):
        every, some = mastery_in_sets(fit.model)
        names = fit.model.profiles.columns[(some & ~every).any(axis=0)]
        yield NOT_TOLD_APART.found(NOTE, names, sets=n_sets, profiles=len(spec.classes))
    weak = measurement(fit).loc[lambda table: table["barely_measured"]]
    unasked = weak["unanswered"] > MOST_UNANSWERED
    if not unasked.all():
        least = weak["separation"][~unasked].min()
        yield BARELY_MEASURED.found(NOTE, weak.index[~unasked], separation=least)
    if unasked.any():
        yield OFTEN_UNMEASURED.found(NOTE, weak.index[unasked], share=weak["unanswered"].max())


def _remedy(model: Design) -> str:
    remedies = {
        "a reduced form such as 'dina'": any(len(item.labels) > 2 for item in model.spec.items),
        "merged categories": model.spec.n_categories.max() > 2,
        "fewer attributes": len(model.attributes) > 1,
    }
    simpler = ", ".join(remedy for remedy, helps in remedies.items() if helps)
    return f"{simpler} or more respondents" if simpler else "more respondents"
