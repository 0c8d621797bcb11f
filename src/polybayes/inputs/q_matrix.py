"""Q-matrices: which attributes each item requires."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing
from polybayes.inputs.alignment import (
    UNNAMED,
    align,
    are_numbers,
    is_unnamed,
    load_answers,
    model_table,
)
from polybayes.inputs.codes import Categories, as_code, as_codes, numbers
from polybayes.inputs.columns import ITEM_NAMES, is_row_names, words
from polybayes.inputs.names import default_names, key, match, repeated, require_distinct, tidy
from polybayes.inputs.q_entries import by_step, entries_of, split_steps
from polybayes.inputs.reader import require_variation
from polybayes.inputs.responses import Responses
from polybayes.inputs.summary import as_text, counted, say
from polybayes.limits import MAX_ATTRIBUTES, MAX_ITEMS, require_within

_ITEM_STYLE = re.compile(r"(i|it|item|q|question|task)[ ._-]?\d+\w?")
_ATTRIBUTE_STYLE = re.compile(r"(a|k|att|attr|attribute|alpha|skill)[ ._-]?\d+")


def read_q_matrix(
    source: Any,
    *,
    levels: bool | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Read a Q-matrix: 1 where an item requires an attribute, and 0 elsewhere.

    Parameters
    ----------
    source : path, DataFrame or array
        A file with a column of item names and one column per attribute, a DataFrame indexed by
        item, or an array. Rows may come in any order, and the table may be transposed. Without
        item names, the rows are the responses' items in order. Two columns may also give each
        item's attributes by name, in a list or in a row for each. For a sequential model, a
        column ``step`` or a second level of the index numbers each item's steps from 1.
    levels : bool, optional
        Whether entries above 1 are the levels of an attribute that items need. By default they
        are, but the reader asks if an attribute has only one such entry, or if there is no 0.
    header : bool, optional
        As in `read_responses`.
    sheet : str or int, optional
        As in `read_responses`.
    encoding : str, optional
        As in `read_responses`.
    verbose : bool, default True
        Whether to print what was read from a file.

    Returns
    -------
    DataFrame
        Items x attributes, or (item, step) x attributes.

    See Also
    --------
    check_q_matrix : Whether it can identify a model.

    Examples
    --------
    >>> table = pd.DataFrame({"item": ["a", "b", "c"], "add": [1, 0, 1], "multiply": [0, 1, 1]})
    >>> table.to_csv("q.csv", index=False)
    >>> pb.read_q_matrix("q.csv", verbose=False).loc["c"].to_dict()
    {'add': 1, 'multiply': 1}
    """
    if isinstance(source, pd.DataFrame) and source.index.nlevels == 2:
        source = source.rename_axis(["item", "step"]).reset_index()
    table = model_table(source, "Q-matrix", header=header, sheet=sheet, encoding=encoding)
    frame, steps = split_steps(table.frame)
    frame, items = _item_names(frame)
    if steps and items is None:
        raise InputError("The Q-matrix numbers steps, so it needs a column 'item' too.")
    if items is not None and not steps and _lists_attributes(frame, items):
        frame, items = _from_lists(frame.iloc[:, 0], items)
        table = table.noting("Layout", "attributes listed by item", named=True)
    unnamed = items is None or is_unnamed(frame, items)
    attributes = frame.columns.tolist()
    if not table.named or attributes == [str(k) for k in range(len(attributes))]:
        attributes = default_names(len(attributes), "A")
    items = items or default_names(len(frame))
    if not unnamed and not steps and table.named and _looks_transposed(items, attributes):
        frame, items, attributes = frame.T, attributes, items
        table = table.noting("Layout", "a column for each item")
    entries = entries_of(frame, items, attributes, levels)
    if steps:
        require_distinct(attributes, "attribute", "the Q-matrix")
        q_matrix = by_step(entries, items, steps, attributes)
        items = q_matrix.index.unique("item").tolist()
        _checked(by_item(q_matrix).to_numpy(), items, attributes)
        table = table.noting("Layout", f"a row for each of {len(steps)} steps")
    else:
        q_matrix = _checked(entries, items, attributes)
    if entries.max() > 1:
        tops = (f"{name} 0 to {top}" for name, top in q_matrix.max().items())
        table = table.noting("Levels", ", ".join(tops))
    if unnamed:
        q_matrix.attrs[UNNAMED] = True
    if verbose and table.from_file:
        headline = (
            f"Q-matrix of {counted(len(items), 'item')}, {counted(len(attributes), 'attribute')}"
        )
        lines = [("Items", "no names" if unnamed else listing(items, 6))]
        say(as_text(headline, [*table.notes, *lines, ("Attributes", listing(attributes, 16))]))
    return q_matrix


def by_item(q_matrix: pd.DataFrame) -> pd.DataFrame:
    """What any of an item's steps needs."""
    return q_matrix.groupby("item", sort=False).max() if q_matrix.index.nlevels > 1 else q_matrix


