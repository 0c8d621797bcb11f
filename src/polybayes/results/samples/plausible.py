"""Plausible values: draws of each respondent's class, for analyses outside the model."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Seed
from polybayes.errors import listing, whole_number
from polybayes.inputs.names import match
from polybayes.latent.simulation import draw_classes
from polybayes.latent.strata import patterns_for, probs_for, sliced_posteriors
from polybayes.limits import require_within
from polybayes.results.fit import Fit
from polybayes.results.point import PointFit
from polybayes.results.shifts import cell_entries, n_slopes, shifted_cells, shifted_population

_MOST_VALUES = 500_000_000
_LEAST_DRAWS = 100  # around an estimate, so that fixing their mean leaves each one free
_MOST_ROOT_SD = 0.15  # of a probability's root; the delta method means nothing beyond it


def plausible_values(fit: Fit[Any], n: int, responses: Any, seed: Seed) -> pd.DataFrame:
    """See `SampleMethods.plausible_values`."""
    spec, coded, rng = fit.spec, fit.coded(responses), np.random.default_rng(seed)
    size = whole_number("n", n, 1) * coded.n_respondents * max(spec.attributes.shape[1], 1)
    require_within(size, _MOST_VALUES, "entries", "The table of plausible values")
    names = list(coded.background)
    if unused := [name for name in names if not match([name], spec.population.columns)[0]]:
        warnings.warn(
            f"The population does not depend on {listing(unused)}, so these plausible values "
            "understate any relation with that; for such analyses, fit with pb.Regression.",
            stacklevel=3,
        )
    patterns = patterns_for(spec, coded, is_new=True)
    pattern = patterns.inverse.repeat(coded.counts)
    classes = np.empty((n, len(pattern)), int)
    for drawn, class_probs, cells, conditional in zip(
        classes, *_parameters(fit, n, rng), strict=True
    ):
        probs = probs_for(spec, patterns, class_probs, conditional)
        for where, posteriors in sliced_posteriors(spec, patterns, probs, cells):
            people = np.flatnonzero((where.start <= pattern) & (pattern < where.stop))
            for some in np.array_split(people, len(people) // len(posteriors) + 1):
                drawn[some] = draw_classes(posteriors[pattern[some] - where.start], len(some), rng)
    index, draws = coded.index.repeat(coded.counts), pd.RangeIndex(1, n + 1, name="draw")
    if not spec.attributes.shape[1]:
        states = [pd.Categorical.from_codes(drawn, spec.classes) for drawn in classes]
        return pd.DataFrame(dict(zip(draws, states, strict=True)), index).rename_axis(
            columns="draw"
        )
    mastery = spec.attributes.to_numpy(np.int8)[classes.T].reshape(len(index), -1)
    return pd.DataFrame(
        mastery, index, pd.MultiIndex.from_product([draws, spec.attributes.columns])
    )


def _parameters(fit: Fit[Any], n: int, rng: np.random.Generator) -> list[Floats]:
    """Each set of values has its own draw of the classes, the cells and the ``conditional``."""
    spec = fit.spec
    cuts = np.cumsum([len(spec.classes), len(spec.cells)])
    if isinstance(fit, PointFit):
        points = (
            _around(fit, max(n, _LEAST_DRAWS), rng) if fit.replicates is None else fit.replicates
        )
        draws = np.split(points, cuts, axis=1)
    else:
        draws = [*fit.draws(), fit.conditional]
    chosen = rng.choice(len(draws[0]), n, replace=n > len(draws[0]))
    return [values[chosen] for values in draws]


def _around(fit: PointFit[Any], n: int, rng: np.random.Generator) -> Floats:
    spec, centre, spread = fit.spec, fit.centre, fit.information.spread
    most = 2 * _MOST_ROOT_SD * np.sqrt(np.abs(centre))
    most[len(centre) - n_slopes(spec) :] = 2.0
    shifts = rng.standard_normal((n, len(spread))) @ spread
    shifts *= np.minimum(most / (np.linalg.norm(spread, axis=0) + 1e-300), 1)
    points, is_cell = np.tile(centre, (n, 1)), cell_entries(spec, len(centre))
    for part, move in ((is_cell, shifted_cells), (~is_cell, shifted_population)):
        points[:, part] = move(spec, points[:, part], shifts[:, part])
    return points
