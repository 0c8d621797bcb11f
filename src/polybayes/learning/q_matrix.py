"""`learn_q_matrix`: its arguments, the choice of the number of attributes, and the run."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Seed
from polybayes.errors import BadArgument, InputError, require_probability, whole_number
from polybayes.inputs.names import default_names
from polybayes.inputs.reader import as_responses
from polybayes.inputs.responses import Patterns
from polybayes.kernels.q_vectors import QPrior
from polybayes.learning import holdout
from polybayes.learning.chains import (
    ENTRY,
    LOGLIK,
    N_CHAINS,
    N_DRAWS,
    Diagnostics,
    Record,
    Run,
    record,
    sample,
)
from polybayes.learning.draws import Draws
from polybayes.learning.experts import read_experts, read_fixed
from polybayes.learning.q_alignment import aligned
from polybayes.learning.q_chain import QChain, bits_of, profiles, q_prior
from polybayes.learning.q_result import LearnedQMatrix
from polybayes.learning.q_search import Search, restrained, search
from polybayes.learning.sample import learning_sample
from polybayes.limits import require_within
from polybayes.progress import Progress
from polybayes.seeds import fixed_seed
from polybayes.space.profiles import possible_profiles

MOST_ATTRIBUTES, MOST_BY_DEFAULT, MOST_CELLS = 10, 6, 250_000
TRUST = 0.8
_BUDGET = 40.0  # nominal seconds of drawing, over all chains
_FIRST_ROUND = 0.6  # nominal seconds, which a small problem spends on less correlated draws
_WARM_UP, _FOLD_DRAWS = 40, 60  # steps


def learn_q_matrix(
    responses: Any,
    attributes: int | Iterable[int] | None = None,
    *,
    q_matrix: Any = None,
    fixed: Any = None,
    trust: float | None = None,
    restrain: bool = True,
    effort: float = 1.0,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> LearnedQMatrix:
    """Sample the Q-matrix of a GPDM together with its parameters.

    Each item has a q-vector and a form: a gate, additive, or saturated. The items learn from each
    other how common each form is, how many attributes they need, and how often the experts err.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        Binary or polytomous, with higher codes for better answers. Missing answers are skipped.
    attributes : int or sequence of int, optional
        The number of attributes, at most 10, or several, such as ``range(2, 6)``. Of those, the
        fewest are chosen that predict held-out respondents within two standard errors of the
        best. Without a ``q_matrix`` the default is 1 to 6, with three items for each.
    q_matrix : DataFrame, path or array, optional
        The experts' matrix, as a prior. The attributes keep its names.
    fixed : list, dict or DataFrame, optional
        The entries of ``q_matrix`` that are beyond doubt: items (their whole rows),
        ``(item, attribute)`` pairs, a dict of attributes by item, or a table of True and False.
    trust : float, optional
        The share of the experts' other entries that you expect to be right: above 0.5, and by
        default 0.8. It weighs as much as ten entries, and the data revise it.
    restrain : bool, default True
        On real tests the attributes often merge into levels of one skill, which nearly every item
        needs. If the data would fill in over 40% of the experts' zeros, add only the entries that
        gain much, and say so.
    effort : float, default 1
        Multiplies the cap on the length of the run, and its root the number of starts.
    seed : int, optional
        The same seed gives the same result on any number of cores.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        By default a long run says how it stands, on standard error.

    Returns
    -------
    LearnedQMatrix
        The ``probabilities`` of the entries, and the likeliest ``q_matrix``.

    See Also
    --------
    GPDMEstimate.adjust_q_matrix : Suggest single changes, from a fit's residuals.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(300, seed=1)
    >>> some = responses.select(["item1", "item2", "item6", "item16", "item17"])  # of A1 and A2
    >>> learned = pb.learn_q_matrix(some, attributes=2, effort=0.1, seed=1)
    >>> learned.probabilities.shape
    (5, 2)
    """
    experts = mask = None
    if q_matrix is None:
        for name, value in {"fixed": fixed, "trust": trust}.items():
            if value is not None:
                raise InputError(f"`{name}` is about the experts' matrix, so it needs `q_matrix`.")
        coded = as_responses(responses)
    else:
        experts, coded = read_experts(q_matrix, responses)
        mask = read_fixed(fixed, experts)
    trust, seed = _checked_trust(trust), fixed_seed(seed)
    rng = np.random.default_rng(seed)
    patterns = learning_sample(coded, rng)
    sizes = _sizes(attributes, experts, len(coded.items))
    cells = len(coded.items) * 2 ** sizes[-1] * int(coded.n_categories.max())
    what = "answer probabilities (items x profiles x categories)"
    require_within(cells, MOST_CELLS, what, "The model", "ask for fewer `attributes`")
    if experts is not None:
        possible_profiles(list(experts.columns), [])  # refuses names that make two profiles one

    def prior_of(size: int) -> QPrior:
        if experts is None or mask is None:
            none = np.zeros((len(coded.items), size), bool)
            return q_prior(coded.n_categories, none.astype(int), none, none, trust)
        stays = mask.to_numpy(bool)
        return q_prior(coded.n_categories, experts.to_numpy(int), ~stays, stays, trust)

    with Progress(progress) as shown:
        run = Run(effort, n_jobs, shown)
        searches = {size: search(patterns, prior_of(size), rng, run) for size in sizes}
        if experts is not None and restrain:
            searches = {size: restrained(found, rng, run) for size, found in searches.items()}
        comparison = _compare(searches, patterns, rng, run) if len(sizes) > 1 else None
        size = sizes[0] if comparison is None else int(comparison["chosen"].idxmax())
        names = default_names(size, "A") if experts is None else list(experts.columns)
        draws, diagnostics = _draw(searches[size].chains, list(coded.items), names, run)
    about = {
        "attributes": names,
        "experts": experts,
        "fixed": mask,
        "comparison": comparison,
        "toll": searches[size].chains[0].prior.toll,
        "n_starts": searches[size].n_starts,
        "n_agreeing": searches[size].n_agreeing,
    }
    people = int(patterns.counts.sum())
    return LearnedQMatrix(coded, draws, diagnostics, about, seed, people)._warned()


def _checked_trust(trust: float | None) -> float:
    if trust is None:
        return TRUST
    require_probability(trust=trust)
    if trust <= 0.5:
        raise BadArgument("trust", f"must be above 0.5, which is a coin's, not {trust!r}.")
    return float(trust)


def _sizes(attributes: Any, experts: pd.DataFrame | None, n_items: int) -> list[int]:
    """The numbers of attributes to try, in order."""
    if attributes is None:
        by_default = range(1, min(max(n_items // 3, 1), MOST_BY_DEFAULT) + 1)
        attributes = by_default if experts is None else experts.shape[1]
    several = np.iterable(attributes) and not isinstance(attributes, str)
    sizes = set()
    for size in attributes if several else [attributes]:
        sizes.add(whole_number("attributes", size, 1))
        require_within(size, MOST_ATTRIBUTES, "attributes", "A Q-matrix to learn")
        if size > n_items:
            raise InputError(f"{n_items} items cannot tell {size} attributes apart; ask for fewer.")
    if not sizes:
        raise BadArgument("attributes", "holds no number of attributes.")
    if experts is not None and sizes != {experts.shape[1]}:
        raise InputError(
            f"`q_matrix` has {experts.shape[1]} attributes, and `attributes` asks for another "
            "number; give only one of the two."
        )
    return sorted(sizes)


def _compare(
    searches: dict[int, Search], patterns: Patterns, rng: np.random.Generator, run: Run
) -> pd.DataFrame:
    """Cross-validation. A fold's chain starts in the mode that was found, and then runs freely."""
    folds = holdout.folds(patterns, rng)
    held = [holdout.having(patterns, counts) for counts in folds]

    def score(task: tuple[QChain, int, np.random.Generator]) -> Floats:
        start, fold, own = task
        rest = holdout.having(patterns, patterns.counts - folds[fold])
        chain = QChain(rest, start.prior, start.state, own)
        record(chain, 1, _WARM_UP)
        draws = [draw for draw, _ in record(chain, _FOLD_DRAWS, 1)]
        return Draws(draws, chain.model.lanes).log_predictive(held[fold].ranks)

    scores = []
    for size, found in searches.items():
        tasks = [(found.chains[k % N_CHAINS], k, own) for k, own in enumerate(rng.spawn(len(held)))]
        scores.append(np.concatenate(run.map(score, tasks, f"predicting with {size} attributes")))
    counts = np.concatenate([fold.counts for fold in held])
    best, index = int(np.argmax(np.array(scores) @ counts)), pd.Index(searches, name="attributes")
    table = holdout.comparison(np.array(scores), counts, index, best)
    # An idle attribute costs a posterior next to nothing, so the best often has one too many.
    return table.assign(chosen=index == (table["difference"] >= -2 * table["se"]).idxmax())


