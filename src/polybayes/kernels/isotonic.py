"""The exact M-step for half-monotone rows: isotonic regression, peaked at the true level."""

from polybayes.arrays import Floats
from polybayes.compiled import inlined, kernel


@kernel
def pool_violators(row: Floats, peak: int) -> None:
    """Replace counts, in place, by the nearest ones that fall away from ``peak`` on both sides.

    For multinomial counts this least-squares fit is also the constrained maximum of the
    likelihood. Counts (50, 5, 20, 10) with the peak first become (50, 12.5, 12.5, 10).
    """
    _fall_from(row, peak + 1, 1)
    _fall_from(row, peak - 1, -1)
    first, last, pooled = peak, peak, row[peak]
    while True:
        left = row[first - 1] if first > 0 else -1.0
        right = row[last + 1] if last + 1 < len(row) else -1.0
        if max(left, right) * (last - first + 1) <= pooled:
            break
        first, last = (first - 1, last) if left > right else (first, last + 1)
        pooled += max(left, right)
    for c in range(first, last + 1):
        row[c] = pooled / (last - first + 1)


@inlined
def _fall_from(row: Floats, start: int, step: int) -> None:
    """Each pool is the run with the largest mean among those that begin where the last ended."""
    stop = len(row) if step > 0 else -1
    while start != stop:
        best, end, pooled = -1.0, start, 0.0
        for c in range(start, stop, step):
            pooled += row[c]
            if pooled / (abs(c - start) + 1) > best:
                best, end = pooled / (abs(c - start) + 1), c
        for c in range(start, end + step, step):
            row[c] = best
        start = end + step
