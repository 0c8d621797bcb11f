"""An output folder: checked before the work, held by one command, never a mix of two runs."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from polybayes.errors import InputError, listing
from polybayes.files import atomic, require_writable

RECORD = ".polybayes.json"  # the files of the last analysis, with their hashes
LOCK = ".polybayes.lock"


class Folder:
    """The files that a command may write. If it writes none, no new folder is left behind."""

    def __init__(
        self,
        path: str | Path,
        names: Iterable[str],
        overwrite: bool,
        inputs: Iterable[str | None] = (),
    ) -> None:
        self.path, self.names = Path(path).expanduser(), list(names)
        given = (Path(source).expanduser() for source in inputs if source)
        self.inputs = [source for source in given if source.exists()]
        self.written: list[str] = []
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"'{self.path}' is a file; give `out` the name of a folder.")
        self.overwrite = overwrite

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            new = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
            stack.callback(_remove_empty, new)
            for name in self.names:
                require_writable(self.path / name, overwrite=True)
            try:
                stack.enter_context(FileLock(self.path / LOCK, blocking=False))
            except Timeout:
                raise InputError(
                    f"Another command is writing in '{self.path}'; wait for it, or choose another "
                    "`out`."
                ) from None
            stack.callback(_remove_lock, self.path / LOCK)
            self._require_room()
            self._held = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def _require_room(self) -> None:
        present = [name for name in self.names if (self.path / name).exists()]
        if own := [name for name in present if self._is_input(name)]:
            raise InputError(
                f"The results would replace the input {listing(own)}; choose another `out`."
            )
        if present and not self.overwrite:
            raise InputError(
                f"The folder '{self.path}' already holds {listing(present, 3)}; choose another "
                "`out`, or use `overwrite` to replace earlier results."
            )

    def file(self, name: str) -> Path:
        """Where to write one of the names that were checked."""
        if name not in self.names:
            raise KeyError(f"{name} was not checked before the work started")
        self.written.append(name)
        return self.path / name

    def clear_earlier_run(self) -> None:
        """Remove what the last analysis wrote and this one has not yet, unless it was edited."""
        with suppress(OSError, ValueError):
            hashes = json.loads((self.path / RECORD).read_bytes()) if self.overwrite else {}
            for path in self.path.iterdir():
                stale = path.name in hashes and path.name not in self.written
                if stale and not self._is_input(path.name) and _hash(path) == hashes[path.name]:
                    path.unlink()

    def record(self) -> None:
        """Note the files of this analysis, for `clear_earlier_run`."""
        paths = (self.path / name for name in self.written)
        with atomic(self.path / RECORD) as file:
            file.write(json.dumps({p.name: _hash(p) for p in paths if p.is_file()}).encode())

    def _is_input(self, name: str) -> bool:
        return any((self.path / name).samefile(source) for source in self.inputs)


def _remove_lock(path: Path) -> None:
    """Safe while it is held: filelock drops a lock that it wins on a removed file."""
    with suppress(OSError):  # on Windows filelock removes it
        path.unlink()


def _remove_empty(folders: list[Path]) -> None:
    with suppress(OSError):  # a folder that holds anything stays
        for folder in folders:
            folder.rmdir()


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
