"""Order hypotheses on a table of counts, and their complexity."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from polybayes.arrays import Floats, Ints

FORMS = ("cumulative", "continuation", "adjacent")


def step_counts(table: Ints, form: str) -> Ints:
    """Failures and successes of every step's ratio, shaped (step, 2, group).

    ``table`` is categories x score groups. Given Dirichlet shapes in place of counts, this
    returns the Beta shapes of Eq. 31.
    """
    at_least = np.cumsum(table[::-1], axis=0)[::-1]
    failures = at_least[0] - at_least[1:] if form == "cumulative" else table[:-1]
    successes = table[1:] if form == "adjacent" else at_least[1:]
    return np.stack([failures, successes], axis=1)


@dataclass(frozen=True)
class Hypothesis:
    """Every step's ratio rises from each score group to the next (Eq. 16).

    The groups' response probabilities are independent Dirichlet variables with the given
    ``shapes``, categories x groups. A category-level hypothesis is the case of two categories.
    """

    form: str
    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, form: str, shapes: Ints) -> Self:
        """With one step the three forms coincide, and so do their hypotheses."""
        return cls(form if len(shapes) > 2 else "adjacent", tuple(map(tuple, shapes.tolist())))

    @property
    def n_steps(self) -> int:
        return len(self.shapes) - 1

    @property
    def n_score_groups(self) -> int:
        return len(self.shapes[0])

    def steps(self) -> list[Self]:
        """The category-level hypotheses on the same groups."""
        return [self.of(self.form, pair) for pair in step_counts(np.array(self.shapes), self.form)]

    def ln_complexity(self) -> float | None:
        """Log prior probability of the hypothesis, or None where it has no closed form."""
        m, n_score_groups = self.n_steps, self.n_score_groups
        if self.form == "continuation" or m == 1:
            return -m * math.lgamma(n_score_groups + 1)
        if self.form == "cumulative":  # the fraction of orderings that are standard Young tableaux
            hooks = np.arange(m)[:, None] + np.arange(n_score_groups) + 1
            return n_score_groups * math.lgamma(m + 1) - float(np.log(hooks).sum())
        return -math.lgamma(m + 2) if n_score_groups == 2 else None


@dataclass(frozen=True)
class Ratios:
    """A hypothesis in terms of the independent continuation ratios phi (Eq. 22).

    ``shapes`` holds their Beta shapes, (2, group, step). On a suitable scale, the ratio that a
    form orders is linear in ln(phi) and ln(1 - phi), with coefficients ``design``,
    (2, ordered ratio, step)::

        cumulative     ln xi_j      = ln phi_1 + ... + ln phi_j           (Eq. 23)
        continuation   logit phi_j  = ln phi_j - ln(1 - phi_j)
        adjacent       logit psi_j  = logit phi_j + ln(1 - phi_(j+1))     (Eq. 25)

    The adjacent form lists its steps from the top, so that in every form a ratio depends only on
    its own step and earlier ones.
    """

    shapes: Floats
    design: Floats

    @classmethod
    def of(cls, hypothesis: Hypothesis) -> Self:
        counts = step_counts(np.array(hypothesis.shapes), "continuation")
        shapes = counts[:, ::-1].transpose(1, 2, 0).astype(float)
        own = np.eye(hypothesis.n_steps)
        if hypothesis.form == "cumulative":
            return cls(shapes, np.stack([np.tri(len(own)), 0 * own]))
        if hypothesis.form == "continuation":
            return cls(shapes, np.stack([own, -own]))
        return cls(shapes[..., ::-1], np.stack([own, np.eye(len(own), k=-1) - own]))

    def ordered(self, logs: Floats) -> Floats:
        """The ordered ratios (..., step) from ln(phi) and ln(1 - phi), (2, ..., step)."""
        return np.einsum("s...k,sjk->...j", logs, self.design)

    def tilted(self, tilt: Floats) -> Floats:
        """Beta shapes once the density is multiplied by exp(tilt x ordered ratios)."""
        return self.shapes + np.einsum("gj,sjk->sgk", tilt, self.design)
