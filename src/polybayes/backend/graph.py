"""A latent class model as a PyMC model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from polybayes.backend import distributions
from polybayes.backend.ops import restricted_cells
from polybayes.errors import InputError, listing
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.latent.variables import coordinates, free_rows, variable_dims


class Origin(NamedTuple):
    """What `build` made, by which the Gibbs step knows a model that is still unaltered."""

    spec: Specification
    terms: list[Any]


def terms_of(model: pm.Model) -> list[Any]:
    """Everything that enters the log density, and its transforms."""
    terms = [*model.basic_RVs, *model.potentials]
    return terms + [model.rvs_to_transforms.get(term) for term in terms]


def build(
    spec: Specification, responses: Responses, class_probs: Any = None, item_probs: Any = None
) -> pm.Model:
    """Add the model to the enclosing `pm.Model`, or to a new one. See `Model.to_pymc`."""
    model = pm.Model.get_context(error_if_none=False) or pm.Model()
    unaltered = class_probs is None and item_probs is None and not terms_of(model)
    respondents = responses.index.repeat(responses.counts)
    if not respondents.is_unique:
        respondents = range(len(respondents))
    with model:
        model.add_coords(coordinates(spec) | {"item": spec.names, "respondent": respondents})
        classes = _class_probs(spec) if class_probs is None else _own(class_probs)
        cells = _item_probs(spec) if item_probs is None else _as_cells(spec, _own(item_probs))
        dims = variable_dims(spec)
        classes, cells = _named("class_probs", classes, dims), _named("item_probs", cells, dims)
        if spec.attributes.shape[1]:
            _named("prevalence", classes @ spec.attributes.to_numpy(float), dims)
        ranks = np.repeat(responses.ranks, responses.counts, axis=0)
        data = pm.Data("answers", ranks, dims=("respondent", "item"))
        distributions.marginal_answers(
            "responses", spec, classes, cells, data, ("respondent", "item")
        )
    if unaltered:
        model.polybayes_origin = Origin(spec, terms_of(model))
    return model


def build_alone(spec: Specification, responses: Responses) -> pm.Model:
    """The PyMC model, apart from any that the caller has open."""
    with pm.Model(model=None):
        return build(spec, responses)


def _own(variable: Any) -> Any:
    return variable() if callable(variable) else variable


def _named(name: str, variable: Any, dims: Mapping[str, list[str]]) -> Any:
    model, variable = pm.modelcontext(None), pt.as_tensor(variable)
    size = len(model.coords[dims[name][0]])
    if variable.ndim != 1 or variable.type.shape[0] not in (None, size):
        raise InputError(f"{name} must be a vector of {size}, not of shape {variable.type.shape}.")
    if name not in model:
        return pm.Deterministic(name, variable, dims=dims[name])
    if model[name] is not variable:
        raise InputError(f"The name '{name}' is taken; give your own variable another.")
    return variable


def _class_probs(spec: Specification) -> Any:
    a = spec.class_prior
    if spec.prior.classes is None:
        a = pm.LogNormal("concentration", *spec.prior.concentration) * a
    return pm.Dirichlet("class_probs", a, dims=variable_dims(spec)["class_probs"])


def _item_probs(spec: Specification) -> Any:
    """Only parameters that exist: rows are grouped by their number of categories, not padded."""
    dims, cell_number = (
        variable_dims(spec),
        spec.to_table(np.arange(spec.is_cell.sum(), dtype=float)),
    )
    pieces, cells = [], []
    for name, (rows, n) in free_rows(spec).items():
        prior = spec.row_prior[rows, :n]
        pieces.append(distributions.TiltedDirichlet(name, prior, dims=dims[name]).ravel())
        cells.append(cell_number[rows, :n].ravel())
    if spec.parts:
        pieces.append(restricted_cells(spec, distributions.shares("shares", spec, "share")))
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
