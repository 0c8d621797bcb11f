"""Saved results, back from their files. Each kind of result reads its own record."""

from pathlib import Path
from typing import Any

import xarray as xr

from polybayes import storage
from polybayes.bayes_factors.result import MonotonicityTest
from polybayes.gpdm.model import GPDM
from polybayes.learning.q_result import LearnedQMatrix
from polybayes.learning.structure_result import LearnedStructure
from polybayes.polim.model import PoLIM
from polybayes.scales.result import ScaleAnalysis

_MODELS: dict[str, Any] = {"GPDM": GPDM, "PoLIM": PoLIM}


def load(path: str | Path) -> Any:
    """Read any result that ``save`` wrote.

    Parameters
    ----------
    path : str or Path
        A netCDF file from the ``save`` of any result.

    Returns
    -------
    Estimate, Posterior, MonotonicityTest, ScaleAnalysis, LearnedQMatrix or LearnedStructure
        The result, of the class that it had.

    See Also
    --------
    Result.save : Write a fit, with or without its data.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
    >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
    >>> loaded = pb.load(fit.save("fit.nc"))
    >>> loaded.prevalence().equals(fit.prevalence())
    True
    """
    return storage.read(path, _restore)


def _restore(kind: str, tree: xr.DataTree) -> Any:
    if kind == "monotonicity":
        return MonotonicityTest.from_datatree(tree)
    if kind == "scales":
        return ScaleAnalysis.from_datatree(tree)
    for learned in (LearnedQMatrix, LearnedStructure):
        if kind == learned.kind:
            return learned._restore(tree)
    record = storage.unpack(tree)
    model = _MODELS[record["model"]](**record["arguments"])
    result_type = {"estimate": model.estimate_type, "posterior": model.posterior_type}[kind]
    return result_type._restore(model, record, tree)
