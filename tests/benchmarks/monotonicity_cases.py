"""Timing cases for the monotonicity tests: name -> (setup, target in seconds or None)."""

import io
from functools import partial

import polybayes as pb

SAMPLE, FULL = "feminism/responses_1000.csv", "feminism/responses.csv"


def on_file(name, function, **options):
    def setup(data_folder, seed):
        return partial(function, pb.read_responses(data_folder / name), seed, **options)

    return setup


def on_simulated(n_respondents, n_items, function, **options):
    def setup(data_folder, seed):
        responses = pb.simulate_monotonicity(
            n_respondents=n_respondents, n_items=n_items - 1, seed=seed
        )
        return partial(function, responses, seed, **options)

    return setup


def bayes_factors(responses, seed, **options):
    return pb.monotonicity(responses, seed=seed, progress=False, **options).table


def scalability(responses, seed, **options):
    return pb.scalability(responses, **options)


def from_counts(factor):
    def setup(data_folder, seed):
        counts = factor * pb.monotonicity(data_folder / SAMPLE, method="exact").counts("Q2")
        return lambda: pb.monotonicity_from_counts(counts, seed=seed, progress=False).table

    return setup


def plots(n_items):
    def setup(data_folder, seed):
        responses = pb.simulate_monotonicity(n_items=n_items - 1, seed=seed)
        test = pb.monotonicity(responses, method="exact")
        return lambda: [
            figure.savefig(io.BytesIO(), format="png")
            for figure in (test.plot_evidence(), test.plot_item("focal"))
        ]

    return setup


def study(**options):
    def setup(data_folder, seed):
        return partial(pb.monotonicity_study, seed=seed, progress=False, **options)

    return setup


CASES = {
    "monotonicity, Gibbs, feminism 1,000 x 10": (on_file(SAMPLE, bayes_factors), 15.0),
    "monotonicity, Gibbs, feminism 13,477 x 10": (on_file(FULL, bayes_factors), None),
    "monotonicity, Gibbs, simulated 100,000 x 10": (on_simulated(100_000, 10, bayes_factors), None),
    "monotonicity, Gibbs, simulated 2,000 x 60": (on_simulated(2000, 60, bayes_factors), None),
    "monotonicity, auto, feminism 1,000 x 10": (
        on_file(SAMPLE, bayes_factors, method="auto"),
        None,
    ),
    "monotonicity, exact, feminism 1,000 x 10": (
        on_file(SAMPLE, bayes_factors, method="exact"),
        0.1,
    ),
    "monotonicity, exact, simulated 100,000 x 10": (
        on_simulated(100_000, 10, bayes_factors, method="exact"),
        None,
    ),
    "monotonicity from counts, 1,000 people": (from_counts(1), None),
    "monotonicity from counts, 1,000,000 people": (from_counts(1000), None),
    "monotonicity plots, 10 items": (plots(10), None),
    "monotonicity plots, 60 items": (plots(60), None),
    "scalability, feminism 1,000 x 10": (on_file(SAMPLE, scalability), 0.02),
    "scalability, acl_communality 433 x 10": (
        on_file("acl_communality/responses.csv", scalability),
        None,
    ),
    "scalability of pairs, simulated 100,000 x 30": (
        on_simulated(100_000, 30, scalability, pairs=True),
        None,
    ),
    "monotonicity study, exact, 108 conditions x 10": (
        study(method="exact", replications=10),
        None,
    ),
    "monotonicity study, sampled, 3 conditions x 10": (
        study(n_categories=5, slope=1.5, n_items=10, n_respondents=500, replications=10),
        None,
    ),
}
