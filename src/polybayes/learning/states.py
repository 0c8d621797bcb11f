"""The states of all the draws, and those among them that are worth reporting."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.inputs.codes import Code
from polybayes.inputs.responses import Patterns
from polybayes.learning.draws import Draw, Draws
from polybayes.learning.structure_chain import levels_of
from polybayes.polim.design import mark_extracted
from polybayes.polim.structures import labelled, row_keys

HELD = 3  # respondents, with whom a draw counts as having a state
RECURS = 0.8  # of the draws. At one half, a common error on a short test often passes for a state
ENOUGH = 0.8  # of the population, in states that recur
FEWEST_SHOWN = 5  # respondents


def n_states(draw: Draw) -> int:
    """Those that are `HELD`. Smaller ones come and go with single people's errors."""
    return int(np.count_nonzero(draw.labels >= HELD))


class States:
    """The states that recur and, if those hold too few people, the others of a typical draw.

    ``levels`` is state x item, from the lowest total to the highest. ``shares`` is draw x state.
    """

    def __init__(self, draws: Draws) -> None:
        levels = np.concatenate([levels_of(draw) for draw in draws.all])
        people = np.concatenate([draw.labels for draw in draws.all])
        shares = np.concatenate([draw.class_probs[:-1] for draw in draws.all])
        n_draws = len(draws.all)
        owner = np.repeat(np.arange(n_draws), [len(draw.labels) for draw in draws.all])
        _, first, state = np.unique(row_keys(levels), return_index=True, return_inverse=True)
        recurrence = np.bincount(state, people >= HELD) / n_draws
        listed = recurrence >= RECURS
        self.recurring_share = float(shares[listed[state]].sum() / n_draws)
        if self.recurring_share < ENOUGH:
            # The commonest states over all draws would be many versions of a few large ones.
            typical = owner == np.bincount(owner, shares * recurrence[state]).argmax()
            listed[state[typical & (people >= min(FEWEST_SHOWN, people[typical].max()))]] = True
        chosen = np.flatnonzero(listed)
        own = levels[first[chosen]]
        chosen = chosen[np.lexsort([*own.T, own.sum(axis=1)])]
        self.levels, self.recurrence = levels[first[chosen]], recurrence[chosen]
        self._people = np.bincount(state, people)[chosen] / np.bincount(state)[chosen]
        kept = listed[state]
        self.shares: Floats = np.zeros((n_draws, len(chosen)))
        self.shares[owner[kept], pd.Index(chosen).get_indexer(state[kept])] = shares[kept]

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(row_keys(self.levels).tolist(), dtype=object)

    def places(self, levels: Ints) -> Ints:
        """Where each of these rows stands among the states, or -1."""
        return self._keys.get_indexer(pd.Index(row_keys(levels).tolist(), dtype=object))

    def private(self, patterns: Patterns) -> Bools:
        """The states of a few people, and those that spell out one or two people's answers."""
        places = self.places(patterns.ranks)
        gave = np.bincount(places + 1, patterns.counts, len(self.levels) + 1)[1:]
        return (self._people < FEWEST_SHOWN) | ((gave > 0) & (gave < HELD))

    def frame(self, categories: Mapping[str, Sequence[Code]], private: Bools) -> pd.DataFrame:
        """In codes. Private states are named as extracted ones are, which every report heeds."""
        states = mark_extracted(labelled(self.levels, categories))
        plain = [f"state {n}" for n in range(1, len(states) + 1)]
        return states.set_axis(pd.Index(np.where(private, states.index, plain), name="state"))
