"""A chain over the states of a PoLIM. `polybayes.kernels.slots` has the model and its moves."""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.inputs.responses import Patterns
from polybayes.kernels.augmentation import draw_counts
from polybayes.kernels.blocks import build_blocks
from polybayes.kernels.likelihood import log_likelihoods
from polybayes.kernels.slots import MEDIAN_EXCESS, SlotPrior, Slots, update_slots
from polybayes.kernels.tiles import Parameters
from polybayes.learning.draws import Draw
from polybayes.learning.holdout import thinned
from polybayes.polim.extraction import in_drawn_order
from polybayes.polim.structures import row_keys

LANES = (0,) * 8
FEWEST_SLOTS, MOST_SLOTS = 64, 2048
CONCENTRATION = 8.0  # the prior median of the slots' shapes together
_FIRST_STAGE = 2000  # respondents
_MOST_ASSIGNED = 1_000_000  # respondents; beyond that a sweep keeps to its cost by patterns


def base_shares(patterns: Patterns, n_categories: Ints) -> Floats:
    """Item x category: how common each answer is, with one more of each."""
    width = int(n_categories.max())
    answers = [np.bincount(r + 1, patterns.counts, width + 1)[1:] for r in patterns.ranks.T]
    base = (np.array(answers) + 1.0) * (np.arange(width) < n_categories[:, None])
    return base / base.sum(axis=1, keepdims=True)


def starting_levels(patterns: Patterns, base: Floats, size: int, rng: np.random.Generator) -> Ints:
    """So many respondents' answers, distinct as far as possible and with their gaps filled."""
    levels = np.resize(
        patterns.ranks[in_drawn_order(patterns.counts, rng)[:size]], (size, len(base))
    )
    for item in np.flatnonzero(levels.min(axis=0) < 0):
        gaps = levels[:, item] < 0
        levels[gaps, item] = rng.choice(base.shape[1], gaps.sum(), p=base[item])
    return levels


def levels_of(draw: Draw) -> Ints:
    """State x item. A draw's last class is no state: it stands for all the empty slots."""
    return (draw.rows[:, :-1].T % (draw.item_probs.shape[1] + 1)).astype(np.int8)


def errors_of(draw: Draw) -> Floats:
    """Item x level x answer."""
    return draw.item_probs.reshape(len(draw.rows), -1, draw.item_probs.shape[1])[:, :-1]


class StructureChain:
    """Starts with every slot at the answers of a respondent."""

    def __init__(
        self, patterns: Patterns, n_categories: Ints, n_slots: int, rng: np.random.Generator
    ) -> None:
        self.rng = rng
        base = base_shares(patterns, n_categories)  # levels are as common as answers are
        self.prior = prior = SlotPrior(base, n_categories, CONCENTRATION / n_slots)
        n_items, width = prior.base.shape
        self.see(patterns)
        self.people: Floats = np.zeros((1, n_slots))
        levels = starting_levels(patterns, prior.base, n_slots, rng)
        is_cell = (base[:, :, None] * base[:, None]) > 0
        errors = is_cell * (1 + 4 * n_categories[:, None, None] * np.eye(width))
        errors /= np.maximum(errors.sum(axis=2, keepdims=True), 1)
        shares, shape = np.full((1, n_slots), 1 / n_slots), np.array([prior.median_shape])
        self.slots = Slots(levels, shares, errors, shape, np.array(MEDIAN_EXCESS))
        self.table = np.ascontiguousarray(errors[np.arange(n_items)[:, None], levels.T])
        rows = np.arange(n_items * n_slots, dtype=np.uint32).reshape(n_items, n_slots)
        self.model = Parameters(rows, shares, self.table.reshape(-1, width), LANES)

    def see(self, patterns: Patterns) -> None:
        """Go on from the present parameters with these respondents."""
        self.patterns, people = patterns, int(patterns.counts.sum())
        self.blocks = build_blocks(patterns.ranks, self.prior.base.shape[1])
        self.assigned = np.empty((people if people <= _MOST_ASSIGNED else 0, 2), np.uint32)

    def warm_up(self, n_steps: int) -> None:
        """Take in a large sample by stages.

        A common error that starts as a state of its own loses its people one by one, which among
        very many takes for ever. A state that a small sample missed is quickly born.
        """
        everyone, size = self.patterns, _FIRST_STAGE
        while 2 * size < everyone.counts.sum():
            self.see(thinned(everyone, size / float(everyone.counts.sum()), self.rng))
            for _ in range(n_steps):
                self.step()
            size *= 8
        self.see(everyone)
        for _ in range(n_steps):
            self.step()

    @property
    def seconds(self) -> float:
        """The nominal time of a step."""
        products = float(self.blocks.length.sum()) + 3 * len(self.patterns.counts)
        return 1e-4 + self.people.size * 1.2e-10 * products + 1.5e-8 * self.table.size

    @property
    def n_used(self) -> int:
        """The slots that anyone is in."""
        return int(np.count_nonzero(self.people))

    def step(self) -> None:
        """Everyone's slot, then the slots' levels and shares and the items' errors."""
        ranks, frequencies, _ = self.patterns
        self.people, counts = draw_counts(
            self.blocks, self.model, frequencies, self.assigned, self.rng
        )
        given = ranks, self.assigned, self.people, counts.reshape(self.table.shape)
        update_slots(self.slots, self.prior, *given, self.table, self.rng)

    def log_likelihood(self) -> float:
        """Of the present parameters."""
        return float((log_likelihoods(self.blocks, self.model) * self.patterns.counts).sum())

    def draw(self) -> Draw:
        """The distinct states that anyone is in, and one class for all others.

        That class answers as an empty slot does on average, so no answers are ever ruled out.
        """
        (levels, (shares,), errors, *_), people = self.slots, self.people[0]
        _, first, state = np.unique(row_keys(levels), return_index=True, return_inverse=True)
        people, shares = np.bincount(state, people), np.bincount(state, shares)
        used, (n_items, width) = people > 0, self.prior.base.shape
        rows = np.vstack([levels[first[used]], np.full(n_items, width)]).T
        rows += (width + 1) * np.arange(n_items)[:, None]
        table = np.concatenate([errors, self.prior.base[:, None] @ errors], axis=1)
        class_probs = np.append(shares[used], shares[~used].sum())
        return Draw(rows.astype(np.uint16), class_probs, table.reshape(-1, width), people[used])
