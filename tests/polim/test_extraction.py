import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polybayes as pb
from polybayes.polim.kmedian import discrepancies, k_median


def as_set(states):
    return set(map(tuple, states.to_numpy().tolist()))


def distances(ranks, states):
    return (np.abs(ranks[:, None] - states) * (ranks[:, None] >= 0)).sum(axis=2)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 15))
def test_k_median_ends_at_medians_and_never_gets_worse(seed, size):
    rng = np.random.default_rng(seed)
    ranks, counts = rng.integers(-1, 4, (40, 4), dtype=np.int8), rng.integers(1, 4, 40) * 1.0
    ranks[:, 0] = np.abs(ranks[:, 0])
    start = rng.integers(4, size=(size, 4), dtype=np.int8)
    states = k_median(ranks, counts, start.copy())
    table = distances(ranks, states)
    assert len(np.unique(states, axis=0)) == len(states) == len(set(table.argmin(axis=1)))
    assert counts @ table.min(axis=1) <= counts @ distances(ranks, start).min(axis=1)
    for (k, j), level in np.ndenumerate(states):
        own = (table.argmin(axis=1) == k) & (ranks[:, j] >= 0)
        costs = counts[own] @ np.abs(ranks[own, j, None] - np.arange(4))
        assert costs[level] == costs.min()

    scaled = table * 4 / (ranks >= 0).sum(axis=1, keepdims=True)
    expected = np.average(scaled.min(axis=1), weights=counts), scaled.min(axis=0).mean()
    assert discrepancies(ranks, counts, states) == pytest.approx(expected)


@pytest.mark.parametrize(("start", "end"), [(0, 1), (1, 1), (2, 2), (3, 3), (4, 3)])
def test_an_even_cluster_clips_the_centroid_to_its_medians(start, end):
    ranks = np.array([[1], [3]], np.int8)
    assert k_median(ranks, np.ones(2), np.array([[start]], np.int8)).item() == end


@pytest.fixture(scope="module")
def simulated():
    return pb.simulate_polim(900, 8, 10, 4, accuracy=0.9, seed=1)


@pytest.fixture(scope="module")
def extraction(simulated):
    return pb.extract_structure(simulated[1], splits=20, seed=1)


@pytest.mark.parametrize("missing", [0, 0.15])
def test_the_true_states_are_found(simulated, missing):
    answers = simulated[1].to_frame()
    answers = answers.mask(np.random.default_rng(1).random(answers.shape) < missing)
    found = as_set(pb.extract_structure(answers, splits=20, seed=1).states)
    assert as_set(simulated[0]) <= found
    assert len(found) < 60


def test_the_selected_structure_is_the_minimax(extraction):
    record = extraction.record
    assert len(record) == 20 * record["size"].nunique()
    (best,) = record[record["selected"]].itertuples()
    assert best.criterion == np.maximum(record.data_to_structure, record.structure_to_data).min()
    assert best.n_states == len(extraction.states)
    (ax,) = extraction.plot().axes
    assert ax.lines[-1].get_xydata().tolist() == [[best.n_states, best.criterion]]
    assert np.allclose(ax.lines[0].get_ydata(), record.groupby("size").data_to_structure.mean())


def test_the_holdout_takes_no_part(simulated, extraction):
    answers = simulated[1].to_frame()
    assert extraction.holdout.to_frame().equals(answers.loc[extraction.holdout.index])
    answers.loc[extraction.holdout.index] = 0
    again = pb.extract_structure(answers, splits=20, seed=1, n_jobs=1)
    assert again.states.equals(extraction.states)
    assert again.record.equals(extraction.record)


def test_the_fit_is_of_the_holdout_and_classifies_everyone(extraction):
    estimate = extraction.fit(seed=1, starts=1)
    assert estimate.fingerprint == extraction.holdout.fingerprint()
    assert estimate.n_respondents == 450
    assert estimate.classify(extraction.responses).index.equals(pd.RangeIndex(900))
    assert extraction.fit(on="all", method="md").n_respondents == 900


def test_counts_are_split_by_respondent(simulated):
    table = simulated[1].to_frame().value_counts().reset_index(name="n")
    responses = pb.read_responses(table.assign(n=table["n"] * 1000), count="n", verbose=False)
    found = pb.extract_structure(responses, sizes=[8, 30], splits=5, seed=1)
    assert found.holdout.n_respondents == 900_000 - 6000
    assert (found.holdout.counts <= responses.counts[found.holdout.index]).all()
    assert as_set(simulated[0]) <= as_set(found.states)


def test_rows_with_few_answers_join_the_holdout(simulated):
    answers = simulated[1].to_frame().astype(float)
    answers.iloc[:50], answers.iloc[50:100, 2:] = np.nan, np.nan
    found = pb.extract_structure(answers, holdout=0.25, splits=2, seed=1)
    assert found.holdout.n_respondents == 100 + 200
    assert set(range(100)) <= set(found.holdout.index)


def test_states_are_in_the_users_codes_after_reversal_and_merges(simulated):
    words = ["never", "rarely", "often", "always"]
    raw = simulated[1].to_frame() + 1
    raw["item1"], raw["item2"] = 5 - raw["item1"], np.array(words)[raw["item2"] - 1]
    responses = pb.read_responses(
        raw, reverse=["item1"], categories={"item2": words}, verbose=False
    ).merge("item3", [3, 4])
    found = pb.extract_structure(responses, splits=10, seed=1)
    classified = found.fit(seed=1, starts=1).classify(raw)
    truth = simulated[0].iloc[simulated[1].classes.cat.codes].reset_index(drop=True)
    assert (classified["item1"] == truth["item1"] + 1).mean() > 0.9
    assert (classified["item2"] == np.array(words)[truth["item2"]]).mean() > 0.9
    assert (classified["item3"] == np.minimum(truth["item3"] + 1, 3)).mean() > 0.9


def test_a_size_at_the_edge_of_the_range_is_noted(simulated):
    assert "largest size won" in repr(pb.extract_structure(simulated[1], sizes=[2, 3], splits=2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": 895}, "fewer than 10"),
        ({"holdout": 1.5}, "holdout"),
        ({"holdout": -1}, "holdout"),
        ({"sizes": []}, "sizes"),
        ({"sizes": [10, 2.5]}, "sizes"),
        ({"splits": 0}, "splits"),
    ],
)
def test_bad_options_are_refused(simulated, options, message):
    with pytest.raises(pb.InputError, match=message):
        pb.extract_structure(simulated[1], **options)


def test_a_single_state_gives_independent_items(simulated):
    found = pb.extract_structure(simulated[1], sizes=1, splits=1, seed=1)
    shares = (found.holdout.ranks[..., None] == range(4)).mean(axis=0)
    assert np.allclose(found.fit(seed=1).item_probs, shares.ravel())


def test_no_holdout_means_no_default_fit(simulated):
    with pytest.raises(pb.InputError, match="Nobody was held out"):
        pb.extract_structure(simulated[1], holdout=0, sizes=8, splits=1, seed=1).fit()


@pytest.mark.parametrize("n_items", [3, 6])
def test_data_without_errors_give_all_their_states(n_items):
    chain = np.tri(n_items + 1, n_items, -1, int)
    answers = chain[np.random.default_rng(1).integers(len(chain), size=400)]
    found = pb.extract_structure(answers, splits=3, seed=1)
    assert as_set(found.states) == set(map(tuple, chain.tolist()))
    assert "size won" not in repr(found)
