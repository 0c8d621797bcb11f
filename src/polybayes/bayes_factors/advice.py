"""One action for each item, from its Bayes factors, its H and the size of its violations."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polybayes.bayes_factors.diagnosis import FEWEST_SHARING, Fall, ItemFigures, least_h
from polybayes.bayes_factors.falls import HANDFUL
from polybayes.bayes_factors.manifest import ManifestTable
from polybayes.bayes_factors.scalability import BENCHMARK
from polybayes.bayes_factors.styles import EXTREME, STRAIGHT
from polybayes.errors import listing
from polybayes.findings import CAUTION, FINE, ITEMS, NOTE, PROBLEM, Finding, Kind, beside
from polybayes.inputs.codes import Code

KEEP, REVERSE, MERGE, DROP = "keep", "reverse", "merge", "drop"
LEAST_FALL = 0.03  # in probability; Mokken scale analysis usually ignores less
_Z = 1.96


@dataclass(frozen=True)
class Advice:
    """What to do with an item, and why.

    ``runs`` are the categories to merge. ``worst`` is the violated step with the most evidence.
    """

    action: str
    finding: Finding
    runs: Sequence[Sequence[Code]] = ()
    worst: Fall | None = None
    fragile: bool = False
    style: str = ""

    @property
    def needs_attention(self) -> bool:
        return self.finding.level in (CAUTION, PROBLEM)


def merges_in_words(runs: Sequence[Sequence[Code]]) -> str:
    """``1 and 2, and also 4 and 5``"""
    return ", and also ".join(listing(run, 99) for run in runs)


def _size(worst: Fall) -> str:
    return (
        f"ln BF {worst.ln_bf:.1f}; a fall of {worst.fall:.2f} in probability, with "
        f"{worst.people:,} of {worst.n:,} people out of order"
    )


_FRAGILE = f"fragile, as {HANDFUL} other answers or fewer in one score group would lift it"


def _about_merging(worst: Fall, runs: Any, fragile: bool, realigned: bool, **_: Any) -> str:
    doubt = f". The flag is {_FRAGILE}, but the ratio falls over the whole score" if fragile else ""
    if realigned:
        return (
            f"has categories out of order once the items that run against the score are turned "
            f"({_size(worst)}){doubt}: merge {merges_in_words(runs)}"
        )
    return (
        f"has categories out of order ({_size(worst)}){doubt}: consider merging categories "
        f"{merges_in_words(runs)}"
    )


def _kept(because: str) -> Callable[..., str]:
    def sentence(worst: Fall, runs: Any, style: str, **_: Any) -> str:
        flag = f"is flagged at categories {merges_in_words(runs)} ({_size(worst)})"
        return f"{flag}, but {because.format(style=style)}"

    return sentence


def item_kind(name: str, sentence: str | Callable[..., str]) -> Kind:
    """A kind of finding about one item."""
    return Kind(name, ITEMS, "items", sentence)


RUNS_AGAINST = item_kind(
    "runs against",
    "runs against the score (H = {h:.2f} once turned) and probably needs `reverse`, or has it "
    "wrongly",
)
BLURRED = item_kind(
    "blurred score", "cannot be judged while its score includes items that need reversing first"
)
CONSTANT = item_kind("constant", "got the same answer from everyone with a score: drop it")
UNRELATED = item_kind(
    "unrelated",
    "has too little in common with its scale (H = {h:z.2f}), which merging cannot cure: check its "
    "coding and wording, or drop it",
)
EVERY_STEP = item_kind(
    "all steps out of order",
    lambda worst, **_: (
        f"is out of order at every step ({_size(worst)}), which merging cannot cure: check its "
        "coding and wording, or drop it"
    ),
)
SOME_STEPS = item_kind("steps out of order", _about_merging)
RATIOS_ONLY = item_kind(
    "ratios only",
    _kept(
        "no cumulative probability falls: keep it for a sum score, not for a partial credit model"
    ),
)
STYLE = item_kind(
    "style", _kept("that looks like {style} answering, and not like a fault of the item: keep it")
)
FRAGILE = item_kind("fragile", _kept(f"the flag is {_FRAGILE}: keep it, unless new data agree"))
SLIGHT = item_kind("slight", _kept("that is too little to matter: keep it"))
WHOLE_ITEM = item_kind(
    "item out of order",
    "is out of order as a whole (ln BF {ln_bf:.1f}), though no single step is: look at its plot "
    "before you keep it",
)
WEAK = item_kind(
    "weak",
    lambda clear, h, **_: (
        f"{clear}, but is weak: H = {beside(h, BENCHMARK)} is below Mokken's {BENCHMARK}"
    ),
)
UNJUDGED = item_kind("unjudged", "{clear}, but too few people answered to judge it")
SOUND = item_kind("sound", "{clear}, and goes with its scale (H = {h:.2f})")


def advise(
    tables: Sequence[ManifestTable],
    figures: Mapping[str, ItemFigures],
    whole_item: Mapping[str, float],
    threshold: float,
    skip_unused: bool,
) -> Iterator[Advice]:
    """The advice on each item of one scale. ``whole_item`` has violated item-level tests' ln BF."""
    least = least_h(figures[table.item] for table in tables)
    violated = {t.item: _decisive(figures[t.item].falls, threshold) for t in tables}
    style = _shared_style(list(violated.values()), threshold)
    for table in tables:
        item = _Item(table, figures[table.item], violated[table.item], least, threshold)
        yield item.advice(style, whole_item.get(table.item), skip_unused)


