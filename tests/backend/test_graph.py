import math

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import stats
from scipy.special import expit, softmax

import polybayes as pb
from models.gpdm import gpdm
from models.polim import polim
from polybayes.latent.state import named, prior_draw
from tests.benchmarks.vectorised_gpdm import vectorised_gpdm
from tests.variants import Q_MATRIX, STATES, logliks, model_of, simulate


@pytest.fixture(autouse=True)
def interpreted():
    """Graphs run without compiling here. The NUTS tests run the compiled Ops."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def with_gaps(model, n=80, seed=0):
    simulated = simulate(model, n, seed)
    ranks = np.where(
        np.random.default_rng(seed).random(simulated.ranks.shape) < 0.15, -1, simulated.ranks
    )
    ranks[0] = -1
    return pb.Responses.from_ranks(ranks, simulated.categories)


def value_and_gradient(pymc_model, x):
    function = pymc_model.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    return function(x)


def random_vector(pymc_model):
    size = sum(value.size for value in pymc_model.initial_point().values())
    return np.random.default_rng(0).normal(size=size)


@pytest.mark.parametrize("variant", [pytest.param("saturated", marks=pytest.mark.slow), "polim"])
def test_log_density_and_gradient_equal_the_plain_models(variant):
    model = model_of(variant, prior=pb.Prior())
    responses = with_gaps(model)
    if variant == "polim":
        plain = polim(responses.ranks, STATES.to_numpy())
    else:
        plain = vectorised_gpdm(responses.ranks, Q_MATRIX.to_numpy())
    x = random_vector(plain)
    ours, theirs = value_and_gradient(model.to_pymc(responses), x), value_and_gradient(plain, x)
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-12)
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-9)


def test_the_gpdm_written_item_by_item_has_the_same_log_density_and_gradient():
    model = model_of("saturated-uncentred")
    responses = with_gaps(model)
    plain = gpdm(responses.ranks, Q_MATRIX.to_numpy())
    x = random_vector(plain)
    # The package keeps the same numbers in another order: the items with fewest categories first.
    shapes = [value.shape for value in plain.initial_point().values()]
    places = np.split(np.arange(len(x)), np.cumsum([math.prod(shape) for shape in shapes]))
    items = sorted(range(2, len(shapes)), key=lambda j: shapes[j][1])
    order = np.concatenate([places[j] for j in [0, 1, *items]])
    ours = value_and_gradient(model.to_pymc(responses), x[order])
    theirs = value_and_gradient(plain, x)
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-12)
    np.testing.assert_allclose(ours[1], theirs[1][order], atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "variant",
    [
        "polim-monotone",
        "saturated-monotone",
        "llm",
        "llm-monotone-steps",
        "saturated-hierarchy",
        "dina-higherorder",
        "dino-loglinear",
    ],
)
def test_gradients_equal_finite_differences(variant):
    model = model_of(variant)
    pymc_model = model.to_pymc(with_gaps(model))
    function = pymc_model.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    x = random_vector(pymc_model)
    numeric = [(function(x + h)[0] - function(x - h)[0]) / 2e-6 for h in 1e-6 * np.eye(len(x))]
    np.testing.assert_allclose(function(x)[1], numeric, atol=1e-5)


def test_the_gradient_follows_unequal_weights():
    model = model_of("saturated")
    pymc_model = model.to_pymc(with_gaps(model))
    (pointwise,) = pymc_model.logp(pymc_model["responses"], sum=False)
    total, name = (pointwise * np.linspace(0, 2, 80)).sum(), "class_probs_simplex__"
    (variable,) = [v for v in pymc_model.value_vars if v.name == name]
    outputs = [total, pytensor.grad(total, variable)]
    function = pymc_model.compile_fn(
        outputs, inputs=pymc_model.value_vars, on_unused_input="ignore"
    )
    point = pymc_model.initial_point()
    shifted = [
        [function(point | {name: point[name] + s * h})[0] for s in (1, -1)]
        for h in 1e-6 * np.eye(3)
    ]
    np.testing.assert_allclose(function(point)[1], -np.diff(shifted)[:, 0] / 2e-6, atol=1e-5)


@pytest.mark.parametrize("variant", ["saturated", "polim-monotone", "rrum-monotone"])
def test_pymcs_own_workflow(variant):
    model = model_of(variant)
    responses = with_gaps(model)
    with model.to_pymc(responses) as pymc_model:
        idata = pm.sample_prior_predictive(5, random_seed=0)
        idata["posterior"] = idata["prior"]
        pm.compute_log_likelihood(idata, progressbar=False)
        predicted = pm.sample_posterior_predictive(idata, progressbar=False, random_seed=0)
    assert [v.name for v in pymc_model.observed_RVs] == ["responses"]
    answers = predicted["posterior_predictive"]["responses"]
    assert answers.dims == ("chain", "draw", "respondent", "item")
    assert list(answers["item"]) == list(responses.items)
    assert ((answers >= 0) & (answers < responses.n_categories)).all()
    draw = idata["posterior"].isel(chain=0, draw=3)
    wanted = logliks(
        model.spec, responses.ranks, draw["class_probs"].values, draw["item_probs"].values
    )
    np.testing.assert_allclose(idata["log_likelihood"]["responses"][0, 3], wanted, atol=1e-9)
    assert idata["log_likelihood"]["responses"].dims[2:] == ("respondent",)


def test_predictive_draws_follow_the_likelihood():
    model = pb.PoLIM(
        pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 2]}), categories={"a": [0, 1], "b": [0, 1, 2]}
    )
    truth = simulate(model, 20_000, strength=1)
    own = {"class_probs": np.array([0.6, 0.3, 0.1]), "item_probs": truth.item_probs.to_numpy()}
    drawn = pm.draw(model.to_pymc(truth, **own)["responses"], random_seed=0)
    patterns, counts = np.unique(drawn, axis=0, return_counts=True)
    np.testing.assert_allclose(
        counts / 20_000, np.exp(logliks(model.spec, patterns, *own.values())), atol=0.01
    )


@pytest.mark.parametrize("n", [80, 33])
def test_set_data_and_observe_change_the_likelihood(n):
    model = model_of("saturated")
    pymc_model, new = model.to_pymc(with_gaps(model)), with_gaps(model, n, seed=5)
    point, compiled_before = pymc_model.initial_point(), pymc_model.compile_logp()
    wanted = model.to_pymc(new).compile_logp()(point)
    assert compiled_before(point) != pytest.approx(wanted)
    if n == 80:
        observed = pm.observe(pymc_model, {"responses": new.ranks.astype(int)})
        assert observed.compile_logp()(point) == pytest.approx(wanted)
    pm.set_data({"answers": new.ranks}, model=pymc_model, coords={"respondent": range(n)})
    assert compiled_before(point) == pytest.approx(wanted)
    assert pymc_model.compile_logp()(point) == pytest.approx(wanted)
    assert pm.draw(pymc_model["responses"]).shape == (n, 8)


def test_an_impossible_rank_has_no_probability():
    model = model_of("saturated")
    responses = with_gaps(model)
    pymc_model = model.to_pymc(responses)
    pm.set_data({"answers": responses.ranks + 1}, model=pymc_model)
    assert pymc_model.compile_logp()(pymc_model.initial_point()) == -np.inf


@pytest.mark.parametrize("shape", ["dict", "array", "cells", "function"])
def test_users_own_variables(shape):
    model = model_of("polim")
    responses = with_gaps(model)

    def tables():
        return pm.Dirichlet("mine", np.broadcast_to(1 + 5 * np.eye(3), (5, 3, 3)))

    with pm.Model() as outer:
        own = {
            "dict": lambda: {item: t[j] for t in [tables()] for j, item in enumerate(STATES)},
            "array": tables,
            "cells": lambda: tables().ravel(),
            "function": lambda: tables,
        }[shape]()
        classes = pm.Dirichlet("class_probs", np.arange(1.0, 6), dims=None)
        assert model.to_pymc(responses, class_probs=classes, item_probs=own) is outer
    assert {v.name for v in outer.free_RVs} == {"mine", "class_probs"}
    cells = np.tile((1 + 5 * np.eye(3)).ravel() / 8, 5)
    got = outer.compile_logp(outer["responses"])(outer.initial_point())
    assert got == pytest.approx(
        logliks(model.spec, responses.ranks, np.arange(1, 6) / 15, cells).sum()
    )


def test_own_variables_of_the_wrong_shape_are_refused():
    model = model_of("polim")
    with pytest.raises(pb.InputError, match="class_probs must be a vector of 5"):
        model.to_pymc(with_gaps(model), class_probs=np.ones(4) / 4)
    with pytest.raises(pb.InputError, match=r"must have shape \(5, 3, 3\)"):
        model.to_pymc(with_gaps(model), item_probs=np.ones((5, 2, 3)) / 3)


def test_the_centred_priors_are_the_formulas_of_the_manual():
    model = model_of("saturated")
    pymc_model, spec, rng = model.to_pymc(with_gaps(model)), model.spec, np.random.default_rng(0)
    values = named(spec, draw := prior_draw(spec, rng))

    abilities, mastery = np.linspace(-4.65, 4.65, 32)[:, None, None], model.profiles.to_numpy()
    slopes = 2 * np.sinh(values["attribute_loading"])
    p = expit(values["attribute_easiness"] * np.sqrt(1 + slopes**2 / 2.9) + slopes * abilities)
    centre = stats.norm.pdf(abilities.ravel()) @ np.where(mastery, p, 1 - p).prod(axis=2)
    shapes = 4 * values["concentration"] * centre / centre.sum()
    np.testing.assert_allclose(
        pymc_model["class_probs"]
        .owner.inputs[-1]
        .eval({pymc_model[v.name]: values[v.name] for v in spec.population.smooth.variables}),
        shapes,
        atol=1e-9,
    )

    # Item i6 has two attributes and three categories. Eight steps come before its two.
    weights = softmax(values["curve_log_weight"][:4].reshape(2, 2), axis=1)
    h = (mastery @ weights.T) ** np.exp(values["curve_log_curvature"][0])
    logits = values["curve_intercept"][8:10] + np.exp(values["curve_log_slope"][8:10]) * (h - 0.5)
    curve = softmax(np.c_[np.zeros(4), logits.cumsum(axis=1)], axis=1)
    rows = spec.measurement.vectors.shapes(draw.tables.x)[spec.first_row[6] : spec.first_row[7]]
    np.testing.assert_allclose(rows, 200 * expit(values["curve_closeness"][6]) * curve + 0.3)

    for part, x in ((spec.population, draw.x), (spec.measurement, draw.tables.x)):

        def by_pymc(x, smooth=part.smooth):
            return sum(
                pm.logp(pymc_model[n], v).sum().eval() + (np.log(v) if n == "concentration" else 0)
                for n, v in smooth.named(x).items()
            ).mean()

        ours = part.smooth.log_prior(x)[0] - part.smooth.log_prior(part.smooth.mean)[0]
        assert ours == pytest.approx(by_pymc(x) - by_pymc(part.smooth.mean))


@pytest.mark.parametrize("variant", ["polim", "polim-monotone", "dina-higherorder"])
def test_second_derivatives_are_refused(variant):
    model = model_of(variant)
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        model.to_pymc(with_gaps(model)).d2logp()


def test_class_probabilities_by_respondent():
    model = model_of("saturated")
    responses, rng = with_gaps(model), np.random.default_rng(0)
    cells, covariate = simulate(model, 5).item_probs.to_numpy(), rng.normal(size=(80, 1))
    with pm.Model() as outer:
        probs = pm.math.softmax(covariate * pm.Normal("b", shape=4), axis=1)
        model.to_pymc(responses, class_probs=probs, item_probs=cells)
    b = rng.normal(size=4)

    def by_hand(b):
        rows = zip(responses.ranks, softmax(covariate * b, axis=1), strict=True)
        return np.concatenate([logliks(model.spec, ranks[None], p, cells) for ranks, p in rows])

    (pointwise,) = outer.compile_logp(outer["responses"], sum=False)({"b": b})
    np.testing.assert_allclose(pointwise, by_hand(b), atol=1e-10)
    numeric = [(by_hand(b + h) - by_hand(b - h)).sum() / 2e-6 for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(value_and_gradient(outer, b)[1] + b, numeric, atol=1e-6)
    with pm.Model(), pytest.raises(pb.InputError, match=r"must have shape \(80, 4\)"):
        model.to_pymc(responses, class_probs=np.full((79, 4), 0.25))


def test_several_calls_share_one_model():
    gpdm_model, polim_model = model_of("saturated"), model_of("polim")
    data = [with_gaps(gpdm_model), with_gaps(gpdm_model, 30, seed=1), with_gaps(polim_model, 20)]
    models = [gpdm_model, gpdm_model, polim_model]
    with pm.Model() as outer:
        gpdm_model.to_pymc(data[0])
        gpdm_model.to_pymc(data[1], name="later")
        polim_model.to_pymc(data[2])
    assert [v.name for v in outer.observed_RVs] == [
        "responses",
        "later::responses",
        "part3::responses",
    ]
    alone = [model.to_pymc(responses) for model, responses in zip(models, data, strict=True)]
    total = sum(one.compile_logp()(one.initial_point()) for one in alone)
    assert outer.compile_logp()(outer.initial_point()) == pytest.approx(total)
