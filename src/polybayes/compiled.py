"""Numba compilation, cached on disk under a digest of the source."""

import ast
import hashlib
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
import platformdirs
from numba.extending import is_jitted

_PACKAGE = Path(__file__).parent
_CACHE_SETTING = threading.Lock()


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


def kernel[F: Callable[..., Any]](function: F, digest: str | None = None, **options: Any) -> F:
    """Compile on first call. Kernels release the GIL, and divide by zero as NumPy does."""
    options = {"nogil": True, "error_model": "numpy", "_nrt": True} | options
    options["no_cfunc_wrapper"] = True  # no kernel is passed as a value, so this saves compiling
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("polybayes")
    with _CACHE_SETTING:  # numba reads its folder from a global, which is put back at once
        users_choice = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = os.path.join(root, digest or source_digest(function.__module__))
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


def brief[F: Callable[..., Any]](function: F) -> F:
    """A kernel that keeps the GIL, since it is done before another thread would have woken."""
    return kernel(function, nogil=False, fastmath={"reassoc", "contract"})


_DIGESTS: dict[Any, str] = {}  # of what `specialised` has made


@cache
def specialised[F: Callable[..., Any]](template: F, **parts: Callable[..., Any]) -> F:
    """The template with these functions in place of its globals of the same names, as one kernel.

    Threads that come back to Python at every step of a loop spend their time waiting for the GIL,
    and numba cannot cache a kernel that takes functions as arguments. If a part is not compiled,
    the template stays plain Python.
    """
    function = cast(F, FunctionType(template.__code__, template.__globals__ | parts))
    if not all(map(is_jitted, parts.values())):
        return function
    digests = [_digest_of(template), *map(_digest_of, parts.values())]
    if None in digests:  # a user's own kernel, whose changes no digest follows
        return cast(F, numba.njit(function, nogil=True, error_model="numpy"))
    digest = hashlib.sha256(repr(digests).encode()).hexdigest()[:16]
    function.__qualname__ += digest  # cached kernels of one name would clash when they are linked
    _DIGESTS[made := kernel(function, digest)] = digest
    return made


def _digest_of(function: Callable[..., Any]) -> str | None:
    if function in _DIGESTS:
        return _DIGESTS[function]
    is_original = vars(sys.modules[function.__module__]).get(function.__name__) is function
    if _path_of(function.__module__) is None or not is_original:
        return None
    return source_digest(function.__module__) + function.__name__
