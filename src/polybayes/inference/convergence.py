"""Convergence of the chains, by ArviZ's rank R-hat and effective sample size."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.errors import listing
from polybayes.findings import beside, number
from polybayes.inference.draws import conditional_in
from polybayes.inference.modes import modes_of
from polybayes.latent.specification import Specification
from polybayes.latent.state import Draw
from polybayes.population.conditional import Conditional

if TYPE_CHECKING:
    import xarray as xr

MOST_R_HAT, LEAST_ESS, LEAST_CLASS = 1.01, 400, 0.01
_MOST_CONDITIONAL = 100  # subgroups' prevalences and coefficients that are monitored


def monitored(
    spec: Specification, class_probs: Floats, item_probs: Floats, conditional: Floats | None = None
) -> tuple[Floats, pd.DataFrame]:
    """(quantity, chain, draw) for the item probabilities, prevalences and classes above 1%.

    The table gives each one's ``variable`` and ``label`` in the draws, and its ``subject``.
    """
    row, rank = np.nonzero(spec.is_cell)
    item = spec.row_item[row]
    cells = np.flatnonzero((rank > 0) | (spec.n_categories[item] > 2))  # of two, one says it all
    large = np.flatnonzero(class_probs.mean(axis=(0, 1)) > LEAST_CLASS)
    prevalence = class_probs @ spec.attributes.to_numpy(float)
    values = np.concatenate([item_probs[..., cells], prevalence, class_probs[..., large]], axis=-1)
    labels = [("item_probs", spec.cell_labels[c], spec.names[item[c]]) for c in cells]
    labels += [("prevalence", name, name) for name in spec.attributes.columns]
    labels += [("class_probs", name, name) for name in spec.classes[large]]
    if conditional is not None and isinstance(spec.population, Conditional):
        own, names = spec.population.watched(conditional)
        kept = np.flatnonzero(np.abs(own).mean(axis=(0, 1)) > LEAST_CLASS)
        kept = kept[:: len(kept) // _MOST_CONDITIONAL + 1]
        values = np.concatenate([values, own[..., kept]], axis=-1)
        labels += [("background", names[k], names[k]) for k in kept]
    table = pd.DataFrame(labels, columns=["variable", "label", "subject"])
    return np.ascontiguousarray(np.moveaxis(values, -1, 0)), table


def with_background(spec: Specification, posterior: Any) -> Any:
    """The draws with every variable that `monitored` names."""
    if not isinstance(spec.population, Conditional):
        return posterior
    values, names = spec.population.watched(conditional_in(spec, posterior))
    background = ("chain", "draw", "quantity"), values
    return posterior.to_dataset().assign(background=background).assign_coords(quantity=names)


def diagnose(values: Floats, table: pd.DataFrame) -> pd.DataFrame:
    """The table of `monitored` with R-hat and bulk ESS, worst first, under the same index."""
    from arviz_stats.base import array_stats

    _, chains, draws = values.shape
    # One chain is judged by its halves. What a user's model holds constant has converged.
    split = values if chains > 1 else values[..., : draws // 2 * 2].reshape(len(values), 2, -1)
    varies = ~(np.ptp(values, axis=(1, 2)) == 0) | (draws < 8)
    table = table[varies].assign(r_hat=np.nan, ess_bulk=np.nan)
    if draws >= 8 and len(table):
        with np.errstate(divide="ignore", invalid="ignore"):
            table["r_hat"] = array_stats.rhat(split[varies])
            table["ess_bulk"] = array_stats.ess(values[varies])
    excess = np.maximum((table["r_hat"] - 1) / (MOST_R_HAT - 1), LEAST_ESS / table["ess_bulk"])
    table["converged"] = (table["r_hat"] <= MOST_R_HAT) & (table["ess_bulk"] >= LEAST_ESS)
    return table.iloc[np.argsort(-excess.fillna(np.inf).to_numpy(), kind="stable")]


class Screen:
    """Checks a growing run, and spares the full check for as long as a few suspects fail it."""

    def __init__(self, spec: Specification) -> None:
        self.spec, self.standing = spec, ""
        self.modes: Ints = np.zeros(1, int)  # by chain, in the second half of the draws
        self._worst = pd.DataFrame({"label": []})
        self._complete: tuple[int, ...] | None = None  # the draws' shape, if all were checked

    def passes(self, draws: Draw) -> bool:
        """Whether these draws, by (chain, draw), have converged."""
        cells = draws.tables.table[..., self.spec.is_cell]
        values, table = monitored(self.spec, draws.class_probs, cells, draws.conditional)
        quarter = values.shape[2] // 4
        quarters = values[..., : 4 * quarter].reshape(len(values), -1, quarter).mean(axis=2)
        between = quarters.var(axis=1) / (values.var(axis=(1, 2)) + 1e-300)
        suspects = table["label"].isin(self._worst["label"].head(4)).to_numpy().copy()
        suspects[np.argsort(-between)[:8]] = True
        worst, self._complete = diagnose(values[suspects], table[suspects]), None
        if worst["converged"].all():
            worst, self._complete = diagnose(values, table), cells.shape
        self._worst, self.modes = worst, modes_of(values[..., 2 * quarter :])
        self.standing = f"; R-hat {worst['r_hat'].max():.3f}, ESS {worst['ess_bulk'].min():,.0f}"
        return bool(worst["converged"].all())

    @property
    def least_ess(self) -> float:
        """Of the quantities that were checked last."""
        return float(self._worst["ess_bulk"].min())

    def table(
        self, class_probs: Floats, item_probs: Floats, conditional: Floats | None = None
    ) -> pd.DataFrame:
        """The full check of a run's last draws."""
        if self._complete == item_probs.shape and self._worst["converged"].all():
            return self._worst.reset_index(drop=True)
        return diagnose(*monitored(self.spec, class_probs, item_probs, conditional)).reset_index(
            drop=True
        )


