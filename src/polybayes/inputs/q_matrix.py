"""Q-matrices."""

from typing import Any

import pandas as pd

from polybayes.inputs.layout import as_frame
from polybayes.inputs.names import default_names
from polybayes.inputs.responses import Responses, as_responses


def read_q_matrix(source: Any) -> pd.DataFrame:
    frame = as_frame(source)
    if not pd.api.types.is_numeric_dtype(frame.iloc[:, 0]):
        frame = frame.set_index(frame.columns[0])
    elif isinstance(frame.index, pd.RangeIndex):
        frame = frame.set_axis(default_names(len(frame)))
        if not isinstance(source, pd.DataFrame):
            frame.columns = default_names(frame.shape[1], "A")
    return frame.astype(int)


def align_q_matrix(
    q_matrix: Any, data: Any, categories: Any = None
) -> tuple[pd.DataFrame, Responses]:
    q_matrix = read_q_matrix(q_matrix)
    responses = as_responses(data, items=q_matrix.index, categories=categories)
    return q_matrix.set_axis(list(responses.items)), responses
