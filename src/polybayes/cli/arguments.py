"""The commands and their options, which mirror Python's arguments."""

import re
from argparse import ArgumentParser, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from polybayes import __version__
from polybayes.cli.learning import add_q_matrix_options
from polybayes.cli.sample_options import add_design_options, add_group_options
from polybayes.cli.scales import add_scales_options

_EXAMPLES = """examples:
  polybayes demo
  polybayes check q.csv --form dina
  polybayes gpdm answers.csv --q-matrix q.csv --id student --missing -9 --out results
  polybayes polim answers.csv --reverse calm,relaxed --out results
  polybayes learn-q-matrix answers.csv --attributes 2-5 --out results
  polybayes monotonicity answers.csv --out results
  polybayes scales answers.csv --missing -1 --out results
  polybayes score results/fit.nc new.csv --out scores"""
_LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}
_LISTS: dict[str, Any] = {"nargs": "+", "action": "append"}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if re.search("required: (FIT|RESPONSES)", message):
            message += " (files go first, since a list of values takes in whatever follows it)"
        self.exit(2, f"Error: {message}; see {self.prog} --help.\n")


def parse(argv: Sequence[str]) -> tuple[Namespace, set[str]]:
    """The arguments, and the names of all the options that their command has."""
    parser = build_parser()
    if not argv:
        parser.print_help()
        parser.exit()
    # argparse takes -9 for a value, but -9,-8 for an option. The space is stripped later.
    args = parser.parse_args([f" {word}" if re.match(r"-[\d.]+,", word) else word for word in argv])
    return args, set(vars(args)) - {"command", "responses", "fit"}


