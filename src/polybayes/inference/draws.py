"""From a sampler's output to a posterior's `idata`: complete, labelled and oriented."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from polybayes.arrays import Floats, Ints
from polybayes.errors import InputError
from polybayes.inputs.responses import Responses
from polybayes.latent.orientation import orient
from polybayes.latent.specification import Specification
from polybayes.latent.variables import coordinates, free_rows, variable_dims


def common_length(lengths: Ints) -> tuple[Ints, int]:
    """The chains and the length that keep the most draws of a run that was interrupted."""
    if not lengths.any():
        raise KeyboardInterrupt
    n = max(lengths.tolist(), key=lambda length: length * (lengths >= length).sum())
    return np.flatnonzero(lengths >= n), n


def labelled(
    spec: Specification, values: Mapping[str, Floats], table: Floats, **attrs: Any
) -> xr.Dataset:
    """The posterior group, from the free variables and their tables, all by (chain, draw).

    The arrays are oriented in place.
    """
    values = {name: np.ascontiguousarray(value) for name, value in values.items()}
    class_probs = values["class_probs"]
    flat = class_probs.reshape(-1, class_probs.shape[-1]), table.reshape(-1, *table.shape[2:])
    mirrored = orient(spec, *flat).reshape(class_probs.shape[:2])
    if mirrored.any():
        values |= {
            k: table[..., rows, :n] for k, (rows, n) in free_rows(spec).items() if k in values
        }
        for chain, draw in np.argwhere(mirrored) if "shares" in values else ():
            values["shares"][chain, draw] = spec.shares_of(table[chain, draw])
    values["item_probs"] = table[..., spec.is_cell]
    if spec.attributes.shape[1]:
        values["prevalence"] = class_probs @ spec.attributes.to_numpy(float)
    dims = variable_dims(spec)
    dataset = xr.Dataset(
        {name: (["chain", "draw", *dims.get(name, [])], value) for name, value in values.items()},
        attrs=attrs | {"mirrored_draws": int(mirrored.sum())},
    )
    coords = coordinates(spec) | {name: range(dataset.sizes[name]) for name in ("chain", "draw")}
    return dataset.assign_coords({name: coords[name] for name in dataset.dims})


def adopt(spec: Specification, responses: Responses, idata: xr.DataTree) -> xr.DataTree:
    """A copy of a user's draws, oriented. Variables of the user's own are kept as they are."""
    dims = variable_dims(spec)
    given = (
        idata["posterior"].to_dataset()
        if "posterior" in getattr(idata, "children", ())
        else xr.Dataset()
    )
    for name, size in (("class_probs", len(spec.classes)), ("item_probs", len(spec.cells))):
        if name not in given or given[name].shape[2:] != (size,):
            raise InputError(
                f"The draws have no {name} of this model; sample the model of to_pymc."
            )
    for dim, labels in coordinates(spec).items():
        if (
            dim in given.coords
            and dim in (*dims["class_probs"], "cell")
            and list(given[dim].values) != labels
        ):
            raise InputError(f"The draws come from another model: their '{dim}' labels differ.")
    observed = idata.children.get("observed_data", {})
    ranks = np.repeat(responses.ranks, responses.counts, axis=0)
    if "responses" in observed and not np.array_equal(observed["responses"], ranks):
        raise InputError("The draws were made from other responses than these.")
    ours = [
        name
        for name in dims
        if name in given and (name == "class_probs" or list(given[name].dims[2:]) == dims[name])
    ]
    values = {name: given[name].values.copy() for name in ours}
    oriented = labelled(spec, values, spec.to_table(given["item_probs"].values), sampler="own")
    oriented = oriented.assign_coords(chain=given["chain"], draw=given["draw"])
    own = given.drop_vars([name for name in given if name in oriented or str(name).endswith("__")])
    # The respondents' answers stay in one place, from which `save` can leave them out.
    kept = {
        name: idata[name].to_dataset()
        for name in ("sample_stats", "log_prior", "prior")
        if name in idata.children
    }
    posterior = oriented.merge(own, combine_attrs="override")
    return xr.DataTree.from_dict({"posterior": posterior, **kept})
