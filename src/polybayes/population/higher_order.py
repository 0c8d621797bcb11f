r"""Attributes that are independent given one ability (de la Torre & Douglas, 2004).

$$\mathrm{logit}\, P(\alpha_k = 1 | \theta) = b_k + a_k \theta, \quad \theta \sim N(0, 1)$$

The variables are not b and a, whose posterior is a curved ridge, but each attribute's *easiness*,
which is about the logit of its prevalence, and its *loading*, the inverse sinh of half its slope.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.compiled import brief
from polybayes.population.parametric import Parametric
from polybayes.priors.smooth import Normal, Smooth
from polybayes.space.space import Mirror, Space

_ABILITIES = np.linspace(-4.65, 4.65, 32)
_WEIGHTS = np.exp(-(_ABILITIES**2) / 2) / np.exp(-(_ABILITIES**2) / 2).sum()
_ALL_OTHERS = -1  # as the last of the codes, it stands for every profile that is not listed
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
    # Under a hierarchy, every profile enters the rescaling.
    narrowed = partial(_narrowed, space.codes) if len(space.codes) == 2 ** len(names) else None
    return Smooth(variables, probabilities, _gradient, (space.codes,), narrowed)


def mirrored(x: Floats, mirror: Mirror) -> Floats:
    """Both of the attribute's variables change their sign."""
    signs = np.where(np.arange(x.shape[1] // 2) == mirror.attribute, -1, 1)
    return x * np.tile(signs, 2)


def _narrowed(codes: Ints, chosen: Ints) -> tuple[Ints]:
    return (np.append(codes[chosen], _ALL_OTHERS),)


@brief
def _halves(x: Floats) -> tuple[Floats, Floats, Floats]:
    """By ability: P(mastery), and the probability of each combination of half of the attributes.

    A profile is a combination from each half, so no table of profiles by abilities is needed.
    """
    n, n_nodes = len(x) // 2, len(_ABILITIES)
    mastery = np.empty((n, n_nodes))
    low, high = np.ones((1 << n // 2, n_nodes)), np.ones((1 << n - n // 2, n_nodes))
    for q in range(n_nodes):
        low[0, q] = _WEIGHTS[q]
    for k in range(n):
        slope = 2 * np.sinh(x[n + k])
        intercept = x[k] * np.sqrt(1 + slope**2 / _LOGISTIC_VARIANCE)
        half, bit = (low, 1 << k) if k < n // 2 else (high, 1 << k - n // 2)
        for q in range(n_nodes):
            mastery[k, q] = 1 / (1 + np.exp(-intercept - slope * _ABILITIES[q]))
        for c in range(bit):
            for q in range(n_nodes):
                half[np.uintp(c + bit), q] = half[c, q] * mastery[k, q]
            for q in range(n_nodes):
                half[c, q] *= 1 - mastery[k, q]
    return mastery, low, high


@brief
def _by_profile(low: Floats, high: Floats, codes: Ints, n_low: int) -> tuple[Floats, float]:
    """The probabilities, and the factor by which they were rescaled to sum to one."""
    probs, whole = np.empty(len(codes)), 0.0
    for c in range(len(codes)):
        if codes[c] == _ALL_OTHERS:
            mass = max(1 - whole, 0.0)
        else:
            i, j, mass = np.uintp(codes[c] & len(low) - 1), np.uintp(codes[c] >> n_low), 0.0
            for q in range(len(_ABILITIES)):
                mass += low[i, q] * high[j, q]
        probs[c], whole = mass, whole + mass
    for c in range(len(probs)):
        probs[c] *= 1 / whole
    return probs, 1 / whole


@brief
def probabilities(x: Floats, codes: Ints) -> Floats:
    """By profile."""
    mastery, low, high = _halves(x)
    return _by_profile(low, high, codes, len(mastery) // 2)[0]


@brief
def mean_and_gradient(values: Floats, x: Floats, codes: Ints) -> tuple[float, Floats]:
    """The population's mean of some values by profile, and its gradient by the variables."""
    n, n_nodes, (mastery, low, high) = len(x) // 2, len(_ABILITIES), _halves(x)
    (probs, factor), mean = _by_profile(low, high, codes, n // 2), 0.0
    for c in range(len(probs)):
        mean += probs[c] * values[c]
    # What one profile gains is taken from all in proportion, or else from all the others.
    baseline = values[-1] if codes[-1] == _ALL_OTHERS else mean
    by_low, by_high = np.zeros(low.shape), np.zeros(high.shape)
    for c in range(len(codes)):
        if codes[c] != _ALL_OTHERS:
            i, j = np.uintp(codes[c] & len(low) - 1), np.uintp(codes[c] >> n // 2)
            gain = (values[c] - baseline) * factor
            for q in range(n_nodes):
                by_low[i, q] += gain * high[j, q]
            for q in range(n_nodes):
                by_high[j, q] += gain * low[i, q]
    gradient = np.empty(len(x))
    for k in range(n):
        half, by_half, bit = (low, by_low, k) if k < n // 2 else (high, by_high, k - n // 2)
        by_intercept, by_slope = 0.0, 0.0
        for c in range(len(half)):
            for q in range(n_nodes):
                by_logit = half[c, q] * by_half[c, q] * ((c >> bit & 1) - mastery[k, q])
                by_intercept += by_logit
                by_slope += by_logit * _ABILITIES[q]
        slope = 2 * np.sinh(x[n + k])
        stretch = np.sqrt(1 + slope**2 / _LOGISTIC_VARIANCE)
        by_slope += by_intercept * x[k] * slope / _LOGISTIC_VARIANCE / stretch
        gradient[k], gradient[n + k] = by_intercept * stretch, by_slope * 2 * np.cosh(x[n + k])
    return mean, gradient


@brief
def _gradient(by_prob: Floats, x: Floats, codes: Ints) -> Floats:
    return mean_and_gradient(by_prob, x, codes)[1]
