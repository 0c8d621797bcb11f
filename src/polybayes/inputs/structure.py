"""Structures."""

from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.inputs.layout import as_frame
from polybayes.inputs.responses import Responses, as_responses


def read_structure(source: Any) -> pd.DataFrame:
    return as_frame(source).infer_objects()


def align_structure(states: Any, data: Any, categories: Any = None) -> tuple[Ints, Responses]:
    states = read_structure(states)
    responses = as_responses(data, items=states.columns, categories=categories)
    pairs = zip(states.columns, responses.categories.values(), strict=True)
    return np.column_stack([[c.index(v) for v in states[i]] for i, c in pairs]), responses
