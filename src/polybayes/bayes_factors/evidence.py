"""From a hypothesis to its Bayes factor (Eq. 17), with an error that can be trusted."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp

from polybayes.arrays import Floats
from polybayes.bayes_factors.exact import exact_fit, has_exact_fit
from polybayes.bayes_factors.gibbs import GibbsSampler
from polybayes.bayes_factors.hypotheses import Hypothesis, Ratios
from polybayes.bayes_factors.settings import Settings
from polybayes.bayes_factors.tilting import ln_chernoff_bound, towards_order
from polybayes.bayes_factors.violations import ViolationSampler, is_likely

# A bound that rests on unfinished sampling keeps this many Monte Carlo errors in hand.
MARGIN = 4


@dataclass(frozen=True)
class Evidence:
    """A log Bayes factor and how it was found. The mean of ``trace`` is the sampler's estimate."""

    ln_bf: float
    mcse: float
    method: str
    r_hat: float = math.nan
    ess: float = math.nan
    iterations: int = 0
    trace: Floats | None = None


def evaluate(hypothesis: Hypothesis, settings: Settings, rng: np.random.Generator) -> Evidence:
    """Weigh a hypothesis against its complement, by the method that the settings ask for."""
    if hypothesis.n_score_groups < 2 or hypothesis.n_steps < 1:
        return Evidence(0.0, 0.0, "untestable")
    if settings.method != "gibbs" and has_exact_fit(hypothesis):
        return Evidence(_exact_ln_bf(hypothesis), 0.0, "exact")
    fit = FitSampler(hypothesis, rng)
    most = max(settings.max_iterations // settings.draws, 1)
    sweeps = min(fit.first_sweeps, most)
    while True:
        prior = _prior_log_odds(hypothesis, settings, sweeps)
        trace = fit.log_odds(settings.chains, settings.draws, sweeps, rng) - prior
        evidence = _diagnose(trace, fit.method, trace.size * sweeps)
        shortfall = max(
            (evidence.mcse / settings.tolerance(evidence.ln_bf)) ** 2,
            settings.least_ess / evidence.ess,
        )
        if shortfall <= 1 and evidence.r_hat <= settings.most_r_hat:
            return evidence
        if sweeps == most:
            return _give_up(hypothesis, evidence, prior)
        # A fresh, longer run has a longer warm-up too, and owes nothing to the run that failed.
        growth = 1.2 * shortfall if shortfall < 13 else 16
        sweeps = min(sweeps * 2 ** max(math.ceil(math.log2(growth)), 1), most)


class FitSampler:
    """Samples whichever of the fit and its complement is the smaller, and so the one to measure."""

    def __init__(self, hypothesis: Hypothesis, rng: np.random.Generator) -> None:
        self._samplers: list[GibbsSampler] | list[ViolationSampler]
        if is_likely(hypothesis, rng):
            self.method, self.first_sweeps = "importance", 4
            self._samplers = [ViolationSampler(hypothesis)]
        else:
            # The steps' continuation ratios are independent, so their fits multiply.
            parts = hypothesis.steps() if hypothesis.form == "continuation" else [hypothesis]
            self._samplers = [GibbsSampler(part) for part in parts]
            self.method, self.first_sweeps = "gibbs", _first_sweeps(parts[0])

    def log_odds(self, chains: int, draws: int, sweeps: int, rng: np.random.Generator) -> Floats:
        """A trace (chain, draw) whose mean estimates ln(fit / (1 - fit))."""
        weights = [sampler.sample(chains, draws, sweeps, rng) for sampler in self._samplers]
        trace = _linearised_log_odds(np.concatenate(weights, axis=-1))
        return -trace if self.method == "importance" else trace


def _first_sweeps(hypothesis: Hypothesis) -> int:
    """Larger tables mix more slowly. Powers of two let tests reuse their complexity."""
    return 2 ** int(math.log2(max(hypothesis.n_steps * hypothesis.n_score_groups / 20, 1)))


def _linearised_log_odds(log_weights: Floats) -> Floats:
    """The log odds of a product of mean weights, plus each draw's first-order effect on it.

    The Monte Carlo error of this trace's mean is the delta-method error of the estimate, with all
    correlation between draws and between stages.
    """
    chains, draws, _ = log_weights.shape
    ln_means = logsumexp(log_weights, axis=(0, 1)) - math.log(chains * draws)
    ln_product = min(ln_means.sum(), -0.01)  # sampled only when it is near or below one half
    effects = np.expm1(log_weights - ln_means).sum(axis=-1)
    return _log_odds(ln_product) - effects / math.expm1(ln_product)


def _log_odds(ln_probability: float) -> float:
    return ln_probability - math.log(-math.expm1(ln_probability))


def _prior_log_odds(hypothesis: Hypothesis, settings: Settings, sweeps: int) -> float | Floats:
    ln_complexity = hypothesis.ln_complexity()
    if ln_complexity is not None:
        return _log_odds(ln_complexity)
    rows, columns = sorted(
        [hypothesis.n_steps + 1, hypothesis.n_score_groups]
    )  # transposition is free
    return _sampled_complexity(
        rows, columns, settings.chains, settings.draws, sweeps, settings.seed
    )


@lru_cache(maxsize=64)
def _sampled_complexity(
    rows: int, columns: int, chains: int, draws: int, sweeps: int, seed: int
) -> Floats:
    """The adjacent form's complexity is the fit of an empty table (section 3.3).

    Its random stream comes from the arguments, so it is the same whichever test asks first.
    """
    sampler = GibbsSampler(Hypothesis.of("adjacent", np.ones((rows, columns), np.int64)))
    rng = np.random.default_rng([seed, rows, columns, sweeps])
    return _linearised_log_odds(sampler.sample(chains, draws, sweeps, rng))


def _diagnose(trace: Floats, method: str, iterations: int) -> Evidence:
    from arviz_stats.base import array_stats

    ess = float(array_stats.ess(trace, method="mean"))
    mcse = float(array_stats.mcse(trace, method="mean"))
    r_hat = float(array_stats.rhat(trace))
    return Evidence(float(trace.mean()), mcse, method, r_hat, ess, iterations, trace)


def _exact_ln_bf(hypothesis: Hypothesis) -> float:
    ln_fit, ln_misfit = exact_fit(hypothesis)
    ln_complexity = hypothesis.ln_complexity()
    if ln_complexity is None:
        raise ValueError("This hypothesis has no exact complexity.")
    return ln_fit - ln_misfit - _log_odds(ln_complexity)


def _give_up(hypothesis: Hypothesis, evidence: Evidence, prior: float | Floats) -> Evidence:
    """Replace an estimate that missed its target by the exact value, or else by a bound.

    Short runs tend to underestimate a fit, so a bound from above does not use the sampled fit.
    """
    if has_exact_fit(hypothesis):
        return replace(evidence, ln_bf=_exact_ln_bf(hypothesis), mcse=0.0, method="exact")
    if evidence.ln_bf > 0 or (ln_ceiling := _ln_fit_ceiling(hypothesis)) >= 0:
        return replace(
            evidence, ln_bf=evidence.ln_bf - MARGIN * evidence.mcse, method="lower bound"
        )
    if isinstance(prior, np.ndarray):
        complexity = _diagnose(prior, "gibbs", 0)
        prior = complexity.ln_bf - MARGIN * complexity.mcse
    return replace(evidence, ln_bf=_log_odds(ln_ceiling) - prior, method="upper bound")


def _ln_fit_ceiling(hypothesis: Hypothesis) -> float:
    """The least of Chernoff's bound and the exact fits of weaker hypotheses."""
    ratios = Ratios.of(hypothesis)
    weaker = hypothesis.steps()
    if hypothesis.form == "adjacent":
        weaker.append(replace(hypothesis, form="continuation"))
    fits = [exact_fit(other)[0] for other in weaker if has_exact_fit(other)]
    return min([ln_chernoff_bound(ratios, towards_order(ratios)), *fits])
