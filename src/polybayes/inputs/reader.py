"""Read responses as researchers have them."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from polybayes.errors import InputError, listing
from polybayes.inputs.codes import Categories, Code
from polybayes.inputs.encoding import encode
from polybayes.inputs.layout import Layout, arrange, as_frame
from polybayes.inputs.marks import recoded_columns
from polybayes.inputs.names import Names, as_list, find, tidy
from polybayes.inputs.responses import Responses, require_variation

# Fewer rows than this are new respondents to score, among whom a constant item is no fault.
_SAMPLE = 10


def read_responses(
    source: Any,
    *,
    id: str | None = None,
    items: Names | None = None,
    ignore: Names | None = None,
    categories: Categories = None,
    missing: Code | Iterable[Code] | Mapping[str, Any] | None = None,
    reverse: Names | None = None,
    count: str | None = None,
    long: tuple[str, str] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    verbose: bool = True,
) -> Responses:
    """Read item responses, and print what was understood.

    Parameters
    ----------
    source
        A CSV, TSV, Excel, SPSS or Parquet file, a DataFrame, or an array with NaN for missing
        answers. Names in the other arguments match whatever their case and spacing.
    id
        The column of respondent ids. By default an evident one is used, or a DataFrame's index.
    items
        The items, in order; for an array, the names of its columns. By default, every column
        that is not evidently an id, an age, a weight or the like.
    ignore
        Columns to leave out.
    categories
        The possible answers from lowest to highest, for all items or as a dict by item. By
        default each item has the numbers that occur in it. Text answers need this argument,
        unless they are an ordered categorical.
    missing
        Codes that mean no answer, for all items or as a dict by item. Empty cells and ``NA``
        always do.
    reverse
        Items to mirror on their scale: 1-4 becomes 4-1, even if nobody chose one end.
    count
        The column that says how many respondents gave each row's pattern.
    long
        For data with one row per answer, the item column and the answer column. Needs ``id``.
    sheet
        The sheet of a workbook, by name or position; by default the first that holds a table.
    encoding
        The encoding of a text file; UTF-8 by default.
    verbose
        Whether to print the respondents, items, categories and missing answers found.

    Raises
    ------
    InputError
        If the data are ambiguous or cannot be analysed. The message names the cause.

    Examples
    --------
    >>> read_responses("answers.csv", id="student", missing=[9], reverse=["calm"])  # doctest: +SKIP
    """
    if isinstance(source, Responses):
        raise InputError("These responses have been read already; use their `select` and `merge`.")
    pair = [tidy(name) for name in as_list(long)]
    if long is not None and len(pair) != 2:
        raise InputError(
            "`long` takes two column names: that of the items and that of the answers."
        )
    layout = Layout(
        None if id is None else tidy(id),
        None if count is None else tidy(count),
        (pair[0], pair[1]) if pair else None,
    )
    wanted = None if items is None else [tidy(item) for item in as_list(items)]
    frame = as_frame(source, wanted, sheet=sheet, encoding=encoding)
    reverse, ignore = as_list(reverse), as_list(ignore)
    if twice := recoded_columns(frame, reverse):
        raise InputError(
            f"`to_frame()` has already recoded {listing(twice)}; drop it from `reverse`."
        )
    table = arrange(frame, layout, [*(wanted or ()), *ignore], find_id=True)
    found = None if wanted is None else find(wanted, list(table.cells), "`items`")
    ranks, coding = encode(table, found, categories, missing, reverse, ignore)
    responses = Responses(ranks, table.index, table.counts, coding)
    if len(ranks) >= _SAMPLE:
        require_variation(responses)
    if verbose:
        # A console that cannot show an item's name must not cost the user their data.
        console = getattr(sys.stdout, "encoding", None) or "utf-8"
        print(repr(responses).encode(console, "backslashreplace").decode(console))
    return responses
