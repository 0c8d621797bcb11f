"""The scales command. The parser imports this file, so what is heavy loads inside the functions."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from polybayes.cli.console import Console
from polybayes.cli.values import by_name
from polybayes.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from polybayes.cli.folder import Folder
    from polybayes.inputs.responses import Responses
    from polybayes.scales.result import ScaleAnalysis

_OPTIONS = ("lower", "find_reversals", "pairwise", "method", "min_group", "threshold")
_TABLES = ("items", "scales", "selection", "bayes_factors", "dependence", "ordering", "scores")


def add_scales_options(parser: ArgumentParser) -> None:
    """The options that mirror `analyse_scales`."""
    add, switch = parser.add_argument_group("scales").add_argument, BooleanOptionalAction
    add("--lower", type=float, metavar="X", help="least H of an item in a scale (default: 0.3)")
    add(
        "--scale",
        nargs="+",
        action="append",
        metavar="NAME=ITEMS",
        help="a scale to check; repeatable (default: the scales are selected)",
    )
    add("--find-reversals", action=switch, help="reverse the items that need it (default: yes)")
    add("--pairwise", action=switch, help="use incomplete rows (default: if most rows are)")
    add("--method", choices=["gibbs", "exact", "auto"], help="of monotonicity (default: exact)")
    add("--min-group", type=int, metavar="N", help="fewest people in a score group (default: 10)")
    add("--threshold", type=float, metavar="X", help="ln BF of strong evidence (default: 3)")
    add("--min-answered", type=float, metavar="X", help="share that a score needs (default: 0.8)")


def run_scales(args: Namespace, run: dict[str, Any], console: Console) -> bool:
    """Analyse the scales, and write the result, its tables, the scores and the report."""
    from polybayes.cli.folder import Folder
    from polybayes.cli.outputs import FIT, REPORT, _tell, _write, tell_files
    from polybayes.cli.reading import read
    from polybayes.scales.analysis import analyse_scales

    scales = by_name("scale", args.scale)
    if scales and args.lower is not None:
        raise InputError("`lower` is for selecting scales, but `scale` gives them.")
    given = {name: getattr(args, name) for name in (*_OPTIONS, "min_answered")}
    options = {name: value for name, value in given.items() if value is not None}
    files = [FIT, REPORT, *(f"{name}.csv" for name in _TABLES)]
    with Folder(args.out, files, args.overwrite, [args.responses]) as folder:
        responses = read(args, console, [item for items in scales.values() for item in items])
        analysis = analyse_scales(responses, scales or None, **options, **run)
        review = analysis._review()
        _write(analysis, _tables(analysis, responses, console), review, folder, console)
        console.say()
        console.lines([*analysis.description().items(), ("Seed", str(analysis.seed))])
        _tell(review.verdict, console)
        tell_files(folder, console)
    return False


def score_scales(
    analysis: ScaleAnalysis, args: Namespace, folder: Folder, console: Console
) -> bool:
    """Score new respondents on a saved analysis' scales."""
    from polybayes.cli.outputs import tell_files
    from polybayes.cli.reading import read_new
    from polybayes.reports.spreadsheet import write_csv

    responses = read_new(args, analysis.coding.select(analysis.scored_items))
    console.say(repr(responses))
    write_csv(_scores(analysis, responses), folder.file("scores.csv"))
    tell_files(folder, console)
    return False


def _tables(
    analysis: ScaleAnalysis, responses: Responses, console: Console
) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "items", analysis.items.assign(reason=analysis.items["reason"].map(console.reword))
    if analysis.members:
        yield "scales", analysis.scales
        yield "scores", _scores(analysis, responses)
    if analysis.selection is not None:
        yield "selection", analysis.selection
    if analysis.monotonicity:
        yield "bayes_factors", analysis.monotonicity.table
    if analysis.dependence is not None:
        yield "dependence", analysis.dependence
    if analysis.ordering:
        yield "ordering", analysis.ordering.pairs


def _scores(analysis: ScaleAnalysis, responses: Responses) -> pd.DataFrame:
    from polybayes.cli.outputs import by_respondent

    scores = analysis.scores(responses)
    return by_respondent(scores.rename(columns=lambda n: f"scale_{n}" if n.isdecimal() else n))
