"""What estimates and posteriors have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Seed
from polybayes.display import Described
from polybayes.errors import InputError, require_choice, require_count
from polybayes.findings import Finding
from polybayes.inputs.names import Names, find
from polybayes.inputs.responses import Coding, Responses
from polybayes.latent.strata import patterns_for
from polybayes.results.adaptive import AdaptiveAssessment
from polybayes.results.fit import Data, Fit, FittedModel, Quantity
from polybayes.results.identifiability import (
    ASKED,
    PRINTED,
    Identifiability,
    ManyStarts,
    identifiability,
    many_starts,
)
from polybayes.results.predictive import PredictiveChecks, checks_of
from polybayes.results.samples import subgroups
from polybayes.results.samples.methods import SampleMethods
from polybayes.results.simulation import Simulation, is_truth_of

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polybayes.results.review.parts import Run
    from polybayes.results.review.review import Review


class Result(SampleMethods, Described):
    """A model fitted to responses. Each plot returns a new Figure, or the one of ``ax``.

    Attributes
    ----------
    model
        The model, with the responses' item names and categories.
    coding : Coding
        How the raw answers were coded. `classify` codes new answers in the same way.
    seed : int or None
        The seed that repeats the run, also where none was given.
    converged : bool
    convergence : str
        Whether the fit converged, in a sentence; if not, what is at fault and what to try.
    """

    converged: bool
    convergence: str
    _kind: str  # the names that a saved file gives the result and its model
    _model_name: str

    def __init__(self, fit: Fit[Any]) -> None:
        self._fit, self.model, self.spec = fit, fit.model, fit.spec
        self.coding, self.seed = fit.coding, fit.seed

    @property
    def n_respondents(self) -> int:
        """The size of the sample."""
        return self._fit.n_respondents

    @property
    def has_data(self) -> bool:
        """False for a fit that was saved with ``include_data=False``."""
        return self._fit.has_data

    @property
    def responses(self) -> Responses:
        """The fitted responses."""
        return self._fit.responses

    @property
    def fingerprint(self) -> str:
        """A hash of the fitted responses."""
        return self._fit.fingerprint

    def description(self) -> dict[str, str]:
        """The model, the fit and any cautions, line by line."""
        lines = self._facts() | dict(self._fit.sample.design) | {"Convergence": self.convergence}
        cautions = self.cautions()
        if not self._fit.users_model:  # the check knows only the package's own parameters
            lines["Identifiability"] = identifiability(self._fit, PRINTED).verdict
        for i, caution in enumerate(cautions, 1):
            lines[f"Caution {i}" if len(cautions) > 1 else "Caution"] = caution
        return lines

    def parameter_draws(self, most: int | None = None) -> tuple[Floats, Floats]:
        """Probabilities as (draw, class) and (draw, cell), evenly thinned to ``most`` draws.

        An estimate has a single draw.
        """
        return self._fit.draws(most)

    def summarize(
        self, quantity: Quantity, index: pd.Index, prob: float = 0.95, probability: bool = False
    ) -> pd.DataFrame:
        """Estimate, sd and interval of any function of the parameters.

        Parameters
        ----------
        quantity : function
            Takes class probabilities as (draw, class) and item probabilities as (draw, cell),
            ordered as ``spec.classes`` and ``spec.cells``. Returns (draw, len(index)).
        index : pd.Index
            The labels of the quantities.
        prob : float, default 0.95
            The mass of the equal-tailed interval.
        probability : bool, default False
            The quantities are probabilities, so their Wald intervals are made on the logit scale.
        """
        return self._fit.summarize(quantity, index, prob, probability)

    def cautions(self, *, grave: bool = False) -> list[str]:
        """What to know before trusting this fit; with ``grave``, only what fitting warns of."""
        return [finding.text for finding in self._cautions(grave)]

    def item_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """The probability of each category, by item, group and category."""
        return self._fit.item_probabilities(prob)

    def class_probabilities(self, prob: float = 0.95, *, by: str | None = None) -> pd.DataFrame:
        """The share in each state or profile: of the population, or ``by`` a variable's groups."""
        if by is not None:
            return subgroups.class_probabilities(self._fit, by, prob)
        return self._fit.class_probabilities(prob)

    def coded(self, responses: Any = None) -> Responses:
        """Raw answers coded as the fitted ones were; by default the fitted responses."""
        return self._fit.coded(responses)

    def pattern_posteriors(
        self, responses: Responses, draws: int = 1000
    ) -> Iterator[tuple[slice, Floats]]:
        """P(class | pattern) for every class, for one slice of ``responses.patterns`` at a time."""
        return self._fit.pattern_posteriors(responses, draws)

    def classify(
        self, responses: Any = None, *, draws: int = 1000, use_background: bool = False
    ) -> pd.DataFrame:
        """Classify respondents: one row per input row, under the same index.

        The columns are the likeliest ``profile`` or ``state``, its ``probability`` and the number
        of ``items_answered``; then each attribute's mastery probability (GPDM), or each item's
        level in that state (PoLIM). A row without answers gets the class probabilities.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, to which the fit's missing codes, reversal and merges are applied once.
            By default the fitted respondents.
        draws : int, default 1000
            The most posterior draws to average over.
        use_background : bool, default False
            Let a respondent's group or covariates count too. By default equal answers get equal
            results. To compare groups, use `contrasts` or `plausible_values` and neither of these.
        """
        require_count(draws=draws)
        coded, pieces = self._fit.coded(responses), []
        patterns = patterns_for(self.spec if use_background else self.spec.common, coded, True)
        for where, posteriors in self._fit.posteriors_of(patterns, draws):
            answered = (patterns.ranks[where] >= 0).sum(axis=1)
            pieces.append(self._fit.classification(posteriors, answered))
        return pd.concat(pieces).take(patterns.inverse).set_axis(coded.index)

    def log_likelihood(self, responses: Any = None) -> pd.Series:
        """ln P(answers) of each respondent: one value per input row, under the same index.

        For a posterior it is the log of the mean over the draws. Summed over respondents whom
        the fit has not seen, it compares any fits by how well they predict. ``responses`` are
        as in `classify`. A row without answers gets 0, and a row with a count is one respondent.
        Under `Groups` or `Regression` it is conditional on the background. No weight is applied.
        """
        coded = self._fit.coded(responses)
        patterns = patterns_for(self.spec, coded, is_new=True)
        total = reduce(np.logaddexp, self._fit.pattern_logliks(patterns))
        by_pattern = total - np.log(len(self._fit.draws()[0]))
        return pd.Series(by_pattern[patterns.inverse], coded.index, name="log_likelihood")

    def adaptive(
        self, threshold: float = 0.9, *, max_items: int | None = None
    ) -> AdaptiveAssessment:
        """Start an adaptive assessment, which can also ``replay`` given responses.

        Each step asks the item whose answer has the most mutual information with the class, and
        applies Bayes' rule. The parameters are held at the estimate or the posterior mean.

        Parameters
        ----------
        threshold : float, default 0.9
            Stop once one state or profile has this probability. 1 asks every informative item.
        max_items : int, optional
            Stop after this many answers at the latest.
        """
        return AdaptiveAssessment(self._fit, threshold, max_items)

    def simulate(self, n_respondents: int | None = None, *, seed: Seed = None) -> Simulation:
        """Simulate respondents from the estimate, or from one random draw of the posterior.

        By default as many as were fitted. They have the fit's coding, so that `to_frame` marks
        the reversed items.
        """
        return self._fit.simulate(
            self.n_respondents if n_respondents is None else n_respondents, seed
        )

    def predictive_checks(
        self, *, replications: int | None = None, prob: float = 0.95, seed: Seed = None
    ) -> PredictiveChecks:
        """Compare category frequencies, total scores and item pairs with replicated data.

        Replications have the size and the missing answers of the real data. By default there
        are 400, or down to 100 for very large data, and they follow from the fit's own seed.
        """
        return checks_of(self._fit, replications, prob, self.seed if seed is None else seed)

    def identifiability(self, *, max_parameters: int = ASKED) -> Identifiability:
        """Whether the parameters are locally identified, and if not, which and why.

        The rank of the Jacobian at a generic point shows what no sample could determine. If it
        is full, the rank of the information at the fit shows what this sample leaves open.

        Parameters
        ----------
        max_parameters : int, default 2500
            Larger models are reported as not checked, since the work grows with the cube. The
            limit is 5,000. Printing a result checks up to 600.
        """
        return identifiability(self._fit, max_parameters)

    def many_starts(
        self, starts: int = 50, *, seed: Seed = None, n_jobs: int = -1, progress: bool | None = None
    ) -> ManyStarts:
        """The PoLIM paper's test of identifiability: do all the best runs of EM end at one point?

        Every start runs to a tight tolerance. The seed is by default the fit's own.
        """
        return many_starts(self._fit, starts, seed, n_jobs=n_jobs, progress=progress)

    def plot_items(
        self,
        items: Names | None = None,
        *,
        prob: float = 0.95,
        most_groups: int = 16,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the response probabilities of some items, by default all.

        Each bar splits a group's answers into the categories, the highest on the left, so a
        boundary stands at P(X >= c). The line across it is that probability's interval, of mass
        ``prob``. An item shows its ``most_groups`` largest groups.
        """
        from polybayes.reports.parameter_plots import plot_items

        require_count(most_groups=most_groups)
        fit, names = self._fit, self.spec.names
        chosen = names if items is None else find(items, names, "The plot")
        if not chosen:
            raise InputError("The plot names no item.")
        positions = [names.index(name) for name in chosen]
        return plot_items(
            fit.spec, fit.people, fit.tail_probabilities(prob), positions, most_groups, ax
        )

    def plot_classes(self, *, most: int = 16, prob: float = 0.95, ax: Axes | None = None) -> Figure:
        """Plot the shares of the ``most`` largest states or profiles, with their intervals.

        Squares on the left show what each class masters or, for up to 16 items, its levels.
        """
        from polybayes.reports.parameter_plots import plot_classes

        require_count(most=most)
        table = self.class_probabilities(prob).nlargest(most, "estimate").head(most)
        return plot_classes(self.spec, table, ax)

    def plot_concentration(self, *, ax: Axes | None = None) -> Figure:
        """Plot the share of the population that the largest states or profiles hold together.

        The dotted line is an even spread; a curve that rises at once leaves most classes empty.
        """
        from polybayes.reports.parameter_plots import plot_concentration

        return plot_concentration(self._fit.means[0], str(self.spec.classes.name), ax)

    def plot_predictive(
        self,
        statistic: str = "total_scores",
        *,
        checks: PredictiveChecks | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Plot the data (dots) beside replications (blue). Diamonds are misfit.

        Parameters
        ----------
        statistic : {"total_scores", "pairs", "categories"}, default "total_scores"
        checks : PredictiveChecks, optional
            Checks made already, from the fit or from the prior; by default `predictive_checks`.
        """
        from polybayes.reports import check_plots

        require_choice("statistic", statistic, ("total_scores", "pairs", "categories"))
        table = getattr(checks or self.predictive_checks(), statistic)
        if table.empty:
            raise InputError("No two items were answered together, so there are no pairs to plot.")
        return getattr(check_plots, f"plot_{statistic}")(table, ax)

    def plot_certainty(self, responses: Any = None, *, ax: Axes | None = None) -> Figure:
        """Plot how probable the likeliest class is, over the fitted or other respondents."""
        from polybayes.reports.check_plots import plot_certainty

        coded = self._fit.coded(responses)
        probability = self._fit.certainty(coded)
        return plot_certainty(probability, coded.patterns.counts, self.spec.classes.name, ax)

    def plot_recovery(
        self, truth: Simulation | None = None, *, prob: float = 0.95, ax: Axes | None = None
    ) -> Figure:
        """Plot the item probabilities against those that simulated the data.

        Marks should lie along the diagonal. Diamonds have intervals that miss the truth.
        By default ``truth`` is the fitted responses.
        """
        from polybayes.reports.parameter_plots import plot_recovery

        known = self.responses if truth is None else truth
        if not is_truth_of(known, self.spec):
            raise InputError("This plot needs data that were simulated from the same model.")
        table = known.beside(self.item_probabilities(prob))
        return plot_recovery(table, "item probability", ax)

    def report(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the diagnostic report: one HTML file that holds no respondent's id or answers."""
        from polybayes.reports.page import write_report

        return write_report(self._review(), path, overwrite)

    def save(self, path: str | Path, *, include_data: bool = True, overwrite: bool = False) -> Path:
        """Write the result to one netCDF file, which `load` reads.

        The file holds the respondents' ids, answers, background and weights, unless
        ``include_data`` is false.
        """
        from polybayes import storage

        fit, with_data = self._fit, include_data and self.has_data
        record = {
            "model": self._model_name,
            "arguments": fit.model.arguments(),
            "coding": self.coding.to_dict(),
            "seed": self.seed,
            "n_respondents": self.n_respondents,
            "n_answering": fit.n_answering,
            "fingerprint": self.fingerprint,
        }
        if with_data:
            record |= self.responses.to_record()
        else:
            record |= self._instead_of_data() | {"sample": fit.sample}
        own, nodes = self._record(with_data)
        return storage.write(storage.pack(record | own, nodes), self._kind, path, overwrite)

    @classmethod
    def _restore(cls, model: FittedModel, record: dict[str, Any], tree: xr.DataTree) -> Self:
        """The inverse of `save`."""
        data: Data = (coding := Coding.from_dict(record["coding"]))
        if "ranks" in record:
            data = Responses.from_record(record, coding)
        result = cls._from_record(model, data, record, tree)
        result._fit.known |= record
        return result

    # What a model's result may add, besides its tables and plots.

    def _cautions(self, grave: bool) -> list[Finding]:
        return []

    def _instead_of_data(self) -> dict[str, Any]:
        """What cannot be found again from a file without the answers."""
        found = identifiability(self._fit, PRINTED)
        return {"identifiability": vars(found), "n_answers": self._fit.n_answers}

    @abstractmethod
    def _review(self) -> Review[Any]:
        """The findings, sections and tables for the report and the command line."""

    # What `Estimate` and `Posterior` supply.

    @abstractmethod
    def _facts(self) -> dict[str, str]:
        """The model and how it was fitted, line by line."""

    @abstractmethod
    def _run(self) -> Run:
        """The method's part of the review."""

    @abstractmethod
    def _record(self, with_data: bool) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
        """The method's part of the saved record, and the nodes that ArviZ reads."""

    @classmethod
    @abstractmethod
    def _from_record(
        cls, model: FittedModel, responses: Data, record: dict[str, Any], tree: xr.DataTree
    ) -> Self:
        """The inverse of `_record`."""
