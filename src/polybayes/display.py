"""How models and results print, and show in a notebook."""

import re
from abc import abstractmethod
from contextlib import suppress
from html import escape
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a name must not steer the terminal


def print_safely(text: str, stream: TextIO | None) -> None:
    """Neither a narrow encoding nor a closed pipe may cost the user a fit."""
    if stream is None:  # as under pythonw
        return
    encoding = stream.encoding or "utf-8"
    with suppress(BrokenPipeError):
        text = _CONTROL.sub(" ", text).encode(encoding, "backslashreplace").decode(encoding)
        print(text, file=stream, flush=True)


class Described:
    """Shows itself as a short list of labelled lines."""

    @abstractmethod
    def description(self) -> dict[str, str]:
        """The lines, by label."""

    def __repr__(self) -> str:
        lines = self.description()
        width = max(map(len, lines)) + 2
        return "\n".join(f"{label + ':':{width}}{text}" for label, text in lines.items())

    def _repr_html_(self) -> str:
        left = 'style="text-align:left;vertical-align:top"'
        rows = "".join(
            f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(text)}</td></tr>"
            for label, text in self.description().items()
        )
        return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'
