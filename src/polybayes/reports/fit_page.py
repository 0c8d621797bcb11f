"""The sections of a fitted model's report."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from polybayes.polim.results import PoLIMResult
from polybayes.reports import check_sections, parameter_plots
from polybayes.reports.page import Block, Facts, Page, Picture, Section, Table, Verdict, provenance
from polybayes.reports.review import Review
from polybayes.reports.verdicts import judge
from polybayes.results.estimate import Estimate
from polybayes.results.simulation import Simulation

if TYPE_CHECKING:
    from polybayes.polim.extraction import Extraction

MOST_ITEMS, MOST_GROUPS, MOST_ROWS = 80, 16, 600  # that are drawn
MOST_CLASSES, MOST_IN_DIAGRAM = 16, 24
_ROWS_PER_FIGURE = 25  # so that four figures share a printed page


def fit_page(review: Review, extraction: "Extraction | None" = None) -> Page:
    """Verdicts, then the evidence in the order of the workflow."""
    result, verdict, noun = review.result, judge(review), review.noun
    sections = {
        ("truth", "Truth"): _truth(review),
        ("data", "Data"): _data(review),
        ("extraction", "Extraction"): _extraction(extraction),
        ("model", "Model"): _model(review),
        ("convergence", "Convergence"): check_sections.convergence(review),
        ("items", "Items"): _items(review, verdict),
        ("classes", "Attributes and profiles" if review.gpdm else "States"): _classes(review),
        ("fit", "Predictive checks"): check_sections.predictive(review),
        ("prior", "Prior sensitivity"): check_sections.prior(review),
        ("loo", "LOO"): check_sections.loo(review),
        ("certainty", "Classification"): check_sections.classification(review),
    }
    built = [Section(*name, list(blocks)) for name, blocks in sections.items()]
    packages = ["numpy", "numba", *(["pymc", "arviz-stats"] if review.posterior else [])]
    seed = "that of your own run" if result.seed is None else str(result.seed)
    lines = {"Seed": seed, "Data fingerprint": result.fingerprint[:16]}
    figures = {"respondents": f"{result.n_respondents:,}", "items": f"{len(result.spec.items):,}"}
    if review.gpdm:
        figures["attributes"] = str(len(review.gpdm.model.attributes))
    figures[f"{noun}s"] = f"{len(result.spec.classes):,}"
    figures[str(result.estimator) if isinstance(result, Estimate) else "Bayesian posterior"] = ""
    return Page(
        "Cognitive diagnosis (GPDM)" if review.gpdm else "Knowledge structure (PoLIM)",
        figures,
        verdict,
        [*(section for section in built if section.blocks), provenance(lines, packages)],
        ["These data are simulated."] * (review.truth is not None),
    )


def _truth(review: Review) -> Iterator[Block]:
    if review.truth is None:
        return
    cells = review.cells_beside_truth()
    known = cells.dropna(subset="lower")
    covered = known["truth"].between(known["lower"], known["upper"]).mean()
    yield Picture.of(
        "Item probabilities beside the truth",
        "Marks should lie along the diagonal. Diamonds have 95% intervals that miss the truth"
        + (f"; {covered:.0%} of the intervals hold it." if len(known) else "."),
        "result.plot_recovery()",
        parameter_plots.plot_recovery(cells, "item probability"),
    )
    title = "Prevalence" if review.gpdm else "The largest states"
    yield Table.of(f"{title} beside the truth", beside_truth(review))


def beside_truth(review: Review) -> pd.DataFrame:
    """Of simulated data: the prevalences or the states' shares, true and estimated."""
    shares = cast(Simulation, review.truth).class_probs.to_numpy()
    if review.gpdm:
        table = review.gpdm.prevalence().assign(
            truth=shares @ review.gpdm.model.profiles.to_numpy()
        )
    else:
        table = review.class_probabilities.assign(truth=shares).nlargest(len(shares), "truth")
    return table[["truth", "estimate", "lower", "upper"]]


def _data(review: Review) -> Iterator[Block]:
    result = review.result
    if not result.has_data:
        yield (
            f"This fit of {result.n_respondents:,} respondents was saved without their answers, so "
            "the checks that need them are left out."
        )
        return
    headline, lines = result.responses.describe()
    yield Facts("", [("Size", headline), *lines])


def _extraction(extraction: "Extraction | None") -> Iterator[Block]:
    if extraction is None:
        return
    yield (
        "The states were extracted from these responses, "
        f"{extraction.responses.n_respondents:,} in "
        "all. The rest of this report is about the holdout, who took no part in that."
    )
    yield Picture.of(
        "Choosing the number of states",
        "With more states, respondents lie nearer to one, but more states lie far from everyone. "
        "The marked structure makes the larger of these two distances least.",
        "extraction.plot()",
        extraction.plot(),
    )
    yield Facts("The search", list(extraction.description().items()))


def _model(review: Review) -> Iterator[Block]:
    lines = review.result.description().items()
    yield Facts(
        "", [(k, v) for k, v in lines if not k.startswith(("Convergence", "Caution", "Identif"))]
    )
    if review.gpdm:
        model = review.gpdm.model
        needs = [", ".join(row.index[row == 1]) for _, row in model.q_matrix.iterrows()]
        table = pd.DataFrame({"attributes": needs, "form": model.forms.values()}, model.items)
        yield Table.of("Q-matrix", table.rename_axis("item"), most=500, folded=True)


