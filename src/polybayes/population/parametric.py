"""Populations whose class probabilities are a smooth function of a few variables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import InputError
from polybayes.kernels.restrictions import FLOOR
from polybayes.population.base import Population
from polybayes.priors.prior import Prior
from polybayes.priors.vectors import Determined, Vectors
from polybayes.space.space import Mirror

_NUDGE = 1e-5  # of a variable, for derivatives by central differences


@dataclass(frozen=True)
class Parametric(Population):
    """A subclass gives its ``name`` and `smooth`. EM, errors and both samplers follow from that."""

    vectors_type = Determined

    def check(self, has_attributes: bool, prior: Prior) -> None:
        if not has_attributes:
            raise InputError(f"The {self.name} population needs attributes, and so a GPDM.")
        if prior.classes is not None or prior.concentration is not None:
            raise InputError(
                f"The {self.name} population has no Dirichlet, so leave the prior's classes and "
                "concentration out."
            )

    def describe(self) -> str:
        return "; ".join(variable.describe() for variable in self.smooth.variables)

    def mirrored(self, x: Floats, mirror: Mirror) -> Floats:
        return np.array([self.variables_of(self.smooth(draw)[mirror.classes]) for draw in x])

    def coefficients(self, class_probs: Floats) -> pd.DataFrame:
        centre = self.variables_of(class_probs.mean(axis=0))
        return self.reported(np.array([self.variables_of(probs, centre) for probs in class_probs]))

    def reported(self, x: Floats) -> pd.DataFrame:
        """From (draw, variable) to the coefficients. By default they are the variables."""
        labels = [(v.name, label) for v in self.smooth.variables for label in v.labels]
        return pd.DataFrame(x, columns=pd.MultiIndex.from_tuples(labels, names=["term", "label"]))

    def scores(self, x: Floats) -> Floats:
        """Class x variable: the derivatives of the probabilities."""
        nudges = _NUDGE * np.eye(len(x))
        return np.array([self.smooth(x + h) - self.smooth(x - h) for h in nudges]).T / (2 * _NUDGE)

    @cached_property
    def _ranks(self) -> tuple[int, int]:
        """Those of the Jacobian at a generic point: by set of equivalent classes, and by class."""
        x = self.smooth.mean + np.sin(np.arange(1, len(self.smooth.mean) + 1) ** 2.0) / 3
        by_class = self.scores(x)
        by_set = self._by_set(by_class)
        one, other = (np.linalg.matrix_rank(slopes, rtol=1e-7) for slopes in (by_set, by_class))
        return int(one), int(other)

    def _by_set(self, by_class: Floats) -> Floats:
        if self._sets.member_of is None:
            return by_class
        return np.column_stack([np.bincount(self.member_of, column) for column in by_class.T])

    @cached_property
    def _sets(self) -> Vectors:
        return self.vectors()

    @property
    def n_parameters(self) -> int:
        return self._ranks[0]

    @property
    def n_unseen_parameters(self) -> int:
        return self._ranks[1] - self._ranks[0]

    def maximise(self, counts: Floats, x: Floats | None) -> tuple[Floats, Floats]:
        """A step of Fisher scoring. It raises the likelihood, which is all that EM needs."""
        x = self.smooth.mean if x is None else x
        return _scoring_step(self._sets, self._by_set(self.scores(x)), counts, x)

    def variables_of(self, class_probs: Floats, near: Floats | None = None) -> Floats:
        """The variables whose class probabilities come closest to these."""
        x, by_class = self.smooth.mean if near is None else near, self.vectors(by_set=False)
        for _ in range(200):
            before, x = x, _scoring_step(by_class, self.scores(x), class_probs, x)[1]
            if np.abs(x - before).max() < 1e-9:
                break
        return x

    def class_probs(self, set_probs: Floats, x: Floats | None) -> Floats:
        return self.smooth(self.smooth.mean if x is None else x)

    def directions(self, class_probs: Floats, people: float) -> tuple[Any, Any]:
        roots = np.sqrt(np.maximum(class_probs, FLOOR))[:, None]
        axes, lengths, _ = np.linalg.svd(self.scores(self.variables_of(class_probs)) / roots, False)
        return roots * axes[:, lengths > 1e-7], np.zeros(len(class_probs), bool)

    def generic(self, rng: np.random.Generator) -> Floats:
        return self.smooth(self.smooth.mean + rng.uniform(-0.3, 0.3, len(self.smooth.mean)))


def _scoring_step(
    vectors: Vectors, slopes: Floats, counts: Floats, x: Floats
) -> tuple[Floats, Floats]:
    """New probabilities and variables. The step is halved until the counts are no less likely."""
    probs, observed = np.maximum(vectors.weights(x)[0], FLOOR), counts / counts.sum()
    weighted = slopes / probs[:, None]
    step = np.linalg.solve(slopes.T @ weighted + 1e-10 * np.eye(len(x)), observed @ weighted)
    step /= max(np.abs(step).max(), 1.0)
    for _ in range(12):
        moved = np.maximum(vectors.weights(x + step)[0], FLOOR)
        if observed @ np.log(moved / probs) >= -1e-15:
            return moved, x + step
        step /= 2
    return probs, x
