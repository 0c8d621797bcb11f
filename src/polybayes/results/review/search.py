"""The review of a search for a point estimate."""

from collections.abc import Iterator
from typing import Any

from polybayes.findings import FINE, NOTE, PROBLEM, Finding
from polybayes.reports.check_plots import plot_starts
from polybayes.reports.page import Block, Picture, Section
from polybayes.results.point import PointFit
from polybayes.results.review.findings import CONVERGENCE, UNCONFIRMED_MAXIMUM
from polybayes.results.review.parts import Run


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
        if fit.best.converged and fit.starts_at_best == 1 < starts:
            yield UNCONFIRMED_MAXIMUM.found(NOTE, **figures)
        else:
            yield CONVERGENCE.found(FINE if fit.best.converged else PROBLEM, **figures)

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
