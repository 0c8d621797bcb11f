"""Files as tables."""

import os

import pandas as pd

from polybayes.inputs.names import tidy


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def read_table(source, sheet=None, encoding=None):  # type: ignore[no-untyped-def]
    frame = pd.read_csv(source)
    frame.columns = [tidy(name) for name in frame.columns]
    return frame
