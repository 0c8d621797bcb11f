"""Class probabilities by group, with small groups pooled towards the whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.compiled import kernel
from polybayes.errors import InputError
from polybayes.inputs.background import levels_of, positions_in
from polybayes.inputs.codes import Code
from polybayes.inputs.names import key
from polybayes.inputs.responses import Responses
from polybayes.population import tilted
from polybayes.population.base import Population
from polybayes.population.conditional import Conditional, Sample
from polybayes.priors.prior import Prior
from polybayes.priors.smooth import Normal, Smooth, constant
from polybayes.priors.vectors import contrasts
from polybayes.space.space import Mirror

_MANY_GROUPS = 8  # from which the posterior learns how far groups differ in the attributes
_MOST_FINE = 2500  # groups times profiles, beyond which errors follow the attributes alone
_LEAST_SHAPE = 1e-10


@dataclass(frozen=True)
class Groups(Conditional):
    """A population in which each group has its own class probabilities. The items are shared.

    Parameters
    ----------
    column : str
        A background variable with 2 to 200 values.
    pooled : bool, default True
        Pull small groups towards the whole, as far as the groups turn out to be alike. Without
        it, EM gives plain maximum likelihood, as it does anyway if no group is small, and each
        group's prior is a fixed Dirichlet.
    levels : list, default None
        The groups' values. A fit finds them in the responses, so leave this out.

    See Also
    --------
    Regression : Several variables, or a continuous one.

    Result.contrasts, Result.dif : How the groups differ, and which items work differently.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
    >>> data = responses.to_frame().assign(school=["north", "south"] * 250)
    >>> fit = pb.GPDM(q_matrix, population=pb.Groups("school")).fit(data, starts=1, seed=1)
    >>> fit.prevalence(by="school").index.names
    FrozenList(['school', 'attribute'])
    """

    column: str
    pooled: bool = True
    levels: list[Code] | None = field(default=None, compare=False, repr=False, kw_only=True)

    name = "groups"

    def __post_init__(self) -> None:
        if not isinstance(self.column, str):
            raise InputError(
                f"Groups takes the name of one background variable, not a "
                f"{type(self.column).__name__}; for several, join them or use pb.Regression."
            )
        if not isinstance(self.pooled, bool):
            raise InputError(f"`pooled` must be True or False, not {self.pooled!r}.")

    def __repr__(self) -> str:
        return f"Groups({self.column!r}{'' if self.pooled else ', pooled=False'})"

    def check(self, has_attributes: bool, prior: Prior) -> None:
        if self.pooled and prior.classes is not None:
            raise InputError("Pooled groups learn their Dirichlet; `classes` needs `pooled=False`.")
        if not self.pooled and prior.concentration is not None:
            raise InputError("Unpooled groups have a fixed Dirichlet, and so no `concentration`.")

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def _learn(self, responses: Responses) -> Self:
        return replace(self, levels=levels_of(self.column, self.table_of(responses)[self.column]))

    @property
    def subgroups(self) -> dict[str, list[Code]]:
        return {self.column: self.levels or []}

    @property
    def n_terms(self) -> int:
        return len(self.levels or ())

    @property
    def n_own(self) -> int:
        return self.n_terms * len(self.space.classes)

    @property
    def n_conditional(self) -> int:
        return self.n_own

    @property
    def n_parameters(self) -> int:
        return self.n_terms * super().n_parameters

    @property
    def n_unseen_parameters(self) -> int:
        return self.n_terms * super().n_unseen_parameters

    @property
    def n_pooled_parameters(self) -> int:
        return self.n_parameters - super().n_parameters if self.pooled else 0

    def contains(self, other: Population) -> bool:
        return set(map(key, other.columns)) <= {key(self.column)}

    @cached_property
    def features(self) -> pd.DataFrame:
        """The attributes, or a state's standardised mean level."""
        if self.space.levels is None:
            return self.space.attributes.astype(float)
        means = self.space.levels.mean(axis=1)
        return pd.DataFrame({"level": (means - means.mean()) / (means.std() or 1.0)})

    def _strata(self, table: pd.DataFrame, weights: Floats) -> tuple[Ints, Floats]:
        """A group's covariates are its indicator less the mean, so that its effect is a gap."""
        groups = positions_in(self.column, table[self.column], self.levels or [])
        sizes = np.bincount(groups, weights, self.n_terms)
        return groups, np.eye(self.n_terms) - sizes / (sizes.sum() or 1.0)

    def probabilities(self, own: Floats, covariates: Floats) -> Floats:
        return own.reshape(self.n_terms, -1)

    def start(self, class_probs: Floats) -> Floats:
        return np.tile(class_probs, self.n_terms)

    def improve(self, counts: Floats, own: Floats, covariates: Floats) -> Floats:
        return (counts / counts.sum(axis=1, keepdims=True)).ravel()

    def coordinates(self, own: Floats) -> Floats:
        return np.sqrt(own)

    def at(self, coordinates: Floats) -> Floats:
        squares = coordinates.reshape(self.n_terms, -1) ** 2 + 1e-300
        return (squares / squares.sum(axis=1, keepdims=True)).ravel()

    def needs_pooling(self, sample: Sample) -> bool:
        people = sample.sizes / np.maximum(sample.mean_weights, 1e-300)
        return self.pooled and float(people.min()) < max(
            20 * self._most_pooling, 10 * len(self.features)
        )

    @property
    def _most_pooling(self) -> int:
        """Few groups cannot show that they are alike, so the whole weighs little beside them."""
        return 2 * (self.n_terms - 1)

    def pseudo_counts(
        self, sample: Sample, class_probs: Floats, posteriors: Iterable[tuple[slice, Floats]]
    ) -> Floats | None:
        r"""Each group gains $\kappa$ people who are spread like the whole.

        That is the posterior mean if groups are Dirichlet around the whole. The method of moments
        finds $\kappa$ from how far the groups' mean mastery, or levels, exceed chance.
        """
        if not self.needs_pooling(sample):
            return None
        traits = self.space.attributes if self.space.levels is None else self.space.levels
        centred = np.asarray(traits, float) - class_probs @ np.asarray(traits, float)
        sizes, counts = sample.sizes + 1e-300, sample.counts
        totals, joint = np.zeros((self.n_terms, centred.shape[1])), np.zeros(centred.shape)
        for where, posterior in posteriors:
            scores = posterior @ centred * counts[where, None]
            np.add.at(totals, sample.strata[where], scores)
            joint += (posterior - class_probs).T @ scores / sizes.sum()
        totals -= sizes[:, None] * totals.sum(axis=0) / sizes.sum()
        by_chance = (joint * centred).sum() * (sample.mean_weights @ (1 - sizes / sizes.sum()))
        excess = (totals**2 / sizes[:, None]).sum() - by_chance
        at_most = (joint**2 / np.maximum(class_probs, 1e-12)[:, None]).sum()
        at_most *= sizes.sum() - (sizes**2).sum() / sizes.sum()
        people = np.clip(at_most / max(excess, 1e-300) - 1, 1, self._most_pooling)
        return people * sample.mean_weights[:, None] * class_probs

    def scores(self, posteriors: Floats, own: Floats, sample: Sample, patterns: Ints) -> Any:
        from scipy.sparse import csr_array

        n, n_classes = posteriors.shape
        columns = (sample.strata[patterns, None] * n_classes + np.arange(n_classes)).ravel()
        values = posteriors.ravel() / np.maximum(own[columns], 1e-300)
        return csr_array((values, columns, np.arange(n + 1) * n_classes), (n, len(own)))

    def gradient(self, counts: Floats, own: Floats, covariates: Floats) -> Floats:
        return counts.ravel() / np.maximum(own, 1e-300)

    @property
    def is_coarse(self) -> bool:
        return self.n_own > _MOST_FINE and self.space.levels is None

    def own_directions(self, own: Floats, sample: Sample) -> tuple[Any, Bools]:
        from scipy import sparse

        probs, sizes = own.reshape(self.n_terms, -1), sample.sizes + 1e-12
        filled = (sizes @ probs if self.needs_pooling(sample) else sizes[:, None] * probs) > 0.02
        filled, shares = np.broadcast_to(filled, probs.shape), sizes / sizes.sum()
        if not self.is_coarse:
            each = (contrasts(*group) for group in zip(probs, filled, shares, strict=True))
            return sparse.block_diag(list(each), format="csr"), ~filled.ravel()
        # Each group tilts along the attributes. All else, they do together.
        mastery, overall = self.features.to_numpy(), shares @ probs
        tilts = probs[..., None] * (mastery - (probs @ mastery)[:, None])
        common = contrasts(overall, filled.any(axis=0)).toarray() / (overall[:, None] + 1e-300)
        common = common - (probs @ common)[:, None]
        together = (probs[..., None] * common).reshape(len(own), -1)
        apart = sparse.block_diag(list(tilts / np.sqrt(shares)[:, None, None]), format="csr")
        # The largest group's tilts follow from the others and the common directions.
        kept = np.arange(apart.shape[1]) // mastery.shape[1] != sizes.argmax()
        return sparse.hstack([together, apart[:, kept]], format="csr"), ~filled.ravel()

    def pooling_precision(self, added: Floats, own: Floats, basis: Any) -> Floats:
        """Pooling tells how far a group lies from the whole, and nothing about the whole."""
        from scipy import sparse

        probs = np.maximum(own.reshape(added.shape), 1e-300)
        weighted = sparse.diags_array((np.sqrt(added) / probs).ravel()) @ basis
        roots = np.sqrt(added / (added.sum(axis=0) + 1e-300))
        common = sparse.hstack([sparse.diags_array(row) for row in roots]) @ weighted
        return (weighted.T @ weighted - common.T @ common).toarray()

    def describe(self) -> str:
        if not self.pooled:
            given = np.asarray(1.0 if self.prior.classes is None else self.prior.classes)
            return f"Dirichlet({np.array2string(given, threshold=8)}) in each group"
        return (
            "Dirichlet in each group, around a common centre that the group's effects tilt; "
            "concentration ~ LogNormal({:g}, {:g})".format(*self.prior.concentration or (1, 2))
        )

    def smooth_over(self, covariates: Floats) -> Smooth:
        if not self.pooled:
            return constant(np.tile(self._fixed_shapes(), len(covariates)))
        labels = [f"{name} | {level}" for name in self.features for level in self.levels or ()]
        spread = (-1.0, 1.0) if self.n_terms >= _MANY_GROUPS else (0.0, 0.2)
        variables = [
            Normal("concentration", *self.prior.concentration or (1.0, 2.0), log=True),
            Normal("group_spread", *spread, log=True),
            *self._baseline_variables(),
            Normal("group_effect", 0.0, 1.0, "effect", labels),
        ]
        return Smooth(variables, _shapes, _gradient, self._constants(covariates))

    def own_of(self, x: Floats, probs: Floats) -> Floats:
        return probs.ravel()

    def variables_of(self, class_probs: Floats) -> Floats:
        x = self.smooth.mean.copy()
        if self.pooled:
            x[2:][: len(class_probs)] = self._starting_logits(class_probs)
        return x

    def mirrored(self, x: Floats, mirror: Mirror) -> Floats:
        return np.hstack([x[:, :2], self._mirrored_tilt(x[:, 2:], mirror)]) if self.pooled else x

    def log_prior(self, values: Any) -> Floats | float:
        if self.pooled:
            return super().log_prior(values)
        return super().log_prior({"class_probs": values["subgroup_probs"].prod(axis=-2) + 1e-300})

    def coefficients(self, class_probs: Floats) -> pd.DataFrame:
        raise InputError(f"Groups have no coefficients; use contrasts({self.column!r}).")


