"""The review of a posterior's draws: convergence, the prior's influence, and LOO."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polybayes.errors import InputError
from polybayes.findings import CAUTION, FINE, ITEMS, NOTE, PROBLEM, Finding, Kind, number
from polybayes.inference.convergence import LEAST_ESS, MOST_R_HAT, Convergence, with_background
from polybayes.reports import check_plots
from polybayes.reports.page import Block, Facts, Picture, Section, Table
from polybayes.results.fit import Fit
from polybayes.results.loo import Loo
from polybayes.results.review.findings import CONVERGENCE
from polybayes.results.review.parts import NamedTable, Run
from polybayes.results.sensitivity import THRESHOLD

STRONG_PRIOR = 0.5  # a sensitivity that the default priors stay far below


def _about_loo(elpd: float, se: float, unreliable: int, usable: bool, **_: Any) -> str:
    value = f"LOO is {elpd:,.1f} (standard error {se:,.1f})".replace("-", "−")
    people = number(unreliable, "respondent")
    if not usable:
        return f"{value}, but unreliable for {people}, so compare models with care."
    return (
        f"{value}, and reliable for all but {people}." if unreliable else f"{value}, and reliable."
    )


_REFIT = "Refit with another prior, and rely only on the estimates that stay as they are."
_OF = "{count:,} of {total:,} quantities"
HEAVY_PRIOR = Kind(
    "heavy prior",
    "Prior",
    "model",
    "The prior of the {part} weighs as much as {weight:,.0f} respondents, beside the {n:,} in the "
    "data.",
    _REFIT,
)
RULING_PRIOR = Kind(
    "prior dominates",
    "Prior",
    "prior",
    f"The prior dominates {_OF}, such as those of {{subject}}.",
    _REFIT,
)
FELT_PRIOR = Kind(
    "prior matters",
    "Prior",
    "prior",
    f"The prior has a say beside the data in {_OF}.",
    "State the prior when you report the estimates; `prior_sensitivity` lists those that feel it.",
)
LIGHT_PRIOR = Kind("data dominate", "Prior", "prior", f"The data outweigh the prior for {_OF}.")
UNCHECKED_PRIOR = Kind(
    "prior not checked",
    "Prior",
    "model",
    "The prior's influence was not checked. {reason}",
    _REFIT,
    False,
)
PREDICTION = Kind(
    "prediction",
    "Prediction",
    "loo",
    _about_loo,
    "Compare models by `log_likelihood` of new respondents.",
)
CHAINS_DISAGREE = Kind(
    "chains disagree", ITEMS, "convergence", "has chains that disagree", CONVERGENCE.advice
)


class Sampling(Run):
    """The checks of the draws. The last two are functions, which refuse if they lack anything."""

    name, packages, table_names = "Bayesian posterior", ("pymc", "arviz-stats"), ("diagnostics",)

    def __init__(
        self,
        fit: Fit[Any],
        posterior: Any,
        convergence: Convergence,
        modes: pd.DataFrame,
        loo: Callable[[], Loo],
        sensitivity: Callable[[], pd.DataFrame],
    ) -> None:
        self.fit, self.posterior, self.convergence = fit, posterior, convergence
        self.modes = modes
        self._make_loo, self._make_sensitivity = loo, sensitivity
        self.interrupted, self._refusal = convergence.interrupted, ""

    def _attempt[T](self, check: Callable[[], T]) -> T | None:
        try:
            return check()
        except InputError as error:
            self._refusal = str(error)
            return None

    @cached_property
    def loo(self) -> Loo | None:
        """PSIS-LOO."""
        return self._attempt(self._make_loo)

    @cached_property
    def sensitivity(self) -> pd.DataFrame | None:
        """The sensitivity to the prior, which needs the data and draws that LOO needs."""
        return (
            None
            if self.loo is None and not self.fit.sample.design
            else self._attempt(self._make_sensitivity)
        )

    def tables(self) -> Iterator[NamedTable]:
        yield "diagnostics", self.convergence.table

    def findings(self) -> Iterator[Finding]:
        table, level = self.convergence.table, FINE if self.convergence.converged else PROBLEM
        worst = {"r_hat": table["r_hat"].max(), "ess": table["ess_bulk"].min()}
        yield CONVERGENCE.found(level, run=str(self.convergence), **worst)
        yield self._judge_prior()
        if (loo := self.loo) is not None:
            usable = loo.n_unreliable <= 0.01 * self.fit.n_respondents
            figures = {"elpd": loo.elpd, "se": loo.se, "unreliable": loo.n_unreliable}
            yield PREDICTION.found(FINE if usable else NOTE, usable=usable, **figures)
        stuck = table[(table["variable"] == "item_probs") & (table["r_hat"] > 1.1)]
        for item, r_hat in stuck.groupby("subject", sort=False)["r_hat"].max().items():
            yield CHAINS_DISAGREE.found(NOTE, [item], r_hat=r_hat)

    def sentences(self) -> Iterator[str]:
        table, sizes = self.convergence.table, self.posterior.sizes
        samplers = {
            "gibbs": "a Gibbs sampler with Hamiltonian and Metropolis moves",
            "nuts": "the No-U-Turn sampler (Hoffman & Gelman, 2014)",
        }
        sampler = samplers.get(self.posterior.attrs["sampler"], "PyMC")
        yield (
            f"The posterior was sampled by {sampler}, in "
            f"{number(sizes['chain'], 'chain')} of {number(sizes['draw'], 'draw')} after warm-up."
        )
        yield (
            f"The chains {'' if self.convergence.converged else 'had not '}converged: R-hat was at "
            f"most {table['r_hat'].max():.3f}, and the bulk effective sample size at least "
            f"{table['ess_bulk'].min():,.0f} (Vehtari et al., 2021)."
        )
        if len(self.modes) > 1:
            yield f"The results are stacked over {len(self.modes)} modes."

    def _judge_prior(self) -> Finding:
        table, n = self.sensitivity, self.fit.n_respondents
        part, weight = _prior_weight(self.fit)
        if weight > n / 5:
            level = PROBLEM if weight > n / 2 else CAUTION
            return HEAVY_PRIOR.found(level, part=part, weight=weight, n=n)
        if table is None:
            return UNCHECKED_PRIOR.found(NOTE, reason=self._refusal)
        led = table["prior"] > np.maximum(table["likelihood"], THRESHOLD)
        ruled = (table["prior"] > STRONG_PRIOR) | (led & (table["likelihood"] < THRESHOLD))
        if ruled.mean() > 0.2:
            level, some = PROBLEM if ruled.mean() > 0.5 else CAUTION, table["subject"][ruled]
            return RULING_PRIOR.found(level, some.unique()[:3], count=ruled.sum(), total=len(table))
        if led.mean() > 0.1:
            return FELT_PRIOR.found(NOTE, count=led.sum(), total=len(table))
        return LIGHT_PRIOR.found(FINE, count=(~led).sum(), total=len(table))

    def sections(self) -> Iterator[Section]:
        yield Section("convergence", "Convergence", list(self._chains()))
        if self.sensitivity is not None and len(self.sensitivity):
            yield Section("prior", "Prior sensitivity", list(_prior(self.sensitivity)))
        if self.loo is not None:
            yield Section("loo", "LOO", list(_loo(self.loo, self.fit.spec.n_parameters)))

    def _chains(self) -> Iterator[Block]:
        yield str(self.convergence)
        if (table := self.convergence.table).empty:
            return
        yield Picture.of(
            "The worst chains",
            "Each colour is a chain. They should overlap without drifting, and their histograms on "
            "the right should agree.",
            "result.plot_convergence()",
            check_plots.plot_traces(with_background(self.fit.spec, self.posterior), table.head(4)),
        )
        if len(self.modes) > 1:
            yield Table.of(
                "The modes",
                self.modes,
                "Every table and figure counts each mode by its weight. Compare the modes' "
                "prevalences to see what the data leave open.",
            )
        columns = {"R-hat": table["r_hat"], "ESS": table["ess_bulk"].round().astype("Int64")}
        shown = pd.DataFrame(columns | {"passes": table["converged"]})
        yield Table.of(
            "Diagnostics, worst first",
            shown.set_axis(pd.Index(table["label"], name="quantity")),
            f"R-hat should be at most {MOST_R_HAT}, and the bulk effective sample size at least "
            f"{LEAST_ESS}.",
        )


def _prior_weight(fit: Fit[Any]) -> tuple[str, float]:
    """The heaviest prior, in respondents.

    Power-scaling barely sees one that pins the classes near an even spread.
    """
    spec = fit.spec
    if fit.users_model:
        return "", 0
    classes = (
        0 if spec.prior.classes is None else np.full(len(spec.classes), spec.prior.classes).sum()
    )
    added = ((spec.row_prior - 1) * spec.is_cell).sum(axis=1) * (
        spec.is_free & ~spec.measurement.is_curved
    )
    if spec.prior.shares is not None:
        added = added + (sum(spec.prior.shares) - 2) * ~spec.is_free
    items = np.median(np.bincount(spec.row_item, added))
    return (f"{spec.classes.name}s", float(classes)) if classes > items else ("items", float(items))


def _prior(table: pd.DataFrame) -> Iterator[Block]:
    yield Picture.of(
        "Prior against data",
        "A dot for each probability, placed by how far it moves when the prior or the data weigh "
        "a little more. In the grey band the prior hardly matters. Diamonds follow it more than "
        "the data.",
        "result.plot_prior_sensitivity()",
        check_plots.plot_sensitivity(table, THRESHOLD),
    )
    shown = table.set_index("label")[["prior", "likelihood"]].rename(columns={"likelihood": "data"})
    yield Table.of("Most sensitive to the prior", shown.rename_axis("quantity"), most=8)


def _loo(loo: Loo, n_parameters: int) -> Iterator[Block]:
    yield Picture.of(
        "Reliability of LOO",
        "Respondents right of the dashed line sway the fit so much that LOO cannot estimate how "
        "well the others predict them. A few do no harm.",
        "result.plot_loo()",
        check_plots.plot_loo(loo.pareto_k, loo.counts, loo.good_k),
    )
    elpd = f"{loo.elpd:,.1f}, standard error {loo.se:,.1f}".replace("-", "−")
    lines = {
        "ELPD": f"{elpd}; higher is better among models of the same data",
        "Parameters": f"{loo.p:,.1f} effective, of {n_parameters:,}",
        "Pareto k": f"{loo.n_unreliable:,} of {loo.counts.sum():,.0f} above {loo.good_k:.2f}",
    }
    yield Facts("Leaving out one respondent at a time", list(lines.items()))
