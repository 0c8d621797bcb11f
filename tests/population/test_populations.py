"""The parametric populations, through everything that a model does."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import polybayes as pb
from polybayes.cli import main
from tests.variants import STATES, clear_tables

Q_MATRIX = pd.DataFrame(np.tile(np.eye(4, dtype=int), (4, 1)), columns=list("abcd")).rename(
    index="i{}".format
)
MASTERY = pb.GPDM(Q_MATRIX).profiles.to_numpy()
INTERCEPTS, SLOPES = np.array([-0.5, 0, 0.5, 1]), np.array([1, 1.5, 2, 1.2])
EFFECTS = np.array([0.4, -0.3, 0, 0.6, 1, 0.5, 0, 0.8, -0.5, 0.3])


def higher_order():
    def given(ability):
        p = special.expit(INTERCEPTS + SLOPES * ability)
        return stats.norm.pdf(ability) * np.where(MASTERY, p, 1 - p).prod(axis=1)

    return integrate.quad_vec(given, -9, 9)[0], np.c_[INTERCEPTS, SLOPES].ravel()


def log_linear():
    signs, (first, second) = MASTERY - 0.5, np.triu_indices(4, 1)
    return special.softmax(np.c_[signs, signs[:, first] * signs[:, second]] @ EFFECTS), EFFECTS


CASES = {
    "higher-order": (pb.HigherOrder(), higher_order),
    "log-linear": (pb.LogLinear(2), log_linear),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    population, truth = CASES[request.param]
    model, (class_probs, coefficients) = pb.GPDM(Q_MATRIX, population=population), truth()
    responses = model.simulate(
        2000, class_probs=class_probs, item_probs=clear_tables(model.spec), seed=1
    )
    return model, responses, coefficients


def test_the_coefficients_of_exact_probabilities_are_the_true_ones(case):
    model, responses, coefficients = case
    found = model.spec.population.coefficients(responses.class_probs.to_numpy()[None])
    np.testing.assert_allclose(found.iloc[0], coefficients, atol=1e-3)


def test_a_mirror_image_has_the_mirrored_probabilities(case):
    population, space = case[0].spec.population, case[0].spec.space
    x = population.smooth.draw(np.random.default_rng(0))
    for mirror in space.mirrors:
        image = population.smooth(population.mirrored(x[None], mirror)[0])
        np.testing.assert_allclose(image, population.smooth(x)[mirror.classes])


@pytest.mark.slow
def test_em_its_errors_the_bootstrap_and_the_posterior_agree(case):
    model, responses, coefficients = case
    estimate, posterior = model.fit(responses, seed=1), model.sample(responses, seed=1)
    assert (estimate.converged, posterior.converged) == (True, True)
    assert estimate.n_parameters == 32 + len(coefficients)
    assert estimate.identifiability().identified
    table = estimate.coefficients()
    assert ((table["estimate"] - coefficients).abs() < 3.5 * table["sd"]).all()
    np.testing.assert_allclose(posterior.coefficients()["sd"], table["sd"], rtol=0.3)
    for other in (posterior, estimate.bootstrap(100, seed=1)):
        np.testing.assert_allclose(other.prevalence()["sd"], estimate.prevalence()["sd"], rtol=0.25)
    assert not estimate.residuals().rejected
    assert posterior.prior_sensitivity()["prior"].max() < 0.1


def test_a_population_is_nested_in_the_free_one(case):
    model, responses, coefficients = case
    reduced, free = model.fit(responses, seed=1), pb.GPDM(Q_MATRIX).fit(responses, seed=1)
    test = pb.likelihood_ratio_test(reduced, free)
    assert (test.df, test.p_value > 0.01) == (15 - len(coefficients), True)
    with pytest.raises(pb.InputError, match="more general one"):
        pb.likelihood_ratio_test(free, reduced)


@pytest.mark.parametrize("method", ["em", pytest.param("bayes", marks=pytest.mark.slow)])
def test_the_command_line_saving_and_the_report(case, method, tmp_path):
    model, responses, _ = case
    responses.to_frame().to_csv(answers := tmp_path / "answers.csv", index=False)
    Q_MATRIX.to_csv(q := tmp_path / "q.csv")
    words = [model.population.name, *(f"{k}={v}" for k, v in model.population.arguments().items())]
    options = ["--method", method, "--seed", "1", "--out", str(tmp_path), "--population", *words]
    assert main(["gpdm", str(answers), "--q-matrix", str(q), *options]) == 0
    loaded = pb.load(tmp_path / "fit.nc")
    assert loaded.model.population == model.population
    written = pd.read_csv(tmp_path / "coefficients.csv")
    np.testing.assert_allclose(written["estimate"], loaded.coefficients()["estimate"], atol=1e-4)
    assert "coefficients" in (tmp_path / "report.html").read_text("utf-8")


def test_a_population_tells_apart_what_the_items_do_not():
    q_matrix = pd.DataFrame({"a": 1, "b": [0, 0, 0, 1, 1, 1]}).rename(index="i{}".format)
    free, independent = (pb.GPDM(q_matrix, "dina", population=p) for p in (None, pb.LogLinear(1)))
    responses = independent.simulate(
        800, class_probs=[0.12, 0.18, 0.28, 0.42], item_probs=clear_tables(free.spec), seed=0
    )
    assert not free.fit(responses, seed=0).identifiability().identified
    fit = independent.fit(responses, seed=0)
    assert fit.identifiability().identified
    np.testing.assert_allclose(fit.prevalence()["estimate"], [0.6, 0.7], atol=0.06)


@pytest.mark.parametrize(
    ("data_set", "form", "population", "n_parameters", "loglik"),
    [  # from GDINA 2.11
        ("ecpe", "saturated", pb.LogLinear(2), 80, -42739.099),
        ("ecpe", "saturated", pb.LogLinear(1), 77, -43071.220),
        ("fraction", "dina", pb.HigherOrder(), 56, -4425.004),
    ],
)
def test_known_maxima(data, data_set, form, population, n_parameters, loglik):
    model = pb.GPDM(data / data_set / "q_matrix.csv", form, population=population)
    fit = model.fit(data / data_set / "responses.csv", seed=1)
    print(f"\n{data_set}, {population}: {fit.loglik:.3f}")
    assert (fit.converged, fit.n_parameters) == (True, n_parameters)
    assert fit.loglik > loglik - 0.01


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pb.PoLIM(STATES, population=pb.HigherOrder()), "needs attributes"),
        (lambda: pb.PoLIM(STATES, prior=pb.Prior(centred=True)), "need attributes"),
        (lambda: pb.GPDM(Q_MATRIX, population="higher-order"), "such as pb.HigherOrder"),
        (
            lambda: pb.GPDM(Q_MATRIX, population=pb.LogLinear(), prior=pb.Prior(classes=1)),
            "no Dirichlet",
        ),
        (lambda: pb.LogLinear(0), "order must be a whole number"),
        (lambda: pb.Prior(classes=1, centred=True), "cannot be centred"),
        (lambda: pb.GPDM(Q_MATRIX).spec.population.coefficients(None), "has no coefficients"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(pb.InputError, match=message):
        make()
