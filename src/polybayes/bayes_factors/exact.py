"""Exact fits, by integrating one ordered Beta variable after another."""

import math

import numpy as np

from polybayes.arrays import Ints
from polybayes.bayes_factors.hypotheses import Hypothesis
from polybayes.compiled import kernel
from polybayes.kernels.wide import ONE, ZERO, from_log, plus, times, to_log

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


@kernel
def ordered_betas(a: Ints, b: Ints) -> tuple[float, float]:
    """ln P and ln(1 - P) for P = P(z_0 <= ... <= z_R), z_r ~ Beta(a_r, b_r) with whole shapes.

    It keeps P(z_0 <= ... <= z_r <= t) as a polynomial in t, in the Bernstein basis. Times the next
    density, basis polynomial k becomes a Beta density with a beta-binomial weight, and integrating
    that is a cumulative sum. Every term is positive, so nothing cancels. ``below`` holds the
    coefficients, and ``above`` those of the same probability with z_r > t, which gives the chance
    that the next variable is the first out of order.
    """
    # Each variable adds coefficients on both sides, so the old ones are updated where they are.
    size, start = a.sum() + b.sum() + 1, a.sum()
    below, above = np.empty((size, 2)), np.empty((size, 2))
    for i in range(size):
        below[i, 0], below[i, 1] = ONE if i == start else ZERO
        above[i, 0], above[i, 1] = ZERO
    degree, fit, misfit = 0, ONE, ZERO
    for r in range(len(a)):
        ln_weight = math.lgamma(degree + b[r]) - math.lgamma(degree + a[r] + b[r])
        weight = from_log(ln_weight + math.lgamma(a[r] + b[r]) - math.lgamma(b[r]))
        likely = to_log(fit) > -1  # past that point 1 - fit follows safely from the fit
        fit, stop, shift, rest = ZERO, start + degree + 1, a[r] - 1.0, b[r] - 1.0
        low, high = below[start:stop], above[start:stop]
        for k in range(degree + 1):
            term = times((low[k, 0], low[k, 1]), weight)
            fit = plus(fit, term)
            low[k, 0], low[k, 1] = fit
            if likely:
                misfit = plus(misfit, times((high[k, 0], high[k, 1]), weight))
                high[k, 0], high[k, 1] = term
            if k < degree:
                growth = (k + 1 + shift) * (degree - k) / ((k + 1) * (degree - k + rest))
                weight = times(weight, (growth, 0.0))
        for i in range(stop, stop + b[r] - 1):
            below[i, 0], below[i, 1] = fit
        start, degree = start - a[r], degree + a[r] + b[r] - 1
        if to_log(fit) > -1:
            remaining = ZERO
            for i in range(stop - 1, start - 1, -1):
                term = above[i, 0], above[i, 1]
                above[i, 0], above[i, 1] = remaining
                remaining = plus(remaining, term)
    ln_fit, ln_misfit = to_log(fit), to_log(misfit)
    if ln_fit > -1:
        return math.log1p(-math.exp(ln_misfit)), ln_misfit
    return ln_fit, math.log1p(-math.exp(ln_fit))
