"""End codes that may be no step of the scale, judged by how their choosers answer elsewhere."""

from collections.abc import Collection, Mapping

import numpy as np

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, Column, numbers
from polybayes.inputs.typed_files import ValueLabels

_ROWS, _ITEMS = 5000, 100  # enough for the evidence, whatever the table's size
_FEWEST = 3  # items with the same labels, of which the others place a person
_EVIDENT = 2.5  # standard errors


def require_labels_in_order(columns: Mapping[str, Column], labels: ValueLabels) -> None:
    """Ask about a labelled end code, such as 6 for "don't know", that is off the scale."""
    alike: dict[tuple[tuple[Code, str], ...], list[str]] = {}
    for item in columns:
        if labels.get(item):
            alike.setdefault(tuple(labels[item].items()), []).append(item)
    for pairs, items in alike.items():
        words, group = dict(pairs), [columns[item] for item in items]
        codes = numbers({code for column in group for code in column.tally})
        ends = [
            (side[-size:], side[-size - 1])
            for side in (codes, codes[::-1])
            for size in (1, 2, 3)
            if len(codes) > 2 * size and all(code in words for code in side[-size:])
        ]
        if not ends:
            continue
        # A scale that has words has them at both ends, so words at one end alone mean otherwise.
        alone = [end for end, _ in ends if set(end) == set(words)]
        evidence = {tuple(end): _outwards(group, end, inner) for end, inner in ends}
        worst = min(evidence, key=lambda end: evidence[end])
        if alone or (len(items) >= _FEWEST and evidence[worst] < -_EVIDENT):
            end = sorted(alone[0] if alone else worst)
            item = next(item for item in items if set(end) & set(columns[item].tally))
            raise InputError(
                f"Item '{item}' has the code {listing(end)} ({listing(words[c] for c in end)}), "
                f"which does not continue its scale; read the responses with `missing={end}` if it "
                "means no answer, or with `categories` if it is a real score."
            )


def negative_strays(columns: Collection[Column], pooled: Mapping[Code, int]) -> set[Code]:
    """Negative codes beside 0 and 1, if they are rare and their choosers are no lower than at 0."""
    negative = [code for code in numbers(pooled) if code <= -1]
    if not negative or set(pooled).difference(negative) != {0, 1}:
        return set()
    is_rare = sum(pooled[code] for code in negative) < 0.3 * (pooled[0] + pooled[1])
    if is_rare and _outwards(columns, negative, 0) < _EVIDENT:
        return set(negative)
    return set()


def _outwards(columns: Collection[Column], end: Collection[float], inner: float) -> float:
    """By how many standard errors an end's choosers lie beyond those of the code next to it.

    People are placed by their other answers, in which that end counts as the code next to it.
    Items may point either way.
    """
    values = np.column_stack([column.sample(_ROWS) for column in list(columns)[:_ITEMS]])
    at_end, at_inner = np.isin(values, list(end)), values == inner
    values[at_end] = inner
    known = np.isfinite(values)
    means = np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, values - means, 0)
    covariance = centred.T @ centred
    np.fill_diagonal(covariance, 0)
    elsewhere = centred @ covariance  # by item, the other answers weighted by how they go with it
    spread = elsewhere.std(axis=0)
    both = at_end.any(axis=0) & at_inner.any(axis=0) & (spread > 0)
    if not both.any():
        return 0.0
    scores, at_end, at_inner = elsewhere[:, both] / spread[both], at_end[:, both], at_inner[:, both]
    # Each person's part in the weighted differences of means; people are independent, cells not.
    n_end, n_inner = at_end.sum(axis=0), at_inner.sum(axis=0)
    contrast = (at_end / n_end - at_inner / n_inner) / (1 / n_end + 1 / n_inner)
    either = at_end | at_inner
    parts = (contrast * (scores - (scores * either).sum(axis=0) / either.sum(axis=0))).sum(axis=1)
    error = np.sqrt((parts**2).sum())
    return float(np.sign(next(iter(end)) - inner) * parts.sum() / error) if error else 0.0
