"""Progress on standard error: bars in a terminal or notebook, and plain lines in a pipe."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import Self

from rich.console import Console
from rich.progress import track
from rich.status import Status

_PATIENCE = 0.5  # seconds; a quicker job would only flash its bar, and litter a notebook
_LONG = 10.0  # seconds: a run that is announced, and the time between plain lines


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


class Progress:
    """How a run of unknown length stands. Any thread may update it; a short run is silent."""

    def __init__(self, progress: bool | None) -> None:
        self._progress, self._lock = progress, threading.Lock()
        self._status: Status | None = None
        self._began = self._last_line = self._last_update = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._status:
            self._status.stop()

    def say(self, sentence: str) -> None:
        """Print a line that stays."""
        if self._progress is not False:
            print(sentence, file=sys.stderr, flush=True)
            self._last_line = time.monotonic()

    def expect(self, seconds: float, ending: str) -> None:
        """Announce a long run."""
        if seconds > _LONG:
            self.say(f"The draws are likely to take about {duration(seconds)}{ending}.")

    def update(self, standing: str) -> None:
        """Replace the status, or print it now and then where nothing can be replaced."""
        with self._lock:
            now = time.monotonic()
            if self._progress is False or now - self._last_update < _PATIENCE:
                return
            self._last_update, text = now, f"{now - self._began:.0f} s: {standing}"
            if self._status:
                self._status.update(text)
            elif is_shown(None):
                self._status = Console(stderr=True).status(text)
                self._status.start()
            elif self._progress or now - self._last_line > _LONG:
                self.say(text)


def duration(seconds: float) -> str:
    """In round words."""
    if seconds < 90:
        return f"{max(5 * round(seconds / 5), 5)} s"
    return f"{round(seconds / 60)} minutes"