def build_parser() -> ArgumentParser:
    """Options left out are None, so that Python's own defaults apply."""
    parser = _Parser(
        prog="polybayes",
        description="Bayesian analysis of polytomous item responses.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"polybayes {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, usage: str) -> ArgumentParser:
        words = {"help": purpose, "description": f"{purpose[0].upper()}{purpose[1:]}."}
        return commands.add_parser(name, usage=f"polybayes {name} {usage} [options]", **words)  # type: ignore[arg-type]

    demo = command("demo", "run all three analyses on simulated data", "[--out DIR]")
    _run(demo)
    _output(demo, "polybayes-demo")

    gpdm = command(
        "gpdm", "diagnose attributes by a Q-matrix", "RESPONSES --q-matrix FILE --out DIR"
    )
    add = gpdm.add_argument_group("model").add_argument
    add("--q-matrix", required=True, metavar="FILE", help="items by attributes, 1 where needed")
    _q_matrix_options(add)
    add("--sequential", action="store_true", help="items are solved in steps; ITEM=FORM,FORM")
    add("--select-forms", action="store_true", help="give each item its simplest adequate form")
    add("--combine", **_LISTS, metavar="NAME=ITEMS", help="dependent items to sum; repeatable")
    add(
        "--population",
        **_LIST,
        metavar="WORD",
        help="free (default), higher-order or log-linear, then any arguments, as in order=2",
    )
    add("--monotone", action="store_true", help="more attributes never lower the answers")
    _fitting(gpdm, ["bayes", "em"])

    check = command("check", "check a Q-matrix before any data exist", "FILE")
    check.add_argument("q_matrix", metavar="FILE", help="items by attributes, 1 where needed")
    check.add_argument("--encoding", help="of a text file (default: UTF-8)")
    _q_matrix_options(check.add_argument)
    check.set_defaults(quiet=False, header=None)

    polim = command(
        "polim", "fit or learn a knowledge structure", "RESPONSES [--states FILE] --out DIR"
    )
    add = polim.add_argument_group("model").add_argument
    add("--states", metavar="FILE", help="states by items; by default learned from the responses")
    add("--extract", action="store_true", help="extract the states as the PoLIM paper does")
    add("--model-header", action=BooleanOptionalAction, help="whether that file has a header")
    add("--monotone", action="store_true", help="answers further from the true level are rarer")
    add("--distance", choices=["manhattan", "hamming"], help="of --method md (default: manhattan)")
    add("--sizes", **_LIST, metavar="N", help="numbers of states that the extraction tries")
    add(
        "--splits",
        type=int,
        metavar="N",
        help="random splits of the extraction (default: up to 100)",
    )
    add(
        "--holdout", type=float, metavar="N", help="number or share of respondents kept for the fit"
    )
    _fitting(polim, ["bayes", "em", "md"])

    test = command(
        "monotonicity", "test whether items' categories are in order", "RESPONSES --out DIR"
    )
    add = test.add_argument_group("test").add_argument
    add("--scale", **_LISTS, metavar="NAME=ITEMS", help="a scale with its own score; repeatable")
    add("--score-items", **_LIST, metavar="ITEM", help="the items of the score (default: all)")
    add("--method", choices=["gibbs", "exact", "auto"], help="(default: gibbs)")
    add("--min-group", type=int, metavar="N", help="fewest people in a score group (default: 10)")
    add("--threshold", type=float, metavar="X", help="ln BF of strong evidence (default: 3)")
    add("--precision", type=float, metavar="X", help="Monte Carlo error to reach (default: 0.1)")
    add("--chains", type=int, metavar="N", help="(default: 4)")
    add("--draws", type=int, metavar="N", help="per chain (default: 500)")
    add("--max-iterations", type=int, metavar="N", help="per chain (default: 32,000)")

    scales = command(
        "scales", "find, check and score a questionnaire's scales", "RESPONSES --out DIR"
    )
    add_scales_options(scales)

    learn = command(
        "learn-q-matrix", "find a Q-matrix, or correct the experts'", "RESPONSES --out DIR"
    )
    add_q_matrix_options(learn)

    for analysis in (gpdm, polim, test, scales, learn):
        _responses(analysis)
        add_design_options(analysis)
        if analysis in (gpdm, polim):
            add_group_options(analysis)
        _run(analysis)
        _output(analysis)

    score = command("score", "classify new respondents by a saved fit", "FIT RESPONSES --out DIR")
    score.add_argument("fit", metavar="FIT", help="a fit.nc, or its folder")
    score.add_argument(
        "responses", metavar="RESPONSES", help="raw answers, coded like the fitted ones"
    )
    score.add_argument("--id", metavar="COLUMN", help="respondents' ids (default: as in the fit)")
    _file_options(score)
    _output(score)

    report = command("report", "write the report of a saved result again", "FIT --out DIR")
    report.add_argument("fit", metavar="FIT", help="a fit.nc, or its folder")
    _output(report)
    return parser


def _q_matrix_options(add: Callable[..., Any]) -> None:
    add("--model-header", action=BooleanOptionalAction, help="whether that file has a header")
    add("--levels", action=BooleanOptionalAction, help="whether a 2 in it is an attribute's level")
    add("--form", **_LIST, help="saturated (default), dina, dino, acdm, llm, rrum; or ITEM=FORM")
    add(
        "--hierarchy",
        **_LISTS,
        metavar="CHAIN",
        help="attributes, each needed for the next; repeatable",
    )


def _responses(parser: ArgumentParser) -> None:
    parser.add_argument(
        "responses", metavar="RESPONSES", help="a CSV, Excel, SPSS, Stata, SAS, R or Parquet file"
    )
    group = parser.add_argument_group("responses", "Separate a list by commas or by spaces.")
    add = group.add_argument
    add("--id", metavar="COLUMN", help="respondents' ids (default: an evident column)")
    add("--items", **_LIST, metavar="ITEM", help="the columns to analyse")
    add("--ignore", **_LIST, metavar="COLUMN", help="columns to leave out")
    add("--missing", **_LIST, metavar="CODE", help="codes for no answer, such as -9; or ITEM=CODES")
    add("--reverse", **_LIST, metavar="ITEM", help="items to mirror on their scale")
    add(
        "--categories",
        **_LIST,
        metavar="CODE",
        help="answers, lowest first, with 10+11 for two codes as one; or ITEM=CODES",
    )
    add(
        "--merge",
        **_LISTS,
        metavar="ITEM=CODES",
        help="categories to make one, after reversal; without ITEM=, in all items",
    )
    add("--count", metavar="COLUMN", help="frequencies of response patterns")
    add("--long", **_LIST, metavar="COLUMN", help="the item and answer columns of long data")
    _file_options(group)


def _file_options(group: Any) -> None:
    add = group.add_argument
    add("--repeats", choices=["first", "last"], help="which of somebody's repeated rows counts")
    add("--skip-rows", nargs="*", metavar="ROW", help="rows that are no respondents, from 1")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--sheet", help="of a workbook, by name (default: the first with a table)")
    add("--encoding", help="of the text files (default: UTF-8)")


def _fitting(parser: ArgumentParser, methods: list[str]) -> None:
    add = parser.add_argument_group("fitting").add_argument
    add("--method", choices=methods, default="bayes", help="(default: bayes, the posterior)")
    add("--sampler", choices=["auto", "gibbs", "nuts"], help="(default: auto, which is gibbs)")
    add("--chains", type=int, metavar="N", help="(default: 4, and more if they find several modes)")
    add("--draws", type=int, metavar="N", help="per chain (default: as many as convergence takes)")
    add("--tune", type=int, metavar="N", help="draws to discard first")
    add("--effort", type=float, metavar="X", help="multiplies the cap on the length of the run")
    add(
        "--starts",
        type=int,
        metavar="N",
        help="of EM (default: 8, and up to 48 while they disagree)",
    )
    add("--max-iterations", type=int, metavar="N", help="per start of EM (default: 10,000)")


def _run(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("run").add_argument
    add("--seed", type=int, metavar="N", help="repeats a run (default: drawn, and printed)")
    add("--n-jobs", type=int, metavar="N", help="cores to use (default: all)")


def _output(parser: ArgumentParser, default: str | None = None) -> None:
    add = parser.add_argument_group("output").add_argument
    where = "the folder to write in" + (f" (default: {default})" if default else "")
    add("--out", required=default is None, default=default, metavar="DIR", help=where)
    add("--overwrite", action="store_true", help="replace earlier results in that folder")
    add("--quiet", action="store_true", help="print only warnings and errors")
