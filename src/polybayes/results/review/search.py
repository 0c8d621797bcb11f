"""The review of a search for a point estimate."""

from collections.abc import Iterator
from typing import Any

from polybayes.findings import CAUTION, FINE, PROBLEM, Finding, Kind, number
from polybayes.inference.ascent import RIVAL, SHIFT
from polybayes.reports.check_plots import plot_starts
from polybayes.reports.page import Block, Picture, Section, Table
from polybayes.results.point import PointFit
from polybayes.results.review.findings import CONVERGENCE
from polybayes.results.review.parts import Run

RECLASSIFIED = 0.1  # the share of respondents, beyond which the conclusions differ

_MORE = "Confirm the maximum with more `starts`, or sample the posterior."
STABLE = Kind(
    "stable",
    "Stability",
    "convergence",
    "{agreeing} starts came to these conclusions, and no start that fits as well disagrees.",
)
RIVALS = Kind(
    "rival maxima",
    "Stability",
    "convergence",
    "The conclusions depend on which maximum is taken. Within {within:g} of the best "
    "log-likelihood, a {share} moves by up to {shift:.2f}, and up to {reclassified:.0%} of the "
    "respondents are classified otherwise.",
    "Sample the posterior, which spans the rival maxima, or fit a simpler model; see `maxima`.",
)
UNCONFIRMED = Kind(
    "unconfirmed maximum",
    "Stability",
    "convergence",
    "No other of the {starts} starts came near the best one, so a better maximum may exist.",
    _MORE,
)
UNCHECKED_STABILITY = Kind(
    "stability not checked", "Stability", "convergence", "Not checked: {reason}.", _MORE, False
)


class Search(Run):
    """Where the starts of EM ended."""

    def __init__(self, fit: PointFit[Any]) -> None:
        self.fit, self.name = fit, str(fit.estimator)
        if fit.estimator.method == "md":
            self.remedy = (
                "Refit with `method='em'`: minimum discrepancy is biased, which shows as misfit."
            )

    def findings(self) -> Iterator[Finding]:
        fit, starts = self.fit, len(self.fit.start_logliks)
        figures = {"run": fit.convergence, "starts": starts, "at_best": fit.starts_at_best}
        yield CONVERGENCE.found(FINE if fit.best.converged else PROBLEM, **figures)
        if fit.estimator.method == "em":
            yield self._stability(starts)

    def _stability(self, starts: int) -> Finding:
        table = self.fit.maxima
        if starts == 1:
            return UNCHECKED_STABILITY.found(CAUTION, reason="EM had a single start")
        if table is None:
            return UNCHECKED_STABILITY.found(CAUTION, reason="the file holds only the best maximum")
        shift, reclassified = table[["shift", "reclassified"]].max()
        if shift > SHIFT or reclassified > RECLASSIFIED:
            share = "prevalence" if self.fit.spec.attributes.shape[1] else "state's share"
            figures = {"share": share, "shift": shift, "reclassified": reclassified}
            return RIVALS.found(PROBLEM if shift > 2 * SHIFT else CAUTION, within=RIVAL, **figures)
        if (agreeing := int(table["starts"].sum())) == 1:
            return UNCONFIRMED.found(CAUTION, starts=starts)
        return STABLE.found(FINE, agreeing=agreeing)

    def sentences(self) -> Iterator[str]:
        fit = self.fit
        if fit.estimator.method == "md":
            yield f"The parameters were estimated by {fit.estimator}."
            return
        errors = "the outer product of the scores"
        if fit.replicates is not None:
            errors = f"{len(fit.replicates):,} resamples"
        yield (
            "The parameters were estimated by maximum likelihood, with the EM algorithm under "
            f"squared extrapolation (Varadhan & Roland, 2008), from "
            f"{number(len(fit.start_logliks), 'start')}, of which {fit.starts_at_best} reached the "
            f"best log-likelihood ({fit.best.loglik:.2f})."
        )
        if not fit.best.converged:
            yield "The algorithm did not converge."
        yield (
            f"Standard errors come from {errors}, and the accuracy of classification was averaged "
            "over refits of resampled respondents (Newton & Raftery, 1994)."
        )

    def sections(self) -> Iterator[Section]:
        yield Section("convergence", "Convergence", list(self._starts()))

    def _starts(self) -> Iterator[Block]:
        fit = self.fit
        yield fit.convergence
        if len(fit.start_logliks) > 1:
            yield Picture.of(
                "The starts of EM",
                "Filled marks reached the best value, and several should. Hollow ones ended at a "
                "lower maximum, or were dropped early.",
                "result.plot_convergence()",
                plot_starts(fit.best.loglik - fit.start_logliks, fit.starts_at_best),
            )
        if fit.maxima is not None and len(fit.maxima) > 1:
            caption = (
                "The data hardly prefer one of these to another. Shift is the largest change in a "
                "prevalence or a state's share, and reclassified the share of respondents."
            )
            yield Table.of("Rival maxima", fit.maxima, caption, digits=2)
