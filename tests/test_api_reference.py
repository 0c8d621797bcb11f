"""The API reference: its docstrings are complete, its pages list everything, its examples run."""

import ast
import doctest
import inspect
import pkgutil
import re
from annotationlib import Format
from pathlib import Path

import griffe
import numpy as np
import pandas as pd
import pytest

import polybayes as pb

ROOT = Path(__file__).parents[1]
PACKAGE = griffe.load("polybayes", search_paths=[ROOT / "src"], allow_inspection=False)
PAGES = "\n".join(p.read_text("utf-8") for p in [ROOT / "docs/api.md", *ROOT.glob("docs/api/*.md")])
ENTRIES = dict(re.findall(r"^::: (\S+)\n((?:    .*\n)*)", PAGES, re.MULTILINE))  # with options
TOP_LEVEL = [
    PACKAGE.modules_collection[f"{value.__module__}.{name}"]
    for name in pb.__all__
    if callable(value := getattr(pb, name))  # `reference` has tests of its own
]
# Users name a population and read a specification's labels. Only the engine calls their methods.
ENGINE = {"polybayes.population.base.Population", "polybayes.latent.specification.Specification"}
MAIN_METHODS = ["fit", "sample", "classify", "verdict", "dif", "fit_indices", "predictive_checks"]


def members_of(cls):
    """The public ones, inherited or not. `description` is only how an object prints."""
    if ENGINE.intersection(own.path for own in [cls, *cls.mro()]):
        return []
    return [
        member.final_target if member.is_alias else member
        for name, member in cls.all_members.items()
        if not name.startswith("_") and name != "description"
    ]


def is_property(member):
    return "property" in member.labels


def classes_in(annotation):
    """The package's classes that an annotation names."""
    for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else []:
        if isinstance(part, griffe.ExprName) and re.fullmatch(
            r"polybayes\.[\w.]+", part.canonical_path
        ):
            found = PACKAGE.modules_collection[part.canonical_path]
            if found.is_class:
                yield found


def public_objects():
    """The top-level names, and all that calls and properties lead to from there."""
    found, waiting = {}, list(TOP_LEVEL)
    while waiting:
        if (own := waiting.pop()).path in found:
            continue
        found[own.path] = own
        if own.is_class:
            waiting += members_of(own)
            for base in own.bases:  # Model[GPDMEstimate, ...] says what `fit` returns
                waiting += classes_in(getattr(base, "slice", None))
        elif own.is_function or is_property(own):
            waiting += classes_in(own.annotation)
    return sorted(found.values(), key=lambda own: own.path)


PUBLIC = public_objects()
CALLABLES = [own for own in PUBLIC if own.is_function or own in TOP_LEVEL]


def sections_of(own):
    parsed = own.docstring.parse("numpy", warnings=False) if own.docstring else []
    return {section.kind.value: section.value for section in parsed}


def arguments_of(own):
    """A class with Attributes and no Parameters is one that users are handed, and do not build."""
    sections = sections_of(own)
    if own.is_class and "attributes" in sections and "parameters" not in sections:
        return []
    return [argument.name for argument in own.parameters if argument.name not in ("self", "cls")]


def faults_of(own):
    """What a callable's docstring lacks."""
    sections = sections_of(own)
    meanings = {p.name.lstrip("*"): p.description for p in sections.get("parameters", [])}
    arguments = arguments_of(own)
    faults = [] if "text" in sections else ["no summary"]
    faults += [f"no meaning of {name}" for name in arguments if not meanings.get(name)]
    faults += [f"no argument {name}" for name in meanings if name not in arguments]
    returned = sections.get("returns", []) + sections.get("yields", [])
    returns = own.is_function and str(own.returns) != "None"
    if returns and not (returned and all(value.description for value in returned)):
        faults.append("no Returns")
    return faults


def is_python_for(text, value):
    try:
        return ast.literal_eval(text) == value
    except SyntaxError, ValueError:
        return False


def wrong_defaults(own, function):
    """The arguments whose default, as the site shows it, is not the signature's."""
    actual = inspect.signature(function, annotation_format=Format.STRING).parameters
    for argument in sections_of(own).get("parameters", []):
        if argument.name in actual and argument.default is not None:
            default = actual[argument.name].default
            shown = re.sub(r"(?<=\d),(?=\d{3})", "", str(argument.default))  # as in 10,000
            if repr(default) != "<factory>" and not is_python_for(shown, default):
                yield argument.name