def align_q_matrix(
    q_matrix: Any,
    data: Any,
    categories: Categories = None,
    background: Sequence[str] = (),
    levels: bool | None = None,
) -> tuple[pd.DataFrame, Responses]:
    """Match a Q-matrix with responses, by item name.

    Returns both with the same items, in the responses' order and spelling. Items that the
    Q-matrix leaves out are not analysed, and a warning names them.
    """
    q_matrix = read_q_matrix(q_matrix, levels=levels)
    items, attributes = q_matrix.index.unique(0).tolist(), q_matrix.columns.tolist()
    answers, names = load_answers(data)
    if q_matrix.index.nlevels > 1:
        rows, responses = align(items, False, answers, categories, "Q-matrix", background)
        steps = [q_matrix.loc[items[row]] for row in rows]
        return pd.concat(steps, keys=responses.items, names=["item"]), require_variation(responses)
    # Attributes 1 and 2 are not items 1 and 2 of a test that has as many items as there are rows.
    mere_numbers = are_numbers(attributes) and len(attributes) <= len(items)
    if not any(match(items, names)) and any(match(attributes, names)) and not mere_numbers:
        q_matrix = _checked(q_matrix.to_numpy().T, attributes, items)
        items = attributes
        say("The Q-matrix has a column for each item, so its rows are the attributes.")
    rows, responses = align(
        items, is_unnamed(q_matrix, items), answers, categories, "Q-matrix", background
    )
    index = pd.Index(responses.items, name="item")
    aligned = pd.DataFrame(q_matrix.to_numpy()[rows], index, q_matrix.columns)
    return aligned, require_variation(responses)


def _item_names(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str] | None]:
    """Split off the rows' names, which are in a column, in the index, or nowhere."""
    columns = frame.columns.tolist()
    labels = [j for j, name in enumerate(columns) if " ".join(words(name)) in ITEM_NAMES][:1]
    is_indexed = not frame.index.equals(pd.RangeIndex(len(frame)))
    if not labels and not pd.api.types.is_string_dtype(frame.index):
        # R writes row numbers before a column of names.
        for j, name in enumerate(columns[:2]):
            codes = [as_code(cell) for cell in frame.iloc[:, j].tolist()]
            is_text = 2 * sum(isinstance(code, str) for code in codes) > len(codes)
            # In pairs of item and attribute, an item's number repeats.
            is_distinct = len(set(codes)) == len(codes) > 2 or len(columns) == 2
            is_numbering = is_distinct and len(set(codes) - {0, 1, None}) > 1
            if not (is_row_names(name) or is_text or (j == 0 and is_numbering)):
                break
            labels = [j]
            if not is_row_names(name):
                break
    if not labels:
        return frame, [tidy(name) for name in frame.index.tolist()] if is_indexed else None
    names = [tidy(name) for name in frame.iloc[:, labels[0]].tolist()]
    rest = [j for j, name in enumerate(columns) if j != labels[0] and (j or not is_row_names(name))]
    return frame.iloc[:, rest], names


def _lists_attributes(frame: pd.DataFrame, items: list[str]) -> bool:
    """Whether the one column beside the items names their attributes, and is not itself one."""
    if frame.shape[1] != 1:
        return False
    codes = set(as_codes(frame.iloc[:, 0].tolist()))
    if len(numbers(codes)) < len(codes):
        return True
    return len(codes) > 1 and (bool(repeated(items)) or 0 not in codes)


def _from_lists(cells: pd.Series, items: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The matrix of cells such as ``add``, ``add; carry`` or ``[1, 2]``, one or more per item."""
    needs: dict[str, set[str]] = {}
    spellings: dict[str, str] = {}
    for item, cell in zip(items, cells.tolist(), strict=True):
        text = tidy(cell) if pd.api.types.is_scalar(cell) else ",".join(map(tidy, cell))
        if text[:1] + text[-1:] in ("[]", "()", "{}"):
            text = text[1:-1]
        # Names may have spaces and full stops in them, but numbers may not.
        parts = re.split(r"[,;|+]" if re.search(r"[^\W\d]", text) else r"[,;|+\s]", text)
        names = [name for part in parts if (name := part.strip(" '\""))]
        needs.setdefault(item, set()).update(spellings.setdefault(key(n), n) for n in names)
        require_within(len(spellings), MAX_ATTRIBUTES, "attributes or more", "The Q-matrix")
    attributes = list(spellings.values())
    if all(name.isdecimal() for name in attributes):
        attributes.sort(key=int)
    entries = [[int(name in own) for name in attributes] for own in needs.values()]
    return pd.DataFrame(entries, columns=attributes), list(needs)


def _looks_transposed(rows: Sequence[str], columns: Sequence[str]) -> bool:
    """Whether shape and names show, without the responses, that the columns are the items."""

    def styled(style: re.Pattern[str], names: Sequence[str]) -> bool:
        return all(style.fullmatch(key(name)) for name in names)

    if len(columns) <= len(rows) or len(rows) > MAX_ATTRIBUTES:
        return False
    if styled(_ITEM_STYLE, rows) or styled(_ATTRIBUTE_STYLE, columns):
        return False
    too_many = len(columns) > MAX_ATTRIBUTES
    return too_many or styled(_ITEM_STYLE, columns) or styled(_ATTRIBUTE_STYLE, rows)


def _checked(entries: Ints, items: list[str], attributes: list[str]) -> pd.DataFrame:
    require_within(len(attributes), MAX_ATTRIBUTES, "attributes", "The Q-matrix")
    require_within(len(items), MAX_ITEMS, "items", "The Q-matrix")
    for what, names in [("item", items), ("attribute", attributes)]:
        if "" in names:
            raise InputError(f"The Q-matrix has no name for {what} {names.index('') + 1}.")
        require_distinct(names, what, "the Q-matrix")
    if idle := [items[j] for j in np.flatnonzero(~entries.any(axis=1))]:
        raise InputError(
            f"The Q-matrix gives item {listing(idle)} no attribute; each item needs at least one."
        )
    if idle := [attributes[k] for k in np.flatnonzero(~entries.any(axis=0))]:
        raise InputError(
            f"No item of the Q-matrix requires attribute {listing(idle)}; remove that attribute."
        )
    return pd.DataFrame(entries, pd.Index(items, name="item"), attributes)
