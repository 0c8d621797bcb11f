"""Writing files without ever leaving half of one, or replacing one unasked."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polybayes.errors import InputError


def require_writable(path: str | Path, overwrite: bool) -> Path:
    """Create the file's folder, and refuse now what would fail later."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"'{path}' is a folder; give the name of a file.")
    if path.exists() and not overwrite:
        raise InputError(f"'{path}' already exists; choose another name, or use `overwrite`.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write in the folder '{path.parent}': {error.strerror}.") from None
    return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of ``path`` only if the block succeeds."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".polybayes-") as folder:
        yield Path(folder, path.name)
        os.replace(Path(folder, path.name), path)
