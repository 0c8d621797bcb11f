"""From the options that describe the data to coded responses."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from polybayes.cli.console import Console
from polybayes.cli.samples import columns_in, reading_arguments
from polybayes.cli.values import grouped, keyed, listed
from polybayes.errors import InputError, listing
from polybayes.inputs.columns import COUNT_NAMES, is_background_name
from polybayes.inputs.header import NoHeaderError
from polybayes.inputs.layout import response_table
from polybayes.inputs.names import find, key, match
from polybayes.inputs.reader import read_responses
from polybayes.inputs.responses import Coding, Responses
from polybayes.inputs.scoring import arrange_like, table_like


def read(args: Namespace, console: Console, model_items: Sequence[str] = ()) -> Responses:
    """Read the responses, and print what was understood.

    As in Python, a model reads only its own items, whatever else the file holds.
    """
    roles = [name for name in (args.id, args.count, *(listed(args.long) or ())) if name]
    sample = reading_arguments(args)
    roles += columns_in(sample)
    table = response_table(args.responses, None, roles, **_file_options(args))
    items, ignore, columns = listed(args.items), listed(args.ignore), table.names
    found = match(model_items, columns)
    dropped = match(ignore or (), columns)
    # Passing over a column of frequencies would give a wrong result, so the reader must see it.
    counted = not args.count and any(
        key(c) in COUNT_NAMES for c in set(columns) - {*found, *dropped, *match(roles, columns)}
    )
    by_model = bool(found) and all(found) and not (items or args.long or counted)
    if by_model:
        items = [name for name in dict.fromkeys(columns) if name in found and name not in dropped]
    responses = read_responses(
        table,
        id=args.id,
        items=items,
        ignore=ignore,
        categories=grouped(keyed("--categories", args.categories)),
        missing=keyed("--missing", args.missing),
        reverse=listed(args.reverse),
        count=args.count,
        long=listed(args.long),  # type: ignore[arg-type]
        repeats=args.repeats,
        skip_rows=listed(args.skip_rows),
        verbose=False,
        **sample,
    )
    for words in args.merge or ():
        merges = keyed("--merge", words) or []
        for item, codes in merges.items() if isinstance(merges, dict) else [(None, merges)]:
            responses = responses.merge(item, codes)
    console.say(repr(responses))
    unused = responses.coding.ignored if by_model else ()
    if others := [name for name in unused if name not in dropped and not is_background_name(name)]:
        console.warn(
            f"The model leaves out {listing(others)}, so those columns are not analysed; "
            "confirm this with `ignore` or `items`."
        )
    return responses


def read_model(reader: Callable[..., pd.DataFrame], path: str, args: Namespace) -> pd.DataFrame:
    """A Q-matrix or structure. Without a header, it may follow the responses' ``--no-header``."""
    try:
        return reader(path, encoding=args.encoding, header=args.model_header)
    except NoHeaderError as error:
        if args.header is False:
            return reader(path, encoding=args.encoding, header=False)
        raise InputError(str(error).replace("`header=", "`model_header=")) from error


def read_new(args: Namespace, coding: Coding) -> Responses:
    """New respondents, coded as a fit's own were."""
    items, layout = list(coding.items), coding.layout
    layout = replace(layout, id=args.id or layout.id, repeats=args.repeats or layout.repeats)
    table = table_like(args.responses, items, layout, **_file_options(args))
    if args.id is not None:
        find([args.id], table.names, "`id`", "column")
    sheet = arrange_like(table, coding.scales, layout, listed(args.skip_rows) or ())
    return coding.apply_to_sheet(sheet)


def _file_options(args: Namespace) -> dict[str, Any]:
    return {"sheet": args.sheet, "encoding": args.encoding, "header": args.header}
