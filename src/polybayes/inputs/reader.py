"""Read responses as researchers have them."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from polybayes.arrays import Ints
from polybayes.errors import InputError, listing, require_choice
from polybayes.inputs.codes import Categories, Code, as_codes
from polybayes.inputs.design_columns import DesignColumns
from polybayes.inputs.encoding import encode
from polybayes.inputs.layout import Layout, Sheet, arrange, response_table
from polybayes.inputs.names import Names, as_list, find, key, match, tidy
from polybayes.inputs.responses import Coding, Responses
from polybayes.inputs.scale import Scale
from polybayes.inputs.summary import say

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
    background: Names | None = None,
    weights: str | None = None,
    clusters: str | None = None,
    strata: str | None = None,
    jackknife: tuple[str, str] | None = None,
    both_halves: bool = False,
    replicates: Names | None = None,
    fay: float | None = None,
    repeats: str | None = None,
    skip_rows: int | str | Iterable[int | str] | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    verbose: bool = True,
) -> Responses:
    """Read item responses, and print what was understood.

    Parameters
    ----------
    source : path, DataFrame or array
        A CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet file, a DataFrame or other labelled
        table, or an array with NaN for missing answers. Names in the other arguments match
        whatever their case and spacing.
    id : str, optional
        The column of respondent ids. By default an evident one is used, or a DataFrame's index.
    items : sequence of str, optional
        The items, in order; for columns without names, their names. By default, every column
        that is not evidently an id, an age, a weight or the like.
    ignore : sequence of str, optional
        Columns to leave out.
    categories : sequence or dict, optional
        The possible answers from lowest to highest, for all items or as a dict by item. By
        default each item has the numbers that occur in it. Text answers need this argument,
        unless they are an ordered categorical. Codes in an inner list are one category.
    missing : code, sequence or dict, optional
        Codes that mean no answer, for all items or as a dict by item. Empty cells and ``NA``
        always do. Only a dict that names it applies to a background variable.
    reverse : sequence of str, optional
        Items to mirror on their scale: 1-4 becomes 4-1, even if nobody chose one end.
    count : str, optional
        The column that says how many respondents gave each row's pattern.
    long : (str, str), optional
        For data with one row per answer, the item column and the answer column. Needs ``id``.
    background : sequence of str, optional
        Columns that describe the respondents, for `Groups`, `Regression` and ``dif``.
    weights : str, optional
        The column of sampling weights. Their scale does not matter.
    clusters : str, optional
        The column of the primary sampling units, such as schools.
    strata : str, optional
        The column of the clusters' strata.
    jackknife : (str, str), optional
        The column of the zones and that of their halves, 0 or 1, as in TIMSS and PIRLS. Each zone
        gives one replicate, in which half 1 counts twice and half 0 not at all.
    both_halves : bool, default False
        Each zone also gives the opposite replicate, as in TIMSS from 2015.
    replicates : sequence of str, optional
        The columns of replicate weights. With these or a jackknife, they alone set the errors.
    fay : float, optional
        The replicates are balanced half-samples with this Fay factor: 0.5 in PISA. By default
        the scale of their variance is found from how far they lie from the weights.
    repeats : str, optional
        Which row counts where a respondent, or in long data an answer, has several: the "first"
        or the "last" in the order of the rows. By default repeats are refused.
    skip_rows : int, str or sequence, optional
        Rows that are no respondents, by their number from 1 below the header, or by an id that
        is text. An empty list says that every id is a respondent's.
    header : bool, optional
        False if the file has no header; its columns are then ``item1``, ``item2``, ... By
        default it must have one, and a first row that looks like answers is refused.
    sheet : str or int, optional
        The sheet of a workbook, by name or position; by default the first visible one that
        holds a table. For an R file with several tables, the name of one.
    encoding : str, optional
        The encoding of a text file; UTF-8 by default.
    verbose : bool, default True
        Whether to print the respondents, items, categories and missing answers found.

    Returns
    -------
    Responses
        The coded answers, which every analysis takes.

    Raises
    ------
    InputError
        If the data are ambiguous or cannot be analysed. The message names the cause.

    See Also
    --------
    read_q_matrix, read_structure : The tables that define a model.

    Examples
    --------
    >>> table = pd.DataFrame({"id": [11, 12, 13], "calm": [1, 2, 3], "tense": [3, 9, 1]})
    >>> table.to_csv("answers.csv", index=False)
    >>> responses = pb.read_responses(
    ...     "answers.csv", categories=[1, 2, 3], missing=9, reverse=["calm"], verbose=False
    ... )
    >>> responses.to_frame()
        calm__reversed  tense
    id
    11               3    3.0
    12               2    NaN
    13               1    1.0
    """
    if isinstance(source, Responses):
        raise InputError("These responses have been read already; use their `select` and `merge`.")
    pair = [tidy(name) for name in as_list(long)]
    if long is not None and len(pair) != 2:
        raise InputError(
            "`long` takes two column names: that of the items and that of the answers."
        )
    if repeats is not None:
        require_choice("repeats", repeats, ("first", "last"))
    design = DesignColumns(
        None if weights is None else tidy(weights),
        None if clusters is None else tidy(clusters),
        None if strata is None else tidy(strata),
        [tidy(name) for name in as_list(jackknife)],
        both_halves,
        [tidy(name) for name in as_list(replicates)],
        fay,
    )
    if design.names and count is not None:
        raise InputError(
            "A weight or a cluster belongs to one respondent, and `count` makes a row several; "
            "give each respondent a row."
        )
    kept = [tidy(name) for name in as_list(background)]
    missing, background_missing = _split_missing(missing, kept)
    layout = Layout(
        None if id is None else tidy(id),
        None if count is None else tidy(count),
        (pair[0], pair[1]) if pair else None,
        repeats,
        background=(*kept, *design.names),
        background_missing=background_missing,
    )
    wanted = None if items is None else [tidy(item) for item in as_list(items)]
    beside = set(map(key, layout.background))
    if both := [item for item in wanted or () if key(item) in beside]:
        raise InputError(f"Column {listing(both)} cannot be an item and describe the respondents.")
    reverse, ignore = as_list(reverse), [n for n in as_list(ignore) if key(n) not in beside]
    table = response_table(
        source, wanted, layout.roles, header=header, sheet=sheet, encoding=encoding
    )
    answers = arrange(
        table, layout, [*(wanted or ()), *ignore], find_id=True, skip_rows=as_list(skip_rows)
    )
    found = None if wanted is None else find(wanted, list(answers.cells), "`items`")
    if found is not None:
        answers = replace(answers, layout=replace(answers.layout, ordered=True))
    ranks, scales = encode(
        answers, found, categories, missing, reverse, ignore, trust_ids=skip_rows is not None
    )
    responses = _with_design(_responses(answers, ranks, scales), kept, design)
    _mention_missing_codes(responses)
    if len(ranks) >= _SAMPLE:
        require_variation(responses)
    if verbose:
        say(repr(responses))
    return responses


def _split_missing(missing: Any, background: list[str]) -> tuple[Any, tuple[Any, ...]]:
    """The items' missing codes, and those that a dict gives to background variables."""
    if not isinstance(missing, Mapping):
        return missing, ()
    hits = dict(zip(missing, match(missing, background), strict=True))
    own = tuple((hit, as_codes(as_list(missing[name]))) for name, hit in hits.items() if hit)
    return {name: missing[name] for name, hit in hits.items() if not hit}, own


