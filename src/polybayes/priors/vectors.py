"""Probability vectors with their prior, as the samplers see them.

Class probabilities and the rows of the response tables are both such vectors, one to a row of an
array. Given the counts by entry, a sampler needs to know nothing else about them.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from polybayes.arrays import Bools, Floats, Ints
from polybayes.kernels.densities import Family
from polybayes.kernels.deviates import deviates_of, log_gammas
from polybayes.kernels.dirichlet import draw_vectors
from polybayes.kernels.restrictions import FLOOR
from polybayes.priors.smooth import Smooth


class Vectors(ABC):
    """Vectors that depend on variables x through a smooth function.

    With ``member_of``, the function's columns are summed over sets of equivalent classes.
    """

    is_dirichlet = False

    def __init__(self, smooth: Smooth, n_vectors: int, member_of: Ints | None = None) -> None:
        self.smooth, self.n_vectors, self.n_variables = smooth, n_vectors, len(smooth.mean)
        self.member_of = None
        if member_of is not None and member_of.max() + 1 < len(member_of):
            offsets = np.arange(n_vectors)[:, None] * (member_of.max() + 1)
            self.member_of = (offsets + member_of).ravel()

    def weights(self, x: Floats) -> Floats:
        """Vector x entry: the function's values, to which the prior means are proportional."""
        return self.grouped(self.smooth(x))

    def grouped(self, values: Floats) -> Floats:
        """From values by class to their sums by set."""
        if self.member_of is not None:
            values = np.bincount(self.member_of, values.ravel())
        return values.reshape(self.n_vectors, -1)

    @cached_property
    def family(self) -> Family:
        """For the densities of the Hamiltonian moves."""
        member_of = self.member_of
        if member_of is None:
            member_of = np.arange(len(self.smooth(self.smooth.mean)))
        return Family(self.smooth.normals, member_of.astype(np.uint32), self.is_dirichlet)

    @abstractmethod
    def shapes(self, x: Floats) -> Floats:
        """The Dirichlet shapes; zero for whatever a sweep must leave as it is."""

    @abstractmethod
    def draw(self, x: Floats, counts: Floats, probs: Floats, rng: np.random.Generator) -> None:
        """Draw ``probs`` in place, given the variables and the counts."""

    @abstractmethod
    def ungrouped(self, x: Floats, probs: Floats, rng: np.random.Generator) -> Floats:
        """Divide each set's probability among its classes, of which the data say nothing."""

    @abstractmethod
    def position(
        self, x: Floats, counts: Floats, worth: Floats, rng: np.random.Generator
    ) -> Floats:
        """`draw`, as unconstrained coordinates that begin with x. See `kernels.deviates`."""


class Dirichlets(Vectors):
    """Dirichlet vectors, whose shapes the function gives."""

    is_dirichlet = True

    def shapes(self, x: Floats) -> Floats:
        return self.weights(x)

    def draw(self, x: Floats, counts: Floats, probs: Floats, rng: np.random.Generator) -> None:
        draw_vectors(self.weights(x), counts, probs, rng)

    def ungrouped(self, x: Floats, probs: Floats, rng: np.random.Generator) -> Floats:
        if self.member_of is None:
            return probs
        logs, largest = log_gammas(self.smooth(x)[None], rng)[0], np.full(probs.size, -np.inf)
        np.maximum.at(largest, self.member_of, logs)
        return _divided(probs, np.exp(logs - largest[self.member_of]), self.member_of)

    def position(
        self, x: Floats, counts: Floats, worth: Floats, rng: np.random.Generator
    ) -> Floats:
        shapes = self.weights(x)
        logs = log_gammas(shapes + counts * (shapes > 0), rng)
        return np.concatenate([x, deviates_of(logs, shapes, worth, rng)])


class Determined(Vectors):
    """Vectors that the function gives outright."""

    def shapes(self, x: Floats) -> Floats:
        return np.zeros_like(self.weights(x))

    def draw(self, x: Floats, counts: Floats, probs: Floats, rng: np.random.Generator) -> None:
        np.maximum(self.weights(x), FLOOR, out=probs)

    def ungrouped(self, x: Floats, probs: Floats, rng: np.random.Generator) -> Floats:
        if self.member_of is None:
            return probs
        return _divided(probs, np.maximum(self.smooth(x), FLOOR), self.member_of)

    def position(
        self, x: Floats, counts: Floats, worth: Floats, rng: np.random.Generator
    ) -> Floats:
        return x


def _divided(probs: Floats, parts: Floats, member_of: Ints) -> Floats:
    each = (probs.ravel() / np.bincount(member_of, parts))[member_of] * parts
    return np.maximum(each, FLOOR).reshape(len(probs), -1)


def contrasts(probs: Floats, free: Bools, size: float = 1.0) -> Any:
    """Sparse directions that move probability between the largest entry and each other free one."""
    from scipy.sparse import coo_array

    largest = probs.argmax()
    others = np.flatnonzero(free & (np.arange(len(probs)) != largest))
    scale, columns = np.sqrt((probs[others] + 1e-12) / size), np.arange(len(others))
    where = np.r_[others, np.full(len(others), largest)], np.r_[columns, columns]
    return coo_array((np.r_[scale, -scale], where), shape=(len(probs), len(others)))


def without_pole(shapes: Floats) -> Floats:
    """A Dirichlet's exponents, less the pole of a shape below 1: a power of it can be improper."""
    return np.maximum(shapes - 1, 0)
