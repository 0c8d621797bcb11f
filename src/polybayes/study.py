"""What the three papers' simulation studies have in common."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd

from polybayes.errors import InputError
from polybayes.inputs.names import as_list


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What a simulation study found.

    Attributes
    ----------
    table : DataFrame
        Indexed by the design factors and by what is compared within each condition.
    seed : int
        Repeats the study, also if it was run without one.

    See Also
    --------
    gpdm_study, polim_study, monotonicity_study : The studies of the three papers.

    Examples
    --------
    >>> design = {"n_categories": 3, "slope": 1.5, "n_items": 5, "n_respondents": 200}
    >>> study = pb.monotonicity_study(**design, replications=1, method="exact", seed=1, n_jobs=1)
    >>> study.table.index.unique("focal").tolist(), study.seed
    (['monotone', 'unfolding', 'switched'], 1)
    """

    table: pd.DataFrame
    seed: int

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return str(self.table.to_html(max_rows=100))


def crossed(*factors: Any) -> list[tuple[Any, ...]]:
    """Every combination of some factors, each given as one value or several."""
    if conditions := list(product(*(dict.fromkeys(as_list(values)) for values in factors))):
        return conditions
    raise InputError("Every design factor needs at least one value.")