def _with_design(responses: Responses, background: list[str], design: DesignColumns) -> Responses:
    """Move the design's columns out of the background, among which they were read."""
    table, coding = responses.background, responses.coding
    names = find(background, list(table), "`background`", "column")
    coding = replace(coding, layout=replace(coding.layout, background=tuple(names)))
    return replace(responses, coding=coding, background=table[names], design=design.read(table))


def _mention_missing_codes(responses: Responses) -> None:
    """9 may be an age as well as no answer, so the items' codes are not taken for the others'."""
    codes = list({code for own in responses.coding.missing.values() for code in own})
    for name, values in responses.background.items():
        if codes and len(found := values[values.isin(codes)].unique()):
            warnings.warn(
                f"Column '{name}' has {listing(found.tolist())}, which counts as a value there; "
                "if it means none, name the column in a dict of `missing`.",
                stacklevel=3,
            )


def as_responses(
    data: Any, *, items: Names | None = None, categories: Categories = None
) -> Responses:
    """Take whatever a user passes as responses to an analysis. Of a file, say what was read.

    Parameters
    ----------
    data
        `Responses`, a DataFrame, a file, or an array with NaN for missing answers. A DataFrame
        keeps its index.
    items
        The items to analyse, in order; other columns are ignored. They label an array's columns.
    categories
        The codes after reversal, from lowest to highest: for all items, or as a dict by item.
    """
    return require_variation(gather(data, items, categories))


def gather(
    data: Any, items: Names | None, categories: Categories, background: Names = ()
) -> Responses:
    """`as_responses`, but letting constant and empty items through.

    Of raw data, those of the ``background`` columns that they have are kept beside the answers.
    """
    wanted = None if items is None else [tidy(item) for item in as_list(items)]
    if isinstance(data, Responses):
        if wanted is not None and tuple(wanted) != data.items:
            data = data.select(find(wanted, data.items, "The analysis"))
        return data.with_categories(categories)
    table = response_table(data, wanted)
    kept = tuple(name for name in match(as_list(background), table.names) if name is not None)
    sheet = arrange(table, Layout(background=kept), wanted or (), find_id=table.from_file)
    found = None if wanted is None else find(wanted, list(sheet.cells), "The analysis")
    responses = _responses(sheet, *encode(sheet, found, categories))
    if table.from_file:
        say(repr(responses))
    return responses


def _responses(sheet: Sheet, ranks: Ints, scales: dict[str, Scale]) -> Responses:
    coding = Coding(scales, sheet.layout, tuple(name for name in sheet.cells if name not in scales))
    notes = sheet.table.notes
    # Whether "don't know" is a step of the scale cannot always be told, so show the words.
    for item, scale in scales.items():
        if words := sheet.table.labels.get(item):
            raw = [code for code in words if scale.mirrored(code) in scale.codes]
            text = ", ".join(f"{code} {words[code]}" for code in raw)
            if raw and ("Labels", text) not in notes and len(notes) < len(sheet.table.notes) + 4:
                notes += (("Labels", text),)
    return Responses.from_sheet(sheet, ranks, coding, notes)


def require_variation(responses: Responses) -> Responses:
    """Refuse items with fewer than two categories, which no model can describe."""
    for size, fault in enumerate(["empty (nobody answered)", "constant (one code throughout)"]):
        if culprits := [item for item, codes in responses.categories.items() if len(codes) == size]:
            subject = "Items {} are" if len(culprits) > 1 else "Item {} is"
            raise InputError(
                f"{subject.format(listing(culprits))} {fault}; leave such items out, or state "
                "their possible codes with `categories`."
            )
    return responses
