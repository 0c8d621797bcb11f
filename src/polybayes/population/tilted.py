r"""Class probabilities that covariates tilt away from a baseline, for the samplers.

$$P(c | z) \propto h_c \exp(\lambda_c + f_c' B z)$$

for a class with features f, such as its attributes. With many profiles, h is a higher-order
model, so that the logits need only mend it. The variables are the logits, those of h, then B.
"""

import numpy as np

from polybayes.arrays import Floats, Ints
from polybayes.compiled import kernel
from polybayes.population import higher_order


@kernel
def probabilities(x: Floats, covariates: Floats, features: Floats, codes: Ints) -> Floats:
    """Stratum x class, flattened. ``features`` is feature x class, and ``codes`` may be empty."""
    (n_strata, n_terms), (n_features, n_classes) = covariates.shape, features.shape
    first = len(x) - n_features * n_terms
    baseline, probs = x[:n_classes].copy(), np.empty(n_strata * n_classes)
    if len(codes):
        centre = higher_order.probabilities(x[n_classes:first], codes)
        for c in range(n_classes):
            baseline[c] += np.log(centre[c] + 1e-300)
    for s in range(n_strata):
        own, top, whole = probs[s * n_classes : (s + 1) * n_classes], -np.inf, 0.0
        for c in range(n_classes):
            own[c] = baseline[c]
        for k in range(n_features):
            effect = 0.0
            for t in range(n_terms):
                effect += x[first + k * n_terms + t] * covariates[s, t]
            for c in range(n_classes):
                own[c] += effect * features[k, c]
        for c in range(n_classes):
            top = max(top, own[c])
        for c in range(n_classes):
            own[c] = np.exp(own[c] - top)
            whole += own[c]
        for c in range(n_classes):
            own[c] *= 1 / whole
    return probs


@kernel
def gradient(
    by_prob: Floats, x: Floats, covariates: Floats, features: Floats, codes: Ints
) -> Floats:
    """From a gradient by `probabilities` to that by the variables."""
    (n_strata, n_terms), (n_features, n_classes) = covariates.shape, features.shape
    first, probs = len(x) - n_features * n_terms, probabilities(x, covariates, features, codes)
    by_x, by_logit = np.zeros(len(x)), np.empty(n_classes)
    for s in range(n_strata):
        start, mean = s * n_classes, 0.0
        for c in range(n_classes):
            mean += probs[start + c] * by_prob[start + c]
        for c in range(n_classes):
            by_logit[c] = probs[start + c] * (by_prob[start + c] - mean)
            by_x[c] += by_logit[c]
        for k in range(n_features):
            by_effect = 0.0
            for c in range(n_classes):
                by_effect += by_logit[c] * features[k, c]
            for t in range(n_terms):
                by_x[first + k * n_terms + t] += by_effect * covariates[s, t]
    if len(codes):
        centre = higher_order.probabilities(x[n_classes:first], codes)
        for c in range(n_classes):
            centre[c] = by_x[c] / (centre[c] + 1e-300)
        by_curve = higher_order.mean_and_gradient(centre, x[n_classes:first], codes)[1]
        for i in range(len(by_curve)):
            by_x[n_classes + i] = by_curve[i]
    return by_x
