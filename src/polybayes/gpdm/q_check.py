"""The check of a Q-matrix before any data exist."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from polybayes.arrays import Ints
from polybayes.display import Described
from polybayes.findings import (
    CAUTION,
    FINE,
    LEVELS,
    NOTE,
    PROBLEM,
    Kind,
    Verdict,
    by_gravity,
    number,
)
from polybayes.gpdm import cautions, q_conditions
from polybayes.gpdm.model import GPDM
from polybayes.inputs.q_matrix import read_q_matrix
from polybayes.results.identifiability import ASKED, generic_rank
from polybayes.space.profiles import Hierarchy

_TOPIC = "Identifiability"
_ADD = "Add the items that `to_add` counts, each of which needs one attribute alone."
COMPLETE = Kind("complete", "Completeness", "model", "The items tell all {n:,} profiles apart.")
IDENTIFIED = Kind("identified", _TOPIC, "model", "The model is identified: {reason}.")
UNIDENTIFIED = Kind("never identified", _TOPIC, "model", "Not identified: {reason}.", _ADD)
UNDECIDED = Kind(
    "identifiability open",
    _TOPIC,
    "model",
    "No known condition decides whether this model is identified{local}.",
    "Add the items that `to_add` counts, or fit simulated answers from many starts.",
)
_HEADLINES = {
    FINE: "This Q-matrix can identify its model.",
    CAUTION: "This Q-matrix has weak points.",
    PROBLEM: "No sample can identify this model.",
}


@dataclass(frozen=True, eq=False, repr=False)
class QMatrixCheck(Described):
    """What `check_q_matrix` found.

    Attributes
    ----------
    level : {"fine", "caution", "problem"}
        That of the gravest finding.
    findings : DataFrame
        As in `Verdict`.
    complete : bool
        Whether the items tell every profile from every other.
    identified : bool or None
        None where the known conditions do not decide.
    attributes : DataFrame
        By attribute: its ``items``, those that need it ``alone``, and how many more of the
        latter ``to_add`` for the model to be identified for certain.
    """

    _verdict: Verdict
    complete: bool
    identified: bool | None
    attributes: pd.DataFrame

    @property
    def level(self) -> str:
        """The gravest level among the findings. A note is no fault."""
        return self._verdict.level

    @property
    def findings(self) -> pd.DataFrame:
        """What each check found, gravest first."""
        return self._verdict.findings

    def description(self) -> dict[str, str]:
        """The findings and the items to add, line by line."""
        lines, lacking = self._verdict.description(), self.attributes["to_add"]
        wanted = [f"{number(n, 'item')} of '{name}' alone" for name, n in lacking.items() if n]
        return lines | ({"To add": ", ".join(wanted)} if wanted else {})


def check_q_matrix(
    q_matrix: Any,
    form: str | Mapping[str, str] = "saturated",
    *,
    hierarchy: Hierarchy | None = None,
    levels: bool | None = None,
) -> QMatrixCheck:
    """Check whether a Q-matrix can identify a model, before any data exist.

    The conditions are those for binary items, and suffice for polytomous ones too. For DINA and
    DINO they are also necessary. Where they do not decide, as with a hierarchy, levels or steps,
    the rank of the Jacobian at a random point is taken.

    Parameters
    ----------
    q_matrix : DataFrame, path or array
        Items by attributes, as in `GPDM`.
    form : str or dict, default "saturated"
        As in `GPDM`.
    hierarchy : list of sequences or dict, optional
        As in `GPDM`.
    levels : bool, optional
        As in `GPDM`.

    Returns
    -------
    QMatrixCheck
        Whether the model is ``identified``, and by attribute the items to add.

    See Also
    --------
    Result.identifiability : The check of a fit, with its data.

    References
    ----------
    Gu, Y., & Xu, G. (2019). The sufficient and necessary condition for the identifiability and
    estimability of the DINA model. *Psychometrika, 84*, 468-483.

    Gu, Y., & Xu, G. (2021). Sufficient and necessary conditions for the identifiability of the
    Q-matrix. *Statistica Sinica, 31*, 449-472.

    Examples
    --------
    >>> check = pb.check_q_matrix([[1, 0], [1, 0], [1, 1], [1, 1], [1, 1]], "DINA")
    >>> check.level, check.attributes["to_add"].tolist()
    ('problem', [0, 1])
    """
    q_matrix = read_q_matrix(q_matrix, levels=levels)
    sequential = q_matrix.index.nlevels > 1
    model = GPDM(q_matrix, form, sequential=sequential, hierarchy=hierarchy, levels=levels)
    needs = model.q_matrix.to_numpy(bool)
    incomplete = list(cautions.profiles_not_told_apart(model))
    found = list(q_conditions.column_faults(model))
    found += incomplete or [COMPLETE.found(FINE, n=len(model.profiles))]
    identified, reason, lacking = _conditions(model)
    if incomplete:
        identified, reason = False, "some profiles answer every item alike"
    if any(finding.kind is q_conditions.EQUAL_COLUMNS for finding in found) and not model.hierarchy:
        identified, reason = False, "attributes with equal columns can change places"
    size = model.spec.n_parameters
    if identified is None and size <= ASKED and (rank := generic_rank(model.spec, 0)[0]) < size:
        identified, reason = False, f"the Jacobian has rank {rank:,} of {size:,}"
    if identified is None:
        is_ordinal = model.hierarchy or model.sequential
        local = ", though it is locally: the Jacobian has full rank" if size <= ASKED else ""
        found.append(UNDECIDED.found(NOTE if is_ordinal and local else CAUTION, local=local))
    else:
        kind, level = (IDENTIFIED, FINE) if identified else (UNIDENTIFIED, PROBLEM)
        found.append(kind.found(level, reason=reason))

    alone = needs[needs.sum(axis=1) == 1].sum(axis=0)
    # A nested column needs an item of its own, even where the model is identified without.
    is_nested = model.q_matrix.columns.isin(list(q_conditions.nested_columns(model)))
    is_equal = model.q_matrix.T.duplicated(keep=False).to_numpy()
    columns = {"items": needs.sum(axis=0), "alone": alone}
    columns["to_add"] = np.maximum(lacking, is_nested | is_equal)
    attributes = pd.DataFrame(columns, model.q_matrix.columns)
    level = max((finding.level for finding in found), key=LEVELS.index)
    level = FINE if level == NOTE else level
    steps = list(dict.fromkeys(finding.advice for finding in by_gravity(found) if finding.advice))
    verdict = Verdict(level, _HEADLINES[level], found, steps, len(needs))
    return QMatrixCheck(verdict, not incomplete, identified, attributes)


def _conditions(model: GPDM) -> tuple[bool | None, str, Ints]:
    """Whether the known conditions say that the model is identified, why, and the items lacking."""
    needs, forms = model.q_matrix.to_numpy(bool), np.array(list(model.forms.values()))
    is_joint = needs.sum(axis=1) > 1
    is_gate = is_joint & np.isin(forms, ("dina", "dino"))
    if model.hierarchy or model.sequential:  # the conditions are for all profiles and whole items
        return None, "", np.maximum(q_conditions.LEAST_ITEMS - needs.sum(axis=0), 0)
    if set(forms[is_joint]) in (set(), {"dina"}, {"dino"}):
        lacking = q_conditions.lacking_for_gates(needs)
        if lacking.any():
            return False, "it fails the necessary conditions of Gu and Xu (2019)", lacking
        return True, "it meets the conditions of Gu and Xu (2019)", lacking
    # A gate is no generic item, so it counts for none of the sufficient condition.
    lacking = q_conditions.lacking_in_general(needs[~is_gate])
    if not lacking.any():
        return True, "it meets the conditions of Gu and Xu (2021), for almost all values", lacking
    is_thin = (needs.sum(axis=0) < q_conditions.LEAST_ITEMS).any()
    if is_thin or not q_conditions.is_generically_complete(needs):
        return False, "it fails the necessary conditions of Gu and Xu (2021)", lacking
    return None, "", lacking
