"""The figures behind the advice. They come from the answers, and are saved with a test."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.bayes_factors.covariances import Pairs, coefficients, ratio
from polybayes.bayes_factors.evidence import Evidence, evaluate
from polybayes.bayes_factors.falls import HANDFUL, size_of, step_table, with_a_handful_moved
from polybayes.bayes_factors.hypotheses import Hypothesis
from polybayes.bayes_factors.manifest import ManifestTable, rest_score_tables
from polybayes.bayes_factors.scalability import (
    BENCHMARK,
    MOST_ITEMS,
    by_scale,
    item_table,
    people_used,
)
from polybayes.bayes_factors.scales import TestedScale
from polybayes.bayes_factors.score_groups import Case, merge_scores, step_cases
from polybayes.bayes_factors.settings import Settings
from polybayes.bayes_factors.styles import styled
from polybayes.errors import InputError
from polybayes.inputs.codes import Code
from polybayes.inputs.rescoring import mirrors
from polybayes.inputs.responses import Coding, Responses

LEAST_H = 0.1  # an item below this has next to nothing in common with its scale
FEWEST_SHARING = 3  # items with a fault that may be a response style
_MOST_FRAGILE = 4 * HANDFUL  # with more people out of order, a flag does not rest on a few


@dataclass(frozen=True)
class Fall:
    """A step whose Bayes factor leans against it, between the ranks ``lower`` and ``upper``.

    ``fall``, ``people`` and ``trend`` are its `Size`, among ``n`` people. ``ln_bf_moved`` is the
    most that a handful of other answers in one score group make of ``ln_bf``. ``without`` gives,
    for each response style, ln BF and ``n`` once those who show it are left out.
    """

    form: str
    lower: int
    upper: int
    ln_bf: float
    n: int
    fall: float
    people: int
    trend: float
    ln_bf_moved: float
    without: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class ItemFigures:
    """One item, once all that run against the score have been turned.

    ``covariance`` and ``most`` are each step's part of the numerator and denominator of ``h``.
    ``realigned`` says that turning changed the item's score, and ``blurred`` that it should have,
    but only counts were at hand. ``h_related`` leaves out the items that go with no other.
    """

    h: float
    se: float
    covariance: list[float]
    most: list[float]
    falls: list[Fall] = field(default_factory=list)
    realigned: bool = False
    blurred: bool = False
    h_related: float | None = None

    @property
    def best_h(self) -> float:
        """H, unless items of pure noise in the score hold it down."""
        return self.h if self.h_related is None else max(self.h, self.h_related)

    def is_unrelated(self, least: float) -> bool:
        """Whether H is below ``least``, and beyond doubt below Mokken's benchmark."""
        return self.best_h < least and self.h + 1.96 * self.se < BENCHMARK

    def h_after(self, merged: Sequence[Fall]) -> float:
        """H once these steps are merged away."""
        kept = np.ones(len(self.most), bool)
        for step in merged:
            kept[step.lower : step.upper] = False
        most = kept @ np.array(self.most)
        return float(kept @ np.array(self.covariance) / most) if most > 1e-13 else 0.0


def least_h(figures: Iterable[ItemFigures]) -> float:
    """The H that an item needs to belong with these: half their median, or `LEAST_H`."""
    known = [own.h for own in figures if not np.isnan(own.h)]
    return max(LEAST_H, float(np.median(known)) / 2) if len(known) > 2 else LEAST_H


