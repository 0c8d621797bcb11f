"""The options for groups, covariates and sampling designs."""

from argparse import ArgumentParser
from typing import Any

_COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}


def add_design_options(parser: ArgumentParser) -> None:
    """Those that `read_responses` has for a sampling design."""
    add = parser.add_argument_group("sampling design").add_argument
    add("--weights", metavar="COLUMN", help="sampling weights")
    add("--clusters", metavar="COLUMN", help="primary sampling units, such as schools")
    add("--strata", metavar="COLUMN", help="the clusters' strata")
    add("--jackknife", **_COLUMNS, help="the zones and their halves, as in TIMSS")
    add("--both-halves", action="store_true", help="two replicates a zone, as in TIMSS from 2015")
    add("--replicates", **_COLUMNS, help="replicate weights")
    add("--fay", type=float, metavar="X", help="Fay's factor of the replicates; 0.5 in PISA")


def add_group_options(parser: ArgumentParser) -> None:
    """Those for the background. A column that one of them names is read without saying so."""
    add = parser.add_argument_group("groups and covariates").add_argument
    add("--groups", metavar="COLUMN", help="compare these groups, and test the items for DIF")
    add("--regression", metavar="FORMULA", help='covariates, as in "female + books"')
    add("--dif", **_COLUMNS, help="further groups between which to test the items")
    add("--background", **_COLUMNS, help="further columns to keep beside the answers")
    add("--plausible-values", type=int, metavar="N", help="write this many sets of them")
