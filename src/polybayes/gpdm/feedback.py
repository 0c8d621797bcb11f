"""Mastered, not mastered or undecided: what a teacher is told about each pupil and cohort."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Bools, Floats, Ints
from polybayes.errors import InputError, listing
from polybayes.gpdm.accuracy import barely_measured, mastery_in_sets
from polybayes.gpdm.design import Design
from polybayes.inputs.layout import as_ids
from polybayes.inputs.names import find, match, tidy
from polybayes.inputs.responses import Responses
from polybayes.inputs.scoring import table_like
from polybayes.inputs.tables import Convertible
from polybayes.results.fit import Fit

STATUSES = ("mastered", "undecided", "not mastered")
MASTERED, UNDECIDED, NOT_MASTERED = range(3)
# Why a status is undecided whatever the probability says.
REASONS = ("", "barely measured", "no answers", "not told apart")
EVERYONE, NO_COHORT = "all respondents", "no group"


@dataclass(frozen=True, eq=False)
class Feedback:
    """The judgements of some respondents. Arrays are row x attribute."""

    responses: Responses
    attributes: list[str]
    certainty: float
    probability: Floats
    status: Ints  # positions in `STATUSES`
    reason: Ints  # positions in `REASONS`
    answered: Ints  # how many of the attribute's items
    barely_measured: Bools  # by attribute

    def table(self) -> pd.DataFrame:
        """One row per input row."""
        own = {
            name: pd.Categorical.from_codes(column, STATUSES)
            for name, column in zip(self.attributes, self.status.T, strict=True)
        }
        keys = self.reason @ len(REASONS) ** np.arange(len(self.attributes))
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        common = {
            "items_answered": (self.responses.ranks >= 0).sum(axis=1),
            "note": np.array([self._note(row) for row in self.reason[first]], object)[which],
        }
        common = {f"{name}_" if name in own else name: v for name, v in common.items()}
        return pd.DataFrame(own | common, self.responses.index)

    def _note(self, reasons: Ints) -> str:
        names = np.array(self.attributes, object)
        kinds = np.unique(reasons[reasons > 0])
        return "; ".join(f"{REASONS[kind]}: {', '.join(names[reasons == kind])}" for kind in kinds)

    def by_cohort(self, cohorts: pd.Categorical) -> pd.DataFrame:
        """The number of respondents with each status, by cohort and attribute."""
        shape = len(cohorts.categories), len(self.attributes), len(STATUSES)
        counts = np.zeros(shape, np.int64)
        where = cohorts.codes[:, None], np.arange(shape[1]), self.status
        np.add.at(counts, where, self.responses.counts[:, None])
        levels = [cohorts.categories, self.attributes]
        index = pd.MultiIndex.from_product(levels, names=["group", "attribute"])
        table = pd.DataFrame(counts.reshape(-1, len(STATUSES)), index, STATUSES)
        return table.assign(barely_measured=np.tile(self.barely_measured, shape[0]))


def judge(fit: Fit[Design], responses: Any, certainty: float) -> Feedback:
    """See `GPDMResult.feedback`."""
    if not 0.5 <= certainty < 1:
        raise InputError(f"certainty must be at least 0.5 and below 1, not {certainty!r}.")
    model, coded = fit.model, fit.coded(responses)
    member_of, (every, some) = fit.spec.equivalent[1], mastery_in_sets(model)
    # However the share of a set of equivalent profiles is split, mastery lies within these bounds.
    indicators = np.hstack([model.profiles.to_numpy(float), every[member_of], some[member_of]])
    pieces = [posteriors @ indicators for _, posteriors in fit.pattern_posteriors(coded)]
    chances = np.minimum(np.concatenate(pieces), 1.0)[coded.patterns.inverse]
    probability, least, most = np.split(chances, 3, axis=1)
    answered = ((coded.ranks >= 0) @ model.q_matrix.to_numpy(np.float32)).astype(int)
    weak = barely_measured(fit)
    status = np.select(
        [least >= certainty, most <= 1 - certainty], [MASTERED, NOT_MASTERED], UNDECIDED
    )
    # Undecided only because of the split, or too loosely bounded to show a probability.
    clear = np.maximum(probability, 1 - probability) >= certainty
    hidden = (status == UNDECIDED) & (clear | (most - least >= 1 - certainty))
    reason = np.select([np.broadcast_to(weak, status.shape), answered == 0, hidden], [1, 2, 3], 0)
    status[reason > 0] = UNDECIDED
    return Feedback(coded, model.attributes, certainty, probability, status, reason, answered, weak)


def read_cohorts(groups: Any, raw: Any, coded: Responses) -> pd.Categorical:
    """Each row's cohort, in order of appearance, from a column's name, ids or one label a row."""
    if groups is None:
        return pd.Categorical.from_codes(np.zeros(len(coded.index), int), [EVERYONE])
    if isinstance(groups, str):
        groups = _column(groups, raw, coded)
    if isinstance(groups, Convertible):
        groups = groups.to_pandas()
        groups = groups.tolist() if isinstance(groups.index, pd.RangeIndex) else groups
    if isinstance(groups, Mapping | pd.Series):
        names = _by_id(pd.Series(groups), coded.index)
    else:
        names = [_name(label) for label in groups] if np.ndim(groups) == 1 else []
    if len(names) != len(coded.index):
        raise InputError(
            f"`groups` must give one label for each of the {len(coded.index):,} rows, "
            f"not {len(names):,}."
        )
    return pd.Categorical(names, list(dict.fromkeys(names)))


def _name(label: Any) -> str:
    return NO_COHORT if pd.isna(label) else tidy(label) or NO_COHORT


def _column(name: str, raw: Any, coded: Responses) -> pd.Series:
    """A column of the raw table by id, since long data and blank rows do not match by position."""
    if (known := match([name], list(coded.background))[0]) is not None:
        return coded.background[known]
    if raw is None or isinstance(raw, Responses):
        raise InputError(
            f"`groups` names the column '{name}', so pass the file or DataFrame that has it as "
            "`responses`."
        )
    layout = coded.coding.layout
    frame, id_column = table_like(raw, list(coded.items), layout).frame, layout.id
    columns = {tidy(label): column for label, column in frame.items()}
    (found,) = find([name], list(columns), "`groups`", "column")
    if id_column not in columns:
        return columns[found]
    return columns[found].set_axis(as_ids(columns[id_column], id_column))


def _by_id(labels: pd.Series, index: pd.Index) -> list[str]:
    if labels.index.equals(index):
        return [_name(label) for label in labels]
    names: dict[str, str] = {}
    for key, label in labels.dropna().items():
        if names.setdefault(tidy(key), _name(label)) != _name(label) and not pd.isna(key):
            raise InputError(f"`groups` puts respondent {listing([key])} in two groups.")
    known = set(map(tidy, labels.index))
    if absent := [key for key in index if tidy(key) not in known]:
        raise InputError(
            f"`groups` has no entry for respondent {listing(absent)}; index it by the "
            "respondents' ids, or pass a list in row order."
        )
    return [names.get(tidy(key), NO_COHORT) for key in index]
