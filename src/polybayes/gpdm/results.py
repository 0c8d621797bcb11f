"""What a fitted GPDM adds to every result."""

from typing import TYPE_CHECKING

import pandas as pd

from polybayes.results.estimate import Estimate
from polybayes.results.posterior import Posterior
from polybayes.results.result import Result

if TYPE_CHECKING:
    from polybayes.gpdm.model import GPDM


class GPDMResult(Result):
    """The methods that a GPDM's estimate and posterior share."""

    model: "GPDM"

    def prevalence(self, prob: float = 0.95) -> pd.DataFrame:
        """The share of the population that masters each attribute."""
        profiles = self.model.profiles
        mastery = profiles.to_numpy(float)
        return self.summarize(lambda classes, _: classes @ mastery, profiles.columns, prob, True)


class GPDMEstimate(GPDMResult, Estimate):
    """A GPDM fitted by maximum likelihood."""


class GPDMPosterior(GPDMResult, Posterior):
    """The posterior of a GPDM."""
