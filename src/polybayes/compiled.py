"""Numba compilation, cached on disk under a digest of the source."""

import ast
import hashlib
import os
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs

_PACKAGE = Path(__file__).parent


@cache
def source_digest(module: str) -> str:
    """Hash a module of the package together with all that it imports, directly or not.

    Numba and PyTensor notice only a change in a kernel's own file. Without this, an upgrade
    would leave a kernel linked to the old version of whatever it calls.
    """
    reached, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _imported_by(name)
    paths = filter(None, map(_path_of, sorted(reached)))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def _path_of(module: str) -> Path | None:
    package, *parts = module.split(".")
    stem = _PACKAGE.joinpath(*parts)
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    return path if package == _PACKAGE.name and path.is_file() else None


@cache
def _imported_by(module: str) -> list[str]:
    """Every name that the module's import statements may load, however they are spelt."""
    if (path := _path_of(module)) is None:
        return []
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    return [name for name in names if name.startswith(_PACKAGE.name)]


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile on first call. Kernels release the GIL, and divide by zero as NumPy does."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": True} | options
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("polybayes")
    users_choice = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = os.path.join(root, source_digest(function.__module__))
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # no folder is writable: compile in every process instead
        return cast(F, numba.njit(function, **options))
    finally:
        numba.config.CACHE_DIR = users_choice


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A kernel for inner loops, which may use arrays but not create or return them.

    That spares it numba's reference counting, which would cost more than its work.
    """
    return kernel(function, forceinline=True, _nrt=False)
