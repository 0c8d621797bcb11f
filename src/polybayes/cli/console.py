"""What the command line prints: plain text, with Python's arguments read as its options."""

import re
import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from polybayes.display import print_safely

# A message marks an argument as `name` or `name=value`. Users' names, in quotes, are passed over.
_ARGUMENT = re.compile(r"(?<!\w)'.*?'(?!\w)|`(?P<name>\w+)(?:=(?P<value>(?:'[^']*'|[^`'])*))?`")
_OPTION_OF = {"scales": "scale"}


class Console:
    """Summaries go to standard output, and warnings, errors and progress to standard error."""

    def __init__(self, options: Collection[str], quiet: bool = False) -> None:
        self.options, self.quiet = options, quiet
        self.progress = False if quiet else None
        self.warned: set[str] = set()

    def reword(self, text: str) -> str:
        """Turn `min_group` into --min-group, and `method='em'` into --method em."""

        def as_option(match: re.Match[str]) -> str:
            if (name := _OPTION_OF.get(match["name"], match["name"])) not in self.options:
                return match[0]
            option, value = f"--{name.replace('_', '-')}", (match["value"] or "True").strip("'")
            if value.startswith("["):
                value = re.sub(r"\[([^][]*)\](?=.)", lambda m: m[1].replace(", ", "+"), value)
                value = re.sub(r"[][']", "", value).replace(", ", ",")
            value = f'"{value}"' if " " in value else value
            switches = {"True": option, "": option, "False": f"no {option}"}
            if name.endswith(("header", "restrain")):
                switches["False"] = f"--no-{option[2:]}"
            return switches.get(value, f"{option} {value}")

        return _ARGUMENT.sub(as_option, text)

    def say(self, text: str = "") -> None:
        """Print text as it is."""
        if not self.quiet:
            print_safely(text, sys.stdout)

    def lines(self, lines: Iterable[tuple[str, str]]) -> None:
        """Print labelled sentences, wrapped to the terminal."""
        width = (
            max(min(shutil.get_terminal_size().columns - 1, 110), 50)
            if sys.stdout.isatty()
            else 10**6
        )
        for label, text in lines:
            indents = {"initial_indent": f"  {label:<16} ", "subsequent_indent": " " * 19}
            wrapper = textwrap.TextWrapper(width, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
            self.say(wrapper.fill(self.reword(text)))

    def table(self, frame: Any, most: int = 16) -> None:
        """Print the first rows of a DataFrame, without its blank columns."""
        frame = frame.loc[:, (frame.notna() & (frame != "")).any()]
        text = frame.head(most).to_string(
            float_format="{:.3f}".format, na_rep="", index_names=False
        )
        more = f"\n... and {len(frame) - most:,} more" if len(frame) > most else ""
        self.say(textwrap.indent(text + more, "  "))

    def busy(self, label: str) -> AbstractContextManager[Any]:
        """A spinner, in a terminal, for work that has no bar of its own."""
        if self.quiet or not sys.stderr.isatty():
            return nullcontext()
        import rich.console

        return rich.console.Console(stderr=True).status(label)

    def warn(self, message: str) -> None:
        """Print a warning, once."""
        if message not in self.warned:
            self.warned.add(message)
            print_safely(f"Warning: {self.reword(message)}", sys.stderr)

    def fail(self, message: str) -> None:
        """Print why the command stopped."""
        print_safely(f"Error: {self.reword(message)}", sys.stderr)
