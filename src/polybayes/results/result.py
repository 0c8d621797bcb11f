"""What estimates and posteriors have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints, Seed
from polybayes.display import Described
from polybayes.errors import InputError, require_count
from polybayes.inputs.responses import Responses
from polybayes.kernels.likelihood import add_class_posteriors
from polybayes.latent.specification import Specification
from polybayes.results.adaptive import AdaptiveAssessment
from polybayes.results.identifiability import (
    ASKED,
    PRINTED,
    Identifiability,
    ManyStarts,
    identifiability,
    information_at,
    many_starts,
)
from polybayes.results.information import Information
from polybayes.results.plotting import Plots
from polybayes.results.predictive import PredictiveChecks, predictive_checks
from polybayes.results.simulation import Simulation, simulate

# A function of (draw, class) and (draw, cell) probabilities that returns (draw, quantity).
type Quantity = Callable[[Floats, Floats], Floats]

_CHUNK = 4_000_000  # entries in the largest table of patterns by classes


class FittedModel(Protocol):
    """What a result needs of its model."""

    @property
    def spec(self) -> Specification: ...
    def describe_classes(self, posteriors: Floats) -> dict[str, Any]: ...
    def description(self) -> dict[str, str]: ...
    def arguments(self) -> dict[str, Any]: ...


class Result(Plots, Described, ABC):
    """A model fitted to responses.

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

    model: FittedModel
    converged: bool
    convergence: str

    def __init__(self, model: FittedModel, responses: Responses, seed: int | None) -> None:
        self.model, self._responses, self.seed = model, responses, seed
        self.spec, self.coding = model.spec, responses.coding
        self.n_respondents, self.n_answering = responses.n_respondents, responses.n_answering
        self._identifiability: tuple[int, Identifiability] | None = None  # with its size limit

    @property
    def has_data(self) -> bool:
        """False for a fit that was saved with ``include_data=False``."""
        return len(self._responses.ranks) > 0

    @property
    def responses(self) -> Responses:
        """The fitted responses."""
        if not self.has_data:
            raise InputError("This needs the fitted responses, but the fit was saved without them.")
        return self._responses

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the fitted responses."""
        return self.responses.fingerprint()

    @abstractmethod
    def parameter_draws(self, most: int | None = None) -> tuple[Floats, Floats]:
        """Probabilities as (draw, class) and (draw, cell), evenly thinned to ``most`` draws.

        An estimate has a single draw.
        """

    @abstractmethod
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

    def cautions(self, *, grave: bool = False) -> list[str]:
        """What to know before trusting this fit; with ``grave``, only what fitting warns of."""
        return []

    def item_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """The probability of each category, by item, group and category."""
        return self.summarize(lambda _, cells: cells, self.spec.cells, prob, True)

    def class_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """The share of the population in each state or profile."""
        return self.summarize(lambda classes, _: classes, self.spec.classes, prob, True)

    def coded(self, responses: Any = None) -> Responses:
        """Raw answers coded as the fitted ones were; by default the fitted responses."""
        if responses is None or responses is self._responses:
            return self.responses
        return self.coding.apply(responses)

    def pattern_posteriors(
        self, responses: Responses, draws: int = 1000
    ) -> Iterator[tuple[slice, Floats]]:
        """P(class | pattern) averaged over the draws, for one slice of the patterns at a time."""
        ranks, spec = responses.patterns.ranks, self.spec
        class_probs, item_probs = self.parameter_draws(draws)
        size = max(1, _CHUNK // len(spec.classes))
        for start in range(0, max(len(ranks), 1), size):
            blocks = spec.blocks(ranks[start : start + size])
            posteriors = np.zeros((len(blocks.nodes), len(spec.classes)))
            for draw in zip(class_probs, item_probs, strict=True):
                add_class_posteriors(blocks, spec.parameters(*draw), posteriors)
            posteriors /= len(class_probs)
            yield slice(start, start + size), posteriors

    def classify(self, responses: Any = None, *, draws: int = 1000) -> pd.DataFrame:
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
        """
        require_count(draws=draws)
        coded, pieces = self.coded(responses), []
        for where, posteriors in self.pattern_posteriors(coded, draws):
            answered = (coded.patterns.ranks[where] >= 0).sum(axis=1)
            pieces.append(self.classification(posteriors, answered))
        return pd.concat(pieces).take(coded.patterns.inverse).set_axis(coded.index)

    def classification(self, posteriors: Floats, answered: Ints) -> pd.DataFrame:
        """The table of `classify`, given rows of class probabilities and numbers of answers."""
        own = self.model.describe_classes(posteriors)
        common = {
            self.spec.classes.name: self.spec.classes[posteriors.argmax(axis=1)],
            "probability": np.minimum(posteriors.max(axis=1), 1.0),
            "items_answered": answered,
        }
        # The user's names come first, should an item be called "probability".
        common = {f"{name}_" if name in own else name: v for name, v in common.items()}
        return pd.DataFrame(common | own)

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
        return AdaptiveAssessment(self, threshold, max_items)

    def simulate(self, n_respondents: int | None = None, *, seed: Seed = None) -> Simulation:
        """Simulate respondents from the estimate, or from one random draw of the posterior.

        By default as many as were fitted. They have the fit's coding, so that `to_frame` marks
        the reversed items.
        """
        rng = np.random.default_rng(seed)
        class_probs, item_probs = self.parameter_draws()
        draw = rng.integers(len(class_probs))
        size = self.n_respondents if n_respondents is None else n_respondents
        simulation = simulate(self.spec, size, class_probs[draw], item_probs[draw], rng)
        return replace(simulation, coding=self.coding.for_simulation())

    def predictive_checks(
        self, *, replications: int | None = None, prob: float = 0.95, seed: Seed = None
    ) -> PredictiveChecks:
        """Compare category frequencies, total scores and item pairs with replicated data.

        Replications have the size and the missing answers of the real data. By default there
        are 400, or down to 100 for very large data, and they follow from the fit's own seed.
        """
        require_count(2, replications=replications)
        size = self.n_respondents * len(self.spec.items)
        count = replications or int(np.clip(1e8 // size, 100, 400))
        class_probs, item_probs = self.parameter_draws(count)
        draws = ((class_probs[i], item_probs[i]) for i in np.arange(count) % len(class_probs))
        rng = np.random.default_rng(self.seed if seed is None else seed)
        return predictive_checks(self.spec, self.responses, draws, prob, rng, "fit")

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
        require_count(max_parameters=max_parameters)
        limit, found = self._identifiability or (0, None)
        if found is None or (limit < max_parameters and not found.complete):
            found = identifiability(self, max_parameters)
            self._identifiability = max_parameters, found
        return found

    @property
    def identification(self) -> str:
        """The verdict of `identifiability`, as far as a quick or an earlier check has it."""
        return self.identifiability(max_parameters=PRINTED).verdict

    def observed_information(self) -> Information | None:
        """The information in the fitted responses, at the mean of the draws; None without them."""
        if not self.has_data:
            return None
        class_probs, item_probs = (draws.mean(axis=0) for draws in self.parameter_draws())
        return information_at(self.spec, class_probs, item_probs, self.responses.patterns)

    def many_starts(
        self, starts: int = 50, *, seed: Seed = None, n_jobs: int = -1, progress: bool | None = None
    ) -> ManyStarts:
        """The PoLIM paper's test of identifiability: do all the best runs of EM end at one point?

        Every start runs to a tight tolerance. The seed is by default the fit's own.
        """
        return many_starts(self, starts, seed, n_jobs=n_jobs, progress=progress)

    def save(self, path: str | Path, *, include_data: bool = True, overwrite: bool = False) -> Path:
        """Write the result to one netCDF file, which `load` reads.

        The file holds the respondents' ids and answers, unless ``include_data`` is false.
        """
        from polybayes.storage import save

        return save(self, path, include_data=include_data, overwrite=overwrite)

    def report(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the diagnostic report: one HTML file that holds no respondent's id or answers."""
        from polybayes.reports.html import write_report

        return write_report(self, path, overwrite=overwrite)


def summary_table(
    index: pd.Index, estimate: Floats, sd: Floats, lower: Floats, upper: Floats
) -> pd.DataFrame:
    """The columns that every table of parameters has."""
    return pd.DataFrame({"estimate": estimate, "sd": sd, "lower": lower, "upper": upper}, index)


def spread_of(draws: Floats, prob: float) -> tuple[Floats, Floats, Floats]:
    """The sd and the equal-tailed interval of (draw, quantity)."""
    pieces = np.array_split(draws, -(-draws.size // _CHUNK) or 1, axis=1)  # quantiles take a copy
    bounds = [np.quantile(piece, [(1 - prob) / 2, (1 + prob) / 2], axis=0) for piece in pieces]
    lower, upper = np.concatenate(bounds, axis=1)
    return np.concatenate([piece.std(axis=0, ddof=1) for piece in pieces]), lower, upper
