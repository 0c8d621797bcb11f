"""The note by which a frame from `Responses.to_frame` escapes being recoded a second time."""

import json
from collections.abc import Iterable, Sequence

import pandas as pd

from polybayes.errors import InputError
from polybayes.inputs.names import match

_MARK = "polybayes.recoded"


def marks(frame: pd.DataFrame) -> dict[str, int]:
    """The checksums of the columns that `mark_recoded` noted."""
    return json.loads(frame.attrs.get(_MARK, "{}"))


def mark_recoded(frame: pd.DataFrame, items: Iterable[str]) -> None:
    """Note on a frame which columns are reversed or dichotomised already, with their checksums."""
    if checksums := {item: _checksum(frame[item]) for item in items}:
        frame.attrs[_MARK] = json.dumps(checksums)  # pandas deep-copies attrs at every step


def recoded_columns(frame: pd.DataFrame, items: Sequence[str]) -> set[str]:
    """Which of the items carry that note. Once edited they could be either, and are refused."""
    checksums = marks(frame)
    marked = {
        item: hit for item, hit in zip(items, match(items, list(checksums)), strict=True) if hit
    }
    for name in marked.values():
        if name not in frame or _checksum(frame[name]) != checksums[name]:
            raise InputError(
                f"Item '{name}' came from `to_frame()` already recoded and has changed since; "
                "pass `Responses` (see `take`), or call `.attrs.clear()` if it is raw again."
            )
    return set(marked)


def _checksum(cells: pd.Series) -> int:
    return int(pd.util.hash_pandas_object(cells).to_numpy().sum())
