"""Lists and dicts as people type them on a command line."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any

from polybayes.errors import InputError, listing

_KEYED = re.compile(r"(.*?[^<>=,\s])\s*=(.*)", re.DOTALL)  # ">=5" is a code, and has no key


def listed(words: Iterable[str] | None) -> list[str] | None:
    """Values separated by commas or spaces. One in double quotes may hold a comma."""
    if words is None:
        return None
    rows = csv.reader([" ".join(word.splitlines()) for word in words], skipinitialspace=True)
    return [value.strip() for row in rows for value in row if value.strip()]


def keyed(option: str, words: Sequence[str] | None) -> dict[str, list[str]] | list[str] | None:
    """One list for all items, or a list for each of ``a=1,2 b=3 4`` or ``a=1,2,b=3``."""
    values = listed(words) or []
    if not any(map(_KEYED.fullmatch, values)):
        return values or None
    if not _KEYED.fullmatch(values[0]):
        raise InputError(f"{option} takes values for all items or ITEM=VALUES for some, not both.")
    found: dict[str, list[str]] = {}
    for value in values:
        if match := _KEYED.fullmatch(value):
            own, value = found.setdefault(match[1], []), match[2].strip()
        own += [value] if value else []
    return found


def grouped(codes: dict[str, list[str]] | list[str] | None) -> Any:
    """Categories in which ``10+11`` is one category with two codes."""
    if isinstance(codes, dict):
        return {item: grouped(own) for item, own in codes.items()}
    return codes and [c.split("+") if re.fullmatch(r"\d+(\+\d+)+", c) else c for c in codes]


def by_name(option: str, groups: Sequence[Sequence[str]] | None) -> dict[str, list[str]]:
    """The values of a repeatable option, which all need a name of their own."""
    values: dict[str, list[str]] = {}
    for words in groups or ():
        if not isinstance(found := keyed(f"--{option}", words), dict):
            raise InputError(f"--{option} takes a name and its values, as in --{option} name=a,b.")
        if twice := [name for name in found if name.casefold() in map(str.casefold, values)]:
            raise InputError(f"`{option}` names {listing(twice)} more than once.")
        values |= found
    return values


def chains(groups: Sequence[Sequence[str]] | None) -> list[list[str]] | None:
    """Each ``--hierarchy a b c`` is one chain, and ``a,b a,c`` or ``a>b,a>c`` are two."""
    found = []
    for words in groups or ():
        values, parts = listed(words) or [], [listed([word]) or [] for word in words]
        if all(">" in value.strip(">") for value in values):
            found += [re.split(r"\s*-?>\s*", value) for value in values]
        elif all(
            len(part) > 1 and not w.endswith(",") for part, w in zip(parts, words, strict=True)
        ):
            found += parts
        else:
            found.append(values)
    return found or None
