"""Progress bars on standard error."""

import time
from collections.abc import Iterable, Iterator
from importlib.util import find_spec

from rich.console import Console
from rich.progress import track

_PATIENCE = 0.5  # seconds; a quicker job would only flash its bar, and litter a notebook


def is_shown(progress: bool | None) -> bool:
    """``None`` shows progress in a terminal or a notebook, and stays silent in logs and pipes."""
    if progress is None:
        console = Console(stderr=True)
        # In a notebook, rich draws its bars with ipywidgets.
        return find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    return progress


def tracked[T](
    steps: Iterable[T], label: str, progress: bool | None, total: int | None = None
) -> Iterator[T]:
    """Iterate, under a bar that appears if that takes a while and disappears when done."""
    steps, began = iter(steps), time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if progress is not False and time.monotonic() - began > _PATIENCE:
            if is_shown(progress):
                console = Console(stderr=True)
                steps = iter(track(steps, label, total, done, console=console, transient=True))
            break
    yield from steps
