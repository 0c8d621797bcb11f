"""Simulated questionnaires in which each item's right action is known."""

import numpy as np
import pandas as pd

import polybayes as pb
from polybayes.bayes_factors.simulation import gpcm

RIGHT_ACTION = {"sound": "keep", "reversed": "reverse", "switched": "merge", "noise": "drop"}


def item(kind, theta, n_categories, slope, rng):
    """A GPCM item at a random location. A switched one has two neighbouring categories swapped."""
    if kind == "noise":
        theta = rng.permutation(theta)
    answers = gpcm(theta, slope, _steps(n_categories) + rng.uniform(-0.7, 0.7), rng)
    if kind == "switched":
        lower = rng.integers(n_categories - 1)
        pair = (answers == lower) | (answers == lower + 1)
        answers = np.where(pair, 2 * lower + 1 - answers, answers)
    return n_categories - 1 - answers if kind == "reversed" else answers


def questionnaire(kinds, n_respondents=1000, n_categories=5, slope=1.5, seed=1):
    """One trait, and answers coded from 1 in columns such as ``sound0``."""
    rng = np.random.default_rng(seed)
    theta = rng.standard_normal(n_respondents)
    columns = {f"{k}{j}": item(k, theta, n_categories, slope, rng) for j, k in enumerate(kinds)}
    return pd.DataFrame(columns) + 1


def with_style(frame, style, share, seed=1):
    """Some people tick one box throughout, or the end on their side of the middle."""
    rng, answers = np.random.default_rng(seed), frame.to_numpy().copy()
    who, top = rng.random(len(frame)) < share, answers.max()
    if style == "straight-line":
        answers[who] = rng.integers(1, top + 1, (who.sum(), 1))
    else:
        side = answers[who] + rng.normal(0, 1, answers[who].shape) > (top + 1) / 2
        answers[who] = np.where(side, top, 1)
    return pd.DataFrame(answers, columns=frame.columns)


def two_traits(n_respondents=800):
    """Unrelated scales ``a`` and ``b``, with an item of each faulty kind."""
    first = questionnaire(["sound"] * 4 + ["reversed", "switched"], n_respondents, 4, 2.0, seed=1)
    second = questionnaire(["sound"] * 4 + ["noise"], n_respondents, 4, 1.3, seed=2)
    return first.add_prefix("a_").join(second.add_prefix("b_"))


def counted(frame, seed):
    """The same people twice: as rows with counts from 0 to 3, and as repeated rows."""
    counts = np.random.default_rng(seed).integers(0, 4, len(frame))
    as_counts = pb.read_responses(frame.assign(people=counts), count="people", verbose=False)
    return as_counts, frame.loc[frame.index.repeat(counts)].reset_index(drop=True)


def with_gaps(frame, share, seed=1):
    """Some answers are missing, completely at random."""
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def one_trait(slopes, locations, n_respondents, n_categories=5, seed=1):
    """GPCM items ``i0``, ``i1``, ..., whose curves cross only where their slopes differ."""
    rng = np.random.default_rng(seed)
    theta, steps = rng.standard_normal(n_respondents), _steps(n_categories)
    items = zip(*np.broadcast_arrays(slopes, locations), strict=True)
    return pd.DataFrame({f"i{j}": gpcm(theta, a, steps + b, rng) for j, (a, b) in enumerate(items)})


def _steps(n_categories):
    return np.linspace(-1, 1, n_categories - 1) if n_categories > 2 else np.zeros(1)
