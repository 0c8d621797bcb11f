"""Background variables: what is known of the respondents besides their answers."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Ints
from polybayes.errors import InputError, listing
from polybayes.findings import number
from polybayes.inputs.codes import Code, as_code, code_key, means_empty
from polybayes.inputs.names import find, match

MOST_LEVELS = 200


def as_variable(cells: pd.Series, missing: Collection[Code] = ()) -> pd.Series:
    """A column as numbers if all its cells are, and otherwise as text. No value is NaN.

    Text that differs only in case and spacing is one value. Ordered categories keep their order.
    """
    if cells.dtype.kind in "iufb":
        values = pd.Series(cells.to_numpy(float, na_value=np.nan))
        return _whole(values.mask(values.isin([c for c in missing if not isinstance(c, str)])))
    pointers, distinct = pd.factorize(cells)
    raw = pd.Series(np.asarray(distinct, object))
    codes = pd.to_numeric(raw, errors="coerce").astype(object)  # the quick way for most numbers
    codes[codes.isna()] = np.array([as_code(cell) for cell in raw[codes.isna()]], object)
    blank, spellings = set(map(code_key, missing)), dict[Any, Any]()
    kept = [
        None
        if pd.isna(code) or means_empty(code) or code_key(code) in blank
        else spellings.setdefault(code_key(code), code)
        for code in codes
    ]
    if not any(isinstance(code, str) for code in kept):
        return _whole(pd.Series(np.array([*kept, None], float)[pointers]))
    words = [None if code is None else str(as_code(code)) for code in kept]
    text = pd.Series(np.array([*words, None], object)[pointers])
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
        order = [
            spellings.get(code_key(c), c)
            for c in map(as_code, cells.dtype.categories)
            if c is not None
        ]
        stated = [str(code) for code in order if code_key(code) not in blank]
        levels = dict.fromkeys([*stated, *text.dropna().unique()])
        return text.astype(pd.CategoricalDtype(list(levels), ordered=True))
    return text


def _whole(values: pd.Series) -> pd.Series:
    is_whole = ((values % 1 == 0) & (values.abs() < 2**53)).all()
    return values.astype(np.int64) if is_whole else values


def per_respondent(name: str, cells: pd.Series, rows: Ints, ids: pd.Index) -> pd.Series:
    """From long data, each respondent's one value. It need stand in only one of their rows."""
    grouped = as_variable(cells).groupby(rows)
    if (differs := grouped.nunique().to_numpy() > 1).any():
        raise InputError(
            f"Column '{name}' has several values for respondent {listing(ids[differs].tolist())}; "
            "it must describe the person, and be the same in all their rows."
        )
    return grouped.first()


def require_complete(name: str, is_missing: Bools, ids: pd.Index, advice: str) -> None:
    """Refuse a column with gaps, and say whose they are."""
    if is_missing.any():
        noun = "row" if isinstance(ids, pd.RangeIndex) else "id"
        whose = (ids[is_missing] + 1 if noun == "row" else ids[is_missing]).tolist()
        raise InputError(
            f"Column '{name}' is missing for {number(len(whose), 'respondent')} "
            f"({noun} {listing(whose, 3)}); {advice}."
        )


def complete_columns(background: pd.DataFrame, names: Sequence[str], asker: str) -> pd.DataFrame:
    """The named background variables, under the asker's spelling. Nobody is dropped for a gap."""
    known = list(background.columns)
    if absent := [name for name, hit in zip(names, match(names, known), strict=True) if not hit]:
        have = f"only {listing(known, 8)}" if known else "none"
        raise InputError(
            f"{asker} needs the background variable {listing(absent)}, and these responses have "
            f"{have}; read them with `background={[*known, *absent]}`."
        )
    chosen = background[find(names, known, asker, "column")].set_axis(list(names), axis=1)
    for name, values in chosen.items():
        advice = "give them a value or a category of their own, or leave those rows out"
        require_complete(name, values.isna().to_numpy(), chosen.index, advice)
    return chosen


def levels_of(name: str, values: pd.Series) -> list[Code]:
    """The groups that a variable forms: in their stated order, or else sorted."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        found = values.dtype.categories.tolist()
    else:
        found = sorted(values.unique().tolist())
    if len(found) > MOST_LEVELS:
        raise InputError(
            f"Column '{name}' has {len(found):,} different values, and the limit is {MOST_LEVELS} "
            "groups; merge some, or use a numeric column in pb.Regression."
        )
    if len(found) < 2:
        raise InputError(f"Column '{name}' has one value throughout, so it tells nobody apart.")
    return [int(v) if isinstance(v, float) and v.is_integer() else v for v in found]


def positions_in(name: str, values: pd.Series, levels: Sequence[Code]) -> Ints:
    """By row, its value's place among the levels that a fit knows."""
    pointers, distinct = pd.factorize(values)

    def spelling(value: Any) -> Any:
        return code_key(as_code(value) or 0)

    place = {spelling(level): position for position, level in enumerate(levels)}
    if unseen := [value for value in distinct.tolist() if spelling(value) not in place]:
        raise InputError(
            f"Column '{name}' has the group {listing(unseen)}, which the fit never saw; it knows "
            f"{listing(levels, 8)}."
        )
    return np.array([place[spelling(value)] for value in distinct.tolist()], int)[pointers]


def describe_background(background: pd.DataFrame) -> list[tuple[str, str]]:
    """A labelled line, which shows nobody's value."""
    words = []
    for name, values in background.items():
        kind = "numbers" if values.dtype.kind in "if" else "text"
        gaps = f", {values.isna().sum():,} missing" if values.hasnans else ""
        words.append(f"'{name}' ({kind}, {number(values.nunique(), 'value')}{gaps})")
    return [("Background", ", ".join(words))] if words else []


def background_record(background: pd.DataFrame) -> dict[str, Any]:
    """Arrays and plain values, for a saved file. Text goes as pointers to its distinct values."""
    arrays, variables = {}, []
    for place, (name, values) in enumerate(background.items()):
        if values.dtype.kind in "if":
            arrays[f"background_{place}"] = values.to_numpy()
            variables.append([name, None, False])
        else:
            text = pd.Categorical(values)
            arrays[f"background_{place}"] = text.codes
            variables.append([name, text.categories.tolist(), text.ordered])
    return arrays | {"background": variables}


def background_from(record: dict[str, Any], index: pd.Index) -> pd.DataFrame:
    """The inverse of `background_record`."""
    columns = {}
    for place, (name, words, ordered) in enumerate(record.get("background", ())):
        values = record[f"background_{place}"]
        if ordered:
            values = pd.Categorical.from_codes(values, words, ordered=True)
        elif words is not None:
            values = np.array([*words, None], object)[values]
        columns[name] = pd.Series(values)
    return pd.DataFrame(columns, pd.RangeIndex(len(index))).set_axis(index)
