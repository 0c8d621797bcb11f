"""Which items are tested together, and over which score."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from polybayes.bayes_factors.manifest import (
    ManifestTable,
    rest_score_tables,
    supplied_score_tables,
)
from polybayes.errors import InputError
from polybayes.inputs.codes import Categories
from polybayes.inputs.membership import Scales, require_turned, scale_members
from polybayes.inputs.names import Names, as_list, find, key
from polybayes.inputs.reader import as_responses
from polybayes.inputs.responses import Responses


class TestedScale(NamedTuple):
    """One scale's answers, and the table of each of its items, whether it is tested or not."""

    responses: Responses
    tables: list[ManifestTable]
    tested: list[str]


def scale_parts(
    data: Any, items: Names | None, categories: Categories, scales: Scales
) -> dict[str, Responses]:
    """The answers to each scale, by its name. Without ``scales`` there is one, with no name."""
    members = scale_members(scales)
    parts = _split(read_named(data, items, categories, members), members)
    for part in parts.values():
        require_turned(scales, part.ranks, part.counts, part.items)
    return parts


def manifest_tables(
    data: Any,
    items: Names | None,
    categories: Categories,
    scales: Scales,
    score_items: Names | None,
    score: Any,
) -> tuple[Responses, dict[str, TestedScale]]:
    """Tabulate every item over its manifest score. The arguments are those of `monotonicity`."""
    if score is not None and score_items is not None:
        raise InputError("Give either `score` or `score_items`, not both.")
    members = scale_members(scales)
    items, score_items = (None if x is None else as_list(x) for x in (items, score_items))
    responses = read_named(data, items, categories, members, score_items)
    scored = responses.items if score_items is None else score_items
    scored = find(scored, responses.items, "`score_items`")
    found = {}
    for scale, part in _split(responses, members).items():
        if score is None:
            tables = _over_rest_score(part, scored, scale)
        elif not isinstance(score, Mapping):
            tables = supplied_score_tables(part, score, scale)
        elif own := [values for name, values in score.items() if str(name) == scale]:
            tables = supplied_score_tables(part, own[0], scale)
        else:
            raise InputError("A dict for `score` needs one entry for each scale in `scales`.")
        tested = part.items if items is None or members else find(items, part.items, "`items`")
        found[scale] = TestedScale(part, tables, [item for item in part.items if item in tested])
    return responses, found


def read_named(
    data: Any,
    items: Names | None,
    categories: Categories,
    members: dict[str, list[Any]],
    further: Names | None = None,
) -> Responses:
    """Only the columns that are named, if any are."""
    wanted = None if items is None else as_list(items)
    if not isinstance(data, np.ndarray | list):  # for an array, `items` labels the columns
        named = wanted or [item for names in members.values() for item in names]
        known = set(map(key, named))
        if named:
            wanted = named + [item for item in as_list(further) if key(item) not in known]
    responses = as_responses(data, items=wanted, categories=categories)
    responses.require_unweighted("Mokken's method, with its Bayes factors,")
    return responses


def _split(responses: Responses, members: dict[str, list[Any]]) -> dict[str, Responses]:
    return {
        scale: responses.select(find(names, responses.items, f"The scale '{scale}'"))
        for scale, names in members.items()
    } or {"": responses}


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
