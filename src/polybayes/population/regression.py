r"""A regression of the classes on covariates.

$$P(c | z) \propto b_c \exp(f_c' B z)$$

The baseline b is free. A profile's features f are its attributes, so each attribute has a
logistic regression given the others. A state's features mark the state itself, which makes this
the multinomial regression of Dayton and Macready (1988). The own parameters are b, then B for
centred covariates with an sd of one half.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.background import levels_of, positions_in, require_complete
from polybayes.inputs.codes import Code
from polybayes.inputs.names import key
from polybayes.inputs.responses import Responses
from polybayes.kernels.restrictions import FLOOR
from polybayes.limits import require_within
from polybayes.population import formula, tilted
from polybayes.population.base import Population
from polybayes.population.conditional import Conditional, Sample
from polybayes.priors.prior import Prior
from polybayes.priors.smooth import Normal, Smooth
from polybayes.priors.vectors import Determined, contrasts
from polybayes.space.space import Mirror

MOST_COEFFICIENTS = 1500
_MOST_SUBGROUPS = 12  # values of a numeric covariate, by which results can still be broken down
_PRIOR_SD = 2.5


@dataclass(frozen=True)
class Regression(Conditional):
    """A population in which covariates raise or lower the odds of each attribute or state.

    In a GPDM, a coefficient is the change in an attribute's log odds of mastery for one unit of
    the term, given the other attributes. In a PoLIM it is that in a state's log odds against the
    first state.

    Parameters
    ----------
    formula : str
        Background variables in formulaic's notation, as in ``"female * age + C(books)"``. Text
        is categorical, and so is a number inside ``C()``. A term may use arithmetic in ``I()``,
        ``log``, ``exp``, ``sqrt``, ``center`` and ``scale``, and no other code.
    learned : dict, default {}
        How the fitted background was coded. A fit fills it in, so leave this out.

    See Also
    --------
    Groups : Free class probabilities for each value of one variable.

    Result.coefficients : The fitted log odds ratios.

    References
    ----------
    Dayton, C. M., & Macready, G. B. (1988). Concomitant-variable latent-class models. *Journal of
    the American Statistical Association, 83*, 173-178.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
    >>> data = responses.to_frame().assign(age=[10, 11, 12, 13] * 125)
    >>> fit = pb.GPDM(q_matrix, population=pb.Regression("age")).fit(data, starts=1, seed=1)
    >>> fit.coefficients().index[:2].tolist()
    [('A1', 'age'), ('A2', 'age')]
    """

    formula: str
    # What was found in the fitted background, by which new respondents are coded alike.
    learned: dict[str, Any] = field(default_factory=dict, compare=False, repr=False, kw_only=True)

    name = "regression"
    vectors_type = Determined

    def __post_init__(self) -> None:
        _ = self._parsed

    def __repr__(self) -> str:
        return f"Regression({self.formula!r})"

    @cached_property
    def _parsed(self) -> Any:
        return formula.parsed(self.formula)

    def check(self, has_attributes: bool, prior: Prior) -> None:
        if prior.classes is not None or prior.concentration is not None:
            raise InputError(
                "A regression has no Dirichlet, so leave the prior's classes and concentration out."
            )

    @property
    def columns(self) -> list[str]:
        return list(formula.variables(self._parsed))

    @property
    def subgroups(self) -> dict[str, list[Code]]:
        return self.learned.get("levels", {})

    def is_categorical(self, name: str) -> bool:
        return name in self.learned["categorical"]

    @property
    def terms(self) -> list[str]:
        """The columns of the model matrix, without the intercept."""
        return self.learned.get("terms", [])

    def _learn(self, responses: Responses) -> Self:
        table, weights = self.table_of(responses), responses.weights
        categorical = [
            name
            for name, is_marked in formula.variables(self._parsed).items()
            if is_marked or table[name].dtype.kind not in "if"
        ]
        levels = {
            name: levels_of(name, values)
            for name, values in table.items()
            if name in categorical or values.nunique() <= _MOST_SUBGROUPS
        }
        known = replace(self, learned={"levels": levels, "categorical": categorical, "state": {}})
        self._require_members(responses, known)
        matrix, state = known._matrix(table)
        centres = np.average(matrix, axis=0, weights=weights)
        sds = np.sqrt(np.average((matrix - centres) ** 2, axis=0, weights=weights))
        _require_independent(matrix, weights * (responses.ranks >= 0).any(axis=1))
        found = {"terms": list(matrix), "centres": centres.tolist(), "scales": (2 * sds).tolist()}
        return replace(self, learned=known.learned | found | {"state": state})

    def _matrix(self, table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
        columns: dict[str, Any] = {}
        for name, values in table.items():
            if self.is_categorical(name):
                levels = self.subgroups[name]
                columns[name] = pd.Categorical.from_codes(
                    positions_in(name, values, levels), levels
                )
            elif values.dtype.kind in "if":
                columns[name] = values.to_numpy(float)
            else:
                raise InputError(f"Column '{name}' has text, where the fit had numbers.")
        matrix, state = formula.model_matrix(
            self._parsed, pd.DataFrame(columns), self.learned["state"]
        )
        for term, values in matrix.items():
            advice = "the term is infinite or undefined there, as the logarithm of zero is"
            require_complete(term, ~np.isfinite(values.to_numpy()), table.index, advice)
        return matrix, state

    def _strata(self, table: pd.DataFrame, weights: Floats) -> tuple[Ints, Floats]:
        strata = table.reset_index(drop=True).groupby(list(table), observed=True, sort=False)
        numbers = strata.ngroup().to_numpy()
        matrix = self._matrix(table)[0].to_numpy()[np.unique(numbers, return_index=True)[1]]
        return numbers, (matrix - self.learned["centres"]) / self.learned["scales"]

    @cached_property
    def features(self) -> pd.DataFrame:
        """The attributes, or a mark for each state but the first."""
        features = self.outcomes if self.space.attributes.shape[1] else self.outcomes.iloc[:, 1:]
        size, advice = features.shape[1] * self.n_terms, "use fewer terms or states"
        require_within(size, MOST_COEFFICIENTS, "coefficients", "The regression", advice)
        return features

    @property
    def n_terms(self) -> int:
        return len(self.terms)

    @property
    def n_slopes(self) -> int:
        return self.features.shape[1] * self.n_terms

    @property
    def n_own(self) -> int:
        return len(self.features) + self.n_slopes

    @property
    def n_conditional(self) -> int:
        return len(self.subgroup_labels) * len(self.features) + self.n_own

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + self.n_slopes

    def contains(self, other: Population) -> bool:
        if isinstance(other, Regression):
            return set(map(key, other.terms)) <= set(map(key, self.terms))
        return not other.columns

    def _split(self, own: Floats) -> tuple[Floats, Floats]:
        """The baseline, and feature x term."""
        n_classes = len(self.features)
        return own[..., :n_classes], own[..., n_classes:].reshape(*own.shape[:-1], -1, self.n_terms)

    def probabilities(self, own: Floats, covariates: Floats) -> Floats:
        return self._evaluate(*self._split(own), covariates)[0]

    def _evaluate(self, baseline: Floats, slopes: Floats, z: Floats) -> tuple[Floats, Floats]:
        """Stratum x class, and the logarithm of each stratum's normaliser."""
        logits = (self.features.to_numpy() @ slopes) @ z.T  # by class first, for quick sums
        logits += np.log(np.maximum(baseline, FLOOR))[:, None]
        logits -= (top := logits.max(axis=0))
        probs = np.exp(np.maximum(logits, -600, out=logits), out=logits)
        probs /= (whole := probs.sum(axis=0))
        return probs.T, top + np.log(whole)

    def start(self, class_probs: Floats) -> Floats:
        return np.r_[class_probs, np.zeros(self.n_own - len(class_probs))]

    def improve(self, counts: Floats, own: Floats, covariates: Floats) -> Floats:
        """Rescale the baseline to the counts, then take a Newton step that is sure to gain."""
        (baseline, slopes), z, features = self._split(own), covariates, self.features.to_numpy()
        probs, log_sums = self._evaluate(baseline, slopes, z)
        sizes = counts @ np.ones(len(baseline))
        rescaled = np.maximum(baseline, FLOOR) * (np.ones(len(z)) @ counts) / (sizes @ probs)
        ratios = rescaled / rescaled.sum() / np.maximum(baseline, FLOOR)
        baseline, sums = rescaled / rescaled.sum(), probs @ ratios
        probs *= ratios
        probs /= sums[:, None]
        means, observed = probs @ features, features.T @ (counts.T @ z)
        weighted = z * sizes[:, None]
        squares = np.stack([probs.T @ (weighted * term[:, None]) for term in z.T], axis=1)
        curvature = np.einsum("ck,cl,cpq->kplq", features, features, squares, optimize=True)
        spread = (means[:, :, None] * (z * np.sqrt(sizes)[:, None])[:, None]).reshape(len(z), -1)
        curvature = curvature.reshape(slopes.size, -1) - spread.T @ spread
        gradient = (observed - means.T @ weighted).ravel()
        step = np.linalg.solve(curvature + 1e-6 * np.eye(slopes.size), gradient)
        step = step.reshape(slopes.shape) / max(np.abs(step).max() / 2, 1.0)
        for _ in range(12):
            moved = self._evaluate(baseline, slopes + step, z)[1]
            if (observed * step).sum() >= sizes @ (moved - log_sums - np.log(sums)) - 1e-9:
                return np.r_[baseline, (slopes + step).ravel()]
            step /= 2
        return np.r_[baseline, slopes.ravel()]

    def coordinates(self, own: Floats) -> Floats:
        baseline, slopes = self._split(own)
        return np.r_[np.sqrt(baseline), slopes.ravel() / 8]  # about as they move a root

    def at(self, coordinates: Floats) -> Floats:
        roots, slopes = self._split(coordinates)
        return np.r_[roots**2 / (roots @ roots), 8 * slopes.ravel()]

    def scores(self, posteriors: Floats, own: Floats, sample: Sample, patterns: Ints) -> Floats:
        z = sample.covariates[sample.strata[patterns]]
        gaps = posteriors - self.probabilities(own, z)
        by_slope = (gaps @ self.features.to_numpy())[:, :, None] * z[:, None]
        by_baseline = gaps / np.maximum(self._split(own)[0], FLOOR)
        return np.hstack([by_baseline, by_slope.reshape(len(z), -1)])

    def gradient(self, counts: Floats, own: Floats, covariates: Floats) -> Floats:
        gaps = counts - counts.sum(axis=1, keepdims=True) * self.probabilities(own, covariates)
        by_slope = self.features.to_numpy().T @ (gaps.T @ covariates)
        return np.r_[gaps.sum(axis=0) / np.maximum(self._split(own)[0], FLOOR), by_slope.ravel()]

    def own_directions(self, own: Floats, sample: Sample) -> tuple[Any, Bools]:
        from scipy import sparse

        baseline, slopes = self._split(own)
        filled = sample.sizes @ self.probabilities(own, sample.covariates) > 0.02
        bases = [contrasts(baseline, filled), 4 * sparse.eye_array(slopes.size)]
        return sparse.block_diag(bases, format="csr"), np.r_[~filled, np.zeros(slopes.size, bool)]

    @property
    def coefficient_labels(self) -> pd.MultiIndex:
        """By attribute or state, and term."""
        outcomes = self.features.columns
        return pd.MultiIndex.from_product([outcomes, self.terms], names=[outcomes.name, "term"])

    def slopes(self, conditional: Floats) -> Floats:
        """(..., coefficient), for one unit of each term."""
        slopes = self._split(self.own(conditional))[1] / self.learned["scales"]
        return slopes.reshape(*conditional.shape[:-1], -1)

    def watched(self, conditional: Floats) -> tuple[Floats, list[str]]:
        values, labels = super().watched(conditional)
        both = np.concatenate([self.slopes(conditional), values], axis=-1)
        return both, self.labels()["coefficient"] + labels

    def named(self, conditional: Floats) -> dict[str, tuple[list[str], Floats]]:
        baseline = self._split(self.own(conditional))[0]
        return super().named(conditional) | {
            "baseline_probs": ([str(self.space.classes.name)], baseline),
            "coefficients": (["coefficient"], self.slopes(conditional)),
        }

    def labels(self) -> dict[str, list[str]]:
        return super().labels() | {"coefficient": list(map(" | ".join, self.coefficient_labels))}

    def joined(self, values: Any) -> Floats:
        conditional, scales = (
            super().joined(values),
            self.learned["scales"] * self.features.shape[1],
        )
        conditional[..., -len(scales) :] *= scales
        return conditional

    def mirrored_conditional(self, conditional: Floats, mirror: Mirror) -> Floats:
        baseline, slopes = self._split(self.own(conditional))
        slopes = self._mirrored_effects(slopes.reshape(len(slopes), -1), mirror)
        subgroups = super().mirrored_conditional(conditional, mirror)
        return np.hstack([subgroups, baseline[:, mirror.classes], slopes])

    def describe(self) -> str:
        logits = "; ".join(variable.describe() for variable in self._baseline_variables())
        return f"{logits}; the effect of two sds of a term ~ Normal(0, {_PRIOR_SD:g})"

    def smooth_over(self, covariates: Floats) -> Smooth:
        labels = self.labels()["coefficient"]
        slopes = Normal("scaled_coefficient", 0.0, _PRIOR_SD, "coefficient", labels)
        variables, constants = [*self._baseline_variables(), slopes], self._constants(covariates)
        return Smooth(variables, tilted.probabilities, tilted.gradient, constants)

    def own_of(self, x: Floats, probs: Floats) -> Floats:
        return np.r_[self.smooth(x), x[self.smooth.bounds[-2] :]]

    def variables_of(self, class_probs: Floats) -> Floats:
        return np.r_[self._starting_logits(class_probs), self.smooth.mean[len(class_probs) :]]

    def mirrored(self, x: Floats, mirror: Mirror) -> Floats:
        return self._mirrored_tilt(x, mirror)


def _require_independent(matrix: pd.DataFrame, weights: Floats) -> None:
    """Refuse a term that is constant, or that follows from the terms before it."""
    values = matrix.to_numpy()[weights > 0]
    if constant := matrix.columns[np.ptp(values, axis=0) == 0].tolist():
        raise InputError(
            f"The term {listing(constant)} is the same for everyone who answered, as an "
            "interaction is whose cell is empty; leave it out of the formula."
        )
    centred = values - values.mean(axis=0)
    triangle = np.linalg.qr(centred / np.linalg.norm(centred, axis=0), mode="r")
    for last in range(1, matrix.shape[1]):
        if last >= len(triangle) or abs(triangle[last, last]) < 1e-5:
            parts = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
            raise InputError(
                f"The covariates are collinear: '{matrix.columns[last]}' follows from "
                f"{listing(matrix.columns[:last][np.abs(parts) > 1e-4])}; leave one of them out."
            )
