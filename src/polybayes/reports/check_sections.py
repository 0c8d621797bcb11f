"""The sections of a fit's report that hold the evidence for its verdicts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from polybayes.inference.convergence import LEAST_ESS, MOST_R_HAT
from polybayes.reports import check_plots
from polybayes.reports.page import Block, Facts, Picture, Table
from polybayes.reports.review import Review
from polybayes.results.estimate import Estimate


def convergence(review: Review) -> Iterator[Block]:
    """The worst chains, or the starts of EM."""
    result, call = review.result, "result.plot_convergence()"
    yield result.convergence
    if review.posterior is not None and len(table := review.posterior.diagnostics):
        yield Picture.of(
            "The worst chains",
            "Each colour is a chain. They should overlap without drifting, and their histograms on "
            "the right should agree.",
            call,
            check_plots.plot_traces(review.posterior, 4),
        )
        columns = {"R-hat": table["r_hat"], "ESS": table["ess_bulk"].round().astype("Int64")}
        shown = pd.DataFrame(columns | {"passes": table["converged"]})
        yield Table.of(
            "Diagnostics, worst first",
            shown.set_axis(pd.Index(table["label"], name="quantity")),
            f"R-hat should be at most {MOST_R_HAT}, and the bulk effective sample size at least "
            f"{LEAST_ESS}.",
        )
    elif isinstance(result, Estimate) and len(result.start_logliks) > 1:
        yield Picture.of(
            "The starts of EM",
            "Filled marks reached the best value, and several should. Hollow ones ended at a lower "
            "maximum, or were dropped early.",
            call,
            check_plots.plot_starts(result),
        )


def predictive(review: Review) -> Iterator[Block]:
    """The data beside replications from the fit."""
    checks, pairs = review.predictive, review.pairs
    if checks is None or pairs is None:
        return
    source = "posterior" if review.posterior else "estimate"
    yield (
        f"Data sets like yours were simulated from the {source}. If the model holds, yours looks "
        "like one of them. Diamonds mark misfit at the 5% level, allowing for the number of marks."
    )
    yield Picture.of(
        "Total scores",
        "Dots are your data. Most should lie in the band, which holds 95% of the simulated counts.",
        'result.plot_predictive("total_scores")',
        check_plots.plot_total_scores(checks.total_scores),
    )
    yield Picture.of(
        "Categories",
        "A dot for each category of each item. It should lie on its bar, which holds 95% of the "
        "simulated shares.",
        'result.plot_predictive("categories")',
        check_plots.plot_categories(checks.categories),
    )
    if len(pairs):
        yield Picture.of(
            "Item pairs",
            "A dot for each pair. Above the line, two items have more in common than the model "
            "explains.",
            'result.plot_predictive("pairs")',
            check_plots.plot_pairs(pairs),
        )
        test = (
            review.residuals.verdict if review.residuals else "z is the gap in standard deviations."
        )
        yield Table.of("The pairs that fit worst", pairs, test, most=10, digits=2)
    if review.residuals is not None and len(pairs):
        table = review.residuals.items.sort_values("sr", ascending=False)
        caption = "sr is the root mean square z of an item's pairs: at most about 1 if it fits."
        yield Table.of("Residuals by item", table, caption, most=200, digits=2, folded=True)


def prior(review: Review) -> Iterator[Block]:
    """How far the posterior follows the prior."""
    if (table := review.sensitivity) is None or table.empty:
        return
    yield Picture.of(
        "Prior against data",
        "A dot for each probability, placed by how far it moves when the prior or the data weigh "
        "a little more. In the grey band the prior hardly matters. Diamonds follow "
        "it more than the "
        "data.",
        "result.plot_prior_sensitivity()",
        check_plots.plot_sensitivity(table),
    )
    shown = table.set_index("label")[["prior", "likelihood"]].rename_axis("quantity")
    yield Table.of(
        "Most sensitive to the prior", shown.rename(columns={"likelihood": "data"}), most=8
    )


def loo(review: Review) -> Iterator[Block]:
    """Leave-one-respondent-out cross-validation."""
    if (found := review.loo) is None:
        return
    k = found.pareto_k.values
    yield Picture.of(
        "Reliability of LOO",
        "Respondents right of the dashed line sway the fit so much that LOO cannot "
        "estimate how well "
        "the others predict them. A few do no harm.",
        "result.plot_loo()",
        check_plots.plot_loo(k, found.good_k),
    )
    elpd = f"{found.elpd:,.1f}, standard error {found.se:,.1f}".replace("-", "−")
    lines = {
        "ELPD": f"{elpd}; higher is better among models of the same data",
        "Parameters": f"{found.p:,.1f} effective, of {review.result.spec.n_parameters:,}",
        "Pareto k": f"{(~(k <= found.good_k)).sum():,} of {len(k):,} above {found.good_k:.2f}",
    }
    yield Facts("Leaving out one respondent at a time", list(lines.items()))


def classification(review: Review) -> Iterator[Block]:
    """How sure the fit is of each respondent's class."""
    if (certainty := review.certainty) is not None:
        counts = review.result.responses.patterns.counts
        yield Picture.of(
            "Certainty",
            f"How probable each respondent's likeliest {review.noun} is. Mass on the right means "
            f"clear classifications: {np.average(certainty >= 0.8, weights=counts):.0%} reach 0.8.",
            "result.plot_certainty()",
            check_plots.plot_certainty(certainty, counts, review.noun),
        )
    if review.accuracy is not None:
        yield Table.of(
            "Expected accuracy",
            review.accuracy[["accuracy", "without_test", "n_items"]].rename(
                columns={"n_items": "items"}
            ),
            "The share classified rightly if the model holds, beside that of giving everyone the "
            "commonest status.",
            most=17,
            digits=2,
        )
