"""The saturated GPDM (Chen & de la Torre, 2018) in plain PyMC, with the profiles summed out.

    python models/gpdm.py responses.csv q_matrix.csv

    P(x) = sum over profiles alpha of p(alpha) * product over items j of P_{x_j}(eta_j)

where eta_j is the profile reduced to item j's attributes. This script imports nothing from
polybayes. It has the package's default prior, and the tests hold the package's log density
against it.
"""

import itertools
import sys

import numpy as np
import pandas as pd
import pymc as pm


def gpdm(answers: np.ndarray, q_matrix: np.ndarray) -> pm.Model:
    """Answers are respondent x item, from 0; -1 is no answer. The Q-matrix is item x attribute."""
    n_attributes = q_matrix.shape[1]
    # Profile x attribute, 1 for mastery. The first attribute changes fastest: 00, 10, 01, 11.
    profiles = np.array(list(itertools.product([0, 1], repeat=n_attributes)))[:, ::-1]

    with pm.Model() as model:
        concentration = pm.LogNormal("concentration", 0, 1)
        class_probs = pm.Dirichlet("class_probs", concentration * np.ones(len(profiles)))

        log_joint = pm.math.log(class_probs)  # becomes respondent x profile
        for j, q_vector in enumerate(q_matrix):
            # By profile: its group, which is eta_j read as a binary number.
            eta = profiles[:, q_vector == 1]
            group = eta @ 2 ** np.arange(eta.shape[1])
            n_categories = answers[:, j].max() + 1

            # The prior leans low without any of the item's attributes, and high with all.
            prior = np.ones((group.max() + 1, n_categories))
            prior[0] += np.linspace(4 / n_categories, 0, n_categories)
            prior[-1] += np.linspace(0, 4 / n_categories, n_categories)
            P = pm.Dirichlet(f"item_{j}", prior)  # group x category

            # Respondent x category: 1 for the answer given, and 0 throughout for a missing one.
            X = (answers[:, [j]] == np.arange(n_categories)).astype(float)
            log_joint = log_joint + X @ pm.math.log(P[group]).T  # Eq. 3

        pm.Potential("responses", pm.math.logsumexp(log_joint, axis=1).sum())  # Eq. 4
    return model


if __name__ == "__main__":
    responses, q_matrix = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2], index_col=0)
    ranks = responses[q_matrix.index].rank(method="dense") - 1
    idata = pm.sample(model=gpdm(ranks.fillna(-1).to_numpy(int), q_matrix.to_numpy()))
    print(pm.stats.summary(idata, var_names=["class_probs"]))
