"""Seeds that a result can record."""

from numbers import Integral

import numpy as np

from polybayes.arrays import Seed
from polybayes.errors import require_count


def fixed_seed(seed: Seed) -> int:
    """The seed itself if it is a number, or else a number drawn from it that repeats the run."""
    if isinstance(seed, Integral):
        require_count(0, seed=seed)
        return int(seed)
    return int(np.random.default_rng(seed).integers(2**31))
