"""Time and peak memory of every feature, each in a fresh process."""

import importlib
import resource
import time
from pathlib import Path


def all_cases():
    cases = {}
    for path in sorted(Path(__file__).parent.glob("*_cases.py")):
        cases |= importlib.import_module(f"tests.benchmarks.{path.stem}").CASES
    return cases


def names():
    return list(all_cases())


def measure(name, data_folder, seed, cap):
    """The first call loads libraries and compiled code; a quick case is then timed again."""
    setup, target = all_cases()[name]
    run, times = setup(data_folder, seed), []
    while len(times) < 4 and sum(times) < 5:
        start = time.perf_counter()
        outcome = run()
        times.append(time.perf_counter() - start)
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    missed = target is not None and min(times) > target
    return {
        "First call, s": f"{times[0]:.3g}",
        "Again, s": f"{min(times[1:]):.3g}" if times[1:] else "",
        "Target, s": "" if target is None else f"{target:g}" + " **missed**" * missed,
        "Peak MB": f"{peak / 1024:,.0f}",
        "Note": outcome if isinstance(outcome, str) and len(outcome) < 60 else "",
    }