def with_settled_directions(scale: TestedScale) -> TestedScale:
    """Stop counting an item as reversed if turning it would leave it unrelated to the score.

    Switched categories can tip a correlation just below zero, and then a merge is the cure.
    """
    against = [table.item for table in scale.tables if table.runs_against]
    if not against or not _Scored(scale.responses).is_possible:
        return scale
    in_score = np.array([table.in_score for table in scale.tables])
    figures = _Scored(scale.responses.reverse(against), in_score).figures()
    least = least_h(own for item, own in figures.items() if item in scale.tested)
    tables = [
        replace(table, runs_against=False) if figures[table.item].is_unrelated(least) else table
        for table in scale.tables
    ]
    return scale._replace(tables=tables)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Each tested item's figures, Mokken's H as the items were scored, and their coding.

    ``mirrors`` has the whole response scale of each item that runs against the score.
    """

    items: dict[str, ItemFigures]
    scalability: pd.DataFrame | None = None
    coding: Coding | None = None
    mirrors: Mapping[str, Sequence[Code]] = field(default_factory=dict)

    def to_record(self) -> dict[str, Any]:
        """What `storage.pack` can hold."""
        return {
            "items": [[item, asdict(figures)] for item, figures in self.items.items()],
            "scalability": self.scalability,
            "people": None if self.scalability is None else [*_people(self.scalability).items()],
            "coding": self.coding and self.coding.to_dict(),
            "mirrors": [*self.mirrors.items()],
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The inverse of `to_record`."""
        items = {
            item: ItemFigures(**own | {"falls": [Fall(**fall) for fall in own["falls"]]})
            for item, own in record["items"]
        }
        if (table := record["scalability"]) is not None:
            people = dict(record["people"])
            table.attrs["n"] = people.get("", people)
        coding = record["coding"] and Coding.from_dict(record["coding"])
        return cls(items, table, coding, dict(record["mirrors"]))


def _people(scalability: pd.DataFrame) -> dict[str, int]:
    n = scalability.attrs["n"]
    return n if isinstance(n, dict) else {"": n}