def worst_figures(table: pd.DataFrame, most_r_hat: float, least_ess: float) -> str:
    """The two figures by which a run is judged, from a table of `diagnose`."""
    r_hat = beside(table["r_hat"].max(), most_r_hat, 3)
    ess = beside(table["ess_bulk"].min(), least_ess, 0)
    return f"largest R-hat {r_hat}, smallest bulk ESS {ess}"


@dataclass(frozen=True, eq=False)
class Convergence:
    """R-hat and bulk ESS of every monitored quantity, worst first."""

    table: pd.DataFrame
    chains: int
    draws: int
    divergences: int = 0
    interrupted: bool = False
    mode_weights: tuple[float, ...] = ()  # largest first, if the chains sit in different modes
    users_run: bool = False  # by `pm.sample`, which has none of `sample`'s remedies

    @classmethod
    def of(cls, spec: Specification, idata: xr.DataTree) -> Convergence:
        """Check a posterior's draws."""
        classes, cells = (idata["posterior"][name].values for name in ("class_probs", "item_probs"))
        values, table = monitored(spec, classes, cells, conditional_in(spec, idata["posterior"]))
        return cls.from_table(diagnose(values, table).reset_index(drop=True), idata)

    @classmethod
    def from_table(cls, table: pd.DataFrame, idata: xr.DataTree) -> Convergence:
        """Complete a table of diagnostics with what the draws say of the run."""
        posterior, stats = idata["posterior"], idata.children.get("sample_stats", {})
        divergences = int(stats["diverging"].sum()) if "diverging" in stats else 0
        interrupted = bool(posterior.attrs.get("interrupted"))
        weights: list[float] = []
        if modes := idata.children.get("modes"):
            weights = np.bincount(modes["mode"].values - 1, modes["weight"].values).tolist()
        sizes = posterior.sizes["chain"], posterior.sizes["draw"]
        ranked, users_run = (
            tuple(sorted(weights, reverse=True)),
            posterior.attrs["sampler"] == "own",
        )
        return cls(table, *sizes, divergences, interrupted, ranked, users_run)

    @property
    def converged(self) -> bool:
        """Whether every quantity passes, and at most 1% of NUTS's draws diverged."""
        return bool(self.table["converged"].all()) and not self._too_divergent

    @property
    def _too_divergent(self) -> bool:
        return self.divergences > 0.01 * self.chains * self.draws

    def __str__(self) -> str:
        run = f"{number(self.chains, 'chain')} of {self.draws:,} draws"
        if self.interrupted:
            run += ", interrupted"
        if self.divergences:
            run += f", {self.divergences:,} divergent"
        if self.table["r_hat"].isna().all() and len(self.table):
            return f"Not converged ({run}): too few draws to judge; draw more."
        figures = worst_figures(self.table, MOST_R_HAT, LEAST_ESS)
        if self.converged:
            return f"Converged ({run}): {figures}."
        faults: list[str] = []
        for variable, kind, plural in (
            ("prevalence", "attribute", "attributes"),
            ("item_probs", "item", "items"),
            ("background", "background effect", "background effects"),
            ("class_probs", "class", "classes"),
        ):
            bad = self.table[~self.table["converged"] & (self.table["variable"] == variable)]
            # Classes have long names, and add little once items or attributes are named.
            if len(subjects := bad["subject"].unique()) and not (faults and kind == "class"):
                faults.append(f"{plural if len(subjects) > 1 else kind} {listing(subjects, 4)}")
        at_fault = f", at fault {'; '.join(faults)}" if faults else ""
        return f"Not converged ({run}): {figures}{at_fault}; {self._advice()}."

    def _advice(self) -> str:
        if self._too_divergent:
            return "use the Gibbs sampler, or raise NUTS's target_accept"
        remedy = (
            "check how these are measured, and try fewer attributes or states, a simpler form or "
            "`monotone=True`"
        )
        if self.mode_weights:
            return (
                f"these differ between {len(self.mode_weights)} different modes, which every table "
                f"spans by stacking weights of at most {self.mode_weights[0]:.0%}; {remedy}"
            )
        if self.table["r_hat"].max() > 1.1 and self.draws >= 500:
            return f"the chains may sit in different modes, so {remedy}"
        if self.users_run:
            return "run longer, with more `draws` in `pm.sample`"
        return "run longer, by leaving `draws` at its default or raising `effort`, as in `effort=4`"
