"""The moves' densities, against finite differences, SciPy and enumeration."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import polybayes as pb
from polybayes.inference.hamiltonian import integrator, learn_metric
from polybayes.inference.moves import PriorMove, population_of
from polybayes.inference.sampler import Sampler
from polybayes.inference.sweeps import UrnSweeps
from polybayes.kernels.deviates import deviates_of, log_gammas, probabilities_at
from polybayes.kernels.dirichlet import log_evidence
from polybayes.kernels.urn import urn_sweep
from polybayes.latent.state import prior_draw
from tests.variants import log_joint, model_of, simulate

SHAPES = st.lists(st.floats(1e-6, 1e4), min_size=2, max_size=6).map(np.array)


@settings(derandomize=True, deadline=None)
@given(SHAPES, st.integers(0, 100))
def test_the_evidence_is_the_dirichlet_multinomial(shapes, seed):
    counts = np.random.default_rng(seed).poisson(seed / 10, len(shapes)).astype(float)
    value, gradient = log_evidence(shapes[None], counts[None])
    orders = special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum()
    rising = special.gammaln(shapes + counts) - special.gammaln(shapes)
    whole = special.gammaln(shapes.sum() + counts.sum()) - special.gammaln(shapes.sum())
    assert value + orders == pytest.approx(rising.sum() - whole + orders, abs=1e-7)
    slopes = special.digamma(shapes + counts) - special.digamma(shapes)
    slopes -= special.digamma(shapes.sum() + counts.sum()) - special.digamma(shapes.sum())
    np.testing.assert_allclose(gradient[0], slopes, rtol=1e-7, atol=1e-7)


@settings(derandomize=True, deadline=None)
@given(SHAPES, st.floats(0, 500))
def test_deviates_give_their_vector_back(shapes, worth):
    rng, shapes = np.random.default_rng(0), shapes[None]
    logs, worth, probs = log_gammas(shapes + 0.5, rng), np.full(shapes.shape, worth), 0 * shapes
    probabilities_at(deviates_of(logs, shapes, worth, rng), shapes, worth, probs)
    np.testing.assert_allclose(probs, special.softmax(logs), rtol=1e-6)


@pytest.mark.parametrize("worth", [0.0, 3.0])
def test_the_deviates_density_integrates_to_the_dirichlet(worth):
    shapes, grid, probs = np.array([[0.4, 2.5]]), np.arange(-40, 45, 0.35), np.zeros((1, 2))
    moments = np.zeros(3)
    for z in itertools.product(grid, grid):
        density = np.exp(probabilities_at(np.array(z), shapes, np.array([[worth, 0.0]]), probs)[0])
        moments += density * 0.35**2 * probs[0, 0] ** np.arange(3)
    np.testing.assert_allclose(moments, [1, *map(stats.beta(0.4, 2.5).moment, (1, 2))], atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "variant",
    [
        "saturated",
        "dina-tied",
        "acdm-monotone-hierarchy-higherorder",
        "dina-tied-loglinear",
        "polim-monotone",
    ],
)
def test_every_moves_gradient_equals_finite_differences(variant):
    model, rng = model_of(variant), np.random.default_rng(0)
    sampler = Sampler.of(model.spec, simulate(model, 100).patterns)
    state, passed = sampler.state_at(prior_draw(model.spec, rng)), []
    for _ in range(20):
        sampler.iterate(state, rng, 0.5)
        passed.append(state.snapshot())
    sampler.ridge = sampler.possible_ridge()
    sampler.ridge.adapt(passed, rng)
    for move in sampler.moves:
        x, data = move.begin(state, rng)
        ends = [
            [move.density(x + h, True, *data)[0] for h in (d, -d)] for d in 1e-5 * np.eye(len(x))
        ]
        np.testing.assert_allclose(
            move.density(x, True, *data)[1], -np.diff(ends)[:, 0] / 2e-5, atol=1e-5
        )


def test_a_learned_metric_samples_a_narrow_ridge():
    rng = np.random.default_rng(0)
    along = rng.normal(size=30) * np.geomspace(0.1, 10, 30)
    covariance = np.diag(np.geomspace(0.1, 10, 30) ** 2) + 10 * np.outer(along, along)
    precision = np.linalg.inv(covariance)
    known = rng.multivariate_normal(np.zeros(30), covariance, 200)
    metric, x, draws = learn_metric(known, -known @ precision), known[0], []

    def density(x, exact):  # what steers is off by a fifth
        return -x @ precision @ x / 2 * (1 if exact else 1.2), -1.2 * precision @ x

    for _ in range(3000):
        end, chance = integrator(density)(
            x, rng.normal(size=30), metric, 0.3, rng.integers(3, 9), True, ()
        )
        x = end if rng.random() < chance else x
        draws.append(x)
    np.testing.assert_allclose(np.var(draws, axis=0), np.diag(covariance), rtol=0.2)
    assert np.mean([x @ precision @ x for x in draws]) == pytest.approx(30, abs=1.5)


@pytest.mark.parametrize("company", [0.0, 1.0])
@pytest.mark.parametrize("variant", ["saturated", "dina-tied", "saturated-hierarchy"])
def test_the_urn_reaches_the_enumerated_posterior(variant, company):
    model, rng = model_of(variant), np.random.default_rng(0)
    spec, responses = model.spec, simulate(model, 4, strength=0.6)
    ranks, cells, n = responses.ranks.copy(), responses.item_probs.to_numpy(), len(spec.classes)
    ranks[0, :5] = -1
    weights, classes = (
        np.array([0.05, 0.4, 2.0, 0.7])[:n],
        np.array(list(itertools.product(range(n), repeat=4))),
    )
    counts = (classes[..., None] == np.arange(n)).sum(axis=1)
    prior = special.gammaln(weights + counts).sum(axis=1) if company else counts @ np.log(weights)
    logliks = log_joint(spec, ranks, np.ones(n), cells)[np.arange(4), classes].sum(axis=1)
    exact = special.softmax(prior + logliks) @ np.hstack([counts, counts**2])

    lattice, table = UrnSweeps(spec, responses.patterns).lattice, spec.to_table(cells)
    now, drawn = np.zeros(4, int), []
    for _ in range(10_000):
        found = urn_sweep(lattice, ranks, now, table, weights, company, 0 * table, None, 2, rng)
        drawn.append(found.classes[0])
    assert found.items.sum() == (ranks >= 0).sum()
    batches = np.hstack([drawn, np.square(drawn)]).reshape(50, -1, 2 * n).mean(axis=1)
    assert (np.abs(batches.mean(axis=0) - exact) < 4 * batches.std(axis=0) / 7).all()


@pytest.mark.parametrize("n_people", [5, 3000])  # few profiles occupied, and all
@pytest.mark.parametrize("population", [None, pb.HigherOrder()])
def test_taking_the_empty_classes_together_changes_no_density(population, n_people):
    model = pb.GPDM(np.tile(np.eye(5, dtype=int), (2, 1)), population=population)
    responses = model.simulate(n_people, class_probs=np.full(32, 1 / 32), seed=0)
    sampler, rng = Sampler(UrnSweeps(model.spec, responses.patterns)), np.random.default_rng(0)
    state = sampler.state_at(prior_draw(model.spec, rng))
    sampler.iterate(state, rng)
    moves = sampler.prior_moves[0], PriorMove("population", sampler.classes, population_of)
    (x, narrowed), (_, whole) = (move.begin(state, rng) for move in moves)
    assert narrowed[-1].size == np.count_nonzero(state.counts.classes) + 1
    found, expected = moves[0].density(x, True, *narrowed), moves[1].density(x, True, *whole)
    assert found[0] == pytest.approx(expected[0], abs=1e-6)
    np.testing.assert_allclose(found[1], expected[1], atol=1e-6)


def test_many_attributes_are_swept_one_at_a_time():
    model = pb.GPDM(np.tile(np.eye(14, dtype=int), (3, 1)))
    assert isinstance(Sampler.of(model.spec, simulate(model, 500).patterns).sweeps, UrnSweeps)
