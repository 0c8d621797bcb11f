"""The result of a monotonicity test."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polybayes import __version__
from polybayes.arrays import Floats
from polybayes.bayes_factors import findings
from polybayes.bayes_factors.actions import Changes, carry_out
from polybayes.bayes_factors.advice import DROP, REVERSE, Advice, advise
from polybayes.bayes_factors.diagnosis import Diagnosis
from polybayes.bayes_factors.evidence import Evidence
from polybayes.bayes_factors.hypotheses import FORMS
from polybayes.bayes_factors.manifest import ManifestTable
from polybayes.bayes_factors.ratios import posterior_ratios
from polybayes.bayes_factors.score_groups import Case
from polybayes.bayes_factors.settings import Settings
from polybayes.errors import InputError, listing
from polybayes.findings import Finding
from polybayes.inputs.names import find
from polybayes.inputs.responses import Responses

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.bayes_factors.review import MonotonicityReview

GIVEN = "given table"  # as the source of the score
_EVIDENCE = ("ln_bf", "mcse", "method", "r_hat", "ess", "iterations")


@dataclass(frozen=True, eq=False, repr=False)
class MonotonicityTest:
    """Bayes factors for monotonicity, with their verdicts. Made by `monotonicity`.

    It holds tables of counts and no ids. Its saved file and its report hold nobody's answers.

    Attributes
    ----------
    tables
        Each item's counts over its manifest score; `counts` labels them.
    records
        The numbers behind `table`, with items by position and categories by rank.
    traces
        (chain, draw, test) for the rows that were sampled; `idata` labels them.
    score
        Where the manifest score came from.
    settings
        The arguments as used, the seed among them.
    diagnosis
        The figures behind the advice.
    version
        The version of polybayes that ran the test.

    See Also
    --------
    monotonicity, monotonicity_from_counts : The functions that make one.

    Examples
    --------
    >>> responses = pb.simulate_monotonicity("switched", n_items=5, n_categories=3, seed=1)
    >>> test = pb.monotonicity(responses, method="exact")
    >>> test.flagged["item"].unique().tolist()
    ['focal']
    >>> test.apply_advice(responses).categories["focal"]  # the top two are merged
    (0, 1)
    """

    tables: tuple[ManifestTable, ...]
    records: pd.DataFrame
    traces: Floats | None
    score: str
    settings: Settings
    diagnosis: Diagnosis
    version: str = __version__

    @classmethod
    def of(
        cls,
        rows: Sequence[tuple[ManifestTable, Case, Evidence]],
        diagnosis: Diagnosis,
        score: str,
        settings: Settings,
    ) -> MonotonicityTest:
        """Collect the evidence on each case of each item.

        Parameters
        ----------
        rows : sequence of tuples
            An item's table, a case of it and that case's evidence, for each Bayes factor.
        diagnosis : Diagnosis
            The figures behind the advice.
        score : str
            Where the manifest score came from.
        settings : Settings
            The arguments as used.

        Returns
        -------
        MonotonicityTest
            With a row of `table` for each of ``rows``.
        """
        tables = {table: k for k, table in enumerate(dict.fromkeys(row[0] for row in rows))}
        records = pd.DataFrame(
            {
                "position": tables[table],
                "form": case.form,
                "step": case.step,
                "lower": case.lower,
                "upper": case.upper,
                "people": case.people,
                "groups": case.hypothesis.n_score_groups,
            }
            | {name: getattr(evidence, name) for name in _EVIDENCE}
            for table, case, evidence in rows
        )
        traces = [evidence.trace for *_, evidence in rows if evidence.trace is not None]
        stacked = np.stack(traces, axis=-1) if traces else None
        return cls(tuple(tables), records, stacked, score, settings, diagnosis)

    @property
    def items(self) -> tuple[str, ...]:
        """The items that were tested."""
        return tuple(table.item for table in self.tables)

    @property
    def seed(self) -> int:
        """The seed that repeats this result, also if none was given."""
        return self.settings.seed

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each Bayes factor.

        - ``item``, ``form``, ``category``: The category is the step, 1..m; it is missing at item
          level.
        - ``from_code``, ``to_code``: The two categories that the step joins, in the user's codes
          after reversal.
        - ``ln_bf``, ``mcse``, ``verdict``: The evidence for monotonicity, its Monte Carlo error,
          and "supported", "inconclusive" or "violated".
        - ``method``: "gibbs"; "importance" for a fit above one half; "exact"; "lower bound" or
          "upper bound" where sampling fell short; "untestable", with ln BF 0, where fewer than two
          score groups remain.
        - ``r_hat``, ``ess``, ``iterations``: ArviZ's diagnostics of the trace, and the iterations
          behind it over all chains.
        - ``n``, ``groups``: The people in the ratio's denominator (at item level, everyone), and
          the score groups after merging.
        - ``scale``: Only where scales were named.
        """
        records = self.records
        owners = [self.tables[position] for position in records.position]

        def codes(ranks: pd.Series) -> pd.Series:
            rows = zip(owners, ranks, records.step, strict=True)
            return pd.Series([t.codes[k] if step else None for t, k, step in rows], dtype=object)

        columns = {
            "item": [owner.item for owner in owners],
            "form": records.form,
            "category": records.step.astype("Int64").mask(records.step == 0),
            "from_code": codes(records.lower),
            "to_code": codes(records.upper),
            "ln_bf": records.ln_bf,
            "mcse": records.mcse,
            "verdict": [
                findings.judge(ln_bf, method, self.settings.threshold)
                for ln_bf, method in zip(records.ln_bf, records.method, strict=True)
            ],
            **records[["method", "r_hat", "ess", "iterations"]],
            "n": records.people,
            "groups": records.groups,
        }
        if any(table.scale for table in self.tables):
            columns["scale"] = [owner.scale for owner in owners]
        return pd.DataFrame(columns)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """One row for each item: the paper's verdicts, and one action.

        - ``cumulative``, ``continuation``, ``adjacent``, ``verdict``: A form is violated if any
          step is, and supported if all are; ``verdict`` applies the same rule across the three
          forms.
        - ``n``, ``answered``: The people in the item's table, and those who answered it.
        - ``H``: Mokken's H with the items of the score, once those that run against it are turned.
          Over a supplied score or from counts, it is H with the score itself.
        - ``action``, ``reason``: "keep", "reverse", "merge" or "drop", and why.
        - ``fall``, ``people``: The size of the worst violation: the ratio's drop in probability,
          and the number of answers that are out of order.
        - ``fragile``, ``style``: Whether a handful of answers in one score group would lift the
          flag; and "extreme" or "straight-line" where it is put down to that response style.
        - ``advice``: The reason as a sentence, for the items that need attention only.
        """
        rows: list[dict[str, Any]] = []
        verdicts = self.table[self.table.category.notna()].groupby(["item", "form"]).verdict
        combined = {key: findings.combine(own.tolist()) for key, own in verdicts}
        for table in self.tables:
            forms = {form: combined[table.item, form] for form in FORMS}
            advice = self._advice[table.item]
            reason, worst = advice.finding.text, advice.worst
            rows.append(
                ({"scale": table.scale} if "scale" in self.table else {})
                | forms
                | {
                    "verdict": findings.combine(list(forms.values())),
                    "n": int(table.counts.sum()),
                    "answered": table.answered,
                    "H": self.diagnosis.items[table.item].h,
                    "action": advice.action,
                    "fall": worst.fall if worst else np.nan,
                    "people": worst.people if worst else None,
                    "fragile": advice.fragile,
                    "style": advice.style,
                    "reason": reason,
                    "advice": f"Item '{table.item}' {reason}." if advice.needs_attention else "",
                }
            )
        frame = pd.DataFrame(rows, index=pd.Index(self.items, name="item"))
        return frame.astype({"people": "Int64"})

    @cached_property
    def _advice(self) -> dict[str, Advice]:
        whole = self.flagged[self.flagged.category.isna()].groupby("item").ln_bf.min().to_dict()
        rules = self.settings.threshold, self.settings.min_group > 0
        advice: dict[str, Advice] = {}
        for scale in dict.fromkeys(table.scale for table in self.tables):
            tables = [table for table in self.tables if table.scale == scale]
            own = advise(tables, self.diagnosis.items, whole, *rules)
            advice |= zip((table.item for table in tables), own, strict=True)
        return advice

    @cached_property
    def _shared(self) -> list[Finding]:
        return list(findings.shared_patterns(self._advice))

    @property
    def scalability(self) -> pd.DataFrame | None:
        """`scalability` of the tested items as they were scored; None for a single item."""
        return self.diagnosis.scalability

    def apply_advice(self, responses: Any) -> Responses:
        """Reverse, merge and drop the items as ``verdicts["action"]`` says.

        A retest on the same people flatters, since the changes were fitted to their answers.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array
            The tested answers or new ones: `Responses`, or raw answers, which are coded as the
            tested ones were. What has been done to `Responses` already is not done again.

        Returns
        -------
        Responses
            Ready to test again. Items that were not tested stay as they are.
        """
        return carry_out(responses, self.diagnosis.coding, self.changes)

    @property
    def changes(self) -> Changes:
        """What `apply_advice` does: the items to ``reverse``, ``merge`` and ``drop``."""
        advice, mirrors = self._advice, self.diagnosis.mirrors
        return Changes(
            reverse={i: mirrors.get(i, ()) for i, own in advice.items() if own.action == REVERSE},
            merge={item: own.runs for item, own in advice.items() if own.runs},
            drop=[item for item, own in advice.items() if own.action == DROP],
        )

    @property
    def flagged(self) -> pd.DataFrame:
        """The rows of `table` with strong evidence against monotonicity."""
        return self.table[self.table.verdict == findings.VIOLATED]

    @property
    def needs_reverse(self) -> tuple[str, ...]:
        """The items that run against the score."""
        return tuple(table.item for table in self.tables if table.runs_against)

    @property
    def converged(self) -> bool:
        """Whether every Bayes factor is exact or reached its precision target."""
        return not self.records.method.isin(findings.BOUNDS).any()

    @property
    def sampling_summary(self) -> str:
        """Plain sentences on whether the numbers can be trusted."""
        return findings.sampling_summary(self.table, self.settings)

    @property
    def items_summary(self) -> str:
        """Plain sentences on which items need attention."""
        return findings.items_summary(self.verdicts)

    @property
    def cautions(self) -> list[str]:
        """Reasons not to take the result as it stands. Each was also raised as a warning."""
        return [caution.text for caution in findings.cautions(self.tables, self.table)]

    @property
    def next_steps(self) -> list[str]:
        """What to do, in one or more sentences."""
        advice = [sentence for sentence in self.verdicts["advice"] if sentence]
        shared = [finding.text for finding in self._shared]
        general = findings.next_steps(self.table, self.verdicts, self._shared, self.settings)
        return advice + shared + general

    @cached_property
    def idata(self) -> xr.DataTree:
        """The traces, for ArviZ: ``posterior["ln_bf"]``, absent if nothing was sampled.

        A trace is the estimate plus each draw's first-order effect on it. Its mean is the
        estimate, and the Monte Carlo error of that mean is the table's ``mcse``. Its spread is
        sampling noise, not posterior uncertainty.
        """
        return self.to_datatree()

    def with_threshold(self, threshold: float) -> MonotonicityTest:
        """The same evidence, judged at another size of ln BF.

        Parameters
        ----------
        threshold : float
            The size of ln BF from which evidence counts as strong.

        Returns
        -------
        MonotonicityTest
            A copy with new verdicts. Nothing is sampled again.
        """
        return replace(self, settings=replace(self.settings, threshold=threshold))

    def counts(self, item: str | None = None) -> pd.DataFrame:
        """An item's counts, categories x manifest scores, before merging.

        Parameters
        ----------
        item : str, optional
            The item's name, unless only one was tested.

        Returns
        -------
        DataFrame
            A row for each category, and a column for each score.
        """
        return self._table_of(item).to_frame()

    def ratios(self, item: str | None = None, *, prob: float = 0.95) -> pd.DataFrame:
        """An item's three building blocks in each merged score group, free of any order.

        Parameters
        ----------
        item : str, optional
            As in `counts`.
        prob : float, default 0.95
            The mass of the equal-tailed intervals.

        Returns
        -------
        DataFrame
            A row for each ``form``, step (``category``) and score group: its ``lowest_score``,
            ``highest_score`` and mean ``score``; its ``n`` people; and the ``estimate``, ``sd``,
            ``lower`` and ``upper`` of the Beta posterior of Eq. 31.
        """
        return posterior_ratios(self._table_of(item), self.settings.min_group, prob)

    def plot_item(
        self, item: str | None = None, *, prob: float = 0.95, ax: Sequence[Axes] | None = None
    ) -> Figure:
        """Plot an item's three building blocks over the score, on a new figure or three axes.

        Every line should rise. Dashed lines are violated steps.

        Parameters
        ----------
        item : str, optional
            As in `counts`.
        prob : float, default 0.95
            The mass of the bands.
        ax : sequence of Axes, optional
            Three axes to draw on, one for each form.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.bayes_factors.plots import plot_item

        return plot_item(self.table, self._table_of(item).item, self.ratios(item, prob=prob), ax)

    def plot_evidence(self, *, level: str = "category", ax: Sequence[Axes] | None = None) -> Figure:
        """Plot ln BF across items, for each step or (``level="item"``) each item as a whole.

        Marks left of the grey band are evidence against monotonicity, and right of it in favour.
        A triangle is a bound, and a hollow mark could not be tested.

        Parameters
        ----------
        level : {"category", "item"}, default "category"
            A mark for each step, or for each item as a whole.
        ax : sequence of Axes, optional
            Axes to draw on, one for each form that was tested at that level.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.bayes_factors.plots import plot_evidence

        return plot_evidence(self.table, self.settings.threshold, level, ax)

    def plot_convergence(self, *, worst: int = 6) -> Figure:
        """Plot each chain's running estimate for the Bayes factors with the largest R-hat.

        The chains should close in on the grey band, which is the estimate with two errors.

        Parameters
        ----------
        worst : int, default 6
            The number of Bayes factors to draw.

        Returns
        -------
        Figure
            A new figure.
        """
        from polybayes.bayes_factors.plots import plot_convergence

        return plot_convergence(self.table, self.traces, worst)

    def to_datatree(self) -> xr.DataTree:
        """The whole result, in a form that netCDF can hold.

        Score groups of fewer than 5 people are merged with their neighbours in the counts.

        Returns
        -------
        xarray.DataTree
            What `save` writes.
        """
        from polybayes.bayes_factors.tree import to_datatree, trace_labels

        tables = tuple(table if self.score == GIVEN else table.pooled() for table in self.tables)
        fields = self.records, self.traces, self.score, self.settings, self.diagnosis
        return to_datatree(trace_labels(self.table), tables, *fields, self.version)

    @classmethod
    def from_datatree(cls, tree: xr.DataTree) -> MonotonicityTest:
        """The inverse of `to_datatree`.

        Parameters
        ----------
        tree : xarray.DataTree
            As `to_datatree` returned it.

        Returns
        -------
        MonotonicityTest
            The result that the tree holds.
        """
        from polybayes.bayes_factors.tree import fields_from

        return cls(**fields_from(tree))

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the result to one netCDF file, which `load` and ArviZ read.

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

        return write(self.to_datatree(), "monotonicity", path, overwrite)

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

    def _review(self) -> MonotonicityReview:
        from polybayes.bayes_factors.review import MonotonicityReview

        found = (
            dict(zip(self.items, self.tables, strict=True)),
            self.table,
            self.verdicts,
            self._advice,
            self.scalability,
        )
        return MonotonicityReview(*found, self.traces, self.score, self.settings, self.version)

    def _table_of(self, item: str | None) -> ManifestTable:
        if item is None and len(self.tables) == 1:
            return self.tables[0]
        if item is None:
            raise InputError(f"Name one of the items: {listing(self.items)}.")
        (name,) = find([item], self.items, "The request")
        return self.tables[self.items.index(name)]

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        title = f"Monotonicity over the {self.score}, judged at ln BF ±{self.settings.threshold:g}"
        sentences = [self.items_summary, *self.cautions, *self.next_steps]
        if self.converged:
            sentences.append(self.sampling_summary)
        return title, self.verdicts.loc[:, :"action"].drop(columns="answered").round(2), sentences

    def __repr__(self) -> str:
        title, verdicts, sentences = self._display()
        return "\n".join([title, "", verdicts.to_string(index_names=False), "", *sentences])

    def _repr_html_(self) -> str:
        title, verdicts, sentences = self._display()
        # These classes keep a notebook from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(title)}</b></p>'
            + verdicts.to_html(border=0, index_names=False)
            + "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)
            + "</div>"
        )
