from functools import partial

import numpy as np
import pandas as pd
import pytest

import polybayes as pb


@pytest.fixture
def read():
    return partial(pb.read_responses, verbose=False)


@pytest.fixture
def answers():
    """Simulated answers of 120 respondents to four items coded 0-3."""
    codes = np.random.default_rng(1).integers(0, 4, (120, 4))
    return pd.DataFrame(codes, columns=["calm", "worry", "at ease", "müde"])


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
