"""The model of models/gpdm.py with its items vectorised: the fair baseline for plain PyMC."""

import numpy as np
import pymc as pm


def vectorised_gpdm(answers: np.ndarray, q_matrix: np.ndarray) -> pm.Model:
    """Answers are respondent x item, from 0; -1 is no answer. The Q-matrix is item x attribute."""
    n_attributes = q_matrix.shape[1]
    profiles = np.arange(2**n_attributes)[:, None] >> np.arange(n_attributes) & 1
    # Item x profile: the reduced profile, read as a binary number.
    groups = np.array([profiles[:, q == 1] @ 2 ** np.arange(q.sum()) for q in q_matrix])
    n_groups, n_categories = groups.max(axis=1) + 1, answers.max(axis=0) + 1

    # Respondents with the same answers have the same likelihood, so each pattern is done once.
    patterns, counts = np.unique(answers, axis=0, return_counts=True)

    with pm.Model() as model:
        concentration = pm.LogNormal("concentration", 0, 1)
        class_probs = pm.Dirichlet("class_probs", concentration * np.ones(len(profiles)))

        log_answer, chosen = [], []
        for n in np.unique(n_categories):  # items with equally many categories share a variable
            items = np.flatnonzero(n_categories == n)
            first = np.cumsum(n_groups[items]) - n_groups[items]
            # The prior leans low without any of an item's attributes, and high with all.
            prior, ramp = np.ones((n_groups[items].sum(), n)), np.linspace(0, 4 / n, n)
            prior[first] += ramp[::-1]
            prior[first + n_groups[items] - 1] += ramp
            table = pm.Dirichlet(f"rows_{n}", prior)

            rows = groups[items].T + first
            log_answer.append(pm.math.log(table)[rows].reshape((len(profiles), -1)))
            chosen.append((patterns[:, items, None] == np.arange(n)).reshape(len(patterns), -1))

        log_given = np.hstack(chosen).astype(float) @ pm.math.concatenate(log_answer, axis=1).T
        log_joint = log_given + pm.math.log(class_probs)  # pattern x profile
        pm.Potential("responses", counts @ pm.math.logsumexp(log_joint, axis=1))
    return model
