"""What a check found, as data. Sentences are made from a finding, and never read back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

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

    def found(self, level: str, subject: Iterable[Any] = (), /, **figures: Any) -> "Finding":
        """A finding of this kind."""
        return Finding(self, level, tuple(subject), figures)


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. ``subject`` names the items or attributes concerned, if any."""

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


@dataclass(frozen=True)
class Verdict:
    """What a report opens with: whether to trust it, which items need attention, what to do."""

    level: str
    headline: str
    findings: list[Finding]
    steps: list[str]
    n_items: int

    @property
    def checks(self) -> list[Finding]:
        """The findings about the analysis as a whole."""
        return [finding for finding in self.findings if finding.kind.topic != ITEMS]

    @property
    def items(self) -> dict[str, str]:
        """What is the matter with each item that needs attention, the most pressing first."""
        faults: dict[str, list[str]] = {}
        for finding in sorted(self.findings, key=lambda f: -LEVELS.index(f.level)):
            if finding.kind.topic == ITEMS:
                faults.setdefault(finding.subject[0], []).append(finding.text)
        return {item: "; ".join(own) + "." for item, own in faults.items()}


def number(n: float, noun: str) -> str:
    """``1 item``, ``1,000 states``"""
    return f"1 {noun}" if n == 1 else f"{n:,.0f} {noun}s"


def percent(share: float) -> str:
    """A share that is never rounded up to certainty."""
    return "over 99%" if share > 0.995 else f"{share:.0%}"
