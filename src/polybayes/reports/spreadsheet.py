"""Tables as CSV files that a spreadsheet opens properly, and in which it runs nothing."""

from pathlib import Path

import pandas as pd

from polybayes.files import atomic
from polybayes.inputs.formulas import guard


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table with its named index as columns, atomically."""
    levels = [table.index.get_level_values(i) for i, name in enumerate(table.index.names) if name]
    columns = [*(level.to_series() for level in levels), *(cells for _, cells in table.items())]
    header = [guard(str(cells.name)) for cells in columns]
    flat = pd.DataFrame({k: _guarded(cells).array for k, cells in enumerate(columns)})
    with atomic(path) as file:
        # Excel needs the byte order mark to read UTF-8. With this line end, any break is quoted.
        flat.to_csv(file, header=header, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _guarded(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "iufb":
        return cells
    risky = [cell for cell in cells.unique() if guard(cell) is not cell]
    if not risky:
        return cells
    return pd.Series([guard(cell) for cell in cells], dtype=object)
