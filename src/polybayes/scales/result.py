"""The result of a scale analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from polybayes import __version__
from polybayes.bayes_factors.actions import Changes, carry_out
from polybayes.bayes_factors.advice import DROP, KEEP, MERGE, REVERSE, Advice
from polybayes.bayes_factors.findings import RESPONSE_STYLE, RETEST, cautions
from polybayes.bayes_factors.result import MonotonicityTest
from polybayes.bayes_factors.scalability import BENCHMARK
from polybayes.display import Described
from polybayes.errors import InputError, listing
from polybayes.findings import CAUTION, FINE, LEVELS, PROBLEM, Finding, Verdict, beside, number
from polybayes.inputs.responses import Coding, Responses
from polybayes.scales import findings
from polybayes.scales.ordering import ItemOrdering

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.scales.review import ScaleReview

_FEW_PEOPLE = 250
_TEST_NODE = "monotonicity"
_PLAIN = ("placement", "scales", "selection", "dependence", "left_out", "version")  # saved as is


@dataclass(frozen=True)
class ScaleSettings:
    """Arguments of `analyse_scales` as used. ``lower`` is None if the scales were given."""

    lower: float | None
    min_answered: float
    seed: int


@dataclass(frozen=True, eq=False, repr=False)
class ScaleAnalysis(Described):
    """A questionnaire's scales, their checks and the advice. Made by `analyse_scales`.

    It holds nobody's answers or scores, and neither do its saved file and its report. A check
    that no scale allowed is None.

    Attributes
    ----------
    placement
        The numbers behind `items`.
    scales
        A row for each scale as the advice leaves it: its H, the columns of `reliability`,
        and how many people ``answered`` any of its items and were ``scored``.
    selection
        The result of `select_scales` at several lower bounds, unless the scales were given.
    monotonicity, dependence, ordering
        The results of `monotonicity`, `local_dependence` and `item_ordering`, after the
        reversals and before any merge.
    coding
        How the raw answers were coded for those checks.
    left_out
        The check, the scale and the reason, for each check that could not be made.
    people
        How many answered, and how many ticked one box throughout.
    settings, version
        The arguments as used, and the version of polybayes that ran the analysis.

    See Also
    --------
    analyse_scales : The function that makes one.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity(n_items=4, n_categories=3, seed=1)
    >>> analysis = pb.analyse_scales(responses, {"mood": responses.items}, seed=1)
    >>> analysis.scores(responses).columns.tolist()
    ['mood']
    """

    placement: pd.DataFrame
    scales: pd.DataFrame
    selection: pd.DataFrame | None
    monotonicity: MonotonicityTest | None
    dependence: pd.DataFrame | None
    ordering: ItemOrdering | None
    coding: Coding
    left_out: Sequence[Sequence[str]]
    people: Mapping[str, int]
    settings: ScaleSettings
    version: str = __version__

    @property
    def seed(self) -> int:
        """The seed that repeats this result, also if none was given."""
        return self.settings.seed

    @cached_property
    def items(self) -> pd.DataFrame:
        """One row for each item: its ``scale``, ``H`` with its interval, ``action`` and ``reason``.

        An item in no scale has its H with the nearest one. An item to reverse may also need a
        merge, which its reason names.
        """
        advice = self._advice.values()
        return self.placement.drop(columns=["nearest", "reversed"]).assign(
            action=[own.action for own in advice], reason=[own.finding.text for own in advice]
        )

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """Each scale's items once the advice is followed, as ``scales=`` takes them."""
        kept = self.items[self.items["action"] != DROP]
        groups = dict(list(kept.groupby("scale", sort=False)))
        names = groups if self.settings.lower is None else sorted(groups, key=int)
        return {name: groups[name].index.tolist() for name in names}

    @property
    def scored_items(self) -> list[str]:
        """The items that are in some scale of `members`."""
        if not self.members:
            raise InputError("This analysis found no scale, so there is nothing to score.")
        return [item for own in self.members.values() for item in own]

    @cached_property
    def _advice(self) -> dict[str, Advice]:
        tested = self.monotonicity._advice if self.monotonicity else {}
        return {
            item: findings.item_advice(item, place, tested.get(item), self.settings.lower)
            for item, place in self.placement.iterrows()
        }

    def apply_advice(self, responses: Any) -> Responses:
        """Reverse, merge and drop the items as `items` says.

        A retest on the same people flatters, since the changes were fitted to their answers.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            The analysed answers or new ones: `Responses`, or raw answers, which are coded as the
            analysed ones were. What has been done to `Responses` already is not done again.

        Returns
        -------
        Responses
            Without the dropped items.
        """
        changes = self.monotonicity.changes if self.monotonicity else Changes({}, {}, [])
        dropped = [item for item, own in self._advice.items() if own.action == DROP]
        coding = self.coding.select(self.scored_items)
        return carry_out(responses, coding, changes._replace(drop=dropped))

    def scores(self, responses: Any) -> pd.DataFrame:
        """Each respondent's scale scores, with the advice carried out.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            As in `apply_advice`.

        Returns
        -------
        DataFrame
            Respondents x scales, by the rule of `Responses.scale_scores`.
        """
        advised = self.apply_advice(responses)
        return advised.scale_scores(self.members, min_answered=self.settings.min_answered)

    def verdict(self) -> Verdict:
        """Whether the scales can be used as they stand, with the findings behind that.

        Returns
        -------
        Verdict
            Its ``level`` is "fine", "caution" or "problem".
        """
        checks = self._checks()
        faults = [own.finding for own in self._advice.values() if own.needs_attention]
        changed = int((self.items["action"] != KEEP).sum())
        worst = max((finding.level for finding in checks), key=LEVELS.index)
        level = PROBLEM if worst == PROBLEM else CAUTION if faults or worst == CAUTION else FINE
        steps = list(dict.fromkeys(finding.advice for finding in checks if finding.advice))
        headline = f"{number(len(self.members), 'scale')}, "
        if not self.members:
            headline = "These items form no scale."
            steps = ["Check the items' coding and missing codes, or try a smaller `lower`."]
            if (n := self.people["respondents"]) < _FEW_PEOPLE:
                headline = f"No scale is found, but {n} respondents may be too few to show one."
                steps.insert(0, "Get more respondents before you drop any item.")
        elif changed:
            headline += f"once {changed} of {number(len(self.items), 'item')} "
            headline += f"{'is' if changed == 1 else 'are'} reversed, merged or dropped."
            steps = [
                "The scores follow the advice on each item; see that you agree.",
                *steps,
                RETEST,
            ]
        else:
            headline += "with no item to change" + (
                "." if level == FINE else "; read the cautions."
            )
        if not changed and self.settings.lower is not None:
            steps.append("The scales were selected on these answers: confirm them on new ones.")
        steps = steps or ["Nothing needs changing on this evidence."]
        return Verdict(level, headline, [*checks, *faults], steps, len(self.items))

    def _checks(self) -> list[Finding]:
        found = list(findings.about_scales(self.scales, len(self.items), self.settings.lower))
        if test := self.monotonicity:
            found.append(findings.about_monotonicity(test.verdicts))
            found += [finding for finding in test._shared if finding.kind is RESPONSE_STYLE]
            found += findings.about_test(cautions(test.tables, test.table))
        if self.dependence is not None:
            found += findings.about_dependence(self.dependence)
        if self.ordering:
            found.append(findings.about_ordering(self.ordering))
        return [*found, *findings.about_data(self.placement, self.people, self.left_out)]

    def plot_scalability(self, *, ax: Axes | None = None) -> Figure:
        """Plot each item's H with its 95% interval, scale by scale.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.scales.plots import plot_scalability

        return plot_scalability(self.items, self.settings.lower, ax)

    def plot_selection(self, *, ax: Axes | None = None) -> Figure:
        """Plot each item's scale at several lower bounds.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.scales.plots import plot_selection

        if self.selection is None or self.settings.lower is None:
            raise InputError("These scales were given, so there is no selection to plot.")
        return plot_selection(self.selection, self.items, self.settings.lower, ax)

    def to_datatree(self) -> xr.DataTree:
        """The whole result, in a form that netCDF can hold.

        Returns
        -------
        xarray.DataTree
            What `save` writes.
        """
        from polybayes.storage import pack

        record = {name: getattr(self, name) for name in _PLAIN}
        record |= {"ordering": self.ordering and vars(self.ordering), "people": dict(self.people)}
        tree = pack(
            record | {"coding": self.coding.to_dict(), "settings": asdict(self.settings)}, {}
        )
        if self.monotonicity:
            tree[_TEST_NODE] = self.monotonicity.to_datatree()
        return tree

    @classmethod
    def from_datatree(cls, tree: xr.DataTree) -> ScaleAnalysis:
        """The inverse of `to_datatree`.

        Parameters
        ----------
        tree : xarray.DataTree
            As `to_datatree` returned it.

        Returns
        -------
        ScaleAnalysis
            The result that the tree holds.
        """
        from polybayes.storage import unpack

        record = unpack(tree)
        tested = _TEST_NODE in tree
        return cls(
            **{name: record[name] for name in _PLAIN},
            monotonicity=MonotonicityTest.from_datatree(tree[_TEST_NODE]) if tested else None,
            ordering=record["ordering"] and ItemOrdering(**record["ordering"]),
            coding=Coding.from_dict(record["coding"]),
            people=record["people"],
            settings=ScaleSettings(**record["settings"]),
        )

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the result to one netCDF file, which `load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        overwrite : bool, default False
            Whether to replace a file that exists.

        Returns
        -------
        Path
            The file that was written.
        """
        from polybayes.storage import write

        return write(self.to_datatree(), "scales", path, overwrite)

    def report(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write a self-contained HTML report.

        Parameters
        ----------
        path : str or Path
            The file to write.
        overwrite : bool, default False
            Whether to replace a file that exists.

        Returns
        -------
        Path
            The file that was written.
        """
        from polybayes.reports.page import write_report

        return write_report(self._review(), path, overwrite)

    def _review(self) -> ScaleReview:
        from polybayes.scales.review import ScaleReview

        tables = self.items, self.scales, self.selection, self.dependence, self.ordering
        test = self.monotonicity._review() if self.monotonicity else None
        facts = self.people["respondents"], asdict(self.settings), self.version
        return ScaleReview(self.verdict(), self.members, *tables, test, *facts)

    def description(self) -> dict[str, str]:
        lines = {}
        for name, row in self.scales.iterrows():
            figures = [
                f"{key} {beside(row[key], bound)}"
                for key, bound in (("H", BENCHMARK), ("lambda2", findings.LEAST_RELIABILITY))
                if pd.notna(row.get(key))
            ]
            lines[f"Scale {name}"] = f"{listing(self.members[name], 12)} ({', '.join(figures)})"
        for action in (REVERSE, MERGE, DROP):
            is_due = self.items["action"] == action
            if action == MERGE and self.monotonicity:  # a reversed item may need a merge too
                is_due |= self.items.index.isin(list(self.monotonicity.changes.merge))
                is_due &= self.items["action"] != DROP
            if len(named := self.items.index[is_due]):
                lines[action.capitalize()] = listing(named, 16)
        return lines
