"""Seeds that a result can record."""

from numbers import Integral

import numpy as np

from polybayes.arrays import Seed
from polybayes.errors import whole_number


def fixed_seed(seed: Seed) -> int:
    """The seed itself if it is a number, or else a number drawn from it that repeats the run."""
    if isinstance(seed, Integral):
        return whole_number("seed", seed, 0)
    return int(np.random.default_rng(seed).integers(2**31))
