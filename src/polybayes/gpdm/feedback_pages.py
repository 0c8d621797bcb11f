"""Printable feedback: a page for each cohort, such as a class of pupils, and one for each pupil."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.files import atomic
from polybayes.gpdm.feedback import EVERYONE, REASONS, STATUSES, Feedback
from polybayes.limits import require_within
from polybayes.reports.page import templates

MAX_PAGES = 20_000


def write_pages(
    path: Path, feedback: Feedback, cohorts: pd.Categorical, title: str, warnings: list[str]
) -> Path:
    """Write the pages to ``path``, whole or not at all. Teachers' pages show the warnings."""
    advice = "pass the responses of one school or class at a time"
    require_within(len(cohorts), MAX_PAGES, "respondents", "The feedback file", advice)
    pages = (
        templates()
        .get_template("feedback.html")
        .stream(
            title=title,
            warnings=warnings,
            attributes=feedback.attributes,
            barely_measured=feedback.barely_measured.tolist(),
            certainty=f"{100 * feedback.certainty:g}%",
            statuses=STATUSES,
            reasons=REASONS,
            n_items=len(feedback.responses.items),
            cohorts=_cohorts(feedback, cohorts),
        )
    )
    with atomic(path) as file:
        pages.dump(file, encoding="utf-8")
    return path


def _cohorts(feedback: Feedback, cohorts: pd.Categorical) -> Iterator[dict[str, Any]]:
    counts = feedback.by_cohort(cohorts)[list(STATUSES)].to_numpy()
    counts = counts.reshape(-1, len(feedback.attributes), len(STATUSES))
    names = _names(feedback.responses.index)
    for code, name in enumerate(cohorts.categories):
        rows = np.flatnonzero(cohorts.codes == code)
        yield {
            "name": None if name == EVERYONE else name,
            "size": int(counts[code, 0].sum()),
            "counts": counts[code].tolist(),
            "pupils": _pupils(feedback, rows, names),
        }


def _names(index: pd.Index) -> list[str]:
    """The ids as text. Rows without ids are counted from one, as a teacher would."""
    if index.name is None and index.equals(pd.RangeIndex(len(index))):
        return [f"Row {number}" for number in range(1, len(index) + 1)]
    return [", ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in index]


def _pupils(feedback: Feedback, rows: Ints, names: list[str]) -> list[dict[str, Any]]:
    # A model is never certain, so nothing rounds to 0% or 100%.
    percent = (100 * feedback.probability[rows]).round().clip(1, 99).astype(int)
    columns = feedback.status[rows], feedback.reason[rows], percent, feedback.answered[rows]
    answered = (feedback.responses.ranks[rows] >= 0).sum(axis=1).tolist()
    return [
        {"name": names[row], "answered": total, "skills": skills}
        for row, total, skills in zip(rows, answered, np.dstack(columns).tolist(), strict=True)
    ]
