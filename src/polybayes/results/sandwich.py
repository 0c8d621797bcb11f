r"""Errors under a sampling design, or of a population that depends on the background.

With H the curvature of the weighted log-likelihood, V the design's covariance of the summed
scores and P the precision that pooling or a prior adds, the estimates have the covariance

$$(H + P)^{-1} (V + P) (H + P)^{-1}$$

(Binder, 1983). In a simple random sample, the scores' outer product stands for both H and V.
"""

from functools import cached_property

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Responses
from polybayes.kernels.blocks import Blocks
from polybayes.kernels.likelihood import expected_counts
from polybayes.latent.specification import Specification
from polybayes.latent.strata import Fitted, blocks_for, conditional_of, sliced_posteriors
from polybayes.population.conditional import Sample
from polybayes.results.information import (
    BOUNDARY,
    MOST_PARAMETERS,
    Information,
    Tangent,
    too_large,
)

_MOST_CURVED = 2e10  # directions times the work of an E-step; beyond it, H is the outer product
_LEAST_CURVATURE = 0.2  # of H beside the outer product, as a fit on a restriction is no maximum
_COMPOSITION = 16  # ways in which the strata's sizes are taken to move the class probabilities


class Sandwich:
    """The errors at ``centre``: the classes, the cells and the ``conditional``, in that order.

    ``prior_people`` of known class stand for a prior, in the directions that the data leave open.
    """

    def __init__(
        self,
        spec: Specification,
        responses: Responses,
        patterns: Fitted,
        centre: Floats,
        prior_people: float = 0.0,
    ) -> None:
        self.spec, self.design, self.patterns = spec, responses.design, patterns
        cuts = np.cumsum([len(spec.classes), len(spec.cells)])
        self.class_probs, self.item_probs, self.conditional = np.split(centre, cuts)
        self.tangent = Tangent(spec, patterns, self.class_probs, self.item_probs, self.conditional)
        self.prior_people = prior_people

    @cached_property
    def information(self) -> Information:
        """As that of a simple random sample, with the design's ``spread``."""
        people = self.tangent.people * np.abs(self.conditional)
        notes = np.r_[self.tangent.notes, np.where(people < 0.02, BOUNDARY, "")]
        if self.tangent.size > MOST_PARAMETERS:
            return too_large(notes)
        white, flat, prior = self._axes
        if self.design is None:
            return Information(self.model_spread, self._reported(flat), notes)
        covariance, n = self._covariance.copy(), len(prior)
        covariance[:n, :n] += prior
        effects = np.vstack([self._reported(white @ self._bread), self._composition[1]])
        return Information(root(covariance) @ effects, self._reported(flat), notes)

    @cached_property
    def model_spread(self) -> Floats:
        """The ``spread`` if the weights were counts of independent respondents."""
        white = self._axes[0] if self.design is None else self._axes[0] @ root(self._bread).T
        by_stratum, effects = self._composition
        if isinstance(self.patterns, Sample):
            effects = root((by_stratum.T * self.patterns.sizes) @ by_stratum) @ effects
        return np.vstack([self._reported(white), effects])

    @cached_property
    def further_parameters(self) -> float:
        """The trace of (H + P)^-1 V, less the number of parameters that it runs over."""
        if self.tangent.size > MOST_PARAMETERS:
            return 0.0 if self.design is None else np.nan
        prior, unseen = self._axes[2], 0
        if isinstance(self.patterns, Sample) and conditional_of(self.spec).is_coarse:
            unseen = max(self.spec.n_parameters - self.tangent.size, 0)  # and pooled away
        if self.design is None:
            return -float(np.trace(prior)) - unseen
        n = len(prior)
        return float((self._bread * self._covariance[:n, :n]).sum()) - n - unseen

    @cached_property
    def _axes(self) -> tuple[Floats, Floats, Floats]:
        """`Tangent.whitened` by the outer product plus P, and P along the first of those."""
        spec, tangent, sample = self.spec, self.tangent, self.patterns
        prior = self.prior_people * np.eye(tangent.size)
        if isinstance(sample, Sample):
            population, n = conditional_of(spec), tangent.of_own.shape[1]
            alike = sliced_posteriors(spec, sample, self.class_probs, self.item_probs)
            if (added := population.pseudo_counts(sample, self.class_probs, alike)) is not None:
                prior[:n, :n] += population.pooling_precision(added, tangent.own, tangent.of_own)
        products = tangent.products(sliced_posteriors(spec, sample, tangent.probs, self.item_probs))
        white, flat = tangent.whitened(products + prior)
        return white, flat, white.T @ prior @ white

    @cached_property
    def _bread(self) -> Floats:
        """(H + P)^-1 along the whitened axes. H comes from differences of the gradient."""
        (white, _, prior), tangent = self._axes, self.tangent
        work = np.count_nonzero(self.patterns.ranks >= 0) * len(self.spec.classes)
        if len(prior) * work > _MOST_CURVED:
            return np.eye(len(prior))
        centre, directions = np.r_[tangent.own, self.item_probs], (tangent.basis @ white).T
        steps = 1e-5 / (np.abs(directions) / np.maximum(np.abs(centre), 1e-7)).max(axis=1)
        slope = self._gradient(centre)
        pairs = zip(steps, directions, strict=True)
        changes = np.array([(slope - self._gradient(centre + h * d)) / h for h, d in pairs])
        curvature = changes @ directions.T
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2 + prior)
        return (vectors / np.maximum(values, _LEAST_CURVATURE)) @ vectors.T

    @cached_property
    def _blocks(self) -> Blocks:
        return blocks_for(self.spec, self.patterns)

    def _gradient(self, point: Floats) -> Floats:
        spec, sample = self.spec, self.patterns
        own, cells = np.split(point, [len(self.tangent.own)])
        probs = own
        if isinstance(sample, Sample):
            probs = conditional_of(spec).probabilities(own, sample.covariates)
        _, counts = expected_counts(self._blocks, spec.parameters(probs, cells), sample.counts)
        if isinstance(sample, Sample):
            by_own = conditional_of(spec).gradient(counts.classes, own, sample.covariates)
        else:
            by_own = counts.classes[0] / np.maximum(own, 1e-300)
        return np.r_[by_own, counts.items[spec.is_cell] / np.maximum(cells, 1e-300)]

    @cached_property
    def _covariance(self) -> Floats:
        """V along the whitened axes, joined with that of the sample's composition."""
        assert self.design is not None
        sample, tangent, by_stratum = self.patterns, self.tangent, self._composition[0]
        n, white = tangent.size, self._axes[0]
        strata = sample.strata if isinstance(sample, Sample) else np.zeros(len(sample.counts), int)
        # A posterior mean or a pooled estimate leaves the scores a sum, which is no variation.
        mean = (
            tangent.basis.T @ self._gradient(np.r_[tangent.own, self.item_probs]) / tangent.people
        )

        def values(rows: Ints) -> Floats:
            pieces = tangent.pieces(sample.inverse[rows])
            scores = np.vstack([tangent.scores(sample, where) for where in pieces]) - mean
            return np.hstack([scores, by_stratum[strata[sample.inverse[rows]]]])

        covariance = self.design.covariance(values, n + by_stratum.shape[1])
        covariance = np.vstack([white.T @ covariance[:n], covariance[n:]])
        return np.hstack([covariance[:, :n] @ white, covariance[:, n:]])

    @cached_property
    def _composition(self) -> tuple[Floats, Floats]:
        """Another sample would have other backgrounds, and so other shares of the classes.

        One respondent's influence is a row of stratum x way, times way x parameter.
        """
        sample, n_classes = self.patterns, len(self.class_probs)
        first = n_classes + len(self.item_probs)
        if not isinstance(sample, Sample):
            return np.empty((1, 0)), np.empty((0, first))
        population, probs, sizes = conditional_of(self.spec), self.tangent.probs, sample.sizes
        gaps = (probs - self.class_probs) * np.sqrt(sizes)[:, None]
        ways = np.linalg.svd(gaps[:: len(gaps) // 2000 + 1], full_matrices=False)[2][:_COMPOSITION]
        members = {0: np.ones(len(sizes), bool)}
        if population.n_conditional > population.n_own:
            for subgroup in range(len(population.subgroup_labels)):
                members[first + subgroup * n_classes] = (sample.subgroups == subgroup).any(axis=0)
        along, influences = probs @ ways.T, []
        effects = np.zeros((len(members), len(ways), first + len(self.conditional)))
        for effect, (start, inside) in zip(effects, members.items(), strict=True):
            people = sizes @ inside + 1e-300
            influences.append(
                (along - (sizes * inside) @ along / people) * inside[:, None] / people
            )
            effect[:, start : start + n_classes] = ways
        return np.hstack(influences), np.concatenate(effects)

    def _reported(self, columns: Floats) -> Floats:
        """From combinations of the tangent's basis to direction x entry of the centre."""
        tangent = self.tangent
        own, cells = np.split((tangent.basis @ columns).T, [len(tangent.own)], axis=1)
        if not isinstance(self.patterns, Sample):
            return np.hstack([own, cells])
        derived = columns[: tangent.of_own.shape[1]].T @ self._summaries_jacobian
        n_classes = len(self.class_probs)
        return np.hstack([derived[:, :n_classes], cells, derived[:, n_classes:], own])

    @cached_property
    def _summaries_jacobian(self) -> Floats:
        """Own direction x the class probabilities of the whole, and of any derived subgroups."""
        sample, population, own = self.patterns, conditional_of(self.spec), self.tangent.own
        assert isinstance(sample, Sample)
        sizes = sample.sizes

        def at(point: Floats) -> Floats:
            probs = population.probabilities(point, sample.covariates)
            return np.concatenate(population.summaries(point, probs, sample, sizes))[: -len(own)]

        centre = at(own)
        slopes = [(at(own + 1e-7 * d) - centre) / 1e-7 for d in self.tangent.of_own.T.toarray()]
        return np.reshape(slopes, (-1, len(centre)))


def root(covariance: Floats) -> Floats:
    """Rows whose summed outer products are a covariance. There are as many as its rank."""
    scales = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    values, vectors = np.linalg.eigh(covariance / scales / scales[:, None])
    kept = values > 1e-10
    return (vectors[:, kept] * np.sqrt(values[kept])).T * scales
