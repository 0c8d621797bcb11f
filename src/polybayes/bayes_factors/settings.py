"""The choices behind a monotonicity test, checked once and saved with its result."""

import math
from dataclasses import dataclass
from numbers import Real

from polybayes.errors import BadArgument, InputError, require_choice, whole_number

MOST_STORED_DRAWS = 100_000


def positive_number(name: str, value: object) -> float:
    """Refuse anything but a finite number above 0."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise BadArgument(name, f"must be a positive number, not {value!r}.")
    return float(value)


@dataclass(frozen=True)
class Settings:
    """The arguments of `monotonicity` that shape its numbers. ``seed`` is the seed as used."""

    method: str
    min_group: int
    threshold: float
    precision: float = 0.1
    chains: int = 4
    draws: int = 500
    max_iterations: int = 32_000
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("method", self.method, ["gibbs", "exact", "auto"])
        least = {"min_group": 0, "chains": 2, "draws": 20, "max_iterations": 1, "seed": 0}
        for name, lowest in least.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), lowest))
        for name in ["threshold", "precision"]:
            object.__setattr__(self, name, positive_number(name, getattr(self, name)))
        if self.chains * self.draws > MOST_STORED_DRAWS:
            raise InputError(
                f"chains x draws may be at most {MOST_STORED_DRAWS:,}; to sample for longer, "
                "lower `precision`."
            )

    def tolerance(self, ln_bf: float) -> float:
        """The Monte Carlo error to reach: by default 0.1, or 2% of a ln BF beyond 5."""
        return self.precision * max(1.0, abs(ln_bf) / 5)

    @property
    def least_ess(self) -> float:
        """400, as Vehtari et al. (2021) advise, unless too few draws are kept to show that."""
        return min(400.0, self.chains * self.draws / 4)

    @property
    def most_r_hat(self) -> float:
        """1.01, unless so few draws are kept that independent ones would often exceed it."""
        return 1 + max(0.01, 2.5 / self.draws)
