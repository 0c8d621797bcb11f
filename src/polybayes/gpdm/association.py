"""The correlations among a GPDM's attributes."""

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import require_choice
from polybayes.gpdm.design import Design
from polybayes.results.fit import Fit

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_EMPTY = 1e-7  # the share of a cell of a 2 x 2 table, below which the correlation is at its end


def attribute_correlations(fit: Fit[Design], kind: str, prob: float) -> pd.DataFrame:
    """See `GPDMResult.attribute_correlations`."""
    require_choice("kind", kind, ("tetrachoric", "phi"))
    profiles = fit.model.profiles
    mastery, (first, second) = profiles.to_numpy(float), np.triu_indices(profiles.shape[1], 1)
    together = mastery[:, first] * mastery[:, second]
    names = profiles.columns[first], profiles.columns[second]
    index = pd.MultiIndex.from_arrays(names, names=["attribute", "other"])

    def on_unit_scale(classes: Floats, _: Floats) -> Floats:
        prevalence = classes @ mastery
        shares = prevalence[:, first], prevalence[:, second], classes @ together
        return ((tetrachoric if kind == "tetrachoric" else phi)(*shares) + 1) / 2

    # The logit of that scale is twice Fisher's z, so an estimate's interval stays within -1 and 1.
    table = fit.summarize(on_unit_scale, index, prob, True)
    table[["estimate", "lower", "upper"]] = 2 * table[["estimate", "lower", "upper"]] - 1
    return table.assign(sd=2 * table["sd"])


def phi(one: Floats, other: Floats, both: Floats) -> Floats:
    """Pearson's correlation of two statuses, from the shares who master each and both."""
    return (both - one * other) / np.sqrt(one * (1 - one) * other * (1 - other) + 1e-300)


def tetrachoric(one: Floats, other: Floats, both: Floats) -> Floats:
    """The correlation of two normal variables that, each cut once, give these shares."""
    from scipy.optimize.elementwise import find_root
    from scipy.special import ndtri

    def excess(angle: Floats, h: Floats, k: Floats, covariance: Floats) -> Floats:
        # Sheppard's formula: the covariance as an integral up to the arcsine of the correlation.
        sine = np.sin(angle[..., None] * (_NODES + 1) / 2)
        exponent = ((h**2 + k**2)[..., None] / 2 - (h * k)[..., None] * sine) / (1 - sine**2)
        return np.exp(-exponent) @ _WEIGHTS * angle / (4 * np.pi) - covariance

    cuts = (ndtri(np.clip(share, 1e-12, 1 - 1e-12)) for share in (one, other))
    covariance = both - one * other
    found = find_root(excess, (-np.pi / 2, np.pi / 2), args=(*cuts, covariance))
    least = np.min([both, one - both, other - both, 1 - one - other + both], axis=0)
    return np.where(found.success & (least > _EMPTY), np.sin(found.x), np.sign(covariance))