def has_example(own):
    return "examples" in sections_of(own)


def test_every_argument_and_returned_value_is_described():
    assert {own.path: faults for own in CALLABLES if (faults := faults_of(own))} == {}


def test_every_property_and_class_has_a_docstring():
    described = [own for own in PUBLIC if own.is_class or is_property(own)]
    assert [own.path for own in described if not own.docstring] == []


def test_the_stated_defaults_are_the_real_ones():
    documented = [own for own in CALLABLES if "parameters" in sections_of(own)]
    wrong = {o.path: list(wrong_defaults(o, pkgutil.resolve_name(o.path))) for o in documented}
    assert {path: names for path, names in wrong.items() if names} == {}


def test_the_top_level_names_and_main_methods_have_examples():
    shared = PACKAGE["model.Model"].all_members | PACKAGE["results.result.Result"].all_members
    wanted = TOP_LEVEL + [shared[name] for name in MAIN_METHODS]
    assert [own.path for own in wanted if not has_example(own)] == []


def test_every_name_and_returned_class_has_an_entry():
    wanted = {own.path for own in PUBLIC if own.is_class or own in TOP_LEVEL}
    assert {"polybayes.results.checks.residuals.Residuals"} < wanted  # three calls from `GPDM`
    assert wanted.difference(ENTRIES) == set()
    assert set(pb.__all__) <= {path.rpartition(".")[2] for path in ENTRIES}


def test_inherited_methods_are_on_some_page():
    shown = set(ENTRIES)
    for path, options in ENTRIES.items():
        if "inherited_members: true" in options:
            shown |= {base.path for base in PACKAGE.modules_collection[path].mro()}
    assert {own.parent.path for own in CALLABLES if own.parent.is_class} - shown == set()


def test_see_also_names_only_what_exists():
    classes = [own for own in PUBLIC if own.is_class]
    known = {*pb.__all__, *(f"{cls.name}.{name}" for cls in classes for name in cls.all_members)}
    known |= {own.name for own in PUBLIC}
    known |= {f"Model.{name}" for name in PACKAGE["model.Model"].members}
    known |= {f"Result.{name}" for name in PACKAGE["results.result.Result"].all_members}
    text = "\n".join(own.docstring.value for own in CALLABLES)
    sections = re.findall(r"^See Also\n-+\n((?:.+ : .+\n\n?)+)", text, re.MULTILINE)
    named = {
        name for names in re.findall(r"(.+?) : .+", "".join(sections)) for name in names.split(", ")
    }
    assert named
    assert named - known == set()


def test_no_formula_is_in_a_form_that_the_site_shows_as_text():
    sources = (ROOT / "src").rglob("*.py")
    assert [p.name for p in sources if re.search(r"math::|:math:", p.read_text("utf-8"))] == []


SOUND = '''
def mean(scores, trim=0.1) -> float:
    """The trimmed mean.

    Parameters
    ----------
    scores : array
        The scores.
    trim : float, default 0.1
        The share to leave out.

    Returns
    -------
    float
        Their mean.
    """
'''


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", []),
        ("trim=0.1", "trim=0.1, axis=0", ["no meaning of axis"]),
        ("        The scores.\n", "", ["no meaning of scores"]),
        (", trim=0.1", "", ["no argument trim"]),
        ("Returns", "Results", ["no Returns"]),
        ("        Their mean.\n", "", ["no Returns"]),
        ("trim=0.1", "trim=0.2", ["trim"]),
    ],
)
def test_the_checks_find_a_planted_fault(old, new, expected):
    source, names = SOUND.replace(old, new), {}
    exec(source, names)
    own = griffe.visit("planted", Path("planted.py"), source)["mean"]
    assert [*faults_of(own), *wrong_defaults(own, names["mean"])] == expected


@pytest.mark.parametrize("own", list(filter(has_example, PUBLIC)), ids=lambda own: own.path)
def test_the_example_runs(own, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "pd": pd, "pb": pb}
    example = doctest.DocTestParser().get_doctest(own.docstring.value, names, own.path, None, 0)
    flags, report = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS, []
    outcome = doctest.DocTestRunner(optionflags=flags).run(example, out=report.append)
    assert not outcome.failed, "".join(report)
    assert outcome.attempted
    assert not outcome.skipped
