"""Common to all figures: colours, axes, users' names as labels, and display in a notebook."""

import io
import re
from collections.abc import Sequence
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Blue and vermilion stay apart for colour-blind readers.
BLUE, RED, INK, GREY, BAND, PALE = "#0072b2", "#d55e00", "#1f2933", "#767676", "#e8e8e8", "#c6dded"
WIDTH = 4.6  # inches: readable on a phone, and two fit across a page
SMALL = 8.5


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=120)
        return picture.getvalue()


def panel(
    ax: Axes | None, height: float = 2.9, *, left: float = 0.65, top: float = 0.12, **labels: Any
) -> tuple[Figure, Axes]:
    """The user's axes, or new ones with margins in inches, which draw twice as fast as a layout."""
    if ax is None:
        box = left / WIDTH, 0.5 / height, 1 - (left + 0.2) / WIDTH, 1 - (0.5 + top) / height
        ax = NotebookFigure(figsize=(WIDTH, height)).add_axes(box)
    return cast(Figure, ax.get_figure(root=True)), tidy_axes(ax, **labels)


def tidy_axes(ax: Axes, xlabel: str = "", ylabel: str = "") -> Axes:
    """Two quiet spines and small labels."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(labelsize=SMALL, color=GREY, length=3)
    ax.set_xlabel(xlabel, fontsize=9)
    ax.set_ylabel(ylabel, fontsize=9)
    return ax


def label_rows(ax: Axes, rows: Sequence[float], names: Sequence[str]) -> None:
    """Name rows to the left of the axes. Plain text is far quicker than ticks."""
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    for row, name in zip(rows, names, strict=True):
        write(ax, -0.02, row, name, ha="right", transform=ax.get_yaxis_transform())


def write(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    """Users' text as it is, never as mathematics."""
    style.setdefault("size", SMALL)
    ax.text(x, y, text, va="center", parse_math=False, usetex=False, **style)


def margin_for(names: Sequence[str]) -> float:
    """The inches that row labels need."""
    return 0.25 + 0.066 * max(map(len, names), default=0)


def shorten(name: object, width: int) -> str:
    """One printable line, cut in the middle, since long names often differ only at the end."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def shorten_sum(label: str, width: int) -> str:
    """Shorten each name of ``a + b + c``, so that none of them drops out."""
    joint = " or " if " or " in label and " + " not in label else " + "  # as in a PDINO group
    names = label.split(joint)
    if len(label) <= width or len(names) == 1:
        return shorten(label, width)
    if opening := re.match("not all of ", label):  # a PDINA group
        return opening[0] + shorten_sum(label[opening.end() :], width - opening.end())
    each = max((width + 1) // len(names) - 1, 4)
    return shorten(
        ("+" if joint == " + " else "/").join(
            n if len(n) <= each else f"{n[: each - 1]}." for n in names
        ),
        width + 4,
    )
