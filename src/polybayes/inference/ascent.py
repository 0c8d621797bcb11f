"""The driver of EM: acceleration, several starts, and giving up on the poor ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats
from polybayes.inference import costs
from polybayes.inference.em import EM, Point
from polybayes.latent.orientation import orient
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted
from polybayes.measurement.tables import normalised
from polybayes.parallel import n_threads, thread_pool
from polybayes.progress import tracked

SAME_VALUE = 0.01  # log-likelihoods this close count as the same maximum
RIVAL = 4.0  # and the data hardly prefer the best maximum to one that is this close
SHIFT = 0.05  # in a prevalence or a state's share, beyond which the conclusions differ
_ROUND = 6  # cycles between comparisons of the starts


class Solution(NamedTuple):
    """Where one start ended."""

    loglik: float
    class_probs: Floats
    item_probs: Floats  # by cell
    converged: bool
    iterations: int
    conditional: Floats = np.empty(0)  # where the population depends on the background


@dataclass
class Ascent:
    """EM from one start, accelerated by SQUAREM (Varadhan & Roland, 2008).

    A cycle takes two EM steps, extrapolates along them, and takes a third from there. That
    step restores any restriction, and the jump is kept only if the likelihood rose.
    """

    em: EM
    point: Point
    tolerance: float
    iterations: int = 1
    converged: bool = False
    gain: float = np.inf  # the most that a cycle of the last round gained
    _longest: float = 4.0
    _calm: int = 0

    def __post_init__(self) -> None:
        self.loglik, self._counts = self.em.e_step(self.point)

    def advance(self, cycles: int) -> None:
        """Run some cycles, or fewer if three in a row gain less than the tolerance."""
        self.gain = 0.0
        for _ in range(cycles):
            before = self.loglik
            self._cycle()
            self.gain = max(self.gain, self.loglik - before)
            self._calm = self._calm + 1 if self.loglik - before < self.tolerance else 0
            if self._calm >= 3:
                self.converged = True
                return

    def adds_nothing_to(self, best: float) -> bool:
        """Whether this start cannot catch up with the best one, or is settling at its value."""
        behind = best - self.loglik
        settling = 0 < behind < SAME_VALUE / 2 and self.gain < SAME_VALUE / 20
        return settling or behind > SAME_VALUE + 100 * self.gain

    def _cycle(self) -> None:
        start = self.em.coordinates(self.point)
        first = self.em.m_step(self._counts, self.point)
        if not self._move_to(first):
            return
        second = self.em.m_step(self._counts, first)
        middle = self.em.coordinates(first)
        step = middle - start
        bend = self.em.coordinates(second) - middle - step
        length = min(max(float(step @ step / (bend @ bend + 1e-300)) ** 0.5, 1.0), self._longest)
        if length > 1:
            far = self.em.at(start + length * (2 * step + length * bend))
            self.iterations += 1
            counts = self.em.e_step(far)[1]
            if self._move_to(self.em.m_step(counts, second)):
                self._longest *= 4 if length == self._longest else 1
                return
            self._longest = max(length / 4, 4.0)
        self._move_to(second)

    def _move_to(self, point: Point) -> bool:
        self.iterations += 1
        loglik, counts = self.em.e_step(point)
        if rose := loglik >= self.loglik:
            self.point, self.loglik, self._counts = point, loglik, counts
        return rose

    def solution(self) -> Solution:
        """The present point, the right way round."""
        spec = self.em.spec
        class_probs = spec.population.class_probs(self.point.classes, self.point.x)[None]
        table = self.point.items[None].copy()
        orient(spec, class_probs, table)
        item_probs = table[0, spec.is_cell]
        return Solution(self.loglik, class_probs[0], item_probs, self.converged, self.iterations)


def starting_table(spec: Specification, noise: float, rng: np.random.Generator) -> Floats:
    """Higher groups favour higher categories. Equal rows would be a fixed point of EM."""
    steps = (spec.n_categories - 1)[spec.row_item, None]
    distance = np.abs(np.arange(spec.is_cell.shape[1]) - spec.relative_levels[:, None] * steps)
    jitter = noise * rng.standard_normal(distance.shape)
    return normalised(np.exp(jitter - 1.5 * distance / np.sqrt(steps)) * spec.is_cell)


def starting_point(em: EM, noise: float, rng: np.random.Generator) -> Point:
    """A `starting_table` and about even classes, inside the model's restrictions."""
    items = starting_table(em.spec, noise, rng)
    classes = np.exp(noise * rng.standard_normal(em.rows.shape[1]))
    return em.m_step(Point(classes, 100 * items), Point(classes, items))


