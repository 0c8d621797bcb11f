"""What `GPDM` and `PoLIM` have in common: fit, sample, simulate and the way to PyMC."""

import warnings
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from polybayes.arrays import Floats, Seed
from polybayes.display import Described
from polybayes.errors import BadArgument, FitWarning, InputError, require_choice, require_count
from polybayes.inference.discrepancy import DISTANCES
from polybayes.inputs.codes import Categories
from polybayes.inputs.names import by_item
from polybayes.inputs.responses import Responses
from polybayes.latent.prior import Prior
from polybayes.latent.specification import Specification
from polybayes.results.estimate import Estimate
from polybayes.results.point import Estimator
from polybayes.results.posterior import Posterior
from polybayes.results.predictive import PredictiveChecks, predictive_checks
from polybayes.results.result import Result
from polybayes.results.simulation import Simulation, prior_probabilities, simulate_from_model
from polybayes.seeds import fixed_seed

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class Model[E: Estimate, P: Posterior](Described, ABC):
    """A restricted latent class model, before it has seen any responses."""

    estimate_type: type[E]
    posterior_type: type[P]
    has_levels = False  # whether each class gives each item a level to measure distances from

    def __init__(self, monotone: bool, prior: Prior | None, categories: Categories) -> None:
        if not isinstance(prior, Prior | None):
            raise InputError(f"`prior` must be a polybayes.Prior, not a {type(prior).__name__}.")
        self.monotone, self.prior, self.categories = bool(monotone), prior or Prior(), categories

    @property
    @abstractmethod
    def items(self) -> list[str]:
        """The items' names."""

    @cached_property
    @abstractmethod
    def spec(self) -> Specification:
        """The model as the engine sees it."""

    @abstractmethod
    def bind(self, responses: Any) -> tuple[Self, Responses]:
        """The model with these responses' item names and categories, and the coded responses."""

    @abstractmethod
    def describe_classes(self, posteriors: Floats) -> dict[str, Any]:
        """The model's own columns of `classify`, given rows of class probabilities."""

    def arguments(self) -> dict[str, Any]:
        """The arguments that build this model."""
        return {"monotone": self.monotone, "prior": self.prior, "categories": self.categories}

    def replace(self, **changes: Any) -> Self:
        """A model like this one, with some arguments changed."""
        return type(self)(**self.arguments() | changes)

    def _categories_or(self, default: tuple[Any, ...]) -> dict[str, tuple[Any, ...]]:
        stated = by_item("categories", self.categories, self.items)
        return {item: tuple(stated.get(item, default)) for item in self.items}

    def fit(
        self,
        responses: Any,
        *,
        seed: Seed = None,
        method: str = "em",
        distance: str = "manhattan",
        starts: int | None = None,
        tolerance: float = 1e-5,
        max_iterations: int = 10_000,
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> E:
        """Estimate the parameters by maximum likelihood or minimum discrepancy.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
        seed : int, optional
        method : {"em", "md"}, default "em"
            EM, or for an unconstrained PoLIM minimum discrepancy. Neither uses the prior.
        distance : {"manhattan", "hamming"}, default "manhattan"
            For minimum discrepancy.
        starts : int, optional
            Starts of EM, since real likelihoods have several maxima. By default 8, and 16 more
            if those disagree. Poor starts are dropped early.
        tolerance : float, default 1e-5
            EM stops after three cycles in a row that each gain less log-likelihood than this.
        max_iterations : int, default 10,000
            E-steps per start.
        n_jobs : int, default all cores
        progress : bool, optional
            By default bars show in a terminal or notebook.
        """
        require_choice("method", method, ("em", "md"))
        require_choice("distance", distance, DISTANCES)
        require_count(starts=starts, max_iterations=max_iterations)
        if method == "md" and (self.monotone or not self.has_levels):
            raise InputError("Minimum discrepancy is for a PoLIM with `monotone=False`; use EM.")
        model, coded = self.bind(responses)
        estimator = Estimator(method, distance, starts, tolerance, max_iterations)
        seed = fixed_seed(seed)
        rng = np.random.default_rng(seed)
        ends = estimator.run(model.spec, coded.patterns, rng, n_jobs=n_jobs, progress=progress)
        logliks = np.array([end.loglik for end in ends])
        return _checked(self.estimate_type(model, coded, seed, estimator, ends[0], logliks))

    def sample(
        self,
        responses: Any,
        *,
        seed: Seed = None,
        sampler: str = "auto",
        chains: int = 4,
        draws: int | None = None,
        tune: int | None = None,
        sweeps: int | None = None,
        effort: float = 1.0,
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> P:
        """Draw from the posterior until the chains have converged, or a cap is reached.

        Chains start dispersed around the good EM solutions. The run ends when R-hat is at most
        1.01 and bulk ESS at least 400 for every item probability, prevalence and class above 1%.
        Otherwise a `FitWarning` says what is at fault. Ctrl-C keeps the draws made so far.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
        seed : int, optional
            The same seed gives the same draws, on any number of cores.
        sampler : {"auto", "gibbs", "nuts"}, default "auto"
            "auto" is the Gibbs sampler, which serves every built-in model and is much faster.
        chains : int, default 4
        draws : int, optional
            Store exactly this many draws per chain, converged or not. By default 1,000 or more.
        tune : int, optional
            Draws to discard first. By default the Gibbs sampler finds its own length of warm-up,
            and NUTS takes 1,000.
        sweeps : int, optional
            Gibbs sweeps per stored draw. By default as many as the warm-up suggests.
        effort : float, default 1
            Multiplies the cap on the length of the run.
        n_jobs : int, default all cores
        progress : bool, optional
            By default bars show in a terminal or notebook.
        """
        from polybayes.inference.run import Run, sample

        require_choice("sampler", sampler, ("auto", "gibbs", "nuts"))
        require_count(chains=chains, draws=draws, sweeps=sweeps)
        require_count(0, tune=tune)
        if not 0 < effort < np.inf:
            raise BadArgument("effort", f"must be a positive number, not {effort}.")
        model, coded = self.bind(responses)
        seed = fixed_seed(seed)
        run = Run(chains, draws, tune, sweeps, effort, n_jobs, progress)
        idata, convergence = sample(model.spec, coded, sampler, run, np.random.default_rng(seed))
        return _checked(self.posterior_type(model, coded, seed, idata, convergence))

    def to_pymc(
        self, responses: Any, *, class_probs: Any = None, item_probs: Any = None
    ) -> "pm.Model":
        """The PyMC model, with the classes summed out.

        Inside a ``with pm.Model():`` block it is added to that model. The observed variable is
        ``responses``. Its data container ``answers`` holds each category's rank from 0, and -1
        for a missing answer.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
        class_probs : tensor or function, optional
            Your own vector by class, in the order of ``model.spec.classes``; or a function
            without arguments that makes it.
        item_probs : tensor, dict or function, optional
            Your own probabilities: a dict of one groups x categories table per item, an array of
            items x groups x categories, or a vector in the order of ``model.spec.cells``.
        """
        from polybayes.backend.graph import build

        model, coded = self.bind(responses)
        return build(model.spec, coded, class_probs, item_probs)

    def posterior(self, idata: "xr.DataTree", responses: Any) -> P:
        """Take draws from a model made by `to_pymc` back as a posterior, oriented and checked."""
        from polybayes.inference.draws import adopt

        model, coded = self.bind(responses)
        return _checked(self.posterior_type(model, coded, None, adopt(model.spec, coded, idata)))

    def simulate(
        self,
        n_respondents: int,
        *,
        class_probs: Any = None,
        item_probs: Any = None,
        seed: Seed = None,
    ) -> Simulation:
        """Simulate respondents, drawing from the prior whatever is not given.

        Parameters
        ----------
        n_respondents : int
        class_probs : array, optional
            By class, in the order of ``model.spec.classes``.
        item_probs : dict or array, optional
            One groups x categories table per item, or a vector in the order of
            ``model.spec.cells``.
        seed : int, optional

        Returns
        -------
        Simulation
            Responses that any analysis takes, with the truth behind them.
        """
        return simulate_from_model(self.spec, n_respondents, class_probs, item_probs, seed)

    def prior_predictive_checks(
        self, responses: Any, *, replications: int = 400, prob: float = 0.95, seed: Seed = None
    ) -> PredictiveChecks:
        """Compare the responses with data simulated from the prior."""
        model, coded = self.bind(responses)
        rng = np.random.default_rng(seed)
        draws = (prior_probabilities(model.spec, rng) for _ in range(replications))
        return predictive_checks(model.spec, coded, draws, prob, rng, "prior")


def _checked[R: Result](result: R) -> R:
    unfinished = [] if result.converged else [result.convergence]
    for sentence in unfinished + result.cautions(grave=True):
        warnings.warn(sentence, FitWarning, stacklevel=3)
    return result
