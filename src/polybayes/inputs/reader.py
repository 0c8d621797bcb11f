"""Read responses."""

from typing import Any

from polybayes.inputs.encoding import encode
from polybayes.inputs.layout import Layout, arrange, as_frame
from polybayes.inputs.names import find
from polybayes.inputs.responses import Responses, require_variation


def read_responses(
    source: Any,
    *,
    id: Any = None,
    items: Any = None,
    categories: Any = None,
    missing: Any = None,
    reverse: Any = None,
    count: Any = None,
    long: Any = None,
    verbose: bool = True,
) -> Responses:
    """Read responses from a file, DataFrame or array."""
    sheet = arrange(as_frame(source, items), Layout(id, count, long), items or ())
    found = None if items is None else find(items, list(sheet.cells), "`items`")
    ranks, coding = encode(sheet, found, categories, missing, reverse)
    responses = require_variation(Responses(ranks, sheet.index, sheet.counts, coding))
    if verbose:
        print(responses)
    return responses
