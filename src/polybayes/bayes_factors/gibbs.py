"""The paper's Gibbs samplers for the fit of a hypothesis (Eq. 26 to 30, Appendices A to C).

The fit is a product over stages. Stage s samples score groups 0..s under their constraints, and
measures the chance that group s + 1 keeps the order. Four additions make that work on any data:

- The next group is drawn inside its constraints and weighted, in place of counting hits.
- Each stage's last group is tilted towards where the later groups will need it. The tilts cancel
  in the product, and no factor is a rare event any longer.
- Neighbouring stages swap states by a Metropolis step. Where the data contradict the order, the
  groups are pressed together, and Gibbs steps alone would hardly move them. The cumulative form
  needs more than that, and also shifts all groups at once.
- All but a stage's last two groups take over-relaxed steps: a value is mirrored in its interval,
  subject to Metropolis' rule. That carries a change along many groups faster than fresh draws do.

A state holds the ordered ratios on the scale of `Ratios`, (group, step), between a row of minus
infinity and rows of plus infinity. Row g + 1 is score group g.
"""

import math

import numpy as np
from scipy.special import betaln, zeta

from polybayes.arrays import Floats
from polybayes.bayes_factors.hypotheses import Hypothesis, Ratios, step_counts
from polybayes.bayes_factors.tilting import net_tilt, towards_order
from polybayes.bayes_factors.truncated_beta import (
    draw,
    enclose,
    log_density,
    log_height,
    mass,
    propose,
    softplus,
)
from polybayes.compiled import inlined, kernel

# For a single step, a stage sweeps only its last groups and swaps renew the others, which makes
# the cost linear in the number of groups.
WINDOW = 10


class GibbsSampler:
    """Estimates the fit of a cumulative or adjacent hypothesis, or of a single step."""

    def __init__(self, hypothesis: Hypothesis) -> None:
        ratios = Ratios.of(hypothesis)
        tilt = towards_order(ratios)
        none = np.zeros((1, hypothesis.n_steps))
        self._sign = -1.0 if hypothesis.form == "cumulative" else 1.0
        self._tilt = np.vstack([none, tilt])
        ahead = np.vstack([tilt, none])
        if self._sign > 0:
            xi = step_counts(np.array(hypothesis.shapes, float), "cumulative")
            b, a = xi[::-1].transpose(1, 2, 0)
            self._inner = self._densities(np.array([a, b]))
            self._last = self._densities(np.array([a - ahead, b + ahead]))
        else:
            self._inner = self._densities(ratios.shapes)
            self._last = self._densities(ratios.tilted(-ahead))
        tilted = ratios.tilted(net_tilt(tilt))
        self._new = self._densities(tilted)
        self._new[..., 0] -= self._tilt  # a new ratio meets its own constraint by truncation
        variances = zeta(2, tilted[0]) - zeta(2, tilted.sum(axis=0))  # of ln(phi)
        self._stride = np.ascontiguousarray(2.4 / np.sqrt((1 / variances).cumsum(axis=0)))
        self._ln_beta = betaln(*ratios.shapes).sum(axis=1)

    def _densities(self, shapes: Floats) -> Floats:
        a, b = shapes
        return np.ascontiguousarray(np.stack([a, -a - b if self._sign > 0 else b - 1], axis=-1))

    def sample(self, chains: int, draws: int, sweeps: int, rng: np.random.Generator) -> Floats:
        """Log weights (chain, draw, stage), each the mean of ``sweeps`` iterations.

        The product over stages of the mean weight estimates the fit.
        """
        n_score_groups, steps = self._tilt.shape
        warm_up = draws * sweeps // 10 + 2 * n_score_groups
        totals = np.full((chains, draws, n_score_groups), -np.inf)
        for chain in totals:
            states = np.full((n_score_groups, n_score_groups + 1, steps), np.inf)
            states[:, 0] = -np.inf
            tables = self._inner, self._last, self._new, self._tilt, self._stride
            _run(states, *tables, self._sign, warm_up, sweeps, chain, rng)
        return totals - math.log(sweeps) - self._ln_beta


