"""The PoLIM (Stefanutti et al., 2020) in plain PyMC, with the states summed out.

    python models/polim.py responses.csv states.csv

    P(R) = sum over states K of pi_K * product over items q of epsilon_q(K(q), R(q))

This script imports nothing from polybayes. It has the package's default prior, and the tests
hold the package's log density against it. Every item has the same levels.
"""

import sys

import numpy as np
import pandas as pd
import pymc as pm


def polim(answers: np.ndarray, states: np.ndarray) -> pm.Model:
    """Answers are respondent x item and states state x item, both from 0; -1 is no answer."""
    n_states, n_items = states.shape
    n_levels = states.max() + 1

    # Respondents with the same answers have the same likelihood, so each pattern is done once.
    patterns, counts = np.unique(answers, axis=0, return_counts=True)
    chosen = (patterns[:, :, None] == np.arange(n_levels)).reshape(len(patterns), -1)

    with pm.Model() as model:
        concentration = pm.LogNormal("concentration", 0, 1)
        pi = pm.Dirichlet("class_probs", concentration * np.ones(n_states))
        # A row for each item and true level. The prior leans towards that level.
        prior = 1 + 2 * (n_levels - 1) * np.eye(n_levels)
        epsilon = pm.Dirichlet("epsilon", np.tile(prior, (n_items, 1)))

        rows = states + n_levels * np.arange(n_items)
        log_answer = pm.math.log(epsilon)[rows].reshape((n_states, -1))  # state x (item, answer)
        log_joint = chosen.astype(float) @ log_answer.T + pm.math.log(pi)  # pattern x state
        pm.Potential("responses", counts @ pm.math.logsumexp(log_joint, axis=1))
    return model


if __name__ == "__main__":
    responses, structure = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
    lowest = structure.min(axis=None)
    answers = (responses[structure.columns] - lowest).fillna(-1).to_numpy(int)
    idata = pm.sample(model=polim(answers, (structure - lowest).to_numpy(int)))
    print(pm.stats.summary(idata, var_names=["epsilon"]))
