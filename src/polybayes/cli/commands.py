"""The commands. Each returns whether Ctrl-C cut its sampling short."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import polybayes as pb
from polybayes.cli.console import Console
from polybayes.cli.folder import Folder
from polybayes.cli.learning import learned_states, run_q_matrix, run_structure
from polybayes.cli.outputs import (
    FIT,
    REPORT,
    TEST_FILES,
    by_respondent,
    fit_files,
    tell_files,
    write_fit,
    write_test,
)
from polybayes.cli.reading import read, read_model, read_new
from polybayes.cli.samples import Requested, population_of, reading_arguments, tell_groups
from polybayes.cli.scales import run_scales, score_scales
from polybayes.cli.values import by_name, chains, keyed, listed
from polybayes.errors import InputError, require_count
from polybayes.gpdm.review import GPDMReview
from polybayes.polim.review import ExtractionReview, PoLIMReview
from polybayes.reports.page import write_report
from polybayes.reports.spreadsheet import write_csv
from polybayes.results.review.parts import Part
from polybayes.seeds import fixed_seed

SCORES = "scores.csv"
_OPTIONS_OF = {
    "bayes": ("sampler", "chains", "draws", "tune", "effort"),
    "em": ("starts", "max_iterations"),
    "md": ("distance",),
}
_EXTRACTION = ("sizes", "splits", "holdout")
_TEST = ("method", "min_group", "threshold", "precision", "chains", "draws", "max_iterations")


def demo(args: Namespace, console: Console) -> bool:
    """Run all three analyses on simulated data."""
    from polybayes.cli.demo import run_demo

    return run_demo(Path(args.out).expanduser(), args.overwrite, _run(args, console), console)


def gpdm(args: Namespace, console: Console) -> bool:
    """Fit a GPDM."""
    args.seed = fixed_seed(args.seed)  # one seed for the selection of forms and the fit
    options, inputs = _fit_options(args, console), [args.responses, args.q_matrix]
    with Folder(args.out, fit_files(GPDMReview, Requested), args.overwrite, inputs) as folder:
        model = pb.GPDM(
            _q_matrix(args),
            _form(args),
            sequential=args.sequential,
            levels=args.levels,
            hierarchy=chains(args.hierarchy),
            monotone=args.monotone,
            population=population_of(args),
        )
        responses = read(args, console, model.items)
        if testlets := by_name("combine", args.combine):
            model, responses = model.combine(testlets), responses.combine(testlets)
        if args.select_forms:
            selection = model.fit(responses, **_run(args, console)).select_forms()
            console.say("\nSelected the items' forms. The fit takes them as known.")
            console.lines(selection.description().items())
            model = selection.model
        result = _fit(model, responses, args.method, options)
        review = write_fit(result, folder, console, [Requested(result, args)])
        console.say("\nShare who master each attribute, with its 95% interval:")
        console.table(result.prevalence().drop(columns="sd"))
        tell_groups(result, console)
        tell_files(folder, console)
    return review.run.interrupted


def check(args: Namespace, console: Console) -> bool:
    """Check a Q-matrix."""
    found = pb.check_q_matrix(
        _q_matrix(args), _form(args), hierarchy=chains(args.hierarchy), levels=args.levels
    )
    console.say()
    console.lines(found.description().items())
    console.say()
    console.table(found.attributes)
    return False


def polim(args: Namespace, console: Console) -> bool:
    """Fit a PoLIM. Without states, learn them, or extract them and fit on the holdout."""
    options, search = _fit_options(args, console), _given(args, _EXTRACTION)
    extracting = next(iter(search), "extract" if args.extract else None)
    if args.states and extracting:
        raise InputError(f"`{extracting}` is for extracting states, but `states` gives them.")
    if args.method == "md" and args.monotone:
        raise InputError("Minimum discrepancy cannot be `monotone`; use `method='em'`.")
    run = {name: options[name] for name in ("seed", "n_jobs", "progress")}
    asks_for_fit = args.method != "bayes" or args.monotone or options.keys() - {*run, "effort"}
    if not args.states and reading_arguments(args):
        raise InputError("Finding the states takes no background or design; give `states`.")
    if not (args.states or extracting or asks_for_fit or args.plausible_values):
        return run_structure(args, options, console)
    names = fit_files(PoLIMReview, Requested, *([] if args.states else [ExtractionReview]))
    with Folder(args.out, names, args.overwrite, [args.responses, args.states]) as folder:
        parts: list[Part] = []
        everyone = None
        if args.states:
            states = read_model(pb.read_structure, args.states, args)
            model = pb.PoLIM(states, monotone=args.monotone, population=population_of(args))
            responses = read(args, console, model.items)
        elif not extracting:
            responses = read(args, console)
            parts = [learned := learned_states(responses, run | _given(args, ("effort",)), console)]
            model = pb.PoLIM(learned.states, monotone=args.monotone)
        else:
            extraction = pb.extract_structure(read(args, console), **_search(search), **run)
            console.say(
                "\nExtracted a structure. The fit uses the holdout, and classifies everyone."
            )
            console.lines(extraction.description().items())
            model, responses = extraction.model(monotone=args.monotone), extraction.holdout
            if not responses.n_respondents:
                raise InputError("`holdout` leaves nobody to fit the model to.")
            states, everyone, facts = (
                extraction.states,
                extraction.responses,
                extraction.description(),
            )
            parts = [ExtractionReview(states, extraction.record, facts, everyone.n_respondents)]
        result = _fit(model, responses, args.method, options)
        review = write_fit(result, folder, console, [*parts, Requested(result, args)], everyone)
        tell_groups(result, console)
        tell_files(folder, console)
    return review.run.interrupted


def learn_q_matrix(args: Namespace, console: Console) -> bool:
    """Learn a Q-matrix."""
    options = _given(args, ("trust", "restrain", "effort")) | _run(args, console)
    return run_q_matrix(args, options, console)


def monotonicity(args: Namespace, console: Console) -> bool:
    """Test whether each item's categories are in order."""
    scales, run = by_name("scale", args.scale), _run(args, console)
    with Folder(args.out, TEST_FILES, args.overwrite, [args.responses]) as folder:
        responses = read(args, console, [item for items in scales.values() for item in items])
        test = pb.monotonicity(
            responses,
            scales=scales or None,
            score_items=listed(args.score_items),
            **_given(args, _TEST) | run,
        )
        write_test(test, folder, console)
        tell_files(folder, console)
    return False