@kernel
def _run(
    states: Floats,
    inner: Floats,
    last: Floats,
    new: Floats,
    tilt: Floats,
    stride: Floats,
    sign: float,
    warm_up: int,
    sweeps: int,
    totals: Floats,
    rng: np.random.Generator,
) -> None:
    """Run one chain of every stage, adding the weights into ``totals``."""
    n_score_groups, steps = tilt.shape
    window = WINDOW if steps == 1 else n_score_groups
    scratch = np.zeros(steps)
    # holder[g] is the state with g score groups; a swap exchanges two entries.
    holder = np.arange(n_score_groups)
    for iteration in range(-warm_up - 1, len(totals) * sweeps):
        for g in range(n_score_groups):
            shorter = holder[g]
            weight = _weigh(states, shorter, g, new, tilt, sign, True, rng)
            if iteration >= 0:
                row = iteration // sweeps
                totals[row, g] = np.logaddexp(totals[row, g], weight)
            if g + 1 < n_score_groups:
                longer = holder[g + 1]
                if iteration < -warm_up:  # start each stage from the one before
                    for r in range(1, g + 2):
                        for j in range(steps):
                            states[longer, r, j] = states[shorter, r, j]
                else:
                    current = _weigh(states, longer, g, new, tilt, sign, False, rng)
                    if current - weight < rng.standard_exponential():
                        shorter, longer = longer, shorter
                        holder[g], holder[g + 1] = shorter, longer
                for r in range(max(g + 1 - window, 0), g + 1):
                    densities = last if r == g else inner
                    _update(states, longer, r, densities, sign, r < g - 1, scratch, rng)
                if sign < 0:
                    _shift(states, longer, g, inner, last, stride, rng)
            for j in range(steps):
                states[shorter, g + 1, j] = math.inf


@inlined
def _weigh(
    states: Floats,
    state: int,
    g: int,
    new: Floats,
    tilt: Floats,
    sign: float,
    fresh: bool,
    rng: np.random.Generator,
) -> float:
    """The log importance weight of group g given the group below, drawing it first if fresh."""
    weight, offset = 0.0, 0.0
    for j in range(tilt.shape[1]):
        density = new[g, j, 0], new[g, j, 1], sign
        lower, upper = states[state, g, j] - offset, math.inf if sign > 0 else 0.0
        envelope = enclose(density, lower, upper)
        if fresh:
            x = min(max(propose(envelope, rng.random()), lower), upper)
            states[state, g + 1, j] = x + offset
        else:
            x = states[state, g + 1, j] - offset
        weight += log_density(density, x)[0] - log_height(envelope, x)
        weight += envelope[1] + math.log(mass(envelope))
        if g > 0:
            weight += tilt[g, j] * lower
        if j + 1 < tilt.shape[1]:
            # Eq. 37 with its sign corrected, or Eq. 43, as a shift of the next lower bound.
            offset = -softplus(x) if sign > 0 else offset + x
    return weight


@inlined
def _update(
    states: Floats,
    state: int,
    g: int,
    densities: Floats,
    sign: float,
    mirror: bool,
    scratch: Floats,
    rng: np.random.Generator,
) -> None:
    """Move each step of group g between the bounds that its neighbours set (Eq. 45, 50 to 52).

    A cumulative step moves ln(phi_j), and all later ratios with it (Eq. 43, 44). An adjacent step
    moves psi_j alone. That shifts logit(xi_j) by as much, and xi_j is the Beta variable.
    """
    steps, offset = densities.shape[1], 0.0
    if sign > 0:
        for j in range(steps - 1, 0, -1):
            scratch[j - 1] = softplus(scratch[j] - states[state, g + 1, j])
    for j in range(steps):
        x = states[state, g + 1, j] - offset - scratch[j]
        carried = j + 1 if sign > 0 else steps
        lower, upper = -math.inf, math.inf if sign > 0 else 0.0
        for k in range(j, carried):
            lower = max(lower, x + states[state, g, k] - states[state, g + 1, k])
            upper = min(upper, x + states[state, g + 2, k] - states[state, g + 1, k])
        density = densities[g, j, 0], densities[g, j, 1], sign
        moved = x
        if mirror and upper - lower < math.inf:
            loss = log_density(density, x)[0] - log_density(density, lower + upper - x)[0]
            if loss < rng.standard_exponential():
                moved = lower + upper - x
        elif lower < upper:
            moved = draw(density, lower, upper, rng)
        for k in range(j, carried):
            states[state, g + 1, k] += moved - x
        if j + 1 < steps:
            offset = -softplus(states[state, g + 1, j] - offset) if sign > 0 else offset + moved


@inlined
def _shift(
    states: Floats,
    state: int,
    g: int,
    inner: Floats,
    last: Floats,
    stride: Floats,
    rng: np.random.Generator,
) -> None:
    """A Metropolis step that multiplies phi_j by one factor in groups 0..g, and keeps all gaps."""
    steps = stride.shape[1]
    for j in range(steps):
        move, loss = stride[g, j] * rng.standard_normal(), 0.0
        for r in range(g + 1):
            x = states[state, r + 1, j] - (states[state, r + 1, j - 1] if j else 0.0)
            if x + move >= 0:
                loss = math.inf
                break
            densities = last if r == g else inner
            density = densities[r, j, 0], densities[r, j, 1], -1.0
            loss += log_density(density, x)[0] - log_density(density, x + move)[0]
        if loss < rng.standard_exponential():
            for r in range(1, g + 2):
                for k in range(j, steps):
                    states[state, r, k] += move
