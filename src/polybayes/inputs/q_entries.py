"""What the cells of a Q-matrix may hold, and the steps that its rows may stand for."""

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.codes import as_code
from polybayes.inputs.names import key
from polybayes.limits import MAX_ATTRIBUTES

_STEP_NAMES = ("step", "cat", "category")  # GDINA writes "Cat"
_TICKS = {"x", "X", "×", "✓", "✔"}  # among blanks, these can only mean that an item needs it


def entries_of(
    frame: pd.DataFrame, rows: list[str], columns: list[str], levels: bool | None
) -> Ints:
    """The cells as whole numbers. Blanks are zeros only in a table that has no zeros."""
    cells = frame.to_numpy()
    if cells.dtype.kind not in "iub":
        cells = np.frompyfunc(as_code, 1, 1)(cells)
        filled = set(cells[~pd.isna(cells)])
        if filled <= _TICKS and pd.isna(cells).any():
            cells[~pd.isna(cells)] = 1
        if not (cells == 0).any():
            cells[pd.isna(cells)] = 0

    def refuse(wrong: Bools, advice: str = "") -> InputError:
        row, column = np.argwhere(wrong)[0]
        entry = "an empty cell" if cells[row, column] is None else listing([cells[row, column]])
        return InputError(
            f"The Q-matrix has {entry} in row '{rows[row]}', column '{columns[column]}', "
            f"where it needs 0 or 1{advice}."
        )

    allowed = range(2 if levels is False else MAX_ATTRIBUTES + 1)
    if (wrong := ~np.any([cells == level for level in allowed], axis=0)).any():
        raise refuse(wrong)
    entries = cells.astype(np.int64)
    is_higher = entries > 1
    if not is_higher.any():
        return entries
    n_levels = np.array([len(set(column) - {0}) for column in entries.T.tolist()])
    if (wrong := entries > n_levels).any():
        raise refuse(wrong, ", or a level whose lower ones some items need too")
    # One 2 in a column is likelier a slip, and a table of ones and twos likelier "no" and "yes".
    is_doubtful = is_higher & ((is_higher.sum(axis=0) == 1) | entries.all())
    if levels is None and is_doubtful.any():
        raise refuse(is_doubtful, "; if that is a level of the attribute, say `levels=True`")
    return entries


def split_steps(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[int] | None]:
    """Split off a column that numbers each item's steps. An attribute of that name has zeros."""
    for j, name in enumerate(frame.columns):
        if key(name) not in _STEP_NAMES:
            continue
        steps = [as_code(cell) for cell in frame.iloc[:, j].tolist()]
        if 0 in steps:
            continue
        numbers = [step for step in steps if isinstance(step, int) and step > 0]
        if len(numbers) == len(steps):
            return frame.iloc[:, np.arange(frame.shape[1]) != j], numbers
        if max(numbers, default=1) > 1:
            row = next(k for k, step in enumerate(steps, 1) if step not in numbers)
            raise InputError(
                f"Column '{name}' of the Q-matrix numbers each item's steps from 1, but row {row} "
                "has no such number."
            )
    return frame, None


def by_step(entries: Ints, items: list[str], steps: list[int], names: list[str]) -> pd.DataFrame:
    """(item, step) x attribute, with each item's steps together and in order."""
    index = pd.MultiIndex.from_arrays([items, steps], names=["item", "step"])
    order = np.lexsort([steps, pd.factorize(pd.Series(items))[0]])
    table = pd.DataFrame(entries, index, names).iloc[order]
    due = table.groupby("item", sort=False).cumcount() + 1
    if len(odd := table.index[table.index.get_level_values("step") != due].unique("item")):
        raise InputError(
            f"The Q-matrix must number the steps of item {listing(odd)} 1, 2, 3 and so on, "
            "once each."
        )
    if len(idle := table.index[~table.any(axis=1)]):
        item, step = idle[0]
        raise InputError(f"The Q-matrix gives step {step} of item '{item}' no attribute.")
    return table