def _draw(
    chains: list[QChain], items: list[str], names: list[str], run: Run
) -> tuple[Draws, Diagnostics]:
    run.map(lambda chain: record(chain, 1, _WARM_UP), chains, "warming up")
    spacing = int(np.clip(_FIRST_ROUND / (N_CHAINS * N_DRAWS * chains[0].seconds), 1, 4))
    prior = chains[0].prior
    records, diagnostics = sample(
        chains, partial(_check, prior, items, names), spacing, _BUDGET, run
    )
    draws = aligned([draw for own in records for draw, _ in own], prior)
    return Draws(draws, chains[0].model.lanes), diagnostics


def _check(prior: QPrior, items: list[str], names: list[str], records: list[Record]) -> Diagnostics:
    draws = aligned([draw for own in records for draw, _ in own], prior)
    entries = bits_of(np.array([draw.labels for draw in draws]), len(names))
    values = np.column_stack(
        [
            [loglik for own in records for _, loglik in own],
            np.array([draw.class_probs for draw in draws]) @ profiles(len(names)),
            entries.reshape(len(draws), -1),
        ]
    )
    labels = [(LOGLIK, LOGLIK), *(("prevalence", f"prevalence | {name}") for name in names)]
    labels += [(ENTRY, f"{item} needs {name}") for item in items for name in names]
    return Diagnostics.of(values.T.reshape(len(labels), len(records), -1), labels)
