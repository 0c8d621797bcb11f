"""The experts' Q-matrix, and the entries of it that are beyond doubt."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from polybayes.errors import BadArgument, InputError, listing
from polybayes.inputs.names import as_list, find, match
from polybayes.inputs.q_matrix import align_q_matrix
from polybayes.inputs.responses import Responses

_FILLER = "(any attribute)"


def read_experts(q_matrix: Any, responses: Any) -> tuple[pd.DataFrame, Responses]:
    """As for a GPDM, but a table in memory may leave an item without any attribute."""
    if isinstance(q_matrix, pd.DataFrame | np.ndarray) and q_matrix.ndim == 2:
        frame = pd.DataFrame(q_matrix)
        if (frame == 0).all(axis=1).any():
            name = frame.shape[1] if isinstance(frame.columns, pd.RangeIndex) else _FILLER
            filled = frame.copy()
            filled[name] = 1
            stated, coded = _aligned(filled, responses)
            return stated.iloc[:, :-1], coded
    return _aligned(q_matrix, responses)


def _aligned(q_matrix: Any, responses: Any) -> tuple[pd.DataFrame, Responses]:
    stated, coded = align_q_matrix(q_matrix, responses)
    if stated.index.nlevels > 1 or (stated > 1).any(axis=None):
        raise InputError(
            "A Q-matrix with steps or levels cannot be learned; give one row of 0 and 1 for each "
            "item."
        )
    return stated, coded


def read_fixed(fixed: Any, stated: pd.DataFrame) -> pd.DataFrame:
    """Items x attributes, true where the experts' entry stays."""
    items, attributes = list(stated.index), list(stated.columns)
    mask = pd.DataFrame(False, stated.index, stated.columns)
    if isinstance(fixed, np.ndarray) and fixed.ndim == 2:
        raise BadArgument("fixed", "needs names: give a DataFrame, or a list of items or pairs.")
    if isinstance(fixed, pd.DataFrame):
        if not fixed.isin([0, 1]).all(axis=None):
            raise BadArgument("fixed", "must hold only True, for an entry that stays, and False.")
        rows = find(list(fixed.index), items, "`fixed`")
        columns = _attributes(list(fixed.columns), attributes)
        mask.loc[rows, columns] = fixed.to_numpy(bool)
    else:
        for entry in fixed.items() if isinstance(fixed, Mapping) else as_list(fixed):
            is_pair = isinstance(entry, tuple | list) and len(entry) == 2
            item, own = entry if is_pair else (entry, attributes)
            columns = _attributes(as_list(own), attributes)
            mask.loc[find([item], items, "`fixed`"), columns] = True
    if len(idle := stated.index[mask.all(axis=1) & ~stated.any(axis=1)]):
        raise InputError(f"`fixed` leaves item {listing(idle)} without any attribute.")
    return mask


def _attributes(wanted: list[Any], attributes: list[str]) -> list[str]:
    found = match(wanted, attributes)
    if unknown := [name for name, hit in zip(wanted, found, strict=True) if hit is None]:
        raise InputError(
            f"`fixed` names the attribute {listing(unknown)}, which the Q-matrix does not have."
        )
    return [name for name in found if name is not None]
