"""The likelihood-ratio test of one GPDM against a more general one."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

from polybayes.arrays import Floats, Seed
from polybayes.display import Described
from polybayes.errors import FitWarning, InputError, require_choice, require_count
from polybayes.gpdm.nesting import carry_over, item_positions, why_not_nested
from polybayes.gpdm.results import GPDMEstimate
from polybayes.inference.ascent import SAME_VALUE
from polybayes.inputs.responses import Patterns
from polybayes.latent.strata import is_pooled
from polybayes.parallel import replicate
from polybayes.results.comparison import require_same_data
from polybayes.results.predictive import replicated_patterns
from polybayes.seeds import fixed_seed


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatioTest(Described):
    """The outcome of `likelihood_ratio_test`.

    Attributes
    ----------
    statistic : float
        Twice the gain in log-likelihood.
    df : int
        The difference in free parameters.
    p_value : float
        The chance of so large a statistic if the reduced model holds.
    method : {"chi-square", "bootstrap"}
        Where the p-value comes from.
    replicates : ndarray
        The bootstrap's statistics, if any.
    seed : int or None
        The seed that repeats the bootstrap.
    """

    statistic: float
    df: int
    p_value: float
    method: str
    replicates: Floats
    seed: int | None

    def description(self) -> dict[str, str]:
        """The test, line by line."""
        how = "from the chi-square distribution"
        if self.method == "bootstrap":
            reached = (self.replicates >= self.statistic - SAME_VALUE).sum()
            how = f"as {reached} of {len(self.replicates)} bootstrap statistics are as large"
        outcome = "rejected" if self.p_value <= 0.05 else "not rejected"
        return {
            "Likelihood ratio": f"{self.statistic:.2f}, for {self.df:,} more parameters",
            "p-value": f"{self.p_value:.3g}, {how}",
            "Reduced model": f"{outcome} at the 5% level",
        }


def likelihood_ratio_test(
    reduced: GPDMEstimate,
    general: GPDMEstimate,
    *,
    method: str = "auto",
    replications: int = 200,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> LikelihoodRatioTest:
    """Test a GPDM against one that has it as a special case.

    Parameters
    ----------
    reduced : GPDMEstimate
        The fit of the special case.
    general : GPDMEstimate
        The fit of the general model, to the same responses. Models that are not nested are refused.
    method : {"auto", "chi-square", "bootstrap"}, default "auto"
        "auto" takes the bootstrap where the chi-square distribution does not apply: under
        monotonicity or a hierarchy, or if the general model tells more profiles apart.
    replications : int, default 200
        Data sets simulated from the reduced fit, with the real data's missing answers. The
        p-value is (1 + those with as large a statistic) / (1 + replications).
    seed : int, optional
        Repeats the bootstrap.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        Whether to show progress. By default it shows in a terminal or notebook.

    Returns
    -------
    LikelihoodRatioTest
        With the ``statistic``, its ``df`` and the ``p_value``.

    See Also
    --------
    compare : For models that are not nested, and for posteriors.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)  # additive items, so not DINA
    >>> dina = pb.GPDM(q_matrix, "dina").fit(responses, starts=1, seed=1)
    >>> saturated = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
    >>> test = pb.likelihood_ratio_test(dina, saturated)
    >>> test.df, test.p_value < 0.001
    (80, True)
    """
    from scipy.special import chdtrc

    require_choice("method", method, ("auto", "chi-square", "bootstrap"))
    require_count(19, replications=replications)  # with fewer, no p-value reaches 0.05
    _require_nested(reduced, general)
    general.responses.require_unweighted("The likelihood-ratio test")
    if general.spec.population.columns and (
        method == "bootstrap"
        or is_pooled(general.spec, general._fit.patterns)
        or (method == "auto" and not _is_regular(reduced, general))
    ):
        raise InputError(
            "With groups or covariates, the likelihood-ratio test has only the chi-square "
            "distribution, which needs no restriction and no pooled small group; use compare."
        )
    df = general.n_parameters - reduced.n_parameters
    if method == "auto":
        method = "chi-square" if _is_regular(reduced, general) else "bootstrap"
    if method == "chi-square" and df < 1:
        raise InputError("The models have equally many parameters, so only the bootstrap applies.")
    if general.loglik < reduced.loglik - SAME_VALUE:
        warnings.warn(
            "The general model fits worse than its special case, so it has not reached its "
            "maximum and the test cannot reject; fit it again with more starts.",
            FitWarning,
            stacklevel=2,
        )
    statistic = max(2 * (general.loglik - reduced.loglik), 0.0)
    if method == "chi-square":
        p_value = float(chdtrc(df, statistic))
        return LikelihoodRatioTest(statistic, df, p_value, method, np.empty(0), None)
    seed = fixed_seed(seed)
    runs = replicate(
        partial(_replicate, reduced, general),
        range(replications),
        seed=seed,
        n_jobs=n_jobs,
        prefer="threads",
        label="Bootstrap",
        progress=progress,
    )
    replicates = np.array(list(runs.results.values()))
    p_value = float((1 + (replicates >= statistic - SAME_VALUE).sum()) / (1 + len(replicates)))
    return LikelihoodRatioTest(statistic, df, p_value, method, replicates, seed)


def _require_nested(reduced: GPDMEstimate, general: GPDMEstimate) -> None:
    if not (isinstance(reduced, GPDMEstimate) and isinstance(general, GPDMEstimate)):
        raise InputError(
            "The likelihood-ratio test takes two results of GPDM.fit; for posteriors use compare."
        )
    require_same_data(reduced, general)
    reason = why_not_nested(reduced.model, general.model)
    if why_not_nested(general.model, reduced.model) is None:
        raise InputError(
            "The first model is the more general one; give the reduced model first."
            if reason
            else "The two fits are of the same model, so there is nothing to test."
        )
    if reason:
        raise InputError(f"The models are not nested, as {reason}; use compare instead.")


def _is_regular(*fits: GPDMEstimate) -> bool:
    restricted = any(fit.model.monotone or fit.model.hierarchy for fit in fits)
    return not restricted and len({len(fit.spec.equivalent[0]) for fit in fits}) == 1


def _replicate(
    reduced: GPDMEstimate, general: GPDMEstimate, _: int, rng: np.random.Generator
) -> float:
    """One statistic. The general model gets the search that it had on the real data."""
    patterns = replicated_patterns(reduced._fit, rng)
    warm = reduced.class_probs, reduced.item_probs
    null = reduced._fit.estimator.run(reduced.spec, patterns, rng, warm=warm)[0]

    order = item_positions(reduced.model, general.model)
    patterns = Patterns(patterns.ranks[:, order], *patterns[1:])
    best = general._fit.estimator.run(general.spec, patterns, rng, n_jobs=1)[0].loglik
    if best < null.loglik:
        warm = carry_over(reduced.model, null.class_probs, null.item_probs, general.model)
        best = general._fit.estimator.run(general.spec, patterns, rng, warm=warm)[0].loglik
    return max(2 * (best - null.loglik), 0.0)
