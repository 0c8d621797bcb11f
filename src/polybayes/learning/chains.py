"""Chains over a discrete table: run side by side, for as long as their check asks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from polybayes.arrays import Floats
from polybayes.errors import BadArgument, listing, require_count
from polybayes.findings import number
from polybayes.inference.convergence import diagnose, worst_figures
from polybayes.learning.draws import Draw
from polybayes.parallel import n_threads, thread_pool
from polybayes.progress import Progress

N_CHAINS, N_DRAWS = 4, 200
# What is learned is a set of probabilities, and no tail of an interval. These limits hold each to
# a Monte Carlo error of 0.05.
MOST_R_HAT, LEAST_ESS, MOST_ERROR = 1.05, 100, 0.05
LOGLIK, ENTRY = "log-likelihood", "entry"


@dataclass(frozen=True)
class Run:
    """What every part of one analysis shares."""

    effort: float
    n_jobs: int
    progress: Progress

    def __post_init__(self) -> None:
        require_count(n_jobs=None if self.n_jobs == -1 else self.n_jobs)
        if not (isinstance(self.effort, int | float | np.number) and 0 < self.effort < np.inf):
            raise BadArgument("effort", f"must be a positive number, not {self.effort!r}.")

    def map[T, R](self, function: Callable[[T], R], tasks: Iterable[T], label: str) -> list[R]:
        """In threads. Each task brings its own random stream, so their order does not matter."""
        results = []
        with thread_pool(n_threads(self.n_jobs)) as pool:
            for result in pool.map(function, tasks):
                results.append(result)
                self.progress.update(label)
        return results


class Chain(Protocol):
    """A sampler with its own random stream."""

    @property
    def seconds(self) -> float:
        """The nominal time of a step, which unlike the clock is the same in every run."""

    def step(self) -> None:
        """Every move once."""

    def log_likelihood(self) -> float:
        """Of the present parameters, with the classes summed out."""

    def draw(self) -> Draw:
        """A copy of the present parameters."""


type Record = list[tuple[Draw, float]]  # one chain's draws, each with its log-likelihood


def record(chain: Chain, n_draws: int, spacing: int) -> Record:
    """Advance a chain, and keep every ``spacing``-th step."""
    kept = []
    for _ in range(n_draws):
        for _ in range(spacing):
            chain.step()
        kept.append((chain.draw(), chain.log_likelihood()))
    return kept


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """A row for each monitored quantity, worst first, and its ``traces`` by (chain, draw)."""

    table: pd.DataFrame
    traces: Floats

    @classmethod
    def of(cls, values: Floats, names: Sequence[tuple[str, str]]) -> Diagnostics:
        """From (quantity, chain, draw), and each quantity's variable and label.

        An entry that is nearly always 0 needs few draws, so entries are judged by their error.
        """
        table = diagnose(values, pd.DataFrame(names, columns=["variable", "label"]))
        table["mcse"] = values[table.index].std(axis=(1, 2)) / np.sqrt(table["ess_bulk"])
        excess = np.maximum((table["r_hat"] - 1) / (MOST_R_HAT - 1), LEAST_ESS / table["ess_bulk"])
        excess = excess.mask(table["variable"] == ENTRY, table["mcse"] / MOST_ERROR)
        table["converged"] = excess <= 1
        table = table.loc[excess.sort_values(ascending=False, na_position="first").index]
        return cls(table.reset_index(drop=True), values[table.index])

    @property
    def converged(self) -> bool:
        """Whether every quantity passes."""
        return bool(self.table["converged"].all())

    def __str__(self) -> str:
        table, (_, chains, draws) = self.table, self.traces.shape
        entries, others = (table[(table["variable"] == ENTRY) == kind] for kind in (True, False))
        figures = worst_figures(others, MOST_R_HAT, LEAST_ESS)
        text = f"({number(chains, 'chain')} of {draws:,} draws): {figures}"
        if len(entries):
            text += f", largest error of an entry's probability {entries['mcse'].max():.2f}"
        if self.converged:
            limits = f"the limits are {MOST_R_HAT} and {LEAST_ESS}"
            return f"Converged {text}; for a learned table, {limits}."
        at_fault = listing(table["label"][~table["converged"]], 3)
        return f"Not converged {text}, at fault {at_fault}; raise `effort`, as in `effort=4`."


def sample[C: Chain](
    chains: Sequence[C],
    check: Callable[[list[Record]], Diagnostics],
    spacing: int,
    budget: float,
    run: Run,
) -> tuple[list[Record], Diagnostics]:
    """Draw until the check passes, or the next round would overrun ``budget`` nominal seconds.

    Each further round is twice as long, and replaces the one before, which becomes warm-up.
    """
    spent, label = 0.0, "drawing"
    while True:
        records = run.map(lambda chain: record(chain, N_DRAWS, spacing), chains, label)  # noqa: B023
        diagnostics = check(records)
        cost = N_DRAWS * spacing * sum(chain.seconds for chain in chains)
        spent, spacing = spent + cost, 2 * spacing
        if diagnostics.converged or spent + 2 * cost > budget * run.effort:
            return records, diagnostics
        label = f"drawing; {(~diagnostics.table['converged']).sum()} quantities have yet to settle"