class Examiner:
    """Makes a `Diagnosis`. It reuses the Bayes factors that the test has ``found``."""

    def __init__(self, settings: Settings, found: Mapping[Hypothesis, Evidence]) -> None:
        self._settings, self._found = replace(settings, method="auto"), dict(found)

    def of_tables(self, tables: Sequence[ManifestTable]) -> Diagnosis:
        """From counts alone, where H is that of an item with its score."""
        blurred = {table.scale for table in tables if table.runs_against and table.in_score}
        return Diagnosis(
            {t.item: replace(self._of_table(t), blurred=t.scale in blurred) for t in tables}
        )

    def of_scales(
        self, scales: Mapping[str, TestedScale], responses: Responses, rest_score: bool
    ) -> Diagnosis:
        """From the answers."""
        items: dict[str, ItemFigures] = {}
        tables = {}
        for name, scale in scales.items():
            scored = _Scored(scale.responses.select(scale.tested))
            if scored.is_possible and len(scale.tested) > 1:
                with suppress(InputError):  # nobody answered two of them
                    tables[name] = scored.table()
            if rest_score and _Scored(scale.responses).is_possible:
                items |= self._over_rest_score(scale, scored)
            else:
                items |= self.of_tables([t for t in scale.tables if t.item in scale.tested]).items
        against = [t.item for scale in scales.values() for t in scale.tables if t.runs_against]
        whole = mirrors(responses.coding.scales, responses.ranks, against)
        return Diagnosis(items, by_scale(tables) if tables else None, responses.coding, whole)

    def _of_table(self, table: ManifestTable) -> ItemFigures:
        counts = table.counts[::-1] if table.runs_against else table.counts
        starts = merge_scores(counts.sum(axis=0, keepdims=True), max(int(counts.sum()) // 50, 1))
        grouped = np.add.reduceat(counts, starts, axis=1)
        cells, people = np.argwhere(grouped >= 0), grouped.ravel()
        pairs = Pairs.of(cells, people)
        h, se = coefficients(cells, people, pairs)[:, 0]
        steps = pairs.step_covariance[0, :, 1], pairs.step_most[0, :, 1]
        figures = _figures(h, se, *steps, len(counts) - 1)
        return figures if table.runs_against else self._with_falls(figures, counts)

    def _over_rest_score(self, scale: TestedScale, scored: _Scored) -> dict[str, ItemFigures]:
        responses, tables = scale.responses, scale.tables
        in_score = np.array([table.in_score for table in tables])
        against = [table.item for table in tables if table.runs_against]
        if against:
            responses = responses.reverse(against)
            tables = rest_score_tables(responses, in_score, "")
        if against or len(scale.tested) < len(tables) or not in_score.all():
            scored = _Scored(responses, in_score)
        realigned = any(table.runs_against and table.in_score for table in scale.tables)
        figures, items = scored.figures(), {}
        for table in tables:
            if table.item in scale.tested:
                own = replace(figures[table.item], realigned=realigned)
                turned = table.item in against
                items[table.item] = own if turned else self._with_falls(own, table.counts)
        if sum(any(_may_be_style(own)) for own in items.values()) >= FEWEST_SHARING:
            self._leave_out_styles(items, responses, in_score)
        return items

    def _with_falls(self, figures: ItemFigures, counts: Ints) -> ItemFigures:
        cases = step_cases(counts, self._settings.min_group)
        n_steps = max(case.step for case in cases)
        falls = [self._fall(case, n_steps) for case in cases if self._ln_bf(case.hypothesis) < 0]
        return replace(figures, falls=falls)

    def _fall(self, case: Case, n_steps: int) -> Fall:
        counts = step_table(case.hypothesis, case.form, case.step, n_steps)
        size, ln_bf = size_of(counts), self._ln_bf(case.hypothesis)
        few = size.people <= _MOST_FRAGILE
        variants = with_a_handful_moved(case.hypothesis, counts) if few else []
        moved = max([ln_bf, *map(self._ln_bf, variants)])
        return Fall(case.form, case.lower, case.upper, ln_bf, case.people, *size, moved)

    def _leave_out_styles(
        self, items: dict[str, ItemFigures], responses: Responses, in_score: np.ndarray
    ) -> None:
        for style, shown in styled(responses).items():
            for table in rest_score_tables(responses, in_score, "", left_out=shown):
                falls = list(_may_be_style(items[table.item])) if table.item in items else []
                for case in step_cases(table.counts, self._settings.min_group) if falls else ():
                    for fall in falls:
                        same = (case.form, case.lower, case.upper)
                        testable = case.hypothesis.n_score_groups > 1
                        if testable and same == (fall.form, fall.lower, fall.upper):
                            fall.without[style] = [self._ln_bf(case.hypothesis), case.people]

    def _ln_bf(self, hypothesis: Hypothesis) -> float:
        if hypothesis not in self._found:
            rng = np.random.default_rng(self._settings.seed)
            self._found[hypothesis] = evaluate(hypothesis, self._settings, rng)
        evidence = self._found[hypothesis]
        return 0.0 if evidence.method == "lower bound" else evidence.ln_bf


@dataclass(eq=False)
class _Scored:
    """Mokken's H of some items, computed when it is first needed."""

    responses: Responses
    partners: np.ndarray | None = None

    @property
    def is_possible(self) -> bool:
        return len(self.responses.items) <= MOST_ITEMS

    @cached_property
    def people(self) -> tuple[Ints, Ints]:
        return people_used(self.responses, None)

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.of(*self.people)

    @cached_property
    def found(self) -> Floats:
        return coefficients(*self.people, self.pairs, self.partners)

    def figures(self) -> dict[str, ItemFigures]:
        """Each item's H and its parts."""
        pairs, (h, se) = self.pairs, self.found[:, :-1]
        partners = np.ones(len(h), bool) if self.partners is None else self.partners
        related = partners & (h > 2.58 * se)
        h_related = ratio(pairs.covariance @ related, pairs.most @ related)
        covariance, most = pairs.step_covariance @ partners, pairs.step_most @ partners
        figures = {}
        for j, (item, codes) in enumerate(self.responses.categories.items()):
            own = _figures(h[j], se[j], covariance[j], most[j], len(codes) - 1)
            figures[item] = replace(own, h_related=float(h_related[j])) if related[j] else own
        return figures

    def table(self) -> pd.DataFrame:
        return item_table(self.responses.items, self.found, int(self.people[1].sum()))


def _figures(h: float, se: float, covariance: Floats, most: Floats, n_steps: int) -> ItemFigures:
    # Top categories that nobody chose have no step in `Pairs`.
    steps = np.pad([covariance, most], [(0, 0), (0, n_steps)])[:, :n_steps].tolist()
    return ItemFigures(float(h), float(se), steps[0], steps[1])


def _may_be_style(figures: ItemFigures) -> Iterator[Fall]:
    if figures.h >= LEAST_H:
        yield from figures.falls
