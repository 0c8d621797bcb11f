"""Which columns are items: ids, ages, weights and counts are not."""

import re
from collections.abc import Collection, Mapping
from statistics import median

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Code, Column, code_key, numbers
from polybayes.inputs.names import key
from polybayes.inputs.totals import doubts_from_totals
from polybayes.limits import MAX_CATEGORIES

COUNT_NAMES = {"count", "counts", "freq", "frequency", "n"}
ITEM_NAMES = {"item", "items", "item id", "itemid", "item name", "question", "variable"}
_PEOPLE = {"respondent", "participant", "subject", "student", "pupil", "person", "examinee"}
_IDS = {
    *_PEOPLE,
    *(f"{word}id" for word in _PEOPLE),
    *("id", "pid", "uid", "caseid", "userid", "seqn", "idstud", "cntstuid", "name", "candidate"),
}
NOTE_NAMES = {"comment", "comments", "note", "notes", "remark", "remarks", "description"}
_NEVER_ITEMS = {"gender", "female", "male"}
_BACKGROUND = {
    *_IDS,
    *COUNT_NAMES,
    *NOTE_NAMES,
    *("age", "sex", "weight", "weights", "wt", "wgt", "fstuwt", "group", "class", "school"),
    *("grade", "country", "booklet", "wave", "year", "date", "timestamp", "duration", "email"),
    *("total", "sum", "score", "mean", "index"),
}


def words(name: str) -> list[str]:
    """The words of ``Student ID``, ``student_id`` or ``StudentId``, in lower case."""
    return re.findall(r"[^\W_]+", key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def is_row_names(name: str) -> bool:
    """Whether this is what R and pandas make of a column that has no name."""
    return key(name) in {"", "...1", "rownames"} or key(name).startswith("unnamed: ")


def is_id_name(name: str) -> bool:
    """Whether a column is called ``id``, ``student``, ``Person No``, ``ResponseId``, ..."""
    parts = [word for word in words(name) if word not in {"no", "nr", "number", "code"}]
    return parts[-1:] == ["id"] or (len(parts) == 1 and parts[0] in _IDS)


def is_background_name(name: str) -> bool:
    """Whether a column is called what columns that describe respondents are called."""
    return is_id_name(name) or is_row_names(name) or key(name) in _BACKGROUND | _NEVER_ITEMS


def find_items(columns: Mapping[str, Column], stated: Collection[str]) -> list[str]:
    """The columns to analyse, when the user has not listed them.

    A column is left out if both its name and its values say that it is no item. If only one of
    them does, the user is asked. The ``stated`` ones, named in some argument, are items.
    """
    for name, column in columns.items():
        if " ".join(words(name)) in ITEM_NAMES and sum(column.tally.values()) > len(column.tally):
            raise InputError(
                f"Column '{name}' suggests one row per answer; for such data give `id`, and the "
                "item and answer columns as `long`, or else list the items with `items`."
            )
    suspects = {name for name in columns if name not in stated and is_background_name(name)}
    if any(key(name) == "m" for name in columns):  # items are lettered a, b, ..., n
        suspects = {name for name in suspects if key(name) != "n"}
    plain = [column.tally for name, column in columns.items() if name not in suspects]
    scale = {code_key(c) for tally in plain if len(tally) <= MAX_CATEGORIES for c in tally}
    tops = [codes[-1] for codes in map(numbers, plain) if codes]
    usual_top = median(tops) if tops else None
    items, doubts = [], {}
    for name, column in columns.items():
        if name in suspects:
            _require_evident(name, column.tally, scale)
        elif name in stated or not (oddity := _oddity(column.tally, usual_top)):
            items.append(name)
        elif not _BACKGROUND.intersection(words(name)):
            doubts[name] = oddity
    for name, reason in doubts_from_totals(columns, items).items():
        if name not in stated:
            doubts[name] = reason
    if doubts:
        reasons = "; ".join(f"'{name}' {reason}" for name, reason in list(doubts.items())[:4])
        raise InputError(
            f"Not every column looks like an item ({reasons}); read the responses with "
            f"`ignore={list(doubts)[:20]}`, or say what to analyse with `id`, `ignore` and `items`."
        )
    if not items:
        raise InputError(
            f"None of the columns {listing(columns)} is an item; list them as `items`."
        )
    return items


def _require_evident(name: str, tally: Mapping[Code, int], scale: set[Code]) -> None:
    """Refuse to leave out a column that could be an item, as 'weight' is in depression scales."""
    if key(name) in _NEVER_ITEMS or words(name)[-1:] == ["id"] or len(tally) < 2:
        return
    if 2 * sum(n for code, n in tally.items() if code_key(code) in scale) > sum(tally.values()):
        if is_row_names(name) and max(tally.values()) > 1:
            raise InputError("A column of answers has no name in the header.")
        if not is_row_names(name):
            raise InputError(
                f"Column '{name}' has the items' codes but not the name of an item; leave it out "
                "with `ignore`, name it as `id` or `count`, or list the items with `items`."
            )


def _oddity(tally: Mapping[Code, int], usual_top: float | None) -> str | None:
    """Why these values cannot be answers on a scale like that of the other columns."""
    codes = numbers(tally)
    if len(tally) > MAX_CATEGORIES:
        return f"has {len(tally):,} different values, and the limit is {MAX_CATEGORIES}"
    if not codes or usual_top is None:
        return None
    far = codes[0] >= 10 and codes[0] > 2 * usual_top and len(codes) > 1
    # Partial credit starts at 0; weights and ability estimates are fractions throughout.
    fractions = sum(not float(4 * code).is_integer() for code in codes)
    if far or (fractions > 1 and 0 not in codes and float(usual_top).is_integer()):
        return f"runs from {codes[0]} to {codes[-1]}"
    return None
