"""A small test with mixed category counts, whose truth is written without the package's help."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import polybayes as pb

FORMS = ["saturated", "dina", "dino", "acdm", "llm", "rrum"]
LINKS = {"identity": (np.array, np.array), "logit": (logit, expit), "log": (np.log, np.exp)}
OWN_LINKS = {"acdm": "identity", "llm": "logit", "rrum": "log"}
VECTORS = ["100", "010", "001"] * 3 + ["110", "101", "011", "111", "110", "011"]
Q = pd.DataFrame(
    [list(map(int, vector)) for vector in VECTORS], [f"i{j}" for j in range(15)], list("abc")
)
SIZES = dict(zip(Q.index, [2, 3, 4, 3, 4, 2, 4, 2, 3, 3, 4, 2, 3, 2, 3], strict=True))
CATEGORIES = {item: list(range(size)) for item, size in SIZES.items()}
ENDS = {
    2: ([0.15], [0.85]),
    3: ([0.12, 0.08], [0.25, 0.6]),
    4: ([0.1, 0.07, 0.07], [0.15, 0.25, 0.45]),
}


def true_row(form, size, has):
    """An item's probabilities for someone who has these of its attributes."""
    weights = np.arange(2, len(has) + 2)
    progress = has @ weights / weights.sum()
    progress = {"dina": has.all(), "dino": has.any(), "saturated": progress**2}.get(form, progress)
    link, inverse = LINKS[OWN_LINKS.get(form, "identity")]
    low, high = map(link, ENDS[size])
    upper = inverse(low + progress * (high - low))
    return np.r_[1 - upper.sum(), upper]


def simulated(form, n, seed, hierarchy=None, missing=0.0):
    """The model, the truth, and the answers as a frame."""
    model = pb.GPDM(Q, form, hierarchy=hierarchy, categories=CATEGORIES)
    profiles, tables = model.profiles.to_numpy(), {}
    for item in model.spec.items:
        tables[item.name] = np.zeros(item.prior.shape)
        for group, has in zip(item.group, profiles[:, Q.loc[item.name] == 1], strict=True):
            tables[item.name][group] = true_row(model.forms[item.name], SIZES[item.name], has)
    shares = 1.0 + (np.ptp(profiles, axis=1) == 0)
    rng = np.random.default_rng(seed)
    truth = model.simulate(n, class_probs=shares / shares.sum(), item_probs=tables, seed=rng)
    answers = truth.to_frame()
    return model, truth, answers.mask(rng.random(answers.shape) < missing)


def table_of(estimate, item):
    """Group x category."""
    cells = pd.Series(estimate.item_probs, estimate.spec.cells)
    return cells.xs(item).unstack(sort=False)
