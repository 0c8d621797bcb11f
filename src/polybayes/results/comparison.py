"""Several fits of the same responses, side by side."""

from collections.abc import Mapping

import pandas as pd

from polybayes.errors import InputError, listing
from polybayes.results.estimate import Estimate
from polybayes.results.loo import Loo, compare_loo
from polybayes.results.posterior import Posterior
from polybayes.results.result import Result


def compare(fits: Mapping[str, Result]) -> pd.DataFrame:
    """Rank fits of the same responses, best first.

    Posteriors are ranked by PSIS-LOO, in ArviZ's columns with stacking weights. Estimates are
    ranked by BIC, beside the log-likelihood and AIC.

    Parameters
    ----------
    fits : dict
        Two or more posteriors, or two or more estimates, by name.

    Returns
    -------
    DataFrame
        By name. Estimates have ``loglik``, ``n_parameters``, ``aic`` and ``bic``, and the distances
        from the best, ``aic_diff`` and ``bic_diff``. Posteriors have ``rank``; ``elpd`` with its
        ``se``; ``elpd_diff`` from the best, with its error ``dse`` and the chance ``p_worse``; the
        effective parameters ``p``; the stacking ``weight``; and any doubts, in ``diag_diff`` and
        ``diag_elpd``.

    See Also
    --------
    likelihood_ratio_test : A test of nested GPDMs.

    References
    ----------
    Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using
    leave-one-out cross-validation and WAIC. *Statistics and Computing, 27*, 1413-1432.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)  # with additive items
    >>> fits = {f: pb.GPDM(q_matrix, f).fit(responses, starts=1, seed=1) for f in ["dina", "acdm"]}
    >>> pb.compare(fits).index.tolist()
    ['acdm', 'dina']
    """
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError("compare takes a dict of at least two fits, by name.")
    estimates = {name: fit for name, fit in fits.items() if isinstance(fit, Estimate)}
    posteriors = {name: fit for name, fit in fits.items() if isinstance(fit, Posterior)}
    if len(fits) not in (len(estimates), len(posteriors)):
        raise InputError("The fits must be all posteriors or all estimates of a GPDM or PoLIM.")
    first, *others = fits
    for name in others:
        require_same_data(fits[first], fits[name], f"'{first}' and '{name}'")
    if posteriors:
        by_row = any(fit.spec.population.columns for fit in posteriors.values())
        return compare_loo({n: _by_row(f) if by_row else f._loo for n, f in posteriors.items()})
    columns = ["loglik", "n_parameters", "aic", "bic"]
    rows = [[getattr(fit, column) for column in columns] for fit in estimates.values()]
    table = pd.DataFrame(rows, list(estimates), columns).sort_values("bic", kind="stable")
    if unknown := table.index[table["bic"].isna()].tolist():
        raise InputError(f"Fit {listing(unknown)} is too large for a design-based AIC or BIC.")
    return table.assign(
        aic_diff=table["aic"] - table["aic"].min(), bic_diff=table["bic"] - table["bic"].min()
    )


def _by_row(posterior: Posterior) -> Loo:
    """Models that use different backgrounds have different patterns, but the same rows."""
    loo, pattern = posterior._loo, posterior._fit.patterns.inverse
    by_row = posterior.responses.weights, loo.elpd_i[pattern], loo.pareto_k[pattern]
    return Loo(*by_row, loo.p, loo.n_draws)


def require_same_data(one: Result, other: Result, names: str = "The two fits") -> None:
    """Refuse fits whose likelihoods are not of the same answers."""
    if one.fingerprint != other.fingerprint:
        raise InputError(
            f"{names} were fitted to different data (other respondents, row order, items, "
            "categories or sampling design), so they cannot be compared."
        )
