r"""The centre of the default prior of a GPDM's rows: a monotone curve for each item.

A row is Dirichlet around an adjacent-category logit model. For the step up to category s,

$$
\ln \frac{\mu_s}{\mu_{s-1}} = b_s + a_s (h_s - 1/2), \qquad
h_s = \Big(\sum_k w_{sk} \alpha_k\Big)^\gamma
$$

with a positive slope and weights that sum to one. A small curvature gives DINO, one of 1 an
additive item and a large one DINA. Each item learns how closely its rows keep to the curve.
"""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import brief, inlined
from polybayes.measurement.layout import Layout
from polybayes.priors.smooth import Normal, Smooth

# No curve is worth more than so many answers to a row, and no category is ruled out.
_MOST_ANSWERS, _LEAST_SHAPE = 200.0, 0.3


def item_curves(layout: Layout, fixed_shapes: Floats) -> Smooth:
    """The Dirichlet shapes of all rows. Items without a curve keep their ``fixed_shapes``."""
    curved = [(j, item, item.curve) for j, item in enumerate(layout.items) if item.curve]
    mastery = np.zeros((len(fixed_shapes), max(len(curve.attributes) for *_, curve in curved)))
    steps: list[str] = []
    weights: list[str] = []
    bent: list[str] = []
    slopes, places = [], []
    for j, item, curve in curved:
        (n_rows, n_attributes), first = curve.mastery.shape, layout.first_row[j]
        mastery[first : first + n_rows, :n_attributes] = curve.mastery
        own = [f"{item.name} | {code}" for code in item.categories[1:]]
        places.append((first, n_rows, len(own), n_attributes, len(steps), len(weights), len(bent)))
        steps += own
        slopes += [np.log(2.7 / len(own) ** 0.5)] * len(own)
        if n_attributes > 1:
            weights += [f"{step} | {name}" for step in own for name in curve.attributes]
            bent.append(item.name)
    names = [item.name for _, item, _ in curved]
    variables = [
        Normal("curve_closeness", -2.0, 1.2, "curve", names, pooled=1.0),
        Normal("curve_intercept", 0.0, 1.5, "step", steps, pooled=1.0),
        Normal("curve_log_slope", np.array(slopes), 0.4, "step", steps, pooled=0.6),
    ]
    if bent:
        variables.append(Normal("curve_log_weight", 0.0, 0.8, "step_attribute", weights))
        variables.append(Normal("curve_log_curvature", 0.0, 1.0, "bent_curve", bent, pooled=1.0))
    starts = np.cumsum([len(names), len(steps), len(steps), len(weights)])
    return Smooth(variables, _shapes, _gradient, (np.array(places), starts, mastery, fixed_shapes))


@inlined
def _centre(
    x: Floats, place: Ints, starts: Ints, mastery: Floats, row: int, work: Floats, weights: Floats
) -> None:
    """Fill in, by category: the row's centre, and h and the weighted sum of the step up to it."""
    _, _, n_steps, n_attributes, step, _, bent = place
    centre, h, weighted = work[0], work[1], work[2]
    curvature = np.exp(x[starts[3] + bent]) if n_attributes > 1 else 1.0
    centre[0], top, whole = 0.0, 0.0, 0.0
    for s in range(n_steps):
        part = 0.0
        for k in range(n_attributes):
            part += weights[s, k] * mastery[row, k]
        weighted[s + 1], h[s + 1] = part, part**curvature if 0 < part < 1 - 1e-12 else part
        centre[s + 1] = centre[s] + x[starts[0] + step + s] + work[3, s + 1] * (h[s + 1] - 0.5)
        top = max(top, centre[s + 1])
    for c in range(n_steps + 1):
        centre[c] = np.exp(centre[c] - top) if centre[c] < top else 1.0
        whole += centre[c]
    for c in range(n_steps + 1):
        centre[c] /= whole


@inlined
def _prepare(x: Floats, place: Ints, starts: Ints, work: Floats, weights: Floats) -> None:
    """Fill in an item's slopes, and its weights by step and attribute."""
    _, _, n_steps, n_attributes, step, weight, _ = place
    for s in range(n_steps):
        work[3, s + 1], first = np.exp(x[starts[1] + step + s]), starts[2] + weight
        whole = 0.0
        for k in range(n_attributes):
            weights[s, k] = np.exp(x[first + s * n_attributes + k]) if n_attributes > 1 else 1.0
            whole += weights[s, k]
        for k in range(n_attributes):
            weights[s, k] /= whole


@brief
def _shapes(x: Floats, places: Ints, starts: Ints, mastery: Floats, fixed: Floats) -> Floats:
    shapes, work = fixed.copy(), np.empty((4, fixed.shape[1]))
    weights = np.empty((fixed.shape[1], mastery.shape[1]))
    for i in range(len(places)):
        place, answers = places[i], _MOST_ANSWERS / (1 + np.exp(-x[i]))
        _prepare(x, place, starts, work, weights)
        for row in range(place[0], place[0] + place[1]):
            _centre(x, place, starts, mastery, row, work, weights)
            for c in range(place[2] + 1):
                shapes[row, c] = answers * work[0, c] + _LEAST_SHAPE
    return shapes.reshape(-1)


@brief
def _gradient(
    by_shape: Floats, x: Floats, places: Ints, starts: Ints, mastery: Floats, fixed: Floats
) -> Floats:
    gradient, width = np.zeros(len(x)), fixed.shape[1]
    work, weights = np.empty((4, width)), np.empty((width, mastery.shape[1]))
    centre, h, weighted, slopes = work[0], work[1], work[2], work[3]
    for i in range(len(places)):
        first, n_rows, n_steps, n_attributes, step, weight, bent = places[i]
        answers = _MOST_ANSWERS / (1 + np.exp(-x[i]))
        curvature = np.exp(x[starts[3] + bent]) if n_attributes > 1 else 1.0
        _prepare(x, places[i], starts, work, weights)
        for row in range(first, first + n_rows):
            _centre(x, places[i], starts, mastery, row, work, weights)
            mean, by_logit = 0.0, 0.0
            for c in range(n_steps + 1):
                mean += centre[c] * by_shape[row * width + c]
            gradient[i] += mean * answers * (1 - answers / _MOST_ANSWERS)
            for c in range(n_steps, 0, -1):  # a step raises every category from its own upwards
                by_logit += answers * centre[c] * (by_shape[row * width + c] - mean)
                gradient[starts[0] + step + c - 1] += by_logit
                gradient[starts[1] + step + c - 1] += by_logit * slopes[c] * (h[c] - 0.5)
                if 0 < weighted[c] < 1 - 1e-12:
                    by_log = by_logit * slopes[c] * h[c] * curvature  # by ln of the weighted sum
                    gradient[starts[3] + bent] += by_log * np.log(weighted[c])
                    for k in range(n_attributes):
                        pull = weights[c - 1, k] * (mastery[row, k] / weighted[c] - 1)
                        gradient[starts[2] + weight + (c - 1) * n_attributes + k] += by_log * pull
    return gradient
