"""The review of a fit's groups, covariates and sampling design."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from polybayes.errors import InputError
from polybayes.findings import CAUTION, FINE, ITEMS, NOTE, Finding, Kind, number
from polybayes.latent.strata import conditional_of
from polybayes.population.conditional import Conditional
from polybayes.population.groups import Groups
from polybayes.population.regression import Regression
from polybayes.reports.page import Block, Facts, Picture, Section, Table
from polybayes.results.fit import Fit
from polybayes.results.review.parts import NamedTable, Part
from polybayes.results.samples import subgroups
from polybayes.results.samples.dif import ALPHA, LEAST_EFFECT, dif

LEAST_SHOWN = 5  # respondents; the figures of a smaller group would describe its members
FEW_DEGREES = 15
LARGE_DIF = 0.1
_STRICT = 0.005  # as for a report's other tests


def _about_dif(by: str, count: int, total: int, largest: float, **_: Any) -> str:
    verb = "works" if count == 1 else "work"
    return (
        f"{count} of {number(total, 'item')} {verb} differently between the groups of '{by}', by "
        f"up to {largest:.2f} among people of the same class."
    )


DESIGN = Kind(
    "sampling design",
    "Sampling design",
    "data",
    "Estimates and errors follow the design, with about {degrees:,} degrees of freedom.",
)
FEW_CLUSTERS = Kind(
    "few clusters",
    "Sampling design",
    "data",
    "The design's errors have only about {degrees} degrees of freedom, so they are rough.",
    "With so few clusters, treat a difference near the end of its interval as undecided.",
)
NO_DIF = Kind(
    "no DIF", "DIF", "dif", "No item clearly works differently between the groups of '{by}'."
)
SOME_DIF = Kind(
    "DIF",
    "DIF",
    "dif",
    _about_dif,
    "Read the items that work differently between the groups, and compare the groups again "
    "without them.",
)
UNCHECKED_DIF = Kind("DIF not checked", "DIF", "data", "Not checked for '{by}'. {reason}")
ITEM_DIF = Kind("item with DIF", ITEMS, "dif", "differs by {effect:.2f} between groups of '{by}'")


def compared_variables(fit: Fit[Any]) -> list[str]:
    """The background variables by which the fit can be broken down."""
    population = fit.spec.population
    return list(population.subgroups) if isinstance(population, Conditional) else []


def stacked(tables: Mapping[str, pd.DataFrame], *levels: Any) -> pd.DataFrame:
    """The only table, or several under a first level that names their variable."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    return pd.concat(tables, names=["variable", *levels])


class DifReview(Part):
    """Whether the items work alike in the groups of one variable."""

    def __init__(self, fit: Fit[Any], by: str, was_asked: bool = False) -> None:
        self.fit, self.by, self.was_asked, self.refusal = fit, by, was_asked, ""

    @cached_property
    def table(self) -> pd.DataFrame | None:
        """None if the analysis is refused."""
        try:
            return dif(self.fit, self.by, None, ALPHA, LEAST_EFFECT)
        except InputError as error:
            self.refusal = str(error)
            return None

    def findings(self) -> Iterator[Finding]:
        if (table := self.table) is None:
            yield UNCHECKED_DIF.found(
                CAUTION if self.was_asked else NOTE, by=self.by, reason=self.refusal
            )
            return
        flagged = table[table["flagged"]].sort_values("effect", ascending=False)
        if flagged.empty:
            yield NO_DIF.found(FINE, by=self.by)
            return
        grave = (flagged["effect"] >= LARGE_DIF) & (flagged["p_adjusted"] < _STRICT)
        figures = {"count": len(flagged), "total": len(table), "largest": flagged["effect"].max()}
        yield SOME_DIF.found(CAUTION if grave.any() else NOTE, flagged.index, by=self.by, **figures)
        for item, effect in flagged["effect"].items():
            yield ITEM_DIF.found(
                CAUTION if grave[item] else NOTE, [item], by=self.by, effect=effect
            )

    def sections(self) -> Iterator[Section]:
        if self.table is None:
            return
        columns = ["flagged", "effect", "favours", "against", "p_adjusted"]
        table = self.table.sort_values(["flagged", "p_value"], ascending=[False, True])[columns]
        groups = pd.factorize(Groups(self.by).table_of(self.fit.responses)[self.by])[0]
        if np.bincount(groups, self.fit.responses.counts).min() < LEAST_SHOWN:
            table = table.drop(columns=["favours", "against"])
        caption = (
            "The effect is the gap in the chance of a higher answer between people of the same "
            "class, in the two groups furthest apart. The p-values allow for the number of items."
        )
        title, most = f"Items by '{self.by}', clearest first", max(table["flagged"].sum() + 2, 6)
        block = Table.of(title, table, caption, most=most)
        yield Section("dif", "Differential item functioning", [block])


