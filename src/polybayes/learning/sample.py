"""The respondents that a table is learned from."""

import numpy as np

from polybayes.errors import InputError
from polybayes.inputs.responses import Patterns, Responses
from polybayes.learning.holdout import having, thinned
from polybayes.limits import require_within

FEWEST_RESPONDENTS, MOST_ITEMS, MOST_LEVELS = 20, 500, 1500
MOST_PATTERNS, MOST_ANSWERS = 50_000, 2_000_000  # distinct ones, and the answers in those


def learning_sample(responses: Responses, rng: np.random.Generator) -> Patterns:
    """All who answered anything or, since time goes by patterns, a random sample of very many."""
    responses.require_unweighted("Learning a table")
    n_items, (ranks, counts, _) = len(responses.items), responses.patterns
    owner, advice = "The test to learn from", "select some `items`"
    require_within(n_items, MOST_ITEMS, "items", owner, advice)
    n_levels = int(responses.n_categories.sum())
    require_within(n_levels, MOST_LEVELS, "categories over all its items", owner, advice)
    if n_items < 2:
        raise InputError("Learning goes by how items vary together, so it needs at least 2 items.")
    if responses.n_answering < FEWEST_RESPONDENTS:
        raise InputError(
            f"Only {responses.n_answering} respondents gave an answer, and learning needs at "
            f"least {FEWEST_RESPONDENTS}."
        )
    ranks, counts, _ = everyone = having(responses.patterns, counts * (ranks.max(axis=1) >= 0))
    load = np.maximum((ranks >= 0).sum(axis=1) / MOST_ANSWERS, 1 / MOST_PATTERNS)  # by pattern
    if load.sum() <= 1:
        return everyone
    share = 0.99
    while -np.expm1(counts * np.log1p(-share)) @ load > 1:
        share *= 0.95
    return thinned(everyone, share, rng)
