"""Item parameters as functions of the response probabilities (Eq. 2 and 5 to 13)."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from polybayes.arrays import Floats, Ints
from polybayes.errors import require_choice
from polybayes.gpdm.design import Design
from polybayes.gpdm.groups import Groups, item_groups
from polybayes.results.fit import Fit, Quantity, at_least

LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda p: p,
    "logit": lambda p: np.log(p) - np.log1p(-p),
    "log": np.log,
}
OWN_LINKS = {"acdm": "identity", "llm": "logit", "rrum": "log"}
# Keeps the links finite at a probability that has rounded to 0 or 1.
_INSIDE = 1e-100, 1 - 1e-16


def item_effects(fit: Fit[Design], link: str | None, prob: float) -> pd.DataFrame:
    """See `GPDMResult.item_effects`."""
    quantity, index, limits = effects_of(fit.model, link)
    return _within(fit.summarize(quantity, index, prob), limits)


def effects_of(model: Design, link: str | None) -> tuple[Quantity, pd.MultiIndex, Floats]:
    """The effects of Eq. 2, their labels, and the least and the most that each can be."""
    if link is not None:
        require_choice("link", link, LINKS)
    items, labels, limits = [], [], []
    for groups in item_groups(model):
        own = OWN_LINKS.get(model.forms[groups.item.name])
        used = link or own or "identity"
        effects = _main_effects(groups) if used == own else _all_effects(groups)
        items.append((groups, used, groups.steps(), list(effects)))
        labels.append(list(effects.values()))
        limits.append(_limits(groups, used, groups.mastery[list(effects)].sum(axis=1)))

    def quantity(_: Floats, cells: Floats) -> Floats:
        pieces = []
        for groups, used, steps, kept in items:
            table = groups.table(cells)[..., 1:]
            effects = LINKS[used](table.copy() if used == "identity" else table.clip(*_INSIDE))
            # Differencing attribute by attribute solves Eq. 6 without its design matrix, so a
            # probability on the boundary touches only the effects that involve it.
            for lower, higher in reversed(steps):
                effects[:, higher] -= effects[:, lower]
            pieces.append(effects[:, kept])
        return _by_category(pieces)

    return quantity, _index(model, labels, "effect"), _by_category(limits)


def _limits(groups: Groups, link: str, orders: Ints) -> Floats:
    """(least or most, effect, category). An effect of order k adds up 2 ** k signed terms."""
    least, most = {"identity": (0, 1), "log": (-np.inf, 0), "logit": (-np.inf, np.inf)}[link]
    reach = (most - least) * 2.0 ** (orders - 1)
    limits = np.where(orders == 0, [[least], [most]], [-reach, reach])
    return np.repeat(limits[..., None], len(groups.item.categories) - 1, axis=2)


def _within(table: pd.DataFrame, limits: Floats) -> pd.DataFrame:
    """A Wald interval knows no limits."""
    return table.assign(**{end: table[end].clip(*limits) for end in ("lower", "upper")})


def _all_effects(groups: Groups) -> dict[int, str]:
    """Each group's own effect and its name: the baseline, main effects, then interactions."""
    names = np.array(groups.names, object)
    order = np.argsort(groups.mastery.sum(axis=1), kind="stable").tolist()
    return {g: " × ".join(names[groups.mastery[g] == 1]) or "baseline" for g in order}


def _main_effects(groups: Groups) -> dict[int, str]:
    """An attribute's effect is that of the first group to have it: it and its prerequisites."""
    first = groups.mastery.argmax(axis=0).tolist()
    return {0: "baseline"} | dict(zip(first, groups.names, strict=True))


def guessing_and_slip(fit: Fit[Design], prob: float, cumulative: bool) -> pd.DataFrame:
    """P_c in the lowest group and 1 - P_c in the highest."""
    items = item_groups(fit.model)

    def quantity(_: Floats, cells: Floats) -> Floats:
        pieces = []
        for groups in items:
            ends = groups.table(cells)[:, [0, -1]]
            ends = (at_least(ends) if cumulative else ends)[..., 1:]
            ends[:, 1] = 1 - ends[:, 1]
            pieces.append(ends)
        return _by_category(pieces)

    index = _index(fit.model, [["guessing", "slip"]] * len(items), "parameter")
    return fit.summarize(quantity, index, prob, True)


def reduced_effects(fit: Fit[Design], form: str, prob: float) -> pd.DataFrame:
    """Eq. 13. With two columns, weighted least squares gives weighted means."""
    from scipy.sparse import csr_array

    require_choice("form", form, ("dina", "dino"))
    model, items, labels = fit.model, [], []
    for groups, q_vector in zip(item_groups(model), model.q_matrix.to_numpy(), strict=True):
        needed = model.profiles.loc[:, q_vector == 1]
        side = (np.all if form == "dina" else np.any)(needed.to_numpy(), axis=1)
        n_groups = len(groups.mastery)
        where = np.arange(len(side)), side * n_groups + groups.item.group
        items.append((groups, csr_array((np.ones(len(side)), where), (len(side), 2 * n_groups))))
        labels.append(["baseline", (" × " if form == "dina" else " or ").join(needed.columns)])

    def quantity(classes: Floats, cells: Floats) -> Floats:
        pieces = []
        for groups, members in items:
            weights = ((classes + _INSIDE[0]) @ members).reshape(len(classes), 2, -1)
            means = weights / weights.sum(axis=2, keepdims=True) @ groups.table(cells)[..., 1:]
            means[:, 1] -= means[:, 0]
            pieces.append(means)
        return _by_category(pieces)

    limits = _by_category([_limits(groups, "identity", np.arange(2)) for groups, _ in items])
    return _within(fit.summarize(quantity, _index(model, labels, "effect"), prob), limits)


def _by_category(pieces: list[Floats]) -> Floats:
    """From each item's (draw, parameter, category) to the order of `_index`."""
    return np.hstack([piece.swapaxes(1, 2).reshape(len(piece), -1) for piece in pieces])


def _index(model: Design, labels: list[list[str]], name: str) -> pd.MultiIndex:
    entries = [
        (item.name, category, label)
        for item, own in zip(model.spec.items, labels, strict=True)
        for category in item.categories[1:]
        for label in own
    ]
    return pd.MultiIndex.from_tuples(entries, names=["item", "category", name])