class SampleReview(Part):
    """It adds nothing to a fit of one population in a simple random sample."""

    table_names = ("prevalence_by_group", "contrasts", "coefficients", "dif")

    def __init__(self, fit: Fit[Any]) -> None:
        self.fit, self.variables, population = fit, compared_variables(fit), fit.spec.population
        self.dif = DifReview(fit, population.column) if isinstance(population, Groups) else None

    @cached_property
    def coefficients(self) -> pd.DataFrame | None:
        """Those of a regression."""
        is_regression = isinstance(self.fit.spec.population, Regression)
        return subgroups.coefficients(self.fit) if is_regression else None

    def findings(self) -> Iterator[Finding]:
        if (degrees := self.fit.sample.degrees) is not None:
            kind, level = (FEW_CLUSTERS, NOTE) if degrees < FEW_DEGREES else (DESIGN, FINE)
            yield kind.found(level, degrees=degrees)
        if self.dif:
            yield from self.dif.findings()

    def tables(self) -> Iterator[NamedTable]:
        fit, names = self.fit, self.variables
        if names:
            levels = "group", conditional_of(fit.spec).outcomes.columns.name
            shares = {name: subgroups.prevalence(fit, name, 0.95) for name in names}
            yield "prevalence_by_group", stacked(shares, *levels)
            gaps = {name: subgroups.contrasts(fit, name, None, 0.95) for name in names}
            yield "contrasts", stacked(gaps, *levels)
        if self.coefficients is not None:
            yield "coefficients", self.coefficients
        if self.dif and self.dif.table is not None:
            yield "dif", self.dif.table

    def sections(self) -> Iterator[Section]:
        if self.fit.sample.design and not self.fit.has_data:
            yield Section("data", "Data", [Facts("Sampling design", list(self.fit.sample.design))])
        blocks = [block for name in self.variables for block in self._groups(name)]
        yield Section("groups", "Groups and covariates", [*self._regression(), *blocks])
        if self.dif:
            yield from self.dif.sections()

    def _sizes(self, name: str) -> pd.Series:
        population = conditional_of(self.fit.spec)
        sizes = self.fit.sample.subgroup_sizes[population.span_of(name)]
        return pd.Series(sizes, population.subgroups[name])

    def _groups(self, name: str) -> Iterator[Block]:
        from polybayes.reports.group_plots import MOST_DRAWN, plot_contrasts

        fit, sizes = self.fit, self._sizes(name)
        shown = sizes.index[sizes >= LEAST_SHOWN].tolist()
        if hidden := len(sizes) - len(shown):
            yield (
                f"Of '{name}', {number(hidden, 'group')} of fewer than {LEAST_SHOWN} respondents "
                f"{'is' if hidden == 1 else 'are'} left out, as the figures would describe them."
            )
        if len(shown) < 2:
            return
        gaps = subgroups.contrasts(fit, name, shown[0], 0.95).loc[shown[1:]]
        what = "who master each attribute" if fit.spec.attributes.shape[1] else "in each state"
        caption = (
            f"The difference in the share {what}, with its 95% interval. Diamonds have intervals "
            "that leave out zero; among many, a few do so by chance."
        )
        if len(gaps) > MOST_DRAWN:
            caption += f" Shown are the clearest {MOST_DRAWN} of {len(gaps):,}."
        call = f"result.plot_contrasts({name!r})"
        yield Picture.of(f"Differences by '{name}'", caption, call, plot_contrasts(gaps))
        shares = subgroups.prevalence(fit, name, 0.95).loc[shown]
        shares.insert(0, "respondents", sizes[shares.index.get_level_values(0)].to_numpy())
        yield Table.of(f"Shares by '{name}'", shares, most=1000, folded=len(shares) > 16)
        numbers, against = gaps.drop(columns="reference"), f"Each group less group '{shown[0]}'."
        yield Table.of("Differences as numbers", numbers, against, most=1000, folded=True)

    def _regression(self) -> Iterator[Block]:
        from polybayes.reports.group_plots import plot_coefficients

        if (table := self.coefficients) is None:
            return
        terms, kept = table.index.get_level_values(1), np.ones(len(table), bool)
        for name in filter(conditional_of(self.fit.spec).is_categorical, self.variables):
            if self._sizes(name).min() < LEAST_SHOWN:
                kept &= ~np.asarray(terms.str.contains(name, regex=False))
                yield f"The coefficients of '{name}' are left out, since it has a tiny group."
        if not kept.any():
            return
        meaning = (
            "mastering an attribute, given the other attributes"
            if self.fit.spec.attributes.shape[1]
            else "a state against the first"
        )
        caption = (
            f"The change in the log odds of {meaning}, for one unit of a term, with its 95% "
            "interval. Diamonds have intervals that leave out zero."
        )
        figure = plot_coefficients(table[kept])
        yield Picture.of("Coefficients", caption, "result.coefficients()", figure)
        yield Table.of("Coefficients as numbers", table[kept], most=1500, folded=len(table) > 16)
