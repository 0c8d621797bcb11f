"""The sections of a monotonicity test's report."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from polybayes.bayes_factors.findings import INCONCLUSIVE
from polybayes.bayes_factors.result import MonotonicityTest
from polybayes.inputs.codes import span
from polybayes.reports.figures import WIDTH, shorten
from polybayes.reports.page import (
    CAUTION,
    GOOD,
    NOTE,
    PROBLEM,
    Block,
    Facts,
    Finding,
    Page,
    Picture,
    Section,
    Table,
    Verdict,
    number,
    provenance,
)

MOST_PLOTTED, MOST_LISTED = 12, 200  # items


def monotonicity_page(
    test: MonotonicityTest, scalability: pd.DataFrame | None = None, notice: str | None = None
) -> Page:
    """Verdicts, then the evidence. A test holds no responses, so Mokken's H is passed in."""
    sections = [
        Section("data", "Data and method", list(_data(test))),
        Section("evidence", "Evidence", list(_evidence(test))),
        Section("items", "Items", list(_items(test))),
        Section("convergence", "Convergence", list(_convergence(test))),
    ]
    if scalability is not None:
        caption = "Mokken's H with its 95% interval, and whether that lies above or below 0.3."
        table = Table.of("Scalability coefficients", scalability, caption, most=MOST_LISTED)
        sections.append(Section("scalability", "Scalability", [table]))
    lines = {"Seed": str(test.seed), "Tested by": f"polybayes {test.version}"}
    figures = {
        "respondents": f"{test.verdicts['answered'].max():,}",
        "item" + "s" * (len(test.items) > 1): f"{len(test.items):,}",
        "Bayes factors": f"{len(test.table):,}",
    }
    sections.append(provenance(lines, ["numpy", "numba", "arviz-stats"]))
    return Page(
        "Are the categories in order?", figures, judge(test), sections, [notice] if notice else []
    )


def judge(test: MonotonicityTest) -> Verdict:
    """Whether the numbers can be trusted, and which items need attention."""
    verdicts = test.verdicts
    items = {
        item: advice.removeprefix(f"Item '{item}' ")
        for item, advice in verdicts["advice"].items()
        if advice
    }
    undecided = (verdicts["verdict"] == INCONCLUSIVE).all()
    order = PROBLEM if items else NOTE if undecided else GOOD
    findings = [
        Finding(order, "Monotonicity", test.items_summary, "evidence"),
        Finding(
            GOOD if test.converged else CAUTION, "Precision", test.sampling_summary, "convergence"
        ),
    ]
    cautions = [caution for caution in test.cautions if caution not in test.sampling_summary]
    findings += [Finding(CAUTION, "Score", caution, "data") for caution in cautions]
    if items:
        verb = "has" if len(items) == 1 else "have"
        level = PROBLEM
        headline = (
            f"{len(items)} of {number(len(verdicts), 'item')} {verb} categories out of order."
        )
        if test.needs_reverse:
            headline = "Some items run against the score: settle their direction first."
    elif test.cautions:
        level, headline = CAUTION, "No item is shown to be out of order, but read the cautions."
    elif undecided:
        level, headline = (
            NOTE,
            "No item is shown to be out of order, but the evidence is incomplete.",
        )
    else:
        level, headline = GOOD, "No item has categories out of order."
    steps = [step for step in test.next_steps if step not in set(verdicts["advice"])]
    if items:
        steps.insert(0, "Look at each flagged item's plot, then merge, reverse or drop as advised.")
    about = f"{len(items)} of {number(len(verdicts), 'item')}:" if items else "None."
    about = about.replace(":", "; the Items section has them all:") if len(items) > 10 else about
    return Verdict(level, headline, findings, items, about, steps)


def _data(test: MonotonicityTest) -> Iterator[Block]:
    settings, people = test.settings, test.verdicts["n"]
    merging = (
        f"merged until each has {settings.min_group} people" if settings.min_group else "not merged"
    )
    used = " to ".join(dict.fromkeys([f"{people.min():,}", f"{people.max():,}"]))
    lines = {
        "Respondents": f"{used} in each item's table",
        "Categories": "; ".join(
            list(dict.fromkeys(span(table.codes) for table in test.tables))[:8]
        ),
        "Manifest score": f"the {test.score}, with groups {merging}",
        "Hypothesis": "each ratio rises with the score, against its complement",
        "Prior": "flat Dirichlet in each score group",
        "Method": {"gibbs": "Gibbs sampling", "exact": "exact"}.get(
            settings.method, "exact where possible"
        ),
        "Strong evidence": f"ln BF beyond ±{settings.threshold:g}",
    }
    yield Facts("", list(lines.items()))


def _evidence(test: MonotonicityTest) -> Iterator[Block]:
    if len(test.items) <= MOST_LISTED:
        reading = (
            "Left of the grey band is strong evidence against monotonicity, and right of it in "
            "favour."
        )
        yield Picture.of(
            "Each step between two categories",
            f"{reading} An item's lowest step is on top. Triangles are bounds, and "
            "hollow marks could "
            "not be tested.",
            "test.plot_evidence()",
            test.plot_evidence(),
        )
        if test.table["category"].isna().any():
            call = 'test.plot_evidence(level="item")'
            yield Picture.of(
                "Each item as a whole", reading, call, test.plot_evidence(level="item")
            )
    caption = "A form is violated if any step is, and supported if all are. The test used n people."
    table = test.verdicts.drop(columns="advice")
    yield Table.of("Verdicts by item", table, caption, most=MOST_LISTED)
    numbers = test.table.drop(columns=["category", "iterations"]).astype({"from_code": object})
    numbers["ess"] = numbers["ess"].round().astype("Int64")
    yield Table.of("All Bayes factors", numbers, most=2000, folded=True)


def _items(test: MonotonicityTest) -> Iterator[Block]:
    advice = test.verdicts["advice"]
    weakest = test.table.groupby("item")["ln_bf"].min()
    order = sorted(test.items, key=lambda item: (not advice[item], weakest[item]))
    yield from (advice[item] for item in order[:MOST_LISTED] if advice[item])
    shown = f" Shown are {MOST_PLOTTED} of {len(order)}." * (len(order) > MOST_PLOTTED)
    yield Picture.of(
        "The three ratios over the score",
        "Each line is a step between two categories, and should never fall. A dip within its 95% "
        "band is weak evidence; a dashed line has strong evidence against it. The items with the "
        f"least support come first.{shown}",
        "test.plot_item(item)",
        *(test.plot_item(item) for item in order[:MOST_PLOTTED]),
        phone=(_stacked(test, item) for item in order[:MOST_PLOTTED] if advice[item]),
    )


def _stacked(test: MonotonicityTest, item: str) -> Figure:
    """A flagged item's panels one under the other, so that a phone shows the one at fault."""
    figure = Figure(figsize=(WIDTH, 9), layout="constrained")
    figure.suptitle(shorten(item, 40), parse_math=False)
    return test.plot_item(item, ax=list(figure.subplots(3)))


def _convergence(test: MonotonicityTest) -> Iterator[Block]:
    yield test.sampling_summary
    if test.traces is not None:
        yield Picture.of(
            "The worst chains",
            "Each line is one chain's running estimate. They should close in on the "
            "grey band, which "
            "is the pooled estimate with two Monte Carlo errors.",
            "test.plot_convergence()",
            test.plot_convergence(),
        )
