"""Timing cases for the PoLIM: name -> (setup, target in seconds or None)."""

import copy
from functools import partial

import polybayes as pb

CALM = ["at.ease", "calm", "confident", "content", "relaxed"]
ITEMS = ["anxious", "jittery", "nervous", "tense", "upset", *CALM]


def papers_search(data_folder, seed):
    path = data_folder / "state_anxiety/responses.csv"
    responses = pb.read_responses(path, items=ITEMS, reverse=CALM, verbose=False)
    design = {"sizes": range(50, 801, 50), "splits": 100, "holdout": 300}  # leaves 2,677
    return partial(pb.extract_structure, responses, seed=seed, progress=False, **design)


def default_search(n):
    def setup(data_folder, seed):
        responses = pb.simulate_polim(n, 100, seed=seed)[1]
        return partial(pb.extract_structure, responses, seed=seed, progress=False)

    return setup


def design_fit(n=2000, monotone=False, **options):
    def setup(data_folder, seed):
        states, responses = pb.simulate_polim(n, seed=seed)
        model = pb.PoLIM(states, monotone=monotone)
        return partial(model.fit, responses, seed=seed, progress=False, **options)

    return setup


def anxiety(verb="fit", **options):
    def make(data_folder, seed):
        model = pb.PoLIM(data_folder / "anxiety10/states.csv")
        path = data_folder / "anxiety10/responses.csv"
        return getattr(model, verb)(path, seed=seed, progress=False, **options)

    return make


def on_result(make, action):
    """Each call gets a copy, since a result keeps what it has computed."""

    def setup(data_folder, seed):
        result = make(data_folder, seed)
        return lambda: action(copy.copy(result))

    return setup


def design(data_folder, seed):
    return design_fit()(data_folder, seed)()


def replay(n):
    def setup(data_folder, seed):
        estimate = anxiety()(data_folder, seed)
        return partial(estimate.adaptive().replay, estimate.simulate(n, seed=seed))

    return setup


def bootstrap(estimate):
    return estimate.bootstrap(200, seed=estimate.seed, progress=False).item_probabilities()


def space_of_16_items(data_folder, seed):
    items = [f"q{j}" for j in range(16)]
    return lambda: repr(pb.PoLIM(pb.structure_from_prerequisites(items, {"q1": "q0"})).properties())


CASES = {
    "extraction, the paper's search": (papers_search, 30),
    "extraction, defaults, N = 200": (default_search(200), None),
    "extraction, defaults, N = 1,000,000": (default_search(1_000_000), None),
    "EM, 1,000 states, N = 2,000, default starts": (design_fit(), 1),
    "EM, 1,000 states, N = 2,000, one start": (design_fit(starts=1), 1),
    "constrained EM, 1,000 states, N = 2,000": (design_fit(monotone=True), None),
    "MD, 1,000 states, N = 2,000": (design_fit(method="md"), 0.05),
    "MD, 1,000 states, N = 100,000": (design_fit(100_000, method="md"), None),
    "bootstrap of EM, anxiety10": (on_result(anxiety(), bootstrap), None),
    "bootstrap of MD, anxiety10": (on_result(anxiety(method="md"), bootstrap), None),
    "conditions and their Bayes factors, anxiety10": (
        on_result(anxiety("sample"), lambda p: (p.conditions(), p.condition_bayes_factors())),
        None,
    ),
    "printing an estimate, anxiety10": (on_result(anxiety(), repr), None),
    "identifiability, 1,000 states": (on_result(design, lambda e: e.identifiability()), None),
    "50 starts, anxiety10": (on_result(anxiety(), lambda e: e.many_starts(progress=False)), None),
    "adaptive replay, N = 1,000": (replay(1000), None),
    "adaptive replay, N = 1,000,000": (replay(1_000_000), None),
    "structure from prerequisites and its properties, 49,152 states": (space_of_16_items, None),
    "PoLIM study, 600 data sets": (
        lambda data_folder, seed: partial(pb.polim_study, seed=seed, progress=False),
        None,
    ),
}
