"""One item's way from raw answer to rank: reverse, then order, then merge."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, as_codes, code_key, numbers, span
from polybayes.inputs.names import BINARY, REVERSED


@dataclass(frozen=True)
class Scale:
    """How one item is coded.

    Attributes
    ----------
    groups
        By rank, the codes (after reversal) that count as that category: one, unless merged.
    categories
        By rank, the code that results show.
    mirror
        The whole response scale on which raw answers are reversed; empty if they are not.
    missing
        Raw codes that stand for no answer.
    declared
        Whether the user stated the categories. If not, they are the codes that occurred.
    precoded
        Whether the answers were made in these categories, as simulated ones are, and so
        were never raw.
    binary
        Whether they came dichotomised, at a cut that is not known.
    parts
        Of a testlet, whose raw answer is the sum of their ranks: its items, with their scales.
    """

    groups: tuple[tuple[Code, ...], ...]
    categories: tuple[Code, ...]
    mirror: tuple[Code, ...] = ()
    missing: tuple[Code, ...] = ()
    declared: bool = False
    precoded: bool = False
    binary: bool = False
    parts: tuple[tuple[str, Scale], ...] = ()

    @classmethod
    def of(cls, codes: Iterable[Code], **settings: object) -> Scale:
        """A scale with one category per code."""
        codes = tuple(codes)
        return cls(tuple(zip(codes)), codes, **settings)  # type: ignore[arg-type]

    @property
    def codes(self) -> tuple[Code, ...]:
        """The codes after reversal and before merging, from lowest to highest."""
        return tuple(code for group in self.groups for code in group)

    @property
    def is_merged(self) -> bool:
        """Whether the categories are anything but the codes themselves."""
        return self.codes != self.categories

    @property
    def is_relabelled(self) -> bool:
        """Whether a category is shown as a number that means another one among raw answers."""
        pairs = zip(self.categories, self.groups, strict=True)
        return any(not isinstance(label, str) and label not in group for label, group in pairs)

    @property
    def mark(self) -> str:
        """The ending that tells a column of these categories from one of raw answers."""
        if self.binary or self.is_relabelled:
            return BINARY
        return REVERSED if self.mirror else ""

    def mirrored(self, code: Code) -> Code:
        """The code at the other end of the scale. Mirroring twice gives the code back."""
        return self.mirror[-1 - self.mirror.index(code)] if code in self.mirror else code

    def code_ranks(self) -> dict[Code, int]:
        """The rank of each code after reversal."""
        return {code_key(code): rank for rank, group in enumerate(self.groups) for code in group}

    def joined_ranks(self) -> dict[Code, int]:
        """The rank of each category of merged words, which no raw answer can be taken for."""
        pairs = enumerate(zip(self.categories, self.groups, strict=True))
        return {code_key(c): rank for rank, (c, g) in pairs if isinstance(c, str) and c not in g}

    def raw_ranks(self) -> dict[Code, int]:
        """The rank of each raw answer."""
        pairs = ((code, rank) for rank, group in enumerate(self.groups) for code in group)
        return {code_key(self.mirrored(code)): rank for code, rank in pairs}

    def category_ranks(self) -> dict[Code, int]:
        """The rank of each category as results show it."""
        return {code_key(code): rank for rank, code in enumerate(self.categories)}

    def ranks_for(self, codes: Iterable[Code]) -> dict[Code, int]:
        """The ranks of codes that may be this scale's categories, or its codes before merging."""
        shown = self.category_ranks()
        return shown if all(code_key(code) in shown for code in codes) else self.code_ranks()

    def rank(self, item: str, code: Code) -> int:
        """The rank of a category that the user names."""
        rank = self.ranks_for([code]).get(code_key(code))
        if rank is None:
            raise InputError(
                f"Item '{item}' has no category {code!r}; it has {span(self.categories)}."
            )
        return rank

    def merged(self, item: str, codes: Iterable[Code]) -> Scale:
        """Make neighbouring categories one, under the lowest number or the joined words."""
        codes = as_codes(codes)
        ranks = sorted({self.rank(item, code) for code in codes})
        if len(ranks) < 2 or ranks[-1] - ranks[0] >= len(ranks):
            raise InputError(
                f"Merging needs two or more neighbouring categories of item '{item}' "
                f"({span(self.categories)}), not {listing(codes) or 'none'}."
            )
        if len(ranks) == len(self.groups):
            raise InputError(f"Merging all categories of item '{item}' would make it constant.")
        start, stop = ranks[0], ranks[-1] + 1
        labels = self.categories[start:stop]
        label = " / ".join(map(str, labels)) if isinstance(labels[0], str) else labels[0]
        return replace(
            self,
            groups=(*self.groups[:start], sum(self.groups[start:stop], ()), *self.groups[stop:]),
            categories=(*self.categories[:start], label, *self.categories[stop:]),
        )

    def cut(self, item: str, code: Code) -> int:
        """The lowest rank at or above a code, which may lie between two numeric categories."""
        ascending = numbers(self.codes)
        if not self.is_merged and list(self.codes) == ascending and not isinstance(code, str):
            code = next((category for category in ascending if category >= code), code)
        return self.rank(item, code)

    def split(self, rank: int) -> Scale:
        """Two categories: 1 from this rank upwards and 0 below it."""
        groups = (sum(self.groups[:rank], ()), sum(self.groups[rank:], ()))
        return replace(self, groups=groups, categories=(0, 1))

    def widened(self, item: str, codes: Sequence[Code]) -> Scale:
        """The scale with exactly these codes (after reversal), keeping its merges."""
        if tuple(codes) in (self.categories, self.codes):
            return self
        if self.mirror and (outside := [code for code in codes if code not in self.mirror]):
            raise InputError(
                f"Item '{item}' was reversed on the scale {span(self.mirror)}, which lacks "
                f"{listing(outside)}; give the whole scale as `categories` when reading the data."
            )
        if not self.is_merged:
            return replace(self, groups=tuple(zip(codes)), categories=tuple(codes))
        merges = {group[0]: group for group in self.groups}
        labels = dict(zip(self.groups, self.categories, strict=True))
        later = {code for group in self.groups for code in group[1:]}
        groups = tuple(merges.get(code, (code,)) for code in codes if code not in later)
        wider = replace(self, groups=groups, categories=tuple(labels.get(g, g[0]) for g in groups))
        if self.is_relabelled or tuple(codes) not in (wider.categories, wider.codes):
            raise InputError(
                f"Item '{item}' has merged categories ({span(self.categories)}) that do not fit "
                f"{span(codes)}; give `categories` when reading the data, before merging."
            )
        return wider
