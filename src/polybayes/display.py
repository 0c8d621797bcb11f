"""How models and results print, and show in a notebook."""

from abc import abstractmethod
from html import escape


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
