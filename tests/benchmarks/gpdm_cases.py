"""Timing cases for the GPDM: name -> (setup, target in seconds or None)."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import polybayes as pb

# The best known log-likelihood, and the seconds of a default run of R's GDINA 2.11, or of CDM 8.2
# where that is quicker, on one 2.6 GHz Xeon core.
PEERS = [
    ("ecpe", "saturated", False, -42738.560, 0.67),
    ("ecpe", "saturated", True, -42739.772, 4.8),
    ("ecpe", "dina", False, -42841.491, 0.33),
    ("ecpe", "dino", False, -42920.373, 0.32),
    ("ecpe", "acdm", False, -42745.547, 1.6),
    ("ecpe", "llm", False, -42744.819, 1.3),
    ("ecpe", "rrum", False, -42745.704, 1.6),
    ("fraction", "dina", False, -4402.288, 0.25),
    ("graded20", "saturated", False, -24825.773, 0.21),
    ("pisa2000", "saturated", False, -16263.3, 0.85),
]


def real(name, form="saturated", **options):
    def source(data_folder, seed):
        responses = pb.read_responses(data_folder / name / "responses.csv", verbose=False)
        return pb.GPDM(data_folder / name / "q_matrix.csv", form, **options), responses

    return source


def binary(n, n_items, n_attributes):
    """Simulated A-CDM items that need one to three attributes, to be fitted as saturated."""

    def source(data_folder, seed):
        rng, q_matrix = np.random.default_rng(seed), np.zeros((n_items, n_attributes), int)
        for j, row in enumerate(q_matrix):
            row[[j % n_attributes, *rng.choice(n_attributes, 3 * j // n_items)]] = 1
        model = pb.GPDM(q_matrix)
        tables = [
            [0.8, 0.2] + np.outer(item.relative_levels, [-0.6, 0.6]) for item in model.spec.items
        ]
        shares = np.full(2**n_attributes, 0.5**n_attributes)
        return model, model.simulate(n, class_probs=shares, item_probs=tables, seed=rng)

    return source


def fit(source, loglik=-np.inf, **options):
    def setup(data_folder, seed):
        model, responses = source(data_folder, seed)

        def run():
            # A copy has not yet counted its patterns, which is part of the work.
            estimate = model.fit(replace(responses), seed=seed, progress=False, **options)
            if estimate.loglik < loglik - 0.01:
                raise RuntimeError(f"The fit stopped at {estimate.loglik:.3f}, below {loglik}.")

        return run

    return setup


def sample(source):
    def setup(data_folder, seed):
        model, responses = source(data_folder, seed)

        def run():
            posterior = model.sample(responses, seed=seed, progress=False)
            if not posterior.converged:
                raise RuntimeError(posterior.convergence)

        return run

    return setup


def after_fit(source, task):
    def setup(data_folder, seed):
        model, responses = source(data_folder, seed)
        estimate = model.fit(responses, seed=seed, progress=False)

        def run():
            vars(estimate).pop("information", None)
            return task(estimate)

        return run

    return setup


def tables(estimate):
    names = ["item_effects", "guessing_and_slip", "reduced_effects", "monotonicity_violations"]
    return [getattr(estimate, name)() for name in names]


def pages(estimate):
    with tempfile.TemporaryDirectory() as folder:
        few = estimate.responses.take(slice(1000))
        estimate.feedback_pages(Path(folder, "pages.html"), few, groups=np.arange(1000) // 25)


def hierarchy_test(data_folder, seed):
    model, responses = real("ecpe")(data_folder, seed)
    linear = model.replace(hierarchy=["lexical", "cohesive", "morphosyntactic"])
    fits = [each.fit(responses, seed=seed, progress=False) for each in (linear, model)]
    return partial(pb.likelihood_ratio_test, *fits, seed=seed, progress=False)


def study(data_folder, seed):
    return partial(pb.gpdm_study, replications=10, seed=seed, progress=False)


CASES = {}
for name, form, monotone, loglik, seconds in PEERS:
    label, source = f"{name}, {form}{', monotone' * monotone}", real(name, form, monotone=monotone)
    # Only some starts reach the highest of pisa2000's maxima.
    reached = -np.inf if name == "pisa2000" else loglik
    CASES[f"One EM start: {label}"] = fit(source, reached, starts=1), seconds / 10
    CASES[f"Default fit: {label}"] = fit(source, loglik), seconds / 2
for size, seconds in [((100_000, 30, 5), 7.9), ((5000, 40, 10), 8.4)]:
    label = "{:,} respondents, {} items, {} attributes".format(*size)
    CASES[f"One EM start: {label}"] = fit(binary(*size), starts=1), seconds / 10
    CASES[f"Default fit: {label}"] = fit(binary(*size)), seconds / 2
for form in ("dina", "acdm"):
    CASES[f"Default fit: math_exam, {form}"] = fit(real("math_exam", form)), None
for form in ("acdm", "llm", "rrum"):
    CASES[f"Converged posterior: ecpe, {form}"] = sample(real("ecpe", form)), 60.0
for name, form, monotone in [
    ("fraction", "dina", False),
    ("fraction", "rrum", True),
    ("fraction", "acdm", False),
    ("math_exam", "dina", True),
]:
    label = f"{name}, {form}{', monotone' * monotone}"
    CASES[f"Converged posterior: {label}"] = sample(real(name, form, monotone=monotone)), None
for label, source in {"pisa2000": real("pisa2000"), "100,000 rows": binary(100_000, 30, 5)}.items():
    for feature, task in {
        "Item tables with errors": tables,
        "Residuals": lambda estimate: estimate.residuals(),
        "Accuracy": lambda estimate: estimate.accuracy(),
        "Feedback table": lambda estimate: estimate.feedback(),
        "Agreement": lambda estimate: pb.agreement(estimate, estimate),
        "Q-matrix adjustment": lambda estimate: estimate.adjust_q_matrix(progress=False),
    }.items():
        CASES[f"{feature}: {label}"] = after_fit(source, task), None
CASES["Feedback pages: 1,000 pupils"] = after_fit(real("pisa2000"), pages), None
CASES["Bootstrap likelihood-ratio test: ecpe's hierarchy"] = hierarchy_test, None
CASES["GPDM study, 10 replications"] = study, None
