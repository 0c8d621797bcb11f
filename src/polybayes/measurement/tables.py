"""The measurement part of a model: the response tables' variables, prior and updates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polybayes.arrays import Bools, Floats, Ints
from polybayes.kernels.dirichlet import draw_vectors
from polybayes.kernels.sweep import Restricted
from polybayes.measurement.constrained import constrained_m_step
from polybayes.measurement.curves import item_curves
from polybayes.measurement.layout import Layout
from polybayes.measurement.portions import portions_near, prior_portions
from polybayes.priors.smooth import Smooth, constant
from polybayes.priors.vectors import Dirichlets, without_pole


@dataclass
class Tables:
    """A value of the measurement's variables."""

    x: Floats  # those of the rows' prior
    table: Floats  # row x category
    portions: Floats  # of the restricted rows


class Measurement:
    """Unrestricted rows are Dirichlet vectors. Restricted ones are functions of Beta portions."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @cached_property
    def smooth(self) -> Smooth:
        """The rows' Dirichlet shapes; zero in padding and in restricted rows."""
        fixed = self.layout.row_prior * self.layout.is_free[:, None]
        return item_curves(self.layout, fixed) if self.is_curved.any() else constant(fixed)

    @cached_property
    def is_curved(self) -> Bools:
        """By row: whether its prior is centred on a curve."""
        return np.array([item.curve is not None for item in self.layout.items])[
            self.layout.row_item
        ]

    @cached_property
    def vectors(self) -> Dirichlets:
        """The unrestricted rows, for the samplers."""
        return Dirichlets(self.smooth, len(self.layout.is_cell))

    @cached_property
    def free_rows(self) -> dict[str, tuple[Ints, int]]:
        """The Dirichlet variables: for each, its rows and their number of categories."""
        layout = self.layout
        sizes = np.where(layout.is_free, layout.n_categories[layout.row_item], 0)
        return {
            f"rows_{n}": (np.flatnonzero(sizes == n), n) for n in sorted({*sizes.tolist()} - {0})
        }

    def dims(self) -> dict[str, list[str]]:
        """Those of the rows and portions, by variable."""
        dims = {name: [f"row_{n}", f"rank_{n}"] for name, (_, n) in self.free_rows.items()}
        return dims | ({"shares": ["share"]} if self.layout.parts else {})

    def coordinates(self) -> dict[str, Any]:
        """The labels along those dims."""
        items = self.layout.items
        coords: dict[str, Any] = {}
        labels = np.array([f"{item.name} | {label}" for item in items for label in item.labels])
        for rows, n in self.free_rows.values():
            coords |= {f"row_{n}": labels[rows].tolist(), f"rank_{n}": list(range(n))}
        if owners := [item.name for item in items for r in item.restrictions for _ in r.prior]:
            coords["share"] = [f"{item} | share {n}" for n, item in enumerate(owners)]
        return coords

    def named(self, value: Tables) -> dict[str, Floats]:
        """The free variables. Leading axes, such as chain and draw, are kept."""
        values = self.smooth.named(value.x)
        values |= {name: value.table[..., rows, :n] for name, (rows, n) in self.free_rows.items()}
        return values | ({"shares": value.portions} if self.layout.parts else {})

    def joined(self, values: Mapping[str, Floats]) -> Tables:
        """The inverse of `named`, for one draw."""
        table, portions = np.zeros(self.layout.is_cell.shape), np.array(values.get("shares", []))
        for name, (rows, n) in self.free_rows.items():
            table[rows, :n] = values[name]
        self.layout.apply_portions(portions, table)
        return Tables(self.smooth.joined(values), table, portions)

    def draw(self, rng: np.random.Generator) -> Tables:
        """From the prior."""
        x, table = self.smooth.draw(rng), np.zeros(self.layout.is_cell.shape)
        self.vectors.draw(x, table.copy(), table, rng)
        portions = prior_portions(self.layout, rng)
        self.layout.apply_portions(portions, table)
        return Tables(x, table, portions)

    def near(self, counts: Floats, rng: np.random.Generator) -> Tables:
        """A random value that suits these counts by row and category."""
        table = np.zeros(counts.shape)
        draw_vectors(self.layout.row_prior, counts, table, rng)
        portions = portions_near(self.layout, table)
        self.layout.apply_portions(portions, table)
        return Tables(self.smooth.mean.copy(), table, portions)

    def restricted(self, value: Tables) -> Restricted | None:
        """What a sweep needs to update the restricted rows, if there are any."""
        layout = self.layout
        return (layout.restrictions, value.portions, layout.portion_prior) if layout.parts else None

    def position(
        self, value: Tables, counts: Floats, worth: Floats, rng: np.random.Generator
    ) -> Floats:
        """As `Vectors.position`, followed by the portions' log odds."""
        log_odds = np.log(value.portions) - np.log1p(-value.portions)
        return np.concatenate([self.vectors.position(value.x, counts, worth, rng), log_odds])

    def maximise(self, counts: Floats, current: Floats) -> Floats:
        """The M-step. Every probability becomes its part of the counts (PoLIM, Eq. 14 and 15).

        Rows under a restriction then move to their constrained maximum.
        """
        table = normalised(counts)
        if self._constrain:
            self._constrain(counts, current, table)
        return table

    @cached_property
    def _constrain(self) -> Any:
        return constrained_m_step(self.layout)

    def mirrored_rows(self, classes: Ints) -> Ints | None:
        """The permutation of the rows that undoes one of the classes, if the tables allow one."""
        layout = self.layout
        ordered = np.zeros(len(layout.is_cell), bool)
        for part in layout.parts:
            ordered[part.first_row : part.first_row + part.n_rows] = part.monotone
        rows, images = np.arange(len(ordered)), layout.rows[:, classes]
        rows[layout.rows] = images
        moved = rows != np.arange(len(rows))
        allowed = np.array_equal(rows[layout.rows], images) and not ordered[moved].any()
        return rows if allowed else None

    def log_prior(self, values: Any) -> Floats:
        """The priors that a user chooses, by draw, as power-scaling raises them."""
        layout = self.layout
        fixed = without_pole(layout.row_prior) * (layout.is_free & ~self.is_curved)[:, None]
        density = np.log(np.maximum(values["item_probs"], 1e-300)) @ fixed[layout.is_cell]
        if layout.parts:
            portions, (a, b) = values["shares"], without_pole(layout.portion_prior.T)
            density += np.log(portions) @ a + np.log1p(-np.minimum(portions, 1 - 1e-15)) @ b
        return density + self.smooth.log_hyperprior(values)


def normalised(table: Floats) -> Floats:
    """Each row divided by its sum."""
    return table / (table @ np.ones((table.shape[-1], 1)))
