"""What pyproject.toml declares, and a short tour that calls on every dependency.

.ci/lowest runs this file on the lowest versions, beside the tests of the readers.
"""

import ast
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement

import polybayes as pb
from tests.variants import model_of, simulate

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
BOUNDS = {
    requirement.name: {bound.operator for bound in requirement.specifier}
    for requirement in map(
        Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["files"]
    )
}
USED_PRIVATELY = ["arviz-stats", "llvmlite", "numba", "nutpie", "pymc", "pytensor"]


def test_everything_imported_is_declared():
    modules = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                modules.add(node.module)
    packages = {module.split(".")[0] for module in modules} - sys.stdlib_module_names
    assert {name.replace("_", "-") for name in packages}.difference(BOUNDS) == {"polybayes"}


def test_every_dependency_has_a_lower_bound_and_private_use_an_upper_one():
    assert [name for name, operators in BOUNDS.items() if ">=" not in operators] == []
    assert [name for name in USED_PRIVATELY if "<" not in BOUNDS[name]] == []


@pytest.fixture(scope="module")
def responses():
    return simulate(model_of("saturated"), 400)


@pytest.fixture(scope="module")
def estimate(responses):
    return model_of("saturated").fit(responses, seed=1)


@pytest.fixture(scope="module")
def posterior(responses):
    return model_of("saturated").sample(responses, seed=1, n_jobs=1)


@pytest.mark.slow
def test_em_gibbs_and_nuts_tell_one_story(responses, estimate, posterior):
    nuts = model_of("saturated").sample(responses, sampler="nuts", chains=2, draws=500, seed=1)
    gibbs = posterior.item_probabilities()
    for other, sds in ((nuts, 0.3), (estimate, 2)):
        gaps = other.item_probabilities()["estimate"] - gibbs["estimate"]
        assert (gaps.abs() < sds * gibbs["sd"]).all()


def test_loo_is_close_to_aic(estimate, posterior):
    assert posterior.loo().elpd == pytest.approx(-estimate.aic / 2, abs=5)


@pytest.mark.parametrize("kind", ["estimate", "posterior"])
def test_a_fit_is_saved_loaded_and_reported(kind, request, tmp_path):
    result = request.getfixturevalue(kind)
    loaded = pb.load(result.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.classify(), result.classify())
    page = loaded.report(tmp_path / "fit.html").read_text("utf-8")
    assert "multiply" in page
    assert "<img" in page


def test_monotonicity_tells_a_reversed_item_from_the_rest(tmp_path):
    rng = np.random.default_rng(0)
    answers = np.digitize(rng.normal(size=(600, 1)) + rng.normal(size=(600, 6)), [-0.6, 0.6])
    answers[:, 0] = 2 - answers[:, 0]
    with pytest.warns(pb.FitWarning, match="'a' runs against the score"):
        test = pb.monotonicity(pd.DataFrame(answers, columns=list("abcdef")), seed=1)
    lowest = test.table.groupby("item")["ln_bf"].min()
    assert lowest["a"] < -50
    assert lowest.drop("a").min() > -10
    assert "<img" in test.report(tmp_path / "test.html").read_text("utf-8")
