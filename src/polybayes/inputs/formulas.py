"""The apostrophe that keeps a spreadsheet from running text as a formula."""

import re
from typing import Any

# A negative number is no formula. Text that already looks guarded is guarded again, so that
# taking one apostrophe off always gives the original.
_FORMULA = re.compile(r"(?!-\d+(?:\.\d+)?\Z)['\s]*[=+\-@]|'*[\t\r]")


def guard(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguard(cell: Any) -> Any:
    """The inverse of `guard`."""
    return cell[1:] if isinstance(cell, str) and guard(cell[1:]) == cell else cell
