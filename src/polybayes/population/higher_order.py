r"""Attributes that are independent given one ability (de la Torre & Douglas, 2004).

$$\mathrm{logit}\, P(\alpha_k = 1 | \theta) = b_k + a_k \theta, \quad \theta \sim N(0, 1)$$

The variables are not b and a, whose posterior is a curved ridge, but each attribute's *easiness*,
which is about the logit of its prevalence, and its *loading*, the inverse sinh of half its slope.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.compiled import brief
from polybayes.population.parametric import Parametric
from polybayes.priors.smooth import Normal, Smooth
from polybayes.space.space import Mirror, Space

_ABILITIES = np.linspace(-4.65, 4.65, 32)
_WEIGHTS = np.exp(-(_ABILITIES**2) / 2)
_LOGISTIC_VARIANCE = 2.9  # that of the normal distribution closest to the logistic


@dataclass(frozen=True)
class HigherOrder(Parametric):
    r"""A population in which one normal ability explains how the attributes go together.

    Each attribute has a logistic curve with its own intercept and slope:

    $$\mathrm{logit}\, P(\alpha_k = 1 | \theta) = b_k + a_k \theta, \quad \theta \sim N(0, 1)$$

    Under a hierarchy, the profiles that it rules out are dropped and the rest rescaled.

    See Also
    --------
    LogLinear : A population with an effect for each attribute and pair.

    Result.coefficients : The fitted intercepts and slopes.

    References
    ----------
    de la Torre, J., & Douglas, J. A. (2004). Higher-order latent trait models for cognitive
    diagnosis. *Psychometrika, 69*, 333-353.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
    >>> fit = pb.GPDM(q_matrix, population=pb.HigherOrder()).fit(responses, starts=1, seed=1)
    >>> fit.coefficients().loc["A1"].index.tolist()
    ['intercept', 'slope']
    """

    name = "higher-order"

    @cached_property
    def smooth(self) -> Smooth:
        return curves(self.space)

    def mirrored(self, x: Floats, mirror: Mirror) -> Floats:
        return mirrored(x, mirror)

    def reported(self, x: Floats) -> pd.DataFrame:
        easiness, loading = np.split(x, 2, axis=1)
        # The ability's sign is arbitrary.
        slope = 2 * np.sinh(loading) * np.sign(loading.sum(axis=1, keepdims=True))
        intercept = easiness * np.sqrt(1 + slope**2 / _LOGISTIC_VARIANCE)
        levels = [self.space.attributes.columns, ["intercept", "slope"]]
        columns = pd.MultiIndex.from_product(levels, names=["attribute", "term"])
        return pd.DataFrame(np.dstack([intercept, slope]).reshape(len(x), -1), columns=columns)


def curves(space: Space) -> Smooth:
    """The model, which is also the centre of the default prior."""
    names = list(space.attributes.columns)
    variables = [
        Normal("attribute_easiness", 0.0, 1.2, "attribute", names, pooled=1.0),
        Normal("attribute_loading", 0.7, 0.35, "attribute", names, pooled=0.6),
    ]
    return Smooth(variables, probabilities, _gradient, (space.codes,))


def mirrored(x: Floats, mirror: Mirror) -> Floats:
    """Both of the attribute's variables change their sign."""
    signs = np.where(np.arange(x.shape[1] // 2) == mirror.attribute, -1, 1)
    return x * np.tile(signs, 2)


@brief
def _halves(x: Floats) -> tuple[Floats, Floats, Floats]:
    """By ability: P(mastery), and the probability of each combination of half of the attributes.

    A profile is a combination from each half, so no table of profiles by abilities is needed.
    """
    n, n_nodes = len(x) // 2, len(_ABILITIES)
    mastery = np.empty((n_nodes, n))
    low, high = np.ones((n_nodes, 1 << n // 2)), np.ones((n_nodes, 1 << n - n // 2))
    for q in range(n_nodes):
        low[q, 0] = _WEIGHTS[q]
    for k in range(n):
        slope = 2 * np.sinh(x[n + k])
        intercept = x[k] * np.sqrt(1 + slope**2 / _LOGISTIC_VARIANCE)
        half, bit = (low, 1 << k) if k < n // 2 else (high, 1 << k - n // 2)
        for q in range(n_nodes):
            p = mastery[q, k] = 1 / (1 + np.exp(-intercept - slope * _ABILITIES[q]))
            for c in range(bit):
                half[q, c + bit], half[q, c] = half[q, c] * p, half[q, c] * (1 - p)
    return mastery, low, high


@brief
def _unscaled(low: Floats, high: Floats, codes: Ints) -> tuple[Floats, float]:
    cube = np.zeros((high.shape[1], low.shape[1]))
    for j in range(len(cube)):
        for q in range(len(low)):
            factor = high[q, j]
            for i in range(low.shape[1]):
                cube[j, i] += factor * low[q, i]
    by_code, probs, whole = cube.reshape(-1), np.empty(len(codes)), 0.0
    for c in range(len(codes)):
        probs[c] = by_code[np.uintp(codes[c])]
        whole += probs[c]
    return probs, whole


@brief
def probabilities(x: Floats, codes: Ints) -> Floats:
    """By profile."""
    _, low, high = _halves(x)
    probs, whole = _unscaled(low, high, codes)
    for c in range(len(probs)):
        probs[c] *= 1 / whole
    return probs


@brief
def mean_and_gradient(values: Floats, x: Floats, codes: Ints) -> tuple[float, Floats]:
    """The population's mean of some values by profile, and its gradient by the variables."""
    n, (mastery, low, high) = len(x) // 2, _halves(x)
    (probs, whole), mean = _unscaled(low, high, codes), 0.0
    for c in range(len(probs)):
        mean += probs[c] * values[c] * (1 / whole)
    by_code = np.zeros(1 << n)
    for c in range(len(codes)):
        by_code[np.uintp(codes[c])] = (values[c] - mean) * (1 / whole)
    cube = by_code.reshape(high.shape[1], low.shape[1])
    by_low, by_high = np.zeros(low.shape), np.zeros(high.shape)
    for j in range(len(cube)):
        for q in range(len(low)):
            factor, product = high[q, j], 0.0
            for i in range(low.shape[1]):
                by_low[q, i] += factor * cube[j, i]
                product += low[q, i] * cube[j, i]
            by_high[q, j] = product
    gradient = np.empty(len(x))
    for k in range(n):
        half, by_half, bit = (low, by_low, k) if k < n // 2 else (high, by_high, k - n // 2)
        by_intercept, by_slope = 0.0, 0.0
        for q in range(len(half)):
            by_logit = 0.0
            for c in range(half.shape[1]):
                by_logit += half[q, c] * by_half[q, c] * ((c >> bit & 1) - mastery[q, k])
            by_intercept, by_slope = by_intercept + by_logit, by_slope + by_logit * _ABILITIES[q]
        slope = 2 * np.sinh(x[n + k])
        stretch = np.sqrt(1 + slope**2 / _LOGISTIC_VARIANCE)
        by_slope += by_intercept * x[k] * slope / _LOGISTIC_VARIANCE / stretch
        gradient[k], gradient[n + k] = by_intercept * stretch, by_slope * 2 * np.cosh(x[n + k])
    return mean, gradient


@brief
def _gradient(by_prob: Floats, x: Floats, codes: Ints) -> Floats:
    return mean_and_gradient(by_prob, x, codes)[1]
