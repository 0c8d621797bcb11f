r"""Log-linear class probabilities (Xu & von Davier, 2008), with attributes coded -1/2 and 1/2.

$$\ln p(\alpha) = \mu + \sum_k \lambda_k s_k + \sum_{k < l} \lambda_{kl} s_k s_l + \dots$$

In this coding a mirror image only changes signs, and so has the same prior.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.compiled import brief
from polybayes.errors import whole_number
from polybayes.limits import require_within
from polybayes.population.base import Population
from polybayes.population.parametric import Parametric
from polybayes.priors.smooth import Normal, Smooth
from polybayes.space.space import Mirror

MOST_EFFECTS = 700


@dataclass(frozen=True)
class LogLinear(Parametric):
    """A population whose log probabilities are a sum of effects of the attributes.

    Parameters
    ----------
    order : int, default 2
        The most attributes in an effect. With 1 they are independent, and with 2 each pair has a
        log odds ratio that is the same whatever else is mastered.

    See Also
    --------
    HigherOrder : A population with one ability behind the attributes.

    Result.coefficients : The fitted effects.

    References
    ----------
    Xu, X., & von Davier, M. (2008). *Fitting the structured general diagnostic model to NAEP
    data* (Research Report 08-27). Educational Testing Service.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
    >>> fit = pb.GPDM(q_matrix, population=pb.LogLinear(order=2)).fit(responses, starts=1, seed=1)
    >>> len(fit.coefficients())  # 5 attributes and 10 pairs
    15
    """

    order: int = 2
    name = "log-linear"

    def __post_init__(self) -> None:
        whole_number("order", self.order, 1)

    @cached_property
    def _effects(self) -> dict[str, int]:
        """Each effect's attributes, by name and as the bits of one number."""
        names = list(self.space.attributes.columns)
        sizes = range(1, min(self.order, len(names)) + 1)
        sets = [s for size in sizes for s in combinations(range(len(names)), size)]
        require_within(len(sets), MOST_EFFECTS, "effects", "The population", "lower its order")
        return {" × ".join(names[k] for k in s): sum(1 << k for k in s) for s in sets}

    @cached_property
    def smooth(self) -> Smooth:
        effects = Normal("attribute_effect", 0.0, 2.0, "effect", list(self._effects))
        constants = np.array(list(self._effects.values())), self.space.codes
        return Smooth([effects], _probabilities, _gradient, constants)

    def mirrored(self, x: Floats, mirror: Mirror) -> Floats:
        involved = self.smooth.constants[0] >> mirror.attribute & 1
        return np.where(involved, -x, x)

    def reported(self, x: Floats) -> pd.DataFrame:
        return pd.DataFrame(x, columns=pd.Index(list(self._effects), name="effect"))

    def contains(self, other: Population) -> bool:
        return isinstance(other, LogLinear) and other.order <= self.order


@brief
def _all_subsets(effects: Ints) -> Floats:
    size = 1
    while size <= effects.max():
        size *= 2
    return np.zeros(size)


@brief
def _probabilities(x: Floats, effects: Ints, codes: Ints) -> Floats:
    """Yates's algorithm sums the effects one attribute at a time, with no design matrix."""
    logs, bit = _all_subsets(effects), 1
    for e in range(len(x)):
        logs[effects[e]] = x[e]
    while bit < len(logs):
        for c in range(len(logs)):
            if c & bit:
                rest, half = logs[c ^ bit], logs[c] / 2
                logs[c ^ bit], logs[c] = rest - half, rest + half
        bit *= 2
    weights = np.exp(logs[codes] - logs[codes].max())
    return weights / weights.sum()


@brief
def _gradient(by_prob: Floats, x: Floats, effects: Ints, codes: Ints) -> Floats:
    probs, by_log, bit = _probabilities(x, effects, codes), _all_subsets(effects), 1
    mean = (probs * by_prob).sum()
    for c in range(len(codes)):
        by_log[codes[c]] = probs[c] * (by_prob[c] - mean)
    while bit < len(by_log):
        for c in range(len(by_log)):
            if c & bit:
                without, has = by_log[c ^ bit], by_log[c]
                by_log[c ^ bit], by_log[c] = has + without, (has - without) / 2
        bit *= 2
    return by_log[effects]
