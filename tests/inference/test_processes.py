"""Sampling wherever users run it: in scripts without a main guard, in workers and in threads."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytensor
import pytest

from polybayes.parallel import n_threads
from tests.variants import model_of, simulate

SCRIPT = """
import multiprocessing, os, sys
multiprocessing.set_start_method("{method}")
import polybayes as pb
q_matrix, responses = pb.simulate_gpdm(2500, seed=1)
print("started", flush=True)
os.fork = multiprocessing.process.BaseProcess.start = None  # no worker, so none is left behind
print(pb.GPDM(q_matrix).sample(responses, seed=1, n_jobs=2).converged, "pymc" in sys.modules)
"""
SHORT = {"draws": 100, "tune": 50}
pytestmark = pytest.mark.filterwarnings("ignore::polybayes.FitWarning")


def prevalence(seed):
    model = model_of("saturated")
    return (
        model.sample(simulate(model, 300), seed=seed, n_jobs=2, **SHORT)
        .prevalence()["estimate"]
        .values
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_script_without_a_main_guard_starts_no_process(method, tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT.format(method=method))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=600)
    assert done.stdout.split() == ["started", "True", "False"], done.stderr


@pytest.mark.slow
def test_workers_and_threads_give_the_same_draws_and_change_no_setting():
    mode, alone = pytensor.config.mode, [prevalence(seed) for seed in (1, 2)]
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(prevalence, (1, 2))), alone)
    assert pytensor.config.mode == mode
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # its workers may have no children
        np.testing.assert_array_equal(pool.map(prevalence, (1, 2)), alone)
    in_workers = joblib.Parallel(2)(joblib.delayed(prevalence)(seed) for seed in (1, 2))
    np.testing.assert_array_equal(in_workers, alone)


@pytest.mark.parametrize(
    ("setting", "threads"), [("4,2", 4), (" 3 ", 3), ("", None), ("many", None), ("0", None)]
)
def test_openmps_setting_may_be_a_list(monkeypatch, setting, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert n_threads() == (threads or joblib.cpu_count())
