"""Hamiltonian Monte Carlo (Neal, 2011), under a metric that the warm-up learns.

NUTS, as PyMC and nutpie offer it, runs a whole chain on one fixed density. These steps stand
between Gibbs sweeps, on densities that change with the counts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from polybayes.arrays import Floats
from polybayes.compiled import brief, specialised

_MOST_AXES = 20  # of either kind: along which the draws spread, and along which the gradients do


class Metric(NamedTuple):
    """A linear map under which the posterior is about round: scales, then a few stretched axes."""

    scales: Floats
    axes: Floats  # axis x coordinate, orthonormal
    stretches: Floats  # by axis


def round_metric(size: int) -> Metric:
    """Before anything is known."""
    return Metric(np.ones(size), np.empty((0, size)), np.empty(0))


def learn_metric(positions: Floats, gradients: Floats) -> Metric:
    """From (draw, coordinate), as in Seyboldt, Carlson and Carpenter (2026).

    For a normal posterior the gradients' covariance is the inverse of the positions', so the
    geometric mean of the two estimates needs far fewer draws than either alone.
    """
    positions, gradients = positions - positions.mean(axis=0), gradients - gradients.mean(axis=0)
    scales = np.sqrt((positions.std(axis=0) + 1e-8) / (gradients.std(axis=0) + 1e-8))
    positions, gradients = positions / scales, gradients * scales
    n_axes = min(len(positions) // 8, _MOST_AXES)
    leading = [np.linalg.svd(a, full_matrices=False)[2][:n_axes] for a in (positions, gradients)]
    basis = np.linalg.qr(np.vstack(leading).T)[0]
    spread, steepness = (_covariance(a @ basis) for a in (positions, gradients))
    root, inverse_root = _power(steepness, 0.5), _power(steepness, -0.5)
    variances, axes = np.linalg.eigh(
        inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root
    )
    kept = np.abs(np.log(variances)) > np.log(1.5)
    # LAPACK's last digits vary with its number of threads, and a chain would amplify them.
    axes, stretches = (basis @ axes[:, kept]).T.round(5), np.sqrt(variances[kept]).round(4)
    return Metric(scales, np.ascontiguousarray(axes), stretches)


def _covariance(centred: Floats) -> Floats:
    return centred.T @ centred / len(centred) + 1e-4 * np.eye(centred.shape[1])


def _power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-12) ** exponent @ vectors.T


def _density(position: Floats, exact: Any, *data: Any) -> tuple[float, Floats]:
    """What `integrator` replaces: the log density and its gradient."""
    raise NotImplementedError


def integrator(density: Callable[..., tuple[float, Floats]]) -> Callable[..., tuple[Floats, float]]:
    """`_trajectory` for a function of a position, whether it must be exact, and any data."""
    return specialised(_trajectory, _density=density)


def _trajectory(
    start: Floats,
    momentum: Floats,
    metric: Metric,
    step_size: float,
    n_steps: int,
    is_approximate: bool,
    data: tuple[Any, ...],
) -> tuple[Floats, float]:
    """Where the leapfrog steps end, and the chance with which to accept that.

    An approximate density may steer, as long as the exact one decides on the acceptance.
    """
    steering, exact = np.bool_(False), np.bool_(True)  # as literals, each would be compiled apart
    value, gradient = _density(start, steering, *data)
    gain = _kinetic(momentum) - (_density(start, exact, *data)[0] if is_approximate else value)
    position, kick = start, step_size / 2
    for _ in range(n_steps):
        position, kick = _leap(position, momentum, gradient, kick, step_size, metric), step_size
        before, (value, gradient) = value, _density(position, steering, *data)
        if not abs(value - before) < 1000 + len(start):  # diverged, and would have in reverse too
            return start, 0.0
    _leap(position, momentum, gradient, step_size / 2, 0.0, metric)
    gain += (_density(position, exact, *data)[0] if is_approximate else value) - _kinetic(momentum)
    return position, np.exp(min(gain, 0.0)) if np.isfinite(gain) else 0.0


@brief
def _kinetic(momentum: Floats) -> float:
    energy = 0.0
    for p in momentum:
        energy += p * p / 2
    return energy


@brief
def _leap(
    position: Floats,
    momentum: Floats,
    gradient: Floats,
    kick: float,
    drift: float,
    metric: Metric,
) -> Floats:
    """Kick the momentum in place, and return where it then carries the position."""
    (scales, axes, stretches), work = metric, np.empty(len(position))
    for i in range(len(work)):
        work[i] = scales[i] * gradient[i]
    _stretch(work, axes, stretches)
    for i in range(len(work)):
        momentum[i] += kick * work[i]
        work[i] = momentum[i]
    _stretch(work, axes, stretches)
    for i in range(len(work)):
        work[i] = position[i] + drift * scales[i] * work[i]
    return work


@brief
def _stretch(vector: Floats, axes: Floats, stretches: Floats) -> None:
    along = np.zeros(len(axes))
    for a in range(len(axes)):
        product = 0.0
        for i in range(len(vector)):
            product += axes[a, i] * vector[i]
        along[a] = product * (stretches[a] - 1)
    for a in range(len(axes)):
        for i in range(len(vector)):
            vector[i] += along[a] * axes[a, i]
