"""From the columns that describe a sampling design to a checked `SamplingDesign`."""

import warnings
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.errors import BadArgument, InputError, listing
from polybayes.inputs.background import require_complete
from polybayes.inputs.codes import quoted
from polybayes.inputs.names import find
from polybayes.inputs.sampling import SamplingDesign


@dataclass(frozen=True)
class DesignColumns:
    """The arguments of `read_responses` that state a design."""

    weights: str | None
    clusters: str | None
    strata: str | None
    jackknife: list[str]
    both_halves: bool
    replicates: list[str]
    fay: float | None

    def __post_init__(self) -> None:
        if len(self.jackknife) not in (0, 2):
            raise BadArgument("jackknife", "takes two columns: the zones, and the halves 0 and 1.")
        if self.jackknife and self.replicates:
            raise InputError("Give either `jackknife` or `replicates`, since each sets the errors.")
        if self.both_halves and not self.jackknife:
            raise InputError("`both_halves` goes with `jackknife` only.")
        if self.fay is not None and not self.replicates:
            raise InputError("`fay` goes with `replicates` only.")
        if self.fay is not None and not (isinstance(self.fay, Real) and 0 <= self.fay < 1):
            raise BadArgument("fay", f"must be at least 0 and below 1, not {self.fay!r}.")
        if self.replicates and (self.weights is None or len(self.replicates) < 2):
            raise InputError("`replicates` takes two or more columns, beside the full `weights`.")

    @property
    def names(self) -> list[str]:
        """All the columns."""
        single = [name for name in (self.weights, self.clusters, self.strata) if name is not None]
        return [*single, *self.jackknife, *self.replicates]

    def read(self, table: pd.DataFrame) -> SamplingDesign | None:
        """The design of a table with one row per respondent; None if no column states one."""
        if not self.names:
            return None
        columns = {n: table[find([n], list(table), "The design", "column")[0]] for n in self.names}
        for name, values in columns.items():
            advice = "the sampling design needs a value in every row"
            require_complete(name, values.isna().to_numpy(), table.index, advice)
        weights: Floats = np.ones(len(table))
        lines = []
        if self.weights is not None:
            weights = _weights(columns[self.weights])
            relative = weights / weights.max()
            worth = relative.sum() ** 2 / (relative**2).sum()
            lines.append(("Weights", f"column '{self.weights}', worth {worth:,.0f} equal ones"))
        clusters, strata = self._clusters(columns, weights)
        if self.clusters is not None:
            lines.append(("Clusters", f"column '{self.clusters}', {len(strata):,}"))
        if self.strata is not None:
            lines.append(("Strata", f"column '{self.strata}', {strata.max() + 1:,}"))
        replicates: Floats = np.empty((len(table), 0))
        factor = 1.0
        if self.jackknife:
            replicates = weights[:, None] * self._zone_factors(*map(columns.get, self.jackknife))
            factor = 0.5 if self.both_halves else 1.0
            source = "jackknife zones '{}' with halves '{}'".format(*self.jackknife)
        elif self.replicates:
            replicates = np.column_stack([_weights(columns[name]) for name in self.replicates])
            factor = self._factor(replicates[weights > 0] / weights[weights > 0, None])
            source = f"columns {listing(self.replicates, 2)}"
        if count := replicates.shape[1]:
            variance = f"a variance is {factor:.4g} times their summed squares"
            lines.append(("Replicates", f"{count:,}, from {source}; {variance}"))
        return SamplingDesign(weights, clusters, strata, replicates, factor, tuple(lines))

    def _clusters(self, columns: dict[str, pd.Series], weights: Floats) -> tuple[Ints, Ints]:
        """A cluster's label need be unique only within its stratum."""
        n = len(weights)
        own = np.arange(n) if self.clusters is None else pd.factorize(columns[self.clusters])[0]
        stratum, labels = np.zeros(n, int), pd.Index([""])
        if self.strata is not None:
            stratum, labels = pd.factorize(columns[self.strata])
        keys, clusters = np.unique(stratum * n + own, return_inverse=True)
        if len(np.unique(clusters[weights > 0])) < 2:
            raise InputError(
                "The sample has a single cluster with any weight, and errors need at least two; "
                "check `clusters` and `weights`."
            )
        lonely = labels[np.bincount(keys // n) < 2].tolist()
        if lonely and not (self.jackknife or self.replicates):
            raise InputError(
                f"Stratum {listing(lonely)} of column '{self.strata}' has a single "
                f"{'respondent' if self.clusters is None else 'cluster'}, and errors need two in "
                "each; merge it with a similar stratum."
            )
        return clusters, keys // n

    def _zone_factors(self, zones: pd.Series, halves: pd.Series) -> Floats:
        """A zone's replicate doubles one half of it and drops the other."""
        if set(found := halves.unique().tolist()) != {0, 1}:
            raise InputError(
                f"Column '{halves.name}' must mark the halves of each zone with 0 and 1, but has "
                f"{quoted(found)}; `jackknife` takes the zones first."
            )
        zone, labels = pd.factorize(zones, sort=True)
        if len(labels) < 2:
            raise InputError(f"Column '{zones.name}' has a single zone; a jackknife needs more.")
        factors = np.ones((len(zone), len(labels)))
        factors[np.arange(len(zone)), zone] = 2 * halves.to_numpy()
        return np.hstack([factors, 2 - factors]) if self.both_halves else factors

    def _factor(self, ratios: Floats) -> float:
        """Every scheme, from BRR to the jackknife, gives a lone respondent a variance of one."""
        if (squares := float(((ratios - 1) ** 2).sum(axis=1).mean())) < 1e-12:
            raise InputError("The `replicates` all equal the `weights`, so they give no errors.")
        if not 0.5 < np.median(ratios.mean(axis=0)) < 2:
            raise InputError(
                "The `replicates` are on another scale than the `weights`; they must be whole "
                "weights, and not factors to multiply those by."
            )
        if self.fay is None:
            return 1 / squares
        factor = 1 / (ratios.shape[1] * (1 - self.fay) ** 2)
        if not 0.5 < factor * squares < 2:
            warnings.warn(
                f"The replicates do not look like those of `fay={self.fay:g}`, under which errors "
                f"are {(factor * squares) ** 0.5:.2g} times what their spread implies; check it.",
                stacklevel=4,
            )
        return factor


def _weights(values: pd.Series) -> Floats:
    if values.dtype.kind not in "if":
        words = values[pd.to_numeric(values.astype(object), errors="coerce").isna()].unique()
        raise InputError(f"Column '{values.name}' must hold weights, but has {quoted(words)}.")
    weights = values.to_numpy(float)
    for fault, rows in {"a negative": weights < 0, "an infinite": np.isinf(weights)}.items():
        if rows.any():
            raise InputError(
                f"Column '{values.name}' has {fault} weight, first in row {rows.argmax() + 1}."
            )
    if not weights.any():
        raise InputError(f"The weights in column '{values.name}' are all zero.")
    return weights
