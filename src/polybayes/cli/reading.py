"""From the options that describe the data to coded responses."""

from argparse import Namespace
from collections.abc import Sequence

from polybayes.cli.console import Console
from polybayes.cli.values import keyed, listed, named
from polybayes.errors import listing
from polybayes.inputs.columns import COUNT_NAMES, is_background_name
from polybayes.inputs.names import key, match, tidy
from polybayes.inputs.reader import read_responses
from polybayes.inputs.responses import Responses
from polybayes.inputs.tables import read_table


def read(args: Namespace, console: Console, model_items: Sequence[str] = ()) -> Responses:
    """Read the responses, and print what was understood.

    As in Python, a model reads only its own items, whatever else the file holds.
    """
    frame = read_table(args.responses, args.sheet, args.encoding)
    items, ignore = listed(args.items), listed(args.ignore)
    columns = [tidy(name) for name in frame.columns]
    found = match(model_items, columns)
    dropped = match(ignore or (), columns)
    # Passing over a column of frequencies would give a wrong result, so the reader must see it.
    counted = not args.count and any(
        key(c) in COUNT_NAMES for c in set(columns) - {*found, *dropped}
    )
    by_model = bool(found) and all(found) and not (items or args.long or counted)
    if by_model:
        items = [name for name in dict.fromkeys(columns) if name in found and name not in dropped]
    responses = read_responses(
        frame,
        id=args.id,
        items=items,
        ignore=ignore,
        categories=keyed("--categories", args.categories),
        missing=keyed("--missing", args.missing),
        reverse=listed(args.reverse),
        count=args.count,
        long=listed(args.long),  # type: ignore[arg-type]
        verbose=False,
    )
    for item, codes in named("--merge", args.merge):
        responses = responses.merge(item, codes)
    console.say(repr(responses))
    unused = responses.coding.ignored if by_model else ()
    if others := [name for name in unused if name not in dropped and not is_background_name(name)]:
        console.warn(
            f"The model leaves out {listing(others)}, so those columns are not analysed; "
            "confirm this with `ignore` or `items`."
        )
    return responses