def scales(args: Namespace, console: Console) -> bool:
    """Find, check and score a questionnaire's scales."""
    return run_scales(args, _run(args, console), console)


def score(args: Namespace, console: Console) -> bool:
    """Classify new respondents, whose raw answers are coded as the fitted ones were."""
    with Folder(args.out, [SCORES], args.overwrite, [args.responses]) as folder:
        result = _load(args.fit)
        if isinstance(result, pb.MonotonicityTest):
            raise InputError(f"'{args.fit}' holds a monotonicity test, which classifies nobody.")
        if isinstance(result, pb.ScaleAnalysis):
            return score_scales(result, args, folder, console)
        if not result.converged:
            console.warn(f"This fit's scores are not to be trusted. {result.convergence}")
        responses = read_new(args, result.coding)
        console.say(repr(responses))
        with console.busy("Classifying"):
            write_csv(by_respondent(result.classify(responses)), folder.file(SCORES))
        tell_files(folder, console)
    return False


def report(args: Namespace, console: Console) -> bool:
    """Write a saved result's report."""
    with Folder(args.out, [REPORT], args.overwrite, [args.fit]) as folder:
        with console.busy("Checking the fit"):
            review = _load(args.fit)._review()
            write_report(review, folder.file(REPORT), args.overwrite)
        console.say(review.verdict.headline)
        tell_files(folder, console)
    return False


def _load(name: str) -> Any:
    path = Path(name).expanduser()
    return pb.load(path / FIT if path.is_dir() else path)


def _given(args: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def _run(args: Namespace, console: Console) -> dict[str, Any]:
    require_count(n_jobs=None if args.n_jobs == -1 else args.n_jobs)
    return {
        "seed": fixed_seed(args.seed),
        "n_jobs": args.n_jobs or -1,
        "progress": console.progress,
    }


def _fit_options(args: Namespace, console: Console) -> dict[str, Any]:
    """An option of another method is refused, since ignoring it would mislead."""
    for method, names in _OPTIONS_OF.items():
        if method != args.method and (stray := _given(args, names)):
            raise InputError(f"`{next(iter(stray))}` goes with `method='{method}'` only.")
    return _given(args, _OPTIONS_OF[args.method]) | _run(args, console)


def _fit(model: Any, responses: Any, method: str, options: dict[str, Any]) -> Any:
    if method == "bayes":
        return model.sample(responses, **options)
    return model.fit(responses, method=method, **options)


def _q_matrix(args: Namespace) -> pd.DataFrame:
    return read_model(partial(pb.read_q_matrix, levels=args.levels), args.q_matrix, args)


def _form(args: Namespace) -> str | dict[str, Any]:
    """Several forms for one item go by step."""
    given = keyed("--form", args.form) or ["saturated"]
    if isinstance(given, dict) and all(given.values()):
        return {item: forms[0] if len(forms) == 1 else forms for item, forms in given.items()}
    if isinstance(given, dict) or len(given) > 1:
        raise InputError("`form` takes one form for all items, or ITEM=FORM for some of them.")
    return given[0]


def _search(given: dict[str, Any]) -> dict[str, Any]:
    if "sizes" in given:
        sizes = listed(given["sizes"]) or []
        given["sizes"] = [int(size) if size.isdecimal() else size for size in sizes]
    if given.get("holdout", 0) >= 1 and given["holdout"].is_integer():
        given["holdout"] = int(given["holdout"])
    return given
