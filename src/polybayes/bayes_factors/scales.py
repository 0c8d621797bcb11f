"""Which items are tested together, and over which score."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polybayes.bayes_factors.manifest import (
    ManifestTable,
    rest_score_tables,
    supplied_score_tables,
)
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Categories
from polybayes.inputs.names import Names, as_list, find, key, repeated
from polybayes.inputs.reader import as_responses
from polybayes.inputs.responses import Responses


def manifest_tables(
    data: Any,
    items: Names | None,
    categories: Categories,
    scales: Mapping[str, Names] | None,
    score_items: Names | None,
    score: Any,
) -> list[ManifestTable]:
    """Tabulate every item over its manifest score. The arguments are those of `monotonicity`."""
    if score is not None and score_items is not None:
        raise InputError("Give either `score` or `score_items`, not both.")
    members = _members(scales)
    items, score_items = (None if x is None else as_list(x) for x in (items, score_items))
    wanted = items
    if not isinstance(data, np.ndarray | list):  # for an array, `items` labels the columns
        named = as_list(items) or [item for names in members.values() for item in names]
        known = set(map(key, named))
        if named:
            wanted = named + [item for item in as_list(score_items) if key(item) not in known]
    responses = as_responses(data, items=wanted, categories=categories)
    scored = responses.items if score_items is None else score_items
    scored = find(scored, responses.items, "`score_items`")
    tables = []
    for scale, names in (members or {"": list(responses.items)}).items():
        part = responses.select(find(names, responses.items, f"The scale '{scale}'"))
        if score is None:
            tables += _over_rest_score(part, scored, scale)
        elif not isinstance(score, Mapping):
            tables += supplied_score_tables(part, score, scale)
        elif own := [values for name, values in score.items() if str(name) == scale]:
            tables += supplied_score_tables(part, own[0], scale)
        else:
            raise InputError("A dict for `score` needs one entry for each scale in `scales`.")
    if items is None or members:
        return tables
    tested = find(items, responses.items, "`items`")
    return [table for table in tables if table.item in tested]


def _members(scales: Mapping[str, Names] | None) -> dict[str, list[Any]]:
    if scales is None:
        return {}
    members = {}
    if isinstance(scales, Mapping):
        members = {str(name): as_list(names) for name, names in scales.items()}
    if not members or not all(members.values()):
        raise InputError("`scales` must be a dict that gives each scale's name its items.")
    listed = [item for names in members.values() for item in names]
    twice = repeated(map(key, listed))
    if again := list(dict.fromkeys(item for item in listed if key(item) in twice)):
        raise InputError(
            f"`scales` lists {listing(again)} more than once; test overlapping scales in "
            "separate calls."
        )
    return members


def _over_rest_score(responses: Responses, scored: list[str], scale: str) -> list[ManifestTable]:
    where = f" of the scale '{scale}'" if scale else ""
    in_score = np.isin(responses.items, scored)
    if in_score.sum() < 2:
        raise InputError(
            f"The rest score{where} needs at least two items; add items, or supply `score`."
        )
    tables = rest_score_tables(responses, in_score, scale)
    if not any(table.counts.any() for table in tables):
        raise InputError(
            f"Nobody answered every item{where}, so nobody has a rest score; name items that "
            "most people answered in `score_items`, or supply `score`."
        )
    return tables
