"""Results in netCDF files, without pickle.

The root's attributes name the format version and the kind of result. A posterior's groups are
ArviZ's own. Everything else sits under ``polybayes``, with users' names only ever as values.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from polybayes import __version__
from polybayes.bayes_factors.result import MonotonicityTest
from polybayes.errors import InputError
from polybayes.files import atomic, require_writable
from polybayes.gpdm.model import GPDM
from polybayes.inference.ascent import Solution
from polybayes.inference.convergence import Convergence
from polybayes.inputs.responses import Coding, Responses
from polybayes.latent.prior import Prior
from polybayes.polim.model import PoLIM
from polybayes.results.estimate import Estimate, Estimator
from polybayes.results.identifiability import PRINTED, Identifiability
from polybayes.results.information import Information
from polybayes.results.posterior import Posterior
from polybayes.results.result import Result

FORMAT_VERSION = 1
_MODELS: dict[str, Any] = {"GPDM": GPDM, "PoLIM": PoLIM}


def save(
    result: Result | MonotonicityTest,
    path: str | Path,
    *,
    include_data: bool = True,
    overwrite: bool = False,
) -> Path:
    """Write a result to one netCDF file, atomically."""
    path = require_writable(path, overwrite)
    if isinstance(result, MonotonicityTest):
        kind, tree = "monotonicity", result.to_datatree().copy()
    else:
        kind = "posterior" if isinstance(result, Posterior) else "estimate"
        tree = _fit_to_tree(result, include_data and result.has_data)
    tree.attrs = tree.attrs | {
        "polybayes_format": FORMAT_VERSION,
        "polybayes_kind": kind,
        "polybayes_version": __version__,
    }
    with atomic(path) as temporary:
        tree.to_netcdf(temporary, engine="h5netcdf")
    return path


def load(path: str | Path) -> Any:
    """Read a result that ``save`` wrote: an estimate, a posterior or a monotonicity test."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file '{path}'.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"'{path}' is truncated, damaged or not a netCDF file.") from error
    version = tree.attrs.get("polybayes_format")
    if version is None:
        raise InputError(f"'{path}' is a netCDF file, but not a result that polybayes saved.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"'{path}' was saved by polybayes {tree.attrs.get('polybayes_version')} in format "
            f"{version}, and this version reads up to format {FORMAT_VERSION}; upgrade polybayes."
        )
    if tree.attrs["polybayes_kind"] == "monotonicity":
        return MonotonicityTest.from_datatree(tree)
    return _fit_from_tree(tree)


def _fit_to_tree(result: Result, include_data: bool) -> xr.DataTree:
    record: dict[str, Any] = {
        "model": next(name for name, kind in _MODELS.items() if isinstance(result.model, kind)),
        "arguments": result.model.arguments(),
        "coding": result.coding.to_dict(),
        "seed": result.seed,
        "n_respondents": result.n_respondents,
        "n_answering": result.n_answering,
        "fingerprint": result.fingerprint,
    }
    arrays: dict[str, Any] = {}
    tree = xr.DataTree()
    if isinstance(result, Posterior):
        record["diagnostics"] = result.diagnostics
        groups = result.idata.children.items()
        tree = xr.DataTree.from_dict(
            {name: g.to_dataset() for name, g in groups if include_data or not _is_personal(g)}
        )
    elif isinstance(result, Estimate):
        record["estimator"] = asdict(result.estimator)
        record["solution"] = [result.loglik, result.converged, result.iterations]
        arrays = {n: getattr(result, n) for n in ("class_probs", "item_probs", "start_logliks")}
        # Standard errors are computed from the answers, so a file without those must hold them.
        if not include_data:
            result.item_probabilities()
        if result.replicates is not None:
            arrays["replicates"] = result.replicates
        elif not include_data:
            arrays |= result.information._asdict()
    if include_data:
        responses = result.responses
        arrays |= {"ranks": responses.ranks, "counts": responses.counts}
        record["index"] = responses.index
    else:  # whether the answers identify the model cannot be found later
        record["identifiability"] = asdict(result.identifiability(max_parameters=PRINTED))
    # As bytes in a variable, the record has no limit on its size.
    arrays["record"] = np.frombuffer(json.dumps(record, default=_encode).encode(), np.uint8)
    tree["polybayes"] = xr.Dataset(
        {name: ([f"{name}_{axis}" for axis in range(a.ndim)], a) for name, a in arrays.items()}
    )
    return tree


def _is_personal(group: xr.DataTree) -> bool:
    return "respondent" in group.dims


def _fit_from_tree(tree: xr.DataTree) -> Result:
    arrays = {name: variable.values for name, variable in tree["polybayes"].data_vars.items()}
    record = json.loads(arrays["record"].tobytes(), object_hook=_decode)
    model, coding = (
        _MODELS[record["model"]](**record["arguments"]),
        Coding.from_dict(record["coding"]),
    )
    responses = Responses(
        arrays.get("ranks", np.empty((0, len(coding.items)), np.int8)),
        record.get("index", pd.RangeIndex(0)),
        arrays.get("counts", np.empty(0, np.int64)),
        coding,
    )
    if tree.attrs["polybayes_kind"] == "posterior":
        groups = {name: g.to_dataset() for name, g in tree.children.items() if name != "polybayes"}
        idata = xr.DataTree.from_dict(groups)
        checked = Convergence.from_table(record["diagnostics"], idata)
        result = model.posterior_type(model, responses, record["seed"], idata, checked)
    else:
        loglik, converged, iterations = record["solution"]
        best = Solution(loglik, arrays["class_probs"], arrays["item_probs"], converged, iterations)
        fit = Estimator(**record["estimator"]), best, arrays["start_logliks"]
        result = model.estimate_type(model, responses, record["seed"], *fit)
        result.replicates = arrays.get("replicates")
        if "spread" in arrays:
            result.information = Information(
                arrays["spread"], arrays["flat"], arrays["notes"].astype(str)
            )
    result.n_respondents, result.fingerprint = record["n_respondents"], record["fingerprint"]
    result.n_answering = record.get("n_answering", result.n_answering or result.n_respondents)
    if "identifiability" in record:
        result._identifiability = PRINTED, Identifiability(**record["identifiability"])
    return result


def _encode(value: Any) -> Any:
    """What JSON cannot hold by itself, as a list under a tag that no item's name can equal."""
    if isinstance(value, Prior):
        return {"": ["prior", value.to_dict()]}
    if isinstance(value, pd.DataFrame):
        columns = [column.tolist() for _, column in value.items()]
        return {"": ["frame", value.index, value.columns, columns]}
    if isinstance(value, pd.RangeIndex):
        return {"": ["range", value.start, value.stop, value.step, value.name]}
    if isinstance(value, pd.MultiIndex):
        return {"": ["levels", [value.get_level_values(i) for i in range(value.nlevels)]]}
    if isinstance(value, pd.Index):
        return {"": ["index", value.tolist(), str(value.dtype), value.name]}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return None if value is pd.NA else str(value)


def _decode(value: dict[str, Any]) -> Any:
    match value.get(""):
        case ["prior", arguments]:
            return Prior(**arguments)
        case ["frame", index, names, columns]:
            return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)
        case ["range", start, stop, step, name]:
            return pd.RangeIndex(start, stop, step, name=name)
        case ["levels", levels]:
            return pd.MultiIndex.from_arrays(levels)
        case ["index", values, dtype, name]:
            return pd.Index(values, dtype=dtype, name=name)
    return value
