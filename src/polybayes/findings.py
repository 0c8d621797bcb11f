"""What a check found, as data. Sentences are made from a finding, and never read back."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from polybayes.display import Described
from polybayes.errors import listing

LEVELS = FINE, NOTE, CAUTION, PROBLEM = "fine", "note", "caution", "problem"
ITEMS = "Items"  # the topic of a finding about one item, whose sentence follows the item's name


@dataclass(frozen=True)
class Kind:
    """A kind of finding: where a report puts it, and how it is worded.

    ``sentence`` and ``advice`` are format strings over the finding's figures and ``subject``.
    A sentence that varies in more than its figures is a function of them.
    """

    name: str
    topic: str
    section: str
    sentence: str | Callable[..., str]
    advice: str = ""
    checked: bool = True  # false for the finding that a check could not be made

    def found(self, level: str, subject: Iterable[Any] = (), /, **figures: Any) -> Finding:
        """A finding of this kind."""
        return Finding(self, level, tuple(subject), figures)


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. ``subject`` names the items or attributes concerned, if any.

    Attributes
    ----------
    kind : Kind
        The check: its ``name``, and the ``topic`` that a report puts it under.
    level : {"fine", "note", "caution", "problem"}
        How grave it is.
    figures : dict
        The numbers that `text` is made from.
    """

    kind: Kind
    level: str
    subject: tuple[Any, ...]
    figures: Mapping[str, Any]

    @property
    def text(self) -> str:
        """The finding in words."""
        sentence = self.kind.sentence
        word = sentence.format if isinstance(sentence, str) else sentence
        return word(subject=listing(self.subject, 16), **self.figures)

    @property
    def advice(self) -> str:
        """What to do about it, if anything."""
        return "" if self.level == FINE else self.kind.advice.format(**self.figures)


@dataclass(frozen=True, repr=False)
class Verdict(Described):
    """Whether to trust a result, which items need attention, and what to do next.

    Attributes
    ----------
    level : {"fine", "caution", "problem"}
        That of the gravest finding. A note is no fault.
    headline : str
        The verdict in a sentence.
    steps : list of str
        What to do next, the most pressing first.
    limits : str
        What no check can tell.
    found : list of Finding
        The rows of `findings`, with their figures.
    n_items : int
        The number of items that were judged.

    See Also
    --------
    Result.verdict : The verdict on a fit.

    ScaleAnalysis.verdict : The verdict on a questionnaire's scales.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1)
    >>> verdict = pb.analyse_scales(responses, seed=1).verdict()
    >>> verdict.findings.columns.tolist()
    ['level', 'topic', 'kind', 'subject', 'finding', 'next_step', 'checked']
    """

    level: str
    headline: str
    found: list[Finding]
    steps: list[str]
    n_items: int
    limits: str = ""

    @property
    def findings(self) -> pd.DataFrame:
        """A row for each finding, the gravest first and those about single items last.

        The columns are ``level``, ``topic``, ``kind``, the items or attributes that are its
        ``subject``, the ``finding`` in words, the ``next_step``, and whether it was ``checked``.
        """
        rows = [
            (f.level, f.kind.topic, f.kind.name, ", ".join(map(str, f.subject)))
            + (f.text, f.advice, f.kind.checked)
            for f in by_gravity(self.found)
        ]
        columns = ["level", "topic", "kind", "subject", "finding", "next_step", "checked"]
        return pd.DataFrame(rows, columns=columns)

    def description(self) -> dict[str, str]:
        """The headline, the faults, the next step, and what was and was not checked."""
        lines = {"Verdict": f"{self.level.capitalize()}. {self.headline}"}
        for level in (PROBLEM, CAUTION, NOTE):
            own = [finding.text for finding in self.checks if finding.level == level]
            for place, text in enumerate(own, 1):
                lines[level.capitalize() + (f" {place}" if len(own) > 1 else "")] = text
        if self.items:
            lines["Items to look at"] = listing(self.items, 8)
        if self.level != FINE and self.steps:
            lines["Next"] = self.steps[0]
        for label, checked in (("Checked", True), ("Not checked", False)):
            topics = [f.kind.topic for f in self.checks if f.kind.checked == checked]
            words = [in_sentence(topic) for topic in dict.fromkeys(topics)]
            if not checked and self.limits:
                words.append(self.limits)
            if words:
                lines[label] = ", ".join(words)
        return lines

    @property
    def checks(self) -> list[Finding]:
        """The findings about the analysis as a whole, gravest first."""
        return [finding for finding in by_gravity(self.found) if finding.kind.topic != ITEMS]

    @property
    def items(self) -> dict[str, str]:
        """What is the matter with each item that needs attention, the most pressing first."""
        faults: dict[str, list[str]] = {}
        for finding in by_gravity(self.found):
            if finding.kind.topic == ITEMS:
                faults.setdefault(finding.subject[0], []).append(finding.text)
        return {item: "; ".join(own) + "." for item, own in faults.items()}


def by_gravity(found: Iterable[Finding]) -> list[Finding]:
    """The findings about the whole analysis, gravest first, and then likewise those about items."""
    return sorted(found, key=lambda f: (f.kind.topic == ITEMS, -LEVELS.index(f.level)))


def in_sentence(topic: str) -> str:
    """A topic without its capital, unless that is a letter's name, as in Q-matrix."""
    return topic if topic[1] == "-" else topic.lower()


def number(n: float, noun: str) -> str:
    """``1 item``, ``1,000 states``"""
    return f"1 {noun}" if n == 1 else f"{n:,.0f} {noun}s"


def percent(share: float) -> str:
    """A share that is never rounded up to certainty."""
    return "over 99%" if share > 0.995 else f"{share:.0%}"


def beside(value: float, bound: float, decimals: int = 2) -> str:
    """A figure that is judged by a bound, with more decimals if it would round to that."""
    while round(float(value), decimals) == bound and not math.isclose(value, bound):
        decimals += 1
    return f"{value:,.{decimals}f}"


def p_value(p: float) -> str:
    """As journals print it."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
