"""The parts of a report, and how they become one HTML file."""

import base64
import io
import platform
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from polybayes import __version__
from polybayes.files import atomic, require_writable
from polybayes.findings import Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FONT = "text{font-family:'Helvetica Neue',Arial,'Liberation Sans',sans-serif!important}"
_SMALLEST_SCALE = 62  # CSS pixels per inch of figure, below which its labels cannot be read


@dataclass(frozen=True)
class Picture:
    """Figures under one caption, which says how to read them and which call draws them."""

    title: str
    caption: str
    call: str
    images: list[dict[str, Any]]

    @classmethod
    def of(
        cls, title: str, caption: str, call: str, *figures: Figure, phone: Iterable[Figure] = ()
    ) -> Picture:
        """Draw the figures now, as SVG. On a narrow screen, ``phone`` replaces the first ones."""
        pairs = zip_longest(map(_image, figures), map(_image, phone))
        return cls(title, caption, call, [image | {"phone": narrow} for image, narrow in pairs])


@dataclass(frozen=True)
class Table:
    """A table as text. ``numeric`` says which columns align to the right."""

    title: str
    caption: str
    header: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    total: int
    folded: bool

    @classmethod
    def of(
        cls,
        title: str,
        frame: pd.DataFrame,
        caption: str = "",
        *,
        most: int = 12,
        digits: int = 3,
        folded: bool = False,
    ) -> Table:
        """The first rows of a frame, with its named index and without columns that are blank."""
        shown = frame.head(most)
        columns = [
            (n, shown.index.get_level_values(i)) for i, n in enumerate(shown.index.names) if n
        ]
        numeric = [False] * len(columns) + [dtype.kind in "iuf" for dtype in shown.dtypes]
        cells = [[str(label) for label in labels] for _, labels in columns]
        cells += [[_cell(value, digits) for value in column] for _, column in shown.items()]
        header = [
            str(name).replace("_", " ") for name in (*(name for name, _ in columns), *shown.columns)
        ]
        kept = [k for k, column in enumerate(cells) if any(column)]
        rows = [list(row) for row in zip(*(cells[k] for k in kept), strict=True)]
        labels = [header[k] for k in kept], [numeric[k] for k in kept]
        return cls(title, caption, *labels, rows, len(frame), folded)


@dataclass(frozen=True)
class Facts:
    """Labelled lines."""

    title: str
    lines: list[tuple[str, str]]


type Block = str | Picture | Table | Facts


class Section(NamedTuple):
    """A heading with its blocks. A string is a paragraph."""

    key: str
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Page:
    """A whole report."""

    title: str
    figures: Mapping[str, str]
    verdict: Verdict
    sections: list[Section]
    notices: list[str] = field(default_factory=list)

    def render(self, reword: Callable[[str], str] = str) -> str:
        """The HTML. All text is escaped, and nothing is fetched or run."""

        def prose(text: str) -> Markup:
            # Names in quotes are the user's own, so their backticks are no markup.
            parts = re.split(
                r"((?<!\w)'.*?'(?!\w))|`(\w+(?:=[^`]*)?)`|(?<!\S)(--[a-z-]+)", reword(text)
            )
            code = Markup("<code>{}</code>").format
            return Markup().join(
                code(p) if k % 4 > 1 else escape(p) for k, p in enumerate(parts) if p
            )

        environment = templates()
        environment.filters |= {"prose": prose, "kind": lambda block: type(block).__name__}
        return environment.get_template("report.html").render(page=self)


class Reviewed(Protocol):
    """Whatever has a report: the review of a fit or of a test."""

    def page(self) -> Page: ...


def write_report(
    review: Reviewed, path: str | Path, overwrite: bool, reword: Callable[[str], str] = str
) -> Path:
    """Run the checks and write the page, whole or not at all. ``reword`` takes its sentences."""
    import matplotlib.style

    path = require_writable(path, overwrite)
    # Draw the same whatever the user's settings, and leave the letters to the browser's fonts.
    style = {"svg.fonttype": "none", "svg.hashsalt": "report"}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        text = review.page().render(reword)
    with atomic(require_writable(path, overwrite)) as file:
        file.write(text.encode())
    return path


def templates() -> Environment:
    """The package's HTML templates, which escape all text."""
    return Environment(
        loader=PackageLoader("polybayes.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def provenance(lines: Mapping[str, str], packages: Iterable[str]) -> Section:
    """The last section: what it takes to repeat the analysis."""
    libraries = ", ".join(f"{name} {version(name)}" for name in packages)
    made = {
        "Report written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC by polybayes {__version__}",
        "Installed": f"Python {platform.python_version()}, {libraries}",
    }
    return Section("versions", "Versions and seed", [Facts("", [*lines.items(), *made.items()])])


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:z,.{digits}f}".replace("-", "−")
    return f"{value:,}" if isinstance(value, int | np.integer) else str(value)


def _image(figure: Figure) -> dict[str, Any]:
    """As an image and not inline, an SVG can neither run anything nor clash with another's ids."""
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=200, metadata=dict.fromkeys(["Date", "Creator"]))
    svg = text.getvalue().replace("</style>", f"{_FONT}</style>", 1)
    svg = re.sub(r"font-family: [^;\"]*;? ?(?=[^<>]*>)", "", svg)  # a long list, on every label
    svg = re.sub(
        r"\s*\n\s*|[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", svg
    )  # XML has no control characters
    width, height = figure.get_size_inches()
    return {
        "data": base64.b64encode(svg.encode()).decode(),
        "width": round(100 * width),
        "height": round(100 * height),
        "least": round(_SMALLEST_SCALE * width),
        "wide": width > 5.5,
    }
