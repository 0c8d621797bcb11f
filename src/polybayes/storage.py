"""Results in netCDF files, without pickle.

The root's attributes name the format version and the kind of result. A posterior's groups are
ArviZ's own. Everything else sits under ``polybayes``, with users' names only ever as values.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from polybayes import __version__
from polybayes.errors import InputError
from polybayes.files import atomic, require_writable
from polybayes.population.base import Population
from polybayes.population.named import UnknownPopulation, population_named
from polybayes.priors.prior import Prior

FORMAT_VERSION = 2
OWN_NODE = "polybayes"
# HDF5 checks little of what it reads, and ignores what follows its own end: this mark and a CRC.
_CHECKSUM = b"polybayes crc32 "


def write(tree: xr.DataTree, kind: str, path: str | Path, overwrite: bool) -> Path:
    """Write a tree to one netCDF file, atomically."""
    tree.attrs = tree.attrs | {
        "polybayes_format": FORMAT_VERSION,
        "polybayes_kind": kind,
        "polybayes_version": __version__,
    }
    content = tree.to_netcdf(engine="h5netcdf")  # in memory, as HDF5 crashes on a full disk
    path = require_writable(path, overwrite)
    with atomic(path) as file:
        file.write(content)
        file.write(_CHECKSUM + zlib.crc32(content).to_bytes(4))
    return path


def read[R](path: str | Path, restore: Callable[[str, xr.DataTree], R]) -> R:
    """What ``restore`` makes of a file's kind and tree."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file '{path}'.")
    damaged = InputError(f"'{path}' is truncated, damaged or not a netCDF file.")
    if not _is_intact(path):
        raise damaged
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
        version = tree.attrs.get("polybayes_format")
        if version is not None and version <= FORMAT_VERSION:
            return restore(tree.attrs["polybayes_kind"], tree)
    except MemoryError, UnknownPopulation:
        raise
    except Exception as error:  # damage to a file without a checksum can show as any error
        raise damaged from error
    if version is None:
        raise InputError(f"'{path}' is a netCDF file, but not a result that polybayes saved.")
    raise InputError(
        f"'{path}' was saved by polybayes {tree.attrs.get('polybayes_version')} in format "
        f"{version}, and this version reads up to format {FORMAT_VERSION}; upgrade polybayes."
    )


def _is_intact(path: Path) -> bool:
    content = memoryview(path.read_bytes())
    body, mark, crc = content[:-20], content[-20:-4], content[-4:]
    return mark != _CHECKSUM or zlib.crc32(body) == int.from_bytes(crc)


def pack(record: Mapping[str, Any], nodes: Mapping[str, xr.Dataset]) -> xr.DataTree:
    """ArviZ's nodes, and ours: a record's arrays as variables, and the rest of it as JSON."""
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    rest = {name: value for name, value in record.items() if name not in arrays}
    # As bytes in a variable, the record has no limit on its size.
    arrays["record"] = np.frombuffer(json.dumps(rest, default=_encode).encode(), np.uint8)
    own = {name: ([f"{name}_{axis}" for axis in range(a.ndim)], a) for name, a in arrays.items()}
    return xr.DataTree.from_dict({**nodes, OWN_NODE: xr.Dataset(own)})


def unpack(tree: xr.DataTree) -> dict[str, Any]:
    """The record that `pack` took."""
    arrays = {name: variable.values for name, variable in tree[OWN_NODE].data_vars.items()}
    return json.loads(arrays.pop("record").tobytes(), object_hook=_decode) | arrays


def _encode(value: Any) -> Any:
    """What JSON cannot hold by itself, as a list under a tag that no item's name can equal."""
    if isinstance(value, Prior):
        return {"": ["prior", value.to_dict()]}
    if isinstance(value, Population):
        return {"": ["population", value.name, value.arguments()]}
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
        case ["population", name, arguments]:
            return population_named(name, arguments)
        case ["frame", index, names, columns]:
            return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)
        case ["range", start, stop, step, name]:
            return pd.RangeIndex(start, stop, step, name=name)
        case ["levels", levels]:
            return pd.MultiIndex.from_arrays(levels)
        case ["index", values, dtype, name]:
            return pd.Index(values, dtype=dtype, name=name)
    return value
