r"""The moves of a GPDM whose Q-matrix is unknown.

Profiles and q-vectors are numbers with a bit for each attribute. An item has a q-vector, a *form*,
and a row of probabilities for each group of profiles. Its two *end* rows, for none and all of its
attributes, have fixed Dirichlet priors. Under a gate there are no others. Otherwise the row of a
group that masters a share h of them is Dirichlet around the line between the ends,

$$\theta_h \sim \mathrm{Dir}\big(\kappa \, [(1 - h) \theta_0 + h \theta_1] + 1/2\big)$$

and the form says how closely. Items learn from each other how common each form is, how many
attributes an item needs, and how often the experts are wrong.
"""

from typing import NamedTuple

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel
from polybayes.kernels.concentration import draw_shares, log_shape_density
from polybayes.kernels.dirichlet import draw_vectors, log_evidence

FORMS = ("dina", "dino", "additive", "nearly additive", "saturated")
DINA, DINO, ADDITIVE, NEARLY_ADDITIVE, SATURATED = range(5)
CLOSENESS = (0.0, 0.0, 200.0, 20.0, 2.0)  # kappa, by form
TILT, LEAST_SHAPE, FORM_SHAPE, MEDIAN_SHAPE = 2.0, 0.5, 0.5, 1.5
_PROPOSALS = 3  # for each item in a sweep; the first keeps its q-vector and form
_EM_STEPS, _WORTH = 5, 0.6  # of a jump's proposal, which is wider than if profiles were known


class QPrior(NamedTuple):
    """All that stays the same during a run."""

    n_categories: Ints  # by item
    n_mastered: Ints  # by profile or q-vector: its number of attributes
    reduced: Ints  # q-vector x profile: the profile's bits on those attributes, closed up
    stated: Ints  # by item: the experts' q-vector
    judged: Ints  # by item: the bits on which the experts have spoken, and may be wrong
    fixed: Ints  # by item: the bits that never change
    size_shapes: Floats  # 1 x number of attributes: Dirichlet
    n_of_size: Floats  # by number of attributes: how many q-vectors have it
    error_shapes: Floats  # 1 x 2: Beta, of the experts being wrong and right
    toll: float  # what each entry that is added to the experts' costs besides, in log prior


class QState(NamedTuple):
    """The state of a chain."""

    q: Ints  # by item
    forms: Ints  # by item
    table: Floats  # item x profile x answer
    shares: Floats  # 1 x profile
    shape: Floats  # one number: the Dirichlet shape of every share
    form_probs: Floats  # 1 x form
    size_probs: Floats  # 1 x number of attributes
    error_probs: Floats  # 1 x 2


@kernel
def update_items(
    state: QState, prior: QPrior, people: Floats, counts: Floats, rng: np.random.Generator
) -> float:
    """Update everything given the ``counts`` by item, profile and answer.

    A q-vector is proposed together with its form and end rows, and the rows between them are
    integrated out. Returns ln P(answers, profiles, Q) - ln P(answers, profiles | parameters),
    which with the log-likelihood estimates a bound on the mass of the chain's mode.
    """
    penalty = 0.0
    for item in range(len(state.q)):
        groups = _groups(prior, state.q[item], state.forms[item])
        pooled, rows = _pooled(counts[item], groups), _rows(state.table[item], groups)
        here = _log_weight(state, prior, item, state.q[item], state.forms[item], pooled, rows)
        for attempt in range(_PROPOSALS):
            q, form, odds = state.q[item], state.forms[item], 0.0
            if attempt > 0:
                q, form, odds = _propose(state, prior, item, rng)
            if q > 0:
                new_groups = _groups(prior, q, form)
                new_pooled = _pooled(counts[item], new_groups)
                new_rows = _draw_ends(prior, item, new_pooled, rng)
                there = _log_weight(state, prior, item, q, form, new_pooled, new_rows)
                if -rng.standard_exponential() < there - here + odds:
                    state.q[item], state.forms[item], here = q, form, there
                    groups, pooled, rows = new_groups, new_pooled, new_rows
        draw_vectors(_middle_shapes(prior, item, state.forms[item], rows), pooled, rows, rng)
        _spread(rows, groups, state.table[item])
        penalty += here - _log_likelihood(pooled, rows)
    draw_shares(people, state.shape, MEDIAN_SHAPE, state.shares, rng)
    _draw_pooled(state, prior, rng)
    penalty += log_shape_density(people, state.shape[0], MEDIAN_SHAPE)
    return penalty - _log_likelihood(people, state.shares)


