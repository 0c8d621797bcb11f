"""Populations whose class probabilities depend on the respondents' background.

Respondents with the same background form a *stratum*. Everywhere else, ``class_probs`` still
means those of the whole population. What these populations add is one more vector,
``conditional``. It begins with the class probabilities of each *subgroup*, such as the girls,
and ends with the population's *own* parameters, which give those of any stratum.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.errors import InputError
from polybayes.inputs.background import complete_columns, positions_in
from polybayes.inputs.codes import Code
from polybayes.inputs.responses import Responses
from polybayes.limits import require_within
from polybayes.population import higher_order
from polybayes.population.free import Free
from polybayes.priors.smooth import Normal, Smooth
from polybayes.priors.vectors import Vectors
from polybayes.space.space import Mirror

MOST_ENTRIES = 50_000_000  # strata times classes
_MANY_PROFILES = 64  # from which the baseline's prior is centred on a higher-order model


class Sample(NamedTuple):
    """`Patterns` that are distinct in their answers or in their stratum."""

    ranks: Ints
    counts: Floats
    inverse: Ints
    strata: Ints  # by pattern
    covariates: Floats  # stratum x term
    subgroups: Ints  # variable x stratum: the subgroup's number, counted through all variables
    mean_weights: Floats  # by stratum: the weight that stands for one independent respondent

    @property
    def sizes(self) -> Floats:
        """By stratum, its people."""
        return np.bincount(self.strata, self.counts, len(self.covariates))


@dataclass(frozen=True)
class Conditional(Free):
    """What `Groups` and `Regression` share. Without their background, they are `Free`."""

    @property
    @abstractmethod
    def subgroups(self) -> dict[str, list[Code]]:
        """The variables by which results can be broken down, with their levels."""

    @property
    @abstractmethod
    def n_own(self) -> int:
        """The length of the own parameters."""

    @property
    @abstractmethod
    def n_terms(self) -> int:
        """The columns of `Sample.covariates`."""

    @cached_property
    @abstractmethod
    def features(self) -> pd.DataFrame:
        """Class x feature: what the covariates tilt."""

    @abstractmethod
    def _strata(self, table: pd.DataFrame, weights: Floats) -> tuple[Ints, Floats]:
        """Each row's stratum, and stratum x term."""

    @abstractmethod
    def probabilities(self, own: Floats, covariates: Floats) -> Floats:
        """Stratum x class."""

    @abstractmethod
    def start(self, class_probs: Floats) -> Floats:
        """The own parameters that give everyone these class probabilities."""

    @abstractmethod
    def improve(self, counts: Floats, own: Floats, covariates: Floats) -> Floats:
        """The M-step, from expected counts by stratum and class."""

    @abstractmethod
    def coordinates(self, own: Floats) -> Floats:
        """The own parameters on a scale on which EM may extrapolate."""

    @abstractmethod
    def at(self, coordinates: Floats) -> Floats:
        """The inverse of `coordinates`, from any point."""

    @abstractmethod
    def scores(self, posteriors: Floats, own: Floats, sample: Sample, patterns: Ints) -> Any:
        """Pattern x own parameter: the derivatives of ln P(pattern), given P(class | pattern)."""

    @abstractmethod
    def gradient(self, counts: Floats, own: Floats, covariates: Floats) -> Floats:
        """The sum of everyone's `scores`, from expected counts by stratum and class."""

    @abstractmethod
    def own_directions(self, own: Floats, sample: Sample) -> tuple[Any, Bools]:
        """As `directions`, for the own parameters."""

    @abstractmethod
    def smooth_over(self, covariates: Floats) -> Smooth:
        """As `smooth`, with values for each stratum and class."""

    @abstractmethod
    def own_of(self, x: Floats, probs: Floats) -> Floats:
        """The own parameters of a chain, from its variables and its stratum x class."""

    def pseudo_counts(
        self, sample: Sample, class_probs: Floats, posteriors: Iterable[tuple[slice, Floats]]
    ) -> Floats | None:
        """Stratum x class: what EM adds to the counts, if anything.

        The class probabilities, and P(class | pattern) by slice, take no account of the strata.
        """
        return None

    def needs_pooling(self, sample: Sample) -> bool:
        """Whether some stratum is so small that there are `pseudo_counts`."""
        return False

    def pooling_precision(self, added: Floats, own: Floats, basis: Any) -> Floats:
        """What `pseudo_counts` add to the information, along the columns of ``basis``."""
        return np.zeros((basis.shape[1],) * 2)

    @property
    def is_coarse(self) -> bool:
        """Whether EM's errors hold for the subgroups' outcomes, but not for their classes."""
        return False

    def fitted_to(self, responses: Responses) -> Self:
        self._require_members(responses, fitted := self._learn(responses))
        return fitted

    @abstractmethod
    def _learn(self, responses: Responses) -> Self:
        """This population with the levels and scales of these responses' background."""

    def table_of(self, responses: Responses) -> pd.DataFrame:
        """The background variables in use."""
        return complete_columns(responses.background, self.columns, f"The population {self!r}")

    def _require_members(self, responses: Responses, fitted: Conditional) -> None:
        table, design = self.table_of(responses), responses.design
        weights = responses.weights * (responses.ranks >= 0).any(axis=1)
        for name, levels in fitted.subgroups.items():
            if not fitted.is_categorical(name):
                continue
            places = positions_in(name, table[name], levels)
            for place, level in enumerate(levels):
                group, members = f"Group '{level}' of column '{name}'", places == place
                if not weights[members].any():
                    raise InputError(
                        f"{group} is empty: nobody in it has both an answer and any weight. Leave "
                        "it out, or merge it with another."
                    )
                if design is not None and not design.spans_clusters(members):
                    raise InputError(
                        f"{group} lies in a single cluster, so the sampling design gives it no "
                        "error; merge it with another, or compare clusters without the design."
                    )

    def is_categorical(self, name: str) -> bool:
        """Whether each of a variable's subgroups has parameters of its own."""
        return True

    def sample_of(self, responses: Responses, with_subgroups: bool = True) -> Sample:
        """The patterns by stratum. New respondents may lie between a number's subgroups."""
        table, weights = self.table_of(responses), responses.weights
        stratum, covariates = self._strata(table, weights)
        size, advice = len(covariates) * len(self.space.classes), "round the covariates"
        require_within(size, MOST_ENTRIES, "backgrounds times classes", "The population", advice)
        inverse, keys = pd.factorize(responses.patterns.inverse * len(covariates) + stratum)
        patterns, strata = np.divmod(keys, len(covariates))
        variables = self.subgroups if with_subgroups else {}
        subgroups = np.zeros((len(variables), len(covariates)), int)
        for row, (name, levels) in zip(subgroups, variables.items(), strict=True):
            row[stratum] = self.span_of(name).start + positions_in(name, table[name], levels)
        sums, squares = (
            np.bincount(stratum, values, len(covariates))
            for values in (weights, weights**2 / np.maximum(responses.counts, 1))
        )
        counts, mean_weights = np.bincount(inverse, weights), squares / np.maximum(sums, 1e-300)
        ranks = responses.patterns.ranks[patterns]
        return Sample(ranks, counts, inverse, strata, covariates, subgroups, mean_weights)

    @cached_property
    def subgroup_labels(self) -> list[str]:
        """``female = 1``"""
        return [f"{name} = {level}" for name, levels in self.subgroups.items() for level in levels]

    def span_of(self, name: str) -> slice:
        """Which subgroups belong to a variable."""
        names = list(self.subgroups)
        first = sum(len(self.subgroups[other]) for other in names[: names.index(name)])
        return slice(first, first + len(self.subgroups[name]))

    def by_subgroup(self, conditional: Floats) -> Floats:
        """A view by (..., subgroup, class)."""
        shape = len(self.subgroup_labels), len(self.space.classes)
        return conditional[..., : shape[0] * shape[1]].reshape(*conditional.shape[:-1], *shape)

    def own(self, conditional: Floats) -> Floats:
        """A view of the own parameters."""
        return conditional[..., self.n_conditional - self.n_own :]

    def summaries(
        self, own: Floats, probs: Floats, sample: Sample, sizes: Floats
    ) -> tuple[Floats, Floats]:
        """``class_probs`` and ``conditional``, from stratum x class and the strata's sizes."""
        from scipy.sparse import csr_array

        overall = sizes @ probs / sizes.sum()
        if self.n_conditional == self.n_own:
            return overall, own
        n_variables, n_strata = sample.subgroups.shape
        where = sample.subgroups.ravel(), np.tile(np.arange(n_strata), n_variables)
        shape = len(self.subgroup_labels), n_strata
        people = csr_array((np.tile(sizes + 1e-200, n_variables), where), shape) @ probs
        return overall, np.r_[(people / people.sum(axis=1, keepdims=True)).ravel(), own]

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """Class x outcome: what groups are compared in, which is the attributes or the states."""
        classes = self.space.classes
        if self.space.attributes.shape[1]:
            return self.space.attributes.astype(float)
        return pd.DataFrame(np.eye(len(classes)), classes, classes)

    @property
    def n_slopes(self) -> int:
        """How many entries end ``conditional``, after its vectors of class probabilities."""
        return 0

    def watched(self, conditional: Floats) -> tuple[Floats, list[str]]:
        """(..., quantity) with their labels: the subgroups' outcomes, and any coefficients."""
        values = self.by_subgroup(conditional) @ self.outcomes.to_numpy()
        labels = [f"{group} | {name}" for group in self.subgroup_labels for name in self.outcomes]
        return values.reshape(*conditional.shape[:-1], len(labels)), labels

    def named(self, conditional: Floats) -> dict[str, tuple[list[str], Floats]]:
        """For ArviZ: variables with their dims. `labels` gives the coordinates."""
        dims = ["subgroup", str(self.space.classes.name)]
        return {"subgroup_probs": (dims, self.by_subgroup(conditional))} if self.subgroups else {}

    def labels(self) -> dict[str, list[str]]:
        """Along the dims of `named`."""
        return {"subgroup": self.subgroup_labels}

    def joined(self, values: Any) -> Floats:
        """The inverse of `named`, for draws by (chain, draw)."""
        return np.concatenate(
            [
                np.reshape(values[name].values, (*values[name].shape[:2], -1))
                for name in self.named(np.zeros(self.n_conditional))
            ],
            axis=-1,
        )

    def mirrored_conditional(self, conditional: Floats, mirror: Mirror) -> Floats:
        """The mirror images of (draw, entry)."""
        return self.by_subgroup(conditional)[..., mirror.classes].reshape(len(conditional), -1)

    # The prior's variables: see `polybayes.population.tilted`.

    @cached_property
    def smooth(self) -> Smooth:
        """For a respondent of average background."""
        return self.smooth_over(np.zeros((1, self.n_terms)))

    def vectors_over(self, sample: Sample) -> Vectors:
        """As `vectors`, with one for each stratum."""
        covariates = sample.covariates
        return self.vectors_type(self.smooth_over(covariates), len(covariates), self.member_of)

    @cached_property
    def _curves(self) -> list[Normal]:
        is_large = self.space.attributes.shape[1] and len(self.space.classes) >= _MANY_PROFILES
        return list(higher_order.curves(self.space).variables) if is_large else []

    def _baseline_variables(self) -> list[Normal]:
        classes, sd = self.space.classes, 0.7 if self._curves else 1.5
        return [Normal("class_logit", 0.0, sd, str(classes.name), list(classes)), *self._curves]

    def _constants(self, covariates: Floats) -> tuple[Floats, Floats, Ints]:
        codes = self.space.codes if self._curves else np.empty(0, np.int64)
        features = np.array((self.features - self.features.mean()).T, float, order="C")
        return np.ascontiguousarray(covariates), features, codes

    def _mirrored_tilt(self, x: Floats, mirror: Mirror) -> Floats:
        n_classes, first = len(self.features), x.shape[1] - self.features.shape[1] * self.n_terms
        curves = x[:, n_classes:first]
        curves = higher_order.mirrored(curves, mirror) if self._curves else curves
        effects = self._mirrored_effects(x[:, first:], mirror)
        return np.hstack([x[:, :n_classes][:, mirror.classes], curves, effects])

    def _mirrored_effects(self, effects: Floats, mirror: Mirror) -> Floats:
        centred = (self.features - self.features.mean()).to_numpy()
        turn = np.linalg.lstsq(centred, centred[mirror.classes])[0]
        return (turn @ effects.reshape(len(effects), len(turn), -1)).reshape(effects.shape)

    def _starting_logits(self, class_probs: Floats) -> Floats:
        if self._curves:
            return np.zeros(len(class_probs))
        logs = np.log(class_probs + 0.01 / len(class_probs))
        return logs - logs.mean()
