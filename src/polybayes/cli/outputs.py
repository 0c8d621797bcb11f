"""What an analysis leaves in its folder and prints: the saved result, tables and the report."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from polybayes.bayes_factors.result import MonotonicityTest
from polybayes.cli.console import Console
from polybayes.cli.folder import Folder
from polybayes.errors import InputError
from polybayes.findings import CAUTION, PROBLEM, Verdict
from polybayes.inputs.responses import Responses
from polybayes.reports.page import Reviewed, write_report
from polybayes.reports.spreadsheet import write_csv
from polybayes.results.result import Result
from polybayes.results.review.parts import NamedTable, Part
from polybayes.results.review.review import Review
from polybayes.results.review.sampling import Sampling

FIT, REPORT = "fit.nc", "report.html"
TEST_FILES = (FIT, REPORT, "bayes_factors.csv", "verdicts.csv", "scalability.csv")


def fit_files(*parts: type[Part]) -> list[str]:
    """All that a fit may write, whose review has these parts."""
    tables = ["classification", *Sampling.table_names]
    tables += [name for part in parts for name in part.table_names]
    return [FIT, REPORT, *(f"{name}.csv" for name in tables)]


def by_respondent(table: pd.DataFrame) -> pd.DataFrame:
    """A table whose index is named: by the ids' column, or ``row`` from 1 if there were none."""
    if isinstance(table.index, pd.RangeIndex) and table.index.name is None:
        return table.set_axis((table.index + 1).rename("row"))
    return table if any(table.index.names) else table.rename_axis("id")


def write_fit(
    result: Result,
    folder: Folder,
    console: Console,
    parts: Iterable[Part] = (),
    classified: Responses | None = None,
) -> Review[Any]:
    """Write a fit's files, with any further ``parts`` of its review, and print its verdicts."""
    review = result._review()
    review.parts += parts

    def tables() -> Iterator[NamedTable]:
        yield "classification", by_respondent(result.classify(classified))
        yield from review.outputs()

    _write(result, tables(), review, folder, console)
    lines = review.facts
    shown = [
        (key, lines[key]) for key in ("Model", "Estimator", "Posterior", "Fit") if key in lines
    ]
    console.say()
    console.lines([*shown, ("Seed", str(result.seed))])
    _tell(review.verdict, console)
    return review


def write_test(
    test: MonotonicityTest,
    folder: Folder,
    console: Console,
    notices: tuple[str, ...] = (),
) -> None:
    """Write a monotonicity test's files, and print its verdicts."""
    review = test._review()
    review.notices = notices

    def tables() -> Iterator[NamedTable]:
        yield "bayes_factors", test.table
        worded = {name: test.verdicts[name].map(console.reword) for name in ("reason", "advice")}
        yield "verdicts", test.verdicts.assign(**worded)
        if test.scalability is not None:
            yield "scalability", test.scalability

    _write(test, tables(), review, folder, console)
    console.say()
    console.lines([("Bayes factors", f"{len(test.table):,}"), ("Seed", str(test.seed))])
    _tell(review.verdict, console)


def _write(
    result: Any,
    tables: Iterator[NamedTable],
    review: Reviewed,
    folder: Folder,
    console: Console,
) -> None:
    """The saved result goes first, so that whatever fails later costs no draws."""
    result.save(folder.file(FIT), overwrite=folder.overwrite)
    folder.clear_earlier_run()
    try:
        with _keeping(folder, "The tables and the report"), console.busy("Writing the tables"):
            for name, table in tables:
                write_csv(table, folder.file(f"{name}.csv"))
        with _keeping(folder, "The report"), console.busy("Checking the fit"):
            write_report(review, folder.file(REPORT), folder.overwrite, console.reword)
    finally:
        folder.record()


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
    checks = verdict.checks
    shown = [f for f in checks if f.level in (PROBLEM, CAUTION) or f.kind.topic == "Convergence"]
    lines = [
        (f.kind.topic, "See the warning above." if f.text in console.warned else f.text)
        for f in shown or checks[:1]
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
