"""From the options for groups, covariates and designs to arguments, tables and printed lines."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from polybayes.cli.console import Console
from polybayes.cli.outputs import by_respondent
from polybayes.cli.values import listed
from polybayes.errors import InputError, require_count
from polybayes.findings import Finding
from polybayes.inputs.names import as_list, key
from polybayes.population.base import Population
from polybayes.population.groups import Groups
from polybayes.population.named import population_named
from polybayes.population.regression import Regression
from polybayes.reports.page import Section
from polybayes.results.result import Result
from polybayes.results.review.parts import NamedTable, Part
from polybayes.results.review.samples import DifReview, compared_variables, stacked

_COLUMN_ARGUMENTS = ("weights", "clusters", "strata", "jackknife", "replicates", "background")


def population_of(args: Namespace) -> Population | None:
    """That of ``--population``, ``--groups`` or ``--regression``."""
    given = {n: v for n in ("population", "groups", "regression") if (v := getattr(args, n, None))}
    if len(given) > 1:
        raise InputError("Give only one of `{}` and `{}`: each sets the population.".format(*given))
    if "groups" in given:
        return Groups(args.groups)
    if "regression" in given:
        return Regression(args.regression)
    if not given:
        return None
    name, *settings = listed(args.population) or [""]
    pairs = (setting.partition("=") for setting in settings)
    return population_named(name.lower(), {name: _value(value) for name, _, value in pairs})


def _value(text: str) -> int | str:
    return int(text) if text.isdecimal() else {"true": True, "false": False}.get(text.lower(), text)


def reading_arguments(args: Namespace) -> dict[str, Any]:
    """Those of `read_responses` that were given, with the background that the analysis needs."""
    require_count(plausible_values=getattr(args, "plausible_values", None))
    given = {n: getattr(args, n, None) for n in ("weights", "clusters", "strata", "fay")}
    given |= {n: listed(getattr(args, n, None)) for n in ("jackknife", "replicates")}
    population = population_of(args)
    names = [*(population.columns if population else ()), *_listed(args, "dif", "background")]
    given["background"] = list({key(name): name for name in names}.values()) or None
    given["both_halves"] = getattr(args, "both_halves", False) or None
    return {name: value for name, value in given.items() if value is not None}


def _listed(args: Namespace, *options: str) -> list[str]:
    return [name for option in options for name in listed(getattr(args, option, None)) or ()]


def columns_in(arguments: dict[str, Any]) -> list[str]:
    """The columns that `reading_arguments` name."""
    return [column for name in _COLUMN_ARGUMENTS for column in as_list(arguments.get(name))]


class Requested(Part):
    """What ``--dif`` and ``--plausible-values`` add to the review of a fit."""

    table_names = ("plausible_values", "further_dif")

    def __init__(self, result: Result, args: Namespace) -> None:
        self.result, self.n_values = result, args.plausible_values
        population = result.spec.population
        tested = {key(population.column)} if isinstance(population, Groups) else set()
        self.dif = [
            DifReview(result._fit, by, True) for by in _listed(args, "dif") if key(by) not in tested
        ]

    def findings(self) -> Iterator[Finding]:
        for part in self.dif:
            yield from part.findings()

    def sections(self) -> Iterator[Section]:
        for part in self.dif:
            yield from part.sections()

    def tables(self) -> Iterator[NamedTable]:
        if found := {part.by: part.table for part in self.dif if part.table is not None}:
            has_own = isinstance(self.result.spec.population, Groups)
            yield "further_dif" if has_own else "dif", stacked(found, "item")
        if self.n_values:
            values = self.result.plausible_values(self.n_values, seed=self.result.seed)
            labels = values.columns.to_frame().to_numpy()
            names = ["_".join(map(str, [f"pv{draw}", *rest])) for draw, *rest in labels]
            yield "plausible_values", by_respondent(values.set_axis(names, axis=1))


def tell_groups(result: Result, console: Console) -> None:
    """Print the groups' differences, and any regression's coefficients."""
    for name in compared_variables(result._fit):
        table = result.contrasts(name)
        console.say(
            f"\nDifferences from {name} = {table['reference'].iloc[0]}, with 95% intervals:"
        )
        console.table(table.drop(columns=["sd", "reference"]))
    if isinstance(result.spec.population, Regression):
        console.say("\nCoefficients, in log odds, with 95% intervals:")
        console.table(result.coefficients().drop(columns="sd"), most=30)
