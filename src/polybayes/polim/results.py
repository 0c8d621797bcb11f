"""What a fitted PoLIM adds to every result."""

from typing import TYPE_CHECKING

from polybayes.results.estimate import Estimate
from polybayes.results.posterior import Posterior
from polybayes.results.result import Result

if TYPE_CHECKING:
    from polybayes.polim.model import PoLIM


class PoLIMResult(Result):
    """The methods that a PoLIM's estimate and posterior share."""

    model: "PoLIM"


class PoLIMEstimate(PoLIMResult, Estimate):
    """A PoLIM fitted by maximum likelihood or minimum discrepancy."""


class PoLIMPosterior(PoLIMResult, Posterior):
    """The posterior of a PoLIM."""
