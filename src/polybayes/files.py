"""Writing files without ever leaving half of one, or replacing one unasked."""

import glob
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from boltons.fileutils import atomic_save

from polybayes.errors import InputError

_UNFINISHED = "polybayes-part"


def require_writable(path: str | Path, overwrite: bool) -> Path:
    """Create the file's folder, and refuse now what would fail later."""
    path = Path(path).expanduser()
    if path.exists() and not path.is_file():
        raise InputError(f"'{path}' is a folder or a device; give the name of a file.")
    if path.exists() and not overwrite:
        raise InputError(f"'{path}' already exists; choose another name, or use `overwrite`.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(f"Cannot write in the folder '{path.parent}': {error.strerror}.") from None
    return path


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path``, with its permissions, only if the block succeeds.

    A symbolic link stays, and the file that it points to is replaced.
    """
    target = path.resolve()
    stem = target.name
    for left_by_a_kill in target.parent.glob(f"{glob.escape(stem)}.????????.{_UNFINISHED}"):
        left_by_a_kill.unlink(missing_ok=True)
    part = target.with_name(f"{stem}.{secrets.token_hex(4)}.{_UNFINISHED}")
    try:
        with atomic_save(str(target), part_file=part.name) as file:
            if target.exists() and target.stat().st_gid != part.stat().st_gid:
                with suppress(PermissionError):
                    os.chown(part, -1, target.stat().st_gid)
            yield file
    finally:
        part.unlink(missing_ok=True)  # boltons leaves it if the disk fills during the last flush
