"""Normal variables, and a smooth function of them that gives probabilities or their shapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import brief
from polybayes.kernels.densities import Normals, normal_log_prior


@dataclass(frozen=True, eq=False)
class Normal:
    """A variable with a normal prior: one number, or one for each label along ``dim``.

    With ``pooled``, the entries share a mean that is itself uncertain by that sd. With ``log``
    the variable is positive, and it is its logarithm that has this prior.
    """

    name: str
    mean: float | Floats
    sd: float
    dim: str | None = None
    labels: Sequence[str] = ("",)
    pooled: float = 0.0
    log: bool = False

    def describe(self) -> str:
        """The prior, in a few words."""
        mean = f"Normal({self.mean:g}, {self.pooled:g})" if self.pooled else f"{self.mean:g}"
        return f"{self.name} ~ {'LogNormal' if self.log else 'Normal'}({mean}, {self.sd:g})"


@dataclass(frozen=True, eq=False)
class Smooth:
    """A function of some variables, which stand one after the other in a vector x.

    ``forward(x, *constants)`` returns a vector. ``backward(by_output, x, *constants)`` turns a
    gradient by that vector into the gradient by x. EM, the Gibbs sampler and the PyMC graph all
    use this one pair, so it pays to compile them with numba.

    ``narrowed(chosen)``, if there is one, gives the constants under which the vector is just the
    chosen entries, and then the sum of all others. It spares a sampler the empty classes.
    """

    variables: Sequence[Normal]
    forward: Callable[..., Floats]
    backward: Callable[..., Floats]
    constants: tuple[Any, ...] = ()
    narrowed: Callable[[Ints], tuple[Any, ...]] | None = None

    def __call__(self, x: Floats) -> Floats:
        return self.forward(x, *self.constants)

    def pull_back(self, by_output: Floats, x: Floats) -> Floats:
        """The gradient by x."""
        return self.backward(by_output, x, *self.constants)

    @cached_property
    def bounds(self) -> Ints:
        """Where each variable begins in x, and where the last one ends."""
        return np.cumsum([0] + [len(variable.labels) for variable in self.variables])

    @cached_property
    def mean(self) -> Floats:
        """The prior mean of x."""
        return np.concatenate([[], *(np.full(len(v.labels), v.mean) for v in self.variables)])

    @cached_property
    def _sds(self) -> Floats:
        return np.array([(v.sd, v.pooled) for v in self.variables], float).reshape(-1, 2)

    @cached_property
    def normals(self) -> Normals:
        """The priors as plain arrays."""
        return Normals(self.mean, self.bounds, self._sds)

    def log_prior(self, x: Floats) -> tuple[float, Floats]:
        """Up to a constant, with its gradient."""
        return normal_log_prior(x, self.normals)

    def log_hyperprior(self, values: Mapping[str, Floats]) -> Floats | float:
        """The prior at the top of the hierarchy: that of each variable's mean, by draw."""
        density: Floats | float = 0.0
        for v in self.variables:
            x = np.log(values[v.name]) if v.log else values[v.name]
            off = (x - v.mean).mean(axis=-1) if v.dim else x - v.mean
            density = density - off**2 / (v.pooled**2 + v.sd**2 / len(v.labels)) / 2
            if v.log:
                density = density - x
        return density

    def draw(self, rng: np.random.Generator) -> Floats:
        """From the prior."""
        own, common = rng.standard_normal(len(self.mean)), rng.standard_normal(len(self._sds))
        sizes, (sd, pooled) = np.diff(self.bounds), self._sds.T
        return self.mean + own * sd.repeat(sizes) + (common * pooled).repeat(sizes)

    def named(self, x: Floats) -> dict[str, Floats]:
        """The variables by name. Leading axes, such as chain and draw, are kept."""
        values = {}
        for v, first, end in zip(self.variables, self.bounds, self.bounds[1:], strict=False):
            own = x[..., first:end] if v.dim else x[..., first]
            values[v.name] = np.exp(own) if v.log else own
        return values

    def joined(self, values: Mapping[str, Floats], *leading: int) -> Floats:
        """The inverse of `named`, given the sizes of any leading axes."""
        pieces = (np.log(values[v.name]) if v.log else values[v.name] for v in self.variables)
        return np.concatenate(
            [np.empty((*leading, 0)), *(np.reshape(p, (*leading, -1)) for p in pieces)], axis=-1
        )


def constant(value: Floats) -> Smooth:
    """A function of no variables."""
    return Smooth((), _constant, _no_gradient, (value.ravel(),))


@brief
def _constant(_: Floats, value: Floats) -> Floats:
    return value


@brief
def _no_gradient(_: Floats, x: Floats, __: Floats) -> Floats:
    return x
