"""One test for each undocumented interface in use. docs/architecture.md lists them."""

import dataclasses
import inspect

import numba
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pytensor.scalar import Cast
from pytensor.tensor.random.basic import DirichletRV

import polybayes as pb
from polybayes.backend import nuts, ops
from polybayes.backend.distributions import TiltedDirichlet
from polybayes.compiled import inlined, source_digest
from polybayes.kernels.lanes import full, total
from tests.variants import model_of, simulate


def test_numba_takes_its_cache_folder_from_the_config_at_decoration():
    from polybayes.kernels.isotonic import pool_violators

    assert source_digest("polybayes.kernels.isotonic") in pool_violators.stats.cache_path


def test_numba_compiles_without_reference_counts():
    def allocates(n):
        return np.zeros(n)

    assert len(numba.njit(allocates)(3)) == 3
    with pytest.raises(numba.errors.NumbaError):
        inlined(allocates)(3)


def test_numba_takes_a_vector_as_a_primitive_type():
    assert numba.njit(lambda: total(full(1.5, (0, 0))))() == 24


def test_pytensor_finds_the_compiled_form_of_the_ops(recwarn):
    smooth, x = model_of("saturated").spec.population.smooth, pt.dvector()
    function = pytensor.function([x], ops.smooth_values(smooth, x), mode="NUMBA")
    np.testing.assert_allclose(function(smooth.mean), smooth(smooth.mean))
    assert not [w for w in recwarn if "object mode" in str(w.message)]


def test_a_sums_cotangent_and_the_datas_cast_are_recognised():
    model = model_of("polim")
    pymc_model = model.to_pymc(simulate(model, 20))
    nodes = pytensor.graph.FunctionGraph(
        outputs=[pymc_model.logp(), pymc_model.dlogp()]
    ).apply_nodes
    calls = [node for node in nodes if isinstance(node.op, ops._LogLikelihood)]
    assert {node.op.settings[1] for node in calls} == {False}  # no second, weighted pass
    owners = [node.inputs[3].owner for node in calls]
    assert not any(isinstance(getattr(o.op, "scalar_op", None), Cast) for o in owners if o)


def test_pymc_takes_a_subclass_of_its_dirichlet():
    with pm.Model() as model:
        variable = TiltedDirichlet("p", np.array([3.0, 1.0]))
    assert isinstance(variable.owner.op, DirichletRV)
    assert model.initial_point()["p_simplex__"][0] == pytest.approx(np.log(27) / 2)


def test_pymcs_step_protocol():
    assert list(inspect.signature(BlockedStep.setup_chain).parameters) == [
        "self",
        "rng",
        "tune",
        "draws",
    ]
    assert [field.name for field in dataclasses.fields(StepMethodState)] == ["var_names", "rng"]
    model = model_of("polim")
    step = pb.ConjugateGibbs(model=model.to_pymc(simulate(model, 20)))
    assert step.sampling_state.var_names == step.var_names


def test_a_deterministic_is_a_view_of_its_input():
    with pm.Model():
        first = pm.Deterministic("first", pt.dvector() + 1)
        second = pm.Deterministic("second", first)
    assert (second.owner.op, second.owner.inputs) == (first.owner.op, [first])


def test_nutpie_starts_each_chain_where_it_is_told():
    with pm.Model() as model:
        pm.NormalMixture("x", np.ones(4) / 4, [-300, -100, 100, 300], 1)
    starts = [np.array([x]) for x in (301.0, -101.0, 101.0, -301.0)]
    run = nuts.Run(tune=50, n_jobs=3)
    chains = nuts._run_chains(
        nutpie.compile_pymc_model(model), starts, 20, run, np.random.default_rng(0)
    )
    np.testing.assert_allclose(
        [c["posterior"]["x"].mean() for c in chains], np.ravel(starts), atol=4
    )
