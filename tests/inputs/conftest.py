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
def scale():
    """Simulate answers to items that measure one trait, in the given codes."""

    def scale(codes=(0, 1), n=200, n_items=6, seed=1, shift=0.0):
        rng = np.random.default_rng(seed)
        cuts = np.linspace(-2, 2, len(codes) + 1)[1:-1] + shift
        ranks = np.searchsorted(cuts, rng.normal(size=(n, 1)) + rng.normal(size=(n, n_items)))
        return pd.DataFrame(np.array(codes)[ranks], columns=[f"v{j}" for j in range(n_items)])

    return scale


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
