"""Models with their responses: each design is a function of the data folder and a seed."""

import numpy as np
import pandas as pd

import polybayes as pb


def named(name):
    """A real data set with its model, or the PoLIM paper's simulated design."""
    if name == "1,000 states":
        return knowledge(2000, 1000)

    def design(data_folder, seed):
        folder = data_folder / name
        if (folder / "q_matrix.csv").exists():
            return pb.GPDM(folder / "q_matrix.csv").bind(folder / "responses.csv")
        return pb.PoLIM(folder / "states.csv").bind(folder / "responses.csv")

    return design


def diagnosis(n, n_items, n_attributes):
    """Simulated binary items on one to three attributes that correlate 0.5; guess and slip 0.2."""

    def design(data_folder, seed):
        rng = np.random.default_rng(seed)
        q_matrix = np.zeros((n_items, n_attributes), int)
        for j, row in enumerate(q_matrix):
            others = rng.choice(n_attributes, 3 * j // n_items, replace=False)
            row[[j % n_attributes, *others]] = 1
        frame = pd.DataFrame(q_matrix).rename(index="item{}".format, columns="skill{}".format)
        model = pb.GPDM(frame)
        # At that correlation, the chance of mastery given the common factor is uniform.
        common = (np.arange(50)[:, None] + 0.5) / 50
        mastered = model.profiles.sum(axis=1).to_numpy()
        class_probs = (common**mastered * (1 - common) ** (n_attributes - mastered)).mean(axis=0)
        success = {item.name: 0.2 + 0.6 * item.relative_levels for item in model.spec.items}
        tables = {item: np.column_stack([1 - p, p]) for item, p in success.items()}
        return model, model.simulate(n, class_probs=class_probs, item_probs=tables, seed=rng)

    return design


def knowledge(n, n_states):
    """Simulated: equally likely random states, 10 items of 4 levels, 85% true answers."""

    def design(data_folder, seed):
        rng = np.random.default_rng(seed)
        states = rng.choice(4**10, n_states, replace=False)[:, None] // 4 ** np.arange(10) % 4
        model = pb.PoLIM(pd.DataFrame(states).rename(columns="item{}".format))
        tables, even = (
            np.broadcast_to(0.05 + 0.8 * np.eye(4), (10, 4, 4)),
            np.full(n_states, 1 / n_states),
        )
        return model, model.simulate(n, class_probs=even, item_probs=tables, seed=rng)

    return design
