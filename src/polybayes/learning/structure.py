"""`learn_structure`: the run, and the comparison on held-out respondents."""

import math
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints, Seed
from polybayes.inputs.reader import as_responses
from polybayes.inputs.responses import Patterns
from polybayes.learning import holdout, latent_classes
from polybayes.learning.chains import LOGLIK, N_CHAINS, Diagnostics, Record, Run, record, sample
from polybayes.learning.draws import Draws
from polybayes.learning.sample import learning_sample
from polybayes.learning.states import n_states
from polybayes.learning.structure_chain import FEWEST_SLOTS, LANES, MOST_SLOTS, StructureChain
from polybayes.learning.structure_findings import STRUCTURE
from polybayes.learning.structure_result import LearnedStructure
from polybayes.progress import Progress
from polybayes.seeds import fixed_seed

_FIRST_SLOTS = 256
_CROWDED = 0.6  # of the slots in use, beyond which their number begins to shape the prior
_BUDGET = 12.0  # nominal seconds of drawing, over all chains
_WARM_UP, _SPACING = 300, 3  # steps
_HELD_OUT, _FOLD_DRAWS = 500, 80  # respondents at least; and draws of each of a fold's two chains


def learn_structure(
    responses: Any,
    *,
    effort: float = 1.0,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> LearnedStructure:
    """Sample the states of a PoLIM, and their number, together with its parameters.

    The model has more slots than it needs states. Their shares have a sparse Dirichlet prior, so
    the data decide how many are in use (Rousseau & Mengersen, 2011). Separate runs predict
    held-out respondents, beside an ordinary latent class model.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        Binary or polytomous. Missing answers are skipped.
    effort : float, default 1
        Multiplies the cap on the length of the run.
    seed : int, optional
        The same seed gives the same result on any number of cores.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        By default a long run says how it stands, on standard error.

    Returns
    -------
    LearnedStructure
        The ``states`` that recur, with their shares and prerequisites.

    See Also
    --------
    extract_structure : The PoLIM paper's method, by k-median.

    References
    ----------
    Rousseau, J., & Mengersen, K. (2011). Asymptotic behaviour of the posterior distribution in
    overfitted mixture models. *Journal of the Royal Statistical Society B, 73*, 689-710.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(200, n_states=3, n_items=6, n_levels=3, seed=1)
    >>> learned = pb.learn_structure(responses, effort=0.1, seed=1)
    >>> learned.states.shape
    (3, 6)
    """
    coded, seed = as_responses(responses), fixed_seed(seed)
    rng = np.random.default_rng(seed)
    patterns = learning_sample(coded, rng)
    with Progress(progress) as shown:
        run = Run(effort, n_jobs, shown)
        chains = _warm_chains(patterns, coded.n_categories, rng, run)
        records, diagnostics = sample(chains, _check, _SPACING, _BUDGET, run)
        n_slots = chains[0].people.size
        found = _predict(patterns, coded.n_categories, n_slots, rng, run)
    found["crowded"] = any(chain.n_used > 0.9 * n_slots for chain in chains)
    draws = Draws([draw for own in records for draw, _ in own], LANES)
    people = int(patterns.counts.sum())
    return LearnedStructure(coded, draws, diagnostics, found, seed, people)._warned()


def _warm_chains(
    patterns: Patterns, n_categories: Ints, rng: np.random.Generator, run: Run
) -> list[StructureChain]:
    """Double the slots until most stay empty. The first two chains find that out for all."""

    def warm(own: np.random.Generator) -> StructureChain:
        chain = StructureChain(patterns, n_categories, n_slots, own)
        chain.warm_up(_WARM_UP)
        return chain

    n_slots = FEWEST_SLOTS if len(patterns.counts) <= 3 * FEWEST_SLOTS else _FIRST_SLOTS
    while True:
        chains = run.map(warm, rng.spawn(2), f"warming up with room for {n_slots:,} states")
        if n_slots == MOST_SLOTS or max(chain.n_used for chain in chains) <= _CROWDED * n_slots:
            return chains + run.map(warm, rng.spawn(N_CHAINS - 2), "warming up")
        n_slots *= 2


def _check(records: list[Record]) -> Diagnostics:
    """Single states are not monitored: how often each recurs is a result of its own."""
    values = np.array([[(loglik, n_states(draw)) for draw, loglik in own] for own in records])
    return Diagnostics.of(np.moveaxis(values, 2, 0), [(LOGLIK, LOGLIK), ("states", "states")])


def _predict(
    patterns: Patterns, n_categories: Ints, n_slots: int, rng: np.random.Generator, run: Run
) -> dict[str, Any]:
    """The comparison, and how closely two runs' predictions agree. Nothing is carried over."""
    wanted = math.ceil(_HELD_OUT * holdout.N_FOLDS / patterns.counts.sum())
    splits = [
        (holdout.having(patterns, patterns.counts - counts), holdout.having(patterns, counts))
        for counts in holdout.folds(patterns, rng)[:wanted]
    ]
    counts = np.concatenate([held.counts for _, held in splits])

    def by_structure(task: tuple[tuple[Patterns, Patterns], np.random.Generator]) -> Floats:
        (rest, held), own = task
        chain = StructureChain(rest, n_categories, n_slots, own)
        chain.warm_up(_WARM_UP)
        draws = [draw for draw, _ in record(chain, _FOLD_DRAWS, _SPACING)]
        return Draws(draws, LANES).log_predictive(held.ranks)

    def by_classes(size: int) -> Floats:
        scores = []
        for rest, held in splits:
            starts = run.map(
                lambda own: latent_classes.fit_classes(rest, n_categories, size, own),  # noqa: B023
                rng.spawn(latent_classes.N_STARTS),
                f"predicting with {size} latent classes",
            )
            scores.append(max(starts, key=lambda start: start[0])[1].log_predictive(held.ranks))
        return np.concatenate(scores)

    tasks = zip(2 * splits, rng.spawn(2 * len(splits)), strict=True)
    one, other = np.concatenate(run.map(by_structure, tasks, "predicting")).reshape(2, -1)
    rivals: list[Floats] = []
    for size in latent_classes.SIZES:
        rivals.append(by_classes(size))
        if (best := int(np.argmax(np.array(rivals) @ counts))) < len(rivals) - 3:
            break
    names = [STRUCTURE, f"latent classes ({latent_classes.SIZES[best]})"]
    scores = np.array([np.logaddexp(one, other) - np.log(2), rivals[best]])
    return {
        "comparison": holdout.comparison(scores, counts, pd.Index(names, name="model"), 0),
        "n_held_out": int(counts.sum()),
        "disagreement": float(np.average(np.abs(one - other), weights=counts)),
        "spread": float(np.sqrt(np.cov(scores[0], aweights=counts, ddof=0))),
    }
