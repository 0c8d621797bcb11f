"""Carrying advice out: on the tested answers or on new ones, and never twice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from polybayes.errors import InputError
from polybayes.inputs.codes import Code
from polybayes.inputs.names import find, match
from polybayes.inputs.reader import as_responses
from polybayes.inputs.rescoring import require_no_finer, turned, turned_ranks
from polybayes.inputs.responses import Coding, Responses
from polybayes.inputs.scale import Scale


class Changes(NamedTuple):
    """Items to reverse, each with its whole response scale; categories to merge; items to drop.

    Attributes
    ----------
    reverse : dict
        By item, the response scale on which it is mirrored.
    merge : dict
        By item, the runs of categories that become one.
    drop : list of str
        The items to leave out.
    """

    reverse: Mapping[str, Sequence[Code]]
    merge: Mapping[str, Sequence[Sequence[Code]]]
    drop: Sequence[str]


def carry_out(data: Any, tested: Coding | None, changes: Changes) -> Responses:
    """Bring answers to the ``tested`` coding, with these changes.

    A test that kept no record of its coding takes the answers to be coded as the tested ones were.
    """
    reverse, merge, drop = changes
    if not isinstance(data, Responses):
        data = as_responses(data) if tested is None else tested.apply(data)
    dropped = set(match(drop, data.items))
    if not (kept := [item for item in data.items if item not in dropped]):
        raise InputError("The advice drops every item, so nothing is left to test or to score.")
    find([*reverse, *merge], kept, "The advice")
    if tested is None:
        scales = data.reverse(list(reverse)).coding.scales
    else:
        flipped = {i: turned(tested.scales[i], tuple(whole)) for i, whole in reverse.items()}
        scales = tested.with_scales(flipped).scales
    for item, runs in zip(find(merge, list(scales), "The advice"), merge.values(), strict=True):
        for run in runs:
            scales = scales | {item: scales[item].merged(item, run)}
    named = zip(match(scales, kept), scales.values(), strict=True)
    return _recoded(data.select(kept), {item: scale for item, scale in named if item})


def _recoded(responses: Responses, targets: Mapping[str, Scale]) -> Responses:
    """Merge in the direction that the answers have, then turn those that differ from the target."""
    present = responses.coding.scales
    targets = {i: replace(scale, precoded=present[i].precoded) for i, scale in targets.items()}
    turn = {i for i, scale in targets.items() if bool(scale.mirror) != bool(present[i].mirror)}
    merged = {
        item: turned(scale, scale.mirror or present[item].mirror) if item in turn else scale
        for item, scale in targets.items()
    }
    for item, scale in merged.items():
        require_no_finer(item, present[item], scale)
    responses = responses.rescaled(merged)
    ranks = turned_ranks(responses.ranks, responses.n_categories, [i in turn for i in present])
    return replace(responses, ranks=ranks, coding=responses.coding.with_scales(targets))