def _decisive(falls: Sequence[Fall], threshold: float) -> list[Fall]:
    """The violated steps. Adjacent ratios involve two categories only, so they locate them best."""
    violated = [fall for fall in falls if fall.ln_bf <= -threshold]
    violated = [fall for fall in violated if fall.form == "adjacent"] or violated
    worst = {fall.lower: fall for fall in sorted(violated, key=lambda fall: -fall.ln_bf)}
    return [worst[lower] for lower in sorted(worst)]


def _is_due_to(style: str, fall: Fall, threshold: float) -> bool:
    """Whether most of the evidence for each person goes with the people who show the style."""
    ln_bf, n = fall.without.get(style, (fall.ln_bf, fall.n))
    return ln_bf / n > (0.5 if ln_bf > -threshold else 0.25) * fall.ln_bf / fall.n


def _shared_style(violated: Sequence[Sequence[Fall]], threshold: float) -> str:
    """The style that accounts for flags in several items, and in most of the flagged ones."""
    flagged = [falls for falls in violated if any(fall.without for fall in falls)]
    explained = Counter(
        style
        for style in (STRAIGHT, EXTREME)
        for falls in flagged
        if any(_is_due_to(style, fall, threshold) for fall in falls)
    )
    # Straight lines along an end are extreme too, so the narrower style wins a tie.
    style = max((STRAIGHT, EXTREME), key=explained.__getitem__)
    return style if explained[style] >= max(FEWEST_SHARING, len(flagged) / 2) else ""


@dataclass(frozen=True)
class _Item:
    table: ManifestTable
    figures: ItemFigures
    violated: list[Fall]
    least_h: float
    threshold: float

    def advice(self, style: str, whole_item: float | None, skip_unused: bool) -> Advice:
        h, used = self.figures.h, np.count_nonzero(self.table.counts.sum(axis=1))
        related = self.figures.best_h >= self.least_h
        unrelated = self.figures.is_unrelated(self.least_h)
        if used == 1:
            return self._as(DROP, CONSTANT)
        if self.figures.blurred and self.table.runs_against:
            return self._as(REVERSE, RUNS_AGAINST)
        if self.figures.blurred:
            level = CAUTION if self.violated or whole_item is not None else NOTE
            return Advice(KEEP, BLURRED.found(level, [self.table.item]))
        if self.table.runs_against:
            return self._as(DROP, UNRELATED) if unrelated else self._as(REVERSE, RUNS_AGAINST)
        excuses = [self._excuse(fall, style) for fall in self.violated]
        real = [fall for fall, excuse in zip(self.violated, excuses, strict=True) if not excuse]
        everywhere = len(real) == (used if skip_unused else len(self.table.codes)) - 1
        curable = self.figures.h_after(real) >= self.least_h or related
        if real and not everywhere and curable:
            return self._as(MERGE, SOME_STEPS, real)
        if unrelated or (real and not curable):
            return self._as(DROP, UNRELATED, self.violated)
        if real and self._cumulative_falls():
            return self._as(DROP, EVERY_STEP, real)
        if real:
            return self._as(KEEP, RATIOS_ONLY, real)
        for excuse in (STYLE, FRAGILE, SLIGHT):
            if falls := [f for f, own in zip(self.violated, excuses, strict=True) if own is excuse]:
                return self._as(KEEP, excuse, falls, style if excuse is STYLE else "")
        if whole_item is not None and not self.figures.realigned:
            return Advice(KEEP, WHOLE_ITEM.found(CAUTION, [self.table.item], ln_bf=whole_item))
        kind = SOUND if h >= BENCHMARK else WEAK if related else UNJUDGED
        clear = "shows no violation"
        if self.figures.realigned:
            clear += " once the items that run against the score are turned"
        level = FINE if kind is SOUND else NOTE
        return Advice(KEEP, kind.found(level, [self.table.item], h=h, clear=clear))

    def _excuse(self, fall: Fall, style: str) -> Kind | None:
        """Why a violated step is no reason to change the item."""
        if style and _is_due_to(style, fall, self.threshold):
            return STYLE
        if self._is_fragile(fall) and fall.trend > -_Z:
            return FRAGILE
        return SLIGHT if fall.fall < LEAST_FALL else None

    def _is_fragile(self, fall: Fall) -> bool:
        return fall.ln_bf_moved > -self.threshold

    def _cumulative_falls(self) -> bool:
        cumulative = (fall for fall in self.figures.falls if fall.form == "cumulative")
        return any(fall.ln_bf <= -self.threshold for fall in cumulative)

    def _as(self, action: str, kind: Kind, falls: Sequence[Fall] = (), style: str = "") -> Advice:
        runs: list[list[Code]] = []
        for fall in falls:
            if not runs or runs[-1][-1] != self.table.codes[fall.lower]:
                runs.append([self.table.codes[fall.lower]])
            runs[-1] += self.table.codes[fall.lower + 1 : fall.upper + 1]
        worst = min(falls, key=lambda fall: fall.ln_bf, default=None)
        fragile = bool(falls) and all(map(self._is_fragile, falls))
        figures = {"h": self.figures.h, "worst": worst, "runs": runs, "fragile": fragile}
        finding = kind.found(
            CAUTION if action == KEEP else PROBLEM,
            [self.table.item],
            **figures | {"style": style, "realigned": self.figures.realigned},
        )
        return Advice(action, finding, runs if action == MERGE else (), worst, fragile, style)
