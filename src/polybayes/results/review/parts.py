"""How a model, a method of fitting or anything else contributes to the review of a fit."""

from collections.abc import Iterable

import pandas as pd

from polybayes.findings import Finding
from polybayes.reports.page import Section

type NamedTable = tuple[str, pd.DataFrame]


class Part:
    """A contributor. The review joins what its parts give, and does not ask what they are."""

    table_names: tuple[str, ...] = ()  # all that `tables` may give, known before the fit starts

    def findings(self) -> Iterable[Finding]:
        """What its checks found."""
        return ()

    def sections(self) -> Iterable[Section]:
        """Its sections of the report. Sections with one key are joined, under the first title."""
        return ()

    def sentences(self) -> Iterable[str]:
        """Its part of the methods paragraph."""
        return ()

    def tables(self) -> Iterable[NamedTable]:
        """The tables that the command line writes."""
        return ()


class Run(Part):
    """The part of the method that found the parameters."""

    name: str
    packages: tuple[str, ...] = ()  # whose versions matter, besides NumPy and numba
    remedy = ""  # for misfit, if the method itself is its likely cause
    interrupted = False
