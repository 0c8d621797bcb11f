"""Exact fits, by integrating one ordered Beta variable after another."""

import math

import numpy as np
from scipy.special import gammaln

from polybayes.arrays import Floats, Ints
from polybayes.bayes_factors.hypotheses import Hypothesis
from polybayes.compiled import inlined, kernel

# Time and memory are linear in the number of respondents.
MOST_RESPONDENTS = 20_000_000


def has_exact_fit(hypothesis: Hypothesis) -> bool:
    """Whether `exact_fit` applies."""
    return _independent_chains(hypothesis) is not None


def exact_fit(hypothesis: Hypothesis) -> tuple[float, float]:
    """Return ln(fit) and ln(1 - fit), each accurate however close the fit is to 0 or 1."""
    chains = _independent_chains(hypothesis)
    if chains is None:
        raise ValueError("This hypothesis has no exact fit.")
    ln_fit, ln_misfit = 0.0, -math.inf
    for failures, successes in chains:
        holds, fails = ordered_betas(np.array(successes), np.array(failures))
        ln_misfit = float(np.logaddexp(ln_misfit, ln_fit + fails))
        ln_fit += holds
    return ln_fit, ln_misfit


def _independent_chains(hypothesis: Hypothesis) -> list[tuple[tuple[int, ...], ...]] | None:
    if sum(map(sum, hypothesis.shapes)) > MOST_RESPONDENTS:
        return None
    if hypothesis.n_steps == 1:
        return [hypothesis.shapes]
    if hypothesis.form == "continuation":
        return [step.shapes for step in hypothesis.steps()]
    if hypothesis.form == "adjacent" and hypothesis.n_score_groups == 2:
        return [tuple(zip(*hypothesis.shapes, strict=True))]  # odds ratios survive transposition
    return None


def ordered_betas(a: Ints, b: Ints) -> tuple[float, float]:
    """ln P and ln(1 - P) for P = P(z_0 <= ... <= z_R), z_r ~ Beta(a_r, b_r) with whole shapes."""
    ln_factorial = gammaln(np.arange(1.0, a.sum() + b.sum() + 2))
    return _integrate(a, b, ln_factorial)


@inlined
def _log_add(x: float, y: float) -> float:
    high, low = max(x, y), min(x, y)
    return high + math.log1p(math.exp(low - high)) if low - high > -37 else high


@kernel
def _integrate(a: Ints, b: Ints, ln_factorial: Floats) -> tuple[float, float]:
    """Keep P(z_0 <= ... <= z_r <= t) as a polynomial in t, in the Bernstein basis.

    Times the next density, basis polynomial k becomes a Beta density with a beta-binomial
    weight, and integrating that is a cumulative sum. Every term is positive, so all of it runs
    in logarithms. ``below`` holds the coefficients, and ``above`` those of the same probability
    with z_r > t, which gives the chance that the next variable is the first out of order.
    """
    size = len(ln_factorial)
    below, above, terms = np.zeros(size), np.zeros(size), np.zeros(size)
    above[0] = -math.inf
    degree, ln_fit, ln_misfit = 0, 0.0, -math.inf
    for r in range(len(a)):
        shift, rest = a[r] - 1, b[r] - 1
        raised = degree + shift + rest + 1
        scale = ln_factorial[degree] - ln_factorial[raised] + ln_factorial[shift + rest + 1]
        scale -= ln_factorial[shift] + ln_factorial[rest]
        likely = ln_fit > -1  # past that point 1 - fit follows safely from the fit
        for k in range(degree + 1):
            weight = scale + ln_factorial[k + shift] - ln_factorial[k]
            weight += ln_factorial[degree - k + rest] - ln_factorial[degree - k]
            terms[k] = below[k] + weight
            if likely:
                ln_misfit = _log_add(ln_misfit, above[k] + weight)
        ln_fit = -math.inf
        for i in range(raised + 1):
            if shift < i <= shift + degree + 1:
                ln_fit = _log_add(ln_fit, terms[i - shift - 1])
            below[i] = ln_fit
        if ln_fit > -1:
            remaining = -math.inf
            for i in range(raised, -1, -1):
                if shift <= i <= shift + degree:
                    remaining = _log_add(remaining, terms[i - shift])
                above[i] = remaining
        degree = raised
    if ln_fit > -1:
        return math.log1p(-math.exp(ln_misfit)), ln_misfit
    return ln_fit, math.log1p(-math.exp(ln_fit))