def search(
    spec: Specification,
    patterns: Fitted,
    rng: np.random.Generator,
    *,
    starts: int | None,
    tolerance: float,
    max_iterations: int,
    warm: tuple[Floats, Floats] | None = None,
    drop_poor: bool = True,
    n_jobs: int = -1,
    progress: bool | None = False,
) -> list[Solution]:
    """Run EM from several starts, and return where each ended, best first.

    ``starts=None`` takes 8, and if those disagree 16 more, half of them midway between the best
    solution and a random point; 24 more follow if the best is then alone in its conclusions.
    The first start has no noise, or is ``warm``: class and item probabilities near a solution.
    """
    ascents: list[Ascent] = []
    # Threads pay only once the kernels, which release the GIL, outweigh the NumPy around them.
    work = patterns.ranks.size * len(spec.equivalent[0])
    threads = n_threads(n_jobs) if work > costs.THREADED_STARTS or spec.parts else 1

    def rounds(active: list[Ascent]) -> Iterator[list[Ascent]]:
        while active:
            yield active
            best = max(ascent.loglik for ascent in ascents)
            active = [
                ascent
                for ascent in active
                if not ascent.converged
                and ascent.iterations < max_iterations
                and not (drop_poor and ascent.adds_nothing_to(best))
            ]

    with thread_pool(threads) as pool:
        each = pool.map if threads > 1 else map
        # Several starts take a thread each. A large single start divides its patterns instead.
        divided = starts == 1 and work > costs.THREADED_PATTERNS
        em = EM(spec, patterns, 2, each) if divided else EM(spec, patterns)
        for size in [starts] if starts else [8, 16, 24]:
            points = [starting_point(em, noise, rng) for noise in rng.uniform(0.2, 1.0, size)]
            if ascents:  # better maxima tend to lie near good ones
                best = max(ascents, key=lambda ascent: ascent.loglik).point
                points[::2] = [_between(em, best, point, 0.5) for point in points[::2]]
            else:
                points[0] = starting_point(em, 0.0, rng)
                if warm is not None:  # just off the boundary, which EM is slow to leave
                    by_set, x = (
                        np.bincount(spec.equivalent[1], warm[0]),
                        spec.population.variables_of(warm[0]),
                    )
                    given = Point(by_set, spec.to_table(warm[1]), x)
                    points[0] = _between(em, given, points[0], 0.001)
            ascents += [Ascent(em, point, tolerance) for point in points]
            for active in tracked(rounds(ascents[-size:]), "EM", progress):
                list((each if len(active) > 1 else map)(lambda a: a.advance(_ROUND), active))
            if np.ptp([ascent.loglik for ascent in ascents]) < 10 * SAME_VALUE:
                break
            if len(ascents) > size and _is_confirmed(spec, _ends(ascents)):
                break
    return _ends(ascents)


def _ends(ascents: list[Ascent]) -> list[Solution]:
    return sorted((ascent.solution() for ascent in ascents), key=lambda end: -end.loglik)


def _is_confirmed(spec: Specification, ends: list[Solution]) -> bool:
    """Whether another start ended near the best one, in its value and in its conclusions."""
    best, *others = ends
    rivals = (end for end in others if best.loglik - end.loglik <= RIVAL)
    return any(share_gap(spec, best.class_probs, end.class_probs) <= SHIFT for end in rivals)


def share_gap(spec: Specification, class_probs: Floats, others: Floats) -> float:
    """The largest difference in a prevalence or, without attributes, in a class's share."""
    mastery, gaps = spec.attributes.to_numpy(float), class_probs - others
    return float(np.abs(gaps @ mastery if mastery.shape[1] else gaps).max())


def _between(em: EM, here: Point, there: Point, way: float) -> Point:
    """Part of the way from one point to another, and inside the restrictions."""
    mixed = (100 * (a + way * (b - a)) for a, b in zip(here[:2], there[:2], strict=True))
    return em.m_step(Point(*mixed), there._replace(x=here.x))
