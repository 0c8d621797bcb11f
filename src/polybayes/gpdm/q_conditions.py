"""What a Q-matrix can identify, whatever the data (Gu & Xu, 2019, 2021)."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Ints
from polybayes.findings import CAUTION, NOTE, PROBLEM, Finding, Kind
from polybayes.gpdm.design import Design

LEAST_ITEMS = 3
_TOPIC = "Q-matrix"

EQUAL_COLUMNS = Kind(
    "equal columns",
    _TOPIC,
    "model",
    "The columns of {subject} are equal, so no answers can show which attribute is which.",
    "Make attributes with equal columns one, or add items that need only one of them.",
)
NESTED_COLUMNS = Kind(
    "nested columns",
    _TOPIC,
    "model",
    "Some attributes are never measured apart from another: {subject}. For example, every item "
    "that needs '{name}' also needs '{other}'.",
    "Add an item that needs such an attribute alone, or state the `hierarchy` that it has.",
)
THIN = Kind(
    "thinly measured",
    _TOPIC,
    "model",
    f"Fewer than {LEAST_ITEMS} items need {{subject}}; with so few, mastery cannot be told from "
    "the items' own errors.",
    f"Give each attribute {LEAST_ITEMS} items or more, or merge it with a related one.",
)


def column_faults(model: Design) -> Iterator[Finding]:
    """Equal, nested and thin columns. In a sequential model, each step counts as an item."""
    model = model.as_steps() if model.sequential else model
    q_matrix = model.q_matrix.astype(bool)
    kinds = np.unique(q_matrix.to_numpy().T, axis=0, return_inverse=True)[1].ravel()
    for kind in np.flatnonzero(np.bincount(kinds) > 1):
        yield EQUAL_COLUMNS.found(PROBLEM, q_matrix.columns[kinds == kind])
    if nested := nested_columns(model):
        name = next(iter(nested))
        yield NESTED_COLUMNS.found(CAUTION, nested, name=name, other=nested[name])
    if (thin := q_matrix.sum() < LEAST_ITEMS).any():
        # The conditions are for binary items. More categories say more, and may make up for one.
        steps = (model.spec.n_categories - 1) @ q_matrix.loc[:, thin].to_numpy()
        is_grave = (steps < LEAST_ITEMS).any() or (q_matrix.sum() == 1).any()
        yield THIN.found(CAUTION if is_grave else NOTE, q_matrix.columns[thin])


def nested_columns(model: Design) -> dict[str, str]:
    """By attribute, another that all its items need too, and that is no prerequisite of it."""
    q_matrix = (model.steps if model.sequential else model.q_matrix).astype(bool)
    profiles = model.profiles
    nested: dict[str, str] = {}
    for name, other in permutations(model.attributes, 2):
        own, wider = q_matrix[name].to_numpy(), q_matrix[other].to_numpy()
        if (
            (own <= wider).all()
            and (own < wider).any()
            and (profiles[name] > profiles[other]).any()
        ):
            nested.setdefault(name, other)
    return nested


def lacking_for_gates(needs: Bools) -> Ints:
    """By attribute, the items of it alone that DINA or DINO still needs to be identified.

    Necessary and sufficient (Gu & Xu, 2019): each attribute has an item of its own and three
    items in all, and without one item of its own each, the columns differ.
    """
    single = needs & (needs.sum(axis=1, keepdims=True) == 1)
    has_own = single.any(axis=0)
    lacking = np.maximum(~has_own, LEAST_ITEMS - needs.sum(axis=0))
    rest = np.delete(needs, single.argmax(axis=0)[has_own], axis=0)
    # A second item of its own sets a column apart from all the others.
    plain = np.flatnonzero(lacking == ~has_own)
    lacking[plain] += pd.Series([rest[:, k].tobytes() for k in plain]).duplicated().to_numpy(int)
    return lacking


def lacking_in_general(needs: Bools) -> Ints:
    """By attribute, the fewest items of it alone that complete the sufficient condition.

    For saturated and additive items (Gu & Xu, 2021): each attribute can be given two
    items that no other is given, and the items left over need every attribute.
    """
    from scipy.optimize import LinearConstraint, milp

    kinds, available = np.unique(needs, axis=0, return_counts=True)
    kind, attribute = np.nonzero(kinds)
    n_kinds, n = kinds.shape
    # The variables: items of a kind given to an attribute, or left over; new ones of either use.
    given, left, added_given, added_left = np.split(
        np.eye(len(kind) + n_kinds + 2 * n), np.cumsum([len(kind), n_kinds, n])
    )
    constraints = [
        LinearConstraint(np.eye(n)[attribute].T @ given + added_given, 2, 2),
        LinearConstraint(kinds.T @ left + added_left, 1),
        LinearConstraint(np.eye(n_kinds)[kind].T @ given + left, available, available),
    ]
    added = added_given + added_left
    best = milp(added.sum(axis=0), constraints=constraints, integrality=1)
    return (added @ best.x).round().astype(int)


def is_generically_complete(needs: Bools) -> bool:
    """Whether each attribute can be given an item that no other is given, which is necessary."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import structural_rank

    return bool(structural_rank(csr_array(needs.astype(int))) == needs.shape[1])
