"""The warm-up frees chains from modes without mass, and from no others. Data are simulated."""

import numpy as np
import pandas as pd
import pytest

import polybayes as pb
from polybayes.inference.chains import Chains
from polybayes.inference.run import start_near
from polybayes.inference.sampler import Sampler
from polybayes.inference.swaps import swaps_of
from polybayes.inference.warm_up import warm_up
from polybayes.progress import Progress


def chains_at(model, responses, solutions, rng):
    starts = [start_near(model.spec, *solution, 2000, rng) for solution in solutions]
    return Chains(Sampler.of(model.spec, responses.patterns), starts, 1, rng)


def twins(n_own):
    """Eight items need a and b, and ``n_own`` more need a alone. Few master b."""
    q_matrix = pd.DataFrame([[1, 1]] * 8 + [[1, 0]] * n_own, columns=["a", "b"])
    model = pb.GPDM(q_matrix.rename(index="i{}".format))
    a, b = model.profiles[["a", "b"]].to_numpy().T
    class_probs = np.where(a, 0.7, 0.3) * np.where(b, 0.3, 0.7)
    table = np.zeros(model.spec.is_cell.shape)
    for item, rows in enumerate(model.spec.rows):
        success = 0.1 + 0.8 * (b if 4 <= item < 8 else a)
        table[rows] = np.column_stack([1 - success, success])
    return model, class_probs, table


def prevalences_after_swapping_back(n_own):
    (model, class_probs, table), rng = twins(n_own), np.random.default_rng(0)
    cells = table[model.spec.is_cell]
    responses = model.simulate(600, class_probs=class_probs, item_probs=cells, seed=rng)
    (swap,) = swaps_of(model.spec)
    solutions = [(class_probs, table), (class_probs[swap.classes], table[swap.rows])]
    chains, passed = chains_at(model, responses, solutions, rng), [[], []]
    chains.advance(6, 1, lambda chain: passed[chain].append(chains.states[chain].snapshot()))
    before = [state.class_probs[0] @ model.profiles["a"] for state in chains.states]
    assert before == pytest.approx([0.7, 0.3], abs=0.1)
    chains.swap_back(passed)
    return [state.class_probs[0] @ model.profiles["a"] for state in chains.states]


def test_attributes_that_traded_places_are_swapped_back():
    assert prevalences_after_swapping_back(2) == pytest.approx([0.7, 0.7], abs=0.1)


def test_attributes_that_no_item_tells_apart_keep_both_modes():
    assert prevalences_after_swapping_back(0) == pytest.approx([0.7, 0.3], abs=0.1)


def test_no_swap_is_tried_across_a_hierarchy_or_with_few_shared_items():
    q_matrix = twins(2)[0].arguments()["q_matrix"]
    assert not list(swaps_of(pb.GPDM(q_matrix, hierarchy=[("a", "b")]).spec))
    assert not list(swaps_of(twins(20)[0].spec))


@pytest.mark.parametrize(("n_second", "expected"), [(3, [1, 1, 1, 1]), (5, [1, 0, 1, 0])])
def test_the_warm_up_leaves_only_a_mode_of_negligible_mass(n_second, expected):
    # One attribute can follow either of two unrelated clusters of items. With five items in
    # each, the data are the same with the clusters exchanged, and the modes weigh alike.
    rng = np.random.default_rng(0)
    answers = rng.random((300, 2, 5)) < 0.1 + 0.8 * (rng.random((300, 2, 1)) < 0.5)
    answers = np.vstack([answers, answers[:, ::-1]]).reshape(600, 10)[:, : 5 + n_second]
    items = [f"i{j}" for j in range(5 + n_second)]
    responses = pb.Responses.from_ranks(answers, dict.fromkeys(items, (0, 1)))
    model, solutions = pb.GPDM(pd.DataFrame({"skill": 1}, items)), []
    for cluster in [slice(0, 5), slice(5, None)] * 2:
        tables = np.full((len(items), 2, 2), 0.5)
        tables[cluster] = [[0.9, 0.1], [0.1, 0.9]]
        solutions.append((np.full(2, 0.5), tables.reshape(-1, 2)))
    chains = chains_at(model, responses, solutions, rng)
    with Progress(False) as progress:
        warm_up(chains, 1.0, False, rng, progress)
    assert [np.ptp(state.tables.table[:2, 1]) > 0.5 for state in chains.states] == expected
