"""What an analysis leaves in its folder and prints: the saved result, tables and the report."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pandas as pd

from polybayes.bayes_factors.result import MonotonicityTest
from polybayes.bayes_factors.scalability import scalability
from polybayes.cli.console import Console
from polybayes.cli.folder import Folder
from polybayes.errors import InputError
from polybayes.inputs.responses import Responses
from polybayes.polim.results import PoLIMResult
from polybayes.reports.fit_page import fit_page
from polybayes.reports.html import house_style, write_page
from polybayes.reports.monotonicity_page import monotonicity_page
from polybayes.reports.page import CAUTION, PROBLEM, Page, Verdict
from polybayes.reports.review import Review
from polybayes.reports.spreadsheet import write_csv
from polybayes.results.result import Result

if TYPE_CHECKING:
    from polybayes.polim.extraction import Extraction

FIT, REPORT = "fit.nc", "report.html"
_FIT_TABLES = ("item_probabilities", "class_probabilities", "classification", "diagnostics")
_TABLES = {
    "gpdm": (*_FIT_TABLES, "prevalence", "guessing_and_slip", "accuracy"),
    "polim": (*_FIT_TABLES, "conditions"),
    "extraction": (*_FIT_TABLES, "conditions", "states", "extraction"),
    "monotonicity": ("bayes_factors", "verdicts", "scalability"),
}


def file_names(kind: str) -> list[str]:
    """All that an analysis of this kind may write."""
    return [FIT, REPORT, *(f"{name}.csv" for name in _TABLES[kind])]


def by_respondent(table: pd.DataFrame) -> pd.DataFrame:
    """A table whose index is named: by the ids' column, or ``row`` from 1 if there were none."""
    if isinstance(table.index, pd.RangeIndex) and table.index.name is None:
        return table.set_axis((table.index + 1).rename("row"))
    return table if any(table.index.names) else table.rename_axis("id")


def write_fit(
    result: Result,
    folder: Folder,
    console: Console,
    extraction: "Extraction | None" = None,
) -> Review:
    """Write a fit's files, and print its verdicts."""
    review = Review(result)

    def tables() -> Iterator[tuple[str, pd.DataFrame]]:
        if extraction is not None:
            yield "states", extraction.states.set_axis(result.spec.classes)
            yield "extraction", extraction.record
        yield "item_probabilities", review.item_probabilities
        yield "class_probabilities", review.class_probabilities
        yield "classification", by_respondent(result.classify(extraction and extraction.responses))
        if review.posterior is not None:
            yield "diagnostics", review.posterior.diagnostics
        if review.gpdm is not None:
            yield "prevalence", review.gpdm.prevalence()
            yield "guessing_and_slip", review.gpdm.guessing_and_slip()
            yield "accuracy", review.accuracy
        if isinstance(result, PoLIMResult):
            yield "conditions", result.conditions()

    page = _write(result, tables(), lambda: fit_page(review, extraction), folder, console)
    lines = result.description()
    shown = [
        (key, lines[key]) for key in ("Model", "Estimator", "Posterior", "Fit") if key in lines
    ]
    console.say()
    console.lines([*shown, ("Seed", str(result.seed))])
    _tell(page.verdict, console)
    return review


def write_test(
    test: MonotonicityTest,
    responses: Responses,
    folder: Folder,
    console: Console,
    notice: str | None = None,
) -> None:
    """Write a monotonicity test's files, and print its verdicts."""
    found: dict[str, pd.DataFrame] = {}

    def tables() -> Iterator[tuple[str, pd.DataFrame]]:
        yield "bayes_factors", test.table
        yield "verdicts", test.verdicts.assign(advice=test.verdicts["advice"].map(console.reword))
        scales = pd.Series(test.items).groupby([table.scale for table in test.tables], sort=False)
        try:
            parts = {name: scalability(responses, items=list(items)) for name, items in scales}
        except InputError as error:  # H needs complete cases, which the test does not
            console.warn(f"Mokken's H is left out. {error}")
        else:
            whole = parts[""] if "" in parts else pd.concat(parts, names=["scale"])
            yield "scalability", found.setdefault("H", whole)

    page = _write(
        test, tables(), lambda: monotonicity_page(test, found.get("H"), notice), folder, console
    )
    console.say()
    console.lines([("Bayes factors", f"{len(test.table):,}"), ("Seed", str(test.seed))])
    _tell(page.verdict, console)


def _write(
    result: Result | MonotonicityTest,
    tables: Iterator[tuple[str, pd.DataFrame]],
    build: Callable[[], Page],
    folder: Folder,
    console: Console,
) -> Page:
    """The saved result goes first, so that whatever fails later costs no draws."""
    result.save(folder.file(FIT), overwrite=folder.overwrite)
    folder.clear_earlier_run()
    try:
        with _keeping(folder, "The tables and the report"), console.busy("Writing the tables"):
            for name, table in tables:
                write_csv(table, folder.file(f"{name}.csv"))
        with _keeping(folder, "The report"), console.busy("Checking the fit"), house_style():
            page = build()
            write_page(page, folder.file(REPORT), console.reword)
    finally:
        folder.record()
    return page


@contextmanager
def _keeping(folder: Folder, what: str) -> Iterator[None]:
    safe = f"the result is safe in '{folder.path / FIT}'"
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Interrupted, but {safe}.") from None
    except Exception as error:
        reason = f"{type(error).__name__}: {' '.join(str(error).split()).rstrip('.')}"
        raise InputError(f"{what} could not be written ({reason}), but {safe}.") from error


def _tell(verdict: Verdict, console: Console) -> None:
    console.say(f"\n{verdict.headline}")
    grave = [
        f for f in verdict.findings if f.level in (PROBLEM, CAUTION) or f.topic == "Convergence"
    ]
    lines = [
        (
            finding.topic,
            "See the warning above." if finding.text in console.warned else finding.text,
        )
        for finding in grave or verdict.findings[:1]
    ]
    items = [f"'{item}' {text}" for item, text in verdict.items.items()]
    if len(items) > 4:
        items[3:] = [f"The report names {len(items) - 3} more."]
    console.lines([*lines, *(("" if k else "Items", text) for k, text in enumerate(items))])


def tell_files(folder: Folder, console: Console) -> None:
    """Say where the results are."""
    others = [name for name in folder.written if name != REPORT]
    if others:
        console.say(f"\nWrote {', '.join(others)} in {folder.path}{os.sep}")
    if REPORT in folder.written:
        console.say(f"Open {folder.path / REPORT} in a browser.")
