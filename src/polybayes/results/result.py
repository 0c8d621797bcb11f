"""What estimates and posteriors have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Seed
from polybayes.display import Described
from polybayes.errors import require_count, require_probability
from polybayes.findings import Finding, Verdict
from polybayes.inputs.responses import Coding, Responses
from polybayes.latent.strata import patterns_for
from polybayes.results.adaptive import AdaptiveAssessment
from polybayes.results.checks import dependence, indices, items, persons, reliability
from polybayes.results.fit import Data, Fit, FittedModel, Quantity
from polybayes.results.identifiability import (
    ASKED,
    PRINTED,
    Identifiability,
    ManyStarts,
    identifiability,
    many_starts,
)
from polybayes.results.plots import Plots
from polybayes.results.predictive import PredictiveChecks, checks_of
from polybayes.results.samples import subgroups
from polybayes.results.samples.methods import SampleMethods
from polybayes.results.simulation import Simulation

if TYPE_CHECKING:
    import xarray as xr

    from polybayes.results.review.parts import Run
    from polybayes.results.review.review import Review


class Result(Plots, SampleMethods, Described):
    """A model fitted to responses: the methods that every estimate and posterior has.

    Tables of parameters have the columns ``estimate``, ``sd``, ``lower`` and ``upper``. An
    estimate's also have a ``note``. `Estimate` and `Posterior` say what they mean for each.

    Attributes
    ----------
    model : GPDM or PoLIM
        The model, with the responses' item names and categories.
    coding : Coding
        How the raw answers were coded. `classify` codes new answers in the same way.
    seed : int or None
        The seed that repeats the run, also where none was given.
    converged : bool
        Whether EM met its tolerance, or the chains passed their checks.
    convergence : str
        Whether the fit converged, in a sentence; if not, what is at fault and what to try.
    """

    converged: bool
    convergence: str
    _kind: str  # the names that a saved file gives the result and its model
    _model_name: str
    _reviewed: Review[Any] | None = None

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

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reviewed"}

    def description(self) -> dict[str, str]:
        """The model, the fit and the verdict, line by line."""
        lines = self._facts() | dict(self._fit.sample.design) | {"Convergence": self.convergence}
        verdict = self.verdict()
        if not self._fit.users_model:  # the check knows only the package's own parameters
            lines["Identifiability"] = identifiability(self._fit, ASKED).verdict
        above = {text: f"See '{label}' above." for label, text in lines.items()}
        return lines | {k: above.get(text, text) for k, text in verdict.description().items()}

    def verdict(self) -> Verdict:
        """Whether this fit can be trusted, as its printout, its report and the command line say.

        "Fine" needs a fit that is identified, has converged, does not depend on the start,
        reproduces the data and measures well enough. A check that could not be made is a caution.

        Returns
        -------
        Verdict
            With the ``level``, "fine", "caution" or "problem", and the table of ``findings``.

        See Also
        --------
        report : The same findings as a page, with tables and plots.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> findings = fit.verdict().findings.set_index("topic")
        >>> findings.loc["Convergence", "level"]
        'fine'
        """
        return self._review().verdict

    def fit_indices(self, prob: float = 0.9) -> pd.Series:
        """Test the whole model: M2, RMSEA2, SRMSR and, for a short test, G-squared.

        M2 compares the categories' shares and each pair's mean product of ranks with the model's,
        each among those who answered; it assumes that answers are missing completely at random.
        A posterior is tested at its mean.

        Parameters
        ----------
        prob : float, default 0.9
            The mass of RMSEA2's interval.

        Returns
        -------
        Series
            ``M2``, ``df``, ``p``, ``RMSEA2``, ``RMSEA2_lower``, ``RMSEA2_upper`` and ``SRMSR``;
            and ``G2``, ``G2_df`` and ``G2_p``, which need complete answers and five respondents
            per possible pattern. A posterior adds ``predictive_p`` and ``G2_predictive_p``.
            Whatever has no degrees of freedom is NaN.

        See Also
        --------
        item_fit, local_dependence : Where the model misses.

        References
        ----------
        Maydeu-Olivares, A., & Joe, H. (2006). Limited information goodness-of-fit testing in
        multidimensional contingency tables. *Psychometrika, 71*, 713-732.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> indices = fit.fit_indices()
        >>> bool(indices["RMSEA2"] < 0.05)
        True
        """
        return indices.fit_indices(self._fit, prob)

    def item_fit(self, alpha: float = 0.05) -> pd.DataFrame:
        """Test each item's answers against what the other answers predict, by rest score.

        Parameters
        ----------
        alpha : float, default 0.05
            The level for all items together.

        Returns
        -------
        DataFrame
            By item: ``n``; ``X2`` with its ``df``, ``p`` and Bonferroni's ``p_adjusted``; the
            ``RMSD`` of observed and expected mean answers, on a scale from 0 to 1; and ``misfit``.
            A posterior adds ``predictive_p``.
        """
        require_probability(alpha=alpha)
        table = items.item_fit(self._fit, alpha)
        return table.assign(predictive_p=items.item_p(self._fit)) if self._fit.sampled else table

    def person_fit(self, responses: Any = None, *, alpha: float = 0.05) -> pd.DataFrame:
        """How unlikely each respondent's answers are, averaged over the classes and the draws.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `classify`. By default the fitted respondents.
        alpha : float, default 0.05
            The level for each respondent. The test is conservative.

        Returns
        -------
        DataFrame
            By respondent: ``items_answered``; the standardised log-likelihood ``lz``, which is
            negative for unlikely answers; its predictive ``p``; and ``misfit``.
        """
        require_probability(alpha=alpha)
        return persons.person_fit(self._fit, self._fit.coded(responses), alpha)

    def local_dependence(self, alpha: float = 0.05) -> pd.DataFrame:
        """The pairs of items, those first that have more in common than the classes explain.

        `Responses.combine` and the model's ``combine`` make dependent items one.

        Parameters
        ----------
        alpha : float, default 0.05
            The level for all pairs together.

        Returns
        -------
        DataFrame
            By ``item`` and ``other``: ``n``; the ``observed`` and ``expected`` correlation; the
            ``excess`` with its ``z`` and Bonferroni's ``p_adjusted``; and ``dependent``.
        """
        return dependence.local_dependence(self._fit, alpha)

    def reliability(self) -> pd.DataFrame:
        """How often classifications are right, and how often a second sitting would repeat them.

        Returns
        -------
        DataFrame
            For each attribute and for the whole profile or state: the ``accuracy`` of the
            likeliest class, which allows for the error of estimation; Johnson and Sinharay's
            ``consistency``; and ``kappa``, the part of it beyond chance. The whole class has no
            consistency among more than 2,048.

        References
        ----------
        Johnson, M. S., & Sinharay, S. (2018). Measures of agreement to assess attribute-level
        classification accuracy and consistency for cognitive diagnostic assessments. *Journal of
        Educational Measurement, 55*, 635-664.
        """
        return reliability.reliability(self._fit)

    def item_table(self) -> pd.DataFrame:
        """One row for each item, for a paper.

        Returns
        -------
        DataFrame
            A GPDM's ``attributes`` and ``form``; the numbers of ``categories`` and of answers
            ``n``; on a scale from 0 to 1 the ``mean`` answer, those of the ``lowest_group`` and
            the ``highest_group``, and their difference as ``discrimination``; ``X2``, ``df``,
            ``p_adjusted`` and ``RMSD`` of `item_fit`; and the verdict's ``finding``, if any.
        """
        return self._review().item_table.copy()

    def methods(self) -> str:
        """A paragraph for a paper: data, model, priors, run, checks, software and references.

        Returns
        -------
        str
            The paragraph, and below it the works that it cites.
        """
        return self._review().methods()

    def parameter_draws(self, most: int | None = None) -> tuple[Floats, Floats]:
        """Probabilities as (draw, class) and (draw, cell), evenly thinned to ``most`` draws.

        An estimate has a single draw.

        Parameters
        ----------
        most : int, optional
            The most draws to return; all by default.

        Returns
        -------
        class_probs : ndarray
            Draws x classes, in the order of ``spec.classes``.
        item_probs : ndarray
            Draws x cells, in the order of ``spec.cells``.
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

        Returns
        -------
        DataFrame
            Under ``index``: ``estimate``, ``sd``, ``lower`` and ``upper``.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> n_mastered = fit.model.profiles.sum(axis=1).to_numpy()
        >>> def mean_mastered(class_probs, item_probs):
        ...     return class_probs @ n_mastered[:, None]
        >>> table = fit.summarize(mean_mastered, pd.Index(["attributes mastered"]))
        >>> table["estimate"].between(2.2, 2.8).to_dict()  # the truth is 2.5
        {'attributes mastered': True}
        """
        return self._fit.summarize(quantity, index, prob, probability)

    def cautions(self, *, grave: bool = False) -> list[str]:
        """What to know before trusting this fit.

        Parameters
        ----------
        grave : bool, default False
            Give only those that fitting warns of.

        Returns
        -------
        list of str
            A sentence for each. `verdict` makes more checks.
        """
        return [finding.text for finding in self._cautions(grave)]

    def item_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """The probability of each category, by item, group and category.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.

        Returns
        -------
        DataFrame
            By ``item``, ``group`` and ``category``: ``estimate``, ``sd``, ``lower`` and ``upper``.
            A group is the classes that answer the item alike.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> fit.item_probabilities().loc["item1"].index.unique("group").tolist()
        ['none', 'A1']
        """
        return self._fit.item_probabilities(prob)

    def class_probabilities(self, prob: float = 0.95, *, by: str | None = None) -> pd.DataFrame:
        """The share in each state or profile: of the population, or ``by`` a variable's groups.

        Parameters
        ----------
        prob : float, default 0.95
            The mass of the intervals.
        by : str, optional
            A variable of the fit's `Groups` or `Regression`, for the shares in each of its groups.

        Returns
        -------
        DataFrame
            By ``state`` or ``profile``, under each group if there are groups: ``estimate``, ``sd``,
            ``lower`` and ``upper``.
        """
        if by is not None:
            return subgroups.class_probabilities(self._fit, by, prob)
        return self._fit.class_probabilities(prob)

    def coded(self, responses: Any = None) -> Responses:
        """Raw answers coded as the fitted ones were; by default the fitted responses.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `classify`.

        Returns
        -------
        Responses
            With the fit's items and categories.
        """
        return self._fit.coded(responses)

    def pattern_posteriors(
        self, responses: Responses, draws: int = 1000
    ) -> Iterator[tuple[slice, Floats]]:
        """P(class | pattern) for every class, for one slice of ``responses.patterns`` at a time.

        Parameters
        ----------
        responses : Responses
            Answers in the fit's coding, as from `coded`.
        draws : int, default 1000
            The most posterior draws to average over.

        Yields
        ------
        where : slice
            The patterns of this step.
        posteriors : ndarray
            Those patterns x classes.
        """
        return self._fit.pattern_posteriors(responses, draws)

    def classify(
        self, responses: Any = None, *, draws: int = 1000, use_background: bool = False
    ) -> pd.DataFrame:
        """Classify respondents: one row per input row, under the same index.

        A row without answers gets the class probabilities.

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

        Returns
        -------
        DataFrame
            By respondent: the likeliest ``profile`` or ``state``, its ``probability`` and the
            number of ``items_answered``; then each attribute's mastery probability (GPDM), or each
            item's level in that state (PoLIM).

        See Also
        --------
        reliability : How often these classifications are right.

        plausible_values : Draws of the classes, for statements about groups.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> fit.classify().columns.tolist()
        ['profile', 'probability', 'items_answered', 'A1', 'A2', 'A3', 'A4', 'A5']
        >>> newcomer = pd.DataFrame(2, index=["top marks"], columns=q_matrix.index)
        >>> fit.classify(newcomer)["A1"].round(1).to_dict()
        {'top marks': 1.0}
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

        For a posterior it is the log of the mean over the draws. Summed over respondents whom the
        fit has not seen, it compares any fits by how well they predict. A row without answers gets
        0, and a row with a count is one respondent. Under `Groups` or `Regression` it is
        conditional on the background. No weight is applied.

        Parameters
        ----------
        responses : Responses, DataFrame, path or array, optional
            Raw answers, as in `classify`. By default the fitted respondents.

        Returns
        -------
        Series
            By respondent.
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

        Returns
        -------
        AdaptiveAssessment
            Ready for the first respondent.
        """
        return AdaptiveAssessment(self._fit, threshold, max_items)

    def simulate(self, n_respondents: int | None = None, *, seed: Seed = None) -> Simulation:
        """Simulate respondents from the estimate, or from one random draw of the posterior.

        They have the fit's coding, so that `to_frame` marks the reversed items.

        Parameters
        ----------
        n_respondents : int, optional
            By default as many as were fitted.
        seed : int, optional
            Makes the result repeatable.

        Returns
        -------
        Simulation
            Responses that any analysis takes, with the truth behind them.
        """
        return self._fit.simulate(
            self.n_respondents if n_respondents is None else n_respondents, seed
        )

    def predictive_checks(
        self, *, replications: int | None = None, prob: float = 0.95, seed: Seed = None
    ) -> PredictiveChecks:
        """Compare category frequencies, total scores and item pairs with replicated data.

        Replications have the size and the missing answers of the real data.

        Parameters
        ----------
        replications : int, optional
            The number of replicated data sets. By default 400, or down to 100 for very large data.
        prob : float, default 0.95
            The mass of the intervals.
        seed : int, optional
            Repeats the replications. By default the fit's own.

        Returns
        -------
        PredictiveChecks
            A table for each of the three kinds of statistic.

        See Also
        --------
        plot_predictive : Draw any of the tables.

        Examples
        --------
        >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
        >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
        >>> checks = fit.predictive_checks(replications=100)
        >>> checks.total_scores.columns.tolist()
        ['observed', 'expected', 'sd', 'lower', 'upper', 'p_value', 'misfit']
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
            limit is 5,000.

        Returns
        -------
        Identifiability
            Whether the fit is ``identified``, and the parameters that are ``involved`` if not.

        See Also
        --------
        many_starts : An empirical test, for a model of any size.
        """
        return identifiability(self._fit, max_parameters)

    def many_starts(
        self, starts: int = 50, *, seed: Seed = None, n_jobs: int = -1, progress: bool | None = None
    ) -> ManyStarts:
        """The PoLIM paper's test of identifiability: do all the best runs of EM end at one point?

        Every start runs to a tight tolerance.

        Parameters
        ----------
        starts : int, default 50
            The number of runs, at least 2.
        seed : int, optional
            Repeats the starts. By default the fit's own.
        n_jobs : int, default -1
            The cores to use; -1 is all of them.
        progress : bool, optional
            Whether to show progress. By default it shows in a terminal or notebook.

        Returns
        -------
        ManyStarts
            Whether the best runs agree, and on which parameters they do not.

        References
        ----------
        Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
        independence model to polytomous data. *Psychometrika, 85*, 684-715.
        """
        return many_starts(self._fit, starts, seed, n_jobs=n_jobs, progress=progress)

    def report(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the diagnostic report: one HTML file that holds no respondent's id or answers.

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

    def save(self, path: str | Path, *, include_data: bool = True, overwrite: bool = False) -> Path:
        """Write the result to one netCDF file, which `load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        include_data : bool, default True
            Keep the respondents' ids, answers, background and weights. A fit without them still
            gives its parameters, and classifies new respondents.
        overwrite : bool, default False
            Whether to replace a file that exists.

        Returns
        -------
        Path
            The file that was written.

        See Also
        --------
        load : Read the file, with an example.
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
        self.reliability()
        kept = {name: self._fit.known[name] for name in ("right", "consistency")}
        return kept | {"identifiability": vars(found), "n_answers": self._fit.n_answers}

    def _review(self) -> Review[Any]:
        """The review, whose checks are made once."""
        if self._reviewed is None or self._reviewed.fit is not self._fit:  # as after `bootstrap`
            self._reviewed = self._new_review()
        return self._reviewed

    @abstractmethod
    def _new_review(self) -> Review[Any]:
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
