"""The commands that learn a table. The parser imports this file, so what is heavy loads later."""

import re
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from polybayes.cli.console import Console
from polybayes.cli.values import listed
from polybayes.errors import BadArgument

if TYPE_CHECKING:
    from polybayes.cli.folder import Folder
    from polybayes.inputs.responses import Responses
    from polybayes.learning.structure_review import StatesTakenAsKnown
    from polybayes.results.review.parts import NamedTable


def add_q_matrix_options(parser: ArgumentParser) -> None:
    """The options that mirror `learn_q_matrix`."""
    add = parser.add_argument_group("model").add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add(
        "--attributes", **several, metavar="N", help="a number, or several as in 2-5 (default: 1-6)"
    )
    add("--q-matrix", metavar="FILE", help="the experts' matrix, as a prior")
    add("--model-header", action=BooleanOptionalAction, help="whether that file has a header")
    add("--fixed", **several, metavar="ITEM", help="its rows beyond doubt; or ITEM=ATTRIBUTE")
    add("--trust", type=float, metavar="X", help="share of its entries held right (default: 0.8)")
    add("--restrain", action=BooleanOptionalAction, help="keep its attributes from merging")
    add("--effort", type=float, metavar="X", help="multiplies the cap on the length of the run")


def run_q_matrix(args: Namespace, options: dict[str, Any], console: Console) -> bool:
    """Learn a Q-matrix, and write the result, its tables and the report."""
    from polybayes.cli.outputs import tell_files
    from polybayes.cli.reading import read, read_model
    from polybayes.inputs.q_matrix import read_q_matrix
    from polybayes.learning.q_matrix import learn_q_matrix
    from polybayes.learning.q_review import QMatrixReview

    attributes, fixed = _attributes(args.attributes), _fixed(args.fixed)
    with _folder(args, QMatrixReview.table_names, args.q_matrix) as folder:
        experts = read_model(read_q_matrix, args.q_matrix, args) if args.q_matrix else None
        responses = read(args, console, () if experts is None else list(experts.index))
        learned = learn_q_matrix(responses, attributes, q_matrix=experts, fixed=fixed, **options)
        _write_learned(learned, folder, console)
        if learned.comparison is not None:
            console.say("\nHeld-out log-likelihood per respondent, by number of attributes:")
            console.table(learned.comparison)
        console.say("\nProbability that each item needs each attribute:")
        console.table(learned.probabilities)
        tell_files(folder, console)
    return False


def run_structure(args: Namespace, options: dict[str, Any], console: Console) -> bool:
    """Learn a structure, and write the result, its tables, the fringes and the report."""
    from polybayes.cli.outputs import tell_files
    from polybayes.cli.reading import read
    from polybayes.learning.structure import learn_structure
    from polybayes.learning.structure_review import StructureReview

    with _folder(args, [*StructureReview.table_names, "fringes"]) as folder:
        learned = learn_structure(read(args, console), **options)
        _write_learned(learned, folder, console, fringes=learned.fringes)
        tell_files(folder, console)
    return False


def learned_states(
    responses: Responses, options: dict[str, Any], console: Console
) -> StatesTakenAsKnown:
    """Learn the states for a PoLIM that is then fitted as the options ask."""
    from polybayes.learning.structure import learn_structure
    from polybayes.learning.structure_review import StatesTakenAsKnown

    learned = learn_structure(responses, **options)
    console.say("\nLearned a structure. The fit takes its states as known.")
    console.lines(learned._facts().items())
    doubts = [f for f in learned.verdict().checks if f.kind.topic != "Fit to the data"]
    return StatesTakenAsKnown(learned.states, doubts)


def _folder(args: Namespace, tables: Sequence[str], *inputs: str | None) -> Folder:
    from polybayes.cli.folder import Folder
    from polybayes.cli.outputs import FIT, REPORT

    names = [f"{name}.csv" for name in (*tables, "classification", "diagnostics")]
    return Folder(args.out, [FIT, REPORT, *names], args.overwrite, [args.responses, *inputs])


def _write_learned(learned: Any, folder: Folder, console: Console, **by_row: Any) -> None:
    """``by_row`` has the methods that give further tables of respondents."""
    from polybayes.cli.outputs import _tell, _write, by_respondent

    review = learned._review()

    def tables() -> Iterator[NamedTable]:
        yield from review.tables()
        for name, method in ({"classification": learned.classify} | by_row).items():
            yield name, by_respondent(method())

    _write(learned, tables(), review, folder, console)
    console.say()
    console.lines([*review.facts.items(), ("Seed", str(learned.seed))])
    _tell(review.verdict, console)


def _attributes(words: Sequence[str] | None) -> list[int] | None:
    """``3``, ``2,3,5`` or ``2-5``."""
    if words is None:
        return None
    sizes: list[int] = []
    for word in listed(words) or []:
        if not (ends := re.fullmatch(r"(\d{1,3})(?:(?:-|:|\.\.)(\d{1,3}))?", word)):
            raise BadArgument("attributes", f"takes numbers or a range such as 2-5, not '{word}'.")
        sizes += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    return sizes


def _fixed(words: Sequence[str] | None) -> list[str | tuple[str, str]] | None:
    """``q1`` is a whole row, and ``q2=add`` one entry. A name may begin with the sign."""
    if words is None:
        return None
    parts = ((word, *word.rpartition("=")) for word in listed(words) or [])
    return [(item, attribute) if item else word for word, item, _, attribute in parts]
