"""Numba compilation, cached on disk under a digest of the source."""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs

_PACKAGE = Path(__file__).parent


@cache
def source_digest(module: str) -> str:
    """Hash a module of the package together with those that it imports.

    Numba and PyTensor notice only a change in a kernel's own file. Without this, an upgrade
    would leave a kernel linked to the old version of whatever it calls.
    """
    path = _PACKAGE.joinpath(*module.split(".")[1:])
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    imported = re.findall(rb"^from (polybayes\.[\w.]+) import", source, flags=re.MULTILINE)
    digests = "".join(source_digest(name.decode()) for name in imported)
    return hashlib.sha256(source + digests.encode()).hexdigest()[:16]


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
