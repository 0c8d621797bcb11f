"""Convergence of the chains, by ArviZ's rank R-hat and effective sample size."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import listing
from polybayes.latent.specification import Specification

if TYPE_CHECKING:
    import xarray as xr

MOST_R_HAT, LEAST_ESS, LEAST_CLASS = 1.01, 400, 0.01


def monitored(spec: Specification, posterior: "xr.Dataset") -> tuple[Floats, pd.DataFrame]:
    """(quantity, chain, draw) for the item probabilities, prevalences and classes above 1%.

    The table gives each one's ``variable`` and ``label`` in the draws, and its ``subject``.
    """
    class_probs, item_probs = posterior["class_probs"].values, posterior["item_probs"].values
    row, rank = np.nonzero(spec.is_cell)
    item = spec.row_item[row]
    cells = np.flatnonzero((rank > 0) | (spec.n_categories[item] > 2))  # of two, one says it all
    large = np.flatnonzero(class_probs.mean(axis=(0, 1)) > LEAST_CLASS)
    prevalence = class_probs @ spec.attributes.to_numpy(float)
    values = np.concatenate([item_probs[..., cells], prevalence, class_probs[..., large]], axis=-1)
    labels = [("item_probs", spec.cell_labels[c], spec.names[item[c]]) for c in cells]
    labels += [("prevalence", name, name) for name in spec.attributes.columns]
    labels += [("class_probs", name, name) for name in spec.classes[large]]
    table = pd.DataFrame(labels, columns=["variable", "label", "subject"])
    return np.ascontiguousarray(np.moveaxis(values, -1, 0)), table


@dataclass(frozen=True, eq=False)
class Convergence:
    """R-hat and bulk ESS of every monitored quantity, worst first."""

    table: pd.DataFrame
    chains: int
    draws: int
    divergences: int = 0
    interrupted: bool = False

    @classmethod
    def of(cls, spec: Specification, idata: "xr.DataTree") -> "Convergence":
        """Check a posterior's draws."""
        from arviz_stats.base import array_stats

        values, table = monitored(spec, idata["posterior"].dataset)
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
        table = table.iloc[np.argsort(-excess.fillna(np.inf).to_numpy(), kind="stable")]
        return cls.from_table(table.reset_index(drop=True), idata)

    @classmethod
    def from_table(cls, table: pd.DataFrame, idata: "xr.DataTree") -> "Convergence":
        """Complete a table of diagnostics with what the draws say of the run."""
        posterior, stats = idata["posterior"], idata.children.get("sample_stats", {})
        divergences = int(stats["diverging"].sum()) if "diverging" in stats else 0
        interrupted = bool(posterior.attrs.get("interrupted"))
        return cls(
            table, posterior.sizes["chain"], posterior.sizes["draw"], divergences, interrupted
        )

    @property
    def converged(self) -> bool:
        """Whether every quantity passes, and at most 1% of NUTS's draws diverged."""
        return bool(self.table["converged"].all()) and not self._too_divergent

    @property
    def _too_divergent(self) -> bool:
        return self.divergences > 0.01 * self.chains * self.draws

    def __str__(self) -> str:
        run = f"{self.chains} chain{'s' * (self.chains > 1)} of {self.draws:,} draws"
        run += ", interrupted" * self.interrupted
        run += f", {self.divergences:,} divergent" * bool(self.divergences)
        r_hat, ess = self.table["r_hat"].max(), self.table["ess_bulk"].min()
        if self.table["r_hat"].isna().all() and len(self.table):
            return f"Not converged ({run}): too few draws to judge; draw more."
        figures = f"largest R-hat {r_hat:.3f}, smallest bulk ESS {ess:,.0f}"
        if self.converged:
            return f"Converged ({run}): {figures}."
        faults: list[str] = []
        for variable, kind in (
            ("prevalence", "attribute"),
            ("item_probs", "item"),
            ("class_probs", "class"),
        ):
            bad = self.table[~self.table["converged"] & (self.table["variable"] == variable)]
            # Classes have long names, and add little once items or attributes are named.
            if len(subjects := bad["subject"].unique()) and not (faults and kind == "class"):
                plural = ("es" if kind == "class" else "s") * (len(subjects) > 1)
                faults.append(f"{kind}{plural} {listing(subjects, 4)}")
        at_fault = f", at fault {'; '.join(faults)}" if faults else ""
        return f"Not converged ({run}): {figures}{at_fault}; {self._advice(r_hat)}."

    def _advice(self, r_hat: float) -> str:
        if self._too_divergent:
            return "use the Gibbs sampler, or raise NUTS's target_accept"
        if r_hat > 1.1 and self.draws >= 1000:
            return (
                "the chains sit in different modes, so check how these are measured, and try "
                "`monotone=True`, a simpler model or a larger `effort`"
            )
        return "run longer, by leaving `draws` at its default or raising `effort`, as in `effort=4`"
