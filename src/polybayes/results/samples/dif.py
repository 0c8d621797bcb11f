r"""Differential item functioning: do groups answer an item alike, given their class?

The groups get class probabilities of their own, and share the items. Against that fit, each
item's table is tilted for each group,

$$P_g(x | row) \propto P(x | row) \exp(\delta_g' t(row, x))$$

where t is the answer among the lowest rows, that among the highest, and its squared distance
from the middle. The score test of the deltas allows for all the model's parameters, and for the
deltas of the items that are no anchors. Its variance is the one that the model expects, since
the observed one rejects too often in small groups.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.errors import BadArgument, InputError, require_probability
from polybayes.inference.conditional_em import maxima
from polybayes.inputs.names import Names, find
from polybayes.inputs.responses import Responses
from polybayes.latent.simulation import draw_answers, draw_classes
from polybayes.latent.specification import Specification
from polybayes.limits import require_within
from polybayes.population.conditional import Sample
from polybayes.population.groups import Groups
from polybayes.results.fit import Fit, at_least
from polybayes.results.information import MOST_PARAMETERS, Tangent

ALPHA, LEAST_EFFECT = 0.05, 0.02
UNTESTABLE = "not testable"
MOST_TILTS = 4000  # items times groups times ways of tilting
_SIMULATED, _LEAST_SIMULATED = 16_000, 400  # respondents, in all and in each group
_LEAST_INFORMATION = 0.01  # the part of a tilt's information that must be left for a test
_GROSS = 0.2  # an effect that bends the common fit too far for a linear correction


class _Test(NamedTuple):
    statistic: float
    df: float
    p_value: float
    deltas: Floats  # group x way, against the largest group


def dif(
    fit: Fit[Any], by: str, anchors: Names | None, alpha: float, least_effect: float
) -> pd.DataFrame:
    """See `SampleMethods.dif`."""
    require_probability(alpha=alpha)
    if not 0 <= least_effect < 1:
        raise BadArgument("least_effect", f"must be at least 0 and below 1, not {least_effect!r}.")
    responses, names = fit.responses, fit.spec.names
    groups = Groups(by).fitted_to(responses)
    spec, levels = replace(fit.spec, stated_population=groups), groups.levels or []
    size, advice = len(names) * len(levels) * _ways(spec).shape[2], "merge some groups"
    require_within(size, MOST_TILTS, "differences to test", "The analysis of DIF", advice)
    given = None if anchors is None else np.isin(names, find(anchors, names, "`anchors`"))
    if given is not None and not given.any():
        raise InputError(
            "`anchors` names no item, and without any the groups have no common scale."
        )

    def analysed(data: Responses) -> pd.DataFrame:
        scores = _Scores(spec, data, fit.means, np.random.default_rng(fit.checks_seed))
        free = scores.search(alpha) if given is None else ~given
        tests = [scores.test(j, free) for j in range(len(names))]
        rows = [(*scores.effect(j, t.deltas, levels), *t[:3]) for j, t in enumerate(tests)]
        columns = ["effect", "favours", "against", "statistic", "df", "p_value"]
        return pd.DataFrame(rows, pd.Index(names, name="item"), columns).assign(anchor=~free)

    table = analysed(responses)
    gross = ((table["effect"] > _GROSS) & ~table["anchor"]).to_numpy()
    if gross.any() and given is None:
        ranks = np.where(gross, -1, responses.ranks).astype(np.int8)
        table[~gross] = analysed(replace(responses, ranks=ranks))[~gross]
    table.insert(6, "p_adjusted", holm(table["p_value"].to_numpy()))
    table.insert(0, "flagged", (table["p_adjusted"] < alpha) & (table["effect"] >= least_effect))
    return table.assign(note=np.where(table["p_value"].isna(), UNTESTABLE, ""))


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment, over the values that are no NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _ways(spec: Specification) -> Floats:
    """Row x category x way: the function t."""
    steps = (spec.n_categories - 1)[spec.row_item, None]
    answer, level = np.arange(spec.is_cell.shape[1]) / steps, spec.relative_levels[:, None]
    ways = [answer * (1 - level), answer * level, (2 * answer - 1) ** 2]
    return np.stack(ways[: spec.is_cell.shape[1]], axis=2) * spec.is_cell[..., None]


class _Scores:
    """The efficient scores of all the deltas at the common fit, by (item, group, way)."""

    def __init__(
        self,
        spec: Specification,
        responses: Responses,
        warm: tuple[Floats, Floats],
        rng: np.random.Generator,
    ) -> None:
        assert isinstance(spec.population, Groups)
        self.spec, self.sample = spec, (sample := spec.population.sample_of(responses))
        settings = {"starts": 1, "tolerance": 1e-4, "max_iterations": 2000}
        best = maxima(spec, sample, rng, warm=warm, **settings)[0]
        self.tangent = Tangent(spec, sample, best.class_probs, best.item_probs, best.conditional)
        require_within(self.tangent.size, MOST_PARAMETERS, "parameters", "The analysis of DIF")
        self.table, self.shares = spec.to_table(best.item_probs), spec.group_sizes(best.class_probs)
        ways = _ways(spec)
        self.ways = ways - np.einsum("rc,rcw->rw", self.table, ways)[:, None]
        self.shape = len(spec.items), len(sample.covariates), ways.shape[2]

        information, self._slopes, self.scale = self._expected(rng)
        self.information, self._mix = self._within_items(information)
        self.total = (
            sum(
                sample.counts[where] @ self._efficient(where)
                for where in self._pieces(np.arange(len(sample.counts)))
            )
            @ self._mix
        )
        self.design, self.covariance = responses.design, self.information
        if self.design is not None:
            self.degrees = min(
                self.design.degrees_of_freedom(sample.strata[sample.inverse] == group)
                for group in range(self.shape[1])
            )
            raw = self.design.covariance(
                lambda rows: self._efficient(sample.inverse[rows]), len(self._mix)
            )
            self.covariance = self._mix.T @ raw @ self._mix
        self._given: tuple[bytes, Any] = (b"-", None)

    def _pieces(self, where: Ints) -> list[Ints]:
        return [
            p
            for piece in self.tangent.pieces(where)
            for p in np.array_split(piece, len(piece) // 1000 + 1)
        ]

    def _raw(self, sample: Sample, where: Ints) -> tuple[Floats, Floats]:
        """For some patterns: the model's scores, and those of their own group's (item, way)."""
        spec, posteriors = self.spec, self.tangent.posteriors(sample, where)
        answers = sample.ranks[where][:, spec.row_item]
        in_row = spec.group_sizes(posteriors) * (answers >= 0)
        tilts = self.ways[np.arange(len(self.ways)), answers] * in_row[..., None]
        by_item = np.add.reduceat(tilts, spec.first_row[:-1], axis=1)
        return self.tangent.scores(sample, where, posteriors), by_item

    def _efficient(self, where: Ints) -> Floats:
        """Fitted pattern x delta: the scores, less what the model's parameters would take up."""
        common, own = self._raw(self.sample, where)
        scores = np.zeros((len(where), *self.shape))
        scores[np.arange(len(where)), :, self.sample.strata[where]] = own
        return scores.reshape(len(where), -1) - common @ self._slopes

    def _expected(self, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """From simulated respondents like the real ones: the deltas' efficient information, the
        regression of their scores on the model's, and their sds had the model been known."""
        sample, tangent, (n_items, n_groups, n_ways) = self.sample, self.tangent, self.shape
        size = max(max(_SIMULATED, 20 * tangent.size) // n_groups, _LEAST_SIMULATED)
        products, cross = np.zeros((tangent.size,) * 2), np.zeros((tangent.size, *self.shape))
        squares = np.zeros(self.shape * 2)
        for group, people in enumerate(sample.sizes):
            running = (sample.counts * (sample.strata == group)).cumsum()
            like = np.searchsorted(running, (np.arange(size) + 0.5) * people / size)
            classes = draw_classes(tangent.probs[group], size, rng)
            ranks = draw_answers(self.spec, classes, tangent.item_probs, rng)
            ranks[sample.ranks[like] < 0] = -1
            simulated = sample._replace(ranks=ranks, strata=np.full(size, group))
            for where in tangent.pieces(np.arange(size)):
                common, own = self._raw(simulated, where)
                own, weight = own.reshape(len(where), -1), people / size
                products += weight * (common.T @ common)
                cross[:, :, group] += weight * (common.T @ own).reshape(-1, n_items, n_ways)
                squares[:, group, :, :, group] += weight * (own.T @ own).reshape(
                    (n_items, n_ways) * 2
                )
        white = tangent.whitened(products, 1e-7)[0]
        explained = white.T @ cross.reshape(tangent.size, -1)
        whole = squares.reshape(explained.shape[1], -1)
        return whole - explained.T @ explained, white @ explained, np.sqrt(np.diag(whole))

    def _within_items(self, information: Floats) -> tuple[Floats, Floats]:
        """The information and the map of scores once a tilt of all groups alike is allowed for.

        Such a tilt is misfit of a restricted item, and no DIF. Each score is put in its own sds.
        """
        n_items, n_groups, n_ways = self.shape
        alike = np.kron(np.eye(n_items), np.tile(np.eye(n_ways), (n_groups, 1)))
        alike = alike / (np.sqrt(self.scale**2 @ alike) + 1e-6)
        shared = information @ alike
        mix = np.eye(len(alike)) - alike @ _inverse(alike.T @ shared, 1e-4) @ shared.T
        # The largest group of those who answered an item is its reference.
        scale = self.scale.reshape(self.shape)
        is_reference = np.arange(n_groups) == scale.sum(axis=2).argmax(axis=1)[:, None]
        self._units = np.where(is_reference[..., None] | (scale < 1e-3), 0, 1 / (scale + 1e-300))
        mix *= self._units.ravel()
        return mix.T @ information @ mix, mix

    def _columns(self, items: Bools) -> Ints:
        return np.flatnonzero(items.repeat(self.shape[1] * self.shape[2]))

    def test(self, item: int, free: Bools) -> _Test:
        """Of one item, when the ``free`` ones may differ between the groups too."""
        from scipy.special import chdtrc, fdtrc

        is_own = np.arange(len(free)) == item
        own, others = self._columns(is_own), self._columns(free & ~is_own)
        if self._given[0] != others.tobytes():
            block = self.information[np.ix_(others, others)]
            self._given = others.tobytes(), _inverse(block, _LEAST_INFORMATION / 10)
        both = np.r_[own, others]
        given = self.information[np.ix_(own, others)] @ self._given[1]
        partial = np.hstack([np.eye(len(own)), -given])
        values, vectors = np.linalg.eigh(partial @ self.information[np.ix_(both, own)])
        kept = values > _LEAST_INFORMATION
        if not kept.any():
            return _Test(np.nan, 0, np.nan, np.full(self.shape[1:], np.nan))
        white = vectors[:, kept] / np.sqrt(values[kept])
        z = white.T @ partial @ self.total[both]
        deltas = (white @ z).reshape(self.shape[1:]) * self._units[item]
        if self.design is None:
            return _Test(float(z @ z), len(z), chdtrc(len(z), z @ z), deltas)
        # The second-order correction of Rao and Scott (1984), referred to F.
        effects = white.T @ partial @ self.covariance[np.ix_(both, both)] @ partial.T @ white
        trace = np.trace(effects) + 1e-300
        df, ratio = trace**2 / ((effects**2).sum() + 1e-300), z @ z / trace
        return _Test(df * ratio, df, fdtrc(df, df * self.degrees, ratio), deltas)

    def search(self, alpha: float) -> Bools:
        """The items that are no anchors. The clearest leaves first, and most items must stay."""
        n_items = self.shape[0]
        free = np.zeros(n_items, bool)
        while 2 * (free.sum() + 1) < n_items:
            tests = {j: self.test(j, free) for j in np.flatnonzero(~free).tolist()}
            ranked = [(t.p_value, -t.statistic, j) for j, t in tests.items() if t.df]
            if not ranked or min(ranked)[0] >= alpha / len(ranked):
                break
            free[min(ranked)[2]] = True
        # One that left early may only have mirrored those that left later.
        for j in np.flatnonzero(free).tolist():
            free[j] = not self.test(j, free).p_value >= alpha / (n_items - free.sum() + 1)
        return free

    def effect(self, item: int, deltas: Floats, levels: list[Any]) -> tuple[float, Any, Any]:
        """The mean gap in P(X >= c) between the two groups furthest apart; and which they are."""
        if np.isnan(deltas).any():
            return np.nan, None, None
        spec = self.spec
        rows, n = slice(*spec.first_row[item : item + 2]), spec.n_categories[item]
        changes = np.einsum("rc,rcw,gw->grc", self.table[rows], self.ways[rows], deltas)
        tails = at_least(changes)[..., 1:n] * self.shares[rows, None] / (n - 1)
        took = self.scale.reshape(self.shape)[item].any(axis=1)
        gaps = np.abs(tails[:, None] - tails).sum(axis=(2, 3)) * np.outer(took, took)
        pair = np.unravel_index(gaps.argmax(), gaps.shape)
        lower, higher = sorted(pair, key=lambda group: tails[group].sum())
        return min(float(gaps.max()), 1.0), levels[higher], levels[lower]


def _inverse(matrix: Floats, least: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > least
    return (vectors[:, kept] / values[kept]) @ vectors[:, kept].T
