"""How raw answers became ranks, kept so that new answers can go the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from polybayes.inputs.codes import Code
from polybayes.inputs.layout import Layout
from polybayes.inputs.scale import Scale

if TYPE_CHECKING:
    from polybayes.inputs.responses import Responses


@dataclass(frozen=True)
class Coding:
    """The record of how a data set was coded. It holds no respondent's id or answers.

    Attributes
    ----------
    scales
        Each item's missing codes, reversal, categories and merges, in the items' order.
    layout
        The columns that held ids, counts and, in long data, items and answers.
    ignored
        Columns that were not analysed.
    """

    scales: dict[str, Scale]
    layout: Layout = field(default_factory=Layout)
    ignored: tuple[str, ...] = ()

    @property
    def items(self) -> tuple[str, ...]:
        """The items, in order."""
        return tuple(self.scales)

    @property
    def categories(self) -> dict[str, tuple[Code, ...]]:
        """Each item's codes by rank, after reversal and merges."""
        return {item: scale.categories for item, scale in self.scales.items()}

    @property
    def reverse(self) -> tuple[str, ...]:
        """The reversed items."""
        return tuple(item for item, scale in self.scales.items() if scale.mirror)

    @property
    def missing(self) -> dict[str, tuple[Code, ...]]:
        """The raw codes that stand for no answer, for the items that have any."""
        return {item: scale.missing for item, scale in self.scales.items() if scale.missing}

    def select(self, items: Sequence[str]) -> "Coding":
        """The coding of some of the items, in the given order."""
        scales = {item: self.scales[item] for item in items}
        dropped = (item for item in self.scales if item not in scales)
        return Coding(scales, self.layout, (*self.ignored, *dropped))

    def with_scales(self, scales: Mapping[str, Scale]) -> "Coding":
        """The coding with some items' scales replaced."""
        return replace(self, scales=self.scales | dict(scales))

    def apply(self, data: Any) -> "Responses":
        """Code new answers into the same items, order and categories, exactly once.

        Parameters
        ----------
        data
            A file, DataFrame or array of raw answers, or `Responses`. Items match by name,
            and other columns are ignored. Of `Responses`, only what has not been done to them
            yet is done: none is reversed twice, and simulated ones are not reversed at all.

        Raises
        ------
        InputError
            If an item is absent, or has a code that this coding never saw.
        """
        from polybayes.inputs.scoring import apply_coding

        return apply_coding(self, data)

    def to_dict(self) -> dict[str, Any]:
        """The coding as plain values that JSON can hold."""
        # A list keeps the items' order even where a writer sorts keys.
        scales = [{"item": item, **vars(scale)} for item, scale in self.scales.items()]
        record = {"scales": scales, "layout": vars(self.layout), "ignored": self.ignored}
        return _nested(record, list)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Coding":
        """Rebuild a coding from `to_dict`."""
        record = _nested(dict(record), tuple)
        scales = {scale.pop("item"): Scale(**scale) for scale in record["scales"]}
        return cls(scales, Layout(**record["layout"]), record["ignored"])


def _nested(value: Any, sequence: type) -> Any:
    """A copy in which every list or tuple is of the given type."""
    if isinstance(value, dict):
        return {name: _nested(entry, sequence) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return sequence(_nested(entry, sequence) for entry in value)
    return value
