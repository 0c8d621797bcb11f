"""How far two fits classify the same people alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.display import Described
from polybayes.errors import InputError
from polybayes.gpdm.design import Design
from polybayes.gpdm.results import GPDMResult
from polybayes.inputs.names import tidy
from polybayes.inputs.responses import Responses
from polybayes.results.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Described):
    """The outcome of `agreement`.

    Attributes
    ----------
    attributes : DataFrame
        By attribute: the share classified as masters by ``one`` fit and by the ``other``, the
        share classified ``alike``, and Cohen's ``kappa``, which is missing if both fits give
        everyone the same status.
    identical_profiles : float
        The share of respondents who get the same profile.
    n_respondents : int
        The respondents who were compared.
    """

    attributes: pd.DataFrame
    identical_profiles: float
    n_respondents: int

    def description(self) -> dict[str, str]:
        """The agreement on profiles, then on each attribute."""
        lines = {"Identical profiles": f"{self.identical_profiles:.1%} of {self.n_respondents:,}"}
        return lines | {
            str(name): f"{row['alike']:.1%} alike, kappa {row['kappa']:.2f}"
            for name, row in self.attributes.iterrows()
        }


def agreement(one: GPDMResult, other: GPDMResult) -> Agreement:
    """Compare the likeliest profiles that two fits give their respondents.

    The fits, estimates or posteriors, must have the same attributes and respondents, who are
    matched by id. Their items and scoring may differ, as after `Responses.dichotomize`.
    Respondents without any answer in either fit are left out. Shares go by the first fit's weights.

    Parameters
    ----------
    one : GPDMEstimate or GPDMPosterior
        The first fit.
    other : GPDMEstimate or GPDMPosterior
        The fit to compare it with.

    Returns
    -------
    Agreement
        The shares classified alike, by attribute and for the whole profile.

    See Also
    --------
    compare : Which of several models fits the same answers best.

    Examples
    --------
    >>> q_matrix, responses = pb.simulate_gpdm(500, seed=1)
    >>> fit = pb.GPDM(q_matrix).fit(responses, starts=1, seed=1)
    >>> binary = pb.GPDM(q_matrix).fit(responses.dichotomize(), starts=1, seed=1)
    >>> pb.agreement(fit, binary).attributes.columns.tolist()
    ['one', 'other', 'alike', 'kappa']
    """
    if not (isinstance(one, GPDMResult) and isinstance(other, GPDMResult)):
        raise InputError("agreement takes two estimates or posteriors of a GPDM.")
    names = one.model.attributes
    if set(names) != set(other.model.attributes):
        raise InputError("The two fits have different attributes, so they cannot agree or differ.")
    rows = _same_people(one.responses, other.responses)
    first, second = likeliest_profiles(one._fit, names), likeliest_profiles(other._fit, names)[rows]
    seen = [(fit.responses.ranks >= 0).any(axis=1) for fit in (one, other)]
    both = seen[0] & seen[1][rows]
    counts = one.responses.weights * both
    if not counts.any():
        raise InputError("No respondent has answers in both fits.")
    p, q, alike = (counts @ x / counts.sum() for x in (first, second, first == second))
    by_chance = p * q + (1 - p) * (1 - q)
    kappa = (alike - by_chance) / np.where(by_chance < 1, 1 - by_chance, np.nan)
    columns = {"one": p, "other": q, "alike": alike, "kappa": kappa}
    identical = float(counts @ (first == second).all(axis=1) / counts.sum())
    table = pd.DataFrame(columns, one.model.profiles.columns)
    return Agreement(table, identical, int(one.responses.counts @ both))


def likeliest_profiles(fit: Fit[Design], attributes: list[str]) -> Ints:
    """Fitted row x attribute, 1 for mastery."""
    responses = fit.responses
    best = [posteriors.argmax(axis=1) for _, posteriors in fit.pattern_posteriors(responses)]
    by_pattern = fit.model.profiles[attributes].to_numpy()[np.concatenate(best)]
    return by_pattern[responses.patterns.inverse]


def _same_people(one: Responses, other: Responses) -> Ints:
    """For each row of ``one``, the same respondent's row in ``other``."""
    refusal = InputError("The two fits are not of the same respondents, so they cannot be matched.")
    rows = np.arange(len(one.index))
    if not one.index.equals(other.index):
        own, theirs = one.index.map(tidy), other.index.map(tidy)
        if not (own.is_unique and theirs.is_unique and set(own) == set(theirs)):
            raise refusal
        rows = theirs.get_indexer(own)
    if not np.array_equal(one.counts, other.counts[rows]):
        raise refusal
    if one.index.name is None and one.index.equals(pd.RangeIndex(len(rows))):
        # Without ids only the answers can tell. Two scorings of one answer make a staircase.
        for item in set(one.items) & set(other.items):
            x, y = one.ranks[:, one.items.index(item)], other.ranks[rows, other.items.index(item)]
            both = (x >= 0) & (y >= 0)
            used = np.zeros((len(one.categories[item]), len(other.categories[item])), bool)
            used[x[both], y[both]] = True
            if used.sum() >= max(used.any(axis=0).sum() + used.any(axis=1).sum(), 1):
                raise InputError(
                    f"The two fits hold different answers to item '{item}' and no ids; read both "
                    "data sets with `id` if they are of the same respondents."
                )
    return rows
