"""A model with its fitted parameters and responses: what every table and check is made from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints, Seed
from polybayes.errors import InputError, require_probability
from polybayes.inputs.responses import Coding, Responses
from polybayes.kernels.likelihood import add_class_posteriors, log_likelihoods
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted, blocks_for, patterns_for, probs_for
from polybayes.results.sample_facts import SampleFacts
from polybayes.results.simulation import Simulation, simulate

# A function of (draw, class) and (draw, cell) probabilities that returns (draw, quantity).
type Quantity = Callable[[Floats, Floats], Floats]
type Data = Responses | Coding  # a fit that was saved without its responses keeps their coding

_CHUNK = 4_000_000  # entries in the largest table of patterns by classes


class FittedModel(Protocol):
    """What a fit needs of its model."""

    @property
    def spec(self) -> Specification: ...
    def describe_classes(self, posteriors: Floats) -> dict[str, Any]: ...
    def description(self) -> dict[str, str]: ...
    def arguments(self) -> dict[str, Any]: ...


class Fit[M: FittedModel]:
    """Draws of the probabilities, as (draw, class) and (draw, cell). An estimate is one draw.

    ``known`` holds what has been found from the answers, and so is all that a fit has of them
    once it was saved without its data. ``users_model`` says that the draws are of a user's own
    PyMC model, whose priors and parameters the package does not know. ``conditional`` is
    (draw, entry): what a population that depends on the background adds to the classes.
    """

    sampled, users_model = True, False

    def __init__(
        self,
        model: M,
        data: Data,
        seed: int | None,
        classes: Floats,
        cells: Floats,
        conditional: Floats | None = None,
    ) -> None:
        self.model, self.spec, self.seed = model, model.spec, seed
        self._data, self._draws, self.has_data = data, (classes, cells), isinstance(data, Responses)
        self.coding = data.coding if isinstance(data, Responses) else data
        self.conditional = classes[:, :0] if conditional is None else conditional
        self.known: dict[str, Any] = {}

    @property
    def responses(self) -> Responses:
        """The fitted responses."""
        if not isinstance(self._data, Responses):
            raise InputError("This needs the fitted responses, but the fit was saved without them.")
        return self._data

    @cached_property
    def patterns(self) -> Fitted:
        """The fitted rows that differ in their answers, or in the model's background."""
        return patterns_for(self.spec, self.responses)

    @cached_property
    def sample(self) -> SampleFacts:
        """The subgroups' sizes and the design, which a file without the data holds too."""
        if self.has_data:
            return SampleFacts.of(self.spec, self.responses)
        return SampleFacts(*self.known.get("sample", ()))

    @cached_property
    def n_respondents(self) -> int:
        """The size of the sample."""
        return self.responses.n_respondents if self.has_data else self.known["n_respondents"]

    @cached_property
    def n_answering(self) -> int:
        """Those who gave an answer. Everyone, if a file without data does not say."""
        if not self.has_data:
            return self.known.get("n_answering", self.n_respondents)
        return self.responses.n_answering

    @cached_property
    def n_answers(self) -> Floats:
        """By item, how many answered it. Everyone, if a file without data does not say."""
        if not self.has_data:
            return np.full(len(self.spec.items), self.known.get("n_answers", self.n_respondents))
        ranks, counts, _ = self.responses.patterns
        return np.einsum("p,pj->j", counts, ranks >= 0)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the fitted responses."""
        return self.known.get("fingerprint") or self.responses.fingerprint()

    @property
    def checks_seed(self) -> int:
        """Draws from a user's own run have no seed, but the same checks are due each time."""
        return self.n_respondents if self.seed is None else self.seed

    def require_consistent(self, what: str) -> None:
        """Refuse a test that holds only for estimates that tend to the truth."""

    def draws(self, most: int | None = None) -> tuple[Floats, Floats]:
        """The class and item probabilities, evenly thinned to ``most`` draws."""
        kept = self._thinned(most)
        return self._draws[0][kept], self._draws[1][kept]

    def _thinned(self, most: int | None) -> slice | Ints:
        n = len(self.conditional)
        return slice(None) if most is None or most >= n else np.arange(most) * n // most

    def draws_for(
        self, patterns: Fitted, most: int | None = None
    ) -> Iterator[tuple[Floats, Floats]]:
        """For each of `draws` in turn: (stratum, class) of these patterns, and the cells."""
        own = self.conditional[self._thinned(most)]
        for classes, cells, conditional in zip(*self.draws(most), own, strict=True):
            yield probs_for(self.spec, patterns, classes, conditional), cells

    @cached_property
    def means(self) -> tuple[Floats, Floats]:
        """The class and item probabilities: estimates or posterior means."""
        return self._draws[0].mean(axis=0), self._draws[1].mean(axis=0)

    @cached_property
    def people(self) -> Floats:
        """By row of the items' tables, how many in that group are expected to have answered."""
        return self.n_answers[self.spec.row_item] * self.spec.group_sizes(self.means[0])

    @cached_property
    def estimable(self) -> Bools:
        """By row of the items' tables: whether the method gives it a value at all."""
        return np.ones(len(self.spec.is_cell), bool)

    def summarize(
        self, quantity: Quantity, index: pd.Index, prob: float = 0.95, probability: bool = False
    ) -> pd.DataFrame:
        """Posterior mean, sd and interval of a function; see `Result.summarize`."""
        require_probability(prob=prob)
        draws = quantity(*self.draws())
        return summary_table(index, draws.mean(axis=0), *spread_of(draws, prob))

    def summarize_conditional(
        self,
        quantity: Callable[[Floats], Floats],
        index: pd.Index,
        prob: float,
        probability: bool = False,
        degrees: Floats | None = None,
    ) -> pd.DataFrame:
        """`summarize` a function of ``conditional``, whose errors have these ``degrees``."""
        return self.summarize(lambda *_: quantity(self.conditional), index, prob, probability)

    def item_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """P(category), by cell."""
        return self.summarize(lambda _, cells: cells, self.spec.cells, prob, True)

    def class_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """P(class)."""
        return self.summarize(lambda classes, _: classes, self.spec.classes, prob, True)

    def tail_probabilities(self, prob: float = 0.95) -> pd.DataFrame:
        """P(this category or a higher one), by cell."""

        def tails(_: Floats, cells: Floats) -> Floats:
            return at_least(self.spec.to_table(cells))[..., self.spec.is_cell]

        return self.summarize(tails, self.spec.cells, prob, True)

    def coded(self, responses: Any = None) -> Responses:
        """Raw answers coded as the fitted ones were; by default the fitted responses."""
        if responses is None or responses is self._data:
            return self.responses
        return self.coding.apply(responses)

    def pattern_logliks(
        self, patterns: Fitted, where: slice | Ints = slice(None)
    ) -> Iterator[Floats]:
        """For each draw in turn, ln P(pattern), given its stratum if it has one."""
        blocks = blocks_for(self.spec, patterns, where)
        for draw in self.draws_for(patterns):
            yield log_likelihoods(blocks, self.spec.parameters(*draw))

    def pattern_posteriors(
        self, responses: Responses, draws: int = 1000
    ) -> Iterator[tuple[slice, Floats]]:
        """P(class | pattern) averaged over the draws, for one slice of the patterns at a time.

        It takes no account of the background, so that equal answers get equal results.
        """
        return self.posteriors_of(responses.patterns, draws)

    def posteriors_of(self, patterns: Fitted, draws: int) -> Iterator[tuple[slice, Floats]]:
        """`pattern_posteriors`, given each pattern's stratum if it has one."""
        spec, n_draws = self.spec, min(draws, len(self.conditional))
        size = max(1, _CHUNK // len(spec.classes))
        for start in range(0, max(len(patterns.ranks), 1), size):
            blocks = blocks_for(spec, patterns, slice(start, start + size))
            posteriors = np.zeros((len(blocks.nodes), len(spec.classes)))
            for draw in self.draws_for(patterns, draws):
                add_class_posteriors(blocks, spec.parameters(*draw), posteriors)
            posteriors /= n_draws
            yield slice(start, start + size), posteriors

    def certainty(self, responses: Responses) -> Floats:
        """By pattern, the probability of the likeliest class."""
        slices = self.pattern_posteriors(responses, 200)
        return np.minimum(np.concatenate([posteriors.max(axis=1) for _, posteriors in slices]), 1.0)

    def classification(self, posteriors: Floats, answered: Ints) -> pd.DataFrame:
        """The table of `classify`, given rows of class probabilities and numbers of answers."""
        own = self.model.describe_classes(posteriors)
        common = {
            self.spec.classes.name: self.spec.classes[posteriors.argmax(axis=1)],
            "probability": np.minimum(posteriors.max(axis=1), 1.0),
            "items_answered": answered,
        }
        return classification_table(common, own)

    def simulate(self, n_respondents: int, seed: Seed) -> Simulation:
        """Respondents simulated from one random draw."""
        rng = np.random.default_rng(seed)
        class_probs, item_probs = self.draws()
        draw = rng.integers(len(class_probs))
        simulation = simulate(self.spec, n_respondents, class_probs[draw], item_probs[draw], rng)
        return replace(simulation, coding=self.coding.for_simulation())


def classification_table(common: Mapping[Any, Any], own: Mapping[str, Any]) -> pd.DataFrame:
    """The user's names come first, should an item or attribute be called "probability"."""
    return pd.DataFrame({f"{k}_" if k in own else k: v for k, v in common.items()} | dict(own))


def at_least(table: Floats) -> Floats:
    """From P(X = c) to P(X >= c) along the last axis."""
    return table[..., ::-1].cumsum(axis=-1)[..., ::-1]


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
