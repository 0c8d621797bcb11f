"""The one path by which studies, bootstraps and searches spread over cores or a cluster."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import joblib
import numpy as np

from polybayes.arrays import Seed
from polybayes.errors import FitWarning
from polybayes.progress import tracked


@dataclass(frozen=True)
class Replications[R]:
    """Results and error messages, each by the position of its task."""

    results: dict[int, R]
    failures: dict[int, str]


def replicate[T, R](
    function: Callable[[T, np.random.Generator], R],
    tasks: Sequence[T],
    *,
    seed: Seed = None,
    n_jobs: int = -1,
    prefer: Literal["processes", "threads"] = "processes",
    label: str = "Replications",
    progress: bool | None = None,
) -> Replications[R]:
    """Run ``function(task, rng)`` for every task, through joblib.

    Each task has its own random stream, so a seed gives the same results on any number of
    workers, and inside ``joblib.parallel_config(backend="dask")``. A task that raises is
    reported in a warning and costs no others; if every task raises, so does this function.
    Prefer threads where the time goes into compiled kernels: they start at once.
    """
    streams = np.random.default_rng(seed).spawn(len(tasks))
    results: dict[int, R] = {}
    errors: dict[int, Exception] = {}
    with warnings.catch_warnings():  # see `thread_pool`
        outcomes = joblib.Parallel(n_jobs=n_jobs, prefer=prefer, return_as="generator")(
            joblib.delayed(_attempt)(function, task, rng)
            for task, rng in zip(tasks, streams, strict=True)
        )
        for position, outcome in enumerate(tracked(outcomes, label, progress, len(tasks))):
            if isinstance(outcome, Exception):
                errors[position] = outcome
            else:
                results[position] = outcome
    if errors and not results:
        raise errors[0]
    failures = {position: f"{type(e).__name__}: {e}" for position, e in errors.items()}
    if failures:
        warnings.warn(
            f"{label}: {len(failures)} of {len(tasks)} failed and were left out. "
            f"The first raised {next(iter(failures.values()))}",
            FitWarning,
            stacklevel=2,
        )
    return Replications(results, failures)


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that leave the warning filters as they found them.

    ArviZ and pandas silence warnings for a moment, and then put back the filters that they saw.
    Where two threads overlap in that, the silence would stay for the rest of the user's program.
    """
    with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        yield pool


def n_threads(n_jobs: int = -1) -> int:
    """The cores that one fit may use: inside a joblib worker, only that worker's part."""
    if n_jobs > 0:
        return n_jobs
    # OpenMP's setting is a list, with the outermost level first.
    stated = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = int(stated) if stated.isdecimal() and int(stated) else joblib.cpu_count()
    return max(1, cores + 1 + n_jobs)


def _attempt[T, R](
    function: Callable[[T, np.random.Generator], R], task: T, rng: np.random.Generator
) -> R | Exception:
    try:
        return function(task, rng)
    except Exception as error:
        return error
