"""What `GPDM` and `PoLIM` have in common: fit, sample, simulate and the way to PyMC."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from polybayes.arrays import Floats, Seed
from polybayes.display import Described
from polybayes.errors import BadArgument, FitWarning, InputError, require_choice, require_count
from polybayes.inference.ascent import RIVAL
from polybayes.inference.discrepancy import DISTANCES
from polybayes.inference.run import Run
from polybayes.inputs.codes import Categories
from polybayes.inputs.names import by_item
from polybayes.inputs.responses import Responses
from polybayes.latent.specification import Specification
from polybayes.latent.strata import patterns_for
from polybayes.population.base import Population
from polybayes.population.free import Free
from polybayes.priors.prior import Prior
from polybayes.results.estimate import Estimate
from polybayes.results.point import Estimator
from polybayes.results.posterior import Posterior
from polybayes.results.predictive import PredictiveChecks, predictive_checks
from polybayes.results.result import Result
from polybayes.results.samples.posterior import design_based, require_adjustable
from polybayes.results.simulation import Simulation, prior_probabilities, simulate_from_model
from polybayes.seeds import fixed_seed
from polybayes.space.space import Space

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class Model[E: Estimate, P: Posterior](Described, ABC):
    """A restricted latent class model, before it has seen any responses."""

    estimate_type: type[E]
    posterior_type: type[P]
    has_levels = False  # whether each class gives each item a level to measure distances from
    default_prior = Prior()

    def __init__(
        self,
        monotone: bool,
        population: Population | None,
        prior: Prior | None,
        categories: Categories,
    ) -> None:
        if not isinstance(population, Population | None):
            raise InputError(f"`population` must be such as pb.HigherOrder(), not {population!r}.")
        if not isinstance(prior, Prior | None):
            raise InputError(f"`prior` must be a polybayes.Prior, not a {type(prior).__name__}.")
        self.monotone, self.categories = bool(monotone), categories
        self.population, self.prior = population or Free(), prior or self.default_prior
        self.population.check(not self.has_levels, self.prior)
        if self.has_levels and self.prior.centred:
            raise InputError("The centred priors need attributes, and so a GPDM.")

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
        """The model with these responses' item names and categories, and the coded responses.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            The answers, as in `fit`.

        Returns
        -------
        model : GPDM or PoLIM
            The model as a fit of these responses holds it.
        responses : Responses
            The answers to the model's items.
        """

    @abstractmethod
    def describe_classes(self, posteriors: Floats) -> dict[str, Any]:
        """The model's own columns of `classify`, given rows of class probabilities.

        Parameters
        ----------
        posteriors : ndarray
            Respondents x classes.

        Returns
        -------
        dict
            An array for each column, by its name.
        """

    def forewarnings(self, responses: Responses) -> list[str]:
        """The grave cautions that are known before any fitting.

        Parameters
        ----------
        responses : Responses
            The answers, as `bind` returns them.

        Returns
        -------
        list of str
            A sentence for each.
        """
        return []

    def arguments(self) -> dict[str, Any]:
        """The arguments that build this model.

        Returns
        -------
        dict
            By name, as the model's class takes them.
        """
        parts = {"population": self.population, "prior": self.prior}
        return parts | {"monotone": self.monotone, "categories": self.categories}

    def _population_lines(self, noun: str, space: Space) -> dict[str, str]:
        population = self.population.over(space, self.prior, np.arange(len(space.classes)))
        stated = {} if self.population == Free() else {"Population": repr(self.population)}
        return stated | {f"Prior of {noun}": population.describe()}

    def replace(self, **changes: Any) -> Self:
        """A model like this one, with some arguments changed.

        Parameters
        ----------
        **changes
            Any arguments of the model's class.

        Returns
        -------
        GPDM or PoLIM
            A new model. This one stays as it is.

        Examples
        --------
        >>> model = pb.GPDM([[1, 0], [0, 1], [1, 1]])
        >>> model.replace(form="dina").form, model.form
        ('dina', 'saturated')
        """
        return type(self)(**self.arguments() | changes)

    def _categories_or(self, default: tuple[Any, ...]) -> dict[str, tuple[Any, ...]]:
        stated = by_item("categories", self.categories, self.items)
        return {item: tuple(stated.get(item, default)) for item in self.items}

    def _categories_after(self, parts: dict[str, list[str]]) -> Categories:
        """The stated categories of the items that stay when some are combined."""
        stated = by_item("categories", self.categories, self.items)
        return {item: stated[item] for item in parts if item in stated} or None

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
            The answers. Use `read_responses` first for missing codes, reversed items or weights.
        seed : int, optional
            Repeats the starts. Without it, the result records the one that was drawn.
        method : {"em", "md"}, default "em"
            EM, or for an unconstrained PoLIM minimum discrepancy. Neither uses the prior.
        distance : {"manhattan", "hamming"}, default "manhattan"
            For minimum discrepancy.
        starts : int, optional
            Starts of EM, since real likelihoods have several maxima. By default 8, and up to 48
            while they disagree. Poor starts are dropped early.
        tolerance : float, default 1e-5
            EM stops after three cycles in a row that each gain less log-likelihood than this.
        max_iterations : int, default 10,000
            E-steps per start.
        n_jobs : int, default -1
            The cores to use; -1 is all of them.
        progress : bool, optional
            By default bars show in a terminal or notebook.

        Returns
        -------
        GPDMEstimate or PoLIMEstimate
            The best end of all the starts. A `FitWarning` says if it should not be trusted.

        See Also
        --------
        sample : The posterior, with the same tables.

        References
        ----------
        Varadhan, R., & Roland, C. (2008). Simple and globally convergent methods for accelerating
        the convergence of any EM algorithm. *Scandinavian Journal of Statistics, 35*, 335-353.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, seed=1)
        >>> fit.converged, fit.n_parameters
        (True, 191)
        """
        require_choice("method", method, ("em", "md"))
        require_choice("distance", distance, DISTANCES)
        require_count(starts=starts, max_iterations=max_iterations)
        if method == "md" and (self.monotone or not self.has_levels):
            raise InputError("Minimum discrepancy is for a PoLIM with `monotone=False`; use EM.")
        model, coded = self.bind(responses)
        if method == "md" and (self.population.columns or coded.design):
            raise InputError(
                "Minimum discrepancy takes no groups, covariates or sampling design; use EM."
            )
        estimator = Estimator(method, distance, starts, tolerance, max_iterations)
        seed = fixed_seed(seed)
        rng = np.random.default_rng(seed)
        patterns = patterns_for(model.spec, coded)
        ends = estimator.run(model.spec, patterns, rng, n_jobs=n_jobs, progress=progress)
        logliks = np.array([end.loglik for end in ends])
        estimate = self.estimate_type(model, coded, seed, estimator, ends[0], logliks)
        estimate._fit.ends = [end for end in ends if logliks[0] - end.loglik <= RIVAL]
        return _checked(estimate)

    def sample(
        self,
        responses: Any,
        *,
        seed: Seed = None,
        sampler: str = "auto",
        chains: int | None = None,
        draws: int | None = None,
        tune: int | None = None,
        sweeps: int | None = None,
        effort: float = 1.0,
        n_jobs: int = -1,
        progress: bool | None = None,
    ) -> P:
        """Draw from the posterior until the chains have converged, or a cap is reached.

        Chains start dispersed, around the good EM solutions where those are cheap. The run ends
        when R-hat is at most 1.01 and bulk ESS at least 400 for every item probability, prevalence
        and class above 1%. Otherwise a `FitWarning` says what is at fault, and chains that sit in
        different modes are weighed. Ctrl-C keeps the draws made so far.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            The answers, as in `fit`.
        seed : int, optional
            The same seed gives the same draws, on any number of cores.
        sampler : {"auto", "gibbs", "nuts"}, default "auto"
            "auto" is the Gibbs sampler, which serves every built-in model and is much faster.
        chains : int, optional
            By default 4, and 12 more if those sit in different modes.
        draws : int, optional
            Store exactly this many draws per chain, converged or not. By default 100 or more.
        tune : int, optional
            Draws to discard first. By default the Gibbs sampler finds its own length of warm-up,
            and NUTS takes 1,000.
        sweeps : int, optional
            Gibbs sweeps per stored draw. By default as many as the warm-up suggests.
        effort : float, default 1
            Multiplies the cap on the length of the run.
        n_jobs : int, default -1
            The cores to use; -1 is all of them.
        progress : bool, optional
            By default a long run says how long it is likely to take and how it stands, on
            standard error.

        Returns
        -------
        GPDMPosterior or PoLIMPosterior
            The draws, with their diagnostics.

        See Also
        --------
        fit : Point estimates, with the same tables.

        to_pymc : The same model, to change and to sample in PyMC.

        References
        ----------
        Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021).
        Rank-normalization, folding, and localization: An improved R-hat for assessing convergence
        of MCMC. *Bayesian Analysis, 16*, 667-718.

        Examples
        --------
        >>> states, responses = pb.simulate_polim(300, n_states=3, n_items=6, n_levels=2, seed=1)
        >>> posterior = pb.PoLIM(states).sample(responses, seed=1)
        >>> posterior.converged
        True
        >>> posterior.class_probabilities().columns.tolist()
        ['estimate', 'sd', 'lower', 'upper']
        """
        require_choice("sampler", sampler, ("auto", "gibbs", "nuts"))
        require_count(chains=chains, draws=draws, sweeps=sweeps)
        require_count(0, tune=tune)
        if not 0 < effort < np.inf:
            raise BadArgument("effort", f"must be a positive number, not {effort}.")
        model, coded = self.bind(responses)
        seed = fixed_seed(seed)
        run = Run(chains or 4, draws, tune, sweeps, effort, n_jobs, progress, chains is None)
        run.require_room(model.spec)
        known = model.forewarnings(coded)
        _warn(known)
        if coded.design:
            require_adjustable(model.spec)
        if sampler == "nuts":
            self._require_pymc_model(coded, "NUTS")
            from polybayes.backend.nuts import sample_nuts as sample_by
        else:
            from polybayes.inference.gibbs import sample_gibbs as sample_by
        idata, convergence = sample_by(model.spec, coded, run, np.random.default_rng(seed))
        if coded.design:
            idata = design_based(model.spec, coded, idata)
        return _checked(self.posterior_type(model, coded, seed, idata, convergence), known)

    def to_pymc(
        self,
        responses: Any,
        *,
        class_probs: Any = None,
        item_probs: Any = None,
        name: str | None = None,
    ) -> pm.Model:
        """The PyMC model, with the classes summed out.

        Inside a ``with pm.Model():`` block it is added to that model. The observed variable is
        ``responses``. Its data container ``answers`` holds each category's rank from 0, and -1
        for a missing answer.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            The answers, as in `fit`, without a sampling design.
        class_probs : tensor or function, optional
            Your own vector by class, in the order of ``model.spec.classes``; a matrix with such a
            row for each respondent; or a function without arguments that makes either.
        item_probs : tensor, dict or function, optional
            Your own probabilities: a dict of one groups x categories table per item, an array of
            items x groups x categories, or a vector in the order of ``model.spec.cells``.
        name : str, optional
            A prefix for the variables, as in ``girls::item_probs``, so that several calls can
            share one PyMC model. Without it, later calls are named ``part2``, ``part3`` and so on.

        Returns
        -------
        pymc.Model
            The enclosing PyMC model, or else a new one.

        See Also
        --------
        posterior : Take the draws back as a result.

        ConjugateGibbs : A fast step for ``pm.sample``.

        Examples
        --------
        >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
        >>> pymc_model = pb.PoLIM(states).to_pymc(responses)
        >>> [variable.name for variable in pymc_model.observed_RVs]
        ['responses']
        """
        from polybayes.backend.graph import build

        model, coded = self.bind(responses)
        self._require_pymc_model(coded, "The PyMC model")
        return build(model.spec, coded, class_probs, item_probs, name)

    def posterior(self, idata: xr.DataTree, responses: Any, *, name: str | None = None) -> P:
        """Take draws from a model made by `to_pymc` back as a posterior, oriented and checked.

        Parameters
        ----------
        idata : xarray.DataTree
            The draws, as ``pm.sample`` returns them.
        responses : Responses, DataFrame, path or array
            The answers that `to_pymc` was given.
        name : str, optional
            Picks one of several calls of `to_pymc`.

        Returns
        -------
        GPDMPosterior or PoLIMPosterior
            As from `sample`.
        """
        from polybayes.inference.draws import adopt

        model, coded = self.bind(responses)
        self._require_pymc_model(coded, "The PyMC model")
        return _checked(
            self.posterior_type(model, coded, None, adopt(model.spec, coded, idata, name))
        )

    def _require_pymc_model(self, responses: Responses, what: str) -> None:
        responses.require_unweighted(what)
        if self.population.columns:
            raise InputError(
                f"{what} does not take the population {self.population!r}; use the default "
                "sampler, or leave it out and give to_pymc each respondent's `class_probs`."
            )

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
            The size of the sample.
        class_probs : array, optional
            By class, in the order of ``model.spec.classes``.
        item_probs : dict or array, optional
            One groups x categories table per item, or a vector in the order of
            ``model.spec.cells``.
        seed : int, optional
            Makes the result repeatable.

        Returns
        -------
        Simulation
            Responses that any analysis takes, with the truth behind them. They are one
            population, without a background.

        Examples
        --------
        >>> model = pb.GPDM([[1, 0], [0, 1], [1, 1]], categories=[0, 1, 2])
        >>> responses = model.simulate(100, class_probs=[0.4, 0.1, 0.1, 0.4], seed=1)
        >>> responses.to_frame().shape
        (100, 3)
        """
        return simulate_from_model(self.spec.common, n_respondents, class_probs, item_probs, seed)

    def prior_predictive_checks(
        self, responses: Any, *, replications: int = 400, prob: float = 0.95, seed: Seed = None
    ) -> PredictiveChecks:
        """Compare the responses with data simulated from the prior.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            The answers, as in `fit`.
        replications : int, default 400
            The number of simulated data sets.
        prob : float, default 0.95
            The mass of the intervals.
        seed : int, optional
            Makes the result repeatable.

        Returns
        -------
        PredictiveChecks
            Category shares, total scores and item pairs, observed and simulated.
        """
        model, coded = self.bind(responses)
        rng = np.random.default_rng(seed)
        draws = (prior_probabilities(model.spec, rng) for _ in range(replications))
        return predictive_checks(model.spec, coded, draws, prob, rng, "prior")


def _checked[R: Result](result: R, known: Sequence[str] = ()) -> R:
    unfinished = [] if result.converged else [result.convergence]
    _warn([s for s in unfinished + result.cautions(grave=True) if s not in known], stacklevel=4)
    return result


def _warn(sentences: list[str], stacklevel: int = 3) -> None:
    for sentence in sentences:
        warnings.warn(sentence, FitWarning, stacklevel=stacklevel)