@kernel
def jump(
    state: QState,
    prior: QPrior,
    item: int,
    others: Floats,
    answers: Ints,
    frequencies: Floats,
    rng: np.random.Generator,
) -> None:
    """Propose an item's q-vector, form and rows with the profiles summed out.

    Profiles that were drawn with an item speak for whatever q-vector it has. Here ``others`` is
    P(profile | the other items' answers) by pattern, which owes nothing to it.
    """
    q, form, odds = _propose(state, prior, item, rng)
    if q == 0:
        return
    groups = _groups(prior, state.q[item], state.forms[item])
    rows, mass = _rows(state.table[item], groups), _group_masses(others, groups)
    pooled = _expected(mass, answers, frequencies, rows.shape[1])
    odds -= _log_weight(state, prior, item, state.q[item], state.forms[item], pooled, rows)
    odds -= _summed_out(mass, answers, frequencies, rows) - _log_likelihood(pooled, rows)

    groups = _groups(prior, q, form)
    mass = _group_masses(others, groups)
    pooled = _expected(mass, answers, frequencies, rows.shape[1])
    rows = _draw_ends(prior, item, pooled, rng)
    draw_vectors(_middle_shapes(prior, item, form, rows), pooled, rows, rng)
    odds += _log_weight(state, prior, item, q, form, pooled, rows)
    odds += _summed_out(mass, answers, frequencies, rows) - _log_likelihood(pooled, rows)
    if -rng.standard_exponential() < odds:
        state.q[item], state.forms[item] = q, form
        _spread(rows, groups, state.table[item])


@kernel
def _propose(
    state: QState, prior: QPrior, item: int, rng: np.random.Generator
) -> tuple[int, int, float]:
    """A q-vector up to two entries away, or 0 if it is not allowed; a form; the Hastings term."""
    q, n_attributes, chance = state.q[item], len(prior.n_of_size), rng.random()
    for _ in range(1 if chance < 0.65 else 2):  # the same entry twice changes only the form
        q ^= 1 << int(rng.random() * n_attributes)
    probs, even = state.form_probs[0], 0.4 / len(CLOSENESS)
    form, target = 0, rng.random() * 1.4 - probs[0] - even
    while target > 0 and form < len(probs) - 1:
        form += 1
        target -= probs[form] + even
    odds = np.log((probs[state.forms[item]] + even) / (probs[form] + even))
    return (0 if (q ^ state.q[item]) & prior.fixed[item] else q), form, odds


@kernel
def _log_weight(
    state: QState, prior: QPrior, item: int, q: int, form: int, pooled: Floats, rows: Floats
) -> float:
    """The log prior of a q-vector and form, plus the evidence of the counts by group.

    The rows between the ends are judged under the prior that the ends of ``rows`` give them.
    """
    size, judged = prior.n_mastered[q] - 1, prior.judged[item]
    wrong = prior.n_mastered[(q ^ prior.stated[item]) & judged]
    value = np.log(state.form_probs[0, form] * state.size_probs[0, size] / prior.n_of_size[size])
    value += wrong * np.log(state.error_probs[0, 0])
    value += (prior.n_mastered[judged] - wrong) * np.log(state.error_probs[0, 1])
    value -= prior.toll * prior.n_mastered[q & judged & ~prior.stated[item]]
    shapes = _middle_shapes(prior, item, form, rows)
    _fill_end_shapes(shapes, prior.n_categories[item])
    return value + log_evidence(shapes, pooled)[0]


@kernel
def _draw_pooled(state: QState, prior: QPrior, rng: np.random.Generator) -> None:
    """What the items have in common. With one attribute an item's form is of no consequence."""
    forms, sizes = np.zeros(state.form_probs.shape), np.zeros(state.size_probs.shape)
    errors = np.zeros((1, 2))
    for item, q in enumerate(state.q):
        forms[0, state.forms[item]] += prior.n_mastered[q] > 1
        sizes[0, prior.n_mastered[q] - 1] += 1
        errors[0, 0] += prior.n_mastered[(q ^ prior.stated[item]) & prior.judged[item]]
        errors[0, 1] += prior.n_mastered[~(q ^ prior.stated[item]) & prior.judged[item]]
    draw_vectors(np.full(forms.shape, FORM_SHAPE), forms, state.form_probs, rng)
    draw_vectors(prior.size_shapes, sizes, state.size_probs, rng)
    draw_vectors(prior.error_shapes, errors, state.error_probs, rng)
    for item, q in enumerate(state.q):
        if prior.n_mastered[q] == 1:
            form, target = 0, rng.random() - state.form_probs[0, 0]
            while target > 0 and form < len(CLOSENESS) - 1:
                form += 1
                target -= state.form_probs[0, form]
            state.forms[item] = form


