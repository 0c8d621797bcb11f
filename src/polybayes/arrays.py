"""Type aliases shared by the package."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Seed = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | None
