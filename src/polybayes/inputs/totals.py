"""Columns that add up other columns, and so are no items."""

from collections.abc import Mapping, Sequence

import numpy as np

from polybayes.arrays import Floats
from polybayes.inputs.codes import Column, numbers

# Bounds on the work, whatever the table's size.
_ROWS, _CANDIDATES, _REGRESSORS = 600, 30, 150
_EVIDENCE = 10  # rows that must fit beyond those that could by chance


def doubts_from_totals(columns: Mapping[str, Column], items: Sequence[str]) -> dict[str, str]:
    """Why some of the supposed items are none: they are totals, or a total passes over them."""
    tops = {name: codes[-1] for name, c in columns.items() if (codes := numbers(c.tally))}
    parts = [name for name in items if name in tops]
    if len(parts) < 2:
        return {}
    lowest = min(tops[name] for name in parts)
    candidates = sorted((name for name in tops if tops[name] > lowest), key=lambda n: -tops[n])
    if not candidates:
        return {}
    values = np.nan_to_num(np.column_stack([columns[name].sample(_ROWS) for name in parts]))
    totals: dict[str, list[str]] = {}
    for name in candidates[:_CANDIDATES]:
        total = columns[name].sample(_ROWS)
        smaller = [j for j, part in enumerate(parts) if tops[part] < tops[name]]
        known = np.isfinite(total)
        if len(smaller) > 1 and np.count_nonzero(total[known]) >= _EVIDENCE:
            terms = values[known][:, smaller]
            if found := _neighbours(terms, total[known]) or _any_terms(terms, total[known]):
                totals[name] = [parts[smaller[j]] for j in found]
    doubts = {name: f"is the sum of {len(totals[name])} others" for name in totals if name in items}
    counted = {part for terms in totals.values() for part in terms}
    if 2 * len(counted) > len(parts):
        scale = {code for part in counted for code in columns[part].tally}
        for name in parts:
            if name not in counted and name not in totals and set(columns[name].tally) - scale:
                doubts[name] = "has other codes than those in the sum"
    return doubts


def _neighbours(terms: Floats, total: Floats) -> list[int]:
    """Neighbouring columns that add up to the total. This needs few rows, however many columns."""
    # One random projection stands for a whole column; a match is then checked in full.
    probe = np.random.default_rng(0).integers(2**20, size=len(total))
    running, wanted = np.append(0, (probe @ terms).cumsum()).round(3), probe @ total
    stops = {value: stop for stop, value in enumerate(running.tolist())}
    for start, value in enumerate((running + wanted).round(3).tolist()):
        stop = stops.get(value, start)
        if stop - start > 1 and np.allclose(terms[:, start:stop].sum(axis=1), total):
            return list(range(start, stop))
    return []


def _any_terms(terms: Floats, total: Floats) -> list[int]:
    """Columns anywhere that add up to the total, some of them perhaps reversed."""
    if terms.shape[1] > _REGRESSORS:
        return []
    centred = terms - terms.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(centred.T @ centred, centred.T @ total)
    signs = weights.round()
    if np.ptp(terms @ signs - total) > 1e-6 or np.abs(signs).max() > 1 or np.abs(signs).sum() < 2:
        return []
    is_evident = len(np.unique(terms, axis=0)) > rank + _EVIDENCE
    return np.flatnonzero(signs).tolist() if is_evident else []