def _items(review: Review, verdict: Verdict) -> Iterator[Block]:
    result, spec = review.result, review.result.spec
    if len(verdict.items) > 10:
        table = pd.Series(verdict.items, name="finding").rename_axis("item").to_frame()
        yield Table.of("All items that need attention", table, most=200, folded=True)
    pressing = np.array([*map(spec.names.index, verdict.items), *range(len(spec.items))])
    order = pd.unique(pressing)[:MOST_ITEMS]
    rows = np.minimum(np.diff(spec.first_row), MOST_GROUPS)
    shown = np.sort(order[rows[order].cumsum() <= MOST_ROWS])
    ends = (rows[shown] + 1.5).cumsum()
    count = min(2 * int(np.ceil(ends[-1] / _ROWS_PER_FIGURE / 2)), len(shown))
    pieces = ((ends - (rows[shown] + 1.5) / 2) * count // ends[-1]).astype(int)
    tails = parameter_plots.tail_probabilities(result, 0.95)
    width = min(max(len(label) for j in shown for label in spec.items[j].labels), 30)
    groups = "who master the attributes named" if review.gpdm else "at that true level"
    caption = (
        f"Each bar splits the answers of those {groups} into the categories, the highest on the "
        "left. Darker shades should grow down an item. A line across a boundary is "
        "the 95% interval "
        "for answering that high or higher"
        + ("." if review.posterior else "; an estimate at 0 or 1, or not identified, has none.")
    )
    if len(shown) < len(spec.items):
        caption += (
            f" Shown are {len(shown)} of {len(spec.items)} items, chosen by need of attention."
        )
    figures = (
        parameter_plots.plot_items(
            result, shown[pieces == k].tolist(), tails, MOST_GROUPS, None, width
        )
        for k in np.unique(pieces)
    )
    yield Picture.of("Response probabilities", caption, "result.plot_items()", *figures)
    if review.gpdm and len(drops := review.gpdm.monotonicity_violations()):
        clear = drops[drops["lower"] > 0].drop(
            columns=["sd", "note", "probability"], errors="ignore"
        )
        if len(clear):
            caption = "P(this category or higher) is lower with one more attribute, beyond its 95% "
            caption += "interval. Among many comparisons, a few arise by chance."
            yield Table.of("Where mastery lowers the answers", clear, caption)
    if isinstance(result, PoLIMResult):
        table = result.conditions().filter(regex="^(?!column)")
        caption = "The posterior probability that" if review.posterior else "Whether"
        caption += (
            " the true level is the likeliest answer (modality), nearer answers are likelier "
            "(monotonicity; half: on each side), and it is likelier than all others together."
        )
        yield Table.of("Conditions on the errors", table, caption, most=200, digits=2, folded=True)
    yield Table.of(
        "Item probabilities as numbers", review.item_probabilities, most=1500, folded=True
    )


def _classes(review: Review) -> Iterator[Block]:
    result, noun, shares = review.result, review.noun, review.class_probabilities
    if review.gpdm:
        prevalence = review.gpdm.prevalence()
        yield Picture.of(
            "Prevalence",
            "The share of the population that masters each attribute, with its 95% interval.",
            "result.plot_prevalence()",
            parameter_plots.plot_prevalence(prevalence),
        )
        yield Table.of("Prevalence as numbers", prevalence, most=16)
    largest = shares.nlargest(200, "estimate")
    yield Picture.of(
        f"The {MOST_CLASSES} largest {noun}s" if len(shares) > MOST_CLASSES else f"The {noun}s",
        f"The share of the population in each {noun}, with its 95% interval where it has one. "
        + (
            "A dark square is an attribute that it masters."
            if review.gpdm
            else "Any squares show its levels, darker for higher."
        ),
        "result.plot_classes()",
        parameter_plots.plot_classes(result, largest.head(MOST_CLASSES)),
    )
    if len(shares) > MOST_CLASSES:
        yield Picture.of(
            f"All {len(shares):,} {noun}s",
            "The dotted line is an even spread. A curve that rises at once leaves "
            f"most {noun}s empty.",
            "result.plot_concentration()",
            parameter_plots.plot_concentration(review.means[0], noun),
        )
    caption = ""
    if isinstance(result, PoLIMResult):
        if len(shares) <= MOST_IN_DIAGRAM:
            yield Picture.of(
                "The structure",
                "A line joins each state to those just above it, and a darker state "
                "is more common.",
                "result.plot_structure()",
                result.plot_structure(),
            )
        states = result.model.states.iloc[shares.index.get_indexer(largest.index), :40]
        levels = [" ".join(map(str, state)) for state in states.itertuples(index=False)]
        largest = largest.assign(levels=levels)
        caption = f"The levels are those of {', '.join(map(repr, states.columns))}."
    yield Table.of(f"The {noun}s as numbers", largest.head(200), caption, most=200, folded=True)
    if review.gpdm and len(alike := review.gpdm.indistinguishable_profiles()):
        caption = (
            "The profiles of a set answer every item alike, so the data give only their total."
        )
        table = alike.drop(columns="profiles").sort_values("estimate", ascending=False)
        yield Table.of(
            "Profiles that the items do not tell apart", table, caption, most=50, folded=True
        )