@kernel
def _scaled(x: Floats, n_effects: int) -> Floats:
    """The tilt's variables. Those of the groups are in units of their spread."""
    tilt = x[2:].copy()
    for i in range(len(tilt) - n_effects, len(tilt)):
        tilt[i] *= np.exp(x[1])
    return tilt


@kernel
def _shapes(x: Floats, covariates: Floats, features: Floats, codes: Ints) -> Floats:
    """The concentration is a class's mean shape, as in the free population."""
    tilt = _scaled(x, len(features) * covariates.shape[1])
    shapes = tilted.probabilities(tilt, covariates, features, codes)
    whole = np.exp(x[0]) * features.shape[1]
    for i in range(len(shapes)):
        shapes[i] = whole * shapes[i] + _LEAST_SHAPE
    return shapes


@kernel
def _gradient(
    by_shape: Floats, x: Floats, covariates: Floats, features: Floats, codes: Ints
) -> Floats:
    n_effects, whole = len(features) * covariates.shape[1], np.exp(x[0]) * features.shape[1]
    tilt, by_x = _scaled(x, n_effects), np.zeros(len(x))
    centre = tilted.probabilities(tilt, covariates, features, codes)
    for i in range(len(centre)):
        by_x[0] += whole * centre[i] * by_shape[i]
    by_tilt = tilted.gradient(by_shape, tilt, covariates, features, codes)
    for i in range(len(tilt)):
        by_x[2 + i] = whole * by_tilt[i]
        if i >= len(tilt) - n_effects:
            by_x[1] += by_x[2 + i] * tilt[i]
            by_x[2 + i] *= np.exp(x[1])
    return by_x
