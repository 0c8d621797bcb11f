"""What a learned Q-matrix and a learned structure have in common."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.display import Described
from polybayes.errors import FitWarning, InputError, require_count
from polybayes.findings import PROBLEM, Finding, Verdict
from polybayes.inputs.responses import Coding, Responses
from polybayes.learning import findings
from polybayes.learning.chains import Diagnostics
from polybayes.learning.draws import Draws
from polybayes.learning.pairs import pair_fit
from polybayes.results.fit import Data

if TYPE_CHECKING:
    import xarray as xr

    from polybayes.learning.review import LearnedReview
    from polybayes.results.review.parts import Part


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Described):
    """A posterior in which every draw has a table of its own.

    Attributes
    ----------
    seed : int
        The seed that repeats the run, also where none was given.
    n_respondents : int
        Those learned from: all who answered, or a random sample of very many.
    """

    _data: Data
    _draws: Draws
    _diagnostics: Diagnostics
    _found: Mapping[str, Any]  # what else the run found, as a saved file holds it
    seed: int
    n_respondents: int

    kind: ClassVar[str]  # its name in a saved file

    @property
    def has_data(self) -> bool:
        """False for a result that was saved with ``include_data=False``."""
        return isinstance(self._data, Responses)

    @property
    def responses(self) -> Responses:
        """The responses that were given."""
        if not isinstance(self._data, Responses):
            raise InputError("This needs the responses, but the result was saved without them.")
        return self._data

    @property
    def coding(self) -> Coding:
        """How the raw answers were coded. New answers are coded in the same way."""
        return self._data.coding if isinstance(self._data, Responses) else self._data

    @property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat, bulk ESS and Monte Carlo error of the monitored quantities, worst first."""
        return self._diagnostics.table

    @property
    def converged(self) -> bool:
        """Whether every row of `diagnostics` passes."""
        return self._diagnostics.converged

    @property
    def convergence(self) -> str:
        """Whether the run converged, in a sentence; if not, what is at fault and what to try."""
        return str(self._diagnostics)

    def log_likelihood(self, responses: Any = None) -> pd.Series:
        """ln P(answers) of each respondent, as the log of the mean over all that was learned.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, to which the missing codes, reversal and merges are applied once. By
            default those learned from, whose values flatter the model.

        Returns
        -------
        Series
            One value per input row, under the same index. A row without answers gets 0.
        """
        coded = self._coded(responses)
        by_pattern = self._draws.log_predictive(coded.patterns.ranks)
        by_pattern[coded.patterns.ranks.max(axis=1) < 0] = 0.0
        return pd.Series(by_pattern[coded.patterns.inverse], coded.index, name="log_likelihood")

    def verdict(self) -> Verdict:
        """Whether what was learned can be relied on.

        Returns
        -------
        Verdict
            Its ``level`` is "fine", "caution" or "problem", and ``findings`` has the reasons.
        """
        found = [*self._findings(), findings.fit_to_pairs(self._pairs)]
        return findings.judge(found, len(self.coding.items))

    def description(self) -> dict[str, str]:
        """What was learned, and what each check found, line by line."""
        verdict = self.verdict()
        checks = {finding.kind.topic: finding.text for finding in verdict.checks}
        return self._facts() | checks | {"Verdict": verdict.headline}

    def report(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the report: one HTML file that holds no respondent's id or answers.

        Parameters
        ----------
        path : str or Path
            The file to write.
        overwrite : bool, default False
            Whether to replace a file that exists.

        Returns
        -------
        Path
            The file that was written.
        """
        from polybayes.reports.page import write_report

        return write_report(self._review(), path, overwrite)

    def save(self, path: str | Path, *, include_data: bool = True, overwrite: bool = False) -> Path:
        """Write the result to one netCDF file, which `load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        include_data : bool, default True
            Keep the respondents' ids and answers. A learned structure cannot do without them.
        overwrite : bool, default False
            Whether to replace a file that exists.

        Returns
        -------
        Path
            The file that was written.
        """
        from polybayes import storage

        record = {
            "coding": self.coding.to_dict(),
            "seed": self.seed,
            "n_respondents": self.n_respondents,
            "diagnostics": self.diagnostics,
            "traces": self._diagnostics.traces,
            "found": dict(self._found),
        }
        if include_data and isinstance(data := self._data, Responses):
            record |= data.to_record()
        else:
            self._require_anonymous()
        tree = storage.pack(record | self._draws.to_record(), {})
        return storage.write(tree, self.kind, path, overwrite)

    @classmethod
    def _restore(cls, tree: xr.DataTree) -> Self:
        """The inverse of `save`."""
        from polybayes import storage

        record = storage.unpack(tree)
        data: Data = (coding := Coding.from_dict(record["coding"]))
        if "ranks" in record:
            data = Responses.from_record(record, coding)
        diagnostics = Diagnostics(record["diagnostics"], record["traces"])
        rest = (record[name] for name in ("found", "seed", "n_respondents"))
        return cls(data, Draws.from_record(record), diagnostics, *rest)

    def _warned(self) -> Self:
        """Tell the caller of a learning function what makes its result untrustworthy."""
        for finding in self.verdict().checks:
            unsettled = finding.kind.topic == findings.CONVERGENCE.topic and not self.converged
            if unsettled or finding.level == PROBLEM:
                warnings.warn(finding.text, FitWarning, stacklevel=3)
        return self

    def _coded(self, responses: Any) -> Responses:
        if responses is None or responses is self._data:
            return self.responses
        return self.coding.apply(responses)

    def _by_respondent(
        self,
        responses: Any,
        draws: Draws,
        values: Callable[[int, Floats], Floats],
        table: Callable[[Floats, Any], pd.DataFrame],
    ) -> pd.DataFrame:
        """A row for each input row: the ``table`` of `Draws.means` and the numbers of answers."""
        coded = self._coded(responses)
        answered = (coded.patterns.ranks >= 0).sum(axis=1)
        means = draws.means(coded.patterns.ranks, values)
        pieces = [table(piece, answered[where]) for where, piece in means]
        return pd.concat(pieces).take(coded.patterns.inverse).set_axis(coded.index)

    def _thinned(self, draws: int) -> Draws:
        require_count(draws=draws)
        return self._draws.thinned(draws)

    @cached_property
    def _pairs(self) -> pd.DataFrame | None:
        return pair_fit(self.responses, self._draws) if self.has_data else None

    def _sample_line(self) -> str:
        sampled = self.has_data and self.n_respondents < self.responses.n_answering
        whole = f", drawn at random from {self.responses.n_answering:,}" if sampled else ""
        return f"{self.n_respondents:,} respondents{whole}"

    def _review(self) -> LearnedReview:
        from polybayes.learning.review import LearnedReview

        size, part = self._part()
        return LearnedReview(
            title=self.kind[0].upper() + self.kind[1:],
            sizes={"respondents": self.n_respondents, "items": len(self.coding.items)} | size,
            facts=self._facts(),
            verdict=self.verdict(),
            responses=self.responses if self.has_data else None,
            diagnostics=self._diagnostics,
            pairs=self._pairs,
            seed=self.seed,
            own=part,
        )

    def _require_anonymous(self) -> None:
        """Refuse if the draws would give away a respondent's answers."""

    @abstractmethod
    def _facts(self) -> dict[str, str]:
        """What was learned, line by line."""

    @abstractmethod
    def _findings(self) -> list[Finding]:
        """The checks of the run, and those particular to this kind of table."""

    @abstractmethod
    def _part(self) -> tuple[dict[str, int], Part]:
        """The table's size, and its own sections and tables."""


def at_most_one(probabilities: Floats) -> Floats:
    """Sums of probabilities, without their rounding error above 1."""
    return np.minimum(probabilities, 1.0)
