"""The names, dims and values of the PyMC model's variables, without PyMC."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inference.chain import State
from polybayes.latent.specification import Specification


def free_rows(spec: Specification) -> dict[str, tuple[Ints, int]]:
    """The Dirichlet variables: for each, its rows of the table and their number of categories."""
    sizes = np.where(spec.is_free, spec.n_categories[spec.row_item], 0)
    return {f"rows_{n}": (np.flatnonzero(sizes == n), n) for n in np.unique(sizes).tolist() if n}


def variable_dims(spec: Specification) -> dict[str, list[str]]:
    """The dims of every variable that has any."""
    dims = {"class_probs": [str(spec.classes.name)], "item_probs": ["cell"]}
    dims |= {name: [f"row_{n}", f"rank_{n}"] for name, (_, n) in free_rows(spec).items()}
    return dims | {"prevalence": ["attribute"], "shares": ["share"]}


def coordinates(spec: Specification) -> dict[str, Any]:
    """The labels along each of those dims."""
    coords: dict[str, Any] = {str(spec.classes.name): list(spec.classes), "cell": spec.cell_labels}
    labels = np.array([f"{item.name} | {label}" for item in spec.items for label in item.labels])
    for rows, n in free_rows(spec).values():
        coords |= {f"row_{n}": labels[rows].tolist(), f"rank_{n}": list(range(n))}
    if spec.attributes.shape[1]:
        coords["attribute"] = list(spec.attributes.columns)
    if spec.parts:
        items = [item.name for item in spec.items for r in item.restrictions for _ in r.prior]
        coords["share"] = [f"{item} | share {n}" for n, item in enumerate(items)]
    return coords


class Variables:
    """Converts between a `State` and the free variables, on PyMC's unconstrained scale too."""

    def __init__(self, spec: Specification) -> None:
        self.spec, self.rows = spec, free_rows(spec)

    def of(self, state: State) -> dict[str, Any]:
        """The values of the free variables, in the model's order."""
        values: dict[str, Any] = {}
        if self.spec.prior.classes is None:
            values["concentration"] = np.asarray(state.concentration)
        values["class_probs"] = state.class_probs
        values |= {name: state.table[rows, :n] for name, (rows, n) in self.rows.items()}
        return values | ({"shares": state.shares} if self.spec.parts else {})

    def table(self, values: Mapping[str, Floats]) -> Floats:
        """The table that these values imply. Leading axes, such as chain and draw, are kept."""
        batch = values["class_probs"].shape[:-1]
        table = np.zeros(batch + self.spec.is_cell.shape)
        for name, (rows, n) in self.rows.items():
            table[..., rows, :n] = values[name]
        if self.spec.parts:
            for index in np.ndindex(batch):
                self.spec.apply_shares(np.array(values["shares"][index]), table[index])
        return table

    def to_point(self, state: State) -> dict[str, Floats]:
        """A state as a PyMC point."""
        point = {}
        for name, value in self.of(state).items():
            log = np.log(value)
            if name == "concentration":
                point["concentration_log__"] = np.asarray(log)
            elif name == "shares":
                point["shares_logodds__"] = log - np.log1p(-value)
            else:
                centre = log.sum(-1, keepdims=True) / log.shape[-1]
                point[f"{name}_simplex__"] = log[..., :-1] - centre
        return point

    def constrained(self, point: Mapping[str, Floats]) -> dict[str, Floats]:
        """The free variables at a PyMC point. Leading axes are kept."""
        values: dict[str, Floats] = {}
        for key, value in point.items():
            name, transform = key.removesuffix("__").rsplit("_", 1)
            if transform == "simplex":
                log = np.concatenate([value, -value.sum(-1, keepdims=True)], axis=-1)
                weights = np.exp(log - log.max(-1, keepdims=True))
                values[name] = weights / weights.sum(-1, keepdims=True)
            else:
                values[name] = np.exp(value) if transform == "log" else 1 / (1 + np.exp(-value))
        return values

    def from_point(self, point: Mapping[str, Floats]) -> State:
        """A PyMC point as a state."""
        values = self.constrained(point)
        concentration, shares = values.get("concentration", 1.0), values.get("shares", np.empty(0))
        return State(float(concentration), values["class_probs"], self.table(values), shares)
