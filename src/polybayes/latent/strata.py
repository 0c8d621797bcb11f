"""The kernel's input and output for respondents whose class probabilities differ by stratum."""

from collections.abc import Iterator

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Patterns, Responses
from polybayes.kernels.blocks import Blocks, stratified
from polybayes.kernels.likelihood import add_class_posteriors
from polybayes.latent.specification import Specification
from polybayes.population.conditional import Conditional, Sample

type Fitted = Patterns | Sample  # what an estimator takes

_CHUNK = 4_000_000  # entries in the largest table of patterns by classes


def patterns_for(spec: Specification, responses: Responses, is_new: bool = False) -> Fitted:
    """The distinct rows, by whatever the model's likelihood depends on."""
    if isinstance(spec.population, Conditional):
        return spec.population.sample_of(responses, with_subgroups=not is_new)
    return responses.patterns


def conditional_of(spec: Specification) -> Conditional:
    """The population, which the caller knows to depend on the background."""
    if not isinstance(spec.population, Conditional):
        raise TypeError(f"{spec.population} is the same for everyone")
    return spec.population


def is_pooled(spec: Specification, patterns: Fitted) -> bool:
    """Whether EM pulls small strata towards the whole."""
    return isinstance(patterns, Sample) and conditional_of(spec).needs_pooling(patterns)


def recounted(patterns: Fitted, counts: Floats | Ints) -> Fitted:
    """The patterns that have any of these other counts. They no longer belong to rows."""
    kept, no_rows = counts > 0, patterns.inverse[:0]
    common = patterns.ranks[kept], counts[kept].astype(float), no_rows
    if isinstance(patterns, Sample):
        return Sample(*common, patterns.strata[kept], *patterns[4:])
    return Patterns(*common)


def blocks_for(spec: Specification, patterns: Fitted, where: slice | Ints = slice(None)) -> Blocks:
    """The blocks of some of the patterns, each with its stratum if there are several."""
    blocks = spec.blocks(patterns.ranks[where])
    if isinstance(patterns, Sample) and len(patterns.covariates) > 1:
        return stratified(blocks, np.ascontiguousarray(patterns.strata[where]))
    return blocks


def probs_for(
    spec: Specification, patterns: Fitted, class_probs: Floats, conditional: Floats
) -> Floats:
    """Stratum x class, for one draw."""
    if not isinstance(patterns, Sample):
        return class_probs[None]
    population = conditional_of(spec)
    return population.probabilities(population.own(conditional), patterns.covariates)


def posteriors_of(
    spec: Specification, patterns: Fitted, where: Ints, probs: Floats, item_probs: Floats
) -> Floats:
    """P(class | pattern) for some patterns, given probabilities by stratum or for everyone."""
    blocks, table = spec.blocks(patterns.ranks[where]), np.zeros((len(where), len(spec.classes)))
    if isinstance(patterns, Sample) and probs.ndim == 2:
        used, strata = np.unique(patterns.strata[where], return_inverse=True)
        blocks, probs = stratified(blocks, strata) if len(used) > 1 else blocks, probs[used]
    add_class_posteriors(blocks, spec.parameters(probs, item_probs), table)
    return table


def sliced_posteriors(
    spec: Specification, patterns: Fitted, probs: Floats, item_probs: Floats
) -> Iterator[tuple[slice, Floats]]:
    """`posteriors_of` all the patterns, a slice at a time."""
    numbers, size = np.arange(len(patterns.ranks)), _CHUNK // len(spec.classes) + 1
    for where in (slice(start, start + size) for start in range(0, len(numbers), size)):
        yield where, posteriors_of(spec, patterns, numbers[where], probs, item_probs)
