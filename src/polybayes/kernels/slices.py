"""The Gibbs update of restricted rows."""

import numpy as np

from polybayes.arrays import Floats
from polybayes.compiled import inlined, kernel
from polybayes.kernels.restrictions import FLOOR, Part, Restrictions, fill_part, part_at


@kernel
def update_portions(
    restrictions: Restrictions,
    portions: Floats,
    portion_prior: Floats,
    counts: Floats,
    table: Floats,
    rng: np.random.Generator,
) -> None:
    """Slice-sample each portion given the counts (Neal, 2003), and keep ``table`` in step."""
    for i in range(len(restrictions.parts)):
        part = part_at(restrictions.parts, i)
        loglik = _loglik(part, restrictions, portions, counts, table)
        for s in range(part.first_portion, part.first_portion + part.n_portions):
            a, b = portion_prior[s, 0], portion_prior[s, 1]
            # A Beta with a < 1 has a pole at zero, which the coordinate portion ** a removes.
            power, kept = min(a, 1.0), portions[s]
            here, left, right = kept**power, 0.0, 1.0
            level = loglik + _log_beta(kept, a - power, b - 1) - rng.standard_exponential()
            while True:
                there = left + rng.random() * (right - left)
                portions[s] = min(max(there ** (1 / power), FLOOR), 1 - 1e-15)
                if right - left < 1e-14:
                    portions[s], level = kept, -np.inf
                loglik = _loglik(part, restrictions, portions, counts, table)
                if not loglik + _log_beta(portions[s], a - power, b - 1) < level:
                    break
                left, right = (there, right) if there < here else (left, there)


@inlined
def _log_beta(x: float, p: float, q: float) -> float:
    return (p * np.log(x) if p != 0 else 0.0) + (q * np.log1p(-x) if q != 0 else 0.0)


@inlined
def _loglik(
    part: Part, restrictions: Restrictions, portions: Floats, counts: Floats, table: Floats
) -> float:
    if not fill_part(part, restrictions, portions, table, None):
        return -np.inf
    loglik = 0.0
    for row in range(part.first_row, part.first_row + part.n_rows):
        for c in range(part.n_categories):
            if counts[row, c] > 0:
                loglik += counts[row, c] * np.log(table[row, c])
    return loglik
