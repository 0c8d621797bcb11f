"""The sampling design: whom a respondent stands for, and how another sample would have differed."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polybayes.arrays import Bools, Floats, Ints

_CHUNK = 4_000_000  # entries in the largest table of respondents by quantities
_RESAMPLES = 60


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """Weights, with either clusters in strata or replicate weights. Made by `read_responses`.

    Attributes
    ----------
    raw_weights
        By row, as they were given.
    clusters
        By row, its cluster's number. Without clusters, each respondent is one.
    strata
        By cluster, its stratum's number. A selection of rows keeps all the clusters, as the
        errors of a subpopulation require.
    replicates
        Row x replicate: weights on the scale of ``raw_weights``. It may have no columns.
    factor
        What turns the replicates' summed squares into a variance.
    lines
        The design in labelled lines.
    """

    raw_weights: Floats
    clusters: Ints
    strata: Ints
    replicates: Floats
    factor: float
    lines: tuple[tuple[str, str], ...]

    @cached_property
    def weights(self) -> Floats:
        """By row, with a mean of 1 among those who have any."""
        # Rounding makes a seed give the very same run, whatever scale the weights came on.
        return (self.raw_weights * self._scale).astype(np.float32).astype(float)

    @property
    def _scale(self) -> float:
        return float(np.count_nonzero(self.raw_weights) / (self.raw_weights.sum() or 1.0))

    @property
    def n_replicates(self) -> int:
        """Zero if the errors come from clusters and strata."""
        return self.replicates.shape[1]

    def degrees_of_freedom(self, members: Bools | None = None) -> int:
        """Of the errors of everyone, or of some rows.

        They are the clusters less the strata, or the independent replicates. Where some of those
        carry more weight than others, Satterthwaite's approximation makes them fewer.
        """
        rows = self.raw_weights > 0 if members is None else members & (self.raw_weights > 0)
        if self.n_replicates:
            changes = self._ratios(rows, slice(None)) - 1
            # Single precision sets the tolerance, within which a zone's two halves count once.
            count = np.linalg.matrix_rank((changes.T @ changes).astype(np.float32))
            sizes = self.weights[rows] @ np.abs(changes)
        else:
            sizes = np.bincount(self.clusters[rows], self.weights[rows], len(self.strata))
            filled = np.bincount(self.strata, sizes > 0)
            # A stratum that the rows only partly fill also compares them with its other clusters.
            count = filled.sum() - max((filled == np.bincount(self.strata)).sum(), 1)
        squares = sizes[sizes > 0] ** 2
        if not len(squares):
            return 1
        return max(round(count * squares.mean() ** 2 / (squares**2).mean()), 1)

    def replicate(self, number: int) -> Floats:
        """One replicate's weights, on the scale of `weights`."""
        return self.weights * self._ratios(slice(None), slice(number, number + 1))[:, 0]

    def variances(
        self, sums: Callable[[Ints, Floats], list[Floats]], statistics: Callable[..., list[Floats]]
    ) -> list[Floats]:
        """Those of some ``statistics`` of weighted ``sums`` over rows, by replication.

        Without replicate weights it takes a fixed set of bootstrap samples of the clusters.
        """
        others: Iterator[Floats]
        if self.n_replicates:
            others, factor = map(self.replicate, range(self.n_replicates)), self.factor
        else:
            rng = np.random.default_rng(len(self.strata))
            others, factor = (self.resampled(rng) for _ in range(_RESAMPLES)), 1 / _RESAMPLES
        whole = sums(np.arange(len(self.weights)), self.weights)
        centres = statistics(*whole)
        variances: list[Floats] = [np.zeros(centre.shape) for centre in centres]
        for weights in others:
            rows = np.flatnonzero(weights != self.weights)  # in a jackknife, few
            changes = sums(rows, (weights - self.weights)[rows])
            moved = statistics(*map(np.add, whole, changes, strict=True))
            for variance, value, centre in zip(variances, moved, centres, strict=True):
                variance += factor * np.nan_to_num(value - centre, posinf=0, neginf=0) ** 2
        return variances

    def _ratios(self, rows: Any, columns: slice) -> Floats:
        whole = self.raw_weights[rows, None]
        ratios = self.replicates[rows, columns] / np.where(whole > 0, whole, np.inf)
        return ratios.astype(np.float32).astype(float)

    def spans_clusters(self, members: Bools) -> bool:
        """Whether some rows lie in several clusters, and keep some weight in every replicate."""
        members = members & (self.raw_weights > 0)
        if self.n_replicates:
            return bool(self.replicates[members].any(axis=0).all())
        is_clustered = len(np.unique(self.clusters)) < len(self.clusters)
        return not is_clustered or len(np.unique(self.clusters[members])) > 1

    def take(self, rows: Any) -> SamplingDesign:
        """The design of some of the rows."""
        by_row = {name: getattr(self, name)[rows] for name in ("raw_weights", "clusters")}
        return replace(self, replicates=self.replicates[rows], **by_row)

    def covariance(self, values: Callable[[Ints], Floats], width: int) -> Floats:
        r"""The covariance of ``width`` weighted totals, given the values of any rows.

        With cluster totals $t_{hi}$, of which stratum h has $n_h$, it is

        $$\sum_h \frac{n_h}{n_h - 1} \sum_i (t_{hi} - \bar t_h)(t_{hi} - \bar t_h)'$$

        and with replicates, ``factor`` times the sum of their squared distances from the total.
        """
        weights, sizes = self.weights, np.bincount(self.strata)
        sums = np.zeros((self.n_replicates or len(sizes), width))
        products, inflation = np.zeros((width, width)), sizes / np.maximum(sizes - 1, 1)
        for rows in self._whole_clusters(_CHUNK // width + 1):
            weighted = values(rows) * weights[rows, None]
            if self.n_replicates:
                sums += (self._ratios(rows, slice(None)) - 1).T @ weighted
                continue
            clusters, first = np.unique(self.clusters[rows], return_index=True)
            totals, strata = np.add.reduceat(weighted, first), self.strata[clusters]
            np.add.at(sums, strata, totals)
            totals *= np.sqrt(inflation[strata])[:, None]
            products += totals.T @ totals
        if self.n_replicates:
            return self.factor * sums.T @ sums
        return products - (sums.T * (inflation / sizes)) @ sums

    def _whole_clusters(self, size: int) -> Iterator[Ints]:
        order = np.argsort(self.clusters, kind="stable")
        ordered = self.clusters[order]
        cuts = np.unique(np.searchsorted(ordered, ordered[::size]))
        yield from np.split(order, cuts[1:])

    def resampled(self, rng: np.random.Generator) -> Floats:
        """By row, the weights of a bootstrap of the clusters in each stratum (Rao & Wu, 1988)."""
        sizes, order = np.bincount(self.strata), np.argsort(self.strata, kind="stable")
        stratum = np.repeat(np.arange(len(sizes)), sizes - 1)
        drawn = order[(sizes.cumsum() - sizes)[stratum] + rng.integers(sizes[stratum])]
        times = np.bincount(drawn, minlength=len(order)) * (sizes / (sizes - 1))[self.strata]
        return self.weights * times[self.clusters]

    def to_record(self) -> dict[str, Any]:
        """Arrays and plain values, for a saved file."""
        # netCDF takes a dimension of length zero for an unlimited one.
        return {f"design_{name}": v for name, v in asdict(self).items() if np.size(v)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> SamplingDesign | None:
        """The inverse of `to_record`; None if the record holds no design."""
        own = {k.removeprefix("design_"): v for k, v in record.items() if k.startswith("design_")}
        if not own:
            return None
        replicates = np.asarray(own.get("replicates", np.empty((len(own["clusters"]), 0))))
        own["lines"], own["replicates"] = tuple(map(tuple, own["lines"])), replicates
        return cls(**own)
