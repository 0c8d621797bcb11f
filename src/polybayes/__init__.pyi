from .errors import InputError as InputError

__version__: str
from .inputs.coding import Coding as Coding
from .inputs.q_matrix import read_q_matrix as read_q_matrix
from .inputs.reader import read_responses as read_responses
from .inputs.responses import Responses as Responses
from .inputs.structure import read_structure as read_structure
from .bayes_factors.analysis import monotonicity as monotonicity
from .bayes_factors.analysis import monotonicity_from_counts as monotonicity_from_counts
from .bayes_factors.result import MonotonicityTest as MonotonicityTest
from .bayes_factors.scalability import scalability as scalability
from .bayes_factors.study import monotonicity_study as monotonicity_study
from .bayes_factors.study import simulate_monotonicity as simulate_monotonicity
from .errors import FitWarning as FitWarning
from .gpdm.model import GPDM as GPDM
from .latent.prior import Prior as Prior
from .latent.step import ConjugateGibbs as ConjugateGibbs
from .polim.model import PoLIM as PoLIM
from .results.comparison import compare as compare
from .results.estimate import Estimate as Estimate
from .results.posterior import Posterior as Posterior
from .storage import load as load
