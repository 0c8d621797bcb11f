"""The steps of a sequential GPDM's items: their q-vectors and their forms."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, span
from polybayes.inputs.names import as_list
from polybayes.measurement.forms import form_named

type Forms = str | dict[str, str | list[str]]  # an item's list goes by step


def read_forms(form: Any) -> Forms:
    """The forms under their own names. A key ``(item, step)`` becomes a place in a list."""
    if not isinstance(form, Mapping):
        return form_named(form)
    forms: dict[str, str | list[str]] = {}
    for item, own in form.items():
        if not isinstance(item, tuple):
            forms[item] = (
                form_named(own) if isinstance(own, str) else [*map(form_named, as_list(own))]
            )
            continue
        name, step = item
        by_step = forms.setdefault(name, [])
        if isinstance(by_step, str) or not isinstance(step, int) or step < 1:
            raise InputError(f"`form` must give item '{name}' one form, or one for steps from 1.")
        by_step += ["saturated"] * (step - len(by_step))
        by_step[step - 1] = form_named(own)
    return forms


def step_q_matrix(q_matrix: pd.DataFrame, categories: Mapping[str, Sequence[Code]]) -> pd.DataFrame:
    """(item, step) x attribute. A Q-matrix by item gives each step the item's q-vector."""
    if q_matrix.index.nlevels == 1:
        index = [
            (item, step) for item in q_matrix.index for step in range(1, len(categories[item]))
        ]
        steps = pd.MultiIndex.from_tuples(index, names=["item", "step"])
        return q_matrix.loc[steps.get_level_values("item")].set_axis(steps)
    n_steps = q_matrix.groupby("item", sort=False).size()
    if odd := [item for item, n in n_steps.items() if n != len(categories[item]) - 1]:
        item, others = odd[0], f" The same goes for {listing(odd[1:])}." if odd[1:] else ""
        raise InputError(
            f"The Q-matrix has {n_steps[item]} rows for item '{item}', but its categories "
            f"({span(categories[item])}) make {len(categories[item]) - 1} steps. Give a row for "
            f"each step, or `categories` if some do not occur.{others}"
        )
    return q_matrix


def forms_by_step(item: str, own: str | list[str], n_steps: int) -> list[str]:
    """Steps that a list leaves out are saturated."""
    if isinstance(own, str):
        return [own] * n_steps
    if len(own) > n_steps:
        raise InputError(f"`form` gives item '{item}' {len(own)} steps, but it has {n_steps}.")
    return own + ["saturated"] * (n_steps - len(own))
