"""EM for a population that depends on the background, and the one way into either kind of EM."""

from typing import Any

import numpy as np

from polybayes.arrays import Floats
from polybayes.inference.ascent import SAME_VALUE, Ascent, Solution, search, starting_table
from polybayes.inference.em import EM, TRACE, Point
from polybayes.kernels.lanes import lanes_for
from polybayes.kernels.likelihood import expected_counts
from polybayes.kernels.tiles import Parameters
from polybayes.latent.orientation import orient
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted, blocks_for, conditional_of, sliced_posteriors
from polybayes.measurement.tables import normalised
from polybayes.population.conditional import Sample

_CONTINUED = 4  # distinct maxima of the model without the background


class ConditionalEM(EM):
    """A point's ``classes`` are the population's own parameters, and its counts are by stratum.

    With ``pseudo_counts``, what rises is the log-likelihood of the data and of those together.
    """

    def __init__(self, spec: Specification, sample: Sample, pseudo_counts: Floats | None) -> None:
        self.spec, self.sample, self.pseudo_counts = spec, sample, pseudo_counts
        self.population, self.blocks = conditional_of(spec), blocks_for(spec, sample)
        self.lanes, self.trace = lanes_for(len(spec.classes)), TRACE * spec.is_cell

    def _probabilities(self, point: Point) -> Floats:
        probs = self.population.probabilities(point.classes, self.sample.covariates)
        return np.ascontiguousarray(probs)

    def _penalty(self, probs: Floats) -> float:
        if (added := self.pseudo_counts) is None:
            return 0.0
        return float((added * np.log((probs + 1e-300) / (normalised(added + TRACE)))).sum())

    def e_step(self, point: Point) -> tuple[float, Point]:
        probs, frequencies = self._probabilities(point), self.sample.counts
        model = Parameters(self.spec.rows, probs, point.items, self.lanes)
        logliks, counts = expected_counts(self.blocks, model, frequencies)
        return float((frequencies * logliks).sum()) + self._penalty(probs), Point(*counts)

    def m_step(self, counts: Point, current: Point) -> Point:
        people = counts.classes + (0 if self.pseudo_counts is None else self.pseudo_counts)
        people += TRACE / len(people)
        own = self.population.improve(people, current.classes, self.sample.covariates)
        return Point(own, self.spec.measurement.maximise(counts.items + self.trace, current.items))

    def coordinates(self, point: Point) -> Floats:
        return np.r_[self.population.coordinates(point.classes), np.sqrt(point.items.ravel())]

    def at(self, coordinates: Floats) -> Point:
        own, roots = np.split(coordinates, [self.population.n_own])
        items = normalised(roots.reshape(self.trace.shape) ** 2 + self.trace)
        return Point(self.population.at(own), items)

    def near(self, own: Floats, item_probs: Floats) -> Point:
        """A start just off the boundary, which EM is slow to leave, and inside the restrictions."""
        spec, population = self.spec, self.population
        even = population.start(np.full(len(spec.classes), 1 / len(spec.classes)))
        inside = starting_table(spec, 0.0, np.random.default_rng(0))
        inside = spec.measurement.maximise(100 * inside, inside)
        mixed = 0.999 * spec.to_table(item_probs) + 0.001 * inside
        return Point(0.999 * own + 0.001 * even, spec.measurement.maximise(100 * mixed, inside))

    def solution(self, ascent: Ascent) -> Solution:
        """Where an ascent stands, the right way round."""
        probs, sample, table = self._probabilities(ascent.point), self.sample, ascent.point.items
        overall, conditional = self.population.summaries(
            ascent.point.classes, probs, sample, sample.sizes
        )
        overall, table, conditional = (a[None].copy() for a in (overall, table, conditional))
        orient(self.spec, overall, table, conditional=conditional)
        found = ascent.loglik - self._penalty(probs), overall[0], table[0, self.spec.is_cell]
        return Solution(*found, ascent.converged, ascent.iterations, conditional[0])


def maxima(
    spec: Specification,
    patterns: Fitted,
    rng: np.random.Generator,
    *,
    warm: tuple[Floats, ...] | None = None,
    **settings: Any,
) -> list[Solution]:
    """As `search`, for any population. A third part of ``warm`` is its ``conditional``.

    The starts first run without the background, which is far cheaper. The best distinct ends go
    on with it, and the others count as dropped.
    """
    common = None if warm is None else (warm[0], warm[1])
    if not isinstance(patterns, Sample):
        return search(spec, patterns, rng, warm=common, **settings)
    population = conditional_of(spec)
    given = population.own(warm[2]) if warm is not None and len(warm) > 2 else None
    if common is None or population.needs_pooling(patterns):
        ends = search(spec.common, patterns, rng, warm=common, **settings)
    else:
        ends = [Solution(-np.inf, *common, False, 0)]
    best = ends[0].class_probs
    posteriors = sliced_posteriors(spec, patterns, best, ends[0].item_probs)
    em = ConditionalEM(spec, patterns, population.pseudo_counts(patterns, best, posteriors))

    drop_poor, found, reached = settings.get("drop_poor", True), list[Solution](), -np.inf
    leader, n_continued = np.inf, 0
    for end in ends:
        if drop_poor and leader - end.loglik < SAME_VALUE:
            found.append(found[-1])
        elif drop_poor and n_continued == _CONTINUED:
            found.append(end._replace(converged=False))
        else:
            own = population.start(end.class_probs) if given is None else given
            ascent = Ascent(em, em.near(own, end.item_probs), settings["tolerance"], end.iterations)
            while not ascent.converged and ascent.iterations < settings["max_iterations"]:
                ascent.advance(3)
                if drop_poor and ascent.adds_nothing_to(reached):
                    break
            found.append(em.solution(ascent))
            leader, reached, n_continued = end.loglik, max(reached, ascent.loglik), n_continued + 1
    return sorted(found, key=lambda end: (not len(end.conditional), -end.loglik))
