"""Progress bars on standard error."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import track


def is_shown(progress: bool | None) -> bool:
    """``None`` shows progress in a terminal or a notebook, and stays silent in logs and pipes."""
    if progress is None:
        console = Console(stderr=True)
        return console.is_terminal or console.is_jupyter
    return progress


def tracked[T](
    steps: Iterable[T], label: str, progress: bool | None, total: int | None = None
) -> Iterable[T]:
    """Iterate under a bar that disappears when done."""
    if not is_shown(progress):
        return steps
    return track(steps, label, total=total, console=Console(stderr=True), transient=True)
