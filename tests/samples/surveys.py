"""Simulated surveys whose truth is known in closed form, and plain NumPy to check fits by."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

import polybayes as pb

ATTRIBUTES = ["a", "b", "c"]
PROFILES = np.array(sorted(product([0, 1], repeat=3), key=sum))
BASELINE = np.log([0.25, 0.08, 0.08, 0.08, 0.09, 0.09, 0.09, 0.24])
SLOPES = np.array([[-0.5, 0.4], [0.0, 0.2], [0.4, 0.0]])  # attribute x (female, ses)


def q_matrix(n_items=15):
    """Each attribute alone three times, and then pairs and singles in turn."""
    single, pairs = np.eye(3, dtype=int), 1 - np.eye(3, dtype=int)
    rows = np.vstack([single] * 3 + [pairs, single] * n_items)[:n_items]
    return pd.DataFrame(rows, [f"i{j}" for j in range(n_items)], ATTRIBUTES)


def class_probs(female, ses):
    return softmax(BASELINE + np.column_stack([female, ses]) @ (PROFILES @ SLOPES).T, axis=1)


def true_prevalence():
    """Sex x attribute, with a standard normal ses summed out."""
    ses, weights = np.polynomial.hermite_e.hermegauss(31)
    each = [weights @ class_probs(np.full(31, sex), ses) / weights.sum() for sex in (0, 1)]
    return np.array(each) @ PROFILES


def success(mastery, q):
    return 0.2 + 0.6 * (mastery @ q.to_numpy().T) / q.sum(axis=1).to_numpy()


def survey(seed, schools=60, pupils=20, n_items=15, informative=True, shifts=None):
    """Pupils of a school are alike, and able schools and pupils are sampled too often.

    A normal copula leaves the population's classes exactly those of `class_probs`. ``shifts``
    are added to the girls' chances of success, by item.
    """
    rng, n, tilt = np.random.default_rng(seed), schools * pupils, 0.4 * informative
    school = np.arange(n) // pupils
    common, own = rng.normal(tilt, 1, schools)[school], rng.normal(tilt, 1, n)
    female = rng.integers(2, size=n)
    ses = (rng.normal(size=schools)[school] * (pupils > 1) + rng.normal(size=n)) / np.sqrt(
        1 + (pupils > 1)
    )
    running = class_probs(female, ses).cumsum(axis=1)[:, :-1]
    mastery = PROFILES[(running < ndtr(0.5 * common + 0.75**0.5 * own)[:, None]).sum(axis=1)]
    q = q_matrix(n_items)
    chances = success(mastery, q) + np.outer(
        female, np.zeros(n_items) if shifts is None else shifts
    )
    frame = pd.DataFrame((rng.random(chances.shape) < chances).astype(int), columns=q.index)
    design = {"school": school, "w": 30 * np.exp(-tilt * (common + own))}
    return frame.assign(female=female, ses=ses, **design, zone=school // 2, half=school % 2)


def read(frame, background=("female", "ses"), **design):
    items = [name for name in frame if name[0] == "i" and name[1:].isdecimal()]
    return pb.read_responses(frame, items=items, background=background, verbose=False, **design)


def likelihoods(result, frame):
    """Row x class: P(answers | class) under a fit's items, for complete binary data."""
    spec = result.spec
    right = spec.to_table(result.parameter_draws()[1].mean(axis=0))[spec.rows, 1]
    answers = frame[spec.names].to_numpy()
    return np.exp(answers @ np.log(right) + (1 - answers) @ np.log1p(-right))


def plain_em(answers, q, weights, groups, start=None, iterations=400):
    """Binary saturated items, by the book. Returns group x attribute, and where it ended."""
    rows = (PROFILES[:, None] * q.to_numpy()) @ [1, 2, 4]  # class x item
    alike = rows[:, None] == rows  # class x class x item
    members = np.eye(groups.max() + 1)[groups] * weights[:, None]
    seen, x = ~np.isnan(answers), np.nan_to_num(answers)
    shares, right = start or (np.full((members.shape[1], 8), 1 / 8), success(PROFILES, q))
    for _ in range(iterations):
        logs = x @ np.log(right.T + 1e-300) + (seen - x) @ np.log(1 - right.T + 1e-15)
        joint = np.exp(logs) * shares[groups]
        posterior = joint / joint.sum(axis=1, keepdims=True)
        shares = members.T @ posterior / members.sum(axis=0)[:, None]
        hits, tries = ((posterior.T * weights) @ counted for counted in (x, seen))
        right = np.einsum("cdj,dj->cj", alike, hits) / np.einsum("cdj,dj->cj", alike, tries)
    return shares @ PROFILES, (shares, right), weights @ np.log(joint.sum(axis=1))
