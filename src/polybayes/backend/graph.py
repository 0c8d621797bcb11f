"""A latent class model as a PyMC model, or as one part of a user's."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from polybayes.backend import distributions
from polybayes.backend.ops import restricted_cells, smooth_values
from polybayes.errors import InputError, listing
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.latent.state import coordinates, variable_dims
from polybayes.priors.smooth import Smooth

type Dims = Mapping[str, list[str]]


class Submodel(NamedTuple):
    """What one call of `build` added to a PyMC model."""

    spec: Specification
    answers: Any
    observed: Any
    class_probs: Any  # by class, or respondent x class
    item_probs: Any
    # The free variables by their plain names; none where the user gave the probabilities.
    population: dict[str, Any]
    measurement: dict[str, Any]


def submodels(model: pm.Model) -> list[Submodel]:
    """All that were built into this model. A copy made by `pm.do` or `pm.observe` has none."""
    return vars(model.root).setdefault("polybayes_submodels", [])


def build(
    spec: Specification,
    responses: Responses,
    class_probs: Any = None,
    item_probs: Any = None,
    name: str | None = None,
) -> pm.Model:
    """Add the model to the enclosing `pm.Model`, or to a new one. See `Model.to_pymc`."""
    outer = pm.Model.get_context(error_if_none=False) or pm.Model()
    if name is None and outer.name_for("responses") in outer.named_vars:
        name = f"part{len(submodels(outer)) + 1}"
    with outer, pm.Model(name) if name else nullcontext(outer) as model:
        dims = _add_coordinates(model, spec, responses)
        population: dict[str, Any] = {}
        measurement: dict[str, Any] = {}
        classes = _class_probs(spec, dims, population) if class_probs is None else _own(class_probs)
        if item_probs is None:
            cells = _item_probs(spec, dims, measurement)
        else:
            cells = _as_cells(spec, _own(item_probs))
        classes, cells = pt.as_tensor(classes), _named("item_probs", cells, dims["item_probs"])
        ranks = np.repeat(responses.ranks, responses.counts, axis=0)
        if classes.ndim == 2:
            _require_shape("class_probs", classes, (len(ranks), len(spec.classes)))
            overall = _named("mean_class_probs", classes.mean(axis=0), dims["class_probs"])
        else:
            overall = classes = _named("class_probs", classes, dims["class_probs"])
        if spec.attributes.shape[1]:
            _named("prevalence", overall @ spec.attributes.to_numpy(float), dims["prevalence"])
        answers = pm.Data("answers", ranks, dims=dims["responses"])
        observed = distributions.marginal_answers(
            "responses", spec, classes, cells, answers, dims["responses"]
        )
    built = Submodel(spec, answers, observed, classes, cells, population, measurement)
    submodels(outer).append(built)
    return outer


def build_alone(spec: Specification, responses: Responses) -> pm.Model:
    """The PyMC model, apart from any that the caller has open."""
    with pm.Model(model=None):
        return build(spec, responses)


def _add_coordinates(model: pm.Model, spec: Specification, responses: Responses) -> Dims:
    """Returns each variable's dims. One that is taken by other labels gets the model's prefix."""
    ids = responses.index.repeat(responses.counts)
    respondents = ids if ids.is_unique and ids.nlevels == 1 else range(len(ids))
    names = {}
    for dim, labels in (
        coordinates(spec) | {"item": spec.names, "respondent": respondents}
    ).items():
        is_taken = model.coords.get(dim) not in (None, tuple(labels))
        # Each part has its own respondents, since `pm.set_data` may resize them.
        names[dim] = model.name_for(dim) if is_taken or dim == "respondent" else dim
        model.add_coord(names[dim], labels)
    dims = variable_dims(spec) | {"responses": ["respondent", "item"]}
    return {name: [names.get(dim, dim) for dim in own] for name, own in dims.items()}


def _own(variable: Any) -> Any:
    return variable() if callable(variable) else variable


def _named(name: str, variable: Any, dims: list[str]) -> Any:
    model, variable = pm.modelcontext(None), pt.as_tensor(variable)
    size = len(model.coords[dims[0]])
    if variable.ndim != 1 or variable.type.shape[0] not in (None, size):
        raise InputError(f"{name} must be a vector of {size}, not of shape {variable.type.shape}.")
    if (existing := model.named_vars.get(model.name_for(name))) is None:
        return pm.Deterministic(name, variable, dims=dims)
    if existing is not variable:
        raise InputError(f"The name '{name}' is taken; give your own variable another.")
    return variable


def _smooth(smooth: Smooth, dims: Dims, made: dict[str, Any]) -> Any:
    """Make the variables, note them in ``made``, and return their function."""
    values = smooth(smooth.mean)
    if not smooth.variables:
        return pt.as_tensor(values)
    x = pt.concatenate([distributions.normal(v, dims[v.name]).ravel() for v in smooth.variables])
    made |= {v.name: pm.modelcontext(None)[v.name] for v in smooth.variables}
    return pt.specify_shape(smooth_values(smooth, x), values.shape)


def _class_probs(spec: Specification, dims: Dims, made: dict[str, Any]) -> Any:
    values = _smooth(spec.population.smooth, dims, made)
    if spec.population.vectors_type.is_dirichlet:
        values = made["class_probs"] = pm.Dirichlet("class_probs", values, dims=dims["class_probs"])
    return values


def _item_probs(spec: Specification, dims: Dims, made: dict[str, Any]) -> Any:
    """Only parameters that exist: rows are grouped by their number of categories, not padded."""
    shapes = _smooth(spec.measurement.smooth, dims, made).reshape(spec.is_cell.shape)
    cell_number = spec.to_table(np.arange(spec.is_cell.sum(), dtype=float))
    pieces, cells = [], []
    for name, (rows, n) in spec.measurement.free_rows.items():
        made[name] = distributions.TiltedDirichlet(name, shapes[rows, :n], dims=dims[name])
        pieces.append(made[name].ravel())
        cells.append(cell_number[rows, :n].ravel())
    if spec.parts:
        made["shares"] = distributions.portions("shares", spec, dims["shares"][0])
        pieces.append(restricted_cells(spec, made["shares"]))
        cells.append(cell_number[spec.is_cell & ~spec.is_free[:, None]])
    if len(pieces) == 1:
        return pieces[0]
    return pt.concatenate(pieces)[np.argsort(np.concatenate(cells))]


def _as_cells(spec: Specification, item_probs: Any) -> Any:
    """Take a user's tables by item, one array of item x group x category, rows, or cells."""
    if isinstance(item_probs, Mapping):
        if odd := set(item_probs).symmetric_difference(spec.names):
            raise InputError(f"item_probs must name exactly the model's items; see {listing(odd)}.")
        tables = []
        for item in spec.items:
            table = pt.as_tensor(item_probs[item.name])
            _require_shape(f"item_probs['{item.name}']", table, item.prior.shape)
            tables.append(pt.specify_shape(table, item.prior.shape).ravel())
        return pt.concatenate(tables)
    item_probs = pt.as_tensor(item_probs)
    if item_probs.ndim == 3:
        groups = np.diff(spec.first_row)
        shape = (len(groups), int(groups.max()), spec.is_cell.shape[1])
        _require_shape("item_probs", item_probs, shape)
        group = np.arange(len(spec.is_cell)) - spec.first_row[spec.row_item]
        item_probs = pt.specify_shape(item_probs, shape)[spec.row_item, group]
    if item_probs.ndim == 2:
        _require_shape("item_probs", item_probs, spec.is_cell.shape)
        return pt.specify_shape(item_probs, spec.is_cell.shape)[np.nonzero(spec.is_cell)]
    return item_probs


def _require_shape(name: str, variable: Any, shape: tuple[int, ...]) -> None:
    sizes = zip(variable.type.shape, shape, strict=False)
    if variable.ndim != len(shape) or any(size not in (None, wanted) for size, wanted in sizes):
        raise InputError(f"{name} must have shape {shape}, not {variable.type.shape}.")