@kernel
def _groups(prior: QPrior, q: int, form: int) -> Ints:
    """By profile, its row. The last profile has the last row."""
    groups, top = np.empty(len(prior.n_mastered), np.uint32), prior.reduced[q, -1]
    for profile in range(len(groups)):
        bits = prior.reduced[q, profile]
        groups[profile] = bits == top if form == DINA else bits > 0 if form == DINO else bits
    return groups


@kernel
def _pooled(counts: Floats, groups: Ints) -> Floats:
    pooled = np.zeros((np.intp(groups[-1]) + 1, counts.shape[1]))
    for profile, answer in np.ndindex(counts.shape):
        pooled[groups[profile], answer] += counts[profile, answer]
    return pooled


@kernel
def _rows(table: Floats, groups: Ints) -> Floats:
    rows = np.zeros((np.intp(groups[-1]) + 1, table.shape[1]))
    for profile, answer in np.ndindex(table.shape):
        rows[groups[profile], answer] = table[profile, answer]
    return rows


@kernel
def _spread(rows: Floats, groups: Ints, table: Floats) -> None:
    for profile, answer in np.ndindex(table.shape):
        table[profile, answer] = rows[groups[profile], answer]


@kernel
def _fill_end_shapes(shapes: Floats, n_categories: int) -> None:
    for answer in range(n_categories):
        shapes[0, answer] = shapes[-1, answer] = 1.0
    shapes[0, 0] = shapes[-1, n_categories - 1] = 1.0 + TILT


@kernel
def _draw_ends(prior: QPrior, item: int, pooled: Floats, rng: np.random.Generator) -> Floats:
    shapes, rows = np.zeros(pooled.shape), np.zeros(pooled.shape)
    _fill_end_shapes(shapes, prior.n_categories[item])
    draw_vectors(shapes, pooled, rows, rng)
    return rows


@kernel
def _middle_shapes(prior: QPrior, item: int, form: int, rows: Floats) -> Floats:
    shapes = np.zeros(rows.shape)
    for group in range(1, len(rows) - 1):
        h = prior.n_mastered[group] / prior.n_mastered[len(rows) - 1]
        for answer in range(prior.n_categories[item]):
            centre = (1 - h) * rows[0, answer] + h * rows[-1, answer]
            shapes[group, answer] = CLOSENESS[form] * centre + LEAST_SHAPE
    return shapes


@kernel
def _log_likelihood(counts: Floats, probs: Floats) -> float:
    value = 0.0
    for row, column in np.ndindex(*counts.shape):
        if counts[row, column] > 0:
            value += float(counts[row, column] * np.log(probs[row, column]))
    return value


@kernel
def _group_masses(others: Floats, groups: Ints) -> Floats:
    mass = np.zeros((len(others), np.intp(groups[-1]) + 1))
    for n in range(len(others)):
        for profile in range(len(groups)):
            mass[n, groups[profile]] += others[n, profile]
    return mass


@kernel
def _expected(mass: Floats, answers: Ints, frequencies: Floats, width: int) -> Floats:
    """Counts by group and answer to propose rows from, by a few steps of EM from flat rows."""
    n_groups = mass.shape[1]
    rows, counts = np.ones((width, n_groups)), np.zeros((n_groups, width))
    for _ in range(_EM_STEPS):
        sums = np.zeros(rows.shape)
        for n in range(len(mass)):
            if answers[n] >= 0:
                answer, chance = np.uintp(answers[n]), 0.0
                for group in range(n_groups):
                    chance += mass[n, group] * rows[answer, group]
                weight = frequencies[n] / chance
                for group in range(n_groups):
                    sums[answer, group] += mass[n, group] * weight
        for group in range(n_groups):
            people = 0.0
            for category in range(width):
                rows[category, group] *= sums[category, group]
                counts[group, category] = _WORTH * rows[category, group]
                people += rows[category, group] + 0.5
            for category in range(width):
                rows[category, group] = (rows[category, group] + 0.5) / people
    return counts


@kernel
def _summed_out(mass: Floats, answers: Ints, frequencies: Floats, rows: Floats) -> float:
    """ln P(the item's answers | the other answers)."""
    value = 0.0
    for n in range(len(mass)):
        if answers[n] >= 0:
            chance = 0.0
            for group in range(len(rows)):
                chance += mass[n, group] * rows[group, answers[n]]
            value += frequencies[n] * np.log(chance)
    return value
