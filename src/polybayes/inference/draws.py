"""From a sampler's output to a posterior's `idata`: complete, labelled and oriented."""

import math
from typing import Any

import numpy as np
import xarray as xr

from polybayes.arrays import Floats
from polybayes.errors import InputError, listing
from polybayes.inputs.responses import Responses
from polybayes.latent.orientation import orient
from polybayes.latent.specification import Specification
from polybayes.latent.state import Draw, coordinates, named, orient_draws, variable_dims
from polybayes.measurement.tables import Tables
from polybayes.population.conditional import Conditional


def labelled(spec: Specification, draws: Draw, **attrs: Any) -> xr.Dataset:
    """The posterior group, from draws by (chain, draw)."""
    values = named(spec, draws) | {"item_probs": draws.tables.table[..., spec.is_cell]}
    if spec.attributes.shape[1]:
        values["prevalence"] = draws.class_probs @ spec.attributes.to_numpy(float)
    dims, coords = variable_dims(spec), coordinates(spec)
    if isinstance(population := spec.population, Conditional):
        coords |= population.labels()
        for name, (own_dims, value) in population.named(draws.conditional).items():
            dims[name], values[name] = own_dims, value
    variables = {name: (["chain", "draw", *dims[name]], value) for name, value in values.items()}
    dataset = xr.Dataset(variables, attrs=attrs)
    coords |= {name: range(dataset.sizes[name]) for name in ("chain", "draw")}
    return dataset.assign_coords({name: coords[name] for name in dataset.dims})


def conditional_in(spec: Specification, posterior: Any) -> Floats:
    """(chain, draw, entry): what a `Conditional` population adds to the class probabilities."""
    if isinstance(spec.population, Conditional):
        return spec.population.joined(posterior)
    return np.empty((*posterior["class_probs"].shape[:2], 0))


def flat_draws(spec: Specification, posterior: Any) -> list[Floats]:
    """The classes, the cells and the ``conditional``, with one chain's draws after another's."""
    by_chain = [posterior[name].values for name in ("class_probs", "item_probs")]
    return [
        values.reshape(math.prod(values.shape[:2]), values.shape[2])
        for values in (*by_chain, conditional_in(spec, posterior))
    ]


def adopt(
    spec: Specification, responses: Responses, idata: xr.DataTree, name: str | None
) -> xr.DataTree:
    """A copy of a user's draws, of the whole model or of its submodel of that name."""
    nodes = idata.children if isinstance(idata, xr.DataTree) else {}
    kept = ("posterior", "sample_stats", "log_prior", "prior", "observed_data")
    groups = {key: _without_prefix(nodes[key].to_dataset(), name) for key in kept if key in nodes}
    given = groups.get("posterior", xr.Dataset())
    given = given.drop_vars([key for key in given if str(key).endswith("__")])
    by_respondent = "mean_class_probs" in given
    if by_respondent:
        theirs = {"class_probs": "respondent_class_probs"} if "class_probs" in given else {}
        given = given.rename(theirs).rename({"mean_class_probs": "class_probs"})
    # The respondents' answers stay in one place, from which `save` can leave them out.
    _require_same(spec, responses, given, groups.pop("observed_data", xr.Dataset()))
    given = given.assign_attrs(sampler="own", by_respondent=int(by_respondent))
    return xr.DataTree.from_dict(groups | {"posterior": _oriented(spec, given)})


def _without_prefix(group: xr.Dataset, name: str | None) -> xr.Dataset:
    """The submodel's variables under their plain names, which displace any others of those."""
    names = {str(key) for key in (*group.variables, *group.dims)}
    plain = {k: k.removeprefix(f"{name}::") for k in names if name and k.startswith(f"{name}::")}
    displaced = {key: f"::{key}" for key in plain.values() if key in names}
    return group.rename(displaced).rename(plain).drop_attrs()


def _require_same(
    spec: Specification, responses: Responses, given: xr.Dataset, observed: xr.Dataset
) -> None:
    dims, coords = variable_dims(spec), coordinates(spec)
    for name in ("class_probs", "item_probs"):
        (dim,) = dims[name]
        if name not in given or given[name].shape[2:] != (len(coords[dim]),):
            names = [
                str(key).removesuffix(f"::{name}")
                for key in given
                if str(key).endswith(f"::{name}")
            ]
            advice = (
                f"give `name`, one of {listing(names)}" if names else "sample the model of to_pymc"
            )
            raise InputError(f"The draws have no {name} of this model; {advice}.")
        if dim in given[name].coords and list(given[dim].values) != coords[dim]:
            raise InputError(f"The draws come from another model: their '{dim}' labels differ.")
    ranks = np.repeat(responses.ranks, responses.counts, axis=0)
    if "responses" in observed and not np.array_equal(observed["responses"], ranks):
        raise InputError("The draws were made from other responses than these.")


def _oriented(spec: Specification, given: xr.Dataset) -> xr.Dataset:
    """Mirror the package's variables, unless a user's own would then contradict them."""
    shape = given.sizes["chain"], given.sizes["draw"]
    flat = {key: v.values.reshape(-1, *v.shape[2:]) for key, v in given.items() if v.ndim > 1}
    class_probs, table = flat["class_probs"].copy(), spec.to_table(flat["item_probs"])
    if set(flat) == set(variable_dims(spec)) - (
        set() if spec.attributes.shape[1] else {"prevalence"}
    ):
        x, of_rows = (
            part.smooth.joined(flat, shape[0] * shape[1])
            for part in (spec.population, spec.measurement)
        )
        portions = flat["shares"].copy() if spec.parts else np.empty((len(table), 0))
        mirrored = orient_draws(spec, Draw(x, class_probs, Tables(of_rows, table, portions)))
        x, class_probs, *tables = (
            a.reshape(shape + a.shape[1:]) for a in (x, class_probs, of_rows, table, portions)
        )
        found = labelled(
            spec, Draw(x, class_probs, Tables(*tables)), **given.attrs, mirrored_draws=mirrored
        )
        return found.assign_coords(chain=given["chain"], draw=given["draw"])
    backward = np.flatnonzero(orient(spec, class_probs, table).reshape(shape).mean(axis=1) > 0.5)
    if len(backward):
        raise InputError(
            f"Chain {listing(given['chain'].values[backward])} has masters and non-masters, or "
            "levels, the wrong way round, and polybayes cannot turn your own variables with its "
            "own; leave those chains out, or sample again from better initvals."
        )
    (dim,), coords = variable_dims(spec)["class_probs"], coordinates(spec)
    own = {"class_probs": dim, "item_probs": "cell"}
    given = given.assign({key: (("chain", "draw", d), given[key].values) for key, d in own.items()})
    return given.assign_coords({d: coords[d] for d in own.values()}).assign_attrs(mirrored_draws=0)
