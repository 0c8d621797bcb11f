"""The report: one HTML file for any result."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from polybayes.errors import InputError
from polybayes.files import atomic, require_writable
from polybayes.reports.page import Page
from polybayes.results.result import Result

if TYPE_CHECKING:
    from polybayes.bayes_factors.result import MonotonicityTest


def write_report(
    result: "Result | MonotonicityTest", path: str | Path, *, overwrite: bool = False
) -> Path:
    """Write a result's diagnostic report, and return its path.

    The file needs no network and no scripts, and holds no respondent's id or answers.

    Parameters
    ----------
    result : Estimate, Posterior or MonotonicityTest
        Of a fit that was saved without its data, the checks that need them are left out.
    path : str or Path
    overwrite : bool, default False
        Whether to replace a file of that name.
    """
    path = require_writable(path, overwrite)
    return write_page(build_page(result), path)


def build_page(result: "Result | MonotonicityTest") -> Page:
    """Run the checks and draw the figures."""
    if isinstance(result, Result):
        from polybayes.reports.fit_page import fit_page
        from polybayes.reports.review import Review

        with house_style():
            return fit_page(Review(result))
    from polybayes.bayes_factors.result import MonotonicityTest
    from polybayes.reports.monotonicity_page import monotonicity_page

    if not isinstance(result, MonotonicityTest):
        raise InputError(f"A report needs a fit or a test, not a {type(result).__name__}.")
    with house_style():
        return monotonicity_page(result)


def write_page(page: Page, path: Path, reword: Callable[[str], str] = str) -> Path:
    """Write a page whole or not at all. ``reword`` is applied to its sentences."""
    with atomic(path) as temporary:
        temporary.write_text(page.render(reword), encoding="utf-8")
    return path


@contextmanager
def house_style() -> Iterator[None]:
    """Draw the same whatever the user's settings, and leave the letters to the browser's fonts."""
    import matplotlib.style

    with (
        matplotlib.style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": "report"}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield
