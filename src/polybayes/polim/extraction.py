"""A structure extracted from responses (Stefanutti et al., 2020, section 5.2)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints, Seed
from polybayes.display import Described
from polybayes.errors import InputError, listing, require_choice, require_count
from polybayes.inputs.names import as_list
from polybayes.inputs.reader import as_responses
from polybayes.inputs.responses import Patterns, Responses
from polybayes.limits import MAX_CLASSES, require_within
from polybayes.parallel import replicate
from polybayes.polim.design import mark_extracted
from polybayes.polim.kmedian import discrepancies, k_median
from polybayes.polim.model import PoLIM
from polybayes.polim.results import PoLIMEstimate, PoLIMPosterior
from polybayes.polim.structures import labelled
from polybayes.priors.prior import Prior
from polybayes.seeds import fixed_seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FEWEST, MOST_SEARCHED, MOST_STATES = 10, 6000, 800
_RECURS = 3  # respondents with one pattern
_WORK = 4e9  # patterns x centroids x items x splits that the default search may spend


@dataclass(frozen=True, eq=False, repr=False)
class Extraction(Described):
    """The structure that `extract_structure` chose, and how it was chosen.

    Attributes
    ----------
    states : DataFrame
        States by items, in the responses' codes after reversal. Many are one respondent's answers.
        Their names, such as "extracted 1", mark them, so that no report shows their levels.
    holdout : Responses
        The respondents who took no part in the extraction.
    responses : Responses
        All respondents. ``result.classify(extraction.responses)`` classifies everyone.
    record : DataFrame
        One row per candidate: its ``split``, its starting ``size``, the ``n_states`` left,
        the discrepancies ``data_to_structure`` and ``structure_to_data``, the larger of these
        as ``criterion``, and whether it was ``selected``.
    seed : int
        The seed that repeats the search.

    See Also
    --------
    extract_structure : The search that makes one.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
    >>> extraction = pb.extract_structure(responses, splits=5, seed=1)
    >>> extraction.fit(seed=1).n_respondents  # those who were held out
    250
    """

    states: pd.DataFrame
    holdout: Responses
    responses: Responses
    record: pd.DataFrame
    seed: int

    def model(self, *, monotone: bool = False, prior: Prior | None = None) -> PoLIM:
        """The PoLIM of these states.

        Parameters
        ----------
        monotone : bool, default False
            As in `PoLIM`.
        prior : Prior, optional
            As in `PoLIM`.

        Returns
        -------
        PoLIM
            With the responses' categories.
        """
        categories = self.responses.categories
        return PoLIM(self.states, monotone=monotone, prior=prior, categories=categories)

    def fit(self, *, monotone: bool = False, on: str = "holdout", **options: Any) -> PoLIMEstimate:
        """Estimate the PoLIM of these states.

        Parameters
        ----------
        monotone : bool, default False
            As in `PoLIM`.
        on : {"holdout", "all"}, default "holdout"
            "all" adds the respondents from whom the states were made. The states sit on their
            answers, so the error probabilities then come out too small.
        **options
            Any other arguments of `PoLIM.fit`.

        Returns
        -------
        PoLIMEstimate
            The fit to those respondents.
        """
        return self.model(monotone=monotone).fit(self._fitted(on), **options)

    def sample(
        self,
        *,
        monotone: bool = False,
        prior: Prior | None = None,
        on: str = "holdout",
        **options: Any,
    ) -> PoLIMPosterior:
        """Draw from the posterior of the PoLIM of these states.

        Parameters
        ----------
        monotone : bool, default False
            As in `PoLIM`.
        prior : Prior, optional
            As in `PoLIM`.
        on : {"holdout", "all"}, default "holdout"
            As in `fit`.
        **options
            Any other arguments of `PoLIM.sample`.

        Returns
        -------
        PoLIMPosterior
            The posterior, given those respondents.
        """
        return self.model(monotone=monotone, prior=prior).sample(self._fitted(on), **options)

    def _fitted(self, on: str) -> Responses:
        require_choice("on", on, ("holdout", "all"))
        if on == "holdout" and self.holdout.n_respondents == 0:
            raise InputError("Nobody was held out; extract with a holdout, or pass `on='all'`.")
        return self.holdout if on == "holdout" else self.responses

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """Both discrepancies against the number of states, with the selected structure marked.

        Parameters
        ----------
        ax : Axes, optional
            Axes to draw on, in place of a new figure.

        Returns
        -------
        Figure
            A new figure, or that of ``ax``.
        """
        from polybayes.polim.plots import plot_extraction

        return plot_extraction(self.record, ax)

    def description(self) -> dict[str, str]:
        """The structure and the search, line by line."""
        record, held = self.record, self.holdout.n_respondents
        best, sizes = record[record["selected"]].iloc[0], record["size"]
        lines = {
            "Structure": f"{len(self.states):,} states, {self.states.shape[1]} items",
            "Search": f"k-median on {self.responses.n_respondents - held:,} respondents, "
            f"{record['split'].nunique()} splits x {sizes.nunique()} sizes "
            f"from {sizes.min()} to {sizes.max()}",
            "Discrepancy": f"{best['data_to_structure']:.2f} from data to structure, "
            f"{best['structure_to_data']:.2f} from structure to data",
            "Holdout": f"{held:,} respondents",
        }
        if (
            sizes.nunique() > 1
            and best["criterion"] > 0
            and best["size"] in (sizes.min(), sizes.max())
        ):
            end = "largest" if best["size"] == sizes.max() else "smallest"
            lines["Note"] = f"The {end} size won, so the range of sizes decided; see the plot."
        return lines


def extract_structure(
    responses: Any,
    *,
    sizes: int | Iterable[int] | None = None,
    splits: int | None = None,
    holdout: int | float | None = None,
    seed: Seed = None,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> Extraction:
    r"""Extract a structure by k-median with Manhattan distance and the minimax criterion.

    Some respondents are held out for the final fit. The others are split at random, again and
    again: two thirds are clustered, and the third D judges the states K by

    $$\max\{\Delta(D, K), \Delta(K, D)\}$$

    the mean distance from a respondent to the nearest state, and from a state to the nearest
    respondent. The structure with the least such maximum wins. This is the paper's method, and
    it takes common errors for states; `learn_structure` does not.

    Parameters
    ----------
    responses : Responses, DataFrame, path or array
        Missing answers are skipped. Whoever gave fewer than three quarters of the median number
        of answers would be near to every state, and so joins the holdout.
    sizes : int or sequence of int, optional
        The numbers of centroids to start from. By default up to 16 sizes from 2 to half the
        distinct patterns being clustered, or to the number that recur if that is more, and at
        most 800. The paper has ``range(50, 801, 50)``.
    splits : int, optional
        By default 100 as in the paper, or down to 10 for large data.
    holdout : int or float, optional
        A number or a share of the respondents. By default a third, but at least 1,000 or half of
        them, and all beyond the 6,000 that the search takes.
    seed : int, optional
        The same seed gives the same structure on any number of cores.
    n_jobs : int, default -1
        The cores to use; -1 is all of them.
    progress : bool, optional
        Whether to show progress. By default it shows in a terminal or notebook.

    Returns
    -------
    Extraction
        The ``states``, the ``holdout`` to fit them to, and the ``record`` of the search.

    See Also
    --------
    learn_structure : Sample the states together with the errors.

    References
    ----------
    Stefanutti, L., de Chiusole, D., Anselmi, P., & Spoto, A. (2020). Extending the basic local
    independence model to polytomous data. *Psychometrika, 85*, 684-715.

    Examples
    --------
    >>> states, responses = pb.simulate_polim(500, n_states=8, n_items=6, n_levels=3, seed=1)
    >>> extraction = pb.extract_structure(responses, sizes=[4, 8, 16], splits=5, seed=1)
    >>> len(extraction.record), extraction.states.shape[1]
    (15, 6)
    """
    require_count(splits=splits)
    coded, seed = as_responses(responses), fixed_seed(seed)
    coded.require_unweighted("The extraction of states")
    rng = np.random.default_rng(seed)
    searched = _searched(coded, holdout, rng)
    pool = _subset(coded, searched).patterns
    if unseen := [i for i, top in zip(coded.items, pool.ranks.max(0), strict=True) if top < 0]:
        raise InputError(
            f"Nobody in the search answered {listing(unseen)}; leave out items with so few answers."
        )
    distinct = int(np.count_nonzero(_draw(pool.counts, 2 * int(searched.sum()) // 3, rng)))
    sizes = _default_sizes(distinct, pool) if sizes is None else _checked_sizes(sizes)
    splits = splits or int(np.clip(_WORK // (distinct * sum(sizes) * len(coded.items)), 10, 100))
    runs = replicate(
        partial(_search_split, pool, sizes),
        range(splits),
        seed=rng,
        n_jobs=n_jobs,
        prefer="threads",
        label="Extraction",
        progress=progress,
    ).results
    record = pd.DataFrame(
        [(split + 1, *row) for split, (rows, _) in runs.items() for row in rows],
        columns=["split", "size", "n_states", "data_to_structure", "structure_to_data"],
    )
    record["criterion"] = record[["data_to_structure", "structure_to_data"]].max(axis=1)
    best = record.sort_values(["criterion", "n_states"]).index[0]
    record["selected"] = record.index == best
    states = mark_extracted(labelled(runs[record.at[best, "split"] - 1][1], coded.categories))
    return Extraction(states, _subset(coded, coded.counts - searched), coded, record, seed)


def _searched(responses: Responses, holdout: float | None, rng: np.random.Generator) -> Ints:
    """By row, how many of its respondents take part in the search."""
    answered = (responses.ranks >= 0).sum(axis=1)
    by_number = np.bincount(answered, responses.counts * (answered > 0)).cumsum()
    median = max(int(np.searchsorted(by_number, by_number[-1] / 2)), 1)
    usable = responses.counts * (4 * answered >= 3 * median)
    n = int(usable.sum())
    if holdout is None:
        holdout = max(n // 3, min(n // 2, 1000), n - MOST_SEARCHED)
    elif isinstance(holdout, float) and 0 <= holdout < 1:
        holdout = round(holdout * n)
    require_count(0, holdout=holdout)
    if n - holdout < FEWEST:
        raise InputError(
            f"Holding out {holdout:,} of {n:,} usable respondents leaves fewer than {FEWEST} "
            "to extract a structure from."
        )
    return _draw(usable, n - int(holdout), rng)


def _draw(counts: Ints | Floats, size: int, rng: np.random.Generator) -> Ints:
    """The counts of a sample of respondents, drawn without replacement."""
    ends = counts.cumsum()
    drawn = rng.choice(int(ends[-1]), size, replace=False, shuffle=False)
    return np.bincount(np.searchsorted(ends, drawn, side="right"), minlength=len(counts))


def in_drawn_order(counts: Floats, rng: np.random.Generator) -> Ints:
    """Rows drawn in proportion to their counts, without replacement: a race of exponentials."""
    return np.argsort(rng.exponential(1 / counts))


def _subset(responses: Responses, counts: Ints) -> Responses:
    rows = np.flatnonzero(counts)
    return Responses(responses.ranks[rows], responses.index[rows], counts[rows], responses.coding)


def _default_sizes(distinct: int, pool: Patterns) -> list[int]:
    """Squares of even steps: dense where a few states more or less matter."""
    # With few errors, nearly every pattern is a state. But a structure of more than half the
    # possible patterns would only copy the data.
    possible = math.prod((pool.ranks.max(axis=0) + 1).tolist())
    recurring = min(int(np.count_nonzero(pool.counts >= _RECURS)), possible // 2)
    largest = min(max(distinct // 2, recurring, 2), MOST_STATES)
    return np.unique(np.rint(np.linspace(2**0.5, largest**0.5, 16) ** 2).astype(int)).tolist()


def _checked_sizes(sizes: int | Iterable[int]) -> list[int]:
    listed = as_list(sizes)
    for size in listed or [0]:
        require_count(sizes=size)
        require_within(size, MAX_CLASSES, "states", "The largest size")
    return sorted(set(listed))


def _search_split(
    pool: Patterns, sizes: list[int], _: int, rng: np.random.Generator
) -> tuple[list[tuple[int, int, float, float]], Ints]:
    """One split's rows of the record, and its best structure."""
    trained = _draw(pool.counts, 2 * int(pool.counts.sum()) // 3, rng).astype(float)
    left = pool.counts - trained
    ranks, counts = pool.ranks[trained > 0], trained[trained > 0]
    validation = pool.ranks[left > 0], left[left > 0]
    starts = ranks.copy()
    for j in np.flatnonzero(ranks.min(axis=0) < 0):  # a centroid needs a level for every item
        given, gaps = pool.ranks[pool.ranks[:, j] >= 0, j], ranks[:, j] < 0
        starts[gaps, j] = rng.choice(given, gaps.sum())
    rows, structures = [], []
    for size in sizes:
        chosen = in_drawn_order(counts, rng)[:size]
        structures.append(k_median(ranks, counts, starts[chosen]))
        rows.append((size, len(structures[-1]), *discrepancies(*validation, structures[-1])))
    return rows, structures[min(range(len(rows)), key=lambda k: (max(rows[k][2:]), rows[k][1]))]
