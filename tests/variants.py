"""A small model of every variant, and a likelihood by enumeration to hold the engine against."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import polybayes as pb

Q_MATRIX = pd.DataFrame(
    [[1, 0], [0, 1], [1, 0], [0, 1], [1, 0], [0, 1], [1, 1], [1, 1]],
    index=[f"i{j}" for j in range(8)],
    columns=["add", "multiply"],
)
# Under DINA, "multiply" counts only beside "add", so two profiles answer alike.
TIED_Q_MATRIX = Q_MATRIX.assign(add=1)
CATEGORIES = {item: range(3 if j in (0, 1, 6) else 2) for j, item in enumerate(Q_MATRIX.index)}
STEP_Q_MATRIX = Q_MATRIX.iloc[[0, 0, 1, 1, 2, 3, 4, 5, 6, 6, 7]].assign(
    step=[1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1]
)
STEP_Q_MATRIX = STEP_Q_MATRIX.set_index("step", append=True)
STEP_Q_MATRIX.loc[[("i0", 2), ("i6", 1)]] = [0, 1]
LEVEL_Q_MATRIX = Q_MATRIX.assign(add=[1, 0, 2, 0, 1, 0, 2, 2])
STATES = pd.DataFrame(
    [[0, 0, 0, 0, 0], [1, 1, 0, 0, 1], [2, 1, 2, 1, 0], [1, 2, 1, 2, 1], [2, 2, 2, 2, 2]],
    columns=list("abcde"),
)
FORMS = ["saturated", "dina", "dino", "acdm", "llm", "rrum"]
VARIANTS = [f"{name}{end}" for name in ["polim", *FORMS] for end in ["", "-monotone"]]
VARIANTS += ["saturated-hierarchy", "acdm-monotone-hierarchy", "dina-tied"]
VARIANTS += ["saturated-higherorder", "dina-tied-loglinear", "saturated-uncentred"]
VARIANTS += ["saturated-steps", "llm-monotone-steps", "saturated-levels"]


def model_of(variant, **arguments):
    name, *options = variant.split("-")
    arguments["monotone"] = "monotone" in options
    if name == "polim":
        return pb.PoLIM(STATES, **arguments)
    if "higherorder" in options or "loglinear" in options:
        arguments["population"] = pb.LogLinear(1) if "loglinear" in options else pb.HigherOrder()
    if "uncentred" in options:
        arguments["prior"] = pb.Prior()
    hierarchy = [("multiply", "add")] if "hierarchy" in options else None
    q_matrix = TIED_Q_MATRIX if "tied" in options else Q_MATRIX
    if "steps" in options:
        q_matrix, arguments["sequential"] = STEP_Q_MATRIX, True
    if "levels" in options:
        q_matrix = LEVEL_Q_MATRIX
    return pb.GPDM(q_matrix, name, hierarchy=hierarchy, categories=CATEGORIES, **arguments)


def clear_tables(spec, strength=2.0):
    """Well-separated tables by item, in which higher groups favour higher categories."""
    tables = {}
    for item in spec.items:
        steps = len(item.categories) - 1
        weights = np.exp(
            -strength * np.abs(np.arange(steps + 1) - steps * item.relative_levels[:, None])
        )
        tables[item.name] = weights / weights.sum(axis=1, keepdims=True)
    return tables


def simulate(model, n, seed=0, strength=2.0):
    even = np.full(len(model.spec.classes), 1 / len(model.spec.classes))
    tables = clear_tables(model.spec, strength)
    return model.simulate(n, class_probs=even, item_probs=tables, seed=seed)


def log_joint(spec, ranks, class_probs, item_probs):
    """Respondent x class, one term at a time."""
    joint = np.tile(np.log(class_probs), (len(ranks), 1))
    for j, item in enumerate(spec.items):
        table = np.reshape(item_probs[spec.item_cells(j)], item.prior.shape)
        for n, c in itertools.product(range(len(ranks)), range(len(class_probs))):
            if ranks[n, j] >= 0:
                joint[n, c] += np.log(table[item.group[c], ranks[n, j]])
    return joint


def logliks(spec, ranks, class_probs, item_probs):
    return logsumexp(log_joint(spec, ranks, class_probs, item_probs), axis=1)
