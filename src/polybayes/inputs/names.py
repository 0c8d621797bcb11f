"""Names of items and columns, matched whatever their case and spacing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from polybayes.errors import InputError, listing

type Names = str | Iterable[Any]

# `Responses.to_frame` ends the names of recoded columns so. Unlike a frame's metadata, a name
# survives joins and files, and these are valid in R, SPSS and Stata too.
REVERSED, BINARY = "__reversed", "__binary"


def tidy(name: object) -> str:
    """A name as text, without the spaces around it. A spreadsheet's ``1.0`` is ``1``."""
    if isinstance(name, float):
        name = "" if np.isnan(name) else int(name) if name.is_integer() else name
    return "" if name is None else str(name).strip().strip("\ufeff\u200b")


def mark_of(name: object) -> str:
    """The ending that says how a column has been recoded, or nothing."""
    ending = tidy(name).lower()
    return next((mark for mark in (REVERSED, BINARY) if ending.endswith(mark)), "")


def unmarked(name: object) -> str:
    """The name of a column's item."""
    text = tidy(name)
    return text[: len(text) - len(mark_of(text))] if "__" in text else text


def key(name: object) -> str:
    """What two spellings of one name have in common."""
    return " ".join(unicodedata.normalize("NFKC", unmarked(name)).casefold().split())


def as_list(values: Any) -> list[Any]:
    """An argument that takes one value or several."""
    if values is None:
        return []
    return list(values) if np.iterable(values) and not isinstance(values, str) else [values]


def default_names(n: int, stem: str = "item") -> list[str]:
    """Names for the columns of a plain array."""
    return [f"{stem}{number}" for number in range(1, n + 1)]


def are_default(names: Iterable[str]) -> bool:
    """Whether these could all be names that `default_names` made up."""
    return all(re.fullmatch(r"item[1-9]\d*", name) for name in names)


def repeated[T](values: Iterable[T]) -> list[T]:
    """The values that occur more than once."""
    return [value for value, times in Counter(values).items() if times > 1]


def require_distinct(names: Iterable[str], what: str, where: str) -> None:
    """Refuse a name that is used twice."""
    names = list(names)
    again = set(repeated(map(key, names)))
    if twice := dict.fromkeys(name for name in names if again and key(name) in again):
        raise InputError(f"Duplicate {what} {listing(twice)} in {where}: each needs its own name.")


def match(wanted: Iterable[object], names: Sequence[str]) -> list[str | None]:
    """The spelling in ``names`` of each wanted name, or ``None``. An exact match comes first."""
    exact = set(names)
    found = [tidy(name) for name in wanted]
    if exact.issuperset(found):
        return list(found)
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        spellings.setdefault(key(name), []).append(name)

    def spell(name: str) -> str | None:
        options = [name] if name in exact else spellings.get(key(name), [])
        if len(options) > 1:
            raise InputError(f"'{name}' could mean any of {listing(options)}; rename one of them.")
        return options[0] if options else None

    return [spell(name) for name in found]


def find(wanted: Names, names: Sequence[str], asker: str, what: str = "item") -> list[str]:
    """Like `match`, but refuse unknown and repeated names, saying who asked for them."""
    wanted = [tidy(name) for name in as_list(wanted)]
    found = match(wanted, names)
    if unknown := [name for name, hit in zip(wanted, found, strict=True) if hit is None]:
        close = get_close_matches(unknown[0], set(names).difference(found), n=1)
        ending = f"; did you mean '{close[0]}'?" if close and len(unknown) == 1 else "."
        raise InputError(
            f"{asker} names the {what if len(unknown) == 1 else what + 's'} {listing(unknown)}, "
            f"which the responses do not have{ending}"
        )
    hits = [hit for hit in found if hit is not None]
    require_distinct(hits, what, asker[0].lower() + asker[1:])
    return hits


def by_item(
    argument: str, value: Any, items: Sequence[str], others: Sequence[str] = ()
) -> dict[str, Any]:
    """Spread an argument that is given once for all items, or as a dict by item.

    The dict may also name ``others``: columns of the data that this analysis does not use.
    """
    if value is None:
        return {}
    lists = value.values() if isinstance(value, Mapping) else [value]
    if argument == "categories" and any(isinstance(codes, set | frozenset) for codes in lists):
        raise InputError(
            "`categories` needs a list from lowest to highest, and a set has no order."
        )
    if not isinstance(value, Mapping):
        return dict.fromkeys(items, as_list(value))
    named = find(list(value), [*items, *others], f"`{argument}`")
    given = dict(zip(named, value.values(), strict=True))
    return {item: as_list(given[item]) for item in items if item in given}
