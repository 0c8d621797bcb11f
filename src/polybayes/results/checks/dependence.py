"""Local dependence: pairs of items that have more in common than the classes explain."""

from typing import Any

import pandas as pd

from polybayes.results.checks.residuals import residuals
from polybayes.results.fit import Fit


def local_dependence(fit: Fit[Any], alpha: float) -> pd.DataFrame:
    """See `Result.local_dependence`."""
    pairs = residuals(fit, alpha).pairs
    table = pairs[["n", "observed", "expected"]].assign(
        excess=pairs["observed"] - pairs["expected"],
        z=pairs["z"],
        p_adjusted=pairs["p_value"],
        dependent=pairs["misfit"] & (pairs["z"] > 0),
    )
    return table.sort_values("z", ascending=False)
