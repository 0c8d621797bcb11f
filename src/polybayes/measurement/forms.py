"""The response table of one GPDM item, in each of its forms."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.errors import require_choice
from polybayes.inputs.codes import Code
from polybayes.kernels.restrictions import ADDITIVE, IDENTITY, LOG, LOGIT, RISING
from polybayes.measurement.layout import Curve, Item, Restriction
from polybayes.priors.prior import Prior
from polybayes.space.profiles import profile_labels
from polybayes.space.space import neighbour_table

ADDITIVE_LINKS = {"acdm": IDENTITY, "llm": LOGIT, "rrum": LOG}
FORMS = ("saturated", "dina", "dino", *ADDITIVE_LINKS)
_ALIASES = {"pdina": "dina", "pdino": "dino", "pacdm": "acdm", "crum": "llm", "ncrum": "rrum"}
_ALIASES |= dict.fromkeys(("gdina", "lcdm", "gpdm"), "saturated")


def form_named(name: Any) -> str:
    """One of `FORMS`, from any of its usual names, in any letter case and with any hyphens."""
    plain = re.sub(r"[-_ ]", "", str(name).lower())
    form = _ALIASES.get(plain, plain)
    require_choice("form", form if form in FORMS else name, FORMS)
    return form


def build_item(
    name: str,
    categories: Sequence[Code],
    mastery: Ints,
    attributes: Sequence[str],
    form: str,
    monotone: bool,
    prior: Prior,
) -> Item:
    """The item, given each profile's mastery of its attributes, which are in learning order."""
    n_attributes, n = len(attributes), len(categories)
    if n_attributes > 1 and form in ("dina", "dino"):
        everything = " + ".join(attributes)
        dina = form == "dina"
        labels = (
            [f"not all of {everything}", everything] if dina else ["none", " or ".join(attributes)]
        )
        group = (mastery.all(axis=1) if dina else mastery.any(axis=1)).astype(int)
        codes, reduced = np.arange(2), np.array([[0], [1]])
    else:
        code = mastery @ (1 << np.arange(n_attributes))
        codes = np.flatnonzero(np.bincount(code))
        group = np.searchsorted(codes, code)
        reduced = codes[:, None] >> np.arange(n_attributes) & 1
        labels = profile_labels(reduced, attributes)

    tilt, ramp = np.zeros((len(codes), n)), np.arange(n) / (n * (n - 1) / 2)
    tilt[0], tilt[-1] = ramp[::-1], ramp
    dirichlet = prior.rows(name, tilt)
    relative_levels = reduced.sum(axis=1) / reduced.shape[1]
    additive = form in ADDITIVE_LINKS and n_attributes > 1
    if not (additive or monotone):
        columns = attributes if reduced.shape[1] == n_attributes else labels[1:]
        curve = Curve(reduced, columns) if prior.centres_item(name) else None
        return Item(name, categories, group, labels, relative_levels, dirichlet, curve=curve)

    lower = np.where(reduced == 1, neighbour_table(reduced), -1)
    rows, design = range(len(codes)), None
    if additive:
        portions = _additive_prior(dirichlet[0], n_attributes, monotone, prior)
        restriction = Restriction(ADDITIVE, rows, portions, 0, ADDITIVE_LINKS[form], monotone)
        design = np.column_stack([np.ones(len(codes)), reduced])
    else:
        restriction = Restriction(RISING, rows, _rising_prior(dirichlet[0], len(codes), prior))
    return Item(
        name, categories, group, labels, relative_levels, dirichlet, [restriction], lower, design
    )


def _rising_prior(baseline: Floats, n_groups: int, prior: Prior) -> Floats:
    """Continuation ratios that make the lowest group Dirichlet, then the other groups' gains.

    Groups are often tied, as in a DINA item, and a flat prior on the gains would push each above
    the last. The more groups there are, the more weight this prior puts on gaining nothing.
    """
    above = baseline[::-1].cumsum()[::-1][1:]
    gain = prior.shares or (1 / n_groups, 1.0)
    gains = np.tile(gain, ((n_groups - 1) * len(above), 1))
    return np.concatenate([np.column_stack([above, baseline[:-1]]), gains])


def _additive_prior(baseline: Floats, n_attributes: int, monotone: bool, prior: Prior) -> Floats:
    """The Dirichlet baseline from its top category down, then each attribute's effects.

    Each effect expects an equal part of the room left: shared with the categories below it and,
    when effects cannot be negative, with the attributes still to come.
    """
    steps = range(len(baseline) - 1, 0, -1)
    shapes = [(float(baseline[c]), float(baseline[:c].sum())) for c in steps]
    for to_come in range(n_attributes - 1, -1, -1):
        shapes += [prior.shares or (1.0, c + to_come if monotone else c) for c in steps]
    return np.array(shapes, dtype=float)
