"""Files that name and type their own columns: SPSS, Stata, SAS, R and Parquet."""

import bz2
import gzip
import lzma
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, as_code
from polybayes.limits import MAX_CELLS, MAX_UNPACKED_BYTES, require_within

type ValueLabels = dict[str, dict[Code, str]]

READSTAT = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_R_COMPRESSION: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


def unpack(path: Path, opener: Any, name: str) -> bytes:
    """The bytes of a compressed file, which may be a thousand times its size."""
    with opener(path, "rb") as file:
        content = file.read(MAX_UNPACKED_BYTES + 1)
    if len(content) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB; "
            "if it is meant to be so large, save it without compression."
        )
    return content


def read_labelled(path: Path, name: str, encoding: str | None) -> tuple[pd.DataFrame, ValueLabels]:
    """An SPSS, Stata or SAS file. Its declared missing values arrive as NaN, answers as codes."""
    import pyreadstat

    read = getattr(pyreadstat, READSTAT[path.suffix.lower()])
    options = {} if encoding is None or read is pyreadstat.read_por else {"encoding": encoding}
    about = read(str(path), metadataonly=True, **options)[1]
    require_within((about.number_rows or 0) * about.number_columns, MAX_CELLS, "cells", name)
    frame, about = read(str(path), **options)
    labels = {
        column: {code: text for value, text in own.items() if (code := as_code(value)) is not None}
        for column, own in about.variable_value_labels.items()
    }
    return pd.DataFrame(frame), labels


def read_parquet(path: Path, name: str) -> tuple[pd.DataFrame, frozenset[str]]:
    """The table, and its ordered categoricals of numbers, whose order Parquet does not store."""
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    require_within(about.num_rows * about.num_columns, MAX_CELLS, "cells", name)
    frame = pd.read_parquet(path)
    saved = (parquet.read_schema(path).pandas_metadata or {}).get("columns", [])
    ordered = {str(c["name"]) for c in saved if (c.get("metadata") or {}).get("ordered")}
    kept = {str(column) for column in frame.select_dtypes("category")}
    return frame, frozenset(ordered - kept)


def read_r(path: Path, name: str, wanted: str | int | None) -> tuple[pd.DataFrame, str | None]:
    """The data frame or matrix of an R file, and its name there. No R code is run."""
    import rdata
    import xarray

    with path.open("rb") as file:
        opener = _R_COMPRESSION.get(file.read(2))
    content = path.read_bytes() if opener is None else unpack(path, opener, name)
    is_single = path.suffix.lower() == ".rds"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # a tibble is a data frame too
        parsed = rdata.parser.parse_data(content, extension=".rds" if is_single else ".rda")
        objects = rdata.conversion.convert(parsed)
    tables = {}
    for title, value in _flattened({"": objects} if is_single else objects).items():
        if isinstance(value, xarray.DataArray) and value.ndim == 2:
            value = value.to_pandas().rename_axis(index=None, columns=None)
        if isinstance(value, pd.DataFrame | np.ndarray) and value.ndim == 2:
            tables[title] = pd.DataFrame(value)
    if not tables:
        raise InputError(f"{name} holds no data frame or matrix.")
    if wanted not in tables and (wanted is not None or len(tables) > 1):
        raise InputError(f"{name} holds the tables {listing(tables, 12)}; name one as `sheet`.")
    title = next(iter(tables)) if wanted is None else str(wanted)
    frame = tables[title]
    if list(map(str, frame.index)) == [str(row + 1) for row in range(len(frame))]:
        frame = frame.reset_index(drop=True)  # R numbers the rows that have no names
    return frame, title or None


def _flattened(objects: dict[str, Any]) -> dict[str, Any]:
    """Packages keep responses and Q-matrix in one list; its parts are called ``list$part``."""
    flat: dict[str, Any] = {}
    for title, value in objects.items():
        if isinstance(value, dict):
            flat |= {f"{title}${part}".lstrip("$"): entry for part, entry in value.items()}
        else:
            flat[str(title)] = value
    return flat
