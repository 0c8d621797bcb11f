import threading
import warnings

import joblib
import pandas as pd
import pytest
from distributed import Client

import polybayes as pb
from polybayes.parallel import replicate, thread_pool
from tests.variants import model_of, simulate


def draws_or_fails():
    def function(task, rng):
        return rng.random() / (task - 2)

    return function


def test_a_failure_is_reported_and_costs_no_others():
    with pytest.warns(pb.FitWarning, match="1 of 5 failed.*ZeroDivisionError"):
        runs = replicate(draws_or_fails(), range(5), seed=0, n_jobs=1)
    assert (list(runs.results), list(runs.failures)) == ([0, 1, 3, 4], [2])
    with pytest.raises(ZeroDivisionError):
        replicate(draws_or_fails(), [2, 2], n_jobs=1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::polybayes.FitWarning")
def test_a_dask_cluster_gives_the_same_results_as_one_core():
    model = model_of("polim")
    responses = simulate(model, 600)
    estimate = model.fit(responses, seed=0)

    def work(n_jobs):
        return (
            replicate(draws_or_fails(), range(5), seed=0, n_jobs=n_jobs),
            estimate.bootstrap(8, seed=0, n_jobs=n_jobs).item_probabilities(),
            pb.extract_structure(responses, splits=3, seed=0, n_jobs=n_jobs).record,
        )

    alone = work(1)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(dashboard_address=None, **cluster) as client, joblib.parallel_config("dask"):
        spread = work(-1)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(tasks.values()) > 0
    assert spread[0] == alone[0]
    for there, here in zip(spread[1:], alone[1:], strict=True):
        pd.testing.assert_frame_equal(there, here)


@pytest.mark.parametrize("way", ["replicate", "thread_pool"])
def test_threads_that_silence_warnings_in_turn_leave_none_silenced(way):
    first_is_in, second_is_in, first_is_out = (threading.Event() for _ in range(3))

    def silenced(task, rng=None):
        if task == "first":
            with warnings.catch_warnings(action="ignore"):
                first_is_in.set()
                assert second_is_in.wait(30)
            first_is_out.set()
        else:
            assert first_is_in.wait(30)
            with warnings.catch_warnings(action="ignore"):
                second_is_in.set()
                assert first_is_out.wait(30)

    before = list(warnings.filters)
    if way == "replicate":
        assert not replicate(silenced, ["first", "second"], n_jobs=2, prefer="threads").failures
    else:
        with thread_pool(2) as pool:
            list(pool.map(silenced, ["first", "second"]))
    assert warnings.filters == before
